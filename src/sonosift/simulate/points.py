"""Point sources heard through exact fractional delays."""

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from sonosift.acoustics.geometry import as_positions
from sonosift.acoustics.propagation import Propagation, sum_paths
from sonosift.dsp.recording import Recording
from sonosift.errors import InputError

RING_OUT = 2048  # samples of padding for the tails of the interpolating sinc


def source_images(
    signals: ArrayLike,
    positions: ArrayLike,
    mics: ArrayLike,
    rate: float,
    propagation: Propagation | None = None,
) -> np.ndarray:
    """Each source at each microphone: `p(t) = s(t - r/c) / r`.

    The delay is band-limited interpolation over the whole signal.

    Parameters
    ----------
    signals : array_like, (sources, samples)
        Pressures at 1 m, in pascals.
    positions : array_like, (sources, 3)
    mics : array_like, (mics, 3)
        Metres.
    rate : float
        Hertz.
    propagation : Propagation, optional
        Another speed of sound, flow or image sources.

    Returns
    -------
    ndarray, (sources, mics, samples)
        Pascals.
    """
    audio = np.atleast_2d(np.asarray(signals, float))
    sources, receivers = as_positions(positions, "source positions"), as_positions(mics)
    if len(audio) != len(sources):
        raise InputError(f"there are {len(audio)} signals for {len(sources)} source positions")
    amplitudes, delays = (propagation or Propagation()).paths(sources, receivers)
    length = audio.shape[1]
    size = scipy.fft.next_fast_len(length + int(np.abs(delays).max() * rate) + RING_OUT, real=True)
    frequencies = np.fft.rfftfreq(size, 1 / rate)
    images = np.empty((len(sources), len(receivers), length))
    for k, spectrum in enumerate(scipy.fft.rfft(audio, size)):
        transfer = sum_paths(amplitudes[k, None], delays[k, None], frequencies)[:, 0]
        images[k] = scipy.fft.irfft(transfer.T * spectrum, size)[:, :length]
    return images


def with_noise(samples: np.ndarray, snr_db: float, seed: int = 0) -> np.ndarray:
    """Add white Gaussian noise.

    Parameters
    ----------
    samples : ndarray, (channels, samples)
    snr_db : float
        Against the mean power over all channels.
    seed : int

    Returns
    -------
    ndarray, (channels, samples)
    """
    deviation = np.sqrt(np.mean(samples**2)) * 10 ** (-snr_db / 20)
    return samples + deviation * np.random.default_rng(seed).standard_normal(samples.shape)


def free_field(
    signals: ArrayLike,
    positions: ArrayLike,
    mics: ArrayLike,
    rate: float,
    snr_db: float = np.inf,
    seed: int = 0,
    propagation: Propagation | None = None,
) -> Recording:
    """A recording of point sources, with white sensor noise.

    Parameters
    ----------
    signals, positions, mics, rate, propagation
        As for `source_images`.
    snr_db : float
        The mixture's mean power over the noise's.
    seed : int

    Returns
    -------
    Recording
        In pascals.
    """
    mixture = source_images(signals, positions, mics, rate, propagation).sum(axis=0)
    return Recording(with_noise(mixture, snr_db, seed), rate)
