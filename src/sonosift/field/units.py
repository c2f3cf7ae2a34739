"""Positions that cannot be in metres."""

import numpy as np

from sonosift.acoustics.geometry import distances, spread_out
from sonosift.acoustics.propagation import SPEED_OF_SOUND
from sonosift.dsp import speech
from sonosift.dsp.clocks import offsets
from sonosift.dsp.recording import Recording
from sonosift.errors import InputError

# Metres. Wider arrays exist, for aircraft and infrasound, but their neighbours are closer.
WIDEST_PITCH, WIDEST_PITCHED_ARRAY = 1.5, 12.0
LARGEST_ARRAY = 3.0  # what the array is taken to be at most, to tell millimetres from centimetres
ON_A_MAP = 1e5  # from the origin: no array in a laboratory is 100 m from it
ASKED_MICS = 4
DEGREE = 111e3  # m of latitude
LEAST_FIELD = 5.0  # m of path: a shorter delay may be a room's echo
LEAST_CROSSING = 0.05  # of the time that sound takes across metres: five times that of centimetres


def check_units(
    positions: np.ndarray,
    name: str = "microphones",
    stretch: float = 1.0,
    recording: Recording | None = None,
    speed_of_sound: float = SPEED_OF_SOUND,
) -> None:
    """Refuse positions `(mics, 3)` that cannot be metres, naming the units that they may be.

    `stretch` is how many times longer the wavelengths are than those of audio in air. Positions on
    a map are in metres, and so are those whose `recording` has delays that only metres allow.
    """
    gaps = distances(positions, positions)
    aperture = gaps.max()
    if recording and _are_degrees(positions, aperture, recording, speed_of_sound):
        raise InputError(
            f"the {name}' positions seem to be degrees of latitude and longitude; convert them to "
            "metres, as in UTM"
        )
    pitch = np.median(np.where(gaps > 0, gaps, np.inf).min(axis=1))
    if not (pitch > stretch * WIDEST_PITCH and aperture > stretch * WIDEST_PITCHED_ARRAY):
        return
    if np.linalg.norm(positions, axis=1).min() > ON_A_MAP:
        return
    if recording and LEAST_CROSSING < _delay(recording, positions) * speed_of_sound / aperture < 2:
        return
    first, second = ("mm", "cm") if aperture / 100 > LARGEST_ARRAY else ("cm", "mm")
    raise InputError(
        f"the {name} would be {pitch:.3g} m apart and span {aperture:.4g} m, so the "
        f'positions are in millimetres or centimetres; read them with `units="{first}"` (or '
        f"{second}), or give `any_size=True` if they really are metres"
    )


def _are_degrees(
    positions: np.ndarray, aperture: float, recording: Recording, speed_of_sound: float
) -> bool:
    """Whether they huddle far from the origin, though sound takes long from one to another."""
    ground = positions[:, :2]
    span, farthest = np.hypot(*np.ptp(ground, axis=0)), np.abs(ground).max()
    if not (0 < span < farthest / 1000 and farthest <= 180):
        return False
    path = _delay(recording, positions) * speed_of_sound
    return bool(max(2 * aperture, LEAST_FIELD) < path < 2 * DEGREE * span)


def _delay(recording: Recording, positions: np.ndarray) -> float:
    """Seconds between the first and the last of a few microphones to hear the clearest source."""
    opening = speech.ROUND * speech.time_scale(recording.rate) * recording.rate
    found = offsets(recording.select(spread_out(positions, ASKED_MICS)).crop(0, round(opening)))
    return np.ptp(found.lags) / recording.rate if found.heard.all() else 0.0
