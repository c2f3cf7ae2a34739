"""From impulse responses or clean recordings to relative responses, and between those and RTFs."""

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from sonosift.dsp.recording import Recording
from sonosift.dsp.stft import Stft
from sonosift.dsp.welch import padded_covariance

EARLY_SECONDS = 0.008  # the long filter starts this far ahead: the paper's 128 taps at 16 kHz
LOADING = 1e-4  # of the reference's median power, so that its deepest notches are not inverted
LEAST_LOADING = 1e-7  # of its mean power, for sound that fills less than half of the band
LONG_FRAME_SECONDS = 1.0  # twice the paper's long filter
LEAST_FRAME = 2048  # the inverse of a short response rings for far longer than the response


def relative_responses(
    responses: ArrayLike, rate: float, reference: int = 0, taps: int = 64, delay: int = 10
) -> np.ndarray:
    """Relative responses `(..., mics, taps)` of impulse responses `(..., mics, samples)`.

    As in the paper, each is the long filter `g` that minimises `‖g * h_reference - h_m‖`, starting
    8 ms early, cut to `taps` of which `delay` are early.
    """
    audio = np.asarray(responses)
    size = scipy.fft.next_fast_len(max(audio.shape[-1], 2 * taps, LEAST_FRAME // 2), real=True)
    peaks = np.abs(audio).max(axis=(-2, -1), keepdims=True)
    spectra = scipy.fft.rfft((audio / np.where(peaks > 0, peaks, 1)).astype(np.float32), 2 * size)
    cross = spectra * spectra[..., reference, None, :].conj()
    return _long_filter(cross, rate, reference, taps, delay)


def played_responses(recording: Recording, reference: int, taps: int, delay: int) -> np.ndarray:
    """The same `(mics, taps)` from a clean recording of any sound played at one place."""
    hop = scipy.fft.next_fast_len(max(int(LONG_FRAME_SECONDS * recording.rate / 2), 2 * taps))
    cross = reference_spectra(recording, Stft(2 * hop, hop, "root-hann"), reference)
    return _long_filter(cross.T, recording.rate, reference, taps, delay)


def to_rtf(relative_ir: ArrayLike, delay: int) -> np.ndarray:
    """RTFs `(..., bins, mics)`, without the delay, of relative responses `(..., mics, taps)`."""
    return np.fft.rfft(np.roll(relative_ir, -delay, axis=-1)).swapaxes(-1, -2)


def to_relative_ir(rtf: ArrayLike, delay: int) -> np.ndarray:
    """The inverse of `to_rtf`, for an even number of taps."""
    return np.roll(np.fft.irfft(np.swapaxes(rtf, -1, -2)), delay, axis=-1)


def rtf_error_db(estimate: ArrayLike, truth: ArrayLike, reference: int) -> float:
    """`10 log10` of the mean `|Ĝ - G|²` over bins and all microphones but the reference.

    Both are relative responses `(..., mics, taps)` with the same delay.
    """
    errors = np.delete(np.subtract(estimate, truth, dtype=float), reference, axis=-2)
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(np.mean(np.vecdot(errors, errors))))


def with_unit_pulse(relative_ir: np.ndarray, reference: int, delay: int) -> np.ndarray:
    """Make the reference's own row of `(..., mics, taps)` exact, in place."""
    relative_ir[..., reference, :] = np.arange(relative_ir.shape[-1]) == delay
    return relative_ir


def reference_spectra(recording: Recording, stft: Stft, reference: int) -> np.ndarray:
    """`X_m conj(X_reference)` `(bins, mics)`, summed over frames, for each sample recorded."""
    return padded_covariance(recording, stft, reference=reference)[..., 0]


def _long_filter(
    cross: np.ndarray, rate: float, reference: int, taps: int, delay: int
) -> np.ndarray:
    """Solve the Wiener-Hopf equations, from cross-spectra `(..., mics, bins)` with the reference.

    With the reference's power factored as `A conj(A)`, `A` of minimum phase, the filter is
    `[cross / conj(A)]₊ / A`, where `[ ]₊` drops what comes too early. This takes a few FFTs,
    where Levinson's recursion on 8,192 taps takes a hundred times as long.
    """
    power = cross[..., reference, None, :].real
    half = power.shape[-1] - 1
    loading = np.maximum(
        LOADING * np.median(power, axis=-1, keepdims=True),
        LEAST_LOADING * power.mean(axis=-1, keepdims=True),
    )
    cepstrum = scipy.fft.irfft(np.log(power + np.where(loading > 0, loading, 1)))
    cepstrum[..., [0, half]] /= 2
    exponent = scipy.fft.rfft(cepstrum[..., : half + 1], 2 * half)
    inverse = np.exp(-exponent.real) * (np.cos(exponent.imag) - 1j * np.sin(exponent.imag))
    whitened = scipy.fft.irfft(cross * inverse.conj())
    whitened[..., half : 2 * half - max(round(EARLY_SECONDS * rate), 2 * delay)] = 0
    circular = scipy.fft.irfft(scipy.fft.rfft(whitened) * inverse)
    return with_unit_pulse(circular[..., np.arange(taps) - delay], reference, delay)
