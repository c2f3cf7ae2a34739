// What lies under and around the map's colours: photo, grid, scales and microphones.

import { data } from "./data.js";
import { INK, MUTED, RULE } from "./dom.js";
import { coloured } from "./heat.js";
import { fixed, modulo, ticks } from "./numbers.js";
import { view } from "./sheet.js";
import { change, state } from "./state.js";

const GROUND = "#f4f5f7";
const DEGREES = [1, 2, 5, 10, 15, 30, 45, 90];
const photos = new Map();

function photoOf({ photo }) {
  if (!photos.has(photo)) {
    const onload = () => change({ layout: state.layout + 1 });
    photos.set(photo, Object.assign(new Image(), { onload, src: photo }));
  }
  return photos.get(photo);
}

// Trace `pixels`, lifting the pen at a null and across the seam of a panorama.
export function trace(pen, sheet, pixels) {
  const seam = data.map.region.far ? (sheet.width * state.zoom) / 2 : Infinity;
  pen.beginPath();
  pixels.forEach((pixel, n) => {
    const isJoined = pixel && pixels[n - 1] && Math.abs(pixel[0] - pixels[n - 1][0]) < seam;
    if (pixel) pen[isJoined ? "lineTo" : "moveTo"](...pixel);
  });
}

export function write(pen, text, x, y, colour = MUTED, align = "center", halo = false) {
  Object.assign(pen, { textAlign: align, textBaseline: "middle", lineJoin: "round" });
  if (halo) {
    Object.assign(pen, { strokeStyle: "white", lineWidth: 3.5 }).strokeText(text, x, y);
  }
  Object.assign(pen, { fillStyle: colour }).fillText(text, x, y);
}

// Draw `image` over the view's whole frame, of which the sheet may show a part.
export function cover(pen, sheet, image) {
  const [[left, bottom], [right, top]] = view().frame.map((corner) => sheet.pixel(corner));
  pen.drawImage(image, left, top, right - left, bottom - top);
}

function flatTicks(sheet) {
  const isLong = sheet.frame.flat().some((value) => Math.abs(value) >= 1e4);
  const counts = [sheet.width / (isLong ? 80 : 50), sheet.height / 40];
  const steps = data.map.region.far ? DEGREES : null;
  return counts.map((count, n) =>
    ticks(sheet.frame[0][n], sheet.frame[1][n], Math.max(count, 2), steps),
  );
}

export function drawGround(pen, sheet) {
  const { kind, lines, radius, labels } = view();
  Object.assign(pen, { fillStyle: GROUND, strokeStyle: RULE, lineWidth: 1 });
  if (kind === "camera") {
    if (photoOf(view()).complete) cover(pen, sheet, photoOf(view()));
  } else if (kind === "flat") {
    const [[left, bottom], [right, top]] = sheet.frame;
    const [across, up] = flatTicks(sheet);
    const ends = [
      ...across.map(({ value }) => [
        [value, bottom],
        [value, top],
      ]),
      ...up.map(({ value }) => [
        [left, value],
        [right, value],
      ]),
    ];
    pen.fillRect(sheet.left, sheet.top, sheet.width, sheet.height);
    pen.beginPath();
    for (const [start, end] of ends) {
      pen.moveTo(...sheet.pixel(start));
      pen.lineTo(...sheet.pixel(end));
    }
    pen.stroke();
  } else {
    const [centre, rim] = [sheet.pixel([0, 0]), sheet.pixel([radius, 0])];
    const disc = new Path2D();
    disc.arc(...centre, rim[0] - centre[0], 0, 2 * Math.PI);
    pen.fill(disc);
    for (const line of lines) {
      trace(
        pen,
        sheet,
        line.map((point) => (point[0] === null ? null : sheet.pixel(point))),
      );
      pen.stroke();
    }
    Object.assign(pen, { strokeStyle: MUTED }).stroke(disc);
    for (const [across, up, text] of labels) write(pen, text, ...sheet.pixel([across, up]));
  }
}

export function drawMicrophones(pen, sheet) {
  pen.beginPath();
  for (const [x, y] of (view().mics ?? []).map((mic) => sheet.pixel(mic))) {
    pen.rect(x - 3, y - 0.5, 6, 1);
    pen.rect(x - 0.5, y - 3, 1, 6);
  }
  Object.assign(pen, { fillStyle: MUTED }).fill();
}

export function drawAxes(pen, sheet) {
  if (view().kind !== "flat") return;
  const [across, up] = flatTicks(sheet);
  const bottom = sheet.top + sheet.height;
  Object.assign(pen, { strokeStyle: MUTED, lineWidth: 1 });
  pen.strokeRect(sheet.left + 0.5, sheet.top + 0.5, sheet.width - 1, sheet.height - 1);
  for (const { value, label } of across) {
    const text = data.map.region.far ? fixed(modulo(value, 360), 0) : label;
    write(pen, text, sheet.pixel([value, 0])[0], bottom + 12);
  }
  for (const { value, label } of up) {
    write(pen, label, sheet.left - 6, sheet.pixel([0, value])[1], MUTED, "right");
  }
  const widest = Math.max(0, ...up.map(({ label }) => pen.measureText(label).width));
  write(pen, view().labels[0], sheet.left + sheet.width / 2, bottom + 31, INK);
  pen.save();
  pen.translate(Math.max(sheet.left - widest - 18, 7), sheet.top + sheet.height / 2);
  pen.rotate(-Math.PI / 2);
  write(pen, view().labels[1], 0, 0, INK);
  pen.restore();
}

// The colours from `top` decibels down by the dynamic range.
export function drawScale(pen, sheet, top, unit) {
  const left = sheet.left + sheet.width + 10;
  const powers = Float64Array.from({ length: 256 }, (_, n) => 10 ** (-n / 2550));
  pen.drawImage(
    coloured({ rows: 256, columns: 1, powers }, 1, 1),
    left,
    sheet.top,
    12,
    sheet.height,
  );
  write(pen, unit, left, sheet.top - 13, INK, "left");
  for (const { value, label } of ticks(top - state.range, top, Math.max(sheet.height / 45, 2))) {
    const y = sheet.top + ((top - value) / state.range) * sheet.height;
    pen.fillRect(left + 12, y, 3, 1);
    write(pen, label, left + 18, y, MUTED, "left");
  }
}
