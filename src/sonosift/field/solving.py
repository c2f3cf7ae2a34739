"""From a problem to its sound field, with the checks of the result."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from sonosift.field import fourier_sign
from sonosift.field.arrays import unmeasured_directions
from sonosift.field.delays.choosing import by_delays_or
from sonosift.field.error_bars import assumed_errors, with_systematic_errors
from sonosift.field.fitness import explained_share, poor_fit, unclaimed_tones
from sonosift.field.grid_solver import GridSolver
from sonosift.field.gridded import solve_on_grid
from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.statistics import misfit
from sonosift.field.mapping.echoes import with_echoes_of_extents
from sonosift.field.mapping.extended import with_extended_sources
from sonosift.field.mapping.low_frequencies import without_unplaced_sound
from sonosift.field.model import SoundField
from sonosift.field.moving.noticing import undeclared_motion
from sonosift.field.moving.solving import solve_moving
from sonosift.field.problem import Problem
from sonosift.field.screening import screened
from sonosift.field.search.describing import describe, with_caveats
from sonosift.field.search.faint import with_faint_sources
from sonosift.field.search.finding import find_sources
from sonosift.field.search.locator import Findings
from sonosift.field.search.settings import DEFAULT, Settings
from sonosift.field.separating.activity import with_activity
from sonosift.field.skew import aligned, late_samples
from sonosift.field.wiring import check_wiring
from sonosift.limits import MAX_SOURCES
from sonosift.parallel import own_threads


def solve(problem: Problem, solver: GridSolver | None, settings: Settings = DEFAULT) -> SoundField:
    """By a grid `solver`, by the search, or where phases do not hold by delays."""
    return by_delays_or(problem, partial(_by_phases, solver=solver, settings=settings))


def _by_phases(problem: Problem, solver: GridSolver | None, settings: Settings) -> SoundField:
    problem = screened(problem)
    if problem.moving:
        return solve_moving(problem, *assumed_errors(problem))
    sound, explained = _solved(problem, solver, settings)
    if (lags := late_samples(sound)) is not None:
        sound, explained = _solved(aligned(problem, lags), solver, settings)
    doubts = check_wiring(sound.measurement, sound.steering, sound.channels) + poor_fit(explained)
    doubts += unclaimed_tones(sound) + unmeasured_directions(sound)
    doubts = undeclared_motion(sound) or doubts  # motion explains the others
    sound = replace(sound, warnings=(*doubts, *sound.warnings))
    return with_activity(with_systematic_errors(sound, problem))


def _solved(
    problem: Problem, solver: GridSolver | None, settings: Settings
) -> tuple[SoundField, float]:
    """The sound field, and its `explained_share`."""
    if solver is not None:
        sound = solve_on_grid(problem, solver, settings)
        return sound, explained_share(sound)
    # A patch would take every point allowed, at great cost, and the first few outline it.
    crowd = settings.effort.crowd if problem.options.sources is None else MAX_SOURCES
    brief = replace(settings, effort=replace(settings.effort, most_sources=crowd))
    with own_threads():
        found = _with_likelier_sign(_Search.of(problem, brief), brief)
        sound = found.completed(settings)
        if found.findings.is_paused and len(sound.sources) >= crowd * 2 // 3:
            found = _Search.of(found.problem, settings, found.findings.fit)
            sound = found.completed(settings)
    return sound, found.explained


@dataclass(frozen=True, eq=False)
class _Search:
    """The `points` that a search of `problem` found, and their `explained` share."""

    problem: Problem
    findings: Findings
    points: SoundField
    explained: float

    @classmethod
    def of(cls, problem: Problem, settings: Settings, paused: Fit | None = None) -> Self:
        problem, findings = find_sources(problem, settings, paused)
        points = describe(problem, with_faint_sources(problem, findings, settings), settings)
        return cls(problem, findings, points, explained_share(points))

    def completed(self, settings: Settings) -> SoundField:
        """With what points cannot describe. A count that the user gave is one of points."""
        sound, fit = self.points, self.findings.fit
        if self.problem.options.sources is None:
            sound = with_extended_sources(sound, misfit(fit))
            sound = with_echoes_of_extents(sound, settings.walls)
        return with_caveats(self.problem, without_unplaced_sound(sound), self.findings, settings)


def _with_likelier_sign(found: _Search, settings: Settings) -> _Search:
    """Cross-spectra may have been stored with the other Fourier sign."""
    problem, measurement = found.problem, found.problem.measurement
    if measurement.recording:
        return found
    if not fourier_sign.is_suspect(found.points, found.findings, found.explained):
        return found
    background = measurement.background and measurement.background.conjugated()
    conjugate = replace(measurement, known_csm=measurement.csm.conj(), background=background)
    warnings = (fourier_sign.WARNING, *problem.warnings)
    rival = _Search.of(replace(problem, measurement=conjugate, warnings=warnings), settings)
    gain = rival.explained - found.explained
    return rival if fourier_sign.fits_far_better(rival.findings, found.findings, gain) else found
