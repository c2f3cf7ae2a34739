"""Which candidates are sources, and which only their echoes, sidelobes or chance.

An echo sounds when its source does, and less. So a source is one that leads all others at some
time: the windows in which it does are chosen on half of the bands, and its lead is measured on the
other half. One that never leads may still have a signal of its own, which enough channels can tell.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import filterfalse

import numpy as np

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
BRIEF, BRIEF_SHARE = 4, 0.6  # windows that hold so much of a lead: two clicks may meet there
OVER_ACCIDENTS = 1.5  # times the best lead of channels that are out of step


class Tally:
    """The `members` that explain some `windows`, and their `scores`.

    New ones are sought in groups of `sizes` samples, at the places of `grid` if there is one.
    """

    def __init__(
        self, windows: Windows, members: list[Candidate], sizes: Sequence[float], grid: Grid | None
    ) -> None:
        self.windows, self.members, self.scores = windows, members, windows.scores(members)
        self._sizes, self._grid = sizes, grid
        self._independent: set[Candidate] = set()
        self._tried: list[Candidate] = []
        self._accidents = {True: np.inf, False: np.inf}
        self._accidents_for: list[Candidate] | None = None
        mics = windows.spectra.shape[1]
        self._can_tell = mics >= FEWEST_TO_TELL
        self._least = LEAD + LEAD_A_CHANNEL * np.sqrt(mics - 1)

    def grow(self, is_eligible: Callable[[Candidate], bool] = lambda _: True) -> None:
        """Add all the sources that the members leave."""
        known = len(self.members)
        for _ in range(MOST_ROUNDS if self._can_tell else 1):
            audible = [each for n, each in enumerate(self.members) if self.present(n).any()]
            rest = self.windows.without(audible) if self._can_tell else self.windows
            candidates = list(filter(is_eligible, proposed(rest, self._sizes, self._grid)))
            self._tried += candidates
            # Delays that fit no place may hold an echo's, so they wait until the others are in.
            placed = list(filter(self._fits, candidates))
            others = [each for each in candidates if each not in placed]
            has_grown = self._admit(placed, True)
            if self._admit(list(filterfalse(self._is_variant, others)), False) or has_grown:
                self._prune(known)
            elif not self._admit_independent(placed, rest):
                break

    def force(self, is_new: Callable[[Candidate], bool]) -> bool:
        """Add the candidate that came nearest to leading, and say whether there was any."""
        if candidates := list(filter(is_new, self._tried)):
            leads = [self._lead(score, self.scores)[1] for score in self.windows.scores(candidates)]
            self._independent.add(best := candidates[np.argmax(leads)])
            self._join(best)
        return bool(candidates)

    def present(self, index: int) -> np.ndarray:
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

    def leading(self, index: int) -> np.ndarray:
        """Those of them in which no other member scores more."""
        return self.present(index) & (self.scores.sum(axis=1).argmax(axis=0) == index)

    def _fits(self, candidate: Candidate) -> bool:
        return self._grid is None or self._grid.fits(candidate)

    def _is_variant(self, candidate: Candidate) -> bool:
        return any(candidate.shares_most(each, 2 * self.windows.lags.step) for each in self.members)

    def _admit(self, candidates: list[Candidate], fit: bool) -> bool:
        """Add those of `candidates` that lead, and say whether there was any."""
        count, scores = len(self.members), self.windows.scores(candidates)
        waiting = list(range(len(candidates)))
        while waiting:
            leads = {n: self._lead(scores[n], self.scores) for n in waiting}
            if waiting := [n for n in waiting if leads[n][1] > self._least]:
                waiting.remove(best := max(waiting, key=lambda n: leads[n][0].sum()))
                if not self.is_accident(leads[best][0], fit):
                    self._join(self._refined(candidates[best], scores[best]))
        return len(self.members) > count

    def _admit_independent(self, candidates: list[Candidate], rest: Windows) -> bool:
        """The same for one with a signal of its own. `rest` lacks the members."""
        for candidate in candidates[:TRIED] if self.members and self._can_tell else ():
            if self.is_independent(candidate, rest):
                self._independent.add(candidate)
                self._join(candidate)
                return True
        return False

    def _prune(self, kept: int) -> None:
        """Drop members, after the first `kept`, that later ones have explained."""
        for index in reversed(range(kept, len(self.members))):
            are_rivals = np.array([each not in self._independent for each in self.members])
            if are_rivals[index]:
                are_rivals[index] = False
                if self._lead(self.scores[index], self.scores[are_rivals])[1] <= self._least:
                    del self.members[index]
                    self.scores = np.delete(self.scores, index, axis=0)

    def _join(self, candidate: Candidate) -> None:
        self.members.append(candidate)
        self.scores = np.concatenate([self.scores, self.windows.scores([candidate])])

    def _lead(self, score: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, float]:
        """The points `(windows,)` that `score` gains over `others`, and their sum in deviations."""
        ahead, chance = score - others.max(axis=0, initial=0), self.windows.chance
        chosen = ((ahead > 0) & (score > CHOSEN * np.sqrt(chance)))[::-1]
        gains = np.sum(ahead * chosen, axis=0)
        return gains, gains.sum() / self.windows.deviation(chance[chosen].sum())

    def is_accident(self, gains: np.ndarray, fits: bool) -> bool:
        """Whether they are of one moment, and no more than rain on each microphone would give."""

        def is_common() -> bool:
            return bool(gains.sum() < OVER_ACCIDENTS * self._accidents[fits])

        if np.sort(gains)[-BRIEF:].sum() < BRIEF_SHARE * gains.sum():
            return False
        # Sources' own sounds meet too when out of step, so each new one lowers the bar.
        if is_common() and self._accidents_for != self.members:
            self._accidents, self._accidents_for = self._by_accident(), list(self.members)
        return is_common()

    def _by_accident(self) -> dict[bool, float]:
        """The most points that unexplained sound has in phase: at a place, and at any delays."""
        is_free = ~np.any([self.present(n) for n in range(len(self.members))], axis=0)
        free = replace(self.windows, spectra=self.windows.spectra * is_free)
        candidates, scores = [], []
        for shuffled in map(free.shuffled, (1, -1)):
            candidates += (some := proposed(shuffled, self._sizes[:1], self._grid))
            scores.append(shuffled.scores(some).sum(axis=1))
        points = np.sort(np.vstack(scores))[:, -BRIEF:].sum(axis=1)
        fitting = (points[n] for n in np.argsort(-points) if self._fits(candidates[n]))
        return {True: next(fitting, 0), False: points.max(initial=0)}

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

    def is_independent(self, candidate: Candidate, rest: Windows) -> bool:
        """Whether it is clear in `rest`, and its beam there is no member's with a delay."""
        score, chance = rest.scores([candidate])[0].sum(axis=0), rest.chance.sum(axis=0)
        chosen = score > PRESENT * rest.deviation(chance)
        clarity = score[chosen].sum() / rest.deviation(chance[chosen].sum())
        if np.count_nonzero(candidate.signs) < FEWEST_TO_TELL or clarity < 2 * self._least:
            return False
        if self.is_accident(score * chosen, True):
            return False
        vectors = self.windows.vectors([candidate, *self.members]).conj()
        vectors /= np.abs(vectors[:1]).sum(axis=2, keepdims=True)
        own = vectors[:, :1] @ rest.spectra[..., chosen]
        cross = np.vecdot(vectors[:, 1:] @ self.windows.spectra[..., chosen], own).T
        common = replace(rest.lags, reach=np.inf).envelopes(cross).max()
        return bool(common < ECHO * score[chosen].sum())
