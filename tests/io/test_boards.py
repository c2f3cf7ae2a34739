"""Presets and ODAS files: arrays whose microphones are some of a recording's channels."""

import csv
import io
import json
import warnings
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scenes import RATE, noise

import sonosift as ss

SQUARE = np.array([[-0.032, 0, 0], [0, -0.032, 0], [0.032, 0, 0], [0, 0.032, 0]])
# Of each board's source: its channels, and some microphones' numbers with x and y in millimetres.
PUBLISHED = {
    "respeaker-4": (6, {1: (-32, 0), 2: (0, -32)}),
    "respeaker-4-hat": (4, {1: (-40.5, 0), 2: (0, 40.5)}),
    "respeaker-6": (8, {1: (-23.2, 40.1), 4: (23.2, -40.1), 5: (46.3, 0)}),
    "respeaker-7": (8, {1: (0, 0), 2: (-16, 27.7), 3: (-32, 0)}),
    "matrix-creator": (8, {1: (20.091, -48.504), 4: (-48.504, 20.091)}),
    "matrix-voice": (8, {1: (0, 0), 2: (-38.133, 3.576), 7: (4.999, -37.972)}),
    "uma-8": (8, {1: (0, 0), 2: (0, 43), 4: (37, -21)}),
    "uma-16": (16, {1: (-21, -63), 4: (-63, -21), 9: (63, 63), 12: (21, 21), 15: (63, -63)}),
    "ami": (8, {1: (100, 0), 5: (-100, 0)}),
    "kinect": (4, {1: (-113, 0), 2: (36, 0), 3: (76, 0), 4: (113, 0)}),
    "azure-kinect": (7, {1: (0, 0), 2: (0, 40), 3: (34.64, 20)}),
}


def odas(channels="2, 3, 4, 5", inputs=6, positions=SQUARE):
    mics = ",\n".join(
        f"  # next\n  {{ mu = ( {x:+.3f}, {y:+.3f}, {z:+.3f} ); angle = ( 80.0, 100.0 ); }}"
        for x, y, z in positions
    )
    return f"""version = "2.1";
raw:
{{ nChannels = {inputs}; interface: {{ type = "file"; path = "a#b.raw"; }} }}
mapping: {{ map: ({channels}); }}
// mics = ( {{ mu = (9, 9, 9); }} );
general: {{ epsilon = 1E-20; samplerate: {{ mu = 16000; }}; mics = (\n{mics}\n); }};
sst: {{ target: (); dds: {{ }}; active = ( {{ weight = 1.0; mu = 0.4 }} ); }}
"""


@pytest.fixture
def stream(tmp_path, monkeypatch):
    """`six.wav` as the board records it, from 40°: a processed channel, four, and silence."""
    monkeypatch.chdir(tmp_path)
    place = 3 * np.array([[np.cos(np.radians(40)), np.sin(np.radians(40)), 0.3]])
    four = ss.simulate.free_field(0.1 * noise(1, 1.5), place, SQUARE, RATE, 30).samples
    samples = np.vstack([0.1 * noise(1, 1.5, 5), four, 0 * four[:1]]).astype("f4")
    soundfile.write("six.wav", samples.T, RATE, "FLOAT")
    return samples


@pytest.mark.parametrize("name", PUBLISHED)
def test_presets_are_as_published(name):
    inputs, points = PUBLISHED[name]
    steering, _ = ss.read_array(name).wired(inputs)
    for number, point in points.items():
        np.testing.assert_allclose(1000 * steering.mics[number - 1], (*point, 0), atol=0.51)


def test_a_preset_in_python_keeps_the_recording_s_channel_numbers(stream):
    six = ss.Recording(stream, RATE)
    with warnings.catch_warnings(action="error"):
        scene = ss.decompose(six, "ReSpeaker_4")
    assert scene.channels.tolist() == [1, 2, 3, 4] and len(scene.notes) == 2
    assert scene.sources[0].azimuth == pytest.approx(40, abs=1)
    four = ss.decompose(ss.Recording(stream[1:5], RATE), "respeaker-4")
    np.testing.assert_allclose(four.positions, scene.positions, atol=1e-6)
    np.testing.assert_allclose(four.signals(), scene.signals(reference=1), atol=1e-5)
    for factors in ([0, 2, 2, 2, 2, 0], [2] * 4):
        louder = ss.decompose(six, **scene.settings | {"calibration": factors})
        assert louder.sources[0].level_db - scene.sources[0].level_db == pytest.approx(
            6.02, abs=0.01
        )
    assert ss.decompose(six, "respeaker-4", exclude=[2]).channels.tolist() == [1, 3, 4]
    with pytest.raises(ss.InputError, match="5 channels, but respeaker-4 records 6, or 4"):
        ss.decompose(ss.Recording(stream[:5], RATE), "respeaker-4")


