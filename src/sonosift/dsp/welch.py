"""Cross-spectra of a recording of any length, by Welch's method of averaged periodograms."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from sonosift.dsp.covariance import RunningCovariance, diagonal, mean_covariance
from sonosift.dsp.health import refuse_non_finite
from sonosift.dsp.recording import BLOCK_VALUES, Recording
from sonosift.dsp.stft import Stft

LEAST_AT_ONCE = 32  # frames: with fewer, the time goes to reading and writing the sums
OPENING_FRAMES = 16  # the start of a recording that is looked at for an impulse
PROBES = 24  # half frames that tell a recording's usual power
LOUD_END = 0.05  # of its energy: to lose less is to be 0.2 dB off
FADE = 16  # so small a part of a frame keeps the click of a cut from the far bins
IMPULSE_SHARE = 0.45  # of that start's energy in half a frame; steady sound has 1/32 there


def snapshots(recording: Recording, frame: int) -> float:
    """How many independent averages `measure_csm` amounts to: Hann frames give two a length."""
    return max(2 * recording.length / frame - 1, 1.0)


def measure_csm(recording: Recording, frame: int, frequencies: np.ndarray) -> np.ndarray:
    """The cross-spectral matrices of a recording.

    Parameters
    ----------
    recording : Recording
    frame : int
        Samples a Hann frame.
    frequencies : ndarray, (bins,)
        Hertz; each is rounded to a bin of the frame.

    Returns
    -------
    ndarray, (bins, mics, mics)
        The mean of `X_i · conj(X_j)` in one-sided Pa² a bin, in single precision.
    """
    ((_, csm, _),) = segment_csms(recording, frame, frequencies, 1)
    return csm


def segment_csms(
    recording: Recording, frame: int, frequencies: np.ndarray, count: int
) -> Iterator[tuple[float, np.ndarray, float]]:
    """For each of `count` equal parts: its share of the whole, its cross-spectra, its snapshots."""
    stft = Stft(frame, frame // 3)  # at this hop the squared window weighs all samples alike
    bins = np.rint(frequencies * frame / recording.rate).astype(int)
    chosen = slice(bins[0], bins[-1] + 1) if np.all(np.diff(bins) == 1) else bins
    # The taper loses the recording's ends, unless frames run over them. Those hold the cut too, so
    # they are taken only where much would be lost.
    has_impulse = _starts_with_impulse(recording, frame)
    starts_loud, ends_loud = _loud_ends(recording, frame)
    lead, trail = (frame - stft.hop) * (has_impulse or starts_loud), (frame - 1) * ends_loud
    fades = (frame // FADE) * (starts_loud and not has_impulse), (frame // FADE) * ends_loud
    frames = (lead + recording.length + trail - frame) // stft.hop + 1
    scale = stft.power_scale[bins] * (frames * stft.hop / recording.length if trail else 1)
    at_once = max(BLOCK_VALUES // (recording.channels * stft.hop), LEAST_AT_ONCE)
    for first, last in pairwise(np.linspace(0, frames, count + 1).astype(int).tolist()):
        starts = range(first * stft.hop - lead, last * stft.hop - lead, stft.hop)
        blocks = _frame_blocks(recording, starts, frame, at_once, fades)
        spectra = (stft.forward(block.astype(np.float32, copy=False), chosen) for block in blocks)
        csm = mean_covariance(spectra, len(bins), recording.channels)
        csm *= scale[:, None, None].astype(np.float32)
        refuse_non_finite(np.isfinite(diagonal(csm)).all(axis=0), recording.channel_indices)
        share = (last - first) / frames
        yield share, csm, share * snapshots(recording, frame)


def padded_spectra(recording: Recording, stft: Stft, at_once: int = 1) -> Iterator[np.ndarray]:
    """`stft.analyse` of a recording, in blocks `(bins, channels, frames)`.

    The frames run over both ends, so every sample weighs the same. A block holds `at_once`
    frames, or more if memory allows.
    """
    at_once = max(at_once, BLOCK_VALUES // (recording.channels * stft.frame))
    starts = range(stft.hop - stft.frame, recording.length, stft.hop)
    return map(stft.forward, _frame_blocks(recording, starts, stft.frame, at_once))


def padded_covariance(
    recording: Recording,
    stft: Stft,
    bins: slice = slice(None),
    reference: int | None = None,
    double: bool = False,
) -> np.ndarray:
    """`Σ_t x xᴴ` `(bins, mics, mics)` over `padded_spectra`, for each sample recorded.

    With a `reference`, only that column `(bins, mics, 1)` is computed. Matrices that are to be
    inverted need `double` precision: from fewer frames than channels they are singular, and single
    precision's rounding would leave them indefinite.
    """
    count = len(range(stft.frame // 2 + 1)[bins])
    running = RunningCovariance(count, recording.channels, complex, column=reference)
    for spectra in padded_spectra(recording, stft, running.mean.shape[2]):
        running.add(spectra[bins].astype(complex) if double else spectra[bins])
    running.mean *= running.frames / recording.length
    return running.mean


def _frame_blocks(
    recording: Recording, starts: range, frame: int, at_once: int, fades: tuple[int, int] = (0, 0)
) -> Iterator[np.ndarray]:
    """The samples under the frames that begin at `starts`, `at_once` frames at a time.

    The recording is faded in and out over so many samples.
    """
    for first in range(0, len(starts), at_once):
        block = starts[first : first + at_once]
        samples = recording.read(block[0], block[-1] + frame)
        if any(fades):
            times = block[0] + np.arange(samples.shape[1]) + 1
            rise = np.minimum(
                times / (fades[0] + 1), (recording.length + 1 - times) / (fades[1] + 1)
            )
            samples = samples * np.sin(np.pi / 2 * rise.clip(0, 1)) ** 2
        yield samples


def _loud_ends(recording: Recording, frame: int) -> tuple[bool, bool]:
    """Whether the first and the last half frame each hold a large part of all the sound."""
    if recording.length < PROBES * frame:  # the cuts would be as large a part
        return False, False
    starts = np.linspace(0, recording.length - frame // 2, PROBES).astype(int)
    first, *others, last = (recording.read(s, s + frame // 2).var(axis=1).sum() for s in starts)
    least = np.mean(others) * max(LOUD_END * recording.length / (frame / 2), 3)
    return bool(first > least), bool(last > least)


def _starts_with_impulse(recording: Recording, frame: int) -> bool:
    """Whether the first frame's taper would lose much of the sound, as of an impulse response."""
    opening = recording.read(0, min(recording.length, OPENING_FRAMES * frame))
    first, whole = (part.var(axis=1).sum() for part in (opening[:, : frame // 2], opening))
    return bool(first * frame / 2 > IMPULSE_SHARE * whole * opening.shape[1])
