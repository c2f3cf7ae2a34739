"""A dense dual simplex for `min ‖x‖₁` subject to `|b - A x| ≤ slack`, compiled.

Row `i` has a residual `b_i - A_i x`. The basis holds one variable a row: atoms, each with a sign,
and residuals. An atom outside it is zero. A residual outside it rests on a bound, and its row is
*tight*. The dual vector `y` always keeps `|Aᵀ y| ≤ 1`, and the method ends when the basic variables
keep their signs and bounds too. New rows leave `y` valid, so a solved problem can grow and go on.

Of the basis's inverse only the tight rows' columns are held; the others are unit vectors.
"""

from typing import NamedTuple

import numpy as np

from sonosift.compiled import kernel

SOLVED, INFEASIBLE, UNPROVEN = range(3)

# For rows whose largest entry is 1. Breaches are shares of the largest one at x = 0.
ROUNDED_BREACH = 1e-13  # a basis this near to a feasible one is taken as feasible
PROVEN_BREACH = 1e-9  # a solution is accepted with constraints met this closely,
PROVEN_GAP = 1e-8  # and with a dual bound this close to its objective
DUAL_TOLERANCE = 1e-11  # lets the ratio test prefer a large pivot among near ties
PIVOT_TOLERANCE = 1e-11  # a pivot under this share of its row of the inverse is a rounded zero
PIVOTS_A_ROW = 50  # about ten times what hard problems take; more means cycling
REFINEMENTS = 2  # steps that remove the rounding which the inverse has gathered


class Tableau(NamedTuple):
    """One problem's state. Only the first `size` positions and `tights` tight rows are in use."""

    basis: np.ndarray  # by position: atom `v` if `v ≥ 0`, else the residual of row `~v`
    values: np.ndarray  # by position
    lengths: np.ndarray  # by position: squared norms of the inverse's rows, for steepest edge
    column: np.ndarray  # by position: the entering variable in terms of the basis
    inverse: np.ndarray  # (tight rows, positions)
    tight: np.ndarray  # by tight row: its number in the matrix
    sides: np.ndarray  # by tight row: ±1, the bound that it rests on
    dual: np.ndarray  # by tight row
    ray: np.ndarray  # by tight row: the direction in which the dual moves
    signs: np.ndarray  # by atom: ±1 if basic, else 0
    prices: np.ndarray  # by atom: Aᵀ y
    rates: np.ndarray  # by atom: Aᵀ ray
    slack: np.ndarray  # by row of the matrix


def new_tableau(size: int, rows: int, atoms: int) -> Tableau:
    """Room for problems that use up to `size` rows of a `(rows, atoms)` matrix."""
    tights = min(size, atoms + 1)
    fields = [np.zeros(size, np.int64), *np.zeros((3, size)), np.zeros((tights, size))]
    fields += [np.zeros(tights, np.int64), *np.zeros((3, tights)), *np.zeros((3, atoms))]
    return Tableau._make([*fields, np.zeros(rows)])


@kernel
def solve_problems(
    matrix: np.ndarray,
    targets: np.ndarray,
    slack: np.ndarray,
    used: np.ndarray,
    extends: np.ndarray,
    t: Tableau,
    solutions: np.ndarray,
    outcomes: np.ndarray,
) -> int:
    """Solve for each row of `targets`, into zeroed `solutions`, and return the most pivots taken.

    `extends[s]` says that problem `s` is the one before it with more rows `used`.
    """
    # A literal 0 would make Numba compile the callees twice.
    size = tights = most = int(np.int64(0))
    for s in range(len(targets)):
        target, solution = targets[s], solutions[s]
        scale = 0.0
        for row in range(len(matrix)):
            if used[s, row]:
                scale = max(scale, abs(target[row]) - slack[row])
        warm = s > 0 and extends[s] and outcomes[s - 1] == SOLVED
        while True:
            if not warm:
                size = tights = 0
                for j in range(len(solution)):
                    t.signs[j] = t.prices[j] = 0
            for row in range(len(matrix)):
                if used[s, row] and not (warm and used[s - 1, row]):
                    t.slack[row] = slack[row]
                    _add_row(matrix, row, target[row], t, size, tights)
                    size += 1
            outcome, tights, pivots = _pivot(matrix, scale, t, size, tights)
            if outcome == SOLVED and not _prove(matrix, target, slack, scale, t, size, tights):
                outcome = UNPROVEN
            if outcome == SOLVED or not warm:
                break
            warm = False
        outcomes[s], most = outcome, max(most, pivots)
        for i in range(size):
            if t.basis[i] >= 0:
                solution[t.basis[i]] = t.values[i]
    return most


