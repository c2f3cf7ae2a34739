"""How far an emitter stands out, and how alike two emitters are."""

import numpy as np

from sonosift.dsp.covariance import adjoint, diagonal, loaded
from sonosift.field.likelihood.fit import Fit

DEAD_ZONE = 1e-4  # of a bin's power: so small a part may be the model's own error
LEAST_SPREAD = 0.1  # of what chance leaves: keeps noise-free data from dividing by nothing
MOST_MISFIT = 6.0  # as in a live room; a larger one is a source that is still missing
LAGS_A_CYCLE = 4  # of the highest frequency: a peak between two lags loses under a tenth
MOST_LAGS = 4096


def detection_statistic(
    fit: Fit, parameters: np.ndarray | None = None, share: np.ndarray | float = 1.0
) -> np.ndarray:
    """`-log` of the chance that the residual mimics each emitter, or each of `parameters`.

    The power that a bin holds in the emitter's direction, or that `share` of it, is compared with
    the residual's measured spread, so a wrong model raises the bar. By Chernoff's bound, the mean
    of `n` such exponential values exceeds `m` with a chance under `exp(-n (m - log(1 + m)))`. The
    best run of 1, 3, 9, ... or all bins counts, so a tone does as well as a voice.
    """
    expected, measured = fit.leave_one_out() if parameters is None else fit.probe(parameters)
    expected = np.maximum(expected, 1e-12)
    spread = np.maximum(fit.residual.spread, LEAST_SPREAD / np.sqrt(fit.bins.snapshots))
    scores = share * measured / expected - 1
    scores /= spread[:, None] + DEAD_ZONE * fit.bins.mics * expected
    totals = np.cumsum(np.vstack([np.zeros(scores.shape[1]), scores]), axis=0)
    # What the model misses, unlike noise, repeats from bin to bin.
    redundancy = max(fit.bins.redundancy, 1.5 * min(misfit(fit), MOST_MISFIT) - 1)
    best = np.zeros(scores.shape[1])
    for width in _run_lengths(len(scores)):
        mean = (totals[width:] - totals[:-width]).max(axis=0).clip(0) / width
        best = np.maximum(best, max(width / redundancy, 1) * (mean - np.log1p(mean)))
    return best


def _run_lengths(bins: int) -> list[int]:
    return [*(3**power for power in range(bins.bit_length()) if 3**power < bins), bins]


def misfit(fit: Fit) -> float:
    """The residual's size over what chance alone leaves."""
    spread = fit.residual.spread[~fit.bins.is_empty]
    return float(spread.sum() / max(len(spread), 1) * np.sqrt(fit.bins.snapshots))


def beam_overlaps(fit: Fit, emphasis: int = 1) -> np.ndarray:
    """`[j, k]`: the squared coherence of two steering vectors, over the bins where `j` sounds.

    Each bin counts by the power of `j` there, raised to `emphasis`.
    """
    rows, weights = fit.vectors.rows, fit.gamma**emphasis
    squares = np.abs(rows.conj() @ rows.swapaxes(1, 2)) ** 2
    return np.einsum("fjk,fj->jk", squares, weights) / (weights.sum(axis=0)[:, None] + 1e-30)


def signal_coherences(fit: Fit) -> np.ndarray:
    """`(bins, emitters, emitters)`: the complex coherence of the emitters' estimated signals."""
    power = diagonal(fit.outputs)
    return fit.unexpected_outputs / np.sqrt(np.abs(power[:, :, None] * power[:, None]) + 1e-60)


def clarity(fit: Fit) -> np.ndarray:
    """`(bins, emitters)`: the share of each estimated signal that is the emitter's own."""
    snr = fit.gamma * fit.leave_one_out()[0]
    return snr / (1 + snr)


