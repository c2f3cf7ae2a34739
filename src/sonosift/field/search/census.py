"""Sources that come and go, such as talkers, around a small array.

Averaged over time, a quiet talker lies under the others' reverberation, and a few microphones
cannot hold many at once. So onsets vote for the sources, each is measured on the stretches in
which it sounds, and the pauses are searched for steady ones.
"""

from dataclasses import dataclass, replace

import numpy as np

from sonosift.acoustics.geometry import spread_out
from sonosift.acoustics.region import Directions
from sonosift.acoustics.steering import Steering
from sonosift.dsp import speech
from sonosift.dsp.covariance import diagonal
from sonosift.dsp.health import refuse_non_finite
from sonosift.dsp.recording import Recording
from sonosift.field.likelihood.bearings import Bearings, coordinate_errors
from sonosift.field.likelihood.directional import Points
from sonosift.field.likelihood.fit import Fit
from sonosift.field.measurement import Measurement
from sonosift.field.problem import Problem
from sonosift.field.search.election import Cluster, clusters
from sonosift.field.search.listing import heard_axes, reported_coordinates
from sonosift.field.search.locator import Findings, Locator, parameter_space
from sonosift.field.search.placing import placed, scatter_between_bands
from sonosift.field.search.ranging import near_place
from sonosift.field.search.reflections import Assignment
from sonosift.field.search.settings import Settings
from sonosift.field.search.spectra import Spectra, measure_spectra
from sonosift.field.search.stretches import Stretches
from sonosift.field.search.sustained import Sighted, sources_between_turns, steady_sources
from sonosift.field.search.uncertainty import has_known_ranges
from sonosift.field.search.voting import Voter, Votes, is_small, loudness
from sonosift.limits import MAX_SOURCES
from sonosift.progress import steps


@dataclass(frozen=True, eq=False)
class Census:
    """The `findings` in the region of `problem`, which may differ from the one that was guessed.

    `is_clean` says that the sound holds neither reverberation nor a signal shared by all channels.
    `guess` is the problem as it was posed, with what the onsets tell of the sources' range.
    """

    problem: Problem
    findings: Findings
    is_clean: bool
    guess: Problem


def take_census(problem: Problem, settings: Settings) -> Census | None:
    """The sources of `problem`, or `None` if onsets cannot vote, or vote for none."""
    recording = problem.measurement.recording
    if recording is None or not is_small(problem, settings.voting):
        return None
    if len(problem.channels) > settings.voting.most_mics:
        return _by_fewer(problem, settings)
    band = problem.options.band or (0, np.inf)
    voter = Voter(problem.steering, recording.rate, band, settings.voting)
    is_brief = recording.duration < voter.seconds(speech.SHORTEST_EXCERPT)
    if is_brief or len(voter.bins) < settings.acceptance.narrow_band:
        return None
    votes, levels = _poll(voter, recording)
    found = clusters(votes, speech.time_scale(recording.rate), settings.election)
    elected = sum(cluster.statistic > settings.election.threshold for cluster in found)
    if not elected:
        return None
    wanted = int(problem.options.sources or 0)
    found = found[: max(elected, wanted)]
    onsets = [_clearest_onsets(voter, recording, votes, cluster, settings) for cluster in found]
    guess, (problem, coordinates, errors) = (
        problem,
        _places(problem, voter, found, onsets, settings),
    )
    # A source that got too few votes passes for reverberation, but leaves the onsets pure.
    is_dry = _is_pure(voter, problem.steering, onsets[0], problem.region.positions(coordinates[0]))
    if guess.near_region and guess.steering.is_directional:
        near, guess = guess.over(guess.near_region), replace(guess, near_region=None)
        for points, direction in zip(onsets, problem.region.positions(coordinates), strict=True):
            if (place := near_place(near, voter.model, points, direction, settings)) is not None:
                guess = replace(near, near_region=None)
                is_dry |= _is_pure(voter, near.steering, points, place)
        if not guess.steering.far_field:
            problem, coordinates, errors = _places(guess, voter, found, onsets, settings)

    sounding = [(votes.times[cluster.members], cluster.weights) for cluster in found]
    parts = Stretches.of(problem.measurement, sounding, levels, settings.intermittence.pause_shares)
    locator = Locator(replace(problem, measurement=parts.whole), settings)
    voted = [
        Sighted(
            coordinates[n], errors[n], cluster.statistic, _spectrum(locator, parts, coordinates, n)
        )
        for n, cluster in enumerate(found)
    ]
    sources, has_shared = _with_sustained(locator, parts, voted[:elected])
    sources += voted[elected:][: max(wanted - len(sources), 0)]  # the user's count stands
    findings = replace(_findings(locator, sources[:MAX_SOURCES]), voted=elected)
    is_clean = (is_dry or not findings.fit.ambient.is_reverberant) and not has_shared
    if problem.steering.is_directional:  # so many sources leave averages ambiguous
        is_clean &= 2 * len(sources) < len(problem.channels)
    return Census(locator.problem, findings, is_clean, guess)


