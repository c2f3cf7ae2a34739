// The spectra of the sources on a rotor, by cycles a turn. The range is that which is shown.

import { Chart, levelRange } from "./charts.js";
import { curveOf } from "./curves.js";
import { data } from "./data.js";
import { byId } from "./dom.js";
import { choose } from "./player.js";
import { chartedRows } from "./rows.js";
import { SELECTION, watch } from "./state.js";

const DEEPEST = 60; // decibels

export function startOrders() {
  const { steps, spectra } = data.orders;
  let shown = null;
  let wanted = null;
  const draw = () => {
    const powersOf = ({ index }) =>
      spectra.subarray(index * steps.length, (index + 1) * steps.length);
    const sources = chartedRows().filter((row) => row.kind === "source");
    chart.draw(
      steps,
      sources.map((row) => curveOf(row, powersOf(row))),
    );
  };
  const area = byId("orders");
  const chart = new Chart(area, {
    height: 190,
    x: { range: () => shown ?? [0, steps.at(-1)], label: () => "order (cycles a turn)" },
    y: { range: () => levelRange(chart.curves, DEEPEST), label: `dB ${data.where}` },
    brush: {
      get: () => wanted,
      set(range) {
        wanted = range;
        if (!range) shown = null;
        draw();
      },
    },
    click: (_, curve) => curve && choose(curve.id),
  });
  const closeIn = () => {
    if (!wanted) return;
    [shown, wanted] = [wanted, null];
    draw();
  };
  area.addEventListener("pointerup", closeIn);
  area.addEventListener("keydown", (event) => event.key === "Enter" && closeIn());
  watch([...SELECTION, "chosen", "layout"], draw);
}
