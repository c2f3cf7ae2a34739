"""Which of a model's positions a recording's sound comes from.

Speech is sparse, so some time-frequency points hold the talker alone. After whitening by the
recording's own covariance, those points line up with the talker's transfer function. A point of
squared coherence `c` scores `c² / (1 + sharpness · (1 - c))`, which ignores all the others.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from sonosift.compiled import kernel
from sonosift.dsp.cacgmm import directions_of, squared_norms
from sonosift.dsp.covariance import TINY, adjoint, covariance, inverse_root
from sonosift.parallel import map_slices
from sonosift.rtf import early_transfer
from sonosift.rtf.prior import Match, Prior

LOADING = 0.03  # keeps whitening from magnifying the model's errors
SHARPNESS = 20.0  # a point counts by half where its squared coherence is 1/20 short of one
PAIR_SHARPNESS = 80.0  # more for two microphones, to which an interferer nearby looks much the same
DECOY = 1.3  # radians
SHORTLIST = 32  # positions that are compared on all frames, which bounds the time
TEMPERATURE = 0.15  # of the best position's lead over the median: near ties share the weight
SWITCH = 0.03  # of a part's score must be gained by a move, so that a still talker does not wander
DETUNING = 6  # bins by which a shifted response keeps its direction, and loses its reverberation
DETECTION = 1.23  # times the score of chance; the best of thousands of wrong positions reaches 1.18
PAIR_DETECTION = 0.3  # more for two microphones, to which an interferer elsewhere often looks alike
SAME_ROOM = 1.07  # the true response's gain over the shifted one, which another room does not reach
ANECHOIC = 0.98  # a response this coherent with its shifted self has no reverberation to tell by


@dataclass(frozen=True)
class MismatchTest:
    """Whether a talker is clearly detected in the area, and with the model's reverberation."""

    talker_detected: bool
    same_room: bool


