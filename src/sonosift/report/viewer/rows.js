// The ranking's rows for the selection: sources, distributed sound, and sectors.

import { bins, data, duration, fullBand } from "./data.js";
import { INK, MUTED } from "./dom.js";
import { sound, standing, weights } from "./levels.js";
import { dot, hertz, seconds, sum } from "./numbers.js";
import { holds, specOf } from "./sectors.js";
import { derived, SELECTION, state } from "./state.js";

const MOST_CURVES = 8; // of sources in a chart, beside the chosen one

export const sourceId = (index) => `source-${data.sources[index].number}`;

function mixed(factors) {
  const spectrum = new Float64Array(bins);
  sound().spectra.forEach((own, part) => {
    for (let bin = 0; factors[part] && bin < bins; bin++) spectrum[bin] += factors[part] * own[bin];
  });
  return spectrum;
}

function sectorRow(sector) {
  const factors = new Float64Array(sound().spectra.length);
  data.map.coordinates.forEach((point, n) => {
    if (holds(sector, point)) factors[data.map.owners[n]] += sound().shares[n];
  });
  const { id, name } = sector;
  const where = specOf(sector).replaceAll(",", ", ");
  return { kind: "sector", id, name, where, sector, colour: INK, spectrum: mixed(factors) };
}

export const total = () => sum(sound().powers);

// Loudest first.
export const rows = derived(SELECTION, () => {
  const all = data.sources.map((source, index) => ({
    ...source,
    kind: "source",
    id: sourceId(index),
    index,
    spectrum: sound().spectra[index],
    isFaint: !standing()[index],
  }));
  if (sound().spectra.length > all.length) {
    const spectrum = mixed(sound().spectra.map((_, part) => Number(part >= all.length)));
    const where = "sound that no one source makes";
    all.push({ kind: "rest", id: "rest", name: "Distributed", where, colour: MUTED, spectrum });
  }
  all.push(...state.sectors.map(sectorRow));
  for (const row of all) {
    row.power = dot(row.spectrum, weights());
    row.share = row.power && row.power / total();
  }
  return all.sort((one, other) => other.power - one.power);
});

export const chosenRow = () => rows().find((row) => row.id === state.chosen);

// Those that get a curve, in a steady order.
export function chartedRows() {
  const loudest = rows()
    .filter((row) => row.kind === "source")
    .slice(0, MOST_CURVES);
  const isCharted = (row) => row.kind !== "source" || loudest.includes(row);
  return rows()
    .filter((row) => isCharted(row) || row.id === state.chosen)
    .sort(
      (one, other) => (one.index ?? 1e9) - (other.index ?? 1e9) || (one.id < other.id ? -1 : 1),
    );
}

export const unit = () => (state.weighted ? "dB(A)" : "dB");

export function bandText(band = state.band) {
  const ends = band ?? [data.frequencies[0], data.frequencies.at(-1)];
  const within = [Math.max(ends[0], fullBand[0]), Math.min(ends[1], fullBand[1])];
  return [...new Set((within[0] <= within[1] ? within : ends).map(hertz))].join(" to ");
}

export function spanText() {
  return (state.span ?? [0, duration]).map((time) => seconds(time, duration)).join(" to ");
}
