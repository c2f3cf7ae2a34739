"""Channels brought into line for sources that were found by their delays.

Those delays may be far longer than a frame: between distant microphones, or between devices that
were started apart. What all sources share of them is taken out before any frame is cut.
"""

from dataclasses import replace

import numpy as np

from sonosift.acoustics.unplaced import Unplaced
from sonosift.dsp import speech
from sonosift.dsp.clocks import on_clock_of
from sonosift.dsp.resampling import retimed
from sonosift.field.model import SoundField
from sonosift.field.source import Source

FAR_APART = 0.3  # of a syllable: frames that hold such delays would blur who sounds when


def source_delays(sound: SoundField) -> np.ndarray:
    """Seconds `(sources, mics)` of the direct sound, each row from a time of its own."""
    if not sound.by_delays:
        return sound.steering.direct_delays(sound.positions)
    delays = [source.arrivals.delays for source in sound.sources if source.arrivals]
    return np.reshape(delays, (-1, len(sound.mics)))


def is_far_apart(sound: SoundField) -> bool:
    """Whether no one shift of the channels brings all the sources within a short frame."""
    if not (sound.by_delays and sound.sources):
        return False
    delays = source_delays(sound)
    spread = np.ptp(delays - _shared(delays), axis=1).max()
    return bool(spread > FAR_APART * speech.SYLLABLE * sound.measurement.time_scale)


def in_line(sound: SoundField, row: int = 0) -> SoundField:
    """On the clock of the microphone in `row`, whose samples stay as they are."""
    if not (sound.by_delays and sound.sources):
        return sound
    recording, steering = sound.require_recording(), sound.steering
    drifts = np.zeros(len(sound.mics))
    if isinstance(steering, Unplaced):
        drifts, steering = steering.drifts, replace(steering, drifts=drifts)
    shared = _shared(source_delays(sound)) * recording.rate
    lags, relative = on_clock_of(row, shared, drifts)

    def moved(source: Source) -> Source:
        assert source.arrivals
        delays = source.arrivals.delays
        left = delays - delays[row] * (1 + relative) - lags / recording.rate
        activity = source.activity
        if activity is not None:
            activity = activity * (1 + drifts[row] - drifts[0]) + delays[row] - delays[0]
        return replace(source, arrivals=replace(source.arrivals, delays=left), activity=activity)

    return replace(
        sound,
        sources=tuple(map(moved, sound.sources)),
        ambient=replace(sound.ambient, outside=tuple(map(moved, sound.ambient.outside))),
        steering=steering,
        measurement=sound.measurement.of(retimed(recording, lags, relative)),
    )


def _shared(delays: np.ndarray) -> np.ndarray:
    centred = delays - delays.mean(axis=1, keepdims=True)
    middle = (centred.min(axis=0) + centred.max(axis=0)) / 2
    return middle - middle[0]
