"""Rigid spheres, ambisonics and measured responses against closed forms."""

import numpy as np
import pytest
from bodies import EARS, globe, on_sphere, sn3d, sphere_responses
from scenes import RATE

import sonosift as ss
from sonosift.acoustics.ambisonics import Ambisonics, harmonics
from sonosift.acoustics.geometry import angles, distances, unit_vectors
from sonosift.acoustics.sphere import RigidSphere
from sonosift.acoustics.steering import PathSteering

MICS, FREQUENCIES = globe(12, 0.06), np.array([50.0, 1000, 6000])
DIRECTIONS = unit_vectors([30, 200, 290], [20, -35, 0])


def sphere(mics=MICS):
    return RigidSphere.under(PathSteering(mics))


@pytest.mark.parametrize("distance", [0.12, 0.5, 4.0])
@pytest.mark.parametrize(("dtype", "error"), [(np.complex128, 1e-4), (np.complex64, 1e-2)])
def test_a_sphere_hears_a_point_as_the_series_says(distance, dtype, error):
    centre = np.array([3.0, -1, 2])
    vectors = sphere(MICS + centre).vectors(centre + distance * DIRECTIONS, FREQUENCIES, dtype)
    free = np.exp(-2j * np.pi * FREQUENCIES * distance / 343) / distance
    truth = [on_sphere(MICS, u, FREQUENCIES, distance) for u in DIRECTIONS]
    np.testing.assert_allclose(vectors.T / free, truth, atol=error)


def test_a_sphere_passes_long_waves_and_doubles_short_ones():
    far = sphere().plane_waves()
    sizes = np.abs(far.vectors(MICS[:1] / 0.06, np.array([0, 96000.0])))[:, 0, 0]
    assert sizes == pytest.approx([1, 2], abs=0.01)


def test_a_sphere_stays_where_it_is_without_some_microphones():
    half = sphere().plane_waves().select(np.arange(5))
    vectors = half.vectors(DIRECTIONS, FREQUENCIES)
    at_centre = half.at(np.zeros((1, 3)), DIRECTIONS, FREQUENCIES)
    truth = [on_sphere(MICS[:5], u, FREQUENCIES) for u in DIRECTIONS]
    np.testing.assert_allclose((vectors / at_centre).T, truth, atol=1e-4)
    assert sphere(MICS[:5]).radius == pytest.approx(0.06)


def test_a_wall_gives_a_second_arrival():
    wall = ss.Propagation(room=ss.Room([[-1, 0, 0, -1.0, 0.8]]))
    both = RigidSphere.under(PathSteering(MICS, wall)).vectors(np.eye(3)[:1] / 2, FREQUENCIES)
    apart = sphere().vectors(np.array([[0.5, 0, 0], [1.5, 0, 0]]), FREQUENCIES)
    np.testing.assert_allclose(both[..., 0], apart @ [1, 0.8], atol=1e-5)


@pytest.mark.parametrize("mics", [MICS * [1, 1, 2], ss.simulate.spiral_array()])
def test_other_shapes_are_no_sphere(mics):
    with pytest.raises(ss.InputError, match="do not lie around a sphere"):
        sphere(mics)


@pytest.mark.parametrize(
    "array",
    [sphere(), Ambisonics.ambix(3), Ambisonics.fuma(3, 1)],
    ids=["sphere", "ambix", "fuma"],
)
def test_the_diffuse_field_is_the_sum_of_plane_waves(array):
    for points in (None, np.array([[0.1, 0.05, -0.02], [0, 0, 0]])):
        summed = ss.Steering.diffuse_coherence(array, FREQUENCIES, points)
        np.testing.assert_allclose(array.diffuse_coherence(FREQUENCIES, points), summed, atol=2e-3)


def test_harmonics_are_sn3d_at_any_order():
    np.testing.assert_allclose(harmonics(DIRECTIONS, 2).T, sn3d(DIRECTIONS), atol=1e-12)
    values, orders = harmonics(globe(20000), 9), np.sqrt(np.arange(100)).astype(int)
    np.testing.assert_allclose(values.T @ values / 20000, np.diag(1 / (2 * orders + 1)), atol=1e-4)


