"""Whether a located point stands alone, or is one sample of sound that goes on beside it."""

import numpy as np

from sonosift.acoustics.region import mesh
from sonosift.field.mapping.beamforming import beam_norms, beam_outputs, off_diagonal
from sonosift.field.mapping.cloud import beam_widths
from sonosift.field.mapping.matching import covariance, frobenius
from sonosift.field.mapping.pooling import Pools
from sonosift.field.model import SoundField

RING = 0.8  # beams: a neighbour that the array resolves lies well beyond
UPPER = 0.3  # of a source's sound, from the top down: there the beam is narrowest
BINS = 12


def surroundings(sound: SoundField, pools: Pools) -> tuple[np.ndarray, np.ndarray]:
    """The loudest place beside each source over the source itself, and that ratio's deviation.

    It is about 0 for a point, and 1 on a line or patch. Sources are judged loudest first, and the
    side lobes of those before do not count.
    """
    steering, region = sound.steering, sound.region
    if not sound.sources:
        return np.empty(0), np.empty(0)
    own, scale = sound.transfer(pools.frequencies), pools.power[:, None, None]
    # Put back at each pool's own frequency, a loud source leaves nothing when it is taken out.
    csm = off_diagonal(pools.without_sources(sound).csm)
    csm = (csm + covariance(own, pools.mean(sound.spectra)[:, None])) / scale
    shares = pools.mean(sound.received_power()) / scale[:, 0]
    directions = mesh([np.arange(-2, 3) if free else np.zeros(1) for free in region.free])
    directions = directions[np.abs(directions).max(axis=1) == 2]
    directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    ratios, deviations = np.zeros((2, len(sound.sources)))
    for index, centre in enumerate(region.coordinates(sound.positions)):
        # Squared, so that a tone outweighs what its point took of the sound around it.
        share, vector = shares[:, index] ** 2 + 1e-30, own[:, :, [index]]
        upper = np.flatnonzero(np.cumsum(share) >= (1 - UPPER) * share.sum())
        upper = upper[np.argsort(-share[upper])[:BINS]]
        weights = share[upper] / share[upper].sum()
        frequency = weights @ pools.frequencies[upper]
        ring = RING * directions * beam_widths(steering, region, centre[None], frequency)
        ring = region.positions(centre + ring)
        here = np.tile(sound.positions[index], (len(ring), 1))
        # Along an axis that the array hardly resolves, the ring is still on the source.
        gaps = steering.phase_gaps(here, ring, frequency)
        beside = steering.vectors(ring[gaps >= 0.7 * gaps.max()], pools.frequencies[upper])

        norms = beam_norms(vector)
        power = (beam_outputs(csm, vector) / norms).clip(0)
        rest = csm - covariance(vector, power[:, None])
        level = weights @ power[upper, 0] + 1e-30
        outputs = beam_outputs(rest[upper], beside) / beam_norms(beside)
        ratios[index] = (weights @ outputs).max() / level
        chance = np.minimum(frobenius(rest, rest) / rest[0].size, 1 / pools.snapshots)
        deviations[index] = np.sqrt(weights**2 @ (chance / norms[:, 0])[upper]) / level
        csm += np.clip(1 - 3 * ratios[index], 0, 1) * (rest - csm)
    return ratios, deviations
