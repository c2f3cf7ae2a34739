// The map's colours: powers on a raster whose rows run down, as in raster.py and beams.py.

import { data } from "./data.js";
import { weights } from "./levels.js";
import { highest, sum } from "./numbers.js";
import { view } from "./sheet.js";

const PIXELS = 360; // along the longer side
const REACH = 5.4; // standard deviations, at which a spot is 63 dB down
const MERGED = 200; // points, from which those in one pixel are drawn as one

class Raster {
  constructor(rows, columns) {
    Object.assign(this, { rows, columns, powers: new Float64Array(rows * columns) });
  }

  addSpot(x, y, power, width) {
    const bell = (centre, count) => {
      const first = Math.max(Math.ceil(centre - REACH * width), 0);
      const length = Math.max(Math.min(Math.floor(centre + REACH * width) + 1, count) - first, 0);
      const at = (_, n) => Math.exp(-0.5 * ((first + n - centre) / width) ** 2);
      return [first, new Float64Array(length).map(at)];
    };
    const [[left, across], [top, down]] = [bell(x, this.columns), bell(y, this.rows)];
    for (let row = 0; row < down.length; row++) {
      const [start, height] = [(top + row) * this.columns + left, power * down[row]];
      for (let n = 0; n < across.length; n++) this.powers[start + n] += height * across[n];
    }
  }
}

function merged(spots) {
  if (spots.length < MERGED) return spots;
  const cells = new Map();
  for (const [x, y, power] of spots) {
    const key = Math.round(y / 2) * 1e5 + Math.round(x / 2);
    if (cells.has(key)) cells.get(key)[2] += power;
    else cells.set(key, [x, y, power]);
  }
  return [...cells.values()];
}

// `points` have `pixel`, `power` and `owner`. A spot's peak is its power, and a line's its total.
export function spotRaster(sheet, points, zoom) {
  const scale = PIXELS / sheet.longest;
  const shape = [sheet.height, sheet.width].map((side) => Math.max(Math.round(side * scale), 2));
  const [raster, widths, groups] = [new Raster(...shape), view().widths ?? {}, new Map()];
  for (const { pixel, power, owner } of points) {
    const group = owner in widths ? owner : -1;
    if (!groups.has(group)) groups.set(group, []);
    const [x, y] = [(pixel[0] - sheet.left) * scale - 0.5, (pixel[1] - sheet.top) * scale - 0.5];
    groups.get(group).push([x, y, power]);
  }
  for (const [group, spots] of groups) {
    const own = group < 0 ? raster : new Raster(...shape);
    const width = PIXELS * (group < 0 ? data.style.spot : widths[group] * zoom);
    for (const [x, y, power] of merged(spots)) own.addSpot(x, y, power, width);
    if (own === raster) continue;
    const factor = sum(spots.map((spot) => spot[2])) / (highest(own.powers) || 1);
    for (let n = 0; n < own.powers.length; n++) raster.powers[n] += factor * own.powers[n];
  }
  return raster;
}

// The chosen weights without the frequencies that would flood the picture, if any others remain.
export function beamWeights() {
  const sharp = weights().map((w, bin) => w * (data.frequencies[bin] >= view().beams.sharpFrom));
  return sharp.some(Boolean) ? sharp : weights();
}

// Delay-and-sum over the view's whole frame.
export function beamRaster() {
  const { bands, shape, inside } = view().beams;
  const [raster, used] = [new Raster(...shape), beamWeights()];
  for (const band of bands) {
    let power = 0;
    for (let bin = band.bins[0]; bin < band.bins[1]; bin++) power += used[bin] * data.heard[bin];
    if (power) addInterpolated(raster, band, power);
  }
  const { rows, columns, powers } = raster;
  for (let row = 0; row < rows; row++) {
    for (let n = 0; n < columns; n++)
      powers[row * columns + n] *= inside[(rows - 1 - row) * columns + n];
  }
  return raster;
}

function addInterpolated({ rows, columns, powers }, { shape, shares }, power) {
  const [tall, wide] = shape;
  const line = new Float64Array(wide + 1);
  for (let row = 0; row < rows; row++) {
    const y = ((rows - 1 - row) / (rows - 1)) * (tall - 1);
    const below = Math.min(Math.floor(y), tall - 2);
    for (let n = 0, at = below * wide; n < wide; n++, at++) {
      line[n] = power * (shares[at] + (y - below) * (shares[at + wide] - shares[at]));
    }
    for (let n = 0; n < columns; n++) {
      const x = (n / (columns - 1)) * (wide - 1);
      const left = Math.floor(x);
      powers[row * columns + n] += line[left] + (x - left) * (line[left + 1] - line[left]);
    }
  }
}

// A canvas of the raster, with the palette from `range` decibels under `top` up to it.
export function coloured({ rows, columns, powers }, top, range, palette = data.style.palette) {
  const image = new ImageData(columns, rows);
  const colours = new Uint32Array(Uint8Array.from(palette).buffer);
  const pixels = new Uint32Array(image.data.buffer).fill(colours[0]);
  const floor = top * 10 ** (-range / 10);
  for (let n = 0; n < powers.length; n++) {
    if (powers[n] <= floor) continue;
    pixels[n] = colours[Math.min(Math.round((2550 * Math.log10(powers[n] / floor)) / range), 255)];
  }
  const canvas = Object.assign(document.createElement("canvas"), { width: columns, height: rows });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}
