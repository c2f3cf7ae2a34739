"""Regions that turn or travel, against planted sources."""

import json

import numpy as np
import pytest
import soundfile
from scipy.optimize import linear_sum_assignment

import sonosift as ss
from sonosift.acoustics.geometry import distances
from sonosift.acoustics.steering import PathSteering
from sonosift.cli import main
from sonosift.field.model import Ambient
from sonosift.field.moving import blocks
from sonosift.field.moving.noticing import undeclared_motion
from sonosift.field.moving.passage import Passage
from sonosift.field.moving.results import following_beams
from sonosift.field.options import Options
from sonosift.field.problem import pose
from sonosift.simulate import rotor, source_images, spiral_array, vehicle

RATE, HUB, DISC = 12000, (0, 0, 1), "x=-0.5:0.5,y=-0.5:0.5,z=1"
MICS = spiral_array(20, 0.9)
BLADES = np.array([(0.3, 0.05, 1), (-0.15, -0.2, 1)])
WHEELS = np.array([(-6.0, -0.5, 5), (-8.0, 0.3, 5)])
ROAD = "x=-9:-5,y=-1:1,z=5"


def noises(levels, seconds=0.5, seed=0):
    rng, length = np.random.default_rng(seed), round(seconds * RATE)
    hertz = np.fft.rfftfreq(length, 1 / RATE)
    spectra = np.fft.rfft(rng.standard_normal((len(levels), length)))
    signals = np.fft.irfft(spectra * (hertz > 600) * (hertz < 4500))
    return signals / signals.std(axis=1, keepdims=True) * pascals(levels)


def tones(frequencies, levels, seconds=0.5):
    times = np.arange(round(seconds * RATE)) / RATE
    return np.sqrt(2) * np.sin(2 * np.pi * np.outer(frequencies, times)) * pascals(levels)


def pascals(levels):
    return 2e-5 * 10 ** (np.array(levels)[:, None] / 20)


def with_hiss(samples):
    samples = getattr(samples, "samples", samples)
    return ss.Recording(
        samples + 3e-3 * np.random.default_rng(9).standard_normal(samples.shape), RATE
    )


def assert_found(scene, positions, levels, metres, decibels=0.5):
    assert len(scene.sources) == len(positions)
    gaps = distances(positions, scene.positions)
    rows, columns = linear_sum_assignment(gaps)
    assert gaps[rows, columns].max() < metres
    assert [scene.sources[n].level_db for n in columns] == pytest.approx(levels, abs=decibels)


@pytest.fixture(scope="module")
def fan():
    return with_hiss(rotor(noises([80, 72]), BLADES, MICS, RATE, 1500, HUB))


@pytest.fixture(scope="module")
def scene(fan):
    return ss.decompose(fan, MICS, DISC, rpm=1500, hub=HUB)


@pytest.fixture(scope="module")
def braking():
    signals = noises([90, 85], 1.0)
    return with_hiss(vehicle(signals, WHEELS, MICS, RATE, (18, 0, 0), (-7, 0, 0)))


def test_simulated_monopole_has_the_closed_form_shift_and_gain():
    heard = vehicle(tones([1000], [94]), [(-100, 0, 0)], [(0, 0, 0)], RATE, (34.3, 0, 0)).samples[0]
    times = np.arange(len(heard)) / RATE
    made = (times - 100 / 343) / 0.9
    expected = np.sqrt(2) * pascals([94])[0] * np.sin(2 * np.pi * 1000 * made)
    assert heard == pytest.approx(expected / (0.9 * (100 - 34.3 * made)), abs=1e-5)


def test_passage_is_its_own_adjoint_and_inverse(scene, fan):
    block = blocks.Cutting.of(fan, 512, 0.003).block(0)
    passage = Passage(BLADES[0], scene.motion, PathSteering(MICS), RATE, block)
    signal = np.resize(noises([94])[0], passage.size)
    sound = np.zeros_like(block.samples)
    passage.subtract(-np.fft.rfft(signal), sound)
    adjoint = np.fft.irfft(passage.gather(block.samples))
    assert np.sum(sound * block.samples) == pytest.approx(signal @ adjoint, rel=1e-3)
    again = np.fft.irfft(passage.gather(sound))
    assert np.std((again - signal) * passage.taper) < 0.02 * signal.std()


