"""The few pieces of a long recording that stand for it: the best ones by one or more scores."""

from bisect import insort
from collections.abc import Callable, Iterable
from itertools import zip_longest
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from sonosift.dsp.recording import Recording

Kept = TypeVar("Kept")
Score = Callable[[np.ndarray], ArrayLike]


class Ranking(Generic[Kept]):
    """Keeps the `count` best pieces by each of several scores, while the pieces stream past.

    Of equal pieces the earlier wins. The number of scores may grow from piece to piece.
    """

    def __init__(self, count: int = 1) -> None:
        self._count = count
        self._leaders: list[list[tuple[float, Kept]]] = []

    def offer(self, scores: ArrayLike, keep: Callable[[int], Kept]) -> None:
        """Rank a piece by its `scores`; `keep(n)` gives what to hold of it for score `n`."""
        for n, score in enumerate(np.atleast_1d(scores).tolist()):
            if n == len(self._leaders):
                self._leaders.append([])
            leaders = self._leaders[n]
            if len(leaders) < self._count or score > leaders[-1][0]:
                insort(leaders, (score, keep(n)), key=lambda entry: -entry[0])
                del leaders[self._count :]

    def in_turn(self) -> list[Kept]:
        """The best piece by each score, then the second best by each, and so on."""
        return [entry[1] for rank in zip_longest(*self._leaders) for entry in rank if entry]


def total_power(samples: np.ndarray) -> float:
    """The sum of the variances of the channels of `samples` `(channels, samples)`."""
    return samples.var(axis=1).sum()


def best_starts(
    recording: Recording,
    starts: Iterable[int],
    size: int,
    count: int = 1,
    score: Score = total_power,
) -> list[int]:
    """The best of the pieces of a recording, which are read one at a time.

    Parameters
    ----------
    recording : Recording
    starts : iterable of int
        The first samples of the candidates, which may overlap. Wrap them in `progress.steps` to
        show progress.
    size : int
        Samples a piece.
    count : int
        The most pieces to return.
    score : callable
        From a piece `(channels, size)` to one score, or to several `(scores,)`, such as one a
        source. Higher is better. The default finds the loudest piece.

    Returns
    -------
    list of int
        Distinct starts, best first. Several scores take turns, so that each gets its best piece.
    """
    ranking: Ranking[int] = Ranking(count)

    def offer(start: int) -> None:
        ranking.offer(score(recording.read(start, start + size)), lambda _: start)

    for start in starts:
        offer(int(start))
    return list(dict.fromkeys(ranking.in_turn()))[:count]


def joined_pieces(recording: Recording, starts: Iterable[int], size: int) -> np.ndarray:
    """Pieces of `size` samples in time order, without an offset: float32 `(channels, samples)`.

    `joined_pieces(recording, [0], recording.length)` is the whole recording.
    """
    ordered = sorted(starts)
    pieces = np.empty((recording.channels, len(ordered), size), np.float32)
    for n, start in enumerate(ordered):
        pieces[:, n] = recording.read(start, start + size)
    samples = pieces.reshape(recording.channels, -1)
    samples -= samples.mean(axis=1, keepdims=True)
    return samples
