"""From impulse responses or clean recordings to relative responses, and between those and RTFs."""

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from sonosift.dsp.recording import Recording
from sonosift.dsp.stft import Stft
from sonosift.dsp.welch import padded_covariance
from sonosift.errors import InputError
from sonosift.rtf import paper
from sonosift.rtf.inputs import check_rate, check_reference
from sonosift.rtf.window import check_window
from sonosift.solvers.columns import as_array, require_comparable, require_count

LOADING = 1e-4  # of the reference's median power, so that its deepest notches are not inverted
LEAST_LOADING = 1e-7  # of its mean power, for sound that fills less than half of the band
LEAST_FRAME = 2048  # the inverse of a short response rings for far longer than the response


def relative_responses(
    responses: ArrayLike,
    rate: float,
    reference: int = 0,
    taps: int = paper.TAPS,
    delay: int = paper.DELAY,
) -> np.ndarray:
    """The short relative responses of impulse responses.

    As in the paper, each is the long filter `g` that minimises `‖g * h_reference - h_m‖`, starting
    8 ms early, and then cut short.

    Parameters
    ----------
    responses : array_like, (..., mics, samples)
    rate : float
        Hertz.
    reference : int
        A microphone, from 0.
    taps, delay : int
        Samples that are kept, and how many of them come early.

    Returns
    -------
    ndarray, (..., mics, taps)

    References
    ----------
    Koldovský and Gannot, "Dictionary-based sparse reconstruction of incomplete relative transfer
    functions".
    """
    audio = _checked("responses", responses, "(..., mics, samples)")
    check_rate(rate)
    check_reference(reference, audio.shape[-2])
    check_window(taps, delay)
    size = scipy.fft.next_fast_len(max(audio.shape[-1], 2 * taps, LEAST_FRAME // 2), real=True)
    peaks = np.abs(audio).max(axis=(-2, -1), keepdims=True)
    spectra = scipy.fft.rfft((audio / np.where(peaks > 0, peaks, 1)).astype(np.float32), 2 * size)
    cross = spectra * spectra[..., reference, None, :].conj()
    return _long_filter(cross, rate, reference, taps, delay)


def played_responses(recording: Recording, reference: int, taps: int, delay: int) -> np.ndarray:
    """The same `(mics, taps)` from a clean recording of any sound played at one place."""
    long_taps = int(paper.LONG_TAPS / paper.RATE * recording.rate)
    hop = scipy.fft.next_fast_len(max(long_taps, 2 * taps))
    cross = padded_covariance(recording, Stft(2 * hop, hop, "root-hann"), reference=reference)[
        ..., 0
    ]
    return _long_filter(cross.T, recording.rate, reference, taps, delay)


def to_rtf(relative_ir: ArrayLike, delay: int) -> np.ndarray:
    """The spectra of relative responses, without their delay.

    Parameters
    ----------
    relative_ir : array_like, (..., mics, taps)
    delay : int
        How many of the taps come early.

    Returns
    -------
    ndarray, (..., taps // 2 + 1, mics)
    """
    responses = _checked("relative_ir", relative_ir, "(..., mics, taps)")
    require_count("delay", delay, responses.shape[-1] - 1, "the last tap", least=0)
    return np.fft.rfft(np.roll(responses, -delay, axis=-1)).swapaxes(-1, -2)


def to_relative_ir(rtf: ArrayLike, delay: int) -> np.ndarray:
    """The inverse of `to_rtf`, for an even number of taps.

    Parameters
    ----------
    rtf : array_like, (..., bins, mics)
        From 0 Hz to half the rate.
    delay : int
        How many of the taps are to come early.

    Returns
    -------
    ndarray, (..., mics, 2 · bins - 2)
    """
    spectra = _checked("rtf", rtf, "(..., bins, mics)", complex_too=True).swapaxes(-1, -2)
    require_count("delay", delay, 2 * spectra.shape[-1] - 3, "the last tap", least=0)
    return np.roll(np.fft.irfft(spectra), delay, axis=-1)


def rtf_error_db(estimate: ArrayLike, truth: ArrayLike, reference: int) -> float:
    """`10 log10` of the mean `|Ĝ - G|²` over bins and all microphones but the reference.

    Parameters
    ----------
    estimate, truth : array_like, (..., mics, taps)
        Relative responses with the same delay.
    reference : int
        A microphone, from 0.

    Returns
    -------
    float
        Decibels.
    """
    found = _checked("estimate", estimate, "(..., mics, taps)")
    true = _checked("truth", truth, "(..., mics, taps)")
    require_comparable(found, true)
    check_reference(reference, found.shape[-2])
    errors = np.delete(np.subtract(found, true, dtype=float), reference, axis=-2)
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(np.mean(np.vecdot(errors, errors))))


def with_unit_pulse(relative_ir: np.ndarray, reference: int, delay: int) -> np.ndarray:
    """Make the reference's own row of `(..., mics, taps)` exact, in place."""
    relative_ir[..., reference, :] = np.arange(relative_ir.shape[-1]) == delay
    return relative_ir


def _checked(name: str, values: ArrayLike, axes: str, complex_too: bool = False) -> np.ndarray:
    array = as_array(f"`{name}`", values)
    is_numbers = array.dtype.kind in ("fiuc" if complex_too else "fiu")
    if not (is_numbers and array.ndim >= 2 and array.size and np.isfinite(array).all()):
        raise InputError(
            f"`{name}` must be finite numbers shaped {axes}, not {array.dtype} shaped {array.shape}"
        )
    return array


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
    early = max(round(paper.LONG_DELAY / paper.RATE * rate), 2 * delay)
    whitened[..., half : 2 * half - early] = 0
    circular = scipy.fft.irfft(scipy.fft.rfft(whitened) * inverse)
    return with_unit_pulse(circular[..., np.arange(taps) - delay], reference, delay)
