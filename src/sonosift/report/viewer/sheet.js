// The chosen view at its size and zoom: between places and the map's pixels.

import { data } from "./data.js";
import { clamp, decimals, fixed, modulo } from "./numbers.js";
import { project, unproject } from "./projection.js";
import { state } from "./state.js";

const SLAB = 0.1; // of a box's depth: the thickness of a cut
const SCALE_WIDTH = 58; // pixels beside the picture, for the colours
const region = data.map?.region;

export const view = () => data.map.views[state.view];

// The range of the view's depth that is shown, or null for all of it.
export function slab() {
  const { depth } = view();
  if (depth === null || state.cut === null || state.beams) return null;
  const half = (SLAB * (region.high[depth] - region.low[depth])) / 2;
  return [state.cut - half, state.cut + half];
}

export function isInSlab(coordinates) {
  const range = slab();
  return !range || (coordinates[view().depth] >= range[0] && coordinates[view().depth] <= range[1]);
}

// The view's own place for the hidden axis, unless the reader has cut elsewhere.
export function through() {
  return view().through.map((value, axis) => (slab() && axis === view().depth ? state.cut : value));
}

export const regionSize = () => Math.max(...region.high.map((end, n) => end - region.low[n])) || 1;

export function placeText(place) {
  if (region.far)
    return `azimuth ${modulo(Math.round(place[0]), 360)}°, elevation ${fixed(place[1], 0)}°`;
  const digits = Math.max(2, decimals(regionSize(), 0.01));
  return `${region.names.map((name, axis) => `${name} ${fixed(place[axis], digits)}`).join(", ")} m`;
}

// The frame, closed in on `focus` as far as it stays within the view.
function zoomed(focus) {
  const [first, last] = view().frame;
  const centre = focus && project(view(), focus);
  const corners = [0, 1].map((n) => {
    const [extent, part] = [last[n] - first[n], 1 / state.zoom];
    const wanted = centre ? (centre[n] - first[n]) / extent : 0.5;
    const start = clamp(wanted - part / 2, 0, 1 - part);
    return [first[n] + extent * start, first[n] + extent * (start + part)];
  });
  return [0, 1].map((end) => corners.map((ends) => ends[end]));
}

export class Sheet {
  // It fills `width` pixels, and at most `tallest`.
  constructor(width, tallest, focus) {
    const isFlat = view().kind === "flat";
    const isLong = view()
      .frame.flat()
      .some((value) => Math.abs(value) >= 1e4);
    const [left, below] = isFlat ? [isLong ? 80 : 54, 42] : [0, 8];
    this.frame = zoomed(focus);
    const size = [0, 1].map((n) => Math.abs(this.frame[1][n] - this.frame[0][n]));
    const room = Math.max(width - left - SCALE_WIDTH, 50);
    const scale = Math.min(room / size[0], (tallest - below - 22) / size[1]);
    [this.width, this.height] = size.map((side) => Math.round(side * scale));
    [this.left, this.top] = [left + Math.round((room - this.width) / 2), 22];
    this.outer = [width, this.top + this.height + below];
    this.longest = Math.max(this.width, this.height);
  }

  // Pixels for a point of the view.
  pixel([across, up]) {
    const [first, last] = this.frame;
    return [
      this.left + (this.width * (across - first[0])) / (last[0] - first[0]),
      this.top + (this.height * (last[1] - up)) / (last[1] - first[1]),
    ];
  }

  pixelOf(coordinates) {
    const point = project(view(), coordinates);
    return point && this.pixel(point);
  }

  placeAt([x, y]) {
    const [first, last] = this.frame;
    const across = first[0] + clamp((x - this.left) / this.width, 0, 1) * (last[0] - first[0]);
    const up = last[1] - clamp((y - this.top) / this.height, 0, 1) * (last[1] - first[1]);
    return unproject(view(), [across, up], through());
  }

  shows(pixel) {
    const [x, y] = pixel ? [pixel[0] - this.left, pixel[1] - this.top] : [-9, -9];
    return x >= -1 && y >= -1 && x <= this.width + 1 && y <= this.height + 1;
  }
}
