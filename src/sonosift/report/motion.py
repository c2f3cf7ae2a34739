"""What is written of a moving region: its motion, and a rotor's spectra by order."""

from pathlib import Path
from typing import Any

import numpy as np

from sonosift.acoustics.levels import decibels
from sonosift.field.model import SoundField
from sonosift.field.moving.results import order_spectra
from sonosift.io.writing import write_csv
from sonosift.report.figures import Figure, new_figure, save_figure

ORDER_FILES = ("orders.csv", "orders.png")
ROWS = 11  # times at which the motion is listed
RANGE_DB = 60.0
DRAWN = 8  # sources


def motion_summary(scene: SoundField) -> dict[str, Any] | None:
    """For `sources.json`: the motion as it was used, and the fixed sources beside it."""
    if not (motion := scene.motion):
        return None
    times = np.linspace(0, scene.require_recording().duration, ROWS)
    values = {"times": times, "displacement": motion.at(motion.hub, times) - motion.hub}
    if motion.is_rotation:
        values = {"times": times, "rpm": motion.rpm(times), "hub": motion.hub, "axis": motion.axis}
    fixed = [
        {"position": (source.place.round(6) + 0.0).tolist(), "level_db": round(source.level_db, 2)}
        for source in scene.ambient.fixed
    ]
    return {name: (value.round(6) + 0.0).tolist() for name, value in values.items()} | {
        "fixed_sources": fixed
    }


def write_orders(scene: SoundField, folder: Path) -> None:
    """`ORDER_FILES`, if the region turns and has sources."""
    if not (scene.motion and scene.motion.is_rotation and scene.sources):
        return
    orders, spectra = order_spectra(scene)
    levels = decibels(spectra, scene.medium).clip(-200)
    header = ("order", *(f"source {n + 1} (dB)" for n in range(len(levels))))
    write_csv(folder / ORDER_FILES[0], header, np.vstack([orders, levels.round(2)]).T.tolist())
    save_figure(_plot(orders, levels, scene.medium.unit), folder / ORDER_FILES[1])


def _plot(orders: np.ndarray, levels: np.ndarray, unit: str) -> Figure:
    figure, axes = new_figure(1, 1, (9.0, 4.2))
    for number, own in enumerate(levels[:DRAWN], 1):
        axes.plot(orders, own, lw=0.8, label=f"source {number}", zorder=DRAWN + 2 - number)
    floor = levels.max() - RANGE_DB
    top = orders[np.flatnonzero(levels.max(axis=0) > floor)[-1]]
    axes.set(xlabel="order (cycles a turn)", ylabel=f"level at 1 m ({unit})")
    axes.set(xlim=(0, 1.05 * top + 1), ylim=(floor, levels.max() + 5))
    figure.legend(loc="outside right upper", frameon=False)
    return figure
