"""From a problem to its sound field, with the checks of the result."""

from dataclasses import replace

from sonosift.field import fourier_sign
from sonosift.field.error_bars import assumed_errors, with_systematic_errors
from sonosift.field.fitness import explained_share, poor_fit, unclaimed_tones
from sonosift.field.grid_solver import GridSolver
from sonosift.field.gridded import solve_on_grid
from sonosift.field.likelihood.statistics import misfit
from sonosift.field.mapping.extended import with_extended_sources
from sonosift.field.mapping.low_frequencies import without_unplaced_sound
from sonosift.field.model import SoundField
from sonosift.field.moving.solving import solve_moving
from sonosift.field.problem import Problem
from sonosift.field.screening import screened
from sonosift.field.search.describing import describe
from sonosift.field.search.faint import with_faint_sources
from sonosift.field.search.finding import find_sources
from sonosift.field.search.locator import Findings
from sonosift.field.search.settings import DEFAULT, Settings
from sonosift.field.separating.activity import with_activity
from sonosift.field.skew import aligned, late_samples
from sonosift.field.wiring import check_wiring
from sonosift.parallel import own_threads


def solve(problem: Problem, solver: GridSolver | None, settings: Settings = DEFAULT) -> SoundField:
    """By a grid `solver`, or by the search."""
    problem = screened(problem)
    if problem.moving:
        return solve_moving(problem, *assumed_errors(problem))
    sound, explained = _solved(problem, solver, settings)
    if (lags := late_samples(sound)) is not None:
        sound, explained = _solved(aligned(problem, lags), solver, settings)
    doubts = check_wiring(sound.measurement, sound.steering, sound.channels) + poor_fit(explained)
    doubts += unclaimed_tones(sound)
    sound = replace(sound, warnings=(*doubts, *sound.warnings))
    return with_activity(with_systematic_errors(sound, problem))


def _solved(
    problem: Problem, solver: GridSolver | None, settings: Settings
) -> tuple[SoundField, float]:
    """The sound field, and its `explained_share`."""
    if solver is not None:
        sound = solve_on_grid(problem, solver, settings)
        return sound, explained_share(sound)
    if problem.options.sources is None:
        # A patch would take every point allowed, at great cost, and the first few outline it.
        effort = replace(settings.effort, most_sources=settings.effort.crowd)
        sound, explained = _by_search(problem, replace(settings, effort=effort))
        if len(sound.sources) < effort.crowd * 2 // 3:
            return sound, explained
    return _by_search(problem, settings)


@own_threads()
def _by_search(problem: Problem, settings: Settings) -> tuple[SoundField, float]:
    problem, findings = find_sources(problem, settings)
    sound = describe(problem, with_faint_sources(problem, findings, settings), settings)
    explained, measurement = explained_share(sound), problem.measurement
    if measurement.recording or not fourier_sign.is_suspect(sound, findings, explained):
        return _completed(problem, sound, findings), explained

    background = measurement.background and measurement.background.conjugated()
    conjugate = replace(measurement, known_csm=measurement.csm.conj(), background=background)
    warnings = (fourier_sign.WARNING, *problem.warnings)
    flipped = replace(problem, measurement=conjugate, warnings=warnings)
    flipped, rival_findings = find_sources(flipped, settings)
    rival = describe(flipped, with_faint_sources(flipped, rival_findings, settings), settings)
    rival_explained = explained_share(rival)
    if fourier_sign.fits_far_better(rival_findings, findings, rival_explained - explained):
        return _completed(flipped, rival, rival_findings), rival_explained
    return _completed(problem, sound, findings), explained


def _completed(problem: Problem, sound: SoundField, findings: Findings) -> SoundField:
    """With what points cannot describe. A count that the user gave is one of points."""
    if problem.options.sources is None:
        sound = with_extended_sources(sound, misfit(findings.fit))
    return without_unplaced_sound(sound)
