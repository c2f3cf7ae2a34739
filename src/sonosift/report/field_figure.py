"""The pressure on a plane at one frequency."""

import numpy as np

from sonosift.acoustics.region import Region
from sonosift.errors import InputError
from sonosift.field.model import SoundField
from sonosift.field.predicting.prediction import Predictor
from sonosift.report.canvas import draw_ground, draw_numbers
from sonosift.report.figures import SIGNED_COLOURS, Figure, new_figure
from sonosift.report.views import Flat

POINTS_A_WAVELENGTH, FEWEST_POINTS, MOST_POINTS = 6, 100, 400  # along the longest side


def plot_field(predictor: Predictor, frequency: float, plane: Region | str | None) -> Figure:
    """See `Scene.plot_field`."""
    scene = predictor.given
    area = Region.parse(plane) if isinstance(plane, str) else plane or _around(scene)
    if area.free.sum() != 2:
        raise InputError(f"{area} is no plane; give two ranges and one fixed coordinate")
    side = (area.high - area.low).max()
    count = side * frequency / scene.propagation.speed_of_sound * POINTS_A_WAVELENGTH
    step = side / np.clip(count, FEWEST_POINTS, MOST_POINTS)
    hertz, pressure = predictor.snapshot(frequency, area.grid(step))
    free = np.flatnonzero(area.free).tolist()
    ticks = [area.ticks(step)[n] for n in free]
    limit = np.quantile(np.abs(pressure), 0.95) or 1.0
    figure, axes = new_figure(size=(7.0, 5.6), grid=False)
    image = pressure.real.reshape(len(ticks[0]), -1).T
    picture = axes.pcolormesh(*ticks, image, cmap=SIGNED_COLOURS, vmin=-limit, vmax=limit)
    frame = np.array([area.low[free], area.high[free]])
    view = Flat("", area, frame, free, area.low, scene.mics[:, free])
    draw_ground(axes, view)
    if not scene.propagation.far_field:
        draw_numbers(axes, view, scene.positions, np.ones(len(scene.sources), bool))
    axes.set_title(f"Pressure at {hertz:.0f} Hz; + marks a microphone")
    figure.colorbar(picture, label="Pa" if scene.calibrated else "uncalibrated", shrink=0.85)
    return figure


def _around(scene: SoundField) -> Region:
    """The plane in which microphones and sources spread the most, with a margin around them."""
    points = np.vstack([scene.mics, *(s.place for s in scene.sources if not s.far_field)])
    margin = np.ptp(points, axis=0).max() * (2 if scene.steering.far_field else 0.3)
    axes: list = list(zip(points.min(axis=0) - margin, points.max(axis=0) + margin, strict=True))
    flat = int(np.ptp(points, axis=0)[::-1].argmin())
    axes[2 - flat] = points[:, 2 - flat].mean()
    return Region(*axes)