def test_fuma_has_its_sequence_and_weights():
    full, _ = ss.read_array("FuMa").wired(16)
    assert full.acn.tolist() == [0, 3, 1, 2, 6, 7, 5, 8, 4, 12, 13, 11, 14, 10, 15, 9]
    squares = [1 / 2, 1, 1, 1, 1, *[4 / 3] * 4, 1, 45 / 32, 45 / 32, 9 / 5, 9 / 5, 8 / 5, 8 / 5]
    np.testing.assert_allclose(full.weights**2, squares, rtol=1e-6)
    level, _ = ss.read_array("fuma").wired(5)
    assert level.acn.tolist() == [0, 3, 1, 8, 4] and level.is_mirror_symmetric
    with pytest.raises(ss.InputError, match="has 6 channels, but ambix has 4, 9"):
        ss.read_array("ambix").wired(6)


@pytest.mark.parametrize(
    ("name", "count", "radius", "capsule", "direction"),
    [
        ("Eigenmike", 32, 0.042, 13, (91, 69)),
        ("em64", 64, 0.042, 1, (197.5, 73.2)),
        ("zylia", 19, 0.049, 5, (277.8, 19.4)),
    ],
)
def test_spheres_are_as_published(name, count, radius, capsule, direction):
    array, _ = ss.read_array(name).wired(count)
    np.testing.assert_allclose(np.linalg.norm(array.mics, axis=1), radius, atol=1e-8)
    np.testing.assert_allclose(angles(array.mics[capsule - 1]), direction, atol=0.1)
    gaps = np.sort(distances(array.mics, array.mics))[:, 1]  # a mistyped one would crowd another
    assert gaps.min() > 0.75 * gaps.max()


@pytest.fixture(scope="module")
def measured():
    return sphere_responses(EARS, globe(300))


def error_db(head, frequencies=(300.0, 1000, 3000, 6000)):
    """Of the ratio between the ears, in directions that were not measured."""
    ours = head.pattern(globe(37), np.array(frequencies)).T
    truth = np.array([on_sphere(EARS, u, frequencies) for u in globe(37)])
    coherence = np.abs(np.vecdot(ours, truth, axis=1)) ** 2
    coherence /= np.sum(np.abs(ours) ** 2, axis=1) * np.sum(np.abs(truth) ** 2, axis=1)
    return 10 * np.log10(np.mean(1 - coherence))


def test_responses_are_interpolated_between_directions(measured):
    head = ss.MeasuredArray.from_responses(measured, RATE, globe(300))
    assert error_db(head) < -25 and not head.notes
    assert error_db(head.up_to(3000), [300.0, 3000]) < -30
    summed = ss.Steering.diffuse_coherence(head, FREQUENCIES)
    np.testing.assert_allclose(head.diffuse_coherence(FREQUENCIES), summed, atol=0.02)


def test_scale_range_repeats_and_a_late_room_change_nothing(measured):
    rng, head = np.random.default_rng(0), np.array([2.0, 3, 1])
    ranges, late = rng.uniform(1, 2, 300), np.zeros((300, 2, 600))
    for place, start in enumerate(np.rint(ranges / 343 * RATE).astype(int)):
        late[place, :, start : start + 128] = 500 * measured[place] / ranges[place]
    late[..., 400:] = rng.normal(0, 10, (300, 2, 200))
    rows = np.r_[:300, :20]
    positions = head + globe(300) * ranges[:, None]
    array = ss.MeasuredArray.from_responses(late[rows], RATE, positions[rows], head)
    assert error_db(array) < -25
    assert np.abs(array.pattern(DIRECTIONS, np.array([100.0]))) == pytest.approx(1, abs=0.2)
    assert "scaled" in array.notes[0] and "first 8 ms" in array.notes[1]


def test_a_half_ring_is_searched_where_it_was_measured():
    ring = unit_vectors(np.arange(-90, 91, 10), 0)
    head = ss.MeasuredArray.from_responses(sphere_responses(EARS, ring), RATE, ring)
    assert head.field_of_view == ss.Directions((-90, 90), (0, 0))
    assert head.covers(unit_vectors([35, 180, 0], [0, 0, 40])).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r, p: (r, p[:5]), "300 responses but 5 positions"),
        (lambda r, p: (r[0], p), "shaped"),
        (lambda r, p: (r * (np.arange(300) != 6)[:, None, None], p), "response 7 is silent"),
        (lambda r, p: (r + np.nan, p), "NaN"),
        (lambda r, p: (r, 0 * p), "no direction"),
        (lambda r, p: (r, np.outer(range(1, 301), [1, 0, 0])), "1 direction"),
    ],
)
def test_bad_responses_are_named(measured, change, message):
    responses, positions = change(measured, globe(300))
    with pytest.raises(ss.InputError, match=message):
        ss.MeasuredArray.from_responses(responses, RATE, positions)
