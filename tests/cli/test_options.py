"""One declaration of each option serves Python, the commands, manifests and a scene's settings."""

import csv
import inspect
import json
import pydoc
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scenes import LINE, RATE, TALKERS, speech

import sonosift as ss
from sonosift.campaign.rows import folder_names
from sonosift.cli import COMMANDS, main
from sonosift.field.options import OPTIONS
from sonosift.report.wording import as_typed

MICS, REGION = LINE[::4], "x=-1.5:1.5:0.5,y=-2.5:-0.5:0.5"
FACTORS = np.linspace(1.9, 2.1, 8)
ATOMS = np.random.default_rng(0).standard_normal((65, 8, 35)) + 0j
FLOOR = ss.Room([(0, 0, 1, -1, 0.1)])
# Each choice as Python's keywords, and as the cells of a manifest.
CHOICES = [
    [({"band": (300, 900)}, {"band": "300:900"}), ({"band": (7000, np.inf)}, {"band": "7000:"})],
    [({}, {}), ({"time": (0.1, 0.7)}, {"time": "0.1:0.7"})],
    [({}, {}), ({"sources": 1}, {"sources": "1"})],
    [
        ({}, {}),
        ({"temperature": 22}, {"temperature": "22"}),
        ({"mach": [0.01, 0, 0]}, {"mach": "0.01,0,0"}),
    ],
    [({}, {}), ({"calibration": FACTORS}, {"calibration": "factors.txt"})],
    [
        ({}, {}),
        ({"exclude": [0, 7]}, {"exclude": "1,8"}),
        ({"exclude": [6, 7]}, {"channels": "1-6"}),
    ],
    [
        ({}, {}),
        ({"room": FLOOR}, {"plane": "0,0,1,-1,0.1"}),
        ({"multipoles": 1}, {"multipoles": "1"}),
        ({"solver": "m-focuss"}, {"solver": "m-focuss"}),
        (
            {"solver": ss.GridSolver(frame=128, dictionary=ATOMS)},
            {"frame": "128", "dictionary": "atoms.npy"},
        ),
    ],
]


def assert_same(scene, other):
    for name in ("positions", "spectra", "frequencies", "mics", "channels", "gains"):
        np.testing.assert_allclose(getattr(scene, name), getattr(other, name), 1e-6, 1e-12)
    for name in ("region", "propagation", "calibrated", "warnings", "notes"):
        assert getattr(scene, name) == getattr(other, name)


