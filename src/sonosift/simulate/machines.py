"""Sources on a rotor or on a vehicle, with the Doppler shift and convective gain of monopoles."""

from collections.abc import Callable

import numpy as np
import scipy
from numpy.typing import ArrayLike

from sonosift.acoustics.geometry import as_positions, distances
from sonosift.acoustics.propagation import SPEED_OF_SOUND
from sonosift.dsp.recording import Recording
from sonosift.errors import InputError

OVERSAMPLING = 16  # then linear interpolation errs by less than -50 dB
PULSE = 0.05  # of a turn

Path = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from a position and times to positions


def rotor(
    signals: ArrayLike,
    positions: ArrayLike,
    mics: ArrayLike,
    rate: float,
    rpm: float | tuple[float, float],
    hub: ArrayLike,
    axis: ArrayLike = (0, 0, 1),
    tacho: bool = False,
) -> Recording:
    """Monopoles that turn, in free field: each is heard as `s(τ) / (r (1 - M_r))`.

    Parameters
    ----------
    signals : array_like, (sources, samples)
        Pressures at 1 m and at rest, in pascals. They repeat, so they also sound before time 0.
    positions : array_like, (sources, 3)
        Metres, at time 0.
    mics : array_like, (mics, 3)
    rate : float
        Hertz.
    rpm : float or (first, last)
        Anticlockwise about `axis` if positive. Two make an even run-up.
    hub, axis : array_like, (3,)
        A point on the axis, and its direction.
    tacho : bool
        Whether to add a last channel with one pulse a turn.

    Returns
    -------
    Recording
    """
    length, centre = np.shape(signals)[-1], as_positions(hub, "hub")[0]
    first, last = np.broadcast_to(rpm, 2) / 60
    unit = np.asarray(axis, float) / np.linalg.norm(np.asarray(axis, float))

    def turns(times: np.ndarray) -> np.ndarray:
        return first * times + (last - first) * times**2 * rate / (2 * length)

    def path(position: np.ndarray, times: np.ndarray) -> np.ndarray:
        angles = np.outer(2 * np.pi * turns(times), unit)
        return centre + scipy.spatial.transform.Rotation.from_rotvec(angles).apply(
            position - centre
        )

    samples = _heard(signals, positions, mics, rate, path)
    if tacho:
        samples = np.vstack([samples, np.abs(turns(np.arange(length) / rate)) % 1 > 1 - PULSE])
    return Recording(samples, rate)


def vehicle(
    signals: ArrayLike,
    positions: ArrayLike,
    mics: ArrayLike,
    rate: float,
    velocity: ArrayLike,
    acceleration: ArrayLike = (0, 0, 0),
) -> Recording:
    """Monopoles that travel together, in free field: each is heard as `s(τ) / (r (1 - M_r))`.

    Parameters
    ----------
    signals, positions, mics, rate
        As for `rotor`.
    velocity, acceleration : array_like, (3,)
        In m/s at time 0, and in m/s².

    Returns
    -------
    Recording
    """

    changes = np.array([velocity, acceleration], float)

    def path(position: np.ndarray, times: np.ndarray) -> np.ndarray:
        return position + np.column_stack([times, times**2 / 2]) @ changes

    return Recording(_heard(signals, positions, mics, rate, path), rate)


def _heard(
    signals: ArrayLike, positions: ArrayLike, mics: ArrayLike, rate: float, path: Path
) -> np.ndarray:
    audio = np.atleast_2d(np.asarray(signals, float))
    sources, receivers = as_positions(positions, "source positions"), as_positions(mics)
    if len(audio) != len(sources):
        raise InputError(f"there are {len(audio)} signals for {len(sources)} source positions")
    length = audio.shape[1]
    times, samples = np.arange(length) / rate, np.zeros((len(receivers), length))
    for signal, source in zip(audio, sources, strict=True):
        fine = scipy.signal.resample(signal, OVERSAMPLING * length)
        fine = np.append(fine, fine[0])
        lead = 10 * distances(source, receivers).max() / SPEED_OF_SOUND  # enough up to Mach 0.9
        made = np.arange(-int(lead * rate) - 2, length + 1) / rate
        for row, reach in zip(samples, distances(path(source, made), receivers).T, strict=True):
            arrivals = made + reach / SPEED_OF_SOUND
            if np.diff(arrivals).min() <= 0.1 / rate:
                raise InputError("a source comes too near the speed of sound; slow it down")
            at = np.interp(times, arrivals, made) * rate % length * OVERSAMPLING
            gains = np.interp(times, arrivals, 1 / (reach * np.gradient(arrivals, made)))
            row += gains * np.interp(at, np.arange(len(fine)), fine)
    return samples
