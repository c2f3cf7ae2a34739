"""Compiled loops of OMP and K-SVD. Signals and atoms are rows here, real or complex.

A code is a row of `support`, the chosen atoms followed by -1s, and the same row of `weights`.
"""

import numpy as np

from sonosift.compiled import kernel


@kernel
def select_atoms(
    correlations: np.ndarray,
    energies: np.ndarray,
    atoms: np.ndarray,
    gram: np.ndarray,
    recursive: bool,
    least_novelty: float,
    least_match: float,
    support: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Choose and weigh unit atoms from `correlations[s, j] = ⟨atom j, signal s⟩`, using them up.

    The chosen atoms are orthogonalised, and only every atom's components along them are kept.
    An atom's novelty is its energy outside their span. A signal ends early when its best atom's
    squared correlation with the residual is under `least_match` of the signal's energy.
    `gram[i, j] = ⟨atom j, atom i⟩` may be empty; its rows are then computed when needed.
    """
    count, sparsity = len(atoms), support.shape[1]
    components = np.empty((sparsity, count), atoms.dtype)
    novelty = np.empty(count, energies.dtype)
    scores = np.empty(count, np.int32)  # bits of positive floats: their maximum vectorises
    constants = np.empty(4, energies.dtype)  # keeps the loops in the data's precision
    constants[0], constants[1], constants[2] = 0, 1, least_novelty
    zero, one, floor = constants[0], constants[1], constants[2]
    scales = np.empty(sparsity, energies.dtype)
    for s in range(len(correlations)):
        for j in range(count):
            novelty[j] = one
        for k in range(sparsity):
            support[s, k], weights[s, k] = -1, 0
        size = 0
        for k in range(sparsity):
            top = np.int32(0)
            for j in range(count):
                c = correlations[s, j]
                gain = (c.real * c.real + c.imag * c.imag) / (novelty[j] if recursive else one)
                score = np.float32(gain if novelty[j] > floor else zero).view(np.int32)
                scores[j] = score
                top = max(top, score)
            best = np.int32(count)
            for j in range(count):
                best = min(best, np.int32(j if scores[j] == top else count))
            if top == 0 or abs(correlations[s, best]) ** 2 <= least_match * energies[s]:
                break
            scale = one / np.sqrt(novelty[best])
            along = correlations[s, best] * scale
            support[s, k], weights[s, k], scales[k], size = best, along, scale, k + 1
            if size == sparsity:
                break
            if len(gram):
                for j in range(count):
                    components[k, j] = gram[best, j]
            else:
                for j in range(count):
                    components[k, j] = 0
                    for t in range(atoms.shape[1]):
                        components[k, j] += atoms[j, t].conjugate() * atoms[best, t]
            for i in range(k):
                overlap = components[i, best].conjugate()
                for j in range(count):
                    components[k, j] -= overlap * components[i, j]
            for j in range(count):
                c = components[k, j] * scale
                components[k, j] = c
                correlations[s, j] -= along * c
                novelty[j] -= c.real * c.real + c.imag * c.imag
            novelty[best] = zero
        for k in range(size - 1, -1, -1):  # from the orthogonal basis back to the atoms
            for i in range(k + 1, size):
                weights[s, k] -= components[k, support[s, i]].conjugate() * weights[s, i]
            weights[s, k] *= scales[k]


@kernel
def subtract_codes(
    signals: np.ndarray,
    atoms: np.ndarray,
    support: np.ndarray,
    weights: np.ndarray,
    residuals: np.ndarray,
) -> None:
    """`residuals[s] = signals[s] - Σ weights[s, k] atoms[support[s, k]]`."""
    for s in range(len(signals)):
        for t in range(signals.shape[1]):
            residuals[s, t] = signals[s, t]
        for k in range(support.shape[1]):
            atom, weight = support[s, k], weights[s, k]
            if atom >= 0:
                for t in range(signals.shape[1]):
                    residuals[s, t] -= weight * atoms[atom, t]


@kernel
def fit_weights(
    signals: np.ndarray,
    atoms: np.ndarray,
    support: np.ndarray,
    least_novelty: float,
    weights: np.ndarray,
    novelties: np.ndarray,
) -> None:
    """Least-squares `weights` on each support, by LDLᴴ; `novelties` gets the pivots, D."""
    sparsity, length = support.shape[1], signals.shape[1]
    lower = np.empty((sparsity, sparsity), atoms.dtype)
    nothing = np.zeros(1, atoms.dtype)[0]
    for s in range(len(signals)):
        size = 0
        while size < sparsity and support[s, size] >= 0:
            k, atom = size, support[s, size]
            along, novelty = nothing, 1.0
            for t in range(length):
                along += atoms[atom, t].conjugate() * signals[s, t]
            for i in range(k):
                other, overlap = support[s, i], nothing
                for t in range(length):
                    overlap += atoms[atom, t].conjugate() * atoms[other, t]
                for j in range(i):
                    overlap -= lower[k, j] * lower[i, j].conjugate() * novelties[s, j]
                lower[k, i] = overlap / novelties[s, i]
                novelty -= (lower[k, i] * overlap.conjugate()).real
                along -= overlap * weights[s, i]
            novelties[s, k] = max(novelty, least_novelty)
            weights[s, k] = along / novelties[s, k]
            size += 1
        for k in range(size - 1, -1, -1):
            for i in range(k + 1, size):
                weights[s, k] -= lower[i, k].conjugate() * weights[s, i]


@kernel
def update_atoms(
    atoms: np.ndarray,
    support: np.ndarray,
    weights: np.ndarray,
    residuals: np.ndarray,
    power_steps: int,
    uses: np.ndarray,
) -> None:
    """K-SVD's sweep, in place: each atom and its weights become the best rank-one fit to what
    the other atoms leave of its signals, by power iteration. `uses` counts those signals."""
    count, length = atoms.shape
    signal_of = np.empty(support.size, np.uint32)
    slot_of = np.empty(support.size, np.uint32)
    ends = np.empty(count, np.int64)
    for j in range(count):
        uses[j] = 0
    for s in range(len(support)):
        for k in range(support.shape[1]):
            if support[s, k] >= 0:
                uses[support[s, k]] += 1
    for j in range(count):
        ends[j] = ends[j - 1] + uses[j - 1] if j else 0
    for s in range(len(support)):
        for k in range(support.shape[1]):
            j = support[s, k]
            if j >= 0:
                signal_of[ends[j]], slot_of[ends[j]] = s, k
                ends[j] += 1

    new = np.empty(length, atoms.dtype)
    nothing = np.zeros(1, atoms.dtype)[0]
    for j in range(count):
        for _ in range(power_steps):
            for t in range(length):
                new[t] = 0
            energy = 0.0
            for use in range(ends[j] - uses[j], ends[j]):
                row = signal_of[use]
                weight = weights[row, slot_of[use]].conjugate()
                energy += abs(weight) ** 2
                for t in range(length):
                    new[t] += weight * residuals[row, t]
            if energy == 0:
                break
            norm = 0.0
            for t in range(length):
                new[t] = new[t] / energy + atoms[j, t]
                norm += abs(new[t]) ** 2
            overlap = nothing
            for t in range(length):
                new[t] /= np.sqrt(norm)
                overlap += new[t].conjugate() * atoms[j, t]
            for use in range(ends[j] - uses[j], ends[j]):
                row = signal_of[use]
                old = weights[row, slot_of[use]]
                weight = old * overlap
                for t in range(length):
                    weight += new[t].conjugate() * residuals[row, t]
                for t in range(length):
                    residuals[row, t] += old * atoms[j, t] - weight * new[t]
                weights[row, slot_of[use]] = weight
            for t in range(length):
                atoms[j, t] = new[t]
