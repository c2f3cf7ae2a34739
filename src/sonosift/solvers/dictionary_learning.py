"""K-SVD (Aharon, Elad and Bruckstein): learn a dictionary in which signals are sparse."""

from functools import partial
from math import ceil

import numpy as np
from numpy.typing import ArrayLike

from sonosift.errors import InputError, require_choice
from sonosift.parallel import map_slices, own_threads
from sonosift.progress import steps
from sonosift.solvers.columns import (
    as_matrix,
    random_generator,
    require_count,
    require_number,
    require_room,
)
from sonosift.solvers.lanes import NARROW
from sonosift.solvers.learning_kernels import find_residuals, update_atoms
from sonosift.solvers.packing import blank, pack, unpack, width_of
from sonosift.solvers.pursuit import Coder, energies_of, omp, to_single, unit_rows
from sonosift.solvers.result import Solution

STARTS = ("data", "identity")
# Random signals as atoms learn sooner from short codes, which are also quicker to find.
FIRST_SPARSITIES = (1 / 4, 3 / 8, 1 / 2, 3 / 4)  # shares of `sparsity`
DUPLICATE = 0.999  # two unit atoms with a larger inner product count as one
PATIENCE = 50  # iterations: the greedy coder makes the cost wander, so progress is judged over many
BLOCK_VALUES = 2**17  # of the signals, prepared by a thread at a time
EXACT_FIT = 1e-11  # a residual with this share of the energy is single precision's rounding


