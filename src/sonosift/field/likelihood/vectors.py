"""The emitters' steering vectors, with their Jacobian and their window mismatch."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from sonosift.acoustics.multipoles import multipole_paths
from sonosift.acoustics.steering import PathSteering
from sonosift.compiled import kernel
from sonosift.field.likelihood.space import ParameterSpace

NUDGE = 1e-5  # of a parameter's natural unit, for finite differences in double precision
TINY = 1e-300
LIKE_A_NEIGHBOUR = 30.0  # the window's first term mimics an emitter beside, so harms when smaller
FAR_AWAY = 16.0  # apertures: the usual range of a source that is taken for a plane wave


def steering_vectors(
    space: ParameterSpace, parameters: np.ndarray, frequencies: np.ndarray
) -> "SteeringVectors":
    """Those of emitters with `parameters` `(emitters, n)`, by the fastest way that applies."""
    kind = _PathVectors if isinstance(space.steering, PathSteering) else _SampledVectors
    return kind(space, parameters, frequencies)


class SteeringVectors(ABC):
    """`rows` `(bins, emitters, mics)` have unit norm; `norms` `(bins, emitters)` were theirs.

    Their phase counts from the direct sound's mean arrival, so an emitter's signal is timed as the
    array hears it.
    """

    def __init__(
        self, space: ParameterSpace, parameters: np.ndarray, frequencies: np.ndarray
    ) -> None:
        self._space, self._parameters, self._frequencies = space, parameters, frequencies
        self.rows = self._unscaled()
        self.norms = _normalise(self.rows)

    @cached_property
    def scales(self) -> np.ndarray:
        """The parameters' natural units."""
        return self._space.scales(self._parameters)

    def jacobian(self, varied: np.ndarray) -> np.ndarray:
        """`∂rows/∂parameter` `(bins, emitters, varied, mics)`, less what only rescales a row."""
        size = self._parameters.shape[1]
        nudges = NUDGE * self.scales[:, varied]
        nudged = self._parameters[:, None] + nudges[..., None] * np.eye(size)[varied]
        jacobian, rows = self._differences(nudged), self.rows[:, :, None]
        jacobian -= np.vecdot(rows, jacobian)[..., None] * rows
        jacobian.view(float)[...] *= (1 / (self.norms[..., None] * nudges))[..., None]
        return jacobian

    def window_mismatch(self, least: float) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """What a frame's finite length adds: unit rows like `rows`, and their relative powers.

        In the far field, the wavefront's curvature is another such term.
        Terms whose power stays under `least` are left out. Without known delays there are none,
        which holds while the array's responses are far shorter than a frame.
        """
        return [], []

    def traces(self) -> np.ndarray:
        """Unit rows `(bins, n, mics)`: `rows`, and all their window mismatch however small."""
        terms = self.window_mismatch(0)[0]
        if not terms and self._space.frame_duration:  # it is the rows' change within a bin
            steps = np.minimum(1 / self._space.frame_duration, self._frequencies) / 2
            below, above = (
                type(self)(self._space, self._parameters, self._frequencies + step).rows
                for step in (-steps, steps)
            )
            for rows in below, above:
                rows *= np.exp(1j * np.angle(np.vecdot(rows, self.rows)))[..., None]
            terms = [
                np.ascontiguousarray(t) for t in (above - below, above + below - 2 * self.rows)
            ]
            for term in terms:
                _normalise(term)
        return np.concatenate([self.rows, *terms], axis=1)

    @abstractmethod
    def _unscaled(self) -> np.ndarray:
        """`(bins, emitters, mics)`, contiguous."""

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
        return moved - (self.rows * self.norms[..., None])[:, :, None]

    def _sample(self, parameters: np.ndarray) -> np.ndarray:
        steering, positions = self._space.steering, self._space.positions(parameters)
        rows = steering.vectors(positions, self._frequencies).swapaxes(1, 2)
        arrivals = steering.direct_delays(positions).mean(axis=1)
        advance = np.exp(2j * np.pi * np.outer(self._frequencies, arrivals))
        return np.ascontiguousarray(rows * advance[..., None])


