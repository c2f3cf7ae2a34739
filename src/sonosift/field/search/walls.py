"""Walls that were not given, known by the mirror images of sources. That holds for tones too.

A wall lies midway between a source and its image, with the whole array on the source's side. Two
loudspeakers that play one signal can look the same, so the wall must also be a likely one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.acoustics.steering import Steering
from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.statistics import shared_sound
from sonosift.field.search.proposers import Candidates, candidates_at
from sonosift.field.search.settings import Settings, UnknownWalls


@dataclass(frozen=True, eq=False)
class Walls:
    """Planes `normals · x = offsets`, each of which mirrors emitter `sources[n]` to `images[n]`.

    `support` is the number of these pairs that a plane accounts for.
    """

    images: np.ndarray
    sources: np.ndarray
    normals: np.ndarray
    offsets: np.ndarray
    support: np.ndarray

    @classmethod
    def of(cls, fit: Fit, settings: Settings) -> Self:
        limits, steering, positions = settings.walls, fit.space.steering, fit.front_positions
        if len(fit) < 2 or steering.far_field or steering.layout.dimensions == 1:
            none = np.empty(0, int)
            return cls(none, none, np.empty((0, 3)), np.empty(0), none)
        coherence, reflected = shared_sound(fit)
        is_copy = coherence > max(limits.coherence, limits.chance / fit.bins.snapshots)
        ranges = distances(positions, steering.mics)
        is_later = (ranges[:, None] > ranges).all(axis=2)
        is_plausible = (limits.reflected[0] < reflected) & (reflected < limits.reflected[1])
        images, sources = np.nonzero(is_copy & is_later & is_plausible)

        normals, offsets = walls_between(positions[sources], positions[images])
        ranges = ranges.mean(axis=1)
        misses = mirrored(positions[sources], normals, offsets) - positions[images]
        agrees = np.linalg.norm(misses, axis=2) < limits.near * ranges[images]
        is_witnessed = np.any(
            agrees & ~is_copy[np.ix_(sources, sources)] & (sources[:, None] != sources), axis=1
        )

        kept = is_witnessed | is_likely_wall(
            steering, positions[sources], positions[images], reflected[images, sources], limits
        )
        return cls(images[kept], sources[kept], normals[kept], offsets[kept], agrees.sum(1)[kept])


@dataclass(frozen=True, eq=False)
class MirrorImages:
    """Proposes the images of all emitters in the walls that some of them have shown."""

    settings: Settings

    def propose(self, fit: Fit) -> Candidates:
        walls, positions = Walls.of(fit, self.settings), fit.front_positions
        in_front = walls.normals @ positions.T > walls.offsets[:, None]
        known = positions
        for image in mirrored(positions, walls.normals, walls.offsets)[in_front][:, None]:
            reach = self.settings.walls.near * fit.space.steering.ranges(image)
            if distances(image, known).min() > reach:
                known = np.vstack([known, image])
        coordinates = fit.space.region.coordinates(known[len(fit) :])
        return candidates_at(fit, coordinates, np.ones(coordinates.shape, bool))


def walls_between(sources: np.ndarray, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The normals `(n, 3)`, towards `sources`, and offsets of the planes midway to `images`."""
    normals = sources - images
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return normals, np.vecdot(normals, sources + images) / 2


def is_likely_wall(
    steering: Steering,
    sources: np.ndarray,
    images: np.ndarray,
    reflected: np.ndarray,
    limits: UnknownWalls,
) -> np.ndarray:
    """Whether a wall midway, with that share of power `reflected`, keeps clear of the array."""
    normals, offsets = walls_between(sources, images)
    clearance = normals @ steering.layout.centre - offsets
    aside = np.where(reflected < limits.lossless, *limits.aside) * steering.ranges(sources)
    return clearance > np.maximum(aside, limits.clearance * steering.layout.aperture)


def mirrored(positions: np.ndarray, normals: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The images `(walls, positions, 3)` in planes `normals · x = offsets`."""
    heights = normals @ positions.T - offsets[:, None]
    return positions - 2 * heights[..., None] * normals[:, None]
