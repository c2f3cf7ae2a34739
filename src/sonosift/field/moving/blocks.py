"""A recording in overlapping blocks, and their spectra on the bins of the scene's frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from sonosift.dsp.health import refuse_non_finite
from sonosift.dsp.recording import Recording

BLOCK_FRAMES, LONGEST_FRAMES = 8, 64
BLOCK_GUARDS = 32  # then the overlaps cost an eighth
TURNS = 8  # in a block, which resolves a quarter of an order
SEARCH_VALUES = 2**22  # samples times channels in which sources are sought
FEWEST_BLOCKS = 4
LARGEST_VALUES = 2**22  # samples times channels in a block, as far as the guards allow


@dataclass(frozen=True, eq=False)
class Block:
    """`samples` `(mics, n)` from sample `start` on, and the `window` `(n,)` of their powers.

    The windows of all blocks add up to 1, but for the recording's first and last `guard` samples.
    In a block's own first and last, some sound has reached only a part of the microphones.
    """

    start: int
    samples: np.ndarray
    window: np.ndarray
    guard: int

    @property
    def length(self) -> int:
        return self.samples.shape[1]

    @cached_property
    def taper(self) -> np.ndarray:
        return np.sqrt(self.window).astype(np.float32)

    def transform(self, samples: np.ndarray) -> np.ndarray:
        """The spectra `(mics, bins)` of these `samples` under the window, padded to a fast size."""
        return scipy.fft.rfft(samples * self.taper, even_size(self.length))


@dataclass(frozen=True, eq=False)
class Cutting:
    """Where `recording` is cut: block `n` runs from `starts[n]` for `length` samples.

    Samples are divided by `scale`, so that single precision serves whatever their unit.
    """

    recording: Recording
    starts: np.ndarray
    length: int
    guard: int
    ramp: int
    scale: float

    @classmethod
    def of(cls, recording: Recording, frame: int, spread: float, period: float = 0.0) -> Self:
        """For arrivals that `spread` over so many seconds, and a rotor with this `period`."""
        rate, total = recording.rate, recording.length
        guard = min(int(spread * rate) + 16, total // 8)
        ramp = min(max(guard, frame // 2), total // 8)
        wanted = np.clip(TURNS * period * rate, BLOCK_FRAMES * frame, LONGEST_FRAMES * frame)
        wanted = max(
            min(wanted, LARGEST_VALUES / recording.channels), BLOCK_GUARDS * guard, 8 * ramp
        )
        overlap = 2 * guard + ramp
        count = max(round((total - overlap) / wanted), 1)
        count += count % 2 * (count > 1)  # threads usually come in pairs
        length = -(-(total - overlap) // count) + overlap
        starts = np.linspace(0, total - length, count).round().astype(int)
        probes = (recording.read(start, start + frame) for start in starts[:: -(-count // 16)])
        scale = max(float(probe.std()) for probe in probes)
        return cls(recording, starts, length, guard, ramp, scale if 0 < scale < np.inf else 1.0)

    def __len__(self) -> int:
        return len(self.starts)

    def block(self, index: int) -> Block:
        start = int(self.starts[index])
        samples = self.recording.read(start, start + self.length)
        means = samples.mean(axis=1, keepdims=True)
        refuse_non_finite(np.isfinite(means[:, 0]), self.recording.channel_indices)
        samples = np.ascontiguousarray((samples - means) / self.scale, np.float32)
        return Block(start, samples, self.window(index), self.guard)

    def window(self, index: int, to_the_ends: bool = False) -> np.ndarray:
        """A block's window; `to_the_ends` of the recording, if asked."""
        start, is_last = self.starts[index], index == len(self) - 1
        fall = start + self.length - self.ramp - self.guard
        rising = self._risen(start, start + self.guard)
        falling = 1 - self._risen(start, fall if is_last else self.starts[index + 1] + self.guard)
        return np.maximum(rising, to_the_ends and not index) * np.maximum(
            falling, to_the_ends and is_last
        )

    def _risen(self, start: int, foot: int) -> np.ndarray:
        along = (np.arange(self.length) + start - foot + 0.5) / self.ramp
        # Its root is smooth at both ends, so that tones leak little.
        return np.sin(np.pi / 2 * np.sin(np.pi / 2 * along.clip(0, 1)) ** 2) ** 2


def telling_blocks(cutting: Cutting) -> list[Block]:
    """All; or of a long recording, the loudest of each part and of the whole."""
    count = max(SEARCH_VALUES // (cutting.length * cutting.recording.channels), FEWEST_BLOCKS)
    chosen = np.arange(len(cutting))
    if len(cutting) > count:
        few = cutting.recording.select([0, cutting.recording.channels - 1])
        # Differences, so that rumble does not decide.
        loudness = np.array(
            [np.diff(few.read(n, n + cutting.length)).var() for n in cutting.starts]
        )
        loudness[[part[loudness[part].argmax()] for part in np.array_split(chosen, count // 2)]] = (
            np.inf
        )
        chosen = np.sort(np.argsort(-loudness)[:count])
    return [cutting.block(index) for index in chosen.tolist()]


def spread_shares(count: int) -> np.ndarray:
    """One number in each of `count` parts of 0 to 1, in steps that no rotor keeps time with."""
    return (np.arange(count) + np.arange(count) * (np.sqrt(5) - 1) / 2 % 1) / count


def even_size(length: int) -> int:
    """The next even length whose FFT is fast."""
    return 2 * scipy.fft.next_fast_len(-(-length // 2), real=True)


def binned(power: np.ndarray, bins: int) -> np.ndarray:
    """The energy `(..., bins)` in bins from 0 Hz to half the rate, of `|rfft|²` `(..., n)`."""
    count = power.shape[-1] - 1
    edges = ((np.arange(bins + 1) - 0.5) * count / (bins - 1) + 0.5).clip(0, count + 1)
    return between(power, edges) / count


def between(power: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The sums of `power` `(..., n)` between `edges`, where entry `i` spans `i` to `i + 1`."""
    edges = edges.clip(0, power.shape[-1])
    whole = np.minimum(edges.astype(int), power.shape[-1] - 1)
    before = np.cumsum(power, axis=-1, dtype=float) - power
    return np.diff(before[..., whole] + (edges - whole) * power[..., whole]).clip(0)


def squares(spectra: np.ndarray) -> np.ndarray:
    return spectra.real**2 + spectra.imag**2
