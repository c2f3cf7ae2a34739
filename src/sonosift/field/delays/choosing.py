"""Whether a problem is solved by its delays or by its phases."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.acoustics.unplaced import Unplaced
from sonosift.dsp import speech
from sonosift.errors import InputError
from sonosift.field import locating_by
from sonosift.field.delays.placed import placed_sources, same_place
from sonosift.field.delays.unplaced import unplaced_sources
from sonosift.field.error_bars import assumed_errors
from sonosift.field.model import SoundField
from sonosift.field.problem import Problem, stretch_of

TRUSTED = 0.5  # radians by which an error of position may turn a phase
MOVING = 2.0  # times that, where a source's motion blurs its delays
WIDEST_BY_PHASES = 12.0  # m in air at audio rates: across more, the air itself is not so even
FEWEST_TO_CHECK = 6  # microphones: the delays of fewer fit some place, however wrong the survey
UNCHECKED = (
    "the microphones are far apart, and this sound has no delays to show that their positions hold "
    "to a fraction of a wavelength; if they do not, or the room's echoes are strong, the places "
    "are wrong"
)


def by_delays_or(problem: Problem, by_phases: Callable[[Problem], SoundField]) -> SoundField:
    """The sound field of `problem`. On a spread array the sound shows whether phases hold."""
    if isinstance(problem.steering, Unplaced):
        return unplaced_sources(problem)
    if not _may_need_delays(problem):
        return by_phases(replace(problem, warnings=(*problem.warnings, *_hindered(problem))))
    sound, misfit = placed_sources(problem)
    if problem.options.locate_by or _is_too_wide(problem):
        return sound
    if misfit >= TRUSTED:
        return sound
    rival = by_phases(problem)
    if not sound.sources:  # tones, say, which have no delays
        is_doubtful = rival.sources and rival.is_reverberant
        return replace(rival, warnings=(*rival.warnings, UNCHECKED)) if is_doubtful else rival
    if not rival.sources or rival.steering.far_field:
        return sound
    is_matched = distances(sound.positions, rival.positions).min(axis=1) < same_place(problem) / 2
    has_ghosts = len(rival.sources) > len(sound.sources) and sound.is_reverberant
    return rival if is_matched.all() and not has_ghosts else sound


def needs_delays(problem: Problem) -> bool:
    """Whether a stream that opens with `problem`'s sound is tracked by its delays.

    In a room that miscounts too often to be the default, so phases that do not fit are refused.
    """
    if not _may_need_delays(problem):
        return False
    if problem.options.locate_by:
        return True
    measurement, steering = problem.measurement, problem.steering
    opening = measurement.opening(speech.TURN * measurement.time_scale)
    sound, misfit = placed_sources(replace(problem, measurement=opening))
    fits = bool(sound.sources) and misfit < MOVING * TRUSTED
    stretch = stretch_of(measurement.time_scale, steering.speed_of_sound)
    if steering.layout.aperture > WIDEST_BY_PHASES * stretch:
        return not fits or len(steering.mics) < FEWEST_TO_CHECK
    if fits or not sound.sources:
        return False
    raise InputError(
        "these microphones are too far apart for their phases to fit the positions; decompose "
        "places sources by their delays, and says when each one sounds. To follow a walker, give "
        '`locate_by="delays"`, which in a room misses soft speech and may split or join tracks. If '
        'the positions hold to a fraction of a wavelength, give `locate_by="phases"`'
    )


def _may_need_delays(problem: Problem) -> bool:
    """Whether the options ask for them, or the array's positions may be too rough for its band."""
    options, lack = problem.options, _obstacle(problem)
    if lack and options.locate_by == "delays":
        raise InputError(f"locating by delays takes {lack}; leave out `locate_by`")
    if lack or options.locate_by:
        return options.locate_by == "delays"
    return _is_rough_and_spread(problem)


def _hindered(problem: Problem) -> list[str]:
    """A warning if only delays would do for this array, and something rules them out."""
    lack = None if problem.options.locate_by else _obstacle(problem)
    if not (lack and _is_too_wide(problem) and _is_rough_and_spread(problem)):
        return []
    return [
        "the microphones are too far apart for their phases to fit the positions, so sources may "
        f"be missed or misplaced; locating by delays takes {lack}"
    ]


def _obstacle(problem: Problem) -> str | None:
    has_samples = bool(problem.measurement.recording)
    return locating_by.obstacle(problem.steering, problem.options, problem.region, has_samples)


def _is_too_wide(problem: Problem) -> bool:
    stretch = stretch_of(problem.measurement.time_scale, problem.steering.speed_of_sound)
    return bool(problem.steering.layout.aperture > WIDEST_BY_PHASES * stretch)


def _is_rough_and_spread(problem: Problem) -> bool:
    steering, measurement = problem.steering, problem.measurement
    wavenumber = 2 * np.pi * measurement.frequencies[-1] / steering.speed_of_sound
    stretch = stretch_of(measurement.time_scale, steering.speed_of_sound)
    is_rough = wavenumber * assumed_errors(problem)[1] > TRUSTED
    return is_rough and locating_by.is_spread(steering.mics, stretch)