def _by_fewer(problem: Problem, settings: Settings) -> Census | None:
    """The census of the most widely spread microphones, in the ambient field of all."""
    rows = np.sort(spread_out(problem.steering.mics, settings.voting.most_mics))
    if (census := take_census(problem.select(rows), settings)) is None:
        return None
    guess = replace(problem.over(census.guess.region), near_region=census.guess.near_region)
    problem, found = problem.over(census.problem.region), census.findings
    fit = _held_fit(Locator(problem, settings), problem.measurement, found.fit.parameters)
    assert found.spectra
    spectra = replace(measure_spectra(fit, settings), emitters=found.spectra.emitters)
    return Census(problem, replace(found, fit=fit, spectra=spectra), census.is_clean, guess)


def _poll(voter: Voter, recording: Recording) -> tuple[Votes, np.ndarray]:
    """All the votes, and each frame's `loudness`, which is -inf in digital silence."""
    hop, lead = voter.stft.hop, voter.lead
    frames = (recording.length - voter.stft.frame) // hop + 1
    count = max(round(recording.duration / voter.seconds(speech.NOISE_MEMORY)), 1)
    edges = np.linspace(lead, frames, count + 1).astype(int)
    parts, levels = [], [np.full(lead, -np.inf)]
    for block in steps(range(count), "Locating"):
        start = int(edges[block] - lead) * hop
        samples = recording.read(start, int(edges[block + 1] + 1) * hop)
        refuse_non_finite(np.isfinite(samples).all(axis=1), recording.channel_indices)
        # At unit scale, single precision holds the powers of any recording.
        scale = float(np.abs(samples).max()) or 1.0
        spectra = voter.spectra(samples / scale)
        onsets = voter.onsets(spectra, voter.background(spectra))
        parts.append(voter.cast(onsets, start / recording.rate))
        level = np.where(spectra.any(axis=(0, 1)), loudness(spectra) + 2 * np.log(scale), -np.inf)
        levels.append(level[lead:])
    return Votes.joined(parts), np.concatenate(levels)


def _clearest_onsets(
    voter: Voter, recording: Recording, votes: Votes, cluster: Cluster, settings: Settings
) -> Points:
    """The onsets of the cluster's strongest votes, read again so that memory stays flat."""
    ranked = np.argsort(-cluster.weights * votes.strengths[cluster.members])
    count = min(settings.intermittence.placing_votes, int(np.ceil(cluster.weights.sum())))
    centres = np.rint(np.sort(votes.times[cluster.members[ranked[:count]]]) * recording.rate)
    hop, lead = voter.stft.hop, voter.lead
    pieces = np.hstack([recording.read(c - (lead + 1) * hop, c + hop) for c in map(int, centres)])
    onsets = voter.onsets(voter.spectra(pieces / np.abs(pieces).max()))
    return onsets.only(onsets.frames % (lead + 2) == lead)


def _is_pure(voter: Voter, steering: Steering, onsets: Points, position: np.ndarray) -> bool:
    """Whether a source's `onsets` hold nothing but its wave, as far as the array can tell."""
    if len(steering.mics) < voter.settings.sharp_mics:
        return False
    (share, least), model = voter.settings.pure, replace(voter.model, steering=steering)
    return bool(np.mean(model.coherences(onsets, position) > least) > share)


def _places(
    problem: Problem, voter: Voter, found: list[Cluster], onsets: list[Points], settings: Settings
) -> tuple[Problem, np.ndarray, np.ndarray]:
    """The clusters' coordinates and errors. A guessed box gives way if a range is not known."""
    space, free, reach = parameter_space(problem), heard_axes(problem), settings.election.reach
    limits, model = settings.intermittence, voter.model
    sharpness = Bearings(problem.steering).phase_rate(model.frequencies[-1]) * limits.echo_offset
    least = limits.mic_error / np.sqrt(len(problem.channels))
    coordinates, errors = np.zeros((2, len(found), space.axes))
    for n, (cluster, points) in enumerate(zip(found, onsets, strict=True)):
        direction = voter.direction(cluster.bearing)
        best = placed(
            space, model, points, direction, reach, problem.region_given, settings.lookalikes
        )
        coordinates[n] = best = reported_coordinates(problem, space, best[None])[0]
        # Echoes within the beam shift all votes and bands alike, by about what they scatter them.
        shift = max(cluster.scatter / (1 + sharpness**2), least)
        by_chance = np.minimum(
            scatter_between_bands(space, model, points, best, free),
            coordinate_errors(space, best, free, cluster.scatter),
        )
        errors[n] = np.hypot(by_chance, coordinate_errors(space, best, free, shift))
    if has_known_ranges(problem, coordinates, errors, settings):
        return problem, coordinates, errors
    return _places(problem.over(Directions()), voter, found, onsets, settings)


