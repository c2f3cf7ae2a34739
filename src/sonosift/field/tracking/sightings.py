"""Glimpses of sources among microphones far apart, as detections, and their association."""

from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np

from sonosift.acoustics.multilateration import Survey
from sonosift.dsp.activity import near
from sonosift.field.delays.counting import Found, Passage
from sonosift.field.delays.describing import spectrum_of
from sonosift.field.delays.glimpses import CLEAR, Glimpse
from sonosift.field.delays.listening import Heard, Listener
from sonosift.field.problem import Problem, stretch_of
from sonosift.field.source import Arrivals
from sonosift.field.tracking.association import Association, Track
from sonosift.field.tracking.detections import Detection, positions_of
from sonosift.field.tracking.settings import Gating

# Distances are in units of a room's usual range or, if that is more, of a share of the aperture.
RANGE, RANGE_SHARE = 2.5, 0.1  # m in air at audio rates; of the aperture
GATING = Gating(
    look_ahead=6,
    gate=0.25,
    doubtful_gate=0.25,
    widest_gate=1.0,
    halo=0.6,
    least_pace=0.2,
    smoothing=1.0,
)
ONE_SOURCE = 0.4  # within one step: echoes that pass for the direct sound move a place so far
SPANNED = 2.0  # steps, within which a faint sound must be timed
TILES = 4  # of a step, each of which is heard with the delays of its own glimpse


@dataclass(frozen=True, eq=False, kw_only=True)
class Sighting(Detection):
    """With its `arrivals`, and its `spectrum` `(bins,)` in Pa² at 1 m over the step."""

    arrivals: Arrivals
    spectrum: np.ndarray