def test_fan(scene):
    assert_found(scene, BLADES, [80, 72], 0.002)
    assert not scene.warnings and not scene.notes
    for source, blade in zip(scene.sources, BLADES, strict=True):
        assert np.all(np.abs(source.position - blade) <= 2 * source.standard_error)
        assert np.all(source.random_error <= source.standard_error)
        assert source.standard_error.max() < 0.01
        assert source.activity == pytest.approx(np.array([[0, 0.5]]), abs=0.06)
    assert scene.map().sector(ss.Region(x=(-0.5, 0))).total_db == pytest.approx(72, abs=0.5)


def test_audio_is_that_of_the_sources_at_rest(scene):
    expected = source_images(noises([80, 72]), BLADES, MICS, RATE)[:, 3, 200:-200]
    errors = scene.signals(reference=3)[:, 200:-200] - expected
    assert np.all(errors.std(axis=1) < 0.1 * expected.std(axis=1))


def test_delay_and_sum_follows_the_region(scene):
    bins = np.flatnonzero((scene.frequencies > 2500) & (scene.frequencies < 3200))
    shares = following_beams(scene, effort=2)(np.vstack([BLADES, (-0.05, 0.3, 1)]), bins)
    assert 0.55 < shares[0] < 0.9 and 0.08 < shares[1] < 0.3 and shares[2] < 0.08
    assert scene.plot(delay_and_sum=True).axes


def test_stored_scene_keeps_its_motion(scene, fan, tmp_path):
    ss.save_scene(scene, tmp_path)
    loaded = ss.load_scene(tmp_path)
    assert loaded.motion.at(BLADES[0], [0.01]) == pytest.approx(np.array([[-0.05, 0.3, 1]]))
    assert loaded.orders()[1] == pytest.approx(scene.orders()[1])
    assert loaded.signals() == pytest.approx(scene.signals(), abs=1e-5)
    assert loaded.settings["rpm"] == 1500
    with pytest.raises(ss.InputError, match="stand still"):
        loaded.predict([(0, 0, 0.5)])


def test_equal_tones_on_an_oblique_clockwise_rotor():
    hub, axis = np.array([0.3, 0, 1.0]), np.array([0, 0.6, 0.8])
    blades = hub + 0.25 * np.array([(1, 0, 0), (-0.5, 0.693, -0.52), (-0.5, -0.693, 0.52)])
    take = rotor(tones([2400, 2400, 3100], [78] * 3), blades, MICS, RATE, -1200, hub, axis)
    found = ss.decompose(with_hiss(take), MICS, rpm=-1200, hub=hub, axis=axis)
    assert_found(found, blades, [78] * 3, 0.01)


def test_blades_that_sound_alike_are_no_fixed_sources():
    angles = 2 * np.pi * np.arange(4) / 4
    blades = np.column_stack([0.3 * np.cos(angles), 0.3 * np.sin(angles), np.ones(4)])
    harmonics = tones(80 * np.arange(10, 30, 4), [73] * 5, 0.6).sum(axis=0)
    mics = spiral_array(10, 0.8)
    turning = with_hiss(rotor([harmonics] * 4, blades, mics, RATE, 1200, HUB))
    found = ss.decompose(turning, mics, DISC, rpm=1200, hub=HUB)
    assert_found(found, blades, [80] * 4, 0.005)
    assert not found.ambient.fixed


def test_fixed_source_is_noted_and_spoils_nothing(fan):
    fixed = source_images(noises([86], seed=1), [(0.4, -0.35, 1)], MICS, RATE)[0]
    found = ss.decompose(ss.Recording(fan.samples + fixed, RATE), MICS, DISC, rpm=1500, hub=HUB)
    assert_found(found, BLADES, [80, 72], 0.003)
    assert [source.level_db for source in found.ambient.fixed] == pytest.approx([86], abs=0.5)
    assert "a fixed source near x=0.40, y=-0.35" in found.notes[0]


def test_rough_rate_and_hub_are_corrected(fan):
    found = ss.decompose(fan, MICS, DISC, rpm=1515, hub=(0.015, 0, 1))
    assert_found(found, BLADES, [80, 72], 0.003)
    assert found.motion.rpm([0.25])[0] == pytest.approx(1500, abs=1)
    assert "better than what was given" in found.notes[0]


def test_wrong_sense_is_a_warning(fan):
    with pytest.warns(
        ss.SonosiftWarning, match=r"does not move as given \(it turns at about 1[45]"
    ):
        ss.decompose(fan, MICS, DISC, rpm=-1500, hub=HUB, sources=2)


