"""A view on Matplotlib's axes: its ground, its scales, and the marks on it."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Circle
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator, MultipleLocator

from sonosift.acoustics.region import Directions, Region
from sonosift.report.figures import FAINT, INK, source_colour
from sonosift.report.raster import LABEL_REACH, label_bearings
from sonosift.report.views import Camera, Dome, Flat, View

GROUND, MUTED = "#f4f5f7", "#5f6368"
HALO = [withStroke(linewidth=2.5, foreground="white")]
NUMBER = {"ha": "center", "va": "center_baseline", "size": 8, "weight": "bold", "color": "white"}
NAME = {"size": 9, "color": INK, "path_effects": HALO, "parse_math": False}  # a user's text


def draw_ground(axes: Axes, view: View) -> None:
    """The photo, or the grid and its labels, and any microphones."""
    if isinstance(view, Flat):
        _draw_flat(axes, view)
    else:
        axes.set_axis_off()
    if isinstance(view, Camera):
        axes.imshow(view.pixels, extent=extent_of(view), zorder=0)
    if isinstance(view, Dome):
        lines, labels = view.graticule()
        axes.add_patch(Circle((0, 0), view.radius, fc=GROUND, ec=MUTED, lw=0.8, zorder=0))
        axes.add_collection(LineCollection(lines, colors=FAINT, linewidths=0.7, zorder=0.5))
        for across, up, text in labels:
            axes.text(across, up, text, ha="center", va="center", size=8, color=MUTED, zorder=1)
    axes.set(xlim=view.frame[:, 0], ylim=view.frame[:, 1], aspect="equal", autoscale_on=False)


def extent_of(view: View) -> tuple[float, float, float, float]:
    (left, bottom), (right, top) = view.frame
    return left, right, bottom, top


def draw_numbers(
    axes: Axes, view: View, places: np.ndarray, shown: np.ndarray, numbers: Sequence[int] = ()
) -> None:
    """A number beside each of `places` that is `shown`; by default they count from 1."""
    numbers = numbers or range(1, len(places) + 1)
    points, bearings = view.project(places), np.array(label_bearings(view, places))
    reach = LABEL_REACH * view.size.max() * np.sign(view.frame[1] - view.frame[0])
    labels = points + reach * np.column_stack([np.cos(bearings), np.sin(bearings)])
    used = np.flatnonzero(shown & np.all(np.abs(view.fractions(places) - 0.5) <= 0.5, axis=1))
    leaders = np.stack([0.75 * points + 0.25 * labels, labels], axis=1)[used]
    axes.add_collection(LineCollection(list(leaders), colors=INK, linewidths=0.8, zorder=4))
    colours = [source_colour(numbers[index] - 1) for index in used.tolist()]
    axes.scatter(
        labels[used, 0], labels[used, 1], 190, colours, edgecolors="white", zorder=5, clip_on=False
    )
    for index in used.tolist():
        across, up = labels[index]
        axes.text(across, up, str(numbers[index]), NUMBER, zorder=6)


def draw_sectors(axes: Axes, view: View, sectors: Mapping[str, Region | Directions]) -> None:
    for name, sector in sectors.items():
        border = view.outline(sector)
        axes.plot(*border.T, "--", color=INK, lw=1.1, path_effects=HALO, zorder=3)
        corners = (border - view.frame[0]) / (view.frame[1] - view.frame[0])
        if len(corners := corners[np.isfinite(corners).all(axis=1)]):
            across, up = corners[(corners[:, 1] - corners[:, 0]).argmax()].clip(0, [0.85, 0.95])
            axes.text(across, up + 0.012, name, NAME, transform=axes.transAxes, clip_on=True)


def _draw_flat(axes: Axes, view: Flat) -> None:
    axes.set(xlabel=view.labels[0], ylabel=view.labels[1], facecolor=GROUND, axisbelow=True)
    axes.grid(color=FAINT, linewidth=0.6)
    axes.spines[:].set_color(MUTED)
    axes.tick_params(colors=INK, labelsize=9, length=3)
    axes.ticklabel_format(useOffset=False, style="plain")
    is_long = np.abs(view.frame).max() >= 1e4  # map coordinates
    for axis, side in zip((axes.xaxis, axes.yaxis), view.size, strict=True):
        count = max(round((4 if is_long else 7) * side / view.size.max()), 3)
        axis.set_major_locator(MaxNLocator(count, steps=[1, 2, 5, 10]))
        if isinstance(view.region, Directions) and side > 100:
            axis.set_major_locator(MultipleLocator(45))
    if isinstance(view.region, Directions):
        axes.xaxis.set_major_formatter(lambda azimuth, _: f"{azimuth % 360:g}")
    if len(view.mics):
        axes.plot(*view.mics.T, "+", color=MUTED, ms=5, mew=0.8, label="microphones", zorder=2.5)
