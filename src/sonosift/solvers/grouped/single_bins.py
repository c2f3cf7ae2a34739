"""`newton.minimise` for many small problems of one bin each, compiled and on all threads.

Such a problem's step is over in microseconds, so NumPy's calls would take most of the time and
hold the GIL. Here atoms and observations are rows, and the atoms are sorted by group.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  (loads the BLAS behind Numba's products, so that it is limited)
from numba.extending import register_jitable
from threadpoolctl import ThreadpoolController

from sonosift.compiled import kernel
from sonosift.parallel import map_slices, thread_count
from sonosift.solvers.grouped.kernels import invert_factors, newton_target
from sonosift.solvers.grouped.model import Estimate, Model
from sonosift.solvers.grouped.newton import (
    FEW_GROUPS,
    HALVINGS,
    LEAST_NOISE,
    NEWCOMERS,
    STEPS_A_ROUND,
    WARM_UP_STEPS,
    equal_variances,
)
from sonosift.solvers.grouped.problems import Problems

TASK = 4  # problems
TASKS_A_STEP = 16  # of the caller's progress bar, for each thread

Problem = tuple[np.ndarray, np.ndarray, np.ndarray, int]  # atoms, groups' starts, data, frames
Whitened = tuple[np.ndarray, np.ndarray, float]  # `L⁻ᵀ`, the data's rows times it, and the cost

# Without an entry from Python, a function compiles sooner.
_helper = register_jitable(fastmath=True, error_model="numpy")


def minimise_each(
    problems: Problems, learn_noise: bool, tolerance: float, limit: int
) -> Iterator[Estimate]:
    """An estimate for each of the problems' parts, in order."""
    order = np.argsort(problems.labels, kind="stable")
    starts = np.append(0, np.cumsum(np.bincount(problems.labels)))
    settings = learn_noise, float(tolerance), int(limit)

    def solve(model: Model, noise: np.ndarray) -> Estimate:
        gamma = np.zeros(model.groups)
        if not model.data.any():
            return Estimate(gamma, noise, True, 0)
        if model.groups <= FEW_GROUPS:
            gamma = equal_variances(model)
        problem = model.atoms[0].T[order].copy(), starts, model.data[0].T.copy(), model.frames
        variance, converged, iterations = _minimise(
            problem, gamma, noise[0], LEAST_NOISE * model.power, *settings
        )
        return Estimate(gamma, np.array([variance]), converged, iterations)

    def task(batch: list[tuple[Model, np.ndarray]], chosen: slice) -> list[Estimate]:
        return [solve(*pair) for pair in batch[chosen]]

    stride = TASK * TASKS_A_STEP * thread_count()
    libraries = ThreadpoolController().select(user_api="blas")
    for start in range(0, len(problems.parts), stride):
        parts = problems.parts[start : start + stride]
        batch = [(problems.model(part), problems.noise[part[0]]) for part in parts]
        with libraries.limit(limits=1):
            tasks = map_slices(partial(task, batch), len(batch), TASK)
        for estimates in tasks:
            yield from estimates


@kernel
def _minimise(
    problem: Problem,
    gamma: np.ndarray,
    noise: float,
    least_noise: float,
    learn_noise: bool,
    tolerance: float,
    limit: int,
) -> tuple[float, bool, int]:
    """Solve for `gamma` in place. Returns the noise, whether it converged, and the steps taken."""
    for _ in range(WARM_UP_STEPS if gamma[0] > 0 else 0):
        ratios = _ratios(problem, _whiten(problem, gamma, noise))
        for g in range(len(gamma)):
            gamma[g] *= ratios[g]
    whitened, iterations, settled = _whiten(problem, gamma, noise), 0, False
    while iterations < limit:
        working, joined = _working_set(_ratios(problem, whitened), gamma, tolerance)
        if settled and not joined:
            return noise, True, iterations
        before = whitened[2]
        for _ in range(limit - iterations if joined < NEWCOMERS else STEPS_A_ROUND):
            iterations += 1
            growth = 1.0
            if learn_noise:
                growth = max(_noise_ratio(problem, whitened), 0.1, least_noise / noise)
            change, noise, whitened = _step(problem, working, gamma, noise, growth, whitened)
            settled = change < tolerance
            if settled:
                break
            if len(_positive(gamma)) < 0.8 * len(working):
                working = _positive(gamma)
        if before - whitened[2] < settled * tolerance**2 * problem[3]:
            return noise, True, iterations
    return noise, False, iterations


