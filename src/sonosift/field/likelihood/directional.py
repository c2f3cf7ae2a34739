"""The model at single points of time and frequency, where one source at most is dominant.

A point `x` has the covariance `σ (ρ a aᴴ + Γ)`, whose power `σ` is its own and unknown. Whitened
by `Γ` and scaled to unit norm, it follows a complex angular central Gaussian, whatever `σ` is.

References
----------
N. Ito, S. Araki and T. Nakatani, "Complex angular central Gaussian mixture model for directional
statistics in mask-based microphone array signal processing", EUSIPCO 2016.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sonosift.acoustics.steering import Steering
from sonosift.compiled import kernel
from sonosift.dsp.covariance import inverse_root

PURER = (1, 4, 16, 64)  # times less of a point is not its source's


@dataclass(frozen=True, eq=False)
class Points:
    """Whitened unit `vectors` `(n, mics)` at `bins` `(n,)` and `frames` `(n,)`, in time order."""

    vectors: np.ndarray
    bins: np.ndarray
    frames: np.ndarray

    def __len__(self) -> int:
        return len(self.bins)

    def only(self, kept: np.ndarray) -> Self:
        return type(self)(self.vectors[kept], self.bins[kept], self.frames[kept])


@dataclass(frozen=True, eq=False)
class PointModel:
    """One source against a diffuse field, at `frequencies` `(bins,)`.

    `Γ` is the diffuse field with a share `loading` of white noise. `dominance` is `ρ / (1 + ρ)`,
    the source's share of the power in its own beam.
    """

    steering: Steering
    frequencies: np.ndarray
    loading: float
    dominance: float

    @cached_property
    def whitener(self) -> np.ndarray:
        """`W` `(bins, mics, mics)`, with `W Γ Wᴴ = I`."""
        coherence = self.steering.diffuse_coherence(self.frequencies)
        return inverse_root(coherence, self.loading).astype(np.complex64)

    def vectors(self, positions: np.ndarray, dtype: type = np.complex128) -> np.ndarray:
        """The whitened steering vectors `(bins, mics, n)`, of unit norm."""
        vectors = self.whitener @ self.steering.vectors(positions, self.frequencies, dtype)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def table(self, positions: np.ndarray) -> np.ndarray:
        """`vectors` as `frame_ratios` takes them: real and imaginary `(bins, mics, 2, n)`."""
        vectors = self.vectors(positions, np.complex64)
        return np.stack([vectors.real, vectors.imag], axis=2)

    def ratios(self, points: Points, positions: np.ndarray) -> np.ndarray:
        """The log-likelihood ratio `(points, n)` of a source at each of `positions` to none."""
        products = points.vectors.conj()[:, None] @ self.vectors(positions)[points.bins]
        return self._ratios(np.abs(products[:, 0]) ** 2)

    def totals(self, points: Points, positions: np.ndarray) -> np.ndarray:
        """The sums `(n,)` of `ratios` over `points`."""
        return self.frame_ratios(points, self.table(positions))[1].sum(axis=0)

    def sharpened(self, points: Points, positions: np.ndarray) -> tuple[Self, np.ndarray]:
        """With the dominance that suits `points` at the best of `positions`; and its `totals`."""
        table = self.table(positions)
        models = [replace(self, dominance=1 - (1 - self.dominance) / k) for k in PURER]
        totals = np.array([model.frame_ratios(points, table)[1].sum(axis=0) for model in models])
        best = totals.max(axis=1).argmax()
        return models[best], totals[best]

    def coherences(self, points: Points, position: np.ndarray) -> np.ndarray:
        """The share `(points,)` of each point that a source at `position` `(3,)` explains."""
        vectors = self.vectors(position[None], np.complex64)[points.bins, :, 0]
        return np.abs(np.vecdot(vectors, points.vectors)) ** 2

    def evidence(
        self, points: Points, table: np.ndarray, frames: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """The positive `ratios` `(frames, bins)` in `frames`, each for its column of `table`."""
        points = points.only(np.isin(points.frames, frames))
        rows = np.searchsorted(frames, points.frames)
        vectors = table[points.bins, :, :, columns[rows]] @ [1, 1j]
        evidence = np.zeros((len(frames), len(table)))
        evidence[rows, points.bins] = self._ratios(np.abs(np.vecdot(vectors, points.vectors)) ** 2)
        return evidence.clip(0)

    def _ratios(self, coherence: np.ndarray) -> np.ndarray:
        mics = len(self.steering.mics)
        return np.log1p(-self.dominance) - mics * np.log1p(-self.dominance * coherence)

    def frame_ratios(self, points: Points, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The frames that hold points, and the sum of `ratios` `(frames, n)` over each."""
        frames, rows, counts = np.unique(points.frames, return_inverse=True, return_counts=True)
        products = np.ones((len(frames), table.shape[-1]))
        vectors = np.ascontiguousarray(points.vectors, np.complex64)
        _multiply_misfits(vectors, points.bins, rows, table, np.float32(self.dominance), products)
        ratios = -vectors.shape[1] * np.log(products, out=products).astype(np.float32)
        return frames, ratios + (counts * np.log1p(-self.dominance)).astype(np.float32)[:, None]


@kernel
def _multiply_misfits(
    vectors: np.ndarray,
    bins: np.ndarray,
    rows: np.ndarray,
    table: np.ndarray,
    dominance: float,
    products: np.ndarray,
) -> None:
    """Multiply each point's row of `products` by `1 - dominance · |aᴴ x|²`, to save logarithms."""
    count = table.shape[-1]
    real, imag = np.empty(count, np.float32), np.empty(count, np.float32)
    for point in range(len(bins)):
        real[:], imag[:] = 0, 0
        for mic in range(vectors.shape[1]):
            x, y = vectors[point, mic].real, vectors[point, mic].imag
            cosines, sines = table[bins[point], mic, 0], table[bins[point], mic, 1]
            for n in range(count):
                real[n] += cosines[n] * x + sines[n] * y
                imag[n] += cosines[n] * y - sines[n] * x
        row = products[rows[point]]
        for n in range(count):
            row[n] *= np.float32(1) - dominance * (real[n] * real[n] + imag[n] * imag[n])
