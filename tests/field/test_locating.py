import numpy as np
import pytest
from scenes import BOX, LINE, RATE, SPIRAL, TALKERS, nearest, noise, speech

import sonosift as ss
from sonosift.simulate import PAPER_REGION, free_field


def test_two_talkers_to_a_millimetre_with_their_levels(paper_scene):
    order, gaps = nearest(paper_scene, TALKERS)
    assert len(paper_scene.sources) == 2 and gaps.max() < 1e-3 and not paper_scene.warnings
    for index, gap in zip(order, gaps, strict=True):
        assert paper_scene.sources[index].level_db == pytest.approx(
            74, abs=0.4
        )  # the ends weigh less
        assert gap < 6 * np.linalg.norm(paper_scene.sources[index].standard_error)


def test_whole_sample_delays_fix_the_fourier_sign():
    mics = np.outer(np.arange(12), [343 / RATE, 0, 0]) * 3
    wave = noise(1)[0]
    samples = np.array([np.roll(wave, 3 * n) for n in range(12)]) + 0.1 * noise(12, seed=1)
    (source,) = ss.decompose(ss.Recording(samples, RATE), mics, ss.Directions((0, 180), 0)).sources
    assert source.position is None and source.azimuth > 175


@pytest.mark.parametrize("seed", range(4))
def test_random_sources_in_a_box(seed):
    places = np.random.default_rng(seed).uniform(BOX.low, BOX.high, (seed + 1, 3))
    scene = ss.decompose(
        free_field(noise(seed + 1, 1, seed), places, SPIRAL, RATE, 20), SPIRAL, BOX
    )
    assert len(scene.sources) == len(places) and nearest(scene, places)[1].max() < 5e-3


@pytest.mark.parametrize("samples", [noise(32), np.zeros((32, RATE))], ids=["noise", "silence"])
def test_no_source(samples):
    scene = ss.decompose(ss.Recording(samples, RATE), LINE)
    assert scene.sources == () and scene.signals().shape == (0, RATE)


@pytest.mark.parametrize("scale", [1e-7, 3e4])
def test_scale_and_offset_change_nothing(paper, paper_scene, scale):
    scene = ss.decompose(ss.Recording(scale * (paper[0].samples + 2), RATE), LINE, PAPER_REGION)
    assert len(scene.sources) == 2
    assert nearest(scene, [s.place for s in paper_scene.sources])[1].max() < 1e-4
    assert ss.solvers.sdr(scene.signals() / scale, paper_scene.signals()) > 40


def test_a_default_region_says_what_a_line_cannot_tell(paper):
    scene = ss.decompose(paper[0], LINE)
    assert nearest(scene, TALKERS)[1].max() < 1e-3
    assert "mirror" in scene.notes[0] and not scene.warnings


def test_a_small_array_gives_directions():
    mics = 0.03 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    (source,) = ss.decompose(
        free_field(speech(2)[:1], [[-3, 3, 1.5]], mics, RATE, 20), mics
    ).sources
    assert (source.azimuth, source.elevation) == pytest.approx((135, 19.5), abs=1.5)


def test_two_loudspeakers_with_one_signal_are_two_sources():
    places = [[-0.5, 0.1, 1], [0.5, -0.2, 1.2]]
    scene = ss.decompose(free_field(noise(1).repeat(2, 0), places, SPIRAL, RATE, 20), SPIRAL, BOX)
    assert len(scene.sources) == 2 and nearest(scene, places)[1].max() < 0.01


def test_an_echo_is_listed_under_its_source():
    wall = ss.Propagation(room=ss.Room([[0, 1, 0, -2.2, 0.7]]))
    recording = free_field(speech(2)[:1], [[0.4, -1.2, 0]], LINE, RATE, 25, propagation=wall)
    (source,) = ss.decompose(recording, LINE, PAPER_REGION).sources
    np.testing.assert_allclose(source.echoes[0].place, [0.4, -3.2, 0], atol=0.03)
    assert 0.004 < source.echoes[0].delay < 0.007


def test_a_known_room_leaves_no_ghosts():
    room = ss.Room.shoebox((6, 6, 3), 0.7, corner=(-2.8, -4.5, -1.2))
    recording = free_field(
        speech(2), TALKERS, LINE, RATE, 20, propagation=ss.Propagation(room=room)
    )
    scene = ss.decompose(recording, LINE, PAPER_REGION, room=room)
    assert len(scene.sources) == 2 and nearest(scene, TALKERS)[1].max() < 0.01
    with pytest.raises(ss.InputError, match="outside the room"):
        ss.decompose(recording, LINE, "x=-5:5,y=-3:-1", room=room)


