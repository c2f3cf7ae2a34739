"""A stretch of a recording's onsets as spectra, and how well a set of delays explains them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sonosift.acoustics.propagation import sum_paths
from sonosift.dsp import speech
from sonosift.dsp.correlation import Lags, onset_frame, onsets, phases
from sonosift.dsp.covariance import TINY, adjoint
from sonosift.dsp.recording import Recording
from sonosift.dsp.stft import Stft, fast_frame
from sonosift.field.measurement import Band

FRAME_OVER_REACH = 4  # so the taper leaves two thirds of a correlation at the longest delay
STRETCH_VALUES = 2**23  # samples times channels that are searched together
HALF_BAND = 3  # bins of an onset's frame: bands so wide have little chance in common
OVERLAP = 2.0  # by which the taper's leakage between bins raises the variance of a sum over them


@dataclass(frozen=True, eq=False)
class Candidate:
    """`delays` `(mics,)` in seconds, and the channels' `signs`: 0 for one that does not hear it.

    One that `is_placed` was proposed by a place.
    """

    delays: np.ndarray
    signs: np.ndarray
    is_placed: bool = False

    def gap(self, other: Self) -> float:
        """The most seconds by which a pair's delay differs, among the channels that hear both."""
        shifts = (self.delays - other.delays)[self.signs * other.signs != 0]
        return float(np.ptp(shifts)) if len(shifts) > 1 else np.inf

    def shares_most(self, other: Self, within: float) -> bool:
        """Whether over half of the channels have the same delays in both, `within` seconds."""
        shifts = self.delays - other.delays
        return bool(np.sum(np.abs(shifts - shifts[:, None]) < within, 1).max() > len(shifts) / 2)


@dataclass(frozen=True, eq=False)
class Windows:
    """`spectra` `(bins, mics, windows)` of onsets, whose power counts time-frequency points.

    The windows overlap by half, and are centred on `centres` samples. `halves` `(2, bins)` splits
    the bins into two combs of bands. `removed` `(bins, mics, mics)` is what projections have taken
    from the cross-spectra of other sound, for each unit of its power that is left.
    """

    spectra: np.ndarray
    lags: Lags
    centres: np.ndarray
    hop: int
    halves: np.ndarray
    removed: np.ndarray | None = None

    @property
    def frequencies(self) -> np.ndarray:
        return self.lags.frequencies

    @cached_property
    def power(self) -> np.ndarray:
        return self.spectra.real**2 + self.spectra.imag**2

    def vectors(self, candidates: Sequence[Candidate]) -> np.ndarray:
        """`(bins, candidates, mics)`."""
        shape = (len(candidates), 1, self.spectra.shape[1])
        signs = np.reshape([each.signs for each in candidates], shape)
        delays = np.reshape([each.delays for each in candidates], shape)
        return sum_paths(signs, delays, self.frequencies, np.complex64)

    def cross(self, chosen: np.ndarray | slice) -> np.ndarray:
        """The cross-spectra `(bins, mics, mics)`, summed over the `chosen` windows."""
        spectra = self.spectra[..., chosen]
        cross = spectra @ adjoint(spectra)
        if self.removed is not None:  # all else leaves a notch at the removed delays, filled here
            cross += self.removed * np.trace(cross, axis1=1, axis2=2)[:, None, None]
        return cross

    def scores(self, candidates: Sequence[Candidate]) -> np.ndarray:
        """`(candidates, 2, windows)`: in each half, the points that the mean pair has in phase."""
        scores, own = np.empty((len(candidates), 2, len(self.centres))), self._own
        for score, vector in zip(scores, self.vectors(candidates).swapaxes(0, 1), strict=True):
            beam = (vector.conj()[:, None] @ self.spectra)[:, 0]
            score[:] = self.halves @ (beam.real**2 + beam.imag**2) - np.abs(vector[0]) @ own
        return scores / self._pairs

    def likeness(self, first: Candidate, second: Candidate) -> np.ndarray:
        """`(windows,)`: the share of its score that one gives the other, at each one's spectrum."""
        one, other = self.vectors([first, second]).swapaxes(0, 1)
        alike = np.abs(np.vecdot(one, other)) ** 2 - np.abs(first.signs) @ np.abs(second.signs)
        return alike.astype(np.float32) @ self._shapes / self._pairs

    @cached_property
    def _shapes(self) -> np.ndarray:
        total = self.power.sum(axis=1)
        return total / (total.sum(axis=0) + TINY)

    @cached_property
    def chance(self) -> np.ndarray:
        """The variance `(2, windows)` of a score where the channels have nothing in common."""
        products = self.power.sum(axis=1) ** 2 - np.einsum("fmt,fmt->ft", self.power, self.power)
        return OVERLAP * (self.halves @ products).clip(0).astype(float) / self._pairs**2

    def deviation(self, variance: np.ndarray) -> np.ndarray:
        """From a sum of `chance`, and of the few points that may meet by accident."""
        return np.sqrt(variance + 2 / self._pairs**0.75)

    def during(self, chosen: np.ndarray) -> Self:
        """These windows alone."""
        return replace(self, spectra=self.spectra[..., chosen], centres=self.centres[chosen])

    def within(self, bins: slice) -> Self:
        """Scored on these bins alone."""
        halves = np.zeros_like(self.halves)
        halves[:, bins] = self.halves[:, bins]
        return replace(self, halves=halves)

    def shuffled(self, sign: int) -> Self:
        """With each channel at another time, so that all they have in common is chance."""
        mics, count = self.spectra.shape[1:]
        shifts = sign * np.arange(mics) * count // (mics + 1)
        rolled = [np.roll(self.spectra[:, m], shift, axis=1) for m, shift in enumerate(shifts)]
        return replace(self, spectra=np.stack(rolled, axis=1), removed=None)

    def without(self, candidates: Sequence[Candidate]) -> Self:
        """With the direct sound of `candidates` projected out."""
        if not candidates:
            return self
        spectra, units = self.spectra.copy(), self.vectors(candidates)
        units /= np.linalg.norm(units[:1], axis=2, keepdims=True)
        for unit in units.swapaxes(0, 1):
            spectra -= unit[..., None] * (unit.conj()[:, None] @ spectra)
        left = max(spectra.shape[1] - len(candidates), spectra.shape[1] / 2)
        return replace(self, spectra=spectra, removed=units.swapaxes(1, 2) @ units.conj() / left)

    @property
    def _pairs(self) -> int:
        return self.spectra.shape[1] * (self.spectra.shape[1] - 1)

    @cached_property
    def _own(self) -> np.ndarray:
        """Each channel's points `(2, mics, windows)`."""
        return np.tensordot(self.halves, self.power, 1)


