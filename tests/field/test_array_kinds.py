"""Planted talkers around spheres, ambisonic microphones and heads."""

import numpy as np
import pytest
from bodies import EARS, degrees_off, globe, played, sn3d, sphere_responses, talkers
from scenes import RATE, noise
from scipy import signal

import sonosift as ss
from sonosift.acoustics.geometry import unit_vectors
from sonosift.acoustics.sphere import RigidSphere
from sonosift.dsp.quality import sdr
from sonosift.dsp.rank_one import pointwise_wiener

BALL, DIRECTIONS = globe(14, 0.05), unit_vectors([40, 130, 250], [10, -15, 25])


def recorded(images, snr=35):
    return ss.Recording(ss.simulate.with_noise(images.sum(axis=0), snr), RATE)


def check(scene, images, directions, degrees, least_sdr):
    errors, order = degrees_off(scene, directions)
    assert len(scene.sources) == len(directions) and errors.max() < degrees and not scene.warnings
    assert sdr(scene.signals()[order], images[:, 0]).min() > least_sdr


@pytest.fixture(scope="module")
def around_ball():
    return played(sphere_responses(BALL, DIRECTIONS), talkers(3, 2))


def test_a_rigid_sphere_gives_directions_levels_and_audio(around_ball):
    scene = ss.decompose(recorded(around_ball), BALL, rigid_sphere=True, exclude=[3])
    check(scene, around_ball, DIRECTIONS, 0.5, 20)
    assert scene.levels().total_db == pytest.approx([74] * 3, abs=0.5)


def test_three_capsules_keep_the_sphere_of_them_all(around_ball):
    scene = ss.decompose(recorded(around_ball[:1]), BALL, rigid_sphere=True, exclude=range(3, 14))
    assert scene.steering.radius == pytest.approx(0.05) and len(scene.mics) == 3


def test_ambisonics_without_w_is_refused():
    samples = np.outer([0, 0.5, 0.3, 0.8], noise(1, 1)) + 0.01 * noise(4, 1, 1)
    with pytest.raises(ss.InputError, match="opposite directions alike"):
        ss.decompose(ss.Recording(samples, RATE), "ambix", exclude=[0])


def test_a_rigid_sphere_is_recognised_and_an_open_one_left(around_ball):
    scene = ss.decompose(recorded(around_ball[:1]), BALL)
    assert isinstance(scene.steering, RigidSphere) and "rigid one fits" in scene.notes[0]
    assert not scene.warnings
    tracker = ss.Tracker(BALL, RATE, sample=recorded(around_ball[:1]))
    assert "rigid one fits" in tracker.notes[0] and not tracker.problem.warnings
    free = ss.simulate.free_field(talkers(1, 1), 0.3 * DIRECTIONS[:1], BALL, RATE, 30)
    assert not isinstance(ss.decompose(free, BALL).steering, RigidSphere)


def test_a_near_source_before_a_sphere_is_one_and_has_its_range():
    images = played(sphere_responses(BALL, DIRECTIONS[:1], 0.25), noise(1) * 0.1 / 0.25)
    assert len(ss.decompose(recorded(images), BALL, rigid_sphere=True).sources) == 1
    scene = ss.decompose(recorded(images), BALL, "x=0:1,y=0:1,z=0:0.5", rigid_sphere=True)
    np.testing.assert_allclose(scene.positions, 0.25 * DIRECTIONS[:1], atol=0.005)
    assert scene.sources[0].level_db == pytest.approx(74 - 0.35, abs=0.3)  # less its top band


def test_a_sphere_that_is_unlike_its_model_is_still_separated():
    responses = sphere_responses(BALL, DIRECTIONS)
    echoes = sphere_responses(BALL, -DIRECTIONS[::-1])
    responses = np.pad(responses, ((0, 0), (0, 0), (0, 90)))
    responses[..., 90:] += 0.4 * echoes
    images = played(responses, talkers(3, 4))
    check(ss.decompose(recorded(images), BALL, rigid_sphere=True), images, DIRECTIONS, 3, 16)


def test_a_sphere_s_inverted_channel_is_named(around_ball):
    mics = ss.read_array("em32").array.mics
    images = played(sphere_responses(mics, DIRECTIONS[:1]), noise(1, 0.5))
    assert not ss.inspect(recorded(images), mics, band=(100, 3000)).warnings
    images[:, 6] *= -1
    assert (
        "channel 7: inverted" in ss.inspect(recorded(images), "em32", band=(100, 3000)).warnings[0]
    )


def test_first_order_in_diffuse_noise():
    images = sn3d(DIRECTIONS)[:4].T[..., None] * talkers(3, 4)[:, None]
    diffuse = 0.018 * noise(4, 4) * np.sqrt([[1], [1 / 3], [1 / 3], [1 / 3]])
    scene = ss.decompose(ss.Recording(images.sum(axis=0) + diffuse, RATE), "ambix")
    check(scene, images, DIRECTIONS, 3, 17)
    assert scene.levels().total_db == pytest.approx([74] * 3, abs=0.7)


