"""In a known room, a source and its images fit almost as well half a wavelength further off."""

import numpy as np

from sonosift.field.likelihood.fit import Fit
from sonosift.field.search.acceptance import pruned, settled
from sonosift.field.search.settings import Settings

SIGHT_WIDTH = 1 / 3  # of the stretch tried: an emitter further aside is another source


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
    expected, measured = others.probe(trials)
    ratios = (measured / expected).clip(1)
    best = (ratios - np.log(ratios)).sum(axis=0).argmax()  # the fall in cost at the best power
    return others.joined(trials[[best]], fit.free[[emitter]])
