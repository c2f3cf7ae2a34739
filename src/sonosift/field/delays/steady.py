"""Sources with no onsets, such as fans: sought in the calm windows, where all points count.

A diffuse field is coherent there too, at low frequencies. What it can give any delays falls as
`1 / (2kd)` once the microphones are half a wavelength apart, and a source must exceed that.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from sonosift.dsp import speech
from sonosift.field.delays.proposers import Grid
from sonosift.field.delays.windows import Candidate, Stretch, Windows

CALM = 0.008  # of a window's points are onsets: twice as many as in steady noise
MOST_WINDOWS = 64
SMOOTHED = 60.0  # Hz at audio rates, over which a room's pattern averages out
FALLEN, FIRST_NULL = 0.7, 2.3  # a diffuse field's coherence; its null, over where it is that low
LATEST_FALL = 4000.0  # Hz: a later one is the sound's own end, or microphones would touch
OVER_DIFFUSE = 1.3
LEAST_COHERENCE = 0.02  # of the mean pair: less is the tail of someone's voice


@dataclass(frozen=True, eq=False)
class SteadySound:
    """The calm `windows`, and the mean coherence that a source needs in its telling `bins`."""

    windows: Windows
    cross: np.ndarray
    bins: slice
    least: float

    @classmethod
    def of(cls, stretch: Stretch, rate: float, grid: Grid | None) -> Self | None:
        """`None` if the stretch is never calm for long."""
        onsets, plain, scale = stretch.onsets, stretch.plain, speech.time_scale(rate)
        calm = np.flatnonzero(onsets.power.mean(axis=(0, 1)) < CALM)
        if len(calm) * onsets.hop < speech.SHORTEST_EXCERPT * scale * rate:
            return None
        windows = plain.during(calm[:: len(calm) // MOST_WINDOWS + 1])
        cross, frequencies = windows.cross(slice(None)) / len(windows.centres), plain.frequencies
        null, height = _first_null(cross, frequencies, scale) if grid is None else (grid.null, 1.0)
        bins = slice(int(np.searchsorted(frequencies, null, "right")), None)
        if len(frequencies[bins]) < len(frequencies) / 8:
            return None
        diffuse = height * np.mean(null / frequencies[bins]) / (2 * np.pi)
        windows = windows.within(bins)
        return cls(windows, cross, bins, max(OVER_DIFFUSE * diffuse, LEAST_COHERENCE))

    def has_source(self, candidate: Candidate) -> bool:
        """Whether its delays are more coherent than a diffuse field could make them."""
        vectors, cross = self.windows.vectors([candidate])[self.bins, 0], self.cross[self.bins]
        pairs = np.einsum("fm,fmn,fn->mn", vectors.conj(), cross, vectors).real / len(cross)
        return bool(pairs[np.triu_indices(len(pairs), 1)].mean() > self.least)


def _first_null(cross: np.ndarray, frequencies: np.ndarray, scale: float) -> tuple[float, float]:
    """Hertz at which it would be, were all this sound diffuse; and the coherence to begin with."""
    first, second = np.triu_indices(cross.shape[1], 1)
    width = max(round(SMOOTHED / scale / (frequencies[1] - frequencies[0])), 1)
    coherence = np.abs(uniform_filter1d(cross[:, first, second], width, axis=0)).mean(axis=1)
    is_early = frequencies < LATEST_FALL / scale
    top = coherence[: is_early.sum() // 4 + 1].argmax()
    fallen = frequencies[top:][((coherence < FALLEN * coherence[top]) & is_early)[top:]]
    return (FIRST_NULL * fallen[0] if len(fallen) else 0.0), coherence[top]
