"""The sources of one short window around a small array, as `search.census` finds a recording's.

In a room, the fit of a small array's window is biased and has ghosts. There, onsets vote for what
comes and goes, and the latest pauses are searched for what is steady.
"""

from collections import deque
from dataclasses import replace

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.dsp import speech
from sonosift.dsp.covariance import covariance
from sonosift.field.likelihood.bearings import Bearings
from sonosift.field.likelihood.bins import Bins
from sonosift.field.measurement import Measurement
from sonosift.field.problem import Problem
from sonosift.field.search.election import clusters
from sonosift.field.search.listing import reported_coordinates
from sonosift.field.search.locator import parameter_space
from sonosift.field.search.placing import placed
from sonosift.field.search.rig import Accounts
from sonosift.field.search.settings import DEFAULT
from sonosift.field.search.sustained import steady_sources
from sonosift.field.search.voting import Voter, is_small
from sonosift.field.tracking.detections import Detection, positions_of
from sonosift.field.tracking.fitted import FitDetector
from sonosift.field.tracking.pauses import Pauses, Stretch
from sonosift.field.tracking.settings import TrackSettings

DEEPEST_SHARE = 3  # one pause in so many is among the deepest


def voter_for(problem: Problem, settings: TrackSettings) -> Voter | None:
    """`None` unless the array is small, and its band wide enough for onsets to vote."""
    recording, search = problem.measurement.recording, settings.search
    if not (recording and is_small(problem, search.voting)):
        return None
    band = problem.options.band or (0, np.inf)
    voter = Voter(problem.steering, recording.rate, band, search.voting)
    return voter if len(voter.bins) >= search.acceptance.narrow_band else None


