"""Arrays that are one body, whose channels are known by the direction that sound comes from."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from sonosift.acoustics.propagation import SMALLEST, Propagation, sum_paths
from sonosift.acoustics.steering import Steering


@dataclass(frozen=True, eq=False)
class CompactArray(Steering):
    """Each path arrives at the array's `origin`, and reaches the channels through its `pattern`."""

    @property
    def is_directional(self) -> bool:
        return True

    @abstractmethod
    def pattern(
        self,
        directions: np.ndarray,
        frequencies: np.ndarray,
        ranges: np.ndarray | None = None,
        dtype: type = np.complex128,
    ) -> np.ndarray:
        """The channels over the pressure that the origin would have without the array.

        Parameters
        ----------
        directions : ndarray, (n, 3)
            Unit vectors towards the sources.
        frequencies : ndarray, (bins,)
            Hertz.
        ranges : ndarray, (n,), optional
            Metres; by default the waves are plane.
        dtype : type
            The precision that is needed.

        Returns
        -------
        ndarray, (bins or 1, mics, n)
        """

    def vectors(
        self, positions: np.ndarray, frequencies: np.ndarray, dtype: type = np.complex128
    ) -> np.ndarray:
        origin = self.origin
        amplitudes, delays = self.propagation.paths(positions, origin[None], self.layout.centre)
        directions, ranges = arrivals(self.propagation, positions, origin)
        total: np.ndarray = np.zeros((len(frequencies), len(self.mics), len(positions)), dtype)
        for path in range(delays.shape[1] if len(positions) else 0):
            pressure = sum_paths(amplitudes[:, [path]], delays[:, [path]], frequencies, dtype)
            reach = None if ranges is None else ranges[:, path]
            pattern = self.pattern(directions[:, path], frequencies, reach, dtype)
            if path:
                total += pattern * pressure.swapaxes(1, 2)
            else:
                np.multiply(pattern, pressure.swapaxes(1, 2), out=total)
        return total


def arrivals(
    propagation: Propagation, positions: np.ndarray, point: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """From where `(n, paths, 3)` and how far `(n, paths)` each source's paths reach `point`.

    Plane waves have no ranges.
    """
    images = positions[:, None]
    if propagation.far_field:
        return images, None
    if propagation.room:
        turns, shifts, _ = propagation.room.images
        images = np.einsum("ijk,nk->nij", turns, positions) + shifts
    ranges = np.linalg.norm(images - point, axis=2).clip(SMALLEST)
    return (images - point) / ranges[..., None], ranges
