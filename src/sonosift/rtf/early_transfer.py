"""Early transfer functions: the spectra of the first 128 ms or so of each training response.

A short relative response cannot hold a talker's reverberation, and the reverberation is what
tells neighbouring positions apart. The spectra are coded as 8-bit block floating point,
`(..., mics, blocks, 33)`: the real and imaginary parts of 16 bins, then their exponent.
"""

import numpy as np
import scipy.fft

from sonosift.dsp.recording import Recording
from sonosift.dsp.stft import Stft, frame_near
from sonosift.dsp.welch import padded_covariance

# These four define stored models, so they follow no other setting: a change needs a new version.
DURATION = 0.128  # s: holds all but 5 % of the reverberation at a T60 of 0.6 s
BANDWIDTH = 8000.0  # Hz
BLOCK = 16  # bins that share an exponent
STEPS_AN_OCTAVE = 4  # of that exponent

ONSET = 0.1  # of the peak amplitude: the direct sound reaches it, the noise before it does not
LEAD_SHARE = 1 / 32  # of the frame precedes the onset, so that the direct sound's rise is kept


def frame_at(rate: float) -> int:
    """Samples of a response that are kept: the power of two nearest `DURATION`."""
    return max(frame_near(DURATION * rate), 8 * BLOCK)


def blocks_at(rate: float) -> int:
    """How many blocks of that frame's first bins are kept."""
    frame = frame_at(rate)
    return min(frame // 2, int(np.ceil(BANDWIDTH * frame / rate))) // BLOCK


def from_responses(responses: Recording) -> np.ndarray:
    """The codes of one position's impulse responses, without their level and travel time."""
    frame, samples = frame_at(responses.rate), responses.samples
    envelope = np.abs(samples).max(axis=0)
    onset = int(np.argmax(envelope >= ONSET * envelope.max()))
    start = max(onset - int(LEAD_SHARE * frame), 0)
    early = samples[:, start : start + frame] / (envelope.max() or 1)
    return _encode(scipy.fft.rfft(early.astype(np.float32), frame), responses.rate)


def from_played(recording: Recording) -> np.ndarray:
    """The codes from a clean recording of noise or speech played at one position."""
    frame = frame_at(recording.rate)
    stft = Stft(2 * frame, frame // 2)  # longer frames hold more of the response
    powers, vectors = np.linalg.eigh(padded_covariance(recording, stft, slice(0, frame, 2)))
    # The sound's own spectrum is unknown, so only the level within a block is kept.
    power = powers[:, -1].clip(0).reshape(-1, BLOCK)
    level = np.sqrt(power / (power.mean(axis=1, keepdims=True) + np.finfo(float).tiny))
    return _encode(vectors[:, :, -1].T * level.ravel(), recording.rate)


def decode(codes: np.ndarray) -> np.ndarray:
    """Transfer functions `(..., mics, bins)`, on the first bins of `frame_at`."""
    mantissas, exponents = codes[..., :-1], codes[..., -1:]
    parts = mantissas * np.exp2(exponents / np.float32(STEPS_AN_OCTAVE))
    return parts.view(np.complex64).reshape(*codes.shape[:-2], -1)


def _encode(spectra: np.ndarray, rate: float) -> np.ndarray:
    kept = np.ascontiguousarray(spectra[:, : blocks_at(rate) * BLOCK], np.complex64)
    parts = kept.view(np.float32).reshape(len(spectra), -1, 2 * BLOCK)
    peaks = np.maximum(np.abs(parts).max(axis=-1, keepdims=True), np.finfo(np.float32).tiny)
    exponents = np.ceil(STEPS_AN_OCTAVE * (np.log2(peaks) - np.log2(127))).clip(-128, 127)
    mantissas = np.rint(parts * np.exp2(-exponents / STEPS_AN_OCTAVE))
    return np.concatenate([mantissas, exponents], axis=-1).astype(np.int8)
