"""The frequency of the sound in each bin, where a steady tone beside its centre fills it.

T. Grandke, "Interpolation algorithms for discrete Fourier transforms of weighted signals", IEEE
Trans. Instrum. Meas. 1983.
"""

import numpy as np

from sonosift.dsp.covariance import diagonal, unit_trace

REACH = 128  # bins: a Hann window leaks less than rounding any further
PURE = 2.0  # times what a tone leaks two bins off: a peak with more there is no steady tone
HARMLESS = 1e-3  # of a bin's power: no beam picks out so little
FLOOR = 1e-3  # of a peak's power: so much may be other sound


def tone_offsets(csm: np.ndarray, snapshots: float, is_line: np.ndarray) -> np.ndarray:
    """Bins `(bins,)` from each centre to its coherent sound, for a Hann window's cross-spectra.

    `is_line` `(bins,)` marks where tones may be.
    """
    power = diagonal(csm).mean(axis=1, dtype=float)
    padded, count = np.pad(power, 2), len(power)
    is_peak = is_line & (power > padded[1:-3]) & (power >= padded[3:-1])
    peaks, offsets = np.flatnonzero(is_peak), np.zeros(count)
    below, above = padded[peaks + 1], padded[peaks + 3]
    ratios = np.sqrt(np.maximum(below, above) / power[peaks])
    tones = peaks + np.where(above > below, 1, -1) * (2 * ratios - 1) / (ratios + 1)

    bins = peaks[:, None] + np.arange(-REACH, REACH + 1)
    gaps = tones[:, None] - bins
    leaks = _hann_response(gaps) ** 2
    leaks *= (power[peaks] / leaks[:, REACH])[:, None]
    skirts = leaks[:, REACH - 2] + leaks[:, REACH + 2]
    is_pure = padded[peaks] + padded[peaks + 4] < PURE * skirts + FLOOR * power[peaks]
    is_used = is_pure[:, None] & (bins >= 0) & (bins < count)
    if not is_used.any():
        return offsets
    leaked, moments = (np.bincount(bins[is_used], w[is_used], count) for w in (leaks, leaks * gaps))
    reached = np.flatnonzero(leaked > HARMLESS * power)
    coherent = power[reached] * _coherent_shares(csm[reached], snapshots)
    offsets[reached] = moments[reached] / np.maximum(coherent, leaked[reached])
    return offsets


def _coherent_shares(csm: np.ndarray, snapshots: float) -> np.ndarray:
    """The rms coherence between channels `(bins,)`, less what chance gives."""
    pairs, scaled = csm.shape[1] * (csm.shape[1] - 1), unit_trace(csm) * csm.shape[1]
    squares = np.sum(np.abs(scaled) ** 2, axis=(1, 2)) - np.sum(diagonal(scaled) ** 2, axis=1)
    return np.sqrt((squares / pairs - 1 / snapshots).clip(0))


def _hann_response(gaps: np.ndarray) -> np.ndarray:
    return np.sinc(gaps) + (np.sinc(gaps - 1) + np.sinc(gaps + 1)) / 2
