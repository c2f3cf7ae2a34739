"""Tacho channels and tables of a trajectory."""

import numpy as np
import pytest

import sonosift as ss
from sonosift.dsp.smoothing import smoothed
from sonosift.dsp.tacho import turns_of

RATE = 8000
TIMES = np.arange(2 * RATE) / RATE
TURNS = 20 * TIMES + 2.5 * TIMES**2 + 0.4
PULSES = 1.0 * (TURNS % 1 < 0.06)


@pytest.mark.parametrize(
    "channel",
    [
        PULSES,
        5 - 4 * PULSES,
        1.0 * (TURNS % 1 < 0.45),
        PULSES + 0.05 * np.random.default_rng(0).standard_normal(len(TIMES)),
        PULSES * (TURNS.astype(int) != 17),
        np.maximum(PULSES, np.abs(TURNS - 30.5) < 0.02),
    ],
    ids=["plain", "inverted", "square", "noisy", "one missing", "one spurious"],
)
def test_tacho(channel):
    times, turns = turns_of(ss.Recording(channel, RATE))
    assert len(times) >= 48
    assert np.ptp(turns - np.interp(times, TIMES, TURNS)) < 0.005


@pytest.mark.parametrize(
    ("channel", "message"),
    [
        (0 * TIMES, "no pulses"),
        (np.random.default_rng(0).standard_normal(len(TIMES)), "no regular pulses"),
        (PULSES * (TIMES < 1), "pulses only from"),
    ],
)
def test_bad_tacho(channel, message):
    with pytest.raises(ss.InputError, match=message):
        turns_of(ss.Recording(channel, RATE))


def test_smoothing_takes_jitter_and_leaves_a_course():
    times = np.linspace(0, 2, 200)
    course = np.sin(3 * times)
    jitter = 0.01 * np.random.default_rng(0).standard_normal(200)
    assert np.std(smoothed(times, course + jitter) - course) < 0.007
    assert smoothed(times, course) == pytest.approx(course, abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "time,x,y,z\n0,0,1,2\n0.5,2.5,1,2\n",
        "Run 7\n\nZ [cm];Y [cm];X [cm];Time [ms]\n200;100;250,0;500\n\n200;100;0;0\n",
        "0 0 1 2\n0.5 2.5 1 2\n",
        "t (s)\tx\ty\tz\tspeed\n0\t0\t1\t2\t5\n0.5\t2.5\t1\t2\t5\n",
    ],
)
def test_trajectory_tables(text, tmp_path):
    (tmp_path / "path.csv").write_text(text)
    table = ss.read_trajectory(tmp_path / "path.csv")
    assert table.times.tolist() == [0, 0.5] and not table.heard
    assert table.positions == pytest.approx(np.array([[0, 1, 2], [2.5, 1, 2]]))


def test_tracks(tmp_path):
    file, text = (
        tmp_path / "tracks.csv",
        "time,track,x,y,z,level_db\n0.1,1,0,0,7,80\n0.2,1,2,0,7,80\n",
    )
    file.write_text(text)
    assert ss.read_trajectory(file).heard
    file.write_text(text + "0.1,2,3,0,7,70\n0.2,2,5,0,7,70\n0.3,2,7,0,7,70\n")
    assert ss.read_trajectory(file).positions[:, 0] == pytest.approx([0, 2, 4])
    file.write_text(text + "0.1,2,5,0,7,70\n0.2,2,5,0,7,70\n")
    with pytest.raises(ss.InputError, match="2 tracks"):
        ss.read_trajectory(file)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,z\n0,1,2\n1,1,2\n", "which column holds the time"),
        ("time [min],x\n0,1\n1,2\n", "unit of"),
        ("time,x\n0,1\n0,2\n", "each time once"),
    ],
)
def test_bad_trajectory_tables(text, message, tmp_path):
    (tmp_path / "path.csv").write_text(text)
    with pytest.raises(ss.InputError, match=message):
        ss.read_trajectory(tmp_path / "path.csv")
