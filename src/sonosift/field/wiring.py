"""Whether the channels' order and polarity fit the microphones' positions."""

import numpy as np

from sonosift.acoustics.ambisonics import Ambisonics
from sonosift.acoustics.geometry import distances
from sonosift.acoustics.sphere import DETOUR, RigidSphere
from sonosift.acoustics.steering import PathSteering, Steering
from sonosift.dsp.covariance import diagonal, inner
from sonosift.dsp.health import named
from sonosift.field.measurement import Measurement, loudest_in_bands

FEWEST_MICS = 6  # with fewer, every microphone is a neighbour
NEAR_PHASE = 1.0  # radians that a wave turns between neighbours, up to which they are compared
MOST_BINS = 48
CHANCE = 2.0  # standard deviations of a coherence, taken off the best one
PRIOR_WEIGHT = 0.3  # of one clean bin: keeps faint evidence from counting
LEAKAGE = 30.0  # times the side lobes of a tone's peak bin, which may lie between two bins
STRONGEST = 0.9  # quantile over microphones: the very strongest may only have more gain
MARGIN = 0.25  # for sources close to the array, and for the microphones' phase errors
IDEAL_BAND = (200.0, 5000.0)  # Hz, in which a real ambisonic microphone has its first order right
CLEAN, FAINT, LOUD = 0.7, 0.05, 10.0  # coherences with W; times the power of the quiet bins
FEWEST_BINS = 24  # a few may all lie in a standing wave
WRONG_WEIGHTS = 2.0  # dB: the formats differ by 3


def check_wiring(measurement: Measurement, steering: Steering, channels: np.ndarray) -> list[str]:
    """Warnings for `channels` whose order or polarity does not fit their positions.

    Where the field is as strong as anywhere, omnidirectional microphones `d` apart have a
    coherence whose real part is at least `cos kd`. On a rigid sphere the way is longer, and other
    arrays obey no such bound.
    """
    mics = steering.mics
    if isinstance(steering, Ambisonics):
        return _check_weights(measurement, steering)
    if len(mics) < FEWEST_MICS or not isinstance(steering, PathSteering | RigidSphere):
        return []
    gaps = distances(mics, mics) + np.diag(np.full(len(mics), np.inf))
    first, second = np.repeat(np.arange(len(mics)), 2), np.argsort(gaps)[:, :2].ravel()
    detour = DETOUR if isinstance(steering, RigidSphere) else 1
    delays = detour * gaps[first, second] / steering.speed_of_sound
    measured, least = _neighbours_coherence(measurement, first, second, delays)
    broken = (measured < least) & (least > 0)
    if not broken.any():
        return []
    signs = _polarities(len(mics), first, second, measured * (np.abs(measured) > least))
    if np.all((measured * signs[first] * signs[second] >= least) | (least <= 0)):
        return [
            f"{named(channels[signs < 0])}: inverted polarity, judged by the neighbours; correct "
            "it with a negative calibration factor"
        ]
    counts = np.bincount(np.append(first[broken], second[broken]))
    strays = np.flatnonzero(counts > counts.max() / 2)
    which = named(channels[strays]) if len(strays) <= 8 else f"{len(strays)} channels"
    return [
        f"the channel order does not fit the geometry ({which}): neighbours should be the most "
        "coherent, and are not; check the wiring, and the order and units of the positions"
    ]


