// The whole map, for the screen or for a file, and the words that go with it.

import { data, duration, fullBand, hasTracks } from "./data.js";
import { FONT, INK } from "./dom.js";
import { cover, drawAxes, drawGround, drawMicrophones, drawScale, write } from "./ground.js";
import { beamRaster, beamWeights, coloured, spotRaster } from "./heat.js";
import { course, decibels, sound, soundDuring, standing } from "./levels.js";
import { drawNumber, drawSector, drawShape, whereabouts } from "./marks.js";
import { clamp, decimals, fixed, hertz, highest, seconds } from "./numbers.js";
import { bandText, chosenRow, rows, spanText, unit } from "./rows.js";
import { isInSlab, regionSize, Sheet, slab, view } from "./sheet.js";
import { derived, state } from "./state.js";

const GLANCE = 0.25; // seconds around the moment, at most, that a map of it averages

// The playhead, if the map is to show that.
export const shownMoment = () => (state.follows && !state.beams ? state.moment : null);

// While time runs, the colours keep one scale.
const loudestEver = derived(["band", "weighted"], () =>
  highest(data.sources.map((_, index) => standing()[index] * highest(course(index)))),
);

const beams = derived(["band", "weighted", "view"], beamRaster);

function soundNow(moment) {
  if (moment === null) return sound();
  const half = Math.min(GLANCE, duration / 20) / 2;
  const centre = clamp(moment, half, duration - half);
  return soundDuring([centre - half, centre + half]);
}

function pointsOf(sheet, moment, sources) {
  const { powers, shares } = soundNow(moment);
  const all =
    hasTracks && moment !== null
      ? sources.map(({ place }, owner) => ({ place, owner, power: powers[owner] }))
      : data.map.owners.map((owner, n) => {
          return { place: data.map.coordinates[n], owner, power: powers[owner] * shares[n] };
        });
  const heard = all.filter(({ place, owner, power }) => place && power && standing()[owner]);
  const points = heard.filter(({ place }) => isInSlab(place));
  for (const point of points) point.pixel = sheet.pixelOf(point.place);
  return { points: points.filter(({ pixel }) => pixel), heard };
}

// The raster, and the power at the top of its scale. Cutting a box leaves that scale alone.
function heatOf(sheet, moment, sources) {
  if (state.beams) return { raster: beams(), top: highest(beams().powers) };
  const { points, heard } = pointsOf(sheet, moment, sources);
  const raster = spotRaster(sheet, points, state.zoom);
  if (moment !== null) return { raster, top: loudestEver() };
  const beyond = slab() ? highest(heard.map(({ power }) => power)) : 0;
  const isEmpty = !slab() && !points.some(({ pixel }) => sheet.shows(pixel));
  return {
    raster,
    top: isEmpty ? 0 : Math.max(highest(raster.powers), beyond),
    isElsewhere: heard.length,
  };
}

function focus() {
  const row =
    chosenRow()?.kind === "source" ? chosenRow() : rows().find((r) => r.kind === "source");
  return row && whereabouts(row.index, null).place;
}

function emptyText(isElsewhere) {
  if (isElsewhere) return "No source lies in this view";
  if (!data.sources.length) return hasTracks ? "No track was found" : "No source stands out";
  return "No source stands out in this selection";
}

// Paint at `ratio` device pixels each. Returns the sheet, and the pixels of the sources' marks.
export function paintMap(canvas, width, tallest, ratio, draft = null) {
  const sheet = new Sheet(width, tallest, focus());
  [canvas.width, canvas.height] = sheet.outer.map((side) => Math.round(side * ratio));
  const pen = Object.assign(canvas.getContext("2d"), { font: FONT });
  pen.scale(ratio, ratio);
  const moment = shownMoment();
  const sources = data.sources.map((_, index) => whereabouts(index, moment));
  const { raster, top, isElsewhere } = heatOf(sheet, moment, sources);

  pen.save();
  pen.beginPath();
  pen.rect(sheet.left, sheet.top, sheet.width, sheet.height);
  pen.clip();
  drawGround(pen, sheet);
  if (top) {
    const image = coloured(raster, top, state.range);
    if (state.beams) cover(pen, sheet, image);
    else pen.drawImage(image, sheet.left, sheet.top, sheet.width, sheet.height);
  }
  drawMicrophones(pen, sheet);
  for (const [index, { points }] of sources.entries()) drawShape(pen, sheet, index, points);
  for (const sector of [...state.sectors, draft]) if (sector) drawSector(pen, sheet, sector);
  pen.restore();

  drawAxes(pen, sheet);
  if (top) drawScale(pen, sheet, decibels(top), unit());
  else {
    pen.font = "600 15px system-ui, sans-serif";
    const middle = [sheet.left + sheet.width / 2, sheet.top + 0.42 * sheet.height];
    write(pen, emptyText(isElsewhere), ...middle, INK, "center", true);
  }
  const marks = [];
  for (const [index, { place }] of sources.entries()) {
    const pixel = place && sheet.pixelOf(place);
    if (!sheet.shows(pixel)) continue;
    pen.globalAlpha = standing()[index] && isInSlab(place) ? 1 : 0.3;
    marks.push({ index, pixel, number: drawNumber(pen, sheet, index, pixel) });
  }
  return { sheet, marks };
}

function depthText() {
  const { depth, through } = view();
  if (depth === null) return [];
  const name = data.map.region.names[depth];
  const metres = (value) => fixed(value, decimals(regionSize(), 0.01));
  if (state.beams) return [`at ${name} ${metres(through[depth])} m`];
  return [slab() ? `${name} ${slab().map(metres).join(" to ")} m` : `summed along ${name}`];
}

// What the map shows, in one line.
export function mapCaption() {
  let [what, band] = [`Level ${data.where}`, bandText()];
  let time = shownMoment() === null ? spanText() : `at ${seconds(state.moment, duration)}`;
  if (state.beams) {
    const weights = beamWeights();
    const used = data.frequencies.filter((_, bin) => weights[bin]);
    [what, time] = ["Delay-and-sum level at the array", "whole recording"];
    if (used.length) band = bandText([used[0], used.at(-1)]);
  }
  const keys = view().mics?.length ? ["+ microphones"] : [];
  const isSpread = !state.beams && data.sources.some(({ outline }) => outline);
  if (isSpread) keys.push("a line or patch peaks at its total");
  const start = data.map.moves ? ["places at time 0"] : [];
  return [what, band, ...(data.time ? [time] : []), ...depthText(), ...start, ...keys].join(" · ");
}

// A reason to doubt the map of this band, if there is one.
export function mapCaution() {
  const [low, high] = state.band ?? fullBand;
  if (state.band && low < data.unplacedBelow) {
    const lead =
      high <= data.unplacedBelow ? "This band is too low" : "Part of this band is too low";
    return `${lead}: the array cannot place sound below ${hertz(data.unplacedBelow)}.`;
  }
  const isBlurred = state.beams && high < view().beams.sharpFrom;
  return isBlurred ? "At these frequencies one beam covers most of the picture." : "";
}