class DelayAssociation(Association):
    """Places are as far apart as their delays are.

    So what the array hardly tells, such as height over flat ground, splits no track.
    """

    def __init__(self, problem: Problem, survey: Survey, step: float) -> None:
        scale, speed = problem.measurement.time_scale, problem.steering.speed_of_sound
        super().__init__(problem.steering, step, scale, GATING)
        metres = max(RANGE * stretch_of(scale, speed), RANGE_SHARE * survey.layout.aperture)
        self._survey, self._unit = survey, metres / speed

    def apart(self, known: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """`(known, positions)`. Amid the microphones it is about their distance over the unit."""
        changes = self._survey.delays(known)[:, None] - self._survey.delays(positions)
        return np.sqrt(2) * changes.std(axis=2) / self._unit

    def _offsets(self, known: np.ndarray, positions: np.ndarray) -> np.ndarray:
        return self.apart(known, positions) if len(known) else np.empty((0, len(positions)))

    def _assign(
        self, tracks: list[Track], time: float, detections: list[Detection], widest: float = np.inf
    ) -> list[Detection]:
        """A walker's wide gate does not take what a newcomer has just begun."""
        if not (tracks and tracks[0].number and self._tentative and detections):
            return super()._assign(tracks, time, detections, widest)
        own, new = (
            self._gaps(t, time, detections)[0].min(axis=0) for t in (tracks, self._tentative)
        )
        is_new = (new < self._limits.gate / 2) & (own > ONE_SOURCE)
        others = super()._assign(tracks, time, list(compress(detections, ~is_new)), widest)
        return [*others, *compress(detections, is_new)]

    def _evidence(self, track: Track) -> float:
        """Beside a source that has just sounded, a detection may be one of its strays."""
        evidence = sum(detection.evidence for detection in track.detections)
        recent = [t for t in self.confirmed if track.times[0] - t.times[-1] < self._coasting]
        if not recent:
            return evidence
        seats = positions_of([each.detections[-1] for each in recent])
        gap = self.apart(seats, self._seat(track)[None]).min()
        return evidence * min(gap / self._limits.halo, 1) ** 4


@dataclass(frozen=True, eq=False)
class Sighter:
    """Turns the glimpses of a stretch, whose first sample is the stream's `first`, into sightings.

    `floor` is that of the `listener`'s recording.
    """

    listener: Listener
    floor: np.ndarray
    first: int
    survey: Survey
    association: DelayAssociation

    def in_steps(self, glimpses: list[Glimpse], edges: list[int]) -> list[list[Sighting]]:
        """For each step between these samples of the stretch, the clearest first."""
        rate = self.listener.recording.rate
        glimpses = sorted(glimpses, key=lambda each: -each.weight)
        sounding = {each: self._heard([each.passage]).activity for each in glimpses}
        # Where frames are long, what is too faint to be timed is mostly the skirt of a loud sound.
        longest = SPANNED * (edges[1] - edges[0]) / rate
        glimpses = [g for g in glimpses if g.clarity >= CLEAR or np.ptp(sounding[g]) < longest]
        steps = []
        for start, stop in pairwise(edges):
            step = np.array([[start, stop]]) / rate
            spans = {each: near(spans, step, 0) for each, spans in sounding.items()}
            steps.append(
                [
                    self._sighting(group, spans, sounding, start, stop)
                    for group in self._groups([each for each in glimpses if len(spans[each])])
                ]
            )
        return steps

    def _heard(self, passages: list[Passage]) -> Heard:
        return self.listener.hear(Found([passages[0].candidate], 0, passages), self.floor)

    def _groups(self, glimpses: list[Glimpse]) -> list[list[Glimpse]]:
        groups: list[list[Glimpse]] = []
        for each in glimpses:
            for group in groups:
                if (
                    self.association.apart(group[0].position[None], each.position[None])
                    < ONE_SOURCE
                ):
                    group.append(each)
                    break
            else:
                groups.append([each])
        return groups

    def _sighting(
        self,
        group: list[Glimpse],
        spans: dict[Glimpse, np.ndarray],
        sounding: dict[Glimpse, np.ndarray],
        start: int,
        stop: int,
    ) -> Sighting:
        recording, frame = self.listener.recording, self.listener.measurement.frame or 1
        group = [each for each in group if each.is_sure] or group
        weights = np.array([each.weight for each in group])
        position = np.average([each.position for each in group], 0, weights**2)
        when = np.average([spans[each].mean() for each in group], 0, weights**2)
        heard = np.vstack([spans[each] for each in group]) + self.first / recording.rate

        def tile(begin: int, end: int) -> Passage:
            covering = (g for g in group if g.passage.start <= (begin + end) / 2 < g.passage.stop)
            return Passage(begin, end, next(covering, group[0]).passage.candidate)

        def evidence(glimpse: Glimpse) -> float:
            """A sound that runs on into other steps counts once."""
            share = np.diff(spans[glimpse]).sum() / np.diff(sounding[glimpse]).sum()
            return float(glimpse.is_sure * share * (glimpse.clarity / CLEAR) ** 2 / 2)

        tiles = [tile(*ends) for ends in pairwise(np.linspace(start, stop, TILES + 1, dtype=int))]
        candidate = group[0].passage.candidate
        amplitudes = self.survey.propagation.paths(position[None], self.survey.mics)[0][0, 0]
        spectrum = spectrum_of(self._heard(tiles), amplitudes * candidate.signs)
        # A microphone that heard nothing gets the delay that the position gives.
        expected, is_heard = self.survey.delays(position[None])[0], candidate.signs != 0
        expected = expected + np.median((candidate.delays - expected)[is_heard])
        delays = np.where(is_heard, candidate.delays, expected)
        return Sighting(
            position,
            (heard.min(), heard.max()),
            max(map(evidence, group)),
            float(weights.max()),
            is_doubtful=not group[0].is_sure,
            lag=float(when - (start + stop) / 2 / recording.rate),
            arrivals=Arrivals(
                delays - delays[0], amplitudes * np.where(candidate.signs < 0, -1, 1)
            ),
            spectrum=spectrum * recording.length / max(stop - start, frame),
        )