def _spectrum(
    locator: Locator, parts: Stretches, coordinates: np.ndarray, source: int
) -> np.ndarray:
    """What a source adds to the pauses while it sounds, spread over the whole recording."""
    turns = parts.turns[source]
    fit = _held_fit(locator, parts.above_pauses(turns), coordinates)
    share = turns.snapshots / parts.whole.snapshots
    return share * measure_spectra(fit, locator.settings).emitters[:, source]


def _with_sustained(
    locator: Locator, parts: Stretches, voted: list[Sighted]
) -> tuple[list[Sighted], bool]:
    """With the sources that need no onsets; and whether the channels share a signal."""
    problem, settings, space = locator.problem, locator.settings, locator.space
    limits, chart = settings.intermittence, Bearings(space.steering)

    def received(source: Sighted) -> float:
        distance = space.steering.ranges(space.positions(source.coordinates[None]))[0]
        return source.spectrum.sum() / distance**2

    steady, has_shared = steady_sources(problem, parts.pauses, parts.deepest, settings)
    loudest = max(map(received, voted + steady))
    least = limits.faintest_steady * loudest
    others = [(source, limits.steady_gap) for source in steady if received(source) > least]
    rest, least = parts.above_pauses(parts.rest), limits.faintest_unvoted * loudest
    if diagonal(rest.csm).mean(axis=1).sum() * rest.snapshots / parts.whole.snapshots > least:
        between = sources_between_turns(problem, rest, settings)
        others += [(source, limits.unvoted_gap) for source in between if received(source) > least]

    sources = list(voted)
    for other, least_gap in others:
        bearings = chart.of(space.positions(np.array([s.coordinates for s in (other, *sources)])))
        gaps = np.linalg.norm(bearings[1:] - bearings[0], axis=1)
        if gaps.min() > least_gap:
            sources.append(other)
        else:  # its start was voted for, and this is the rest of its sound
            same = sources[gaps.argmin()]
            sources[gaps.argmin()] = replace(same, spectrum=same.spectrum + other.spectrum)
    return sources, has_shared


def _findings(locator: Locator, sources: list[Sighted]) -> Findings:
    """The sources as they were measured, in the ambient field of the whole recording."""
    fit = _held_fit(
        locator, locator.problem.measurement, np.array([s.coordinates for s in sources])
    )
    spectra = measure_spectra(fit, locator.settings)
    if _is_all_direct(fit, spectra, locator.settings):
        # Votes miss much of the time of talkers who speak at once, and this fit does not.
        for _ in range(2 * locator.settings.intermittence.ambient_rounds):
            fit = fit.with_better_ambient(locator.settings.ambient)
        spectra = measure_spectra(fit, locator.settings)
    else:
        spectra = replace(spectra, emitters=np.transpose([source.spectrum for source in sources]))
    return Findings(
        fit,
        Assignment.independent(len(fit)),
        np.array([source.statistic for source in sources]),
        np.array([source.errors for source in sources]),
        spectra,
    )


def _is_all_direct(fit: Fit, spectra: Spectra, settings: Settings) -> bool:
    """Whether next to none of the sound is diffuse. A small board can miss a room's."""
    if not fit.space.steering.is_directional or len(fit) > fit.bins.mics:
        return False
    total = diagonal(fit.bins.measurement.csm).mean(axis=1).sum()
    return bool(spectra.diffuse.sum() < settings.intermittence.faint_diffuse * total)


def _held_fit(locator: Locator, measurement: Measurement, coordinates: np.ndarray) -> Fit:
    fit = Fit.empty(locator.search_bins(measurement))
    fit = fit.joined(coordinates, np.zeros(coordinates.shape, bool))
    for _ in range(locator.settings.intermittence.ambient_rounds):
        fit = fit.with_better_ambient(locator.settings.ambient)
    return fit
