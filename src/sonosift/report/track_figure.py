"""The paths of tracks, beside their levels against time."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from sonosift.acoustics.levels import decibels
from sonosift.field.problem import Problem
from sonosift.report import narrative
from sonosift.report.canvas import HALO, MUTED, draw_ground, draw_numbers
from sonosift.report.figures import DPI, INK, Figure, source_colour, style_axes
from sonosift.report.paths import GAP, Path, middles, thinning
from sonosift.report.views import Camera, View

SIZE, PHOTO_SIZE = (12.0, 5.4), (10.0, 7.5)  # inches
RANGES_DB = (20, 60)  # of the levels' axis
MOST_LABELS = 12  # in the legend


def plot_tracks(problem: Problem, view: View, paths: Mapping[int, Path], window: float) -> Figure:
    """A photo gets the paths alone. `window` is the seconds between points."""
    step, is_photo = thinning(paths), isinstance(view, Camera)
    figure = Figure(PHOTO_SIZE if is_photo else SIZE, DPI)
    plan = figure.add_axes((0.03, 0.03, 0.94, 0.85) if is_photo else (0.075, 0.11, 0.4, 0.73))
    draw_ground(plan, view)
    pieces = {n: _pieces(path.thinned(step), step * window) for n, path in paths.items()}
    for number, (_, coordinates, _) in pieces.items():
        colour, halo = source_colour(number - 1), HALO if is_photo else []
        plan.plot(*view.line(coordinates).T, ".-", lw=0.9, ms=4, color=colour, path_effects=halo)
        if paths[number].seat(problem) is None:
            before, last = map(tuple, view.project(paths[number].coordinates[-2:]))
            arrow = {"arrowstyle": "-|>", "color": colour, "lw": 0, "mutation_scale": 18}
            plan.annotate("", last, before, arrowprops=arrow)
    draw_numbers(plan, view, middles(view, paths), np.ones(len(paths), bool), list(paths))
    plan.set_title(view.title, size=9, color=MUTED, loc="left", y=1.0)
    if not is_photo:
        _draw_levels(figure.add_axes((0.56, 0.11, 0.34, 0.73)), problem, pieces)
    title = narrative.counted(len(paths), "track")
    figure.text(0.025, 0.93, title, size=14, weight="bold", color=INK)
    return figure


def _pieces(path: Path, step: float) -> list[np.ndarray]:
    """Times, coordinates and powers, with NaN in the pauses."""
    breaks = np.flatnonzero(np.diff(path.times) > GAP * step) + 1
    return [np.insert(a, breaks, np.nan, 0) for a in (path.times, path.coordinates, path.powers)]


def _draw_levels(axes: Axes, problem: Problem, pieces: Mapping[int, list[np.ndarray]]) -> None:
    style_axes(axes)
    for number, (times, _, powers) in pieces.items():
        colour, levels = source_colour(number - 1), decibels(powers, problem.medium)
        axes.plot(times, levels, ".-", lw=0.9, ms=3, color=colour, label=f"track {number}")
    unit = problem.medium.unit if problem.calibrated else "dB, uncalibrated"
    where = narrative.level_place(problem.steering.far_field)
    axes.set(xlabel="time (s)", ylabel=f"level {where} ({unit})")
    if pieces:
        low, high = axes.get_ylim()
        axes.set_ylim(high - np.clip(high - low, *RANGES_DB), high + 2)
        lines = axes.lines[:MOST_LABELS]
        axes.legend(handles=lines, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
