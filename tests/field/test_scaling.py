"""The same samples in other units of length and time are the same scene."""

import numpy as np
import pytest
from scenes import RATE, nearest, noise, speech

import sonosift as ss
from sonosift.dsp.quality import sdr

MICS = ss.simulate.spiral_array(24, 1.0)
POSITIONS = np.array([[0.4, 0.3, 1.1], [-0.5, 0.1, 1.5], [0.1, -0.6, 1.8]])
# Factors on lengths and on the speed of sound; the rate follows from them.
SCALES = [(0.01, 1), (0.1, 1), (10, 1), (100, 1), (0.01, 0.01), (100, 100), (20, 4.4), (1e4, 1)]


def scaled(samples, size, speed):
    """The recording and its keywords. Pressure falls with distance, so levels at 1 m stay."""
    recording = ss.Recording(samples / size, RATE * speed / size)
    return recording, {"mics": size * MICS, "speed_of_sound": 343 * speed, "any_size": True}


@pytest.fixture(scope="module")
def usual():
    signals = noise(3, 2) * [[1], [0.6], [0.3]]
    samples = ss.simulate.free_field(signals, POSITIONS, MICS, RATE, 20).samples
    return samples, ss.decompose(ss.Recording(samples, RATE), MICS)


@pytest.mark.parametrize(("size", "speed"), SCALES)
def test_decompose(usual, size, speed):
    samples, expected = usual
    recording, keywords = scaled(samples, size, speed)
    scene = ss.decompose(recording, **keywords)
    assert len(scene.sources) == 3 and not scene.warnings and scene.notes == expected.notes
    np.testing.assert_allclose(scene.positions / size, expected.positions, atol=1e-3)
    np.testing.assert_allclose(scene.levels().total_db, expected.levels().total_db, atol=0.1)
    for source, usual_source in zip(scene.sources, expected.sources, strict=True):
        ratios = source.standard_error / size / usual_source.standard_error
        assert np.all((ratios > 0.5) & (ratios < 2))
    assert sdr(size * scene.signals(), expected.signals()).min() > 20
    point = np.array([[0.2, 0.1, 0.3]])
    assert sdr(size * scene.predict(size * point), expected.predict(point)) > 25


@pytest.mark.parametrize(("size", "speed"), [(0.01, 1), (100, 1)])
def test_a_wall_s_echo(size, speed):
    wall = ss.Propagation(room=ss.Room([[0, 1, 0, -1.0, 0.7]]))
    samples = ss.simulate.free_field(speech(2)[:1], POSITIONS[:1], MICS, RATE, 25, 0, wall).samples
    recording, keywords = scaled(samples, size, speed)
    (source,) = ss.decompose(recording, **keywords).sources
    np.testing.assert_allclose(source.position / size, POSITIONS[0], atol=0.01)
    np.testing.assert_allclose(source.echoes[0].place / size, [0.4, -2.3, 1.1], atol=0.1)
    room = ss.Room([[0, 1, 0, -size, 0.7]])
    scene = ss.decompose(recording, room=room, **keywords)
    assert len(scene.sources) == 1 and nearest(scene, size * POSITIONS[:1])[1] < 0.005 * size


@pytest.mark.parametrize(("size", "speed"), [(0.01, 1), (100, 1), (100, 100)])
def test_track(usual, size, speed):
    recording, keywords = scaled(usual[0], size, speed)
    windows = list(ss.track(recording, window=0.3 * size / speed, **keywords))
    points = windows[len(windows) // 2].sources
    loudest = max(points, key=lambda point: point.level_db)
    np.testing.assert_allclose(loudest.place / size, POSITIONS[0], atol=0.02)
    assert len(points) == 3 and loudest.level_db == pytest.approx(94, abs=0.5)


def test_a_small_array_gives_range_only_for_sound_that_is_near():
    mics, signal = ss.simulate.spiral_array(24, 0.15), noise(1)
    for position, is_near in ([0.05, 0.05, 0.25], True), ([1, 1, 5], False):
        recording = ss.simulate.free_field(signal, [position], mics, 96000, 20)
        (source,) = ss.decompose(recording, mics).sources
        assert (source.position is not None) == is_near
        assert source.azimuth == pytest.approx(45, abs=0.5)
