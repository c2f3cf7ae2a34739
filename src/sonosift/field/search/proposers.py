"""Where to try new emitters. A proposer only offers candidates; the fit decides."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from sonosift.acoustics.region import Directions, Region
from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.grid import Grid
from sonosift.field.likelihood.space import ParameterSpace
from sonosift.field.likelihood.statistics import best_multipole_weights
from sonosift.field.likelihood.steered_power import Scanner, scanner
from sonosift.field.measurement import Measurement
from sonosift.field.search.settings import Settings


@dataclass(frozen=True, eq=False)
class Candidates:
    """`parameters` and `free`, `(n, parameters)`, with delays good to `delay_error` seconds."""

    parameters: np.ndarray
    free: np.ndarray
    delay_error: float

    def __len__(self) -> int:
        return len(self.parameters)

    def only(self, chosen: np.ndarray | list) -> Self:
        return replace(self, parameters=self.parameters[chosen], free=self.free[chosen])


def candidates_at(
    fit: Fit, coordinates: np.ndarray, free: np.ndarray, delay_error: float = 0.0
) -> Candidates:
    """At `coordinates` `(n, axes)`, each with the directivity that suits the residual."""
    shape = len(coordinates), fit.space.weights
    weights = [_likeliest_weights(fit, at) for at in coordinates if fit.space.weights]
    parameters = np.hstack([coordinates, np.reshape(weights, shape)])
    return Candidates(parameters, np.hstack([free.astype(bool), np.ones(shape, bool)]), delay_error)


class Proposer(Protocol):
    def propose(self, fit: Fit) -> Candidates:
        """Emitters that `fit` may lack, the most likely first."""
        ...


@dataclass(frozen=True, eq=False)
class ResidualPeaks:
    """The peaks of the residual's steered response power in the region.

    The grid suits data of the size and band of `measurement`, and is built on first use.
    """

    space: ParameterSpace
    measurement: Measurement
    settings: Settings

    def propose(self, fit: Fit) -> Candidates:
        grid, proposal = self._scanner.grid, self.settings.proposal
        peaks = grid.coordinates
        if len(peaks):
            peaks = self._scanner.peaks(
                fit, proposal.peaks * proposal.haste(len(fit)), proposal.peak_distance
            )
        return candidates_at(fit, peaks, np.tile(grid.box.free, (len(peaks), 1)), grid.delay_error)

    @cached_property
    def _scanner(self) -> Scanner:
        return scanner(self._grid())

    def _grid(self) -> Grid:
        return self._grid_over(self.space.region)

    def _grid_over(self, box: Region | Directions) -> Grid:
        effort, frequencies = self.settings.effort, self.measurement.frequencies
        fewest, points = effort.grid_points
        if len(frequencies) >= effort.coarse_grid_bins:
            points = int(
                np.clip(effort.grid_points_a_snapshot * self.measurement.snapshots, fewest, points)
            )
        return Grid.over(self.space.steering, box, frequencies[-1], effort.grid_phase_step, points)


class PeaksOutside(ResidualPeaks):
    """The same around the region, whose sound would otherwise make ghosts inside."""

    def _grid(self) -> Grid:
        grid = self._grid_over(self._surroundings())
        inside = self.space.region.contains(self.space.folded(grid.coordinates))
        return replace(grid, coordinates=grid.coordinates[~inside])

    def _surroundings(self) -> Region | Directions:
        region, layout = self.space.region, self.space.steering.layout
        if isinstance(region, Directions):
            return Directions()
        span = np.abs([region.low, region.high] - layout.centre).max() + layout.aperture / 2
        # A line hears only two coordinates, so a region that has two keeps its third.
        widened = region.free | (layout.dimensions > 1 or region.free.sum() < 2)
        half = widened * self.settings.proposal.outside_reach * span / 2
        middle = (region.low + region.high) / 2
        return Region(*zip(middle - half, middle + half, strict=True))


def _likeliest_weights(fit: Fit, coordinates: np.ndarray) -> np.ndarray:
    terms = fit.space.weights
    each_term = np.hstack([np.tile(coordinates, (terms, 1)), np.eye(terms)])
    vectors = fit.bins.vectors(each_term)
    relative_norms = vectors.norms / vectors.norms[:, :1]
    return best_multipole_weights(fit, vectors.rows * relative_norms[..., None])
