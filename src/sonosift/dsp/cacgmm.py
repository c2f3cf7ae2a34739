"""The complex angular central Gaussian mixture model (cACGMM): who dominates each point.

The direction `z = x / ‖x‖` of a time-frequency point of class `k` has the density
`p(z | B_k) ∝ 1 / (det B_k · (zᴴ B_k⁻¹ z)^mics)`, whatever the point's loudness.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from sonosift.dsp.covariance import TINY, covariance, diagonal, inverse_root, unit_trace

LOADING = 1e-4  # of the mean power: a class of rank one still has a density
LEAST_WEIGHT = 0.02  # lets a class return to a frame that it has lost in an earlier round
LOWEST_LOG_ODDS = -30.0  # keeps posteriors above the denormal numbers, which are slow


def directions_of(vectors: np.ndarray) -> np.ndarray:
    """`vectors` `(bins, mics, n)`, each scaled to norm 1. Silence stays 0."""
    return vectors * (squared_norms(vectors)[:, None] + TINY) ** -0.5


def squared_norms(vectors: np.ndarray) -> np.ndarray:
    """`‖x‖²` `(bins, n)` of complex `vectors` `(bins, mics, n)`."""
    # Real and imaginary parts side by side need no temporary of the vectors' size.
    parts = np.ascontiguousarray(vectors).view(vectors.real.dtype)
    sums = np.einsum("fmn,fmn->fn", parts, parts)
    return sums[:, ::2] + sums[:, 1::2]


def posteriors(
    directions: np.ndarray,
    shapes: Sequence[np.ndarray] | np.ndarray,
    rounds: int = 1,
    prior_counts: Sequence[float] | float = 0.0,
    shared_bins: int | None = None,
) -> np.ndarray:
    """Each class's probability at each time-frequency point, by expectation maximisation.

    Parameters
    ----------
    directions : ndarray, (bins, mics, frames)
        From `directions_of`.
    shapes : sequence of ndarray, (classes, bins, mics, mics)
        The matrices `B_k` to start from, of trace 1. They also fix the classes' order in all bins.
    rounds : int
        Expectation steps. With 1, the shapes are used as given, and the classes weigh the same.
    prior_counts : float or sequence of float, (classes,)
        How many frames each given shape counts for when it is learned again.
    shared_bins : int, optional
        The classes' weights follow time, and are shared by so many neighbouring bins; by default,
        by all.

    Returns
    -------
    ndarray, (classes, bins, frames)
        They add up to 1 over the classes. The mean over bins is a class's activity.

    References
    ----------
    Ito, Araki and Nakatani, "Complex angular central Gaussian mixture model for directional
    statistics in mask-based microphone array signal processing", EUSIPCO 2016.
    """
    counts = np.broadcast_to(prior_counts, len(shapes)).tolist()
    posterior, forms = _expectation(directions, shapes, 1.0)
    for _ in range(rounds - 1):
        learned = [
            _learned_shape(directions, *of_class)
            for of_class in zip(posterior, forms, shapes, counts, strict=True)
        ]
        posterior, forms = _expectation(directions, learned, _weights(posterior, shared_bins))
    return posterior


def _expectation(
    directions: np.ndarray, shapes: Sequence[np.ndarray] | np.ndarray, weights: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """The posteriors and the quadratic forms `zᴴ B⁻¹ z`, both `(classes, bins, frames)`."""
    bins, mics, frames = directions.shape
    forms = np.empty((len(shapes), bins, frames), directions.real.dtype)
    log_density = np.empty_like(forms)
    for k, shape in enumerate(shapes):
        whitener = inverse_root(shape, LOADING)
        # Sound has a form of 1 or more. The small term only serves digital silence.
        forms[k] = squared_norms(whitener.astype(directions.dtype) @ directions) + 1e-9
        log_determinant = -2 * np.log(diagonal(whitener)).sum(axis=1, keepdims=True)
        log_density[k] = -mics * np.log(forms[k]) - log_determinant.astype(forms.dtype)
    log_density -= log_density.max(axis=0)
    joint = weights * np.exp(log_density.clip(LOWEST_LOG_ODDS))
    return joint / joint.sum(axis=0), forms


def _weights(posterior: np.ndarray, shared_bins: int | None) -> np.ndarray:
    if shared_bins is None:
        shares = posterior.mean(axis=1, keepdims=True)
    else:
        shares = uniform_filter1d(posterior, shared_bins, axis=1)
    return shares.clip(LEAST_WEIGHT, 1 - LEAST_WEIGHT)


def _learned_shape(
    directions: np.ndarray,
    posterior: np.ndarray,
    form: np.ndarray,
    start: np.ndarray,
    prior_count: float,
) -> np.ndarray:
    """`B ∝ Σ_t γ z zᴴ / (zᴴ B⁻¹ z)`, shrunk towards the shape that it started from."""
    count = posterior.sum(axis=1)[:, None, None]
    measured = unit_trace(covariance(directions, posterior / form))
    return (count * measured + prior_count * start) / (count + prior_count)
