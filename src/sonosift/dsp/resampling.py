"""A recording at another rate or on another clock, converted as it is read."""

from fractions import Fraction
from functools import cache

import numpy as np
import soxr

from sonosift.compiled import kernel
from sonosift.dsp.recording import Recording

CONTEXT = 256  # samples at the lower rate, within which the converter's filter has died away
LARGEST_PERIOD = 50_000  # of the ratio's denominator: exact for all the usual rates
TAPS, PHASES, KAISER = 64, 1024, 7.0  # errors stay under -55 dB up to 0.9 of the Nyquist frequency


def resampled(recording: Recording, rate: float) -> Recording:
    """`recording` at `rate` hertz, with the same timing."""
    return recording if rate == recording.rate else Recording(_Converted(recording, rate), rate)


class _Converted:
    def __init__(self, source: Recording, rate: float) -> None:
        ratio = Fraction(rate / source.rate).limit_denominator(LARGEST_PERIOD)
        self._source, self._up, self._down = source, ratio.numerator, ratio.denominator
        self.shape = (source.channels, -(-source.length * self._up // self._down))

    def read(self, start: int, stop: int) -> np.ndarray:
        # Both rates have a sample at the start of each period, so whole periods are converted.
        context = -(-CONTEXT // min(self._up, self._down))
        first, last = start // self._up - context, stop // self._up + 1 + context
        block = self._source.read(first * self._down, last * self._down)
        converted = soxr.resample(block.T, self._down, self._up).T
        return converted[:, start - first * self._up : stop - first * self._up]


def retimed(recording: Recording, lags: np.ndarray, drifts: np.ndarray) -> Recording:
    """On one clock: sample `n` of a channel is what it held at `lag + n·(1 + drift)`.

    `lags` `(channels,)` are whole samples. Constant offsets are taken off, so that no step is left
    where a channel ends early.
    """
    if not (lags.any() or drifts.any()):
        return recording
    return Recording(_Retimed(recording, lags, drifts), recording.rate)


class _Retimed:
    def __init__(self, source: Recording, lags: np.ndarray, drifts: np.ndarray) -> None:
        self._source, self._lags, self._drifts = source, lags, drifts
        self._offsets, self.shape = source.offsets(), (source.channels, source.length)

    def read(self, start: int, stop: int) -> np.ndarray:
        firsts = self._lags + start * (1 + self._drifts)
        begin = int(firsts.min()) - TAPS
        end = int(np.max(self._lags + stop * (1 + self._drifts))) + TAPS
        wide = np.subtract(self._source.read(begin, end), self._offsets[:, None], dtype=np.float32)
        wide[:, : max(-begin, 0)] = wide[:, max(self._source.length - begin, 0) :] = 0
        block = np.empty((len(wide), stop - start), np.float32)
        for row, out, first, drift in zip(wide, block, firsts - begin, self._drifts, strict=True):
            if drift:
                _interpolate(row, first, 1 + drift, _sincs(), out)
            else:
                out[:] = row[round(first) :][: len(out)]
        return block


@cache
def _sincs() -> np.ndarray:
    """Windowed sincs `(PHASES + 1, TAPS)`, for each fraction of a sample."""
    times = np.arange(TAPS) + 1 - TAPS // 2 - np.linspace(0, 1, PHASES + 1)[:, None]
    window = np.i0(KAISER * np.sqrt(1 - (2 * times / TAPS) ** 2)) / np.i0(KAISER)
    return (np.sinc(times) * window).astype(np.float32)


@kernel
def _interpolate(
    samples: np.ndarray, first: float, step: float, sincs: np.ndarray, out: np.ndarray
) -> None:
    for n in range(len(out)):
        time = first + n * step
        near = samples[int(time) + 1 - TAPS // 2 :]
        taps, total = sincs[int((time - int(time)) * PHASES + 0.5)], np.float32(0)
        for tap in range(TAPS):
            total += taps[tap] * near[tap]
        out[n] = total
