"""Delay-and-sum over a grid, with the microphones' own power left out."""

import numpy as np

from sonosift.dsp.covariance import inner
from sonosift.field.model import SoundField

# Radians, rms over the array, between neighbouring points. A source midway between two such points
# is fitted 0.25 dB too loud at worst.
PHASE_STEP = 0.5
BEAM = 1.8  # the same between points that the array just resolves: one is in the other's null
MAX_POINTS = 8_000  # enough for a plane at that step, and quick with 128 microphones
PROBES, NUDGE = 16, 1e-4  # random points at which the resolution is measured; of the region's size
BINS_AT_ONCE = 64
BLOCK_VALUES = 2**20  # bins times points times microphones, steered at a time


def resolving_ticks(
    sound: SoundField, frequency: float, fewest: int = 5, step: float = PHASE_STEP
) -> list[np.ndarray]:
    """Coordinates on each axis of the region, as close as the array resolves at `frequency`."""
    region, steering = sound.region, sound.steering.direct()
    extent = region.high - region.low
    # Random points keep clear of the poles and of planes of symmetry, where nothing changes.
    probes = region.low + extent * np.random.default_rng(0).random((PROBES, len(extent)))
    gaps = [
        steering.phase_gaps(region.positions(probes), region.positions(probes + move), frequency)
        for move in NUDGE * np.diag(extent)
    ]
    counts = np.where(region.free, np.median(gaps, axis=1) / NUDGE / step + fewest, 1)
    counts /= max(1, counts.prod() / MAX_POINTS) ** (region.free / max(1, region.free.sum()))
    counts = np.where(region.free, counts.clip(2), 1).astype(int)
    return [np.linspace(*span) for span in zip(region.low, region.high, counts, strict=True)]


def grid_vectors(sound: SoundField, coordinates: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """Single-precision steering vectors `(bins, mics, points)` at the region's `coordinates`."""
    positions = sound.region.positions(coordinates)
    return sound.steering.vectors(positions, sound.frequencies[bins], np.complex64)


def off_diagonal(matrices: np.ndarray) -> np.ndarray:
    """`matrices` `(..., mics, mics)` with zeros on the diagonal, where self-noise lies."""
    cleared = matrices.copy()
    np.einsum("...ii->...i", cleared)[...] = 0
    return cleared


def beam_outputs(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """`aᴴ C a`, `(bins, points)`, for `C` `(bins, mics, mics)` and `a` `(bins, mics, points)`."""
    rows = vectors.swapaxes(1, 2)
    return np.vecdot(rows, rows @ matrices.astype(vectors.dtype).swapaxes(1, 2)).real


def beam_norms(vectors: np.ndarray) -> np.ndarray:
    """`‖a‖⁴ - Σ|a_m|⁴`, `(bins, points)`: `beam_outputs` for a unit source, diagonal removed."""
    power = vectors.real**2 + vectors.imag**2
    total = power.sum(axis=1)
    norms = total**2 - inner(power, power, axis=1)
    return np.maximum(norms, 1e-6 * total**2)  # rounding, for a point on a microphone