def shared_sound(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """For each pair `[j, k]`, in the bins where `j` stands out and whatever their phases.

    Returns the squared coherence of their signals, and the power of `j` over that of `k` at 1 m.
    """
    weights = (fit.gamma * fit.leave_one_out()[0]) ** 2 + 1e-60
    weights /= weights.sum(axis=0)
    coherence = np.einsum("fj,fjk->jk", weights, np.abs(signal_coherences(fit)) ** 2)
    emitted = weights.T @ (fit.gamma / fit.vectors.norms**2) + 1e-60
    return coherence, np.diag(emitted)[:, None] / emitted


def company(fit: Fit) -> np.ndarray:
    """`[j, k]`: the `clarity` of `k` in the bins where `j` sounds."""
    return fit.gamma.T @ clarity(fit) / (fit.gamma.sum(axis=0)[:, None] + 1e-30)


def lagged_coherences(fit: Fit) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pair `[j, k]`, at the lag where their signals are most alike.

    Returns their coherence, its size in standard deviations of chance, and the seconds by which
    `j` is later.
    """
    count, weights = len(fit), clarity(fit)
    first, second = np.triu_indices(count, 1)
    weights = weights[:, first] * weights[:, second]
    terms = (weights * signal_coherences(fit)[:, first, second]).T.astype(np.complex64, order="C")
    lags, heights = _correlations(fit, terms)
    peaks = heights.max(axis=1)
    chance = np.sqrt(np.vecdot(terms, terms).real * fit.bins.redundancy / 2)
    coherence, deviations, delay = np.zeros((3, count, count))
    coherence[first, second] = peaks / (weights.sum(axis=0) + 1e-30)
    deviations[first, second] = peaks / (chance + 1e-30)
    delay[first, second] = lags[heights.argmax(axis=1)]
    return coherence + coherence.T, deviations + deviations.T, delay - delay.T


def _correlations(fit: Fit, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lags `τ` in seconds, within half a frame, and `|Σ_f term · exp(jωτ)|` `(pairs, lags)`."""
    omega = fit.bins.omega
    step = 2 * np.pi / omega[-1] / LAGS_A_CYCLE
    resolution = np.diff(fit.bins.measurement.frequencies).clip(1e-12 * omega[-1]).min()
    reach = min(int(0.45 / resolution / step), MOST_LAGS)
    lags = step * np.arange(-reach, reach + 1)
    # Positive and negative lags share their cosines and sines.
    phases = np.outer(omega.astype(np.float32), lags[reach:].astype(np.float32))
    parts = np.vstack([terms.real, terms.imag])
    real_cos, imag_cos = np.split(parts @ np.cos(phases), 2)
    real_sin, imag_sin = np.split(parts @ np.sin(phases), 2)
    later = np.hypot(real_cos - imag_sin, imag_cos + real_sin)
    earlier = np.hypot(real_cos + imag_sin, imag_cos - real_sin)
    return lags, np.hstack([earlier[:, :0:-1], later])


def predictable_shares(fit: Fit, predictors: np.ndarray) -> np.ndarray:
    """`(bins, predictors, emitters)`: the share of each signal that a marked emitter predicts."""
    cross = fit.unexpected_outputs[:, predictors]
    own = loaded(fit.outputs[:, predictors][:, :, predictors], 1e-6)
    predicted = (cross.conj() * np.linalg.solve(own, cross)).real
    return predicted / (diagonal(fit.outputs)[:, None] + 1e-60)


def best_multipole_weights(fit: Fit, vectors: np.ndarray) -> np.ndarray:
    """The real weights of `vectors` `(bins, terms, mics)` that take most of the residual."""
    expected, excess = (
        (vectors.conj() @ matrices @ vectors.swapaxes(1, 2)).real
        for matrices in (fit.residual.precision, fit.residual.excess)
    )
    scale = 1 / expected[:, 0, 0]
    expected, excess = np.tensordot(scale, expected, 1), np.tensordot(scale, excess, 1)
    # The array sees a narrow part of each pattern, so the terms are nearly dependent.
    expected += 0.01 * expected[0, 0] * np.eye(len(expected))
    whitener = np.linalg.inv(np.linalg.cholesky(expected))
    weights = np.linalg.eigh(whitener @ excess @ adjoint(whitener))[1][:, -1] @ whitener
    return weights / np.linalg.norm(weights)
