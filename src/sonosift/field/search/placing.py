"""The place of a source in the region, from the direct sound at its onsets."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from sonosift.field.likelihood.bearings import Bearings
from sonosift.field.likelihood.directional import PointModel, Points
from sonosift.field.likelihood.space import ParameterSpace
from sonosift.field.search.settings import DEFAULT, Lookalikes

STARTS = 2000  # points of the region, of which the one nearest in bearing is refined
NUDGE = 1e-2  # of the first step, for central differences
CURVATURE_NUDGE = 3e-3  # of a coordinate's natural unit, for second differences
SUB_BANDS = 8
STEPS, TOLERANCE = 40, 1e-6


def placed(
    space: ParameterSpace,
    model: PointModel,
    onsets: Points,
    direction: np.ndarray,
    reach: float,
    binding: bool,
    rivals: Lookalikes = DEFAULT.lookalikes,
) -> np.ndarray:
    """The likeliest coordinates `(axes,)` of the source of `onsets`, heard from near `direction`.

    They stay in a `binding` region, unless nothing in it has a bearing within `reach` of that.
    """
    region, chart = space.region, Bearings(space.steering)
    bearing = Bearings(model.steering).of(direction[None])
    model = replace(model, steering=space.steering)
    shares = np.random.default_rng(0).uniform(size=(STARTS, space.axes))
    starts = region.low + shares * (region.high - region.low)
    gaps = np.linalg.norm(chart.of(region.positions(starts)) - bearing, axis=1)
    start = starts[gaps.argmin()]
    if space.steering.has_lookalikes and gaps.min() < reach:
        model, start = _among_lookalikes(space, model, onsets, starts[gaps < reach], rivals)
    elif space.steering.is_directional and space.steering.far_field:
        # In wide beams another talker draws a source aside, unless only the purest points count.
        model, _ = model.sharpened(
            onsets, region.positions(starts[np.argsort(gaps)[: rivals.tries]])
        )
    if not region.free.any():
        return start
    # The optimiser's first step has unit length, and must stay within the cluster.
    unit = space.scales(start[None])[0, 0] * reach / 4
    axes = unit * np.eye(space.axes)[region.free]
    nudges = NUDGE * np.eye(len(axes))

    def cost(shift: np.ndarray) -> tuple[float, np.ndarray]:
        trials = start + np.vstack([shift, shift + nudges, shift - nudges]) @ axes
        costs = -model.ratios(onsets, region.positions(trials)).mean(axis=0)
        return costs[0], np.subtract(*np.split(costs[1:], 2)) / (2 * NUDGE)

    # A small array hardly tells range, so only the region keeps a position from drifting off.
    is_bound = binding and not space.steering.far_field and gaps.min() < reach
    edges = np.transpose([region.low - start, region.high - start])[region.free] / unit
    best = minimize(
        cost,
        np.zeros(len(axes)),
        jac=True,
        method="L-BFGS-B",
        bounds=edges if is_bound else None,
        options={"maxiter": STEPS, "ftol": TOLERANCE},
    )
    return region.coordinates(region.positions(start + best.x @ axes))


def _among_lookalikes(
    space: ParameterSpace, model: PointModel, onsets: Points, starts: np.ndarray, limits: Lookalikes
) -> tuple[PointModel, np.ndarray]:
    """The best of `starts` with like delays, as before a head and behind it, and the best model.

    A small error of delay outweighs their differences, so several are followed in finer steps.
    """
    region, rng = space.region, np.random.default_rng(0)
    model, totals = model.sharpened(onsets, region.positions(starts))
    for count, step in limits.rounds:
        starts = starts[np.argsort(-totals)[:count]]
        moves = rng.standard_normal((len(starts), limits.tries, space.axes)) * region.free
        moves[:, 0] = 0
        trials = starts[:, None] + step * space.scales(starts)[:, None] * moves
        trials = trials.clip(region.low, region.high)
        positions = region.positions(trials.reshape(-1, space.axes))
        totals = model.totals(onsets, positions)
        if space.steering.far_field:
            totals -= limits.steep * np.abs(totals) * positions[:, 2] ** 2
        totals = totals.reshape(len(starts), -1)
        starts, totals = trials[np.arange(len(starts)), totals.argmax(axis=1)], totals.max(axis=1)
    return model, starts[totals.argmax()]


def scatter_between_bands(
    space: ParameterSpace, model: PointModel, onsets: Points, best: np.ndarray, free: np.ndarray
) -> np.ndarray:
    """The standard errors `(axes,)` of the `free` among the `best` coordinates, from sub-bands."""
    model, errors = replace(model, steering=space.steering), np.zeros(space.axes)
    step = CURVATURE_NUDGE * space.scales(best[None])[0, 0]
    nudges = step * np.eye(space.axes)[free]
    signed = np.vstack([nudges, -nudges])
    trials = best + (signed[:, None] + signed).reshape(-1, space.axes)
    if not len(trials):
        return errors
    ratios = model.ratios(onsets, space.positions(trials))[np.argsort(onsets.bins)]
    bands = np.array([part.sum(axis=0) for part in np.array_split(ratios, SUB_BANDS)])
    bands = bands.reshape(SUB_BANDS, 2, len(nudges), 2, len(nudges))
    slopes = np.einsum("bii->bi", bands[:, 0, :, 0] - bands[:, 1, :, 1]) / (4 * step)
    curvature = np.einsum("bsitj,s,t->ij", bands, [1, -1], [1, -1]) / (2 * step) ** 2
    shifts = slopes @ np.linalg.pinv(curvature)
    errors[free] = np.sqrt(SUB_BANDS * shifts.var(axis=0, ddof=1))
    return errors