def test_a_known_room_s_late_images_are_no_patch():
    room = ss.Room.shoebox((6, 6, 3), 0.7, corner=(-2.8, -4.5, -1.2))
    places = np.array([[1.388, -2.895, 0], [-0.516, -1.757, 0], [0.732, -2.147, 0]])
    signals = np.vstack([speech(2), speech(2, start=3)[:1]])
    recording = free_field(signals, places, LINE, RATE, 20, 0, ss.Propagation(room=room))
    scene = ss.decompose(recording, LINE, PAPER_REGION, room=room)
    assert len(scene.sources) == 3 and nearest(scene, places)[1].max() < 0.01


def test_a_dipole_s_axis():
    axis, place = np.array([2, -1, 2]) / 3, np.array([0.2, 0.1, 1.0])
    recording = free_field(
        noise(1) * [[1], [-1]], [place + 1e-3 * axis, place - 1e-3 * axis], SPIRAL, RATE, 30
    )
    (source,) = ss.decompose(recording, SPIRAL, BOX, multipoles=1).sources
    assert abs(source.dipole_axis @ axis) > np.cos(np.radians(3))


def test_flow_and_temperature():
    medium, place = ss.Propagation(355.0, (0.15, 0, 0)), [[0.2, 0.1, 1.0]]
    recording = free_field(noise(1), place, SPIRAL, RATE, 20, propagation=medium)
    assert (
        nearest(ss.decompose(recording, SPIRAL, BOX, temperature=40.5, mach=(0.15, 0, 0)), place)[1]
        < 3e-3
    )
    assert nearest(ss.decompose(recording, SPIRAL, BOX), place)[1] > 0.1


def test_noisy_and_insensitive_microphones():
    place, rng = [[0.2, 0.1, 1.0]], np.random.default_rng(0)
    gains = 10 ** rng.uniform(-0.15, 0.15, (40, 1))
    samples = gains * free_field(noise(1), place, SPIRAL, RATE, 20).samples
    samples[7] += 4 * noise(1, seed=5)[0]
    scene = ss.decompose(ss.Recording(samples, RATE), SPIRAL, BOX)
    assert len(scene.sources) == 1 and scene.ambient.noise.sum(axis=0).argmax() == 7
    assert np.corrcoef(np.delete(scene.gains, 7), np.delete(gains, 7))[0, 1] > 0.95


def test_one_bin_of_cross_spectra_and_its_conjugate():
    places = np.array([[0.3, 0.2, 0.8], [-0.4, 0, 1.1]])
    atoms = ss.Propagation().transfer(places, SPIRAL, np.array([3000.0]))[0]
    csm = (atoms * [4e-4, 1e-4]) @ atoms.conj().T + 1e-6 * np.eye(40)
    scene = ss.decompose(ss.CrossSpectra(csm, 3000), SPIRAL, BOX)
    assert [source.level_db for source in scene.sources] == pytest.approx([60, 54], abs=0.1)
    flipped = ss.decompose(ss.CrossSpectra(csm.conj(), 3000), SPIRAL, BOX)
    assert "opposite Fourier sign" in flipped.warnings[0] and not scene.warnings
    np.testing.assert_allclose(flipped.positions, places, atol=1e-3)
    with pytest.raises(ss.InputError, match="no samples"):
        scene.signals()


def test_a_brief_source_in_a_long_recording():
    mics, signals = LINE[::2], np.tile(speech(10), 4)
    signals[1, : 25 * RATE] = signals[1, 27 * RATE :] = 0
    scene = ss.decompose(free_field(signals, TALKERS, mics, RATE, 20), mics, PAPER_REGION)
    assert len(scene.sources) == 2 and nearest(scene, TALKERS)[1].max() < 5e-3


@pytest.mark.parametrize("solver", ["paper", "g-sbl", "g-focuss", "m-sbl", "m-focuss"])
def test_the_grid_methods_find_the_paper_s_points(solver):
    recording = free_field(speech(1.5), ss.simulate.PAPER_TALKERS, LINE, RATE, 20)
    scene = ss.decompose(recording, LINE, PAPER_REGION, solver=solver, band=(400, 1200))
    assert nearest(scene, ss.simulate.PAPER_TALKERS)[1].max() < 1e-9
    assert scene.grid_power.shape == (646,) and len(scene.sources) == 2


def test_a_measured_dictionary_finds_what_the_free_field_cannot():
    responses = np.random.default_rng(0).standard_normal((5, 8, 24))
    images = ss.simulate.play_through(noise(2), responses[[1, 4]] * [[[2]], [[1]]])
    solver = ss.GridSolver(dictionary=np.fft.rfft(responses, 512).T, plane_waves=10)
    scene = ss.decompose(
        ss.Recording(images.sum(axis=0), RATE), LINE[:8], "x=0:4:1,y=-1", solver=solver
    )
    assert [source.position[0] for source in scene.sources] == [1, 4]
    assert ss.solvers.sdr(scene.signals(), images[:, 0]) > 15
