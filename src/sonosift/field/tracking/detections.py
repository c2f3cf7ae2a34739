"""What a detector tells the data association of one window."""

from dataclasses import dataclass

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.acoustics.steering import Steering
from sonosift.field.problem import Problem


@dataclass(frozen=True, eq=False)
class Detection:
    """A source at `position` `(3,)`, heard from the first to the second of the seconds `span`.

    A new track needs an `evidence` of 1 in all. `weight` is the position's say in a path. One that
    `is_rough` is scattered by a room, and tells little but its bearing. One that `is_doubtful` may
    only be a louder source's blur, and one that `is_far` lies many apertures off.

    `step` is its window's length in seconds, and `frequency` the hertz at which it was placed, if
    by a fit. Most of its sound came `lag` seconds after the window's centre.
    """

    position: np.ndarray
    span: tuple[float, float]
    evidence: float
    weight: float = 1.0
    is_rough: bool = False
    is_doubtful: bool = False
    is_far: bool = False
    step: float = 0.0
    frequency: float = 0.0
    lag: float = 0.0


def positions_of(detections: list[Detection]) -> np.ndarray:
    """`(n, 3)`."""
    return np.reshape([detection.position for detection in detections], (-1, 3))


def in_front(problem: Problem, positions: np.ndarray) -> np.ndarray:
    """Of two mirror images in the region, the one before the array: a drone flies above ground."""
    steering, region = problem.steering, problem.region
    if not steering.is_mirror_symmetric:
        return positions
    mirrored = steering.layout.mirrored(positions, steering.far_field)
    is_behind = (mirrored - positions) @ steering.layout.front > 0
    is_behind &= region.contains(region.coordinates(mirrored))
    return np.where(is_behind[:, None], mirrored, positions)


def offsets(
    steering: Steering, known: np.ndarray, positions: np.ndarray, ranging: float
) -> np.ndarray:
    """The distances `(known, positions)`, over the range of the `known`.

    Beyond `ranging` apertures, where an array tells little of range, a difference in it counts the
    less.
    """
    if steering.far_field:
        return distances(known, positions)
    centre, ranges = steering.layout.centre, steering.ranges(known)[:, None]
    here, there = (np.linalg.norm(p - centre, axis=1).clip(1e-300) for p in (known, positions))
    told, ratios = ranging * steering.layout.aperture / ranges, there / here[:, None]
    shrunk = np.where(told < 1, ratios ** (np.minimum(told, 1) - 1), 1)
    gaps = (positions - centre) * shrunk[..., None] - (known - centre)[:, None]
    return np.linalg.norm(gaps, axis=2) / ranges
