"""Tracks as the picture and the viewer both draw them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sonosift.acoustics.levels import Medium
from sonosift.acoustics.region import Region
from sonosift.field.problem import Problem
from sonosift.report.photo import Photo
from sonosift.report.viewpoints import choose_views
from sonosift.report.views import View

MOST_POINTS = 40_000  # of all tracks together
STILL, MOSTLY = 0.15, 0.75  # radians from the array, within which so many of a seat's points lie
GAP = 2.5  # steps between points, beyond which a path is broken


@dataclass(frozen=True, eq=False)
class Path:
    """A track in each window in which it sounds: `times` `(n,)`, `coordinates` `(n, axes)`, Pa².

    `spans` `(n, 2)` are those windows' starts and ends, and `turns` `(m, 2)` its activity.
    """

    times: np.ndarray
    spans: np.ndarray
    coordinates: np.ndarray
    powers: np.ndarray
    turns: np.ndarray

    @property
    def energies(self) -> np.ndarray:
        """Pa² s in each window."""
        return self.powers * np.diff(self.spans)[:, 0]

    def level_db(self, medium: Medium) -> float:
        """While it sounds."""
        return float(
            10 * np.log10(self.energies.sum() / np.diff(self.spans).sum() / medium.reference**2)
        )

    def seat(self, problem: Problem) -> np.ndarray | None:
        """The coordinates that it keeps to; `None` if it moves."""
        positions = problem.region.positions(self.coordinates)
        median = np.median(positions, axis=0, keepdims=True)
        scatter = np.quantile(np.linalg.norm(positions - median, axis=1), MOSTLY)
        is_still = scatter < STILL * problem.steering.ranges(median)[0]
        return problem.region.coordinates(median)[0] if is_still else None

    def thinned(self, step: int) -> "Path":
        """Every `step`th point, over the time of those that it stands for."""
        firsts = np.arange(0, len(self.times), step)
        lengths = np.add.reduceat(np.diff(self.spans)[:, 0], firsts)
        spans = self.spans[firsts, :1] + np.outer(lengths, [0, 1])
        powers = np.add.reduceat(self.energies, firsts) / lengths
        return Path(self.times[firsts], spans, self.coordinates[firsts], powers, self.turns)


def paths_of(
    problem: Problem,
    rows: Mapping[int, np.ndarray],
    turns: Mapping[int, np.ndarray],
    centres: np.ndarray,
    duration: float,
) -> dict[int, Path]:
    """By track number, from `rows` `(n, 5)` of time, place and level.

    Windows differ in length. Each reaches halfway to its neighbours among all their `centres`.
    """
    edges = np.concatenate([[0], (centres[1:] + centres[:-1]) / 2, [duration]])
    return {
        number: Path(
            own[:, 0],
            edges[np.searchsorted(centres, own[:, :1]) + np.arange(2)],
            problem.region.coordinates(own[:, 1:4]),
            problem.medium.reference**2 * 10 ** (own[:, 4] / 10),
            turns[number],
        )
        for number, own in rows.items()
    }


def thinning(paths: Mapping[int, Path]) -> int:
    """Every so many points are drawn."""
    return sum(len(path.times) for path in paths.values()) // MOST_POINTS + 1


def path_views(problem: Problem, paths: Mapping[int, Path], photo: Photo | None) -> list[View]:
    marks = [np.empty((0, len(problem.region.names)))]
    marks += [path.coordinates[:: len(path.times) // 50 + 1] for path in paths.values()]
    marks += [path.coordinates[-1:] for path in paths.values()]
    region, points = problem.region, np.vstack(marks)
    if isinstance(region, Region) and not region.contains(points).all():  # a track may leave it
        region = region.widened(points)
    return choose_views(region, problem.steering.layout, points, photo)


def middle(view: View, path: Path) -> np.ndarray:
    """The coordinates of the point nearest to the path's mean, where its number goes."""
    points = np.nan_to_num(view.fractions(path.coordinates), nan=-9.0)
    return path.coordinates[np.linalg.norm(points - np.median(points, axis=0), axis=1).argmin()]


def middles(view: View, paths: Mapping[int, Path]) -> np.ndarray:
    """`middle` of each, `(tracks, axes)`."""
    return np.reshape([middle(view, path) for path in paths.values()], (-1, len(view.through)))
