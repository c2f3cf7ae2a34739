"""The sound field paper's measures of a recovered solution."""

import numpy as np
from numpy.typing import ArrayLike

from sonosift.solvers.columns import require_comparable, require_number


def f_measure(estimate: ArrayLike, truth: ArrayLike, threshold: float = 0.01) -> float:
    """`2 |S ∩ T| / (|S| + |T|)`: how well the support `S` of an estimate matches the true one, `T`.

    Parameters
    ----------
    estimate, truth : array_like
        Of one shape.
    threshold : float
        Elements of a larger magnitude are in the support.

    Returns
    -------
    float
        From 0 to 1.

    References
    ----------
    Koyama, Matsubayashi, Murata and Saruwatari, "Sparse sound field decomposition using group
    sparse Bayesian learning".
    """
    require_comparable(np.asarray(estimate), np.asarray(truth))
    require_number("threshold", threshold, 0)
    found, true = np.abs(estimate) > threshold, np.abs(truth) > threshold
    total = found.sum() + true.sum()
    return float(2 * np.sum(found & true) / total) if total else 1.0


def sdr(estimate: ArrayLike, truth: ArrayLike) -> float:
    """The signal-to-distortion ratio `10 log10(‖x‖² / ‖x - x̂‖²)`, over all elements.

    Parameters
    ----------
    estimate, truth : array_like
        Of one shape.

    Returns
    -------
    float
        Decibels.

    References
    ----------
    Koyama, Matsubayashi, Murata and Saruwatari, "Sparse sound field decomposition using group
    sparse Bayesian learning".
    """
    require_comparable(np.asarray(estimate), np.asarray(truth))
    with np.errstate(divide="ignore"):
        error = np.linalg.norm(np.subtract(estimate, truth))
        return float(20 * np.log10(np.linalg.norm(truth) / error))
