// How a row of the ranking, or the microphones' own sound, looks in a chart.

import { decibels } from "./levels.js";
import { state } from "./state.js";

export const HEARD_ROW = { kind: "heard", name: "At the microphones", colour: "#9aa0a6" };

export function curveOf(row, powers) {
  const isChosen = row.id === state.chosen;
  const isHeard = row === HEARD_ROW;
  return {
    id: row.id,
    values: Array.from(powers, (power) => (power > 0 ? decibels(power) : null)),
    stroke: row.colour + (state.chosen && !isChosen && !isHeard ? "55" : ""),
    width: isChosen ? 2.25 : isHeard ? 1 : 1.25,
    ...(row.kind === "sector" && { dash: [5, 3] }),
    ...(isHeard && { fill: "#9aa0a61f", fillTo: -1000 }),
  };
}
