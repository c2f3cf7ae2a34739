"""How a region is laid flat on a picture. `viewer/projection.js` does the same in the browser.

A view has coordinates of its own, across and up. None is mirrored: each is what one sees from the
side that its title names.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from sonosift.acoustics.region import Directions, Region

EDGE_POINTS = 33  # along each side of a sector, which a lens may bend
BEHIND = 1e-3  # cosine with a camera's axis, below which it sees nothing


@dataclass(frozen=True, eq=False)
class View(ABC):
    """`frame` `(2, 2)` holds the picture's lower left and upper right corners.

    Two of the region's `axes` run across it. The third has its value in `through` `(axes,)`
    wherever a place must be named for a point of the picture.
    """

    title: str
    region: Region | Directions
    frame: np.ndarray
    axes: list[int]
    through: np.ndarray

    @abstractmethod
    def project(self, coordinates: np.ndarray) -> np.ndarray:
        """The view's `(n, 2)` for the region's `(n, axes)`; NaN where it cannot show them."""

    @abstractmethod
    def unproject(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `project`; NaN where a point shows nothing."""

    @property
    def size(self) -> np.ndarray:
        """Width and height."""
        return np.abs(self.frame[1] - self.frame[0])

    @property
    def depth(self) -> int | None:
        """The axis of a box that the view looks along."""
        return 3 - sum(self.axes) if self.region.free.sum() == 3 else None

    def fractions(self, coordinates: np.ndarray) -> np.ndarray:
        """Like `project`, from 0 at the lower left corner to 1 at the upper right."""
        return (self.project(coordinates) - self.frame[0]) / (self.frame[1] - self.frame[0])

    def shape(self, longest: int) -> tuple[int, int]:
        """Rows and columns of square pixels, so many along the longer side."""
        columns, rows = np.rint(longest * self.size / self.size.max()).clip(2).astype(int)
        return int(rows), int(columns)

    def lattice(self, rows: int, columns: int) -> np.ndarray:
        """The region's coordinates `(rows, columns, axes)` from corner to corner, going up."""
        (left, bottom), (right, top) = self.frame
        across, up = np.linspace(left, right, columns), np.linspace(bottom, top, rows)
        points = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
        return self.unproject(points).reshape(rows, columns, -1)

    def outline(self, box: Region | Directions) -> np.ndarray:
        """The border `(n, 2)` of a sector, with NaN where the line is broken."""
        low = np.where(box.free, box.low, self.region.low)[self.axes]
        high = np.where(box.free, box.high, self.region.high)[self.axes]
        corners = np.array([low, [high[0], low[1]], high, [low[0], high[1]], low])
        border = np.linspace(corners[:-1], corners[1:], EDGE_POINTS, axis=1).reshape(-1, 2)
        coordinates = np.tile(self.through, (len(border), 1))
        coordinates[:, self.axes] = border
        return self.line(coordinates)

    def line(self, coordinates: np.ndarray) -> np.ndarray:
        """`project`, with a row of NaN wherever the line would jump across the seam."""
        points = self.project(coordinates)
        if not isinstance(self.region, Directions):
            return points
        jumps = np.abs(np.diff(points[:, 0])) > self.size[0] / 2
        return np.insert(points, np.flatnonzero(jumps) + 1, np.nan, axis=0)

    def record(self) -> dict[str, Any]:
        """For the page's script."""
        return {
            "kind": type(self).__name__.lower(),
            "title": self.title,
            "frame": self.frame.tolist(),
            "axes": self.axes,
            "through": self.through.tolist(),
            "depth": self.depth,
        }


@dataclass(frozen=True, eq=False)
class Flat(View):
    """Two coordinates as they are. `mics` `(n, 2)` are those to draw."""

    mics: np.ndarray

    @property
    def labels(self) -> list[str]:
        unit = "°" if isinstance(self.region, Directions) else "m"
        return [f"{self.region.names[axis]} ({unit})" for axis in self.axes]

    def project(self, coordinates: np.ndarray) -> np.ndarray:
        points = coordinates[:, self.axes].astype(float)
        if isinstance(self.region, Directions):
            seam = self.frame[:, 0].mean() - 180
            points[:, 0] = (points[:, 0] - seam) % 360 + seam
        return points

    def unproject(self, points: np.ndarray) -> np.ndarray:
        coordinates = np.tile(self.through, (len(points), 1))
        coordinates[:, self.axes] = points
        return coordinates

    def record(self) -> dict[str, Any]:
        return super().record() | {"labels": self.labels, "mics": self.mics.tolist()}


