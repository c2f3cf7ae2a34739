"""Lines and patches, sound too low to place, sound power, and water."""

import csv
import json

import numpy as np
import pytest
import soundfile
from scenes import RATE, error_db, heard_by, nearest, noise, unit

import sonosift as ss
from sonosift.acoustics.steering import PathSteering
from sonosift.cli import main

MICS, PLANE = ss.simulate.spiral_array(32, 1.0), "x=-0.6:0.6,y=-0.6:0.6,z=1"
ENDS = np.array([[-0.2, -0.25, 1], [0.1, 0.25, 1]])
LINE, LENGTH = np.linspace(*ENDS, 41), np.linalg.norm(ENDS[1] - ENDS[0])
PASCAL_DB = 93.98


def heard(places, seed=0, seconds=0.5, **medium):
    """Independent sources that add up to 1 Pa."""
    signals = noise(len(places), seconds, seed) / np.sqrt(len(places))
    steering = PathSteering(MICS, ss.Propagation(**medium))
    return heard_by(steering, signals, places).sum(axis=0)


def decomposed(samples, region=PLANE, hiss=0.03, **options):
    samples = samples + hiss * noise(len(MICS), samples.shape[1] / RATE, 99)
    return ss.decompose(ss.Recording(samples, RATE), MICS, region, **options)


@pytest.fixture(scope="module")
def line_and_point():
    images = heard(LINE), 0.5 * heard([[0.3, -0.1, 1]], 1)
    return decomposed(sum(images)), images


def test_a_line_and_a_point_beside_it(line_and_point):
    line, point = line_and_point[0].sources
    assert (line.extent.kind, point.extent) == ("line", None)
    assert line.extent.outline(line.position) == pytest.approx(ENDS, abs=0.03)
    assert point.position == pytest.approx([0.3, -0.1, 1], abs=0.01)
    assert [line.level_db, point.level_db] == pytest.approx([PASCAL_DB, PASCAL_DB - 6], abs=0.4)


def test_the_map_holds_a_line_at_its_level(line_and_point):
    scene = line_and_point[0]
    whole, half = (scene.map().sector(ss.Region(x=(-0.3, 0.2), y=(y, 0.4))) for y in (-0.4, 0))
    assert whole.band_db() == pytest.approx(scene.levels().band_db()[0], abs=0.1)
    assert half.total_db == pytest.approx(whole.total_db - 3, abs=0.5)


def test_a_line_s_audio_is_that_of_all_of_it(line_and_point):
    scene, images = line_and_point
    assert error_db(scene.signals()[:1], images[0][:1], 1000, 7000) < -10


def test_a_patch():
    cells = (np.indices((12, 8)).reshape(2, -1).T - [5.5, 3.5]) * 0.03
    (patch,) = decomposed(heard(np.c_[cells @ [[0.8, 0.6], [-0.6, 0.8]], np.ones(96)])).sources
    assert patch.extent.kind == "patch" and patch.size == pytest.approx([0.36, 0.24], abs=0.04)
    assert abs(unit(patch.extent.sides[0]) @ [0.8, 0.6, 0]) > 0.98
    assert patch.level_db == pytest.approx(PASCAL_DB, abs=0.4)


def test_a_line_near_the_axis_is_whole_in_a_box():
    ends = np.array([[0.25, -0.4, 1.55], [-0.03, 0.2, 1.55]])
    (line,) = decomposed(heard(np.linspace(*ends, 50)), None).sources
    assert line.extent.outline(line.position) == pytest.approx(ends, abs=0.06)


@pytest.mark.parametrize("given", [False, True])
def test_a_floor_adds_no_line(given):
    floor = ss.Room([(0, 1, 0, -1.2, 0.9)])
    scene = decomposed(heard(LINE, room=floor), None, room=floor if given else None)
    (line,) = scene.sources
    assert line.size == pytest.approx([LENGTH], abs=0.08)
    assert line.level_db == pytest.approx(PASCAL_DB, abs=0.6)
    assert given or max(echo.place[1] for echo in line.echoes) < -2


def test_an_image_that_cannot_be_told_is_named():
    samples = heard(LINE, room=ss.Room([(0, 1, 0, -1.2, 0.9)]))
    with pytest.warns(UserWarning, match="may be a mirror image"):
        decomposed(samples, None, band=(3500, 8000))


def test_a_second_line_in_its_place_is_no_image():
    scene = decomposed(heard(LINE) + 0.9 * heard(LINE * [1, -1, 1] - [0, 2.4, 0], 1), None)
    assert scene.spectra.sum() == pytest.approx(1.81, rel=0.15)
    assert not (scene.warnings or scene.sources[0].echoes)


@pytest.mark.parametrize("seed", range(2))
def test_a_line_under_the_microphones_noise(seed):
    (line,) = decomposed(heard(LINE, seed, 2), hiss=7).sources
    assert line.size == pytest.approx([LENGTH], abs=0.12)
    assert line.level_db == pytest.approx(PASCAL_DB, abs=1)


