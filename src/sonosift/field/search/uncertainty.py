"""Error bars of a small array, where the likelihood's own are too small or have no meaning."""

from dataclasses import replace

import numpy as np

from sonosift.field.likelihood.bearings import Bearings, coordinate_errors
from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.scoring import standard_errors
from sonosift.field.problem import Problem
from sonosift.field.search.listing import heard_axes, is_near, reported_coordinates
from sonosift.field.search.locator import Findings
from sonosift.field.search.settings import Settings
from sonosift.field.search.voting import is_small

NUDGE = 1e-3  # degrees


def with_true_errors(problem: Problem, findings: Findings, settings: Settings) -> Findings:
    """`findings` from averages, with one angle for a line, and with what a room's echoes do."""
    if np.any(heard_axes(problem) != problem.region.free):
        findings = _with_one_angle(problem, findings)
    fit, limits = findings.fit, settings.listing
    if not (len(fit) and fit.ambient.is_reverberant and is_small(problem, settings.voting)):
        return findings
    # Early echoes shift all bands alike, so the scatter between bands does not show them.
    errors, chart = findings.errors.copy(), Bearings(problem.steering)
    for emitter, gamma in enumerate(fit.gamma.T + 1e-30):
        frequency = np.average(fit.bins.frequencies, weights=gamma)
        phase = limits.echo_phase * np.average(fit.ambient.diffuse.clip(0, 1), weights=gamma)
        error = min(phase / chart.phase_rate(frequency), limits.largest_echo_shift)
        shifts = coordinate_errors(fit.space, fit.parameters[emitter], heard_axes(problem), error)
        errors[emitter] = np.hypot(errors[emitter], shifts)
    return replace(findings, errors=errors)


def has_known_ranges(
    problem: Problem, coordinates: np.ndarray, errors: np.ndarray, settings: Settings
) -> bool:
    """Whether positions in a guessed box are worth more than their directions."""
    if problem.region_given or problem.steering.far_field:
        return True
    largest = settings.listing.known_range * problem.steering.ranges(coordinates)
    is_known = np.linalg.norm(errors, axis=1) < largest
    return bool(np.all(is_known & is_near(problem, coordinates)))


def _with_one_angle(problem: Problem, findings: Findings) -> Findings:
    """A line hears its angle to a source alone, so only that has an error."""
    space, free = findings.fit.space, heard_axes(problem)
    coordinates = reported_coordinates(problem, space, findings.fit.parameters)
    frees = np.tile(free, (len(coordinates), 1))
    fit = Fit(findings.fit.ambient, coordinates, frees, findings.fit.gamma)
    # A linear error has no bound towards the line's ends; the error of the bearing has.
    chart = Bearings(space.steering)
    slopes = (
        chart.of(space.positions(coordinates + NUDGE * free)) - chart.of(fit.positions)
    ) / NUDGE
    gaps = np.linalg.norm(slopes, axis=1) * standard_errors(fit)[:, free.argmax()]
    errors = [
        coordinate_errors(space, at, free, gap) for at, gap in zip(coordinates, gaps, strict=True)
    ]
    return replace(findings, fit=fit, errors=np.reshape(errors, coordinates.shape))