@dataclass(frozen=True, eq=False)
class Matcher:
    """Compares a `prior` with the time-frequency points of its `mics`.

    `directions` `(bins, mics, frames)` are the points' unit vectors, `power` `(bins, frames)` is
    their squared norm, and `shape` `(bins, mics, mics)` the covariance of the directions.
    """

    prior: Prior
    mics: np.ndarray
    directions: np.ndarray
    power: np.ndarray
    shape: np.ndarray

    @classmethod
    def of(cls, prior: Prior, mics: np.ndarray, spectra: np.ndarray) -> Self:
        """For `spectra` `(bins, mics, frames)` alone, with no memory of earlier frames."""
        directions = directions_of(spectra)
        return cls(prior, mics, directions, squared_norms(spectra), covariance(directions))

    def matches(self, parts: int = 1, earlier: Match | None = None) -> list[Match]:
        """One match for each run of the frames' equal `parts` in which the talker keeps still.

        The talker is taken to start from the `earlier` match.
        """
        edges = np.linspace(0, self.directions.shape[2], parts + 1).astype(int)
        indices = self._shortlist(edges, earlier)
        bins = np.arange(self.prior.coarse_bins[0], self.prior.bins, 2)
        transfer = self.prior.transfer(indices)[:, self.mics][..., bins].T
        part_of_frame = np.repeat(np.arange(parts), np.diff(edges))
        scores = self._scores(bins, self._probes[bins], transfer, part_of_frame)
        penalty = SWITCH * scores.max(axis=1).mean()
        scores -= self._decoy_scores(bins, self._probes[bins], transfer, part_of_frame)
        if earlier:
            best = earlier.indices[earlier.weights == earlier.weights.max()]
            scores[0, np.isin(indices, best)] += penalty
        return [
            _weighed(slice(edges[first], edges[last]), indices, scores[first:last].sum(axis=0))
            for first, last in pairwise([*_moves(scores, penalty), parts])
        ]

    def mismatch_test(self, matches: list[Match]) -> MismatchTest:
        """Compare the best positions with their own detuned copies, and with chance."""
        bins = self._test_bins
        totals, anechoic = np.zeros(3), False
        for match in matches:
            transfer = self.prior.transfer(match.indices[:1])[0, self.mics].T
            trials = np.stack([transfer[bins + shift] for shift in (0, -DETUNING, DETUNING)], 2)
            own, shifted, _ = np.moveaxis(directions_of(trials), 2, 0)
            anechoic |= bool(np.mean(np.abs(np.vecdot(own, shifted)) ** 2) > ANECHOIC)
            probes = self._probes[bins, match.frames]
            totals += self._scores(bins, probes, trials, np.zeros(probes.shape[1], int))[0]
        score, detuned_score = totals[0], totals[1:].mean()
        reverberation_fits = bool(score > SAME_ROOM * detuned_score)
        chance = self._chance_score * np.count_nonzero(self.directions[bins, 0])
        above_chance = bool(score > (DETECTION + PAIR_DETECTION / self._freedom**3) * chance)
        return MismatchTest(reverberation_fits or above_chance, reverberation_fits or anechoic)

    @cached_property
    def _whitener(self) -> np.ndarray:
        return inverse_root(self.shape[: self.prior.bins], LOADING).astype(np.complex64)

    @cached_property
    def _probes(self) -> np.ndarray:
        """`(bins, frames, mics)`, whose product with a response is its whitened coherence."""
        whitened = directions_of(self._whitener @ self.directions[: self.prior.bins])
        return adjoint(whitened) @ self._whitener

    @property
    def _test_bins(self) -> np.ndarray:
        """From 1/16 to 2/3 of the model's band: higher bins change between training positions.

        Low bins look alike from everywhere and score above chance, which the high ones balance.
        So a rate that cuts the band's top raises its bottom too.
        """
        count = self.prior.bins
        covered = min(self.prior.rate / 2 / early_transfer.BANDWIDTH, 1)
        first = min(int(count / 16 / covered**2), count // 2)
        return np.arange(first, min(int(2 * count / 3 / covered), count - DETUNING))

    @property
    def _freedom(self) -> int:
        """A direction's complex degrees of freedom."""
        return max(len(self.mics) - 1, 1)

    @property
    def _sharpness(self) -> float:
        """Many microphones make a high coherence rarer, and so ask for less of it."""
        return SHARPNESS / self._freedom + PAIR_SHARPNESS / self._freedom**5

    @property
    def _chance_score(self) -> float:
        """The mean score of a random direction, whose squared coherence is Beta(1, mics - 1)."""
        coherence = 1 - np.linspace(0.0005, 0.9995, 1000) ** (1 / self._freedom)
        return float(np.mean(coherence**2 / (1.001 + self._sharpness * (1 - coherence))))

    def _shortlist(self, edges: np.ndarray, earlier: Match | None) -> np.ndarray:
        """The positions worth a full comparison, judged on a few bins' loudest frames."""
        count, parts = len(self.prior.relative_ir), len(edges) - 1
        if count <= 2 * SHORTLIST:
            return np.arange(count)
        bins, frames_a_part = self.prior.coarse_bins, max(16 // parts, 4)
        loudest = [
            first + np.argsort(-self.power[bins, first:last], axis=1)[:, :frames_a_part]
            for first, last in pairwise(edges)
        ]
        part_of_frame = np.repeat(np.arange(parts), [frames.shape[1] for frames in loudest])
        probes = np.take_along_axis(self._probes[bins], np.hstack(loudest)[..., None], axis=1)
        transfer = self.prior.coarse_transfer
        if len(self.mics) < transfer.shape[1]:
            transfer = transfer[:, self.mics]
        scores = self._scores(bins, probes, transfer, part_of_frame)
        scores -= self._decoy_scores(bins, probes, transfer, part_of_frame)
        best = [np.argsort(-scores.sum(axis=0))[:SHORTLIST]]
        best += [np.argsort(-part)[: SHORTLIST // 4] for part in scores]
        if earlier:
            best.append(earlier.indices)
        return np.unique(np.concatenate(best))

    def _decoy_scores(
        self, bins: np.ndarray, probes: np.ndarray, transfer: np.ndarray, part_of_frame: np.ndarray
    ) -> np.ndarray | float:
        """What positions score with a wrong phase between a pair of microphones; else 0.

        Two channels tell so little that an interferer scores for any position with a like
        difference of level. Only the talker's own position needs its phase too.
        """
        if len(self.mics) != 2:
            return 0.0
        turns = np.exp(1j * DECOY * np.array([[0, 1], [0, -1]])).astype(np.complex64)[..., None]
        first, second = (self._scores(bins, probes, transfer * t, part_of_frame) for t in turns)
        return (first + second) / 2

    def _scores(
        self, bins: np.ndarray, probes: np.ndarray, transfer: np.ndarray, part_of_frame: np.ndarray
    ) -> np.ndarray:
        """`(parts, positions)`, for `transfer` `(bins, mics, positions)`."""
        stacked = np.concatenate([self._whitener[bins], probes], axis=1)
        sharpness = np.float32(self._sharpness)

        def add(some_bins: slice) -> np.ndarray:
            total = np.zeros((part_of_frame.max() + 1, transfer.shape[2]), np.float32)
            for rows, columns in zip(stacked[some_bins], transfer[some_bins], strict=True):
                _add_scores((rows @ columns).view(np.float32), part_of_frame, sharpness, total)
            return total

        return np.sum(map_slices(add, len(bins)), axis=0, dtype=float)


def _moves(scores: np.ndarray, penalty: float) -> list[int]:
    """Viterbi: the parts at which the best path through `scores` `(parts, positions)` moves."""
    totals, paths = scores[0], [[0]] * scores.shape[1]
    for part in range(1, len(scores)):
        leader = totals.argmax()
        after_moving, moved = totals[leader] - penalty, [*paths[leader], part]
        paths = [moved if after_moving > totals[n] else path for n, path in enumerate(paths)]
        totals = np.maximum(totals, after_moving) + scores[part]
    return paths[totals.argmax()]


def _weighed(frames: slice, indices: np.ndarray, scores: np.ndarray) -> Match:
    """The best positions under a softmax, without those whose weight would only cost time."""
    order = np.argsort(-scores)[:SHORTLIST]
    ranked = scores[order]
    lead = ranked[0] - np.median(ranked) + 1e-9
    weights = np.exp((ranked - ranked[0]) / (TEMPERATURE * lead))
    kept = weights > 0.02
    return Match(frames, indices[order[kept]], weights[kept] / weights[kept].sum())


@kernel
def _add_scores(
    products: np.ndarray, part_of_frame: np.ndarray, sharpness: np.float32, total: np.ndarray
) -> None:
    """`products` holds each position's whitened response, then its products with the frames."""
    mics, count = len(products) - len(part_of_frame), total.shape[1]
    scale = np.full(count, TINY, np.float32)
    for row in products[:mics]:
        for n in range(count):
            scale[n] += row[2 * n] ** 2 + row[2 * n + 1] ** 2
    for n in range(count):
        scale[n] = np.float32(1) / scale[n]
    for frame in range(len(part_of_frame)):
        row, sums = products[mics + frame], total[part_of_frame[frame]]
        for n in range(count):
            coherence = (row[2 * n] ** 2 + row[2 * n + 1] ** 2) * scale[n]
            sums[n] += coherence**2 / (np.float32(1.001) + sharpness * (np.float32(1) - coherence))
