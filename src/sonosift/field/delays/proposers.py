"""Candidates: the delays that stand out in short, long and whole stretches of windows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from sonosift.acoustics.multilateration import Survey
from sonosift.acoustics.region import Region
from sonosift.dsp import speech
from sonosift.dsp.correlation import Lags
from sonosift.field.delays.pairs import Pairs, in_phase
from sonosift.field.delays.windows import Candidate, Windows

GROUPS = (2 * speech.SYLLABLE, speech.PHRASE, np.inf)  # seconds of windows that are summed
GRID_POINTS = 16_000
SURVEY_DEVIATIONS = 4.0  # of a microphone's position, within which its delay is sought
STANDING_OUT = 2.2  # deviations of the mean pair's envelope, plus so many over the root of
BY_CHANCE = 2.5  # the number of channels: the best of all delays reaches that by chance
LEAST_POINTS = 3.0  # of the mean channel in a group: fewer are the noise's own onsets
SAME_STEPS = 2  # within which groups are taken to hold the same delays
MOST_CANDIDATES = 24


@dataclass(frozen=True, eq=False)
class Grid:
    """The places in `region` as delays. Only those can be heard at once by all pairs."""

    survey: Survey
    region: Region
    lags: Lags

    @cached_property
    def _cell(self) -> float:
        extent = (self.region.high - self.region.low)[self.region.free]
        sizes = np.geomspace(1, 1e-3, 200) * self.region.size
        counts = np.prod(np.ceil(extent / sizes[:, None]) + 1, axis=1)
        return float(sizes[counts <= GRID_POINTS][-1]) if len(extent) else 0.0

    @cached_property
    def tolerance(self) -> int:
        """Steps by which a channel's delay may differ from that of the nearest point."""
        metres = np.hypot(0.7 * self._cell, SURVEY_DEVIATIONS * self.survey.position_error)
        return int(metres / self.survey.propagation.speed_of_sound / self.lags.step) + 1

    @cached_property
    def _steps(self) -> np.ndarray:
        box = Region(*zip(self.region.low, self.region.high, strict=True))  # whatever its steps
        delays = self.survey.delays(box.grid(self._cell or 1.0))
        return np.rint((delays - delays[:, :1]) / self.lags.step).astype(int)

    @cached_property
    def _index(self) -> np.ndarray:
        """`(pairs, points)`, into each pair's envelope."""
        first, second = np.triu_indices(self._steps.shape[1], 1)
        lags = self._steps.T[first] - self._steps.T[second] + self.lags.zero
        return lags.clip(0, 2 * self.lags.zero).astype(np.int32)

    def strongest(self, pairs: Pairs) -> np.ndarray:
        """Delays in steps, near those of the point at which the pairs' envelopes add up most."""
        upper = pairs.envelopes[np.triu_indices(len(pairs.envelopes), 1)]
        pooled = maximum_filter1d(upper, 2 * self.tolerance + 1)
        sums = sum(map(np.take, pooled, self._index))
        return pairs.climbed(self._steps[np.argmax(sums)], self.tolerance)


def proposed(windows: Windows, rate: float, grid: Grid | None) -> list[Candidate]:
    """The best supported first. They are places of `grid`, or without one any delays."""
    mics, peaks = windows.spectra.shape[1], []
    least = STANDING_OUT + BY_CHANCE / np.sqrt(mics - 1) if mics == 2 else 0
    least = 1 + BY_CHANCE / np.sqrt(mics - 1) ** 0.5
    points = windows.power.sum(axis=0).mean(axis=0)
    for group in _groups(windows, rate):
        if points[group].sum() > LEAST_POINTS:
            pairs = Pairs.of(windows.cross(group), windows.lags)
            steps = grid.strongest(pairs) if grid else pairs.strongest()
            if (height := pairs.height(steps)) > least:
                peaks.append((height, steps, group))

    clusters: list[tuple[np.ndarray, np.ndarray, list[float]]] = []
    for height, steps, group in sorted(peaks, key=lambda peak: -peak[0]):
        same = (each for each in clusters if np.ptp(each[0] - steps) <= SAME_STEPS)
        if (cluster := next(same, None)) is None:
            clusters.append(cluster := (steps, np.zeros(len(points), bool), []))
        cluster[1][group] = True
        cluster[2].append(height - least)
    clusters.sort(key=lambda cluster: -sum(cluster[2]))
    return [
        in_phase(windows.cross(chosen), windows.lags, steps * windows.lags.step)
        for steps, chosen, _ in clusters[:MOST_CANDIDATES]
    ]


def _groups(windows: Windows, rate: float) -> Iterator[slice]:
    count, seconds = len(windows.centres), windows.hop / rate / speech.time_scale(rate)
    for size in np.unique(np.rint(np.divide(GROUPS, seconds).clip(1, count)).astype(int)):
        yield from (slice(start, start + size) for start in range(0, count, size))
