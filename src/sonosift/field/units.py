"""Positions that cannot be in metres."""

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.errors import InputError

# Metres. Wider arrays exist, for aircraft and infrasound, but their neighbours are closer.
WIDEST_PITCH, WIDEST_PITCHED_ARRAY = 1.5, 12.0
LARGEST_ARRAY = 3.0  # what the array is taken to be at most, to tell millimetres from centimetres


def check_units(positions: np.ndarray, name: str = "microphones", stretch: float = 1.0) -> None:
    """Refuse positions `(mics, 3)` that cannot be metres, naming the units that they may be.

    `stretch` is how many times longer the wavelengths are than those of audio in air.
    """
    gaps = distances(positions, positions)
    aperture = gaps.max()
    pitch = np.median(np.where(gaps > 0, gaps, np.inf).min(axis=1))
    if pitch > stretch * WIDEST_PITCH and aperture > stretch * WIDEST_PITCHED_ARRAY:
        first, second = ("mm", "cm") if aperture / 100 > LARGEST_ARRAY else ("cm", "mm")
        raise InputError(
            f"the {name} would be {pitch:.3g} m apart and span {aperture:.4g} m, so the "
            f'positions are in millimetres or centimetres; read them with `units="{first}"` (or '
            f"{second}), or give `any_size=True` if they really are metres"
        )
