"""Least ℓ1 norm under ℓ∞ constraints: equation 8 of Koldovský and Gannot, for many targets."""

import numpy as np
from numpy.typing import ArrayLike

from sonosift.errors import InputError, warn
from sonosift.parallel import map_slices
from sonosift.solvers.columns import as_matrix, require_number, require_room, require_same_rows
from sonosift.solvers.result import Solution
from sonosift.solvers.simplex import (
    INFEASIBLE,
    PROVEN_BREACH,
    SOLVED,
    UNPROVEN,
    new_tableau,
    solve_problems,
)

EMPTY_ROW = 1e-11  # a row this far below the largest is rounding, as a DFT's sin(πn) is
BLOCK_WORK = 2**26  # rows² × atoms × problems for a thread at a time: some tens of milliseconds
TIE_BREAK = 5e-9  # atoms' costs differ by up to this, or a DFT's many ties make the simplex cycle
FALLBACK_BREACH = 1e-7  # the usual tolerance of linear programming


def l1_linf(
    matrix: ArrayLike, targets: ArrayLike, delta: float = 0.0, *, rows: ArrayLike | None = None
) -> Solution:
    """Minimise `‖x‖₁` over real `x` subject to `|A x - b| ≤ delta` in each row, for each target.

    Parameters
    ----------
    matrix : array_like, (m, atoms)
    targets : array_like, (m, n)
        If either is complex, the real and the imaginary part of a row are each bounded.
    delta : float
        In the targets' units.
    rows : array_like of bool, (m,) or (m, n), optional
        The rows that each problem uses; the targets' other rows may hold anything. A problem that
        only adds rows to the one before it starts from that one's solution.

    Returns
    -------
    Solution
        `coefficients` is `(atoms, n)`, and `cost` is their summed ℓ1 norm. `feasible` `(n,)` tells
        which problems were solved: the others' coefficients are NaN, and a warning counts them.
        `converged` is false if some problem was too ill-conditioned to decide.

    References
    ----------
    Koldovský and Gannot, "Dictionary-based sparse reconstruction of incomplete relative transfer
    functions", equation 8.
    """
    require_number("delta", delta, 0)
    system = as_matrix("the matrix", matrix)
    columns, used = _used_targets(targets, rows, system)
    total, atoms = columns.shape[1], system.shape[1]
    require_room("the coefficients", 8 * total * atoms, "solve fewer problems in one call")
    extends = np.zeros(total, bool)
    kept = used[:, 1:] & (columns[:, 1:] == columns[:, :-1])
    extends[1:] = (kept | ~used[:, :-1]).all(axis=0)
    if np.iscomplexobj(system) or np.iscomplexobj(columns):
        system, columns = (np.vstack([part.real, part.imag]) for part in (system, columns))
        used = np.vstack([used, used])
    size = max(1, int(used.sum(axis=0).max()))
    require_room(f"a basis of {size} rows", 8 * size * min(size, atoms), "use fewer rows")

    peaks = np.abs(system).max(axis=1)
    peaks[peaks <= EMPTY_ROW * peaks.max()] = peaks.max() or 1
    nudges = 1 + TIE_BREAK * np.random.default_rng(0).random(atoms)
    system = np.divide(system * nudges, peaks[:, None], order="C")
    problems, slack = np.divide(columns.T, peaks, order="C"), float(delta) / peaks
    used = np.array(used.T, order="C")
    solutions, outcomes = np.zeros((total, atoms)), np.empty(total, np.int8)
    # Blocks end between chains of growing problems, and do not depend on the number of threads.
    starts = np.append(np.flatnonzero(~extends), total)
    block = max(1, BLOCK_WORK * (len(starts) - 1) // (total * size**2 * atoms))

    def solve(chains: slice) -> int:
        part = slice(starts[chains.start], starts[chains.stop])
        inputs = system, problems[part], slack, used[part], extends[part]
        tableau = new_tableau(size, *system.shape)
        return solve_problems(*inputs, tableau, solutions[part], outcomes[part])

    pivots = max(map_slices(solve, len(starts) - 1, block))
    for s in np.flatnonzero(outcomes == UNPROVEN):
        own = used[s]
        outcomes[s], solutions[s] = _solve_by_highs(system[own], problems[s, own], slack[own])
    feasible = outcomes == SOLVED
    solutions *= nudges
    solutions[~feasible] = np.nan
    warn(
        f"{count} of {total} problems {fault}, so their coefficients are NaN; raise `delta`"
        for outcome, fault in [(INFEASIBLE, "are infeasible"), (UNPROVEN, "are ill-conditioned")]
        if (count := np.count_nonzero(outcomes == outcome))
    )
    return Solution(
        solutions.T,
        converged=not (outcomes == UNPROVEN).any(),
        iterations=pivots,
        cost=float(np.abs(solutions).sum(axis=1)[feasible].sum()),
        settings={"delta": delta},
        feasible=feasible,
    )


def _used_targets(
    targets: ArrayLike, rows: ArrayLike | None, matrix: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The targets `(m, n)` with zeros in unused rows, and the mask in the same shape."""
    columns = as_matrix("targets", targets, finite=False)
    require_same_rows("targets", columns, "matrix", matrix)
    mask = np.ones(len(columns), bool) if rows is None else np.asarray(rows)
    if mask.dtype != bool or mask.shape not in (columns.shape, columns.shape[:1]):
        raise InputError(
            f"`rows` must be a boolean mask of shape {columns.shape[:1]} or {columns.shape}, "
            f"not {mask.dtype} of shape {mask.shape}"
        )
    used = np.broadcast_to(mask.reshape(len(mask), -1), columns.shape)
    return as_matrix("targets", np.where(used, columns, 0)), used


def _solve_by_highs(
    matrix: np.ndarray, target: np.ndarray, slack: np.ndarray
) -> tuple[int, np.ndarray | float]:
    """The outcome and solution of a problem whose answer the fast method could not prove."""
    from scipy.optimize import linprog

    (count, atoms), scale = matrix.shape, (np.abs(target) - slack).max()
    answer = linprog(
        np.repeat([1.0, 0.0], [2 * atoms, count]),
        A_eq=np.hstack([matrix, -matrix, np.eye(count)]),
        b_eq=target / scale,
        bounds=[(0, None)] * (2 * atoms) + [(-bound, bound) for bound in slack / scale],
        options={"primal_feasibility_tolerance": PROVEN_BREACH},
    )
    if not answer.success:
        return INFEASIBLE if answer.status == 2 else UNPROVEN, np.nan
    solution = scale * (answer.x[:atoms] - answer.x[atoms : 2 * atoms])
    met = (np.abs(matrix @ solution - target) <= slack + FALLBACK_BREACH * scale).all()
    return SOLVED if met else UNPROVEN, solution
