"""Directions as an array tells them apart, and what an error of phase means in coordinates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sonosift.acoustics.geometry import sphere_directions
from sonosift.acoustics.steering import Steering
from sonosift.field.likelihood.space import ParameterSpace

PROBES = 200  # directions from which the array's axes are learned
BLUNTEST = 0.7  # radians of phase a radian of direction: that of first-order ambisonics
NUDGE = 1e-3  # of a coordinate's natural unit
TURNS = np.geomspace(1e-4, 180, 256)  # degrees


@dataclass(frozen=True, eq=False)
class Bearings:
    """A chart of the far field, on which directions that sound alike fall on one point.

    A bearing `(3,)` lies on a unit sphere for a solid array, a disc for a flat one and a segment
    for a line. Distances between bearings are about radians, where the array is sharpest; on the
    bluntest arrays they are less.
    """

    steering: Steering

    def of(self, positions: np.ndarray) -> np.ndarray:
        """The bearings `(n, 3)` of `positions` `(n, 3)`, seen from the array's centre."""
        if not self.steering.far_field:
            positions = positions - self.steering.layout.centre
        directions = positions / np.linalg.norm(positions, axis=1, keepdims=True).clip(1e-300)
        mean, axes = self._chart
        return (self.steering.direction_features(directions) - mean) @ axes

    def phase_rate(self, frequency: float) -> float:
        """Radians of phase, rms over the array, for a unit of distance between bearings."""
        probes = sphere_directions(PROBES, np.eye(3)[2])
        chart = Bearings(self.steering.plane_waves())
        phases = chart.steering.phase_gaps(probes[1:], probes[:-1], frequency)
        return float(phases.sum() / np.linalg.norm(np.diff(chart.of(probes), axis=0), axis=1).sum())

    @cached_property
    def _chart(self) -> tuple[np.ndarray, np.ndarray]:
        """The features' mean and principal axes. A unit vector's cosine has the variance 1/3."""
        features = self.steering.direction_features(sphere_directions(PROBES, np.eye(3)[2]))
        mean = features.mean(axis=0)
        _, widths, axes = np.linalg.svd(features - mean, full_matrices=False)
        return mean, axes[:3].T * np.sqrt(PROBES / 3) / widths[0] * self._sharpness()

    def _sharpness(self) -> float:
        """1, or less for patterns so blunt at all frequencies that their errors are wider."""
        if not self.steering.is_directional:
            return 1.0
        waves, probes = self.steering.plane_waves(), sphere_directions(PROBES, np.eye(3)[2])
        frequency = min(waves.speed_of_sound / waves.layout.aperture, waves.highest_frequency)
        near = probes + 0.1 * np.cross(probes, np.roll(probes, 1, axis=0))
        turns = np.linalg.norm(near - probes, axis=1)
        rate = waves.phase_gaps(probes, near, frequency).sum() / turns.sum()
        return float(np.clip(rate, BLUNTEST, 1))


def cell_numbers(bearings: np.ndarray, size: float) -> np.ndarray:
    """The number `(n,)` of each bearing's cube; their centres are the multiples of `size`."""
    return np.rint(bearings / size).astype(np.int64) @ [1, 2**16, 2**32]


def coordinate_errors(
    space: ParameterSpace, coordinates: np.ndarray, free: np.ndarray, error: float
) -> np.ndarray:
    """The errors `(axes,)` of the `free` among `coordinates`, if the phases are known to `error`.

    `error` is a distance between bearings. An angle's error is the turn that moves the phases by
    so much, which stays finite at a plane's horizon and a line's ends.
    """
    steering, axes = space.steering, np.eye(space.axes)[free]
    frequency = steering.speed_of_sound / steering.layout.aperture
    tolerance = error * Bearings(steering).phase_rate(frequency)

    def gaps(offsets: np.ndarray) -> np.ndarray:
        moved = space.positions(coordinates + offsets)
        here = np.broadcast_to(space.positions(coordinates[None]), moved.shape)
        return steering.phase_gaps(here, moved, frequency) / tolerance

    errors = np.zeros(space.axes)
    if steering.far_field:
        for axis in axes:
            turns = np.outer(TURNS, axis)
            reached = np.maximum.accumulate(np.maximum(gaps(turns), gaps(-turns)))
            errors += axis * np.interp(1, reached, TURNS)
    elif len(axes):
        unit = space.scales(coordinates[None])[0, 0]
        sums = (axes[:, None] + axes).reshape(-1, space.axes)
        squares = (gaps(NUDGE * unit * sums) / NUDGE).reshape(len(axes), -1) ** 2
        own = np.diag(squares) / 4
        information = (squares - own[:, None] - own) / 2
        # Along what the array cannot tell, the source may be anywhere in the region.
        rates, directions = np.linalg.eigh(information)
        variances = 1 / (rates.clip(0) / unit**2 + 1 / max(space.region.size, unit) ** 2)
        errors[free] = np.sqrt(directions**2 @ variances)
    return errors
