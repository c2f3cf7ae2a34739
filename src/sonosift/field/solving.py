"""From a problem to its sound field, with the checks of the result."""

from dataclasses import replace

import numpy as np

from sonosift.field import fourier_sign
from sonosift.field.checks import check_wiring
from sonosift.field.fitness import explained_share, poor_fit
from sonosift.field.grid_solver import GridSolver
from sonosift.field.gridded import solve_on_grid
from sonosift.field.model import SoundField
from sonosift.field.problem import Problem
from sonosift.field.search.describing import describe
from sonosift.field.search.finding import find_sources
from sonosift.field.search.settings import DEFAULT, Settings
from sonosift.field.separating.activity import with_activity
from sonosift.parallel import own_threads


def solve(problem: Problem, solver: GridSolver | None, settings: Settings = DEFAULT) -> SoundField:
    """By a grid `solver`, or by the search."""
    if solver is None:
        sound, explained = _by_search(problem, settings)
    else:
        sound = solve_on_grid(problem, solver, settings)
        explained = explained_share(sound)
    doubts = check_wiring(sound.measurement, sound.steering, sound.channels) + poor_fit(explained)
    sound = replace(sound, warnings=(*doubts, *sound.warnings))
    if problem.unmodelled_mach is not None:
        sound = _allowing_for_drift(sound, problem.unmodelled_mach)
    return with_activity(sound)


@own_threads()
def _by_search(problem: Problem, settings: Settings) -> tuple[SoundField, float]:
    """The sound field, and its `explained_share`."""
    problem, findings = find_sources(problem, settings)
    sound = describe(problem, findings, settings)
    explained, measurement = explained_share(sound), problem.measurement
    if measurement.recording or not fourier_sign.is_suspect(sound, findings, explained):
        return sound, explained

    conjugate = replace(measurement, known_csm=measurement.csm.conj())
    warnings = (fourier_sign.WARNING, *problem.warnings)
    flipped = replace(problem, measurement=conjugate, warnings=warnings)
    flipped, rival_findings = find_sources(flipped, settings)
    rival = describe(flipped, rival_findings, settings)
    rival_explained = explained_share(rival)
    if fourier_sign.fits_far_better(rival_findings, findings, rival_explained - explained):
        return rival, rival_explained
    return sound, explained


def _allowing_for_drift(sound: SoundField, mach: np.ndarray) -> SoundField:
    """Sound drifts by up to `mach` times its path. Two standard errors then cover that."""
    if sound.steering.far_field:
        drifts = np.full((len(sound.sources), 2), np.degrees(np.linalg.norm(mach)))
    else:
        drifts = np.outer(sound.steering.ranges(sound.positions), np.abs(mach))
    sources = (
        replace(source, standard_error=np.hypot(source.standard_error, drift / 2))
        for source, drift in zip(sound.sources, drifts, strict=True)
    )
    return replace(sound, sources=tuple(sources))