def test_a_voice_with_a_steady_pitch_is_no_tone_in_a_room():
    voice = talkers(1, 3)
    hum = np.sin(2 * np.pi * 190 / RATE * np.arange(3 * RATE)) * np.abs(voice).mean() * 4
    envelope = signal.oaconvolve(np.abs(voice[0]), np.hanning(1600), "same")
    sound = voice + hum * envelope / envelope.mean()
    diffuse = 0.03 * noise(4, 3) * np.sqrt([[1], [1 / 3], [1 / 3], [1 / 3]])
    scene = ss.decompose(ss.Recording(sn3d(DIRECTIONS[:1])[:4] * sound + diffuse, RATE), "ambix")
    assert len(scene.sources) == 1 and scene.is_reverberant and not scene.warnings


@pytest.mark.parametrize("azimuth", [0, 45])
def test_silent_and_equal_channels_are_sound_in_ambisonics(azimuth):
    direction = unit_vectors([azimuth], [0])
    scene = ss.decompose(ss.Recording(sn3d(direction) * talkers(1, 1), RATE), "ambix")
    assert len(scene.channels) == 9 and not scene.warnings and len(scene.sources) == 1
    assert degrees_off(scene, direction)[0] < 0.1


def test_an_order_that_fades_at_low_frequencies_leaves_the_levels_right(tmp_path):
    samples = sn3d(DIRECTIONS[:2]) @ talkers(2, 2)
    frequencies = np.fft.rfftfreq(samples.shape[1], 1 / RATE)
    samples[4:] = np.fft.irfft(np.fft.rfft(samples[4:]) * (frequencies / 1500).clip(0, 1) ** 2)
    scene = ss.decompose(ss.Recording(samples + 1e-4 * noise(9, 2), RATE), "ambix")
    assert scene.levels().total_db == pytest.approx([74, 74], abs=0.5) and "fade" in scene.notes[0]
    ss.save_scene(scene, tmp_path)
    np.testing.assert_array_equal(
        ss.load_scene(tmp_path).steering.roll_off, scene.steering.roll_off
    )


def test_the_wrong_ambisonic_format_is_noticed():
    ambix = sn3d(DIRECTIONS[:2])[:4] @ talkers(2, 2) + 1e-3 * noise(4, 2)
    fuma = ambix[[0, 3, 1, 2]] * [[0.5**0.5], [1], [1], [1]]
    right = ss.decompose(ss.Recording(fuma, RATE), "fuma")
    assert degrees_off(right, DIRECTIONS[:2])[0].max() < 2 and not right.warnings
    assert "may be FuMa" in ss.decompose(ss.Recording(fuma, RATE), "ambix").warnings[0]
    assert "may be AmbiX" in ss.decompose(ss.Recording(ambix, RATE), "fuma").warnings[0]


def test_ambisonics_is_tracked_without_ghosts():
    samples = sn3d(DIRECTIONS[:2])[:4] @ talkers(2, 4) + 3e-3 * noise(4, 4)
    points = [
        p for window in ss.track(ss.Recording(samples, RATE), "ambix") for p in window.sources
    ]
    assert len({point.track for point in points}) == 2
    assert min((DIRECTIONS[:2] @ point.place).max() for point in points) > np.cos(np.radians(6))


def test_two_talkers_on_a_head_that_was_measured_elsewhere():
    ring, between = unit_vectors(np.arange(-90, 91, 10), 0), unit_vectors([-45, 5], 0)
    head = ss.MeasuredArray.from_responses(sphere_responses(EARS, ring), RATE, ring)
    images = played(sphere_responses(EARS, between), talkers(2, 4))
    check(ss.decompose(recorded(images), steering=head), images, between, 2, 15)


def test_the_band_ends_with_the_responses():
    head = ss.MeasuredArray.from_responses(
        sphere_responses(BALL[:4], globe(60)), RATE / 2, globe(60)
    )
    scene = ss.decompose(ss.Recording(noise(4, 0.3), RATE), steering=head)
    assert scene.frequencies[-1] <= 4000 and "end at 4000 Hz" in scene.notes[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mics": "ambix", "rigid_sphere": True}, "model of its own"),
        ({"mics": "ambix", "mach": (0.1, 0, 0)}, "free air"),
        ({"steering": "head.sofa"}, "read_steering"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.decompose(ss.Recording(noise(4, 0.1), RATE), **options)


def test_pointwise_gains_keep_loud_points_and_drop_noise():
    rng = np.random.default_rng(0)
    mixing = np.array([[1, 0], [0.9j, 0.5]])
    hiss = mixing @ rng.standard_normal((8, 2, 400, 2)).view(complex)[..., 0] / np.sqrt(2)
    signals = np.zeros_like(hiss)
    signals[:, 0, 100:200] = 30
    total = np.sum(np.abs(signals + hiss) ** 2, axis=1)
    estimates = pointwise_wiener(
        signals + hiss, np.tile(mixing @ mixing.conj().T, (8, 1, 1)), total
    )
    assert np.mean(np.abs(estimates - signals) ** 2) < 0.25 * np.mean(np.abs(hiss) ** 2)
