"""Fixed filters for a room, fitted on the stretches where each source is clearest."""

import numpy as np

from sonosift.dsp import speech
from sonosift.dsp.excerpts import Score, best_starts, joined_pieces
from sonosift.dsp.stft import Stft, frame_near
from sonosift.field.model import SoundField
from sonosift.field.separating.beams import robust_beams
from sonosift.field.separating.images import regression, source_images, with_remainder
from sonosift.parallel import map_slices
from sonosift.progress import steps

PIECES = 4  # of two phrases each; with many sources up to twice as many
EXCERPT_VALUES = 2**25  # samples times channels, beyond which fewer pieces are taken
FILTER_LOADING = 1e-4  # keeps a filter from leaning on what is nearly silent in the excerpt
BINS_AT_ONCE, CHANNELS_AT_ONCE = 128, 8


def clearest_excerpt(sound: SoundField) -> np.ndarray:
    """The recording `(mics, samples)` at unit power; of a long one, each source's best pieces."""
    recording = sound.require_recording()
    size = round(2 * speech.PHRASE * speech.time_scale(recording.rate) * recording.rate)
    affordable = min(PIECES, max(EXCERPT_VALUES // (size * recording.channels), 2))
    wanted = max(affordable, min(len(sound.sources), 2 * PIECES))
    starts = range(0, recording.length - size + 1, size)
    if len(starts) <= wanted:
        samples = joined_pieces(recording, [0], recording.length)
    else:
        best = best_starts(recording, steps(starts, "Listening"), size, wanted, _dominance(sound))
        samples = joined_pieces(recording, best, size)
    samples /= np.sqrt(np.vecdot(samples[0], samples[0]) / samples.shape[1]) or 1.0
    return samples


def learned_filters(
    sound: SoundField, samples: np.ndarray, stft: Stft, reference: int
) -> np.ndarray:
    """`(bins, sources, mics)`, from the microphones to each image at `reference`."""
    rate = sound.require_recording().rate
    scale = speech.time_scale(rate)
    short = Stft(frame := frame_near(speech.FRAME * scale * rate), frame // 4)
    spectra, frequencies = low_spectra(samples, short, rate, margin=2)
    low = int(np.sum(frequencies <= speech.REVERBERANT_UP_TO / scale))
    images = source_images(spectra, robust_beams(sound, frequencies), low, reference)
    images = np.pad(images, ((0, frame // 2 + 1 - len(images)), (0, 0), (0, 0)))
    audio = short.inverse(images, samples.shape[1])
    del spectra, images

    spectra, _ = low_spectra(samples, stft, rate)
    images = with_remainder(low_spectra(audio, stft, rate)[0], spectra[:, reference, None])

    def solve(part: slice) -> np.ndarray:
        return regression(images[part], spectra[part], FILTER_LOADING)

    return np.concatenate(map_slices(solve, len(spectra), BINS_AT_ONCE))


def low_spectra(
    samples: np.ndarray, stft: Stft, rate: float, margin: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The spectra in the band of speech and `margin` bins more, and their frequencies."""
    frequencies = stft.frequencies(rate)
    bins = slice(
        np.count_nonzero(frequencies <= speech.HIGHEST_FREQUENCY / speech.time_scale(rate)) + margin
    )
    first = stft.analyse(samples[:1], bins)
    spectra = np.empty((len(first), len(samples), first.shape[2]), first.dtype)
    for n in range(0, len(samples), CHANNELS_AT_ONCE):
        group = slice(n, n + CHANNELS_AT_ONCE)
        spectra[:, group] = stft.analyse(samples[group], bins)
    return spectra, frequencies[bins]


def _dominance(sound: SoundField) -> Score:
    """How much of a piece each source's beam hears louder than all the others."""
    rate = sound.require_recording().rate
    scale = speech.time_scale(rate)
    stft = Stft(frame := frame_near(speech.FRAME * scale * rate), frame)
    frequencies = stft.frequencies(rate)
    low, high = np.clip(np.divide(speech.STRONGEST_BAND, scale), *sound.frequencies[[0, -1]])
    bins = np.arange(np.searchsorted(frequencies, low) - 1, np.searchsorted(frequencies, high), 4)
    beams = robust_beams(sound, frequencies[bins]).astype(np.complex64)

    def score(piece: np.ndarray) -> np.ndarray:
        sizes = np.abs(beams @ stft.forward(piece, bins))
        return np.sum(sizes * (sizes == sizes.max(axis=1, keepdims=True)), axis=(0, 2))

    return score
