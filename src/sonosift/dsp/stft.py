"""The short-time Fourier transform, whole or block by block."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from sonosift.parallel import map_slices, thread_count

CACHED_VALUES = 2**18  # windowed samples that stay in the cache until they are transformed


def frame_near(samples: float) -> int:
    """The power of two nearest to `samples`, and at least 16."""
    return 1 << round(np.log2(max(samples, 16)))


def fast_frame(samples: float) -> int:
    """An even length just above `samples`, and at least 16, that is quick to transform."""
    return 2 * scipy.fft.next_fast_len(max(round(samples / 2), 8), real=True)


@dataclass(frozen=True)
class Stft:
    """`X[k, m, t] = Σ_n w[n] x_m[t·hop + n] exp(-2πj·k·n / frame)`.

    `frame` and `hop` are in samples, and `hop` divides `frame`. The window `w` is a periodic Hann
    window or its square root. Single precision stays single.
    """

    frame: int
    hop: int
    shape: Literal["hann", "root-hann"] = "hann"

    @cached_property
    def window(self) -> np.ndarray:
        root = np.sin(np.pi * np.arange(self.frame) / self.frame)
        return root**2 if self.shape == "hann" else root

    @cached_property
    def dual_window(self) -> np.ndarray:
        """The synthesis window that undoes `window` exactly."""
        overlap = (self.window**2).reshape(-1, self.hop).sum(axis=0)
        return self.window / np.tile(overlap, self.frame // self.hop)

    @cached_property
    def power_scale(self) -> np.ndarray:
        """Factors `(bins,)` that turn mean `|X|²` into one-sided power, summing to mean `x²`."""
        scale = np.full(self.frame // 2 + 1, 2 / (self.frame * np.sum(self.window**2)))
        scale[[0, -1]] /= 2
        return scale

    def frequencies(self, rate: float) -> np.ndarray:
        """Bin centres `(bins,)` in hertz."""
        return np.fft.rfftfreq(self.frame, 1 / rate)

    def forward(self, samples: np.ndarray, bins: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Spectra `(bins, channels, frames)` of the whole frames in `(channels, samples)`."""
        if samples.shape[1] < self.frame:
            none = (self.frame // 2 + 1, len(samples), 0)
            return np.empty(none, np.result_type(samples, np.complex64))[bins]
        count, window = (
            (samples.shape[1] - self.frame) // self.hop + 1,
            self.window.astype(samples.dtype),
        )
        shape = (len(np.arange(self.frame // 2 + 1)[bins]), len(samples), count)
        spectra = np.empty(shape, np.result_type(samples, np.complex64))

        def transform(part: slice) -> None:
            rows = np.ascontiguousarray(samples[part])
            frames = sliding_window_view(rows, self.frame, axis=1)[:, :: self.hop] * window
            spectra[:, part] = scipy.fft.rfft(frames, overwrite_x=True)[..., bins].transpose(
                2, 0, 1
            )

        map_slices(transform, len(samples), CACHED_VALUES // (count * self.frame) + 1)
        return spectra

    def analyse(self, samples: np.ndarray, bins: slice = slice(None)) -> np.ndarray:
        """Spectra of all of `samples`, padded with zeros so that `inverse` restores the ends."""
        lead = self.frame - self.hop
        ends = (lead, lead + -samples.shape[1] % self.hop)
        return self.forward(np.pad(samples, ((0, 0), ends)), bins)

    def inverse(self, spectra: np.ndarray, length: int) -> np.ndarray:
        """Audio `(channels, length)` from spectra framed as by `analyse`."""
        return self.overlap_add(spectra)[:, self.frame - self.hop :][:, :length]

    def overlap_add(self, spectra: np.ndarray) -> np.ndarray:
        """Audio `(channels, (frames - 1)·hop + frame)`, complete where frames fully overlap."""
        _, channels, count = spectra.shape
        frames = scipy.fft.irfft(spectra.transpose(1, 2, 0), self.frame, workers=thread_count())
        frames *= self.dual_window.astype(frames.dtype)
        ratio = self.frame // self.hop
        pieces = frames.reshape(channels, count, ratio, self.hop)
        audio = np.zeros((channels, count + ratio - 1, self.hop), frames.dtype)
        for shift in range(ratio):
            audio[:, shift : shift + count] += pieces[:, :, shift]
        return audio.reshape(channels, (count + ratio - 1) * self.hop)


class StreamFilter:
    """Runs `process(spectra) -> spectra` over audio that arrives in blocks of any size.

    The blocks returned, joined, equal `stft.inverse(process(stft.analyse(audio)), length)`: the
    same timing and length as the input. A sample comes out at most `stft.frame - 1` samples after
    it went in. `process` may change the number of channels, to `outputs` or, later on, more.
    """

    def __init__(
        self, stft: Stft, process: Callable[[np.ndarray], np.ndarray], outputs: int
    ) -> None:
        self._stft, self._process = stft, process
        self._overlap = stft.frame - stft.hop
        self._waiting: np.ndarray | None = None
        self._tail = np.zeros((outputs, self._overlap), np.float32)
        self._lead = self._overlap  # output that precedes the first input sample
        self._owed = 0

    def push(self, block: np.ndarray) -> np.ndarray:
        """Take `(channels, samples)`; return the output `(outputs, samples)` that is complete."""
        self._owed += block.shape[1]
        return self._advance(block)

    def flush(self) -> np.ndarray:
        """The rest of the output, after the last block."""
        if self._waiting is None:
            return self._tail[:, :0]
        return self._advance(np.zeros((len(self._waiting), self._stft.frame), self._waiting.dtype))

    def run(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Push every block, then flush."""
        yield from map(self.push, blocks)
        yield self.flush()

    def _advance(self, block: np.ndarray) -> np.ndarray:
        if self._waiting is None:
            self._waiting = np.zeros((len(block), self._overlap), block.dtype)
        samples = np.concatenate([self._waiting, block], axis=1)
        spectra = self._stft.forward(samples)
        used = spectra.shape[2] * self._stft.hop
        self._waiting = samples[:, used:]
        if not used:
            return self._tail[:, :0]
        audio = self._stft.overlap_add(self._process(spectra))
        audio[: len(self._tail), : self._overlap] += self._tail
        self._tail = audio[:, used:]
        ready = audio[:, :used][:, self._lead :][:, : self._owed]
        self._lead = max(self._lead - used, 0)
        self._owed -= ready.shape[1]
        return ready
