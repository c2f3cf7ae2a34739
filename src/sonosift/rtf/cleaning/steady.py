"""All that is not steady noise, by a multichannel Wiener filter learned from a block itself.

The noise keeps its covariance `N`, and the rest has a shape `S` whose power `v` follows every
instant and frequency. The filter `v S (v S + N)⁻¹` tends to the identity as the noise fades.
"""

from itertools import pairwise

import numpy as np
from scipy import ndimage

from sonosift.dsp.cacgmm import squared_norms
from sonosift.dsp.covariance import TINY, covariance, gevd, loaded, with_neighbours
from sonosift.dsp.hermitian import packed
from sonosift.dsp.stft import Stft
from sonosift.parallel import map_slices
from sonosift.rtf.cleaning.floor import Bands, divergence, floor_of, steady_stretches, unmuted
from sonosift.rtf.survey import some_of

FRAMES_A_CHANNEL, FEWEST_CHANNELS = 10, 6  # the pauses of fewer frames do not settle a covariance
PAUSE_SHARE, PAUSE_RISE = 0.25, 3.0  # a band's first pauses: so many, and so near to its floor
NOISE_ROUNDS, POWER_ROUNDS = 3, 2
QUIET = 3.0  # times the noise: a lower limit would miss the noise's own peaks
QUIET_PATCH = (19, 3)  # bins and frames that are judged together, as a voice fills them together
LOADING = 1e-5
LEAST_EXCESS = 0.1  # over the noise: what a component without the talker is taken to hold
OVERSUBTRACTION = 1.5  # the talker's power is fitted to the noisy points, and so comes out high
STANDING_OUT = 5.0  # times the noise: such a component is kept, whatever the shape expects of it
NEIGHBOURS = (0.25, 0.5, 0.25)
BINS_AT_ONCE = 64


class SteadyFilter:
    """Filters blocks of some seconds of the spectra of `stft`. The reference is in `row`."""

    def __init__(self, stft: Stft, rate: float, row: int) -> None:
        self._bands, self._row = Bands(stft.frequencies(rate), rate), row
        self._frames_a_second, self._overlap = rate / stft.hop, stft.frame // stft.hop - 1
        self._talker = 0.0  # the loudest block's power: one that is all pause has no talker

    def __call__(self, spectra: np.ndarray) -> np.ndarray:
        """`(bins, frames)` from `(bins, mics, frames)`."""
        clean = spectra[:, self._row].copy()
        levels = self._bands.sums(squared_norms(spectra))
        sounding = np.flatnonzero(unmuted(levels, self._overlap))
        if not len(sounding):
            return clean
        self._talker = max(self._talker / 2, levels[:, sounding].mean(axis=1).sum())
        stretches = steady_stretches(levels[:, sounding], self._frames_a_second)
        # The frames beside a mute are filtered too, but teach nothing.
        edges = [0, *(sounding[stretch.start] for stretch in stretches[1:]), spectra.shape[2]]
        for start, stop in pairwise(edges):
            span, teaches = slice(start, stop), np.isin(range(start, stop), sounding)
            clean[:, span] -= self._noise_in(spectra[..., span], levels[:, span], teaches)
        return clean

    def _noise_in(self, spectra: np.ndarray, levels: np.ndarray, teaches: np.ndarray) -> np.ndarray:
        """What may be taken off the reference `(bins, frames)` in a stretch with one floor."""
        floor = floor_of(levels[:, teaches], teaches.sum() / self._frames_a_second, self._talker)
        if not floor.trust():
            return np.zeros(1, np.float32)
        limit = np.quantile(levels[:, teaches], PAUSE_SHARE, axis=1)
        pauses = self._bands.spread(levels <= np.minimum(limit, PAUSE_RISE * floor.levels)[:, None])
        affordable = max(teaches.sum() // FRAMES_A_CHANNEL, FEWEST_CHANNELS)
        rows = some_of(np.arange(spectra.shape[1]), affordable, self._row)
        row = int(rows.searchsorted(self._row))
        noise, apart = steady_noise(spectra[:, rows], pauses, teaches, row)
        return np.float32(floor.trust(apart)) * noise


def steady_noise(
    spectra: np.ndarray, pauses: np.ndarray, teaches: np.ndarray, row: int
) -> tuple[np.ndarray, float]:
    """The steady noise `(bins, frames)` in channel `row` of `spectra`, and its `divergence`.

    The noise is first measured in the `pauses` `(bins, frames)`, and then wherever it alone
    explains the sound. Only the frames that `teaches` marks count.
    """
    count = np.count_nonzero(teaches)
    mixture = covariance(spectra) * (len(teaches) / count)
    borrowed = min(2 * spectra.shape[1] / count, 0.25)  # from each neighbour, if frames are few
    quiet = pauses
    for left in reversed(range(NOISE_ROUNDS)):
        weights = np.maximum(quiet, np.float32(0.3) * pauses) * teaches
        noise = with_neighbours(covariance(spectra, weights), borrowed)
        noise /= with_neighbours(weights.mean(axis=1), borrowed)[:, None, None] + TINY
        excess, components, output = _against(mixture, noise, spectra, row)
        power = components.real**2 + components.imag**2
        if left:
            share = excess / (excess + 1)
            level = np.einsum("fm,fmt->ft", share[..., 0] / share.sum(axis=1), power)
            quiet = ndimage.uniform_filter(level, QUIET_PATCH) < QUIET

    talker = excess
    for _ in range(POWER_ROUNDS):
        gains = talker / (talker + 1)
        gains = np.broadcast_to(gains, power.shape)
        heard = _smoothed(np.sum(gains * (1 - gains) * power, axis=1))
        talker = talker * (heard / (_smoothed(gains.sum(axis=1)) + TINY))[:, None]
    talker = np.maximum(talker, ndimage.uniform_filter(power, (3, 1, 3)) - STANDING_OUT)
    removed = components * (OVERSUBTRACTION / (talker + OVERSUBTRACTION))
    return (output @ removed)[:, 0], divergence(packed(noise), packed(mixture))


def _against(
    mixture: np.ndarray, noise: np.ndarray, spectra: np.ndarray, row: int
) -> tuple[np.ndarray, ...]:
    """Components in which the noise is white: their excess over it, themselves, and their sum."""

    def solve(part: slice) -> tuple[np.ndarray, ...]:
        floor = 1e-4 * LOADING * loaded(mixture[part], 1)  # bounds the excess in silent noise
        values, analysis, synthesis = gevd(mixture[part], loaded(noise[part], LOADING) + floor)
        return (
            (values - 1).clip(LEAST_EXCESS).astype(np.float32)[..., None],
            analysis.astype(np.complex64) @ spectra[part],
            synthesis[:, row, None].astype(np.complex64),
        )

    parts = map_slices(solve, len(spectra), BINS_AT_ONCE)
    return tuple(np.concatenate(arrays) for arrays in zip(*parts, strict=True))


def _smoothed(values: np.ndarray) -> np.ndarray:
    return ndimage.correlate1d(ndimage.correlate1d(values, NEIGHBOURS, axis=0), NEIGHBOURS)
