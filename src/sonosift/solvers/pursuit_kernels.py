"""Compiled loops of OMP. Signals and atoms are rows here, real or complex.

A code is a row of `support`, the chosen atoms followed by -1s, and the same row of `weights`.
`panels` `(blocks, length, width)` are the conjugate atoms in `WIDE` lanes, an atom to a lane.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from sonosift.compiled import kernel
from sonosift.solvers.lanes import (
    WIDE,
    as_lanes,
    filled,
    if_above,
    lane,
    lane_count,
    largest,
    power,
)


@kernel
def correlate(signals: np.ndarray, panels: np.ndarray, products: np.ndarray) -> None:
    """`products[s, j] = ⟨atom j, signal s⟩`, packed along `j`."""
    atoms, out, last = as_lanes(panels, WIDE), as_lanes(products, WIDE), len(signals) - 1
    for b in range(len(atoms)):
        for s0 in range(0, len(signals), 4):  # each load of atoms serves four signals
            s1, s2, s3 = min(s0 + 1, last), min(s0 + 2, last), min(s0 + 3, last)
            sum0 = sum1 = sum2 = sum3 = filled(atoms[b, 0], 0)
            for t in range(atoms.shape[1]):
                taps = atoms[b, t]
                sum0 += signals[s0, t] * taps
                sum1 += signals[s1, t] * taps
                sum2 += signals[s2, t] * taps
                sum3 += signals[s3, t] * taps
            out[s0, b], out[s1, b], out[s2, b], out[s3, b] = sum0, sum1, sum2, sum3


@kernel
def select_atoms(
    signals: np.ndarray,
    atoms: np.ndarray,
    panels: np.ndarray,
    gram: np.ndarray,
    recursive: bool,
    noise: float,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    support: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Choose and weigh unit atoms for each signal.

    The chosen atoms are orthogonalised, and only every atom's components along them are kept.
    An atom's novelty is its energy outside their span, and must exceed `noise`. A signal ends
    early when its best atom's correlation with the residual is under `noise` of its norm.
    `gram[i, j] = ⟨atom j, atom i⟩`, packed, may be empty; its rows are then computed when needed.
    `scratch` has packed rows over the atoms: for a batch of signals, for each step, and one real.
    """
    batch, steps, real_row = scratch
    correlations, components = as_lanes(batch, WIDE), as_lanes(steps, WIDE)
    blocks, width = len(real_row), lane_count(components[0, 0])
    novelties, novelty = as_lanes(real_row, components), real_row.reshape(-1)
    overlaps = as_lanes(gram if len(gram) else steps, WIDE)
    offsets = as_lanes(
        np.arange(real_row.shape[1]).astype(novelty.dtype).reshape(1, -1), components
    )[0]
    zero, sparsity = filled(offsets, 0), support.shape[1]
    shares, scales = np.empty(sparsity, atoms.dtype), np.empty(sparsity, novelty.dtype)
    for s in range(len(signals)):
        row = s % len(batch)
        if row == 0:
            correlate(signals[s : s + len(batch)], panels, batch)
        least = 0.0
        for t in range(signals.shape[1]):
            least += signals[s, t].real ** 2 + signals[s, t].imag ** 2
        least *= noise * noise
        for k in range(sparsity):
            support[s, k], weights[s, k] = -1, 0
        top = leaders = zero
        for b in range(blocks):
            novelties[b] = filled(zero, 1)
            gain = power(correlations[row, b])
            top, leaders = _keep_best(top, leaders, gain, b)
        size = 0
        for k in range(sparsity):
            # Of equal gains, the first atom's wins.
            first = -largest(if_above(largest(top), top, -len(atoms), zero - leaders - offsets))
            best = min(np.uint64(first), np.uint64(len(atoms) - 1))
            block = best // width
            match = lane(correlations[row, block], best)
            if novelty[best] <= noise or match.real**2 + match.imag**2 <= least:
                break
            scales[k] = 1 / np.sqrt(novelty[best])
            scale = scales[k]
            along = match * scale
            support[s, k], weights[s, k], size = best, along, k + 1
            if size == sparsity:
                break
            source = best if len(gram) else np.uint64(k)
            if not len(gram):
                correlate(atoms[best : best + np.uint64(1)], panels, steps[k:])
            for i in range(k):
                shares[i] = lane(components[i, block], best).conjugate()
            novelty[best] = 0
            top = leaders = zero
            for b in range(blocks):
                component = overlaps[source, b]
                for i in range(k):
                    component -= shares[i] * components[i, b]
                component *= scale
                left = correlations[row, b] - along * component
                fresh = novelties[b] - power(component)
                components[k, b], correlations[row, b], novelties[b] = component, left, fresh
                gain = if_above(fresh, noise, power(left) / fresh if recursive else power(left), 0)
                top, leaders = _keep_best(top, leaders, gain, b)
        for k in range(size - 1, -1, -1):  # from the orthogonal basis back to the atoms
            weight = weights[s, k]
            for i in range(k + 1, size):
                atom = np.uint64(support[s, i])
                share = lane(components[k, atom // width], atom)
                weight -= share.conjugate() * weights[s, i]
            weights[s, k] = weight * scales[k]


@register_jitable(fastmath=True, forceinline=True)
def _keep_best(top: Any, leaders: Any, gain: Any, block: int) -> tuple[Any, Any]:
    """Each lane's highest gain so far, and the first atom of the block that it was met in."""
    first = block * np.int64(lane_count(gain))
    return if_above(gain, top, gain, top), if_above(gain, top, first, leaders)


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