@dataclass(frozen=True, eq=False)
class Stretch:
    """The same windows twice: of the `onsets` alone, and `plain`, with every point at size 1."""

    onsets: Windows
    plain: Windows


def stretches(
    recording: Recording, reach: float, band: Band | None
) -> tuple[int, Iterator[Stretch]]:
    """How many there are, and each in windows that hold delays of up to `reach` seconds."""
    rate, scale = recording.rate, speech.time_scale(recording.rate)
    reach = min(reach, recording.duration)
    frame = fast_frame(max(speech.SYLLABLE * scale, FRAME_OVER_REACH * reach) * rate)
    stft, short = Stft(frame, frame // 2), onset_frame(rate)
    frequencies = stft.frequencies(rate)
    low, high = np.searchsorted(frequencies, band or (0, np.inf))
    low = min(low, len(frequencies) - 2)
    bins = slice(low, max(high, low + 2))
    comb = frequencies[bins] * short // (HALF_BAND * rate) % 2
    halves = np.array([comb, 1 - comb], np.float32)

    count = recording.length // stft.hop + 2
    most = min(speech.ROUND * scale * rate, STRETCH_VALUES / recording.channels) // stft.hop
    parts = np.array_split(np.arange(count) * stft.hop, -(-count // max(int(most), 4)))
    lags = Lags(frequencies[bins], reach)

    def stretch(centres: np.ndarray) -> Stretch:
        start, stop = centres[0] - stft.hop, centres[-1] + stft.hop
        spectra = stft.forward(onsets(recording, start, stop), bins)
        spectra *= np.float32(np.sqrt(2 / frame))
        windows = Windows(spectra, lags, centres, stft.hop, halves)
        return Stretch(
            windows, replace(windows, spectra=phases(recording, start, stop, stft, bins))
        )

    return len(parts), map(stretch, parts)