def test_a_line_of_directions():
    aside = np.array([0.5, 0, 0])
    (line,) = decomposed(heard(unit(LINE + aside), far_field=True), "directions").sources
    angle = np.degrees(np.arccos(np.dot(*unit(ENDS + aside))))
    assert line.size == pytest.approx([angle], rel=0.15) and line.power_db is None
    assert line.level_db == pytest.approx(PASCAL_DB, abs=0.4)


def test_a_row_of_points_stays_points():
    places = np.linspace([-0.4, 0.1, 1], [0.4, -0.1, 1], 6)
    scene = decomposed(heard(places))
    assert [source.shape for source in scene.sources] == ["point"] * 6
    assert nearest(scene, places)[1].max() < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_noise_has_no_line(seed):
    assert not decomposed(noise(len(MICS), 0.5, seed)).sources


def band_limited(signals, low, high):
    frequencies = np.fft.rfftfreq(signals.shape[1], 1 / RATE)
    return np.fft.irfft(np.fft.rfft(signals) * ((frequencies > low) & (frequencies < high)))


def test_rumble_is_not_credited_to_a_point():
    waves = unit(np.random.default_rng(0).standard_normal((60, 3)))
    rumble = 30 * band_limited(heard(waves, 1, 1, far_field=True), 30, 110)
    scene = decomposed(rumble + heard([[0.2, 0.1, 1]], 2, 1))
    index = nearest(scene, [[0.2, 0.1, 1]])[0][0]
    assert scene.sources[index].level_db == pytest.approx(PASCAL_DB, abs=0.5)


def test_a_point_keeps_its_hum():
    signal = noise(1) + np.sqrt(200) * np.sin(2 * np.pi * 100 * np.arange(RATE) / RATE)
    (source,) = decomposed(heard_by(PathSteering(MICS), signal, [[0.2, 0.1, 1]])[0]).sources
    assert source.level_db == pytest.approx(PASCAL_DB + 20, abs=0.3)
    assert source.power_db - source.level_db == pytest.approx(10.85, abs=0.01)


def run(command, folder, samples, *options):
    soundfile.write(folder / "take.wav", samples.T, RATE, "FLOAT")
    np.savetxt(folder / "mics.csv", MICS, delimiter=",")
    words = [command, folder / "take.wav", "--mics", folder / "mics.csv", "--region", PLANE]
    assert main([*map(str, words), *options, "-o", str(folder / command)]) == 0
    return folder / command


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def test_a_line_in_every_output(line_and_point, tmp_path, capsys):
    samples = line_and_point[0].recording.samples
    out = run("decompose", tmp_path, samples, "--sector", "left:x=-0.6:0.2")
    record = json.loads((out / "sources.json").read_text("utf-8"))
    line, point = record["sources"]
    assert np.array(line["extent"]["outline"]) == pytest.approx(ENDS, abs=0.03)
    assert point["extent"] is None and (out / line["audio"]).exists()
    assert record["sectors"]["left"]["power_db"] == pytest.approx(line["power_db"], abs=0.1)
    assert [row["kind"] for row in rows(out / "sources.csv")] == ["line", "point"]
    left = np.array([float(row["left (dB)"]) for row in rows(out / "spectra.csv")])
    assert 10 * np.log10(np.sum(10 ** (left / 10))) == pytest.approx(line["level_db"], abs=0.1)
    assert "line 0." in capsys.readouterr().out
    assert '"outline":' in (out / "report.html").read_text("utf-8")
    stored = ss.load_scene(out / "scene.h5").sources[0]
    assert stored.size == pytest.approx(line["extent"]["size"], abs=1e-5)


def test_water(tmp_path, capsys):
    steering = PathSteering(MICS, ss.Propagation(1480))
    samples = heard_by(steering, noise(1, 2), [[0.2, 0.1, 1]])[0] + 0.01 * noise(len(MICS), 2, 1)
    out = run("decompose", tmp_path, samples, "--medium", "water")
    (source,) = json.loads((out / "sources.json").read_text("utf-8"))["sources"]
    assert source["position"] == pytest.approx([0.2, 0.1, 1], abs=0.01)
    watts = 4 * np.pi / (998 * 1480)
    expected = [120, 10 * np.log10(watts / 1e-12)]
    assert [source["level_db"], source["power_db"]] == pytest.approx(expected, abs=0.2)
    printed = capsys.readouterr().out
    assert source["level_dba"] is None and "dB(A)" not in printed and "re 1 µPa" in printed
    scene = ss.load_scene(out / "scene.h5")
    stored = [scene.sources[0].level_db, scene.map().sector().total_db]
    assert stored == pytest.approx([120, 120], abs=0.2) and scene.settings["medium"] == "water"

    tracks = rows(run("track", tmp_path, samples, "--medium", "water") / "tracks.csv")
    assert np.median([float(row["level_db"]) for row in tracks]) == pytest.approx(120, abs=0.5)
    with pytest.raises(ss.InputError, match="in water give `speed_of_sound`"):
        decomposed(samples, medium="water", temperature=10)
    with pytest.raises(ss.InputError, match="air or water, not 'oil'"):
        decomposed(samples, medium="oil")
