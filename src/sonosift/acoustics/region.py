"""Where to look for sources: a box of positions, or far-field directions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from sonosift.acoustics.geometry import angles, unit_vectors
from sonosift.errors import InputError
from sonosift.limits import MAX_GRID_POINTS

Axis = float | Sequence[float]

ROUNDING = 1e-9  # of a box's size: a point that lies no further out is on its edge


class Box:
    """Axes that are each one number, `(low, high)` or `(low, high, step)`, ends included."""

    names: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        for name in self.names:
            object.__setattr__(self, name, _checked_axis(name, getattr(self, name)))
        self._counts(np.inf)

    def __str__(self) -> str:
        """The text that `parse` reads."""
        return ",".join(
            f"{name}=" + ":".join(f"{value:.12g}" for value in axis)
            for name, axis in zip(self.names, self._axes, strict=True)
        )

    @classmethod
    def parse(cls, spec: str) -> Self:
        """Read `x=LO:HI[:STEP],y=...`; one number fixes a coordinate.

        Parameters
        ----------
        spec : str

        Returns
        -------
        Region or Directions
        """
        axes: dict[str, list[float]] = {}
        for part in spec.lower().split(","):
            name, _, numbers = (word.strip() for word in part.partition("="))
            try:
                if name not in cls.names or name in axes:
                    raise ValueError(name)
                axes[name] = [float(number) for number in numbers.split(":")]
            except ValueError:
                form = ",".join(f"{name}=LO:HI[:STEP]" for name in cls.names)
                raise InputError(f"cannot read {part!r} in {spec!r}; write {form}") from None
        return cls(**axes)

    @property
    def _axes(self) -> list[np.ndarray]:
        return [np.atleast_1d(getattr(self, name)) for name in self.names]

    @cached_property
    def low(self) -> np.ndarray:
        """The lowest corner `(axes,)`."""
        return _frozen([axis[0] for axis in self._axes])

    @cached_property
    def high(self) -> np.ndarray:
        """The highest corner `(axes,)`."""
        return _frozen([axis[:2][-1] for axis in self._axes])

    @property
    def free(self) -> np.ndarray:
        """Which axes span a range."""
        return self.high > self.low

    @cached_property
    def size(self) -> float:
        """The longest side; for a point, its largest coordinate."""
        return float((self.high - self.low).max() or np.abs(self.low).max() or 1)

    @property
    def steps(self) -> np.ndarray:
        """Each axis's step; NaN where none was given."""
        return np.array([axis[2] if len(axis) == 3 else np.nan for axis in self._axes])

    def ticks(self, step: float | np.ndarray) -> list[np.ndarray]:
        """The grid's coordinates on each axis; about `step` apart where the axis has no step.

        Parameters
        ----------
        step : float or ndarray, (axes,)
            Metres, or degrees for directions.

        Returns
        -------
        list of ndarray
        """
        counts = self._counts(step)
        ends = np.where(np.isnan(self.steps), self.high, self.low + (counts - 1) * self.steps)
        return [np.linspace(*span) for span in zip(self.low, ends, counts, strict=True)]

    def grid(self, step: float | np.ndarray) -> np.ndarray:
        """The grid's coordinates `(points, axes)`, with the last axis running fastest.

        Parameters
        ----------
        step : float or ndarray, (axes,)
            Metres, or degrees for directions.

        Returns
        -------
        ndarray, (points, axes)
        """
        return mesh(self.ticks(step))

    def contains(self, coordinates: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """Whether `coordinates` `(..., axes)` lie in the box, widened by `margin`.

        Parameters
        ----------
        coordinates : ndarray, (..., axes)
            Metres, or degrees for directions.
        margin : float
            In the same unit.

        Returns
        -------
        ndarray of bool, (...)
        """
        margin += ROUNDING * self.size
        return np.all((coordinates >= self.low - margin) & (coordinates <= self.high + margin), -1)

    def positions(self, coordinates: np.ndarray) -> np.ndarray:
        """What a `Steering` takes, `(..., 3)`: metres, or unit vectors for directions.

        Parameters
        ----------
        coordinates : ndarray, (..., axes)
            Metres, or degrees for directions.

        Returns
        -------
        ndarray, (..., 3)
        """
        return coordinates

    def coordinates(self, positions: np.ndarray) -> np.ndarray:
        """The inverse of `positions`.

        Parameters
        ----------
        positions : ndarray, (..., 3)
            Metres, or unit vectors for directions.

        Returns
        -------
        ndarray, (..., axes)
        """
        return positions

    def label(self, coordinates: np.ndarray) -> str:
        """One point, for a message.

        Parameters
        ----------
        coordinates : ndarray, (axes,)

        Returns
        -------
        str
        """
        pairs = zip(self.names, coordinates, strict=True)
        digits = max(2, _decimals(self.size))
        return ", ".join(f"{name}={value:z.{digits}f}" for name, value in pairs)

    @classmethod
    def between(cls, low: np.ndarray, high: np.ndarray) -> Self:
        """The box with these corners, its ranges widened to round numbers.

        Parameters
        ----------
        low, high : ndarray, (axes,)

        Returns
        -------
        Region or Directions
        """
        digits = _decimals((high - low).max() or 1)
        lows = (np.floor(low * 10.0**digits + 1e-6) / 10.0**digits).round(digits)
        highs = (np.ceil(high * 10.0**digits - 1e-6) / 10.0**digits).round(digits)
        fixed = low.round(digits + 6)
        return cls(
            *((lows[n], highs[n]) if high[n] > low[n] else fixed[n] for n in range(len(low)))
        )

    def widened(self, coordinates: np.ndarray) -> Self:
        """The box, grown with a margin of a tenth to hold `coordinates` `(n, axes)`.

        Parameters
        ----------
        coordinates : ndarray, (n, axes)

        Returns
        -------
        Region or Directions
        """
        beyond = coordinates[~self.contains(coordinates, 1e-6 * self.size)]
        if not len(beyond):
            return self
        margin = (self.high - self.low) / 10
        low = np.minimum(self.low, beyond.min(axis=0) - margin)
        high = np.maximum(self.high, beyond.max(axis=0) + margin)
        return self.between(low, high)

    def _counts(self, step: float | np.ndarray) -> np.ndarray:
        extent = self.high - self.low
        given = np.floor(extent / self.steps + 1e-6)
        counts = 1 + np.where(np.isnan(given), np.ceil(extent / step - 1e-6).clip(0), given)
        if counts.prod() > MAX_GRID_POINTS:
            raise InputError(
                f"the region {self} has {counts.prod():.3g} grid points, too many for memory "
                f"(the limit is {MAX_GRID_POINTS:,}); use larger steps, or leave them out"
            )
        return counts.astype(int)


@dataclass(frozen=True)
class Region(Box):
    """Where to look for sources: a point, line, rectangle or box.

    Parameters
    ----------
    x, y, z : float, (low, high) or (low, high, step)
        Metres, ends included. One number fixes the coordinate, and one left out is 0. Only the
        grid methods use a step.
    """

    names = ("x", "y", "z")
    x: Axis = 0.0
    y: Axis = 0.0
    z: Axis = 0.0


@dataclass(frozen=True)
class Directions(Box):
    """Where to look for sources in the far field.

    Parameters
    ----------
    azimuth, elevation : float, (low, high) or (low, high, step)
        Degrees from +x towards +y, and from the x-y plane. The default is the whole sphere.
    """

    names = ("azimuth", "elevation")
    azimuth: Axis = (0.0, 360.0)
    elevation: Axis = (-90.0, 90.0)

    def positions(self, coordinates: np.ndarray) -> np.ndarray:
        return unit_vectors(coordinates[..., 0], coordinates[..., 1])

    def coordinates(self, positions: np.ndarray) -> np.ndarray:
        """Azimuths are taken within half a turn of the region's middle.

        Parameters
        ----------
        positions : ndarray, (..., 3)
            Unit vectors.

        Returns
        -------
        ndarray, (..., 2)
            Azimuth and elevation in degrees.
        """
        azimuth, elevation = angles(positions)
        opposite = (self.low[0] + self.high[0]) / 2 - 180
        return np.stack([(azimuth - opposite) % 360 + opposite, elevation], axis=-1)


def mesh(ticks: list[np.ndarray]) -> np.ndarray:
    """Every combination `(points, axes)` of `ticks`, with the last axis running fastest."""
    return np.stack(np.meshgrid(*ticks, indexing="ij"), axis=-1).reshape(-1, len(ticks))


def parse_region(spec: str) -> Region | Directions:
    """Read `x=...,y=...,z=...`, `azimuth=...,elevation=...` or `directions`."""
    text = spec.strip().lower()
    if text == "directions":
        return Directions()
    return Directions.parse(spec) if text.startswith(Directions.names) else Region.parse(spec)


def _frozen(values: list[float]) -> np.ndarray:
    array = np.array(values)
    array.flags.writeable = False
    return array


def _decimals(size: float) -> int:
    """Those that resolve a hundredth of `size`."""
    return 2 - int(np.floor(np.log10(size)))


def _checked_axis(name: str, axis: Axis) -> float | tuple[float, ...]:
    values = np.atleast_1d(np.asarray(axis, float))
    if values.ndim != 1 or not 1 <= len(values) <= 3 or not np.isfinite(values).all():
        raise InputError(f"{name} must be a number, (low, high) or (low, high, step), not {axis}")
    if len(values) == 1:
        return float(values[0])
    if values[0] > values[1]:
        raise InputError(f"{name} runs from {values[0]:g} down to {values[1]:g}; put the low first")
    if len(values) == 3 and values[2] <= 0:
        raise InputError(f"the step of {name} must be positive, not {values[2]:g}")
    return tuple(values.tolist())


PAPER_REGION = Region(x=(-1.85, 1.85, 0.1), y=(-3.4, -0.2, 0.2), z=0)  # of the sound field paper
