"""Where a sound field comes from: source power by place, summed over bands and sectors."""

from dataclasses import dataclass

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.acoustics.levels import Levels, third_octave_numbers
from sonosift.acoustics.region import Directions, Region
from sonosift.errors import InputError
from sonosift.field.mapping.distributed import fit_band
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
    """

    region: Region | Directions
    coordinates: np.ndarray
    levels: Levels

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
        spectrum = self.levels.spectra[inside].sum(axis=0)
        return Levels(spectrum, self.levels.frequencies, self.levels.width)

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
    coordinates, spectra = _points(sound) if sound.grid_power is None else _grid_points(sound)
    levels = Levels(spectra, sound.frequencies, sound.measurement.bin_width)
    return SoundMap(sound.region, coordinates, levels)


def source_levels(sound: SoundField) -> Levels:
    """See `Scene.levels`."""
    return Levels(sound.spectra.T, sound.frequencies, sound.measurement.bin_width)


def source_coordinates(sound: SoundField) -> np.ndarray:
    """The sources `(sources, axes)` on the region's axes, held to its edges."""
    return sound.region.coordinates(sound.positions).clip(sound.region.low, sound.region.high)


def _points(sound: SoundField) -> tuple[np.ndarray, np.ndarray]:
    """The sources, then each third-octave's distributed sound."""
    coordinates, spectra = [source_coordinates(sound)], [sound.spectra.T]
    numbers = third_octave_numbers(sound.frequencies)
    for number in steps(np.unique(numbers), "Mapping"):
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
