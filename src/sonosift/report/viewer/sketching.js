// From a rectangle on the map to the sector that it encloses.

import { data } from "./data.js";
import { decimals, modulo } from "./numbers.js";
import { isFree } from "./sectors.js";
import { slab, view } from "./sheet.js";

const STEPS = 16; // along each side, since a lens bends it
const FINEST = 0.02; // of the sector's longer side: its ends are rounded to that

// The narrowest range that holds all `azimuths`.
function azimuthRange(azimuths) {
  const sorted = azimuths.map((azimuth) => modulo(azimuth, 360)).sort((a, b) => a - b);
  const gaps = sorted.map((azimuth, n) => azimuth - (n ? sorted[n - 1] : sorted.at(-1) - 360));
  const widest = gaps.indexOf(Math.max(...gaps));
  return [sorted[widest], sorted[widest] + 360 - gaps[widest]];
}

export function sectorBetween(sheet, one, other) {
  const { region } = data.map;
  const places = [];
  for (let n = 0; n < (STEPS + 1) ** 2; n++) {
    const parts = [n % (STEPS + 1), Math.floor(n / (STEPS + 1))];
    places.push(
      sheet.placeAt(one.map((start, k) => start + (parts[k] * (other[k] - start)) / STEPS)),
    );
  }
  const seen = places.filter(Boolean);
  if (!seen.length) return null;
  const ranges = region.names.map((_, axis) => {
    if (axis === view().depth) return slab() ?? [0, 0];
    const values = seen.map((place) => place[axis]);
    if (!isFree(region, axis)) return [0, 0];
    return region.far && !axis ? azimuthRange(values) : [Math.min(...values), Math.max(...values)];
  });
  for (const pole of region.far && view().kind !== "flat" ? [-90, 90] : []) {
    const pixel = sheet.pixelOf([0, pole]);
    if (!pixel?.every((value, k) => (value - one[k]) * (value - other[k]) < 0)) continue;
    ranges[0] = [0, 360];
    if (isFree(region, 1)) ranges[1][Number(pole > 0)] = pole;
  }
  const digits = decimals(Math.max(...ranges.map(([low, high]) => high - low)) || 1, FINEST);
  const ends = (end) => ranges.map((range) => Number(range[end].toFixed(digits)) + 0);
  return { low: ends(0), high: ends(1) };
}
