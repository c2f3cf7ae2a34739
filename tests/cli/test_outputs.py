"""No command replaces or removes an input, another's file or a changed one."""

import json
import shutil
from pathlib import Path

import pytest

import sonosift as ss
from sonosift.campaign import batch
from sonosift.io.ledger import LEDGER, read_ledger
from sonosift.io.outputs import FileClaim, FolderClaim
from sonosift.report.scene_folder import Extras, claim_scene_folder
from sonosift.report.track_folder import claim_track_folder

pytestmark = pytest.mark.usefixtures("small")
SEARCH = "--mics mics.csv --region x=-1.8:1.8,y=-3:-0.2 --band 300:900"
DECOMPOSE, TRACK = (f"{command} take.wav {SEARCH} -o out" for command in ("decompose", "track"))
LEARN = "rtf learn ir.npz --iterations 1 -o room.h5"
WORK = (
    "dsp.recording.Recording.read",
    "campaign.batch.run_tasks",
    "cli.demo._decompose",
    "cli.experiment.run_experiment",
    "rtf.learning.learn",
)


@pytest.fixture
def refused(run, tree, monkeypatch):
    """Checks that a command names a file, and neither computes nor changes anything."""

    def check(line, name):
        before = tree()
        with monkeypatch.context() as patch:
            for function in WORK:
                patch.setattr(f"sonosift.{function}", lambda *_, **__: pytest.fail("it computes"))
            message = run(line, 2).err
        assert name in message and tree() == before
        return message

    return check


def publish(*names, command="test", inputs=()):
    with FolderClaim("out", command, names, inputs).writing() as folder:
        for name in names:
            (folder / name).write_text(name)


def as_released(folder):
    Path(folder, LEDGER).write_text(json.dumps([run.files for run in read_ledger(Path(folder))]))


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (DECOMPOSE, "out/map.png"),
        (DECOMPOSE, "out/source-2.wav"),
        (f"{DECOMPOSE} --band-maps", "out/map-500Hz.png"),
        (TRACK, "out/track-3.wav"),
        ("batch take.wav -o out", "out/summary.csv"),
        ("demo -o out", "out/enhance/after.wav"),
        ("experiment rtf-completion -o out", "out/figure-4.csv"),
        (LEARN, "room.png"),
        ("rtf estimate take.wav -o room.npz", "room.png"),
        ("enhance take.wav -o c.wav --report", "report.html"),
        ("enhance take.wav -o c.wav --report pages/p.html", "pages/p.html"),
    ],
)
def test_a_user_s_file_is_refused_before_any_work(refused, line, name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("mine")
    refused(line, name)


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("enhance take.wav -o c.wav --report c.wav", "c.wav"),
        ("enhance take.wav -o c.wav --report new/../C.WAV", "C.WAV"),
        ("enhance take.wav -o c.wav --report c.wav/page.html", "page.html"),
        ("enhance take.wav -o report.html --report", "report.html"),
        ("inspect take.wav -o hard.wav", "hard.wav is an input"),
        ("enhance take.wav -o soft.wav", "soft.wav is an input"),
        ("rtf estimate take.wav -o mics.csv/rtf.npz", "mics.csv is a file"),
    ],
)
def test_outputs_that_are_each_other_or_an_input(refused, line, name):
    Path("hard.wav").hardlink_to("take.wav")
    Path("soft.wav").symlink_to("take.wav")
    refused(line, name)


def test_a_decomposition_outlives_other_commands_and_keeps_edits(run, refused):
    run(f"{DECOMPOSE} --dry --band-maps --delay-and-sum")
    claim = claim_scene_folder("out", Extras(dry=True, band_maps=True, delay_and_sum=True))
    assert read_ledger(Path("out"))[0].files.keys() <= set(claim.names)
    assert "result of decompose" in refused(TRACK, "activity.rttm")
    refused("enhance take.wav -o out/c.wav --report", "report.html")
    refused("predict out --at 0,1,0 --picture 500 -o out/map.wav", "map.png")
    as_released("out")
    refused(TRACK, "activity.rttm")
    Path("out/direct-1.wav").write_text("edited")
    run(DECOMPOSE)
    assert [path.read_text() for path in Path("out").glob("direct-*")] == ["edited"]
    Path("out/sources.csv").write_text("edited")
    assert "has been changed" in refused(DECOMPOSE, "sources.csv")


def test_tracks_outlive_a_decomposition(run, refused):
    run(TRACK)
    assert read_ledger(Path("out"))[0].files.keys() <= set(claim_track_folder("out").names)
    refused(DECOMPOSE, "report.html")
    as_released("out")
    refused(DECOMPOSE, "report.html")
    run(TRACK)


def test_side_files_are_replaced_only_by_their_own_command(run, refused):
    Path("room.h5").write_text("named by -o")
    run(LEARN)
    run(f"{LEARN} --seed 1")
    assert "result of rtf learn" in refused("rtf estimate take.wav -o room.npz", "room.png")
    for name in "ab":
        run(f"enhance take.wav -o {name}.wav --report")
    assert all(Path(name).exists() for name in ("a.wav", "b.wav", "room.png"))


