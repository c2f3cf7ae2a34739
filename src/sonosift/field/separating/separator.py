"""The filters that split a scene's recording, and the audio and RTFs that they give."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from sonosift.dsp import speech
from sonosift.dsp.activity import overlap
from sonosift.dsp.relative import Rtf
from sonosift.dsp.stft import Stft, frame_near
from sonosift.dsp.streaming import filtered
from sonosift.errors import InputError
from sonosift.field.measurement import FIRST_BIN
from sonosift.field.model import SoundField, reference_row
from sonosift.field.moving.results import moving_blocks
from sonosift.field.separating.activity import with_activity
from sonosift.field.separating.aligning import in_line, is_far_apart, source_delays
from sonosift.field.separating.beams import LONGEST_DELAY, delay_stft, signal_filters
from sonosift.field.separating.classes import (
    FEWEST_FRAMES,
    LOUD_OUTSIDER,
    MOST_MICS,
    activities,
    is_steady,
    needs_learning,
)
from sonosift.field.separating.denoising import denoiser
from sonosift.field.separating.free_field import free_field_blocks
from sonosift.field.separating.images import regression
from sonosift.field.separating.learning import (
    FILTER_LOADING,
    clearest_excerpt,
    learned_filters,
    low_spectra,
)
from sonosift.field.separating.masking import masked_blocks
from sonosift.field.separating.one_by_one import blocks_one_by_one
from sonosift.parallel import own_threads

TAKING_TURNS = 0.5  # of its time, a source overlaps another less; those who talk at once, more


@dataclass(frozen=True, eq=False)
class Separator:
    """`filters` `(bins, sources, mics)` act on the spectra of `stft`.

    In a room they are learned, on `excerpt` `(mics, samples)`.
    """

    stft: Stft
    filters: np.ndarray
    excerpt: np.ndarray | None


def needs_masks(sound: SoundField) -> bool:
    """Whether filters that follow time keep the sources in this room apart better than fixed ones.

    They use only a few microphones. On a larger array they win as soon as two sources take turns,
    and on steady sound, since fixed filters are learned from its changes of loudness.
    """
    pairs = list(combinations(activities(sound), 2))
    is_small = len(sound.mics) <= max(MOST_MICS, len(sound.sources))
    take_turns = any(overlap(*pair) < TAKING_TURNS for pair in pairs)
    return bool(pairs) and (is_small or take_turns or is_steady(sound))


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
        frame = frame_near(min(seconds * recording.rate, recording.length / FEWEST_FRAMES))
        stft = Stft(frame, frame // 4)
        parts.append(learned_filters(wider, excerpt, stft, row))
    frequencies = stft.frequencies(recording.rate)[sum(map(len, parts)) :]
    if len(frequencies):
        points, owners = wider.as_points()
        onward = points.transfer(frequencies, direct=dry)[:, [row]] * sound.gains[row]
        filters = onward.swapaxes(1, 2) * signal_filters(points, frequencies)
        if len(owners) > len(wider.sources):  # a line or patch is the sum of its points
            filters = np.add.reduceat(filters, np.unique(owners, return_index=True)[1], axis=1)
        parts.append(filters)
    return Separator(stft, np.concatenate(parts)[:, :count], excerpt)


def separated_blocks(
    sound: SoundField, reference: int | None = None, dry: bool = False
) -> Iterator[np.ndarray]:
    """Blocks `(sources + 1, samples)` that add up to channel `reference`; the remainder is last."""
    recording, row = sound.require_recording(), reference_row(sound.channels, reference)
    if sound.motion:  # the sources are as at rest, so do not add up
        yield from moving_blocks(sound, row)
        return
    offset = recording.offsets()[row]
    if not dry and _needs_own_lines(sound):
        blocks = blocks_one_by_one(sound, row)
    else:
        blocks = _blocks(in_line(sound, row), row, dry)
    for block in blocks:
        yield np.vstack([block[:-1], block[-1] + offset - block[:-1].sum(axis=0)])


def _blocks(sound: SoundField, row: int, dry: bool) -> Iterator[np.ndarray]:
    """Blocks `(sources + 1, samples)`: the sources, then all of `row` without its offset."""
    if not dry and (blocks := free_field_blocks(sound, row)):
        return blocks
    if not dry and (masked := _for_masks(sound)):
        return masked_blocks(masked, row, len(sound.sources))
    return _filtered_blocks(sound, row, dry)


def _needs_own_lines(sound: SoundField) -> bool:
    """Whether delays are too long for masks, and fixed filters cannot cancel the other sources."""
    if not is_far_apart(sound):
        return False
    longest = np.ptp(source_delays(sound), axis=1).max() * sound.require_recording().rate
    return needs_learning(sound) or len(sound.sources) >= len(sound.mics) or longest > LONGEST_DELAY


def _for_masks(sound: SoundField) -> SoundField | None:
    """All that masks must keep apart, with its activity; `None` where masks do not serve."""
    if not needs_learning(sound):
        return None
    if any(source.activity is None for source in sound.with_outside(LOUD_OUTSIDER).sources):
        sound = with_activity(sound)
    return sound.with_outside(LOUD_OUTSIDER) if needs_masks(sound) else None


def _filtered_blocks(sound: SoundField, row: int, dry: bool) -> Iterator[np.ndarray]:
    """Like `masked_blocks`, by fixed filters."""
    split = separator(sound, row, dry)
    filters = np.pad(split.filters, ((0, 0), (0, 1), (0, 0))).astype(np.complex64)
    filters[:, -1, row] = 1
    recording, outputs = sound.require_recording(), filters.shape[1]
    blocks = filtered(recording, split.stft, lambda x: filters @ x, outputs, "Separating")
    if split.excerpt is None:
        blocks = denoiser(sound, split.filters, split.stft).run(blocks)
    return blocks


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
    if not sound.has_positions:
        raise InputError("without `mics` the channels may not share a clock, so there is no RTF")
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
