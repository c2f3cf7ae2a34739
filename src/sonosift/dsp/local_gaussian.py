"""The local Gaussian model: a multichannel Wiener filter for every time-frequency point.

A point `x` has the covariance `Σ = Σ_k v_k R_k`, with a shape `R_k` for each class and bin, and a
power `v_k` for each class and point. Shapes have full rank, so classes may outnumber microphones.
"""

import numpy as np
from scipy.ndimage import correlate1d

from sonosift.compiled import kernel
from sonosift.dsp import hermitian
from sonosift.dsp.hermitian import (
    LANES,
    invert,
    load_rows,
    load_vectors,
    outer_products,
    store_rows,
)

LOADING = 1e-4  # of a shape's mean power: keeps `Σ` invertible in single precision
LEAST_POWER = 1e-10  # does the same in digital silence
# One point says little of a power, so the bins beside it count too.
NEIGHBOURS = (1.0, 2.0, 1.0)


def wiener_images(
    spectra: np.ndarray, shapes: np.ndarray, powers: np.ndarray, output: np.ndarray, rounds: int = 0
) -> np.ndarray:
    """Each class's part `v_k R_k Σ⁻¹ x` of one channel. The parts add up to that channel.

    Parameters
    ----------
    spectra : ndarray, (bins, mics, frames)
        Complex, and about 1 in size.
    shapes : ndarray, (bins, classes, mics²)
        `R_k`, as by `hermitian.packed`.
    powers : ndarray, (bins, classes, frames)
        `v_k` to start from, for shapes of trace 1.
    output : ndarray, (bins, mics)
        The wanted channel is `output @ x`.
    rounds : int
        Fixed-point updates `v_k ← v_k · yᴴ R_k y / tr(Σ⁻¹ R_k)`, with `y = Σ⁻¹ x`. They use no
        other frame.

    Returns
    -------
    ndarray, (bins, classes, frames)

    References
    ----------
    Duong, Vincent and Gribonval, "Under-determined reverberant audio source separation using a
    full-rank spatial covariance model", IEEE TASLP 18(7), 2010.
    """
    spectra, real = np.ascontiguousarray(spectra), spectra.real.dtype
    shapes = hermitian.normalised(np.ascontiguousarray(shapes, real), LOADING)
    doubled = shapes * hermitian.multiplicities(spectra.shape[1], real)
    solved, (heard, expected) = np.empty_like(spectra), np.empty((2, *powers.shape), real)
    for left in reversed(range(rounds + 1)):
        powers = np.add(powers, LEAST_POWER, dtype=real, order="C")
        _solve(spectra, shapes, doubled, powers, solved, heard, expected, left > 0)
        if left:
            # `expected` is the number of dimensions that a class holds at a point.
            pooled = correlate1d(powers * heard, NEIGHBOURS, axis=0)
            powers = pooled / correlate1d(expected, NEIGHBOURS, axis=0)
    rows = output[:, None, None].astype(spectra.dtype) @ hermitian.unpacked(shapes)
    return powers * (rows[:, :, 0] @ solved)


@kernel
def _solve(
    spectra: np.ndarray,
    shapes: np.ndarray,
    doubled: np.ndarray,
    powers: np.ndarray,
    solved: np.ndarray,
    heard: np.ndarray,
    expected: np.ndarray,
    update: bool,
) -> None:
    """Fill `heard = v yᴴ R y` and `expected = v tr(Σ⁻¹ R)` for an `update`, else `solved = y`."""
    (bins, mics, frames), classes, real = spectra.shape, shapes.shape[1], shapes.dtype
    x, y = np.empty((2, mics, LANES), real), np.empty((2, mics, LANES), real)
    matrices, products = np.empty((mics, mics, LANES), real), np.empty((mics, mics, LANES), real)
    tile, traces = np.empty((classes, LANES), real), np.empty((classes, LANES), real)
    pivots = np.empty((mics, LANES), real)
    for f in range(bins):
        for start in range(0, frames, LANES):
            load_vectors(spectra[f], start, x)
            load_rows(powers[f], start, tile)
            np.dot(shapes[f].T, tile, matrices.reshape(-1, LANES))
            invert(matrices, pivots)
            _negated_product(matrices, x, y)
            if not update:
                for m in range(mics):
                    row = solved[f, m, start:]
                    for t in range(min(LANES, len(row))):
                        row[t] = complex(y[0, m, t], y[1, m, t])
                continue
            outer_products(y, products)
            for sign, factors, result in ((1, products, heard), (-1, matrices, expected)):
                np.dot(doubled[f], factors.reshape(-1, LANES), traces)
                for k in range(classes):
                    for t in range(LANES):
                        value = np.float32(sign) * traces[k, t] * tile[k, t]
                        traces[k, t] = max(value, np.float32(1e-20))
                store_rows(traces, start, result[f])


@kernel
def _negated_product(matrices: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    """`y = -A x`, for packed `A` and vectors as by `load_vectors`."""
    y[:] = 0
    for i in range(len(matrices)):
        for j in range(len(matrices)):
            low, high, sign = max(i, j), min(i, j), np.float32(np.sign(i - j))
            for t in range(LANES):
                real, imag = matrices[low, high, t], sign * matrices[high, low, t]
                y[0, i, t] -= real * x[0, j, t] - imag * x[1, j, t]
                y[1, i, t] -= real * x[1, j, t] + imag * x[0, j, t]
