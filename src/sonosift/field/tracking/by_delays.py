"""A stream tracked by its delays, for microphones whose positions do not hold to the wavelength.

It is searched in overlapping stretches. Each is given out once the next has been searched, which
confirms new tracks and smooths the paths.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from sonosift.acoustics.geometry import spread_out
from sonosift.acoustics.levels import decibels
from sonosift.acoustics.region import Region
from sonosift.dsp import speech
from sonosift.dsp.health import refuse_non_finite
from sonosift.dsp.recording import Recording
from sonosift.errors import Limitation
from sonosift.field.delays.describing import listener_for, tone_warnings
from sonosift.field.delays.echoes import LATEST
from sonosift.field.delays.glimpses import Glimpse, Scout
from sonosift.field.delays.listening import Listener
from sonosift.field.delays.placed import MARGIN, SEARCHED_MICS, box_around, same_place
from sonosift.field.measurement import SHORTEST_FRAME
from sonosift.field.model import reference_row
from sonosift.field.problem import Problem
from sonosift.field.search.describing import geometry_limitations
from sonosift.field.tracking.delay_audio import separated
from sonosift.field.tracking.sightings import DelayAssociation, Sighter, Sighting
from sonosift.field.tracking.turns import Turns
from sonosift.field.tracking.windows import TrackPoint, Window

STEPS = 3  # usual windows that are searched together
NOTE = (
    "the microphones are far apart, so sources were tracked by their delays, allowing for "
    "microphones that are {:.2g} m off"
)
UNCLEAR = (
    "most sounds were too unclear to be placed within a syllable, and have no track; use more "
    "microphones, or decompose, which listens for longer to sources that stay put"
)
FEWEST_MISSED = 3  # steps with a sighting and no track, from which the user should know
STRAYS = (
    "most clear sounds had delays that fit no place, and have no track; check the positions, their "
    "order and units, and that the recorders share a clock"
)


@dataclass(frozen=True, eq=False)
class _Point:
    """A track from sample `start` to `stop`, with its `power` in Pa² at 1 m."""

    track: int
    start: int
    stop: int
    place: np.ndarray
    power: float


class DelayTracker:
    """For a stream like the recording of `whole`, in windows of `size` samples.

    The first sample pushed is number `first`.
    """

    def __init__(self, whole: Problem, size: int, reference: int | None, first: int) -> None:
        calibrated = whole.measurement.recording
        assert calibrated
        self._rate, self._size = calibrated.rate, size
        self._scale = scale = speech.time_scale(self._rate)
        self._step = round(speech.TRACKING_WINDOW * scale * self._rate)
        if not whole.region_given:
            whole = whole.over(box_around(whole.steering.layout, MARGIN))
        # The reference comes first, so that activity and audio are on its clock.
        row = reference_row(whole.channels, reference)
        rows = np.asarray(spread_out(whole.steering.mics, SEARCHED_MICS, row))
        gains = np.ones(calibrated.channels) if calibrated.gains is None else calibrated.gains
        self._gains = gains[rows].astype(np.float32)[:, None]
        blank = Recording(np.zeros((len(rows), 2 * STEPS * self._step), np.float32), self._rate)
        searched = replace(
            whole,
            steering=whole.steering.select(rows),
            channels=whole.channels[rows],
            measurement=whole.measurement.of(blank),
        )
        self._searched = listener_for(searched, blank)[0]
        self._array_notes = [str(text) for text in whole.warnings if isinstance(text, Limitation)]
        warnings = tuple(text for text in whole.warnings if not isinstance(text, Limitation))
        self.problem = replace(whole, measurement=self._searched.measurement, warnings=warnings)

        self._scout = Scout(self._searched, self._rate)
        self._association = DelayAssociation(
            self._searched, self._scout.survey, self._step / self._rate
        )
        self._turns = Turns(speech.SHORTEST_PAUSE * scale)
        self._margin = round(self._scout.margin * self._rate)
        self._context = max(STEPS * self._step, self._margin)  # around audio, to learn from
        self.latency = (2 * STEPS * self._step + self._margin + size) / self._rate

        self._samples = np.empty((len(rows), 0), np.float32)
        self._first = self._heard = self._settled = self._given = first  # samples of the stream
        self._audio, self._fading = np.empty((1, 0), np.float32), np.empty((0, 0), np.float32)
        self._sighted = self._tracked = 0  # steps
        self._points: deque[_Point] = deque()
        self._inside, self._tones = -np.inf, list[str]()

    @property
    def notes(self) -> list[str]:
        """Standing limits of the geometry, for the stream so far."""
        notes = [*self._array_notes, NOTE.format(self._scout.survey.position_error)]
        if tracks := self._association.confirmed:
            notes += geometry_limitations(self.problem, np.array([t.positions[-1] for t in tracks]))
        return notes

    @property
    def doubts(self) -> list[str]:
        """About sound that has no track."""
        if self._scout.strays > self._scout.placed:
            return [STRAYS, *self._tones]
        missed = self._sighted - self._tracked
        return [UNCLEAR] * (missed >= max(self._tracked, FEWEST_MISSED)) + self._tones

    def push(self, samples: np.ndarray) -> list[Window]:
        """Take the next block of all the input's channels."""
        used = samples[self._searched.channels] * self._gains
        refuse_non_finite(np.isfinite(used).all(axis=1), self._searched.channels)
        self._samples, windows = np.hstack([self._samples, used]), list[Window]()
        while self._end >= self._heard + STEPS * self._step + self._margin:
            before = self._heard
            self._search(before + STEPS * self._step)
            self._settle(before)
            windows += self._windows(is_last=False)
        return windows

    def flush(self) -> list[Window]:
        """End the stream."""
        while (before := self._heard) < self._end:
            self._search(min(before + STEPS * self._step, self._end))
            self._settle(before)
        self._settle(self._end)
        return list(self._windows(is_last=True))

    @property
    def _end(self) -> int:
        return self._first + self._samples.shape[1]

    def _listener(self, start: int, stop: int) -> tuple[Listener, int]:
        """For as many of these samples as there are, and the number of the first."""
        start = max(start, self._first)
        samples = self._samples[:, start - self._first : stop - self._first]
        recording = Recording(samples, self._rate)
        return Listener(recording, self._searched.measurement.of(recording)), start

    def _search(self, stop: int) -> None:
        """Add the detections up to that sample to the tracks."""
        start, self._heard = self._heard, stop
        if self._end - self._first < max(self._step, 2 * SHORTEST_FRAME):
            return
        listener, first = self._listener(start - self._margin, stop + self._margin)
        if not np.ptp(listener.recording.samples, axis=1).any():
            return
        glimpses = self._scout.search(listener.recording, start - first, stop - first)
        glimpses, background = list(self._wanted(glimpses, first)), listener.background()
        if not (glimpses or self._tones or self._association.confirmed):
            self._tones = tone_warnings(background, 0 * background.power, self._scale)
        edges = self._edges(start, stop)
        sighter = Sighter(listener, background.floor, first, self._scout.survey, self._association)
        found = sighter.in_steps(glimpses, [edge - first for edge in edges])
        for ends, sightings in zip(pairwise(edges), found, strict=True):
            self._association.add(self._centre(*ends), list(sightings))
            self._sighted += bool(sightings)

    def _wanted(self, glimpses: list[Glimpse], first: int) -> Iterator[Glimpse]:
        """Without those beyond a given region. A far one in another's wake may be its echo."""
        region, slack = self.problem.region, same_place(self.problem)
        assert isinstance(region, Region)
        for each in sorted(glimpses, key=lambda each: each.passage.start):
            nearest = each.position.clip(region.low, region.high)
            if np.linalg.norm(each.position - nearest) <= slack:
                self._inside = max(self._inside, first + each.passage.stop)
                yield replace(each, position=nearest) if self.problem.region_given else each
            elif not self.problem.region_given:
                since = (first + each.passage.start - self._inside) / self._rate
                yield replace(each, is_sure=each.is_sure and since > LATEST * self._scale)

    def _edges(self, start: int, stop: int) -> list[int]:
        return [*range(start, stop, self._step), stop]

    def _centre(self, start: int, stop: int) -> float:
        return (start + stop) / 2 / self._rate

    def _settle(self, stop: int) -> None:
        """Fix the points, turns and audio up to that sample."""
        start, self._settled = self._settled, stop
        if stop == start:
            return
        for ends in pairwise(self._edges(start, stop)):
            time = self._centre(*ends)
            tracks = [track for track in self._association.confirmed if time in track.times]
            self._tracked += bool(tracks)
            for track, place in zip(tracks, self._association.positions(tracks, time), strict=True):
                sighting = track.detections[track.times.index(time)]
                assert isinstance(sighting, Sighting)
                number = track.number
                self._turns.add(number, sighting.span)
                self._points.append(_Point(number, *ends, place, float(sighting.spectrum.sum())))
        self._add_audio(start, stop)
        spent = max(stop - self._context - self._first, 0)
        self._samples, self._first = self._samples[:, spent:], self._first + spent

    def _add_audio(self, start: int, stop: int) -> None:
        """Each stretch is separated on its own, and fades in over the end of the last."""
        fade = min(round(speech.FRAME * self._scale * self._rate), self._end - stop)
        count, length = len(self._association.confirmed), stop - start
        audio = np.zeros((1 + count, length + fade), np.float32)
        audio[0] = self._samples[0, start - self._first : stop + fade - self._first]
        if self._association.confirmed:
            listener, first = self._listener(start - self._context, stop + STEPS * self._step)
            for number, part in separated(self._searched, self._association, listener, first):
                audio[number] += part[start - first : stop + fade - first]
        old = self._fading[:, :length]
        rise = np.linspace(0, 1, old.shape[1], dtype=np.float32)
        audio[1:, : len(rise)] *= rise
        audio[1 : 1 + len(old), : len(rise)] += old * (1 - rise)
        self._fading = audio[1:, length:]
        before = np.pad(self._audio, ((0, len(audio) - len(self._audio)), (0, 0)))
        self._audio = np.hstack([before, audio[:, :length]])

    def _windows(self, is_last: bool) -> Iterator[Window]:
        while (left := self._settled - self._given) >= (1 if is_last else self._size):
            start, stop = self._given, self._given + min(left, self._size)
            audio, self._audio = np.hsplit(self._audio, [stop - start])
            self._given = stop
            turns = self._turns.ended(stop / self._rate, is_last and stop == self._end)
            sources = tuple(self._during(start, stop))
            yield Window(self._centre(start, stop), sources, audio[1:], audio[0], turns)

    def _during(self, start: int, stop: int) -> Iterator[TrackPoint]:
        """A window of another length than the steps has their mean."""
        while self._points and self._points[0].stop <= start:
            self._points.popleft()
        points = [point for point in self._points if point.start < stop and point.power > 0]
        for number in sorted({point.track for point in points}):
            own = [point for point in points if point.track == number]
            shares = np.array([min(p.stop, stop) - max(p.start, start) for p in own]) / (
                stop - start
            )
            level = decibels(shares @ [point.power for point in own], self.problem.medium)
            yield TrackPoint(number, np.average([p.place for p in own], 0, shares), float(level))
