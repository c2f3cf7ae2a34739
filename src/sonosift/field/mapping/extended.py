"""Lines and patches: when to look for them, and which parts of the sound are one.

The search knows only points. Those that stand alone are kept. The rest of the sound is fitted as a
cloud, and a connected part of it is a line or patch if the array hears many independent sources
in it, with no gaps between them. It then replaces the points that were samples of it.
"""

from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from sonosift.dsp.covariance import adjoint, diagonal
from sonosift.field.mapping.beamforming import BEAM
from sonosift.field.mapping.cloud import Cloud, beam_widths, grow_cloud
from sonosift.field.mapping.judging import Part, judge_parts
from sonosift.field.mapping.matching import TINY
from sonosift.field.mapping.pooling import Pools
from sonosift.field.mapping.scanning import unexplained
from sonosift.field.mapping.shapes import gaps_in_beams
from sonosift.field.mapping.sharpness import surroundings
from sonosift.field.mapping.spread_spectra import spread_spectra
from sonosift.field.model import SoundField
from sonosift.field.source import Extent, Source

FEWEST_MICS = 12  # fewer cannot tell several independent sources from reverberation
WAVELENGTHS = 2.0  # across the array, below which its beam fills the view
MISFIT, FEW = 1.15, 2  # so few points that fit within that much of chance leave nothing to look for
NOISY = 0.5  # of all the sound: so much of the microphones' own can hide a source from the search
CROWD = 5  # points that do not stand alone: fewer that explain the sound are close points
ALONE = 0.3  # of a point's power: a line or patch puts more beside it
BINS, NOISY_BINS = 24, 256  # that draw the cloud; under noise it takes all that there are
MODEL_ERROR = 0.03  # of a bin's power: what the points leave is not scaled up any further
EMPTY = 1e-10  # of the loudest bin: below it lies single precision's rounding
REACH = 1.0  # beams: a point so near a line or patch is on it
OVERHANG = 0.02  # of a side: what goes on further beyond the region is not counted
PROMINENT = 0.12  # of a line's or patch's sound, for a point on it to be more than a grain of it


