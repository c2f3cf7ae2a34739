"""Microphones far apart, whose positions do not hold to the wavelength."""

import numpy as np
import pytest
from scenes import nearest, noise
from seats import turns
from spread import (
    AROUND,
    BIRD,
    MEADOW,
    PLACES,
    RATE,
    SEATS,
    SHOOTER,
    hiss,
    indoors,
    outdoors,
    shot_and_calls,
    surveyed,
)

import sonosift as ss
from sonosift.dsp.quality import si_sdr
from sonosift.field.locating_by import is_spread
from sonosift.field.separating import one_by_one

ON_MAP = np.array([431000, 5612000, 0])
ROUGH = surveyed(MEADOW, 0.12, axes=(1, 1, 0))


@pytest.fixture(scope="module")
def meadow():
    recording, images = outdoors()
    return ss.decompose(recording, np.asarray(ROUGH) + ON_MAP), images


def test_a_shot_and_a_bird_are_placed_on_a_map_within_their_error_bars(meadow):
    scene, _ = meadow
    assert scene.by_delays
    assert len(scene.sources) == 2
    for source, place, clip in zip(scene.sources, PLACES + ON_MAP, shot_and_calls(), strict=True):
        assert np.all(np.abs(source.position - place) <= 3 * source.standard_error)
        assert np.all((source.standard_error[:2] > 0.04) & (source.standard_error[:2] < 0.5))
        assert source.level_db == pytest.approx(20 * np.log10(clip.std() / 2e-5), abs=1)


def test_each_is_timed_and_separated_though_the_delays_outlast_it(meadow):
    scene, images = meadow
    calls = np.add([[1.3, 1.45], [2.1, 2.25]], np.linalg.norm(BIRD - MEADOW[0]) / 343)
    np.testing.assert_allclose(scene.sources[1].activity, calls, atol=0.06)
    assert np.all(si_sdr(scene.signals(), images) > 15)


def test_what_needs_phases_is_refused(meadow):
    scene, _ = meadow
    for work in (lambda: scene.predict([ON_MAP]), lambda: scene.plot(delay_and_sum=True)):
        with pytest.raises(ss.InputError, match="fraction of a wavelength"):
            work()
    with pytest.raises(ss.InputError, match="takes no `multipoles`"):
        ss.decompose(scene.recording, ROUGH, multipoles=1, locate_by="delays")
    with pytest.raises(ss.InputError, match="phases, delays"):
        ss.decompose(scene.recording, ROUGH, locate_by="luck")


def test_only_the_delays_show_that_bare_numbers_are_metres():
    assert len(ss.decompose(outdoors()[0], np.asarray(ROUGH)).sources) == 2
    small = ss.simulate.source_images(turns(1), [SHOOTER / 100], MEADOW / 100, RATE)[0]
    with pytest.raises(ss.InputError, match="millimetres or centimetres"):
        ss.decompose(ss.Recording(hiss(small), RATE), MEADOW)


def test_a_region_leaves_out_what_is_beyond_it():
    scene = ss.decompose(outdoors()[0], ROUGH, "x=20:40,y=0:20,z=1")
    assert len(scene.sources) == len(scene.ambient.outside) == 1
    np.testing.assert_allclose(scene.sources[0].position, SHOOTER, atol=0.4)
    assert scene.signals().shape == (1, 3 * RATE)


def test_a_late_echo_from_a_wall_is_no_source():
    clips = shot_and_calls()[[0, 0]] * [[1], [0.7]]
    scene = ss.decompose(outdoors(clips, [SHOOTER, (230, 11, 1)])[0], ROUGH)
    (source,) = scene.sources
    assert source.echoes[0].delay == pytest.approx(0.55, abs=0.2)


def test_rain_on_each_recorder_is_no_source():
    rng, samples = np.random.default_rng(0), hiss(np.zeros((6, 4 * RATE)))
    for row in samples:
        row[rng.integers(len(row), size=12)] += rng.uniform(0.05, 0.5, 12)
    assert not ss.decompose(ss.Recording(samples, RATE), ROUGH).sources


def test_a_late_clock_is_named_and_left_out():
    late = outdoors()[0].advanced([0, 0, -900, 0, 0, 0])
    with pytest.warns(ss.SonosiftWarning, match="channel 3: no delay that fits"):
        scene = ss.decompose(late, ROUGH)
    assert nearest(scene, PLACES)[1].max() < 1.5


