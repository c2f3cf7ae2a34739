"""Known reflecting planes and their image sources."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sonosift.errors import InputError

MAX_IMAGES = 500


@dataclass(frozen=True)
class Room:
    """Known planes `n · x = d` that reflect sound.

    They are taken as unbounded, which is exact for a shoebox, and for any convex room at first
    order.

    Parameters
    ----------
    planes : sequence of (nx, ny, nz, d, coefficient)
        A normal that points into the room, the offset in metres, and the pressure reflection
        coefficient.
    order : int
        The most reflections in a row.
    """

    planes: Sequence[Sequence[float]]
    order: int = 1

    def __post_init__(self) -> None:
        try:
            rows = np.atleast_2d(np.array(self.planes, float))
        except ValueError:  # planes of unlike lengths
            rows = np.empty((0, 0))
        if rows.shape[1] != 5 or not np.isfinite(rows).all() or not rows[:, :3].any(axis=1).all():
            raise InputError("each plane is five numbers: normal nx, ny, nz, offset, coefficient")
        if np.abs(rows[:, 4]).max() > 1 or self.order < 0:
            raise InputError("reflection coefficients lie from -1 to 1, and the order from 0 up")
        rows[:, :4] /= np.linalg.norm(rows[:, :3], axis=1, keepdims=True)
        object.__setattr__(self, "planes", tuple(map(tuple, rows.tolist())))

    @classmethod
    def shoebox(
        cls, size: ArrayLike, reflection: ArrayLike, order: int = 1, corner: ArrayLike = (0, 0, 0)
    ) -> Self:
        """A rectangular room.

        Parameters
        ----------
        size : (3,)
            Metres.
        reflection : float or (6,)
            One coefficient, or those of low x, high x, low y, high y, floor and ceiling.
        order : int
            The most reflections in a row.
        corner : (3,)
            The corner with the lowest coordinates, in metres.

        Returns
        -------
        Room
        """
        low, extent = np.asarray(corner, float), np.asarray(size, float)
        if extent.shape != (3,) or low.shape != (3,) or not extent.min() > 0:
            raise InputError("a shoebox needs three positive lengths and a corner x, y, z")
        if np.size(reflection) not in (1, 6):
            raise InputError("give one reflection coefficient, or one for each of the six walls")
        normals = np.repeat(np.eye(3), 2, axis=0) * np.tile([1, -1], 3)[:, None]
        offsets = np.column_stack([low, -(low + extent)]).ravel()
        coefficients = np.broadcast_to(np.asarray(reflection, float), 6)
        return cls(np.column_stack([normals, offsets, coefficients]).tolist(), order)

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Whether each of `points` `(n, 3)` is in the room or on a wall.

        Parameters
        ----------
        points : ndarray, (n, 3)
            Metres.

        Returns
        -------
        ndarray of bool, (n,)
        """
        rows = np.array(self.planes)
        return np.all(points @ rows[:, :3].T >= rows[:, 3] - 1e-9, axis=-1)

    @cached_property
    def images(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Image `i` of a source at `x` is at `turns[i] @ x + shifts[i]`, scaled by `gains[i]`.

        Returns `turns` `(images, 3, 3)`, `shifts` `(images, 3)` and `gains`; the source is first.
        """
        mirrors = []
        for *normal, offset, coefficient in self.planes:
            mirror = np.eye(4)
            mirror[:3] -= 2 * np.outer(normal, [*normal, -offset])
            if coefficient:
                mirrors.append((mirror, coefficient))
        newest = [(np.eye(4), 1.0)]
        found = {tuple(np.eye(4).ravel()): newest[0]}
        for _ in range(self.order):
            known = len(found)
            for image, gain in newest:
                for mirror, coefficient in mirrors:
                    moved = mirror @ image
                    found.setdefault(tuple(moved.round(9).ravel()), (moved, gain * coefficient))
            newest = list(found.values())[known:]
            if len(found) > MAX_IMAGES:
                raise InputError(f"the room has over {MAX_IMAGES} image sources; lower its order")
        maps = np.array([image for image, _ in found.values()])
        return maps[:, :3, :3], maps[:, :3, 3], np.array([gain for _, gain in found.values()])
