// What lies over the map's colours: sectors, outlines, paths, and the sources' numbers.

import { data, duration, hasTracks } from "./data.js";
import { FONT, INK } from "./dom.js";
import { trace, write } from "./ground.js";
import { clamp, sum } from "./numbers.js";
import { project } from "./projection.js";
import { sourceId } from "./rows.js";
import { isFree } from "./sectors.js";
import { through, view } from "./sheet.js";
import { derived, state } from "./state.js";

const EDGE_POINTS = 32;
const TRAIL = 10; // points behind a moving track
const BADGE = 10; // pixels: the radius around a number

function stroke(pen, colour, width, dashes = []) {
  Object.assign(pen, {
    strokeStyle: "#ffffffcc",
    lineWidth: width + 2,
    lineJoin: "round",
  }).stroke();
  pen.setLineDash(dashes);
  Object.assign(pen, { strokeStyle: colour, lineWidth: width }).stroke();
  pen.setLineDash([]);
}

function border(sector) {
  const [across, up] = view().axes.map((axis) => {
    const box = isFree(sector, axis) ? sector : data.map.region;
    return [box.low[axis], box.high[axis]];
  });
  const corners = [
    [0, 0],
    [1, 0],
    [1, 1],
    [0, 1],
    [0, 0],
    [0, 0],
  ];
  return Array.from({ length: 4 * EDGE_POINTS + 1 }, (_, n) => {
    const [side, part] = [Math.floor(n / EDGE_POINTS), (n % EDGE_POINTS) / EDGE_POINTS];
    const place = through();
    [across, up].forEach(([low, high], k) => {
      const share = corners[side][k] + part * (corners[side + 1][k] - corners[side][k]);
      place[view().axes[k]] = low + share * (high - low);
    });
    return place;
  });
}

export function drawSector(pen, sheet, sector) {
  const pixels = border(sector).map((place) => sheet.pixelOf(place));
  trace(pen, sheet, pixels);
  stroke(pen, INK, sector.id === state.chosen ? 2.2 : 1.2, [6, 4]);
  const seen = pixels.filter((pixel) => sheet.shows(pixel));
  if (!sector.name || !seen.length) return;
  const [x, y] = seen.reduce((one, other) => (sum(one) < sum(other) ? one : other));
  write(pen, sector.name, x + 2, Math.max(y - 9, sheet.top + 9), INK, "left", true);
}

// The indices of each track's points.
const pointsOf = data.sources.map(() => []);
if (hasTracks) for (const [n, owner] of data.map.owners.entries()) pointsOf[owner].push(n);

// Each track's points in the chosen time, and the one in their midst.
const courses = derived(["span", "view"], () => {
  const { spans, coordinates } = data.map;
  const [start, end] = state.span ?? [0, duration];
  return pointsOf.map((all) => {
    const points = all.filter((n) => spans[n][1] > start && spans[n][0] < end);
    const flat = points.map((n) => project(view(), coordinates[n]) ?? [1e9, 1e9]);
    const median = [0, 1].map((k) => Float64Array.from(flat, (p) => p[k]).sort()[flat.length >> 1]);
    const gaps = flat.map(([across, up]) => Math.hypot(across - median[0], up - median[1]));
    const nearest = gaps.reduce((best, gap, n) => (gap < gaps[best] ? n : best), 0);
    return { points, place: coordinates[points[nearest]] };
  });
});

// Where a track is at `moment`, between its points, and the trail that led there.
function courseAt(index, moment) {
  const { times, spans, coordinates, gap } = data.map;
  const all = pointsOf[index];
  const count = all.findLastIndex((n) => times[n] <= moment) + 1;
  const [before, after] = [all[count - 1], all[count]];
  const points = all.slice(Math.max(count - TRAIL, 0), count);
  if (!(times[after] - times[before] <= gap)) {
    const near = [before, after].find((n) => spans[n]?.[0] <= moment && moment <= spans[n][1]);
    return near === undefined ? { points: [] } : { points, place: coordinates[near] };
  }
  const part = (moment - times[before]) / (times[after] - times[before]);
  const place = coordinates[before].map((value, axis) => {
    const move = coordinates[after][axis] - value;
    return value + part * (data.map.region.far ? move - 360 * Math.round(move / 360) : move);
  });
  return { points, place };
}

// A source's `place`, if it has one now, and for a track the `points` of its path.
export function whereabouts(index, moment) {
  if (!hasTracks) return { place: data.sources[index].place, points: [] };
  return moment === null ? courses()[index] : courseAt(index, moment);
}

export function drawShape(pen, sheet, index, points) {
  const { outline, orbit, colour } = data.sources[index];
  const { times, coordinates, gap } = data.map;
  if (orbit) {
    trace(
      pen,
      sheet,
      orbit.map((place) => sheet.pixelOf(place)),
    );
    pen.setLineDash([2, 3]);
    Object.assign(pen, { strokeStyle: colour, lineWidth: 1 }).stroke();
    pen.setLineDash([]);
  }
  const places =
    outline ??
    points.flatMap((n, k) =>
      k && times[n] - times[points[k - 1]] > gap ? [null, coordinates[n]] : [coordinates[n]],
    );
  trace(
    pen,
    sheet,
    places.map((place) => place && sheet.pixelOf(place)),
  );
  const width = sourceId(index) === state.chosen ? 2.5 : 1.2;
  if (places.length < 500) stroke(pen, colour, width);
  else Object.assign(pen, { strokeStyle: `${colour}55`, lineWidth: 1 }).stroke();
}

// Returns the pixel of the number.
export function drawNumber(pen, sheet, index, [x, y]) {
  const { number, colour } = data.sources[index];
  const bearing = view().bearings[index];
  const reach = Math.max(data.style.labelReach * sheet.longest, 21);
  const at = [
    clamp(x + reach * Math.cos(bearing), BADGE, sheet.outer[0] - BADGE),
    clamp(y - reach * Math.sin(bearing), BADGE, sheet.outer[1] - BADGE),
  ];
  const isChosen = sourceId(index) === state.chosen;
  pen.beginPath();
  pen.moveTo(x + (at[0] - x) / 4, y + (at[1] - y) / 4);
  pen.lineTo(...at);
  Object.assign(pen, { strokeStyle: INK, lineWidth: 1 }).stroke();
  pen.beginPath();
  pen.arc(...at, BADGE + 2 * isChosen, 0, 2 * Math.PI);
  if (isChosen) Object.assign(pen, { strokeStyle: INK, lineWidth: 6 }).stroke();
  Object.assign(pen, { fillStyle: colour }).fill();
  Object.assign(pen, { strokeStyle: "white", lineWidth: 1.5 }).stroke();
  pen.font = `bold ${FONT}`;
  write(pen, number, at[0], at[1] + 0.5, "white");
  pen.font = FONT;
  return at;
}
