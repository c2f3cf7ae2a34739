"""How many taps a relative response gets, and how many of them come early."""

from collections.abc import Iterable

import numpy as np

from sonosift.dsp.recording import Recording
from sonosift.dsp.stft import Stft
from sonosift.dsp.welch import padded_covariance
from sonosift.errors import InputError
from sonosift.rtf import early_transfer, paper
from sonosift.solvers.columns import require_count

MARGIN = 4  # taps at the paper's rate beside the outermost peak: they hold a fractional delay
MAX_TAPS = 8192  # least squares then holds half a gigabyte
CLEAR_PEAK = 8.0  # times the correlation's RMS: chance alone stays below 5
DIRECT_SHARE = 0.5  # of a microphone's clearest peak; weaker ones are taken for echoes


def check_window(taps: int | None, delay: int | None) -> None:
    """Refuse `taps` or a `delay` out of range, where they are given."""
    for name, value, least in (("taps", taps, 2), ("delay", delay, 0)):
        if value is not None:
            require_count(name, value, MAX_TAPS, "which least squares can still hold", least)
    if taps is not None and delay is not None and delay >= taps:
        raise InputError(f"a `delay` of {delay} does not fit in {taps} taps; give more `taps`")


def choose_window(
    recordings: Iterable[Recording],
    rate: float,
    reference: int,
    taps: int | None = None,
    delay: int | None = None,
) -> tuple[int, int]:
    """`taps` and `delay`, with defaults for those not given.

    The defaults are the paper's 4 ms and 0.6 ms, widened until they hold the direct sound of every
    microphone in `recordings`, which may be impulse responses.
    """
    check_window(taps, delay)
    if taps is not None and delay is not None:
        return int(taps), int(delay)
    lead, lag = _direct_lags(recordings, reference)
    scale = max(rate / paper.RATE, 1)  # a lower rate keeps the taps, for the fractional delays
    if delay is None:
        delay = round(max(paper.DELAY * scale, lead + MARGIN * scale))
        delay = delay if taps is None else min(delay, taps // 2)
    if taps is None:
        taps = 2 * round(paper.TAPS * scale / 2)
        while taps < min(delay + lag + paper.TAPS * scale / 2, MAX_TAPS / 2):
            taps *= 2
    check_window(taps, delay)
    return int(taps), int(delay)


def _direct_lags(recordings: Iterable[Recording], reference: int) -> tuple[float, float]:
    """The most samples by which a microphone's direct sound leads the reference's, and lags it."""
    peaks = np.array([_correlation_peaks(recording, reference) for recording in recordings])
    lags, heights = peaks[:, 0], peaks[:, 1]
    direct = lags[heights >= np.maximum(CLEAR_PEAK, DIRECT_SHARE * heights.max(axis=0))]
    return -direct.min(initial=0), direct.max(initial=0)


def _correlation_peaks(recording: Recording, reference: int) -> tuple[np.ndarray, np.ndarray]:
    """Each microphone's lag behind the reference by GCC-PHAT, and the peak's height.

    Lags reach a quarter of an early transfer function's length, which is 11 m in air.
    """
    hop = max(round(early_transfer.DURATION * recording.rate / 2), paper.TAPS)
    stft = Stft(2 * hop, hop, "root-hann")
    cross = padded_covariance(recording, stft, reference=reference)[..., 0]
    lags, tiny = np.arange(-hop // 2, hop // 2), np.finfo(float).tiny
    correlation = np.abs(np.fft.irfft(cross / (np.abs(cross) + tiny), axis=0))
    rms = np.sqrt(np.mean(correlation**2, axis=0)) + tiny
    return lags[correlation[lags].argmax(axis=0)], correlation[lags].max(axis=0) / rms