def test_the_commands_take_a_preset_and_print_notes(stream, run):
    printed = run("decompose six.wav --mics respeaker-4 -o respeaker-4")
    record = json.loads(Path("respeaker-4/sources.json").read_text())
    assert (record["channels"], record["reference"], record["warnings"]) == ([2, 3, 4, 5], 2, [])
    assert record["settings"]["mics"] == "respeaker-4"
    notes = [f"sonosift: note: {note}" for note in record["notes"]]
    assert printed.err.splitlines() == notes and len(notes) == 2
    assert ss.load_scene("respeaker-4").notes == tuple(record["notes"])

    # A folder of the preset's name does not stand in its way.
    printed = run("inspect six.wav --mics respeaker-4 -o array.png")
    assert printed.err.splitlines() == notes and "All is well" in printed.out
    assert printed.out.count("no microphone") == 2
    assert run("track six.wav --mics respeaker-4 -o tracks").err.splitlines() == notes
    for folder in ("respeaker-4", "tracks"):
        page = Path(folder, "report.html").read_text("utf-8")
        assert 'class="notes"' in page and 'class="warnings"' not in page
    assert "such as channel 2" in run("inspect six.wav --mics respeaker-4 --reference 1", 2).err


@pytest.mark.parametrize(("rows", "more"), [(slice(None), ""), (slice(1, 5), "--inputs 4")])
def test_a_live_stream(stream, run, monkeypatch, rows, more):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stream[rows].T.tobytes())))
    run(f"track - --rate {RATE} --mics respeaker-4 {more} -o live")
    _, _, x, y, *_ = np.loadtxt("live/tracks.csv", delimiter=",", skiprows=1).T
    np.testing.assert_allclose(np.degrees(np.arctan2(y, x)), 40, atol=2)


def test_a_board_among_other_channels(stream, run):
    soundfile.write("nine.wav", np.vstack([0.1 * noise(3, 1.5, 7), stream]).T, RATE, "FLOAT")
    for channels in ("4-9", "5-8"):
        run(f"decompose nine.wav --mics respeaker-4 --channels {channels} --no-audio -o out")
        scene = ss.decompose(ss.read_recording("nine.wav"), **ss.load_scene("out").settings)
        assert scene.channels.tolist() == [4, 5, 6, 7]
        assert scene.sources[0].azimuth == pytest.approx(40, abs=1)


def test_chosen_channels_are_the_microphones_even_in_a_recording_as_wide_as_the_stream(stream):
    found = ss.inspect(ss.Recording(np.roll(stream, -1, 0), RATE), "respeaker-4", channels=range(4))
    np.testing.assert_allclose(found.mics[:4], SQUARE)
    assert ss.inspect("six.wav", "respeaker-4", channels=[1, 2, 3]).usable.tolist() == [1, 2, 3]


def test_manifests_files_that_win_and_near_misses(stream, run):
    Path("day").mkdir()
    Path("day/board.cfg").write_text(odas())
    np.savetxt("day/kinect", np.vstack([[1, 0, 0], -SQUARE, [2, 0, 0]]))
    rows = ["a,,", "b,board.cfg,", "c,kinect,2-5", "d,respeeker-4,", "e,RESPEAKER-4,"]
    Path("day/list.csv").write_text(
        "recording,name,mics,channels\n" + "".join(f"../six.wav,{row}\n" for row in rows)
    )
    printed = run("batch day/list.csv --mics respeaker-4 --no-audio --jobs 1 -o out", 2)
    assert printed.err.count("note:") == 2 and "warning" not in printed.err
    found = {
        r["recording"]: r for r in csv.DictReader(io.StringIO(Path("out/summary.csv").read_text()))
    }
    azimuths = [float(found[name]["azimuth"]) % 360 for name in "abce"]
    np.testing.assert_allclose(azimuths, [40, 40, 220, 40], atol=1)
    assert "mirror" in found["a"]["notes"] and not found["a"]["message"]
    assert "respeaker-4-hat" in found["d"]["message"]

    assert "matrix-voice" in run("decompose six.wav --mics uma16 -o none", 2).err
    Path("day/kinect").rename("kinect")
    assert ss.read_array("kinect").shape == (6, 3)
    with pytest.raises(ss.InputError, match="is a file"):
        ss.decompose(ss.Recording(stream[1:5], RATE), "kinect")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_odas_file_with_a_shuffled_map(stream, encoding):
    text = odas("4, 2, 5, 3", positions=SQUARE[[2, 0, 3, 1]])
    Path("board.CFG").write_text(text, encoding, newline="\r\n")
    np.testing.assert_array_equal(ss.read_positions("board.CFG"), SQUARE)
    steering, channels = ss.read_array("board.CFG").wired(6)
    np.testing.assert_array_equal(steering.mics, SQUARE)
    assert channels.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (odas("2, 3, 4"), "one channel"),
        (odas("0, 1, 2, 3"), "from 1"),
        (odas("2, 2, 4, 5"), "none twice"),
        (odas().replace("mapping", "Mapping"), "mapping.map"),
        (odas(inputs=4), "no channel 5"),
        (odas().replace("0.0", "0,0"), "decimal points"),
        (odas()[:250], "not libconfig"),
        ("[metadata]\nname = x", "not libconfig"),
        ("general: 3;", "general.mics"),
    ],
    ids=range(9),
)
def test_a_faulty_odas_file_is_named(tmp_path, text, message):
    (tmp_path / "a.cfg").write_text(text)
    with pytest.raises(ss.InputError, match=f"a.cfg.*{message}"):
        ss.read_array(tmp_path / "a.cfg")
