"""Where the residual points: a steered response over a grid as fine as the array resolves."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sonosift.acoustics.region import Directions, Region
from sonosift.compiled import kernel
from sonosift.dsp.covariance import diagonal, inner
from sonosift.field.locating.atoms import Steering
from sonosift.field.locating.fit import Fit
from sonosift.parallel import map_slices

BLOCKS = 256  # parts of the region that each get their own spacing
PROBE_MICS = 12  # enough to tell how fast the delays change
LAGS_A_CYCLE = 8
BLUR = 0.4  # of the spacing: the delays' rms error, midway between points
PAIRS_AT_ONCE = 512
THREADED_LOOKUPS = 2**23
APART = 2.0  # spacings, within which two peaks are one


@dataclass(frozen=True, eq=False)
class Grid:
    """`coordinates` `(points, axes)` whose neighbours' delays differ by `spacing` seconds, rms."""

    steering: Steering
    coordinates: np.ndarray
    spacing: float

    @classmethod
    def over(cls, steering: Steering, box: Region | Directions, spacing: float, most: int) -> Self:
        """About `spacing` apart, or as close as `most` points allow."""
        free = box.free
        shape = np.where(free, round(BLOCKS ** (1 / max(free.sum(), 2))), 1)
        size = (box.high - box.low) / shape
        corners = box.low + np.indices(shape.tolist()).reshape(len(shape), -1).T * size
        few = np.linspace(0, len(steering.mics) - 1, min(PROBE_MICS, len(steering.mics)))
        direct = replace(steering.propagation, room=None)
        probe = replace(steering, mics=steering.mics[few.astype(int)], propagation=direct)
        centres = corners + size / 2
        spans = np.column_stack(
            [
                (probe.direct_delays(centres + half) - probe.direct_delays(centres - half)).std(1)
                for half in np.diag(size / 2)
            ]
        )
        while (counts := np.ceil(spans / spacing + 1e-9)).prod(axis=1).sum() > max(
            most, len(spans)
        ):
            spacing *= 1.1
        sizes = counts.prod(axis=1).astype(int)
        block = np.repeat(np.arange(len(sizes)), sizes)
        number = np.arange(len(block)) - (np.cumsum(sizes) - sizes)[block]
        strides = (np.cumprod(counts, axis=1) / counts)[block]
        cells = number[:, None] // strides % counts[block]
        coordinates = corners[block] + size * (cells + 0.5) / counts[block]
        return cls(replace(steering, propagation=direct), coordinates, spacing)

    @cached_property
    def _paths(self) -> tuple[np.ndarray, np.ndarray]:
        """Unit amplitudes and centred delays, `(mics, points)`."""
        steering = self.steering
        paths = steering.propagation.paths(steering.places(self.coordinates), steering.mics)
        amplitudes, delays = (np.ascontiguousarray(part[:, 0].T, np.float32) for part in paths)
        amplitudes /= np.sqrt(inner(amplitudes, amplitudes, axis=0))
        return amplitudes, delays - delays.mean(axis=0)

    def response(self, fit: Fit) -> np.ndarray:
        """`Σ_f aᴴ (Q R Q - Q) a` `(points,)`, each bin scaled by its spread.

        The sum over bins is done once for each pair of microphones, as a function of their lag.
        """
        residual, omega = fit.residual, fit.bins.omega
        blur = (omega**2 - omega[0] ** 2) * (BLUR * self.spacing) ** 2 / 2
        used = np.flatnonzero(blur < 2)
        floor = np.median(residual.spread) + 1e-9
        weights = np.exp(-blur) / (diagonal(residual.precision).mean(1) * (residual.spread + floor))
        amplitudes, delays = self._paths
        step = 2 * np.pi / omega[used[-1]] / LAGS_A_CYCLE
        reach = int(np.ptp(delays, axis=0).max() / step) + 2
        phases = np.outer(omega[used], step * np.arange(-reach, reach + 1)).astype(np.float32)
        waves = np.stack([np.cos(phases), -np.sin(phases)], axis=1)
        waves *= weights[used, None, None].astype(np.float32)
        waves = waves.reshape(2 * len(used), -1)
        first, second = np.triu_indices(fit.bins.mics, 1)
        excess, lags = residual.excess[: len(used)], delays / np.float32(step)

        def add(part: slice) -> np.ndarray:
            pairs = np.ascontiguousarray(excess[:, first[part], second[part]].T)
            total = np.zeros(len(self.coordinates), np.float32)
            tables = pairs.view(np.float32) @ waves
            _look_up(tables, first[part], second[part], amplitudes, lags, total)
            return total

        threaded = len(first) * len(self.coordinates) > THREADED_LOOKUPS
        size = min(PAIRS_AT_ONCE, -(-len(first) // 2)) if threaded else len(first)
        return np.sum(map_slices(add, len(first), size), axis=0)

    def peaks(self, fit: Fit, count: int) -> np.ndarray:
        """The coordinates of the response's `count` highest peaks, the highest first."""
        response = self.response(fit)
        left = np.argsort(-response)[: 64 * count]
        delays = self._paths[1][:, left]
        chosen: list[int] = []
        while len(left) and len(chosen) < count:
            chosen.append(left[0])
            gaps = delays - delays[:, :1]
            far = inner(gaps, gaps, axis=0) > len(gaps) * (APART * self.spacing) ** 2
            left, delays = left[far], delays[:, far]
        return self.coordinates[chosen]


@kernel
def _look_up(
    tables: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    amplitudes: np.ndarray,
    lags: np.ndarray,
    total: np.ndarray,
) -> None:
    middle = np.float32(tables.shape[1] // 2 + 0.5)
    for pair in range(len(tables)):
        i, j = first[pair], second[pair]
        for point in range(len(total)):
            slot = np.uint32(lags[i, point] - lags[j, point] + middle)
            total[point] += amplitudes[i, point] * amplitudes[j, point] * tables[pair, slot]
