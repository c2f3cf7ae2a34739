"""From found sources to a sound field: what arrays with and without positions share."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sonosift.dsp import speech
from sonosift.dsp.activity import bridged, near
from sonosift.dsp.recording import Recording
from sonosift.field.delays.listening import Background, Heard, Listener
from sonosift.field.measurement import Measurement, choose_frame, spectral_lines
from sonosift.field.model import SoundField
from sonosift.field.problem import Problem
from sonosift.field.separating.activity import with_activity
from sonosift.field.separating.aligning import is_far_apart
from sonosift.field.separating.classes import needs_learning
from sonosift.field.source import Source

LOUD_TONE = 0.3  # of a channel's power, in lines that last
STEADY = 0.5  # of its mean power, which a steady line keeps in its quietest frames


def listener_for(problem: Problem, recording: Recording) -> tuple[Problem, Listener]:
    """With frames that fit the sound rather than the array, since `recording` is put in line."""
    given, band = problem.measurement.recording, problem.options.band
    assert given
    measurement = Measurement.of_recording(given, choose_frame(given, 0, band), band)
    return replace(problem, measurement=measurement), Listener(recording, measurement)


def spectrum_of(heard: Heard, amplitudes: np.ndarray) -> np.ndarray:
    """Pa² a bin, of a source that the channels hear at `amplitudes`: 0 for those left out."""
    sizes = np.abs(amplitudes)
    return heard.coherent / (sizes.sum() ** 2 - sizes @ sizes)


def described(
    problem: Problem,
    sources: Sequence[Source],
    background: Background,
    gains: np.ndarray,
    messages: Sequence[str],
    outside: Sequence[Source] = (),
) -> SoundField:
    """The sound field of `sources`, which hold their `arrivals` and a first `activity`."""
    received = np.zeros(background.power.shape)
    for source in (*sources, *outside):
        assert source.arrivals
        received += np.outer(source.spectrum, (source.arrivals.amplitudes * gains) ** 2)
    ambient = replace(background.ambient(received, gains), outside=tuple(outside))
    messages = [*messages, *tone_warnings(background, received, problem.measurement.time_scale)]
    sound = replace(problem.sound_field(sources, ambient, gains, messages), by_delays=True)
    voices = [_is_like_a_voice(source, background, sound) for source in sound.sources]
    if not any(voices) or is_far_apart(sound) or not needs_learning(sound):
        return sound
    # In a room much of a voice is echoes, which a mixture model learns and delays do not tell.
    learned, scale = with_activity(sound), sound.measurement.time_scale
    timed = [
        replace(old, activity=_extended(_spans(old), _spans(new), scale)) if is_voice else old
        for old, new, is_voice in zip(sound.sources, learned.sources, voices, strict=True)
    ]
    return replace(learned, sources=tuple(timed))


def _extended(certain: np.ndarray, learned: np.ndarray, scale: float) -> np.ndarray:
    """Far from where its delays were heard, a source's class has strayed to the noise."""
    likely = near(learned, certain, speech.PHRASE * scale)
    return bridged(np.vstack([certain, likely]), speech.SHORTEST_PAUSE * scale)


def _spans(source: Source) -> np.ndarray:
    assert source.activity is not None
    return source.activity


def _is_like_a_voice(source: Source, background: Background, sound: SoundField) -> bool:
    """Whether it fills enough bins and frames for a class, which else would learn the noise."""
    shortest = speech.SHORTEST_PAUSE * sound.measurement.time_scale
    return background.is_broadband(source.spectrum) and np.diff(_spans(source)).sum() > shortest


def tone_warnings(background: Background, received: np.ndarray, scale: float) -> list[str]:
    power, left = (np.median(p, axis=1) for p in (background.power, background.power - received))
    is_steady = np.median(background.floor, axis=1) > STEADY * power
    above_hum = background.frequencies > speech.VOICE_BAND[0] / scale
    lines = spectral_lines(power) & is_steady & above_hum
    if left[lines].sum() <= LOUD_TONE * power.sum():
        return []
    hertz = background.frequencies[np.argmax(power * lines)]
    return [
        f"no source was found for the tone at {hertz:.4g} Hz; a steady tone has no delay, so it "
        "takes microphones close together, with their positions"
    ]
