"""Reverberant shoebox rooms by the image method of pyroomacoustics (the extra `rooms`)."""

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from sonosift.acoustics.geometry import as_positions
from sonosift.acoustics.propagation import SPEED_OF_SOUND
from sonosift.acoustics.room import Room
from sonosift.errors import InputError, import_extra, require_choice


def room_responses(
    size: ArrayLike,
    t60: float,
    positions: ArrayLike,
    mics: ArrayLike,
    rate: int,
    corner: ArrayLike = (0, 0, 0),
    speed_of_sound: float = SPEED_OF_SOUND,
    formula: str = "sabine",
) -> np.ndarray:
    """Impulse responses in a box. The direct sound is `1/r`, `r/c` seconds late.

    Parameters
    ----------
    size : array_like, (3,)
        Metres.
    t60 : float
        Seconds. Responses last this long beyond the longest direct path.
    positions : array_like, (positions, 3)
    mics : array_like, (mics, 3)
        Metres.
    rate : int
        Hertz.
    corner : array_like, (3,)
        The box's lowest corner, in metres.
    speed_of_sound : float
        Metres a second.
    formula : str
        All walls absorb the share `a = 24 ln(10) V / (c S t60)` of the energy ("sabine"), or
        `1 - exp(-a)` ("eyring").

    Returns
    -------
    ndarray, (positions, mics, samples)

    References
    ----------
    Allen and Berkley, "Image method for efficiently simulating small-room acoustics", 1979.
    """
    pra = import_extra("pyroomacoustics", "rooms")
    sources, receivers = as_positions(positions, "source positions"), as_positions(mics)
    if not Room.shoebox(size, 1, corner=corner).contains(np.vstack([sources, receivers])).all():
        raise InputError("a source or microphone is outside the room; check its size and corner")
    sides, origin = np.asarray(size, float), np.asarray(corner, float)
    walls = pra.Material(_absorption(sides, t60, speed_of_sound, formula))
    # Images up to this order fill a sphere that sound takes t60 to cross.
    order = int(np.ceil(speed_of_sound * t60 * np.linalg.norm(1 / np.sort(sides)[:2])))
    latency = pra.constants.get("frac_delay_length") // 2
    length = int(rate * (t60 + np.linalg.norm(sides) / speed_of_sound))
    responses = np.zeros((len(sources), len(receivers), length))
    for source, rows in zip(sources, responses, strict=True):  # one at a time: images are large
        room = pra.ShoeBox(sides, rate, materials=walls, max_order=order)
        room.set_sound_speed(speed_of_sound)
        room.add_source(source - origin)
        room.add_microphone_array((receivers - origin).T)
        room.compute_rir()
        for row, (response,) in zip(rows, room.rir, strict=True):
            kept = response[latency : latency + length]
            row[: len(kept)] = kept
    return responses


def play_through(signals: ArrayLike, responses: ArrayLike) -> np.ndarray:
    """Convolve each signal with its impulse responses.

    Parameters
    ----------
    signals : array_like, (sources, samples)
    responses : array_like, (sources, mics, taps)

    Returns
    -------
    ndarray, (sources, mics, samples)
        Cut to the signals' length. Sum axis 0 for the mixture.
    """
    audio, filters = np.atleast_2d(np.asarray(signals, float)), np.asarray(responses, float)
    if filters.ndim != 3 or len(filters) != len(audio):
        raise InputError(
            f"{len(audio)} signals need responses ({len(audio)}, mics, taps), not {filters.shape}"
        )
    length = audio.shape[1]
    size = scipy.fft.next_fast_len(length + filters.shape[2], real=True)
    images = np.empty((*filters.shape[:2], length))
    for image, spectrum, rows in zip(images, scipy.fft.rfft(audio, size), filters, strict=True):
        image[:] = scipy.fft.irfft(scipy.fft.rfft(rows, size) * spectrum, size)[:, :length]
    return images


def _absorption(sides: np.ndarray, t60: float, speed_of_sound: float, formula: str) -> float:
    require_choice("formula", formula, ("sabine", "eyring"))
    if not 0 < t60 < np.inf:
        raise InputError(f"the reverberation time must be a positive number of seconds, not {t60}")
    shortest = 12 * np.log(10) / (speed_of_sound * np.sum(1 / sides))
    if formula == "eyring":
        return float(1 - np.exp(-shortest / t60))
    if t60 < shortest:
        raise InputError(
            f"by Sabine's formula this room rings for at least {shortest:.3f} s; give a longer "
            'time, a smaller room or formula="eyring"'
        )
    return float(shortest / t60)
