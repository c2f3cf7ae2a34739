"""How a region moves: as a rigid body that turns about an axis and is carried along a path."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from sonosift.errors import InputError

PROBES = 257  # times at which a motion's top speed is sought, beside its own knots


@dataclass(frozen=True, eq=False)
class Trajectory:
    """A table of where something was. Only its changes count, so any point of a vehicle serves.

    Parameters
    ----------
    times : array_like, (rows,)
        Seconds from the recording's start, ascending.
    positions : array_like, (rows, 3)
        Metres.
    heard : bool
        Whether this is a track of sound: `times` are then when the array heard what was made at
        `positions`.
    """

    times: np.ndarray
    positions: np.ndarray
    heard: bool = False

    def __post_init__(self) -> None:
        try:
            times, positions = np.asarray(self.times, float), np.asarray(self.positions, float)
        except (TypeError, ValueError) as error:
            raise InputError("a trajectory is rows of numbers: time, x, y, z") from error
        if times.ndim != 1 or positions.shape != (len(times), 3) or len(times) < 2:
            raise InputError("a trajectory needs two or more rows of time, x, y, z")
        if not (np.isfinite(times).all() and np.isfinite(positions).all()):
            raise InputError(
                "the trajectory holds values that are not finite; leave out those rows"
            )
        if len(back := np.flatnonzero(np.diff(times) <= 0)):
            raise InputError(
                f"the trajectory goes from {times[back[0]]:g} s to {times[back[0] + 1]:g} s; give "
                "each time once, in ascending order"
            )
        object.__setattr__(self, "times", times)
        object.__setattr__(self, "positions", positions)


@dataclass(frozen=True, eq=False)
class Motion:
    """The point `p` of a region is at `hub + R(t) (p - hub) + shift(t)` at time `t`.

    Between `times` the motion is a cubic spline, and beyond them it keeps its acceleration.

    Attributes
    ----------
    times : ndarray, (knots,)
        Seconds from the start of the scene's recording.
    shifts : ndarray, (knots, 3)
        Metres.
    turns : ndarray, (knots,)
        Revolutions about `axis`, anticlockwise as seen from its tip.
    hub, axis : ndarray, (3,)
        A point on the axis in metres, and its unit vector.
    """

    times: np.ndarray
    shifts: np.ndarray
    turns: np.ndarray
    hub: np.ndarray
    axis: np.ndarray

    @property
    def is_rotation(self) -> bool:
        """Whether the region turns."""
        return bool(self.turns.any())

    def at(self, points: ArrayLike, times: ArrayLike) -> np.ndarray:
        """Where points of the region are.

        Parameters
        ----------
        points : array_like, (3,) or (points, 3)
            Metres, at time 0.
        times : array_like, (times,)
            Seconds.

        Returns
        -------
        ndarray, (times, 3) or (times, points, 3)
            Metres.
        """
        rotations, origins = self.poses(times)
        places = np.atleast_2d(points) @ rotations.swapaxes(1, 2) + origins[:, None]
        return places[:, 0] if np.ndim(points) == 1 else places

    def poses(self, times: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The motion as `rotation @ p + origin`.

        Parameters
        ----------
        times : array_like, (times,)
            Seconds.

        Returns
        -------
        rotations : ndarray, (times, 3, 3)
        origins : ndarray, (times, 3)
        """
        course = self._course(times)
        angles = 2 * np.pi * course[:, 3, None, None]
        cross, cross_twice = self._generators
        rotations = np.eye(3) + np.sin(angles) * cross + (1 - np.cos(angles)) * cross_twice
        return rotations, self.hub - rotations @ self.hub + course[:, :3]

    def turned(self, times: ArrayLike) -> np.ndarray:
        """The revolutions made since time 0.

        Parameters
        ----------
        times : array_like, (times,)
            Seconds.

        Returns
        -------
        ndarray, (times,)
        """
        return self._course(times)[:, 3]

    def rpm(self, times: ArrayLike) -> np.ndarray:
        """The rate of rotation.

        Parameters
        ----------
        times : array_like, (times,)
            Seconds.

        Returns
        -------
        ndarray, (times,)
            Revolutions a minute; negative if clockwise.
        """
        return 60 * self._course(times, 1)[:, 3]

    def velocity(self, times: ArrayLike) -> np.ndarray:
        """That of the hub, or of a region that does not turn.

        Parameters
        ----------
        times : array_like, (times,)
            Seconds.

        Returns
        -------
        ndarray, (times, 3)
            Metres a second.
        """
        return self._course(times, 1)[:, :3]

    def top_speeds(self, points: ArrayLike) -> np.ndarray:
        """The most that points of the region reach.

        Parameters
        ----------
        points : array_like, (points, 3)
            Metres, at time 0.

        Returns
        -------
        ndarray, (points,)
            Metres a second.
        """
        speed, rate, _ = self._extremes
        return speed + rate * np.linalg.norm(np.cross(self.axis, points - self.hub), axis=-1)

    @property
    def bending(self) -> float:
        """The most radians a second by which a point's velocity turns, or its like for speed."""
        speed, rate, acceleration = self._extremes
        return max(rate, acceleration / speed if speed else 0.0)

    @cached_property
    def _extremes(self) -> tuple[float, float, float]:
        """The top speed of the shift, rate in radians a second, and acceleration of the shift."""
        times = np.union1d(self.times, np.linspace(self.times[0], self.times[-1], PROBES))
        first, second = self._course(times, 1), self._course(times, 2)
        speed, acceleration = (np.linalg.norm(d[:, :3], axis=1).max() for d in (first, second))
        return speed, 2 * np.pi * np.abs(first[:, 3]).max(), acceleration

    @cached_property
    def _generators(self) -> tuple[np.ndarray, np.ndarray]:
        cross = np.cross(np.eye(3), self.axis)
        return cross, cross @ cross

    @cached_property
    def _course(self) -> Any:
        return continued_spline(self.times, np.column_stack([self.shifts, self.turns]))


def continued_spline(times: np.ndarray, values: np.ndarray) -> Any:
    """A cubic spline through `values` `(knots, n)`, which goes on as a parabola at either end."""
    spline = scipy.interpolate.CubicSpline(times, values)
    for end, beyond in ((times[0], times[0] - 1), (times[-1], times[-1] + 1)):
        value, slope, bend = (spline(end, order) for order in range(3))
        back = min(beyond - end, 0)  # a piece's coefficients are those at its left end
        piece = [0 * bend, bend / 2, slope + bend * back, value + (slope + bend * back / 2) * back]
        spline.extend(np.array(piece)[:, None], np.array([beyond]))
    return spline
