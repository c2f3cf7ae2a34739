"""An array's layout beside its channels' levels."""

import numpy as np

from sonosift.acoustics.levels import Medium, decibels
from sonosift.dsp.health import Health
from sonosift.report.figures import COLOURS, Figure, new_figure


def plot_array(mics: np.ndarray | None, health: Health, medium: Medium) -> Figure:
    """Channels that are left out are marked in orange. One that is no microphone is at NaN."""
    figure, panels = new_figure(1, 1 + (mics is not None), squeeze=False)
    numbers = np.arange(1, len(health.power) + 1)
    colours = [COLOURS[number - 1 not in health.usable] for number in numbers]
    levels = decibels(health.power, medium)
    floor = levels[np.isfinite(levels)].min(initial=levels.max().clip(0)) - 3
    panels[0, -1].bar(numbers, levels.clip(floor + 0.5) - floor, bottom=floor, color=colours)
    panels[0, -1].set(xlabel="channel", ylabel=f"level ({medium.unit}, if in pascals)")
    panels[0, -1].locator_params("x", integer=True)
    if mics is not None:
        shown = np.sort(
            np.argsort(np.nanmin(mics, axis=0) - np.nanmax(mics, axis=0), kind="stable")[:2]
        )
        panels[0, 0].scatter(*mics.T[shown], s=14, color=colours)
        for number, place in zip(numbers, mics[:, shown], strict=True):
            panels[0, 0].annotate(number, place, (2, 3), textcoords="offset points", fontsize=6)
        panels[0, 0].set(xlabel=f"{'xyz'[shown[0]]} (m)", ylabel=f"{'xyz'[shown[1]]} (m)")
        panels[0, 0].set_aspect("equal", "datalim")
    return figure
