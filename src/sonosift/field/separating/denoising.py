"""A gain for each instant and frequency, against the noise that fixed filters let through."""

import numpy as np

from sonosift.dsp import speech
from sonosift.dsp.stft import Stft, StreamFilter, frame_near
from sonosift.field.model import SoundField

LEAST_SNR = 0.03  # keeps the gain off zero, where the remaining noise would twitter


def denoiser(sound: SoundField, filters: np.ndarray, stft: Stft) -> StreamFilter:
    """Wiener gains for the outputs of `filters` `(bins, sources, mics)`; one more row passes."""
    rate = sound.require_recording().rate
    short = Stft(frame := frame_near(speech.FRAME * speech.time_scale(rate) * rate), frame // 4)
    frequencies, fine = short.frequencies(rate), stft.frequencies(rate)
    passed = np.abs(filters[np.searchsorted(fine, frequencies).clip(0, len(fine) - 1)]) ** 2
    at_mics = (
        sound.interpolated(sound.ambient.noise.clip(0), frequencies)
        * (sound.measurement.frame or 0)
        / frame
    )
    noise = (passed @ at_mics[..., None] / short.power_scale[1]).astype(np.float32)

    def process(spectra: np.ndarray) -> np.ndarray:
        power = np.pad(np.abs(spectra[:, :-1]) ** 2, ((1, 1), (0, 0), (0, 0)), "edge")
        signal = ((power[:-2] + power[1:-1] + power[2:]) / 3 - noise).clip(0) + LEAST_SNR * noise
        spectra[:, :-1] *= signal / (signal + noise + np.finfo(np.float32).tiny)
        return spectra

    return StreamFilter(short, process, filters.shape[1] + 1)
