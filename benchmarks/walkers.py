"""A talker who walks past a seated one, and how well `track` follows both."""

from typing import NamedTuple

import numpy as np
from harness import excerpts
from scenes import LINE, RATE

import sonosift as ss

ROOM, CORNER = np.array([6.5, 6.0, 2.8]), np.array([-3.1, -4.4, -1.3])


def walking_scene(voices, speed, seed, room=False, seconds=12):
    """The recording, and the two paths as functions of time. The walker turns at x = ±1.3 m."""
    rng = np.random.default_rng(seed)
    seat, lane = np.array([rng.uniform(-0.5, 0.5), -2.2, 0]), rng.uniform(-1.7, -1.1)

    def walk(times):
        return np.column_stack(
            [abs((speed * times + 2.6) % 5.2 - 2.6) - 1.3, lane + 0 * times, 0 * times]
        )

    signals, mics = excerpts(voices, 2, seconds * RATE, rng), LINE[0]
    if room:  # the walker's echoes are those of places 4 cm apart, faded into each other
        xs = np.arange(-1.32, 1.33, 0.04)
        places = np.vstack([np.column_stack([xs, lane + 0 * xs, 0 * xs]), seat])
        responses = ss.simulate.room_responses(ROOM, 0.3, places, mics, RATE, CORNER)
        shares = (1 - abs(walk(np.arange(seconds * RATE) / RATE)[:, 0] - xs[:, None]) / 0.04).clip(
            0
        )
        parts = zip([*(shares * signals[0]), signals[1]], responses, strict=True)
        samples = sum(ss.simulate.play_through([s], [r])[0] for s, r in parts)
    else:
        samples = ss.simulate.moving_image(signals[0], walk, mics, RATE)
        samples += ss.simulate.source_images(signals[1:], [seat], mics, RATE)[0]
    recording = ss.Recording(ss.simulate.with_noise(samples, 20, seed).astype("f4"), RATE)
    return recording, (walk, lambda times: seat + 0 * times[:, None])


def track_errors(windows, paths):
    """For each track, its distances in metres from the path that it follows best."""
    points = [(p.track, w.time, *p.place) for w in windows for p in w.sources]
    rows, errors = np.array(points), []
    for number in np.unique(rows[:, 0]):
        own = rows[rows[:, 0] == number]
        gaps = [np.linalg.norm(own[:, 2:] - path(own[:, 1]), axis=1) for path in paths]
        errors.append(min(gaps, key=np.median))
    return errors


class WholeTrack(NamedTuple):
    audio: np.ndarray
    activity: np.ndarray


def whole_tracks(windows):
    """Each track's audio and turns, joined from the windows."""
    count = len(windows[-1].audio)
    audio = np.hstack([np.pad(w.audio, ((0, count - len(w.audio)), (0, 0))) for w in windows])
    return [
        WholeTrack(row, np.vstack([w.activity[number] for w in windows if number in w.activity]))
        for number, row in enumerate(audio, 1)
    ]
