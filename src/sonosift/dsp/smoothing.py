"""Measured courses without their jitter."""

import warnings

import numpy as np
import scipy

ORDERS = (4, 6)  # of the differences that show the jitter: a smooth course leaves little in them
FEWEST_DIFFERENCES = 8
WILD = 5.0  # deviations beyond which a difference is a kink of the course
SLACK = 1.2  # on the jitter's estimate: with too little, the spline would chase it
MOST_ROWS = 4096  # a denser table is averaged down to so many first


def smoothed(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`values` `(n,)` at `times`, on a cubic spline with as few knots as their jitter allows."""
    if len(times) < ORDERS[0] + FEWEST_DIFFERENCES:
        return values
    deviation = min(
        _jitter(times, values, order)
        for order in ORDERS
        if len(times) >= order + FEWEST_DIFFERENCES
    )
    if deviation <= np.finfo(float).eps ** 0.5 * np.ptp(values):
        return values
    size = -(-len(times) // MOST_ROWS)
    starts = np.arange(0, len(times), size)
    counts = np.diff(starts, append=len(times))
    x, y = (np.add.reduceat(column, starts) / counts for column in (times, values))
    with warnings.catch_warnings():  # FITPACK says so if it ends a little off the given residual
        warnings.simplefilter("ignore", RuntimeWarning)
        weights = np.sqrt(counts) / (SLACK * deviation)
        knots = scipy.interpolate.splrep(x, y, weights, s=len(x))[0][4:-4]
    spline = scipy.interpolate.splrep(x, y, weights, task=-1, t=knots)
    return scipy.interpolate.splev(times, spline)


def _jitter(times: np.ndarray, values: np.ndarray, order: int) -> float:
    """The standard deviation of white noise that would give the divided differences of `order`."""
    x, y = (np.lib.stride_tricks.sliding_window_view(a, order + 1) for a in (times, values))
    weights = np.ones(x.shape)
    for n in range(order + 1):
        weights[:, n] /= np.prod(x[:, [n]] - np.delete(x, n, axis=1), axis=1)
    sizes = np.abs(np.sum(weights * y, axis=1)) / np.linalg.norm(weights, axis=1)
    return float(np.sqrt(np.mean(sizes[sizes <= WILD * np.quantile(sizes, 0.75)] ** 2)))
