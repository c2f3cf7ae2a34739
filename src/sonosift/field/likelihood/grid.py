"""Points over a region, as close as the array resolves."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sonosift.acoustics.region import Directions, Region
from sonosift.acoustics.steering import Steering

BLOCKS = 256  # parts of the region that each get their own spacing
PROBE_MICS = 12  # enough to tell how fast the phases change
MIDWAY = 0.4  # of the spacing: the delays' rms error between points


@dataclass(frozen=True, eq=False)
class Grid:
    """`coordinates` `(points, axes)` of `box`, whose neighbours' delays differ by `spacing` s, rms.

    For an array without delays, that is their phase over the highest angular frequency.
    """

    steering: Steering
    box: Region | Directions
    coordinates: np.ndarray
    spacing: float

    @classmethod
    def over(
        cls,
        steering: Steering,
        box: Region | Directions,
        frequency: float,
        phase_step: float,
        most: int,
    ) -> Self:
        """About `phase_step` radians apart at `frequency`, or as close as `most` points allow."""
        steering = steering.direct()
        mics = len(steering.mics)
        probe = steering.select(np.linspace(0, mics - 1, min(PROBE_MICS, mics)).astype(int))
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
