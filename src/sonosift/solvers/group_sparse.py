"""Group sparse Bayesian learning and group FOCUSS (Koyama, Matsubayashi, Murata and Saruwatari).

Grouping is data. With `across_bins=False` these are M-SBL and M-FOCUSS.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sonosift.errors import InputError, require_choice
from sonosift.parallel import own_threads
from sonosift.progress import steps
from sonosift.solvers.columns import as_array, require_count, require_number, require_room
from sonosift.solvers.grouped.fixed_points import fixed_points
from sonosift.solvers.grouped.model import Estimate
from sonosift.solvers.grouped.newton import minimise
from sonosift.solvers.grouped.posterior import posterior
from sonosift.solvers.grouped.problems import Problems
from sonosift.solvers.grouped.reweighting import Reweighting
from sonosift.solvers.result import Solution

FIRST_NOISE = 0.03  # of the observations' power, where learning starts
FOCUSS_NOISE = 1e-3
MANY_PROBLEMS = 12  # of one bin each: so many repay loading the compiled solver


def sbl(
    dictionary: ArrayLike,
    observations: ArrayLike,
    noise: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    across_bins: bool = True,
    across_frames: bool = True,
    method: str = "newton",
    tolerance: float = 1e-3,
    iterations: int = 2000,
) -> Solution:
    """Minimise `Σ_bins Σ_frames log|Σ| + yᴴ Σ⁻¹ y` over `gamma`, with `Σ = noise·I + D Γ Dᴴ`.

    Parameters
    ----------
    dictionary : array_like, (bins, mics, atoms)
    observations : array_like, (bins, mics, frames)
        Real or complex. One bin may be given as two matrices.
    noise : float or array_like, (bins,), optional
        The noise's variance, in the observations' units squared. By default one is learned.
    groups : array_like, (atoms,), optional
        Atoms with equal labels share a variance.
    across_bins, across_frames : bool
        Whether all bins, and all frames, share the variances.
    method : str
        "newton", "em" for the paper's Algorithm 1, or "fixed-point" for MacKay's rule.
    tolerance : float
        Stop when `gamma` changes by less than this share of itself. On a large problem, Newton also
        stops once the cost falls by less than `30 · tolerance` for each observed value.
    iterations : int
        At most.

    Returns
    -------
    Solution
        `gamma` is `(atoms,)`, with a leading axis of bins and a last axis of frames where those are
        apart. `coefficients` `(bins, atoms, frames)` is the posterior mean `Γ Dᴴ Σ⁻¹ y`, and
        `noise` is `(bins,)`.

    References
    ----------
    Koyama, Matsubayashi, Murata and Saruwatari, "Sparse sound field decomposition using group
    sparse Bayesian learning", equation 14.
    """
    require_choice("method", method, ("newton", "em", "fixed-point"))
    require_number("tolerance", tolerance, 0, 1)
    require_count("iterations", iterations)
    solve = partial(_sbl, method, learn_noise=noise is None, tolerance=tolerance, limit=iterations)
    settings = {"method": method, "tolerance": tolerance}
    grouping = groups, across_bins, across_frames
    return _solve(solve, dictionary, observations, noise, FIRST_NOISE, *grouping, settings)


def focuss(
    dictionary: ArrayLike,
    observations: ArrayLike,
    noise: ArrayLike | None = None,
    *,
    groups: ArrayLike | None = None,
    across_bins: bool = True,
    across_frames: bool = True,
    p: float = 0.8,
    tolerance: float = 1e-3,
    iterations: int = 500,
) -> Solution:
    """Repeat `x = Γ Dᴴ (D Γ Dᴴ + noise·I)⁻¹ y` with `Γ ∝ ‖x_group‖^(2 - p)`.

    `Γ` is scaled to be a variance, so the result does not depend on units.

    Parameters
    ----------
    dictionary, observations, groups, across_bins, across_frames, tolerance, iterations
        As for `sbl`.
    noise : float or array_like, (bins,), optional
        The noise's variance; by default 30 dB below the observations.
    p : float
        From 0 to 1. Lower is sparser.

    Returns
    -------
    Solution
        With the shapes and the `cost` of `sbl`.

    References
    ----------
    Cotter, Rao, Engan and Kreutz-Delgado, "Sparse solutions to linear inverse problems with
    multiple measurement vectors", 2005.
    """
    require_number("p", p, 0, 1)
    require_number("tolerance", tolerance, 0, 1)
    require_count("iterations", iterations)
    solve = partial(Reweighting, p=p, tolerance=tolerance, limit=iterations)
    settings = {"method": "focuss", "p": p, "tolerance": tolerance}
    grouping = groups, across_bins, across_frames
    return _solve(solve, dictionary, observations, noise, FOCUSS_NOISE, *grouping, settings)


def _sbl(method: str, problems: Problems, **settings: Any) -> Iterator[Estimate]:
    first = problems.model(problems.parts[0])
    is_small = len(first.atoms) == 1 and not first.is_large
    if method == "newton" and is_small and len(problems.parts) >= MANY_PROBLEMS:
        from sonosift.solvers.grouped.single_bins import minimise_each  # which loads SciPy's BLAS

        yield from minimise_each(problems, **settings)
        return
    solve = minimise if method == "newton" else partial(fixed_points, em=method == "em")
    for part in problems.parts:
        model, noise = problems.model(part), problems.noise[part[0]]
        silence = Estimate(np.zeros(model.groups), noise, True, 0)
        yield solve(model, noise, **settings) if model.data.any() else silence


@own_threads()
def _solve(
    solve: Callable[[Problems], Iterable[Estimate]],
    dictionary: ArrayLike,
    observations: ArrayLike,
    noise: ArrayLike | None,
    usual_noise: float,
    groups: ArrayLike | None,
    across_bins: bool,
    across_frames: bool,
    settings: dict[str, Any],
) -> Solution:
    atoms, data = _checked(dictionary, observations)
    bins, _, count = atoms.shape
    labels = _labels(groups, count)
    # Unit scales keep single precision in range, whatever the units.
    loudness = float(np.abs(data).max()) or 1.0
    size = float(np.abs(atoms[:: -(-bins // 4)]).max()) or 1.0
    data = data / loudness
    variances = np.full(bins, usual_noise * (np.mean(np.abs(data) ** 2) or 1.0))
    if noise is not None:
        variances = _noise(noise, bins) / loudness**2

    problems = Problems(atoms, size, labels, data, variances, across_bins, across_frames)
    found = list(steps(solve(problems), "Solving", len(problems.parts)))
    shape = 1 if across_bins else bins, 1 if across_frames else data.shape[2], -1
    gamma = np.reshape([each.gamma for each in found], shape)[..., labels].swapaxes(1, 2) / size**2
    learned = np.reshape([each.noise for each in found], shape).swapaxes(1, 2).reshape(bins, -1)
    coefficients, cost = posterior(problems, gamma, learned, loudness)
    gamma = gamma * loudness**2
    return Solution(
        coefficients[0] if np.ndim(dictionary) == 2 else coefficients,
        all(each.converged for each in found),
        max(each.iterations for each in found),
        cost + data.size * 2 * float(np.log(loudness)),
        settings | {"across_bins": across_bins, "across_frames": across_frames},
        gamma[0 if across_bins else slice(None), :, 0 if across_frames else slice(None)],
        learned[:, -1] * loudness**2,
    )


def _checked(dictionary: ArrayLike, observations: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    atoms, data = as_array("the dictionary", dictionary), as_array("the observations", observations)
    if atoms.ndim == 2 and data.ndim in (1, 2):
        atoms, data = atoms[None], data.reshape(1, len(data), -1)
    is_numbers = atoms.dtype.kind in "iufc" and data.dtype.kind in "iufc"
    if not (is_numbers and atoms.ndim == data.ndim == 3 and atoms.shape[:2] == data.shape[:2]):
        raise InputError(
            "the dictionary must be numbers shaped (bins, mics, atoms) and the observations "
            f"(bins, mics, frames), not {atoms.shape} and {data.shape}"
        )
    if not (atoms.size and data.size and np.isfinite(data).all()):
        raise InputError("the dictionary and observations must be finite, and not empty")
    dtype = np.result_type(atoms, data, float)
    size = len(atoms) * atoms.shape[2] * data.shape[2] * dtype.itemsize
    require_room("the coefficients", size, "use fewer frames, bins or atoms")
    return atoms, np.ascontiguousarray(data, dtype)


def _labels(groups: ArrayLike | None, count: int) -> np.ndarray:
    if groups is None:
        return np.arange(count)
    if np.shape(groups) != (count,):
        raise InputError(f"`groups` needs one label for each of the {count} atoms")
    return np.unique(np.asarray(groups), return_inverse=True)[1]


def _noise(noise: ArrayLike, bins: int) -> np.ndarray:
    values = as_array("`noise`", noise).ravel()
    is_variances = values.dtype.kind in "fiu" and np.all((values > 0) & np.isfinite(values))
    if not is_variances or len(values) not in (1, bins):
        raise InputError(f"`noise` must be a positive variance, or one for each of the {bins} bins")
    return np.broadcast_to(values.astype(float), bins)
