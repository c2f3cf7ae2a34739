"""Which of a model's places a recording's sound comes from.

Speech is sparse, so some time-frequency points hold the talker alone. After whitening by the
recording's own covariance, those points line up with the talker's transfer function, and a
heavy-tailed function of that coherence ignores all the others.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from sonosift.compiled import kernel
from sonosift.dsp.covariance import adjoint, loaded
from sonosift.parallel import map_slices
from sonosift.rtf.prior import Prior

LOADING = 0.03  # keeps whitening from magnifying the model's errors
SHARPNESS = 20.0  # a point counts by half where its squared coherence is 1/20 short of one
PAIR_SHARPNESS = 80.0  # more for two microphones, to which a rival nearby looks much the same
SHORTLIST, LOUDEST_FRAMES = 32, 16  # places kept, and frames a bin that choose them
TEMPERATURE = 0.15  # of the lead that the best place has over the shortlist's median
SWITCH = 0.03  # of a part's score: what another place must gain for the talker to have moved
DETUNING = 6  # bins by which a shifted response keeps its direction, and loses its reverberation
HEARD = 1.23  # times the score of chance; the best of thousands of wrong places reaches 1.18
PAIR_DOUBT = 0.3  # more for two microphones, to which a rival elsewhere often looks the same
SAME_ROOM = 1.07  # the gain of the true response over the shifted one, in the same room
SMOOTH = 0.98  # a response this coherent with its shifted self has no reverberation to tell by


@dataclass(frozen=True, eq=False)
class Match:
    """The `places` that fit `frames`, and their `weights`, which add up to 1."""

    frames: slice
    places: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Verdict:
    """Whether a talker is clearly `heard` from the area, and with the model's reverberation."""

    heard: bool
    same_room: bool


