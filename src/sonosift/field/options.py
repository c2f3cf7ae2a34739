"""The options of a decomposition."""

from collections.abc import Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from sonosift.acoustics.region import Directions, Region
from sonosift.acoustics.room import Room


@dataclass(frozen=True, eq=False)
class Options:
    """See `decompose`."""

    region: Region | Directions | str | None = None
    band: tuple[float, float] | None = None
    sources: int | None = None
    speed_of_sound: float | None = None
    temperature: float | None = None
    mach: ArrayLike | None = None
    calibration: ArrayLike | None = None
    exclude: Sequence[int] = ()
    room: Room | None = None
    multipoles: int = 0
    any_size: bool = False
