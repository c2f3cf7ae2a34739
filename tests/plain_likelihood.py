"""The sound field paper's equation 14 with dense matrices, and data drawn from its model."""

import numpy as np


def outer_sum(vectors, powers):
    """`Σ_k γ_k a_k a_kᴴ` from rows `(bins, k, mics)` and `(bins, k)`."""
    return np.einsum("fki,fk,fkj->fij", vectors, powers, vectors.conj())


def cost(covariance, csm):
    """`Σ_f log|Σ| + tr(Σ⁻¹ R)`."""
    fit = np.trace(np.linalg.solve(covariance, csm), axis1=1, axis2=2).real
    return np.sum(np.linalg.slogdet(covariance)[1] + fit)


def sample_csm(covariance, snapshots, rng):
    """The mean of `snapshots` outer products of complex Gaussian vectors."""
    white = rng.standard_normal((*covariance.shape[:2], snapshots, 2)) @ [1, 1j]
    spectra = np.linalg.cholesky(covariance) @ white
    return spectra @ spectra.conj().swapaxes(1, 2) / (2 * snapshots)


def quadratic(vectors, matrices):
    """`aᴴ C a`, `(bins, k)`."""
    return np.einsum("fki,fij,fkj->fk", vectors.conj(), matrices, vectors).real
