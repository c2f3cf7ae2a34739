"""Least squares on cross-spectra: incoherent monopoles against a matrix, off its diagonal."""

import numpy as np
import scipy

from sonosift.dsp.covariance import adjoint, loaded
from sonosift.field.mapping.beamforming import beam_outputs, off_diagonal

TINY = np.finfo(float).tiny


def frobenius(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each bin's inner product `(bins,)` of two stacks of Hermitian matrices."""
    return np.vecdot(first.reshape(len(first), -1), second.reshape(len(second), -1)).real


def covariance(vectors: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """`Σ q a aᴴ` off the diagonal, for `vectors` `(bins, mics, n)` and `powers` `(..., n)`."""
    return off_diagonal((vectors * powers.astype(vectors.real.dtype)) @ adjoint(vectors))


def gram(vectors: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
    """The inner products `(bins, n, n)` among each vector's `a aᴴ`, then `matrices`."""
    count, power = vectors.shape[2], np.abs(vectors) ** 2
    products = np.empty((len(vectors), *[count + len(matrices)] * 2))
    overlap = adjoint(vectors) @ vectors
    products[:, :count, :count] = overlap.real**2 + overlap.imag**2 - power.swapaxes(1, 2) @ power
    for index, matrix in enumerate(matrices, count):
        products[:, index] = products[:, :, index] = correlations(matrix, vectors, matrices)
    return products


def correlations(csm: np.ndarray, vectors: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
    """The inner products `(bins, n)` of `csm` with the terms of `gram`."""
    return np.column_stack([beam_outputs(csm, vectors), *(frobenius(m, csm) for m in matrices)])


def nonnegative(products: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The `q ≥ 0` that minimises `qᵀ G q - 2 bᵀ q`, for `G` `(n, n)` and `b` `(n,)`."""
    if not len(target):
        return target
    norms = np.sqrt(np.diag(products).clip(TINY))
    values, vectors = np.linalg.eigh(products / norms / norms[:, None])
    roots = np.sqrt(values.clip(0) + 1e-6)  # single precision leaves as much
    powers = scipy.optimize.nnls(
        roots[:, None] * vectors.T, (target / norms) @ vectors / roots, maxiter=30 * len(target)
    )[0]
    return powers / norms


def incoherent(csm: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """`C - C A (Aᴴ C A)⁻¹ Aᴴ C`: the part of `C` that is incoherent with the beams to `A`."""
    if not vectors.shape[2]:
        return csm
    cross = csm @ vectors
    beams = loaded(adjoint(vectors) @ cross, max(1e-9, 10 * np.finfo(cross.dtype).eps))
    return csm - cross @ (np.linalg.inv(beams) @ adjoint(cross))


def remainder(csm: np.ndarray, ambient: np.ndarray, known: np.ndarray) -> np.ndarray:
    """What neither the `known` vectors nor the `ambient` field account for, off the diagonal."""
    measured, expected = (off_diagonal(incoherent(matrices, known)) for matrices in (csm, ambient))
    energy = frobenius(expected, expected)
    expected *= (frobenius(expected, measured) / energy.clip(np.finfo(energy.dtype).tiny))[
        :, None, None
    ]
    return measured - expected
