"""Data association: which detection belongs to which track.

Distances are over the range from the array, or between bearings, so they are about radians.
"""

from collections import deque
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import scipy

from sonosift.acoustics.geometry import distances
from sonosift.acoustics.steering import Steering
from sonosift.dsp import speech
from sonosift.field.likelihood.bearings import Bearings
from sonosift.field.tracking.detections import Detection, offsets, positions_of
from sonosift.field.tracking.settings import Gating
from sonosift.limits import MAX_TRACKS

ROUNDING = 1e-9  # of a sum of evidence


@dataclass(eq=False)
class Track:
    """The latest `detections`, and their windows' `times`.

    `number` counts from 1, and is 0 until the track is confirmed.
    """

    times: deque[float] = field(default_factory=deque)
    detections: deque[Detection] = field(default_factory=deque)
    number: int = 0

    def add(self, time: float, detection: Detection) -> None:
        self.times.append(time)
        self.detections.append(detection)

    def forget(self, before: float, kept: int) -> None:
        """Drop what is from `before` that time, but for the latest `kept`."""
        while len(self.times) > kept and self.times[0] < before:
            self.times.popleft()
            self.detections.popleft()

    def step(self, time: float) -> float:
        """Seconds between its detections around `time`."""
        nearest = int(np.abs(np.array(self.times) - time).argmin())
        return min(each.step for each in islice(self.detections, max(nearest - 1, 0), nearest + 2))

    @property
    def positions(self) -> np.ndarray:
        """`(detections, 3)`."""
        return positions_of(list(self.detections))

    @property
    def is_rough(self) -> bool:
        return 2 * sum(detection.is_rough for detection in self.detections) > len(self.times)

    def at(self, time: float, width: float, coasting: float) -> np.ndarray:
        """The position at `time`, on a line through the detections within about `width` seconds.

        The line is followed for at most `coasting` seconds beyond them.
        """
        times, positions = np.add(self.times, [d.lag for d in self.detections]), self.positions
        nearest = times[np.abs(times - time).argmin()]
        focus = np.clip(time, nearest - width, nearest + width)
        weights = np.array([detection.weight for detection in self.detections])
        weights = weights / weights.mean() * np.exp(-0.5 * ((times - focus) / width) ** 2)
        middle, centre = np.average(times, 0, weights), np.average(positions, 0, weights)
        lever = weights * (times - middle)
        velocity = lever @ (positions - centre) / (lever @ (times - middle) + 0.05 * width**2)
        return centre + velocity * (
            np.clip(time, times[0] - coasting, times[-1] + coasting) - middle
        )


