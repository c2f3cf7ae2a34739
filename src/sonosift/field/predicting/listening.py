"""The field as a head, or an ambisonic microphone, would hear it at any point."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import isqrt
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sonosift.acoustics.ambisonics import Ambisonics
from sonosift.acoustics.compact import arrivals
from sonosift.acoustics.geometry import unit_vectors
from sonosift.acoustics.measured import MeasuredArray
from sonosift.acoustics.multipoles import multipole_paths, sum_multipole_paths
from sonosift.acoustics.propagation import sum_paths
from sonosift.dsp.covariance import adjoint
from sonosift.errors import InputError, warn
from sonosift.field.model import SoundField
from sonosift.field.predicting.options import HIGHEST_ORDER
from sonosift.field.predicting.plane_waves import quadrature_covariances
from sonosift.field.predicting.prediction import VALUES_A_POINT, Predictor, through_filters
from sonosift.field.separating.beams import delay_stft, signal_filters

# From unit vectors (n, 3) in the listener's own axes, and hertz, to gains (bins or 1, channels, n).
Pattern = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Listener:
    """So many `channels` at `point` `(3,)`. The rows of `axes` are its front, left and top."""

    pattern: Pattern
    channels: int
    point: np.ndarray
    axes: np.ndarray

    @classmethod
    def ambisonic(
        cls, predictor: Predictor, order: int, at: ArrayLike | None, heading: ArrayLike
    ) -> Self:
        """See `Scene.ambisonics`."""
        if order not in range(HIGHEST_ORDER + 1):
            raise InputError(f"the ambisonic order must be from 0 to {HIGHEST_ORDER}, not {order}")
        microphone = Ambisonics.ambix(int(order))
        return cls(microphone.pattern, len(microphone.mics), _point(predictor, at), _axes(heading))

    @classmethod
    def binaural(
        cls, predictor: Predictor, head: MeasuredArray, at: ArrayLike | None, heading: ArrayLike
    ) -> Self:
        """See `Scene.binaural`."""
        if not isinstance(head, MeasuredArray):
            raise InputError("the head is what read_steering returns; read its file first")
        if len(head.mics) != 2:
            raise InputError(f"a head has two ears, and these responses {len(head.mics)} channels")
        sound, point, axes = predictor.given, _point(predictor, at), _axes(heading)
        rate = sound.require_recording().rate
        # The sound's way to the head is taken off in whole samples of the recording.
        rest = head.responses.travel - np.rint(head.responses.travel * rate) / rate
        responses = replace(head.responses, delays=head.responses.delays + rest).up_to(rate / 2)
        directions = arrivals(sound.propagation, sound.positions, point)[0][:, 0] @ axes.T
        warn(
            f"the head was not measured in the direction of source {index + 1}, so that one is "
            "heard from elsewhere; turn the head, or take one that was measured all around"
            for index in np.flatnonzero(~head.covers(directions))
        )

        def pattern(directions: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
            return responses.spectra(directions, frequencies, head.rows, np.complex64).T

        return cls(pattern, 2, point, axes)

    def blocks(self, predictor: Predictor) -> Iterator[np.ndarray]:
        """Consecutive blocks `(channels, samples)`."""
        sound = predictor.sound
        stft = delay_stft(sound, np.vstack([self.point, sound.mics]))
        width = (self.channels + len(sound.mics)) * VALUES_A_POINT
        design = partial(self._filters, predictor)
        return through_filters(sound, stft, design, self.channels, width, "Listening")

    def _filters(self, predictor: Predictor, frequencies: np.ndarray) -> np.ndarray:
        """`(bins, channels, mics)`: the conditional mean, as in `Predictor.filters`."""
        sound, waves = predictor.sound, predictor.ambient_waves
        heard = self._of_sources(sound, frequencies)
        if waves is None:
            return heard @ signal_filters(sound, frequencies)
        pressure = sound.steering.plane_waves().at(self.point[None], waves.directions, frequencies)
        arriving = pressure * self.pattern(waves.directions @ self.axes.T, frequencies)
        ambient = quadrature_covariances(sound, waves, frequencies, arriving)
        cross, own = predictor.covariances(frequencies, heard, ambient)
        return adjoint(np.linalg.solve(own, adjoint(cross))) / sound.gains

    def _of_sources(self, sound: SoundField, frequencies: np.ndarray) -> np.ndarray:
        """`(bins, channels, sources)`: each of a source's paths comes from its own direction."""
        medium, here = sound.propagation, self.point[None]
        directions = arrivals(medium, sound.positions, self.point)[0] @ self.axes.T
        heard = np.empty((len(frequencies), self.channels, len(directions)), complex)
        for index, source in enumerate(sound.sources):
            # The paths take the place of the one point, so that they stay apart.
            if source.directivity is None:
                paths = medium.paths(source.place[None], here, sound.steering.layout.centre)
                gains, delays = (each.swapaxes(1, 2) for each in paths)
                pressure = sum_paths(gains, delays, frequencies)
            else:
                order = isqrt(len(source.directivity)) - 1
                terms, delays = multipole_paths(medium, source.place[None], here, order)
                gains = np.einsum("t,ktnpm->knmp", source.directivity, terms)
                pressure = sum_multipole_paths(gains, delays.swapaxes(1, 2), frequencies)
            heard[..., index] = np.sum(pressure * self.pattern(directions[index], frequencies), 2)
        return heard


def head_notes(head: MeasuredArray, rate: float) -> list[str]:
    """What a user should know of `head`, for a recording at `rate` hertz."""
    notes = list(head.notes)
    if head.mics[0, 1] < head.mics[1, 1]:
        notes.append(
            "by the file's own directions, its first channel is the right ear; the channels are "
            "written in the file's order, so left and right are swapped"
        )
    if head.highest_frequency < rate / 2:
        notes.append(f"the head was measured up to {head.highest_frequency:g} Hz alone")
    return notes


def _point(predictor: Predictor, at: ArrayLike | None) -> np.ndarray:
    points = predictor.checked(predictor.given.steering.origin if at is None else at)
    if len(points) != 1:
        raise InputError(f"a listener stands at one point, not {len(points)}; give one X,Y,Z")
    return points[0]


def _axes(heading: ArrayLike) -> np.ndarray:
    """Those of a listener who faces an azimuth, or an azimuth and elevation, in degrees."""
    angles = np.ravel(heading)
    if angles.dtype.kind not in "fiu" or len(angles) not in (1, 2) or not np.isfinite(angles).all():
        raise InputError("the `heading` is an azimuth, or an azimuth and elevation, in degrees")
    azimuth, elevation = np.append(angles, 0.0)[:2]
    if abs(elevation) > 90:
        raise InputError(f"the `heading` has an elevation of {elevation:g}°; give -90 to 90")
    front, left = unit_vectors(azimuth, elevation), unit_vectors(azimuth + 90, 0)
    return np.array([front, left, np.cross(front, left)])