def test_positions_of_other_recorders_give_no_place():
    recording, _ = outdoors(shot_and_calls()[:1], [SHOOTER])
    with pytest.warns(ss.SonosiftWarning, match="fit no place"):
        scene = ss.decompose(recording, ROUGH[[5, 2, 0, 1, 3, 4]])
    assert [source.position for source in scene.sources] == [None]


def test_talkers_in_a_room_are_found_in_spite_of_inverted_channels():
    images = indoors(turns(2.5, 2.5), AROUND) * np.array([1, -1, 1, 1, -1, 1, 1])[:, None]
    recording = ss.Recording(hiss(images.sum(axis=0), 3e-4), RATE)
    scene = ss.decompose(recording, surveyed(AROUND, 0.012))
    order, gaps = nearest(scene, SEATS[:2])
    assert len(scene.sources) == 2
    assert gaps.max() < 0.1
    assert "channels 2, 5: inverted polarity" in scene.notes[0]
    assert np.all(si_sdr(scene.signals()[order], images[:, 0]) > 15)


def test_steady_machines_are_found_without_onsets():
    images = ss.simulate.source_images(noise(2, 2) * [[0.05], [0.03]], SEATS[:2], AROUND, RATE)
    scene = ss.decompose(ss.Recording(hiss(images.sum(axis=0)), RATE), surveyed(AROUND, 0.02))
    assert len(scene.sources) == 2
    assert nearest(scene, SEATS[:2])[1].max() < 0.15
    assert all(np.diff(source.activity).sum() > 1.8 for source in scene.sources)


def test_exact_positions_keep_the_phases_and_their_result():
    mics = AROUND / 3
    images = ss.simulate.source_images(turns(1), SEATS[:1] / 3, mics, RATE)
    arguments = ss.Recording(hiss(images[0]), RATE), mics, "x=0.3:1.5,y=0.3:1.3,z=0.3:0.6"
    scene, forced = ss.decompose(*arguments), ss.decompose(*arguments, locate_by="phases")
    assert is_spread(mics, 1)
    assert not scene.by_delays
    np.testing.assert_array_equal(scene.positions, forced.positions)
    assert ss.decompose(*arguments, locate_by="delays").by_delays


def test_cameras_and_long_lines_are_not_spread():
    line = np.outer(0.03 * np.arange(100), [1, 0, 0])
    for mics in (line, ss.simulate.line_array(), ss.simulate.spiral_array(64, 3.0)):
        assert not is_spread(mics, 1)


def test_each_calls_audio_is_whole_across_blocks_and_silent_far_from_it(meadow, monkeypatch):
    scene, images = meadow
    whole = np.hstack(list(one_by_one.blocks_one_by_one(scene, 0)))
    monkeypatch.setattr(one_by_one, "BLOCK_VALUES", 6 * 1777)
    np.testing.assert_array_equal(np.hstack(list(one_by_one.blocks_one_by_one(scene, 0))), whole)
    assert np.all(si_sdr(whole[:2], images) > 10)
    assert not whole[0, 2 * RATE :].any()


def test_a_recorder_out_of_earshot_is_a_note_and_no_doubt():
    samples = outdoors()[0].samples.copy()
    samples[3] = hiss(0 * samples[3], seed=1)
    scene = ss.decompose(ss.Recording(samples, RATE), ROUGH, "x=0:45,y=0:45,z=1")
    assert "channel 4: heard none of the sources" in scene.notes
    assert nearest(scene, PLACES)[1].max() < 0.5


@pytest.mark.parametrize("place", [(-26, 34, 1), (-28, 17, 1)])
def test_a_bang_beyond_a_rough_survey_keeps_its_own_delays(place):
    clip = np.zeros((1, RATE))
    clip[0, 4000:5000] = 20 * noise(1)[0, :1000] * np.exp(-np.arange(1000) / 110)
    recording, _ = outdoors(clip, np.array([place], float))
    (source,) = ss.decompose(recording, surveyed(MEADOW, 0.5, axes=(1, 1, 0))).sources
    delays = np.linalg.norm(MEADOW - place, axis=1) / 343
    np.testing.assert_allclose(source.arrivals.delays, delays - delays[0], atol=2e-4)


def test_latitudes_and_longitudes_are_refused():
    with pytest.raises(ss.InputError, match="latitude and longitude"):
        ss.decompose(outdoors()[0], MEADOW / (111e3, 111e3, 1) + (47.1, 8.2, 0))


def test_phases_across_a_meadow_get_a_warning():
    with pytest.warns(ss.SonosiftWarning, match="takes a region of positions"):
        ss.decompose(outdoors()[0].crop(0, RATE), ROUGH, "directions")
