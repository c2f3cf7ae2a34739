"""How the sound changes with time, gathered while the audio streams past."""

from dataclasses import dataclass

import numpy as np
import scipy

from sonosift.acoustics.levels import third_octave_numbers
from sonosift.dsp import speech
from sonosift.dsp.recording import Recording
from sonosift.dsp.stft import frame_near

FRAME = 0.032  # s
FEWEST_FRAMES, SHORTEST_FRAME = 64, 64  # of a recording whose length is known; samples
MOST_CELLS = 1024  # of time: when they are full, neighbours are joined
TAPER = 0.25  # of a frame. Frames do not overlap, so nearly all of each must count
SAMPLED_FRAMES = 4  # a cell, where the recording is read for this alone


@dataclass(frozen=True, eq=False)
class History:
    """Pa² in cells of time between `edges` `(cells + 1,)` seconds.

    `mixture` is `(cells, bins)` at `frequencies`. `parts` is `(parts, cells, bands)`, in bands
    that begin at the bins `starts`, and `spectra` `(parts, bins)` are their means over all time.
    """

    edges: np.ndarray
    frequencies: np.ndarray
    starts: np.ndarray
    mixture: np.ndarray
    parts: np.ndarray
    spectra: np.ndarray

    def band_of(self, frequencies: np.ndarray) -> np.ndarray:
        """The index of the band that holds each of `frequencies`."""
        bins = np.rint(frequencies / self.frequencies[1])
        return np.searchsorted(self.starts, bins, "right") - 1

    def coverage(self, spans: np.ndarray, powers: np.ndarray) -> np.ndarray:
        """Each cell's mean of `powers` `(n,)`, which last for the ordered `spans` `(n, 2)`."""
        energy = np.append(0, np.cumsum(powers * np.diff(spans)[:, 0]))
        so_far = np.interp(self.edges, spans.ravel(), np.repeat(energy, 2)[1:-1])
        return np.diff(so_far).clip(0) / np.diff(self.edges)


class Historian:
    """Keeps a `History` of bounded size, of a stream of `length` samples if that is known."""

    def __init__(self, rate: float, length: float = np.inf) -> None:
        usual = min(FRAME * speech.time_scale(rate) * rate, length / FEWEST_FRAMES)
        self._rate, self.frame = rate, frame_near(max(usual, SHORTEST_FRAME))
        ramp = (1 - np.abs(np.linspace(-1, 1, self.frame, dtype=np.float32))) / TAPER
        self._window = np.sin(np.pi / 2 * ramp.clip(max=1)) ** 2  # Tukey's
        self._frequencies = np.fft.rfftfreq(self.frame, 1 / rate)
        numbers = third_octave_numbers(self._frequencies.clip(self._frequencies[1]))
        self._starts = np.unique(numbers, return_index=True)[1]
        self._waiting = np.empty((1, 0), np.float32)
        self._frames, self._frames_a_cell = 0, 1
        self._mixture = np.zeros((MOST_CELLS, len(self._frequencies)))
        self._parts = np.zeros((0, MOST_CELLS, len(self._starts)))
        self._spectra = np.zeros((0, len(self._frequencies)))

    def add(self, parts: np.ndarray, mixture: np.ndarray) -> None:
        """Take the next `(parts, samples)` and `(samples,)`. The number of parts may grow."""
        if more := len(parts) - len(self._parts):
            self._waiting = np.pad(self._waiting, ((0, more), (0, 0)))
            self._spectra = np.pad(self._spectra, ((0, more), (0, 0)))
            self._parts = np.pad(self._parts, ((0, more), (0, 0), (0, 0)))
        held = self._waiting.shape[1]
        samples = np.empty((len(parts) + 1, held + len(mixture)), np.float32)
        samples[:, :held], samples[0, held:], samples[1:, held:] = self._waiting, mixture, parts
        whole = samples.shape[1] // self.frame * self.frame
        self._waiting = samples[:, whole:].copy()
        if whole:
            self._add_frames(samples[:, :whole].reshape(len(samples), -1, self.frame))

    def history(self, duration: float) -> History:
        """Of the stream so far, which stands for so many seconds."""
        if not self._frames:  # shorter than one
            gap = self.frame - self._waiting.shape[1]
            self._add_frames(np.pad(self._waiting, ((0, 0), (0, gap)))[:, None])
        marks = np.append(np.arange(0, self._frames, self._frames_a_cell), self._frames)
        scale = 2 / (self.frame * np.sum(self._window**2))
        factors, cells = scale / np.diff(marks)[:, None], len(marks) - 1
        return History(
            self._edges(marks, duration),
            self._frequencies,
            self._starts,
            self._mixture[:cells] * factors,
            self._parts[:, :cells] * factors,
            self._spectra * scale / self._frames,
        )

    def _edges(self, marks: np.ndarray, duration: float) -> np.ndarray:
        streamed = (self._frames * self.frame + self._waiting.shape[1]) / self._rate
        edges = marks * self.frame / self._rate * duration / streamed
        edges[-1] = duration
        return edges

    def _add_frames(self, frames: np.ndarray) -> None:
        frames -= frames.mean(axis=2, keepdims=True)
        frames *= self._window
        squares = scipy.fft.rfft(frames, overwrite_x=True).view(np.float32)
        squares *= squares
        while self._frames + frames.shape[1] > MOST_CELLS * self._frames_a_cell:
            for sums in (self._mixture, self._parts.swapaxes(0, 1)):
                sums[: MOST_CELLS // 2], sums[MOST_CELLS // 2 :] = sums[::2] + sums[1::2], 0
            self._frames_a_cell *= 2
        numbers = (self._frames + np.arange(frames.shape[1])) // self._frames_a_cell
        cells, firsts = np.unique(numbers, return_index=True)
        self._frames += frames.shape[1]
        if self._frames_a_cell > 1:
            squares = np.stack([part.sum(axis=1) for part in np.split(squares, firsts[1:], 1)], 1)
        power = squares[..., ::2] + squares[..., 1::2]
        self._mixture[cells] += power[0]
        self._parts[:, cells] += np.add.reduceat(power[1:], self._starts, axis=2)
        self._spectra += power[1:].sum(axis=1)


def sampled_history(recording: Recording) -> History:
    """That of the first channel alone. Of a long recording, only a part of each cell is read."""
    historian, channel = Historian(recording.rate, recording.length), recording.select([0])
    size = SAMPLED_FRAMES * historian.frame
    if recording.length <= MOST_CELLS * size:
        blocks = channel.blocks(MOST_CELLS // 16 * size)
    else:
        starts = np.linspace(0, recording.length - size, MOST_CELLS).astype(int).tolist()
        blocks = (channel.read(start, start + size) for start in starts)
    for block in blocks:
        historian.add(block[:0], block[0])
    return historian.history(recording.duration)
