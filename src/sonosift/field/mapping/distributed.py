"""Sound that the located points do not explain: lines, patches, and more sources than were kept.

Each third-octave is tested, then fitted. The test removes all that is coherent with the known
sources, which takes their echoes and the model's errors along, and looks for a place in the region
that still stands out. Only then are powers `q ≥ 0` on a grid fitted, together with a diffuse
field's, to `Σ_k ‖C_k - Σ_g q_g a_gk a_gkᴴ - d Γ_k‖²` off the diagonal. `C` is what the located
sources leave: they keep their own spectra.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from sonosift.acoustics.region import mesh
from sonosift.dsp.covariance import adjoint, diagonal, loaded
from sonosift.field.mapping.beamforming import (
    beam_norms,
    beam_outputs,
    grid_vectors,
    off_diagonal,
    resolving_ticks,
)
from sonosift.field.measurement import loudest_in_bands
from sonosift.field.model import SoundField

DYNAMIC_RANGE = 0.01  # 20 dB below the band's sound, what is left is the model's own error
NARROW_RANGE = 0.1  # the same in a band of too few bins to average those errors out
PERSISTENCE = 4.0  # standard deviations by which the remainder must repeat from bin to bin
DETECTION = 7.0  # standard deviations that no place of a grid reaches by chance
SELECTION = 2.0  # for a point to be tried, once something is known to be there
PROBE_BINS = 3  # bins that choose the points; all bins then fit their powers
ROUNDS, POINTS_A_ROUND = 8, 32  # enough for a patch of 100 beam widths squared


@dataclass(frozen=True, eq=False)
class BandFit:
    """`spectra` `(bins, n)` in Pa² a bin at 1 m, at the region's `coordinates` `(n, axes)`."""

    coordinates: np.ndarray
    spectra: np.ndarray


def fit_band(sound: SoundField, bins: np.ndarray) -> BandFit | None:
    """The distributed sound in `bins`; `None` where sources and ambient field explain them."""
    csm = sound.field_csm(bins)
    scale = diagonal(csm).mean()
    if not scale > 0 or not sound.region.free.any():
        return None
    csm /= scale
    known = sound.emitter_vectors(sound.frequencies[bins])
    diffuse = sound.steering.diffuse_coherence(sound.frequencies[bins])
    noise = sound.ambient.noise[bins] / np.abs(sound.gains) ** 2
    ambient = sound.ambient.diffuse[bins, None, None] * diffuse
    ambient += noise[..., None] * np.eye(len(sound.mics))
    remainder, csm = _remainder(csm, ambient / scale, known), off_diagonal(csm)
    if not _is_substantial(sound, remainder, csm):
        return None
    probes = loudest_in_bands(_inner(remainder, remainder), PROBE_BINS)
    scan = _Scan(sound, bins[probes], diffuse[probes])
    if scan.scores(remainder[probes]).max() < DETECTION:
        return None

    sources, others = np.split(known, [len(sound.sources)], axis=2)
    rest = csm - _covariance(sources, sound.spectra[bins, None] / scale)
    diffuse = off_diagonal(diffuse)
    coordinates = scan.choose(rest[probes], others[probes], diffuse[probes])
    vectors = np.concatenate([others, grid_vectors(sound, coordinates, bins)], axis=2)
    powers, model = _fit_powers(rest, vectors, diffuse)
    # The points share one spectral shape within the band.
    shape = _inner(model, rest).clip(0) / _inner(model, model).clip(np.finfo(float).tiny)
    spectra = scale * np.outer(shape / (shape.mean() or 1), powers[others.shape[2] :])
    return BandFit(coordinates, spectra)


def _is_substantial(sound: SoundField, remainder: np.ndarray, csm: np.ndarray) -> bool:
    # Only sonosift's own frames are known to be long against the delays across the array.
    size = _persistent_norm(remainder) if sound.recording else np.linalg.norm(remainder)
    share = DYNAMIC_RANGE if len(csm) > PROBE_BINS else NARROW_RANGE
    return bool(size > share * np.linalg.norm(csm))


