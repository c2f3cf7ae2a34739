// Starts the parts that this result has, and keeps the selection and the layout in step.

import { data } from "./data.js";
import { byId } from "./dom.js";
import { startMap } from "./map.js";
import { startMapControls } from "./map_controls.js";
import { startOrders } from "./orders.js";
import { choose, startPlayer } from "./player.js";
import { startRanking } from "./ranking.js";
import { startSaving } from "./saving.js";
import { startSelection } from "./selection.js";
import { startSpectrum } from "./spectrum.js";
import { change, SELECTION, state, watch } from "./state.js";
import { startTime } from "./time.js";

byId("viewer").hidden = byId("actions").hidden = false;
startSelection();
startRanking();
if (data.map) startMapControls();
if (data.time) startPlayer();
startSpectrum();
if (data.orders) startOrders();
if (data.time) startTime();
if (data.map) startMap();
startSaving();

document.addEventListener("click", (event) => {
  const item = event.target.closest("[data-row]");
  if (item) choose(item.dataset.row);
});
watch([...SELECTION, "chosen", "thirds", "view", "layout"], () => {
  for (const item of document.querySelectorAll("[data-row], [data-of]")) {
    const isChosen = (item.dataset.row ?? item.dataset.of) === state.chosen;
    item.classList.toggle("chosen", isChosen);
    if (item.tagName === "BUTTON") item.setAttribute("aria-pressed", isChosen);
  }
});

let width = byId("viewer").clientWidth;
function layOut() {
  if (width !== byId("viewer").clientWidth) change({ layout: state.layout + 1 });
  width = byId("viewer").clientWidth;
}
addEventListener("resize", layOut);
layOut();

// The charts are drawn anew at the width of the paper.
for (const event of ["beforeprint", "afterprint"]) {
  addEventListener(event, () => {
    document.body.classList.toggle("printing", event === "beforeprint");
    change({ layout: state.layout + 1 });
  });
}
