"""The sources of a recording, gathered stretch by stretch, and when each of them sounds."""

from dataclasses import dataclass, field

import numpy as np
from scipy.ndimage import binary_opening

from sonosift.dsp import speech
from sonosift.dsp.activity import bridged, overlap, runs
from sonosift.field.delays.acceptance import Tally
from sonosift.field.delays.proposers import Grid
from sonosift.field.delays.signature import Signature
from sonosift.field.delays.steady import SteadySound
from sonosift.field.delays.windows import Candidate, Stretch, Windows

# Times are those at audio rates.
GROUPS = (2 * speech.SYLLABLE, speech.PHRASE, np.inf)  # seconds of windows that are summed
STEADY_WORTH = 0.01  # of an onset's point: in steady sound the echoes are as strong as can be
SWAY = 1.2e-3  # s by which a pair's delay changes at most when a head moves by 20 cm
SAME_SEAT = 0.42  # correlation of two signatures: other seats reach 0.3
AT_ONCE = 0.2  # of their time: two who talk together for longer have each other's signature
FLICKER = 0.25  # of the widest sway: postures so alike take turns from window to window


@dataclass(frozen=True, eq=False)
class Passage:
    """Samples `start` to `stop`, in which a source was heard with the delays of `candidate`."""

    start: int
    stop: int
    candidate: Candidate


@dataclass(eq=False)
class Found:
    """A source. It has several `postures`, the clearest first, if it shifts a little.

    Its `support` counts the time-frequency points that the mean pair of channels has in phase.
    """

    postures: list[Candidate]
    support: float
    passages: list[Passage]


@dataclass(eq=False)
class _Posture:
    candidate: Candidate
    support: float = 0.0
    passages: list[Passage] = field(default_factory=list)
    signature: Signature | None = None


@dataclass(eq=False)
class Census:
    """Delays within `same` seconds are one source's. At least `wanted` sources are sought."""

    rate: float
    same: float
    wanted: int = 0
    _postures: dict[Candidate, _Posture] = field(default_factory=dict)

    def add(self, stretch: Stretch, grid: Grid | None, is_last: bool) -> None:
        """Find the new sources of a stretch, and when each source sounds in it."""
        second = speech.time_scale(self.rate) * self.rate
        tally = Tally(
            stretch.onsets, list(self._postures), [second * size for size in GROUPS], grid
        )
        tally.grow()
        self._enter(tally, stretch.plain)
        if steady := SteadySound.of(stretch, self.rate, grid):
            calm = Tally(steady.windows, list(self._postures), [np.inf], grid)
            calm.grow(steady.has_source)
            lasting = [each for each in calm.members if steady.has_source(each)]
            self._enter_steady(Tally(stretch.plain.within(steady.bins), lasting, [], grid), second)
        while is_last and self._lacks_sources() and tally.force(self._is_new):
            self._enter(tally, stretch.plain, len(tally.members) - 1)

    def found(self) -> list[Found]:
        """The sources so far, the clearest first."""
        groups: list[list[_Posture]] = []
        heard = (posture for posture in self._postures.values() if posture.passages)
        for posture in sorted(heard, key=lambda posture: -posture.support):
            linked = [g for g in groups if any(self._are_one(posture, other) for other in g)]
            joined = [other for group in linked for other in group] + [posture]
            groups = [group for group in groups if group not in linked] + [joined]
        sources = [
            Found(
                [each.candidate for each in sorted(group, key=lambda each: -each.support)],
                sum(each.support for each in group),
                [passage for each in group for passage in each.passages],
            )
            for group in groups
        ]
        return sorted(sources, key=lambda source: -source.support)

    def _lacks_sources(self) -> bool:
        return bool(self.wanted) and len(self.found()) < self.wanted

    def _is_new(self, candidate: Candidate) -> bool:
        return all(candidate.gap(other) > self.same for other in self._postures)

    def _are_one(self, first: _Posture, second: _Posture) -> bool:
        gap, scale = first.candidate.gap(second.candidate), speech.time_scale(self.rate)
        if not (self.same < gap < SWAY * scale and first.signature and second.signature):
            return gap <= self.same
        (one, share), (other, other_share) = first.signature.pattern(), second.signature.pattern()
        # Microphones close together have little pattern, and a sway hardly moves their delays.
        sway = SWAY * scale * max(share, other_share)
        pause = speech.WORD_MARGIN * scale * self.rate
        turns = [bridged([(p.start, p.stop) for p in x.passages], pause) for x in (first, second)]
        is_near = gap < sway * (1 if overlap(*turns) < AT_ONCE else FLICKER)
        return bool(is_near and np.vdot(one, other).real > SAME_SEAT)

    def _enter(self, tally: Tally, plain: Windows, first: int = 0) -> None:
        for index, member in list(enumerate(tally.members))[first:]:
            posture = self._credit(tally, index, tally.present(index), 1.0)
            if (leading := tally.leading(index)).any():
                posture.signature = posture.signature or Signature(plain, member, self.rate)
                posture.signature.add(plain, leading)

    def _enter_steady(self, tally: Tally, second: float) -> None:
        least = np.ones(max(round(speech.SHORTEST_EXCERPT * second / tally.windows.hop), 1))
        for index in range(len(tally.members)):
            self._credit(tally, index, binary_opening(tally.present(index), least), STEADY_WORTH)

    def _credit(self, tally: Tally, index: int, present: np.ndarray, worth: float) -> _Posture:
        member, centres, hop = tally.members[index], tally.windows.centres, tally.windows.hop
        posture = self._postures.setdefault(member, _Posture(member))
        posture.support += worth * float(tally.scores[index][:, present].sum())
        posture.passages += [
            Passage(centres[first] - hop, centres[last - 1] + hop, member)
            for first, last in bridged(runs(present), 2)
        ]
        return posture
