import csv
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from planted import planted_scene
from reported import write_photo, write_take

from sonosift.cli import main
from sonosift.report import narrative
from sonosift.report.names import command_by_names, message_by_names
from sonosift.report.scripts import FOLDER, viewer_script
from sonosift.simulate import spiral_array

QUICK = "take.wav --mics mics.csv --region x=-1.5:1.5,y=-2.5:-0.5,z=0 --time 0:0.6"


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("sonosift decompose /home/a/x.wav -o ../b/out/", "sonosift decompose x.wav -o out/"),
        (r"sonosift track 'C:\Users\a b\x.wav'", "sonosift track x.wav"),
        ("sonosift decompose --mics=/a/m.csv", "sonosift decompose --mics=m.csv"),
        ("sonosift x --title 1/2 --sector=a/b:x=0:1", "sonosift x --title 1/2 --sector=a/b:x=0:1"),
    ],
)
def test_a_command_names_no_folder(typed, shown):
    assert command_by_names(typed) == shown


def test_a_variable_keeps_its_group_and_a_message_loses_its_folders(tmp_path):
    (file := tmp_path / "a.h5").touch()
    assert command_by_names(shlex.join([f"{file}:/run/1"])) == "a.h5:/run/1"
    assert message_by_names(f"{file} is cut short", [file, None]) == "a.h5 is cut short"


def test_the_summary_gives_shares_and_gains():
    scene = planted_scene([((0.2, 0.1, 1), 3e-4), ((-0.3, 0, 1), 1e-4)])
    text = " ".join(narrative.findings(scene, scene.spectra.sum(), {}))
    assert "Source 1, at x 0.20, y 0.10 m, is the loudest: 76.5 dB" in text
    assert "75 % of the sound power, which would be 6.0 dB lower" in text
    assert "not calibrated" in narrative.doubts(scene)[0]


def test_a_notebook_has_a_player_for_each_source(paper_scene):
    assert paper_scene._repr_html_().count("<audio") == 2
    assert "<audio" not in planted_scene([((0.2, 0.1, 1), 1e-4)])._repr_html_()


def test_the_script_carries_its_library_s_licence_and_no_import():
    script = viewer_script()
    assert (FOLDER / "uplot/LICENSE").read_text("utf-8") in script and "</script" not in script
    assert not [line for line in script.splitlines() if line.startswith(("import ", "export "))]


@pytest.mark.parametrize("command", ["decompose", "track"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--photo rig.png", "give --field-of-view too"),
        ("--field-of-view 60", "give it with --photo"),
        ("--photo rig.png --field-of-view 180", "at most 170 degrees"),
        ("--photo mics.csv --field-of-view 60", "mics.csv cannot be read as a picture"),
        ("--photo gone.jpg --field-of-view 60", "gone.jpg does not exist"),
        ("--photo photo.png --field-of-view 60 -o .", "is an input"),
    ],
)
def test_a_bad_photo_is_refused_at_once(take, run, command, options, message):
    write_photo("rig.png")
    write_photo("photo.png")
    before = {*take.iterdir()}
    assert message in run(f"{command} {QUICK} -o out {options}", 2).err
    assert {*take.iterdir()} == before


@pytest.mark.parametrize(
    "option", ["--photo rig.png --field-of-view 60", "--sector a:x=0:1", "--band-maps"]
)
def test_a_map_without_positions_is_refused_before_the_work(take, run, monkeypatch, option):
    write_photo("rig.png")
    monkeypatch.delattr("sonosift.campaign.job.scene_of")
    message = run(f"decompose take.wav {option} -o out", 2).err
    assert f"{option.split()[0]} needs the microphones' positions" in message


def test_a_moving_region_without_a_source_has_a_report(tmp_path):
    hiss = np.random.default_rng(0).standard_normal((16, 4000))
    files = write_take(tmp_path, hiss, spiral_array(16))
    out = tmp_path / "out"
    assert main(["decompose", *files, "--rpm", "900", "--hub", "0,0,1", "-o", str(out)]) == 0
    assert "No source" in (out / "report.html").read_text("utf-8")


def test_a_batch_takes_a_photo_and_a_title_and_notices_a_new_photo(take):
    write_photo("rig.png")
    with Path("runs.csv").open("w", newline="") as file:
        rows = [("recording", "photo", "field-of-view", "title"), ("take.wav", "rig.png", 90, "A")]
        csv.writer(file).writerows(rows)
    line = ["batch", "runs.csv", *QUICK.split()[1:], "--jobs", "1", "--no-audio", "-o", "all"]
    assert main(line) == 0
    first = Path("all/take/photo.png").read_bytes()
    assert '<h1 id="title">A</h1>' in Path("all/take/report.html").read_text("utf-8")
    Image.new("RGB", (64, 48), "blue").save("rig.png")
    assert main(line) == 0 and Path("all/take/photo.png").read_bytes() != first
