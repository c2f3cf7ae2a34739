"""From a fit to sources: which emitters are listed, and where. `decompose` and `track` share it."""

from dataclasses import dataclass

import numpy as np

from sonosift.acoustics.region import Directions
from sonosift.dsp.covariance import inner
from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.space import ParameterSpace
from sonosift.field.problem import Problem
from sonosift.field.search.reflections import Assignment
from sonosift.field.search.settings import Settings


@dataclass(frozen=True, eq=False)
class Emitters:
    """Each emitter's `coordinates` and `positions` as the user is told them.

    Those marked `is_listed` are sources in the region.
    """

    coordinates: np.ndarray
    positions: np.ndarray
    is_listed: np.ndarray


def list_emitters(
    problem: Problem, fit: Fit, assignment: Assignment, settings: Settings
) -> Emitters:
    coordinates = reported_coordinates(problem, fit.space, fit.parameters)
    positions = problem.region.positions(coordinates)
    is_inside = _is_inside(fit, coordinates, settings)
    if not problem.region_given:
        # A guessed region does not bind, but in a room what seems far off is reverberation.
        is_inside |= is_near(problem, positions) | (not fit.ambient.is_reverberant)
    else:  # a given one does
        region = problem.region
        coordinates = np.where(
            is_inside[:, None], coordinates.clip(region.low, region.high), coordinates
        )
        positions = region.positions(coordinates)
    return Emitters(coordinates, positions, is_inside & assignment.is_original)


def is_near(problem: Problem, positions: np.ndarray) -> np.ndarray:
    """Whether `positions` `(n, 3)` are within the region's own size of the array."""
    reach = np.linalg.norm(problem.region.high - problem.region.low)
    return np.linalg.norm(positions - problem.steering.layout.centre, axis=1) < reach


def heard_axes(problem: Problem) -> np.ndarray:
    """The region's free axes, less the angle around a line, which it cannot hear."""
    steering, free = problem.steering, problem.region.free
    is_line = steering.layout.dimensions == 1 and steering.is_mirror_symmetric
    if not (is_line and steering.far_field and free.all()):
        return free
    is_upright = steering.layout.axes[0, 2] ** 2 > 0.5
    return np.array([not is_upright, is_upright])


def reported_coordinates(
    problem: Problem, space: ParameterSpace, parameters: np.ndarray
) -> np.ndarray:
    """Of the places that sound alike, the one in the region or else in front of the array."""
    steering = problem.steering
    if space.weights:  # a mirrored source would need mirrored weights
        return parameters[:, : space.axes]
    coordinates = space.folded(parameters)
    is_on_ring = np.any(heard_axes(problem) != problem.region.free)
    names_a_side = problem.region_given and problem.region != Directions()
    if (names_a_side and not is_on_ring) or not steering.is_mirror_symmetric:
        return coordinates
    positions = problem.region.positions(coordinates)
    in_front = steering.layout.in_front(positions, steering.far_field)
    if room := steering.propagation.room:  # walls leave only the mirror image, on their side
        mirrored = steering.layout.mirrored(positions, steering.far_field)
        is_behind = (positions - steering.layout.centre) @ steering.layout.front < 0
        in_front = np.where((is_behind & room.contains(mirrored))[:, None], mirrored, positions)
    turned = problem.region.coordinates(in_front)
    is_allowed = problem.region.contains(turned) | (not problem.region_given)
    return np.where(is_allowed[:, None], turned, coordinates)


def _is_inside(fit: Fit, coordinates: np.ndarray, settings: Settings) -> np.ndarray:
    """Whether each emitter is in the region, or so close that the array hardly tells."""
    space, region, limits = fit.space, fit.space.region, settings.listing
    nearest = coordinates.clip(region.low, region.high)
    parameters = np.hstack([nearest, fit.parameters[:, space.axes :]])
    there = fit.bins.vectors(parameters).rows
    coherence = np.abs(np.vecdot(fit.vectors.rows, there)) ** 2
    is_alike = inner(coherence, fit.gamma, axis=0) >= limits.edge_coherence * fit.gamma.sum(axis=0)
    positions = region.positions(coordinates)
    distance = np.linalg.norm(positions - region.positions(nearest), axis=1)
    return is_alike & (distance <= limits.edge_distance * space.steering.ranges(positions))
