"""Delay-and-sum over a view, band by band, cheap enough to go into every report.

Each third-octave is steered at its loudest few bins, on a lattice no finer than its beam needs.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from sonosift.acoustics.levels import third_octave_numbers
from sonosift.acoustics.region import Directions
from sonosift.field.mapping.beamforming import beam_norms, beam_outputs, off_diagonal
from sonosift.field.measurement import loudest_in_bands
from sonosift.field.model import SoundField
from sonosift.field.moving.results import following_beams
from sonosift.parallel import map_slices
from sonosift.report.bands import heard_spectrum
from sonosift.report.views import Dome, View

PHASE_STEP = 0.6  # radians, rms over the array, between neighbours of the lattice
FEWEST_POINTS, MOST_POINTS = 12, 64  # along the longer side
SPARE_VALUES, MOST_BINS = 2**17, 32  # microphones times points times bins, for one band
SHARP = 8.0  # radians across the view, from which it is several beams wide
PROBES = 7  # points along each side at which the beam is measured
BLOCK_VALUES = 2**17


@dataclass(frozen=True, eq=False)
class Beam:
    """The output for `bins`, as a share `(rows, columns)` of their power at the microphones.

    The rows go up, from corner to corner of the view.
    """

    bins: np.ndarray
    shares: np.ndarray


@dataclass(frozen=True, eq=False)
class Beams:
    """Below `sharp_from` hertz, one beam covers most of the view. `inside` masks the region."""

    bands: list[Beam]
    sharp_from: float
    inside: np.ndarray

    def usable(self, frequencies: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """`weights` without the frequencies that would flood the picture, if any others remain."""
        sharp = weights * (frequencies >= self.sharp_from)
        return sharp if sharp.any() else weights

    def image(self, heard: np.ndarray) -> np.ndarray:
        """Pa² at the array, shaped as `inside`, for the weighted spectrum `heard` `(bins,)`."""
        image = np.zeros(self.inside.shape)
        for band in self.bands:
            zoom = np.divide(image.shape, band.shares.shape)
            image += heard[band.bins].sum() * scipy.ndimage.zoom(band.shares, zoom, order=1)
        return image * self.inside


def steer(
    scene: SoundField, view: View, pixels: int, effort: int = 1, used: np.ndarray | None = None
) -> Beams:
    """The beams, with a mask of so many `pixels` along its longer side.

    More `effort` gives finer lattices and more bins. `used` flags the bins to steer, if not all.
    """
    frequencies, heard = scene.frequencies, heard_spectrum(scene)
    phase_a_hertz = _phase_across(scene, view, frequencies[-1]) / frequencies[-1]
    numbers = third_octave_numbers(frequencies)
    bands, following = [], following_beams(scene, effort) if scene.motion else None
    used = np.ones(len(numbers), bool) if used is None else used
    for number in np.unique(numbers[used]):
        bins = np.flatnonzero(used & (numbers == number))
        wanted = effort * phase_a_hertz * frequencies[bins[-1]] / PHASE_STEP + FEWEST_POINTS
        shape = view.shape(int(min(wanted, effort * MOST_POINTS)))
        count = effort**4 * SPARE_VALUES // (len(scene.mics) * shape[0] * shape[1])
        probes = bins[loudest_in_bands(heard[bins], np.clip(count, 1, MOST_BINS))]
        positions = _positions(view, *shape)
        power = following(positions, bins) if following else _power(scene, positions, probes, heard)
        bands.append(Beam(bins, power.reshape(shape)))
    return Beams(bands, SHARP / max(phase_a_hertz, 1e-12), _inside(view, view.shape(pixels)))


def _power(
    scene: SoundField, positions: np.ndarray, bins: np.ndarray, heard: np.ndarray
) -> np.ndarray:
    """A lone source's peak lies at its position, and is 1."""
    mics, scale = len(scene.mics), heard[bins].sum() or 1.0
    matrices = (off_diagonal(scene.field_csm(bins)) / scale).astype(np.complex64)

    def of_points(part: slice) -> np.ndarray:
        vectors = scene.steering.vectors(positions[part], scene.frequencies[bins], np.complex64)
        norms = np.sqrt(beam_norms(vectors)).clip(np.finfo(np.float32).tiny)
        return (beam_outputs(matrices, vectors) / norms).sum(axis=0)

    size = BLOCK_VALUES // (len(bins) * mics) + 1
    return np.concatenate(map_slices(of_points, len(positions), size)).clip(0) / mics


def _positions(view: View, rows: int, columns: int) -> np.ndarray:
    region, lattice = view.region, view.lattice(rows, columns).reshape(rows * columns, -1)
    return region.positions(np.where(np.isfinite(lattice) & region.free, lattice, view.through))


def _phase_across(scene: SoundField, view: View, frequency: float) -> float:
    """Radians, rms over the array, from one end of the view's longer side to the other."""
    grid = _positions(view, PROBES, PROBES).reshape(PROBES, PROBES, 3)
    steering = scene.steering.direct()
    gaps = [
        steering.phase_gaps(first.reshape(-1, 3), second.reshape(-1, 3), frequency)
        for first, second in [(grid[1:], grid[:-1]), (grid[:, 1:], grid[:, :-1])]
    ]
    return float(
        (PROBES - 1) * np.max(np.quantile(gaps, 0.75, axis=1) / view.size) * max(view.size)
    )


def _inside(view: View, shape: tuple[int, int]) -> np.ndarray:
    region, lattice = view.region, view.lattice(*shape)
    if isinstance(region, Directions):
        lattice = region.coordinates(region.positions(lattice))
    within = (lattice >= region.low - 1e-9) & (lattice <= region.high + 1e-9) | ~region.free
    if isinstance(view, Dome):
        across, up = (
            np.linspace(view.frame[0, n], view.frame[1, n], shape[1 - n]) for n in range(2)
        )
        within &= (np.hypot(across, up[:, None]) <= view.radius)[..., None]
    return within.all(axis=-1) & np.isfinite(lattice).all(axis=-1)
