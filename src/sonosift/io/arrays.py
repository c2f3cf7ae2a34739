"""What `--mics` names."""

from pathlib import Path

import numpy as np

from sonosift.acoustics.boards import Board
from sonosift.io.positions import read_positions


def read_array(path: str | Path, units: str | None = None) -> np.ndarray | Board:
    return read_positions(path, units)