@_helper
def _step(
    problem: Problem,
    working: np.ndarray,
    gamma: np.ndarray,
    noise: float,
    growth: float,
    whitened: Whitened,
) -> tuple[float, float, Whitened]:
    """Move the `working` groups' `gamma` in place. Returns the change, and the new state."""
    size, frames = len(working), problem[3]
    rows, owners = _gather(problem, working)
    atoms = _product(rows, whitened[0])
    outputs = _product(atoms, np.conj(whitened[1]).T.copy())
    gram = _product(atoms, np.conj(atoms).T.copy())
    heard = _product(outputs, np.conj(outputs).T.copy())
    start, measured, own = np.empty(size), np.zeros(size), np.zeros(size)
    expected, observed = np.zeros((size, size)), np.zeros((size, size))
    for i in range(len(rows)):
        measured[owners[i]] += heard[i, i].real
        own[owners[i]] += frames * gram[i, i].real
        for j in range(len(rows)):
            expected[owners[i], owners[j]] += frames * _power(gram[i, j])
            observed[owners[i], owners[j]] += (gram[i, j] * heard[i, j].conjugate()).real
    for k in range(size):
        start[k] = gamma[working[k]]
    target, trial = newton_target(start, measured, own, expected, observed), gamma.copy()
    for halving in range(HALVINGS):
        length, moved, total = 0.5**halving, 0.0, 0.0
        for k in range(size):
            trial[working[k]] = value = max(start[k] + length * (target[k] - start[k]), 0.0)
            moved += (np.sqrt(value) - np.sqrt(start[k])) ** 2
            total += value
        factor = growth**length
        candidate = _whiten(problem, trial, noise * factor)
        if candidate[2] <= whitened[2]:
            for g in working:
                gamma[g] = trial[g]
            return np.sqrt(moved / (total or 1.0)) + abs(factor - 1), noise * factor, candidate
    return 0.0, noise, whitened


@_helper
def _whiten(problem: Problem, gamma: np.ndarray, noise: float) -> Whitened:
    data, frames, active = problem[2], problem[3], _positive(gamma)
    rows, owners = _gather(problem, active)
    for i in range(len(rows)):
        deviation = np.sqrt(gamma[active[owners[i]]])
        for m in range(rows.shape[1]):
            rows[i, m] *= deviation
    matrix = _product(rows.T.copy(), np.conj(rows))
    parts = matrix.view(np.float64)
    volume = invert_factors(parts.reshape(1, len(parts), -1), np.full(1, noise))[0]
    factors = matrix.T.copy()
    whitened = _product(data, factors)
    return factors, whitened, frames * volume + _energy(whitened)


@_helper
def _ratios(problem: Problem, whitened: Whitened) -> np.ndarray:
    """Each group's `Σ ‖aᴴ Σ⁻¹ Y‖²` over its `frames · Σ aᴴ Σ⁻¹ a`, in single precision."""
    atoms, starts, _, frames = problem
    factors = whitened[0]
    filters = _product(factors, np.conj(whitened[1]).T.copy())
    heard = _product(atoms, filters.astype(atoms.dtype))
    own = _product(atoms, factors.astype(atoms.dtype))
    ratios = np.empty(len(starts) - 1)
    for g in range(len(ratios)):
        first, last = starts[g], starts[g + 1]
        ratios[g] = _energy(heard[first:last]) / max(frames * _energy(own[first:last]), 1e-300)
    return ratios


@_helper
def _noise_ratio(problem: Problem, whitened: Whitened) -> float:
    factors, data, _ = whitened
    return _energy(_product(data, np.conj(factors).T.copy())) / (problem[3] * _energy(factors))


@_helper
def _working_set(ratios: np.ndarray, gamma: np.ndarray, tolerance: float) -> tuple[np.ndarray, int]:
    """The active groups with the best newcomers, and the number of those."""
    members, joined = gamma.copy(), 0
    for _ in range(max(NEWCOMERS, len(_positive(gamma)))):
        best, highest = -1, 1 + tolerance
        for g in range(len(gamma)):
            if ratios[g] > highest and members[g] == 0:
                best, highest = g, ratios[g]
        if best < 0:
            break
        members[best], joined = 1, joined + 1
    return _positive(members), joined


@_helper
def _gather(problem: Problem, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """These groups' atoms in double precision, and each one's place among the groups."""
    atoms, starts, data, _ = problem
    count = 0
    for g in groups:
        count += starts[g + 1] - starts[g]
    rows, owners, row = np.empty((count, atoms.shape[1]), data.dtype), np.empty(count, np.int64), 0
    for place, g in enumerate(groups):
        for atom in range(starts[g], starts[g + 1]):
            for m in range(atoms.shape[1]):
                rows[row, m] = atoms[atom, m]
            owners[row], row = place, row + 1
    return rows, owners


@_helper
def _positive(values: np.ndarray) -> np.ndarray:
    places, count = np.empty(len(values), np.int64), 0
    for i in range(len(values)):
        places[count] = i
        count += values[i] > 0
    return places[:count]


@_helper
def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return left @ right  # compiled once here, instead of at every use


@_helper
def _energy(matrix: np.ndarray) -> float:
    total = 0.0
    for i in range(len(matrix)):
        for j in range(matrix.shape[1]):
            total += _power(matrix[i, j])
    return total


@_helper
def _power(value: Any) -> float:
    return np.float64(value.real) ** 2 + np.float64(value.imag) ** 2
