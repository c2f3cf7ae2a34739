"""The classical RTF estimators. Each reads its recording block by block.

All take the `reference` channel from 0, the number of `taps`, and the `delay`: how many of the
taps are early.
"""

from dataclasses import replace

import numpy as np
import scipy.fft
import scipy.linalg

from sonosift.dsp import speech
from sonosift.dsp.covariance import diagonal, gevd, loaded
from sonosift.dsp.recording import BLOCK_VALUES, Recording
from sonosift.dsp.relative import Rtf
from sonosift.dsp.stft import Stft
from sonosift.dsp.welch import padded_covariance, snapshots
from sonosift.errors import InputError
from sonosift.parallel import map_slices
from sonosift.rtf.conversions import with_unit_pulse

LOADING = 1e-6  # of the power: keeps bands without sound from growing without bound
SHORTFALL_LOADING = 0.03  # of the noise's power, where there are two channels for each snapshot
FRAMES_A_FILTER = 4  # a product of spectra stands for a convolution only in a much longer frame
LEAST_SEGMENTS = 3  # a line through two points fits anything
LEAST_SINR = 0.05  # a bin where the talker seems weaker is shrunk, rather than divided by noise


def least_squares(recording: Recording, reference: int, taps: int, delay: int) -> Rtf:
    """Minimise `Σ_n (x_m[n - delay] - Σ_j g[j] x_reference[n - j])²` in the time domain.

    The sum runs over the samples where every term was recorded. Noise in the reference biases it.
    """
    if recording.length < 2 * taps:
        raise InputError(
            f"{recording.length} samples are too few for {taps} taps; record for longer"
        )
    sums = _lagged_products(recording, reference, taps, delay)
    normal = _normal_matrix(recording.select([reference]), sums[reference])
    normal[np.diag_indices(taps)] += LOADING * normal.diagonal().max() + np.finfo(float).tiny
    factor = scipy.linalg.cho_factor(normal.T, lower=True, overwrite_a=True)
    filters = with_unit_pulse(scipy.linalg.cho_solve(factor, sums.T).T, reference, delay)
    return Rtf(filters, delay, recording.rate, reference, "least-squares")


def frequency_least_squares(recording: Recording, reference: int, taps: int, delay: int) -> Rtf:
    """`G = Σ_t X_m conj(X_reference) / Σ_t |X_reference|²` in each bin."""
    cross = _reference_spectra(recording, _stft(recording, taps), reference)
    power = cross[:, reference].real
    rtf = _divided(cross, reference, LOADING * power.mean())
    return _truncated(rtf, recording, reference, taps, delay, "frequency-least-squares")


def nonstationarity(recording: Recording, reference: int, taps: int, delay: int) -> Rtf:
    """Shalvi and Weinstein's estimator, which stationary noise does not bias.

    Over short segments, `G` is the slope of the cross-spectrum against the reference's power.
    """
    stft = _stft(recording, taps)
    segment = round(speech.SYLLABLE / speech.FRAME) * stft.frame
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
    mixture, background = (_reference_spectra(part, stft, reference) for part in (recording, noise))
    rtf = _divided(mixture - background, reference, LEAST_SINR * background[:, reference].real)
    return _truncated(rtf, recording, reference, taps, delay, "covariance-subtraction")


def covariance_whitening(
    recording: Recording, reference: int, taps: int, delay: int, noise: Recording
) -> Rtf:
    """`g ∝ N v`, with `v` the leading generalised eigenvector of `R v = λ N v` (GEVD)."""
    stft = _stft(recording, taps)
    mixture = padded_covariance(recording, stft)
    background = padded_covariance(noise, stft, double=True)
    # From fewer snapshots than channels, the noise seems absent from directions that it only
    # happened to miss, and whitening would magnify those without bound.
    shortfall = max(noise.channels / snapshots(noise, stft.frame) - 1, 0)
    background = loaded(background, SHORTFALL_LOADING * shortfall)
    rtf = whitened_rtf(mixture, background, reference)
    return _truncated(rtf, recording, reference, taps, delay, "covariance-whitening")


def whitened_rtf(mixture: np.ndarray, noise: np.ndarray, reference: int) -> np.ndarray:
    """Covariance whitening's RTF `(bins, mics)` from covariances `(bins, mics, mics)`."""

    def solve(part: slice) -> np.ndarray:
        both = mixture[part].astype(complex)
        # Loaded by the mixture too, so that silent noise leaves the principal component.
        background = loaded(noise[part] + LOADING * loaded(both, 1), LOADING)
        eigenvalues, _, synthesis = gevd(both, background)
        talker, power = synthesis[..., -1], (eigenvalues[:, -1:] - 1).clip(0)
        cross = power * talker * talker[:, reference, None].conj()
        # The array lowers the noise on this estimate by about its number of microphones.
        floor = LEAST_SINR / noise.shape[-1] * diagonal(background)[:, reference]
        return _divided(cross, reference, floor)

    return np.concatenate(map_slices(solve, len(mixture), 64))


def _lagged_products(recording: Recording, reference: int, taps: int, delay: int) -> np.ndarray:
    """`Σ_n x_m[n - delay] x_reference[n - j]` `(mics, taps)`; the reference's row has no delay."""
    step = max(BLOCK_VALUES // recording.channels, 4 * taps)
    sums = np.zeros((recording.channels, taps))
    for start in range(taps - 1, recording.length, step):
        block = recording.read(start - taps + 1, min(start + step, recording.length)).astype(float)
        count = block.shape[1] - taps + 1
        targets = block[:, taps - 1 - delay :][:, :count].copy()
        targets[reference] = block[reference, taps - 1 :]
        size = scipy.fft.next_fast_len(block.shape[1], real=True)
        products = scipy.fft.rfft(targets, size).conj() * scipy.fft.rfft(block[reference], size)
        sums += scipy.fft.irfft(products, size)[:, taps - 1 :: -1]
    return sums


def _normal_matrix(channel: Recording, first_row: np.ndarray) -> np.ndarray:
    """Its upper triangle. Each row is the one above, with one sample more and one fewer."""
    taps = len(first_row)
    head = channel.read(0, taps - 1)[0, ::-1].astype(float)
    tail = channel.read(channel.length - taps + 1, channel.length)[0, ::-1].astype(float)
    normal = np.zeros((taps, taps))
    normal[0] = first_row
    for row, (entering, leaving) in enumerate(zip(head, tail, strict=True)):
        change = entering * head[row:] - leaving * tail[row:]
        normal[row + 1, row + 1 :] = normal[row, row:-1] + change
    return normal


def _reference_spectra(recording: Recording, stft: Stft, reference: int) -> np.ndarray:
    return padded_covariance(recording, stft, reference=reference)[..., 0]


def _stft(recording: Recording, taps: int) -> Stft:
    frame = max(speech.FRAME * recording.rate, FRAMES_A_FILTER * taps)
    hop = scipy.fft.next_fast_len(int(np.ceil(frame / 4)), real=True)
    return Stft(4 * hop, hop)


def _divided(cross: np.ndarray, reference: int, floor: np.ndarray | float) -> np.ndarray:
    rtf = cross / np.maximum(cross[:, reference].real, floor + np.finfo(float).tiny)[:, None]
    rtf[:, reference] = 1
    return rtf


def _truncated(
    rtf: np.ndarray, recording: Recording, reference: int, taps: int, delay: int, method: str
) -> Rtf:
    result = Rtf.from_spectrum(rtf, taps, delay, recording.rate, reference, method)
    return replace(result, relative_ir=with_unit_pulse(result.relative_ir.copy(), reference, delay))
