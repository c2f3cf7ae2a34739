"""The classical RTF estimators. Each reads its recording block by block.

All take the `reference` channel from 0, the number of `taps`, and the `delay`: how many of the
taps are early.
"""

from dataclasses import replace

import numpy as np
import scipy.fft
import scipy.linalg

from sonosift.dsp.covariance import diagonal, joint_diagonal, loaded
from sonosift.dsp.recording import BLOCK_VALUES, Recording
from sonosift.dsp.relative import Rtf
from sonosift.dsp.stft import Stft
from sonosift.dsp.welch import padded_covariance
from sonosift.errors import InputError
from sonosift.parallel import map_slices
from sonosift.rtf.conversions import reference_spectra, with_unit_pulse

LOADING = 1e-6  # of the power: keeps bands without sound from growing without bound
FRAME_SECONDS = 0.064
FRAMES_A_FILTER = 4  # a product of spectra stands for a convolution only in a much longer frame
OVERLAP = 4  # frames over each sample
SEGMENT_FRAMES = 8  # about a syllable, within which speech counts as stationary
LEAST_SEGMENTS = 3  # a line through two points fits anything
LEAST_SINR = 0.05  # a bin where the talker seems weaker is shrunk, rather than divided by noise
BINS_AT_ONCE = 64
TINY = np.finfo(float).tiny


