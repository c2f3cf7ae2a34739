"""Noisy recordings of a talker whose true responses are known, for the RTF benchmarks."""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import soxr
from harness import excerpts

import sonosift as ss

RATE = 16000


@dataclass
class Area:
    """Responses for `training`, for `tests` and from an `interferer`, and the array."""

    training: np.ndarray
    tests: np.ndarray
    interferer: np.ndarray
    mics: np.ndarray
    reference: int
    positions: np.ndarray | None = None

    def learn(self, **settings):
        settings = {"taps": 64, "positions": self.positions} | settings
        return ss.rtf.learn(self.training, RATE, self.reference, **settings)

    def take(self, voices, index, seconds, sinr_db=0, lead=0.0):
        """The talker's image and the noise, after `lead` seconds of noise alone."""
        rng, length = np.random.default_rng(index), round((seconds + lead) * RATE)
        order = rng.permutation(len(voices))
        speech = excerpts([voices[k] for k in order[:2]], 2, length + RATE, rng)
        speech[0, : round((1 + lead) * RATE)] *= lead == 0
        responses, crowd = (
            np.array([self.tests[index], self.interferer]),
            [voices[k] for k in order[2:]],
        )
        parts = ss.simulate.talker_in_noise(speech, responses, crowd, self.mics, RATE, index)
        talker, noise = (part[:, RATE:] for part in parts)
        heard = talker[:, round(lead * RATE) :].std()
        return talker, noise * heard / noise.std() * 10 ** (-sinr_db / 20)


def twin_area(t60=0.3, tests=16, every=1):
    """The twin's grid, and test places between its points."""
    twin = ss.simulate.Twin(t60)
    places = np.random.default_rng(0).uniform(twin.grid.min(0), twin.grid.max(0), (tests, 3))
    responses = twin.responses(twin.grid[::every]), twin.responses(places)
    return Area(*responses, twin.responses([twin.interferer])[0], twin.mics, 2, twin.grid[::every])


def head_area(data, name, tests=16):
    """A head's frontal directions, every fourth held out, and a talker at the side."""
    with h5py.File(Path(data, "binaural", name)) as file:
        rate, places = file["Data.SamplingRate"][0], file["SourcePosition"][()]
        padded = np.pad(file["Data.IR"][()], ((0, 0), (0, 0), (128, 128)))
    responses = np.array([soxr.resample(pair.T, rate, RATE).T for pair in padded])
    azimuth, elevation = (places[:, 0] + 180) % 360 - 180, places[:, 1]
    frontal = np.flatnonzero((abs(azimuth) <= 45) & (abs(elevation) <= 30))
    held_out = frontal[2::4]
    side = np.hypot(azimuth - 85, elevation).argmin()
    chosen = np.random.default_rng(0).choice(held_out, tests)
    ears = np.array([[0, 0.09, 0], [0, -0.09, 0]])
    return Area(
        responses[np.setdiff1d(frontal, held_out)], responses[chosen], responses[side], ears, 0
    )
