"""When each source sounds, and the audio of people who take turns."""

import json
from dataclasses import replace

import numpy as np
import pytest
import soxr
from scenes import LINE, RATE, TALKERS, VOICES, nearest, noise

import sonosift as ss
from sonosift.dsp import speech
from sonosift.dsp.activity import covered
from sonosift.dsp.quality import si_sdr
from sonosift.field.separating.activity import with_activity
from sonosift.field.separating.classes import on_spread_mics
from sonosift.field.separating.separator import separated_blocks
from sonosift.io.rttm import write_rttm
from sonosift.report.scene_folder import Extras, claim_scene_folder, write_scene

SECONDS = 14
BOARD = 0.035 * np.array([[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]])
SEATS = np.array([[1.2, 0.2, 0.4], [-0.3, 1.3, 0.4], [-0.9, -0.9, 0.3], [0.8, -1.1, 0.3]])
TURNS = [[(0.3, 3), (9, 11)], [(2.6, 6)], [(6.2, 9.3), (12, 14)]]
TIMES = np.arange(SECONDS * RATE) / RATE


def gated(signals, turns):
    return signals * [covered(np.array(own), TIMES[: signals.shape[1]]) for own in turns]


def by_seat(scene, seats):
    directions = scene.positions / np.linalg.norm(scene.positions, axis=1, keepdims=True)
    return (seats @ directions.T).argmax(axis=1)


def wrong_seconds(source, turns):
    """Beyond a collar of 0.25 s."""
    times, turns = TIMES[::160], np.array(turns, float)
    scored = abs(times[:, None] - turns.ravel()).min(axis=1) > 0.25
    return np.sum(scored & (covered(source.activity, times) != covered(turns, times))) / 100


@pytest.fixture(scope="module")
def responses():
    return ss.simulate.room_responses((6, 5, 2.8), 0.35, SEATS, BOARD, RATE, (-2.9, -2.4, -0.8))


@pytest.fixture(scope="module")
def meeting(responses):
    voices = np.array([VOICES[0, : len(TIMES)], VOICES[1, : len(TIMES)], VOICES[1, -len(TIMES) :]])
    images = 0.01 * ss.simulate.play_through(gated(voices, TURNS), responses[:3])
    recording = ss.Recording(ss.simulate.with_noise(images.sum(axis=0), 30), RATE)
    scene = ss.decompose(recording, BOARD, "directions")
    return replace(
        scene, sources=tuple(scene.sources[k] for k in by_seat(scene, SEATS[:3]))
    ), images


def heard_as(scene, samples, rate=RATE):
    """The same sources in other samples."""
    recording = ss.Recording(samples, rate)
    return with_activity(replace(scene, measurement=scene.measurement.of(recording)))


def gain(signals, images, mixture):
    return np.mean(si_sdr(signals, images) - si_sdr(mixture, images))


def test_turns_and_audio_on_a_small_array(meeting):
    scene, images = meeting
    assert sum(map(wrong_seconds, scene.sources, TURNS)) < 0.5
    parts, mixture = np.hstack(list(separated_blocks(scene, 2))), scene.recording.samples[2]
    np.testing.assert_allclose(parts.sum(axis=0), mixture, atol=1e-6)
    assert gain(parts[:-1], images[:, 2], mixture) > 18


def test_more_talkers_than_microphones(meeting):
    pair = with_activity(on_spread_mics(meeting[0], 2))
    assert gain(pair.signals(), meeting[1][:, 0], pair.recording.samples[0]) > 12


def test_blocks_in_which_a_talker_is_silent(meeting, monkeypatch):
    monkeypatch.setattr(speech, "ROUND", 5.0)
    scene, images = with_activity(meeting[0]), meeting[1]
    assert sum(map(wrong_seconds, scene.sources, TURNS)) < 1
    assert gain(scene.signals(), images[:, 0], scene.recording.samples[0]) > 16


def test_another_rate_and_scale_and_a_mute(meeting):
    scene, images = meeting
    samples = 1e4 * soxr.resample(scene.recording.samples.T, RATE, 44100).T
    samples -= samples.mean(axis=1, keepdims=True)
    samples[:, round(11.5 * 44100) : 12 * 44100] = 0
    louder = tuple(replace(source, spectrum=1e8 * source.spectrum) for source in scene.sources)
    ambient = replace(scene.ambient, diffuse=1e8 * scene.ambient.diffuse)
    scene = heard_as(replace(scene, sources=louder, ambient=ambient), samples, 44100)
    assert sum(map(wrong_seconds, scene.sources, TURNS)) < 0.5
    signals = soxr.resample(scene.signals().T, 44100, RATE).T
    assert gain(signals, images[:, 0], images[:, 0].sum(axis=0)) > 17


