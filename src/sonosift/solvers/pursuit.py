"""Orthogonal matching pursuit: code each signal with a few atoms of a dictionary."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.sparse import csc_array

from sonosift.errors import require_choice
from sonosift.parallel import map_slices, own_threads
from sonosift.solvers.columns import as_matrix, require_count, require_room, require_same_rows
from sonosift.solvers.lanes import WIDE
from sonosift.solvers.packing import blank, interleave, width_of
from sonosift.solvers.pursuit_kernels import correlate, fit_weights, select_atoms, subtract_codes
from sonosift.solvers.result import Solution

SELECTIONS = ("residual", "correlation")
BLOCK_CORRELATIONS = 2**19  # a thread's task: long beside the time that it holds the GIL
BATCH = 32  # signals that are correlated together, while a panel of atoms is in the cache
THREADED_PRODUCTS = 2**25  # below it, threads cost more than they save
MOST_GRAM_ENTRIES = 2**27  # past half a gigabyte, rows of the Gram matrix are computed on demand
ROUNDING_MARGIN = 64  # novelties and correlations within this many roundings of zero are noise
TRUSTED_NOVELTY = 1e-4  # single precision still gives such a novelty three digits
TRUSTED_MISFIT = 1e-6  # and sees a residual with this share of the signal's energy as well
EXACT_FIT = 1e-26  # a residual with this share of the energy is double precision's rounding


@own_threads()
def omp(
    dictionary: ArrayLike, signals: ArrayLike, sparsity: int = 8, *, selection: str = "residual"
) -> Solution:
    """Greedily minimise `‖y - D x‖₂` with at most `sparsity` non-zeros in `x`, for each signal.

    Parameters
    ----------
    dictionary : array_like, (length, atoms)
        Real or complex, with atoms of any norm.
    signals : array_like, (length, n)
    sparsity : int
        A signal that is fitted exactly takes no more atoms.
    selection : str
        Each step adds the atom that leaves the least residual once all weights are fitted again
        ("residual", order-recursive OMP), or the one best correlated with the residual
        ("correlation", the textbook rule).

    Returns
    -------
    Solution
        `coefficients` is a sparse `(atoms, n)` array, and `cost` is the share of the signals'
        energy that is left in the residuals.

    References
    ----------
    Pati, Rezaiifar and Krishnaprasad, "Orthogonal matching pursuit: recursive function
    approximation with applications to wavelet decomposition", 1993.
    """
    matrix, columns = as_matrix("the dictionary", dictionary), as_matrix("signals", signals)
    require_same_rows("signals", columns, "dictionary", matrix)
    require_count("sparsity", sparsity)
    require_choice("selection", selection, SELECTIONS)
    total, depth = columns.shape[1], min(sparsity, *matrix.shape)
    require_room("the codes", 24 * total * depth, "code fewer signals in one call")
    precision = np.result_type(matrix, columns)
    atoms, atom_norms = unit_rows(matrix.T, precision)
    rough = Coder(to_single(atoms), total * depth, selection)
    exact = cache(lambda: Coder(atoms, total * depth, selection))
    support = np.empty((total, depth), np.int32)
    weights = np.empty((total, depth), precision)
    norms, misfits = np.empty(total), np.empty(total)

    def code(part: slice) -> None:
        rows, norms[part] = unit_rows(columns[:, part].T, precision)
        chosen = rough.code(to_single(rows), depth)[0]
        fitted, misfit, uncertain = _fit(rows, atoms, chosen)
        if uncertain.any():
            chosen[uncertain] = exact().code(rows[uncertain], depth)[0]
            fitted[uncertain], misfit[uncertain], _ = _fit(
                rows[uncertain], atoms, chosen[uncertain]
            )
        support[part], misfits[part] = chosen, misfit
        weights[part] = fitted * norms[part, None]

    map_slices(code, total, rough.block)
    used = support >= 0
    starts = np.concatenate([[0], np.cumsum(used.sum(axis=1))])
    values = weights[used] / atom_norms[indices := support[used]]
    return Solution(
        csc_array((values, indices, starts), shape=(len(atoms), total)),
        converged=True,
        iterations=int(np.diff(starts).max()),
        cost=float(np.average(misfits, weights=norms**2)) if norms.any() else 0.0,
        settings={"sparsity": sparsity, "selection": selection},
    )


class Coder:
    """Chooses among unit `atoms` `(count, length)`, in their precision, about `choices` times."""

    def __init__(self, atoms: np.ndarray, choices: int, selection: str = "residual") -> None:
        self.atoms = atoms
        self.block = max(BATCH, BLOCK_CORRELATIONS // max(atoms.shape))
        self._noise = ROUNDING_MARGIN * np.finfo(atoms.dtype).eps
        self._recursive = selection == "residual"
        count, length = atoms.shape
        width = width_of(WIDE, atoms.dtype)
        self._panels = blank((-(-count // width), length, width), atoms.dtype)
        interleave(atoms.conj(), self._panels)
        # A row of the Gram matrix is made several times faster among the others than alone.
        worth_gram = 4 * choices > count and count**2 <= MOST_GRAM_ENTRIES
        self._gram = gram = self._rows(count * worth_gram)
        share = max(BATCH, THREADED_PRODUCTS // atoms.size)
        map_slices(lambda part: correlate(atoms[part], self._panels, gram[part]), len(gram), share)

    def _rows(self, count: int, dtype: DTypeLike | None = None) -> np.ndarray:
        return blank((count, *self._panels.shape[::2]), dtype or self.atoms.dtype)

    def code(self, rows: np.ndarray, sparsity: int) -> tuple[np.ndarray, np.ndarray]:
        """Support and weights `(n, sparsity)` of `rows` `(n, length)`; unused slots are -1."""
        support = np.empty((len(rows), sparsity), np.int32)
        weights = np.empty(support.shape, rows.dtype)
        batch = self._rows(min(BATCH, len(rows)))
        scratch = batch, self._rows(sparsity), self._rows(1, rows.real.dtype)[0]
        dictionary = self.atoms, self._panels, self._gram
        select_atoms(rows, *dictionary, self._recursive, self._noise, scratch, support, weights)
        return support, weights


def energies_of(rows: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.vecdot(rows, rows).real)


def unit_rows(rows: np.ndarray, precision: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """A copy with rows of norm 1, and the norms. Rows of zeros stay zero."""
    unit = np.array(rows, precision, order="C")
    norms = np.sqrt(energies_of(unit))
    unit *= 1 / np.where(norms > 0, norms, 1)[:, None]
    return unit, norms


def to_single(values: np.ndarray) -> np.ndarray:
    return values.astype(np.complex64 if np.iscomplexobj(values) else np.float32, order="C")


def _fit(
    rows: np.ndarray, atoms: np.ndarray, support: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Exact weights, residual energies, and which supports single precision may have misjudged."""
    weights, novelties = np.zeros(support.shape, rows.dtype), np.ones(support.shape)
    residuals = np.empty_like(rows)
    fit_weights(rows, atoms, support, float(np.finfo(float).eps), weights, novelties)
    subtract_codes(rows, atoms, support, weights, residuals)
    misfits = energies_of(residuals)
    faint = (misfits < TRUSTED_MISFIT) | (support[:, -1] < 0)
    uncertain = (faint & (misfits > EXACT_FIT)) | (novelties < TRUSTED_NOVELTY).any(axis=1)
    return weights, misfits, uncertain