class Association:
    """All tracks so far, for detections that come every `window` seconds or more often."""

    def __init__(
        self, steering: Steering, window: float, time_scale: float, limits: Gating
    ) -> None:
        self._steering, self.window, self._limits = steering, window, limits
        self._chart = Bearings(steering)
        self._pace = self._slowest = speech.WALKING_PACE / time_scale
        self._coasting = speech.LONGEST_PAUSE * time_scale
        self.confirmed: list[Track] = []
        self._tentative: list[Track] = []

    def add(
        self, time: float, detections: list[Detection], speed: float = 0, parts: int = 1
    ) -> None:
        """Those of one of a window's `parts`, whose sound turns by `speed` radians a second."""
        # A ghost has more chances in many parts, and so each counts for less.
        step, share = self.window / parts, 1 / np.sqrt(parts)
        detections = [replace(d, step=step, evidence=share * d.evidence) for d in detections]
        limits, self._pace = self._limits, max(self._slowest, speed)
        self._tentative = [track for track in self._tentative if self._may_wait(track, time)]
        left = self._assign(self.confirmed, time, [d for d in detections if not d.is_doubtful])
        unheard = [track for track in self.confirmed if track.times[-1] < time]
        self._assign(unheard, time, [d for d in detections if d.is_doubtful], limits.doubtful_gate)
        for detection in self._assign(self._tentative, time, left):
            self._tentative.append(Track())
            self._tentative[-1].add(time, detection)
        for track in self.confirmed + self._tentative:
            track.forget(time - (limits.look_ahead + 2) * self.window, limits.memory)
        self.confirm(1)

    def confirm(self, needed: float) -> None:
        """Number the tentative tracks that have so much evidence, the clearest first."""
        for track in sorted(self._tentative, key=self._evidence, reverse=True):
            if self._evidence(track) >= needed - ROUNDING and len(self.confirmed) < MAX_TRACKS:
                self._tentative.remove(track)
                self.confirmed.append(track)
                track.number = len(self.confirmed)

    def positions(self, tracks: list[Track], time: float) -> np.ndarray:
        """Their smoothed positions `(tracks, 3)`."""
        limits, positions = self._limits, np.empty((len(tracks), 3))
        for row, track in enumerate(tracks):
            width = limits.rough_smoothing if track.is_rough else limits.smoothing
            positions[row] = track.at(time, width * track.step(time), self._coasting)
        if self._steering.far_field:
            positions /= np.linalg.norm(positions, axis=1, keepdims=True)
        return positions

    def speed(self, time: float) -> float:
        """Ranges a second of the fastest track that was just heard, by its latest detections."""
        speeds = [0.0]
        for track in self.confirmed + self._tentative:
            is_known = len(track.times) >= (1 if track.number else self._limits.known_pace)
            if is_known and not track.is_rough and time - track.times[-1] < self.window:
                step = track.step(time)
                before, after = (
                    self._ahead(track, track.times[-1] + n * step)[None] for n in (-1, 0)
                )
                speeds.append(
                    offsets(self._steering, before, after, self._limits.far_ranging).item() / step
                )
        return max(speeds)

    def is_new(self, detections: list[Detection], time: float) -> bool:
        """Whether any clear one of `detections` is on no confirmed track's course at `time`."""
        clear = [each for each in detections if not each.is_doubtful]
        if not (clear and self.confirmed):
            return bool(clear)
        return bool(
            np.any(self._gaps(self.confirmed, time, clear)[0].min(axis=0) > self._limits.gate)
        )

    def moved(self, positions: np.ndarray, start: float, end: float) -> np.ndarray:
        """Where sources at `positions` `(n, 3)` at the time `start` will be at `end`."""
        tracks = [
            track
            for track in self.confirmed + self._tentative
            if track.times[-1] == start and len(track.times) > 1
        ]
        if not (tracks and len(positions)):
            return positions
        before, after = (np.array([self._ahead(t, time) for t in tracks]) for time in (start, end))
        gaps = self._offsets(before, positions)
        is_near = gaps.min(axis=0)[:, None] < self._limits.gate
        moved = positions + (after - before)[gaps.argmin(axis=0)] * is_near
        if self._steering.far_field:
            moved /= np.linalg.norm(moved, axis=1, keepdims=True)
        return moved

    def _ahead(self, track: Track, time: float) -> np.ndarray:
        """Its course at `time`, less the scatter of single detections."""
        return track.at(time, self._limits.forecast * track.step(time), self._coasting)

    def _offsets(self, known: np.ndarray, positions: np.ndarray) -> np.ndarray:
        return offsets(self._steering, known, positions, self._limits.ranging)

    def _may_wait(self, track: Track, time: float) -> bool:
        """A talker under louder ones wins a few votes now and then, so those may add up longer."""
        windows = self._limits.memory if track.is_rough else self._limits.look_ahead
        is_young = time - track.times[0] < (windows + 0.5) * self.window
        return is_young and time - track.times[-1] < (windows + 0.5) * track.detections[-1].step

    def _evidence(self, track: Track) -> float:
        """Beside a known source, a rough or a single detection may be one of its strays."""
        evidence = sum(detection.evidence for detection in track.detections)
        is_borne_out = not track.is_rough and len(track.times) >= self._limits.known_pace
        if is_borne_out or not self.confirmed:
            return evidence
        known = self._chart.of(np.array([self._seat(other) for other in self.confirmed]))
        gap = distances(known, self._chart.of(self._seat(track)[None])).min()
        return evidence * min(gap / self._limits.halo, 1) ** 2

    def _seat(self, track: Track) -> np.ndarray:
        """Where it was last, less the scatter of single detections."""
        return self._ahead(track, track.times[-1])

    def _assign(
        self, tracks: list[Track], time: float, detections: list[Detection], widest: float = np.inf
    ) -> list[Detection]:
        """Give `detections` to the nearest `tracks`. Returns those that are left."""
        if not (tracks and detections):
            return detections
        limits = self._limits
        gaps, is_rough = self._gaps(tracks, time, detections)
        least = np.where(is_rough, limits.rough_gate, limits.gate)
        strides = np.array([[self._stride(track, time)] for track in tracks])
        gates = np.minimum(least + strides, min(widest, limits.widest_gate))
        is_dormant = np.array([[time - track.times[-1] > self._coasting] for track in tracks])
        costs = gaps + limits.dormant * least * is_dormant
        costs = np.where(gaps < gates, costs, 2 * limits.widest_gate)
        rows, columns = scipy.optimize.linear_sum_assignment(costs)
        taken = gaps[rows, columns] < gates[rows, columns]
        for row, column in zip(rows[taken], columns[taken], strict=True):
            tracks[row].add(time, detections[column])
        return [each for column, each in enumerate(detections) if column not in columns[taken]]

    def _gaps(
        self, tracks: list[Track], time: float, detections: list[Detection]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The distances `(tracks, detections)`, and whether they are only between bearings.

        A source has kept its course, or has stayed where it was.
        """
        positions = positions_of(detections)
        expected = np.array([self._ahead(track, time) for track in tracks])
        last = np.array(
            [self._seat(t) if t.is_rough else t.detections[-1].position for t in tracks]
        )
        is_rough = np.logical_or.outer(
            [t.is_rough for t in tracks], [d.is_rough for d in detections]
        )
        gaps = np.minimum(self._offsets(expected, positions), self._offsets(last, positions))
        if is_rough.any():
            bearings = self._chart.of(positions)
            ahead, there = (distances(self._chart.of(p), bearings) for p in (expected, last))
            gaps = np.where(is_rough, np.minimum(ahead, there), gaps)
        return gaps, is_rough

    def _stride(self, track: Track, time: float) -> float:
        """How far it may have strayed unheard. A seat stays narrow, or a newcomer would take it."""
        limits, silence = self._limits, time - track.times[-1]
        if len(track.times) < limits.known_pace:
            return self._pace * (track.step(time) if track.is_rough or track.number else silence)
        times, positions = (
            np.array(track.times)[-limits.memory :],
            track.positions[-limits.memory :],
        )
        if track.is_rough:  # its steps are mostly scatter, so only their trend counts
            lag, bearings = len(times) // 2, self._chart.of(positions)
            moves = (bearings[lag:] - bearings[:-lag]) / (times[lag:] - times[:-lag])[:, None]
            speed = np.linalg.norm(np.median(moves, axis=0))
        else:
            steps = np.diagonal(self._offsets(positions[:-1], positions[1:]))
            speed = 2 * np.median(steps / np.diff(times))
        pace = min(limits.least_pace * self._slowest + speed, 2 * self._pace)
        return float(pace * min(silence, self._coasting))
