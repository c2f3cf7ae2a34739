"""The emitters' steering vectors, with their Jacobian and their window mismatch."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np

from sonosift.acoustics.multipoles import multipole_paths
from sonosift.acoustics.propagation import sum_paths
from sonosift.acoustics.steering import PathSteering
from sonosift.compiled import kernel
from sonosift.field.likelihood.space import ParameterSpace

NUDGE = 1e-5  # of a parameter's natural unit, for finite differences in double precision
TINY = 1e-300
ROUNDING = 1e-13  # of the power: a smaller term is no more than that
SHIFT = 0.1  # of a bin, for the difference along frequency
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

    @abstractmethod
    def window_mismatch(self, least: float) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """What a frame's finite length adds: unit rows like `rows`, and their relative powers.

        In the far field, the wavefront's curvature is another such term.
        Terms whose power stays under `least` are left out.
        """

    def traces(self) -> np.ndarray:
        """Unit rows `(bins, n, mics)`: `rows`, and all their window mismatch however small."""
        return np.concatenate([self.rows, *self.window_mismatch(0)[0]], axis=1)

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

    def window_mismatch(self, least: float) -> tuple[list[np.ndarray], list[np.ndarray]]:
        steering = self._space.steering
        if not self._space.frame_duration or not np.ptp(steering.mics, axis=0).any():
            return [], []  # coincident capsules have neither delays nor a wavefront
        terms = [(*self._slope, least / LIKE_A_NEIGHBOUR)]
        if not least:  # it is the square of the first, and for one body never matters in a fit
            terms.append((*self._bend, least))
        if steering.far_field and steering.is_directional and not steering.field_of_view:
            terms.append((*self._curvature, least))
        kept = [term for term in terms if term[1].max() > max(term[2], ROUNDING)]
        return [term[0] for term in kept], [term[1] for term in kept]

    @cached_property
    def _slope(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows' change within a bin, as in `_PathVectors._mismatch`."""
        rows, power = self._beyond(self._shifted(SHIFT))
        return rows, power / (3 * SHIFT**2)

    @cached_property
    def _bend(self) -> tuple[np.ndarray, np.ndarray]:
        sides = np.array([self._shifted(-0.5), self._shifted(0.5)])
        sides /= np.vecdot(self.rows, sides)[..., None] + TINY
        rows, power = self._beyond(sides.sum(axis=0), 1)
        return rows, power * 4 / 3

    @cached_property
    def _curvature(self) -> tuple[np.ndarray, np.ndarray]:
        steering, layout = self._space.steering, self._space.steering.layout
        near = replace(steering, propagation=replace(steering.propagation, far_field=False))
        places = layout.centre + FAR_AWAY * layout.aperture * self._space.positions(
            self._parameters
        )
        rows = near.vectors(places, self._frequencies, np.complex64).swapaxes(1, 2)
        return self._beyond(FAR_AWAY * layout.aperture * rows)

    def _shifted(self, bins: float) -> np.ndarray:
        """The unscaled rows so many `bins` higher."""
        frequencies = (self._frequencies + bins / (self._space.frame_duration or 1)).clip(0)
        positions = self._space.positions(self._parameters)
        return self._space.steering.vectors(positions, frequencies).swapaxes(1, 2)

    def _beyond(
        self, others: np.ndarray, scale: float | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The unit rows by which `others` differ from multiples of `rows`, and their powers.

        Those are relative to `norms`, or to `scale`.
        """
        others = np.array(others, complex, order="C")
        others -= np.vecdot(self.rows, others)[..., None] * self.rows
        return others, (_normalise(others) / (scale or self.norms)) ** 2

    def _sample(self, parameters: np.ndarray) -> np.ndarray:
        steering, positions = self._space.steering, self._space.positions(parameters)
        rows = steering.vectors(positions, self._frequencies).swapaxes(1, 2)
        arrivals = steering.direct_delays(positions).mean(axis=1)[:, None, None]
        advance = sum_paths(np.ones_like(arrivals), -arrivals, self._frequencies)
        return np.multiply(rows, advance, order="C")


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
