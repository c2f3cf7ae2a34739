"""The direct sound of impulse responses, each moved to its own onset."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from sonosift.dsp import speech

# Seconds at audio rates. A head with its torso has rung out by then, and a room has hardly begun.
DURATION, LEAD = 0.008, 0.001
FADE = 0.25  # of the duration, at its end
ONSET = 0.25  # of the envelope's peak: behind a body, the first arrival is not the strongest
OVERSAMPLING = 4
NEGLIGIBLE = 0.02  # of the energy: so much is lost from an anechoic response too
BLOCK_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class DirectSound:
    """`taps` `(places, mics, taps)` begin `lead` seconds before the `onsets` `(places, mics)`.

    `is_cut` says that much of the responses came later.
    """

    taps: np.ndarray
    onsets: np.ndarray
    lead: float
    is_cut: bool


def direct_sound(responses: np.ndarray, rate: float) -> DirectSound:
    """That of `responses` `(places, mics, samples)` at `rate` hertz."""
    scale = speech.time_scale(rate) * rate
    lead, length = round(LEAD * scale), round(DURATION * scale)
    fade = np.sin(np.pi / 2 * np.minimum(np.arange(length, 0, -1) / (FADE * length), 1)) ** 2
    taps, onsets = np.empty((*responses.shape[:2], length)), np.empty(responses.shape[:2])
    size, energy = scipy.fft.next_fast_len(responses.shape[2] + length, real=True), 0.0
    step = BLOCK_VALUES // (size * responses.shape[1]) + 1
    for start in range(0, len(responses), step):
        part = slice(start, start + step)
        samples = responses[part].astype(float)
        spectra = scipy.fft.rfft(samples, size)
        onsets[part] = _onsets(spectra, size, lead)
        spectra *= np.exp(2j * np.pi * (onsets[part, :, None] - lead) * scipy.fft.rfftfreq(size))
        taps[part] = scipy.fft.irfft(spectra, size)[..., :length] * fade
        energy += np.sum(samples**2)
    is_cut = bool(np.sum(taps**2) < (1 - NEGLIGIBLE) * energy)
    return DirectSound(taps, onsets / rate, lead / rate, is_cut)


def _onsets(spectra: np.ndarray, size: int, lead: int) -> np.ndarray:
    """Samples `(places, mics)` at which each envelope first reaches its `ONSET`."""
    # Tapered, or the ripple of the band's edge would reach it a cycle early now and then.
    tapered = spectra * np.cos(np.pi * scipy.fft.rfftfreq(size))
    envelope = np.abs(scipy.fft.ifft(tapered, OVERSAMPLING * size))
    envelope = np.roll(envelope, OVERSAMPLING * lead, axis=2)  # a response may start at its peak
    peaks = envelope.max(axis=2, keepdims=True)
    first = np.argmax(envelope >= ONSET * peaks, axis=2, keepdims=True)
    below, above = (np.take_along_axis(envelope, at, axis=2) for at in (first - 1, first))
    beyond = ((above - ONSET * peaks) / (above - below).clip(1e-300)).clip(0, 1)
    onsets = ((first - beyond) / OVERSAMPLING - lead)[..., 0]
    # In its null a directional channel has no onset of its own.
    loudest = np.take_along_axis(onsets, peaks.argmax(axis=1), axis=1)
    return np.where(peaks[..., 0] > 1e-2 * peaks.max(axis=1), onsets, loudest)
