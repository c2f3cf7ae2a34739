"""Candidates: the delays that stand out in short, long and whole stretches of windows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from sonosift.acoustics.geometry import distances
from sonosift.acoustics.multilateration import Survey
from sonosift.acoustics.region import Region
from sonosift.dsp.correlation import Lags
from sonosift.field.delays.pairs import Pairs, in_phase
from sonosift.field.delays.windows import Candidate, Windows

GRID_POINTS = 16_000
SURVEY_DEVIATIONS = 4.0  # of a microphone's position, within which its delay is sought
BY_CHANCE = 2.5  # deviations over its mean that the highest of one pair's envelope reaches
FAR_BETTER = 1.1  # than the best place's, for delays that may be no place's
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
    def null(self) -> float:
        """Hertz from which the usual pair is half a wavelength apart."""
        mics = self.survey.mics
        return self.survey.propagation.speed_of_sound / 2 / float(np.median(distances(mics, mics)))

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

    def fits(self, candidate: Candidate) -> bool:
        """Whether its delays are those of a place, in the region or beyond it."""
        if candidate.is_placed:
            return True
        if np.count_nonzero(candidate.signs) < self.survey.fewest_times:
            return False
        fix = self.survey.fix(candidate.delays, candidate.signs != 0)
        return fix.squares <= fix.spare * (SURVEY_DEVIATIONS * self.survey.position_error) ** 2

    def strongest(self, pairs: Pairs) -> np.ndarray:
        """Delays in steps, near those of the point at which the pairs' envelopes add up most."""
        upper = pairs.envelopes[np.triu_indices(len(pairs.envelopes), 1)]
        pooled = maximum_filter1d(upper, 2 * self.tolerance + 1)
        sums = sum(map(np.take, pooled, self._index))
        return pairs.climbed(self._steps[np.argmax(sums)], self.tolerance)


@dataclass(eq=False)
class _Peak:
    """Delays in `steps`, the windows that were `chosen` for them, and their `votes`."""

    steps: np.ndarray
    chosen: np.ndarray
    votes: float
    is_placed: bool


def proposed(windows: Windows, sizes: Sequence[float], grid: Grid | None) -> list[Candidate]:
    """The best supported first: places of `grid`, and any other delays that stand out.

    They are sought in groups of windows, of each of `sizes` in samples.
    """
    peaks: list[_Peak] = []
    for peak in sorted(_peaks(windows, sizes, grid), key=lambda peak: -peak.votes):
        for other in peaks:
            if np.ptp(other.steps - peak.steps) <= SAME_STEPS:
                other.chosen, other.votes = other.chosen | peak.chosen, other.votes + peak.votes
                break
        else:
            peaks.append(peak)
    peaks = sorted(peaks, key=lambda peak: -peak.votes)[:MOST_CANDIDATES]
    lags = windows.lags
    return [
        replace(in_phase(windows.cross(p.chosen), lags, p.steps * lags.step), is_placed=p.is_placed)
        for p in peaks
    ]


def _peaks(windows: Windows, sizes: Sequence[float], grid: Grid | None) -> Iterator[_Peak]:
    points = windows.power.sum(axis=0).mean(axis=0)
    least = 1 + BY_CHANCE / (windows.spectra.shape[1] - 1) ** 0.25
    for group in _groups(windows, sizes):
        if points[group].sum() < LEAST_POINTS:
            continue
        pairs, bar = Pairs.of(windows.cross(group), windows.lags), least
        chosen = np.zeros(len(points), bool)
        chosen[group] = True
        free = pairs.strongest()
        if grid and pairs.envelopes.max() > least:
            steps = grid.strongest(pairs)
            if (height := pairs.height(steps)) > least and not pairs.is_part_of(steps, free):
                yield _Peak(steps, chosen, height - least, True)
                bar = FAR_BETTER * height
        if (height := pairs.height(free)) > bar:
            yield _Peak(free, chosen, height - least, False)


def _groups(windows: Windows, sizes: Sequence[float]) -> Iterator[slice]:
    count = len(windows.centres)
    for size in np.unique(np.rint(np.divide(sizes, windows.hop).clip(1, count)).astype(int)):
        yield from (slice(start, start + size) for start in range(0, count, size))
