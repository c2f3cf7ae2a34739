"""What `--mics` names: a table of positions, a file with a channel map, or a preset."""

from pathlib import Path

import numpy as np

from sonosift.acoustics.boards import Board
from sonosift.acoustics.presets import looks_like_preset, named_board
from sonosift.errors import InputError
from sonosift.io import odas
from sonosift.io.positions import read_positions
from sonosift.io.reading import split_variable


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


def names_preset(spec: object, folder: Path = Path()) -> bool:
    """Whether `spec` was meant for a preset. A file of that name in `folder` comes first."""
    return (
        isinstance(spec, str)
        and looks_like_preset(spec)
        and not split_variable(folder / spec)[0].is_file()
    )
