// The map on the page, and what the pointer and the keys do on it.

import { data } from "./data.js";
import { byId, element, onDrag, refill } from "./dom.js";
import { clamp } from "./numbers.js";
import { mapCaption, mapCaution, paintMap, shownMoment } from "./painting.js";
import { choose } from "./player.js";
import { sourceId } from "./rows.js";
import { addSector } from "./sectors.js";
import { placeText } from "./sheet.js";
import { sectorBetween } from "./sketching.js";
import { change, SELECTION, watch } from "./state.js";

const NEAR = 18; // pixels within which a click finds a source
const KEY_STEPS = 40; // across the map
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const canvas = byId("map");
let painted;
let cursor = null; // the keyboard's pixel
let anchor = null; // the first corner of its sector

function draw(draft = null) {
  const width = byId("map-area").clientWidth;
  const isPrinted = document.body.classList.contains("printing");
  const tallest = isPrinted ? 400 : clamp(innerHeight - 250, 360, 620);
  painted = paintMap(canvas, width, tallest, Math.max(devicePixelRatio, 2 * isPrinted), draft);
  canvas.style.width = `${width}px`;
  const buttons = painted.marks.map(({ index, number: [x, y] }) => {
    const named = { "data-row": sourceId(index), "aria-label": data.sources[index].name };
    return element("button", { type: "button", style: `left: ${x}px; top: ${y}px`, ...named });
  });
  // While they move, the buttons stay the same ones, or a click would be lost.
  const present = [...byId("marks").children];
  if (
    present.length === buttons.length &&
    present.every((b, n) => b.dataset.row === buttons[n].dataset.row)
  ) {
    for (const [n, button] of present.entries()) button.style.cssText = buttons[n].style.cssText;
  } else refill(byId("marks"), buttons);
  byId("map-caption").textContent = mapCaption();
  byId("map-caution").textContent = mapCaution();
}

function point(pixel) {
  const place = pixel && painted.sheet.shows(pixel) && painted.sheet.placeAt(pixel);
  byId("pointer").textContent = place ? placeText(place) : "";
}

function click(pixel) {
  const gap = (mark) => Math.hypot(mark.pixel[0] - pixel[0], mark.pixel[1] - pixel[1]);
  const [nearest] = painted.marks
    .filter((mark) => gap(mark) < NEAR)
    .sort((a, b) => gap(a) - gap(b));
  if (nearest) choose(sourceId(nearest.index));
  else change({ chosen: null });
}

function finish(start, end) {
  const sector = end && sectorBetween(painted.sheet, start, end);
  draw();
  if (sector) addSector(sector);
}

function press(event) {
  const { left, top, width, height, longest } = painted.sheet;
  cursor ??= [left + width / 2, top + height / 2];
  if (event.key in ARROWS) {
    const [x, y] = cursor.map((at, k) => at + (ARROWS[event.key][k] * longest) / KEY_STEPS);
    cursor = [clamp(x, left, left + width), clamp(y, top, top + height)];
  } else if (event.key === "Enter") {
    if (anchor) finish(anchor, cursor);
    anchor = anchor ? null : cursor;
  } else if (event.key === "Escape") anchor = null;
  else return;
  event.preventDefault();
  draw(anchor && sectorBetween(painted.sheet, anchor, cursor));
  byId("cursor").style.cssText = `display: block; left: ${cursor[0]}px; top: ${cursor[1]}px`;
  point(cursor);
}

export function startMap() {
  const looks = ["range", "beams", "view", "zoom", "cut", "chosen", "layout"];
  watch([...SELECTION, ...looks], draw);
  let shown = shownMoment();
  watch(["moment", "follows"], () => {
    if (shown !== shownMoment()) draw();
    shown = shownMoment();
  });
  const move = (start, end) => draw(sectorBetween(painted.sheet, start, end));
  onDrag(canvas, { move, end: finish, click });
  canvas.addEventListener("pointermove", (event) => point([event.offsetX, event.offsetY]));
  canvas.addEventListener("pointerleave", () => point(null));
  canvas.addEventListener("keydown", press);
  canvas.addEventListener("blur", () => {
    byId("cursor").style.cssText = "";
    if (anchor) draw();
    anchor = null;
  });
}
