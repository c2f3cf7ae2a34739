"""A block of channels that is late by whole samples, as from a second converter.

The fit takes much of such a step for a shift of the source. What is left in each microphone's
delay is a step all the same, which errors of position are not.
"""

from dataclasses import replace

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.acoustics.steering import PathSteering
from sonosift.dsp.covariance import diagonal
from sonosift.dsp.health import named
from sonosift.field.measurement import loudest_in_bands
from sonosift.field.model import SoundField
from sonosift.field.problem import Problem

FEWEST_MICS, FEWEST_LATE = 12, 2  # fewer delays fit a step by chance
BANDS = 64
REACH, LAGS_A_SAMPLE = 4, 8  # samples either way that each microphone's delay is sought within
DEVIATIONS = 8.0  # of a step over the delays' scatter: the best of all blocks reaches 5 by chance
NEARLY_WHOLE = 0.3  # samples: a step in the array's own shape has no reason to be whole


def late_samples(sound: SoundField) -> np.ndarray | None:
    """Whole samples `(mics,)` by which each channel is later than the first, if any is."""
    mics, recording = len(sound.mics), sound.recording
    if not (recording and sound.sources and mics >= FEWEST_MICS):
        return None
    if not isinstance(sound.steering, PathSteering):
        return None
    loudest = int(sound.received_power().sum(axis=0).argmax())
    basis = np.linalg.qr(_shifts_of_the_source(sound, loudest))[0]
    blocks = _blocks(sound.channels)
    # What no shift of the source explains, of the delays and of each block's step.
    delays, steps = (
        values - values @ basis @ basis.T for values in (_residual_delays(sound, loudest), blocks)
    )
    sizes = np.vecdot(steps, steps).clip(1e-9)
    best = np.argmax((steps @ delays) ** 2 / sizes)
    lag = steps[best] @ delays / sizes[best]
    scatter = np.linalg.norm(delays - lag * steps[best]) / np.sqrt(mics - basis.shape[1] - 1)
    is_clear = abs(lag) * np.sqrt(sizes[best]) > DEVIATIONS * scatter
    if not (is_clear and round(lag) and abs(lag - round(lag)) < NEARLY_WHOLE):
        return None
    return round(lag) * (blocks[best] - blocks[best, 0]).astype(int)


def aligned(problem: Problem, lags: np.ndarray) -> Problem:
    """With the channels brought forward by `lags`, and a warning that names them."""
    measurement, lag = problem.measurement, int(lags[np.abs(lags).argmax()])
    assert measurement.recording
    warning = (
        f"{named(problem.channels[lags != 0])}: {abs(lag)} sample(s) "
        f"{'later' if lag > 0 else 'earlier'} than the others, which was corrected; check that "
        "the converters start together"
    )
    recording, background = measurement.recording, measurement.background
    background = background and background.advanced(lags / recording.rate)
    measurement = replace(measurement, background=background).of(recording.advanced(lags))
    return replace(problem, measurement=measurement, warnings=(*problem.warnings, warning))


def _blocks(channels: np.ndarray) -> np.ndarray:
    """`(n, mics)`, 1 on the channels that may share a converter: alternate ones, or a run."""
    cuts = channels[FEWEST_LATE : 1 - FEWEST_LATE, None]
    blocks = [channels >= cuts, channels[None] % 2]
    for size in (8, 16, 32):
        blocks.append(channels // size == np.unique(channels // size)[:, None])
    return np.vstack(blocks).astype(float)


def _shifts_of_the_source(sound: SoundField, source: int) -> np.ndarray:
    """`(mics, 6)`: a common delay, one in proportion, those of moving along each axis, and a bend.

    A direction has no range to move in, and on a spiral a bent wavefront rises with the channel.
    """
    position = sound.positions[source]
    nudges = 1e-4 * sound.steering.ranges(position[None]) * np.eye(4, 3, -1)
    delays = sound.steering.direct_delays(position + nudges)
    along = sound.steering.speed_of_sound * (delays[0] - delays[0].mean())
    bend = distances(sound.mics.mean(axis=0), sound.mics) ** 2 - along**2
    return np.vstack([np.ones(len(sound.mics)), delays[0], delays[1:] - delays[0], bend]).T


def _residual_delays(sound: SoundField, source: int) -> np.ndarray:
    """Samples `(mics,)` by which each channel lags the beam to `source`, beyond its model."""
    rate = sound.require_recording().rate
    share = sound.spectra[:, source] / diagonal(sound.csm).mean(axis=1).clip(1e-30)
    bins = loudest_in_bands(share, BANDS)
    vectors = sound.steering.direct().vectors(sound.positions[[source]], sound.frequencies[bins])
    cross = (vectors.conj() * (sound.csm[bins] @ vectors))[..., 0]
    cross *= share[bins, None] / np.abs(cross).mean(axis=1, keepdims=True).clip(1e-300)
    lags = np.arange(-REACH * LAGS_A_SAMPLE, REACH * LAGS_A_SAMPLE + 1) / LAGS_A_SAMPLE
    waves = np.exp(2j * np.pi / rate * np.outer(lags, sound.frequencies[bins]))
    return lags[(waves @ cross).real.argmax(axis=0)]
