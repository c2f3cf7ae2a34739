"""A sound field as plain data: its sources, its ambient field, and the array that heard them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isqrt
from typing import Any, Self

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.acoustics.levels import AIR, Medium
from sonosift.acoustics.motion import Motion
from sonosift.acoustics.multipoles import multipole_transfer
from sonosift.acoustics.propagation import Propagation, sum_paths
from sonosift.acoustics.region import Directions, Region
from sonosift.acoustics.steering import Steering
from sonosift.acoustics.unplaced import NO_POSITIONS, Unplaced
from sonosift.dsp.recording import Recording
from sonosift.errors import InputError
from sonosift.field.measurement import Measurement
from sonosift.field.source import Source

REVERBERANT = 0.03  # the diffuse field's share of the sound: a model's own errors leave less


@dataclass(frozen=True, eq=False)
class Ambient:
    """What the sources leave, in one-sided Pa² a bin at the microphones.

    Attributes
    ----------
    noise : ndarray, (bins, mics)
        Each microphone's own.
    diffuse : ndarray, (bins,)
        The isotropic field.
    outside : tuple of Source
        Sources that were heard from beyond the region.
    fixed : tuple of Source
        Those that stand still, where the region moves.
    """

    noise: np.ndarray
    diffuse: np.ndarray
    outside: tuple[Source, ...] = ()
    fixed: tuple[Source, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class SoundField:
    """Sources and ambient field, with all that they were estimated from.

    Attributes
    ----------
    sources : tuple of Source
        Loudest first.
    ambient : Ambient
    steering : Steering
        The microphones used, in their medium.
    measurement : Measurement
        Calibrated, and of the channels used alone.
    channels : ndarray, (mics,)
        Those channels' indices in the input, from 0.
    gains : ndarray, (mics,)
        Their learned sensitivities: a microphone hears `gain` times the field.
    region : Region or Directions
    calibrated : bool
        Whether the samples are known to be pascals.
    settings : mapping
        The keywords of `decompose` that repeat the run.
    warnings, notes : tuple of str
        Doubts about this result, and standing limits of the geometry.
    grid_power : ndarray, (points,), or None
        A grid solver's Pa² at 1 m, for each point of the region's grid.
    motion : Motion or None
        How the region moves. It and the sources are then as at time 0, with their levels at rest.
    medium : Medium
        What levels refer to.
    by_delays : bool
        Whether the sources were found by their delays alone. Each then has its `arrivals`.
    """

    sources: tuple[Source, ...]
    ambient: Ambient
    steering: Steering
    measurement: Measurement
    channels: np.ndarray
    gains: np.ndarray
    region: Region | Directions
    calibrated: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    grid_power: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    medium: Medium = AIR
    by_delays: bool = False
    motion: Motion | None = None

    @property
    def has_positions(self) -> bool:
        """Whether the microphones' positions are known. If not, `mics` and `positions` are NaN."""
        return not isinstance(self.steering, Unplaced)

    @property
    def mics(self) -> np.ndarray:
        """Metres `(mics, 3)`, of the microphones used."""
        return self.steering.mics

    @property
    def propagation(self) -> Propagation:
        """The medium and its walls."""
        return self.steering.propagation

    @property
    def frequencies(self) -> np.ndarray:
        """Hertz `(bins,)`."""
        return self.measurement.frequencies

    @cached_property
    def csm(self) -> np.ndarray:
        """The measured cross-spectra `(bins, mics, mics)` less any background, in Pa² a bin."""
        measurement = self.measurement
        if not measurement.background:
            return measurement.csm
        points = self.with_outside().as_points()[0]
        sources = points.transfer(self.frequencies) * self.gains[:, None]
        sources *= np.sqrt(points.spectra)[:, None]
        # With those a little higher, they span what a frame's finite length adds.
        nudged = self.frequencies, self.frequencies + measurement.bin_width / 4
        rig = np.dstack([self.steering.vectors(measurement.rig.places, f) for f in nudged])
        rig = rig[..., : None if measurement.bin_width else len(measurement.rig.places)]
        rig *= self.gains[:, None]
        return measurement.background.removed_from(
            measurement.csm, measurement.rig.gain, rig, sources
        )

    @property
    def snapshots(self) -> float:
        """How many independent averages `csm` amounts to; a background adds its own chance."""
        own, background = self.measurement.snapshots, self.measurement.background
        return 1 / (1 / own + 1 / background.snapshots) if background else own

    @property
    def recording(self) -> Recording | None:
        """`None` for cross-spectral input."""
        return self.measurement.recording

    @property
    def positions(self) -> np.ndarray:
        """The sources' `place`, `(sources, 3)`."""
        return np.reshape([source.place for source in self.sources], (-1, 3))

    @property
    def spectra(self) -> np.ndarray:
        """The sources' `spectrum`, `(bins, sources)`."""
        return np.reshape([s.spectrum for s in self.sources], (-1, len(self.frequencies))).T

    @property
    def is_reverberant(self) -> bool:
        """Whether much of the sound is diffuse, as in a room."""
        noise = self.ambient.noise.clip(0) @ np.abs(self.gains) ** -2 / len(self.mics)
        total = noise + self.ambient.diffuse + self.with_outside().received_power().sum(axis=1)
        total = total.clip(np.finfo(float).tiny)
        return is_reverberant(noise / total, self.ambient.diffuse / total)

    def require_recording(self) -> Recording:
        """The recording, for work that needs samples."""
        if self.recording is None:
            raise InputError("this scene has no samples, so no audio; decompose a recording")
        return self.recording

    def require_phases(self) -> None:
        """Refuse work that needs to know how the array hears any place, to the wavelength."""
        if not self.has_positions:
            raise InputError(NO_POSITIONS)
        if self.motion:
            raise InputError("this needs sources that stand still, and this scene's region moves")
        if self.by_delays:
            raise InputError(
                "this needs positions that hold to a fraction of a wavelength, and these sources "
                "were found by their delays alone; use microphones that are closer together"
            )

    def field_csm(self, bins: np.ndarray) -> np.ndarray:
        """The cross-spectra of these `bins` with the learned gains taken out.

        Parameters
        ----------
        bins : ndarray of int
            Indices into `frequencies`.

        Returns
        -------
        ndarray, (bins, mics, mics)
            One-sided Pa² a bin.
        """
        return self.csm[bins] * np.outer(1 / self.gains, 1 / self.gains.conj())

    def transfer(
        self, frequencies: np.ndarray, points: np.ndarray | None = None, direct: bool = False
    ) -> np.ndarray:
        """The sources' steering vectors `(bins, mics, sources)`, or their pressure at `points`.

        They hold each source's directivity and, unless `direct`, a known room's images; not
        `gains`.

        Parameters
        ----------
        frequencies : ndarray, (bins,)
            Hertz.
        points : ndarray, (points, 3), optional
            Metres.
        direct : bool

        Returns
        -------
        ndarray, (bins, mics or points, sources)
        """
        if self.by_delays and points is None:
            paths = [(s.arrivals.amplitudes, s.arrivals.delays) for s in self.sources if s.arrivals]
            amplitudes, delays = np.reshape(paths, (-1, 2, 1, len(self.mics))).swapaxes(0, 1)
            return sum_paths(amplitudes, delays, frequencies).swapaxes(1, 2)
        self.require_phases()
        steering = self.steering.direct() if direct else self.steering
        if points is None:
            points, transfer = self.mics, steering.vectors(self.positions, frequencies)
        else:
            transfer = steering.at(points, self.positions, frequencies)
        for index, source in enumerate(self.sources):
            if source.directivity is not None:
                order = isqrt(len(source.directivity)) - 1
                terms = multipole_transfer(
                    steering.propagation, source.place[None], points, frequencies, order
                )
                transfer[..., index] = terms[:, :, 0] @ source.directivity
            if source.response is not None and self.recording:
                times = np.arange(source.response.shape[1]) / self.recording.rate
                phasors = sum_paths(np.ones((1, 1, len(times))), times[None, None], frequencies)
                nearest = distances(points, self.mics).argmin(axis=1)
                transfer[..., index] = phasors[:, 0] @ source.response[nearest].T
        return transfer

    def emitter_vectors(self, frequencies: np.ndarray) -> np.ndarray:
        """`(bins, mics, emitters)`: the sources, then their echoes and the sources outside.

        Parameters
        ----------
        frequencies : ndarray, (bins,)
            Hertz.

        Returns
        -------
        ndarray, (bins, mics, emitters)
        """
        others = [echo.place for source in self.sources for echo in source.echoes]
        others += [source.place for source in self.ambient.outside]
        elsewhere = self.steering.vectors(np.reshape(others, (-1, 3)), frequencies)
        return np.concatenate([self.transfer(frequencies), elsewhere], axis=2)

    def received_power(self) -> np.ndarray:
        """Each source's Pa² a bin at the average microphone, `(bins, sources)`."""
        middle = self.frequencies[[len(self.frequencies) // 2]]
        return self.spectra * np.mean(np.abs(self.transfer(middle)[0]) ** 2, axis=0)

    def with_outside(self, least: float = 0.0) -> Self:
        """With the sources beyond the region too, if `least` times as loud as the faintest.

        Parameters
        ----------
        least : float
            A ratio of powers at the microphones.

        Returns
        -------
        SoundField
            Of the same class.
        """
        wider, count = replace(self, sources=self.sources + self.ambient.outside), len(self.sources)
        if not (least and count):
            return wider
        power = wider.received_power().sum(axis=0)
        loud = power[count:] >= least * power[:count].min()
        outside = (source for source, kept in zip(self.ambient.outside, loud, strict=True) if kept)
        return replace(self, sources=(*self.sources, *outside))

    def as_points(self) -> tuple[Self, np.ndarray]:
        """With points in place of each line or patch, and the index of each point's source."""
        extended = sum(source.extent is not None for source in self.sources)
        points, owners = [], []
        for index, source in enumerate(self.sources):
            own = [source]
            if source.extent:  # half as many as microphones are still told apart
                places, shares = source.extent.samples(max(len(self.mics) // 2 // extended, 2))
                if source.far_field:
                    places /= np.linalg.norm(places, axis=1, keepdims=True)
                own = [
                    replace(source, place=place, spectrum=share * source.spectrum, extent=None)
                    for place, share in zip(places, shares, strict=True)
                ]
            points += own
            owners += [index] * len(own)
        return replace(self, sources=tuple(points)), np.array(owners, int)

    def interpolated(self, values: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
        """`values` `(bins, ...)` at other `frequencies`, held constant beyond the band.

        Parameters
        ----------
        values : ndarray, (bins, ...)
            At `self.frequencies`.
        frequencies : ndarray, (n,)
            Hertz.

        Returns
        -------
        ndarray, (n, ...)
        """
        index = np.interp(frequencies, self.frequencies, np.arange(len(values)))
        below = index.astype(int)
        above = np.minimum(below + 1, len(values) - 1)
        weight = (index - below).reshape(-1, *[1] * (values.ndim - 1))
        return (1 - weight) * values[below] + weight * values[above]


def is_reverberant(noise: np.ndarray, diffuse: np.ndarray) -> bool:
    """Whether a diffuse field fills the bins in which anything exceeds the noise.

    `noise` and `diffuse` `(bins,)` are shares of each bin's power.
    """
    weights = (1 - noise).clip(0) ** 2
    return bool(weights @ diffuse > REVERBERANT * weights.sum())


def reference_row(channels: np.ndarray, reference: int | None) -> int:
    """Where the input's channel `reference` (from 0) is among `channels`; by default first."""
    if reference is None:
        return 0
    rows = np.flatnonzero(channels == reference)
    if not len(rows):
        raise InputError(
            f"channel {reference + 1} (counting from 1) is not among those used; choose "
            f"another reference, such as channel {channels[0] + 1}"
        )
    return int(rows[0])
