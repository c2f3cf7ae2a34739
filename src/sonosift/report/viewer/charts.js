// Charts by uPlot, on which a range is dragged or moved with the keys.

import { element, FONT, MUTED, onDrag, RULE } from "./dom.js";
import { clamp, rounded } from "./numbers.js";

const GUTTER = 50; // pixels left of every chart, so that those of time line up
const KEY_STEP = 0.02; // of the axis
const NEAR = 12; // pixels within which a click finds a curve

// A frequency axis. A logarithmic one has lines at each of `digits` in every decade.
export function frequencyAxis(isLogarithmic, digits) {
  const label = (value) => (value >= 1000 ? `${rounded(value / 1000, 6)}k` : rounded(value, 6));
  const splits = (_plot, _axis, low, high) => {
    const found = [];
    for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++) {
      found.push(...digits.map((digit) => digit * 10 ** power));
    }
    return found.filter((value) => value >= low && value <= high);
  };
  return {
    filter: (_, values) => values,
    values: (_, values) => values.map(label),
    ...(isLogarithmic && { splits }),
  };
}

export class Chart {
  // `x` and `y` each have `range()`, and may have `logarithmic`, `label` and uPlot's `axis` options.
  // `brush` has `get()` and `set(range)`. `click` takes the value on x, and the nearest curve.
  constructor(area, { height, x, y, brush, click, under }) {
    Object.assign(this, { area, height, x, y, brush, click, under, curves: [] });
    this.shades = [0, 1].map(() => element("div", { class: "shade" }));
    this.playhead = element("div", { class: "playhead", hidden: "" });
    area.addEventListener("keydown", (event) => this.press(event));
  }

  // `curves` have `id`, `values`, and uPlot's options for a series.
  draw(across, curves) {
    const width = this.area.clientWidth;
    const looks = JSON.stringify([
      width,
      this.x.label?.(),
      curves.map(({ values, ...rest }) => rest),
    ]);
    const table = [across, ...curves.map((curve) => curve.values)];
    this.curves = curves;
    if (looks === this.looks) this.plot.setData(table);
    else this.build(width, table);
    this.looks = looks;
    this.showBrush();
  }

  build(width, table) {
    const scale = ({ range, logarithmic }) => ({ time: false, distr: logarithmic ? 3 : 1, range });
    const lines = { stroke: RULE, width: 1 };
    const axis = {
      font: FONT,
      labelFont: FONT,
      stroke: MUTED,
      grid: lines,
      ticks: { ...lines, size: 4 },
    };
    this.plot?.destroy();
    const options = {
      width,
      height: this.height,
      padding: [8, 18, 0, 0],
      legend: { show: false },
      cursor: { show: false },
      select: { show: false },
      scales: { x: scale(this.x), y: scale(this.y) },
      axes: [
        { ...axis, size: 24, gap: 2, labelSize: 16, label: this.x.label?.(), ...this.x.axis },
        {
          ...axis,
          size: GUTTER - 16,
          gap: 2,
          labelSize: 16,
          label: this.y.label,
          space: 26,
          ...this.y.axis,
        },
      ],
      series: [
        {},
        ...this.curves.map(({ values, id, ...own }) => ({ points: { show: false }, ...own })),
      ],
      hooks: { drawAxes: [(plot) => this.under?.(plot)] },
    };
    this.plot = new uPlot(options, table, this.area);
    const { over } = this.plot;
    over.append(...this.shades, this.playhead);
    onDrag(over, {
      move: (start, end) => this.setBrush([start[0], end[0]].map((x) => x / over.clientWidth)),
      click: (pixel) => this.click(this.valueAt(pixel[0] / over.clientWidth), this.curveAt(pixel)),
    });
    over.addEventListener("dblclick", () => this.brush.set(null));
  }

  valueAt(part) {
    const [low, high] = this.x.range();
    return this.x.logarithmic ? low * (high / low) ** part : low + part * (high - low);
  }

  partAt(value) {
    const [at, low, high] = [value, ...this.x.range()].map(this.x.logarithmic ? Math.log : Number);
    return clamp((at - low) / (high - low), 0, 1);
  }

  curveAt([x, y]) {
    const index = this.plot.posToIdx(x);
    const gap = ({ values }) => Math.abs(this.plot.valToPos(values[index] ?? Number.NaN, "y") - y);
    return this.curves.filter((c) => c.id && gap(c) < NEAR).sort((a, b) => gap(a) - gap(b))[0];
  }

  setBrush(parts) {
    const [low, high] = parts.map((part) => clamp(part, 0, 1)).sort((a, b) => a - b);
    if (high > low) this.brush.set(high - low < 1 ? [this.valueAt(low), this.valueAt(high)] : null);
  }

  brushParts() {
    return this.brush.get()?.map((value) => this.partAt(value)) ?? [0, 1];
  }

  showBrush() {
    shade(this.shades, this.brush.get() && this.brushParts());
  }

  // Left and right move the range; down narrows and up widens it.
  press(event) {
    const [low, high] = this.brushParts();
    const [back, forth] = [Math.min(KEY_STEP, low), Math.min(KEY_STEP, 1 - high)];
    const inwards = Math.min(KEY_STEP, (high - low) / 4);
    const moved = {
      ArrowLeft: [low - back, high - back],
      ArrowRight: [low + forth, high + forth],
      ArrowDown: [low + inwards, high - inwards],
      ArrowUp: [low - KEY_STEP, high + KEY_STEP],
      Escape: [0, 1],
    }[event.key];
    if (!moved) return;
    event.preventDefault();
    this.setBrush(moved);
  }
}

// Veil all but the range between two `parts` of an area's width; null veils nothing.
export function shade([before, after], parts) {
  before.hidden = after.hidden = !parts;
  if (!parts) return;
  before.style.cssText = `left: 0; width: ${100 * parts[0]}%; border-right-width: 1px`;
  after.style.cssText = `right: 0; width: ${100 * (1 - parts[1])}%; border-left-width: 1px`;
}

// A range of whole tens of decibels that ends above the highest of `curves`.
export function levelRange(curves, deepest) {
  let [low, high] = [Infinity, -Infinity];
  for (const { values } of curves) {
    for (const value of values) {
      if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
    }
  }
  const top = Number.isFinite(high) ? 10 * Math.ceil((high + 1) / 10) : 0;
  return [top - clamp(top - 10 * Math.floor(low / 10), 20, deepest), top];
}