def least_squares(recording: Recording, reference: int, taps: int, delay: int) -> Rtf:
    """Minimise `Σ_n (x_m[n - delay] - Σ_j g[j] x_reference[n - j])²` in the time domain.

    The sum runs over the samples where every term was recorded. Noise in the reference biases it.
    """
    if recording.length < 2 * taps:
        raise InputError(
            f"{recording.length} samples are too few for {taps} taps; record for longer"
        )
    step = max(BLOCK_VALUES // recording.channels, 4 * taps)
    sums = np.zeros((recording.channels, taps))
    for start in range(taps - 1, recording.length, step):
        block = recording.read(start - taps + 1, min(start + step, recording.length)).astype(float)
        count = block.shape[1] - taps + 1
        targets = block[:, taps - 1 - delay :][:, :count].copy()
        targets[reference] = block[reference, taps - 1 :]  # gives the normal matrix's first row
        size = scipy.fft.next_fast_len(block.shape[1], real=True)
        products = scipy.fft.rfft(targets, size).conj() * scipy.fft.rfft(block[reference], size)
        sums += scipy.fft.irfft(products, size)[:, taps - 1 :: -1]
    head = recording.read(0, taps - 1)[reference, ::-1].astype(float)
    tail = recording.read(recording.length - taps + 1, recording.length)[reference, ::-1]
    # Each row of the normal matrix is the one above, with one sample more and one fewer.
    normal = np.zeros((taps, taps))
    normal[0] = sums[reference]
    for row, (entering, leaving) in enumerate(zip(head, tail.astype(float), strict=True)):
        change = entering * head[row:] - leaving * tail[row:]
        normal[row + 1, row + 1 :] = normal[row, row:-1] + change
    normal[np.diag_indices(taps)] += LOADING * normal.diagonal().max() + TINY
    factor = scipy.linalg.cho_factor(normal.T, lower=True, overwrite_a=True)
    filters = with_unit_pulse(scipy.linalg.cho_solve(factor, sums.T).T, reference, delay)
    return Rtf(filters, delay, recording.rate, reference, "least-squares")


def frequency_least_squares(recording: Recording, reference: int, taps: int, delay: int) -> Rtf:
    """`G = Σ_t X_m conj(X_reference) / Σ_t |X_reference|²` in each bin."""
    cross = reference_spectra(recording, _stft(recording, taps), reference)
    power = cross[:, reference].real
    rtf = _divided(cross, reference, LOADING * power.mean())
    return _truncated(rtf, recording, reference, taps, delay, "frequency-least-squares")


def nonstationarity(recording: Recording, reference: int, taps: int, delay: int) -> Rtf:
    """Shalvi and Weinstein's estimator, which stationary noise does not bias.

    Over short segments, `G` is the slope of the cross-spectrum against the reference's power.
    """
    stft = _stft(recording, taps)
    segment = SEGMENT_FRAMES * stft.hop
    span = segment + stft.frame - stft.hop
    starts = range(0, recording.length - span + 1, segment)
    if len(starts) < LEAST_SEGMENTS:
        needed = (span + (LEAST_SEGMENTS - 1) * segment) / recording.rate
        raise InputError(f"the non-stationarity method needs {needed:.2f} s; record for longer")
    total, moment = np.zeros((2, stft.frame // 2 + 1, recording.channels), complex)
    for start in starts:
        spectra = stft.forward(recording.read(start, start + span))
        cross = np.vecdot(spectra[:, reference, None], spectra).astype(complex)
        total += cross
        moment += cross * cross[:, reference, None].real
    moment -= total * total[:, reference, None].real / len(starts)
    rtf = _divided(moment, reference, LOADING**2 * moment[:, reference].real.mean())
    return _truncated(rtf, recording, reference, taps, delay, "nonstationarity")


def covariance_subtraction(
    recording: Recording, reference: int, taps: int, delay: int, noise: Recording
) -> Rtf:
    """`g = (R - N) e / eᴴ (R - N) e`, with `N` from a recording of the `noise` alone."""
    stft = _stft(recording, taps)
    mixture, background = (reference_spectra(part, stft, reference) for part in (recording, noise))
    rtf = _divided(mixture - background, reference, LEAST_SINR * background[:, reference].real)
    return _truncated(rtf, recording, reference, taps, delay, "covariance-subtraction")


def covariance_whitening(
    recording: Recording, reference: int, taps: int, delay: int, noise: Recording
) -> Rtf:
    """`g ∝ N v`, with `v` the leading generalised eigenvector of `R v = λ N v` (GEVD)."""
    stft = _stft(recording, taps)
    mixture, background = (padded_covariance(part, stft) for part in (recording, noise))
    rtf = whitened_rtf(mixture, background, reference)
    return _truncated(rtf, recording, reference, taps, delay, "covariance-whitening")


def whitened_rtf(mixture: np.ndarray, noise: np.ndarray, reference: int) -> np.ndarray:
    """Covariance whitening's RTF `(bins, mics)` from covariances `(bins, mics, mics)`."""

    def solve(part: slice) -> np.ndarray:
        both = mixture[part].astype(complex)
        # Loaded by the mixture too, so that silent noise leaves the principal component.
        background = loaded(noise[part] + LOADING * loaded(both, 1), LOADING)
        gains, _, back = joint_diagonal(both, background)
        talker = back[..., -1]
        cross = talker * talker[:, reference, None].conj() * (gains[:, -1:] - 1).clip(0)
        # The array lowers the noise on this estimate by about its number of microphones.
        floor = LEAST_SINR / noise.shape[-1] * diagonal(background)[:, reference]
        return _divided(cross, reference, floor)

    return np.concatenate(map_slices(solve, len(mixture), BINS_AT_ONCE))


def _stft(recording: Recording, taps: int) -> Stft:
    frame = max(FRAME_SECONDS * recording.rate, FRAMES_A_FILTER * taps)
    hop = scipy.fft.next_fast_len(int(np.ceil(frame / OVERLAP)), real=True)
    return Stft(OVERLAP * hop, hop)


def _divided(cross: np.ndarray, reference: int, floor: np.ndarray | float) -> np.ndarray:
    rtf = cross / np.maximum(cross[:, reference].real, floor + TINY)[:, None]
    rtf[:, reference] = 1
    return rtf


def _truncated(
    rtf: np.ndarray, recording: Recording, reference: int, taps: int, delay: int, method: str
) -> Rtf:
    result = Rtf.from_spectrum(rtf, taps, delay, recording.rate, reference, method)
    return replace(result, relative_ir=with_unit_pulse(result.relative_ir.copy(), reference, delay))
