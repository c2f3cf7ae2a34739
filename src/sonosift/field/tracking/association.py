"""Data association: which detection belongs to which track.

Distances are over the range from the array, so they are about angles in radians.
"""

from collections import deque
from dataclasses import dataclass, field

import numpy as np
import scipy

from sonosift.acoustics.geometry import distances
from sonosift.acoustics.steering import Steering
from sonosift.dsp import speech
from sonosift.field.tracking.detection import Detections
from sonosift.limits import MAX_TRACKS

LOOK_AHEAD = 4  # windows that confirm a new track, and smooth a path, before it is given out
HITS, HITS_IN_ROOMS = 3, 4  # of those and the first: ghosts and echoes come and go
MEMORY = 3 * LOOK_AHEAD  # detections from which a track's course is taken
GATE, WIDEST_GATE = 0.14, 0.8  # a detection further from a track's course is another source's
DOUBTFUL_GATE = 0.08  # for one that may be a blur, which would pull the track off
SMOOTHING, FORECAST = 1.3, 3.0  # windows: the deviation of the weights of a path's local line
LEAST_PACE = 1 / 60  # of a walker's: even a seated talker shifts


@dataclass(eq=False)
class Track:
    """The latest `times` and `positions`. `number` counts from 1, and is 0 until confirmed."""

    times: deque[float] = field(default_factory=lambda: deque(maxlen=MEMORY))
    positions: deque[np.ndarray] = field(default_factory=lambda: deque(maxlen=MEMORY))
    number: int = 0

    def add(self, time: float, position: np.ndarray) -> None:
        self.times.append(time)
        self.positions.append(position)

    def at(self, time: float, width: float, coasting: float) -> np.ndarray:
        """The position at `time`, on a line through the detections within about `width` seconds.

        The line is followed for at most `coasting` seconds beyond them.
        """
        times, positions = np.array(self.times), np.array(self.positions)
        nearest = times[np.abs(times - time).argmin()]
        focus = np.clip(time, nearest - width, nearest + width)
        weights = np.exp(-0.5 * ((times - focus) / width) ** 2)
        middle, centre = np.average(times, 0, weights), np.average(positions, 0, weights)
        lever = weights * (times - middle)
        velocity = lever @ (positions - centre) / (lever @ (times - middle) + 0.05 * width**2)
        return centre + velocity * (
            np.clip(time, times[0] - coasting, times[-1] + coasting) - middle
        )


class Association:
    """All tracks so far, for detections that come every `window` seconds."""

    def __init__(self, steering: Steering, window: float, time_scale: float) -> None:
        self._steering, self._window = steering, window
        self._pace = speech.WALKING_PACE / time_scale
        self._coasting = speech.LONGEST_PAUSE * time_scale
        self.confirmed: list[Track] = []
        self._tentative: list[Track] = []

    def add(self, time: float, detections: Detections) -> None:
        oldest = time - (LOOK_AHEAD + 0.5) * self._window
        self._tentative = [track for track in self._tentative if track.times[0] > oldest]
        doubtful = detections.positions[detections.is_doubtful]
        left = self._assign(self.confirmed, time, detections.positions[~detections.is_doubtful])
        unheard = [track for track in self.confirmed if track.times[-1] < time]
        self._assign(unheard, time, doubtful, DOUBTFUL_GATE)
        for position in self._assign(self._tentative, time, left):
            self._tentative.append(Track())
            self._tentative[-1].add(time, position)
        self.confirm(HITS_IN_ROOMS if detections.is_reverberant else HITS)

    def confirm(self, hits: int) -> None:
        """Number the tentative tracks that have so many detections."""
        for track in [track for track in self._tentative if len(track.times) >= hits]:
            self._tentative.remove(track)
            if len(self.confirmed) < MAX_TRACKS:
                self.confirmed.append(track)
                track.number = len(self.confirmed)

    def positions(self, tracks: list[Track], time: float) -> np.ndarray:
        """Their smoothed positions `(tracks, 3)`."""
        width = SMOOTHING * self._window
        positions = np.reshape([track.at(time, width, self._coasting) for track in tracks], (-1, 3))
        if self._steering.far_field:
            positions /= np.linalg.norm(positions, axis=1, keepdims=True)
        return positions

    def _assign(
        self, tracks: list[Track], time: float, positions: np.ndarray, widest: float = WIDEST_GATE
    ) -> np.ndarray:
        """Give `positions` to the nearest `tracks`. Returns those that are left."""
        if not tracks or not len(positions):
            return positions
        expected = np.array([t.at(time, FORECAST * self._window, self._coasting) for t in tracks])
        last = np.array([track.positions[-1] for track in tracks])
        ranges = self._steering.ranges(last)
        gaps = np.minimum(distances(expected, positions), distances(last, positions))
        gaps /= ranges[:, None]
        silences = np.array([time - track.times[-1] for track in tracks])
        paces = np.array(list(map(self._likely_pace, tracks, ranges)))
        gates = np.minimum(GATE + paces * silences, widest)
        costs = np.where(gaps < gates[:, None], gaps, 2 * WIDEST_GATE)
        rows, columns = scipy.optimize.linear_sum_assignment(costs)
        taken = gaps[rows, columns] < gates[rows]
        for row, column in zip(rows[taken], columns[taken], strict=True):
            tracks[row].add(time, positions[column])
        return np.delete(positions, columns[taken], axis=0)

    def _likely_pace(self, track: Track, distance: float) -> float:
        """A source that sat still keeps a narrow gate, so that no newcomer is taken for it."""
        if len(track.times) < HITS:
            return self._pace
        speeds = np.linalg.norm(np.diff(track.positions, axis=0), axis=1) / np.diff(track.times)
        return float(
            min(LEAST_PACE * self._pace + 2 * np.median(speeds) / distance, 2 * self._pace)
        )
