// The controls of the map alone: view, method, dynamic range, zoom, cut, and typed sectors.

import { data } from "./data.js";
import { byId } from "./dom.js";
import { addSector, parseSector } from "./sectors.js";
import { view } from "./sheet.js";
import { change, state, watch } from "./state.js";

const CLOSEST = 16;
const CUTS = 100; // steps of the slider

function setBeams(beams) {
  const { range, beamRange } = data.style;
  const isUsual = state.range === (state.beams ? beamRange : range);
  const usual = beams ? beamRange : range;
  return { beams, range: isUsual ? usual : state.range };
}

function startCut() {
  const { low, high } = data.map.region;
  const slider = byId("cut");
  byId("cutting").addEventListener("change", (event) => {
    change({ cut: event.target.checked ? view().through[view().depth] : null });
  });
  slider.addEventListener("input", () => {
    const { depth } = view();
    change({ cut: low[depth] + (slider.valueAsNumber / CUTS) * (high[depth] - low[depth]) });
  });
  watch(["view", "cut", "beams"], () => {
    const { depth, through } = view();
    byId("cut-controls").hidden = depth === null || state.beams;
    if (depth === null) return;
    byId("cutting").checked = state.cut !== null;
    byId("cut-axis").textContent = data.map.region.names[depth];
    slider.value =
      (CUTS * ((state.cut ?? through[depth]) - low[depth])) / (high[depth] - low[depth]);
  });
}

function startTyping() {
  const { names } = data.map.region;
  const field = byId("sector-text");
  const form = `${names[0]}=LO:HI,${names[1]}=LO:HI`;
  field.placeholder = `name:${form}`;
  field.addEventListener("input", () => field.setCustomValidity(""));
  byId("sector-form").addEventListener("submit", (event) => {
    event.preventDefault();
    const sector = parseSector(field.value);
    if (sector) {
      addSector(sector);
      field.value = "";
    } else {
      field.setCustomValidity(`Write ${form}, with ranges that meet the region.`);
      field.reportValidity();
    }
  });
}

export function startMapControls() {
  const tabs = [...byId("views").children];
  for (const [index, tab] of tabs.entries()) {
    tab.addEventListener("click", () => {
      const beams = state.beams && Boolean(data.map.views[index].beams);
      change({ view: index, zoom: 1, cut: null, ...setBeams(beams) });
    });
  }
  byId("beams")?.addEventListener("change", (event) => {
    change({ ...setBeams(event.target.checked), ...(view().beams ? {} : { view: 0, cut: null }) });
  });
  byId("range").addEventListener("input", (event) => change({ range: event.target.valueAsNumber }));
  byId("zoom-in").addEventListener("click", () =>
    change({ zoom: Math.min(state.zoom * 2, CLOSEST) }),
  );
  byId("zoom-out").addEventListener("click", () => change({ zoom: Math.max(state.zoom / 2, 1) }));
  watch(["view", "range", "beams", "zoom"], () => {
    for (const [index, tab] of tabs.entries())
      tab.setAttribute("aria-pressed", index === state.view);
    if (byId("beams")) byId("beams").checked = state.beams;
    byId("range").value = state.range;
    byId("range-text").textContent = `${state.range} dB`;
    byId("zoom-out").setAttribute("aria-disabled", state.zoom === 1);
    byId("zoom-in").setAttribute("aria-disabled", state.zoom === CLOSEST);
  });
  startCut();
  startTyping();
}
