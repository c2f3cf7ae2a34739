"""Delays between channels, from the correlation of their onsets.

At an onset the direct sound leads its echoes, and a call stands above steady noise. Each channel is
reduced to its onsets on its own, so this holds however far apart the channels hear them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.fft

from sonosift.compiled import kernel
from sonosift.dsp import speech
from sonosift.dsp.health import refuse_non_finite
from sonosift.dsp.recording import Recording
from sonosift.dsp.stft import Stft, fast_frame

RISE = 4.0  # of a point's power over its bin's recent past, from which it is an onset
MEMORY = 6  # frames, half overlapping, over which that past fades
LEAKAGE = 1e-7  # of a frame's loudest bin: below it lies only the window's leakage
FIRST_BIN = 2  # a constant offset leaks into bins 0 and 1
FINE_REACH, FINE_A_PERIOD = 3.0, 12  # steps either way; lags in a period


def onset_frame(rate: float) -> int:
    """Samples, in which onsets are judged."""
    return fast_frame(speech.ONSET_FRAME * speech.time_scale(rate) * rate)


def onsets(recording: Recording, start: int, stop: int) -> np.ndarray:
    """Samples `(channels, stop - start)` of the onsets alone, whitened.

    A time-frequency point that rises out of silence has an energy of about 1.
    """
    stft = Stft(frame := onset_frame(recording.rate), frame // 2)
    first = max(start - 4 * MEMORY * stft.hop, 0)
    last = max(min(stop + frame, recording.length), first + 1)
    result = np.zeros((recording.channels, stop - start), np.float32)
    samples = recording.read(first, last)
    refuse_non_finite(np.isfinite(samples.sum(axis=1)), recording.channel_indices)
    for row, out in zip(samples, result, strict=True):
        level = np.float32(1 / (row.std() or 1))  # keeps squares within single precision
        spectra = stft.forward(((row - row.mean()) * level).astype(np.float32)[None])
        if spectra.size:
            some = spectra[:, 0, :: spectra.shape[2] // 256 + 1]
            _keep_onsets(spectra[:, 0], np.median(np.abs(some) ** 2, axis=1) / np.log(2))
            kept = stft.overlap_add(spectra)[0, max(start - first, 0) : stop - first]
            out[max(first - start, 0) :][: len(kept)] = kept * np.sqrt(frame * 3 / 8)
    return result


@kernel
def _keep_onsets(spectra: np.ndarray, usual: np.ndarray) -> None:
    """Scale `spectra` `(bins, frames)` to 1 at a sharp onset, and 0 where there is none."""
    bins, frames = spectra.shape
    floors = np.full(frames, 1e-20)
    for f in range(bins):
        for t in range(frames):
            power = spectra[f, t].real ** 2 + spectra[f, t].imag ** 2
            floors[t] = max(floors[t], LEAKAGE * power)
    for f in range(bins):
        past = previous = float(usual[f])
        for t in range(frames):
            power = spectra[f, t].real ** 2 + spectra[f, t].imag ** 2 + 1e-30
            weight = 1 - RISE * max(past, floors[t]) / power
            spectra[f, t] *= weight / np.sqrt(power) if weight > 0 and f >= FIRST_BIN else 0.0
            past += (previous - past) / MEMORY  # the frame just before overlaps this one
            previous = power


def phases(recording: Recording, start: int, stop: int, stft: Stft, bins: slice) -> np.ndarray:
    """Spectra `(bins, channels, frames)` of these samples at size 1; 0 where there is no sound."""
    samples = np.subtract(
        recording.read(start, stop), recording.offsets()[:, None], dtype=np.float32
    )
    samples[:, : max(-start, 0)] = samples[:, max(recording.length - start, 0) :] = 0
    spectra = stft.forward(samples, bins)
    sizes = np.abs(spectra)
    sizes[sizes <= LEAKAGE**0.75 * sizes.max(axis=0)] = np.inf  # a long frame leaks less far
    spectra /= sizes
    return spectra


def peak_near(values: np.ndarray, index: int) -> float:
    """The fractional index of the top of the parabola through `index` and its neighbours."""
    if not 0 < index < len(values) - 1:
        return float(index)
    before, here, after = values[index - 1 : index + 2]
    bend = before - 2 * here + after
    return float(index + np.clip((before - after) / (2 * bend), -0.5, 0.5)) if bend < 0 else index


@dataclass(frozen=True, eq=False)
class Lags:
    """Correlations out to `reach` seconds either way, from cross-spectra at even `frequencies`."""

    frequencies: np.ndarray
    reach: float

    @cached_property
    def _size(self) -> int:
        return scipy.fft.next_fast_len(2 * len(self.frequencies))

    @cached_property
    def step(self) -> float:
        """Seconds from one lag to the next: about half the width of the narrowest peak."""
        return float(1 / (self._size * (self.frequencies[1] - self.frequencies[0])))

    @cached_property
    def zero(self) -> int:
        """The index of no lag."""
        return int(min(self.reach / self.step + 2, self._size // 2 - 1))

    @cached_property
    def fine(self) -> np.ndarray:
        """Seconds around a lag, so close together that they resolve the highest frequency."""
        reach = FINE_REACH * self.step
        return np.linspace(-reach, reach, 2 * int(FINE_A_PERIOD * reach * self.frequencies[-1]) + 1)

    @cached_property
    def fine_waves(self) -> np.ndarray:
        """`(fine, bins)`: from a cross-spectrum to the correlation at those lags."""
        return np.exp(2j * np.pi * np.outer(self.fine, self.frequencies)).astype(np.complex64)

    def envelopes(self, cross: np.ndarray) -> np.ndarray:
        """`(..., lags)` from `X_m · conj(X_n)` `(..., bins)`. They peak at `m`'s delay after `n`.

        An envelope is the same whatever the channels' polarity or constant phase.
        """
        whole = scipy.fft.ifft(cross, self._size, norm="forward")
        return np.abs(np.concatenate([whole[..., -self.zero :], whole[..., : self.zero + 1]], -1))
