// The current view as files: a picture, the ranking, and the spectra.

import { HEARD_ROW } from "./curves.js";
import { data, duration, fullBand } from "./data.js";
import { byId, element, INK, MUTED } from "./dom.js";
import { write } from "./ground.js";
import { decibels } from "./levels.js";
import { percent } from "./numbers.js";
import { mapCaption, mapCaution, paintMap } from "./painting.js";
import { levelTexts, placeOf, selectionText } from "./ranking.js";
import { rows, unit } from "./rows.js";
import { specOf } from "./sectors.js";
import { spectra } from "./spectrum.js";
import { state } from "./state.js";

const [WIDTH, MAP_WIDTH, MARGIN, ROW, MOST_ROWS, RATIO] = [1200, 720, 24, 30, 18, 2];

function save(blob, ending) {
  const title = byId("title")
    .textContent.replace(/[^\p{L}\p{N}]+/gu, "-")
    .replace(/^-|-$/g, "");
  const href = URL.createObjectURL(blob);
  element("a", { href, download: `${title.slice(0, 80) || "report"}${ending}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// Text that a spreadsheet would evaluate gets a leading apostrophe.
function cell(value) {
  if (typeof value !== "string") return Number.isFinite(value) ? Number(value.toPrecision(12)) : "";
  const safe = /^\s*[=+\-@]|^[\t\r]/.test(value) ? `'${value}` : value;
  return /[",;\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function saveTable(lines, ending) {
  const text = lines.map((line) => `${line.map(cell).join(",")}\r\n`).join("");
  const mark = /[^\0-~]/u.test(text) ? "\ufeff" : ""; // or Excel would misread the names
  save(new Blob([mark, text], { type: "text/csv" }), ending);
}

const level = (power, offset = 0) => Number((decibels(power) + offset).toFixed(2));

function saveRanking() {
  const names = data.map?.region.names ?? [];
  const header = ["name", "kind", ...names, "level_db", "power_db", "share", "above_noise"];
  header.push("low_hz", "high_hz", "start_s", "end_s", "weighting", "calibrated", "sector");
  const selection = [
    ...(state.band ?? fullBand),
    ...(data.time ? (state.span ?? [0, duration]) : [null, null]),
    state.weighted ? "A" : "Z",
    String(data.calibrated),
  ];
  const lines = rows().map((row) => [
    row.name,
    row.kind === "rest" ? "distributed" : row.kind,
    ...names.map((_, axis) => Number(placeOf(row)?.[axis].toFixed(6))),
    level(row.power),
    level(row.power, data.powerOverLevel ?? Number.NaN),
    Number(row.share.toFixed(4)),
    String(!row.isFaint),
    ...selection,
    row.sector ? specOf(row.sector) : "",
  ]);
  saveTable([header, ...lines], "-ranking.csv");
}

function saveSpectra() {
  const { frequencies, powersOf } = spectra();
  const listed = [...rows(), HEARD_ROW];
  const columns = listed.map(powersOf);
  const lines = frequencies.map((hz, n) => [
    Number(hz.toFixed(3)),
    ...columns.map((c) => level(c[n])),
  ]);
  saveTable([["hz", ...listed.map(({ name }) => `${name} (${unit()})`)], ...lines], "-spectra.csv");
}

function paintRanking(pen, left, top) {
  const right = WIDTH - MARGIN;
  const titles = [
    `level ${data.where}`,
    ...(data.powerOverLevel === null ? [] : ["power"]),
    "share",
  ];
  const writeCells = (texts, y, colour) => {
    for (const [n, text] of texts.entries()) {
      write(pen, text, right - 70 * (texts.length - 1 - n), y, colour, "right");
    }
  };
  writeCells(titles, top, MUTED);
  for (const [n, row] of rows().slice(0, MOST_ROWS).entries()) {
    const y = top + ROW * (n + 1);
    write(pen, row.name.length > 24 ? `${row.name.slice(0, 23)}…` : row.name, left, y, INK, "left");
    writeCells(
      [...levelTexts(row.power, row.isFaint), row.isFaint ? "–" : percent(row.share)],
      y,
      INK,
    );
    pen.fillStyle = row.colour;
    pen.fillRect(left, y + 10, Math.max((right - left) * row.share * !row.isFaint, 4), 4);
  }
}

function savePicture() {
  const picture = data.map ? element("canvas") : byId("spectrum").querySelector("canvas");
  if (data.map) paintMap(picture, MAP_WIDTH, 620, RATIO);
  const tall = (MAP_WIDTH * picture.height) / picture.width;
  const height = 130 + Math.max(tall, ROW * (Math.min(rows().length, MOST_ROWS) + 1));
  const canvas = element("canvas", { width: RATIO * WIDTH, height: Math.round(RATIO * height) });
  const pen = canvas.getContext("2d");
  pen.scale(RATIO, RATIO);
  Object.assign(pen, { fillStyle: "white" }).fillRect(0, 0, WIDTH, height + 1);
  pen.drawImage(picture, MARGIN, 80, MAP_WIDTH, tall);
  pen.font = "600 22px system-ui, sans-serif";
  write(pen, byId("title").textContent, MARGIN, 32, INK, "left");
  pen.font = "14px system-ui, sans-serif";
  write(pen, data.map ? mapCaption() : selectionText(), MARGIN, 60, MUTED, "left");
  if (rows().length) paintRanking(pen, MAP_WIDTH + 2 * MARGIN + 12, 96);
  const notes = [
    `Ranking: ${selectionText()}.`,
    `Levels in ${data.unit}${state.weighted ? ", A-weighted" : ""}${data.calibrated ? "" : ", uncalibrated"}.`,
    data.map ? mapCaution() : "",
  ];
  write(pen, notes.join(" "), MARGIN, height - 22, MUTED, "left");
  canvas.toBlob((blob) => save(blob, ".png"));
}

export function startSaving() {
  byId("save-picture").addEventListener("click", savePicture);
  byId("save-ranking").addEventListener("click", saveRanking);
  byId("save-spectra").addEventListener("click", saveSpectra);
  byId("print").addEventListener("click", () => print());
}
