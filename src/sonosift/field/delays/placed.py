"""The sources among microphones whose positions are known, though not to the wavelength."""

from dataclasses import replace

import numpy as np

from sonosift.acoustics.geometry import spread_out
from sonosift.acoustics.layout import Layout
from sonosift.acoustics.multilateration import Fix, Survey
from sonosift.acoustics.region import Directions, Region
from sonosift.acoustics.unplaced import Unplaced
from sonosift.dsp.health import named
from sonosift.errors import Limitation
from sonosift.field.delays.counting import Found
from sonosift.field.delays.describing import described, listener_for, spectrum_of
from sonosift.field.delays.echoes import unexplained, with_echoes_joined
from sonosift.field.delays.finding import find
from sonosift.field.delays.listening import Background, Heard
from sonosift.field.delays.proposers import Grid
from sonosift.field.delays.unplaced import unplaced_sources
from sonosift.field.error_bars import assumed_errors
from sonosift.field.model import SoundField
from sonosift.field.problem import Problem, stretch_of
from sonosift.field.search.describing import geometry_limitations
from sonosift.field.source import Arrivals, Source
from sonosift.parallel import own_threads

SEARCHED_MICS = 16
MARGIN = 0.2  # of the aperture around the microphones, which is searched place by place
FARTHEST = 10.0  # apertures, out to which a source beyond that is followed
SLACK = 1.1  # on the longest delay that the positions allow
HEAD = 0.25  # m in air at audio rates, by which a talker sways; or
SAME_PLACE = 0.005  # of the aperture, by which the air shifts a distant call
PRIOR_TIMES = 2.0  # spare arrival times that the assumed error of position counts for
ROUGHEST = 0.06  # of the aperture, rms: larger residuals are no survey's errors
DOUBTFUL = 0.02  # the same, from which the user should know
PLACED_DEVIATIONS = 3.0  # standard errors by which a source may lie beyond a given region


def same_place(problem: Problem) -> float:
    """Metres of path, by which one source's delays may change."""
    steering = problem.steering
    stretch = stretch_of(problem.measurement.time_scale, steering.speed_of_sound)
    return max(HEAD * stretch, SAME_PLACE * steering.layout.aperture)


@own_threads()
def placed_sources(problem: Problem) -> tuple[SoundField, float]:
    """The sound field, and the radians by which its phases miss those that the positions give."""
    recording, steering = problem.measurement.recording, problem.steering
    assert recording
    if not problem.region_given:
        problem = problem.over(box_around(steering.layout, MARGIN))
    region = problem.region
    assert isinstance(region, Region)
    survey, speed = survey_of(problem), steering.speed_of_sound
    rows = np.sort(spread_out(steering.mics, SEARCHED_MICS))
    searched = replace(survey, mics=survey.mics[rows])
    reach = SLACK * steering.layout.aperture / speed / (1 - np.linalg.norm(survey.propagation.mach))
    is_counted = problem.options.sources and not problem.region_given  # else all are needed here
    options = problem.options if is_counted else replace(problem.options, sources=None)
    same = same_place(problem) / speed
    finds = find(recording, rows, reach, same, options, lambda lags: Grid(searched, region, lags))

    finds, fixes, survey, strays = _fixed(finds, survey)
    if strays and not finds:
        return _without_places(problem), np.inf
    problem, listener = listener_for(problem, recording)
    background = listener.background()
    sources = [
        _source(found, fix, listener.hear(found, background.floor), survey, background)
        for found, fix in zip(finds, fixes, strict=True)
    ]
    misfit = _phase_misfit(sources, fixes, problem, background)
    sources = with_echoes_joined(sources, survey, region)
    inverted = _inverted(sources, background)
    misfit = np.inf if inverted.any() else misfit
    messages = _doubts(problem, survey, finds, fixes, unexplained(strays, finds, recording.rate))
    if inverted.any():
        text = f"{named(problem.channels[inverted])}: inverted polarity, which was allowed for"
        messages.append(Limitation(text))

    outside = [s for s in sources if problem.region_given and _is_outside(s, region)]
    sources = [s for s in sources if s not in outside][: problem.options.sources]
    if problem.region_given:
        sources = [replace(s, place=s.place.clip(region.low, region.high)) for s in sources]
    messages += [
        f"a strong source lies outside the region, near {region.label(source.place)}; widen the "
        "region to include it"
        for source in outside
        if source.level_db > max((s.level_db for s in sources), default=-np.inf)
    ]
    if sources:
        places = np.array([source.place for source in sources])
        problem = problem if problem.region_given else problem.over(region.widened(places))
        messages += map(Limitation, [_note(survey), *geometry_limitations(problem, places)])
    gains = np.ones(len(steering.mics))
    return described(problem, sources, background, gains, messages, outside), misfit


def box_around(layout: Layout, margin: float) -> Region:
    """Around the microphones; of a plane or line, only on the side that is taken for its front."""
    reach = margin * layout.aperture
    low, high = layout.mics.min(axis=0) - reach, layout.mics.max(axis=0) + reach
    if layout.dimensions < 3 and np.isclose(np.abs(layout.front).max(), 1):
        axis = np.abs(layout.front).argmax()
        (low if layout.front[axis] > 0 else high)[axis] = layout.centre[axis]
        unheard = np.isclose(np.abs(np.cross(layout.axes[0], layout.front)), 1)
        if layout.dimensions == 1:
            low[unheard] = high[unheard] = layout.centre[unheard]
    return Region.between(low, high)


