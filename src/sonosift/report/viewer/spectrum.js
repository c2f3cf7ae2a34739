// The spectra, on which the band is chosen.

import { Chart, frequencyAxis, levelRange } from "./charts.js";
import { curveOf, HEARD_ROW } from "./curves.js";
import { bins, data, fullBand } from "./data.js";
import { byId, element, MUTED, refill, rowButton } from "./dom.js";
import { bandWeights, HEARD, spectrumDuring, weighted } from "./levels.js";
import { dot, hertz, rounded } from "./numbers.js";
import { choose } from "./player.js";
import { chartedRows, unit } from "./rows.js";
import { change, SELECTION, state, watch } from "./state.js";

const FEW_BINS = 40; // as few are drawn as dots
const DEEPEST = 70; // decibels

const thirds = data.thirds.map(({ edges }) => ({
  centre: Math.sqrt(edges[0] * edges[1]),
  weights: bandWeights(edges),
}));
const reach = data.width ? fullBand : [fullBand[0] / 1.15, fullBand[1] * 1.15];

// What is charted: the frequencies, and each row with its powers there.
export function spectra() {
  const heard = { ...HEARD_ROW, spectrum: spectrumDuring(HEARD, state.span) };
  const resolved = (spectrum) =>
    state.thirds ? thirds.map(({ weights }) => dot(spectrum, weights)) : spectrum;
  return {
    frequencies: state.thirds ? thirds.map(({ centre }) => centre) : data.frequencies,
    powersOf: (row) => resolved(weighted((row === HEARD_ROW ? heard : row).spectrum)),
  };
}

function resolution() {
  if (state.thirds) return "per third-octave";
  return data.width ? `per ${hertz(data.width)}` : "";
}

function hatchUnplaced(plot) {
  const { ctx: pen, bbox } = plot;
  const width = Math.min(
    plot.valToPos(data.unplacedBelow || reach[0], "x", true) - bbox.left,
    bbox.width,
  );
  if (!(width > 1)) return;
  pen.save();
  pen.beginPath();
  pen.rect(bbox.left, bbox.top, width, bbox.height);
  pen.clip();
  pen.beginPath();
  for (let x = bbox.left - bbox.height; x < bbox.left + width; x += 7 * devicePixelRatio) {
    pen.moveTo(x, bbox.top + bbox.height);
    pen.lineTo(x + bbox.height, bbox.top);
  }
  Object.assign(pen, { strokeStyle: `${MUTED}40`, lineWidth: devicePixelRatio }).stroke();
  pen.restore();
}

function drawLegend(charted) {
  const key = (row, style = "") =>
    element(
      "span",
      { style: `--colour: ${row.colour}${style}` },
      element("i", { class: row.kind }),
      row.name,
    );
  const keys = [...charted.map((row) => rowButton(row)), key(HEARD_ROW)];
  if (data.unplacedBelow > reach[0]) {
    keys.push(key({ kind: "unplaced", name: "Too low to place", colour: MUTED }));
  }
  refill(byId("legend"), keys);
}

export function startSpectrum() {
  const chart = new Chart(byId("spectrum"), {
    height: 220,
    x: {
      range: () => reach,
      logarithmic: data.logarithmic,
      label: () => "frequency (Hz)",
      axis: frequencyAxis(
        data.logarithmic,
        byId("spectrum").clientWidth < 420 ? [1, 3] : [1, 2, 5],
      ),
    },
    y: {
      range: () => levelRange(chart.curves, DEEPEST),
      label: () => `${unit()} ${resolution()}`,
    },
    brush: {
      get: () => state.band,
      set: (band) => change({ band: band?.map((end) => rounded(end, 4)) ?? null }),
    },
    click: (_, curve) => curve && choose(curve.id),
    under: hatchUnplaced,
  });
  watch([...SELECTION, "thirds", "chosen", "layout"], () => {
    const [{ frequencies, powersOf }, charted] = [spectra(), chartedRows()];
    const hasDots = state.thirds || bins < FEW_BINS;
    const curves = [HEARD_ROW, ...charted].map((row) => ({
      ...curveOf(row, powersOf(row)),
      points: { show: hasDots, size: 5, fill: row.colour },
    }));
    chart.draw(frequencies, curves);
    drawLegend(charted);
  });
}
