// The table of sources and sectors, and the option that repeats the chosen sector.

import { data, hasTracks } from "./data.js";
import { byId, element, refill, rowButton } from "./dom.js";
import { decibels } from "./levels.js";
import { whereabouts } from "./marks.js";
import { fixed, percent } from "./numbers.js";
import { bandText, chosenRow, rows, spanText, total, unit } from "./rows.js";
import { optionOf, removeSector, specOf } from "./sectors.js";
import { placeText } from "./sheet.js";
import { SELECTION, state, watch } from "./state.js";

export const placeOf = (row) =>
  hasTracks && row.kind === "source" ? whereabouts(row.index, null).place : row.place;

// The level, and the sound power where there is a range.
export function levelTexts(power, isFaint = false) {
  const offsets = data.powerOverLevel === null ? [0] : [0, data.powerOverLevel];
  const text = (offset) => (isFaint ? "≤ " : "") + fixed(decibels(power) + offset);
  return offsets.map((offset) => (power > 0 ? text(offset) : "–"));
}

export const selectionText = () => [bandText(), ...(data.time ? [spanText()] : [])].join(" · ");

const levelCells = (...level) => levelTexts(...level).map((text) => element("td", {}, text));

function line(row) {
  const place = hasTracks && placeOf(row);
  const where = row.isFaint ? "not above the noise here" : place ? placeText(place) : row.where;
  const bar = element("span", { class: "bar", style: `--share: ${100 * row.share}%` });
  return element(
    "tr",
    { "data-row": row.id, class: row.isFaint ? "faint" : "", style: `--colour: ${row.colour}` },
    element("th", { scope: "row" }, rowButton(row), element("small", {}, where ?? "")),
    ...levelCells(row.power, row.isFaint),
    element("td", { class: "share" }, bar, row.isFaint || !row.power ? "–" : percent(row.share)),
  );
}

// It gives the count, since a long table scrolls.
function totalText() {
  const count = data.sources.length;
  return count > 1 ? `Total of ${count} ${hasTracks ? "tracks" : "sources"}` : "Total";
}

export function startRanking() {
  watch(SELECTION, () => {
    byId("ranking").hidden = !rows().length;
    byId("no-rows").hidden = rows().length > 0;
    refill(byId("ranked"), rows().map(line));
    const isFaint = rows().every((row) => row.kind === "sector" || row.isFaint);
    const label = element("th", { scope: "row" }, totalText());
    byId("total").replaceChildren(label, ...levelCells(total(), isFaint), element("td"));
    byId("ranking-caption").textContent = selectionText();
    for (const label of document.querySelectorAll(".unit")) label.textContent = unit();
  });
  if (!data.map) return;
  byId("sector-remove").addEventListener("click", () => {
    removeSector(state.chosen);
    byId("sector-text").focus({ preventScroll: true });
  });
  watch(["chosen", "sectors"], () => {
    const sector = chosenRow()?.sector;
    byId("sector-chosen").hidden = !sector;
    byId("sector-option").textContent = sector ? (hasTracks ? specOf : optionOf)(sector) : "";
  });
}
