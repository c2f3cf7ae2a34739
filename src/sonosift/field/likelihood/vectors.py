"""The emitters' steering vectors, with their Jacobian and their window mismatch."""

from abc import ABC, abstractmethod

import numpy as np

from sonosift.acoustics.multipoles import multipole_paths
from sonosift.acoustics.steering import PathSteering
from sonosift.field.likelihood.space import ParameterSpace

NUDGE = 1e-5  # of a parameter's natural unit, for finite differences in double precision
TINY = 1e-300


def steering_vectors(
    space: ParameterSpace, parameters: np.ndarray, frequencies: np.ndarray
) -> "SteeringVectors":
    """Those of emitters with `parameters` `(emitters, n)`, by the fastest way that applies."""
    kind = _PathVectors if isinstance(space.steering, PathSteering) else _SampledVectors
    return kind(space, parameters, frequencies)


class SteeringVectors(ABC):
    """`rows` `(bins, emitters, mics)` have unit norm; `norms` `(bins, emitters)` were theirs."""

    rows: np.ndarray
    norms: np.ndarray

    def __init__(
        self, space: ParameterSpace, parameters: np.ndarray, frequencies: np.ndarray
    ) -> None:
        self._space, self._parameters, self._frequencies = space, parameters, frequencies
        self.rows, self.norms = _normalised(self._unscaled())

    def jacobian(self, varied: np.ndarray) -> np.ndarray:
        """`∂rows/∂parameter` `(bins, emitters, varied, mics)`, less what only rescales a row."""
        size = self._parameters.shape[1]
        nudges = NUDGE * self._space.scales(self._parameters)[:, varied]
        nudged = self._parameters[:, None] + nudges[..., None] * np.eye(size)[varied]
        jacobian = self._differences(nudged)
        jacobian *= (1 / (self.norms[..., None] * nudges)).astype(np.float32)[..., None]
        rows = self.rows.astype(np.complex64)[:, :, None]
        return jacobian - np.vecdot(rows, jacobian)[..., None] * rows

    def window_mismatch(self, least: float) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """What a frame's finite length adds: unit rows like `rows`, and their relative powers.

        Terms whose power stays under `least` are left out. Without known delays there are none,
        which holds while the array's responses are far shorter than a frame.
        """
        return [], []

    @abstractmethod
    def _unscaled(self) -> np.ndarray:
        """`(bins, emitters, mics)`."""

    @abstractmethod
    def _differences(self, nudged: np.ndarray) -> np.ndarray:
        """The change `(bins, emitters, varied, mics)` at `nudged` `(emitters, varied, n)`."""


class _SampledVectors(SteeringVectors):
    """For any `Steering`."""

    def _unscaled(self) -> np.ndarray:
        return self._sample(self._parameters)

    def _differences(self, nudged: np.ndarray) -> np.ndarray:
        moved = self._sample(nudged.reshape(-1, nudged.shape[2]))
        moved = moved.reshape(len(moved), *nudged.shape[:2], -1)
        return (moved - (self.rows * self.norms[..., None])[:, :, None]).astype(np.complex64)

    def _sample(self, parameters: np.ndarray) -> np.ndarray:
        positions = self._space.positions(parameters)
        return self._space.steering.vectors(positions, self._frequencies).swapaxes(1, 2)


class _PathVectors(SteeringVectors):
    """For sums of delays: one table of phasors serves the rows and all their derivatives."""

    def _unscaled(self) -> np.ndarray:
        self._omega = 2 * np.pi * self._frequencies
        self._amplitudes, self._delays = self._paths(self._parameters)
        phase = np.multiply.outer(-self._omega.astype(np.float32), self._delays.astype(np.float32))
        self._phasors = np.empty(phase.shape, np.complex64)
        self._phasors.real, self._phasors.imag = np.cos(phase), np.sin(phase)
        return self._sum(self._amplitudes[:, None])[:, :, 0]

    def _differences(self, nudged: np.ndarray) -> np.ndarray:
        count, varied, size = nudged.shape
        amplitudes, delays = self._paths(nudged.reshape(-1, size))
        amplitudes = amplitudes.reshape(count, varied, *amplitudes.shape[1:])
        delays = delays.reshape(count, varied, 1, *delays.shape[1:])
        own = self._amplitudes[:, None]
        change = self._sum(own * (delays - self._delays[:, None, None]))
        change *= (-1j * self._omega).astype(np.complex64)[:, None, None, None]
        change += self._sum(amplitudes - own)
        return change

    def window_mismatch(self, least: float) -> tuple[list[np.ndarray], list[np.ndarray]]:
        # Each microphone sees the window shifted by its delay `τ`, which adds `τⁿ/n!` times the
        # spectrum under the window's n-th derivative. For a Hann window of length `T` that has
        # the mean square `(2π/T)²ⁿ/3`.
        if not self._space.frame_duration:
            return [], []
        shares = self._amplitudes[:, :1] ** 2
        shares = shares / (shares.sum(axis=(2, 3), keepdims=True) + TINY)

        def centred(values: np.ndarray) -> np.ndarray:
            return values - np.sum(shares * values, axis=(2, 3), keepdims=True)

        shifts = centred(self._delays[:, None] * (2 * np.pi / self._space.frame_duration))
        terms, powers = [], []
        for weights in (shifts, centred(shifts**2 / 2)):
            power = np.sum(shares * weights**2, axis=(1, 2, 3)) / 3
            if power.max() > least:
                term = self._sum((self._amplitudes * weights)[:, None])[:, :, 0]
                terms.append(_normalised(term)[0])
                powers.append(np.broadcast_to(power, self.norms.shape))
        return terms, powers

    def _paths(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Amplitudes `(emitters, order + 1, paths, mics)` and delays `(emitters, paths, mics)`."""
        space, steering = self._space, self._space.steering
        terms, delays = multipole_paths(
            steering.propagation, space.positions(parameters), steering.mics, space.multipoles
        )
        delays = delays - delays[:, :1].mean(axis=2, keepdims=True)  # for single precision
        if not space.weights:
            return terms[:, 0], delays
        return np.einsum("kt,ktnpm->knpm", parameters[:, space.axes :], terms), delays

    def _sum(self, amplitudes: np.ndarray) -> np.ndarray:
        """`(bins, emitters, n, mics)` from amplitudes `(emitters, n, order + 1, paths, mics)`."""
        weights = amplitudes.astype(np.complex64)
        total = np.zeros((), np.complex64)
        for order in reversed(range(weights.shape[2])):  # Horner's rule in 1 / jω
            for path in range(weights.shape[3]):
                term = self._phasors[:, :, None, path] * weights[:, :, order, path]
                total = np.add(total, term, out=term) if total.ndim else term
            if order:
                total *= (-1j / self._omega).astype(np.complex64)[:, None, None, None]
        return total


def _normalised(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = vectors.astype(complex, order="C")
    norms = np.sqrt(np.vecdot(rows, rows).real + TINY)
    rows.view(float)[...] *= (1 / norms)[..., None]
    return rows, norms
