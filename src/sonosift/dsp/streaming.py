"""A whole recording through a filter, or as spectra, in bounded memory."""

from collections.abc import Callable, Iterator

import numpy as np

from sonosift.dsp.health import refuse_non_finite
from sonosift.dsp.recording import BLOCK_VALUES, Recording
from sonosift.dsp.stft import CACHED_VALUES, Stft, StreamFilter
from sonosift.progress import steps


def filtered(
    recording: Recording,
    stft: Stft,
    process: Callable[[np.ndarray], np.ndarray],
    outputs: int,
    description: str,
) -> Iterator[np.ndarray]:
    """Blocks `(outputs, samples)` of `process(spectra)`, with the recording's timing and length.

    A constant offset is no sound, and is taken off first.
    """
    size = max(BLOCK_VALUES // max(recording.channels, outputs), 2 * stft.frame)
    offsets = recording.offsets()[:, None]
    stream = StreamFilter(stft, process, outputs)
    for block in steps(recording.blocks(size), description, -(-recording.length // size)):
        refuse_non_finite(np.isfinite(block.sum(axis=1)), recording.channel_indices)
        yield stream.push(np.subtract(block, offsets, dtype=np.float32))
    yield stream.flush()


def spectra_in_blocks(
    recording: Recording, stft: Stft, bins: slice | np.ndarray, most: int, description: str = ""
) -> Iterator[np.ndarray]:
    """The `bins` of the spectra that `filtered` processes, in equal blocks of at `most` frames.

    Progress is shown if there is a `description`.
    """
    lead, offsets = stft.frame - stft.hop, recording.offsets()[:, None]
    frames = (recording.length + lead) // stft.hop + 1
    edges = np.linspace(0, frames, -(-frames // most) + 1).astype(int).tolist()
    count = len(stft.frequencies(1)[bins])
    at_once = CACHED_VALUES * 2 // (recording.channels * stft.frame) + 1

    def read(first: int, stop: int) -> np.ndarray:
        spectra = np.empty((count, recording.channels, stop - first), np.complex64)
        for frame in range(first, stop, at_once):
            start, end = frame * stft.hop - lead, min(frame + at_once, stop) * stft.hop
            samples = np.subtract(recording.read(start, end), offsets, dtype=np.float32)
            samples[:, : max(-start, 0)] = samples[:, max(recording.length - start, 0) :] = 0
            spectra[..., frame - first :][..., :at_once] = stft.forward(samples, bins)
        return spectra

    return map(read, steps(edges[:-1], description) if description else edges[:-1], edges[1:])
