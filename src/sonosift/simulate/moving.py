"""A source that moves."""

from collections.abc import Callable

import numpy as np
import soxr
from numpy.typing import ArrayLike

from sonosift.acoustics.geometry import as_positions
from sonosift.acoustics.propagation import SPEED_OF_SOUND, nearest_distance

OVERSAMPLING = 32  # then linear interpolation errs by less than -55 dB


def moving_image(
    signal: ArrayLike,
    path: Callable[[np.ndarray], np.ndarray],
    mics: ArrayLike,
    rate: float,
    speed_of_sound: float = SPEED_OF_SOUND,
) -> np.ndarray:
    """A moving source in free field: `s(τ) / r(τ)`, which arrives at `τ + r(τ)/c`.

    Parameters
    ----------
    signal : array_like, (samples,)
        The pressure at 1 m.
    path : callable
        From times `(n,)` in seconds to positions `(n, 3)` in metres; far slower than sound.
    mics : array_like, (mics, 3)
        Metres.
    rate : float
        Hertz.
    speed_of_sound : float
        Metres a second.

    Returns
    -------
    ndarray, (mics, samples)
    """
    audio = np.asarray(signal, float)
    fine, times = soxr.resample(audio, 1, OVERSAMPLING), np.arange(len(audio)) / rate
    positions, receivers, images = path(times), as_positions(mics), []
    for mic in receivers:
        reach = np.linalg.norm(positions - mic, axis=1).clip(nearest_distance(receivers))
        emitted = np.interp(times, times + reach / speed_of_sound, times, left=-1)
        values = np.interp(emitted * rate * OVERSAMPLING, np.arange(len(fine)), fine, left=0)
        images.append(values / np.interp(emitted, times, reach))
    return np.array(images)
