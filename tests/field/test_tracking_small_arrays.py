"""Tracks around a small array: seats in a room, machines, brief sounds, and hum."""

import numpy as np
import pytest
from scenes import LINE, RATE, TALKERS, noise, speech
from scipy import signal
from seats import AZIMUTHS, BOARDS, ELEVATION, SQUARE, heard, responses, turns

import sonosift as ss
from sonosift.acoustics.geometry import angles, unit_vectors
from sonosift.dsp.quality import si_sdr
from sonosift.field.tracking.association import Association
from sonosift.field.tracking.detections import Detection
from sonosift.field.tracking.settings import TRACKING
from sonosift.field.tracking.turns import Turns


def track(samples, mics=SQUARE, rate=RATE, **options):
    return list(ss.track(ss.Recording(samples, rate), mics, **options))


def directions(windows):
    """The median azimuths and elevations of the tracks, by their numbers."""
    rows = np.array([(p.track, *p.place) for w in windows for p in w.sources]).reshape(-1, 4)
    places = [np.median(rows[rows[:, 0] == n, 1:], axis=0) for n in np.unique(rows[:, 0])]
    azimuths, elevations = angles(np.reshape(places, (-1, 3)))
    return azimuths % 360, elevations


def activity(windows, number):
    return np.vstack([w.activity[number] for w in windows if number in w.activity])


def outdoors(clips, azimuths, mics=SQUARE):
    places = 8 * unit_vectors(np.array(azimuths), np.full(len(azimuths), 5))
    samples = ss.simulate.source_images(clips, places, mics, RATE).sum(axis=0)
    return samples + 1e-3 * np.abs(samples).max() * noise(len(mics), clips.shape[1] / RATE, 9)


@pytest.fixture(scope="module")
def meeting():
    clips = turns(2, 2, 2, 2)
    clips = np.array([clips[0] + clips[3], clips[1], clips[2]])
    samples = heard(clips)
    return clips, samples, track(samples)


def test_each_seat_has_one_number_and_its_turns(meeting):
    windows = meeting[2]
    azimuths, elevations = directions(windows)
    np.testing.assert_allclose(azimuths, AZIMUTHS[:3], atol=5)
    np.testing.assert_allclose(elevations, ELEVATION, atol=12)
    for number, expected in (1, [0.3, 8.3]), (2, [2.3, 4.3]), (3, [4.3, 6.3]):
        np.testing.assert_allclose(activity(windows, number).ravel()[[0, -1]], expected, atol=0.4)
    spans = activity(windows, 1)
    assert not np.any((spans[:, 0] < 6) & (spans[:, 1] > 2.7))


def test_each_seat_s_audio_is_its_talker(meeting):
    clips, _, windows = meeting
    audio = np.hstack([np.pad(w.audio, ((0, 3 - len(w.audio)), (0, 0))) for w in windows])
    rooms = np.concatenate([responses("square", seat) for seat in range(3)])
    assert si_sdr(audio, ss.simulate.play_through(clips, rooms)[:, 0]).min() > 10


def test_blocks_of_any_size_give_the_same_windows(meeting):
    samples = meeting[1][:, : 4 * RATE]
    whole = ss.Tracker(SQUARE, RATE)
    expected = whole.push(samples) + whole.flush()
    tracker, windows = ss.Tracker(SQUARE, RATE), []
    for count, block in enumerate(ss.Recording(samples, RATE).blocks(777), 1):
        windows += tracker.push(block)
        out = sum(len(window.mixture) for window in windows)
        assert out >= min(count * 777, 4 * RATE) - (tracker.latency + 0.13) * RATE
    windows += tracker.flush()
    for streamed, window in zip(windows, expected, strict=True):
        np.testing.assert_array_equal(streamed.audio, window.audio)
        assert [p.level_db for p in streamed.sources] == [p.level_db for p in window.sources]
    np.testing.assert_allclose(np.concatenate([w.mixture for w in windows]), samples[0], atol=1e-5)


def test_a_higher_rate_and_a_line():
    samples = signal.resample_poly(heard(turns(2, 2), "line"), 441, 160, axis=1)
    windows = track(samples, BOARDS["line"], 44100)
    np.testing.assert_allclose(directions(windows)[0], AZIMUTHS[:2], atol=6)


