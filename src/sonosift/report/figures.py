"""What every plot starts from: figures in one style, with no pyplot and no global state."""

from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes

from sonosift.io.writing import Inputs, atomic_path

DPI = 110
PANEL_INCHES = (5.6, 3.8)
INK, FAINT = "#24292f", "#d5d9de"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5f6368")
# Sources have these in turn, in every picture and page. Grey is kept for what has no source.
SOURCE_COLOURS = (*COLOURS[:6], "#6a3d9a", "#8c5a2b", "#7d8f00", "#b2182b")
MAP_COLOURS = "plasma"  # its brightness rises throughout, and both ends show on white
LEVEL_COLOURS = "magma"  # for decibels; a signed field takes SIGNED_COLOURS
SIGNED_COLOURS = "RdBu_r"


class Figure(matplotlib.figure.Figure):
    """A Matplotlib figure that shows in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        return png_bytes(self)


def new_figure(
    rows: int = 1,
    columns: int = 1,
    size: tuple[float, float] | None = None,
    grid: bool = True,
    **subplots: Any,
) -> tuple[Figure, Any]:
    """A figure of `size` inches and its styled axes, shaped as `Figure.subplots` returns them."""
    size = size or (PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows)
    figure = Figure(size, DPI, layout="constrained")
    axes = figure.subplots(rows, columns, **subplots)
    for panel in figure.axes:
        style_axes(panel, grid)
    return figure, axes


def source_colour(index: int) -> str:
    return SOURCE_COLOURS[index % len(SOURCE_COLOURS)]


def map_palette() -> np.ndarray:
    """RGBA `(256, 4)` from 0 to 1, rising in level. The lowest fade, to show what lies beneath."""
    palette = matplotlib.colormaps[MAP_COLOURS](np.arange(256))
    palette[:, 3] = np.interp(np.arange(256), [0, 80, 255], [0, 0.72, 0.92])
    return palette


def style_axes(axes: Axes, grid: bool = True) -> Axes:
    """Apply the one style. Line plots get a `grid` and open sides; images keep their frame."""
    axes.set_prop_cycle(color=COLOURS)
    axes.tick_params(colors=INK, labelsize=9, length=3)
    axes.spines[:].set_color(INK)
    if grid:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color=FAINT, linewidth=0.6)
        axes.set_axisbelow(True)
    return axes


def png_bytes(figure: matplotlib.figure.Figure) -> bytes:
    """The figure as a PNG file's content."""
    buffer = BytesIO()
    quick = {"compress_level": 3}  # nearly as small as the default, in half the time
    figure.savefig(buffer, format="png", dpi=DPI, facecolor="white", pil_kwargs=quick)
    return buffer.getvalue()


def save_figure(figure: matplotlib.figure.Figure, path: str | Path, inputs: Inputs = ()) -> None:
    """Write the figure as a PNG file, atomically."""
    with atomic_path(path, inputs) as temporary:
        temporary.write_bytes(png_bytes(figure))
