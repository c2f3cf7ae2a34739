"""A long recording is searched segment by segment, so that a brief source is not lost."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from sonosift.dsp import speech, welch
from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.statistics import detection_statistic
from sonosift.field.measurement import Measurement
from sonosift.field.problem import Problem
from sonosift.field.search.locator import Findings, Locator
from sonosift.field.search.reflections import NO_PARENT, assign_reflections
from sonosift.field.search.settings import Settings
from sonosift.limits import MAX_SOURCES
from sonosift.progress import steps


@dataclass(frozen=True, eq=False)
class Sighting:
    """An emitter at its clearest. `votes` is its summed statistic as a source, less as an echo."""

    parameters: np.ndarray
    free: np.ndarray
    position: np.ndarray
    errors: np.ndarray
    statistic: float
    is_clear: bool
    votes: float

    def merged(self, other: "Sighting") -> "Sighting":
        clearest = max(self, other, key=lambda sighting: sighting.statistic)
        is_clear, votes = self.is_clear or other.is_clear, self.votes + other.votes
        return replace(clearest, is_clear=is_clear, votes=votes)


class Pool:
    """The distinct emitters of all the findings that were added."""

    def __init__(self, settings: Settings) -> None:
        self._limits = settings.pooling
        self._sightings: list[Sighting] = []

    def add(self, findings: Findings) -> None:
        known = np.reshape([sighting.position for sighting in self._sightings], (-1, 3))
        assignment, margins = findings.assignment, self._margins(findings)
        for emitter in np.flatnonzero(assignment.is_original | assignment.is_echo).tolist():
            new = self._sighting(findings, emitter)
            gaps = np.linalg.norm(known - new.position, axis=1)
            if gaps.min(initial=np.inf) > margins[emitter]:
                self._sightings.append(new)
            else:
                self._sightings[gaps.argmin()] = self._sightings[gaps.argmin()].merged(new)

    def best(self) -> list[Sighting]:
        """The clear sources, then the clear echoes, the strongest of each first."""
        ranked = sorted(self._sightings, key=lambda seen: (seen.votes < 0, -abs(seen.votes)))
        return [seen for seen in ranked if seen.is_clear][:MAX_SOURCES]

    def _margins(self, findings: Findings) -> np.ndarray:
        """The distance `(emitters,)` within which an earlier sighting is of the same emitter."""
        fit, limits = findings.fit, self._limits
        errors = np.linalg.norm(findings.errors / fit.scales[:, : fit.space.axes], axis=1)
        angles = limits.near + np.minimum(limits.errors * errors, limits.farthest)
        return angles * fit.space.steering.ranges(fit.positions)

    def _sighting(self, findings: Findings, emitter: int) -> Sighting:
        fit, statistic = findings.fit, findings.statistic[emitter]
        is_clear = statistic > self._limits.clear
        if fit.ambient.is_reverberant:
            share = fit.gamma[:, emitter].mean() / fit.bins.mics
            is_clear &= share > self._limits.clear_share_in_rooms
        return Sighting(
            parameters=fit.parameters[emitter],
            free=fit.free[emitter],
            position=fit.space.region.positions(fit.space.folded(fit.parameters[[emitter]]))[0],
            errors=findings.errors[emitter],
            statistic=statistic,
            is_clear=is_clear,
            votes=statistic if findings.assignment.is_original[emitter] else -statistic,
        )


def segment_duration(measurement: Measurement) -> float:
    """Seconds. Cross-spectra are one segment."""
    recording = measurement.recording
    return speech.TURN * speech.time_scale(recording.rate) if recording else np.inf


def locate_in_segments(
    problem: Problem, settings: Settings, earlier: Fit | None = None
) -> Findings:
    """The emitters of all segments, measured on the whole. One goes on from an `earlier` fit."""
    recording = problem.measurement.recording
    count = round(recording.duration / segment_duration(problem.measurement)) if recording else 1
    if count <= 1:
        return Locator(problem, settings).locate(earlier)
    sightings, whole, gains = _search_segments(problem, count, settings)
    locator = Locator(replace(problem, measurement=whole), settings)
    fit, is_brief = _fit_to_whole(locator, sightings, gains)
    findings = _judged_by_segments(fit, sightings, is_brief, settings)
    wanted = problem.options.sources
    if wanted and wanted > findings.assignment.is_original.sum():
        fit = locator.search.with_at_least(locator.search.run(findings.fit), int(wanted))
        return Findings.of(fit, settings)
    return replace(findings, is_paused=locator.has_crowd(fit))


def _search_segments(
    problem: Problem, count: int, settings: Settings
) -> tuple[list[Sighting], Measurement, np.ndarray]:
    """Each from the last one's emitters. Also gives the whole measurement, and the last gains."""
    whole, mics = problem.measurement, len(problem.channels)
    assert whole.recording and whole.frame
    typical = replace(whole, snapshots=whole.snapshots / count)
    locator, pool, fit = (
        Locator(replace(problem, measurement=typical), settings),
        Pool(settings),
        None,
    )
    total = np.zeros((len(whole.frequencies), mics, mics), np.complex64)
    segments = welch.segment_csms(whole.recording, whole.frame, whole.frequencies, count)
    for share, csm, _ in steps(segments, "Locating", count):
        fit = locator.find(replace(typical, known_csm=csm), fit)
        pool.add(Findings.of(fit, settings))
        total += np.float32(share) * csm
    assert fit is not None
    return pool.best(), replace(whole, known_csm=total), fit.bins.gains


def _fit_to_whole(
    locator: Locator, sightings: list[Sighting], gains: np.ndarray
) -> tuple[Fit, np.ndarray]:
    """The sightings refined on the whole measurement, and which were too brief for that."""
    settings = locator.settings
    fit = Fit.empty(locator.search_bins(locator.problem.measurement, gains))
    if sightings:
        parameters, free = zip(*((s.parameters, s.free) for s in sightings), strict=True)
        fit = fit.joined(np.array(parameters), np.array(free))
    fit = fit.with_better_ambient(settings.ambient).with_better_ambient(settings.ambient)
    fit = locator.on_final_bins(fit)
    best = np.array([sighting.statistic for sighting in sightings])
    is_brief = detection_statistic(fit) < settings.pooling.brief * best
    return locator.polished(fit.holding(is_brief)), is_brief


def _judged_by_segments(
    fit: Fit, sightings: list[Sighting], is_brief: np.ndarray, settings: Settings
) -> Findings:
    """The segments' votes say what is a source: on the whole, a brief one looks like a copy."""
    is_source = np.array([sighting.votes > 0 for sighting in sightings], bool)
    assignment = assign_reflections(fit, settings)
    kept = ~assignment.is_duplicate & (is_source | assignment.is_echo)
    sightings, is_source, is_brief = (
        list(compress(sightings, kept)),
        is_source[kept],
        is_brief[kept],
    )
    findings = Findings.of(fit.only(kept), settings)

    assignment = findings.assignment
    assignment.parent[~is_source & assignment.is_original] = NO_PARENT
    assignment.parent[is_source] = np.flatnonzero(is_source)
    assignment.is_echo[is_source] = False
    for emitter in np.flatnonzero(is_brief):
        findings.errors[emitter] = sightings[emitter].errors
    return replace(findings, statistic=np.array([sighting.statistic for sighting in sightings]))
