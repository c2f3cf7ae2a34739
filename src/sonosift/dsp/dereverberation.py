"""Weighted prediction error (WPE): late reverberation is what a bin's own past predicts of it.

The filter `G` minimises `Σ_t ‖x_t - Gᴴ x̄_t‖² / λ_t`, where `x̄_t` stacks earlier frames of the
microphones and `λ_t` is the power of the dry sound.

References
----------
T. Yoshioka and T. Nakatani, "Generalization of multi-channel linear prediction methods for blind
MIMO impulse response shortening", IEEE TASLP 20(10), 2012.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import blas, lapack
from scipy.ndimage import correlate1d

from sonosift.dsp import speech
from sonosift.dsp.cacgmm import squared_norms
from sonosift.dsp.covariance import TINY, diagonal
from sonosift.dsp.stft import Stft, fast_frame
from sonosift.parallel import map_slices

EARLY = 0.032  # s of the response that stay: within them, speech predicts itself
REACH = 0.24  # s of the past that predict
PREDICTORS = 48  # microphones times frames: the time grows with their square
FEWEST_TAPS = 8  # frames, where there is time for them
MOST_MICS = 8
FRAMES_A_PREDICTOR = 4  # with fewer, the filter would fit the talker by chance
ROUNDS = 2
LEAST_POWER = 3e-4  # of a bin's mean: fainter points would outweigh all the others
LOADING = 2e-6  # of the predictors' power
NEIGHBOURS = (0.25, 0.5, 0.25)  # one point says little of a power, so the bins beside it count too
REFRESH = 0.5  # s, in which a stream's filters are renewed in every bin
MOST_RISE = 4.0  # of a channel's power in a frame: more is no echo taken out, but one put in
BINS_AT_ONCE = 16


def dry_stft(rate: float) -> Stft:
    """The transform that suits `BlockWpe`."""
    hop = fast_frame(EARLY / 2 * speech.time_scale(rate) * rate)
    return Stft(3 * hop, hop)


class Predictor:
    """Stacks the past of spectra of `stft` that arrive in blocks, on a few of so many `mics`.

    There are at `most` so many predictors.
    """

    def __init__(self, stft: Stft, rate: float, mics: int, most: int) -> None:
        step = stft.hop / rate / speech.time_scale(rate)
        self.mics = np.linspace(0, mics - 1, min(mics, MOST_MICS)).round().astype(int)
        wanted = max(PREDICTORS // len(self.mics), FEWEST_TAPS)
        self.taps = min(max(round(REACH / step), 1), wanted, most // len(self.mics))
        self.reach = self.taps + max(round(EARLY / step), stft.frame // stft.hop - 1, 1) - 1

    def past(self, spectra: np.ndarray) -> np.ndarray:
        """`x̄` `(bins, predictors, frames)` for `spectra` `(bins, mics, reach + frames)`."""
        frames = spectra.shape[2] - self.reach
        stacked = sliding_window_view(spectra[:, self.mics], frames, axis=2)[:, :, : self.taps]
        return stacked.reshape(len(spectra), -1, frames)


class BlockWpe:
    """Learns from each block of some seconds, and takes the late reverberation out of it."""

    def __init__(self, stft: Stft, rate: float, mics: int, frames: int) -> None:
        self._predictor = Predictor(stft, rate, mics, frames // FRAMES_A_PREDICTOR)
        self._earlier = np.zeros((stft.frame // 2 + 1, mics, self._predictor.reach), np.complex64)

    def __call__(self, spectra: np.ndarray) -> np.ndarray:
        """`(bins, mics, frames)` from the same."""
        scale = float(np.abs(spectra).max())
        if not (scale and self._predictor.taps):
            return spectra
        joined = np.concatenate([self._earlier, spectra], axis=2, dtype=np.complex64)
        self._earlier = joined[..., -self._predictor.reach :].copy()
        joined /= scale
        wet = joined[..., self._predictor.reach :]
        dry, sounding = wet.copy(), wet.any(axis=(0, 1))

        def improve(part: slice) -> None:
            past = self._predictor.past(joined[part])
            filters = _solve(_products(past, wet[part], weights[part]), past.shape[1])
            dry[part] = wet[part] - filters @ past

        for _ in range(ROUNDS):
            power = _power(dry)
            weights = _weights(power, power.mean(axis=1, keepdims=True)) * sounding
            map_slices(improve, len(dry), BINS_AT_ONCE)
        return _no_louder(dry, wet) * np.float32(scale)


class OnlineWpe:
    """The same frame by frame, with filters that were learned from earlier frames alone."""

    def __init__(self, stft: Stft, rate: float, mics: int) -> None:
        step, bins = stft.hop / rate / speech.time_scale(rate), stft.frame // 2 + 1
        self._predictor, self._period = (
            Predictor(stft, rate, mics, PREDICTORS),
            max(round(REFRESH / step), 1),
        )
        count = self._predictor.taps * len(self._predictor.mics)
        self._recent = np.zeros((bins, mics, self._predictor.reach + self._period), np.complex64)
        self._weights, self._mean = np.zeros((bins, self._period), np.float32), np.zeros((bins, 1))
        self._sums = np.zeros((bins, count + mics, count + mics), np.complex64)
        self._filters = np.zeros((bins, mics, count), np.complex64)
        self._memory, self._seen, self._scale = speech.NOISE_MEMORY / step, 0, 0.0

    def __call__(self, spectra: np.ndarray) -> np.ndarray:
        """`(bins, mics, frames)` from the same."""
        return np.concatenate(list(map(self._dried, np.split(spectra, spectra.shape[2], 2))), 2)

    def _dried(self, frame: np.ndarray) -> np.ndarray:
        if not frame.any():
            return frame
        self._scale, self._seen = self._scale or float(np.abs(frame).max()), self._seen + 1
        wet = (frame / self._scale).astype(np.complex64)
        self._recent = np.concatenate([self._recent[..., 1:], wet], axis=2)
        past = self._predictor.past(self._recent[..., -self._predictor.reach - 1 :])
        dry = _no_louder(wet - self._filters @ past, wet)
        power = _power(dry)
        self._mean += (power - self._mean) / min(self._seen, self._memory)
        self._weights = np.hstack([self._weights[:, 1:], _weights(power, self._mean)], dtype="f4")

        due = slice(self._seen % self._period, None, self._period)
        if len(recent := self._recent[due]):
            past, count = self._predictor.past(recent), self._filters.shape[2]
            self._sums[due] *= 1 - self._period / self._memory
            self._sums[due] += _products(past, recent[..., -self._period :], self._weights[due])
            if self._seen > FRAMES_A_PREDICTOR / 2 * count:
                self._filters[due] = _solve(self._sums[due], count)
        return dry * np.float32(self._scale)


def _power(dry: np.ndarray) -> np.ndarray:
    return correlate1d(squared_norms(dry), NEIGHBOURS, axis=0)


def _weights(power: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """`1 / λ` `(bins, frames)`."""
    return 1 / (power + LEAST_POWER * mean + TINY)


def _no_louder(dry: np.ndarray, wet: np.ndarray) -> np.ndarray:
    """`dry`, but `wet` where a channel was muted or has died, so that it stays silent."""
    after, before = (np.sum(x.real**2 + x.imag**2, axis=0) for x in (dry, wet))
    return np.where(after > MOST_RISE * before, wet, dry)


def _products(past: np.ndarray, wet: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The lower triangles of `Σ_t w y yᴴ`, where `y` is `past` over `wet`."""
    stacked = np.concatenate([past, wet], axis=1)
    stacked *= np.sqrt(weights)[:, None]
    return np.array([blas.cherk(1.0, rows.T, trans=2).T for rows in stacked])


def _solve(products: np.ndarray, count: int) -> np.ndarray:
    """`Gᴴ` `(bins, mics, count)` from `_products` with so many predictors."""
    normal, cross = products[:, :count, :count].astype(complex), products[:, count:, :count]
    normal[:, range(count), range(count)] += LOADING * diagonal(normal).mean(axis=1)[:, None] + TINY
    filters = np.zeros(cross.shape, np.complex64)
    for n, (matrix, right) in enumerate(zip(normal, cross, strict=True)):
        _, solution, failed = lapack.zposv(matrix.T, right.T, overwrite_a=True)
        filters[n] = 0 if failed else solution.T
    return filters
