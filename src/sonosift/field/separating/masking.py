"""Each source's audio by filters that change with every instant, guided by its activity."""

from collections.abc import Iterator

import numpy as np

from sonosift.dsp import speech
from sonosift.dsp.activity import covered
from sonosift.dsp.covariance import TINY
from sonosift.dsp.stft import Stft
from sonosift.dsp.streaming import filtered, spectra_in_blocks
from sonosift.field.model import SoundField
from sonosift.field.separating import classes

# Long frames hold more of the room, and short ones give more frames to learn from.
FRAMES_TO_LEARN = 64  # lengths of the recording
MODELLED_POWER = 0.99  # of every source: the bins above are not worth their time


def masked_blocks(sound: SoundField, row: int, count: int) -> Iterator[np.ndarray]:
    """Blocks `(count + 1, samples)`: the first `count` sources at microphone `row`, then all of it.

    Every source of `sound` needs its `activity`.
    """
    sound = classes.on_spread_mics(sound, classes.MOST_MICS, row)
    recording = sound.require_recording()
    seconds = recording.duration / speech.time_scale(recording.rate) / FRAMES_TO_LEARN
    seconds = float(np.clip(seconds, speech.SYLLABLE, speech.REVERBERATION / 2))
    stft = Stft(*classes.half_overlapping(sound, seconds), "root-hann")
    bins = _modelled_bins(sound, stft.frequencies(recording.rate))
    images = _images(sound, stft, bins)
    waiting = np.empty((bins, len(sound.sources), 0), np.complex64)

    def split(reference: np.ndarray) -> np.ndarray:
        nonlocal waiting
        frames = reference.shape[2]
        parts = np.zeros((len(reference), count + 1, frames), np.complex64)
        parts[:, -1:], done = reference, 0
        while done < frames:
            if not waiting.shape[2]:
                del waiting  # before the next block takes as much memory again
                waiting = next(images)
            taken = min(frames - done, waiting.shape[2])
            parts[:bins, :-1, done : done + taken] = waiting[:, :count, :taken]
            waiting, done = waiting[..., taken:], done + taken
        if bins < len(reference):
            parts[bins:, :-1] = _shares(parts[bins // 2 : bins]) * reference[bins:]
        return parts

    return filtered(recording.select([0]), stft, split, count + 1, "Separating")


def _modelled_bins(sound: SoundField, frequencies: np.ndarray) -> int:
    """How many of the lowest `frequencies` hold speech, and nearly all the power of each source."""
    rising = np.cumsum(sound.spectra, axis=0)
    top = sound.frequencies[np.argmax(rising >= MODELLED_POWER * rising[-1], axis=0).max()]
    voice = speech.HIGHEST_FREQUENCY / speech.time_scale(sound.require_recording().rate)
    return int(np.sum(frequencies <= max(top + 2 * sound.measurement.bin_width, voice)))


def _images(sound: SoundField, stft: Stft, bins: int) -> Iterator[np.ndarray]:
    """Blocks `(bins, sources, frames)` of the sources' spectra at the first microphone."""
    recording = sound.require_recording()
    model = classes.spatial_classes(sound, stft.frequencies(recording.rate)[:bins])
    size, step = classes.block_frames(stft, recording.rate, bins), stft.hop / recording.rate
    margin = step + speech.SYLLABLE * speech.time_scale(recording.rate)  # for soft starts and ends
    activity, learn = classes.activities(sound), not classes.is_steady(sound)
    done = 0

    def separate(spectra: np.ndarray) -> np.ndarray:
        nonlocal done
        times, done = step * (done + np.arange(spectra.shape[2])), done + spectra.shape[2]
        active = np.array([covered(intervals, times, margin) for intervals in activity])
        return model.images(spectra, active, 0, learn)

    return map(separate, spectra_in_blocks(recording, stft, slice(bins), size))


def _shares(parts: np.ndarray) -> np.ndarray:
    """Each source's share `(sources, frames)` of the power in `parts`, whose last is the whole."""
    power = np.sum(np.abs(parts[:, :-1]) ** 2, axis=0)
    remainder = np.sum(np.abs(parts[:, -1] - parts[:, :-1].sum(axis=1)) ** 2, axis=0)
    return power / (power.sum(axis=0) + remainder + TINY)
