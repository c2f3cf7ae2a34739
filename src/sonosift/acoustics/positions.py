"""Positions that are known to be in metres, however large they are."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


class StatedPositions(np.ndarray):
    """Positions whose unit was stated, by their file, its format or the user.

    Rows of them, and shifted or turned copies, stay so. Single numbers come out plain.
    """

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if array.ndim == 0 else array.view(type(self))

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def with_stated_units(positions: ArrayLike) -> np.ndarray:
    """`positions` `(n, 3)`, marked as certainly in metres."""
    return np.asarray(positions, float).view(StatedPositions)


def has_stated_units(positions: object) -> bool:
    """Whether `positions` are marked as in metres. `numpy.asarray` drops the mark."""
    return isinstance(positions, StatedPositions)
