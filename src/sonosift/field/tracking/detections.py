"""What a detector tells the data association of one window."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Detection:
    """A source at `position` `(3,)`, heard from the first to the second of the seconds `span`.

    A new track needs an `evidence` of 1 in all. `weight` is the position's say in a path. One that
    `is_rough` is scattered by a room, and tells little but its bearing. One that `is_doubtful` may
    only be a louder source's blur.
    """

    position: np.ndarray
    span: tuple[float, float]
    evidence: float
    weight: float = 1.0
    is_rough: bool = False
    is_doubtful: bool = False


def positions_of(detections: list[Detection]) -> np.ndarray:
    """`(n, 3)`."""
    return np.reshape([detection.position for detection in detections], (-1, 3))