def survey_of(problem: Problem) -> Survey:
    """Sources may lie beyond the region, but not off its plane or on a mirror's other side."""
    steering, region = problem.steering, problem.region
    layout = steering.layout
    far = box_around(layout, FARTHEST)
    low, high = far.low, far.high
    if problem.region_given:
        reach = FARTHEST * layout.aperture * region.free
        is_mirrored = (np.abs(layout.front) > 0.9) & (layout.dimensions < 3)
        is_held = is_mirrored | (np.ptp(layout.mics, axis=0) < MARGIN * layout.aperture)
        low, high = region.low - reach * ~is_held, region.high + reach * ~is_held
    speed_error, error = assumed_errors(problem)
    error = max(error, 1e-6 * layout.aperture)
    return Survey(np.asarray(steering.mics), steering.propagation, low, high, error, speed_error)


def _fixed(
    finds: list[Found], survey: Survey
) -> tuple[list[Found], list[Fix], Survey, list[Found]]:
    """Those that have a place, their fixes, the survey as they show it, and those with none."""

    def fixes_of(finds: list[Found], survey: Survey) -> list[Fix]:
        return [survey.fix(f.postures[0].delays, f.postures[0].signs != 0) for f in finds]

    usable = [f for f in finds if np.count_nonzero(f.postures[0].signs) >= survey.fewest_times]
    roughest = max(ROUGHEST * survey.layout.aperture, 3 * survey.position_error)
    fixes = dict(zip(usable, fixes_of(usable, survey), strict=True))
    kept = [f for f, fix in fixes.items() if fix.squares <= max(fix.spare, 1) * roughest**2]
    squares = sum(fixes[found].squares for found in kept)
    spare = sum(fixes[found].spare for found in kept)
    error = np.sqrt((squares + PRIOR_TIMES * survey.position_error**2) / (spare + PRIOR_TIMES))
    survey = replace(survey, position_error=max(float(error), survey.position_error))
    return kept, fixes_of(kept, survey), survey, [found for found in usable if found not in kept]


def _without_places(problem: Problem) -> SoundField:
    warning = (
        "the sources' delays fit no place, so they are listed without one; check the positions, "
        "their order and units, the region, and that the recorders share a clock"
    )
    steering = Unplaced.of(len(problem.channels))
    problem = replace(problem, steering=steering, warnings=(*problem.warnings, warning))
    return unplaced_sources(problem.over(Directions()))


def _source(found: Found, fix: Fix, heard: Heard, survey: Survey, background: Background) -> Source:
    posture = found.postures[0]
    amplitudes = survey.propagation.paths(fix.position[None], survey.mics)[0][0, 0]
    spectrum = spectrum_of(heard, amplitudes * posture.signs)
    # A microphone that heard nothing, or an echo, gets the delay that the position gives.
    delays = posture.delays - fix.residuals * ~fix.used / survey.propagation.speed_of_sound
    bandwidth = background.moments(spectrum)[1] + background.frequencies[0] / 2
    timing = 1 / (2 * np.pi * bandwidth * np.sqrt(max(found.support, 1)))
    total, random = survey.errors(fix, delays, timing)
    return Source(
        place=fix.position,
        standard_error=total,
        random_error=random,
        spectrum=spectrum,
        activity=heard.activity,
        arrivals=Arrivals(delays - delays[0], amplitudes * np.where(posture.signs < 0, -1, 1)),
    )


def _inverted(sources: list[Source], background: Background) -> np.ndarray:
    """The few channels `(mics,)` that hear every broadband source with the opposite sign."""
    signs = []
    for source in sources:
        if source.arrivals and background.is_broadband(source.spectrum):  # else half a period
            own = np.sign(source.arrivals.amplitudes)
            signs.append(own * (np.sign(own.sum()) or own[0]))
    return np.all(np.array(signs) < 0, axis=0) if signs else np.zeros(1, bool)


def _phase_misfit(
    sources: list[Source], fixes: list[Fix], problem: Problem, background: Background
) -> float:
    squares = sum(
        background.moments(source.spectrum)[0] ** 2 * fix.squares
        for source, fix in zip(sources, fixes, strict=True)
    )
    spare = max(sum(fix.spare for fix in fixes), 1)
    return 2 * np.pi * np.sqrt(squares / spare) / problem.steering.speed_of_sound


def _is_outside(source: Source, region: Region) -> bool:
    beyond = np.abs(source.place - source.place.clip(region.low, region.high))
    return bool(np.any(beyond > PLACED_DEVIATIONS * source.standard_error))


def _doubts(
    problem: Problem, survey: Survey, finds: list[Found], fixes: list[Fix], strays: int
) -> list[str]:
    doubts, assumed = [], assumed_errors(problem)[1]
    if survey.position_error > max(DOUBTFUL * survey.layout.aperture, 3 * assumed):
        doubts.append(
            f"the delays fit the positions only to {survey.position_error:.2g} m, which the error "
            "bars allow for; check the positions and the clocks, or give that as `position_error`"
        )
    is_unused = np.all([~fix.used for fix in fixes], axis=0) & bool(fixes)
    hears = np.any([found.postures[0].signs for found in finds], axis=0)
    if np.any(is_odd := is_unused & hears):
        doubts.append(
            f"{named(problem.channels[is_odd])}: no delay that fits the others', so not used for "
            "placing; check the position, the clock and the line of sight"
        )
    if np.any(is_deaf := is_unused & ~hears):  # as is usual far from a faint call
        doubts.append(Limitation(f"{named(problem.channels[is_deaf])}: heard none of the sources"))
    if strays:
        doubts.append(
            f"{strays} more sound(s) had delays that fit no place, as echoes have, and are not "
            "listed; leave out `mics` to get them without places"
        )
    return doubts


def _note(survey: Survey) -> str:
    return (
        "the microphones are far apart, so sources were placed by their delays; the error bars "
        f"allow for microphones that are {survey.position_error:.2g} m off"
    )
