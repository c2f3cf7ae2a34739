"""Many small Hermitian matrices at once, for the loops over time-frequency points.

A packed matrix is real: the real part on and below the diagonal, and above it the imaginary part
of the mirrored entry. Then `xᴴ A x`, `tr(A B)` and `Σ w x xᴴ` are real matrix products. Kernels
hold `LANES` matrices with their index last, so that the processor works on many in one step.
"""

from math import isqrt

import numpy as np

from sonosift.compiled import kernel

LANES = 64  # of 8 microphones, they fit the fastest cache


def packed(matrices: np.ndarray) -> np.ndarray:
    """Hermitian `(..., mics, mics)` as real `(..., mics²)`."""
    mics = matrices.shape[-1]
    squares = np.where(np.tri(mics, dtype=bool), matrices.real, -matrices.imag)
    return squares.reshape(*matrices.shape[:-2], mics**2)


def unpacked(values: np.ndarray) -> np.ndarray:
    """The inverse of `packed`."""
    mics = isqrt(values.shape[-1])
    squares = values.reshape(*values.shape[:-1], mics, mics)
    upper = np.tril(squares, -1).swapaxes(-1, -2) - 1j * np.triu(squares, 1)
    return upper + upper.conj().swapaxes(-1, -2) + squares * np.eye(mics, dtype=squares.dtype)


def multiplicities(mics: int, dtype: np.dtype) -> np.ndarray:
    """`(mics²,)`, such that `tr(A B) = packed(A) @ (multiplicities * packed(B))`."""
    return (2 - np.eye(mics, dtype=dtype)).ravel()


def normalised(values: np.ndarray, loading: float = 0.0) -> np.ndarray:
    """Packed matrices at trace 1, plus `loading` times their mean power. Silence stays 0."""
    mics = isqrt(values.shape[-1])
    traces = values[..., :: mics + 1].sum(axis=-1, keepdims=True)
    scaled = values / (traces + np.finfo(values.dtype).tiny)
    scaled[..., :: mics + 1] += loading / mics
    return scaled


