// Powers in Pa² for the chosen frequencies, time and weighting.
// A part is a source, or a band of distributed sound; each point of the map has a share of one.

import { binSpan, bins, data, duration, hasTracks } from "./data.js";
import { dot } from "./numbers.js";
import { derived, state } from "./state.js";

const partCount = data.spectra.length / bins;
const sourceCount = data.sources.length;
const cells = (data.time?.edges.length ?? 1) - 1;
const meanSpectrum = (part) => data.spectra.subarray(part * bins, (part + 1) * bins);

export const HEARD = -1; // stands for the microphones' own sound among the parts
export const decibels = (power) => 10 * Math.log10(power / data.reference);

// The share of each bin that lies in `band`, as in bands.py.
export function bandWeights(band) {
  return Float64Array.from(data.frequencies, (centre, bin) => {
    if (!band) return 1;
    if (!data.width) return Number(centre >= band[0] && centre <= band[1]);
    const [start, end] = binSpan(bin);
    return Math.max(Math.min(band[1], end) - Math.max(band[0], start), 0) / (end - start);
  });
}

export function weighted(spectrum) {
  return state.weighted ? spectrum.map((power, bin) => power * data.weighting[bin]) : spectrum;
}

export const weights = derived(["band", "weighted"], () => weighted(bandWeights(state.band)));

// Factors on a part's mean power, by cell of time and band. Distributed sound has none.
function gainsOf(part) {
  if (!data.time || part >= sourceCount) return null;
  const [row, size] = [part === HEARD ? sourceCount : part, cells * data.time.bands];
  return data.time.gains.subarray(row * size, (row + 1) * size);
}

export function spectrumDuring(part, span) {
  const [mean, gains] = [part === HEARD ? data.heard : meanSpectrum(part), gainsOf(part)];
  if (!span || !gains) return mean;
  const { edges, bands, bandOfBin } = data.time;
  const factors = new Float64Array(bands);
  for (let cell = 0; cell < cells; cell++) {
    const overlap = Math.min(edges[cell + 1], span[1]) - Math.max(edges[cell], span[0]);
    for (let band = 0; overlap > 0 && band < bands; band++) {
      factors[band] += (gains[cell * bands + band] * overlap) / (span[1] - span[0]);
    }
  }
  return mean.map((power, bin) => power * factors[bandOfBin[bin]]);
}

// A part's power in each cell of time, in the chosen band.
export function course(part) {
  const [mean, gains] = [spectrumDuring(part, null), gainsOf(part)];
  const { bands, bandOfBin } = data.time;
  const inBands = new Float64Array(bands);
  weights().forEach((weight, bin) => {
    inBands[bandOfBin[bin]] += weight * mean[bin];
  });
  return Float64Array.from({ length: cells }, (_, cell) =>
    dot(inBands, gains.subarray(cell * bands, (cell + 1) * bands)),
  );
}

// Each point's share of its part. A track's is divided among its points within `span`.
function sharesDuring(span) {
  if (!hasTracks) return data.map?.shares;
  const { spans, shares, owners } = data.map;
  const [start, end] = span ?? [0, duration];
  const totals = new Float64Array(partCount);
  const within = shares.map((power, n) => {
    const overlap = Math.min(spans[n][1], end) - Math.max(spans[n][0], start);
    totals[owners[n]] += power * Math.max(overlap, 0);
    return power * Math.max(overlap, 0);
  });
  return within.map((energy, n) => energy && energy / totals[owners[n]]);
}

// Whether a source is more than what noise lends to any place, in the chosen band.
function standsOut(part) {
  if (!data.clear || !state.band || part >= sourceCount) return true;
  const [mean, chosen] = [meanSpectrum(part), weights()];
  const clear = mean.map((power, bin) => power * data.clear[part * bins + bin]);
  return dot(clear, chosen) > data.style.clearShare * dot(mean, chosen);
}

export const standing = derived(["band", "weighted"], () =>
  Array.from({ length: partCount }, (_, part) => standsOut(part)),
);

// Each part's spectrum and power during `span`, and each point's share.
export function soundDuring(span) {
  const spectra = Array.from({ length: partCount }, (_, part) => spectrumDuring(part, span));
  const powers = spectra.map((spectrum) => dot(spectrum, weights()));
  return { spectra, powers, shares: sharesDuring(span) };
}

export const sound = derived(["band", "span", "weighted"], () => soundDuring(state.span));
