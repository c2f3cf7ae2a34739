"""A source as plain data: its place, spectrum, extent and echoes."""

from dataclasses import dataclass

import numpy as np

from sonosift.acoustics.geometry import angles
from sonosift.acoustics.levels import AIR, Medium, decibels

ORDER_STEP = 0.25  # cycles a turn, between the entries of a spectrum by order


@dataclass(frozen=True, eq=False)
class Echo:
    """A late copy of a source.

    Attributes
    ----------
    place : ndarray, (3,)
        Where it seems to come from, as for `Source`.
    delay : float
        Seconds by which it reaches the array after the direct sound.
    level_db : float
        Relative to the direct sound, at the array.
    """

    place: np.ndarray
    delay: float
    level_db: float


@dataclass(frozen=True, eq=False)
class Arrivals:
    """How a source's direct sound reaches each microphone, as measured.

    Attributes
    ----------
    delays : ndarray, (mics,)
        Seconds after the first microphone, at the recording's start. They include any difference
        between the times at which the recorders were started.
    amplitudes : ndarray, (mics,)
        Its pressure there, over that which its `spectrum` describes.
    """

    delays: np.ndarray
    amplitudes: np.ndarray


@dataclass(frozen=True, eq=False)
class Extent:
    """The line or patch over which a source is spread, as incoherent monopoles.

    Attributes
    ----------
    sides : ndarray, (1, 3) or (2, 3)
        From end to end of a line, or the two sides of a patch, the longer first: those of the even
        line or rectangle that spreads as far. In metres, or about radians for directions.
    places : ndarray, (points, 3)
        A lattice over it, each point as `Source.place`.
    shares : ndarray, (points,)
        Each point's part of the source's spectrum; they add up to 1.
    """

    sides: np.ndarray
    places: np.ndarray
    shares: np.ndarray

    @property
    def kind(self) -> str:
        """Either "line" or "patch"."""
        return "line" if len(self.sides) == 1 else "patch"

    @property
    def size(self) -> np.ndarray:
        """The length of each of `sides`."""
        return np.linalg.norm(self.sides, axis=1)

    def samples(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Fewer points that stand for the lattice.

        Parameters
        ----------
        count : int
            At most so many.

        Returns
        -------
        places : ndarray, (points, 3)
        shares : ndarray, (points,)
        """
        cells = [np.arange(len(self.shares))]
        while len(cells) < min(count, len(self.shares)):
            cells.sort(
                key=lambda cell: self.shares[cell].sum() * self.places[cell].var(axis=0).sum()
            )
            cell = cells.pop()
            order = np.argsort(self.places[cell, self.places[cell].var(axis=0).argmax()])
            cells += np.array_split(cell[order], 2)
        places = [np.average(self.places[cell], 0, self.shares[cell]) for cell in cells]
        return np.array(places), np.array([self.shares[cell].sum() for cell in cells])

    def outline(self, centre: np.ndarray) -> np.ndarray:
        """Where it ends.

        Parameters
        ----------
        centre : ndarray, (3,)
            Its source's `place`.

        Returns
        -------
        ndarray, (2, 3) or (4, 3)
            A line's two ends, or a patch's corners in turn.
        """
        signs = [[-1], [1]] if self.kind == "line" else [[-1, -1], [1, -1], [1, 1], [-1, 1]]
        return centre + np.array(signs) @ self.sides / 2


@dataclass(frozen=True, eq=False, repr=False)
class Source:
    """One source: a point, or a line or patch.

    Attributes
    ----------
    place : ndarray, (3,)
        Its position in metres or, if `far_field`, the unit vector towards it. Without positions of
        the microphones it is NaN, as are its errors and angles, and `far_field` is true.
    standard_error : ndarray
        In the region's coordinates: metres in x, y, z, or degrees in azimuth and elevation. It
        includes the errors of the speed of sound and of the microphones' positions.
    spectrum : ndarray, (bins,)
        One-sided Pa² a bin at 1 m (at the array if `far_field`), at the scene's `frequencies`.
    far_field : bool
    echoes : tuple of Echo
    directivity : ndarray or None
        The weights of the terms of `acoustics.multipoles`, where they were fitted.
    response : ndarray, (mics, samples), or None
        Its atom in a dictionary that the user gave.
    random_error : ndarray or None
        The part of `standard_error` that differs from one recording to the next.
    activity : ndarray, (intervals, 2), or None
        When it sounds at the array: starts and ends in seconds, with pauses under 0.5 s bridged.
        Cross-spectra do not tell, and scenes stored by version 0.1 do not hold it.
    extent : Extent or None
        For a line or patch. `place` is then its centre, and `spectrum` the sum over all of it.
    orders : ndarray or None
        On a rotor, its `spectrum` by order, in steps of `ORDER_STEP` from 0.
    medium : Medium
        What its levels refer to.
    arrivals : Arrivals or None
        Where it was found by its delays.
    """

    place: np.ndarray
    standard_error: np.ndarray
    spectrum: np.ndarray
    far_field: bool = False
    echoes: tuple[Echo, ...] = ()
    directivity: np.ndarray | None = None
    response: np.ndarray | None = None
    activity: np.ndarray | None = None
    random_error: np.ndarray | None = None
    extent: Extent | None = None
    medium: Medium = AIR
    arrivals: Arrivals | None = None
    orders: np.ndarray | None = None

    def __repr__(self) -> str:
        where = "x={:z.4g}, y={:z.4g}, z={:z.4g} m".format(*self.place)
        if self.far_field:
            where = f"azimuth={self.azimuth:.1f}°, elevation={self.elevation:z.1f}°"
        if np.isnan(self.place).any():
            where = "no position"
        if self.extent:
            where += f", {self.shape}"
        return f"Source({where}, {self.level_db:.1f} dB)"

    @property
    def size(self) -> np.ndarray:
        """A line's length, or a patch's length and width, in metres or degrees; else empty."""
        size = self.extent.size if self.extent else np.empty(0)
        return np.degrees(size) if self.far_field else size

    @property
    def shape(self) -> str:
        """In words, such as "point" or "line 0.6 m"."""
        if not self.extent:
            return "point"
        size = " × ".join(f"{side:.3g}" for side in self.size)
        return f"{self.extent.kind} {size}{'°' if self.far_field else ' m'}"

    @property
    def position(self) -> np.ndarray | None:
        """Metres `(3,)`; `None` for a far-field source, or one with no place."""
        return None if self.far_field else self.place

    @property
    def azimuth(self) -> float:
        """Degrees from +x towards +y, seen from the origin."""
        return float(angles(self.place)[0])

    @property
    def elevation(self) -> float:
        """Degrees from the x-y plane, seen from the origin."""
        return float(angles(self.place)[1])

    @property
    def dipole_axis(self) -> np.ndarray | None:
        """The unit vector `(3,)` of the dipole terms, if a directivity was fitted."""
        if self.directivity is None:
            return None
        return self.directivity[1:4] / (np.linalg.norm(self.directivity[1:4]) or 1)

    @property
    def level_db(self) -> float:
        """Free-field sound pressure level at 1 m over the scene's band, re 20 µPa in air."""
        return float(decibels(max(self.spectrum.sum(), np.finfo(float).tiny), self.medium))

    @property
    def power_db(self) -> float | None:
        """Sound power re 1 pW, as a monopole in free field; `None` without a range."""
        return None if self.far_field else self.level_db + self.medium.power_over_level_db