class _Scan:
    """The region's grid at a few bins."""

    def __init__(self, sound: SoundField, bins: np.ndarray, diffuse: np.ndarray) -> None:
        ticks = resolving_ticks(sound, sound.frequencies[bins].max())
        self.shape, self.coordinates = [len(axis) for axis in ticks], mesh(ticks)
        self.vectors = grid_vectors(sound, self.coordinates, bins)
        self.norms = np.sqrt(beam_norms(self.vectors).sum(axis=0))
        # Microphones within a wavelength of each other hear the same reverberation.
        independent = len(sound.mics) ** 2 / _inner(diffuse, diffuse)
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


def _remainder(csm: np.ndarray, ambient: np.ndarray, known: np.ndarray) -> np.ndarray:
    """What neither the known sources nor the ambient field account for, off the diagonal."""
    measured, expected = (off_diagonal(_incoherent(matrices, known)) for matrices in (csm, ambient))
    share = _inner(expected, measured) / _inner(expected, expected).clip(np.finfo(float).tiny)
    return measured - share[:, None, None] * expected


def _incoherent(csm: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """`C - C A (Aᴴ C A)⁻¹ Aᴴ C`: the part of `C` that is incoherent with the beams to `A`."""
    if not vectors.shape[2]:
        return csm
    cross = csm @ vectors
    return csm - cross @ (np.linalg.inv(loaded(adjoint(vectors) @ cross, 1e-9)) @ adjoint(cross))


def _persistent_norm(remainder: np.ndarray) -> float:
    """The norm of what repeats two bins on, where a Hann window's noise is independent again."""
    if len(remainder) < 3:
        return float(np.linalg.norm(remainder))
    energies = _inner(remainder, remainder)
    chance = np.sqrt(energies[:-2] @ energies[2:]) / remainder.shape[1]
    repeated = _inner(remainder[:-2], remainder[2:]).sum()
    return float(np.sqrt(max(repeated - PERSISTENCE * chance, 0)))


def _fit_powers(
    csm: np.ndarray, vectors: np.ndarray, diffuse: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Non-negative least squares: the powers `(vectors,)`, and the cross-spectra that they make."""
    gram = np.zeros((vectors.shape[2] + 1,) * 2)
    for columns in vectors:
        overlap, power = adjoint(columns) @ columns, np.abs(columns) ** 2
        gram[:-1, :-1] += overlap.real**2 + overlap.imag**2 - power.T @ power
    gram[-1] = gram[:, -1] = _correlations(diffuse, vectors, diffuse)
    norms = np.sqrt(np.diag(gram).clip(np.finfo(float).tiny))
    root = scipy.linalg.cholesky(gram / norms / norms[:, None] + 1e-8 * np.eye(len(gram)))
    target = scipy.linalg.solve_triangular(
        root, _correlations(csm, vectors, diffuse) / norms, trans="T"
    )
    powers = scipy.optimize.nnls(root, target, maxiter=30 * len(root))[0] / norms
    return powers[:-1], _covariance(vectors, powers[:-1]) + powers[-1] * diffuse


def _correlations(matrices: np.ndarray, vectors: np.ndarray, diffuse: np.ndarray) -> np.ndarray:
    """The inner products of `matrices` with each vector's `a aᴴ`, then with the diffuse field."""
    return np.append(beam_outputs(matrices, vectors).sum(axis=0), _inner(diffuse, matrices).sum())


def _covariance(vectors: np.ndarray, powers: np.ndarray) -> np.ndarray:
    return off_diagonal((vectors * powers) @ adjoint(vectors))


def _inner(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each bin's Frobenius inner product `(bins,)`."""
    return np.vecdot(first.reshape(len(first), -1), second.reshape(len(second), -1)).real
