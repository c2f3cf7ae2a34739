// The fields for the band, the span and the weighting, which every level follows.

import { data, duration, fullBand } from "./data.js";
import { byId, element } from "./dom.js";
import { clamp, decimals, rounded } from "./numbers.js";
import { change, state, watch } from "./state.js";

// Two fields for the range that the state has under `key`. An empty one is an open end.
function startFields(key, whole, shown) {
  const fields = [byId(`${key}-low`), byId(`${key}-high`)];
  const show = () => {
    for (const [end, field] of fields.entries()) {
      field.placeholder = rounded(whole[end], 3);
      field.value = state[key] ? shown(state[key][end]) : "";
    }
  };
  const read = () => {
    const typed = fields.map((field, end) => (field.value ? field.valueAsNumber : whole[end]));
    const [low, high] = typed.map((value) => clamp(value, ...whole)).sort((a, b) => a - b);
    const isWhole = low === whole[0] && high === whole[1];
    if (high > low || !data.width) change({ [key]: isWhole ? null : [low, high] });
  };
  for (const field of fields) field.addEventListener("change", read);
  byId(`${key}-all`).addEventListener("click", () => {
    change({ [key]: null });
    show();
  });
  watch([key], show);
}

function startBandMenu() {
  const menu = byId("bands");
  const listed = [...data.octaves, ...data.thirds];
  const option = (band) => {
    const isLow = band.edges[0] < data.unplacedBelow;
    const remark = isLow ? ", too low to place" : band.partial ? ", partly covered" : "";
    return element("option", { value: listed.indexOf(band) }, band.name + remark);
  };
  menu.append(
    element("optgroup", { label: "Octaves" }, ...data.octaves.map(option)),
    element("optgroup", { label: "Third-octaves" }, ...data.thirds.map(option)),
  );
  menu.addEventListener("change", () => change({ band: listed[menu.value]?.edges ?? null }));
  watch(["band"], () => {
    const index = listed.findIndex(({ edges }) => edges === state.band);
    menu.value = index >= 0 ? index : state.band ? "own" : "all";
  });
}

export function startSelection() {
  startBandMenu();
  startFields("band", fullBand, (end) => rounded(end, 5));
  if (data.time)
    startFields("span", [0, duration], (end) => Number(end.toFixed(decimals(duration, 1e-3))));
  for (const key of ["weighted", "thirds"]) {
    byId(key)?.addEventListener("change", (event) => change({ [key]: event.target.checked }));
  }
}
