"""A recording without its late reverberation, which can be read as any other."""

import tempfile
import threading
import weakref
from collections.abc import Iterator

import numpy as np

from sonosift.dsp import speech
from sonosift.dsp.dereverberation import BlockWpe, dry_stft
from sonosift.dsp.recording import Recording
from sonosift.enhancing.blocks import block_length, in_blocks
from sonosift.parallel import own_threads

HELD_BYTES = 2**26  # more go to a temporary file


class _Spool:
    """A `SampleStore` of so many `channels`, of which only the `used` ones are not silent."""

    def __init__(self, blocks: Iterator[np.ndarray], used: np.ndarray, channels: int) -> None:
        self._file = tempfile.SpooledTemporaryFile(HELD_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._used, self._frame_bytes, self._lock = used, 4 * len(used), threading.Lock()
        for block in blocks:
            self._file.write(block.T.astype(np.float32).tobytes())
        self.shape = (channels, self._file.tell() // self._frame_bytes)

    def read(self, start: int, stop: int) -> np.ndarray:
        with self._lock:
            self._file.seek(start * self._frame_bytes)
            data = self._file.read((stop - start) * self._frame_bytes)
        samples = np.zeros((self.shape[0], stop - start), np.float32)
        samples[self._used] = np.frombuffer(data, np.float32).reshape(-1, len(self._used)).T
        return samples


def dried(recording: Recording, used: np.ndarray) -> Recording:
    """The channels `used` of `recording` by WPE. The others become silent."""
    part, stft = recording.select(used), dry_stft(recording.rate)
    size = block_length(part, stft, speech.TURN)
    wpe = own_threads()(BlockWpe(stft, part.rate, len(used), size // stft.hop))
    blocks = in_blocks(part, stft, size, wpe, len(used), "Drying")
    return Recording(_Spool(blocks, used, recording.channels), recording.rate, recording.metadata)
