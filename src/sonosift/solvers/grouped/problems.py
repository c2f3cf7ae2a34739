"""One call's arrays, as the separate problems that its grouping of bins and frames makes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sonosift.errors import InputError
from sonosift.parallel import map_slices
from sonosift.solvers.grouped.model import BLOCK_VALUES, Model, adjoint

Part = tuple[slice, slice]  # a problem's bins and frames


@dataclass(frozen=True, eq=False)
class Problems:
    """`atoms / size` `(bins, mics, n)`, `data` `(bins, mics, frames)` and `noise` `(bins,)`.

    Both the scaled atoms and the data are near 1, which keeps single precision in range.
    """

    atoms: np.ndarray
    size: float
    labels: np.ndarray
    data: np.ndarray
    noise: np.ndarray
    across_bins: bool
    across_frames: bool

    @cached_property
    def parts(self) -> list[Part]:
        bins, _, frames = self.data.shape
        return [
            (rows, columns)
            for rows in _slices(bins, self.across_bins)
            for columns in _slices(frames, self.across_frames)
        ]

    @property
    def frames(self) -> int:
        """Of each problem."""
        return self.data.shape[2] if self.across_frames else 1

    @property
    def single(self) -> np.dtype:
        return np.dtype(np.complex64 if self.data.dtype.kind == "c" else np.float32)

    def thin(self, part: Part) -> np.ndarray:
        """A problem's data with at most as many columns as rows, and the same `Y Yᴴ`."""
        return np.ascontiguousarray(self._thin[part[0], :, part[1]])

    def model(self, part: Part) -> Model:
        """A problem, with its scaled atoms in single precision."""
        return Model(self._scaled[part[0]], self.labels, self.thin(part), self.frames)

    @cached_property
    def _thin(self) -> np.ndarray:
        if self.frames <= self.data.shape[1]:
            return self.data

        def factor(bins: slice) -> np.ndarray:
            return adjoint(np.asarray(np.linalg.qr(adjoint(self.data[bins]), "r")))

        return np.concatenate(map_slices(factor, len(self.data), _block(self.data)))

    @cached_property
    def _scaled(self) -> np.ndarray:
        scaled = np.empty(self.atoms.shape, self.single)

        def convert(bins: slice) -> float:
            with np.errstate(invalid="ignore", over="ignore"):
                np.multiply(self.atoms[bins], 1 / self.size, out=scaled[bins], casting="unsafe")
            return float(np.vdot(scaled[bins], scaled[bins]).real)

        require_finite(np.array(map_slices(convert, len(scaled), _block(scaled))))
        return scaled


def require_finite(energies: np.ndarray) -> None:
    """Refuse a dictionary by the energies of its scaled parts."""
    if not np.all(energies <= np.finfo(np.float32).max):
        raise InputError("the dictionary must be finite; remove the NaN or infinite values")


def _slices(count: int, together: bool) -> list[slice]:
    return [slice(None)] if together else [slice(n, n + 1) for n in range(count)]


def _block(matrices: np.ndarray) -> int:
    return max(BLOCK_VALUES // matrices[0].size, 1)
