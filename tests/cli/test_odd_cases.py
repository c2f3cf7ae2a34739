"""What the commands keep and say when a run goes wrong."""

from pathlib import Path
from subprocess import DEVNULL, PIPE

import numpy as np
import pytest
import soundfile
from scenes import RATE

from sonosift.io.ledger import is_result

pytestmark = pytest.mark.usefixtures("small")


@pytest.mark.parametrize("appear", [Path.touch, Path.mkdir])
def test_a_capture_is_saved_if_a_file_comes_in_its_way(run, monkeypatch, appear):
    samples = soundfile.read("take.wav", dtype="float32")[0]

    def blocks(*_):
        yield samples.T
        appear(Path("live/report.html"))

    Path("live/rescued-1").mkdir(parents=True)
    monkeypatch.setattr("sonosift.io.raw.raw_blocks", blocks)
    message = run("track - --rate 16000 --mics mics.csv --band 300:900 -o live", 2).err
    saved = Path("live/rescued-2")
    assert "report.html" in message and str(saved) in message
    assert soundfile.info(saved / "track-1.wav").frames == RATE and is_result(saved / "tracks.csv")
    assert {path.name for path in Path("live").iterdir()} == {
        "report.html",
        "rescued-1",
        saved.name,
    }


@pytest.mark.parametrize(
    ("command", "faulty", "excludes"),
    [
        ("enhance", 2, False),
        ("rtf estimate", 2, False),
        ("decompose --mics mics.csv", 2, True),
        ("decompose --mics mics.csv", slice(None), False),
    ],
)
def test_exclusion_is_suggested_only_where_it_helps(run, command, faulty, excludes):
    samples = soundfile.read("take.wav")[0]
    samples[100, faulty] = np.nan
    soundfile.write("nan.wav", samples, RATE, "FLOAT")
    message = run(f"{command} nan.wav -o out", 2).err
    assert "NaN" in message and " 3" in message and ("--exclude" in message) == excludes


def test_a_home_that_cannot_be_written_to_is_not_reported(spawn, monkeypatch):
    for name in ("MPLCONFIGDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    line = "-m sonosift rtf estimate take.wav -o rtf.npz"
    home = {"HOME": Path("mics.csv/home").absolute()}
    process = spawn(*line.split(), env=home, stdout=DEVNULL, stderr=PIPE)
    assert b"matplotlib" not in process.communicate()[1].lower() and process.returncode == 0
