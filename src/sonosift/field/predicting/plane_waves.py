"""The homogeneous term: plane waves whose powers are learned across the bins of wide bands."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sonosift.acoustics.geometry import sphere_directions
from sonosift.dsp.covariance import adjoint, diagonal, square_root
from sonosift.field.model import SoundField
from sonosift.progress import steps
from sonosift.solvers.group_sparse import sbl

DIRECTIONS = 400  # more change no prediction, and cost time
BAND_RATIO = 2**0.5  # between the centres of bands
# Each band learns from an octave on either side: an alias moves with frequency, a wave does not.
REACH = 2.0
LOWEST_CENTRE = 1 / 32  # of the highest frequency
BINS_A_BAND = 48
ROUNDS = 30  # stopped early, the powers stay smooth where the data say little
WHITE_FLOOR = 1e-5  # of a bin's power: keeps noise-free data invertible


@dataclass(frozen=True, eq=False)
class PlaneWaves:
    """The ambient field, as shares of each bin's `power` `(bins,)` in Pa² at the microphones.

    In the bands around `centres` `(bands,)` hertz, `directional` `(bands, directions)` arrives from
    the unit vectors `directions`, `diffuse` `(bands,)` from everywhere alike, and `white`
    `(bands,)` is the microphones' own. `trust` `(bands, sources)` scales the sources' spectra.
    """

    directions: np.ndarray
    centres: np.ndarray
    directional: np.ndarray
    diffuse: np.ndarray
    white: np.ndarray
    trust: np.ndarray
    power: np.ndarray

    def weights(self, frequencies: np.ndarray) -> np.ndarray:
        """`(bins, bands)`, which interpolate between the bands."""
        each = np.eye(len(self.centres))
        return np.column_stack([np.interp(frequencies, self.centres, band) for band in each])


def learn_plane_waves(sound: SoundField) -> PlaneWaves:
    """See `Scene.plane_waves`. The sources outside the region must be among `sound`'s."""
    frequencies, mics, sources = sound.frequencies, len(sound.mics), len(sound.sources)
    directions = sphere_directions(DIRECTIONS, sound.steering.layout.axes[0])
    power = diagonal(sound.csm) @ np.abs(sound.gains) ** -2 / mics
    power = power.clip(1e-12 * power.max() or 1)
    lowest = max(frequencies[0], LOWEST_CENTRE * frequencies[-1])
    count = int(np.log(frequencies[-1] / lowest) / np.log(BAND_RATIO))
    centres = frequencies[-1] / BAND_RATIO ** np.arange(count, -1, -1)
    gamma = np.array(
        [
            _band_shares(sound, directions, power, _bins_around(frequencies, centre))
            for centre in steps(centres, "Learning the ambient field")
        ]
    )
    directional, trust = gamma[:, :DIRECTIONS], gamma[:, DIRECTIONS : DIRECTIONS + sources]
    diffuse, white = gamma[:, -mics - 1], gamma[:, -1] + WHITE_FLOOR
    return PlaneWaves(directions, centres, directional / DIRECTIONS, diffuse, white, trust, power)


def _bins_around(frequencies: np.ndarray, centre: float) -> np.ndarray:
    near = np.flatnonzero((frequencies >= centre / REACH) & (frequencies <= centre * REACH))
    near = near if len(near) else np.abs(frequencies - centre).argmin(keepdims=True)
    return near[np.unique(np.linspace(0, len(near) - 1, BINS_A_BAND).astype(int))]


def _band_shares(
    sound: SoundField, directions: np.ndarray, power: np.ndarray, bins: np.ndarray
) -> np.ndarray:
    """The variances of the plane waves, the sources, the diffuse field and the noise."""
    frequencies, mics = sound.frequencies[bins], len(sound.mics)
    coherence = sound.steering.diffuse_coherence(frequencies)
    # Unit atoms: the diffuse field and the noise are each one group, and start with their share.
    atoms = [
        sound.steering.plane_waves().vectors(directions, frequencies) / np.sqrt(DIRECTIONS),
        sound.transfer(frequencies) * np.sqrt(sound.spectra[bins] / power[bins, None])[:, None],
        square_root(coherence),
        np.broadcast_to(np.eye(mics), coherence.shape),
    ]
    groups = np.concatenate([np.arange(DIRECTIONS + len(sound.sources)), np.repeat([-2, -1], mics)])
    observations = square_root(sound.field_csm(bins) * (mics / power[bins, None, None]))
    options: dict[str, Any] = {"groups": groups, "method": "fixed-point", "iterations": ROUNDS}
    gamma = sbl(np.concatenate(atoms, axis=2), observations, WHITE_FLOOR, **options).gamma
    assert gamma is not None
    return gamma


def ambient_covariances(
    sound: SoundField, waves: PlaneWaves, frequencies: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pa² a bin between `points` and microphones `(bins, points, mics)`, and between the latter."""
    shares = waves.weights(frequencies) * sound.interpolated(waves.power, frequencies)[:, None]
    scale = shares.max() or 1.0  # keeps single precision in range
    weights = (shares @ waves.directional / scale).astype(np.float32)[:, None]
    diffuse, far = (shares @ waves.diffuse)[:, None, None], sound.steering.plane_waves()
    at_mics = far.vectors(waves.directions, frequencies, np.complex64)
    at_points = far.at(points, waves.directions, frequencies, np.complex64)
    back = adjoint(at_mics * weights)
    cross, own = (scale * (vectors @ back).astype(complex) for vectors in (at_points, at_mics))
    return (
        cross + diffuse * far.diffuse_coherence(frequencies, points),
        own + diffuse * far.diffuse_coherence(frequencies),
    )


def quadrature_covariances(
    sound: SoundField, waves: PlaneWaves, frequencies: np.ndarray, arriving: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The same for any outputs, which get `arriving` `(bins, outputs, directions)` of each wave."""
    shares, at_mics = wave_shares(sound, waves, frequencies)
    back = adjoint(at_mics * shares.astype(np.float32)[:, None])
    power = sound.interpolated(waves.power, frequencies)[:, None, None]
    return power * (arriving @ back), power * (at_mics @ back)


def wave_shares(
    sound: SoundField, waves: PlaneWaves, frequencies: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each wave's share `(bins, directions)` with the diffuse field among them; and its vectors."""
    at_mics = sound.steering.plane_waves().vectors(waves.directions, frequencies, np.complex64)
    weights, gains = waves.weights(frequencies), np.vecdot(at_mics, at_mics).real.mean(axis=1)
    diffuse = (
        weights @ waves.diffuse / gains.clip(1e-30)
    )  # it is known by its power at the channels
    return weights @ waves.directional + diffuse[:, None], at_mics
