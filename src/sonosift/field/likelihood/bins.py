"""The cross-spectra as the fit sees them: each bin at unit power, so that none drowns the rest."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sonosift.dsp.covariance import diagonal
from sonosift.field.likelihood.empty_bins import ROUNDING, is_leakage, recorded_bins
from sonosift.field.likelihood.space import ParameterSpace
from sonosift.field.likelihood.vectors import SteeringVectors, steering_vectors
from sonosift.field.measurement import Measurement

# White noise at -25 dB is added to data and model alike. It biases nothing, and keeps the fit from
# chasing the model's own small errors.
LOADING = 3e-3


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
        total = max(self._recorded, count)
        share = np.arange(count + 1) / count
        edges = np.arange(count + 1) + ((total - count) * share**1.5).astype(int)
        band = np.repeat(np.arange(count), np.diff(edges))
        own = self.measurement.own_power if self.measurement.background else self._power
        ranked = np.lexsort((own[:total], band))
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
    def sounding_frequencies(self) -> np.ndarray:
        """See `Measurement`. A tone's phases are those of its own frequency, in every bin."""
        return self.measurement.sounding_frequencies[self.indices]

    def vectors(self, parameters: np.ndarray) -> SteeringVectors:
        """Those of emitters with `parameters` `(emitters, n)`."""
        return steering_vectors(self.space, parameters, self.sounding_frequencies)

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
        return np.maximum(self._power[self.indices], ROUNDING * self._power.max() or 1.0)

    @cached_property
    def _power(self) -> np.ndarray:
        """Of all the measurement's bins."""
        return diagonal(self.measurement.csm).astype(float) @ np.abs(self.gains) ** -2 / self.mics

    @cached_property
    def _recorded(self) -> int:
        return recorded_bins(self._power) if self.measurement.bin_width else len(self._power)

    @cached_property
    def is_empty(self) -> np.ndarray:
        """Which bins hold no sound of their own frequency. They count as white noise."""
        if not self.measurement.bin_width:
            return np.zeros(len(self), bool)
        # Under the loud sources, the last bin shows their images beyond half the sampling rate.
        end = min(self._recorded, len(self._power) - (self.space.removed is not None))
        steering = self.space.steering
        crossing = steering.layout.aperture / steering.speed_of_sound
        phase_step = 2 * np.pi * self.measurement.bin_width * crossing
        return is_leakage(self._power, phase_step)[self.indices] | (self.indices >= end)

    @cached_property
    def csm(self) -> np.ndarray:
        """`R`, `(bins, mics, mics)`."""
        csm, empty = self.scaled(self.measurement.csm[self.indices]), self.is_empty
        csm[empty] = diagonal(csm[empty]).mean(axis=1)[:, None, None] * np.eye(self.mics)
        add_to_diagonal(csm, LOADING)
        return csm

    def scaled(self, csm: np.ndarray) -> np.ndarray:
        """A copy of `csm` `(bins, mics, mics)`, from Pa² to the units of these bins."""
        csm = csm.astype(complex, order="C")
        if np.any(self.gains != 1):
            csm /= np.outer(self.gains, self.gains.conj())
        csm.view(float)[...] *= 1 / self.scale[:, None, None]
        return csm

    @cached_property
    def rig(self) -> np.ndarray | None:
        """`B`, `(bins, mics, mics)`: the background, but no more of it than each bin holds."""
        if not (background := self.measurement.background):
            return None
        present, usual = (power[self.indices].sum(axis=1) for power in self.measurement.along_rig)
        shares = (present / usual.clip(np.finfo(float).tiny)).clip(0, 1) * ~self.is_empty
        components = background.components.csm(background.bins_at(self.frequencies))
        return self.scaled(components) * shares[:, None, None]

    @cached_property
    def single_csm(self) -> np.ndarray:
        """`csm` in single precision."""
        return self.csm.astype(np.complex64)

    @cached_property
    def traces(self) -> np.ndarray:
        """Unit rows `(bins, n, mics)` on which removed emitters leave some sound of any power.

        They are their steering vectors and their window mismatch.
        """
        if self.space.removed is None:
            return np.empty((len(self), 0, self.mics), complex)
        return self.vectors(self.space.removed).traces()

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
