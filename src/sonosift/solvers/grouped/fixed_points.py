"""EM and MacKay's rule: each variance is replaced by a function of its coefficients."""

import numpy as np

from sonosift.solvers.grouped.model import Estimate, Model
from sonosift.solvers.grouped.newton import LEAST_NOISE, equal_variances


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
