"""How an array hears a source: the one interface through which arrays and media enter.

A new kind of array is a subclass of `Steering` that defines `vectors`. Everything else has a
default that follows from those. `PathSteering` is the fast case of omnidirectional points, and a
new medium is a `Propagation` with other `paths`.

A position is `(x, y, z)` in metres or, in the far field, the unit vector towards the source.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from sonosift.acoustics.geometry import as_positions, distances, sphere_directions
from sonosift.acoustics.layout import NOMINAL_SIZE, Layout
from sonosift.acoustics.propagation import Propagation, diffuse_coherence, sum_paths
from sonosift.acoustics.region import Directions

QUADRATURE = 2000  # plane waves: they sum to a diffuse field up to about 12 wavelengths across
QUADRATURE_VALUES = 2**21  # bins times microphones times plane waves, held at a time
NUDGE = 1e-3  # of the way between two positions: so near, the phases change linearly
# Mirror images are compared at so many wavelengths across the array. They are alike from this
# coherence on, which an array that `Layout` takes as flat still reaches.
PROBE_WAVELENGTHS, ALIKE = 4, 0.97
APERTURE_PHASE = 0.1  # radians across the array: so few, the vectors are linear in the direction
NULL = 1e-3  # of the usual power: in such a direction a channel could pass for dead


@dataclass(frozen=True, eq=False)
class Steering(ABC):
    """An array in its medium.

    Parameters
    ----------
    mics : ndarray, (mics, 3)
        The microphones' positions in metres. Nominal ones do: they set the frame length, the
        default region and the timing of echoes.
    propagation : Propagation
        The medium, its walls, and whether sources are in the far field.
    """

    mics: np.ndarray
    propagation: Propagation = field(default_factory=Propagation)

    def __post_init__(self) -> None:
        object.__setattr__(self, "mics", as_positions(self.mics, "microphone positions"))

    @abstractmethod
    def vectors(
        self, positions: np.ndarray, frequencies: np.ndarray, dtype: type = np.complex128
    ) -> np.ndarray:
        """The steering vectors.

        Parameters
        ----------
        positions : ndarray, (n, 3)
            Metres, or unit vectors if `far_field`.
        frequencies : ndarray, (bins,)
            Hertz, from 0 up.
        dtype : type
            The result's. Single precision is asked for where it saves time.

        Returns
        -------
        ndarray, (bins, mics, n)
            Each channel's signal, with NumPy's Fourier sign, for a source whose free-field
            pressure is 1 at 1 m, or in the far field at the centre of the microphones. It must be
            smooth in the positions.
        """

    def select(self, rows: np.ndarray) -> Self:
        """These microphones alone. A subclass with more data for each selects that too.

        Parameters
        ----------
        rows : ndarray of int
            Indices into `mics`.

        Returns
        -------
        Steering
        """
        return replace(self, mics=self.mics[rows])

    def diffuse_coherence(
        self, frequencies: np.ndarray, points: np.ndarray | None = None
    ) -> np.ndarray:
        """Cross-spectra `(bins, points, mics)` in an isotropic field.

        They are between the pressure at `points` and the channels. By default they are between
        channels, and only the real part. The field gives the average channel a power of 1.

        Parameters
        ----------
        frequencies : ndarray, (bins,)
            Hertz.
        points : ndarray, (points, 3), optional
            Metres.

        Returns
        -------
        ndarray, (bins, points, mics)
        """
        waves, directions = self.plane_waves(), sphere_directions(QUADRATURE, np.eye(3)[2])
        rows = len(self.mics if points is None else points)
        coherence = np.empty((len(frequencies), rows, len(self.mics)), complex)
        size = QUADRATURE_VALUES // (QUADRATURE * max(rows, len(self.mics))) + 1
        for start in range(0, len(frequencies), size):
            part = slice(start, start + size)
            here = waves.vectors(directions, frequencies[part], np.complex64)
            there = here if points is None else waves.at(points, directions, frequencies[part])
            coherence[part] = there @ here.conj().swapaxes(1, 2)
            coherence[part] /= np.vecdot(here, here).real.mean(axis=1).clip(1e-30)[:, None, None]
        return coherence.real.astype(frequencies.dtype) if points is None else coherence

    def direction_features(self, directions: np.ndarray) -> np.ndarray:
        """Numbers that are linear in the direction, as far as the array tells directions apart.

        Parameters
        ----------
        directions : ndarray, (n, 3)
            Unit vectors.

        Returns
        -------
        ndarray, (n, features)
            Real, at any scale.
        """
        frequency = APERTURE_PHASE * self.speed_of_sound / (2 * np.pi * self.layout.aperture)
        vectors = self.plane_waves().vectors(directions, np.array([frequency]))[0].T
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.hstack([vectors.real, vectors.imag])

    def phase_gaps(self, first: np.ndarray, second: np.ndarray, frequency: float) -> np.ndarray:
        """Radians `(n,)`, rms over the array, by which two sets of positions `(n, 3)` differ.

        The change between near neighbours is extrapolated, so the gaps do not wrap.

        Parameters
        ----------
        first, second : ndarray, (n, 3)
        frequency : float
            Hertz.

        Returns
        -------
        ndarray, (n,)
        """
        nudged = first + NUDGE * (second - first)
        if self.far_field:
            nudged /= np.linalg.norm(nudged, axis=1, keepdims=True)
        coherence = self._coherence(first, nudged, frequency)
        return np.sqrt((1 - coherence).clip(0)) / NUDGE

    @property
    def far_field(self) -> bool:
        """Whether positions are unit vectors towards plane waves."""
        return self.propagation.far_field

    @property
    def speed_of_sound(self) -> float:
        """Metres a second."""
        return self.propagation.speed_of_sound

    @cached_property
    def layout(self) -> Layout:
        """The microphones' centre, aperture and axes; nominal ones if they coincide."""
        layout = Layout(self.mics)
        return layout if layout.aperture > NOMINAL_SIZE / 10 else Layout.of_point(layout.centre)

    @property
    def origin(self) -> np.ndarray:
        """Metres `(3,)`: the array's own centre, which a body's microphones need not surround."""
        return self.layout.centre

    @property
    def is_directional(self) -> bool:
        """Whether the channels' levels tell direction too, by a body's shadow or by their patterns.

        Then even a few channels, at any frequency, tell one source from another and from a room.
        """
        return False

    @property
    def has_lookalikes(self) -> bool:
        """Whether directions with the same `direction_features` differ faintly all the same."""
        return False

    @property
    def field_of_view(self) -> Directions | None:
        """The directions to search, if the array is known by direction alone."""
        return None

    @property
    def highest_frequency(self) -> float:
        """Hertz up to which `vectors` hold."""
        return np.inf

    @property
    def has_nulls(self) -> np.ndarray:
        """Whether each channel `(mics,)` is deaf in some direction, so may be silent and sound."""
        frequencies = self.speed_of_sound / self.layout.aperture * np.array([0.1, 0.3, 1])
        waves = sphere_directions(QUADRATURE, np.eye(3)[2])
        vectors = self.plane_waves().vectors(waves, frequencies.clip(0, self.highest_frequency))
        power = np.sum(np.abs(vectors) ** 2, axis=0)
        return power.min(axis=1) < NULL * power.mean(axis=1)

    @cached_property
    def is_mirror_symmetric(self) -> bool:
        """Whether a source and its mirror image in a line or plane of microphones sound alike."""
        layout = self.layout
        if layout.dimensions == 3 or not self.propagation.is_uniform:
            return False
        probes = sphere_directions(8, np.ones(3) / np.sqrt(3))
        if not self.far_field:
            probes = layout.centre + layout.aperture * probes
        frequency = PROBE_WAVELENGTHS * self.speed_of_sound / layout.aperture
        mirrored = layout.mirrored(probes, self.far_field)
        return bool(self._coherence(probes, mirrored, frequency).min() > ALIKE)

    def direct(self) -> Self:
        """The same array without the walls."""
        return replace(self, propagation=replace(self.propagation, room=None))

    def plane_waves(self) -> Self:
        """The same array, for sound from the far field."""
        return replace(self, propagation=replace(self.propagation, room=None, far_field=True))

    def at(
        self,
        points: np.ndarray,
        positions: np.ndarray,
        frequencies: np.ndarray,
        dtype: type = np.complex128,
    ) -> np.ndarray:
        """Like `vectors`, for the pressure at `points` `(n, 3)` with the array taken away.

        Parameters
        ----------
        points : ndarray, (points, 3)
            Metres.
        positions, frequencies, dtype
            As for `vectors`.

        Returns
        -------
        ndarray, (bins, points, positions)
        """
        paths = self.propagation.paths(positions, points, self.layout.centre)
        return sum_paths(*paths, frequencies, dtype).swapaxes(1, 2)

    def direct_delays(self, positions: np.ndarray) -> np.ndarray:
        """Seconds `(n, mics)` that the direct sound takes to the microphones' positions.

        Parameters
        ----------
        positions : ndarray, (n, 3)
            Metres, or unit vectors in the far field.

        Returns
        -------
        ndarray, (n, mics)
        """
        return self.propagation.paths(positions, self.mics)[1][:, 0]

    def ranges(self, positions: np.ndarray) -> np.ndarray:
        """The mean distance `(n,)` from the microphones; 1 in the far field.

        A distance between positions divided by it is about an angle in radians.

        Parameters
        ----------
        positions : ndarray, (n, 3)
            Metres, or unit vectors in the far field.

        Returns
        -------
        ndarray, (n,)
            Metres.
        """
        if self.far_field:
            return np.ones(len(positions))
        return distances(positions, self.mics).mean(axis=1)

    def _coherence(self, first: np.ndarray, second: np.ndarray, frequency: float) -> np.ndarray:
        one, other = (self.vectors(p, np.array([frequency]))[0].T for p in (first, second))
        norms = np.vecdot(one, one).real * np.vecdot(other, other).real
        return np.abs(np.vecdot(one, other)) ** 2 / norms.clip(np.finfo(float).tiny)


@dataclass(frozen=True, eq=False)
class PathSteering(Steering):
    """Omnidirectional points that do not disturb the field: each vector is a sum of delays.

    The likelihood works on the paths themselves, which is many times faster than on `vectors`.
    """

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.mics)

    @property
    def has_nulls(self) -> np.ndarray:
        return np.zeros(len(self.mics), bool)

    def vectors(
        self, positions: np.ndarray, frequencies: np.ndarray, dtype: type = np.complex128
    ) -> np.ndarray:
        return self.at(self.mics, positions, frequencies, dtype)

    def diffuse_coherence(
        self, frequencies: np.ndarray, points: np.ndarray | None = None
    ) -> np.ndarray:
        others = self.mics if points is None else points
        return diffuse_coherence(others, self.mics, frequencies, self.speed_of_sound)

    def phase_gaps(self, first: np.ndarray, second: np.ndarray, frequency: float) -> np.ndarray:
        shifts = self.direct_delays(first) - self.direct_delays(second)
        return 2 * np.pi * frequency * shifts.std(axis=1)
