import csv
import errno
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scenes import LINE, RATE, TALKERS, error_db, speech

import sonosift as ss

DECOMPOSE = "decompose take.wav --mics mics.csv --region x=-1.8:1.8,y=-3:-0.2 -o out"


def snapshot(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_decompose_predict_reproduce(take, run, paper):
    printed = run(
        f"{DECOMPOSE} --reference 3 --sector right:x=0:1.8 --dry --delay-and-sum --band-maps"
    )
    assert "1.020" in printed.out and not printed.err
    record = json.loads(Path("out/sources.json").read_text())
    assert record["sectors"]["right"]["level_db"] == pytest.approx(74, abs=0.4)
    parts = [soundfile.read(f"out/{name}.wav")[0] for name in ("source-1", "source-2", "ambient")]
    np.testing.assert_allclose(sum(parts), paper[0].samples[2], atol=1e-5)
    assert {"map.png", "map-1000Hz.png", "direct-2.wav", "report.html", "sources.csv"} < {
        *snapshot("out")
    }
    assert Path("out/scene.h5").stat().st_size < 0.1 * Path("take.wav").stat().st_size

    Path("take.wav").rename("moved.wav")
    assert "--recording" in run("predict out --at 0,1,0 -o v.wav", 2).err
    run("predict out --at 0,1,0 -o v.wav --picture 1000 --recording moved.wav")
    truth = ss.simulate.source_images(speech(2), TALKERS, [[0, 1, 0]], RATE).sum(axis=0)
    assert error_db(soundfile.read("v.wav")[0][None], truth) < -30 and Path("v.png").exists()
    Path("moved.wav").rename("take.wav")
    assert "latency" in run("reproduce out --speakers mics.csv --zone x=0:0.3,y=1:1.3 -o f.wav").out
    assert (soundfile.info("f.wav").channels, soundfile.info("f.wav").frames) == (32, 2 * RATE)
    assert "is an input" in run("predict out --at 0,1,0 -o take.wav", 2).err
    soundfile.write("take.wav", paper[0].samples.T / 2, RATE)
    assert "has changed" in run("predict out --at 0,1,0 -o v.wav", 2).err


def test_a_second_run_replaces_only_its_own_and_a_failed_one_nothing(take, run, monkeypatch):
    run(DECOMPOSE)
    Path("out/source-9.wav").write_text("mine")
    run(f"{DECOMPOSE} --sources 1")
    before = snapshot("out")
    assert "source-2.wav" not in before and before["source-9.wav"] == b"mine"

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("sonosift.report.scene_folder.save_scene", full)
    assert "No space" in run(f"{DECOMPOSE} --sources 2", 2).err
    assert snapshot("out") == before


def test_units_channels_and_time(take, run):
    np.savetxt("half.txt", 1000 * LINE[::2])
    odd = ",".join(map(str, range(1, 32, 2)))
    line = f"decompose take.wav --mics half.txt --channels {odd} -o out"
    assert "--units mm" in run(line, 2).err and not Path("out").exists()
    assert "half.txt has 16 positions" in run("decompose take.wav --mics half.txt -o out", 2).err
    run(f"{line} --units mm --time 0.5:1.5")
    record = json.loads(Path("out/sources.json").read_text())
    assert record["channels"][:2] == [1, 3] and soundfile.info("out/source-2.wav").frames == RATE


def test_cross_spectra_give_no_audio(take, run, paper_scene):
    np.savez(
        "csm.npz",
        csm=paper_scene.csm[40:200],
        frequencies=paper_scene.frequencies[40:200],
        mics=LINE,
    )
    run("decompose csm.npz -o out")
    assert [s["audio"] for s in json.loads(Path("out/sources.json").read_text())["sources"]] == [
        None
    ] * 2


def test_inspect(take, run, paper):
    assert "All is well" in run("inspect take.wav --mics mics.csv").out
    soundfile.write("take.wav", paper[0].samples.T * (np.arange(32) != 4), RATE, "FLOAT")
    printed = run("inspect take.wav --mics mics.csv -o array.png")
    assert (
        "channel 5: dead" in printed.err
        and "left out" in printed.out
        and Path("array.png").exists()
    )


def test_track_from_a_pipe_equals_track_from_a_file(take, run, paper, monkeypatch):
    run("track take.wav --mics mics.csv -o file")
    raw = (paper[0].samples.T * 2**31 / 4).astype("<i4").tobytes()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(raw)))
    run("track - --rate 16000 --format s32 --mics mics.csv -o pipe")
    file, pipe = (
        np.loadtxt(f"{name}/tracks.csv", delimiter=",", skiprows=1) for name in ("file", "pipe")
    )
    np.testing.assert_allclose(pipe + np.eye(6)[5] * 12.04, file, atol=0.03)
    assert soundfile.info("pipe/track-2.wav").frames == 2 * RATE
    turns = np.loadtxt("file/activity.rttm", str, ndmin=2)
    assert set(turns[:, 1]) == {"take"} and set(turns[:, 7]) == {"track-1", "track-2"}
    assert 3 < turns[:, 4].astype(float).sum() <= 4


def test_bad_samples_end_a_capture_and_lose_nothing_before_them(take, run, paper, monkeypatch):
    samples = np.pad(paper[0].samples, ((0, 0), (0, RATE)), constant_values=np.nan)
    monkeypatch.setattr(
        "sys.stdin", io.TextIOWrapper(io.BytesIO(samples.T.astype("<f4").tobytes()))
    )
    error = run("track - --rate 16000 --mics mics.csv -o pipe", 2).err
    assert "non-finite" in error and "was written" in error
    audio = soundfile.read("pipe/track-2.wav")[0]
    assert len(audio) == 1.8 * RATE and np.isfinite(audio).all() and audio.any()


def test_the_demo(tmp_path, run):
    printed = run(f"demo -o {tmp_path}").out
    before, after = (float(part.split()[-2]) for part in printed.split(" in ")[-3:-1])
    assert after > before + 5 and len(ss.load_scene(tmp_path).sources) == 2


@pytest.mark.parametrize("name", ["group-sbl-images", "group-sbl-field", "reproduction"])
def test_experiments_show_the_paper_s_order(tmp_path, run, name):
    run(f"experiment {name} --quick -o {tmp_path}")
    (table,) = tmp_path.glob("*.csv")
    rows = list(csv.reader(table.read_text().splitlines()))[1:]
    if name == "group-sbl-images":
        scores = {row[1]: float(row[2]) for row in rows if row[0] == "4"}
        assert scores["G-SBL"] > 2 * scores["M-SBL"] and scores["G-FOCUSS"] > 2 * scores["M-FOCUSS"]
    else:  # the conventional method's column, then the paper's
        values = np.array(rows, float)
        assert values[:, 1 + (name != "reproduction")].mean() > values[:, 3].mean()


def test_importing_loads_nothing_heavy():
    code = "import sys, sonosift.cli; print({'numpy', 'matplotlib', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
