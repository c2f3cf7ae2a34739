"""Arrays that are known by their measured responses: heads, glasses, robots and enclosures.

Each response is split into the time of its onset and the rest. Both change slowly with direction
even where the phase does not, so each is interpolated on its own, by a thin-plate spline.
"""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from sonosift.acoustics.compact import CompactArray
from sonosift.acoustics.geometry import angles, as_positions, distances, sphere_directions
from sonosift.acoustics.propagation import SPEED_OF_SOUND
from sonosift.acoustics.region import Directions
from sonosift.dsp.direct_sound import direct_sound
from sonosift.errors import InputError

if TYPE_CHECKING:
    from scipy.interpolate import RBFInterpolator

FEWEST_DIRECTIONS = 3
# The spline's cost grows with the cube of the directions, and each use with the values.
MOST_DIRECTIONS, MOST_VALUES = 2000, 2**22
SAME_DIRECTION = 2e-3  # radians
THIN = 0.05  # of their spread: directions that leave a plane by less are one ring
COVERED = 1.5  # times the usual gap between measured directions: further off, none stands for it
LEAST_COVERED = 0.2  # radians that one stands for in any case
LEAST_APERTURE = 0.05  # metres: a smaller array tells direction by its levels more than its delays
GUARD_BAND = 1.3  # times the highest frequency that is needed: a steeper filter would ring
SILENT_END = 1e-6  # of the energy
FIELD_WAVES, FIELD_BINS_A_TAP = 400, 2  # that sum to a diffuse field; its table's resolution
# Relative to the free field, a body passes long waves at about 1. A file whose gain is beyond this
# factor has a scale of its own.
FREE_FIELD_GAIN = 2.0
LONG_WAVES = (2.5, 8.0)  # cycles in the length of a response: 300 to 1,000 Hz at audio rates
FAINTEST = 0.3  # gain: less in all directions is the measuring loudspeaker's, and is made up


