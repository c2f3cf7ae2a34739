"""The sources of a recording whose microphones have no positions, and perhaps no common clock."""

from dataclasses import replace

import numpy as np

from sonosift.acoustics.unplaced import Unplaced
from sonosift.dsp import speech
from sonosift.dsp.clocks import clocks, offsets
from sonosift.dsp.covariance import TINY
from sonosift.dsp.health import named
from sonosift.dsp.resampling import retimed
from sonosift.errors import Limitation
from sonosift.field.delays.counting import Found
from sonosift.field.delays.describing import described, listener_for, spectrum_of
from sonosift.field.delays.finding import find
from sonosift.field.delays.listening import Background, Heard
from sonosift.field.model import SoundField
from sonosift.field.problem import Problem
from sonosift.field.source import Arrivals, Source
from sonosift.parallel import own_threads

SEARCHED_MICS = 6
LEAST_REACH = 0.03  # s at audio rates: the delays of any room
FINEST = 3e-5  # s at audio rates: speech resolves no smaller difference of delays
SAME_SOURCE = 0.002  # of the longest delays, by which the air shifts a distant call
NOTE = (
    "without `mics` sources are told apart by their delays alone: they have no position, and one "
    "that moves may be listed more than once"
)


@own_threads()
def unplaced_sources(problem: Problem) -> SoundField:
    """Each has its delays, spectrum and activity."""
    recording = problem.measurement.recording
    assert recording
    found = offsets(recording)
    if 2 <= found.heard.sum() < recording.channels:
        return unplaced_sources(_without(problem, ~found.heard))
    lags, drifts = clocks(recording, found)
    synchronous, scale = retimed(recording, lags, drifts), speech.time_scale(recording.rate)
    problem = replace(problem, steering=replace(Unplaced.of(len(lags)), drifts=drifts))
    problem, listener = listener_for(problem, synchronous)

    rows = np.unique(np.linspace(0, len(lags) - 1, SEARCHED_MICS).round().astype(int))
    reach = max(found.reach, LEAST_REACH * scale)
    same = max(SAME_SOURCE * reach * (reach > LEAST_REACH * scale), FINEST * scale)
    finds = find(synchronous, rows, reach, same, problem.options)

    background = listener.background()
    gains = _gains(background)
    sources = [
        _source(each, listener.hear(each, background.floor), lags / recording.rate, gains)
        for each in finds
    ]
    messages: list[str] = [Limitation(NOTE), *_drift_notes(problem, drifts)]
    if not sources and found.sounding.any() and not found.heard.all():
        messages.append(
            "the channels share no sound, so no source could be found; they must have been "
            f"recorded together, and started within {found.longest:.3g} s of each other"
        )
    return described(problem, sources, background, gains, messages)


def _without(problem: Problem, is_deaf: np.ndarray) -> Problem:
    rows = np.flatnonzero(~is_deaf)
    warning = (
        f"{named(problem.channels[is_deaf])}: none of the sound that the others hear; left out"
    )
    return replace(problem.select(rows), warnings=(*problem.warnings, warning))


def _gains(background: Background) -> np.ndarray:
    """Of each device over the first, by all that it hears."""
    levels = np.sqrt(background.power.sum(axis=0))
    return levels / levels[0] if levels.all() else np.ones(len(levels))


def _source(found: Found, heard: Heard, lags: np.ndarray, gains: np.ndarray) -> Source:
    posture = found.postures[0]
    levels = np.sqrt((heard.coherent / (heard.power.sum(axis=1) + TINY)) @ heard.power) + TINY
    amplitudes = levels / levels[0]
    spectrum = spectrum_of(heard, amplitudes * posture.signs)
    amplitudes *= np.where(posture.signs, posture.signs, 1) / gains
    return Source(
        place=np.full(3, np.nan),
        standard_error=np.full(2, np.nan),
        random_error=np.full(2, np.nan),
        spectrum=spectrum,
        far_field=True,
        activity=heard.activity,
        arrivals=Arrivals(posture.delays + lags, amplitudes),
    )


def _drift_notes(problem: Problem, drifts: np.ndarray) -> list[Limitation]:
    channels = problem.channels
    return [
        Limitation(
            f"{named([channel])}: its clock runs {1e6 * abs(drift):.3g} ppm "
            f"{'faster' if drift > 0 else 'slower'} than that of {named(channels[:1])}, which was "
            "allowed for"
        )
        for channel, drift in zip(channels, drifts, strict=True)
        if drift
    ]
