"""Wrong ranges that fit almost as well as the true one.

In a known room, a source and its images do so half a wavelength further off. Before rings of
microphones, the curvatures of a wavefront wrap together.
"""

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.statistics import detection_statistic
from sonosift.field.search.acceptance import pruned, settled
from sonosift.field.search.settings import Settings

SIGHT_WIDTH = 1 / 3  # of the stretch tried: an emitter further aside is another source


def with_one_on_each_sight(fit: Fit, settings: Settings) -> Fit:
    """With emitters that lie behind each other replaced by one between, if that does for all."""
    steering, limits = fit.space.steering, settings.reflections
    if len(fit) < 2 or steering.far_field or fit.space.weights:
        return fit
    offsets = fit.front_positions - steering.layout.centre
    ranges = np.linalg.norm(offsets, axis=1, keepdims=True)
    is_behind = distances(offsets / ranges, offsets / ranges) < limits.one_sight
    loudest = np.argmax(fit.gamma.sum(axis=0) * (is_behind.sum(axis=1) > 1))
    row = is_behind[loudest]
    if row.sum() < 2 or not fit.free[row].all():
        return fit
    nearness = np.linspace(0.25 / ranges[row].max(), 1 / ranges[row].min(), limits.ambiguous_steps)
    # At a wrong range an emitter turns a little aside, so each one's direction is tried.
    trials = steering.layout.centre + np.kron(1 / nearness[:, None], offsets[row] / ranges[row])
    others = fit.only(~row).with_better_ambient(settings.ambient)
    merged = settled(others.joined(_likeliest(others, trials), fit.free[[loudest]]), settings)
    if detection_statistic(merged, fit.parameters[row]).max() > settings.acceptance.threshold:
        return fit
    return with_one_on_each_sight(pruned(merged, settings), settings)


def at_likeliest_ranges(fit: Fit, settings: Settings) -> Fit:
    """Each emitter at its best range, and alone on that stretch of its line of sight."""
    for position in fit.positions[np.argsort(-fit.gamma.sum(axis=0))]:
        matches = np.flatnonzero(np.all(fit.positions == position, axis=1))
        if len(matches):  # otherwise it went with a stronger one
            fit = _at_likeliest_range(fit, matches[0], settings)
    return pruned(settled(fit, settings), settings)


def _at_likeliest_range(fit: Fit, emitter: int, settings: Settings) -> Fit:
    steering, limits = fit.space.steering, settings.reflections
    frequency = np.average(fit.bins.frequencies, weights=fit.gamma.sum(axis=1) + 1e-30)
    reach = limits.ambiguous_range * steering.speed_of_sound / frequency
    position = fit.positions[emitter]
    sight = (position - steering.layout.centre) * fit.free[emitter, :3]
    sight /= np.linalg.norm(sight) or 1

    offsets = fit.positions - position
    aside = np.linalg.norm(np.cross(offsets, sight), axis=1)
    others = fit.only((np.linalg.norm(offsets, axis=1) > reach) | (aside > SIGHT_WIDTH * reach))
    shifts = np.linspace(-reach, reach, limits.ambiguous_steps, endpoint=False)
    # A wall's fringes lie across its normal, so a wrong one may be beside the line of sight.
    ways = np.vstack([sight, np.eye(3)[fit.free[emitter, :3]]])
    moves = np.reshape(shifts[:, None, None] * ways, (-1, 3))
    trials = np.tile(fit.parameters[emitter], (len(moves), 1))
    trials[:, :3] += moves
    return others.joined(_likeliest(others, trials), fit.free[[emitter]])


def _likeliest(fit: Fit, trials: np.ndarray) -> np.ndarray:
    """The row `(1, n)` of `trials` that would lower the cost most, at its best power."""
    expected, measured = fit.probe(trials)
    ratios = (measured / expected).clip(1)
    return trials[[(ratios - np.log(ratios)).sum(axis=0).argmax()]]
