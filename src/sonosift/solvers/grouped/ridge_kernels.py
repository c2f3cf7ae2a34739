"""Ridge solves of many bins at once, a bin to a lane, so that small matrices fill the registers."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from sonosift.compiled import kernel
from sonosift.solvers.lanes import (
    NARROW,
    as_lanes,
    conjugate,
    filled,
    if_above,
    power,
    real,
    root,
    widened,
)

ROWS = 4  # that `_products` takes at a time; matrices have this many to spare
CHUNK = 40  # atoms: so many entries of those rows stay in the first cache


@kernel
def measure_atoms(
    packed_atoms: np.ndarray,
    active: np.ndarray,
    packed_deviations: np.ndarray,
    packed_data: np.ndarray,
    packed_noise: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    packed_powers: np.ndarray,
) -> None:
    """Add `‖aᴴ Σ⁻¹ Y‖²` of the `active` atoms to their `powers`, with `Σ = D Γ Dᴴ + noise·I`.

    Lanes aside, the atoms are `(blocks, mics, n)` in single precision, the data are
    `(blocks, mics, rank)` and the noise is `(blocks,)`. `deviations`, the roots of `Γ`, run along
    `active`, and `powers` is `(blocks, active)`.
    `scratch` is `(mics + rank + ROWS, ≥ mics)`, `(mics + ROWS, CHUNK)` and `(CHUNK, ≥ mics)`.
    """
    atoms = as_lanes(packed_atoms, NARROW)
    deviations, powers = as_lanes(packed_deviations, atoms), as_lanes(packed_powers, atoms)
    data, noise = as_lanes(packed_data, atoms), as_lanes(packed_noise, atoms)
    matrix, columns = as_lanes(scratch[0], atoms), as_lanes(scratch[1], atoms)
    rows = as_lanes(scratch[2], atoms)
    (blocks, mics, rank), zero = data.shape, filled(matrix[0, 0], 0)
    for m in range(mics, len(columns)):
        for k in range(CHUNK):
            columns[m, k] = zero
    for block in range(blocks):
        # The lower triangle of the conjugate of `D Γ Dᴴ`, and below it `Yᵀ`.
        for i in range(len(matrix)):
            for j in range(mics):
                matrix[i, j] = zero
        for start in range(0, len(active), CHUNK):
            count = min(CHUNK, len(active) - start)
            for m in range(mics):
                for k in range(count):
                    entry = widened(zero, atoms[block, m, active[start + k]])
                    columns[m, k] = conjugate(entry) * deviations[start + k]
            for i in range(0, mics, ROWS):
                for j in range(min(i + ROWS, mics)):
                    sums = _products(columns, i, columns, j, 0, count)
                    for r in range(ROWS):
                        matrix[i + r, j] += sums[r]
        for f in range(rank):
            for m in range(mics):
                matrix[mics + f, m] = data[block, m, f]
        _solve_rows(matrix, mics, rank, noise[block])
        for start in range(0, len(active), CHUNK):
            count = min(CHUNK, len(active) - start)
            for m in range(mics):
                for k in range(count):
                    rows[k, m] = widened(zero, atoms[block, m, active[start + k]])
            for f in range(mics, mics + rank, ROWS):
                for k in range(count):
                    a, b, c, d = _products(matrix, f, rows, k, 0, mics)
                    powers[block, start + k] += power(a) + power(b) + power(c) + power(d)


@register_jitable(fastmath=True, error_model="numpy")
def _solve_rows(matrix: np.ndarray, size: int, count: int, noise: Any) -> None:
    """With `C` in the first `size` rows' lower triangle, divide `count` more by `C + noise·I`."""
    for j in range(size):
        # Cholesky's column j, which for the rows below `C` is forward substitution.
        for i in range(j, size + count, ROWS):
            sums = _products(matrix, i, matrix, j, 0, j)
            for r in range(ROWS):
                matrix[i + r, j] -= sums[r]
        pivot = real(matrix[j, j])
        scale = 1 / root(if_above(pivot, 0, pivot, 0) + noise)
        for i in range(j + 1, size + count):
            matrix[i, j] *= scale
        matrix[j, j] = filled(matrix[j, j], 1) * scale
    for j in range(size - 1, -1, -1):
        for i in range(j + 1, size):
            matrix[j, i] = conjugate(matrix[i, j])
        scale = real(matrix[j, j])
        for i in range(size, size + count, ROWS):
            sums = _products(matrix, i, matrix, j, j + 1, size)
            for r in range(ROWS):
                matrix[i + r, j] = (matrix[i + r, j] - sums[r]) * scale


@register_jitable(fastmath=True, forceinline=True)
def _products(left: np.ndarray, i: int, right: np.ndarray, j: int, start: int, stop: int) -> Any:
    """`Σ left[i + r, k] · conj(right[j, k])` over `start ≤ k < stop`, for four rows `r`."""
    a = b = c = d = filled(left[0, 0], 0)
    for k in range(np.uint64(start), np.uint64(stop)):
        factor = conjugate(right[j, k])
        a += left[i, k] * factor
        b += left[i + 1, k] * factor
        c += left[i + 2, k] * factor
        d += left[i + 3, k] * factor
    return a, b, c, d
