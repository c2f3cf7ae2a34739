"""Each window's sources, from the detector that suits their speed, into the tracks."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from sonosift.dsp.recording import Recording
from sonosift.field.likelihood.fit import Fit
from sonosift.field.measurement import Measurement
from sonosift.field.problem import Problem
from sonosift.field.search.voting import Voter
from sonosift.field.tracking.association import Association
from sonosift.field.tracking.cutting import FEWEST_FRAMES, Cutter
from sonosift.field.tracking.detections import Detection, in_front
from sonosift.field.tracking.fitted import FitDetector
from sonosift.field.tracking.pauses import Pauses
from sonosift.field.tracking.settings import TrackSettings
from sonosift.field.tracking.small_array import SmallArrayDetector


@dataclass(frozen=True, eq=False)
class Part:
    """A window, or a part of one, about `time`. One that is too short has no `measurement`."""

    time: float
    problem: Problem | None = None
    measurement: Measurement | None = None


class Follower:
    """Adds consecutive windows to an `association`. With a `voter`, the array is a small one."""

    def __init__(
        self,
        cutter: Cutter,
        voter: Voter | None,
        pauses: Pauses,
        association: Association,
        settings: TrackSettings,
    ) -> None:
        self._cutter, self._pauses, self._settings = cutter, pauses, settings
        self._association, problem = association, cutter.problem(1)
        self._small = SmallArrayDetector(problem, voter, pauses, settings) if voter else None
        whole = self._small.fits if self._small else FitDetector(problem, pauses, settings)
        self._fits = {1: whole}  # by the number of parts
        self._last: Fit | None = None
        self._last_time, self._turning = 0.0, 0.0

    @property
    def has_shared(self) -> bool:
        """See `FitDetector`."""
        return any(each and each.has_shared for each in (self._small, *self._fits.values()))

    def follow(self, samples: np.ndarray, first: int, is_whole: bool) -> list[Part]:
        """The parts of `samples`, which begin with number `first`.

        Unless it `is_whole`, the end of a stream counts only as far as parts fit into it.
        """
        cutter, association = self._cutter, self._association
        # In a room a small array follows onsets, which need whole windows.
        is_room = bool(self._small and self._small.is_room)
        before, self._turning = self._turning, 0.0 if is_room else cutter.speed(samples)
        turning, known = self._turning, association.speed(first / cutter.rate)
        if known:  # beside a source that is being followed, one window's sudden speed may be false
            turning = min(turning, self._settings.pace.growth * max(before, known))
        speed = max(turning, known)
        if (count := 1 if is_room else cutter.count(speed)) == 1:
            if not is_whole:
                return []
            part, found = self._detect(samples, first, 1, speed)
            count = cutter.at_most(self._settings.pace.far_parts)
            # A sudden sound is confirmed as it is, and a small array tells no range.
            far = [each for each in found if each.is_far and each.evidence < 1 and not self._small]
            if count == 1 or not association.is_new(far, part.time):
                association.add(part.time, found, speed)
                return [part]

        length, frame = samples.shape[1], cutter.problem(count).measurement.frame or 1
        number = min(round(length * count / cutter.size), length // (FEWEST_FRAMES * frame))
        parts = []
        for start, stop in pairwise(np.linspace(0, length, number + 1).astype(int).tolist()):
            part, found = self._detect(
                samples[:, start:stop], first + start, count, turning or speed
            )
            association.add(part.time, found, speed, count)
            parts.append(part)
        return parts

    def _detect(
        self, samples: np.ndarray, first: int, count: int, speed: float
    ) -> tuple[Part, list[Detection]]:
        """In one of `count` parts, starting from where the last fit's sources have gone."""
        problem, rate = self._cutter.problem(count), self._cutter.rate
        span, step = (
            (first / rate, (first + samples.shape[1]) / rate),
            self._association.window / count,
        )
        time, measurement = sum(span) / 2, problem.measurement.of(Recording(samples, rate))
        if count not in self._fits:
            self._fits[count] = FitDetector(problem, self._pauses, self._settings)
        fits = self._fits[count]
        if count > 1:
            fits.last = self._last and self._moved(self._last, time)
            found = fits.detect(measurement, span, speed * step)
        else:
            fits.last = self._last
            found = (self._small or fits).detect(measurement, span)
        self._last, self._last_time = fits.last, time
        return Part(time, problem, measurement), [
            replace(each, position=in_front(problem, each.position[None])[0]) for each in found
        ]

    def _moved(self, fit: Fit, time: float) -> Fit:
        space, parameters = fit.space, fit.parameters.copy()
        positions = space.region.positions(space.folded(parameters))
        positions = self._association.moved(positions, self._last_time, time)
        parameters[:, : space.axes] = space.region.coordinates(positions)
        return fit if space.weights else fit.moved(parameters)
