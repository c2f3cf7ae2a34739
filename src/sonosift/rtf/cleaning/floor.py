"""The floor of steady noise under speech: how high it lies, whether it is real, when it changes.

The quietest instants of any sound make a floor. That of noise is flat and is often met. That of a
clean voice lies deep, and is only the end of a slope of reverberation.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sonosift.dsp import hermitian, speech
from sonosift.dsp.covariance import TINY

# Hertz. The bands widen as the ear's do, and the lowest ones still hold a harmonic of any voice.
BAND_EDGES = (0, 200, 350, 500, 700, 950, 1250, 1600, 2000, 2600, 3400, 4500, 6000, 8000, 12000)
FLOOR_SHARE, SLOPE_SHARE = 0.04, 0.3  # of the time: the quantiles between which a floor is flat
MUTED = 1e-7  # of the loudest frame: no room is so still
# A floor's depth plus twice its slope, in dB, that clean speech of so many seconds always exceeds.
SECONDS, CLEAN_SPEECH = (0.4, 1, 2, 4, 8), (0, 16, 22, 30, 40)
FADE = 6.0  # dB under those, from which the floor is fully trusted
# A deeper floor may be the talker's own breath and rustle: dB, if it comes from the talker's place,
DEEPEST, DEEP_FADE = (15.0, 24.0), 5.0  # and if it seems not to.
DIVERGENCE = (0.6, 1.2)  # dB between the shapes of floor and sound, which tell those two cases
LOADING = 0.03  # keeps the microphones' own hiss from deciding that
SHORTEST_NOISE = 1.5  # s: what lasts less may be a word
CHANGE = 3.0  # dB, rms over the bands, by which another noise differs


class Bands:
    """Groups of the bins at `frequencies`, in a recording at `rate`."""

    def __init__(self, frequencies: np.ndarray, rate: float) -> None:
        edges = np.searchsorted(frequencies, np.divide(BAND_EDGES, speech.time_scale(rate)))
        self._starts = np.unique(edges[edges < len(frequencies) - 1])
        self._widths = np.diff(self._starts, append=len(frequencies))

    def __len__(self) -> int:
        return len(self._starts)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """`(bands, ...)` from `(bins, ...)`."""
        return np.add.reduceat(values, self._starts)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """`(bins, ...)` from `(bands, ...)`."""
        return np.repeat(values, self._widths, axis=0)


def unmuted(levels: np.ndarray, overlap: int) -> np.ndarray:
    """Which frames of `levels` `(bands, frames)` share no samples with a mute or an end.

    Frames up to `overlap` apart share samples.
    """
    typical = np.median(levels, axis=0)
    return ndimage.minimum_filter1d(
        typical > MUTED * typical.max(), 2 * overlap + 1, mode="constant"
    )


@dataclass(frozen=True, eq=False)
class Floor:
    """The bands' `levels`, their `depth` in dB, and the `margin` by which it is no speech."""

    levels: np.ndarray
    depth: float
    margin: float

    def trust(self, divergence: float = np.inf) -> float:
        """From 0 to 1: that it is noise, given the `divergence` of its shape from the sound's."""
        deepest = np.interp(divergence, DIVERGENCE, DEEPEST)
        return float(np.clip(min(self.margin / FADE, (deepest - self.depth) / DEEP_FADE), 0, 1))


def floor_of(levels: np.ndarray, seconds: float, talker: float) -> Floor:
    """That of `levels` `(bands, frames)`, which last so many `seconds`.

    `talker` is the mean power of the sound around them. The depth is measured from that, or from
    their own mean if it is higher.
    """
    ranks = (np.array([FLOOR_SHARE, SLOPE_SHARE]) * levels.shape[1]).astype(int)
    floor, above = np.sort(levels)[:, ranks].T.astype(float) + np.finfo(np.float32).tiny
    slope = np.average(10 * np.log10(above / floor), weights=np.sqrt(floor))
    depth = 10 * np.log10(max(levels.mean(axis=1).sum(), talker, floor.sum()) / floor.sum())
    return Floor(floor, depth, np.interp(seconds, SECONDS, CLEAN_SPEECH) - depth - 2 * slope)


def divergence(noise: np.ndarray, sound: np.ndarray) -> float:
    """How unlike packed covariances `(bins, mics²)` are, in the bins where `sound` is the louder.

    It is the mean of `tr(N⁻¹ R) tr(R⁻¹ N) / mics²` in dB, which is 0 if they are proportional.
    """
    mics, floor = round(noise.shape[1] ** 0.5), traces(noise).clip(0)
    shapes = hermitian.normalised(np.array([noise, sound]), LOADING)
    doubled = shapes[::-1] * hermitian.multiplicities(mics, shapes.dtype)
    logs = 10 * np.log10(np.vecdot(hermitian.inverses(shapes)[0], doubled).prod(axis=0) / mics**2)
    weights = np.sqrt(floor) * (1 - 2 * floor / (traces(sound) + TINY)).clip(0)
    return float(logs @ weights / (weights.sum() + TINY))


def traces(packed: np.ndarray) -> np.ndarray:
    """The traces of packed matrices `(..., mics²)`."""
    return packed[..., :: round(packed.shape[-1] ** 0.5) + 1].sum(axis=-1)


def steady_stretches(levels: np.ndarray, frames_a_second: float) -> list[slice]:
    """The runs of frames of `levels` `(bands, frames)` within which the floor stays as it is."""
    least = max(round(SHORTEST_NOISE * frames_a_second), 1)
    # An opening takes off all that is shorter than its window, and leaves a step where it was.
    track = ndimage.grey_opening(10 * np.log10(levels + np.finfo(np.float32).tiny), (1, least))

    def split(start: int, stop: int) -> list[slice]:
        before = np.arange(least // 2 + 1, stop - start - least // 2)
        if not len(before):
            return [slice(start, stop)]
        sums, after = np.cumsum(track[:, start:stop], axis=1), stop - start - before
        steps = (sums[:, -1:] - sums[:, before - 1]) / after - sums[:, before - 1] / before
        squares = np.mean(steps**2, axis=0)
        best = np.argmax(squares * before * after)
        cut = start + int(before[best])
        # The floors themselves must differ: pauses that come and go only make the track wander.
        first, second = (
            np.quantile(track[:, part], SLOPE_SHARE * 2 / 3, axis=1)
            for part in (slice(start, cut), slice(cut, stop))
        )
        if np.mean((first - second) ** 2) < CHANGE**2:
            return [slice(start, stop)]
        return split(start, cut) + split(cut, stop)

    return split(0, levels.shape[1])
