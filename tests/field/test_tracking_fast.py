"""Tracks of cars and drones, tracks beside a rig, and sound that gets no track."""

import numpy as np
import pytest
from scenes import LINE, RATE, SPIRAL, TALKERS, noise, speech, unit
from seats import SQUARE, heard, turns

import sonosift as ss
from sonosift.acoustics.motion import Trajectory
from sonosift.acoustics.steering import PathSteering
from sonosift.dsp.quality import sdr
from sonosift.field.tracking.pace import Speedometer
from sonosift.field.tracking.settings import TRACKING

MICS = ss.simulate.spiral_array(24, 0.8)
LEAD = 0.25  # s for which a source has sounded before the recording


def line(start, velocity):
    return lambda times: np.add(start, np.outer(times, velocity))


def passing(path, seconds, mics=MICS):
    """A source of 94 dB."""
    signal = noise(1, seconds + LEAD)[0]
    image = ss.simulate.moving_image(signal, lambda t: path(t - LEAD), mics, RATE)
    image = image[:, round(LEAD * RATE) :]
    return ss.Recording(image + 3e-3 * noise(len(mics), seconds, 1), RATE)


def only_track(windows):
    rows = np.array([(p.track, w.time, *p.place, p.level_db) for w in windows for p in w.sources])
    assert set(rows[:, 0]) == {1}
    return rows[:, 1], rows[:, 2:5], rows[:, 5]


def as_heard(path, times):
    made = times
    for _ in range(6):
        made = times - np.linalg.norm(path(made), axis=1) / 343
    return path(made)


@pytest.mark.parametrize("speed", [0, 3, 10, 30])
def test_the_speedometer_reads_the_turn_of_a_source_abreast(speed):
    samples = passing(line((-0.15 * speed, 0, 8), (speed, 0, 0)), 0.3).samples
    meter = Speedometer(PathSteering(MICS), RATE, None, TRACKING.pace)
    assert meter.speed(samples) == pytest.approx(speed / 8, rel=0.35)


def test_it_reads_nothing_from_seated_talkers_or_noise():
    mics = LINE[12:20]
    seated = ss.simulate.source_images(speech(3), TALKERS, mics, RATE).sum(axis=0)
    meter = Speedometer(PathSteering(mics), RATE, None, TRACKING.pace)
    for samples in ss.simulate.with_noise(seated, 20), noise(8, 3):
        assert np.count_nonzero(list(map(meter.speed, np.hsplit(samples, 10)))) <= 1


@pytest.fixture(scope="module")
def car():
    path = line((-12, 0.5, 5), (20, 0, 0))
    recording = passing(path, 1.2)
    return path, recording, list(ss.track(recording, MICS))


def test_a_car_is_one_track_from_end_to_end(car):
    path, recording, windows = car
    times, places, levels = only_track(windows)
    assert times[0] < 0.1 and times[-1] > 1.1 and np.diff(times).min() < 0.04
    assert np.median(np.linalg.norm(places - as_heard(path, times), axis=1)) < 0.08
    assert np.median(levels) == pytest.approx(94, abs=1)
    mixture = np.concatenate([window.mixture for window in windows])
    np.testing.assert_allclose(mixture, recording.samples[0], atol=1e-5)


def test_its_track_serves_as_its_trajectory(car):
    path, recording, windows = car
    times, places, _ = only_track(windows)
    course = Trajectory(times, places, heard=True)
    source, *traces = ss.decompose(recording, MICS, trajectory=course).sources
    assert all(trace.level_db < 74 for trace in traces)
    assert np.linalg.norm(source.position - path([0])[0]) < 0.1
    assert source.level_db == pytest.approx(94, abs=1)


def test_a_given_window_is_kept_and_time_chooses_a_part(car):
    windows = ss.track(car[1], MICS, window=0.1, time=(0, 0.3))
    np.testing.assert_allclose([window.time for window in windows], [0.05, 0.15, 0.25])


@pytest.mark.parametrize("region", [None, "directions"])
def test_a_drone_is_tracked_by_direction_and_above_the_ground(region):
    path = line((-15, 8, 40), (18, 4, 0))
    times, places, _ = only_track(list(ss.track(passing(path, 1.5), MICS, region)))
    assert np.linalg.norm(places - unit(as_heard(path, times)), axis=1).max() < 0.015


def test_a_stream_that_began_in_silence_says_which_ranges_it_cannot_tell():
    path, tracker = line((-15, 8, 60), (10, 0, 0)), ss.Tracker(MICS, RATE)
    tracker.push(3e-3 * noise(len(MICS), 0.3, 2))
    times, places, _ = only_track(tracker.push(passing(path, 1.2).samples) + tracker.flush())
    assert (
        np.median(np.linalg.norm(unit(places) - unit(as_heard(path, times - 0.3)), axis=1)) < 0.01
    )
    assert any("track 1 is mostly too far off" in note for note in tracker.notes)


def test_a_rig_has_no_track_and_no_part_in_the_audio():
    def rig(seed, seconds):
        places = [(-0.4, 0.1, 1), (0.3, -0.3, 1)]
        images = ss.simulate.source_images(noise(2, seconds, seed), places, MICS, RATE)
        return images.sum(axis=0) + 0.03 * noise(len(MICS), seconds, seed + 1)

    model = ss.simulate.source_images(0.4 * noise(1, 1.5, 9), [(0.1, 0.3, 1)], MICS, RATE)[0]
    run, alone = ss.Recording(1.2 * rig(1, 1.5) + model, RATE), ss.Recording(rig(3, 0.5), RATE)
    windows = list(ss.track(run, MICS, "x=-0.5:0.5,y=-0.5:0.5,z=1", background=alone))
    _, places, levels = only_track(windows)
    assert np.abs(places - (0.1, 0.3, 1)).max() < 0.01
    assert np.median(levels) == pytest.approx(86, abs=1)
    assert sdr(np.concatenate([window.audio[0] for window in windows]), model[0]) > 8


def test_loud_sound_outside_the_region_is_reported_and_noise_is_not():
    image = ss.simulate.source_images(noise(1, 1.5), [(3, 0, 1)], SPIRAL, RATE)[0]
    hiss, region = 0.01 * noise(len(SPIRAL), 1.5, 1), "x=-0.5:0.5,y=-0.5:0.5,z=1"
    with pytest.warns(ss.SonosiftWarning, match="the loud sound from 0 to 1.5 s has no track"):
        assert not any(
            w.sources for w in ss.track(ss.Recording(image + hiss, RATE), SPIRAL, region)
        )
    tracker = ss.Tracker(SPIRAL, RATE, region)
    assert not any(w.sources for w in tracker.push(hiss) + tracker.flush()) and not tracker.warnings


@pytest.mark.parametrize("hertz", [440, 1300, 3100])
@pytest.mark.parametrize("talks", [False, True])
@pytest.mark.filterwarnings("ignore::sonosift.SonosiftWarning")
def test_a_tone_in_a_room_has_a_track_or_a_warning(hertz, talks):
    clips = np.pad(talks * turns(1.6), ((0, 1), (0, RATE)))
    clips[1] = turns(1.6).std() * np.sin(2 * np.pi * hertz * np.arange(clips.shape[1]) / RATE)
    tracker = ss.Tracker(SQUARE, RATE)
    tracks = {p.track for w in tracker.push(heard(clips)) + tracker.flush() for p in w.sources}
    assert len(tracks) > talks or "has no track" in tracker.warnings[0]
