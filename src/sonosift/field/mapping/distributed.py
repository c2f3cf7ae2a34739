"""Sound that the sources do not explain: too faint, narrow or coherent for a line or patch.

Each third-octave is tested, then fitted. The test removes all that is coherent with the known
sources, which takes their echoes and the model's errors along, and looks for a place in the region
that still stands out. Only then are powers `q ≥ 0` on a grid fitted, together with a diffuse
field's, to `Σ_k ‖C_k - Σ_g q_g a_gk a_gkᴴ - d Γ_k‖²` off the diagonal. `C` is what the located
sources leave: they keep their own spectra.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from sonosift.acoustics.region import mesh
from sonosift.dsp.covariance import diagonal
from sonosift.field.likelihood.bins import add_to_diagonal
from sonosift.field.mapping import matching
from sonosift.field.mapping.beamforming import (
    beam_norms,
    beam_outputs,
    grid_vectors,
    off_diagonal,
    resolving_ticks,
)
from sonosift.field.mapping.matching import covariance, frobenius
from sonosift.field.mapping.shapes import gaps_in_beams
from sonosift.field.measurement import loudest_in_bands
from sonosift.field.model import SoundField
from sonosift.parallel import map_slices

DYNAMIC_RANGE = 0.01  # 20 dB below the band's sound, what is left is the model's own error
NARROW_RANGE = 0.1  # the same in a band of too few bins to average those errors out
UNEVEN = 0.15  # of the sound of lines and patches, which their shapes may miss
PERSISTENCE = 4.0  # standard deviations by which the remainder must repeat from bin to bin
DETECTION = 7.0  # standard deviations that no place of a grid reaches by chance
SELECTION = 2.0  # for a point to be tried, once something is known to be there
PROBE_BINS = 3  # bins that choose the points; all bins then fit their powers
CACHED_VALUES = 2**16  # bins times microphones squared
ROUNDS, POINTS_A_ROUND = 8, 32  # enough for a patch of 100 beam widths squared


@dataclass(frozen=True, eq=False)
class BandFit:
    """`spectra` `(bins, n)` in Pa² a bin at 1 m, at the region's `coordinates` `(n, axes)`."""

    coordinates: np.ndarray
    spectra: np.ndarray


def fit_band(sound: SoundField, bins: np.ndarray) -> BandFit | None:
    """The distributed sound in `bins`; `None` where sources and ambient field explain them."""
    scale = np.mean(diagonal(sound.csm)[bins] / np.abs(sound.gains) ** 2)
    if not scale > 0 or not sound.region.free.any():
        return None
    points = replace(sound, sources=tuple(s for s in sound.sources if not s.extent))
    known = points.emitter_vectors(sound.frequencies[bins])
    spread = _spread_csm(sound, bins) / scale
    remainder, norm = _remainder(sound, bins, scale, known, spread)
    if not _is_substantial(sound, remainder, norm, UNEVEN * np.linalg.norm(spread)):
        return None
    probes = loudest_in_bands(frobenius(remainder, remainder), PROBE_BINS)
    scan = _Scan(sound, bins[probes])
    scores = scan.scores(remainder[probes])
    if scores.max() < DETECTION:
        return None
    if not _are_beside(sound, scan.coordinates[[scores.argmax()]], sound.frequencies[bins].mean()):
        return None

    sources, others = np.split(known, [len(points.sources)], axis=2)
    rest = off_diagonal(sound.field_csm(bins)) / scale - spread
    rest -= covariance(sources, points.spectra[bins, None] / scale)
    diffuse = off_diagonal(sound.steering.diffuse_coherence(sound.frequencies[bins]))
    coordinates = scan.choose(rest[probes], others[probes], diffuse[probes])
    vectors = np.concatenate([others, grid_vectors(sound, coordinates, bins)], axis=2)
    powers, model = _fit_powers(rest, vectors, diffuse)
    # The points share one spectral shape within the band.
    shape = frobenius(model, rest).clip(0) / frobenius(model, model).clip(np.finfo(float).tiny)
    spectra = scale * np.outer(shape / (shape.mean() or 1), powers[others.shape[2] :])
    is_beside = _are_beside(sound, coordinates, sound.frequencies[bins].mean())
    return BandFit(coordinates[is_beside], spectra[:, is_beside])