@pytest.mark.parametrize("rpm", [-1000, 1600])
def test_wrong_rate_is_a_warning_with_few_microphones(rpm):
    mics, hiss = spiral_array(12, 0.8), np.random.default_rng(1).standard_normal((2, RATE // 3))
    turning = with_hiss(rotor(hiss * pascals([80, 77]), BLADES, mics, RATE, 1000, HUB))
    with pytest.warns(ss.SonosiftWarning) as caught:
        ss.decompose(turning, mics, DISC, rpm=rpm, hub=HUB, sources=2)
    assert "does not move as given" in str(caught[0].message)


def test_sound_that_folds_about_half_the_rate_is_one_source():
    mics, hiss = spiral_array(16, 0.8), np.random.default_rng(5).standard_normal((1, RATE))
    turning = with_hiss(rotor(0.2 * hiss, [(0.25, 0, 1)], mics, RATE, 6000, HUB))
    found = ss.decompose(turning, mics, rpm=6000, hub=HUB)
    assert_found(found, np.array([(0.25, 0, 1)]), [80], 0.002)
    assert not found.notes


def test_sweeps_converge_where_sound_folds():
    mics, place = spiral_array(16, 0.8), np.array([(11, -0.3, 4)])
    hiss = np.random.default_rng(5).standard_normal((1, 2 * RATE)) * pascals([90])
    passing = with_hiss(vehicle(hiss, place, mics, RATE, (-11, 0, 0)))
    found = ss.decompose(passing, mics, "x=9:13,y=-1:1,z=4", velocity=(-11, 0, 0))
    assert_found(found, place, [90], 0.01)


def test_track_knows_a_rotor(fan):
    with pytest.warns(ss.SonosiftWarning, match=r"a rotor is heard: it turns at about 1(49|50)\d"):
        ss.track(fan, MICS, DISC)


def test_run_up_with_a_tacho_by_order(tmp_path):
    times = np.arange(RATE) / RATE
    whine = np.sqrt(2) * pascals([80]) * np.sin(2 * np.pi * 100 * (20 * times + 5 * times**2))
    signals = np.vstack([whine, noises([74], 1.0)])
    take = with_hiss(rotor(signals, BLADES, MICS, RATE, (1200, 1800), HUB, tacho=True))
    soundfile.write(tmp_path / "fan.wav", np.roll(take.samples, 1, axis=0).T, RATE, "FLOAT")
    np.savetxt(tmp_path / "mics.csv", MICS, delimiter=",")
    words = f"{tmp_path}/fan.wav --mics {tmp_path}/mics.csv --tacho 1 --hub 0,0,1 -o {tmp_path}/out"
    assert main(["decompose", *words.split()]) == 0
    scene = ss.load_scene(tmp_path / "out")
    assert_found(scene, BLADES, [80, 74], 0.005)
    orders = np.loadtxt(tmp_path / "out/orders.csv", delimiter=",", skiprows=1)
    assert orders[orders[:, 1].argmax(), :2] == pytest.approx([100, 80], abs=0.5)
    record = json.loads((tmp_path / "out/sources.json").read_text())
    assert record["motion"]["rpm"][::10] == pytest.approx([1200, 1800], abs=5)


def test_braking_vehicle(braking):
    times = np.linspace(0, 1, 6)
    table = np.column_stack([times, 3 + 18 * times - 3.5 * times**2, 0 * times, 0 * times])
    assert_found(ss.decompose(braking, MICS, ROAD, trajectory=table), WHEELS, [90, 85], 0.02)


def test_rough_track_serves_as_a_trajectory(braking):
    made = np.linspace(0.1, 0.85, 8)
    places = WHEELS[0] + np.outer(18 * made - 3.5 * made**2, (1, 0, 0))
    heard = made + np.linalg.norm(places, axis=1) / 343
    places[:, :2] += 0.08 * np.random.default_rng(0).standard_normal((8, 2))
    found = ss.decompose(braking, MICS, ROAD, trajectory=ss.Trajectory(heard, places, heard=True))
    assert_found(found, WHEELS, [90, 85], 0.05)


def test_track_of_a_part_serves_for_that_part(braking):
    times = np.linspace(0.05, 0.95, 10)
    course = WHEELS[0] + np.outer(18 * times - 3.5 * times**2, (1, 0, 0))
    track = ss.Trajectory(times + np.linalg.norm(course, axis=1) / 343, course, heard=True)
    late = ss.Recording(np.hstack([braking.samples[:, ::-1]] * 2 + [braking.samples]), RATE)
    found = ss.decompose(late, MICS, ROAD, trajectory=track, time=(2, 3))
    assert_found(found, WHEELS, [90, 85], 0.05)


def test_source_off_the_plane_is_one_source():
    positions = WHEELS + np.array([(0, 0, 0), (0, 0, 0.8)])
    take = with_hiss(vehicle(noises([90, 88], 0.8), positions, MICS, RATE, (18, 0, 0)))
    assert_found(ss.decompose(take, MICS, ROAD, velocity=(18, 0, 0)), positions, [90, 88], 0.05)


def test_brief_source_in_a_long_recording(monkeypatch):
    monkeypatch.setattr(blocks, "SEARCH_VALUES", 0)
    signals, times = noises([70, 80], 5.0), np.arange(5 * RATE) / RATE
    signals[1] *= np.abs(times - 3.1) < 0.1
    take = with_hiss(rotor(signals, BLADES, MICS[::2], RATE, 600, HUB))
    found = ss.decompose(take, MICS[::2], DISC, rpm=600, hub=HUB)
    assert_found(found, BLADES, [70, 80 + 10 * np.log10(0.2 / 5)], 0.005)
    assert found.sources[1].activity == pytest.approx(np.array([[3.0, 3.2]]), abs=0.08)


def test_noise_alone_has_no_source():
    found = ss.decompose(with_hiss(np.zeros((len(MICS), 4000))), MICS, DISC, rpm=900, hub=HUB)
    assert not found.sources and found.signals().shape == (0, 4000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"velocity": (400, 0, 0)}, "speed of sound"),
        ({"rpm": 9000, "hub": HUB}, "speed of sound or faster"),
        ({"trajectory": [(0, 0, 0, 0), (0.3, 3, 0, 0)]}, "covers 0 s to 0.3 s"),
        ({"trajectory": [(0, 0, 0, 0), (0, 3, 0, 0)]}, "each time once"),
        ({"tacho": 0, "hub": HUB}, "no regular pulses"),
        ({"velocity": (1, 0, 0), "time": (0, 0.01)}, "too short"),
        ({"tacho": 20, "hub": HUB}, "no channel"),
        ({"rpm": 900}, "needs `hub`"),
        ({"rpm": 0, "hub": HUB}, "other than 0"),
        ({"rpm": 900, "hub": HUB, "axis": (0, 0, 0)}, "needs a direction"),
        ({"hub": HUB}, "give `rpm` or `tacho`"),
        ({"rpm": 900, "velocity": (1, 0, 0)}, "not both"),
        ({"velocity": (1, 0)}, "three numbers"),
        ({"velocity": (1, 0, 0), "solver": "g-sbl"}, "for still sources"),
        ({"velocity": (1, 0, 0), "region": "directions"}, "need positions"),
    ],
)
def test_bad_motion(fan, options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.decompose(fan, MICS, **{"region": DISC} | options)


def noticed(recording, region):
    problem = pose(recording, Options(MICS, region))
    return undeclared_motion(problem.sound_field([], Ambient(0, 0), np.ones(len(MICS))))


def test_undeclared_rotation_is_noticed(fan):
    with pytest.warns(ss.SonosiftWarning, match=r"the sound moves: it turns at about 1(49|50)\d"):
        ss.decompose(fan, MICS, DISC, sources=1, band=(600, 1200))


def test_rotor_of_the_background_is_no_undeclared_motion(fan):
    rig = with_hiss(rotor(noises([80, 72], seed=1), BLADES, MICS, RATE, 1500, HUB))
    model = source_images(noises([76], seed=2), [(-0.4, 0.4, 1)], MICS, RATE)[0]
    found = ss.decompose(ss.Recording(fan.samples + model, RATE), MICS, DISC, background=rig)
    assert_found(found, np.array([(-0.4, 0.4, 1)]), [76], 0.01, 1)
    assert not found.warnings


def test_undeclared_pass_is_noticed(braking):
    (warning,) = noticed(braking, ROAD)
    assert float(warning.split("about ")[1].split()[0]) == pytest.approx(14.5, abs=1.5)


@pytest.mark.parametrize("count", [2, 3, 5])
@pytest.mark.parametrize("kind", ["in turn", "pulsing", "beating"])
def test_still_sources_that_change_do_not_move(kind, count):
    times = np.arange(RATE) / RATE
    positions = np.column_stack(
        [np.linspace(-0.45, 0.45, count), np.arange(count) % 2 * 0.1, np.ones(count)]
    )
    signals = noises([80] * count, 1.0)
    if kind == "in turn":
        signals *= (times * count).astype(int) == np.arange(count)[:, None]
    elif kind == "pulsing":
        signals *= 1 + np.cos(2 * np.pi * (20 * times - np.arange(count)[:, None] / count))
    else:
        signals = tones(2000 + 17 * np.arange(count), [80] * count, 1.0)
    samples = source_images(signals, positions, MICS, RATE).sum(axis=0)
    assert not noticed(with_hiss(samples), DISC)
