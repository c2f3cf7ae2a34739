"""Where the residual points: its steered response power over a grid."""

from abc import ABC, abstractmethod

import numpy as np

from sonosift.acoustics.steering import PathSteering
from sonosift.compiled import kernel
from sonosift.dsp.covariance import diagonal, inner
from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.grid import Grid
from sonosift.parallel import map_slices

LARGEST_PHASE_VARIANCE = 4.0  # rad²: in higher bins, a source between the points is lost
LAGS_A_CYCLE = 8  # of the highest frequency: rounding a lag then loses under 0.4 dB
PAIRS_AT_ONCE = 512
THREADED_LOOKUPS = 2**23
BLOCK_VALUES = 2**20  # bins times microphones times points


def scanner(grid: Grid) -> "Scanner":
    """One for `grid`, by the fastest way that applies."""
    return (_LagScanner if isinstance(grid.steering, PathSteering) else _VectorScanner)(grid)


class Scanner(ABC):
    """Steers any number of fits over one `grid`."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid

    def steered_power(self, fit: Fit) -> np.ndarray:
        """`Σ_f aᴴ (Q R Q - Q) a` `(points,)`, each bin scaled by its spread.

        Bins count less as the grid gets too coarse for them.
        """
        residual, omega = fit.residual, fit.bins.omega
        variance = (omega**2 - omega[0] ** 2) * self.grid.delay_error**2
        spread = residual.spread + np.median(residual.spread) + 1e-9
        weights = np.exp(-variance / 2) / (diagonal(residual.precision).mean(axis=1) * spread)
        used = slice(np.count_nonzero(variance < LARGEST_PHASE_VARIANCE))
        return self._steer(residual.excess[used], fit.bins.frequencies[used], weights[used])

    def peaks(self, fit: Fit, count: int, apart: float) -> np.ndarray:
        """The coordinates of the `count` highest peaks, at least `apart` spacings apart."""
        left = np.argsort(-self.steered_power(fit))[: 64 * count]
        chosen: list[int] = []
        while len(left) and len(chosen) < count:
            chosen.append(left[0])
            left = left[self._gaps(left, fit.bins.frequencies[-1]) > apart * self.grid.spacing]
        return self.grid.coordinates[chosen]

    @abstractmethod
    def _steer(
        self, matrices: np.ndarray, frequencies: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """`Σ_f w_f aᴴ C_f a` `(points,)` for unit `a`; the diagonal of `C` may be left out."""

    @abstractmethod
    def _gaps(self, points: np.ndarray, frequency: float) -> np.ndarray:
        """Seconds, as in the grid's spacing, from the first of `points` to each."""


class _VectorScanner(Scanner):
    """For any `Steering`."""

    def _steer(
        self, matrices: np.ndarray, frequencies: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        steering, positions = self.grid.steering, self.grid.positions

        def steer(part: slice) -> np.ndarray:
            vectors = steering.vectors(positions[part], frequencies, np.complex64)
            norms = inner(vectors, vectors, axis=1).real.clip(np.finfo(np.float32).tiny)
            return weights @ (inner(vectors, matrices @ vectors, axis=1).real / norms)

        size = BLOCK_VALUES // (len(frequencies) * matrices.shape[1]) + 1
        return np.concatenate(map_slices(steer, len(positions), size))

    def _gaps(self, points: np.ndarray, frequency: float) -> np.ndarray:
        others = self.grid.positions[points]
        first = np.broadcast_to(others[0], others.shape)
        return self.grid.steering.phase_gaps(first, others, frequency) / (2 * np.pi * frequency)


class _LagScanner(Scanner):
    """For sums of delays: bins are summed once for each pair of microphones, by their lag."""

    def __init__(self, grid: Grid) -> None:
        super().__init__(grid)
        paths = grid.steering.propagation.paths(grid.positions, grid.steering.mics)
        amplitudes, delays = (np.ascontiguousarray(part[:, 0].T, np.float32) for part in paths)
        self._amplitudes = amplitudes / np.sqrt(inner(amplitudes, amplitudes, axis=0))
        self._delays = delays - delays.mean(axis=0)  # both are (mics, points)
        self._longest_lag = np.ptp(self._delays, axis=0).max(initial=0)
        self._pairs = np.triu_indices(len(delays), 1)

    def _steer(
        self, matrices: np.ndarray, frequencies: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        step = 1 / frequencies[-1] / LAGS_A_CYCLE
        reach = int(self._longest_lag / step) + 2
        phases = np.outer(2 * np.pi * step * frequencies, np.arange(-reach, reach + 1))
        phases = phases.astype(np.float32)
        waves = np.stack([np.cos(phases), -np.sin(phases)], axis=1)
        waves *= weights[:, None, None].astype(np.float32)
        waves = waves.reshape(2 * len(frequencies), -1)
        (first, second), lags = self._pairs, self._delays / np.float32(step)
        points = lags.shape[1]

        def steer(part: slice) -> np.ndarray:
            pairs = np.ascontiguousarray(matrices[:, first[part], second[part]].T)
            correlations, total = pairs.view(np.float32) @ waves, np.zeros(points, np.float32)
            _add_pairs(correlations, first[part], second[part], self._amplitudes, lags, total)
            return total

        threaded = len(first) * points > THREADED_LOOKUPS
        size = min(PAIRS_AT_ONCE, -(-len(first) // 2)) if threaded else len(first)
        return np.sum(map_slices(steer, len(first), size), axis=0)

    def _gaps(self, points: np.ndarray, frequency: float) -> np.ndarray:
        shifts = self._delays[:, points] - self._delays[:, points[:1]]
        return np.sqrt(inner(shifts, shifts, axis=0) / len(shifts))


@kernel
def _add_pairs(
    correlations: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    amplitudes: np.ndarray,
    lags: np.ndarray,
    total: np.ndarray,
) -> None:
    middle = np.float32(correlations.shape[1] // 2 + 0.5)
    for pair in range(len(correlations)):
        i, j = first[pair], second[pair]
        for point in range(len(total)):
            slot = np.uint32(lags[i, point] - lags[j, point] + middle)
            total[point] += amplitudes[i, point] * amplitudes[j, point] * correlations[pair, slot]