def with_extended_sources(sound: SoundField, misfit: float) -> SoundField:
    """`sound` with its lines and patches. `misfit` is that of its points, over chance."""
    steering, region = sound.steering, sound.region
    lowest = WAVELENGTHS * steering.speed_of_sound / steering.layout.aperture
    if len(sound.mics) < FEWEST_MICS or not region.free.any():
        return sound
    is_noisy = bool(sound.ambient.noise.sum() > NOISY * diagonal(sound.csm).sum())
    is_reverberant = sound.ambient.diffuse.any() and sound.is_reverberant
    if misfit < MISFIT and len(sound.sources) <= FEW and not (is_reverberant or is_noisy):
        return sound
    if is_reverberant and steering.layout.dimensions == 1:
        return sound  # a line of microphones hears floor and ceiling as a smear beside each source
    everything = Pools.of(sound)
    is_heard = everything.power > EMPTY * everything.power.max()
    pools = everything[(everything.frequencies >= lowest) & is_heard]
    if not len(pools):
        return sound

    ratios, deviations = surroundings(sound, pools)
    is_alone = ratios + 2 * deviations < ALONE
    if steering.propagation.room and np.sum(~is_alone) < CROWD:
        return sound  # late images are only partly coherent within a frame, which leaves a smear
    seeds, is_used = unexplained(sound, pools, is_noisy)
    if not len(seeds) and np.sum(~is_alone) < (1 if is_noisy else CROWD):
        return sound
    shares = pools.mean(sound.received_power()[:, ~is_alone].sum(axis=1)) / pools.power
    is_used |= shares > shares.max() / 10
    stride = -(-is_used.sum() // (NOISY_BINS if is_noisy else BINS))
    found = _parts(sound, is_alone, seeds, pools[np.flatnonzero(is_used)[::stride]])
    if not (any(part.extent for part in found) or (is_noisy and found)):
        return sound
    return _with_parts(sound, is_alone, found, everything)


def _parts(sound: SoundField, is_alone: np.ndarray, seeds: np.ndarray, pools: Pools) -> list[Part]:
    """Those of the sound that the sources marked `is_alone` leave."""
    steering, region = sound.steering, sound.region
    points, others = _only(sound, is_alone), _only(sound, ~is_alone)
    rest = pools.without_sources(points)
    scale = np.maximum(rest.power, MODEL_ERROR * pools.power)
    # Put back at each pool's own frequency, the points are background that the fit takes exactly.
    vectors = points.transfer(pools.frequencies)
    csm = rest.csm + (vectors * pools.mean(points.spectra)[:, None]) @ adjoint(vectors)
    rest = replace(rest, csm=csm / scale[:, None, None])

    # Samples of a line or patch may have been taken for echoes, or put just outside the region.
    echoes = [echo.place for source in others.sources for echo in source.echoes]
    places = np.reshape([*echoes, *(source.place for source in sound.ambient.outside)], (-1, 3))
    nearest = region.coordinates(places).clip(region.low, region.high)
    gaps = steering.phase_gaps(places, region.positions(nearest), pools.frequencies.mean())
    is_inside = gaps < REACH * BEAM
    seeds = np.vstack([region.positions(seeds), others.positions, places[is_inside]])
    own = replace(points, ambient=replace(points.ambient, outside=()))
    known = own.emitter_vectors(pools.frequencies)
    known = np.dstack([known, steering.vectors(places[~is_inside], pools.frequencies)])

    def grow(pools: Pools, seeds: np.ndarray, spectrum: np.ndarray) -> Cloud:
        return grow_cloud(steering, region, pools, known, seeds, spectrum)

    cloud = grow(rest, seeds, np.ones(len(rest)))
    return judge_parts(steering, rest, cloud, others.positions, points.positions, grow)


def _with_parts(
    sound: SoundField, is_alone: np.ndarray, found: list[Part], pools: Pools
) -> SoundField:
    """`sound` with the parts that were `found` in place of their samples."""
    extended = [part for part in found if part.extent]

    def gaps(places: np.ndarray, part: Part) -> np.ndarray:
        return gaps_in_beams(sound.steering, places, part.shape[0], part.frequency).min(axis=1)

    def are_beside(places: np.ndarray) -> np.ndarray:
        apart = [gaps(places, part) > REACH for part in extended]
        return np.all([np.ones(len(places), bool), *apart], axis=0)

    outside = np.reshape([source.place for source in sound.ambient.outside], (-1, 3))
    kept = tuple(compress(sound.ambient.outside, are_beside(outside)))
    points = _only(sound, is_alone | are_beside(sound.positions))
    points = replace(points, ambient=replace(sound.ambient, outside=kept))
    # The search can miss a point beside a line, which it takes for a room, or deep in noise.
    found = extended + [
        part
        for part in found
        if not part.extent
        and are_beside(part.centre[None])[0]
        and np.all(gaps(points.positions, part) > REACH)
    ]
    if not found:
        return sound
    spectra, fitted = spread_spectra(points, pools, [part.shape for part in found])
    whole = spectra.sum(axis=1, keepdims=True) + fitted.spectra + TINY
    shares = np.sum(fitted.spectra**2 / whole, axis=0) / fitted.spectra.sum(axis=0).clip(TINY)
    is_grain = ~are_beside(points.positions) & (shares < PROMINENT)
    nearest = np.argmin([gaps(points.positions, part) for part in found], axis=0)
    np.add.at(spectra.T, nearest[is_grain], fitted.spectra.T[is_grain])
    fitted = _only(fitted, ~is_grain)

    sources = [*fitted.sources, *map(partial(_source, sound), found, spectra.T)]
    sources = sorted((s for s in sources if s.spectrum.any()), key=lambda s: -s.level_db)
    return replace(fitted, sources=tuple(sources))


def _only(sound: SoundField, kept: np.ndarray) -> SoundField:
    return replace(sound, sources=tuple(compress(sound.sources, kept)))


def _source(sound: SoundField, part: Part, spectrum: np.ndarray) -> Source:
    """Held to the region. A cloud may be half a beam off, which two standard errors cover."""
    steering, region, centre, extent = sound.steering, sound.region, part.centre, part.extent

    def held(places: np.ndarray) -> np.ndarray:
        return region.positions(region.coordinates(places).clip(region.low, region.high))

    if extent:
        places = held(extent.places)
        beyond = np.abs((extent.places - places) @ np.linalg.pinv(extent.sides)).max(axis=1)
        is_inside = beyond <= max(OVERHANG, beyond.min())
        share = extent.shares[is_inside].sum()
        extent = Extent(extent.sides, places[is_inside], extent.shares[is_inside] / share)
        spectrum = share * spectrum
    if extent and extent.kind == "line" and not steering.far_field:
        ends = held(extent.outline(centre))
        centre, extent = ends.mean(axis=0), replace(extent, sides=np.diff(ends, axis=0))
    error = beam_widths(steering, region, region.coordinates(centre[None]), part.frequency)[0] / 4
    return Source(centre, error, spectrum, steering.far_field, extent=extent, medium=sound.medium)
