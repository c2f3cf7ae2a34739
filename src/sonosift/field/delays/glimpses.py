"""The places from which sound comes, syllable by syllable, for sources that may move.

A walker's delays change by more than a peak's width from one syllable to the next, so nothing can
be summed for long. One syllable has too little to tell each channel's direct sound from its echoes,
so a peak is sought again on a fine grid, where all channels must agree on a place.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sonosift.acoustics.multilateration import Fix
from sonosift.acoustics.region import Region
from sonosift.dsp import speech
from sonosift.dsp.recording import Recording
from sonosift.field.delays.acceptance import FEWEST_TO_TELL, LEAD, LEAD_A_CHANNEL, Tally
from sonosift.field.delays.counting import Passage
from sonosift.field.delays.pairs import Pairs, in_phase
from sonosift.field.delays.placed import ROUGHEST, SLACK, survey_of
from sonosift.field.delays.proposers import BY_CHANCE, FAR_BETTER, LEAST_POINTS, Grid
from sonosift.field.delays.steady import SteadySound
from sonosift.field.delays.windows import FRAME_OVER_REACH, Candidate, Stretch, Windows, stretches
from sonosift.field.problem import Problem

ZOOM = 0.12  # of the aperture, either way around a rough place: the fine grid
# Clarities are in units of the lead that makes a source of a recording.
FAINT, CLEAR = 0.75, 1.5  # from which a place is worth a track's notice; and can be no chance
FITTING = 2.5  # times the survey's error: with larger residuals, some delays are an echo's
HEARING = 0.75  # of the microphones, on which a sure place rests
MOST_AT_ONCE = 3
REMEMBERED = 32  # clear glimpses, whose residuals show the survey's error
LASTING = 0.8  # of the calm windows: a source in fewer is the tail of a brief sound
STEADY_CLARITY = 1.2 * CLEAR  # with which two stretches make a track


@dataclass(frozen=True, eq=False)
class Glimpse:
    """Sound from one `position` `(3,)` during a `passage`.

    `weight` is its say in a path. One that `is_sure` is no echo, and no accident of noise.
    """

    passage: Passage
    position: np.ndarray
    clarity: float
    weight: float
    is_sure: bool


class Scout:
    """Searches consecutive stretches of `problem`'s channels, whose region is a box.

    `margin` is the seconds that a stretch needs on each side of the part that is searched. `placed`
    and `strays` count the clear sounds that had a place, and those whose delays fitted none.
    """

    def __init__(self, problem: Problem, rate: float) -> None:
        assert isinstance(problem.region, Region)
        self._region, self._band, self._rate = problem.region, problem.options.band, rate
        self.survey = survey = survey_of(problem)
        speed = survey.propagation.speed_of_sound * (1 - np.linalg.norm(survey.propagation.mach))
        self._reach = float(SLACK * survey.layout.aperture / speed)
        self._syllable = speech.SYLLABLE * speech.time_scale(rate)
        self.margin = max(self._syllable, FRAME_OVER_REACH * self._reach) + 2 * self._syllable
        self._lead = LEAD + LEAD_A_CHANNEL * np.sqrt(len(survey.mics) - 1)
        self._assumed = survey.position_error
        self._scatters = deque([self._assumed], REMEMBERED)
        self._grid: Grid | None = None
        self._last: list[np.ndarray] = []
        self.placed = self.strays = 0

    def search(self, recording: Recording, start: int, stop: int) -> list[Glimpse]:
        """Those that may be heard from sample `start` to `stop` of the first channel."""
        glimpses: list[Glimpse] = []
        for stretch in stretches(recording, self._reach, self._band)[1]:
            windows = stretch.onsets
            if self._grid is None or self._grid.lags.zero != windows.lags.zero:
                self._grid = Grid(self.survey, self._region, windows.lags)
            size = 2 if windows.hop < self._syllable * self._rate else 1
            alone = Tally(windows, [], [size * windows.hop], self._grid)
            for first in range(len(windows.centres) - size + 1):
                centres = windows.centres[first : first + size]
                if start - windows.hop < centres.mean() < stop + windows.hop:
                    glimpses += self._in_group(alone, slice(first, first + size))
            glimpses += self._steady(stretch, start, stop)
        error = max(float(np.quantile(self._scatters, 0.5, method="lower")), self._assumed)
        self.survey = replace(self.survey, position_error=error)
        return glimpses

    def _in_group(self, alone: Tally, group: slice) -> Iterator[Glimpse]:
        """The strongest, and then those that have a signal of their own."""
        whole, members = alone.windows, list[Candidate]()
        chosen = np.arange(len(whole.centres))[group]
        windows = whole.during(chosen)
        start, stop = windows.centres[0] - whole.hop, windows.centres[-1] + whole.hop
        for _ in range(MOST_AT_ONCE if len(self.survey.mics) >= FEWEST_TO_TELL else 1):
            rest = windows.without(members)
            if (candidate := self._strongest(rest)) is None:
                return
            scores = rest.scores([candidate])[0].sum(axis=0)
            clarity = scores.sum() / rest.deviation(rest.chance.sum()) / self._lead
            if clarity < (CLEAR if members else FAINT):
                return
            glimpse = self._glimpse(Passage(start, stop, candidate), clarity, not members)
            if glimpse is None:
                return
            if members:
                tally = Tally(whole, members, [whole.hop], self._grid)
                if not (
                    glimpse.is_sure and tally.is_independent(candidate, whole.without(members))
                ):
                    return
            elif glimpse.is_sure and alone.is_accident(scores, True):
                glimpse = replace(glimpse, is_sure=False)
            if glimpse.is_sure and not members:
                self._last = [glimpse.position]
            yield glimpse
            if clarity < CLEAR:
                return
            members = [*members, candidate]

    def _strongest(self, windows: Windows) -> Candidate | None:
        assert self._grid
        if windows.power.sum(axis=(0, 2)).mean() < LEAST_POINTS:
            return None
        cross, lags, mics = windows.cross(slice(None)), windows.lags, len(self.survey.mics)
        pairs, least = Pairs.of(cross, lags), 1 + 0.75 * BY_CHANCE / (mics - 1) ** 0.25
        rough, free = self._grid.strongest(pairs), pairs.strongest()
        if max(pairs.height(rough), pairs.height(free)) < least:
            return None
        places = [self.survey.fix(rough * lags.step, np.ones(mics, bool)).position, *self._last]
        steps = max((self._around(place).strongest(pairs) for place in places), key=pairs.height)
        placed = replace(in_phase(cross, lags, steps * lags.step), is_placed=True)
        if pairs.height(free) < FAR_BETTER * pairs.height(steps):
            return placed
        # The source may be beyond the grid, or the survey worse than was assumed.
        unbound = in_phase(cross, lags, free * lags.step)
        is_alone = pairs.height(steps) < max(least, pairs.height(free) / 2)
        return unbound if is_alone or self._grid.fits(unbound) else placed

    def _around(self, place: np.ndarray) -> Grid:
        assert self._grid
        low, high, reach = self._region.low, self._region.high, ZOOM * self.survey.layout.aperture
        centre = place.clip(low, high)
        box = Region.between(np.maximum(centre - reach, low), np.minimum(centre + reach, high))
        return Grid(self.survey, box, self._grid.lags)

    def _glimpse(self, passage: Passage, clarity: float, is_first: bool) -> Glimpse | None:
        """`None` if its delays fit no place."""
        survey, heard = self.survey, passage.candidate.signs != 0
        if heard.sum() < survey.fewest_times:
            return None
        fix = survey.fix(passage.candidate.delays, heard)
        scatter, error = _scatter(fix), survey.position_error
        has_place = scatter <= max(ROUGHEST * survey.layout.aperture / 2, 3 * error)
        is_whole = fix.used.mean() >= HEARING or fix.spare >= 2
        if is_first and clarity >= CLEAR and is_whole:
            self.placed, self.strays = self.placed + has_place, self.strays + (not has_place)
            if has_place and fix.spare:
                self._scatters.append(scatter)
        if not has_place:
            return None
        weight = (clarity * fix.used.mean()) ** 2 / (1 + (scatter / error) ** 2)
        is_sure = clarity >= 1 and is_whole and scatter <= FITTING * error
        return Glimpse(passage, fix.position, float(clarity), float(weight), bool(is_sure))

    def _steady(self, stretch: Stretch, start: int, stop: int) -> list[Glimpse]:
        """Machines have no onsets, and are heard while the rest is calm."""
        if not (steady := SteadySound.of(stretch, self._rate, self._grid)):
            return []
        calm = Tally(steady.windows, [], [np.inf], self._grid)
        calm.grow(steady.has_source)
        found = (
            self._glimpse(Passage(start, stop, each), STEADY_CLARITY, False)
            for n, each in enumerate(calm.members)
            if steady.has_source(each) and calm.present(n).mean() > LASTING
        )
        return [each for each in found if each and each.is_sure]


def _scatter(fix: Fix) -> float:
    """Metres, rms, by which its paths miss the position."""
    return float(np.sqrt(fix.squares / max(fix.spare, 1)))
