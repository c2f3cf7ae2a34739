"""Which candidates are sources, and which only their echoes, sidelobes or chance.

An echo sounds when its source does, and less. So a source is one that leads all others at some
time: the windows in which it does are chosen on half of the bands, and its lead is measured on the
other half. One that never leads may still have a signal of its own, which enough channels can tell.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sonosift.dsp.activity import bridged, runs
from sonosift.field.delays.pairs import Pairs, in_phase
from sonosift.field.delays.proposers import Grid, proposed
from sonosift.field.delays.windows import Candidate, Windows

CHOSEN = 2.0  # deviations of its score in half of a window, from which that may show a lead
LEAD, LEAD_A_CHANNEL = 4.0, 3.0  # deviations; the second times the root of the delays fitted
PRESENT = 4.0  # deviations of its score in a window
FEWEST_TO_TELL = 4  # channels: with fewer, a beam holds half of any other source
ECHO = 0.5  # of a beam's own power, that it may have in common with another source's beam
MOST_ROUNDS = 6
DEBUG = False


@dataclass(frozen=True, eq=False)
class Passage:
    """Samples `start` to `stop`, in which a source was heard with the delays of `candidate`."""

    start: int
    stop: int
    candidate: Candidate


@dataclass(eq=False)
class Found:
    """A source. It has several `postures`, the clearest first, if it shifts a little."""

    postures: list[Candidate]
    support: float = 0.0
    passages: list[Passage] = field(default_factory=list)


@dataclass(eq=False)
class Census:
    """Gathers sources stretch by stretch.

    Delays that differ by under `same` seconds are one source's. With `wanted`, so many are sought
    however faint they are.
    """

    rate: float
    same: float
    wanted: int | None = None
    found: list[Found] = field(default_factory=list)

    def add(self, windows: Windows, grid: Grid | None) -> None:
        """Find the new sources of a stretch, and when each source sounds in it."""
        tally = _Tally(windows, [each for found in self.found for each in found.postures])
        known = len(tally.members)
        for proposer in [grid, None] if grid else [None]:
            for _ in range(MOST_ROUNDS if tally.can_tell else 1):
                rest = windows.without(tally.audible()) if tally.can_tell else windows
                if not tally.admit(proposed(rest, self.rate, proposer), rest):
                    break
        tally.prune(known)
        for index in sorted(range(known, len(tally.members)), key=lambda n: -tally.support(n)):
            self._file(tally.members[index])
        for index, member in enumerate(tally.members):
            owner = next(found for found in self.found if member in found.postures)
            owner.support += tally.support(index)
            owner.passages += tally.passages(index)

    def _file(self, candidate: Candidate) -> None:
        gaps = [min(map(candidate.gap, found.postures)) for found in self.found]
        if min(gaps, default=np.inf) < self.same:
            self.found[int(np.argmin(gaps))].postures.append(candidate)
        else:
            self.found.append(Found([candidate]))


class _Tally:
    """The `members` that explain one stretch of `windows`, and their `scores`."""

    def __init__(self, windows: Windows, members: list[Candidate]) -> None:
        self.windows, self.members, self.scores = windows, members, windows.scores(members)
        self._independent: set[Candidate] = set()
        mics = windows.spectra.shape[1]
        self.can_tell = mics >= FEWEST_TO_TELL
        self._least = LEAD + LEAD_A_CHANNEL * np.sqrt(mics - 1)

    def audible(self) -> list[Candidate]:
        return [each for n, each in enumerate(self.members) if self._present(n).any()]

    def admit(self, candidates: list[Candidate], rest: Windows) -> bool:
        """Add those of `candidates` that are sources. `rest` lacks the members so far."""
        count, scores = len(self.members), self.windows.scores(candidates)
        waiting = list(range(len(candidates)))
        while waiting:
            leads = {n: self._lead(scores[n], self.scores) for n in waiting}
            if DEBUG:
                print("  leads", sorted((round(z, 1), round(g)) for g, z in leads.values())[::-1][:4], round(self._least,1))
            waiting = [n for n in waiting if leads[n][1] > self._least]
            if waiting:
                waiting.remove(best := max(waiting, key=lambda n: leads[n][0]))
                self._join(self._refined(candidates[best], scores[best]))
        if len(self.members) == count and count and self.can_tell:
            for candidate in candidates[:3]:
                if self._is_independent(candidate, rest):
                    self._independent.add(candidate)
                    self._join(candidate)
                    break
        return len(self.members) > count

    def prune(self, kept: int) -> None:
        """Drop members, after the first `kept`, that later ones have explained."""
        for index in reversed(range(kept, len(self.members))):
            others = np.delete(self.scores, index, axis=0)
            leads = self._lead(self.scores[index], others)[1] > self._least
            if not (leads or self.members[index] in self._independent):
                del self.members[index]
                self.scores = others

    def support(self, index: int) -> float:
        return float(self.scores[index].sum(axis=0)[self._present(index)].sum())

    def passages(self, index: int) -> list[Passage]:
        centres, hop = self.windows.centres, self.windows.hop
        spans = bridged(runs(self._present(index)), 2)
        return [
            Passage(centres[first] - hop, centres[last - 1] + hop, self.members[index])
            for first, last in spans
        ]

    def _present(self, index: int) -> np.ndarray:
        whole = self.scores.sum(axis=1)
        is_clear = whole[index] > PRESENT * np.sqrt(self.windows.chance.sum(axis=0) + 1)
        return is_clear

    def _join(self, candidate: Candidate) -> None:
        self.members.append(candidate)
        self.scores = np.concatenate([self.scores, self.windows.scores([candidate])])

    def _lead(self, score: np.ndarray, others: np.ndarray) -> tuple[float, float]:
        """The points that `score` `(2, windows)` gains over `others`, and that in deviations."""
        ahead, chance = score - others.max(axis=0, initial=0), self.windows.chance
        chosen = ((ahead > 0) & (score > CHOSEN * np.sqrt(chance)))[::-1]
        gain = ahead[chosen].sum()
        return gain, gain / np.sqrt(chance[chosen].sum() + 1)

    def _refined(self, candidate: Candidate, score: np.ndarray) -> Candidate:
        """On all the windows that it leads."""
        whole, rivals = score.sum(axis=0), self.scores.sum(axis=1).max(axis=0, initial=0)
        chosen = (whole > rivals) & (whole > CHOSEN * np.sqrt(self.windows.chance.sum(axis=0)))
        cross, lags = self.windows.cross(chosen), self.windows.lags
        refined = in_phase(cross, lags, candidate.delays)
        return refined

    def _is_independent(self, candidate: Candidate, rest: Windows) -> bool:
        """Whether it is clear in `rest`, and its beam there is no member's with a delay."""
        score = rest.scores([candidate])[0].sum(axis=0)
        chance = rest.chance.sum(axis=0)
        chosen = score > PRESENT * np.sqrt(chance + 1)
        clarity = score[chosen].sum() / np.sqrt(chance[chosen].sum() + 1)
        if np.count_nonzero(candidate.signs) < FEWEST_TO_TELL or clarity < 2 * self._least:
            return False
        vectors = self.windows.vectors([candidate, *self.members]).conj()
        vectors /= np.abs(vectors[:1]).sum(axis=2, keepdims=True)
        own = vectors[:, :1] @ rest.spectra[..., chosen]
        cross = np.vecdot(vectors[:, 1:] @ self.windows.spectra[..., chosen], own).T
        common = replace(rest.lags, reach=np.inf).envelopes(cross).max()
        if DEBUG:
            print("  indep", round(clarity, 1), round(common / score[chosen].sum(), 2))
        return bool(common < ECHO * score[chosen].sum())
