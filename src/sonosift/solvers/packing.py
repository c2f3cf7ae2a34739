"""Arrays in the layout of `lanes`: the last axis holds one value's lanes.

A complex value holds its real parts and then its imaginary parts, so only `unpack` and kernels can
read it. Lanes past the data are zero.
"""

from math import prod

import numpy as np
from numpy.typing import DTypeLike

from sonosift.compiled import kernel
from sonosift.solvers.lanes import CACHE_LINE

RUN = 512  # values that are read from one row at a time, so that the processor fetches ahead


def width_of(size: int, dtype: DTypeLike) -> int:
    """How many lanes a `WIDE` or `NARROW` value has."""
    return size // np.dtype(dtype).itemsize


def blank(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An unset array that starts on a cache line: a load across two lines takes twice as long."""
    raw = np.empty(prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % CACHE_LINE)


def pack(rows: np.ndarray, width: int, out: np.ndarray | None = None) -> np.ndarray:
    """`(n, length)` as `(n, blocks, width)`, so that a row's entries are the lanes."""
    count, length = rows.shape
    whole, over = divmod(length, width)
    packed = blank((count, whole + bool(over), width), rows.dtype) if out is None else out
    planes = _planes(packed)
    planes[:, whole:] = 0
    for plane in range(planes.shape[2]):
        part = rows.imag if plane else rows.real
        planes[:, :whole, plane] = part[:, : whole * width].reshape(count, whole, width)
        planes[:, whole:, plane, :over] = part[:, None, whole * width :]
    return packed


def unpack(packed: np.ndarray, length: int) -> np.ndarray:
    """The rows `(n, length)` that `pack` was given."""
    values = _planes(packed).swapaxes(-1, -2).copy().view(packed.dtype)
    return np.ascontiguousarray(values.reshape(len(packed), -1)[:, :length])


def interleave(values: np.ndarray, out: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """Write `scale · values` `(n, ...)` to `out` `(blocks, ..., width)`, an item to a lane.

    Returns the items' energies `(n,)`, as scaled.
    """
    rows = np.ascontiguousarray(values).reshape(len(values), -1)
    energies = np.zeros(len(rows))
    _interleave(rows, float(scale), _planes(out.reshape(len(out), -1, out.shape[-1])), energies)
    return energies


def _planes(packed: np.ndarray) -> np.ndarray:
    """The real view `(..., parts, width)`, with one part or two."""
    parts = 1 + np.iscomplexobj(packed)
    return packed.view(packed.real.dtype).reshape(*packed.shape[:-1], parts, packed.shape[-1])


@kernel
def _interleave(rows: np.ndarray, scale: float, planes: np.ndarray, energies: np.ndarray) -> None:
    blocks, length, parts, width = planes.shape
    runs = np.empty((width, RUN + 8, 2), planes.dtype)  # the spare values stagger its cache sets
    for block in range(blocks):
        for start in range(0, length, RUN):
            count = min(RUN, length - start)
            for lane in range(width):
                row, energy = block * width + lane, 0.0
                if row >= len(rows):
                    for j in range(count):
                        runs[lane, j, 0] = runs[lane, j, 1] = 0
                    continue
                values = rows[row, start:]
                for j in range(count):
                    real, imag = scale * values[j].real, scale * values[j].imag
                    runs[lane, j, 0], runs[lane, j, 1] = real, imag
                    energy += real * real + imag * imag
                energies[row] += energy
            out = planes[block, start:]
            for j in range(count):
                for part in range(parts):
                    for lane in range(width):
                        out[j, part, lane] = runs[lane, j, part]
