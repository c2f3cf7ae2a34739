"""Places in the region whose sound the located points do not explain."""

import numpy as np
import scipy

from sonosift.acoustics.region import mesh
from sonosift.field.mapping.beamforming import (
    beam_norms,
    beam_outputs,
    off_diagonal,
    resolving_ticks,
)
from sonosift.field.mapping.matching import TINY, frobenius, remainder
from sonosift.field.mapping.pooling import Pools
from sonosift.field.model import SoundField

DYNAMIC_RANGE = 0.01  # 20 dB below a bin's sound, what is left is the model's own error
DETECTION = 6.0  # standard deviations that no place of a grid reaches by chance
SUPPORT = 2.0  # of them, for an octave to count once something is known to be there
PHASE_STEP = 1.2  # radians between places: a line or patch is wider than the loss between them
PROBE_BINS = 3  # of an octave, unless noise hides the sound
NOISY_VALUES = 8_000  # places times bins of an octave, if it does
SEEDS = 32


def unexplained(sound: SoundField, pools: Pools, is_noisy: bool) -> tuple[np.ndarray, np.ndarray]:
    """The coordinates `(n, axes)` of such places, and which `pools` `(pools,)` hold their sound.

    All that is coherent with the known emitters is removed first, which takes their echoes and the
    model's errors along. Each octave is scanned on a grid of its own, and their sum on the finest.
    """
    octaves = np.log2(pools.frequencies[-1] / pools.frequencies).astype(int)
    scans = {n: _scan(sound, pools[octaves == n], is_noisy) for n in np.unique(octaves)}
    ticks = resolving_ticks(sound, pools.frequencies[-1], step=PHASE_STEP)
    shape = [len(axis) for axis in ticks]
    scores = np.array([_resampled(scan, shape) for scan in scans.values()])
    # The best run of neighbouring octaves counts, so a narrow band does as well as a wide one.
    runs = [slice(a, b + 1) for b in range(len(scores)) for a in range(b + 1)]
    best = np.max([scores[run].sum(axis=0) / np.sqrt(len(scores[run])) for run in runs], axis=0)
    is_peak = (best == scipy.ndimage.maximum_filter(best, 3)) & (best > DETECTION)
    peaks = np.flatnonzero(is_peak)[np.argsort(-best[is_peak])[:SEEDS]]
    heard = scores.reshape(len(scores), -1)[:, peaks].max(axis=1, initial=0) > SUPPORT
    if is_noisy:  # the scan took too few bins to rule the next octaves out
        heard = scipy.ndimage.binary_dilation(heard)
    return mesh(ticks)[peaks], np.isin(octaves, np.array(list(scans))[heard])


def _scan(sound: SoundField, pools: Pools, is_noisy: bool) -> np.ndarray:
    """How far each place of a grid stands out, in deviations of a remainder without direction."""
    ticks = resolving_ticks(sound, pools.frequencies[-1], step=PHASE_STEP)
    coordinates, shape = mesh(ticks), [len(axis) for axis in ticks]
    count = max(PROBE_BINS, is_noisy * NOISY_VALUES // len(coordinates))
    pools = pools[np.unique(np.linspace(0, len(pools) - 1, count).astype(int))]
    scale, mics = pools.power[:, None, None], len(sound.mics)
    coherence = sound.steering.diffuse_coherence(pools.frequencies)
    noise = pools.mean(sound.ambient.noise) / np.abs(sound.gains) ** 2
    ambient = pools.mean(sound.ambient.diffuse)[:, None, None] * coherence
    ambient += noise[..., None] * np.eye(mics)
    rest = remainder(pools.csm / scale, ambient / scale, sound.emitter_vectors(pools.frequencies))
    energies = frobenius(rest, rest)
    if np.sqrt(energies.sum()) < DYNAMIC_RANGE * np.linalg.norm(off_diagonal(pools.csm / scale)):
        return np.zeros(shape)
    # Microphones within a wavelength of each other hear the same reverberation.
    ambient /= np.einsum("fii->f", ambient)[:, None, None].clip(TINY) / mics
    freedom = (mics**2 / frobenius(ambient, ambient).clip(mics)) ** 2
    positions = sound.region.positions(coordinates)
    vectors = sound.steering.vectors(positions, pools.frequencies, np.complex64)
    chance = np.sqrt((energies / freedom) @ beam_norms(vectors))
    return (beam_outputs(rest, vectors).sum(axis=0) / chance.clip(TINY)).reshape(shape)


def _resampled(values: np.ndarray, shape: list[int]) -> np.ndarray:
    return scipy.ndimage.zoom(values, np.divide(shape, values.shape), order=1, mode="nearest")
