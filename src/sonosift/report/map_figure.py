"""The map of a scene, beside the ranking of its sources."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from sonosift.acoustics.levels import decibels
from sonosift.acoustics.region import Directions, Region
from sonosift.errors import InputError
from sonosift.field.mapping.maps import SoundMap
from sonosift.field.model import SoundField
from sonosift.report import narrative
from sonosift.report.bands import Band, band_weights, clear_bins, heard_spectrum, stand_out
from sonosift.report.beams import steer
from sonosift.report.canvas import HALO, MUTED, draw_ground, draw_numbers, draw_sectors, extent_of
from sonosift.report.chart import Chart, chart_of
from sonosift.report.figures import DPI, INK, Figure, map_palette, source_colour
from sonosift.report.photo import Photo
from sonosift.report.raster import BEAM_RANGE_DB, PIXELS, dynamic_range, spots
from sonosift.report.views import Camera, Flat, View
from sonosift.text import printable

Sectors = Mapping[str, Region | Directions]

# Inches. The layout is fixed, since working one out takes as long as drawing.
WIDEST, TALLEST, BOX_SIDE, PHOTO_SIDE = 6.6, 5.0, 3.7, 9.0
GUTTER, BELOW, ABOVE, SCALE, RANKING = 0.85, 0.85, 0.95, 1.15, 2.7
ROW, MOST_ROWS = 0.27, 14
BEAM_EFFORT = 2


def plot_map(
    scene: SoundField,
    sound: SoundMap | None,
    band: Band | None = None,
    sectors: Sectors | None = None,
    photo: Photo | None = None,
) -> Figure:
    """See `Scene.plot`. Without a map of the `sound`, that of delay-and-sum is drawn."""
    weights = band_weights(scene.frequencies, scene.measurement.bin_width, band)
    if not weights.any():
        raise InputError("the scene has no frequency in that band; widen it")
    sectors = {printable(name): box for name, box in (sectors or {}).items()}
    chart = chart_of(scene, sound, photo)
    views = chart.views if chart.views[0].depth is not None and not photo else chart.views[:1]
    shown = stand_out(scene.spectra.T, clear_bins(scene), weights)
    if sound:
        is_drawn = np.append(shown, np.ones(len(chart.parts.spectra), bool))[chart.parts.owners]
        powers = chart.parts.powers(weights) * is_drawn
        images = [spots(view, chart.parts.coordinates, powers, chart.groups) for view in views]
    else:
        images, weights = _beam_images(scene, views, weights)
    ranking = _ranking(chart, sound, sectors, weights, shown) if sound else []

    figure, panels, scale, bars = _laid_out(views, len(ranking))
    levels = [decibels(image, scene.medium) for image in images]
    top = max(image.max() for image in levels)
    depth = dynamic_range(weights @ scene.spectra * shown) if sound else BEAM_RANGE_DB
    for axes, view, image in zip(panels, views, levels, strict=True):
        draw_ground(axes, view)
        if np.isfinite(top):
            floor = top - depth
            style = {"vmin": floor, "vmax": top, "origin": "lower", "extent": extent_of(view)}
            colours = ListedColormap(map_palette())
            picture = axes.imshow(image.clip(floor), colours, zorder=2, **style)
        for index, outline in chart.outlines.items():
            axes.plot(*view.line(outline).T, color=source_colour(index), lw=1, path_effects=HALO)
        for index, orbit in chart.orbits.items():
            axes.plot(*view.line(orbit).T, ":", color=source_colour(index), lw=1, zorder=1)
        draw_sectors(axes, view, sectors)
        draw_numbers(axes, view, chart.places, shown)
        axes.set_title(_view_title(view, sound is None), size=9, color=MUTED, loc="left", y=1.0)
    if np.isfinite(top):
        where = narrative.level_place(scene.steering.far_field or not sound)
        figure.colorbar(picture, scale).set_label(f"level {where} (dB)", size=9)
        scale.tick_params(labelsize=9)
    else:
        scale.remove()
        text = f"No source stands out{' in this band' * bool(scene.sources)}"
        style = {"ha": "center", "color": INK, "path_effects": HALO, "size": 12}
        panels[0].text(0.5, 0.55, text, transform=panels[0].transAxes, **style)
    if bars:
        _draw_ranking(bars, ranking, scene, chart.parts.powers(weights).sum())
    _caption(figure, scene, views, weights, band, int(shown.sum()) if sound else None)
    return figure


def _beam_images(
    scene: SoundField, views: list[View], weights: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray]:
    """One for each view, and the weights that they have used."""
    beams = [steer(scene, view, PIXELS, BEAM_EFFORT, weights > 0) for view in views]
    weights = beams[0].usable(scene.frequencies, weights)
    return [each.image(heard_spectrum(scene) * weights) for each in beams], weights


def _ranking(
    chart: Chart, sound: SoundMap, sectors: Sectors, weights: np.ndarray, shown: np.ndarray
) -> list[tuple[str, float, str]]:
    """Names, Pa² and colours: the loudest sources, then the sectors."""
    powers, count = chart.parts.spectra @ weights, len(chart.places)
    rows = [
        (f"source {n + 1}", powers[n], source_colour(n)) for n in np.flatnonzero(shown).tolist()
    ]
    rows += [("distributed", rest, MUTED)] if (rest := powers[count:].sum()) else []
    named = [(name, sound.sector(box).spectra @ weights, INK) for name, box in sectors.items()]
    rows.sort(key=lambda row: -row[1])
    return (rows[: max(MOST_ROWS - len(named), MOST_ROWS // 2)] + named)[:MOST_ROWS]


def _laid_out(views: list[View], rows: int) -> tuple[Figure, list[Axes], Axes, Axes | None]:
    """The figure, a panel for each view, and axes for the colour scale and for the ranking."""
    is_photo = isinstance(views[0], Camera)
    room = [BOX_SIDE] * 2 if len(views) > 1 else [PHOTO_SIDE, 7] if is_photo else [WIDEST, TALLEST]
    sizes = [view.size * min(room / view.size) for view in views]
    gutter = (GUTTER if isinstance(views[0], Flat) else 0.3) + 0.3 * (views[0].frame.max() >= 1e4)
    height = max(*(size[1] for size in sizes), ROW * rows, 2.0)
    width = sum(gutter + size[0] for size in sizes) + SCALE + RANKING * bool(rows)
    inches = np.array([max(width, 6.0), BELOW + height + ABOVE])
    figure = Figure(tuple(inches), DPI)

    def placed(left: float, wide: float, tall: float) -> Axes:
        box = np.array([[left, BELOW + height - tall], [wide, tall]]) / inches
        return figure.add_axes(tuple(box.ravel()))

    panels, left = [], 0.0
    for wide, tall in sizes:
        panels.append(placed(left + gutter, wide, tall))
        left += gutter + wide
    bars = placed(left + SCALE, RANKING - 0.25, ROW * rows) if rows else None
    return figure, panels, placed(left + 0.2, 0.16, height), bars


def _draw_ranking(
    axes: Axes, rows: list[tuple[str, float, str]], scene: SoundField, total: float
) -> None:
    names, powers, colours = zip(*rows, strict=True)
    shares, heights = np.array(powers) / (total or 1), -np.arange(len(rows), dtype=float)
    offset = 0 if scene.steering.far_field else scene.medium.power_over_level_db
    axes.barh(heights - 0.36, shares, 0.14, color=colours)
    for name, power, share, height in zip(names, powers, shares, heights.tolist(), strict=True):
        level = f"{decibels(power, scene.medium) + offset:.1f} dB" if power else "no sound"
        shortened = name if len(name) < 15 else f"{name[:13]}…"
        axes.text(0, height, shortened, size=9, va="center", color=INK, parse_math=False)
        axes.text(0.77, height, level, size=9, va="center", ha="right", color=INK)
        axes.text(1, height, f"{100 * share:.0f} %", size=9, va="center", ha="right", color=INK)
    axes.set(xlim=(0, 1), ylim=(0.5 - len(rows), 0.5))
    axes.set_axis_off()
    title = "Sound power re 1 pW, and share" if offset else "Level at the array, and share"
    axes.set_title(title, size=9, color=MUTED, loc="left", y=1.0)


def _view_title(view: View, is_cut: bool) -> str:
    if view.depth is None:
        return view.title
    name = view.region.names[view.depth]
    place = view.region.label(view.through).split(", ")[view.depth]
    return f"{view.title}, at {place} m" if is_cut else f"{view.title}, summed along {name}"


def _caption(
    figure: Figure,
    scene: SoundField,
    views: list[View],
    weights: np.ndarray,
    band: Band | None,
    count: int | None,
) -> None:
    used = scene.frequencies[weights > 0]
    low, high = used[0], used[-1]
    if band and count is not None:
        low, high = max(low, band[0]), min(high, band[1])
    what = "Delay-and-sum" if count is None else narrative.counted(count, "source")
    notes = [f"Levels in {scene.medium.unit}{'' if scene.calibrated else ', uncalibrated'}."]
    if any(isinstance(view, Flat) and len(view.mics) for view in views):
        notes.append("+ marks a microphone.")
    if scene.motion:
        notes.append("Places are those at time 0.")
    if low < (limit := narrative.unplaced_below(scene)):
        notes.append(f"The array cannot place sound below {narrative.hertz(limit)}.")
    width, height = figure.get_size_inches()
    title = f"{what}, {narrative.band_text(*sorted([low, high]))}"
    figure.text(0.3 / width, 1 - 0.42 / height, title, size=14, weight="bold", color=INK)
    figure.text(0.3 / width, 0.12 / height, " ".join(notes), size=8, color=MUTED)