@pytest.mark.parametrize("tonal", [False, True])
def test_a_machine_sounds_on_under_the_talk(meeting, responses, tonal):
    scene, _ = meeting
    signal = np.sin(2 * np.pi * 1130 * TIMES)[None] if tonal else noise(1, SECONDS)
    image = ss.simulate.play_through(signal, responses[3:])[0]
    image *= 0.15 * scene.recording.samples.std() / image.std()
    power = abs(scene.measurement.of(ss.Recording(image, RATE)).csm[:, 0, 0])
    machine = ss.Source(SEATS[3] / np.linalg.norm(SEATS[3]), np.ones(2), power / 2, True)
    scene = replace(scene, sources=(*scene.sources, machine))
    scene = heard_as(scene, scene.recording.samples + image)
    assert scene.sources[3].activity.tolist() == [[0, SECONDS]]
    assert sum(map(wrong_seconds, scene.sources, TURNS)) < 1


def test_steady_machines_in_a_room_on_many_microphones():
    mics, signals = ss.simulate.spiral_array(12, 0.5), noise(2, 2)
    responses = ss.simulate.room_responses((6, 5, 2.8), 0.3, SEATS[:2], mics, RATE, (-3, -2, -0.8))
    images = ss.simulate.play_through(signals, responses)
    recording = ss.Recording(ss.simulate.with_noise(images.sum(axis=0), 30), RATE)
    scene = ss.decompose(recording, mics, "x=-2:2,y=-2:2,z=0.1:1", sources=2)
    assert [source.activity.tolist() for source in scene.sources] == [[[0, 2]]] * 2
    assert gain(scene.signals()[by_seat(scene, SEATS[:2])], images[:, 0], recording.samples[0]) > 2


def test_a_faint_source_stops_and_starts_beside_a_loud_one():
    turns = [[(0, 4)], [(0.5, 1.2), (1.5, 2), (3, 3.5)]]
    signals = gated(noise(2, 4), turns) * [[1], [0.2]]
    scene = ss.decompose(ss.simulate.free_field(signals, TALKERS, LINE, RATE, 30), LINE)
    loud, faint = (scene.sources[k] for k in nearest(scene, TALKERS)[0])
    assert loud.activity.tolist() == [[0, 4]]
    np.testing.assert_allclose(faint.activity, [[0.5, 2], [3, 3.5]], atol=0.1)


def test_every_output_tells_the_same_times(meeting, tmp_path):
    scene, extras = meeting[0], Extras(no_audio=True)
    write_scene(scene, claim_scene_folder(tmp_path, extras), extras, "my take.wav")
    listed = json.loads((tmp_path / "sources.json").read_text())["sources"]
    rows = [line.split() for line in (tmp_path / "activity.rttm").read_text().splitlines()]
    assert {(*row[:3], len(row)) for row in rows} == {("SPEAKER", "my_take", "1", 10)}
    for n, (source, stored) in enumerate(
        zip(scene.sources, ss.load_scene(tmp_path).sources, strict=True)
    ):
        own = np.array([row[3:5] for row in rows if row[7] == f"source-{n + 1}"], float)
        for intervals in own.cumsum(axis=1), listed[n]["activity"], stored.activity:
            np.testing.assert_allclose(intervals, source.activity, atol=1e-5)
    assert (tmp_path / "report.html").read_text().count('"turns":') == 3


def test_rttm_lines(tmp_path):
    write_rttm(
        tmp_path / "a.rttm", "", {"b": np.array([[2, 2.00005]]), "a": np.array([[0.1, 3600]])}
    )
    assert (tmp_path / "a.rttm").read_text() == (
        "SPEAKER recording 1 0.100 3599.900 <NA> <NA> a <NA> <NA>\n"
        "SPEAKER recording 1 2.000 0.00005 <NA> <NA> b <NA> <NA>\n"
    )


def test_a_scene_without_activity_is_still_separated(meeting):
    scene = meeting[0]
    bare = replace(scene, sources=tuple(replace(s, activity=None) for s in scene.sources))
    np.testing.assert_allclose(bare.signals(), with_activity(scene).signals(), atol=1e-6)
