"""Equation 14 by Newton steps on a working set of groups.

Few variances are above zero. They are solved for exactly, and one single-precision product over
all atoms then shows which others would lower the cost.
"""

import numpy as np

from sonosift.solvers.grouped.kernels import newton_target
from sonosift.solvers.grouped.model import (
    Estimate,
    Model,
    Whitening,
    adjoint,
    column_power,
    single,
)

NEWCOMERS = 12  # groups tried in a round, or as many as are active
FEW_GROUPS = 96  # so few are all solved for at once, from the smooth start that EM has
WARM_UP_STEPS = 6
SAMPLE_STEPS = 8  # on a sample of the bins, which finds most of the active groups
STEPS_A_ROUND = 2  # while groups still join, exact variances are wasted
STRIDE = 5
HALVINGS = 8
LEAST_NOISE = 1e-12  # of the observations' power


def minimise(
    model: Model, noise: np.ndarray, learn_noise: bool, tolerance: float, limit: int
) -> Estimate:
    """Stops when no step, and no further group, changes the variances by `tolerance` of them.

    A large problem also stops at a round that gains under `30 · tolerance` for each observed value:
    what is left then are dozens of faint atoms that fit the model's errors.
    """
    gamma = _warm_start(model, noise) if model.groups <= FEW_GROUPS else np.zeros(model.groups)
    sample = model.sample()
    if sample is not None:
        part = model.on_bins(sample)
        rough = minimise(part, noise[sample], learn_noise, tolerance, SAMPLE_STEPS)
        gamma = rough.gamma * model.power / part.power
    enough = 30 * tolerance * model.is_large * model.frames * np.prod(model.data.shape[:2])
    active = np.flatnonzero(gamma)
    whitening = model.only(active).whitening(gamma[active], noise)
    iterations, settled = 0, False
    if sample is not None:
        gamma[active], noise, whitening = _step(
            model.only(active), gamma[active], noise, whitening, learn_noise
        )
    while iterations < limit:
        expected = model.expected(whitening, 1 if sample is None else STRIDE)
        newcomers = _newcomers(model.measured(whitening), expected, gamma, tolerance)
        if settled and not len(newcomers):
            return Estimate(gamma, noise, True, iterations)
        complete = len(newcomers) < NEWCOMERS
        active = np.union1d(np.flatnonzero(gamma), newcomers)
        working, before = model.only(active), whitening.cost
        for _ in range(limit - iterations if complete else STEPS_A_ROUND):
            iterations += 1
            earlier = gamma[active], noise, whitening
            gamma[active], noise, whitening = _step(working, *earlier, learn_noise)
            change = _change(earlier[0], gamma[active]) + abs(noise[0] / earlier[1][0] - 1)
            settled = bool(change < tolerance or earlier[2].cost - whitening.cost < enough / 10)
            if settled:
                break
            if np.count_nonzero(gamma) < 0.8 * len(active):
                active = np.flatnonzero(gamma)
                working = model.only(active)
        if before - whitening.cost < max(enough, settled * tolerance**2 * model.frames):
            return Estimate(gamma, noise, True, iterations)
    return Estimate(gamma, noise, False, iterations)


def _change(before: np.ndarray, after: np.ndarray) -> float:
    """The change of the standard deviations over their norm, so that faint groups count too."""
    return float(np.linalg.norm(np.sqrt(after) - np.sqrt(before)) / (np.sqrt(after.sum()) or 1))


def equal_variances(model: Model) -> np.ndarray:
    """All groups alike, with the observations' power between them."""
    total = float(np.vecdot(model.atoms, model.atoms).real.mean(dtype=float))
    return np.full(model.groups, model.power / (total or 1))


def _warm_start(model: Model, noise: np.ndarray) -> np.ndarray:
    model, gamma = model.only(np.arange(model.groups)), equal_variances(model)
    for _ in range(WARM_UP_STEPS):
        whitening = model.whitening(gamma, noise)
        gamma *= model.measured(whitening) / model.expected(whitening).clip(1e-300)
    return gamma


