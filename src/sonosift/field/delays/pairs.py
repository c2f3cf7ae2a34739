"""One delay for each channel, from the correlations of all pairs of them."""

from dataclasses import dataclass
from itertools import repeat
from typing import Self

import numpy as np

from sonosift.dsp.correlation import Lags, peak_near
from sonosift.field.delays.windows import OVERLAP, Candidate

SWEEPS = 2
HEARD = 4.0  # deviations of a channel's correlation with the others, above which it hears a source
FAINTEST = 0.12  # of the usual channel's: with less, its noise only met a bang by chance
OWN_PEAK = 0.25  # of an echo's correlation, which the onsets of the direct sound reach


@dataclass(frozen=True, eq=False)
class Pairs:
    """`envelopes` `(mics, mics, lags)`, in deviations of what chance gives."""

    envelopes: np.ndarray
    lags: Lags

    @classmethod
    def of(cls, cross: np.ndarray, lags: Lags) -> Self:
        """From cross-spectra `(bins, mics, mics)`."""
        first, second = np.triu_indices(cross.shape[1], 1)
        rows = np.ascontiguousarray(cross[:, first, second].T)
        upper = lags.envelopes(rows) / np.sqrt(OVERLAP * np.vecdot(rows, rows).real + 1)[:, None]
        envelopes = np.zeros((*cross.shape[1:], upper.shape[1]), np.float32)
        envelopes[first, second], envelopes[second, first] = upper, upper[:, ::-1]
        return cls(envelopes, lags)

    def height(self, steps: np.ndarray) -> float:
        """The mean pair's envelope at delays of so many whole `steps` `(mics,)`."""
        return float(self._at(steps).sum() / (len(steps) * (len(steps) - 1)))

    def is_part_of(self, steps: np.ndarray, whole: np.ndarray) -> bool:
        """Whether `steps` owe their height to the pairs that they share with those of `whole`.

        So it is with the nearest place to a source beyond the region. The direct sound under a
        louder echo has a peak of its own in the other pairs too.
        """
        differs = np.abs(np.subtract.outer(steps - whole, steps - whole)) > 1
        own, other = self._at(steps), self._at(whole)
        is_faint = own[differs].sum() < OWN_PEAK * other[differs].sum()
        return bool(is_faint and own[differs].sum() < own[~differs].sum())

    def _at(self, steps: np.ndarray) -> np.ndarray:
        rows, columns = np.indices((len(steps), len(steps)))
        index = (steps[rows] - steps[columns] + self.lags.zero).clip(0, 2 * self.lags.zero)
        return self.envelopes[rows, columns, index]

    def strongest(self) -> np.ndarray:
        """Delays in steps: of the clearest pair, and then of always the clearest other channel."""
        mics, zero = len(self.envelopes), self.lags.zero
        first, second, lag = np.unravel_index(self.envelopes.argmax(), self.envelopes.shape)
        steps, waiting = np.zeros(mics, int), np.arange(mics) != second
        steps[first], newest = lag - zero, first
        sums = self.envelopes[:, second].copy()
        for _ in range(mics - 2):
            waiting[newest] = False
            sums += np.roll(self.envelopes[:, newest], steps[newest], axis=1)
            newest = np.argmax(sums.max(axis=1) * waiting - ~waiting)
            steps[newest] = sums[newest].argmax() - zero
        return steps

    def climbed(self, steps: np.ndarray, within: int) -> np.ndarray:
        """Each of `steps` moved, by at most `within`, to where its pairs' envelopes peak."""
        found, moves, rows = steps.copy(), np.arange(-within, within + 1), np.arange(len(steps))
        for m in np.tile(rows, SWEEPS):
            index = steps[m] + moves - found[:, None] + self.lags.zero
            sums = self.envelopes[m, rows[:, None], index.clip(0, 2 * self.lags.zero)].sum(axis=0)
            found[m] = steps[m] + moves[sums.argmax()]
        return found


def in_phase(cross: np.ndarray, lags: Lags, delays: np.ndarray) -> Candidate:
    """`delays` in seconds, which are right to an envelope's width, made right to the phase."""
    turns, count = -2j * np.pi * lags.frequencies, len(delays)
    cross = cross * ~np.eye(count, dtype=bool)
    vectors = np.exp(np.outer(turns, delays)).astype(np.complex64)
    matched = np.einsum("fm,fmn,fn->mn", vectors.conj(), cross, vectors)
    phases = np.linalg.eigh(matched)[1][:, -1]
    vectors *= np.exp(1j * np.angle(phases * phases[np.abs(phases).argmax()].conj()))
    delays, signs, heights = delays.astype(float), np.ones(count), np.zeros(count)
    for m in np.tile(np.argsort(np.abs(phases)), SWEEPS):
        against = np.einsum("fn,fn->f", cross[:, m], vectors)
        delays[m], signs[m], heights[m] = _crest(against, lags, delays[m])
        vectors[:, m] = signs[m] * np.exp(turns * delays[m])
    signs *= _are_heard(heights) * signs[0]
    return Candidate(delays - delays[0], signs)


def against_beam(cross: np.ndarray, lags: Lags) -> Candidate:
    """Each channel's delay after a beam, from their cross-spectra `(bins, mics)`."""
    rough = (lags.envelopes(cross.T).argmax(axis=1) - lags.zero) * lags.step
    delays, signs, heights = np.transpose(list(map(_crest, cross.T, repeat(lags), rough)))
    return Candidate(delays, signs * _are_heard(heights))


def _are_heard(heights: np.ndarray) -> np.ndarray:
    return heights > FAINTEST * np.median(heights)


def _crest(cross: np.ndarray, lags: Lags, near: float) -> tuple[float, float, float]:
    """The delay and sign of a correlation's extreme `near` so many seconds, and its height.

    The height is 0 where chance could give it.
    """
    turned = cross * np.exp(2j * np.pi * lags.frequencies * near)
    heights = (lags.fine_waves @ turned.astype(np.complex64)).real
    top = int(np.abs(heights).argmax())
    move = np.interp(peak_near(np.abs(heights), top), np.arange(len(heights)), lags.fine)
    is_clear = abs(heights[top]) > HEARD * np.linalg.norm(cross) * np.sqrt(OVERLAP / 2)
    return near + move, np.sign(heights[top]) or 1, abs(heights[top]) * is_clear
