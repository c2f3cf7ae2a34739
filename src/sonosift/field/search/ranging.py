"""Whether a small array tells range after all, because the sound is high and near enough."""

from dataclasses import replace

import numpy as np

from sonosift.field.likelihood.scoring import standard_errors
from sonosift.field.problem import Problem
from sonosift.field.search.locator import Locator
from sonosift.field.search.segments import segment_duration
from sonosift.field.search.settings import Settings


def in_likelier_region(problem: Problem, settings: Settings) -> Problem:
    """`problem` over its `near_region`, if a first look finds its loudest source clearly there."""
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
    return near if is_inside and error < settings.listing.vague_range else problem
