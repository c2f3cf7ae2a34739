"""What an earlier release stored must open whole. `tests/stored` holds a file of each version."""

import json
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import soundfile
from scenes import RATE, noise

import sonosift as ss

STORED = Path(__file__).parents[1] / "stored"


def test_a_scene_of_version_1():
    scene = ss.load_scene(STORED / "scene-1.h5")
    np.testing.assert_allclose(scene.sources[0].position, [0.2, -0.5, 0], atol=0.01)
    assert scene.propagation.room.order == 1 and scene.signals().shape == (1, 2000)


def test_the_settings_of_version_1_repeat_its_run():
    scene = ss.load_scene(STORED / "scene-1.h5")
    again = ss.decompose(scene.recording, **scene.settings)
    np.testing.assert_allclose(again.positions, scene.positions, atol=2e-3)
    assert again.propagation == scene.propagation


def test_version_1_with_a_dead_channel_and_a_standing_limit(tmp_path):
    limit = "a plane of microphones cannot tell a source from its mirror image on the other side"
    dead = "channel 3: dead (over 40 dB below the others), left out"
    (path := tmp_path / "scene.h5").write_bytes((STORED / "scene-1.h5").read_bytes())
    with h5py.File(path, "r+") as file:
        file["scene/warnings"].attrs.update({"0": json.dumps(dead), "1": json.dumps(limit)})
        file["scene/channels"][2:] += 1
    scene = ss.load_scene(path)
    assert (scene.warnings, scene.notes) == ((dead,), (limit,))
    original = ss.Recording(np.insert(scene.recording.samples, 2, 0, 0), scene.recording.rate)
    ss.save_scene(scene, path)
    again = ss.decompose(original, **ss.load_scene(path).settings)
    np.testing.assert_allclose(again.positions, scene.positions, atol=2e-3)


def test_a_model_of_version_1():
    model = ss.load_model(STORED / "model-1.h5")
    assert (model.rate, model.reference, model.delay, model.relative_ir.shape) == (
        RATE,
        0,
        4,
        (4, 2, 16),
    )
    wave = noise(1)[0]
    estimate = ss.rtf.estimate(ss.Recording([wave, np.roll(wave, 2)], RATE), model)
    assert estimate.relative_ir[1].argmax() == 6 and estimate.position[0] == pytest.approx(
        2, abs=0.1
    )


def test_a_scene_comes_back_the_same(tmp_path, paper_scene):
    ss.save_scene(paper_scene, tmp_path)
    loaded = ss.load_scene(tmp_path)
    assert (loaded.region, loaded.settings) == (paper_scene.region, paper_scene.settings)
    np.testing.assert_array_equal(loaded.signals(), paper_scene.signals())
    np.testing.assert_array_equal(loaded.csm, paper_scene.csm)


@pytest.mark.parametrize(
    ("name", "load"), [("scene-1.h5", ss.load_scene), ("model-1.h5", ss.load_model)]
)
def test_newer_and_damaged_files(tmp_path, name, load):
    content = (STORED / name).read_bytes()
    (path := tmp_path / name).write_bytes(content)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(ss.InputError, match="upgrade"):
        load(path)
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(ss.InputError, match="damaged"):
        load(path)


@pytest.mark.parametrize("target", ["take{}.wav", "recorder{}/take.wav"])
def test_a_scene_made_from_links_keeps_its_channel_order(tmp_path, paper, paper_scene, target):
    samples = paper[0].samples[:, :400].astype("f4")
    (links := tmp_path / "links").mkdir()
    for channel, number in enumerate(np.random.default_rng(0).permutation(len(samples))):
        (file := tmp_path / "raw" / target.format(number)).parent.mkdir(exist_ok=True, parents=True)
        soundfile.write(file, samples[channel], RATE, "FLOAT")
        (links / f"CH{channel + 1}.wav").symlink_to(file)
    measurement = replace(paper_scene.measurement, recording=ss.read_recording(links))
    ss.save_scene(replace(paper_scene, measurement=measurement), tmp_path)

    def reloaded(place=None):
        return ss.load_scene(tmp_path, place).recording.samples

    for place in None, links, sorted(links.iterdir()):
        np.testing.assert_array_equal(reloaded(place), samples)
    moved = (tmp_path / "raw").rename(tmp_path / "moved")
    files = sorted(moved.rglob("*.wav"))
    for place in moved, files:
        np.testing.assert_array_equal(reloaded(place), samples)
    soundfile.write(files[3], samples[0] / 2, RATE, "FLOAT")
    with pytest.raises(ss.InputError, match="has changed"):
        reloaded(files)


def test_a_scene_of_version_2():
    scene = ss.load_scene(STORED / "scene-2.h5")
    (source,) = scene.sources
    np.testing.assert_allclose(np.abs(source.position), [0.2, 0.1, 0.6], atol=0.01)
    assert source.level_db == pytest.approx(96.4, abs=0.7) and source.activity.tolist() == [
        [0, 0.1]
    ]
    assert np.all(source.random_error < source.standard_error) and "mirror" in scene.notes[0]
    assert scene.propagation.room.order == 1 and scene.settings["band"] == [500, 4000]
    assert scene.calibrated and scene.signals().shape == (1, 1600)
