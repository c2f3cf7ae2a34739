"""Microphones whose positions nobody gave."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from sonosift.acoustics.propagation import Propagation
from sonosift.acoustics.steering import Steering
from sonosift.errors import InputError

NO_POSITIONS = "this needs the microphones' positions; decompose the recording with `mics`"


@dataclass(frozen=True, eq=False)
class Unplaced(Steering):
    """Channels with no positions. Each source brings its own delays; no place can be steered to.

    Parameters
    ----------
    mics : ndarray, (mics, 3)
        All NaN.
    propagation : Propagation
    drifts : ndarray, (mics,)
        By how much each channel's clock runs fast: 5e-5 is 50 ppm.
    """

    drifts: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        """Unlike any other array's, its positions are not finite."""

    @classmethod
    def of(cls, count: int) -> Self:
        """So many channels on one clock."""
        return cls(np.full((count, 3), np.nan), Propagation(far_field=True), np.zeros(count))

    def vectors(
        self, positions: np.ndarray, frequencies: np.ndarray, dtype: type = np.complex128
    ) -> np.ndarray:
        raise InputError(NO_POSITIONS)

    @property
    def has_nulls(self) -> np.ndarray:
        """None is known to have any."""
        return np.zeros(len(self.mics), bool)

    def select(self, rows: np.ndarray) -> Self:
        return replace(self, mics=self.mics[rows], drifts=self.drifts[rows])

    def diffuse_coherence(
        self, frequencies: np.ndarray, points: np.ndarray | None = None
    ) -> np.ndarray:
        """That of microphones far apart."""
        return np.tile(np.eye(len(self.mics), dtype=frequencies.dtype), (len(frequencies), 1, 1))
