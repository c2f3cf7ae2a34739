"""A recording through a filter that learns from some seconds at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from sonosift.dsp import speech
from sonosift.dsp.recording import Recording
from sonosift.dsp.stft import Stft, StreamFilter
from sonosift.progress import steps
from sonosift.rtf.survey import HELD_VALUES

OFFSET = 0.05  # of a channel's deviation: a smaller mean is part of its sound


def block_length(recording: Recording, stft: Stft, seconds: float) -> int:
    """Samples of equal blocks of at most `seconds`; of shorter ones where memory asks for it."""
    scale = speech.time_scale(recording.rate) * recording.rate
    most = np.clip(HELD_VALUES / recording.channels, scale, seconds * scale)
    return stft.hop * int(np.ceil(recording.length / np.ceil(recording.length / most) / stft.hop))


def in_blocks(
    recording: Recording,
    stft: Stft,
    size: int,
    process: Callable[[np.ndarray], np.ndarray],
    outputs: int,
    description: str,
    beside: Iterator[np.ndarray] | None = None,
) -> Iterator[np.ndarray]:
    """Like `streaming.filtered`, but `process` gets each block of `size` samples as a whole.

    The samples of `beside`, in blocks of any length, become one more channel.
    """
    stream, offsets = StreamFilter(stft, process, outputs), _offsets(recording)[:, None]
    waiting, owed = np.empty(0, np.float32), recording.length
    for start in steps(range(0, recording.length, size), description):
        samples = recording.read(start, stop := min(start + size, recording.length))
        # A mute is digital silence, and has no offset to take off.
        block = np.subtract(samples, offsets * samples.any(axis=0), dtype=np.float32)
        if beside:
            while len(waiting) < stop - start:
                waiting = np.concatenate([waiting, next(beside)], dtype=np.float32)
            block, waiting = np.vstack([block, waiting[: stop - start]]), waiting[stop - start :]
        if stop == recording.length:
            block = np.pad(block, ((0, 0), (0, stft.frame)))
        audio = stream.push(block)[:, :owed]
        owed -= audio.shape[1]
        yield audio


def _offsets(recording: Recording) -> np.ndarray:
    """Each channel's constant offset `(channels,)`, from the first block's sound."""
    block = next(recording.blocks())
    sound = block[:, block.any(axis=0)] if block.any() else block
    means = sound.mean(axis=1, dtype=float)
    return (means * (np.abs(means) > OFFSET * sound.std(axis=1))).astype(np.float32)
