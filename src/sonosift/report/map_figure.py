"""The map of a scene."""

import numpy as np
from matplotlib.axes import Axes

from sonosift.acoustics.levels import decibels
from sonosift.errors import InputError
from sonosift.field.mapping.beamforming import delay_and_sum as steered_power
from sonosift.field.mapping.beamforming import resolving_ticks
from sonosift.field.mapping.maps import SoundMap, source_coordinates, source_outlines
from sonosift.field.model import SoundField
from sonosift.report.figures import COLOURS, LEVEL_COLOURS, Figure, new_figure
from sonosift.report.raster import RANGE_DB, View, band_weights, spots, views
from sonosift.report.summary import hertz_range

BEAM_RANGE_DB = 15.0  # below it, delay-and-sum shows only its side lobes


def plot_map(scene: SoundField, sound: SoundMap | None, band: tuple[float, float] | None) -> Figure:
    """See `Scene.plot`. Without a map of the `sound`, that of delay-and-sum is drawn."""
    delay_and_sum = sound is None
    weights = band_weights(scene.frequencies, band)
    if not weights.any():
        raise InputError("the scene has no frequency in that band; widen it")
    shown, hertz = views(scene.region, scene.mics), scene.frequencies[weights > 0]
    if sound is None:
        ticks = resolving_ticks(scene, hertz[-1], 40)
        power = steered_power(scene, ticks, weights)
        images = [power.max(axis=tuple({*range(power.ndim)} - {*v.axes})).T for v in shown]
    else:
        images = [spots(sound, weights, view) for view in shown]
    top = max(float(decibels(image.max(), scene.medium)) for image in images)
    top = top if np.isfinite(top) else 0.0
    floor = top - (BEAM_RANGE_DB if delay_and_sum else RANGE_DB)
    size = (7.0, 5.2) if len(shown) == 1 else (13.5, 4.6)
    figure, panels = new_figure(1, len(shown), size, grid=False, squeeze=False)
    for axes, view, image in zip(panels[0], shown, images, strict=True):
        low, high = view.low, view.high
        if delay_and_sum:
            free = scene.region.free[view.axes]
            low = np.where(free, scene.region.low[view.axes], low)
            high = np.where(free, scene.region.high[view.axes], high)
        extent = low[0], high[0], low[1], high[1]
        levels = decibels(image, scene.medium).clip(floor)
        picture = axes.imshow(
            levels, LEVEL_COLOURS, vmin=floor, vmax=top, origin="lower", extent=extent
        )
        axes.set_facecolor(picture.cmap(0))
        mark_scene(axes, scene, view, "white")
    where = "at the array" if scene.propagation.far_field or delay_and_sum else "at 1 m"
    unit = scene.medium.unit if scene.calibrated else "dB, uncalibrated"
    figure.colorbar(picture, ax=panels[0], label=f"level {where} ({unit})", shrink=0.85)
    count = len(scene.sources)
    title = "Delay-and-sum" if delay_and_sum else f"{count or 'No'} source{'s' * (count != 1)}"
    figure.suptitle(f"{title}, {hertz_range(hertz)}")
    if not scene.propagation.far_field:
        figure.legend(
            *panels[0, 0].get_legend_handles_labels(),
            loc="outside lower center",
            ncols=3,
            frameon=False,
        )
    return figure


def mark_scene(axes: Axes, scene: SoundField, view: View, ink: str) -> None:
    """Draw the microphones and the numbered sources, and label the axes."""
    if not scene.propagation.far_field:
        axes.plot(*scene.mics.T[view.axes], ".", color=COLOURS[5], ms=5, label="microphones")
    places = source_coordinates(scene)[:, view.axes]
    outlines = source_outlines(scene)
    points = np.delete(places, list(outlines), axis=0)
    if len(points) or not outlines:
        axes.plot(*points.T, "o", mfc="none", mec=COLOURS[2], mew=1.5, ms=15, label="sources")
    for count, (index, outline) in enumerate(outlines.items()):
        corners = outline[:, view.axes]
        label = None if count else "lines and patches"
        axes.plot(*np.vstack([corners, corners[:1]]).T, color=COLOURS[2], lw=1.5, label=label)
        places[index] = max(
            (corners + np.roll(corners, 1, axis=0)) / 2, key=tuple
        )  # its right side
    for number, place in enumerate(places, 1):
        axes.annotate(str(number), place, (9, 7), textcoords="offset points", color=ink)
    axes.set(xlim=(view.low[0], view.high[0]), ylim=(view.low[1], view.high[1]))
    axes.set(xlabel=view.labels[0], ylabel=view.labels[1])
