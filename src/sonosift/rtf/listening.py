"""What the blind estimator and the enhancer first take from a recording."""

import numpy as np

from sonosift.dsp.covariance import covariance, loaded
from sonosift.dsp.excerpts import best_starts, joined_pieces
from sonosift.dsp.health import check_channels
from sonosift.dsp.recording import Recording
from sonosift.dsp.stft import Stft
from sonosift.errors import InputError
from sonosift.rtf.prior import described_frame

PIECE_SECONDS, PIECES = 3.0, 8  # spread over a long recording
EXCERPT_VALUES = 2**22  # samples times channels; a large array makes do with fewer pieces
PAUSE_SHARE = 0.15  # of the frames: even fluent speech rests so much
PAUSE_FRAME = 0.032  # seconds


def speech_stft(rate: float) -> Stft:
    """The transform whose bins are those of a model's descriptions."""
    return Stft(frame := described_frame(rate), frame // 4)


def working_channels(recording: Recording, reference: int) -> tuple[np.ndarray, list[str]]:
    """The channels that are neither dead nor copies, with the `reference`; and warnings."""
    health = check_channels(recording)
    if health.power.any() and not health.power[reference]:
        raise InputError(
            f"the reference, channel {reference + 1}, is silent; choose another reference (with a "
            "model, learn it again for that reference)"
        )
    return np.union1d(health.usable, [reference]), list(health.warnings)


def excerpt(recording: Recording) -> np.ndarray:
    """The samples `(channels, samples)` without an offset; of a long recording, loud pieces."""
    size = round(PIECE_SECONDS * recording.rate)
    count = int(np.clip(EXCERPT_VALUES // (size * recording.channels), 2, PIECES))
    if recording.length <= count * size:
        return joined_pieces(recording, [0], recording.length)
    starts = []
    for section in np.array_split(np.arange(0, recording.length - size + 1, size), count):
        surveyed = section[:: -(-len(section) // 16)]
        starts += best_starts(recording, surveyed, size, score=lambda piece: piece[0].var())
    return joined_pieces(recording, starts, size)


def noise_covariance(noise: Recording, stft: Stft) -> np.ndarray:
    """The mean `x xᴴ` `(bins, mics, mics)` of the whole frames of `noise`."""
    samples = excerpt(noise)
    short = samples.shape[1] < stft.frame
    spectra = stft.analyse(samples) if short else stft.forward(samples)
    matrices = covariance(spectra.astype(complex))
    matrices *= spectra.shape[2] * stft.hop / samples.shape[1] if short else 1
    # A second holds few frames, so each bin borrows from its neighbours.
    padded = np.concatenate([matrices[:1], matrices, matrices[-1:]])
    return loaded((padded[:-2] + 2 * matrices + padded[2:]) / 4, 1e-4)


def pauses(samples: np.ndarray, rate: float) -> Recording:
    """The quietest stretches of `samples`, joined: the noise alone, if the talker ever rests."""
    size = round(2 * PAUSE_FRAME * rate)
    pieces = samples[:, : max(samples.shape[1] // size, 1) * size]
    pieces = pieces.reshape(len(samples), max(samples.shape[1] // size, 1), -1)
    energy = np.sum(pieces**2, axis=(0, 2))
    heard = np.flatnonzero(energy) if energy.any() else np.arange(1)  # digital silence is no noise
    around = np.convolve(np.pad(energy, 1, "edge"), [1, 1, 1], "valid")[heard]
    quiet = np.sort(heard[np.argsort(around)[: int(np.ceil(PAUSE_SHARE * len(heard)))]])
    return Recording(pieces[:, quiet].reshape(len(samples), -1), rate)
