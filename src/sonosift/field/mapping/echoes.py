"""The mirror images of lines and patches in walls that were not given.

An incoherent source sends independent signals in different directions, unless it is small beside
the wavelength (van Cittert and Zernike). So its image is coherent with it in the low bins alone,
and the search takes the image for more sources.
"""

from dataclasses import replace
from itertools import compress

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.acoustics.levels import third_octave_numbers
from sonosift.dsp.covariance import adjoint, loaded
from sonosift.field.mapping.pooling import HANN_REDUNDANCY
from sonosift.field.model import SoundField
from sonosift.field.search.settings import UnknownWalls
from sonosift.field.search.walls import is_likely_wall, mirrored, walls_between
from sonosift.field.source import Echo, Source

BINS, DENSE = 64, 16  # that are judged; about so many of the lowest without a gap
QUIET = 1e-3  # of a source's loudest bin: it does not sound in those below
KEPT = 0.97  # of a line's or patch's power, in the components that stand for it
ONE_BEAM = 0.5  # of a source's vectors within the other's: such bins cannot tell whose sound it is
LOADING = 1e-2  # keeps beams that null close neighbours from taking in the noise
COHERENT = 0.15  # of what a true image would show: a third of a frame late, it keeps so much
SURE = 4.0  # standard deviations
SAME_SPECTRUM = 0.95  # cosine between the third-octaves of a source and its image
SMEAR = 0.2  # of a source's power at the array: the first echoes of near walls have more
ECHO_POINTS = 6  # that stand for an image which was drawn as a line or patch


def with_echoes_of_extents(sound: SoundField, limits: UnknownWalls) -> SoundField:
    """`sound` with the images of each line or patch among its echoes, or named in a warning."""
    if sound.steering.far_field or not any(source.extent for source in sound.sources):
        return sound
    sound = _without_reverberation(sound)
    everything = sound.with_outside()
    sources, received = list(everything.sources), everything.received_power().sum(axis=0)
    ranges = distances(everything.positions, sound.mics)
    is_echo, warnings = np.zeros(len(sources), bool), []
    for index in np.argsort(ranges.mean(axis=1)):
        others = np.flatnonzero((ranges > ranges[index]).all(axis=1) & ~is_echo)
        if is_echo[index] or not (sources[index].extent and len(others)):
            continue
        images, doubted = _images(everything, index, others, limits)
        source, shares = sources[index], received / received[index]
        echoes = [e for k in images for e in _as_echoes(sound, sources[k], source, shares[k])]
        sources[index] = replace(source, echoes=tuple(sorted(echoes, key=lambda e: e.delay)))
        is_echo[images] = True
        if len(doubted := doubted[doubted < len(sound.sources)]):
            warnings.append(_doubt(sound, source, sources[doubted[0]]))
    listed, outside = (
        tuple(sources[k] for k in part if not is_echo[k])
        for part in np.split(np.arange(len(sources)), [len(sound.sources)])
    )
    ambient = replace(sound.ambient, outside=outside)
    return replace(sound, sources=listed, ambient=ambient, warnings=(*sound.warnings, *warnings))


def _without_reverberation(sound: SoundField) -> SoundField:
    """In a room, a faint line or patch with a louder one's spectrum is a smear of its echoes."""
    if not (sound.ambient.diffuse.any() and sound.is_reverberant):
        return sound
    received, sizes = sound.received_power(), [s.size.max(initial=0) for s in sound.sources]
    power, is_extended = received.sum(axis=0), np.greater(sizes, 0)
    is_smear = _are_alike(sound) & (power[:, None] < SMEAR * power) & is_extended
    is_smear &= distances(sound.positions, sound.positions) > sizes
    is_smear = is_smear.any(axis=1) & is_extended
    diffuse = sound.ambient.diffuse + received[:, is_smear].sum(axis=1)
    sources = tuple(compress(sound.sources, ~is_smear))
    return replace(sound, sources=sources, ambient=replace(sound.ambient, diffuse=diffuse))


def _are_alike(sound: SoundField) -> np.ndarray:
    """Whether two sources have one spectrum, but for their levels; `(sources, sources)`."""
    bands = third_octave_numbers(sound.frequencies)
    spectra = np.add.reduceat(sound.spectra, np.unique(bands, return_index=True)[1])
    spectra /= np.linalg.norm(spectra, axis=0).clip(np.finfo(float).tiny)
    return spectra.T @ spectra > SAME_SPECTRUM


