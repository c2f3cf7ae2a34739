"""The one fit of source powers: exact steps on one column at a time.

M. E. Tipping and A. C. Faul, "Fast marginal likelihood maximisation for sparse Bayesian models",
AISTATS 2003.
"""

import numpy as np

from sonosift.compiled import kernel

LARGEST_POWER = 1e4  # times a microphone's: only two columns that cancel would take more


@kernel
def fit_powers(
    expected: np.ndarray,
    measured: np.ndarray,
    gamma: np.ndarray,
    emitters: int,
    caps: np.ndarray,
    sweeps: int,
    afresh: bool,
) -> None:
    """Improve `gamma` `(bins, columns)` in place, with one more sweep if it starts `afresh`.

    `expected` and `measured` come as `Aᴴ N⁻¹ A` and `Aᴴ N⁻¹ R N⁻¹ A`, and leave with `Σ` in place
    of `N`. The `caps.shape[1]` columns after the `emitters` are held under `caps` times the power
    of the emitter that they belong to; they follow in the same order, once or more.
    """
    size = gamma.shape[1]
    lever, mixed = np.empty(size, np.complex128), np.empty(size, np.complex128)
    promise, order = np.empty(emitters), np.arange(size)
    terms = 1 + caps.shape[1] // max(emitters, 1)
    for f in range(len(gamma)):
        s, u = expected[f], measured[f]
        for i in range(size):  # the steps shrink all of `u` but what rounding left unsymmetric
            for j in range(i + 1):
                u[i, j] = (u[i, j] + u[j, i].conjugate()) / 2
                u[j, i] = u[i, j].conjugate()
        if afresh:  # of columns that are much alike the first keeps the power: let it be the best
            for i in range(emitters):
                promise[i] = -u[i, i].real / max(s[i, i].real, 1e-30)
            for rank, emitter in enumerate(np.argsort(promise)):
                for term in range(terms):
                    order[rank * terms + term] = emitter + term * emitters
        for sweep in range(sweeps + 1 + afresh):
            for k in order:
                own, change = max(s[k, k].real, 1e-30), gamma[f, k]
                if sweep:  # the first pass only enters the powers that were given
                    target = max(gamma[f, k] + (u[k, k].real - own) / own**2, 0.0)
                    target = min(target, LARGEST_POWER)
                    if 0 <= k - emitters < caps.shape[1]:
                        target = min(target, caps[f, k - emitters] * gamma[f, k % emitters])
                    change, gamma[f, k] = target - gamma[f, k], target
                if change == 0:
                    continue
                # Sherman and Morrison's update of both matrices.
                step = change / max(1 + change * own, 1e-12)
                for i in range(size):
                    lever[i] = s[k, i]
                    mixed[i] = step * (u[k, i] - 0.5 * step * u[k, k].real * s[k, i])
                for i in range(size):
                    left, other = lever[i].conjugate(), mixed[i].conjugate()
                    scaled = step * left
                    for j in range(size):
                        s[i, j] -= scaled * lever[j]
                        u[i, j] -= left * mixed[j] + other * lever[j]
