"""Recorders far apart, and devices with clocks of their own."""

from functools import cache

import numpy as np
import scipy.signal
import soxr

import sonosift as ss
from sonosift.acoustics.positions import with_stated_units

RATE = 16000
MEADOW = np.array([(0, 0, 1), (41, -4, 1), (44, 36, 1), (-3, 39, 1), (19, 46, 1), (17, 15, 1.0)])
SHOOTER, BIRD = PLACES = np.array([(30, 11, 1), (9, 28, 1.0)])
ROOM = (6.2, 5.1, 2.8)
AROUND = np.array(
    [
        *[(0.6, 0.7, 0.9), (5.5, 0.6, 2.1), (5.6, 4.4, 0.8), (0.7, 4.5, 2.0)],
        *[(3.0, 0.5, 1.4), (3.2, 4.6, 1.1), (2.9, 2.4, 2.3)],
    ]
)
SEATS = np.array([(1.8, 1.9, 1.3), (4.4, 3.1, 1.2), (3.7, 1.2, 1.3)])
TABLE = np.array([(2.6, 2.5, 0.8), (3.3, 2.3, 0.8), (3.1, 2.9, 0.8)])


def shot_and_calls(seconds=3):
    """A shot at 0.4 s, and chirps of 0.15 s at 1.3 s and 2.1 s: pascals at 1 m."""
    clips, times = np.zeros((2, seconds * RATE)), np.arange(2400) / RATE
    clips[0, 6400:8800] = 50 * (1 - times / 1e-3) * np.exp(-times / 1e-3)
    for start in (20800, 33600):
        call = np.hanning(2400) * scipy.signal.chirp(times, 6500, times[-1], 3000)
        clips[1, start : start + 2400] = call
    return clips


def hiss(samples, pascals=1e-3, seed=0):
    return samples + pascals * np.random.default_rng(seed).standard_normal(np.shape(samples))


def outdoors(clips=None, places=PLACES):
    """The recording on the meadow, and each source at its first microphone."""
    clips = shot_and_calls() if clips is None else clips
    images = ss.simulate.source_images(clips, places, MEADOW, RATE)
    return ss.Recording(hiss(images.sum(axis=0)), RATE), images[:, 0]


def surveyed(mics, error, seed=0, axes=(1, 1, 1)):
    errors = np.random.default_rng(seed).normal(0, error, mics.shape) * axes
    return with_stated_units(mics + errors)


@cache
def _responses(places, mics):
    return ss.simulate.room_responses(ROOM, 0.3, places, mics, RATE)


def indoors(clips, mics, places=SEATS):
    """Each source at each microphone, `(sources, mics, samples)`."""
    frozen = (tuple(map(tuple, points)) for points in (places[: len(clips)], mics))
    return ss.simulate.play_through(clips, _responses(*frozen))


def on_own_clocks(samples, starts, drifts):
    """Each channel as recorded by a device that started so many seconds early, and runs fast."""
    length, rows = samples.shape[1], []
    for row, start, drift in zip(samples, starts, drifts, strict=True):
        padded = np.pad(row, (round(start * RATE), 1000))
        rows.append(soxr.resample(padded, RATE, RATE * (1 + drift), "VHQ")[:length])
    return np.array(rows)