def _newcomers(
    measured: np.ndarray, expected: np.ndarray, gamma: np.ndarray, tolerance: float
) -> np.ndarray:
    ratios = measured / expected.clip(1e-300) * (gamma == 0)
    best = np.argsort(-ratios)[: max(NEWCOMERS, np.count_nonzero(gamma))]
    return np.sort(best[ratios[best] > 1 + tolerance])


def _step(
    model: Model, gamma: np.ndarray, noise: np.ndarray, whitening: Whitening, learn_noise: bool
) -> tuple[np.ndarray, np.ndarray, Whitening]:
    """The best non-negative point of a quadratic model, drawn back until the cost falls."""
    target, growth = gamma, 1.0
    if len(gamma):
        target = newton_target(gamma, *_moments(model, whitening))
    if learn_noise:
        growth = max(model.noise_ratio(whitening), 0.1, LEAST_NOISE * model.power / noise[0])
    for length in 0.5 ** np.arange(HALVINGS):
        trial = gamma + length * (target - gamma), noise * growth**length
        moved = model.whitening(*trial)
        if moved.cost <= whitening.cost:
            return *trial, moved
    return gamma, noise, whitening


def _moments(model: Model, whitening: Whitening) -> tuple[np.ndarray, ...]:
    """The sums over bins that `newton_target` takes."""
    moments = _atom_moments if model.groups == len(model.labels) else _group_moments

    def add(part: slice) -> list[np.ndarray]:
        atoms = whitening.factors[part] @ model.atoms[part]
        outputs = adjoint(whitening.data[part]) @ atoms
        own = column_power(atoms)
        # Unit groups keep single precision in range.
        norms = np.sqrt(model.by_group(own)).clip(1e-150)
        scale = (1 / norms)[model.labels]
        pair = moments(model, single(atoms * scale), single(outputs * scale))
        unscale = np.outer(norms, norms) ** 2
        return [column_power(outputs), own, unscale * pair[0], unscale * pair[1]]

    parts = zip(*model.over_bins(add), strict=True)
    measured, own, expected, observed = (np.sum(part, axis=0) for part in parts)
    frames = model.frames
    return model.by_group(measured), frames * model.by_group(own), frames * expected, observed


def _atom_moments(model: Model, atoms: np.ndarray, outputs: np.ndarray) -> list[np.ndarray]:
    """`Σ |S|²` and `Σ Re(S conj(H))`, for `S = aᴴ Σ⁻¹ a'` and `H = aᴴ Σ⁻¹ Y Yᴴ Σ⁻¹ a'`."""
    gram, measured = adjoint(atoms) @ atoms, adjoint(outputs) @ outputs
    count, order = atoms.shape[2], np.argsort(model.labels)
    left = gram.view(gram.real.dtype)
    sums = (np.einsum("bij,bij->ij", left, right.view(left.dtype)) for right in (gram, measured))
    return [total.reshape(count, count, -1).sum(axis=2)[order][:, order] for total in sums]


def _group_moments(model: Model, atoms: np.ndarray, outputs: np.ndarray) -> list[np.ndarray]:
    """The same sums over groups, from each group's `Σ a aᴴ`, whatever its number of atoms."""
    members = _members(model)
    columns, rows = (
        np.pad(array, ((0, 0), (0, 0), (0, 1)))[..., members].transpose(2, 0, 1, 3).copy()
        for array in (atoms, outputs)
    )
    flat = [(columns @ adjoint(right)).reshape(model.groups, -1) for right in (columns, rows)]
    parts = [matrix.view(matrix.real.dtype) for matrix in flat]
    return [matrix @ matrix.T for matrix in parts]


def _members(model: Model) -> np.ndarray:
    """Each group's atoms `(groups, largest size)`, filled up with an index past the last."""
    members = np.full((model.groups, model.sizes.max()), len(model.labels))
    filled = np.arange(members.shape[1]) < model.sizes[:, None]
    members[filled] = np.argsort(model.labels, kind="stable")
    return members
