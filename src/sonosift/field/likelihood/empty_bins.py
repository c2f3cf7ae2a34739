"""Bins that hold no sound of their own frequency, so that their phases would point at ghosts."""

import numpy as np

ROUNDING = 1e-12  # of the loudest bin: below it lies single precision's rounding
REACH = 128  # bins: a Hann window leaks less than rounding any further
LEAKY = 5.0  # times the leakage that is expected: a tone between two bins leaks so much
HARMLESS_PHASE = 0.5  # radians: leakage from so near a bin still points the right way
# Resampling leaves the band above the old one so far down. Unlike a microphone's own noise, what
# it leaves there is not level: its lowest quarter spans more than this factor.
STOP_BAND, LEVEL = 1e-4, 2.0
PASS_BAND = (0.6, 0.8)  # of the frequency where the stop band begins: below any filter's slope
SHOULDER = 1 / 8  # of the slope's width: its images begin so far before it has fallen by half


def is_leakage(power: np.ndarray, phase_step: float) -> np.ndarray:
    """Which of an FFT's bins, with `power` `(bins,)`, are mostly the side lobes of far bins.

    From one bin to the next, the phases across the array change by up to `phase_step` radians.
    """
    gaps = np.abs(np.arange(-REACH, REACH + 1.0))
    lobes = (gaps > max(2, HARMLESS_PHASE / phase_step)) / (np.pi * gaps * (gaps**2 - 1)).clip(
        1
    ) ** 2
    leaked = np.convolve(power, lobes)[REACH:-REACH]
    return power < LEAKY * leaked + ROUNDING * power.max()


def recorded_bins(power: np.ndarray) -> int:
    """How many bins come before the slope of a filter that emptied the rest of the band."""
    power = power + np.finfo(float).tiny
    highest_after = np.maximum.accumulate(power[::-1])[::-1]
    usual_before = np.exp(np.cumsum(np.log(power)) / np.arange(1, len(power) + 1))
    stop = int(np.argmax(highest_after < STOP_BAND * usual_before))
    passed = power[int(PASS_BAND[0] * stop) : int(PASS_BAND[1] * stop)]
    if not len(passed):
        return len(power)
    lowest, quarter = np.quantile(power[stop:], (0.02, 0.25))
    if ROUNDING * power.max() < quarter < LEVEL * lowest:
        return len(power)
    shoulder = int(np.flatnonzero(power > np.median(passed) / 2)[-1]) + 1
    return shoulder - int(SHOULDER * (stop - shoulder))
