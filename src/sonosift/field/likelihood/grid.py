"""Points over a region, as close as the array resolves."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sonosift.acoustics.geometry import unit_vectors
from sonosift.acoustics.layout import Layout
from sonosift.acoustics.region import Axis, Box
from sonosift.acoustics.steering import Steering

BLOCKS = 256  # parts of the region that each get their own spacing
PROBE_MICS = 12  # enough to tell roughly how fast the phases change
MIDWAY = 0.4  # of the spacing: the delays' rms error between points


@dataclass(frozen=True)
class Shells(Box):
    """The space around an array, along the axes on which its phases change evenly.

    The angles have their poles at its sides, and `nearness` is its aperture over the range.
    """

    names = ("azimuth", "elevation", "nearness")
    azimuth: Axis
    elevation: Axis
    nearness: Axis
    layout: Layout

    @classmethod
    def around(cls, steering: Steering, ranges: tuple[float, float]) -> Self:
        """Between two `ranges`, in apertures; one side will do if the other sounds alike."""
        turn = 180 if steering.direct().is_mirror_symmetric else 360
        return cls((0, turn), (-90, 90), (1 / ranges[1], 1 / ranges[0]), steering.layout)

    def positions(self, coordinates: np.ndarray) -> np.ndarray:
        layout = self.layout
        front = layout.axes[2] if layout.dimensions == 3 else layout.front
        axes = np.array([layout.axes[0], front, layout.axes[1]])
        directions = unit_vectors(coordinates[..., 0], coordinates[..., 1]) @ axes
        return layout.centre + directions * layout.aperture / coordinates[..., 2:]


@dataclass(frozen=True, eq=False)
class Grid:
    """`coordinates` `(points, axes)` of `box`, whose neighbours' delays differ by `spacing` s, rms.

    For an array without delays, that is their phase over the highest angular frequency.
    """

    steering: Steering
    box: Box
    coordinates: np.ndarray
    spacing: float

    @classmethod
    def over(
        cls,
        steering: Steering,
        box: Box,
        frequency: float,
        phase_step: float,
        most: int,
        probes: int = PROBE_MICS,
    ) -> Self:
        """About `phase_step` radians apart at `frequency`, or as close as `most` points allow.

        The phases are those of so many `probes` among the microphones.
        """
        steering = steering.direct()
        mics = len(steering.mics)
        probe = steering.select(np.linspace(0, mics - 1, min(probes, mics)).astype(int))
        shape = np.where(box.free, round(BLOCKS ** (1 / max(box.free.sum(), 2))), 1)
        size = (box.high - box.low) / shape
        corners = box.low + np.indices(shape.tolist()).reshape(len(shape), -1).T * size
        centres, phases = corners + size / 2, np.zeros(corners.shape)
        for axis in np.flatnonzero(box.free):
            half = size * np.eye(len(size))[axis] / 2
            ends = box.positions(centres - half), box.positions(centres + half)
            phases[:, axis] = probe.phase_gaps(*ends, frequency)

        def counts(step: float) -> np.ndarray:
            return np.ceil(phases / step + 1e-9)

        while counts(phase_step).prod(axis=1).sum() > max(most, len(corners)):
            phase_step *= 1.1
        coordinates = _cell_centres(corners, size, counts(phase_step))
        return cls(steering, box, coordinates, phase_step / (2 * np.pi * frequency))

    @cached_property
    def positions(self) -> np.ndarray:
        return self.box.positions(self.coordinates)

    @property
    def delay_error(self) -> float:
        """Seconds, rms, by which a source between the points differs from the nearest."""
        return MIDWAY * self.spacing


def _cell_centres(corners: np.ndarray, size: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Of blocks at `corners` `(blocks, axes)`, each cut into `counts` `(blocks, axes)` cells."""
    sizes = counts.prod(axis=1).astype(int)
    block = np.repeat(np.arange(len(sizes)), sizes)
    number = np.arange(len(block)) - (np.cumsum(sizes) - sizes)[block]
    strides = (np.cumprod(counts, axis=1) / counts)[block]
    cells = number[:, None] // strides % counts[block]
    return corners[block] + size * (cells + 0.5) / counts[block]