def test_a_file_that_appears_during_the_work_is_kept(tree):
    claim = FileClaim(Path("c.wav"), "test", beside=Path("c.png"))
    before = tree()
    with pytest.raises(ss.InputError, match=r"c\.png"), claim.writing() as files:
        for file in files:
            file.write_text("new")
        Path("c.png").write_text("mine")
    assert tree() == before | {Path("c.png"): b"mine"}


@pytest.mark.parametrize("target", ["copy", "nowhere"])
def test_a_link_in_a_result_s_place_is_the_user_s(target):
    publish("a")
    Path("out/a").rename("out/copy")
    Path("out/a").symlink_to(target)
    with pytest.raises(ss.InputError, match="out/a"):
        publish("a")


def test_stale_files_stay_if_they_are_inputs_or_a_scene_s_recording():
    with FolderClaim("out", "test", ["a"]).writing() as folder:
        for name in ("a", "read", "stale", "heard.wav"):
            shutil.copy("take.wav", folder / name)
    scene = ss.decompose(
        ss.read_recording("out/heard.wav"), ss.read_positions("mics.csv"), band=(300, 600)
    )
    ss.save_scene(scene, "out")
    with pytest.raises(ss.InputError, match="recording of the scene"):
        publish("a", "heard.wav")
    publish("a", inputs=["out/read"])
    assert {path.name for path in Path("out").iterdir()} == {
        LEDGER,
        "a",
        "read",
        "heard.wav",
        "scene.h5",
    }


@pytest.mark.parametrize("text", ["", "[{", "null", '{"a": 1}', "[[1]]", '[{"files": 3}]'])
def test_a_damaged_ledger_vouches_for_nothing(text):
    publish("a")
    Path("out", LEDGER).write_text(text)
    with pytest.raises(ss.InputError, match="damaged"):
        publish("a")
    publish("b")
    assert Path("out/a").exists()


def test_a_ledger_has_no_say_outside_its_folder():
    publish("a")
    shutil.copy("out/a", "a")
    digest = read_ledger(Path("out"))[0].files["a"]
    Path("out", LEDGER).write_text(json.dumps([{"a": digest, "../a": digest}]))
    publish("a")
    assert Path("a").exists()


def test_a_run_that_stops_while_it_publishes_can_be_repeated(monkeypatch):
    publish("a", "b")
    replace = Path.replace

    def stop_at_b(source, target):
        if source.name == "b":
            raise KeyboardInterrupt
        replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", stop_at_b)
        with FolderClaim("out", "test", "ab").writing() as folder:
            for name in "ab":
                (folder / name).write_text("second")
    publish("a", "b")
    assert Path("out/a").read_text() == "a" and len(read_ledger(Path("out"))) == 1


def test_a_batch_within_its_own_recordings(run):
    Path("d/a").mkdir(parents=True)
    for name in ("d/a.wav", "d/a/ambient.wav"):
        shutil.copy("take.wav", name)
    line = f"batch d/**/*.wav {SEARCH} --jobs 1 -o d"
    assert "ambient.wav is an input" in run(line, 2).err
    assert Path("d/a/ambient.wav").read_bytes() == Path("take.wav").read_bytes()
    Path("d/a/ambient.wav").unlink()
    run(line)
    summary = Path("d/summary.csv").read_text()
    assert run(line).out.split()[3:5] == ["a", "skipped"]
    assert Path("d/summary.csv").read_text() == summary and "ambient," not in summary


def test_a_batch_spares_other_rows_inputs_and_its_manifest(run, refused):
    run(f"batch take.wav {SEARCH} -o d")
    Path("list.csv").write_text("recording,mics\ntake.wav,\nother.wav,d/take/sources.csv\n")
    assert "sources.csv is an input" in run(f"batch list.csv {SEARCH} --dry --jobs 1 -o d", 2).err
    Path("list.csv").replace("d/summary.csv")
    refused("batch d/summary.csv -o d", "summary.csv is an input")


def test_a_released_batch_s_summary_is_replaced_unless_it_was_edited(run, refused):
    Path("bad.wav").write_text("no audio")
    line = f"batch *.wav {SEARCH} --jobs 1 -o d"
    run(line, 2)
    as_released("d/take")
    Path("d/take", batch.STAMP).unlink()
    Path("d", LEDGER).unlink()
    lines = Path("d/summary.csv").read_bytes().splitlines()
    summary = b"\n".join(line.rpartition(b",")[0] for line in lines)  # it had no notes
    Path("d/summary.csv").write_bytes(summary.replace(b"False", b"True"))
    refused(line, "summary.csv")
    Path("d/summary.csv").write_bytes(summary)
    assert "done" in run(line, 2).out


def test_a_folder_of_channels_can_hold_its_own_results(run):
    Path("out").mkdir()
    Path("take.wav").rename("out/take.wav")
    for _ in range(2):
        run(f"decompose out {SEARCH} -o out")
    assert len(ss.load_scene("out").channels) == 8
