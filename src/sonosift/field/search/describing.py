"""Findings in the user's terms: sources with their echoes, and what the geometry cannot tell."""

from dataclasses import replace

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.field.model import Ambient, SoundField
from sonosift.field.problem import Problem
from sonosift.field.search.listing import Emitters, list_emitters
from sonosift.field.search.locator import Findings
from sonosift.field.search.rig import without_rig
from sonosift.field.search.settings import Settings
from sonosift.field.search.spectra import measure_spectra
from sonosift.field.search.tones import are_lost_in_echoes
from sonosift.field.source import Echo, Source
from sonosift.limits import MAX_SOURCES


def describe(problem: Problem, findings: Findings, settings: Settings) -> SoundField:
    """The sound field that `findings` amount to."""
    problem, findings = without_rig(problem, findings, settings)
    fit = findings.fit
    emitters = list_emitters(problem, fit, findings.assignment, settings)
    spectra = findings.spectra or measure_spectra(fit, settings)
    received = spectra.emitters.sum(axis=0) * np.mean(fit.vectors.norms**2, axis=0)
    received += np.finfo(float).tiny

    is_fixed = emitters.is_listed[:, None] & ~problem.region.free & problem.region_given
    errors = np.where(is_fixed, 0, findings.errors)

    def source(emitter: int) -> Source:
        delays = findings.assignment.delay
        echoes = [
            Echo(
                emitters.positions[k], float(delays[k]), _decibels(received[k] / received[emitter])
            )
            for k in findings.assignment.echoes_of(emitter)
        ]
        return Source(
            place=emitters.positions[emitter],
            standard_error=errors[emitter],
            spectrum=spectra.emitters[:, emitter],
            far_field=problem.steering.far_field,
            echoes=tuple(echoes),
            directivity=upright(fit.parameters[emitter, fit.space.axes :]),
        )

    listed, outside = _chosen(findings, emitters, problem.options.sources)
    sources = [source(emitter) for emitter in listed]
    region = problem.region
    if not problem.region_given:
        region = region.widened(emitters.coordinates[listed])
    ambient = Ambient(spectra.noise, spectra.diffuse, tuple(map(source, outside)))
    problem = replace(problem, region=region, measurement=fit.bins.measurement)
    return problem.sound_field(sources, ambient, fit.bins.gains)


def upright(weights: np.ndarray) -> np.ndarray | None:
    """Multipole weights, whose sign is arbitrary, with the largest positive; `None` if none."""
    return weights * np.sign(weights[np.abs(weights).argmax()]) if len(weights) else None


def _decibels(ratio: float) -> float:
    return float(10 * np.log10(ratio))


def _chosen(
    findings: Findings, emitters: Emitters, count: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the sources to list, and of those outside the region."""
    listed = np.flatnonzero(emitters.is_listed)
    if count is not None:  # the clearest sources, and others if those are too few
        listed = np.lexsort((-findings.statistic, ~emitters.is_listed))[: int(count)]
    outside = np.flatnonzero(findings.assignment.is_original & ~emitters.is_listed)
    return listed, np.setdiff1d(outside, listed)


def with_caveats(
    problem: Problem, sound: SoundField, findings: Findings, settings: Settings
) -> SoundField:
    """`sound`, which `findings` led to, with its warnings and notes."""
    warnings, limits, fit = [], settings.listing, findings.fit
    if sound.ambient.outside and (problem.region_given or not sound.sources):
        share = (
            limits.strong_outside_in_rooms if fit.ambient.is_reverberant else limits.strong_outside
        )
        received = sound.with_outside().received_power().sum(axis=0)
        listed, outside = np.split(received, [len(sound.sources)])
        warnings = [
            _outside_warning(problem, source)
            for source, power in zip(sound.ambient.outside, outside, strict=True)
            if power > share * listed.max(initial=0)
        ]
    if fit.ambient.is_reverberant:
        for index, spectrum in enumerate(sound.spectra.T):
            if distances(sound.positions[index], fit.positions).argmin() < findings.voted:
                continue  # a voice's pitch may hold most of its power, and did not place it
            is_lost = are_lost_in_echoes(sound.steering, sound.frequencies, spectrum, settings)
            if spectrum[is_lost].sum() > spectrum[~is_lost].sum():
                warnings.append(_tone_warning(sound, index))
    if len(fit) >= MAX_SOURCES:
        warnings.append(
            f"the search stopped at its limit of {MAX_SOURCES} sources and echoes, so fainter ones "
            "may be missing; narrow the band or the region"
        )
    notes = _limitations(problem, sound.sources, settings)
    return replace(sound, warnings=(*sound.warnings, *warnings), notes=(*sound.notes, *notes))


def _tone_warning(sound: SoundField, index: int) -> str:
    frequency = sound.frequencies[sound.sources[index].spectrum.argmax()]
    return (
        f"source {index + 1} is a tone at {frequency:.0f} Hz in a room, whose echoes may put it "
        "anywhere; record it from nearer or with a larger array"
    )


def _outside_warning(problem: Problem, source: Source) -> str:
    coordinates = problem.region.coordinates(source.place[None])[0]
    return (
        f"a strong source lies outside the region, near {problem.region.label(coordinates)}; "
        "widen the region to include it"
    )


def _limitations(problem: Problem, sources: tuple[Source, ...], settings: Settings) -> list[str]:
    if not sources:
        return []
    positions = np.array([source.place for source in sources])
    limitations = geometry_limitations(problem, positions)
    if not problem.steering.far_field:
        errors = np.array([np.linalg.norm(source.standard_error) for source in sources])
        is_vague = errors > settings.listing.vague_range * problem.steering.ranges(positions)
        limitations += [
            f"the array is too small to tell the range of the source near "
            f"{problem.region.label(position)}; trust only its direction, or give "
            '`region="directions"`'
            for position in positions[is_vague]
        ]
    return limitations


def geometry_limitations(problem: Problem, positions: np.ndarray) -> list[str]:
    """What the array cannot tell of any sources at `positions` `(n, 3)`, however loud."""
    limitations = _ambiguities(problem, positions)
    if problem.steering.far_field and not problem.region_given:
        limitations.append("the array is too small to tell range, so these are directions only")
    return limitations


def _ambiguities(problem: Problem, positions: np.ndarray) -> list[str]:
    """What the symmetry of a line or plane leaves open in this region."""
    steering, region, layout = problem.steering, problem.region, problem.steering.layout
    if not steering.is_mirror_symmetric:
        return []
    heard_coordinates = 1 if steering.far_field else 2
    is_line = layout.dimensions == 1
    if is_line and region.free.sum() > heard_coordinates and not steering.propagation.room:
        return [
            "a line of microphones cannot tell places on one ring around it apart; each source "
            "may be anywhere on its ring, so give a region that is a half-plane"
        ]
    mirrored = layout.mirrored(positions, steering.far_field)
    is_other = np.linalg.norm(mirrored - positions, axis=1) > 1e-5 * steering.ranges(positions)
    if problem.region_given and not np.any(
        region.contains(region.coordinates(mirrored)) & is_other
    ):
        return []
    return [
        f"a {'line' if is_line else 'plane'} of microphones cannot tell a source from its mirror "
        "image on the other side; give a region on the side that you mean"
    ]
