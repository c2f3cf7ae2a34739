"""What is not an emitter: each microphone's own noise, a diffuse field, and the rig."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sonosift.dsp.covariance import diagonal, inner
from sonosift.field.likelihood.bins import LOADING, Bins, add_to_diagonal, trace_of_product
from sonosift.field.likelihood.residual import Residual
from sonosift.field.model import is_reverberant
from sonosift.solvers.grouped.kernels import invert_factors

LARGEST_FALL = 0.02  # of a power in one step, which overshoots when it starts far off
LARGEST_DIFFUSE = 2.0  # times the bin's power: more is an overshoot too


@dataclass(frozen=True)
class AmbientTests:
    """How clearly the data must ask for more than white noise of one level. The search sets it.

    A diffuse field is fitted from `diffuse` standard deviations on, in the mean over bins. A
    microphone gets a noise level of its own from `outlier` standard deviations on, judged over
    `bins` bins at a time, with a deviation of its log noise held within `deviation`.
    """

    diffuse: float
    outlier: float
    bins: int
    deviation: tuple[float, float]


@dataclass(frozen=True, eq=False)
class AmbientModel:
    """`N = diag(noise) + diffuse · Γ + B`, with `noise` `(bins, mics)` and `diffuse` `(bins,)`.

    `B` is known: the bins' `rig`, if they have one.
    """

    bins: Bins
    noise: np.ndarray
    diffuse: np.ndarray

    @classmethod
    def white(cls, bins: Bins) -> Self:
        """All the sound but the rig's, taken as the microphones' own noise."""
        power = diagonal(bins.csm).mean(axis=1)
        if bins.rig is not None:
            power = (power - diagonal(bins.rig).mean(axis=1)).clip(LOADING)
        return cls(bins, np.outer(power, np.ones(bins.mics)), np.zeros(len(bins)))

    def on(self, bins: Bins) -> Self:
        """A first guess for other bins, from the nearest of these."""
        known = self.bins.indices
        nearest = np.rint(np.interp(bins.indices, known, np.arange(len(known)))).astype(int)
        # Noise keeps its level from bin to bin, and reverberation its share.
        noise = (self.noise[nearest] - LOADING) * (self.bins.scale[nearest] / bins.scale)[:, None]
        noise /= noise.mean(axis=1, keepdims=True).clip(1)
        return type(self)(bins, noise + LOADING, self.diffuse[nearest])

    @cached_property
    def has_diffuse(self) -> bool:
        return bool(self.diffuse.any())

    @property
    def is_diagonal(self) -> bool:
        return not self.has_diffuse and self.bins.rig is None

    @cached_property
    def is_reverberant(self) -> bool:
        """Judged where a diffuse field differs from white noise: elsewhere it may stand for it."""
        if not self.has_diffuse:
            return False
        coherence = self.bins.diffuse_coherence
        whiteness = self.bins.mics / np.sum(coherence**2, axis=(1, 2))  # its trace is `mics`
        sound = (1 - self.noise.mean(axis=1)).clip(0) * np.sqrt((1 - whiteness).clip(0))
        return is_reverberant(1 - sound, self.diffuse)

    @property
    def power(self) -> np.ndarray:
        """Its share `(bins,)` of each bin's power."""
        return self.noise.mean(axis=1) + self.diffuse

    @cached_property
    def typical_power(self) -> float:
        """Its share of a bin's power, in the median over bins."""
        return float(np.sort(self.noise[:, 0] + self.diffuse)[len(self.diffuse) // 2])

    def whiten(self, rows: np.ndarray) -> np.ndarray:
        """The rows `N⁻¹ v` for rows `v` `(bins, n, mics)`."""
        if not self.is_diagonal:
            return rows @ self._inverse.swapaxes(1, 2)
        return (rows.view(float) * self._reciprocal).view(complex)

    def add_inverse(self, matrices: np.ndarray) -> np.ndarray:
        """Add `N⁻¹` to `matrices` `(bins, mics, mics)`, in place."""
        matrices += self._inverse
        return matrices

    @cached_property
    def _reciprocal(self) -> np.ndarray:
        """Twice each value, for the real view of complex rows."""
        return np.repeat(1 / self.noise, 2, axis=1)[:, None]

    @cached_property
    def _inverse(self) -> np.ndarray:
        """Complex, for the sake of the products that it enters."""
        factors = self.diffuse[:, None, None] * self.bins.diffuse_coherence
        if self.bins.rig is not None:
            return np.linalg.inv(add_to_diagonal(factors + self.bins.rig, self.noise))
        invert_factors(add_to_diagonal(factors, self.noise), np.zeros(len(factors)))
        return (factors.swapaxes(1, 2) @ factors).astype(complex)

    def improved(self, residual: Residual, tests: AmbientTests, try_diffuse: bool) -> Self:
        """One step of Fisher scoring on the noise's level and the diffuse power of each bin.

        Without `try_diffuse`, a model that has no diffuse field gets none.
        """
        (precision, excess, information), level = residual.on_noise(), self.noise.mean(axis=1)
        growth, diffuse = 1 + np.vecdot(self.noise, excess) / information, self.diffuse
        least = np.maximum(LOADING / level, LARGEST_FALL)
        if try_diffuse or self.has_diffuse:
            growth, diffuse = self._joint_step(residual, information, growth, least, tests.diffuse)
        profile = self._profile(1 + excess / precision, residual.spread, tests)
        noise = (level * np.maximum(growth, least))[:, None] * profile
        return type(self)(self.bins, noise.clip(LOADING, None), diffuse)

    def _joint_step(
        self,
        residual: Residual,
        noise_information: np.ndarray,
        growth: np.ndarray,
        least: np.ndarray,
        needed: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The noise's growth and the diffuse power, from the `growth` with that power held."""
        precision, coherence = residual.precision, self.bins.diffuse_coherence
        coloured = (coherence @ precision.view(np.float32)).view(np.complex64)  # Γ Q
        cross_information = np.vecdot(self.noise, inner(precision, coloured, axis=1).real)
        # At high frequencies a diffuse field is white, so the pair is kept from being singular.
        own_information = 1.001 * trace_of_product(coloured, coloured)
        coupling = cross_information / noise_information
        information = own_information - coupling * cross_information
        information = np.maximum(information, 1e-4 * own_information)
        score = np.einsum("fij,fij->f", residual.excess.real, coherence)

        step = (score - cross_information * (growth - 1)) / information
        diffuse = (self.diffuse + step).clip(0, LARGEST_DIFFUSE)
        deviations = diffuse * np.sqrt(information * self.bins.snapshots)
        if deviations.clip(0, 5 * needed).mean() < needed:  # clipped, so that no tone decides
            diffuse = np.zeros(len(diffuse))
        growth = growth - coupling * (diffuse - self.diffuse)

        # Where the noise would pass its floor, the diffuse field is fitted with it held there.
        at_floor = self.diffuse + (score - cross_information * (least - 1)) / own_information
        at_floor = at_floor.clip(LARGEST_FALL * self.diffuse, LARGEST_DIFFUSE)
        return growth, np.where((growth < least) & diffuse.any(), at_floor, diffuse)

    def _profile(self, ratios: np.ndarray, spread: np.ndarray, tests: AmbientTests) -> np.ndarray:
        """Shares `(bins, mics)` of the mean noise: equal, but for microphones that stand out.

        `ratios` `(bins, mics)` are each microphone's measured noise over its modelled one.
        """
        edges = np.linspace(0, len(ratios), max(len(ratios) // tests.bins, 1) + 1).astype(int)
        starts, sizes = edges[:-1], np.diff(edges)
        level = ratios.mean(axis=1, keepdims=True).clip(1e-9)
        present = self.noise / self.noise.mean(axis=1, keepdims=True)
        measured = np.add.reduceat(present * ratios / level, starts) / sizes[:, None]
        chance = np.sqrt(np.add.reduceat((spread / level[:, 0]) ** 2, starts)) / sizes
        logs = np.log(measured.clip(LARGEST_FALL))
        logs -= np.median(logs, axis=1, keepdims=True)
        stands_out = np.abs(logs) > tests.outlier * np.clip(chance, *tests.deviation)[:, None]
        profile = np.exp(logs * stands_out)
        return np.repeat(profile / profile.mean(axis=1, keepdims=True), sizes, axis=0)
