"""Sources that each reach the microphones along one vector a bin, as they do without a room.

References
----------
N. Ono, "Stable and fast update rules for independent vector analysis based on auxiliary function
technique", WASPAA 2011.
"""

import numpy as np
import scipy

from sonosift.compiled import kernel
from sonosift.dsp.covariance import TINY, adjoint, covariance, diagonal, loaded

NULL_LOADING = 0.02  # of the first beams: with more, neighbours start as one source
STAGES, ROUNDS = 6, 3  # between two stages, each bin's sources are put in order
SHARED_BINS = 384  # over which a source's loudness goes up and down together
SILENCE = 3e-3  # of a signal's mean power: quieter frames count no more than this one
NEIGHBOURS, SORTINGS = 10, 3  # bins on each side that a bin's order follows; passes
UNLIKE = 0.01  # of a vector's power: no two estimates agree better
WIENER_ROUNDS = 3
HEADROOM = 4.0  # times the mixture: two sources may cancel at a point, but seldom by more
LEAST_SNR = 0.05  # keeps a power off zero, from which it could not return
SMOOTHING = (0.25, 0.5, 0.25)  # over bins and frames: one point says little of a power


def independent_vectors(spectra: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The vectors along which `spectra` hold independent sources, from rough ones.

    Parameters
    ----------
    spectra : ndarray, (bins, mics, frames)
        About 1 in size, of sources whose loudness changes.
    vectors : ndarray, (bins, mics, sources)
        With fewer sources than microphones.

    Returns
    -------
    ndarray, (bins, mics, sources)
        Of unit norm, in the same order.
    """
    count, rough = vectors.shape[2], _unit(vectors)
    powers, axes = np.linalg.eigh(loaded(covariance(spectra), 1e-6))
    sizes, axes = np.sqrt(powers[:, None, -count:] + TINY), axes[..., -count:]
    white, back = adjoint(axes / sizes) @ spectra, axes * sizes
    beams = np.linalg.solve(loaded(adjoint(rough) @ rough, NULL_LOADING), adjoint(rough))
    demixing = (beams @ back).astype(white.dtype)
    power = _power(demixing @ white)
    power *= (power**2 / (np.sum(power**2, axis=1, keepdims=True) + TINY)) ** 2
    for stage in range(STAGES):
        for _ in range(ROUNDS):
            _project(demixing, white, power)
            mixing = back @ np.linalg.inv(demixing)
            power = _power(demixing @ white) * _power(mixing).sum(axis=1)[..., None]
        if stage < STAGES - 1:
            order = np.arange(len(white))[:, None], _order(mixing, rough)
            demixing, power = demixing[order], power[order]
    return _unit(mixing)


def pointwise_wiener(signals: np.ndarray, noise: np.ndarray, total: np.ndarray) -> np.ndarray:
    """`V (V + C)⁻¹ y`, with powers `V` that follow each instant and bin.

    Parameters
    ----------
    signals : ndarray, (bins, sources, frames)
        `y`: each source without the others, but with noise.
    noise : ndarray, (bins, sources, sources)
        `C`, that noise's covariance. It is large where sources are hard to tell apart.
    total : ndarray, (bins, frames)
        The power of their mixture. A source that seems far louder only cancels another's error.

    Returns
    -------
    ndarray, (bins, sources, frames)
    """
    scale = np.sqrt(diagonal(noise).mean(axis=1))[:, None, None]
    signals, noise = np.ascontiguousarray(signals / scale, np.complex64), noise / scale**2
    least = (LEAST_SNR / diagonal(np.linalg.inv(noise)))[..., None].astype(np.float32)
    estimates, most = signals.copy(), (HEADROOM * total[:, None] / scale**2).astype(np.float32)
    for _ in range(WIENER_ROUNDS):
        powers = scipy.ndimage.correlate1d(np.minimum(_power(estimates), most), SMOOTHING, axis=0)
        powers = scipy.ndimage.correlate1d(powers, SMOOTHING, axis=2) + least
        _shrink(signals, powers, noise.astype(complex), estimates)
    return estimates * scale.astype(np.float32)


def _project(demixing: np.ndarray, white: np.ndarray, power: np.ndarray) -> None:
    """One round in place: each row becomes quietest where its source's `power` is low."""
    shared = scipy.ndimage.uniform_filter1d(power, SHARED_BINS, axis=0).clip(0)
    weights = ((_relative(shared) + SILENCE) * (_relative(power) + SILENCE)) ** -0.5
    for k in range(demixing.shape[1]):
        weighted = loaded(covariance(white, weights[:, k]), 1e-5) + TINY * np.eye(len(power[0]))
        row = np.linalg.solve(weighted, np.linalg.inv(demixing)[..., k, None])
        demixing[:, k] = _unit(row)[..., 0].conj()


def _order(mixing: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """The columns `(bins, sources)` of `mixing` most like the `rough` ones and the bins beside."""

    def unlikeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.log(1 + UNLIKE - _power(adjoint(first) @ second).clip(0, 1))

    sizes, units = np.linalg.norm(mixing, axis=1) + TINY, _unit(mixing)
    bins, shifts = np.arange(len(units)), np.setdiff1d(np.arange(-NEIGHBOURS, NEIGHBOURS + 1), 0)
    beside = (bins + shifts[:, None]).clip(0, len(bins) - 1)
    pairs = np.array([unlikeness(units[others], units) for others in beside])
    taper = (1 - np.abs(shifts) / (NEIGHBOURS + 1))[:, None, None]
    order = np.tile(np.arange(units.shape[2]), (len(bins), 1))
    for _ in range(SORTINGS):
        weights = taper * sizes[beside[..., None], order[beside]]
        costs = np.take_along_axis(pairs, order[beside][..., None], axis=2) * weights[..., None]
        costs = costs.sum(axis=0) / weights.sum(axis=0)[..., None] + unlikeness(rough, units)
        order = np.array(
            [scipy.optimize.linear_sum_assignment(c)[1] for c in costs * sizes[:, None]]
        )
    return order


def _power(values: np.ndarray) -> np.ndarray:
    return values.real**2 + values.imag**2


def _relative(power: np.ndarray) -> np.ndarray:
    return power / (power.mean(axis=2, keepdims=True) + TINY)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + TINY)


@kernel
def _shrink(signals: np.ndarray, powers: np.ndarray, noise: np.ndarray, out: np.ndarray) -> None:
    """`out = V (V + C)⁻¹ y` at every point, by elimination."""
    bins, count, frames = signals.shape
    system = np.empty((count, count + 1), np.complex128)
    for f in range(bins):
        for t in range(frames):
            for i in range(count):
                for j in range(count):
                    system[i, j] = noise[f, i, j]
                system[i, i] += powers[f, i, t]
                system[i, count] = signals[f, i, t]
            for i in range(count):
                pivot = 1 / system[i, i].real
                for row in range(count):
                    if row != i:
                        factor = system[row, i] * pivot
                        for j in range(i + 1, count + 1):
                            system[row, j] -= factor * system[i, j]
            for i in range(count):
                out[f, i, t] = system[i, count] * (powers[f, i, t] / system[i, i].real)
