"""Spatial filters, one for each bin: `y = wᴴ x`.

Covariances are `(bins, channels, channels)`, steering vectors and weights `(bins, channels)`.
Leading axes broadcast. Every inverse is loaded, so silent or duplicated channels are harmless.
"""

import numpy as np

from sonosift.dsp.covariance import adjoint, diagonal, loaded

LOADING = 1e-6  # of the mean power: just above the rounding of single-precision covariances
TINY = 1e-150  # keeps 0 / 0 at 0


def _solve(matrices: np.ndarray, right: np.ndarray, loading: float) -> np.ndarray:
    return np.linalg.solve(loaded(matrices.astype(complex), loading), right)


def mvdr(noise: np.ndarray, steering: np.ndarray, loading: float = LOADING) -> np.ndarray:
    """`w = N⁻¹ g / (gᴴ N⁻¹ g)`: the least noise with the talker's RTF `g` undistorted."""
    weights = _solve(noise, steering[..., None], loading)[..., 0]
    return weights / (np.vecdot(steering, weights).real[..., None] + TINY)


def mpdr(mixture: np.ndarray, steering: np.ndarray, loading: float = LOADING) -> np.ndarray:
    """`w = R⁻¹ g / (gᴴ R⁻¹ g)`: the least output power, which needs no noise covariance."""
    return mvdr(mixture, steering, loading)


def covariance_mvdr(
    talker: np.ndarray, noise: np.ndarray, reference: int, loading: float = LOADING
) -> np.ndarray:
    """`w = N⁻¹ S e / tr(N⁻¹ S)`: MVDR from the talker's covariance `S`, with no steering vector."""
    ratio = _solve(noise, talker, loading)
    return ratio[..., reference] / (diagonal(ratio).sum(axis=-1, keepdims=True) + TINY)


def lcmv(
    noise: np.ndarray, constraints: np.ndarray, responses: np.ndarray, loading: float = LOADING
) -> np.ndarray:
    """`w = N⁻¹ C (Cᴴ N⁻¹ C)⁻¹ f`: the least noise with `Cᴴ w = f`.

    `constraints` `C` is `(bins, channels, count)` and `responses` `f` is `(..., count)`.
    """
    whitened = _solve(noise, constraints, loading)
    gains = _solve(adjoint(constraints) @ whitened, np.asarray(responses)[..., None], loading)
    return (whitened @ gains)[..., 0]


def wiener(
    talker: np.ndarray, mixture: np.ndarray, reference: int, loading: float = LOADING
) -> np.ndarray:
    """`w = R⁻¹ S e`: the least mean square error in the talker's image at `reference`."""
    return _solve(mixture, talker[..., reference, None], loading)[..., 0]


def blocking_matrix(steering: np.ndarray, reference: int) -> np.ndarray:
    """`B` `(bins, channels, channels - 1)` with `Bᴴ x = x_m - g_m x_reference`, so `Bᴴ g = 0`.

    `steering` is an RTF, equal to 1 at `reference`.
    """
    channels = steering.shape[-1]
    matrix = np.broadcast_to(np.eye(channels, dtype=steering.dtype), (*steering.shape, channels))
    matrix = matrix.copy()
    matrix[..., reference, :] -= steering.conj()
    return np.delete(matrix, reference, axis=-1)


def noise_reference(
    mixture: np.ndarray, steering: np.ndarray, reference: int, loading: float = LOADING
) -> np.ndarray:
    """`w = B (Bᴴ R B)⁻¹ Bᴴ R e`: the blocked channels, fitted to the noise at `reference`."""
    blocking = blocking_matrix(steering, reference)
    # Loaded before it is blocked: of a lone talker, blocking leaves nothing but rounding.
    blocked = adjoint(blocking) @ loaded(mixture.astype(complex), loading)
    return (blocking @ np.linalg.solve(blocked @ blocking, blocked[..., reference, None]))[..., 0]


def apply_weights(weights: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """`wᴴ x` `(bins, outputs, frames)`, for `weights` `(bins, channels[, outputs])`."""
    return adjoint(np.atleast_3d(weights)).astype(spectra.dtype) @ spectra
