"""Whether a located point stands alone, or is one sample of sound that goes on beside it."""

import numpy as np

from sonosift.acoustics.region import mesh
from sonosift.field.mapping.beamforming import BEAM, beam_norms, beam_outputs, off_diagonal
from sonosift.field.mapping.cloud import beam_widths
from sonosift.field.mapping.matching import covariance, frobenius
from sonosift.field.mapping.pooling import Pools
from sonosift.field.model import SoundField

RING = 0.8  # beams: a neighbour that the array resolves lies well beyond
UPPER = 0.3  # of a source's sound, from the top down: there the beam is narrowest
BINS = 12
NUDGE = 1e-3  # beams
BLUNT = 4.0  # times the narrowest width: along such an axis, as in range, a ring tells nothing


def surroundings(sound: SoundField, pools: Pools) -> tuple[np.ndarray, np.ndarray]:
    """The loudest place beside each source over the source itself, and that ratio's deviation.

    It is about 0 for a point, and 1 on a line or patch. Sources are judged loudest first, and the
    side lobes of those before do not count.
    """
    steering, region = sound.steering, sound.region
    if not sound.sources:
        return np.empty(0), np.empty(0)
    # Squared, so that a tone outweighs what its point took of the sound around it.
    shares = (pools.mean(sound.received_power()) / pools.power[:, None]) ** 2 + 1e-30
    uppers = [_upper_pools(share) for share in shares.T]
    used = np.unique(np.concatenate(uppers))
    pools, shares = pools[used], shares[used]
    own, scale = sound.transfer(pools.frequencies), pools.power[:, None, None]
    # Put back at each pool's own frequency, a loud source leaves nothing when it is taken out.
    csm = off_diagonal(pools.without_sources(sound).csm)
    csm = (csm + covariance(own, pools.mean(sound.spectra)[:, None])) / scale
    ratios, deviations = np.zeros((2, len(sound.sources)))
    for index, centre in enumerate(region.coordinates(sound.positions)):
        upper, vector = used.searchsorted(uppers[index]), own[:, :, [index]]
        weights = shares[upper, index] / shares[upper, index].sum()
        frequency = weights @ pools.frequencies[upper]
        ring = region.positions(centre + RING * _ring(sound, centre, frequency))
        beside = steering.vectors(ring, pools.frequencies[upper])

        norms = beam_norms(vector)
        power = (beam_outputs(csm, vector) / norms).clip(0)
        taken = covariance(vector, power[:, None])
        rest, level = csm[upper] - taken[upper], weights @ power[upper, 0] + 1e-30
        ratios[index] = (weights @ (beam_outputs(rest, beside) / beam_norms(beside))).max() / level
        chance = np.minimum(frobenius(rest, rest) / rest[0].size, 1 / pools.snapshots[upper])
        deviations[index] = np.sqrt(weights**2 @ (chance / norms[upper, 0])) / level
        csm -= np.clip(1 - 3 * ratios[index], 0, 1) * taken
    return ratios, deviations


def _upper_pools(weights: np.ndarray) -> np.ndarray:
    """The indices of the highest `weights` `(pools,)` among the top of a source's band."""
    upper = np.flatnonzero(np.cumsum(weights) >= (1 - UPPER) * weights.sum())
    return upper[np.argsort(-weights[upper])[:BINS]]


def _ring(sound: SoundField, centre: np.ndarray, frequency: float) -> np.ndarray:
    """Steps `(n, axes)` of one beam from `centre`, all around it.

    They follow the beam's own axes, since off the array's axis it lies oblique to the region's.
    """
    steering, region = sound.steering, sound.region
    units = np.diag(beam_widths(steering, region, centre[None], frequency)[0])[region.free]
    pairs = NUDGE * (units[:, None] + units).reshape(-1, len(centre))
    here = np.tile(region.positions(centre[None]), (len(pairs), 1))
    gaps = steering.phase_gaps(here, region.positions(centre + pairs), frequency) / (NUDGE * BEAM)
    squares = gaps.reshape(len(units), -1) ** 2
    own = np.diag(squares) / 4
    metric = (squares - own - own[:, None]) / 2
    # The widths are compared as lengths, or as angles.
    lengths = np.linalg.norm(region.positions(centre + NUDGE * units) - here[:1], axis=1) + 1e-300
    sharpness, axes = np.linalg.eigh(metric / lengths / lengths[:, None])
    is_sharp = BLUNT**2 * sharpness >= sharpness[-1]
    beams = (axes[:, is_sharp] / np.sqrt(sharpness[is_sharp].clip(1e-300))).T / lengths @ units
    directions = mesh([np.arange(-2, 3)] * len(beams))
    directions = directions[np.abs(directions).max(axis=1) == 2]
    return directions / np.linalg.norm(directions, axis=1, keepdims=True) @ beams