@dataclass(frozen=True, eq=False)
class Dome(View):
    """Directions by their degrees from the last of `basis`, whose rows are right, up and ahead.

    It reaches out to `radius` degrees.
    """

    basis: np.ndarray
    radius: float

    def project(self, coordinates: np.ndarray) -> np.ndarray:
        right, up, ahead = self.basis @ self.region.positions(coordinates).T
        bearing, away = np.arctan2(up, right), np.degrees(np.arccos(ahead.clip(-1, 1)))
        away[away > self.radius + 1e-6] = np.nan
        return away[:, None] * np.column_stack([np.cos(bearing), np.sin(bearing)])

    def unproject(self, points: np.ndarray) -> np.ndarray:
        bearing, away = np.arctan2(points[:, 1], points[:, 0]), np.radians(np.hypot(*points.T))
        rays = [np.sin(away) * np.cos(bearing), np.sin(away) * np.sin(bearing), np.cos(away)]
        return self.region.coordinates(np.column_stack(rays) @ self.basis)

    def graticule(self) -> tuple[list[np.ndarray], list[tuple[float, float, str]]]:
        """Lines `(n, 2)` of equal azimuth and elevation, and the places and texts of labels."""
        step = 15 if self.radius <= 60 else 30
        is_polar = abs(self.basis[2, 2]) > 0.99
        around, up = np.arange(0, 360, 30 if is_polar else step), np.arange(step - 90, 90, step)
        turn, rise = np.linspace(0, 360, 181), np.linspace(-90, 90, 91)
        lines = [self.line(_pairs(azimuth, rise)) for azimuth in around]
        lines += [self.line(_pairs(turn, elevation)) for elevation in up]
        if is_polar:
            spokes = self.region.positions(_pairs(around, 0)) @ self.basis[:2].T
            spokes *= 1.11 * self.radius
            meridian, up = 105.0, up[np.abs(90 * self.basis[2, 2] - up) < self.radius - 1]
        else:
            spokes = self.project(_pairs(around, 0))
            meridian, up = step * round(self.through[0] / step), up[up != 0]
        places = np.vstack([spokes, self.project(_pairs(meridian, up))])
        texts = [f"{angle}°" for angle in around] + [f"el. {a}°".replace("-", "−") for a in up]
        labels = [
            (across, height, text)
            for (across, height), text in zip(places.tolist(), texts, strict=True)
            if np.isfinite(across)
        ]
        return [line for line in lines if np.isfinite(line).any()], labels

    def record(self) -> dict[str, Any]:
        lines, labels = self.graticule()
        drawn = [np.where(np.isfinite(ln), ln.round(2), np.array(None)).tolist() for ln in lines]
        own = {"basis": self.basis.tolist(), "radius": self.radius}
        return super().record() | own | {"lines": drawn, "labels": labels}


@dataclass(frozen=True, eq=False)
class Camera(View):
    """A pinhole at `origin`, whose `basis` has the rows right, up and ahead, and its `pixels`."""

    basis: np.ndarray
    origin: np.ndarray
    pixels: np.ndarray

    def project(self, coordinates: np.ndarray) -> np.ndarray:
        rays = (self.region.positions(coordinates) - self.origin) @ self.basis.T
        is_seen = rays[:, 2:] > BEHIND * np.linalg.norm(rays, axis=1, keepdims=True)
        return rays[:, :2] / np.where(is_seen, rays[:, 2:], np.nan)

    def unproject(self, points: np.ndarray) -> np.ndarray:
        rays = np.column_stack([points, np.ones(len(points))]) @ self.basis
        if isinstance(self.region, Directions):
            return self.region.coordinates(rays)
        axis = 3 - sum(self.axes)
        gap = self.through[axis] - self.origin[axis]
        reach = gap / np.where(gap * rays[:, axis] > 0, rays[:, axis], np.nan)
        return self.origin + reach[:, None] * rays

    def record(self) -> dict[str, Any]:
        return super().record() | {"basis": self.basis.tolist(), "origin": self.origin.tolist()}


def _pairs(azimuth: Any, elevation: Any) -> np.ndarray:
    return np.column_stack(np.broadcast_arrays(azimuth, elevation)).astype(float)
