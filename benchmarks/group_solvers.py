"""SBL and FOCUSS against plain batched NumPy, on the sound field paper's problem."""

import sys
from pathlib import Path

import numpy as np
from harness import report, timed

import sonosift as ss
from sonosift.dsp.stft import Stft

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from plain_group_solvers import plain_em, plain_focuss, sbl_cost


def paper_problem(start=20000, bins=slice(1, 256), room=None):
    """The dictionary, 16 frames, the noise variance and, in a room, the atoms' groups."""
    mics, grid = ss.simulate.line_array(), ss.simulate.PAPER_REGION.grid(np.inf)
    clip = ss.simulate.voices()[:, start : start + 4000]
    medium = ss.Propagation(room=room)
    recording = ss.simulate.free_field(clip, ss.simulate.PAPER_TALKERS, mics, 16000, 20, 0, medium)
    stft = Stft(512, 128)
    observations = stft.forward(recording.samples[:, 1000:], bins)[..., :16].copy()
    labels = None
    if room:
        turns, shifts, _ = room.images
        labels = np.tile(np.arange(len(grid)), len(turns))
        grid = (grid @ turns.swapaxes(1, 2) + shifts[:, None]).reshape(-1, 3)
    dictionary = ss.Propagation().transfer(grid, mics, stft.frequencies(16000)[bins]) / (4 * np.pi)
    noise = 0.01 * np.mean(abs(observations) ** 2)
    return np.ascontiguousarray(dictionary), observations, noise, labels


def compare_sbl(name, target, dictionary, observations, noise, labels):
    ours, result = timed(lambda: ss.solvers.sbl(dictionary, observations, noise, groups=labels))
    plain, (gamma, _, _) = timed(
        lambda: plain_em(dictionary, observations, noise, labels), 1, False
    )
    lower = sbl_cost(dictionary, observations, gamma, noise) - result.cost
    report(name, f"{ours:.3f} s against {plain:.1f} s: {plain / ours:.0f} times", target)
    report("  its cost is lower by", f"{lower:.1f}", "0 or more")


if __name__ == "__main__":
    problem = paper_problem()
    compare_sbl("sbl against EM", "100 times", *problem)
    ours, result = timed(lambda: ss.solvers.focuss(*problem[:3]), 7)
    plain, (mean, _) = timed(lambda: plain_focuss(*problem[:3]), 1, False)
    report("focuss", f"{ours:.3f} s against {plain:.1f} s: {plain / ours:.0f} times", "20 times")
    report("  the two agree to", f"{ss.solvers.sdr(result.coefficients, mean):.0f} dB")
    for solver in ss.solvers.sbl, ss.solvers.focuss:
        seconds, _ = timed(lambda solver=solver: solver(*problem[:3], across_bins=False))
        report(f"{solver.__name__}, each of the 255 bins by itself", f"{seconds:.3f} s")
    room = ss.Room.shoebox((6, 6, 3), 0.5, corner=(-2.8, -4.5, -1.2))
    compare_sbl(
        "sbl, 7 images a point, 64 bins", "20 times", *paper_problem(20000, slice(1, 256, 4), room)
    )
