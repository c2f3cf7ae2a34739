"""EM, MacKay's rule and FOCUSS: each variance is replaced by a function of its coefficients."""

import numpy as np

from sonosift.solvers.grouped.model import Estimate, Model
from sonosift.solvers.grouped.newton import LEAST_NOISE, equal_variances

# A group that adds less than this share of the noise to every bin has no way back under FOCUSS.
NEGLIGIBLE = 1e-2
REVIVED = 8  # groups that only the bins outside a sample call for
SINGLE_RANGE = 1e-5  # noise over a bin's power, down to which single precision factors it


def fixed_points(
    model: Model, noise: np.ndarray, learn_noise: bool, tolerance: float, limit: int, em: bool
) -> Estimate:
    """Algorithm 1 if `em`, else MacKay's rule, until the variances change by under `tolerance`."""
    model = model.only(np.arange(model.groups))
    gamma, count = equal_variances(model), model.sizes * len(noise) * model.frames
    for iteration in range(1, limit + 1):
        whitening = model.whitening(gamma, noise)
        measured, expected = model.measured(whitening), model.expected(whitening)
        change = (
            gamma * (measured - expected) * (gamma / count if em else 1 / expected.clip(1e-300))
        )
        if learn_noise:
            noise = np.maximum(noise * model.noise_ratio(whitening), LEAST_NOISE * model.power)
        done = np.linalg.norm(change) <= tolerance * np.linalg.norm(gamma)
        gamma = (gamma + change).clip(0)
        if done:
            return Estimate(gamma, noise, True, iteration)
    return Estimate(gamma, noise, False, limit)


def reweighting(
    model: Model, noise: np.ndarray, p: float, tolerance: float, limit: int
) -> Estimate:
    """FOCUSS: `γ = ρ^(p/2) · (mean |x|²)^(1 - p/2)`, with `ρ` the power of a lone source."""
    lone = equal_variances(model)[0] * len(model.labels)
    gamma, count = np.full(model.groups, lone), model.sizes * len(noise) * model.frames
    settings = lone, count, p, tolerance, limit
    if sample := model.sample():
        # The group norms are sums over bins, which a weighted sample gives at a tenth of the cost.
        gamma = _reweighted(model.on_bins(*sample), noise[sample[0]], gamma, *settings).gamma
        active = np.flatnonzero(gamma)
        measured = model.measured(model.only(active).whitening(gamma[active], noise))
        overlooked = (gamma == 0) & (measured > measured[active].min(initial=np.inf))
        best = np.argsort(-measured * overlooked)[: min(overlooked.sum(), REVIVED)]
        gamma[best] = np.median(gamma[active]) if len(best) else 0
    return _reweighted(model, noise, gamma, *settings)


def _reweighted(
    model: Model,
    noise: np.ndarray,
    gamma: np.ndarray,
    lone: float,
    count: np.ndarray,
    p: float,
    tolerance: float,
    limit: int,
) -> Estimate:
    active, working = np.flatnonzero(gamma), model
    if len(active) < len(gamma) or noise.min() < SINGLE_RANGE * len(model.atoms[0]) * model.power:
        working = model.only(active)
    for iteration in range(1, limit + 1):
        earlier = gamma[active]
        measured = working.measured(working.whitening(earlier, noise))
        now = lone ** (p / 2) * (earlier**2 * measured / count[active]) ** (1 - p / 2)
        fading = (now < earlier) & (now * model.power < NEGLIGIBLE * lone * noise.min())
        gamma[active] = now = np.where(fading, 0, now)
        if np.linalg.norm(now - earlier) <= tolerance * np.linalg.norm(earlier) or not now.any():
            return Estimate(gamma, noise, True, iteration)
        if np.count_nonzero(now) < 0.8 * len(active):
            working, active = working.only(np.flatnonzero(now)), active[now > 0]
    return Estimate(gamma, noise, False, limit)
