"""Recordings that come with no positions."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from seats import turns
from spread import RATE, SEATS, TABLE, hiss, indoors, on_own_clocks, outdoors

import sonosift as ss
from sonosift.acoustics.geometry import distances, sphere_directions
from sonosift.dsp.quality import si_sdr
from sonosift.field.delays import windows

PAIR = np.array([(3, 2.5, 0.8), (3.14, 2.5, 0.8)])
STARTS, DRIFTS = np.array([0.3, 0, 0.7]), np.array([0, 5e-5, -4e-5])


def recorded(samples):
    return ss.Recording(hiss(samples, 3e-4), RATE)


def by_start(scene):
    return np.argsort([source.activity[0, 0] for source in scene.sources])


@pytest.fixture(scope="module")
def phones():
    clips = np.pad(turns(3, 3), ((0, 0), (0, RATE)))
    images = np.array([on_own_clocks(image, STARTS, DRIFTS) for image in indoors(clips, TABLE)])
    return ss.decompose(recorded(images.sum(axis=0))), images


@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_talkers_before_a_stereo_pair_are_counted_with_their_delays(count):
    seats = np.array([(1.8, 1.9, 1.3), (4.4, 3.1, 1.2), (3.1, 1.2, 1.3)])
    samples = indoors(turns(2, 2, 2), PAIR, seats)[:count].sum(axis=0)
    scene = ss.decompose(recorded(samples))
    delays = [scene.sources[n].arrivals.delays[1] for n in by_start(scene)]
    np.testing.assert_allclose(
        delays, np.diff(distances(seats[:count], PAIR))[:, 0] / 343, atol=2e-5
    )
    assert all(source.position is None for source in scene.sources)


@pytest.mark.parametrize("reference", [0, 2])
def test_devices_with_their_own_clocks_give_each_voice_at_any_of_them(phones, reference):
    scene, images = phones
    np.testing.assert_allclose(scene.steering.drifts, DRIFTS, atol=3e-6)
    assert np.all(si_sdr(scene.signals(reference)[by_start(scene)], images[:, reference]) > 15)


def test_their_turns_and_delays_are_on_the_first_ones_clock(phones):
    scene, _ = phones
    first, second = (scene.sources[n] for n in by_start(scene))
    assert [first.activity[0, 0], second.activity[0, 0]] == pytest.approx([0.6, 3.6], abs=0.3)
    expected = distances(SEATS[0], TABLE) / 343 + STARTS
    np.testing.assert_allclose(first.arrivals.delays, expected - expected[0], atol=1e-4)


def test_a_scene_without_positions_is_stored_and_repeated(phones, tmp_path):
    scene, _ = phones
    ss.save_scene(scene, tmp_path)
    stored = ss.load_scene(tmp_path)
    np.testing.assert_allclose(stored.signals(), scene.signals(), atol=1e-5)
    assert repr(ss.decompose(scene.recording, **stored.settings)) == repr(scene)


def test_it_refuses_what_takes_positions(phones):
    scene, _ = phones
    for work in (
        lambda: scene.predict([(1, 1, 1)]),
        lambda: scene.rtf(0),
        scene.map,
        scene.plot,
        lambda: ss.track(scene.recording),
        lambda: ss.decompose(scene.recording, region="x=0:1"),
    ):
        with pytest.raises(ss.InputError, match="`mics`"):
            work()


def test_a_count_that_is_given_is_kept(phones):
    assert len(ss.decompose(phones[0].recording, sources=1).sources) == 1


def test_talkers_keep_their_number_from_stretch_to_stretch(monkeypatch):
    monkeypatch.setattr(windows, "STRETCH_VALUES", 6 * RATE)
    scene = ss.decompose(recorded(np.tile(indoors(turns(2, 2), TABLE).sum(axis=0), 2)))
    assert [len(source.activity) for source in scene.sources] == [2, 2]


def test_a_talker_who_shifts_in_their_seat_stays_one():
    places = SEATS[0] + np.array([(0, 0, 0), (0.02, 0.07, 0)])
    clips, mics = turns(3, 3), TABLE + np.array([(-1, 1, 0), (-1, -1.5, 0), (0, 0, 0)])
    assert len(ss.decompose(recorded(indoors(clips, mics, places).sum(axis=0))).sources) == 1


def test_more_channels_than_are_searched_all_get_their_delay():
    mics = PAIR[0] + 0.2 * sphere_directions(9, np.eye(3)[2])
    images = ss.simulate.source_images(turns(1.5), SEATS[:1], mics, RATE)
    (source,) = ss.decompose(recorded(images[0])).sources
    expected = distances(SEATS[0], mics) / 343
    np.testing.assert_allclose(source.arrivals.delays, expected - expected[0], atol=1e-5)


def test_recorders_far_apart_need_no_positions_either():
    recording, images = outdoors()
    assert np.all(si_sdr(ss.decompose(recording).signals(), images) > 10)


def test_diffuse_noise_is_no_source_but_a_fan_is():
    sounds, places = hiss(np.zeros((60, 2 * RATE)), 0.1), 20 * sphere_directions(60, np.eye(3)[2])
    images = ss.simulate.source_images(sounds, places + PAIR[0], PAIR, RATE)
    assert not ss.decompose(recorded(images.sum(axis=0))).sources
    assert len(ss.decompose(recorded(images.sum(axis=0) + 10 * images[7])).sources) == 1


def test_channels_of_different_recordings_are_a_doubt():
    with pytest.warns(ss.SonosiftWarning, match="share no sound"):
        assert not ss.decompose(recorded(0.02 * ss.simulate.voices()[:, : 4 * RATE])).sources


@pytest.mark.parametrize("length", [64, 700, 5000])
@pytest.mark.parametrize("pascals", [0, 1e-3])
def test_silence_of_any_length_has_no_source(length, pascals):
    scene = ss.decompose(ss.Recording(hiss(np.zeros((3, length)), pascals), RATE))
    assert scene.signals().shape == (0, length)


def test_the_commands_write_audio_and_turns_but_no_place(phones, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("take.wav", phones[0].recording.samples.T, RATE, "FLOAT")
    Path("takes.csv").write_text("recording\ntake.wav\n")
    run("batch takes.csv --jobs 1 -o all")
    assert "ppm faster" in run("decompose take.wav -o out").err
    for folder in (Path("out"), Path("all/take")):
        sources = json.loads((folder / "sources.json").read_text())["sources"]
        assert [(s["position"], len(s["delays_s"])) for s in sources] == [(None, 3)] * 2
        assert (folder / "source-2.wav").exists()
        assert "source-2" in (folder / "activity.rttm").read_text()
    Path("points.csv").write_text("1,1,1\n")
    assert "--mics" in run("predict out --at points.csv -o there.wav", 2).err


def test_the_devices_files_may_end_at_different_times(phones, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples = phones[0].recording.samples
    for number, (row, cut) in enumerate(zip(samples, (4000, 9000, 1), strict=True)):
        soundfile.write(f"phone-{number}.wav", row[:-cut], RATE, "FLOAT")
    assert "warning" not in run("decompose phone-0.wav phone-1.wav phone-2.wav -o out").err
    stored = ss.load_scene("out")
    assert stored.signals().shape == (2, samples.shape[1] - 1)
    assert not stored.recording.read(samples.shape[1] - 3000, samples.shape[1])[:2].any()
    with pytest.raises(ss.InputError, match="give the channels of one recording"):
        ss.read_recording(["phone-0.wav", "phone-1.wav"])


def test_phones_that_save_mono_as_stereo_count_once():
    phones = recorded(indoors(0.05 * ss.simulate.voices()[:1, : 3 * RATE], TABLE)[0])
    scene = ss.decompose(phones)
    doubled = ss.decompose(ss.Recording(np.repeat(phones.samples, 2, axis=0), RATE))
    assert len(doubled.sources) == 1 and not doubled.warnings
    np.testing.assert_allclose(doubled.signals(), scene.signals(), atol=1e-6)
