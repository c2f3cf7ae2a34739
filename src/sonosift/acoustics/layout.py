"""The shape of an array: a line, a plane or a solid."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sonosift.acoustics.geometry import distances

FLAT = 2e-3  # of its width: a thinner array is a line or a plane whose positions were rounded
NOMINAL_SIZE = 0.01  # metres that coincident capsules count as apart


@dataclass(frozen=True, eq=False)
class Layout:
    """The shape of microphones `(mics, 3)`."""

    mics: np.ndarray

    @classmethod
    def of_point(cls, point: np.ndarray, is_flat: bool = False) -> Self:
        """A nominal one for coincident capsules: a tetrahedron, or a level square if `is_flat`."""
        corners = np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]) * (1, 1, not is_flat)
        return cls(point + corners * NOMINAL_SIZE / np.sqrt(8))

    @cached_property
    def centre(self) -> np.ndarray:
        return self.mics.mean(axis=0)

    @cached_property
    def aperture(self) -> float:
        """The largest distance between two microphones, in metres."""
        return float(distances(self.mics, self.mics).max())

    @cached_property
    def axes(self) -> np.ndarray:
        """Unit vectors `(n, 3)` that span the array: one for a line, two for a plane."""
        _, widths, axes = np.linalg.svd(self.mics - self.centre, full_matrices=False)
        return axes[widths > FLAT * widths[0]]

    @property
    def dimensions(self) -> int:
        """1 for a line, 2 for a plane, 3 for a solid array."""
        return len(self.axes)

    @cached_property
    def front(self) -> np.ndarray:
        """The side taken where nothing else tells: above a plane, to the right of a line."""
        if self.dimensions == 2:
            normal = np.cross(*self.axes)
            return normal * np.sign(normal[np.abs(normal).argmax()])
        along = self.axes[0] * np.sign(self.axes[0, np.abs(self.axes[0]).argmax()])
        side = np.cross(along, (0, 0, 1)) if abs(along[2]) < 0.99 else np.cross((0, 1, 0), along)
        return side / np.linalg.norm(side)

    def mirrored(self, positions: np.ndarray, far_field: bool) -> np.ndarray:
        """The `positions` `(n, 3)` on the other side of a line or plane."""
        return 2 * self._projected(positions, far_field) - positions

    def in_front(self, positions: np.ndarray, far_field: bool) -> np.ndarray:
        """The `positions` `(n, 3)`, turned about a line or mirrored in a plane to its `front`."""
        feet = self._projected(positions, far_field)
        return feet + np.linalg.norm(positions - feet, axis=1, keepdims=True) * self.front

    def _projected(self, positions: np.ndarray, far_field: bool) -> np.ndarray:
        origin = np.zeros(3) if far_field else self.centre
        return origin + (positions - origin) @ self.axes.T @ self.axes
