"""A new kind of array needs its steering vectors, and nothing else."""

import numpy as np
import pytest
from scenes import RATE, Cardioids, error_db, heard_by, nearest, noise

import sonosift as ss
from sonosift.acoustics.geometry import sphere_directions, unit_vectors
from sonosift.acoustics.steering import PathSteering
from sonosift.dsp.quality import sdr

BALL = 0.25 * sphere_directions(14, np.eye(3)[2])
POSITIONS = np.array([[0.7, 0.3, 0.2], [-0.4, -0.6, 0.1]])
REGION = "x=-1:1,y=-1:1,z=0:0.4"
FREQUENCIES = np.array([100.0, 900, 4000])


class Plain(ss.Steering):
    """Omnidirectional points again, without the fast path."""

    def vectors(self, positions, frequencies, dtype=complex):
        return self.at(self.mics, positions, frequencies, dtype)


@pytest.fixture(scope="module")
def cardioids():
    signals = 0.1 * noise(2, 1.5) * [[1], [0.5]]
    images = heard_by(Cardioids(BALL), signals, POSITIONS)
    return ss.Recording(ss.simulate.with_noise(images.sum(axis=0), 30), RATE), signals, images


def test_the_defaults_equal_the_closed_forms_of_points():
    plain, fast, points = Plain(BALL), PathSteering(BALL), np.array([[0.1, 0.2, -0.1]])
    for at in (None, points):
        coherences = (array.diffuse_coherence(FREQUENCIES, at) for array in (plain, fast))
        np.testing.assert_allclose(*coherences, atol=0.01)
    first = unit_vectors([10, 100], [0, 40])
    second = unit_vectors([12, 100], [0, 43])
    gaps = (array.plane_waves().phase_gaps(first, second, 3000) for array in (plain, fast))
    np.testing.assert_allclose(*gaps, rtol=0.02)


def test_the_fast_path_finds_what_the_plain_one_does():
    recording = ss.simulate.free_field(noise(2) * [[1], [0.5]], POSITIONS, BALL, RATE, 20)
    plain, fast = (ss.decompose(recording, mics, REGION) for mics in (Plain(BALL), BALL))
    np.testing.assert_allclose(plain.positions, fast.positions, atol=2e-4)
    np.testing.assert_allclose(plain.levels().total_db, fast.levels().total_db, atol=0.02)


def test_both_paths_time_an_echo_alike():
    wall = ss.Propagation(room=ss.Room([[-1, 0, 0, -1.0, 0.8]]))
    recording = ss.simulate.free_field(noise(1), POSITIONS[:1], BALL, RATE, 25, 0, wall)
    paths = np.linalg.norm(np.array([POSITIONS[0], [1.3, 0.3, 0.2]])[:, None] - BALL, axis=2)
    for mics in (Plain(BALL), BALL):
        (source,) = ss.decompose(recording, mics, "x=0:1.5,y=0:0.6,z=0:0.4").sources
        assert source.echoes[0].delay == pytest.approx(np.ptp(paths.mean(axis=1)) / 343, abs=5e-5)


def test_cardioids_give_positions_levels_audio_and_the_field(cardioids):
    recording, signals, images = cardioids
    scene = ss.decompose(recording, Cardioids(BALL), REGION, exclude=[5])
    assert len(scene.sources) == 2 and nearest(scene, POSITIONS)[1].max() < 2e-3
    assert not scene.warnings and scene.levels().total_db == pytest.approx([74, 68], abs=0.2)
    assert scene.map().sector(ss.Region(x=(0, 1))).total_db == pytest.approx(74, abs=0.2)
    assert sdr(scene.signals(), images[:, 0]).min() > 18
    point = np.array([[0.1, 0.5, 0.5]])
    truth = heard_by(PathSteering(point), signals, POSITIONS).sum(axis=0)
    assert error_db(scene.predict(point), truth) < -25
    as_points = ss.decompose(recording, BALL, REGION)
    assert abs(as_points.sources[0].level_db - 74) > 1  # so the steering is what made it right


def test_cardioids_are_tracked(cardioids):
    windows = list(ss.track(cardioids[0], Cardioids(BALL), REGION))
    points = sorted(windows[2].sources, key=lambda point: -point.level_db)
    np.testing.assert_allclose([point.place for point in points], POSITIONS, atol=0.02)
    assert [point.level_db for point in points] == pytest.approx([74, 68], abs=0.5)


def test_what_needs_points_says_so(cardioids, tmp_path):
    with pytest.raises(ss.InputError, match="omnidirectional"):
        ss.decompose(cardioids[0], Cardioids(BALL), REGION, multipoles=1)
    scene = ss.decompose(cardioids[0], Cardioids(BALL), REGION, band=(500, 900))
    with pytest.raises(ss.InputError, match="own kind of array"):
        ss.save_scene(scene, tmp_path / "scene.h5")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("medium", "expected"),
    [
        (ss.Propagation(), True),
        (ss.Propagation(mach=(0.2, 0, 0)), True),
        (ss.Propagation(room=ss.Room([[0, 1, 0, -1.2, 0.9]])), True),
        (ss.Propagation(room=ss.Room([[0, 0, 1, -0.7, 0.9]])), False),
    ],
    ids=["still", "flow along it", "a floor", "a wall behind"],
)
def test_whether_a_plane_tells_its_sides_apart(medium, expected):
    assert PathSteering(ss.simulate.spiral_array(), medium).is_mirror_symmetric == expected
