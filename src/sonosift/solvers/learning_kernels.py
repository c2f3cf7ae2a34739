"""Compiled loops of K-SVD. Signals, residuals and atoms are rows, packed in `NARROW` lanes."""

import numpy as np

from sonosift.compiled import kernel
from sonosift.solvers.lanes import NARROW, as_lanes, conjugate, filled, power, prefetch, total

# Under 2, a longer step still lowers the cost, and it anticipates that the codes will follow.
OVER_RELAXATION = 1.5
AHEAD = 12  # rows: an atom's signals lie all over memory, so they are asked for early


@kernel
def find_residuals(
    packed_signals: np.ndarray,
    packed_atoms: np.ndarray,
    support: np.ndarray,
    weights: np.ndarray,
    packed_residuals: np.ndarray,
) -> float:
    """Fill in what the codes leave of the signals, and return its energy."""
    signals, atoms = as_lanes(packed_signals, NARROW), as_lanes(packed_atoms, NARROW)
    residuals, energy = as_lanes(packed_residuals, NARROW), 0.0
    for s in range(len(signals)):
        for b in range(signals.shape[1]):
            left = signals[s, b]
            for k in range(support.shape[1]):
                left -= weights[s, k] * atoms[max(support[s, k], 0), b]  # an unused slot weighs 0
            residuals[s, b] = left
            energy += total(power(left))
    return energy


@kernel
def update_atoms(
    packed_atoms: np.ndarray,
    support: np.ndarray,
    weights: np.ndarray,
    packed_residuals: np.ndarray,
    power_steps: int,
) -> np.ndarray:
    """K-SVD's sweep over atoms and residuals, in place. Returns how many signals use each atom.

    Each atom and its weights move towards the best rank-one fit to what the other atoms leave of
    its signals, by over-relaxed power iteration.
    """
    atoms, residuals = as_lanes(packed_atoms, NARROW), as_lanes(packed_residuals, NARROW)
    count, blocks = atoms.shape
    uses = np.zeros(count, np.int64)
    for s in range(len(support)):
        for k in range(support.shape[1]):
            if support[s, k] >= 0:
                uses[support[s, k]] += 1
    ends = np.empty(count, np.int64)
    for j in range(count):
        ends[j] = ends[j - 1] + uses[j - 1] if j else 0
    users, shares = np.empty(support.size, np.uint32), np.empty(support.size, weights.dtype)
    for s in range(len(support)):
        for k in range(support.shape[1]):
            j = support[s, k]
            if j >= 0:
                users[ends[j]], shares[ends[j]] = s, weights[s, k]
                ends[j] += 1

    new = as_lanes(np.empty(packed_atoms.shape[1:], packed_atoms.dtype), NARROW)
    zero = filled(atoms[0, 0], 0)
    for j in range(count):
        own = range(np.uint64(ends[j] - uses[j]), np.uint64(ends[j]))
        for _ in range(power_steps):
            energy = 0.0
            for use in own:
                energy += shares[use].real ** 2 + shares[use].imag ** 2
            if energy < 1e-30:  # its inverse must stay within single precision
                break
            for b in range(blocks):
                new[b] = zero
            for use in own:
                row, share = users[use], shares[use].conjugate()
                coming = users[min(np.int64(use) + AHEAD, ends[-1] - 1)]
                for b in range(blocks):
                    prefetch(residuals, coming, b)
                    new[b] += share * residuals[row, b]
            norm, overlaps = 0.0, zero
            for b in range(blocks):
                new[b] = new[b] * (OVER_RELAXATION / energy) + atoms[j, b]
                norm += total(power(new[b]))
            for b in range(blocks):
                new[b] /= np.sqrt(norm)
                overlaps += conjugate(new[b]) * atoms[j, b]
            overlap = total(overlaps)
            for use in own:
                row, old, sums = users[use], shares[use], zero
                for b in range(blocks):
                    sums += conjugate(new[b]) * residuals[row, b]
                shares[use] = share = old * overlap + total(sums)
                for b in range(blocks):
                    residuals[row, b] += old * atoms[j, b] - share * new[b]
            for b in range(blocks):
                atoms[j, b] = new[b]
    return uses
