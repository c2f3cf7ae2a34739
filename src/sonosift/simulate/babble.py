"""Many voices from all directions at once."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sonosift.acoustics.geometry import as_positions, distances
from sonosift.acoustics.propagation import SPEED_OF_SOUND
from sonosift.simulate.rooms import play_through

TALKERS = 8  # in each independent babble: enough to fill one another's pauses


def diffuse_babble(
    voices: Sequence[np.ndarray] | np.ndarray,
    mics: ArrayLike,
    length: int,
    rate: float,
    seed: int = 0,
    speed_of_sound: float = SPEED_OF_SOUND,
) -> np.ndarray:
    """Babble with a diffuse field's coherence `sin(kd) / kd`.

    Independent babbles are mixed at each frequency by the square root of that coherence matrix.

    Parameters
    ----------
    voices : sequence of ndarray, (samples,)
        They are looped from random starts.
    mics : array_like, (mics, 3)
        Metres.
    length : int
        Samples.
    rate : float
        Hertz.
    seed : int
    speed_of_sound : float
        Metres a second.

    Returns
    -------
    ndarray, (mics, length)
        Of unit power.

    References
    ----------
    Habets, Cohen and Gannot, "Generating nonstationary multisensor signals under a spatial
    coherence constraint", 2008.
    """
    positions = as_positions(mics)
    rng = np.random.default_rng(seed)
    babbles = np.zeros((len(positions), length))
    for babble in babbles:
        for talker in range(TALKERS):
            voice = voices[talker % len(voices)]
            start = rng.integers(len(voice))
            babble += np.take(voice, np.arange(start, start + length), mode="wrap") / voice.std()
    spectra = np.fft.rfft(babbles).T
    half_cycles = 2 * np.fft.rfftfreq(length, 1 / rate) / speed_of_sound
    powers, vectors = np.linalg.eigh(
        np.sinc(half_cycles[:, None, None] * distances(positions, positions))
    )
    root = vectors * np.sqrt(powers.clip(0))[:, None] @ vectors.swapaxes(1, 2)
    mixed = np.fft.irfft(np.einsum("kij,kj->ik", root, spectra), length)
    return mixed / mixed.std()


def talker_in_noise(
    signals: np.ndarray,
    responses: np.ndarray,
    crowd: Sequence[np.ndarray] | np.ndarray,
    mics: ArrayLike,
    rate: float,
    seed: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """A talker's image, and noise as loud: half an interfering talker, half diffuse babble.

    Parameters
    ----------
    signals : ndarray, (2, samples)
    responses : ndarray, (2, mics, taps)
        The talker's, then the interferer's.
    crowd, mics, rate, seed
        For `diffuse_babble`.

    Returns
    -------
    talker, noise : ndarray, (mics, samples)
    """
    talker, interferer = play_through(signals, responses)
    noise = interferer / interferer.std() + diffuse_babble(
        crowd, mics, interferer.shape[1], rate, seed
    )
    return talker, noise * (talker.std() / noise.std())