@kernel
def _add_row(
    matrix: np.ndarray, row: int, target: float, t: Tableau, size: int, tights: int
) -> None:
    """Put a new row's residual into the basis, at position `size`."""
    column, inverse, length = t.column, t.inverse, 1.0
    for i in range(size if tights else 0):
        column[i] = matrix[row, t.basis[i]] if t.basis[i] >= 0 else 0.0
        target -= column[i] * t.values[i]
    for c in range(tights):
        entry = 0.0
        for i in range(size):
            entry -= column[i] * inverse[c, i]
        inverse[c, size] = entry
        length += entry * entry
    t.basis[size], t.values[size], t.lengths[size] = ~row, target, length


@kernel
def _pivot(
    matrix: np.ndarray, scale: float, t: Tableau, size: int, tights: int
) -> tuple[int, int, int]:
    """Pivot until no breach is left. Returns the outcome, the tight rows and the pivots."""
    (
        basis,
        values,
        lengths,
        column,
        inverse,
        tight,
        sides,
        dual,
        ray,
        signs,
        prices,
        rates,
        slack,
    ) = t
    for pivots in range(PIVOTS_A_ROW * size + 1):
        out, steepest, slope = -1, (ROUNDED_BREACH * scale) ** 2, 0.0
        for i in range(size):
            v = basis[i]
            breach = max(0.0, -signs[v] * values[i] if v >= 0 else abs(values[i]) - slack[~v])
            if breach * breach > steepest * lengths[i]:
                out, steepest, slope = i, breach * breach / lengths[i], breach
        if out < 0:
            return SOLVED, tights, pivots

        leaving, direction, norm = basis[out], np.sign(values[out]), np.sqrt(lengths[out])
        moving = tights + (leaving < 0)
        if leaving >= 0:
            signs[leaving] = 0
        else:
            tight[tights], sides[tights], dual[tights] = ~leaving, direction, 0
            for i in range(size):
                inverse[tights, i] = i == out
        for c in range(moving):
            ray[c] = direction * inverse[c, out]
        _combine_rows(matrix, tight, ray, moving, rates)
        atom, step = _first_atom(rates, prices, signs, PIVOT_TOLERANCE * norm)

        # A dual that reaches zero on the way moves its residual to the other bound, for as long
        # as the objective still rises. The one that would end the rise enters the basis instead.
        freed = -1
        while freed < 0:
            nearest, reach = -1, step
            for c in range(tights):
                fall = -sides[c] * ray[c] if slack[tight[c]] > 0 else 0.0
                if fall > PIVOT_TOLERANCE * norm and sides[c] * dual[c] < reach * fall:
                    nearest, reach = c, max(0.0, sides[c] * dual[c] / fall)
            if nearest < 0:
                break
            width = 2 * slack[tight[nearest]]
            if slope - width * abs(ray[nearest]) <= ROUNDED_BREACH * scale * norm:
                freed, step = nearest, reach
            else:
                slope -= width * abs(ray[nearest])
                for i in range(size):
                    values[i] += sides[nearest] * width * inverse[nearest, i]
                sides[nearest] = -sides[nearest]
        if atom < 0 and freed < 0:  # the dual is unbounded, unless the breach is only rounding
            if leaving >= 0 or slope > PROVEN_BREACH * scale * norm:
                return INFEASIBLE if leaving < 0 else UNPROVEN, tights, pivots
            slack[~leaving] += 2 * slope
            continue

        tights = moving
        for c in range(tights):
            dual[c] += step * ray[c]
        for j in range(len(prices)):
            prices[j] += step * rates[j]
        if leaving < 0:
            values[out] -= direction * slack[~leaving]
        if freed < 0:
            basis[out], signs[atom], rest = atom, np.sign(rates[atom]), 0.0
            for i in range(size):
                column[i] = matrix[~basis[i], atom] if basis[i] < 0 else 0.0
            for c in range(tights):
                entry = matrix[tight[c], atom]
                for i in range(size):
                    column[i] += entry * inverse[c, i]
        else:
            basis[out], rest = ~tight[freed], sides[freed] * slack[tight[freed]]
            tights -= 1
            tight[freed], sides[freed], dual[freed] = tight[tights], sides[tights], dual[tights]
            for i in range(size):
                column[i], inverse[freed, i] = inverse[freed, i], inverse[tights, i]

        reciprocal = 1 / column[out]
        column[out] -= 1
        change = values[out] * reciprocal
        for i in range(size):
            values[i] -= change * column[i]
            lengths[i] = basis[i] < 0
        values[out] = rest + change
        for c in range(tights):
            entry = inverse[c, out] * reciprocal
            for i in range(size):
                updated = inverse[c, i] - entry * column[i]
                inverse[c, i] = updated
                lengths[i] += updated * updated
    return UNPROVEN, tights, pivots