def _remainder(
    sound: SoundField, bins: np.ndarray, scale: float, known: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, float]:
    """`matching.remainder` in units of `scale`, and the norm of the sound off the diagonal."""
    mics, ambient = len(sound.mics), sound.ambient
    remainder = np.empty((len(bins), mics, mics), np.complex64)
    noise = ambient.noise[bins] / np.abs(sound.gains) ** 2 / scale
    known, spread = known.astype(np.complex64), np.broadcast_to(spread, remainder.shape)

    def fill(part: slice) -> float:
        csm = (sound.field_csm(bins[part]) / scale).astype(np.complex64)
        model = add_to_diagonal(spread[part].astype(np.complex64), noise[part])
        if (diffuse := ambient.diffuse[bins[part]] / scale).any():
            frequencies = sound.frequencies[bins[part]].astype(np.float32)
            model += diffuse[:, None, None] * sound.steering.diffuse_coherence(frequencies)
        remainder[part] = matching.remainder(csm, model, known[part])
        return float(frobenius(csm, csm).sum() - np.sum(diagonal(csm) ** 2))

    squares = sum(map_slices(fill, len(bins), CACHED_VALUES // mics**2 + 1))
    return remainder, np.sqrt(max(squares, 0))


def _are_beside(sound: SoundField, coordinates: np.ndarray, frequency: float) -> np.ndarray:
    """Whether places are clear of lines and patches, whose unevenness adds up to nothing."""
    positions, is_beside = sound.region.positions(coordinates), np.ones(len(coordinates), bool)
    for extent in (source.extent for source in sound.sources if source.extent):
        is_beside &= (
            gaps_in_beams(sound.steering, positions, extent.places, frequency).min(axis=1) > 1
        )
    return is_beside


def _spread_csm(sound: SoundField, bins: np.ndarray) -> np.ndarray:
    """What the lines and patches make, off the diagonal."""
    csm = np.zeros((1, 1, 1))
    for source in sound.sources:
        if source.extent and source.spectrum[bins].any():
            vectors = sound.steering.vectors(
                source.extent.places, sound.frequencies[bins], np.complex64
            )
            csm = (
                csm + covariance(vectors, source.extent.shares) * source.spectrum[bins, None, None]
            )
    return csm


def _is_substantial(sound: SoundField, remainder: np.ndarray, norm: float, floor: float) -> bool:
    # Only sonosift's own frames are known to be long against the delays across the array.
    size = _persistent_norm(remainder) if sound.recording else np.linalg.norm(remainder)
    share = DYNAMIC_RANGE if len(remainder) > PROBE_BINS else NARROW_RANGE
    return bool(size > share * norm + floor)


class _Scan:
    """The region's grid at a few bins."""

    def __init__(self, sound: SoundField, bins: np.ndarray) -> None:
        diffuse = sound.steering.diffuse_coherence(sound.frequencies[bins])
        ticks = resolving_ticks(sound, sound.frequencies[bins].max())
        self.shape, self.coordinates = [len(axis) for axis in ticks], mesh(ticks)
        self.vectors = grid_vectors(sound, self.coordinates, bins)
        self.norms = np.sqrt(beam_norms(self.vectors).sum(axis=0))
        # Microphones within a wavelength of each other hear the same reverberation.
        independent = len(sound.mics) ** 2 / frobenius(diffuse, diffuse)
        self.freedom = np.sum(independent**2)

    def scores(self, residual: np.ndarray) -> np.ndarray:
        """How far each point stands out, in deviations of a residual that has no direction."""
        deviation = np.linalg.norm(residual) / np.sqrt(self.freedom) or 1.0
        return beam_outputs(residual / deviation, self.vectors).sum(axis=0) / self.norms

    def choose(self, csm: np.ndarray, known: np.ndarray, diffuse: np.ndarray) -> np.ndarray:
        """Coordinates `(n, axes)`: add the residual's peaks, refit, and drop the idle points."""
        chosen = np.empty(0, int)
        for _ in range(ROUNDS):
            vectors = np.concatenate([known, self.vectors[..., chosen]], axis=2)
            powers, model = _fit_powers(csm, vectors, diffuse)
            chosen = chosen[powers[known.shape[2] :] > 0]
            scores = self.scores(csm - model)
            highest = scipy.ndimage.maximum_filter(scores.reshape(self.shape), 3).ravel()
            peaks = np.flatnonzero(
                (scores == highest) & (scores > max(SELECTION, scores.max() / 2))
            )
            if not len(peaks):
                break
            chosen = np.union1d(chosen, peaks[np.argsort(-scores[peaks])[:POINTS_A_ROUND]])
        return self.coordinates[chosen]


def _persistent_norm(remainder: np.ndarray) -> float:
    """The norm of what repeats two bins on, where a Hann window's noise is independent again."""
    if len(remainder) < 3:
        return float(np.linalg.norm(remainder))
    energies = frobenius(remainder, remainder).astype(float)
    chance = np.sqrt(energies[:-2] @ energies[2:]) / remainder.shape[1]
    repeated = frobenius(remainder[:-2], remainder[2:]).sum()
    return float(np.sqrt(max(repeated - PERSISTENCE * chance, 0)))


def _fit_powers(
    csm: np.ndarray, vectors: np.ndarray, diffuse: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Non-negative least squares: the powers `(vectors,)`, and the cross-spectra that they make."""
    parts = np.array_split(np.arange(len(csm)), -(-len(csm) // 8))  # keeps the products small
    products = np.sum([matching.gram(vectors[k], [diffuse[k]]).sum(axis=0) for k in parts], axis=0)
    target = matching.correlations(csm, vectors, [diffuse]).sum(axis=0)
    powers = matching.nonnegative(products, target)
    return powers[:-1], covariance(vectors, powers[:-1]) + powers[-1] * diffuse
