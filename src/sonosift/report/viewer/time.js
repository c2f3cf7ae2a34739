// The spectrogram, the levels against time, and who sounds when. The span is chosen on any.

import { Chart, frequencyAxis, levelRange, shade } from "./charts.js";
import { curveOf, HEARD_ROW } from "./curves.js";
import { data, duration } from "./data.js";
import { byId, element, onDrag, rowButton } from "./dom.js";
import { coloured } from "./heat.js";
import { course, HEARD } from "./levels.js";
import { highest, percent, sum } from "./numbers.js";
import { choose, seek } from "./player.js";
import { chartedRows, sourceId, unit } from "./rows.js";
import { change, SELECTION, state, watch } from "./state.js";

const SPECTROGRAM_RANGE = 60; // decibels
const DEEPEST = 50;
const CURVE_POINTS = 200;
const IN_MINUTES = 180; // seconds, from which the axis reads minutes
const SVG = "http://www.w3.org/2000/svg"; // a name, not a request

const brush = {
  get: () => state.span,
  set: (span) => change({ span }),
};

function timeAxis(isLabelled) {
  const clock = (time) => `${Math.floor(time / 60)}:${String(time % 60).padStart(2, "0")}`;
  const incrs = [10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 18000, 36000, 86400];
  const isLong = duration >= IN_MINUTES;
  return {
    range: () => [0, duration],
    ...(isLabelled && { label: () => `time (${isLong ? "min" : "s"})` }),
    axis: isLong ? { incrs, values: (_, times) => times.map(clock) } : {},
  };
}

function spectrogramImage() {
  const { rows, power } = data.time.spectrogram;
  const columns = power.length / rows;
  const powers = power.map(
    (_, n) => power[(n % columns) * rows + rows - 1 - Math.floor(n / columns)],
  );
  const opaque = data.style.palette.map((value, n) => (n % 4 === 3 ? 255 : value));
  return coloured({ rows, columns, powers }, highest(powers) || 1, SPECTROGRAM_RANGE, opaque);
}

function spectrogram() {
  const image = spectrogramImage();
  const [low, high] = [data.frequencies[0], data.frequencies.at(-1)];
  const range = high > low ? [low, high] : [low - data.width / 2, high + data.width / 2];
  const { logarithmic } = data;
  const axis = frequencyAxis(logarithmic, high / low > 200 ? [1] : [1, 3]);
  return new Chart(byId("spectrogram"), {
    height: 150,
    x: timeAxis(false),
    y: { range: () => range, logarithmic, label: "frequency (Hz)", axis },
    brush,
    click: seek,
    under: ({ ctx, bbox }) => ctx.drawImage(image, bbox.left, bbox.top, bbox.width, bbox.height),
  });
}

function lane(source, index) {
  const drawing = document.createElementNS(SVG, "svg");
  const bars = drawing.appendChild(document.createElementNS(SVG, "path"));
  drawing.setAttribute("viewBox", `0 0 ${duration} 1`);
  drawing.setAttribute("preserveAspectRatio", "none");
  bars.setAttribute(
    "d",
    source.turns.map(([start, end]) => `M${start} 0H${end}V1H${start}z`).join(""),
  );
  const row = { ...source, kind: "source", id: sourceId(index) };
  const button = rowButton(row, source.number);
  button.title = `${source.name} sounds ${percent(source.sounding)} of the time`;
  button.setAttribute("aria-label", button.title);
  const style = `--colour: ${source.colour}`;
  return element("div", { class: "lane", "data-of": row.id, style }, button, drawing);
}

function startLanes(chart) {
  const lanes = data.sources.flatMap((source, index) =>
    source.turns ? [lane(source, index)] : [],
  );
  const shades = [0, 1].map(() => element("div", { class: "shade" }));
  const playhead = element("div", { class: "playhead" });
  const over = element("div", { class: "over" }, ...shades, playhead);
  byId("turns").hidden = !lanes.length;
  byId("lanes").append(...lanes, over);
  onDrag(over, {
    move: (start, end) => chart.setBrush([start[0], end[0]].map((x) => x / over.clientWidth)),
    click([x, y]) {
      const clicked = lanes[Math.floor((y / over.clientHeight) * lanes.length)];
      choose(clicked.dataset.of, (duration * x) / over.clientWidth);
    },
  });
  watch(["span"], () =>
    shade(
      shades,
      state.span?.map((time) => time / duration),
    ),
  );
  return playhead;
}

// The means of neighbouring cells, or a curve of speech would be a hedge.
function smoothed(values) {
  const size = Math.ceil(values.length / CURVE_POINTS);
  return Array.from({ length: Math.ceil(values.length / size) }, (_, n) => {
    const cells = values.slice(n * size, (n + 1) * size);
    return sum(cells) / cells.length;
  });
}

export function startTime() {
  const { edges } = data.time;
  const centres = smoothed(edges.slice(1).map((end, cell) => (edges[cell] + end) / 2));
  const picture = spectrogram();
  const levels = new Chart(byId("history"), {
    height: 170,
    x: timeAxis(true),
    y: { range: () => levelRange(levels.curves, DEEPEST), label: () => `level (${unit()})` },
    brush,
    click: (time, curve) => (curve ? choose(curve.id, time) : seek(time)),
  });
  watch(["layout"], () => picture.draw([0, duration], [{ values: [null, null] }]));
  watch(["span"], () => picture.showBrush());
  watch([...SELECTION, "chosen", "layout"], () => {
    const sources = chartedRows().filter((row) => row.kind === "source");
    const curves = sources.map((row) => curveOf(row, smoothed(course(row.index))));
    levels.draw(centres, [curveOf(HEARD_ROW, smoothed(course(HEARD))), ...curves]);
  });
  const playheads = [picture.playhead, levels.playhead, startLanes(picture)];
  watch(["moment"], () => {
    for (const playhead of playheads) {
      playhead.hidden = state.moment === null;
      playhead.style.left = `${(100 * state.moment) / duration}%`;
    }
  });
}