class SmallArrayDetector:
    """For consecutive windows like `problem`'s measurement. See `FitDetector` for `has_shared`."""

    def __init__(
        self, problem: Problem, voter: Voter, pauses: Pauses, settings: TrackSettings
    ) -> None:
        self._problem, self._voter, self._pauses, self._settings = problem, voter, pauses, settings
        self._space, self._chart = parameter_space(problem), Bearings(problem.steering)
        self.fits = FitDetector(problem, pauses, settings)
        resolution = 1 / self._chart.phase_rate(voter.model.frequencies[-1])
        self._is_sharp = resolution < settings.fit.one_source
        self._biased: deque[bool] = deque(maxlen=settings.gating.memory)
        self._past = np.empty((len(problem.channels), 0), np.float32)
        self._searched: list[Stretch] = []
        self._steady: list[Detection] = []
        self._has_shared, self._windows = False, 0

    @property
    def has_shared(self) -> bool:
        return self._has_shared or self.fits.has_shared

    @property
    def is_room(self) -> bool:
        """Whether so many of the last fits were biased that none is trusted."""
        return sum(self._biased) > self._settings.small.clean_share * len(self._biased)

    def detect(self, window: Measurement, span: tuple[float, float]) -> list[Detection]:
        """The sources of `window`, which lasts from the first to the second of `span`."""
        assert window.recording
        limits, voted = self._settings.small, self._voted(window.recording.samples, span[1])
        fitted, steady = self._fitted(window, span, voted), self._sustained(span)
        others = voted + self._apart(steady, voted, limits.same)
        if self._is_sharp:
            # Beside a voice, what has no votes and is not steady may be its echo.
            unproven = self._apart(fitted, others, limits.same) if voted else []
            fitted = [replace(each, evidence=0) if each in unproven else each for each in fitted]
            return fitted + self._apart(others, fitted, limits.same_as_fitted)
        # In wide beams a fit lies between the sources, so it only adds what has no onsets.
        return others or [replace(each, is_rough=True) for each in fitted]

    def _fitted(
        self, window: Measurement, span: tuple[float, float], voted: list[Detection]
    ) -> list[Detection]:
        """The sources by the window's fit, unless the last fits were biased, as in a room."""
        limits, verdicts = self._settings.small, self._biased
        self._windows += 1
        if (
            self.is_room
            and sum(verdicts) >= limits.sure_room
            and self._windows % limits.room_checks
        ):
            return []
        if fitted := self.fits.detect(window, span):
            clearest = sorted(voted, key=lambda each: -each.evidence)[:1]
            misses = bool(self._apart(clearest, fitted, limits.agreement))
            is_blind = len(self._problem.channels) == 2  # to a diffuse field, which passes as noise
            verdicts.append(misses or is_blind or self.fits.is_reverberant())
        return [] if self.is_room else fitted

    def _voted(self, samples: np.ndarray, end: float) -> list[Detection]:
        """The clusters of the votes of `samples`, which last until `end` seconds."""
        voter, limits, election = self._voter, self._settings.small, self._settings.search.election
        hop, samples = voter.stft.hop, np.hstack([self._past, samples])
        frames = samples.shape[1] // hop - 1
        self._past = samples[:, max(frames - voter.lead, 0) * hop :]
        # At unit scale, single precision holds the powers of any recording.
        if frames <= voter.lead or not (scale := np.abs(samples).max()):
            return []
        ranked = sorted(self._pauses.stretches, key=lambda stretch: stretch.power)
        quiet = np.hstack([stretch.samples for stretch in ranked[: len(ranked) // 2 + 1]])
        background = voter.spectra(quiet / scale)
        onsets = voter.onsets(
            voter.spectra(samples / scale), covariance(background) if background.size else None
        )
        start, syllable = end - samples.shape[1] / voter.rate, voter.seconds(speech.SYLLABLE)
        votes, detections = voter.cast(onsets, start), []
        for cluster in clusters(votes, voter.seconds(1), election) if len(votes) else ():
            if (weight := cluster.weights.sum()) < limits.least_votes:
                continue
            times = votes.times[cluster.members[cluster.weights >= limits.faint_vote]]
            if not len(times):
                continue
            own = onsets.only(
                np.isin(onsets.frames + 1, np.rint((times - start) * voter.rate / hop))
            )
            direction, binding = voter.direction(cluster.bearing), self._problem.region_given
            best = placed(self._space, voter.model, own, direction, election.reach, binding)
            # A word starts softly, and in a room its last syllable often has no onset.
            span = times[0] - voter.seconds(speech.FRAME), times[-1] + 2 * syllable
            evidence = max(cluster.statistic, 0) / limits.threshold
            detections += [Detection(p, span, evidence, weight, True) for p in self._listed(best)]
        return detections

    def _sustained(self, span: tuple[float, float]) -> list[Detection]:
        """The steady sources of the latest pauses. Each search that finds one again counts."""
        pauses, before = self._pauses, self._steady
        new = sum(stretch not in self._searched for stretch in pauses.stretches)
        deep = len(pauses.stretches) // DEEPEST_SHARE
        if len(pauses.stretches) < self._settings.quiet.fewest:
            self._steady = []
        if len(pauses.stretches) < self._settings.quiet.fewest or new < deep:
            return [replace(old, span=span, evidence=0) for old in self._steady]
        self._searched, evidence = pauses.stretches, 1 / (self._settings.small.searches - 1)
        self._steady = [
            Detection(position, span, evidence, is_rough=True) for position in self._machines()
        ]
        first = self._apart(self._steady, before, self._settings.small.same)
        return [replace(each, evidence=0) if each in first else each for each in self._steady]

    def _machines(self) -> list[np.ndarray]:
        """The positions of the sources that go on through the latest pauses."""
        pauses, space = self._pauses, self._space
        ranked = sorted(pauses.stretches, key=lambda stretch: stretch.power)
        least = self._settings.search.intermittence.faintest_steady * pauses.mean_power
        if ranked[0].power <= least:
            return []
        deep = len(ranked) // DEEPEST_SHARE
        parts = pauses.measured(ranked[deep:]), pauses.measured(ranked[:deep])
        found, has_shared = steady_sources(self._problem, *parts, DEFAULT)
        self._has_shared |= has_shared
        if not found:
            return []
        coordinates = np.array([source.coordinates for source in found])
        positions, spectra = space.positions(coordinates), [source.spectrum for source in found]
        received = np.array(spectra) / space.steering.ranges(positions)[:, None] ** 2
        kept = pauses.are_machines(received) & (received.sum(axis=1) > least)
        if parts[0].background:
            bins = Bins.all(space, pauses.measured(ranked))
            kept &= Accounts.of(bins, coordinates, np.transpose(spectra), True).are_own
        return [position for each in coordinates[kept] for position in self._listed(each)]

    def _listed(self, coordinates: np.ndarray) -> np.ndarray:
        """The position `(1, 3)` that the user is told, or `(0, 3)` outside the given region."""
        problem, region = self._problem, self._problem.region
        reported = reported_coordinates(problem, self._space, coordinates[None])
        position = region.positions(reported)
        if not problem.region_given:
            return position
        nearest = region.positions(reported.clip(region.low, region.high))
        gap = np.linalg.norm(self._chart.of(nearest) - self._chart.of(position), axis=1)
        return nearest[gap < self._settings.search.listing.edge_distance]

    def _apart(self, some: list[Detection], others: list[Detection], gap: float) -> list[Detection]:
        """Those of `some` whose bearing is at least `gap` from that of all `others`."""
        if not (some and others):
            return some
        gaps = distances(*(self._chart.of(positions_of(each)) for each in (some, others)))
        return [each for each, least in zip(some, gaps.min(axis=1), strict=True) if least >= gap]