class _PathVectors(SteeringVectors):
    """For sums of delays: one table of phasors serves the rows and all their derivatives."""

    def _unscaled(self) -> np.ndarray:
        self._omega = 2 * np.pi * self._frequencies
        self._amplitudes, self._delays = self._paths(self._parameters)
        phase = np.multiply.outer(-self._omega.astype(np.float32), self._delays.astype(np.float32))
        self._phasors = np.cos(phase), np.sin(phase)
        self._mismatch_rows: dict[int, np.ndarray] = {}
        return self._sum(self._amplitudes[:, None])[:, :, 0]

    def _differences(self, nudged: np.ndarray) -> np.ndarray:
        count, varied, size = nudged.shape
        amplitudes, delays = self._paths(nudged.reshape(-1, size))
        amplitudes = amplitudes.reshape(count, varied, *amplitudes.shape[1:])
        delays = delays.reshape(count, varied, 1, *delays.shape[1:])
        # A change of delay multiplies by `-jω`, so it is a term of the next higher power.
        own = self._amplitudes[:, None]
        terms = np.zeros((count, varied, own.shape[2] + 1, *own.shape[3:]))
        terms[:, :, :-1] = own * (self._delays[:, None, None] - delays)
        terms[:, :, 1:] += amplitudes - own
        return self._sum(terms, highest=1)

    def window_mismatch(self, least: float) -> tuple[list[np.ndarray], list[np.ndarray]]:
        terms, powers = [], []
        for order, (weights, power) in enumerate(self._mismatch):
            if power.max() > (least if order else least / LIKE_A_NEIGHBOUR):
                if order not in self._mismatch_rows:
                    rows = self._sum((self._amplitudes * weights)[:, None])[:, :, 0]
                    _normalise(rows)
                    self._mismatch_rows[order] = rows
                terms.append(self._mismatch_rows[order])
                powers.append(power)
        return terms, powers

    @cached_property
    def _mismatch(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The weights on the paths, and the power `(bins, emitters)`, of each term.

        Each microphone sees the window shifted by its delay `τ`, which adds `τⁿ/n!` times the
        spectrum under the window's n-th derivative. For a Hann window of length `T` that has the
        mean square `(2π/T)²ⁿ/3`.
        """
        if not self._space.frame_duration:
            return []
        count, shape = len(self._delays), self._delays[:, None].shape
        shares = self._amplitudes[:, 0].reshape(count, -1) ** 2
        shares /= shares.sum(axis=1, keepdims=True) + TINY
        first = self._delays.reshape(count, -1) * (2 * np.pi / self._space.frame_duration)
        first -= np.vecdot(shares, first)[:, None]
        second = first**2 / 2
        second -= np.vecdot(shares, second)[:, None]
        squares = np.full(len(self.rows), 1 / 3)
        terms = [(first, squares), (second, squares)]
        if self._space.steering.far_field:
            sag = self._curvature()
            sag -= np.vecdot(shares, sag)[:, None]
            terms.append((sag, (2 * np.pi * self._frequencies) ** 2))
        return [(w.reshape(shape), s[:, None] * np.vecdot(shares, w**2)) for w, s in terms]

    def _curvature(self) -> np.ndarray:
        """Seconds `(emitters, mics)` that a source which is not quite far away adds."""
        steering = self._space.steering
        offsets = steering.mics - steering.layout.centre
        along = self._space.positions(self._parameters) @ offsets.T
        sag = (np.vecdot(offsets, offsets) - along**2) / (2 * FAR_AWAY * steering.layout.aperture)
        return sag / steering.speed_of_sound

    def _paths(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Amplitudes `(emitters, order + 1, paths, mics)` and delays `(emitters, paths, mics)`."""
        space, steering = self._space, self._space.steering
        terms, delays = multipole_paths(
            steering.propagation, space.positions(parameters), steering.mics, space.multipoles
        )
        delays = delays - delays[:, :1].mean(axis=2, keepdims=True)
        if not space.weights:
            return terms[:, 0], delays
        return np.einsum("kt,ktnpm->knpm", parameters[:, space.axes :], terms), delays

    def _sum(self, amplitudes: np.ndarray, highest: int = 0) -> np.ndarray:
        """`(bins, emitters, n, mics)` from amplitudes `(emitters, n, terms, paths, mics)`.

        The terms go with falling powers of `jω`, from the `highest`.
        """
        factors = (1j * self._omega[:, None]) ** np.arange(
            highest, highest - amplitudes.shape[2], -1
        )
        total = np.zeros((len(factors), *amplitudes.shape[:2], amplitudes.shape[4]), complex)
        _add_paths(*self._phasors, np.ascontiguousarray(amplitudes), factors, total)
        return total


@kernel
def _add_paths(
    cos: np.ndarray, sin: np.ndarray, amplitudes: np.ndarray, factors: np.ndarray, total: np.ndarray
) -> None:
    emitters, sums, terms, paths, mics = amplitudes.shape
    for f in range(len(total)):
        for k in range(emitters):
            for n in range(sums):
                for t in range(terms):
                    for p in range(paths):
                        for m in range(mics):
                            phasor = complex(cos[f, k, p, m], sin[f, k, p, m]) * factors[f, t]
                            size = amplitudes[k, n, t, p, m]
                            total[f, k, n, m] += complex(size * phasor.real, size * phasor.imag)


def _normalise(rows: np.ndarray) -> np.ndarray:
    """Scale contiguous `rows` to unit norm, in place. Returns the norms that they had."""
    parts = rows.view(float)
    norms = np.sqrt(np.vecdot(parts, parts) + TINY)
    parts *= (1 / norms)[..., None]
    return norms
