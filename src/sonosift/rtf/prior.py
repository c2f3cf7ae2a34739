"""What a model remembers of each training place, for the blind estimator and for enhancement.

A short relative response cannot hold a talker's reverberation, and the reverberation is what
tells neighbouring places apart. So each place keeps the spectra of its first 128 ms or so.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.fft

from sonosift.dsp.recording import Recording
from sonosift.dsp.stft import Stft
from sonosift.dsp.welch import padded_covariance

# These constants define stored descriptions: a change needs a new format version.
DESCRIBED_SECONDS = 0.128  # holds all but 5 % of the reverberation at a T60 of 0.6 s
HIGHEST_HZ = 8000.0  # speech has little to tell above it
BLOCK = 16  # bins that share an exponent
STEPS_AN_OCTAVE = 4  # of that exponent

COARSE_BINS = 160
ONSET = 0.1  # of the peak amplitude: the direct sound reaches it, the noise before it does not
LEAD_SHARE = 32  # one part in this many of the kept samples precedes the onset


@dataclass(frozen=True, eq=False)
class Prior:
    """The training places of a model.

    `descriptions` come from `describe`, `relative_ir` is `(places, mics, taps)` and `delay`
    samples late, and `positions`, where known, are `(places, 3)` in metres.
    """

    descriptions: np.ndarray
    relative_ir: np.ndarray
    rate: float
    reference: int
    delay: int
    positions: np.ndarray | None = None

    @property
    def bins(self) -> int:
        return self.descriptions.shape[2] * BLOCK

    @cached_property
    def coarse_bins(self) -> np.ndarray:
        """The bins on which all places are compared: most of them low, where speech is loud."""
        shares = 1 / 64 + 0.7 * np.linspace(0, 1, COARSE_BINS) ** 1.5
        return np.unique((shares * self.bins).astype(int))

    @cached_property
    def coarse_spectra(self) -> np.ndarray:
        """`(coarse bins, mics, places)`."""
        starts = range(0, len(self.descriptions), 256)
        parts = [self.spectra(slice(n, n + 256))[..., self.coarse_bins].T for n in starts]
        return np.ascontiguousarray(np.concatenate(parts, axis=2))

    def spectra(self, places: np.ndarray | slice) -> np.ndarray:
        """Transfer functions `(places, mics, bins)`, on the first bins of `described_frame`."""
        codes = self.descriptions[places]
        scales = np.exp2(codes[..., -1:] / np.float32(STEPS_AN_OCTAVE))
        return (codes[..., :-1] * scales).view(np.complex64).reshape(*codes.shape[:2], -1)


def build_prior(
    descriptions: np.ndarray,
    relative_ir: np.ndarray,
    rate: float,
    reference: int,
    delay: int,
    positions: np.ndarray | None = None,
) -> Prior:
    """A prior from the joined results of `describe`, and the same places' relative responses."""
    return Prior(
        np.asarray(descriptions, np.int8),
        np.asarray(relative_ir, np.float32),
        rate,
        int(reference),
        int(delay),
        None if positions is None else np.asarray(positions, float),
    )


def described_frame(rate: float) -> int:
    """Samples of a response that are kept: the power of two nearest `DESCRIBED_SECONDS`."""
    return max(2 ** round(np.log2(DESCRIBED_SECONDS * rate)), 8 * BLOCK)


def describe(responses: np.ndarray, rate: float) -> np.ndarray:
    """The spectra of impulse responses `(places, mics, samples)`, as 8-bit block floating point.

    The result is `(places, mics, blocks, 33)`: the real and imaginary parts of 16 bins, then
    their exponent. A place's level and travel time are not kept.
    """
    frame = described_frame(rate)
    early = np.zeros((*responses.shape[:2], frame), np.float32)
    for kept, response in zip(early, responses, strict=True):
        envelope = np.abs(response).max(axis=0)
        start = max(int(np.argmax(envelope >= ONSET * envelope.max())) - frame // LEAD_SHARE, 0)
        part = response[:, start : start + frame]
        kept[:, : part.shape[1]] = part / (envelope.max() or 1)
    return _encode(scipy.fft.rfft(early), rate)


def describe_recording(recording: Recording) -> np.ndarray:
    """Like `describe`, `(1, mics, blocks, 33)`, from noise or speech played at one place."""
    frame = described_frame(recording.rate)
    stft = Stft(2 * frame, frame // 2)  # longer frames hold more of the response
    powers, shapes = np.linalg.eigh(padded_covariance(recording, stft, slice(None, None, 2)))
    # The sound's own spectrum is unknown, so only the level within a block is kept.
    power = powers[:-1, -1].clip(0).reshape(-1, BLOCK)
    level = np.sqrt(power / (power.mean(axis=1, keepdims=True) + np.finfo(float).tiny))
    return _encode((shapes[:-1, :, -1].T * level.ravel())[None], recording.rate)


def _encode(spectra: np.ndarray, rate: float) -> np.ndarray:
    frame = described_frame(rate)
    blocks = min(frame // 2, int(np.ceil(HIGHEST_HZ * frame / rate))) // BLOCK
    parts = np.ascontiguousarray(spectra[..., : blocks * BLOCK], np.complex64).view(np.float32)
    parts = parts.reshape(*spectra.shape[:2], blocks, 2 * BLOCK)
    peaks = np.maximum(np.abs(parts).max(axis=-1, keepdims=True), np.finfo(np.float32).tiny)
    exponents = np.ceil(STEPS_AN_OCTAVE * (np.log2(peaks) - np.log2(127))).clip(-128, 127)
    mantissas = np.rint(parts * np.exp2(-exponents / STEPS_AN_OCTAVE))
    return np.concatenate([mantissas, exponents], axis=-1).astype(np.int8)