@own_threads()
def ksvd(
    signals: ArrayLike,
    atoms: int = 512,
    sparsity: int = 8,
    iterations: int = 100,
    seed: int = 0,
    *,
    start: str | ArrayLike = "data",
    tolerance: float = 1e-3,
    power_steps: int = 1,
) -> Solution:
    """Minimise `‖Y - D X‖` over unit atoms `D` and codes `X` with `sparsity` non-zeros a column.

    An iteration codes all signals by OMP, turns each atom towards the leading singular vector of
    its residual, and replaces unused and duplicate atoms. The turn is 1.5 times the power method's.
    From the start "data", up to four first iterations use shorter codes; the last never does.

    Parameters
    ----------
    signals : array_like, (length, n)
        Real or complex.
    atoms, sparsity : int
    iterations : int
        At most.
    seed : int
    start : str or array_like, (length, atoms)
        "data" starts from random signals, and "identity" from unit pulses, with random signals for
        the atoms beyond `length`.
    tolerance : float
        Stop when 50 iterations lower the cost by less than this share of it; 0 never stops early.
    power_steps : int
        Of the power method, for each atom in each iteration.

    Returns
    -------
    Solution
        `dictionary` `(length, atoms)` is the best one met, `coefficients` `(atoms, n)` its sparse
        codes, and `cost` the share of the signals' energy that they leave.

    References
    ----------
    Aharon, Elad and Bruckstein, "K-SVD: an algorithm for designing overcomplete dictionaries for
    sparse representation", 2006.
    """
    columns = as_matrix("signals", signals, finite=False)
    length = len(columns)
    require_count("atoms", atoms)
    require_count("sparsity", sparsity, min(length, atoms), "the number of atoms or of samples")
    require_count("iterations", iterations)
    require_count("power_steps", power_steps)
    require_room(f"comparing {atoms} atoms", 8 * atoms**2, "learn fewer atoms")
    require_number("tolerance", tolerance, 0, 1)
    block = max(1, BLOCK_VALUES // length)
    peaks = np.concatenate(map_slices(partial(_peaks, columns), columns.shape[1], block))
    if (sounding := np.count_nonzero(peaks)) < atoms:
        raise InputError(
            f"{sounding} non-zero training signals are too few for {atoms} atoms; "
            "give more signals, one a column, or ask for fewer `atoms`"
        )
    rng = random_generator(seed)
    learner = _Learner(columns, peaks.max(), block)
    learner.atoms = _first_atoms(learner.rows, learner.energies, atoms, start, rng)

    best, lowest, converged = learner.atoms, [np.inf], False
    shares = FIRST_SPARSITIES if isinstance(start, str) and start == "data" else ()
    # With one atom a signal, atoms would cluster instead of learning to combine.
    ramp = [min(max(ceil(share * sparsity), 2), sparsity) for share in (*shares, 1)][-iterations:]
    for iteration in steps(range(iterations), "learning atoms"):
        cost = learner.code(ramp[min(iteration, len(ramp) - 1)])
        if cost < lowest[-1]:
            best = learner.atoms.copy()
        lowest.append(min(cost, lowest[-1]))
        stalled = len(lowest) > PATIENCE and lowest[-1] > (1 - tolerance) * lowest[-1 - PATIENCE]
        if converged := tolerance > 0 and (stalled or cost < EXACT_FIT):
            break
        learner.update(power_steps, rng)
    # An update never raises the cost of the codes at hand, so after the best it is better still.
    if not converged and (cost == lowest[-1] or learner.code(sparsity) < lowest[-1]):
        best = learner.atoms

    dictionary = unit_rows(best, columns.dtype)[0].T
    codes = omp(dictionary, columns, sparsity)
    return Solution(
        codes.coefficients,
        converged=bool(converged),
        iterations=len(lowest) - 1,
        cost=codes.cost,
        settings={
            "atoms": atoms,
            "sparsity": sparsity,
            "iterations": iterations,
            "seed": seed,
            "start": start if isinstance(start, str) else "given",
            "tolerance": tolerance,
            "power_steps": power_steps,
        },
        dictionary=dictionary,
    )


def _peaks(columns: np.ndarray, part: slice) -> np.ndarray:
    return np.abs(as_matrix("signals", columns[:, part])).max(axis=0)


def _first_atoms(
    rows: np.ndarray,
    energies: np.ndarray,
    count: int,
    start: str | ArrayLike,
    rng: np.random.Generator,
) -> np.ndarray:
    length = rows.shape[1]
    if isinstance(start, str):
        require_choice("start", start, STARTS)
        atoms = rows[np.argsort(rng.random(len(rows)) + (energies == 0))[:count]]
        if start == "identity":  # with fewer atoms than samples, pulses where the energy is
            taps = np.sort(np.argsort(-energies_of(rows.T), kind="stable")[:count])
            atoms[: len(taps)] = np.arange(length) == taps[:, None]
    else:
        atoms = as_matrix("start", start).T
        if atoms.shape != (count, length) or not np.can_cast(atoms, rows.dtype, "same_kind"):
            raise InputError(
                f"`start` must have shape ({length}, {count}), and be real if signals are"
            )
    return to_single(unit_rows(atoms, np.result_type(rows, float))[0])


def _duplicates(atoms: np.ndarray) -> np.ndarray:
    """The pairs `(n, 2)` of unit `atoms` that count as one, each in rising order."""
    # The copy keeps NumPy from its symmetric product, which is slow to mirror the triangle.
    alike = np.abs(atoms @ atoms.conj().T.copy()) > DUPLICATE
    pairs = np.column_stack(np.divmod(np.flatnonzero(alike), len(atoms)))
    return pairs[pairs[:, 0] < pairs[:, 1]]


class _Learner:
    """The atoms, codes and residuals of signals over their `peak`, as rows in single precision."""

    atoms: np.ndarray
    support: np.ndarray
    weights: np.ndarray

    def __init__(self, columns: np.ndarray, peak: float, block: int) -> None:
        (length, count), dtype = columns.shape, to_single(columns[:0]).dtype
        self.width = width_of(NARROW, dtype)
        self.rows = np.empty((count, length), dtype)
        self.packed = blank((count, -(-length // self.width), self.width), dtype)
        self.residuals = blank(self.packed.shape, dtype)

        def prepare(part: slice) -> np.ndarray:
            self.rows[part] = columns[:, part].T / peak
            pack(self.rows[part], self.width, self.packed[part])
            return energies_of(self.rows[part])

        self.energies = np.concatenate(map_slices(prepare, count, block))
        self.energy = self.energies.sum(dtype=float)

    def code(self, sparsity: int) -> float:
        """Code every signal, and return the share of the energy that is left."""
        self.support = np.empty((len(self.rows), sparsity), np.int32)
        self.weights = np.empty(self.support.shape, self.rows.dtype)
        coder, atoms = Coder(self.atoms, self.support.size), pack(self.atoms, self.width)

        def code_part(part: slice) -> float:
            codes = coder.code(self.rows[part], sparsity)
            self.support[part], self.weights[part] = codes
            return find_residuals(self.packed[part], atoms, *codes, self.residuals[part])

        return sum(map_slices(code_part, len(self.rows), coder.block)) / self.energy

    def update(self, power_steps: int, rng: np.random.Generator) -> None:
        """Improve every atom, and turn useless ones into residuals of badly fitted signals."""
        atoms, length = pack(self.atoms, self.width), self.rows.shape[1]
        uses = update_atoms(atoms, self.support, self.weights, self.residuals, power_steps)
        self.atoms = unpack(atoms, length)
        useless = uses == 0
        for first, second in _duplicates(self.atoms):
            useless[first if uses[first] < uses[second] else second] = True
        if useless.any():
            # Drawn in proportion to the misfit: the very worst signals tend to be neighbours.
            odds = energies_of(self.residuals.reshape(len(self.rows), -1)) / rng.exponential(
                size=len(self.rows)
            )
            drawn = np.argpartition(-odds, useless.sum() - 1)[: useless.sum()]
            fresh, norms = unit_rows(unpack(self.residuals[drawn], length), self.rows.dtype)
            self.atoms[np.flatnonzero(useless)[norms > 0]] = fresh[norms > 0]
