// What the reader has chosen, and who redraws when it changes.

import { data, hasTracks } from "./data.js";

export const state = {
  band: null, // [low, high] in hertz; null for all
  span: null, // [start, end] in seconds; null for all
  weighted: false,
  range: data.style.range, // decibels that the map's colours cover
  beams: false, // whether the map is that of delay-and-sum
  view: 0,
  zoom: 1,
  cut: null, // where a box is cut along the view's depth; null sums it all
  thirds: false, // whether spectra are shown in third-octaves
  sectors: data.sectors.map((sector, n) => ({ ...sector, id: `sector-${n}` })),
  chosen: null, // the id of a row of the ranking
  moment: null, // the playhead in seconds
  follows: hasTracks, // whether the map shows the moment, not the span
  layout: 0, // counts changes of the page's width
};

const watchers = [];

// Call `draw` now, and whenever one of `keys` has changed.
export function watch(keys, draw) {
  watchers.push({ keys, draw });
  draw();
}

export function change(values) {
  const changed = Object.keys(values).filter((key) => values[key] !== state[key]);
  Object.assign(state, values);
  for (const { keys, draw } of watchers) {
    if (changed.some((key) => keys.includes(key))) draw();
  }
}

// `compute`, run again only when one of `keys` has changed.
export function derived(keys, compute) {
  let seen = null;
  let value;
  return () => {
    if (!seen || keys.some((key, n) => state[key] !== seen[n])) {
      seen = keys.map((key) => state[key]);
      value = compute();
    }
    return value;
  };
}

// The keys on which every level depends.
export const SELECTION = ["band", "span", "weighted", "sectors"];
