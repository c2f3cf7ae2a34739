"""The direction in which the user says that the talker is."""

from dataclasses import dataclass
from typing import Protocol, Self, TypeAlias, runtime_checkable

import numpy as np

from sonosift.acoustics.geometry import angles, unit_vectors
from sonosift.acoustics.steering import Steering
from sonosift.errors import InputError

SEATED = (10.0, 0.0, 20.0, 30.0)  # degrees of elevation at which talkers are, the likeliest first


@runtime_checkable
class Placed(Protocol):
    """A `Source` of a scene."""

    @property
    def place(self) -> np.ndarray: ...

    @property
    def far_field(self) -> bool: ...


Towards: TypeAlias = float | tuple[float, float] | Placed


@dataclass(frozen=True)
class Aim:
    """Degrees, as seen from the centre of the array. `elevation` may be unknown."""

    azimuth: float
    elevation: float | None = None

    @classmethod
    def of(cls, towards: Towards, steering: Steering) -> Self:
        """From an azimuth, an azimuth and an elevation, or a source."""
        if isinstance(towards, Placed):
            if np.isnan(towards.place).any():
                raise InputError("this source has no position; give `scene.rtf(index)` instead")
            return cls(*map(float, angles(direction_of(towards, steering))))
        degrees = np.ravel(towards)
        is_numbers = degrees.dtype.kind in "iuf" and len(degrees) in (1, 2)
        if not (is_numbers and np.all(np.abs(degrees) <= (360, 90)[: len(degrees)])):
            raise InputError(
                "`towards` must be an azimuth within ±360°, alone or with an elevation within ±90°"
            )
        return cls(*degrees.astype(float).tolist())

    @property
    def directions(self) -> np.ndarray:
        """The unit vectors `(n, 3)` that may be meant."""
        return unit_vectors(self.azimuth, SEATED if self.elevation is None else [self.elevation])

    def __str__(self) -> str:
        height = "" if self.elevation is None else f", elevation {self.elevation:z.0f}°"
        return f"azimuth {round(self.azimuth) % 360}°{height}"


def direction_of(source: Placed, steering: Steering) -> np.ndarray:
    """The unit vector `(3,)` from the centre of the array to `source`."""
    offset = source.place - (0 if source.far_field else steering.layout.centre)
    return offset / (np.linalg.norm(offset) or 1)
