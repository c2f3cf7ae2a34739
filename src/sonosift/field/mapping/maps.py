"""Where a sound field comes from: source power by place, summed over bands and sectors."""

from dataclasses import dataclass, replace

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.acoustics.levels import Levels, third_octave_numbers
from sonosift.acoustics.region import Directions, Region
from sonosift.acoustics.unplaced import NO_POSITIONS
from sonosift.errors import InputError
from sonosift.field.mapping.distributed import fit_band
from sonosift.field.mapping.low_frequencies import placing_limit
from sonosift.field.model import SoundField
from sonosift.progress import steps


@dataclass(frozen=True, eq=False)
class SoundMap:
    """Source power as weighted points, so that the sum over any part is that part's level.

    Attributes
    ----------
    region : Region or Directions
    coordinates : ndarray, (points, axes)
        The region's: metres, or azimuth and elevation in degrees.
    levels : Levels
        Its `spectra` `(points, bins)` are Pa² a bin at 1 m (at the array, for directions).
    owners : ndarray, (points,)
        The index of the line or patch that each point is of among the sources; else -1.
    """

    region: Region | Directions
    coordinates: np.ndarray
    levels: Levels
    owners: np.ndarray

    def sector(self, sector: Region | Directions | None = None) -> Levels:
        """The levels of all the sound from a part of the region.

        Parameters
        ----------
        sector : Region or Directions, optional
            By default the whole region. Only the axes on which it has a range confine it. A point
            on the border between two sectors counts in the upper one.

        Returns
        -------
        Levels
        """
        inside = slice(None) if sector is None else self._inside(sector)
        return replace(self.levels, spectra=self.levels.spectra[inside].sum(axis=0))

    def _inside(self, sector: Region | Directions) -> np.ndarray:
        check_sector(sector, self.region)
        offsets, extent = self.coordinates - sector.low, sector.high - sector.low
        if isinstance(sector, Directions):
            offsets[:, 0] %= 360
        closed = sector.high >= self.region.high
        within = (offsets >= 0) & np.where(closed, offsets <= extent, offsets < extent)
        return within[:, sector.free].all(axis=1)


def check_sector(sector: Region | Directions, region: Region | Directions) -> None:
    """Refuse a sector that cannot hold any of the region's sound."""
    if sector.names != region.names or not sector.free.any():
        form = ",".join(f"{name}=LO:HI" for name in region.names[:2])
        raise InputError(f"the sector {sector} needs ranges on the region's axes, such as {form}")
    apart = sector.free & ((sector.low > region.high) | (sector.high < region.low))
    if isinstance(sector, Directions):
        apart[0] = False  # azimuth goes round
    if apart.any():
        raise InputError(f"the sector {sector} lies outside the region {region}; move either")


def sound_map(sound: SoundField) -> SoundMap:
    """See `Scene.map`."""
    if not sound.has_positions:
        raise InputError(NO_POSITIONS)
    coordinates, spectra = _points(sound) if sound.grid_power is None else _grid_points(sound)
    owners = np.full(len(coordinates), -1)
    start = 0
    for index, source in enumerate(sound.sources):
        if source.extent:
            owners[start : start + len(source.extent.shares)] = index
        start += len(source.extent.shares) if source.extent else 1
    return SoundMap(
        sound.region, coordinates, replace(source_levels(sound), spectra=spectra), owners
    )


def source_levels(sound: SoundField) -> Levels:
    """See `Scene.levels`."""
    width, far_field = sound.measurement.bin_width, sound.steering.far_field
    return Levels(sound.spectra.T, sound.frequencies, width, sound.medium, far_field)


def source_coordinates(sound: SoundField) -> np.ndarray:
    """The sources `(sources, axes)` on the region's axes, held to its edges."""
    return sound.region.coordinates(sound.positions).clip(sound.region.low, sound.region.high)


def source_outlines(sound: SoundField) -> dict[int, np.ndarray]:
    """The ends or corners `(n, axes)` of each line and patch, by its index among the sources."""
    return {
        index: sound.region.coordinates(source.extent.outline(source.place))
        for index, source in enumerate(sound.sources)
        if source.extent
    }


def _points(sound: SoundField) -> tuple[np.ndarray, np.ndarray]:
    """The sources, then each third-octave's distributed sound."""
    coordinates, spectra = [np.empty((0, len(sound.region.names)))], [sound.spectra.T[:0]]
    region = sound.region
    for source, centre in zip(sound.sources, source_coordinates(sound), strict=True):
        if extent := source.extent:
            coordinates.append(region.coordinates(extent.places).clip(region.low, region.high))
            spectra.append(np.outer(extent.shares, source.spectrum))
        else:
            coordinates.append(centre[None])
            spectra.append(source.spectrum[None])
    if sound.by_delays or sound.motion:  # cross-spectra do not tell what lies between the sources
        return np.concatenate(coordinates), np.concatenate(spectra)
    numbers = third_octave_numbers(sound.frequencies)
    for number in steps(np.unique(numbers[sound.frequencies >= placing_limit(sound)]), "Mapping"):
        bins = np.flatnonzero(numbers == number)
        if fit := fit_band(sound, bins):
            coordinates.append(fit.coordinates)
            spectra.append(np.zeros((len(fit.coordinates), len(numbers))))
            spectra[-1][:, bins] = fit.spectra.T
    return np.concatenate(coordinates), np.concatenate(spectra)


def _grid_points(sound: SoundField) -> tuple[np.ndarray, np.ndarray]:
    """A grid solver's points. Each source's spectrum is shared among those nearest to it."""
    assert sound.grid_power is not None
    used = (sound.grid_power > 0) & bool(sound.sources)
    coordinates, power = sound.region.grid(np.inf)[used], sound.grid_power[used]
    if not used.any():
        return coordinates, np.empty((0, len(sound.frequencies)))
    owner = distances(sound.region.positions(coordinates), sound.positions).argmin(axis=1)
    shares = power / np.bincount(owner, power)[owner]
    return coordinates, shares[:, None] * sound.spectra.T[owner]
