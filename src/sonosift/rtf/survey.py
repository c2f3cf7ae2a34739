"""What the blind estimator and the enhancer first take from a recording."""

import numpy as np

from sonosift.dsp import cacgmm, speech
from sonosift.dsp.covariance import covariance, loaded, with_neighbours
from sonosift.dsp.excerpts import best_starts, joined_pieces
from sonosift.dsp.health import check_channels
from sonosift.dsp.recording import Recording
from sonosift.dsp.stft import Stft
from sonosift.rtf import early_transfer
from sonosift.rtf.inputs import silent_reference

HELD_VALUES = 2**22  # samples times channels analysed at once, which bounds the memory
PIECES, SURVEYED = 8, 16  # pieces of an excerpt and candidates for each, which bound the time
NOISE_LOADING = 1e-4  # of the mean power: a noise sample with few frames stays invertible
PRIOR_COUNTS = (6.0, 4.0)  # frames: keep the talker's and the noise's class from swapping


def speech_stft(rate: float) -> Stft:
    """The transform whose bins are those of a model's early transfer functions."""
    frame = early_transfer.frame_at(rate)
    return Stft(frame, frame // 4)


def working_channels(recording: Recording, reference: int) -> tuple[np.ndarray, list[str]]:
    """The channels that are neither dead nor copies, with the `reference`; and warnings."""
    health = check_channels(recording)
    if health.power.any() and not health.power[reference]:
        raise silent_reference(recording, reference)
    return np.union1d(health.usable, [reference]), list(health.warnings)


def some_of(channels: np.ndarray, count: int, reference: int) -> np.ndarray:
    """At most `count` of `channels`, evenly by their numbers and in order, with the `reference`."""
    chosen = channels[np.linspace(0, len(channels) - 1, min(count, len(channels))).astype(int)]
    chosen[np.abs(chosen - reference).argmin()] = reference
    return np.sort(chosen)


def excerpt(recording: Recording) -> np.ndarray:
    """The samples `(channels, samples)` without an offset; of a long recording, loud pieces.

    The pieces come one from each of some equal sections, so that one bang cannot take them all.
    """
    size = round(speech.SENTENCE * recording.rate)
    count = int(np.clip(HELD_VALUES // (size * recording.channels), 2, PIECES))
    if recording.length <= count * size:
        return joined_pieces(recording, [0], recording.length)
    starts = []
    for section in np.array_split(np.arange(0, recording.length - size + 1, size), count):
        candidates = section[:: int(np.ceil(len(section) / SURVEYED))]
        starts += best_starts(recording, candidates, size, score=lambda piece: piece[0].var())
    return joined_pieces(recording, starts, size)


def noise_covariance(noise: Recording, stft: Stft) -> np.ndarray:
    """The mean `x xᴴ` `(bins, mics, mics)` of the whole frames of `noise`."""
    samples = excerpt(noise)
    if samples.shape[1] >= stft.frame:
        matrices = covariance(stft.forward(samples).astype(complex))
    else:  # padded frames, with the power that whole ones would have
        spectra = stft.analyse(samples).astype(complex)
        matrices = covariance(spectra) * (spectra.shape[2] * stft.hop / samples.shape[1])
    # A second holds few frames, so each bin borrows from its neighbours.
    return loaded(with_neighbours(matrices, 1 / 4), NOISE_LOADING)


def pauses(samples: np.ndarray, rate: float) -> Recording:
    """The quietest frames of `samples`, joined: the noise alone, if the talker ever rests."""
    size = min(round(speech.FRAME * rate), samples.shape[1])
    count = samples.shape[1] // size
    frames = samples[:, : count * size].reshape(len(samples), count, size)
    energy = np.sum(frames**2, axis=(0, 2))
    # Digital silence is a mute, and tells nothing of the noise.
    unmuted = np.flatnonzero(energy) if energy.any() else np.arange(1)
    with_both_sides = np.convolve(np.pad(energy, 1, "edge"), [1, 1, 1], "valid")
    by_energy = unmuted[np.argsort(with_both_sides[unmuted])]
    quietest = np.sort(by_energy[: int(np.ceil(speech.PAUSE_SHARE * len(unmuted)))])
    return Recording(frames[:, quietest].reshape(len(samples), -1), rate)


def talker_posterior(
    directions: np.ndarray, talker: np.ndarray, noise: np.ndarray, rounds: int
) -> np.ndarray:
    """The cACGMM's probability `(bins, frames)` that the talker dominates a point of `speech_stft`.

    `talker` and `noise` are the shapes `(bins, mics, mics)` that the two classes start from.
    """
    shared_bins = round(speech.COMODULATION_BAND * early_transfer.DURATION)
    return cacgmm.posteriors(directions, [talker, noise], rounds, PRIOR_COUNTS, shared_bins)[0]
