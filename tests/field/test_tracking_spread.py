"""Tracking by delays, among microphones whose positions do not hold to the wavelength."""

import numpy as np
import pytest
from seats import turns
from spread import AROUND, MEADOW, PLACES, RATE, SEATS, hiss, indoors, outdoors, surveyed

import sonosift as ss
from sonosift.dsp.quality import si_sdr
from sonosift.simulate.moving import moving_image

ON_MAP = np.array([431000, 5612000, 0])
INVERTED = np.array([1, -1, 1, 1, -1, 1, 1])[:, None]
ROUGH = surveyed(AROUND, 0.02)


def rows(windows):
    """By track, `(n, 5)`: time, place and level."""
    found = {}
    for window in windows:
        for point in window.sources:
            found.setdefault(point.track, []).append([window.time, *point.place, point.level_db])
    return {number: np.array(own) for number, own in found.items()}


def audio_of(windows):
    count = len(windows[-1].audio)
    return np.hstack([np.pad(w.audio, ((0, count - len(w.audio)), (0, 0))) for w in windows])


def stroll(times):
    return np.array([1.4, 1.5, 1.6]) + np.outer(times, [0.9, 0.4, 0])


def bursts(seconds):
    """Noise for a tenth of a second in every three, of 0.1 Pa."""
    times = np.arange(round(seconds * RATE)) / RATE
    return 0.1 * np.random.default_rng(1).standard_normal(len(times)) * (times % 0.3 > 0.2)


def test_a_shot_and_calls_on_a_map_have_their_places_times_and_audio():
    recording, images = outdoors()
    mics = np.asarray(surveyed(MEADOW, 0.12, axes=(1, 1, 0))) + ON_MAP
    windows = list(ss.track(recording, mics))
    found = rows(windows)
    assert list(found) == [1, 2]
    for number, place, start in zip(found, PLACES, (0.4, 1.3), strict=True):
        assert np.abs(found[number][:, 1:3] - (place + ON_MAP)[:2]).max() < 0.5
        first = min(w.activity[number][0, 0] for w in windows if number in w.activity)
        assert first == pytest.approx(start + np.linalg.norm(place - MEADOW[0]) / 343, abs=0.07)
        assert si_sdr(audio_of(windows)[number - 1], images[number - 1]) > 10


def test_a_stream_that_opens_with_silence_follows_a_walker():
    clip = bursts(4) * (np.arange(4 * RATE) > 1.8 * RATE)
    samples = hiss(moving_image(clip, stroll, AROUND, RATE) * INVERTED)
    samples[:, :RATE] = 0
    tracker, windows = ss.Tracker(ROUGH, RATE, locate_by="delays"), []
    for block in np.array_split(samples, 23, axis=1):
        windows += tracker.push(block)
    windows += tracker.flush()
    (own,) = rows(windows).values()
    assert len(own) >= 6
    assert np.linalg.norm(own[:, 1:4] - stroll(own[:, 0]), axis=1).max() < 0.25
    assert "by their delays" in tracker.notes[0]
    assert not tracker.warnings
    np.testing.assert_allclose(np.hstack([w.mixture for w in windows]), samples[0], atol=1e-5)
    np.testing.assert_allclose(np.diff([w.time for w in windows[:-1]]), 0.3)


def test_a_level_is_that_at_one_metre_in_any_window():
    samples = hiss(ss.simulate.source_images([bursts(1.8)], SEATS[:1], AROUND, RATE)[0])
    recording = ss.Recording(samples * INVERTED, RATE)
    (own,) = rows(ss.track(recording, ROUGH, window=0.6, locate_by="delays")).values()
    assert np.median(own[:, 4]) == pytest.approx(10 * np.log10(0.01 / 3 / 4e-10), abs=1)


def test_two_who_take_turns_in_a_room_keep_their_numbers():
    samples = hiss(indoors(turns(1.8, 1.8), AROUND).sum(axis=0) * INVERTED, 1e-4)
    with pytest.raises(ss.InputError, match="decompose places sources by their delays"):
        ss.track(ss.Recording(samples, RATE), ROUGH)
    found = rows(ss.track(ss.Recording(samples, RATE), ROUGH, locate_by="delays"))
    places = sorted(np.median(own[:, 1:4], axis=0).tolist() for own in found.values())
    np.testing.assert_allclose(places, SEATS[:2], atol=0.15)


def test_rain_on_each_microphone_has_no_track():
    drops = np.random.default_rng(2).random((len(AROUND), 2 * RATE)) < 8 / RATE
    assert not rows(ss.track(ss.Recording(hiss(0.3 * drops), RATE), ROUGH, locate_by="delays"))
