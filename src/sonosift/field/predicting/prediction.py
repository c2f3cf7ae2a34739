"""The field where no microphone stood: its conditional mean, given the microphones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from sonosift.acoustics.geometry import as_positions, distances
from sonosift.dsp.covariance import adjoint, diagonal, loaded
from sonosift.dsp.stft import Stft
from sonosift.dsp.streaming import filtered
from sonosift.errors import InputError
from sonosift.field.model import SoundField
from sonosift.field.predicting.plane_waves import (
    PlaneWaves,
    ambient_covariances,
    learn_plane_waves,
    wave_shares,
)
from sonosift.field.separating.beams import MISFIT, delay_stft, signal_filters
from sonosift.parallel import map_slices, own_threads
from sonosift.solvers.columns import require_room

ON_SOURCE = 0.005  # of its range from the array: so near a source, the pressure has no limit
POINTS_A_PASS = 128
PICTURE_POINTS_A_PASS = 2048
ERROR_BINS = 256  # enough to sum an error over
BLOCK_VALUES = 2**20
VALUES_A_POINT = 256  # that the plane waves take in each bin

Design = Callable[[np.ndarray], np.ndarray]  # from frequencies to filters (bins, outputs, mics)


@dataclass(frozen=True, eq=False)
class Predictor:
    """`given` as a Gaussian field: `p(points) ≈ K(points, mics) (K(mics, mics) + N)⁻¹ x`."""

    given: SoundField

    @cached_property
    def sound(self) -> SoundField:
        """With the sources outside the region among the others."""
        return self.given.with_outside()

    @cached_property
    def plane_waves(self) -> PlaneWaves:
        return learn_plane_waves(self.sound)

    @cached_property
    def ambient_waves(self) -> PlaneWaves | None:
        """`None` where the sources and the microphones' own noise explain everything."""
        given = self.given
        if any(source.response is not None for source in given.sources):
            raise InputError("a given dictionary holds only at the microphones, so cannot predict")
        has_rest = given.ambient.diffuse.any() or given.ambient.outside or not given.sources
        is_rough = given.grid_power is not None or any(s.echoes for s in given.sources)
        return self.plane_waves if has_rest or is_rough else None

    def checked(self, points: ArrayLike) -> np.ndarray:
        """`points` `(n, 3)`, refused if one is on a source or outside a known room."""
        checked, room = as_positions(points, "points"), self.given.propagation.room
        if not self.given.steering.far_field:
            gaps = distances(self.given.positions, checked)
            for source, point in np.argwhere(gaps < self.clearances()[:, None]):
                raise InputError(
                    f"point {point + 1} lies on source {source + 1}, where the pressure has no "
                    "limit; move it a little"
                )
        if room and not (inside := room.contains(checked)).all():
            raise InputError(f"point {inside.argmin() + 1} is outside the room; move it inside")
        return checked

    def clearances(self) -> np.ndarray:
        """Metres `(sources,)` within which a point is on a source."""
        return ON_SOURCE * self.given.steering.ranges(self.given.positions)

    def predict(self, points: ArrayLike) -> np.ndarray:
        """See `Scene.predict`."""
        checked, length = self.checked(points), self.given.require_recording().length
        require_room("the audio", 4 * len(checked) * length, "predict fewer points at a time")
        audio = np.empty((len(checked), length), np.float32)
        for first in range(0, len(checked), POINTS_A_PASS):
            part = slice(first, first + POINTS_A_PASS)
            np.concatenate(list(self.blocks(checked[part])), axis=1, out=audio[part])
        return audio

    def blocks(self, points: np.ndarray) -> Iterator[np.ndarray]:
        """Consecutive blocks `(points, samples)` of the pressure at `checked` points."""
        mics = self.sound.mics
        stft = delay_stft(self.sound, np.vstack([points, mics]))
        width = (len(points) + len(mics)) * (VALUES_A_POINT if self.ambient_waves else len(mics))
        design = partial(self.filters, points=points)
        return through_filters(self.sound, stft, design, len(points), width, "Predicting")

    def filters(self, frequencies: np.ndarray, points: np.ndarray) -> np.ndarray:
        """`(bins, points, mics)`, from the microphones' spectra to the pressure at `points`."""
        sound = self.sound
        if self.ambient_waves is None:
            return sound.transfer(frequencies, points) @ signal_filters(sound, frequencies)
        cross, own = self._covariances(frequencies, points)
        return adjoint(np.linalg.solve(own, adjoint(cross))) / sound.gains

    def errors_db(self, points: ArrayLike) -> np.ndarray:
        """See `Scene.prediction_errors_db`."""
        checked = self.checked(points)
        parts = np.array_split(checked, -(-len(checked) // POINTS_A_PASS))
        return 10 * np.log10(np.concatenate([self._error_shares(part) for part in parts]))

    def snapshot(self, frequency: float, points: np.ndarray) -> tuple[float, np.ndarray]:
        """The nearest bin's hertz, and pascals `(points,)` of its strongest coherent parts."""
        known = self.given.frequencies
        if not 0.9 * known[0] <= frequency <= 1.1 * known[-1]:
            raise InputError(
                f"the scene holds {known[0]:g} to {known[-1]:g} Hz, not {frequency:g} Hz"
            )
        nearest = np.abs(known - frequency).argmin()
        powers, shapes = np.linalg.eigh(self.given.csm[nearest].astype(complex))
        strongest = slice(-max(len(self.given.sources), 1), None)
        at_mics = shapes[:, strongest] @ np.sqrt(2 * powers[strongest].clip(0))
        parts = np.array_split(points, -(-len(points) // PICTURE_POINTS_A_PASS))
        pressure = [self.filters(known[[nearest]], part)[0] @ at_mics for part in parts]
        return float(known[nearest]), np.concatenate(pressure)

    def _error_shares(self, points: np.ndarray) -> np.ndarray:
        sound = self.sound
        frequencies = sound.frequencies[:: -(-len(sound.frequencies) // ERROR_BINS)]
        arriving = np.abs(sound.transfer(frequencies, points)) ** 2
        arriving *= self._spectra(frequencies)[:, None]
        total = arriving.sum(axis=2)
        if waves := self.ambient_waves:
            share = wave_shares(sound, waves, frequencies)[0].sum(axis=1)
            total += (share * sound.interpolated(waves.power, frequencies))[:, None]
        cross, own = self._covariances(frequencies, points)
        explained = np.vecdot(cross, adjoint(np.linalg.solve(own, adjoint(cross)))).real
        omega = 2 * np.pi * frequencies
        misplaced = np.einsum("bpk,b,pk->p", arriving, omega**2, self._delay_variances(points))
        error = (total - explained).clip(0).sum(axis=0) + misplaced
        return (error / total.sum(axis=0).clip(1e-300) + MISFIT).clip(None, 1)

    def _spectra(self, frequencies: np.ndarray) -> np.ndarray:
        spectra, waves = (
            self.sound.interpolated(self.sound.spectra, frequencies),
            self.ambient_waves,
        )
        return spectra * (waves.weights(frequencies) @ waves.trust) if waves else spectra

    def _covariances(
        self, frequencies: np.ndarray, points: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        sound, waves = self.sound, self.ambient_waves
        ambient = ambient_covariances(sound, waves, frequencies, points) if waves else None
        return self.covariances(frequencies, sound.transfer(frequencies, points), ambient)

    def covariances(
        self,
        frequencies: np.ndarray,
        heard: np.ndarray,
        ambient: tuple[np.ndarray, np.ndarray] | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Those between outputs and microphones, and that of the microphones' signals.

        The outputs get `heard` `(bins, outputs, sources)` of the sources. `ambient` is the same
        pair for the `ambient_waves`.
        """
        sound, vectors = self.sound, self.sound.transfer(frequencies)
        back = adjoint(vectors * self._spectra(frequencies)[:, None])
        cross, own = heard @ back, vectors @ back
        white = sound.interpolated(sound.ambient.noise.clip(0), frequencies).mean(axis=1)
        if (waves := self.ambient_waves) and ambient:
            cross, own = cross + ambient[0], own + ambient[1]
            white = waves.weights(frequencies) @ waves.white
            white *= sound.interpolated(waves.power, frequencies)
        own += white[:, None, None] * np.eye(len(sound.mics))
        return cross, loaded(own, MISFIT / 10 if diagonal(own).any() else 0)

    def _delay_variances(self, points: np.ndarray) -> np.ndarray:
        """`(points, sources)` in s²: what the positions' errors give each delay."""
        sound = self.sound
        if sound.steering.far_field or not sound.sources:
            return np.zeros((len(points), len(sound.sources)))
        # A wrong speed of sound moves a source, but the fit and the prediction then share it.
        errors = np.array(
            [s.standard_error if s.random_error is None else s.random_error for s in sound.sources]
        )
        errors[len(self.given.sources) :] = 0  # far off, the range is vague and matters little

        def sights(targets: np.ndarray) -> np.ndarray:
            rays = targets[:, None] - sound.positions
            return rays / np.linalg.norm(rays, axis=2, keepdims=True).clip(np.finfo(float).tiny)

        shifts = (sights(points) - sights(sound.mics).mean(axis=0)) * errors
        return np.sum(shifts**2, axis=2) / sound.steering.speed_of_sound**2


@own_threads()
def through_filters(
    sound: SoundField, stft: Stft, design: Design, outputs: int, width: int, description: str
) -> Iterator[np.ndarray]:
    """The recording through the filters of `design`, which works on `width` values a bin."""
    recording = sound.require_recording()
    frequencies = stft.frequencies(recording.rate)
    shape = len(frequencies), outputs, recording.channels
    require_room("the filters", 8 * int(np.prod(shape)), "ask for fewer outputs at a time")
    filters = np.empty(shape, np.complex64)

    def fill(part: slice) -> None:
        filters[part] = design(frequencies[part])

    map_slices(fill, len(frequencies), BLOCK_VALUES // width + 1)
    return filtered(recording, stft, lambda spectra: filters @ spectra, outputs, description)
