"""Positions and directions."""

import numpy as np
from numpy.typing import ArrayLike

from sonosift.errors import InputError


def as_positions(positions: ArrayLike, name: str = "positions") -> np.ndarray:
    """Finite positions `(n, 3)` in metres, from `(n, 3)`, `(n, 2)` (at z = 0) or one point."""
    try:
        points = np.atleast_2d(np.asarray(positions, float))
    except (TypeError, ValueError) as error:
        raise InputError(f"the {name} must be numbers shaped (n, 3)") from error
    if points.ndim != 2 or points.shape[1] not in (2, 3) or not len(points):
        raise InputError(f"the {name} must be shaped (n, 3), not {points.shape}")
    if not np.isfinite(points).all():
        raise InputError(f"the {name} hold values that are not finite")
    return np.pad(points, ((0, 0), (0, 3 - points.shape[1])))


def distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Metres `(..., m)` from each of `points` `(..., 3)` to each of `others` `(m, 3)`."""
    squares = (points[..., 0, None] - others[:, 0]) ** 2
    squares += (points[..., 1, None] - others[:, 1]) ** 2
    squares += (points[..., 2, None] - others[:, 2]) ** 2
    return np.sqrt(squares)


def unit_vectors(azimuth: ArrayLike, elevation: ArrayLike) -> np.ndarray:
    """Directions `(..., 3)` from degrees: azimuth from +x to +y, elevation from the x-y plane."""
    around, up = np.broadcast_arrays(np.radians(azimuth), np.radians(elevation))
    return np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], -1)


def angles(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Azimuth (0 to 360) and elevation in degrees of `vectors` `(..., 3)`."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))


def sphere_directions(count: int, axis: np.ndarray) -> np.ndarray:
    """Unit vectors `(count, 3)` spread evenly, and in even steps of their cosine with `axis`."""
    index = np.arange(count)
    elevation = np.degrees(np.arcsin((2 * index + 1) / max(count, 1) - 1))
    frame = np.linalg.svd(axis[None])[2][::-1]
    return unit_vectors(180 * (3 - np.sqrt(5)) * index, elevation) @ frame


def spread_out(points: np.ndarray, count: int, first: int = 0) -> np.ndarray:
    """The rows of at most `count` of `points` `(n, 3)`: `first`, then always the farthest one."""
    rows = [first]
    while len(rows) < min(count, len(points)):
        gaps = distances(points, points[rows]).min(axis=1)
        gaps[rows] = -1
        rows.append(int(gaps.argmax()))
    return np.array(rows)
