"""Talkers who take turns around small arrays in a room."""

from functools import cache
from itertools import pairwise

import numpy as np

import sonosift as ss
from sonosift.acoustics.geometry import unit_vectors

RATE = 16000
SQUARE = 0.032 * unit_vectors(np.arange(0, 360, 90), np.zeros(4))
BOARDS = {
    "square": SQUARE,
    "solid": 0.03 * np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]),
    "pair": np.outer([-0.05, 0.05], [1, 0, 0]),
    "line": np.outer(0.08 * np.arange(-2, 3), [1, 0, 0]),
}
AZIMUTHS, ELEVATION, RANGE = np.array([225, 300, 20, 85, 150]), 15, 1.4
SEATS = RANGE * unit_vectors(AZIMUTHS, np.full(5, ELEVATION))


@cache
def responses(board, seat):
    size, corner = (6, 5, 2.9), (-2.8, -2.6, -0.8)
    return ss.simulate.room_responses(size, 0.35, SEATS[[seat]], BOARDS[board], RATE, corner)


def turns(*seconds):
    """Dry speech `(talkers, samples)`, each talking for so long after the last."""
    edges = (RATE * np.cumsum([0.3, *seconds])).astype(int)
    clips, voices = np.zeros((len(seconds), edges[-1] + RATE // 2)), ss.simulate.voices()
    for n, (start, stop) in enumerate(pairwise(edges)):
        clips[n, start:stop] = 0.02 * np.roll(voices[n % 2], -start)[: stop - start]
    return clips


def heard(clips, board="square"):
    rooms = np.concatenate([responses(board, seat) for seat in range(len(clips))])
    return ss.simulate.with_noise(ss.simulate.play_through(clips, rooms).sum(axis=0), 35)
