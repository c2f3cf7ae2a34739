"""Sources whose delays differ by more than a frame, each masked on channels in line for it alone.

The others are then part of its noise. Only the times around its activity are worked on, so many
short calls in a long recording take little time and memory.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sonosift.dsp import speech
from sonosift.dsp.activity import bridged
from sonosift.dsp.recording import BLOCK_VALUES
from sonosift.field.model import SoundField
from sonosift.field.separating.aligning import in_line
from sonosift.field.separating.masking import masked_blocks
from sonosift.progress import steps, watched_by


def blocks_one_by_one(sound: SoundField, row: int) -> Iterator[np.ndarray]:
    """Blocks `(sources + 1, samples)`: the sources at microphone `row`, then all of it."""
    recording = sound.require_recording()
    size = BLOCK_VALUES // max(len(sound.sources), recording.channels)
    alone = (in_line(replace(sound, sources=(source,)), row) for source in sound.sources)
    streams = [_in_blocks(_pieces(each, row), size) for each in alone]
    offset, count = recording.offsets()[row], -(-recording.length // size)
    for whole in steps(recording.select([row]).blocks(size), "Separating", count):
        with watched_by(None):
            parts = [next(stream)[: whole.shape[1]] for stream in streams]
        yield np.vstack([*parts, whole - offset], dtype=np.float32)


def _pieces(sound: SoundField, row: int) -> Iterator[tuple[int, np.ndarray]]:
    """The audio of the only source, wherever it sounds: first samples and samples, in order."""
    recording, (source,) = sound.require_recording(), sound.sources
    assert source.activity is not None
    margin = speech.WORD_MARGIN * sound.measurement.time_scale  # to learn the noise from
    spans = bridged(source.activity + np.array([-margin, margin]), 0) * recording.rate
    for start, stop in spans.clip(0, recording.length).astype(int).tolist():
        if stop > start:
            timed = replace(source, activity=source.activity - start / recording.rate)
            measurement = sound.measurement.of(recording.crop(start, stop))
            yield start, np.empty(0)  # nothing is held before its time has come
            at = start
            for block in masked_blocks(
                replace(sound, sources=(timed,), measurement=measurement), row, 1
            ):
                yield at, block[0]
                at += block.shape[1]


def _in_blocks(pieces: Iterator[tuple[int, np.ndarray]], size: int) -> Iterator[np.ndarray]:
    """Endless blocks of `size` samples, which are 0 between the `pieces`."""
    block, begin = np.zeros(size, np.float32), 0
    for start, samples in pieces:
        while start + len(samples) >= begin + size:
            taken = max(begin + size - start, 0)
            block[size - taken :] = samples[:taken]
            yield block
            block, begin = np.zeros(size, np.float32), begin + size
            start, samples = start + taken, samples[taken:]
        block[start - begin :][: len(samples)] = samples
    while True:
        yield block
        block = np.zeros(size, np.float32)
