"""Runs that are stopped or killed, and clusters that cannot work."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import DEVNULL, PIPE

import psutil
import pytest
import soundfile
from scenes import RATE

from sonosift.io.ledger import read_ledger
from sonosift.io.outputs import FolderClaim
from sonosift.io.writing import write_csv

pytestmark = pytest.mark.usefixtures("small")
SLEEPERS = """
import os, pathlib, time
from sonosift.executor import run_tasks
def sleep(_):
    pathlib.Path(f"{os.getpid()}.pid").touch()
    time.sleep(600)
try:
    run_tasks(sleep, range(2), jobs=2)
except KeyboardInterrupt:
    pass
"""
WRITER = """
from sonosift.io.writing import atomic_path
with atomic_path("slow.txt"):
    print(flush=True)
    input()
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stalled_capture_is_written_when_it_is_stopped(spawn, wait_for, stop):
    line = "-m sonosift track - --rate 16000 --mics mics.csv --band 300:900 -o live"
    process = spawn(*line.split(), stdin=PIPE, stdout=DEVNULL, stderr=PIPE)
    samples = soundfile.read("take.wav", dtype="float32")[0]
    process.stdin.write(3 * samples.tobytes() + b"cut")
    process.stdin.flush()
    wait_for(
        lambda: (
            not unread_bytes(process.stdin) and psutil.Process(process.pid).status() == "sleeping"
        )
    )
    process.send_signal(stop)
    assert process.wait(120) == 0 and b"within a frame" not in process.stderr.read()
    assert soundfile.info("live/track-1.wav").frames == 3 * RATE


def unread_bytes(pipe):
    fcntl, termios = pytest.importorskip("fcntl"), pytest.importorskip("termios")
    return any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_their_parent_and_need_no_pgrep(spawn, wait_for, stop):
    process = spawn("-c", SLEEPERS, env={"PATH": ""}, stderr=PIPE)
    wait_for(lambda: len(list(Path().glob("*.pid"))) == 2)
    process.send_signal(stop)
    # The pipe closes only once every worker has gone too.
    assert b"Traceback" not in process.communicate(timeout=60)[1]


def test_a_later_run_removes_only_what_was_abandoned(spawn):
    live, killed = (spawn("-c", WRITER, stdin=PIPE, stdout=PIPE) for _ in range(2))
    for process in (live, killed):
        process.stdout.readline()
    killed.kill()
    killed.wait()
    old, recent = Path(".sonosift-partial-0.wav"), Path(".sonosift-partial-1.wav")
    for lockless in (old, recent):
        lockless.touch()
    os.utime(old, (0, 0))
    write_csv("table.csv", ["x"], [])
    assert len(list(Path().glob(".sonosift-partial-*"))) == 2
    live.communicate(b"\n")
    assert Path("slow.txt").exists() and list(Path().glob(".sonosift-partial-*")) == [recent]


def test_runs_that_share_a_folder_are_all_recorded():
    def publish(name):
        with FolderClaim("out", "test", [name]).writing() as folder:
            (folder / name).touch()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(publish, map(str, range(32))))
    assert len(read_ledger(Path("out"))) == 32


def test_a_worker_that_cannot_run_the_tasks_is_named(spawn, wait_for, run):
    local = (
        "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0 --scheduler-file s.json"
    )
    spawn(*f"-m dask scheduler --port 0 {local}".split(), stderr=DEVNULL)
    wait_for(lambda: Path("s.json").exists() and Path("s.json").read_text().endswith("}"))
    address = json.loads(Path("s.json").read_text())["address"]
    faults = {
        "cannot import sonosift": "import sys; sys.modules['sonosift'] = None",
        "has Dask 2020.1": "import distributed; distributed.__version__ = '2020.1'",
    }
    for message, fault in faults.items():
        code = f"{fault}; from dask.__main__ import main; main()"
        worker = spawn("-c", code, *f"worker --no-nanny {local}".split(), stderr=DEVNULL)
        assert message in run(f"batch take.wav --scheduler {address} -o far", 2).err
        worker.kill()
        worker.wait()
    assert not Path("far").exists()
