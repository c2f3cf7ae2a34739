import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scenes import LINE, RATE


@pytest.fixture
def small(tmp_path, paper, monkeypatch):
    """A second of eight channels, their positions, and responses, in the working folder."""
    monkeypatch.chdir(tmp_path)
    soundfile.write("take.wav", paper[0].samples[::4, :RATE].T, RATE, "FLOAT")
    np.savetxt("mics.csv", LINE[::4], delimiter=",", header="x,y,z", comments="")
    responses = np.random.default_rng(0).normal(0, 0.1, (12, 8, 64)) * np.exp(-np.arange(64) / 4)
    np.savez("ir.npz", ir=responses + np.eye(64)[3], rate=RATE)


@pytest.fixture
def tree():
    """Gives the content of every file under the working folder."""
    return lambda: {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def spawn():
    """Starts Python with some words, and ends it with the test."""
    processes = []

    def start(*words, env=None, **pipes):
        environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
        processes.append(subprocess.Popen([sys.executable, *words], env=environment, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def wait_for():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return wait
