"""Whether the microphone positions fit the recording."""

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.acoustics.steering import PathSteering, Steering
from sonosift.dsp.covariance import diagonal, inner
from sonosift.dsp.health import named
from sonosift.errors import InputError
from sonosift.field.measurement import Measurement

# Metres. Wider arrays exist, for aircraft and infrasound, but their neighbours are closer.
WIDEST_PITCH, WIDEST_PITCHED_ARRAY = 1.5, 12.0
LARGEST_ARRAY = 3.0  # what the array is taken to be at most, to tell millimetres from centimetres
FEWEST_MICS = 6  # with fewer, every microphone is a neighbour
NEAR_PHASE = 1.0  # radians that a wave turns between neighbours, up to which they are compared
MOST_BINS = 48
CHANCE = 2.0  # standard deviations of a coherence, taken off the best one
PRIOR_WEIGHT = 0.3  # of one clean bin: keeps faint evidence from counting
MARGIN = 0.25  # for sources close to the array, and for the microphones' phase errors


def check_units(positions: np.ndarray, name: str = "microphones", stretch: float = 1.0) -> None:
    """Refuse positions `(mics, 3)` that cannot be metres, naming the units that they may be.

    `stretch` is how many times longer the wavelengths are than those of audio in air.
    """
    gaps = distances(positions, positions)
    aperture = gaps.max()
    pitch = np.median(np.where(gaps > 0, gaps, np.inf).min(axis=1))
    if pitch > stretch * WIDEST_PITCH and aperture > stretch * WIDEST_PITCHED_ARRAY:
        first, second = ("mm", "cm") if aperture / 100 > LARGEST_ARRAY else ("cm", "mm")
        raise InputError(
            f"the {name} would be {pitch:.3g} m apart and span {aperture:.4g} m, so the "
            f'positions are in millimetres or centimetres; read them with `units="{first}"` (or '
            f"{second}), or give `any_size=True` if they really are metres"
        )


def check_wiring(measurement: Measurement, steering: Steering, channels: np.ndarray) -> list[str]:
    """Warnings for `channels` whose order or polarity does not fit their positions.

    In any field, the coherence of two omnidirectional microphones `d` apart has a real part of at
    least `cos kd`. Other arrays obey no such bound.
    """
    mics, snapshots = steering.mics, measurement.snapshots
    if len(mics) < FEWEST_MICS or not isinstance(steering, PathSteering):
        return []
    csm, frequencies, speed_of_sound = (
        measurement.csm,
        measurement.frequencies,
        steering.speed_of_sound,
    )
    gaps = distances(mics, mics) + np.diag(np.full(len(mics), np.inf))
    first, second = np.repeat(np.arange(len(mics)), 2), np.argsort(gaps)[:, :2].ravel()
    phases = np.outer(2 * np.pi * frequencies / speed_of_sound, gaps[first, second])
    low = np.flatnonzero(np.median(phases, axis=1) < NEAR_PHASE)
    if not len(low):
        return []
    low = low[np.unique(np.linspace(0, len(low) - 1, MOST_BINS).astype(int))]
    amplitude = np.sqrt(diagonal(csm[low]).astype(float)) + 1e-150
    coherence = csm[low] / amplitude[:, :, None] / amplitude[:, None]
    # How much of a channel is sound at all shows in its best coherence with any other.
    best = np.abs(coherence * ~np.eye(len(mics), dtype=bool)).max(axis=2)
    best = (best - CHANCE / np.sqrt(snapshots)).clip(0) / max(1 - CHANCE / np.sqrt(snapshots), 0.5)
    sound = best[:, first] * best[:, second]
    weights = sound**2 * (phases[low] < NEAR_PHASE)
    total = weights.sum(axis=0) + PRIOR_WEIGHT
    measured = inner(weights, coherence[:, first, second].real, axis=0) / total
    least = inner(weights, sound * np.cos(phases[low]), axis=0) / total - MARGIN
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
