"""Whether a small array tells range after all, because the sound is high and near enough."""

from dataclasses import replace

import numpy as np

from sonosift.field.likelihood.directional import PointModel, Points
from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.scoring import standard_errors
from sonosift.field.problem import Problem
from sonosift.field.search.locator import Locator
from sonosift.field.search.segments import segment_duration
from sonosift.field.search.settings import Settings


def in_likelier_region(problem: Problem, settings: Settings) -> Problem:
    """`problem` over its `near_region`, if a first look finds its loudest source clearly near."""
    if problem.near_region is None:
        return problem
    near = problem.over(problem.near_region)
    opening = near.measurement.opening(segment_duration(near.measurement))
    glance = replace(settings, effort=replace(settings.effort, rounds=1, gain_rounds=0))
    fit = Locator(replace(near, measurement=opening), glance).find(opening)
    if not len(fit):
        return problem
    loudest = fit.gamma.sum(axis=0).argmax()
    error = np.linalg.norm(standard_errors(fit)[loudest] / fit.scales[loudest])
    is_inside = near.region.contains(fit.space.folded(fit.parameters)[loudest])
    is_bent = _beyond_plane_wave(fit, loudest) > settings.reflections.trace
    return near if (is_inside or is_bent) and error < settings.listing.vague_range else problem


def near_place(
    near: Problem, model: PointModel, onsets: Points, direction: np.ndarray, settings: Settings
) -> np.ndarray | None:
    """The position along `direction` that `onsets` show, if it is in the region of `near`.

    A body's shadow deepens as a source comes near, so onsets tell this without a search.
    """
    limits, steering = settings.intermittence, near.steering
    ranges = steering.layout.aperture * np.geomspace(*limits.tried_ranges)
    places = steering.origin + np.outer(ranges, direction)
    model = replace(model, steering=steering)
    best = places[model.totals(onsets, places).argmax()]
    left, far_left = (np.median(1 - model.coherences(onsets, at)) for at in (best, places[-1]))
    return best if left < limits.nearer * far_left and near.region.contains(best) else None


def _beyond_plane_wave(fit: Fit, emitter: int) -> float:
    """The share of an emitter's sound that a direction leaves, for other sources to explain."""
    steering = fit.space.steering
    direction = fit.positions[emitter] - steering.layout.centre
    direction /= np.linalg.norm(direction)
    waves = steering.plane_waves().vectors(direction[None], fit.bins.frequencies)[..., 0]
    taken = np.abs(np.vecdot(waves, fit.vectors.rows[:, emitter])) ** 2 / np.vecdot(waves, waves)
    return float(1 - np.average(taken.real, weights=fit.gamma[:, emitter] + 1e-30))
