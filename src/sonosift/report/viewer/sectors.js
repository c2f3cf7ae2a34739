// Parts of the region: what they hold, and their text for --sector.

import { data } from "./data.js";
import { modulo } from "./numbers.js";
import { change, state } from "./state.js";

const region = data.map?.region;
let drawn = 0;

export const isFree = (box, axis) => box.high[axis] > box.low[axis];

// As SoundMap.sector: a point on a border counts in the upper sector, except at the region's end.
export function holds(sector, point) {
  return point.every((value, axis) => {
    if (!isFree(sector, axis)) return true;
    const extent = sector.high[axis] - sector.low[axis];
    let offset = value - sector.low[axis];
    if (region.far && axis === 0 && (offset < 0 || offset >= 360)) offset = modulo(offset, 360);
    const isClosed = sector.high[axis] >= region.high[axis];
    return offset >= 0 && (isClosed ? offset <= extent : offset < extent);
  });
}

export function specOf(sector) {
  const ranges = region.names.map((name, n) => `${name}=${sector.low[n]}:${sector.high[n]}`);
  return ranges.filter((_, axis) => isFree(sector, axis)).join(",");
}

export function optionOf(sector) {
  const word = `${sector.name}:${specOf(sector)}`;
  const quoted = /^[\w:=,.+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
  return `--sector${word.startsWith("-") ? "=" : " "}${quoted}`;
}

// Whether the command would take it: it has a range, and meets the region.
function isSound(box) {
  const axes = region.names.map((_, axis) => axis).filter((axis) => isFree(box, axis));
  const meets = (axis) => box.low[axis] <= region.high[axis] && box.high[axis] >= region.low[axis];
  return axes.length > 0 && axes.every((axis) => (region.far && axis === 0) || meets(axis));
}

// Read `NAME:x=LO:HI,...`, with or without the name. Gives null for anything else.
export function parseSector(text) {
  const bare = text
    .trim()
    .replace(/^--sector[\s=]+/, "")
    .replace(/^'(.*)'$/, "$1");
  const [, name, spec] = bare.match(/^(?:([^:=]+):)?(.*)$/s);
  const box = { name, low: region.names.map(() => 0), high: region.names.map(() => 0) };
  for (const part of spec.replaceAll("−", "-").toLowerCase().split(",")) {
    const [axisName, range = ""] = part.split("=").map((word) => word.trim());
    const axis = region.names.indexOf(axisName);
    const [low, high = low] = range.split(":").map((word) => Number(word.trim() || Number.NaN));
    if (axis < 0 || !Number.isFinite(low + high) || low > high) return null;
    [box.low[axis], box.high[axis]] = [low, high];
  }
  return isSound(box) ? box : null;
}

function unusedName() {
  for (let n = 0; ; n++) {
    const name = n < 26 ? String.fromCharCode(65 + n) : `S${n + 1}`;
    if (!state.sectors.some((sector) => sector.name === name)) return name;
  }
}

// Add and select it. It replaces a sector of the same name.
export function addSector(box) {
  if (!isSound(box)) return;
  const sector = { ...box, name: box.name ?? unusedName(), id: `drawn-${drawn++}` };
  const others = state.sectors.filter(({ name }) => name !== sector.name);
  change({ sectors: [...others, sector], chosen: sector.id });
}

export function removeSector(id) {
  change({ sectors: state.sectors.filter((sector) => sector.id !== id), chosen: null });
}