@pytest.mark.parametrize("seed", range(5))
def test_every_way_to_give_options_gives_the_same_scene(small, run, seed):
    np.savetxt("factors.txt", FACTORS)
    np.save("atoms.npy", ATOMS)
    keywords, cells = {"region": REGION}, {"mics": "mics.csv", "region": REGION}
    for number, choices in enumerate(CHOICES):  # five seeds meet every choice
        turn = np.random.default_rng(number).permutation(5)[seed]
        python, typed = choices[turn % len(choices)]
        keywords, cells = keywords | python, cells | typed
    recording = ss.read_recording("take.wav")
    scene = ss.decompose(recording, MICS, **keywords)
    assert_same(ss.decompose(recording, **scene.settings), scene)

    run(
        "decompose take.wav --no-audio -o typed " + " ".join(f"--{k}={v}" for k, v in cells.items())
    )
    with Path("list.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["recording", *cells], ["take.wav", *cells.values()]])
    (outcome,) = ss.batch("list.csv", "rows", jobs=1, no_audio=True).outcomes
    for folder in ("typed", "rows/take"):
        assert_same(ss.load_scene(folder), scene)
    assert_same(ss.decompose(recording, **ss.load_scene("typed").settings), scene)

    shown = outcome.record["settings"]
    assert shown["exclude"] == [channel + 1 for channel in keywords.get("exclude", ())]
    assert len(json.dumps(shown, allow_nan=False)) < 1200


def test_settings_hold_what_the_recording_and_the_caller_gave(tmp_path):
    mics = 40 * MICS
    recording = ss.simulate.free_field(speech(0.5), 40 * TALKERS, mics, RATE, 30)
    region = ss.Region(x=(-50, 50 + 1 / 3), y=(-100, -10))
    scene = ss.decompose(recording, mics, region, band=(100, 200), any_size=True)
    mics[:] = 0
    ss.save_scene(scene, tmp_path)
    assert ss.load_scene(tmp_path).settings == scene.settings
    assert_same(ss.decompose(recording, **scene.settings), scene)


def test_batch_takes_python_objects_and_notices_a_change_in_them(small):
    def status(mics):
        options = {"region": REGION, "band": (300, 900), "room": FLOOR, "no_audio": True}
        return ss.batch("take.wav", "out", jobs=1, mics=mics, **options).outcomes[0].status

    assert [status(mics) for mics in (MICS, MICS, MICS + 1e-11)] == ["done", "skipped", "done"]
    assert ss.load_scene("out/take").propagation.room == FLOOR


def test_rows_get_distinct_folders():
    rows = [{"recording": "a/t.wav"}, {"recording": "b/t.wav"}]
    rows += [{"recording": "u.wav", "name": name} for name in ("x", "X", "x-3", "x", "summary.csv")]
    assert folder_names(rows) == ["a-t", "b-t", "x", "X-2", "x-3", "x-4", "summary.csv-2"]


def test_signatures_and_help():
    released = "band sources speed_of_sound temperature mach calibration exclude room multipoles"
    names = list(inspect.signature(ss.decompose).parameters)
    assert names[:3] == ["recording", "mics", "region"]
    assert {*released.split(), "solver", "any_size"} <= set(names[3:]) <= set(OPTIONS)
    text = pydoc.render_doc(ss.decompose, renderer=pydoc.plaintext)
    assert len(text.splitlines()) <= 20 + len(names) + len(names) * (sys.version_info >= (3, 13))
    assert all(f"    {name} : " in text for name in names)
    for function in (ss.Tracker, ss.track):
        assert {"room", "any_size", "window"} <= inspect.signature(function).parameters.keys()
    ss.Tracker(MICS, RATE, sources=2, multipoles=1, room=FLOOR, any_size=True)


def test_an_unknown_keyword_names_the_valid_ones(paper):
    with pytest.raises(TypeError, match=r"did you mean 'band'.*speed_of_sound"):
        ss.decompose(paper[0], LINE, bands=(1, 2))
    with pytest.raises(ss.InputError, match=r"no option 'solver'.*temperature"):
        ss.Tracker(LINE, RATE, solver="paper")


def test_help_loads_no_numpy():
    code = f"""import contextlib, sys, sonosift.cli
for command in {[name for name in COMMANDS if name != "experiment"]}:
    with contextlib.suppress(SystemExit):
        sonosift.cli.main([command, "--help"])
sys.exit("numpy" in sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize(
    ("python", "typed"),
    [
        ("use fewer `plane_waves`", "use fewer --plane-waves"),
        ("give `exclude=[2, 4]`, or `reference=0`.", "give --exclude 3,5, or --reference 1."),
        (
            'give `region="directions"` or `conjugate=True`',
            "give --region directions or --conjugate",
        ),
        ("the file's cell 'a `mach` b' needs `rate`", "the file's cell 'a `mach` b' needs --rate"),
        ("/d/`mach`.wav: run `dask scheduler`", "/d/`mach`.wav: run `dask scheduler`"),
    ],
)
def test_arguments_are_typed_as_options(python, typed):
    assert as_typed(python) == typed


def test_each_side_gets_its_own_remedy_and_names_stay(small, capsys):
    samples = ss.read_recording("take.wav").samples.copy()
    samples[2, 5] = np.nan
    with pytest.raises(ss.InputError, match=r"`exclude=\[2\]`"):
        ss.decompose(ss.Recording(samples, RATE), MICS)
    Path("takes").mkdir()
    soundfile.write(name := "takes/a `mach` b.wav", samples.T, RATE, "FLOAT")
    for words in (["decompose", name], ["inspect", "takes"], ["batch", "*/a*.wav", "--jobs=1"]):
        assert main([*words, "--mics", "mics.csv", "-o", words[0]]) == 2
        error = capsys.readouterr().err
        assert "a `mach` b.wav" in error and "--exclude 3" in error
    assert "a `mach` b.wav" in (summary := Path("batch/summary.csv").read_text())
    assert "--exclude 3" in summary


def test_files_that_are_written_name_options(paper_scene, tmp_path):
    from sonosift.report.scene_folder import Extras, claim_scene_folder, write_scene

    scene, extras = replace(paper_scene, warnings=("give it as `mach`",)), Extras(no_audio=True)
    record = write_scene(scene, claim_scene_folder(tmp_path, extras), extras)
    assert record["warnings"] == ["give it as --mach"]
    assert "give it as --mach" in (tmp_path / "report.html").read_text("utf-8")
    assert ss.load_scene(tmp_path).warnings == scene.warnings


def test_inspect_in_python_and_its_reference(small, run):
    samples = ss.read_recording("take.wav").samples * (np.arange(8) > 0)[:, None]
    found = ss.inspect(ss.Recording(samples, RATE), calibration=[10])
    assert found.usable.tolist() == [*range(1, 8)] and found.reference == 1
    assert "channel 1: dead" in found.warnings[0]
    assert found.levels_db[1] == pytest.approx(
        20 * np.log10(10 * samples[1].std() / 2e-5), abs=0.01
    )
    assert ss.inspect("take.wav", reference=4).reference == 4
    assert "reference" in run("inspect take.wav --reference 3").out.splitlines()[4]
    for command in ("inspect", "decompose"):
        line = f"{command} take.wav --mics mics.csv --reference 3 --exclude 3 -o out"
        assert "channel 3 (counting from 1) is not among" in run(line, 2).err