def test_two_motors_beside_a_talker():
    places = 0.2 * unit_vectors(np.array([20, 120]), np.zeros(2))
    motors = ss.simulate.source_images(noise(2, 4.8), places, SQUARE, RATE).sum(axis=0)
    talker = heard(turns(4))
    windows = track(talker + 0.5 * talker.std() * motors / motors.std())
    np.testing.assert_allclose(np.sort(directions(windows)[0]), [20, 120, AZIMUTHS[0]], atol=8)


def test_a_fan_that_starts_in_a_room_is_one_track():
    fan = 0.02 * noise(1, 6)
    fan[0, : 2 * RATE] = 0
    windows = track(heard(fan))
    np.testing.assert_allclose(directions(windows)[0], AZIMUTHS[:1], atol=5)
    assert np.diff(activity(windows, 1)).sum() > 3


@pytest.mark.parametrize("mics", [SQUARE, ss.simulate.spiral_array(16, 0.7)])
def test_barks_and_a_beep(mics):
    clips = np.zeros((3, 5 * RATE))
    clips[0, 8000:11200], clips[1, 32000:35200] = noise(2, 0.2) * np.hanning(3200)
    clips[2, 56000:64000] = np.sin(0.55 * np.arange(8000)) * signal.windows.tukey(8000, 0.05)
    windows = track(outdoors(clips, [30, 80, 200], mics), mics, region=ss.Directions())
    np.testing.assert_allclose(directions(windows)[0], [30, 80, 200], atol=3)
    np.testing.assert_allclose(activity(windows, 2), [[2, 2.2]], atol=0.25)


def test_noise_shared_by_the_channels_is_no_track():
    talker = heard(turns(4))
    shared = signal.lfilter([1], [1, -0.9], noise(1, 4.8))
    tracker = ss.Tracker(SQUARE, RATE)
    windows = tracker.push(talker + 0.3 * talker.std() * shared / shared.std()) + tracker.flush()
    np.testing.assert_allclose(directions(windows)[0], AZIMUTHS[:1], atol=5)
    assert any("hum" in note for note in tracker.notes)


@pytest.mark.parametrize("mics", [SQUARE, LINE])
def test_hum_is_no_part_of_a_level(mics):
    clean = ss.simulate.free_field(speech(3)[:1], TALKERS[:1], mics, RATE, 30).samples
    hum = np.sin(2 * np.pi * np.outer([50, 150, 250], np.arange(3 * RATE) / RATE)).sum(axis=0)
    levels = []
    for samples in clean, clean + 2.6 * clean.std() * hum / hum.std():
        points = [point for window in track(samples, mics) for point in window.sources]
        assert {point.track for point in points} == {1}
        levels.append(10 * np.log10(sum(10 ** (point.level_db / 10) for point in points)))
    assert levels[1] == pytest.approx(levels[0], abs=1)


def test_noise_and_silence_have_no_tracks():
    samples = np.hstack([noise(4, 2), np.zeros((4, RATE)), 1e-3 * noise(4, 1)])
    assert not any(window.sources or window.activity for window in track(samples))


@pytest.mark.parametrize("is_rough", [False, True])
def test_a_seat_keeps_its_number_through_a_long_pause(is_rough):
    steering = ss.Tracker(SQUARE, RATE, sample=ss.Recording(noise(4), RATE)).problem.steering
    association, rng = Association(steering, 0.3, 1, TRACKING.gating), np.random.default_rng(0)
    for start, azimuth in (0, 100), (600, 125), (1200, 100):
        for time in start + 0.3 * np.arange(12):
            (place,) = unit_vectors(azimuth + rng.normal(0, 3 if is_rough else 0.3, 1), np.zeros(1))
            association.add(time, [Detection(place, (time, time + 0.3), 0.4, is_rough=is_rough)])
    assert [each.times[-1] // 600 for each in association.confirmed] == [2, 1]


def test_a_turn_is_given_once_it_cannot_go_on():
    held = Turns(0.5)
    held.add(1, (0, 1))
    assert not held.ended(1.4, False)
    held.add(1, (1.4, 2))
    held.add(1, (2.6, 3.2))
    assert held.ended(2.7, False)[1].tolist() == [[0, 2]]
    assert held.ended(3, True)[1].tolist() == [[2.6, 3]]
    assert not held.ended(9, True)