@kernel
def _combine_rows(
    matrix: np.ndarray, rows: np.ndarray, weights: np.ndarray, count: int, total: np.ndarray
) -> None:
    """`total = weights[:count] @ matrix[rows[:count]]`, four rows to a pass over `total`."""
    for j in range(len(total)):
        total[j] = 0
    for c in range(0, count - 3, 4):
        p, q, r, s = rows[c], rows[c + 1], rows[c + 2], rows[c + 3]
        u, v, w, x = weights[c], weights[c + 1], weights[c + 2], weights[c + 3]
        for j in range(len(total)):
            total[j] += u * matrix[p, j] + v * matrix[q, j] + w * matrix[r, j] + x * matrix[s, j]
    for c in range(count - count % 4, count):
        p, u = rows[c], weights[c]
        for j in range(len(total)):
            total[j] += u * matrix[p, j]


@kernel
def _first_atom(
    rates: np.ndarray, prices: np.ndarray, signs: np.ndarray, least_rate: float
) -> tuple[int, float]:
    """The atom outside the basis whose price reaches ±1 first, or -1, and the step to there."""
    # Positive floats sort like their bits. With the atom's number in the last bits, one integer
    # maximum, which vectorises, finds both.
    low = 1
    while low < len(rates):
        low = 2 * low + 1
    top = 0
    for j in range(len(rates)):
        room = max(0.0, 1 - prices[j] if rates[j] > 0 else 1 + prices[j])
        rate = abs(rates[j]) if (abs(rates[j]) > least_rate) & (signs[j] == 0) else 0.0
        top = max(top, (int(np.float64(rate / (room + DUAL_TOLERANCE)).view(np.int64)) & ~low) | j)
    if top <= low:
        return -1, 1e200
    atom = top & low
    return atom, max(0.0, 1 - np.sign(rates[atom]) * prices[atom]) / abs(rates[atom])


@kernel
def _prove(
    matrix: np.ndarray,
    target: np.ndarray,
    slack: np.ndarray,
    scale: float,
    t: Tableau,
    size: int,
    tights: int,
) -> bool:
    """Refine the basic solution, then check it and its dual bound against the problem itself."""
    basis, values, _, column, inverse, tight, sides, dual, ray, signs, prices, _, widened = t
    for _ in range(REFINEMENTS):
        for c in range(tights):
            row = tight[c]
            ray[c] = target[row] - sides[c] * widened[row] - _fit(matrix[row], basis, values, size)
        for i in range(size):
            column[i] = signs[basis[i]] - prices[basis[i]] if basis[i] >= 0 else 0.0
        for c in range(tights):
            error, correction = ray[c], 0.0
            for i in range(size):
                values[i] += error * inverse[c, i]
                correction += column[i] * inverse[c, i]
            dual[c] += correction
        _combine_rows(matrix, tight, dual, tights, prices)

    objective, bound, highest = 0.0, 0.0, 1.0
    for k in range(size + tights):
        if k < size and basis[k] >= 0:
            objective += abs(values[k])
            continue
        row = ~basis[k] if k < size else tight[k - size]
        residual = target[row] - _fit(matrix[row], basis, values, size)
        if abs(residual) - slack[row] > PROVEN_BREACH * scale + ROUNDED_BREACH * slack[row]:
            return False
    for c in range(tights):
        bound += dual[c] * (target[tight[c]] - np.sign(dual[c]) * widened[tight[c]])
    for j in range(len(prices)):
        highest = max(highest, abs(prices[j]))
    return objective - bound / highest <= PROVEN_GAP * objective


@kernel
def _fit(row: np.ndarray, basis: np.ndarray, values: np.ndarray, size: int) -> float:
    """`row @ x` at the basic solution."""
    total = 0.0
    for i in range(size):
        if basis[i] >= 0:
            total += row[basis[i]] * values[i]
    return total