def weighted_sums(spectra: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Packed `Σ_t w x xᴴ` `(bins, classes, mics²)`, for `weights` `(bins, classes, frames)`."""
    sums = np.zeros((*weights.shape[:2], spectra.shape[1] ** 2), spectra.real.dtype)
    _add_sums(np.ascontiguousarray(spectra), np.ascontiguousarray(weights, sums.dtype), sums)
    return sums


@kernel
def _add_sums(spectra: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    bins, mics, frames = spectra.shape
    parts = np.empty((2, mics, LANES), sums.dtype)
    products = np.empty((mics, mics, LANES), sums.dtype)
    tile = np.empty((weights.shape[1], LANES), sums.dtype)
    for f in range(bins):
        for start in range(0, frames, LANES):
            load_vectors(spectra[f], start, parts)
            load_rows(weights[f], start, tile)
            outer_products(parts, products)
            add_products(tile, products, sums[f])


@kernel
def load_vectors(vectors: np.ndarray, start: int, parts: np.ndarray) -> None:
    """Columns from `start` as real and imaginary `parts` `(2, mics, LANES)`; 0 beyond the end."""
    count = min(LANES, vectors.shape[1] - start)
    for m in range(len(vectors)):
        row = vectors[m, start:]
        for t in range(count):
            parts[0, m, t], parts[1, m, t] = row[t].real, row[t].imag
        for t in range(count, LANES):
            parts[0, m, t] = parts[1, m, t] = 0


@kernel
def load_rows(rows: np.ndarray, start: int, tile: np.ndarray) -> None:
    """Columns from `start` into `tile` `(rows, LANES)`; 1 beyond the end."""
    count = min(LANES, rows.shape[1] - start)
    for k in range(len(rows)):
        row = rows[k, start:]
        for t in range(count):
            tile[k, t] = row[t]
        for t in range(count, LANES):
            tile[k, t] = 1


@kernel
def store_rows(tile: np.ndarray, start: int, rows: np.ndarray) -> None:
    """The inverse of `load_rows`."""
    for k in range(len(rows)):
        row = rows[k, start:]
        for t in range(min(LANES, len(row))):
            row[t] = tile[k, t]


@kernel
def outer_products(parts: np.ndarray, products: np.ndarray) -> None:
    """Packed `x xᴴ` `(mics, mics, LANES)`."""
    real, imag = parts[0], parts[1]
    for i in range(len(real)):
        for j in range(i + 1):
            for t in range(LANES):
                products[i, j, t] = real[i, t] * real[j, t] + imag[i, t] * imag[j, t]
        for j in range(i):
            for t in range(LANES):
                products[j, i, t] = imag[i, t] * real[j, t] - real[i, t] * imag[j, t]


@kernel
def add_products(weights: np.ndarray, products: np.ndarray, sums: np.ndarray) -> None:
    """Add the `products` of all lanes to `sums` `(classes, mics²)`, by `weights` of each class."""
    added = np.dot(weights, products.reshape(-1, LANES).T)
    for k in range(len(sums)):
        for n in range(sums.shape[1]):
            sums[k, n] += added[k, n]


@kernel
def invert(matrices: np.ndarray, pivots: np.ndarray) -> None:
    """Replace packed positive definite `(mics, mics, LANES)` by minus their inverses.

    This is the sweep operator. The `pivots` `(mics, LANES)` multiply to the determinants.
    """
    mics = len(matrices)
    column = np.empty((2, mics, LANES), matrices.dtype)
    scaled = np.empty((2, LANES), matrices.dtype)
    for p in range(mics):
        for t in range(LANES):
            pivots[p, t] = matrices[p, p, t]
            matrices[p, p, t] = np.float32(-1) / pivots[p, t]
        for i in range(mics):
            low, high, sign = max(i, p), min(i, p), np.float32(1 if i > p else -1)
            for t in range(LANES):
                column[0, i, t] = matrices[low, high, t]
                column[1, i, t] = sign * matrices[high, low, t]
        for i in range(mics):
            if i == p:
                continue
            for t in range(LANES):
                scaled[0, t] = -column[0, i, t] * matrices[p, p, t]
                scaled[1, t] = -column[1, i, t] * matrices[p, p, t]
            for j in range(i + 1):
                if j == p:
                    continue
                for t in range(LANES):
                    matrices[i, j, t] -= (
                        scaled[0, t] * column[0, j, t] + scaled[1, t] * column[1, j, t]
                    )
                if j < i:
                    for t in range(LANES):
                        matrices[j, i, t] -= (
                            scaled[1, t] * column[0, j, t] - scaled[0, t] * column[1, j, t]
                        )
            low, high, sign = max(i, p), min(i, p), np.float32(1 if i > p else -1)
            for t in range(LANES):
                matrices[low, high, t] = scaled[0, t]
            for t in range(LANES):
                matrices[high, low, t] = sign * scaled[1, t]


def inverses(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of packed positive definite matrices: the inverses, and the determinants' `mics`-th roots."""
    rows = np.ascontiguousarray(values.reshape(-1, values.shape[-1]))
    inverse, pivots = np.empty_like(rows), np.empty((isqrt(rows.shape[1]), len(rows)))
    _invert_rows(rows, inverse, pivots)
    roots = np.exp(np.log(pivots).mean(axis=0)).astype(values.dtype)
    return inverse.reshape(values.shape), roots.reshape(values.shape[:-1])


@kernel
def _invert_rows(rows: np.ndarray, inverse: np.ndarray, pivots: np.ndarray) -> None:
    mics = len(pivots)
    matrices, tile = np.empty((mics, mics, LANES)), np.empty((mics, LANES))
    flat = matrices.reshape(-1, LANES)
    for start in range(0, len(rows), LANES):
        for t in range(LANES):
            row = rows[min(start + t, len(rows) - 1)]
            for n in range(mics**2):
                flat[n, t] = row[n]
        invert(matrices, tile)
        store_rows(tile, start, pivots)
        for t in range(min(LANES, len(rows) - start)):
            for n in range(mics**2):
                inverse[start + t, n] = -flat[n, t]
