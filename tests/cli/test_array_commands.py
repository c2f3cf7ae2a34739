"""Each kind of array through the commands and the stored scene."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from bodies import EARS, globe, played, sn3d, sphere_responses, talkers, write_sofa
from scenes import RATE

import sonosift as ss
from sonosift.acoustics.geometry import unit_vectors
from sonosift.cli import main

BALL, DIRECTION = globe(6, 0.05), unit_vectors([70], [10])
KINDS = {
    "sphere": {"mics": "mics.csv", "rigid-sphere": "yes"},
    "ambix": {"mics": "ambix"},
    "measured": {"steering": "ball.npz"},
}


@pytest.fixture(scope="module")
def responses():
    return sphere_responses(BALL, globe(150))


@pytest.fixture
def files(tmp_path, monkeypatch, responses):
    monkeypatch.chdir(tmp_path)
    on_ball = played(sphere_responses(BALL, DIRECTION), talkers(1, 1.5))[0]
    takes = {"sphere": on_ball, "measured": on_ball, "ambix": sn3d(DIRECTION) * talkers(1, 1.5)}
    for name, samples in takes.items():
        soundfile.write(f"{name}.wav", ss.simulate.with_noise(samples, 30).T, RATE, "FLOAT")
    np.savetxt("mics.csv", BALL, delimiter=",")
    np.savez("ball.npz", ir=responses, rate=RATE, positions=2 * globe(150))


def run(line):
    return main(line.split())


def azimuths(folder):
    return [s["azimuth"] for s in json.loads(Path(folder, "sources.json").read_text())["sources"]]


@pytest.mark.parametrize("kind", KINDS)
def test_every_command_takes_the_kind(files, kind, capsys):
    options = " ".join(f"--{name} {v}".removesuffix(" yes") for name, v in KINDS[kind].items())
    assert run(f"decompose {kind}.wav {options} --exclude 5 -o out") == 0
    assert azimuths("out") == pytest.approx([70], abs=1)
    scene = ss.load_scene("out")
    again = ss.decompose(ss.read_recording(f"{kind}.wav"), **scene.settings)
    assert type(scene.steering) is type(again.steering)
    np.testing.assert_allclose(
        scene.transfer(scene.frequencies), again.transfer(scene.frequencies), atol=1e-5
    )
    assert run(f"inspect {kind}.wav {options} -o array.png") == 0
    assert run(f"track {kind}.wav {options} -o tracks") == 0
    assert len(list(Path("tracks").glob("track-*.wav"))) == 1
    Path("runs.csv").write_text(
        f"name,recording,{','.join(KINDS[kind])}\none,{kind}.wav,{','.join(KINDS[kind].values())}\n"
    )
    assert run("batch runs.csv --jobs 1 -o runs") == 0
    assert azimuths("runs/one") == pytest.approx([70], abs=1)
    assert "warning" not in capsys.readouterr().err


def test_a_lower_order_is_chosen_by_its_channels(files):
    assert run("decompose ambix.wav --mics ambix --channels 1-4 --no-audio -o out") == 0
    assert azimuths("out") == pytest.approx([70], abs=1) and len(ss.load_scene("out").mics) == 4


def test_a_folder_of_responses_takes_a_table_of_positions(files, responses, capsys):
    Path("places").mkdir()
    for number, response in enumerate(responses):
        soundfile.write(f"places/{number}.wav", response.T, RATE, "FLOAT")
    np.savetxt("places.csv", 2000 * globe(150), delimiter=",")
    line = "decompose measured.wav --steering places --no-audio -o out"
    assert run(line) == 2 and "--steering-positions" in capsys.readouterr().err
    assert run(f"{line} --steering-positions places.csv --units mm") == 0
    assert azimuths("out") == pytest.approx([70], abs=1)


def test_predict_listens(files, capsys):
    write_sofa("head.sofa", sphere_responses(EARS, globe(100)), globe(100))
    write_sofa("swapped.sofa", sphere_responses(EARS[::-1], globe(100)), globe(100))
    assert run("decompose ambix.wav --mics ambix --no-audio -o out") == 0
    capsys.readouterr()
    for heading, louder in (0, 0), (150, 1):
        assert run(f"predict out --binaural head.sofa --heading {heading} -o ears.wav") == 0
        assert np.diff(soundfile.read("ears.wav")[0], axis=0).var(axis=0).argmax() == louder
    assert not capsys.readouterr().err
    assert run("predict out --binaural swapped.sofa -o ears.wav") == 0
    assert "left and right are swapped" in capsys.readouterr().err
    assert run("predict out --ambisonics 3 --at 0,0,0.1 --heading -20,5 -o third.wav") == 0
    assert soundfile.read("third.wav")[0].shape == (1.5 * RATE, 16)
    assert run("predict out --binaural head.sofa -o head.sofa") == 2
    assert run("predict out --at 0,0,0 --heading 10 -o none.wav") == 2
    assert run("predict out -o none.wav") == 2 and not Path("none.wav").exists()
