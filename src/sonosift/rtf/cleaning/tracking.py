"""The steady noise of a stream, followed frame by frame."""

from collections import deque

import numpy as np
from scipy.ndimage import uniform_filter1d

from sonosift.dsp import hermitian, speech
from sonosift.dsp.covariance import TINY
from sonosift.dsp.stft import Stft
from sonosift.rtf.cleaning.floor import Bands, divergence, floor_of, traces

MEMORY = 2.5  # s of quiet points
QUIET, QUIET_WIDTH = 1.5, 500.0  # times the noise, over so many hertz: then it is all there is
LOUD = 30.0  # times the noise: a point counts for no more, or one harmonic would hide the noise
NEAR_FLOOR, MOST_OVER_FLOOR = 2.5, 5.0  # a band is noise up to the first; noise is under the second
SMOOTHING = 0.04  # s: makes the levels of short frames as steady as those of long ones
UNTRUSTED = 0.6  # of a floor that other voices hide is taken to be noise all the same
JUDGED_BINS = 100
LOADING = 1e-4


class NoiseTracker:
    """The packed covariance `matrices` `(bins, mics²)` of steady noise, and the `trust` in it.

    Its `weight`, from the trust up to 1, is for a filter that is restrained in other ways.
    """

    def __init__(self, stft: Stft, rate: float, mics: int) -> None:
        frequencies, self._mics = stft.frequencies(rate), mics
        self._bands = Bands(frequencies, rate)
        self._step = stft.hop / rate / speech.time_scale(rate)
        self._width = int(QUIET_WIDTH / speech.time_scale(rate) / frequencies[1]) // 2 * 2 + 1
        self._history = np.zeros((len(self._bands), self._frames(speech.NOISE_MEMORY)))
        self._level, self._floor = np.zeros(len(self._bands)), np.full(len(self._bands), np.inf)
        self._counts, self._excess = np.zeros((2, len(frequencies)))
        self.matrices = np.zeros((len(frequencies), mics**2), np.float32)
        self._inverse, self._sound, self._seen = self.matrices.copy(), self.matrices.copy(), 0
        self._verdicts = deque([0.0], round(speech.SHORTEST_PAUSE / speech.FRAME))
        self.trust = self.weight = 0.0

    def add(self, products: np.ndarray) -> np.ndarray:
        """Learn from a frame's packed `x xᴴ`, and tell in which bins `(bins,)` that is all."""
        levels = self._bands.sums(traces(products))
        self._level += (levels - self._level) / min(self._seen + 1, max(SMOOTHING / self._step, 1))
        self._history[:, self._seen % self._history.shape[1]] = self._level
        self._seen += 1
        self._sound += (products - self._sound) / min(self._seen, self._history.shape[1])
        if self._seen % self._frames(speech.FRAME) == 0:
            self._find_floor()
        excess = np.minimum(np.vecdot(self._inverse, products) / self._mics, LOUD)
        self._excess = (self._excess + uniform_filter1d(excess, self._width)) / 2
        quiet = self._excess < QUIET
        # Only the floor finds a noise that is new.
        is_low = np.maximum(levels, self._level) < NEAR_FLOOR * self._floor
        teaching = quiet | self._bands.spread(is_low)
        self._counts = np.minimum(self._counts + teaching, MEMORY / self._step)
        steps = (teaching / self._counts.clip(1)).astype(np.float32)
        self.matrices += steps[:, None] * (products - self.matrices)
        return self._excess < QUIET * self.weight

    def _frames(self, seconds: float) -> int:
        return max(round(seconds / self._step), 1)

    def _find_floor(self) -> None:
        """That of the last phrase if it is noise, else that of all that is remembered."""
        size = self._history.shape[1]
        levels = self._history[:, np.arange(max(self._seen - size, 0), self._seen) % size]
        talker = levels.mean(axis=1).sum()
        old, new = (
            floor_of(part, part.shape[1] * self._step, talker)
            for part in (levels, levels[:, -self._frames(speech.PHRASE) :])
        )
        self._floor = (new if new.trust() else old).levels
        some = slice(None, None, len(self.matrices) // JUDGED_BINS + 1)
        apart = divergence(self.matrices[some], self._sound[some])
        # A stream is judged so often that speech would now and then pass for noise.
        self._verdicts.append(max(old.trust(apart), new.trust(apart)))
        self.trust = min(self._verdicts)
        # Until the talker has paused, the floor is the talker's.
        heard_out = (self._seen * self._step - speech.SHORTEST_PAUSE) / speech.SENTENCE
        self.weight = max(self.trust, min(max(heard_out, 0), 1) ** 2 * UNTRUSTED)
        # What was learned of a noise that has since faded is dropped at once.
        learned = self._bands.sums(traces(self.matrices)) + TINY
        cut = self._bands.spread((MOST_OVER_FLOOR * self._floor / learned).clip(max=1))
        self.matrices *= cut[:, None]
        self._counts *= cut
        self._inverse = hermitian.inverses(hermitian.normalised(self.matrices, LOADING))[0]
        self._inverse *= hermitian.multiplicities(self._mics, self._inverse.dtype)
        self._inverse /= traces(self.matrices)[:, None] + 1e-15
