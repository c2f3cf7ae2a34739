"""An emitter's parameters: its coordinates on the region's axes, then any multipole weights."""

from dataclasses import dataclass

import numpy as np

from sonosift.acoustics.multipoles import term_count
from sonosift.acoustics.region import Directions, Region
from sonosift.acoustics.steering import Steering

WEIGHT_SCALE = 2.0  # the span of a weight, from -1 to 1


@dataclass(frozen=True, eq=False)
class ParameterSpace:
    """`multipoles` is the order of directivity, and `frame_duration` in seconds, if known.

    `removed` are the parameters of any emitters whose signals were taken out of the data.
    """

    steering: Steering
    region: Region | Directions
    multipoles: int = 0
    frame_duration: float | None = None
    removed: np.ndarray | None = None

    @property
    def axes(self) -> int:
        """How many coordinates come first."""
        return len(self.region.names)

    @property
    def weights(self) -> int:
        """How many multipole weights follow them."""
        return term_count(self.multipoles) if self.multipoles else 0

    def positions(self, parameters: np.ndarray) -> np.ndarray:
        """`(emitters, 3)`."""
        return self.region.positions(parameters[:, : self.axes])

    def scales(self, parameters: np.ndarray) -> np.ndarray:
        """Each parameter's natural unit `(emitters, n)`: a change that is about one radian."""
        scales = np.full(parameters.shape, WEIGHT_SCALE)
        if self.steering.far_field:
            scales[:, : self.axes] = np.degrees(1)
        else:
            scales[:, : self.axes] = self.steering.ranges(parameters[:, : self.axes])[:, None]
        return scales

    def normalised(self, parameters: np.ndarray) -> np.ndarray:
        """With multipole weights of unit norm, which leave the power to `γ`."""
        if not self.weights:
            return parameters
        coordinates, weights = np.hsplit(parameters, [self.axes])
        return np.hstack([coordinates, weights / np.linalg.norm(weights, axis=1, keepdims=True)])

    def folded(self, parameters: np.ndarray) -> np.ndarray:
        """Coordinates `(emitters, axes)`: of mirror images that sound alike, the region's one."""
        region, steering, positions = self.region, self.steering, self.positions(parameters)
        own = region.coordinates(positions)
        if not steering.is_mirror_symmetric:
            return own
        mirrored = region.coordinates(steering.layout.mirrored(positions, steering.far_field))
        own_gap, mirrored_gap = (
            np.linalg.norm(option - option.clip(region.low, region.high), axis=1, keepdims=True)
            for option in (own, mirrored)
        )
        return np.where(mirrored_gap < own_gap - 1e-9 * region.size, mirrored, own)
