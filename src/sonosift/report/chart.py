"""A scene's map as the pictures and the viewer both draw it."""

from dataclasses import dataclass

import numpy as np
import scipy

from sonosift.field.mapping.maps import SoundMap, source_coordinates, source_outlines
from sonosift.field.model import SoundField
from sonosift.report.parts import Parts, map_parts
from sonosift.report.photo import Photo
from sonosift.report.viewpoints import choose_views
from sonosift.report.views import View

ORBIT_POINTS = 73


@dataclass(frozen=True, eq=False)
class Chart:
    """The sources are at `places` `(sources, axes)`; lines and patches have closed `outlines`.

    On a rotor they have `orbits`. A scene without positions has no `views`.
    """

    views: list[View]
    parts: Parts
    places: np.ndarray
    outlines: dict[int, np.ndarray]
    orbits: dict[int, np.ndarray]

    @property
    def groups(self) -> np.ndarray:
        """The line or patch that each point is of; else -1."""
        return np.where(np.isin(self.parts.owners, list(self.outlines)), self.parts.owners, -1)


def chart_of(scene: SoundField, sound: SoundMap | None, photo: Photo | None = None) -> Chart:
    """Without a map of the `sound`, it has the sources' places and no points."""
    parts = map_parts(scene, sound)
    if not scene.has_positions:
        return Chart([], parts, np.empty((0, 2)), {}, {})
    places = source_coordinates(scene)
    outlines = {n: np.vstack([ends, ends[:1]]) for n, ends in source_outlines(scene).items()}
    views = choose_views(scene.region, scene.steering.layout, parts.marks(places), photo)
    return Chart(views, parts, places, outlines, _orbits(scene))


def _orbits(scene: SoundField) -> dict[int, np.ndarray]:
    if not (scene.motion and scene.motion.is_rotation):
        return {}
    hub, axis = scene.motion.hub, scene.motion.axis / np.linalg.norm(scene.motion.axis)
    turns = scipy.spatial.transform.Rotation.from_rotvec(
        np.outer(np.linspace(0, 2 * np.pi, ORBIT_POINTS), axis)
    )
    return {n: hub + turns.apply(source.place - hub) for n, source in enumerate(scene.sources)}
