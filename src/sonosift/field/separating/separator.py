"""The filters that split a scene's recording, and the audio and RTFs that they give."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sonosift.dsp import speech
from sonosift.dsp.relative import Rtf
from sonosift.dsp.stft import Stft, frame_near
from sonosift.dsp.streaming import filtered
from sonosift.errors import InputError
from sonosift.field.measurement import FIRST_BIN
from sonosift.field.model import SoundField, reference_row
from sonosift.field.separating.beams import delay_stft, signal_filters
from sonosift.field.separating.denoising import denoiser
from sonosift.field.separating.images import regression
from sonosift.field.separating.learning import (
    FILTER_LOADING,
    clearest_excerpt,
    learned_filters,
    low_spectra,
)
from sonosift.parallel import own_threads

FEWEST_ROOM_FRAMES = 8  # lengths of the recording: with fewer, a filter fits chance
LOUD_OUTSIDER = 0.25  # of the faintest source: in a room, a fainter one is likely an echo


@dataclass(frozen=True, eq=False)
class Separator:
    """`filters` `(bins, sources, mics)` act on the spectra of `stft`.

    In a room they are learned, on `excerpt` `(mics, samples)`.
    """

    stft: Stft
    filters: np.ndarray
    excerpt: np.ndarray | None


def needs_learning(sound: SoundField) -> bool:
    """Whether the sources' paths leave much of their sound unexplained, and there is enough."""
    recording = sound.require_recording()
    is_long = recording.duration >= speech.SHORTEST_EXCERPT * speech.time_scale(recording.rate)
    has_echoes = any(source.echoes for source in sound.sources)
    return bool(sound.sources) and is_long and (has_echoes or sound.is_reverberant)


@own_threads()
def separator(sound: SoundField, row: int, dry: bool = False) -> Separator:
    """To each source as the microphone in `row` of `sound.mics` heard it."""
    recording, count = sound.require_recording(), len(sound.sources)
    learn = not dry and needs_learning(sound)
    wider = sound.with_outside(LOUD_OUTSIDER if learn else 0)
    stft, parts = delay_stft(wider, sound.mics), []
    excerpt = clearest_excerpt(wider) if learn else None
    if excerpt is not None:
        seconds = speech.REVERBERATION * speech.time_scale(recording.rate)
        frame = frame_near(min(seconds * recording.rate, recording.length / FEWEST_ROOM_FRAMES))
        stft = Stft(frame, frame // 4)
        parts.append(learned_filters(wider, excerpt, stft, row))
    frequencies = stft.frequencies(recording.rate)[sum(map(len, parts)) :]
    if len(frequencies):
        onward = wider.transfer(frequencies, direct=dry)[:, [row]] * sound.gains[row]
        parts.append(onward.swapaxes(1, 2) * signal_filters(wider, frequencies))
    return Separator(stft, np.concatenate(parts)[:, :count], excerpt)


def separated_blocks(
    sound: SoundField, reference: int | None = None, dry: bool = False
) -> Iterator[np.ndarray]:
    """Blocks `(sources + 1, samples)` that add up to channel `reference`; the remainder is last."""
    recording, row = sound.require_recording(), reference_row(sound.channels, reference)
    split = separator(sound, row, dry)
    filters = np.pad(split.filters, ((0, 0), (0, 1), (0, 0))).astype(np.complex64)
    filters[:, -1, row] = 1
    offsets = recording.offsets()
    blocks = filtered(recording, split.stft, lambda x: filters @ x, filters.shape[1], "Separating")
    if split.excerpt is None:
        blocks = denoiser(sound, split.filters, split.stft).run(blocks)
    for block in blocks:
        yield np.vstack([block[:-1], block[-1] + offsets[row] - block[:-1].sum(axis=0)])


def source_signals(
    sound: SoundField, reference: int | None = None, dry: bool = False
) -> np.ndarray:
    """See `Scene.signals`."""
    return np.concatenate([block[:-1] for block in separated_blocks(sound, reference, dry)], 1)


def source_rtf(sound: SoundField, index: int, reference: int | None = None) -> Rtf:
    """See `Scene.rtf`."""
    if not 0 <= index < len(sound.sources):
        raise InputError(f"there is no source {index} (from 0) among {len(sound.sources)}")
    rate, row = sound.require_recording().rate, reference_row(sound.channels, reference)
    split = separator(sound, row)
    stft, method = split.stft, "position"
    relative = sound.transfer(stft.frequencies(rate))[:, :, index] * sound.gains
    relative /= relative[:, row, None]
    if split.excerpt is not None:
        spectra, frequencies = low_spectra(split.excerpt, stft, rate)
        images = split.filters[: len(frequencies)].astype(np.complex64) @ spectra
        relative[FIRST_BIN : len(frequencies)] = regression(spectra, images, FILTER_LOADING)[
            FIRST_BIN:, :, index
        ]
        relative[:, row], method = 1, "separation"
    return Rtf.from_spectrum(relative, stft.frame // 2, stft.frame // 8, rate, row, method)
