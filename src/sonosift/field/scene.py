"""What users hold: a sound field with everything that can be done with it."""

from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from sonosift.acoustics.levels import Levels
from sonosift.acoustics.measured import MeasuredArray
from sonosift.acoustics.region import Region
from sonosift.dsp.relative import Rtf
from sonosift.field.mapping.maps import SoundMap, sound_map, source_levels
from sonosift.field.model import SoundField
from sonosift.field.moving.results import order_spectra
from sonosift.field.predicting.listening import Listener
from sonosift.field.predicting.plane_waves import PlaneWaves
from sonosift.field.predicting.prediction import Predictor
from sonosift.field.predicting.reproduction import METHODS, REGULARISATION, feed_blocks
from sonosift.field.separating.separator import source_rtf, source_signals

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LISTED = 12  # sources in a repr


class Scene(SoundField):
    """The result of `decompose`. Audio, maps and predictions are computed on request.

    Attributes
    ----------
    sources : tuple of Source
        Loudest first. A line or patch has an `extent`.
    ambient : Ambient
        The noise, the diffuse field, and sources outside the region.
    warnings : tuple of str
        Doubts about this result.
    notes : tuple of str
        Standing limits of the geometry, such as a plane's mirror side.
    settings : mapping
        `decompose(recording, **settings)` repeats the run, given the original recording.
    mics, channels, gains : ndarray
        The microphones used: positions `(mics, 3)` in metres, indices in the input from 0, and
        learned sensitivities.
    frequencies, csm : ndarray
        Hertz `(bins,)`, and the cross-spectra `(bins, mics, mics)` in one-sided Pa² a bin.
    region : Region or Directions
    recording : Recording or None
    motion : Motion or None
        How the region moves: `motion.at(source.position, times)` is a source's path.
    """

    @classmethod
    def of(cls, sound: SoundField) -> Self:
        """A solver's plain result, with the methods that users call.

        Parameters
        ----------
        sound : SoundField

        Returns
        -------
        Scene
        """
        return cls(**{field.name: getattr(sound, field.name) for field in fields(sound)})

    def __repr__(self) -> str:
        low, high = self.frequencies[[0, -1]]
        where = self.region if self.has_positions else "no positions"
        lines = [f"Scene({len(self.mics)} microphones, {low:g} to {high:g} Hz, {where})"]
        lines += [f"  {number}: {source!r}" for number, source in enumerate(self.sources[:LISTED])]
        if len(self.sources) > LISTED:
            lines.append(f"  and {len(self.sources) - LISTED} more")
        if not self.sources:
            lines.append("  no source")
        if self.warnings:
            lines.append(f"  {len(self.warnings)} warning(s); see .warnings")
        if self.notes:
            lines.append(f"  {len(self.notes)} note(s); see .notes")
        return "\n".join(lines)

    def signals(self, reference: int | None = None, dry: bool = False) -> np.ndarray:
        """Each source's audio, as one microphone heard it.

        Parameters
        ----------
        reference : int, optional
            That microphone's channel, from 0; by default the first in use.
        dry : bool
            Whether to give the direct sound alone, without the reverberation.

        Returns
        -------
        ndarray, (sources, samples)
            Pascals, with the recording's timing.
        """
        return source_signals(self, reference, dry)

    def rtf(self, index: int, reference: int | None = None) -> Rtf:
        """How each microphone hears one source.

        Parameters
        ----------
        index : int
            The source, from 0.
        reference : int, optional
            The channel to compare with, from 0; by default the first in use.

        Returns
        -------
        Rtf
            With a row for each of `mics`.
        """
        return source_rtf(self, index, reference)

    def levels(self) -> Levels:
        """The sources' levels at 1 m.

        Returns
        -------
        Levels
            Total, A-weighted, octave and third-octave, and sound power, with one row a source.
        """
        return source_levels(self)

    def orders(self) -> tuple[np.ndarray, np.ndarray]:
        """The spectra of the sources on a rotor, by cycles a turn.

        Returns
        -------
        orders : ndarray, (n,)
            In steps of a quarter.
        spectra : ndarray, (sources, n)
            Pa² a step at 1 m.
        """
        return order_spectra(self)

    def map(self) -> SoundMap:
        """Where the sound comes from.

        Returns
        -------
        SoundMap
            The sources at their `levels`, with a line or patch spread over its extent, and any
            other distributed sound. Its `sector` sums a part of the region.
        """
        return self._map

    @cached_property
    def _map(self) -> SoundMap:
        return sound_map(self)

    @cached_property
    def predictor(self) -> Predictor:
        """What `predict` and `reproduce` share."""
        self.require_phases()
        return Predictor(self.as_points()[0])

    @property
    def plane_waves(self) -> PlaneWaves:
        """The ambient field's power by direction and band, learned when first asked for."""
        return self.predictor.plane_waves

    def predict(self, points: ArrayLike) -> np.ndarray:
        """The audio where no microphone stood, from the sources and the ambient field.

        Parameters
        ----------
        points : array_like, (points, 3)
            Metres.

        Returns
        -------
        ndarray, (points, samples)
            Pascals: the conditional mean of a Gaussian field, given the microphones.
        """
        return self.predictor.predict(points)

    def binaural(
        self, head: MeasuredArray, at: ArrayLike | None = None, heading: ArrayLike = 0
    ) -> np.ndarray:
        """What a listener would hear.

        Parameters
        ----------
        head : MeasuredArray
            The responses of two ears, from `read_steering`, with +x in front and +z on top.
        at : array_like, (3,), optional
            The head's centre in metres; by default the array's.
        heading : float or (azimuth, elevation)
            The way that it faces, in degrees.

        Returns
        -------
        ndarray, (2, samples)
            Pascals at the ears, in the order of `head`.
        """
        listener = Listener.binaural(self.predictor, head, at, heading)
        return np.hstack(list(listener.blocks(self.predictor)))

    def ambisonics(
        self, order: int, at: ArrayLike | None = None, heading: ArrayLike = 0
    ) -> np.ndarray:
        """What an ideal ambisonic microphone would record, as AmbiX.

        Parameters
        ----------
        order : int
        at, heading
            As for `binaural`.

        Returns
        -------
        ndarray, ((order + 1)², samples)
            The first channel is the pressure in pascals.
        """
        listener = Listener.ambisonic(self.predictor, order, at, heading)
        return np.hstack(list(listener.blocks(self.predictor)))

    def prediction_errors_db(self, points: ArrayLike) -> np.ndarray:
        """The error that `predict` expects.

        Parameters
        ----------
        points : array_like, (points, 3)
            Metres.

        Returns
        -------
        ndarray, (points,)
            Its power against that of the field there, in decibels.
        """
        return self.predictor.errors_db(points)

    def reproduce(
        self,
        speakers: ArrayLike,
        zone: Region | str,
        method: str = METHODS[0],
        regularisation: float = REGULARISATION,
    ) -> np.ndarray:
        """Loudspeaker feeds that recreate the field, with no added latency.

        Parameters
        ----------
        speakers : array_like, (speakers, 3)
            Metres, in the recording's coordinates. Each is a monopole in free field.
        zone : Region or str
            Where the field should be right.
        method : {"pressure-matching", "wfs", "wfr"}
            The last two need a line of loudspeakers: wave field synthesis of the sources, and
            the conventional filter on a line of microphones.
        regularisation : float
            Of pressure matching, relative to a loudspeaker's mean power in the zone. More gives
            gentler feeds.

        Returns
        -------
        ndarray, (speakers, samples)
            The pressure in pascals that each loudspeaker makes at 1 m.

        References
        ----------
        S. Koyama, A. Matsubayashi, N. Murata and H. Saruwatari, "Sparse Sound Field Decomposition
        Using Group Sparse Bayesian Learning".
        """
        blocks = feed_blocks(self.predictor, speakers, zone, method, regularisation)
        return np.concatenate(list(blocks), axis=1)

    # Drawing loads Matplotlib, which takes longer than most decompositions, so it waits until here.

    def plot(
        self,
        band: tuple[float, float] | None = None,
        delay_and_sum: bool = False,
        photo: str | Path | None = None,
        field_of_view: float | None = None,
    ) -> "Figure":
        """Draw the map.

        Parameters
        ----------
        band : (low, high), optional
            Hertz; by default all.
        delay_and_sum : bool
            Whether to draw that method's map instead, for comparison.
        photo : path, optional
            A picture to draw it over, taken from the array's centre towards the region, +y up.
        field_of_view : float, optional
            The photo's, in degrees from left to right.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from sonosift.report.map_figure import plot_map
        from sonosift.report.photo import read_photo

        if delay_and_sum and not self.motion:
            self.require_phases()
        sound = None if delay_and_sum else self.map()
        return plot_map(self, sound, band, photo=read_photo(photo, field_of_view))

    def plot_field(self, frequency: float, plane: Region | str | None = None) -> "Figure":
        """Draw the pressure at one frequency.

        Parameters
        ----------
        frequency : float
            Hertz.
        plane : Region or str, optional
            With two ranges; by default around the microphones and sources.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from sonosift.report.field_figure import plot_field

        return plot_field(self.predictor, frequency, plane)

    def _repr_html_(self) -> str:
        from sonosift.report.notebook import notebook_html

        return notebook_html(self, self.map() if self.has_positions else None)
