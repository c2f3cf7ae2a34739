"""The cross-spectra as the fit sees them: each bin at unit power, so that none drowns the rest."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sonosift.dsp.covariance import diagonal
from sonosift.field.likelihood.space import ParameterSpace
from sonosift.field.measurement import Measurement

# White noise at -25 dB is added to data and model alike. It biases nothing, and keeps the fit from
# chasing the model's own small errors.
LOADING = 3e-3
EMPTY = 1e-12  # of the loudest bin: below it lies single precision's rounding


@dataclass(frozen=True, eq=False)
class Bins:
    """The bins `indices` of `measurement`, divided by the microphones' `gains` `(mics,)`."""

    space: ParameterSpace
    measurement: Measurement
    indices: np.ndarray
    gains: np.ndarray

    @classmethod
    def all(
        cls, space: ParameterSpace, measurement: Measurement, gains: np.ndarray | None = None
    ) -> Self:
        gains = np.ones(len(space.steering.mics)) if gains is None else gains
        return cls(space, measurement, np.arange(len(measurement.frequencies)), gains)

    def strongest(self, count: int) -> Self:
        """The measurement's loudest bin in each of `count` bands, narrower at low frequencies."""
        total = len(self.measurement.frequencies)
        if count >= total:
            return replace(self, indices=np.arange(total))
        share = np.arange(count + 1) / count
        edges = np.arange(count + 1) + ((total - count) * share**1.5).astype(int)
        band = np.repeat(np.arange(count), np.diff(edges))
        ranked = np.lexsort((diagonal(self.measurement.csm).sum(axis=1), band))
        return replace(self, indices=ranked[edges[1:] - 1])

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def mics(self) -> int:
        return len(self.gains)

    @property
    def snapshots(self) -> float:
        return self.measurement.snapshots

    @cached_property
    def frequencies(self) -> np.ndarray:
        return self.measurement.frequencies[self.indices]

    @cached_property
    def omega(self) -> np.ndarray:
        return 2 * np.pi * self.frequencies

    @cached_property
    def redundancy(self) -> float:
        """How many of these bins share one independent value: a Hann window spreads it over two."""
        return float(np.mean(np.where(np.diff(self.indices, append=-1) == 1, 2, 1)))

    @cached_property
    def scale(self) -> np.ndarray:
        """The power `(bins,)` that each bin was divided by."""
        power = diagonal(self.measurement.csm).astype(float) @ np.abs(self.gains) ** -2 / self.mics
        return np.maximum(power[self.indices], EMPTY * power.max() or 1.0)

    @cached_property
    def csm(self) -> np.ndarray:
        """`R`, `(bins, mics, mics)`."""
        csm = self.measurement.csm[self.indices].astype(complex, order="C")
        if np.any(self.gains != 1):
            csm /= np.outer(self.gains, self.gains.conj())
        csm.view(float)[...] *= 1 / self.scale[:, None, None]
        add_to_diagonal(csm, LOADING)
        return csm

    @cached_property
    def single_csm(self) -> np.ndarray:
        """`csm` in single precision."""
        return self.csm.astype(np.complex64)

    @cached_property
    def diffuse_coherence(self) -> np.ndarray:
        """`Γ`, `(bins, mics, mics)`."""
        return self.space.steering.diffuse_coherence(self.frequencies.astype(np.float32))


def add_to_diagonal(matrices: np.ndarray, values: np.ndarray | float) -> np.ndarray:
    """Add `values` `(bins, n)` to the diagonals of `matrices` `(bins, n, n)`, in place."""
    np.einsum("fii->fi", matrices)[...] += values
    return matrices


def trace_of_product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`Re tr(A B)` `(bins,)`."""
    return np.einsum("fij,fji->f", first, second).real.astype(float)
