"""A sound map in few numbers: each point has a share of one of a few spectra."""

from dataclasses import dataclass

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.field.mapping.maps import SoundMap
from sonosift.field.model import SoundField

ALIKE = 1e-6  # of a spectrum's total, by which two of one shape may differ
IN_SIGHT = 1e-2  # of the total: distributed sound as loud is kept in view


@dataclass(frozen=True, eq=False)
class Parts:
    """`spectra` `(parts, bins)` are those of the sources, then of the distributed sound.

    The point at each of `coordinates` `(points, axes)` has its share of the part `owners` names.
    """

    spectra: np.ndarray
    coordinates: np.ndarray
    owners: np.ndarray
    shares: np.ndarray

    def powers(self, weights: np.ndarray) -> np.ndarray:
        """Each point's Pa², for the `weights` of the bins."""
        return (self.spectra @ weights)[self.owners] * self.shares

    def marks(self, places: np.ndarray) -> np.ndarray:
        """The sources' `places`, and all other points that a view should show."""
        powers = self.powers(np.ones(self.spectra.shape[1]))
        is_shown = (self.owners < len(places)) | (powers > IN_SIGHT * powers.sum())
        return np.vstack([places, self.coordinates[is_shown]])


def map_parts(scene: SoundField, sound: SoundMap | None) -> Parts:
    """Without a map of the `sound`, there are no points."""
    spectra = list(scene.spectra.T)
    if sound is None:
        nowhere = np.empty((0, len(scene.region.names)))
        return Parts(scene.spectra.T, nowhere, np.empty(0, int), np.empty(0))
    owners, totals = _sources_of(scene, sound), sound.levels.spectra.sum(axis=1)
    for spectrum, total in zip(
        sound.levels.spectra[len(owners) :], totals[len(owners) :], strict=True
    ):
        shape = spectrum / (total or 1)
        is_first = len(spectra) == len(scene.sources)
        if is_first or (total and np.abs(shape - spectra[-1]).sum() > ALIKE):
            spectra.append(shape)
        owners.append(len(spectra) - 1)
    indices, stacked = np.array(owners, int), np.reshape(spectra, (-1, len(scene.frequencies)))
    sums = np.bincount(indices, totals, len(stacked))
    stacked[len(scene.sources) :] *= sums[len(scene.sources) :, None]
    return Parts(stacked, sound.coordinates, indices, totals / np.where(sums, sums, 1)[indices])


def _sources_of(scene: SoundField, sound: SoundMap) -> list[int]:
    """The source of each of the map's first points."""
    if scene.grid_power is not None and len(sound.coordinates):
        gaps = distances(scene.region.positions(sound.coordinates), scene.positions)
        return gaps.argmin(axis=1).tolist()
    sizes = [len(source.extent.shares) if source.extent else 1 for source in scene.sources]
    return np.repeat(np.arange(len(sizes)), sizes)[: len(sound.coordinates)].tolist()