def _check_weights(measurement: Measurement, steering: Ambisonics) -> list[str]:
    """A warning if the first order is too loud or too faint for the format.

    From any direction, and so in any field of independent waves, its three channels together
    have the power of W.
    """
    rows = np.flatnonzero(steering.acn < 4)
    if len(rows) < 4:
        return []
    weights = steering.weights[rows]
    csm = measurement.csm[:, rows[:, None], rows] / np.outer(weights, weights)
    power = diagonal(csm).astype(float) + 1e-300
    pressure, velocity = power[:, 0], power[:, 1:].sum(axis=1)
    coherence = np.sum(np.abs(csm[:, 0, 1:]).astype(float) ** 2, axis=1) / pressure / velocity
    low, high = np.divide(IDEAL_BAND, measurement.time_scale)
    # The channels' own noise obeys no such rule, and is neither coherent nor loud.
    is_sound = (coherence > CLEAN) | (
        (pressure > LOUD * np.quantile(pressure, 0.1)) & (coherence > FAINT)
    )
    is_sound &= (measurement.frequencies > low) & (measurement.frequencies < high)
    if is_sound.sum() < FEWEST_BINS:
        return []
    excess = 10 * np.log10(np.median(velocity[is_sound] / pressure[is_sound]))
    if abs(excess) < WRONG_WEIGHTS:
        return []
    other = (
        "FuMa, N3D or the capsules' own signals" if excess > 0 else "AmbiX, or short of a channel"
    )
    return [
        f"X, Y and Z are {abs(excess):.0f} dB {'louder' if excess > 0 else 'fainter'} against W "
        f"than this format has them, so the directions may be wrong; the file may be {other}"
    ]


def _neighbours_coherence(
    measurement: Measurement, first: np.ndarray, second: np.ndarray, delays: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For pairs of microphones `delays` seconds apart: its mean over low bins, and its bound."""
    bins = _low_bins(measurement, float(np.median(delays)))
    power = diagonal(measurement.csm[bins]).astype(float) + 1e-300
    coherence = measurement.csm[bins] / np.sqrt(power[:, :, None]) / np.sqrt(power[:, None])
    # How much of a channel is sound at all shows in its best coherence with any other.
    best = np.abs(coherence * ~np.eye(power.shape[1], dtype=bool)).max(axis=2)
    chance = CHANCE / np.sqrt(measurement.snapshots)
    best = (best - chance).clip(0) / max(1 - chance, 0.5)
    sound = best[:, first] * best[:, second]
    # Across a standing wave's node the phase turns faster, by as much as the field is weaker.
    strongest = np.quantile(power, STRONGEST, axis=1, keepdims=True)
    weakness = (strongest / np.sqrt(power[:, first]) / np.sqrt(power[:, second])).clip(1)
    phases = np.outer(2 * np.pi * measurement.frequencies[bins], delays) * np.sqrt(weakness)
    weights = sound**2 * (phases < NEAR_PHASE)
    total = weights.sum(axis=0) + PRIOR_WEIGHT
    measured = inner(weights, coherence[:, first, second].real, axis=0) / total
    return measured, inner(weights, sound * np.cos(phases), axis=0) / total - MARGIN


def _low_bins(measurement: Measurement, delay: float) -> np.ndarray:
    """Some of those in which neighbours are alike, but none that holds a tone's leakage alone."""
    low = np.flatnonzero(2 * np.pi * measurement.frequencies * delay < NEAR_PHASE)
    power = diagonal(measurement.csm).mean(axis=1)
    if len(low) > MOST_BINS:
        low = low[loudest_in_bands(power[low], MOST_BINS)]
    if not measurement.bin_width:
        return low
    apart = np.abs(low[:, None] - np.arange(len(power))).astype(float)
    side_lobes = (apart > 1) / (np.pi * apart.clip(2) * (apart.clip(2) ** 2 - 1)) ** 2  # Hann's
    return low[power[low] > LEAKAGE * (side_lobes @ power)]


def _polarities(count: int, first: np.ndarray, second: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Signs `(count,)` that make the firmest links positive, with most of each group upright."""
    signs, groups = np.ones(count), np.arange(count)
    for link in np.argsort(-np.abs(links))[: np.count_nonzero(links)]:
        a, b = first[link], second[link]
        if groups[a] != groups[b]:
            joining = groups == groups[b]
            signs[joining] *= np.sign(links[link]) * signs[a] * signs[b]
            groups[joining] = groups[a]
    return signs * np.where(np.bincount(groups, signs) < 0, -1, 1)[groups]
