"""The report's drawing of who sounds when."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sonosift.dsp.activity import bridged

WIDTH, ROW = 640.0, 22.0  # in the drawing's own units
FINEST = 0.5  # of those units: thinner bars would vanish, and narrower gaps only fill the page
UNITS = {"h": 3600, "min": 60, "s": 1}
FEWEST_UNITS = 5  # along the axis, or else a smaller unit labels it


def timeline(activity: Mapping[str, np.ndarray], duration: float) -> dict[str, Any] | None:
    """`Page.timeline`, with one row for each of the page's rows; `None` if there are none.

    `activity` maps each row's label to intervals `(n, 2)`, within `duration` seconds.
    """
    from matplotlib.ticker import MaxNLocator

    if not activity:
        return None
    unit = next((name for name, size in UNITS.items() if duration >= FEWEST_UNITS * size), "s")
    length = duration / UNITS[unit]
    ticks = MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(0, length)
    rows = [
        {
            "label": label,
            "share": f"{100 * np.diff(spans).sum() / duration:.0f} %",
            "bars": [
                (round(start, 1), round(max(end - start, FINEST), 1))
                for start, end in bridged(spans * WIDTH / duration, FINEST).tolist()
            ],
        }
        for label, spans in activity.items()
    ]
    return {
        "size": [WIDTH, ROW * len(rows)],
        "step": ROW,
        "rows": rows,
        "unit": unit,
        "ticks": [(f"{t:g}", round(WIDTH * t / length, 1)) for t in ticks if 0 <= t <= length],
    }