@dataclass(frozen=True, eq=False)
class Matcher:
    """Unit `vectors` `(bins, mics, frames)` of the prior's `mics`, and their `covariance`."""

    prior: Prior
    mics: np.ndarray
    vectors: np.ndarray
    covariance: np.ndarray

    @cached_property
    def _whitener(self) -> np.ndarray:
        matrices = loaded(self.covariance[: self.prior.bins].astype(complex), LOADING)
        return np.linalg.inv(np.linalg.cholesky(matrices)).astype(np.complex64)

    @cached_property
    def _rows(self) -> np.ndarray:
        """`(bins, frames, mics)`, whose product with a response is its whitened coherence."""
        return adjoint(unit(self._whitener @ self.vectors[: self.prior.bins])) @ self._whitener

    @property
    def _sharpness(self) -> float:
        """Many microphones make a high coherence rarer, and so ask for less of it."""
        freedom = max(len(self.mics) - 1, 1)
        return SHARPNESS / freedom + PAIR_SHARPNESS / freedom**5

    def matches(
        self, loudness: np.ndarray, parts: int, earlier: Match | None = None
    ) -> list[Match]:
        """One match for each stretch of the `parts` in which the talker stays in one place."""
        edges = np.linspace(0, self.vectors.shape[2], parts + 1).astype(int)
        places = self._shortlist(loudness, edges, earlier)
        bins = np.arange(self.prior.coarse_bins[0], self.prior.bins, 2)
        responses = self.prior.spectra(places)[:, self.mics][..., bins].T
        owners = np.repeat(np.arange(parts), np.diff(edges))
        scores = self._scores(bins, self._rows[bins], responses, owners)
        if earlier:
            stayed = np.isin(places, earlier.places[earlier.weights == earlier.weights.max()])
            scores[0, stayed] += SWITCH * scores.max(axis=1).mean()
        starts = _stretches(scores)
        return [
            _weighed(slice(edges[first], edges[last]), places, scores[first:last].sum(axis=0))
            for first, last in zip(starts, [*starts[1:], parts], strict=True)
        ]

    def verdict(self, matches: list[Match]) -> Verdict:
        """Compare the best places with their own detuned copies, and with chance."""
        bins = np.arange(self.prior.bins // 16, 2 * self.prior.bins // 3)
        totals, is_smooth = np.zeros(3), False
        for match in matches:
            response = self.prior.spectra(match.places[:1])[0, self.mics].T
            trials = np.stack([response[bins + n] for n in (0, -DETUNING, DETUNING)], axis=2)
            own, detuned, _ = np.moveaxis(unit(trials), 2, 0)
            is_smooth |= bool(np.mean(np.abs(np.vecdot(own, detuned)) ** 2) > SMOOTH)
            rows = self._rows[bins, match.frames]
            totals += self._scores(bins, rows, trials, np.zeros(rows.shape[1], int))[0]
        freedom = max(len(self.mics) - 1, 1)
        by_chance = 1 - np.linspace(0.0005, 0.9995, 1000) ** (1 / freedom)  # Beta(1, mics - 1)
        chance = np.mean(by_chance**2 / (1.001 + self._sharpness * (1 - by_chance)))
        exact = totals[0] > SAME_ROOM * totals[1:].mean()
        heard = totals[0] > (HEARD + PAIR_DOUBT / freedom**3) * chance * np.count_nonzero(
            self.vectors[bins, 0]
        )
        return Verdict(bool(exact or heard), bool(exact or is_smooth))

    def _shortlist(
        self, loudness: np.ndarray, edges: np.ndarray, earlier: Match | None
    ) -> np.ndarray:
        count, parts = len(self.prior.descriptions), len(edges) - 1
        if count <= 2 * SHORTLIST:
            return np.arange(count)
        bins, each = self.prior.coarse_bins, max(LOUDEST_FRAMES // parts, 4)
        loudest = [
            first + np.argsort(-loudness[bins, first:last], axis=1)[:, :each]
            for first, last in pairwise(edges)
        ]
        owners = np.repeat(np.arange(parts), [frames.shape[1] for frames in loudest])
        rows = np.take_along_axis(self._rows[bins], np.hstack(loudest)[..., None], axis=1)
        responses = self.prior.coarse_spectra
        if len(self.mics) < responses.shape[1]:
            responses = responses[:, self.mics]
        scores = self._scores(bins, rows, responses, owners)
        best = [np.argsort(-scores.sum(axis=0))[:SHORTLIST], *([earlier.places] if earlier else [])]
        best += [np.argsort(-part)[: SHORTLIST // 4] for part in scores]
        return np.unique(np.concatenate(best))

    def _scores(
        self, bins: np.ndarray, rows: np.ndarray, responses: np.ndarray, owners: np.ndarray
    ) -> np.ndarray:
        """`(parts, places)`, for `responses` `(bins, mics, places)` and each row's part."""
        both = np.concatenate([self._whitener[bins], rows], axis=1)
        sharpness = np.float32(self._sharpness)

        def add(part: slice) -> np.ndarray:
            total = np.zeros((owners.max() + 1, responses.shape[2]), np.float32)
            for row, response in zip(both[part], responses[part], strict=True):
                _add_scores((row @ response).view(np.float32), owners, sharpness, total)
            return total

        return np.sum(map_slices(add, len(bins)), axis=0, dtype=float)


def unit(vectors: np.ndarray) -> np.ndarray:
    """`vectors` `(bins, mics, n)`, each scaled to norm 1; silence stays 0."""
    power = np.sum(vectors.real**2 + vectors.imag**2, axis=1, keepdims=True)
    return vectors * (power + 1e-30) ** -0.5


def _stretches(scores: np.ndarray) -> list[int]:
    """The parts at which the best path through `scores` `(parts, places)` changes place."""
    penalty = SWITCH * scores.max(axis=1).mean()
    totals, paths = scores[0], [[0]] * scores.shape[1]
    for part, row in enumerate(scores[1:], 1):
        best = totals.argmax()
        moves = totals[best] - penalty > totals
        paths = [[*paths[best], part] if move else p for move, p in zip(moves, paths, strict=True)]
        totals = np.maximum(totals, totals[best] - penalty) + row
    return paths[totals.argmax()]


def _weighed(frames: slice, places: np.ndarray, scores: np.ndarray) -> Match:
    order = np.argsort(-scores)[:SHORTLIST]
    lead = scores[order[0]] - np.median(scores[order]) + 1e-9
    weights = np.exp((scores[order] - scores[order[0]]) / (TEMPERATURE * lead))
    kept = weights > 0.02
    return Match(frames, places[order[kept]], weights[kept] / weights[kept].sum())


@kernel
def _add_scores(
    products: np.ndarray, owners: np.ndarray, sharpness: np.float32, total: np.ndarray
) -> None:
    """`products` holds each place's whitened response, then its products with the frames."""
    mics, count = len(products) - len(owners), total.shape[1]
    scale = np.full(count, 1e-30, np.float32)
    for row in products[:mics]:
        for n in range(count):
            scale[n] += row[2 * n] ** 2 + row[2 * n + 1] ** 2
    for n in range(count):
        scale[n] = np.float32(1) / scale[n]
    for frame in range(len(owners)):
        row, sums = products[mics + frame], total[owners[frame]]
        for n in range(count):
            coherence = (row[2 * n] ** 2 + row[2 * n + 1] ** 2) * scale[n]
            sums[n] += coherence**2 / (np.float32(1.001) + sharpness * (np.float32(1) - coherence))
