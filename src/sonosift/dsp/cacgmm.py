"""The complex angular central Gaussian mixture model (cACGMM): who dominates each point.

The direction `z = x / ‖x‖` of a time-frequency point of class `k` has the density
`p(z | B_k) ∝ 1 / (det B_k · (zᴴ B_k⁻¹ z)^mics)`, whatever the point's loudness.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from sonosift.compiled import kernel
from sonosift.dsp import hermitian
from sonosift.dsp.covariance import TINY
from sonosift.dsp.hermitian import (
    LANES,
    add_products,
    load_rows,
    load_vectors,
    outer_products,
    store_rows,
)
from sonosift.parallel import map_slices

LOADING = 1e-4  # of the mean power: a class of rank one still has a density
LEAST_WEIGHT = 0.02  # lets a class return to a frame that it has lost in an earlier round
LOWEST_ODDS = 1e-13  # keeps posteriors above the denormal numbers, which are slow
SILENT_FORM = 1e-15  # gives digital silence the same density in every class
SHAPE_VALUES = 2**17  # of the shapes that a thread works on at a time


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
    mixture = Mixture(directions, hermitian.packed(np.stack(list(shapes), axis=1)), prior_counts)
    posterior = mixture.step(np.ones((len(shapes), 1)), learn=rounds > 1)
    for left in reversed(range(rounds - 1)):
        if shared_bins is None:
            shares = posterior.mean(axis=0)
        else:
            shares = uniform_filter1d(posterior, shared_bins, axis=0)
        posterior = mixture.step(shares.clip(LEAST_WEIGHT, 1 - LEAST_WEIGHT), learn=left > 0)
    return posterior.swapaxes(0, 1)


class Mixture:
    """A cACGMM while it is fitted. The caller sets the classes' weights for each step.

    Parameters
    ----------
    spectra : ndarray, (bins, mics, frames)
        Complex, and about 1 in size; only their directions count.
    prior : ndarray, (bins, classes, mics²)
        The shapes `B_k` to start from, as by `hermitian.packed`, of trace 1.
    prior_counts : float or sequence of float, (classes,)
        How many frames each of those counts for when it is learned again.

    Attributes
    ----------
    shapes : ndarray, (bins, classes, mics²)
        As learned so far.
    """

    def __init__(
        self,
        spectra: np.ndarray,
        prior: np.ndarray,
        prior_counts: Sequence[float] | np.ndarray | float = 0.0,
    ) -> None:
        self._spectra, real = np.ascontiguousarray(spectra), spectra.real.dtype
        self._prior = np.ascontiguousarray(prior, real)
        self._prior_counts = np.reshape(prior_counts, (-1, 1)).astype(real)
        self.shapes = self._prior.copy()

    def step(self, weights: np.ndarray, learn: bool = True) -> np.ndarray:
        """The posteriors `(bins, classes, frames)`; with `learn`, the shapes then follow them.

        `weights` are the classes' positive prior odds, and broadcast to the posteriors. A shape
        becomes `Σ_t γ z zᴴ / (zᴴ B⁻¹ z)` at trace 1, shrunk towards its prior.
        """
        (bins, mics, frames), real = self._spectra.shape, self.shapes.dtype
        posterior = np.empty((bins, self.shapes.shape[1], frames), real)

        def work(part: slice) -> None:
            inverse, roots = hermitian.inverses(hermitian.normalised(self.shapes[part], LOADING))
            # At determinant 1, a density is a power of its quadratic form, and needs no logarithm.
            inverse *= roots[..., None] * hermitian.multiplicities(mics, real)
            posterior[part] = np.broadcast_to(weights, posterior.shape)[part]
            sums = np.zeros_like(inverse)
            _expectation(self._spectra[part], inverse, roots, posterior[part], sums, learn)
            if learn:
                counts = posterior[part].sum(axis=2, keepdims=True)
                self.shapes[part] = self.shrunk(sums, counts, part)

        filling_lanes = LANES // self.shapes.shape[1]
        map_slices(
            work, bins, max(SHAPE_VALUES // (self.shapes[0].size + frames), filling_lanes, 1)
        )
        return posterior

    def shrunk(self, sums: np.ndarray, counts: np.ndarray, bins: slice) -> np.ndarray:
        """The shapes of these `bins`, from packed `sums` over `counts` frames and the prior."""
        measured = counts * hermitian.normalised(sums)
        return hermitian.normalised(measured + self._prior_counts * self._prior[bins])


@kernel
def _expectation(
    spectra: np.ndarray,
    inverse: np.ndarray,
    roots: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    learn: bool,
) -> None:
    """Turn `weights` into posteriors and, with `learn`, add up the `sums` for the next shapes."""
    (bins, mics, frames), classes, real = spectra.shape, inverse.shape[1], inverse.dtype
    parts, products = np.empty((2, mics, LANES), real), np.empty((mics, mics, LANES), real)
    odds, forms = np.empty((classes, LANES), real), np.empty((classes, LANES), real)
    norms, least, total = np.empty(LANES, real), np.empty(LANES, real), np.empty(LANES, real)
    for f in range(bins):
        for start in range(0, frames, LANES):
            load_vectors(spectra[f], start, parts)
            load_rows(weights[f], start, odds)
            outer_products(parts, products)
            np.dot(inverse[f], products.reshape(-1, LANES), forms)
            norms[:], least[:], total[:] = 0, 1e30, 0
            for m in range(mics):
                for t in range(LANES):
                    norms[t] += products[m, m, t]
            for k in range(classes):
                bound = roots[f, k] * np.float32(0.5)  # only rounding takes a form below this
                for t in range(LANES):
                    forms[k, t] = max(forms[k, t], bound * norms[t]) + np.float32(SILENT_FORM)
                    least[t] = min(least[t], forms[k, t])
            for k in range(classes):
                for t in range(LANES):
                    norms[t] = least[t] / forms[k, t]
                for _ in range(mics):
                    for t in range(LANES):
                        odds[k, t] = max(odds[k, t] * norms[t], np.float32(LOWEST_ODDS))
                for t in range(LANES):
                    total[t] += odds[k, t]
            for k in range(classes):
                for t in range(LANES):
                    odds[k, t] /= total[t]
                    forms[k, t] = odds[k, t] / forms[k, t]
            store_rows(odds, start, weights[f])
            if learn:
                add_products(forms, products, sums[f])