@dataclass(frozen=True, eq=False)
class ResponseSet:
    """`taps` `(directions, mics, taps)` at `rate`, whose first comes at `delays` seconds.

    `directions` `(directions, 3)` are unit vectors, and `delays` `(directions, mics)` count from
    the sound's arrival at the array, less `lead` seconds. The file had that arrival at `travel`.
    """

    directions: np.ndarray
    delays: np.ndarray
    taps: np.ndarray
    rate: float
    lead: float
    travel: float

    def interpolated(self, directions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`(n, rows, 1 + taps)`: the delay, then the taps."""
        values = self._spline(directions @ self.axes.T)
        return values.reshape(len(directions), self.taps.shape[1], -1)[:, rows]

    def spectra(
        self, directions: np.ndarray, frequencies: np.ndarray, rows: np.ndarray, dtype: type
    ) -> np.ndarray:
        """`(n, rows, bins)`. Above half the `rate` only the delays go on."""
        real = np.float32 if dtype == np.complex64 else np.float64
        values = self.interpolated(directions, rows).astype(real, copy=False)
        times = np.arange(self.taps.shape[2]) / self.rate - self.lead
        kernel = _phasors(np.outer(times, np.minimum(frequencies, self.rate / 2)), np.complex64)
        spectra = values[..., 1:].reshape(-1, len(times)) @ kernel.astype(dtype).view(real)
        spectra = spectra.view(dtype).reshape(len(directions), len(rows), -1)
        return spectra * _phasors(values[..., :1] * frequencies.astype(real), dtype)

    def up_to(self, frequency: float) -> Self:
        """At a lower rate, if that still holds `frequency` hertz: smaller, and quicker to use."""
        length = self.taps.shape[2]
        count = int(np.ceil(2 * GUARD_BAND * frequency / self.rate * length))
        if count >= length:
            return self
        shares = np.fft.rfftfreq(2 * count, length / count / self.rate) / frequency
        taper = np.cos(np.pi / 2 * ((shares - 1) / (GUARD_BAND - 1)).clip(0, 1)) ** 2
        spectra = np.fft.rfft(self.taps, 2 * length)[..., : count + 1] * taper
        taps = np.fft.irfft(spectra)[..., :count].astype(np.float32)
        return replace(self, taps=taps, rate=self.rate * count / length)

    @cached_property
    def axes(self) -> np.ndarray:
        """Unit vectors `(2 or 3, 3)` that span the directions."""
        offsets = self.directions - self.directions.mean(axis=0)
        _, widths, axes = np.linalg.svd(offsets, full_matrices=False)
        return axes[: 2 + (widths[2] > THIN * widths[1])]

    @cached_property
    def reach(self) -> float:
        """Radians from a measured direction, within which the spline is trusted."""
        gaps = np.sort(distances(self.directions, self.directions), axis=1)[:, 2]
        return max(COVERED * float(np.median(gaps)), LEAST_COVERED)

    @cached_property
    def diffuse_field(self) -> tuple[np.ndarray, np.ndarray]:
        """Hertz `(bins,)`, and the real cross-spectra `(bins, mics, mics)` of a unit field."""
        length = self.taps.shape[2] + int(np.ptp(self.delays) * self.rate)
        frequencies = np.fft.rfftfreq(FIELD_BINS_A_TAP * length, 1 / self.rate)
        waves, rows = sphere_directions(FIELD_WAVES, np.eye(3)[2]), np.arange(self.taps.shape[1])
        spectra = np.ascontiguousarray(self.spectra(waves, frequencies, rows, np.complex64).T)
        parts = spectra.view(np.float32)
        return frequencies, parts @ parts.swapaxes(1, 2) / FIELD_WAVES

    @cached_property
    def _spline(self) -> "RBFInterpolator":
        values = np.concatenate([self.delays[..., None], self.taps], axis=2, dtype=float)
        points = self.directions @ self.axes.T
        return scipy.interpolate.RBFInterpolator(points, values.reshape(len(points), -1), degree=1)


@dataclass(frozen=True, eq=False)
class MeasuredArray(CompactArray):
    """The microphones `rows` of measured `responses`. Make one with `from_responses`.

    Its `mics` are where the delays put them, which for a head is somewhat outside the ears.
    `notes` say what was done to the responses.
    """

    _: KW_ONLY
    responses: ResponseSet
    rows: np.ndarray
    centre: np.ndarray
    notes: tuple[str, ...] = ()

    @classmethod
    def from_responses(
        cls, responses: ArrayLike, rate: float, positions: ArrayLike, centre: ArrayLike = (0, 0, 0)
    ) -> Self:
        """An array from the direct sound of its impulse responses.

        Parameters
        ----------
        responses : array_like, (positions, mics, samples)
            Relative to the free field at the array, as HRTFs are. Any other scale is removed.
        rate : float
            Hertz.
        positions : array_like, (positions, 3)
            Where each response's source stood, in metres. Only its direction is kept.
        centre : array_like, (3,)
            Where the array stood.

        Returns
        -------
        MeasuredArray
            What `decompose` takes as `steering`.
        """
        samples, origin = np.asarray(responses), as_positions(centre, "centre")[0]
        offsets = np.asarray(as_positions(positions, "responses' positions")) - origin
        _check(samples, rate, offsets)
        ranges = np.linalg.norm(offsets, axis=1)
        kept = _distinct(offsets / ranges[:, None], ranges, MOST_DIRECTIONS)
        sound = direct_sound(samples[kept], rate)
        few = slice(max(MOST_VALUES // sound.taps[0].size, FEWEST_DIRECTIONS))
        kept, taps = kept[few], sound.taps[few]
        directions = offsets[kept] / ranges[kept, None]
        delays, travel = _at_array(sound.onsets[few], rate)
        taps = taps * (ranges[kept] / np.median(ranges[kept]))[:, None, None]
        gain, notes = _long_wave_gain(taps), []
        if not 1 / FREE_FIELD_GAIN <= gain <= FREE_FIELD_GAIN:
            taps = taps / gain
            notes.append(
                f"the responses are {20 * np.log10(gain):+.0f} dB from a free field's at low "
                "frequencies, and were scaled to it"
            )
        if sound.is_cut:
            notes.append(
                f"only the first {1000 * taps.shape[2] / rate:.0f} ms of the responses are used, "
                "without the room that they were measured in"
            )
        remaining = np.cumsum(np.sum(taps**2, axis=(0, 1))[::-1])
        taps = taps[..., : np.sum(remaining > SILENT_END * remaining[-1])]
        measured = ResponseSet(
            directions, delays, taps.astype(np.float32), rate, sound.lead, travel
        )
        mics, rows = origin + _acoustic_positions(measured), np.arange(taps.shape[1])
        return cls(mics, responses=measured, rows=rows, centre=origin, notes=tuple(notes))

    @property
    def origin(self) -> np.ndarray:
        return self.centre

    @property
    def has_lookalikes(self) -> bool:
        return True

    @property
    def highest_frequency(self) -> float:
        return self.responses.rate / 2

    @cached_property
    def is_mirror_symmetric(self) -> bool:
        """Only measurements could show that it is, and they never agree exactly."""
        return False

    @cached_property
    def field_of_view(self) -> Directions:
        """The azimuths and elevations that were measured."""
        azimuths, elevations = angles(self.responses.directions)
        azimuths, reach = np.sort(azimuths), np.degrees(self.responses.reach)
        gaps = np.diff(azimuths, append=azimuths[0] + 360)
        first = azimuths[(gaps.argmax() + 1) % len(gaps)]
        first -= 360 * (first > gaps.max())
        around = (first, first + 360 - gaps.max()) if gaps.max() > 2 * reach else (0, 360)
        up = elevations.min(), elevations.max()
        if np.ptp(elevations) < np.degrees(THIN):
            up = (elevations.mean(),) * 2
        return Directions(tuple(np.round(around, 1)), tuple(np.round(up, 1) + 0.0))

    def covers(self, directions: np.ndarray) -> np.ndarray:
        """Whether unit vectors `(n, 3)` are near enough to measured ones.

        Parameters
        ----------
        directions : ndarray, (n, 3)

        Returns
        -------
        ndarray of bool, (n,)
        """
        return distances(directions, self.responses.directions).min(axis=1) < self.responses.reach

    def select(self, rows: np.ndarray) -> Self:
        return replace(self, mics=self.mics[rows], rows=self.rows[rows])

    def up_to(self, frequency: float) -> Self:
        """Without the sound above `frequency`, which makes it quicker.

        Parameters
        ----------
        frequency : float
            Hertz.

        Returns
        -------
        MeasuredArray
        """
        return replace(self, responses=self.responses.up_to(frequency))

    def direction_features(self, directions: np.ndarray) -> np.ndarray:
        # The delays: finer cues are too faint to count sources by, and only place them.
        if self.layout.aperture < LEAST_APERTURE:
            return directions @ self.responses.axes.T @ self.responses.axes
        delays = self.responses.interpolated(directions, self.rows)[..., 0]
        return np.pad(delays - delays.mean(axis=1, keepdims=True), ((0, 0), (0, 1)))  # 3 at least

    def pattern(
        self,
        directions: np.ndarray,
        frequencies: np.ndarray,
        ranges: np.ndarray | None = None,
        dtype: type = np.complex128,
    ) -> np.ndarray:
        spectra = self.responses.spectra(directions, frequencies, self.rows, dtype)
        known, field = self.responses.diffuse_field
        gains = np.sqrt(np.interp(frequencies, known, np.einsum("fii->f", field) / field.shape[1]))
        spectra *= np.maximum(FAINTEST / gains.clip(1e-9), 1)
        return spectra.T

    def diffuse_coherence(
        self, frequencies: np.ndarray, points: np.ndarray | None = None
    ) -> np.ndarray:
        if points is not None:
            return super().diffuse_coherence(frequencies, points)
        known, field = self.responses.diffuse_field
        field = field[:, self.rows[:, None], self.rows]
        field /= np.einsum("fii->f", field).clip(1e-30)[:, None, None] / len(self.rows)
        between = scipy.interpolate.make_interp_spline(known, field, k=1, check_finite=False)
        return between(np.minimum(frequencies, known[-1])).astype(frequencies.dtype)


def _check(responses: np.ndarray, rate: float, offsets: np.ndarray) -> None:
    if responses.ndim != 3 or responses.dtype.kind not in "fiu" or not responses.size:
        raise InputError(
            "impulse responses must be real numbers shaped (positions, mics, samples), not "
            f"{responses.dtype} shaped {responses.shape}"
        )
    if not 0 < rate < np.inf:
        raise InputError(f"the sampling rate must be a positive number of hertz, not {rate}")
    if len(offsets) != len(responses):
        raise InputError(
            f"there are {len(responses)} responses but {len(offsets)} positions; give one for each"
        )
    faults = {
        "holds NaN or infinite values": ~np.isfinite(responses).all(axis=(1, 2)),
        "is silent": ~responses.any(axis=(1, 2)),
        "was measured at the array itself, so has no direction": ~offsets.any(axis=1),
    }
    for fault, is_faulty in faults.items():
        if is_faulty.any():
            raise InputError(f"response {is_faulty.argmax() + 1} {fault}; leave it out")


def _distinct(directions: np.ndarray, ranges: np.ndarray, most: int) -> np.ndarray:
    """The rows of different `directions`, each next the farthest from those before it.

    Of several in one direction, that of the greatest range stands for the far field.
    """
    rows: list[int] = []
    gaps = np.full(len(directions), 2.0)
    while len(rows) < most and gaps.max() > SAME_DIRECTION:
        is_same = distances(directions[gaps.argmax()], directions) < SAME_DIRECTION / 2
        rows.append(int(np.argmax(ranges * is_same)))
        gaps = np.minimum(gaps, distances(directions[rows[-1]], directions))
    if len(rows) < FEWEST_DIRECTIONS:
        raise InputError(
            f"the responses come from {len(rows)} direction(s), and at least {FEWEST_DIRECTIONS} "
            "are needed; measure around the array"
        )
    return np.array(rows)


def _at_array(onsets: np.ndarray, rate: float) -> tuple[np.ndarray, float]:
    """`onsets` `(directions, mics)` less the whole samples on the way; and those usual seconds."""
    common, across = onsets.mean(axis=1), np.ptp(onsets, axis=1).max()
    usual = np.median(common)
    # The body's own shadow delays all microphones a little. More is a source that stood elsewhere.
    travel = np.where(np.abs(common - usual) > across / 2, common, usual)
    return onsets - np.rint(travel * rate)[:, None] / rate, float(np.rint(usual * rate) / rate)


def _acoustic_positions(responses: ResponseSet) -> np.ndarray:
    """Metres `(mics, 3)` from their centre, at which points in air would have these delays."""
    along = (responses.directions - responses.directions.mean(axis=0)) @ responses.axes.T
    leads = responses.delays.mean(axis=1, keepdims=True) - responses.delays
    return SPEED_OF_SOUND * np.linalg.lstsq(along, leads)[0].T @ responses.axes


def _long_wave_gain(taps: np.ndarray) -> float:
    cycles = np.outer(np.arange(taps.shape[2]) / taps.shape[2], np.linspace(*LONG_WAVES, 8))
    return float(np.sqrt(np.mean(np.abs(taps @ _phasors(cycles, np.complex64)) ** 2)))


def _phasors(cycles: np.ndarray, dtype: type) -> np.ndarray:
    """`exp(-2πj · cycles)`."""
    phasors: np.ndarray = np.empty(cycles.shape, dtype)
    phases = (-2 * np.pi * cycles).astype(phasors.real.dtype, copy=False)
    phasors.real, phasors.imag = np.cos(phases), np.sin(phases)
    return phasors
