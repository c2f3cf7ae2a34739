"""Which candidates are sources, and which only their echoes, sidelobes or chance.

An echo sounds when its source does, and less. So a source is one that leads all others at some
time: the windows in which it does are chosen on half of the bands, and its lead is measured on the
other half. One that never leads may still have a signal of its own, which enough channels can tell.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from sonosift.dsp.activity import bridged, runs
from sonosift.field.delays.pairs import against_beam, in_phase
from sonosift.field.delays.proposers import Grid, proposed
from sonosift.field.delays.windows import Candidate, Windows

CHOSEN = 2.0  # deviations of its score in half of a window, from which that may show a lead
LEAD, LEAD_A_CHANNEL = 4.0, 3.0  # deviations; the second times the root of the delays fitted
PRESENT = 4.0  # deviations of its score in a window
SPILL = 0.25  # of a source's score, over the number of channels: what its echoes give to others
FEWEST_TO_TELL = 4  # channels: with fewer, a beam holds half of any other source
ECHO = 0.5  # of a beam's own power, that it may have in common with another source's beam
MOST_ROUNDS, TRIED = 6, 4  # of proposing; candidates a round that are tried for a signal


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
    support: float = 0.0
    passages: list[Passage] = field(default_factory=list)


@dataclass(eq=False)
class Census:
    """Gathers sources stretch by stretch. Delays within `same` seconds are one source's.

    While there are fewer than `wanted`, any candidate with a lead at all is taken.
    """

    rate: float
    same: float
    wanted: int = 0
    found: list[Found] = field(default_factory=list)

    def add(self, windows: Windows, grid: Grid | None, is_last: bool) -> None:
        """Find the new sources of a stretch, and when each source sounds in it."""
        tally = _Tally(windows, [each for found in self.found for each in found.postures])
        known, tried = len(tally.members), []
        for _ in range(MOST_ROUNDS if tally.can_tell else 1):
            rest = windows.without(tally.audible()) if tally.can_tell else windows
            tried += (candidates := proposed(rest, self.rate, grid))
            # Delays that fit no place may hold an echo's, so they wait until the others are in.
            placed = [each for each in candidates if grid is None or grid.fits(each)]
            others = [each for each in candidates if each not in placed]
            if any([tally.admit(placed), tally.admit(others)]):
                tally.prune(known)
            elif not tally.admit_independent(placed, rest):
                break
        for index in sorted(range(known, len(tally.members)), key=lambda n: -tally.support(n)):
            self._file(tally.members[index])
        while is_last and len(self.found) < self.wanted:
            tried = [each for each in tried if self._owner(each) is None]
            if not tally.admit_best(tried):
                break
            self.found.append(Found(tally.members[-1:]))
        owners = {each: found for found in self.found for each in found.postures}
        for index, member in enumerate(tally.members):
            owners[member].support += tally.support(index)
            owners[member].passages += tally.passages(index)

    def _owner(self, candidate: Candidate) -> Found | None:
        gaps = [min(map(candidate.gap, found.postures)) for found in self.found]
        return self.found[np.argmin(gaps)] if min(gaps, default=np.inf) < self.same else None

    def _file(self, candidate: Candidate) -> None:
        if owner := self._owner(candidate):
            owner.postures.append(candidate)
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

    def admit(self, candidates: list[Candidate]) -> bool:
        """Add those of `candidates` that lead, and say whether there was any."""
        count, scores = len(self.members), self.windows.scores(candidates)
        waiting = list(range(len(candidates)))
        while waiting:
            leads = {n: self._lead(scores[n], self.scores) for n in waiting}
            if waiting := [n for n in waiting if leads[n][1] > self._least]:
                waiting.remove(best := max(waiting, key=lambda n: leads[n][0]))
                self._join(self._refined(candidates[best], scores[best]))
        return len(self.members) > count

    def admit_independent(self, candidates: list[Candidate], rest: Windows) -> bool:
        """The same for one with a signal of its own. `rest` lacks the members."""
        for candidate in candidates[:TRIED] if self.members and self.can_tell else ():
            if self._is_independent(candidate, rest):
                self._independent.add(candidate)
                self._join(candidate)
                return True
        return False

    def admit_best(self, candidates: list[Candidate]) -> bool:
        """The same for the one that comes nearest to leading, whatever it is."""
        if candidates:
            leads = [self._lead(score, self.scores)[1] for score in self.windows.scores(candidates)]
            self._independent.add(best := candidates[np.argmax(leads)])
            self._join(best)
        return bool(candidates)

    def prune(self, kept: int) -> None:
        """Drop members, after the first `kept`, that later ones have explained."""
        for index in reversed(range(kept, len(self.members))):
            are_rivals = np.array([each not in self._independent for each in self.members])
            if are_rivals[index]:
                are_rivals[index] = False
                if self._lead(self.scores[index], self.scores[are_rivals])[1] <= self._least:
                    del self.members[index]
                    self.scores = np.delete(self.scores, index, axis=0)

    def support(self, index: int) -> float:
        return float(self.scores[index].sum(axis=0)[self._present(index)].sum())

    def passages(self, index: int) -> list[Passage]:
        centres, hop = self.windows.centres, self.windows.hop
        return [
            Passage(centres[first] - hop, centres[last - 1] + hop, self.members[index])
            for first, last in bridged(runs(self._present(index)), 2)
        ]

    def _present(self, index: int) -> np.ndarray:
        """The windows in which a member scores more than chance and their leader would give it."""
        windows, whole, member = self.windows, self.scores.sum(axis=1), self.members[index]
        least = PRESENT * windows.deviation(windows.chance.sum(axis=0))
        leaders, own = whole.argmax(axis=0), whole[index].copy()
        spill = 0 if member in self._independent else SPILL / windows.spectra.shape[1]
        for leader in np.setdiff1d(leaders[own > least], index):
            led = leaders == leader
            likeness = windows.likeness(member, self.members[leader])[led]
            own[led] -= (likeness.clip(0) + spill) * whole[leader, led].clip(0)
        return own > least

    def _join(self, candidate: Candidate) -> None:
        self.members.append(candidate)
        self.scores = np.concatenate([self.scores, self.windows.scores([candidate])])

    def _lead(self, score: np.ndarray, others: np.ndarray) -> tuple[float, float]:
        """The points that `score` `(2, windows)` gains over `others`, and that in deviations."""
        ahead, chance = score - others.max(axis=0, initial=0), self.windows.chance
        chosen = ((ahead > 0) & (score > CHOSEN * np.sqrt(chance)))[::-1]
        gain = ahead[chosen].sum()
        return gain, gain / self.windows.deviation(chance[chosen].sum())

    def _refined(self, candidate: Candidate, score: np.ndarray) -> Candidate:
        """On all the windows that it leads."""
        whole, rivals = score.sum(axis=0), self.scores.sum(axis=1).max(axis=0, initial=0)
        chosen = (whole > rivals) & (whole > CHOSEN * np.sqrt(self.windows.chance.sum(axis=0)))
        cross, lags = self.windows.cross(chosen), self.windows.lags
        refined = in_phase(cross, lags, candidate.delays)
        if not refined.signs.any():
            return candidate
        if refined.signs.all():
            return refined
        # A channel that hears nothing there may have been sought at the wrong delay.
        beam = np.vecdot(self.windows.vectors([refined]).conj(), cross)
        delays = np.where(refined.signs, refined.delays, against_beam(beam, lags).delays)
        return in_phase(cross, lags, delays)

    def _is_independent(self, candidate: Candidate, rest: Windows) -> bool:
        """Whether it is clear in `rest`, and its beam there is no member's with a delay."""
        score, chance = rest.scores([candidate])[0].sum(axis=0), rest.chance.sum(axis=0)
        chosen = score > PRESENT * rest.deviation(chance)
        clarity = score[chosen].sum() / rest.deviation(chance[chosen].sum())
        if np.count_nonzero(candidate.signs) < FEWEST_TO_TELL or clarity < 2 * self._least:
            return False
        vectors = self.windows.vectors([candidate, *self.members]).conj()
        vectors /= np.abs(vectors[:1]).sum(axis=2, keepdims=True)
        own = vectors[:, :1] @ rest.spectra[..., chosen]
        cross = np.vecdot(vectors[:, 1:] @ self.windows.spectra[..., chosen], own).T
        common = replace(rest.lags, reach=np.inf).envelopes(cross).max()
        return bool(common < ECHO * score[chosen].sum())
