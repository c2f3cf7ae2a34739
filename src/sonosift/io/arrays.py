"""What names an array: positions, a file with a channel map, a preset; or responses."""

from pathlib import Path
from typing import Any

import numpy as np

from sonosift.acoustics.boards import Board
from sonosift.acoustics.geometry import as_positions
from sonosift.acoustics.presets import looks_like_preset, named_board
from sonosift.acoustics.steering import Steering
from sonosift.errors import InputError
from sonosift.io import odas
from sonosift.io.options import Reading
from sonosift.io.positions import read_positions
from sonosift.io.reading import split_variable
from sonosift.io.steering_file import read_steering


def read_array(path: str | Path, units: str | None = None) -> np.ndarray | Board:
    """Read an array, with its channel map if it has one.

    Parameters
    ----------
    path
        A file for `read_positions`, an ODAS `.cfg` file or, if there is no such file, a preset.
    units
        As for `read_positions`.

    Returns
    -------
    numpy.ndarray or Board
        What `decompose` takes as `mics`.
    """
    if names_preset(path):
        board = named_board(str(path))
        if units not in (None, "m"):
            raise InputError(f"the preset {board.name} is in m, not {units}; leave out `units`")
        return board
    if Path(path).suffix.lower() == odas.SUFFIX:
        return odas.read_odas(Path(path), units)
    return read_positions(path, units)


def named_array(mics: Any, steering: Any, reading: Reading) -> Any:
    """The array that a run's options give, with their files read.

    Measured responses replace `mics`, which then say only where the array stood.
    """
    units, places = reading.units, reading.steering_positions
    if isinstance(mics, str | Path):
        mics = read_array(mics, units)
    elif units not in (None, "m") and not places:
        raise InputError("`units` is for the file of `mics`; give that too")
    if isinstance(steering, str | Path):
        is_placed = not (mics is None or isinstance(mics, Board | Steering))
        centre = np.asarray(as_positions(mics)).mean(axis=0) if is_placed else None
        steering = read_steering(steering, places, units=units, centre=centre)
    elif places:
        raise InputError("`steering_positions` is for the file of `steering`; give that too")
    if steering is None:
        return mics
    return Board("the measured array", steering, range(len(steering.mics)), len(steering.mics))


def names_preset(spec: object, folder: Path = Path()) -> bool:
    """Whether `spec` was meant for a preset. A file of that name in `folder` comes first."""
    return (
        isinstance(spec, str)
        and looks_like_preset(spec)
        and not split_variable(folder / spec)[0].is_file()
    )
