"""How fast the sound of a window turns, as the array sees it, before any source is known.

A source draws a ridge through the frames' cross-correlations (GCC-PHAT) of two microphones. The
ridge of a moving one slopes, and the sums along all straight lines find it.
"""

from itertools import combinations

import numpy as np
import scipy

from sonosift.acoustics.geometry import spread_out
from sonosift.acoustics.steering import Steering
from sonosift.compiled import kernel
from sonosift.dsp import speech
from sonosift.dsp.stft import Stft, frame_near
from sonosift.field.measurement import FIRST_BIN, Band
from sonosift.field.tracking.settings import Pace

LAGS_A_CYCLE = 4  # of the highest frequency
EVERY_SHIFT = 8  # lags: beyond, every second slope tells a speed well enough
FRAME_OVER_DELAY = 3.0
FEWEST_FRAMES, FEWEST_BINS = 6, 8


class Speedometer:
    """For samples at `rate` in `band`, from the array of `steering`."""

    def __init__(self, steering: Steering, rate: float, band: Band | None, limits: Pace) -> None:
        self._limits, scale = limits, speech.time_scale(rate)
        self._rows = spread_out(steering.mics, limits.mics)
        self._pairs = np.array(list(combinations(range(len(self._rows)), 2))).T
        first, second = steering.mics[self._rows][self._pairs]
        crossings = np.linalg.norm(first - second, axis=1) / steering.speed_of_sound
        seconds = max(FRAME_OVER_DELAY * crossings.max(), speech.ONSET_FRAME * scale / 2)
        self._stft = Stft(frame := frame_near(seconds * rate), frame // 2)
        frequencies = self._stft.frequencies(rate)
        low, high = band or (0, speech.HIGHEST_FREQUENCY / scale)
        start, stop = np.searchsorted(frequencies[:-1], (low, high))
        self._bins = slice(max(start, FIRST_BIN), max(stop, FIRST_BIN))
        self._size = scipy.fft.next_fast_len(LAGS_A_CYCLE * self._bins.stop, real=True)
        lags = crossings * self._size * rate / frame  # across each pair
        is_wide = lags >= LAGS_A_CYCLE  # the ridge of a closer pair has no room to move
        self._pairs, self._lags = self._pairs[:, is_wide], lags[is_wide]
        self._hop = self._stft.hop / rate

    def speed(self, samples: np.ndarray) -> float:
        """Radians a second of the clearest motion in `samples` `(mics, n)`, or 0."""
        can_tell = len(self._lags) and self._bins.stop - self._bins.start >= FEWEST_BINS
        if not can_tell or samples.shape[1] < FEWEST_FRAMES * self._stft.frame:
            return 0.0
        ridges = self._correlations(samples[self._rows])
        # A fast source's ridge is straight only for a part of the window.
        frames, found = ridges.shape[1], [0.0]
        for parts in self._limits.parts:
            if (size := frames // parts) >= FEWEST_FRAMES:
                found += [self._of(ridges[:, n * size :][:, :size]) for n in range(parts)]
        return max(found)

    def _correlations(self, samples: np.ndarray) -> np.ndarray:
        """`(pairs, frames, lags)`, in standard deviations of those of noise."""
        spectra = self._stft.forward(samples / (np.abs(samples).max() or 1), self._bins)
        spectra /= np.abs(spectra).clip(1e-30)
        cross = np.zeros((self._pairs.shape[1], spectra.shape[2], self._bins.stop), np.complex64)
        cross[..., self._bins] = (
            spectra[:, self._pairs[0]] * spectra[:, self._pairs[1]].conj()
        ).transpose(1, 2, 0)
        return scipy.fft.irfft(cross, self._size, norm="forward") / (2 * len(spectra)) ** 0.5

    def _of(self, correlations: np.ndarray) -> float:
        """The speed that several pairs show, or the only pair."""
        seconds = (correlations.shape[1] - 1) * self._hop
        shifts = np.array(list(map(self._shift, correlations, self._lags)))
        return float(np.sort(shifts / self._lags)[-min(self._limits.pairs, len(shifts))] / seconds)

    def _shift(self, correlations: np.ndarray, across: float) -> int:
        """By how many lags a pair's ridge moves, of so many `across` the pair; 0 if none does."""
        limits, frames = self._limits, np.arange(len(correlations))
        reach = min(int(across) + 1, self._size // 2 - 1)
        ridge = np.concatenate([correlations[:, -reach:], correlations[:, : reach + 1]], axis=1)
        still = ridge.mean(axis=0)
        widest = min(int(limits.widest_turn * across) + 1, limits.most_slopes)
        height, start, shift = _best_line(ridge - still, widest)
        if height < limits.clear * np.sqrt(len(frames)) or abs(shift) < LAGS_A_CYCLE:
            return 0  # echoes shift a ridge by less than its width
        crossed = start + np.rint(shift * frames / frames[-1]).astype(int)
        along = np.sort(ridge[frames, crossed])
        # Syllables from seats are short ridges, which a sloping line crosses too.
        is_even = along[len(frames) // 3] > limits.even * along.mean()
        # A pitch that glides draws sloping ridges, on both sides of its talker's.
        opposite = (2 * int(still.argmax()) - crossed - reach) % self._size
        mirrored = correlations[frames, opposite] - correlations[:, opposite].mean(axis=0)
        is_alone = mirrored.sum() < limits.mirrored * height
        # And where one seat takes over from another, the ridge has a step.
        before = np.cumsum(ridge[:, crossed], axis=0)
        stepped = np.max(before.max(axis=1) + (before[-1] - before).max(axis=1))
        is_sloped = along.sum() > stepped + limits.over_step * np.sqrt(len(frames))
        return abs(shift) * (is_even and is_alone and is_sloped)


@kernel
def _best_line(ridge: np.ndarray, widest: int) -> tuple[float, int, int]:
    """The highest sum along a line through `ridge` `(frames, lags)`, its first lag, its shift."""
    frames, lags = ridge.shape
    best, sums = (0.0, 0, 0), np.empty(lags, ridge.dtype)
    for shift in range(-widest, widest + 1):
        if abs(shift) > EVERY_SHIFT and shift % 2:
            continue
        first, count = max(-shift, 0), lags - abs(shift)
        sums[:] = 0
        for frame in range(frames):
            row = ridge[frame, first + round(shift * frame / (frames - 1)) :]
            for lag in range(count):
                sums[lag] += row[lag]
        for lag in range(count):
            if sums[lag] > best[0]:
                best = (float(sums[lag]), first + lag, shift)
    return best