def _images(
    sound: SoundField, index: int, others: np.ndarray, limits: UnknownWalls
) -> tuple[np.ndarray, np.ndarray]:
    """Those of `others` that are the image of source `index`, and those that might be."""
    ratios, deviations = _coherence_ratios(sound, index, others)
    positions, emitted = sound.positions[others], sound.spectra.sum(axis=0)
    reflected, is_alike = emitted[others] / emitted[index], _are_alike(sound)[index, others]

    is_image = ratios > np.maximum(COHERENT, SURE * deviations)
    highest = ratios + SURE / 2 * deviations
    # The points that sample one image see the source under different angles, and some in vain.
    is_beside = distances(positions, positions[is_image]) < sound.sources[index].size.max()
    is_image |= is_beside.any(axis=1) & (highest > COHERENT)
    is_possible = is_alike & (highest > 1 / 2) & (reflected < limits.reflected[1])
    centres = np.tile(sound.positions[index], (len(others), 1))
    is_possible &= is_likely_wall(sound.steering, centres, positions, reflected, limits)
    return others[is_image], others[is_possible & ~is_image]


def _coherence_ratios(
    sound: SoundField, index: int, others: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coherence of `others` with source `index`, over that of an image in their place.

    Also gives the standard deviations of these ratios.
    """
    steering, power = sound.steering, sound.sources[index].spectrum
    points = [_points(source, len(sound.mics)) for source in sound.sources]
    places, shares = points[index]
    images = mirrored(places, *walls_between(sound.positions[[index]], sound.positions[others]))
    heard = np.flatnonzero(power > QUIET * power.max())
    steps = np.unique(np.geomspace(DENSE, DENSE + len(heard) - 1, BINS).round().astype(int) - DENSE)
    expected, measured = np.zeros((2, len(steps), len(others)))
    for row, k in enumerate(heard[steps]):
        frequency, csm = sound.frequencies[[k]], sound.field_csm(np.array([k]))[0]
        parts = [_components(sound, *own, frequency) for own in points]
        # Each beam nulls the other sources, whose leaks would else look coherent.
        vectors = np.hstack(parts)
        nulling = np.linalg.solve(loaded(adjoint(vectors) @ vectors, LOADING), adjoint(vectors))
        beams = np.split(nulling, np.cumsum([part.shape[1] for part in parts])[:-1])
        direct = steering.vectors(places, frequency)[0]
        for column, (other, image) in enumerate(zip(others, images, strict=True)):
            overlap = np.sum(np.abs(adjoint(parts[index]) @ parts[other]) ** 2)
            if overlap < ONE_BEAM * parts[other].shape[1]:
                both = (direct + steering.vectors(image, frequency)[0]) * np.sqrt(shares)
                expected[row, column] = _coherence(beams[index], beams[other], both @ adjoint(both))
                measured[row, column] = _coherence(beams[index], beams[other], csm)
    chance, energy = 1 / sound.snapshots, np.sum(expected**2, axis=0) + 1e-30
    ratios = np.sum(expected * (measured - chance), axis=0) / energy
    return ratios, chance * np.sqrt(HANN_REDUNDANCY / energy)


def _coherence(first: np.ndarray, second: np.ndarray, csm: np.ndarray) -> float:
    """The mean square between two sets of beams `(n, mics)`, weighted by their powers."""
    powers = [np.vecdot(beams, beams @ csm).real.sum() for beams in (first, second)]
    return float(np.sum(np.abs(first @ csm @ adjoint(second)) ** 2) / (np.prod(powers) + 1e-300))


def _components(
    sound: SoundField, places: np.ndarray, shares: np.ndarray, frequency: np.ndarray
) -> np.ndarray:
    """Orthonormal vectors `(mics, n)` that hold the direct sound of these points."""
    vectors = sound.steering.vectors(places, frequency)[0] * np.sqrt(shares)
    components, roots, _ = np.linalg.svd(vectors, full_matrices=False)
    return components[:, np.cumsum(roots**2) - roots**2 < KEPT * np.sum(roots**2)]


def _points(source: Source, most: int) -> tuple[np.ndarray, np.ndarray]:
    return source.extent.samples(most) if source.extent else (source.place[None], np.ones(1))


def _as_echoes(sound: SoundField, image: Source, source: Source, share: float) -> list[Echo]:
    """`share` is the power of `image` over that of `source`, at the array."""
    places, shares = _points(image, ECHO_POINTS)
    arrivals = sound.steering.direct_delays(np.vstack([source.place, places])).mean(axis=1)
    levels = 10 * np.log10(share * shares + np.finfo(float).tiny)
    return list(map(Echo, places, (arrivals[1:] - arrivals[0]).tolist(), levels.tolist()))


def _doubt(sound: SoundField, source: Source, image: Source) -> str:
    here, there = (sound.region.label(each.place) for each in (source, image))
    return (
        f"the sound near {there} may be a mirror image of the source near {here}, which has no "
        "sound low enough to tell; if a wall or floor lies between them, give it as a plane"
    )
