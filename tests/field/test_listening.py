"""Binaural and ambisonic predictions against closed forms."""

import numpy as np
import pytest
from bodies import EARS, globe, played, sn3d, sphere_responses, talkers
from scenes import RATE, error_db, heard_by, noise, unit

import sonosift as ss
from sonosift.acoustics.geometry import unit_vectors
from sonosift.acoustics.steering import PathSteering

MICS, REGION = globe(16, 0.3), "x=-1.5:1.5,y=-1.5:1.5,z=0:0.5"
SOURCES, POINT = np.array([[1.0, 0.4, 0.3], [-0.5, -0.9, 0.1]]), np.array([0.3, -0.4, 0.2])
SIGNALS = 0.1 * noise(2)
TURN = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])  # the axes of someone who faces +y


def pressures(sources=SOURCES, signals=SIGNALS):
    return heard_by(PathSteering(POINT), signals, sources)[:, 0]


def decomposed(array):
    samples = ss.simulate.with_noise(heard_by(array, SIGNALS, SOURCES).sum(axis=0), 40)
    return ss.decompose(ss.Recording(samples, RATE), array, REGION)


@pytest.fixture(scope="module")
def scene():
    return decomposed(PathSteering(MICS))


@pytest.fixture(scope="module")
def head():
    return ss.MeasuredArray.from_responses(sphere_responses(EARS, globe(400)), RATE, globe(400))


def test_ambisonics_encodes_each_source_as_seen_from_the_point(scene):
    truth = sn3d(unit(SOURCES - POINT) @ TURN.T) @ pressures()
    assert error_db(scene.ambisonics(2, POINT, heading=90), truth, 100) < -25
    np.testing.assert_allclose(scene.ambisonics(0, POINT), scene.predict(POINT), atol=1e-5)
    up = sn3d(unit(SOURCES - POINT) @ np.array([[0, 0, 1], [0, 1, 0], [-1, 0, 0]]).T)[:4]
    assert error_db(scene.ambisonics(1, POINT, (0, 90)), up @ pressures(), 100) < -25


def test_a_spherical_head_hears_what_the_series_says(scene, head):
    ears = sphere_responses(EARS, unit(SOURCES - POINT) @ TURN.T)
    truth, heard = played(ears, pressures()).sum(axis=0), scene.binaural(head, POINT, 90)
    # The file does not say when the sound would have reached the centre, so that is an onset's.
    errors = [error_db(np.roll(heard, lag, axis=1), truth, 100, 6000) for lag in range(-2, 3)]
    assert min(errors) < -20


def test_a_known_wall_s_images_come_from_their_own_directions():
    floor = ss.Propagation(room=ss.Room([[0, 0, 1, -0.6, 0.7]]))
    images = np.vstack([SOURCES, SOURCES * [1, 1, -1] - [0, 0, 1.2]])
    truth = sn3d(unit(images - POINT))[:4] @ pressures(images, np.vstack([SIGNALS, 0.7 * SIGNALS]))
    assert error_db(decomposed(PathSteering(MICS, floor)).ambisonics(1, POINT), truth, 100) < -20


def test_an_ambisonic_recording_comes_back_turned_with_its_ambient_field():
    directions = np.vstack([unit_vectors(40, 10), globe(60)])
    signals = np.vstack([talkers(1, 2), 0.005 * noise(60, 2)])
    scene = ss.decompose(ss.Recording(sn3d(directions)[:4] @ signals, RATE), "ambix")
    assert error_db(scene.ambisonics(1, heading=90), sn3d(directions @ TURN.T)[:4] @ signals) < -20
    assert error_db(scene.ambisonics(2)[4:], (sn3d(directions) @ signals)[4:]) < -6
    assert error_db(scene.predict([0, 0, 0]), signals.sum(axis=0, keepdims=True)) < -20


def test_a_head_that_was_not_measured_there_says_so(scene):
    ring = unit_vectors(np.arange(-90, 91, 10), 0)
    half = ss.MeasuredArray.from_responses(sphere_responses(EARS, ring), RATE, ring)
    with pytest.warns(ss.SonosiftWarning, match="not measured in the direction"):
        scene.binaural(half, POINT)


@pytest.mark.parametrize(
    ("listen", "message"),
    [
        (lambda scene, _: scene.ambisonics(1.5), "order must be"),
        (lambda scene, _: scene.ambisonics(1, [POINT, POINT]), "one point"),
        (lambda scene, _: scene.ambisonics(1, heading=(1, 2, 3)), "azimuth"),
        (lambda scene, _: scene.ambisonics(1, heading=(0, 100)), "elevation of 100"),
        (lambda scene, _: scene.binaural("head.sofa"), "read_steering"),
        (lambda scene, head: scene.binaural(head.select(np.array([0]))), "two ears"),
    ],
)
def test_bad_listeners_are_refused(scene, head, listen, message):
    with pytest.raises(ss.InputError, match=message):
        listen(scene, head)
