"""Telling sources from what only repeats them: echoes, and the errors of a point's model.

In the matrices here, `[j, k]` says whether emitter `j` is a copy of emitter `k`.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.dsp import speech
from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.statistics import (
    beam_overlaps,
    company,
    detection_statistic,
    lagged_coherences,
    predictable_shares,
)
from sonosift.field.search.settings import Settings
from sonosift.field.search.walls import Walls

NEAREST_SOURCE = 4.0  # times under the usual range: a still nearer source must be a small one
NO_PARENT = -1  # a copy whose original is not among the emitters


@dataclass(frozen=True, eq=False)
class Assignment:
    """For each emitter: the one that it repeats (`parent`, itself for a source), `delay` s late.

    An echo comes from another place. A duplicate lies in its parent's beam, and is a part of it.
    """

    parent: np.ndarray
    delay: np.ndarray
    is_echo: np.ndarray
    is_duplicate: np.ndarray

    @classmethod
    def independent(cls, count: int) -> Self:
        return cls(np.arange(count), np.zeros(count), np.zeros(count, bool), np.zeros(count, bool))

    @property
    def is_original(self) -> np.ndarray:
        return self.parent == np.arange(len(self.parent))

    def echoes_of(self, source: int) -> np.ndarray:
        """Their indices, the earliest first."""
        echoes = np.flatnonzero((self.parent == source) & self.is_echo & (self.delay > 0))
        return echoes[np.argsort(self.delay[echoes])]


def assign_reflections(fit: Fit, settings: Settings) -> Assignment:
    """Correlate the emitters' estimated signals, and trace each copy to its source."""
    if len(fit) < 2 or len(fit.bins) < settings.acceptance.narrow_band:
        return Assignment.independent(len(fit))
    pairs = _Pairs(fit, settings)
    echo = (pairs.clear_echoes() & ~pairs.is_image.T) | pairs.is_image
    duplicate = pairs.duplicates(echo)
    echo = (echo | pairs.blurred_echoes()) & ~duplicate
    assignment = _families(pairs, echo, duplicate)
    _adopt_predictable(fit, assignment, settings)
    return assignment


def repeats_another(fit: Fit, loud: int, received: np.ndarray, settings: Settings) -> np.ndarray:
    """Whether each emitter after the first `loud` is a late copy of one of those, or in its place.

    `received` is each one's power. Its signal may be mostly theirs,
    so that a likeness without a lag says nothing.
    """
    limits = settings.reflections
    is_part = beam_overlaps(fit) > limits.size_overlap
    is_part |= _is_under(received, settings.faint.beside)
    is_part &= relative_distances(fit, fit.front_positions) < limits.source_size
    is_part |= _is_under(received, settings.faint.deepest)
    return np.any((_Pairs(fit, settings).clear_echoes() | is_part)[loud:, :loud], axis=1)


def relative_distances(fit: Fit, positions: np.ndarray) -> np.ndarray:
    """The distances `(n, n)` between `positions`, over the range of the nearer.

    A real source is no smaller for being near, so a short range counts as a usual one.
    """
    steering = fit.space.steering
    ranges = steering.ranges(positions)
    if not steering.far_field:
        usual = speech.TALKING_DISTANCE * fit.bins.measurement.time_scale * steering.speed_of_sound
        ranges = np.clip(usual, ranges, NEAREST_SOURCE * ranges)
    return distances(positions, positions) / np.minimum.outer(ranges, ranges)


class _Pairs:
    """What each pair of emitters has in common."""

    def __init__(self, fit: Fit, settings: Settings) -> None:
        self._fit, self._limits = fit, settings.reflections
        self._one_beam = settings.acceptance.one_beam
        coherence, deviations, self.lags = lagged_coherences(fit)
        # What sounds where the other is silent is no copy of it, whatever else the two share.
        # In a room, though, an echo may be all that is heard of a source in some bins.
        self._is_accompanied = (company(fit) > self._limits.company) | fit.ambient.is_reverberant
        self.coherence = coherence * (deviations > self._limits.chance) * self._is_accompanied
        self._received, self._statistic = fit.gamma.sum(axis=0), detection_statistic(fit)
        self._is_trace = _is_under(self._received, self._limits.trace)
        delays = fit.space.steering.direct_delays(fit.positions)
        arrivals = delays.mean(axis=1)
        delays -= arrivals[:, None]
        # A tone fits many lags, so an image's lag is taken from its path.
        walls, self.support = Walls.of(fit, settings), np.zeros(coherence.shape)
        self.support[walls.images, walls.sources] = walls.support
        self.is_image = self.support > 0
        paths = arrivals[:, None] - arrivals
        self.lags = np.where(self.is_image | self.is_image.T, paths, self.lags)
        # A wall has all the microphones on the source's side, so its echo is later at every one.
        self._is_late = self.lags + (delays[:, None] - delays).min(axis=2) > 0

    def clear_echoes(self) -> np.ndarray:
        limits, fit = self._limits, self._fit
        emitted = self._received / np.mean(fit.vectors.norms**2, axis=0)
        is_weaker = _is_under(emitted, limits.as_loud) | fit.ambient.is_reverberant
        is_weaker &= _is_under(self._received, limits.loudest_echo)
        return self._is_late & is_weaker & (self.coherence > limits.copy)

    def blurred_echoes(self) -> np.ndarray:
        limits = self._limits
        is_slight = _is_under(self._statistic, limits.blurred_share)
        is_copy = self._is_late & (self.coherence > limits.blurred_copy)
        return is_copy & is_slight & self._fit.ambient.is_reverberant

    def faint_copies(self) -> np.ndarray:
        """A source's directivity, or another error of its model, seen elsewhere."""
        limits = self._limits
        needed = np.where(self._is_trace, limits.copy, limits.close_copy)
        return _is_under(self._received, limits.faint) & (self.coherence > needed)

    def duplicates(self, echo: np.ndarray) -> np.ndarray:
        limits, fit = self._limits, self._fit
        overlap, distance = beam_overlaps(fit), relative_distances(fit, fit.front_positions)
        resembles = (self.coherence > limits.close_copy) & (overlap > self._one_beam)
        if self._is_trace.any():
            # A tone is faint over all bins too. In its own it outdoes the other, or lies elsewhere.
            products = fit.gamma.T @ fit.gamma
            is_hidden = self._is_trace & (np.diag(products)[:, None] < products)
            resembles |= is_hidden & (beam_overlaps(fit, emphasis=2) > self._one_beam)
        duplicate = (resembles & ~echo) | (overlap > limits.same)
        duplicate |= (distance < limits.touching) & (overlap > limits.touching_overlap)
        if fit.ambient.is_reverberant:
            duplicate |= (distance < limits.source_size) & (overlap > limits.size_overlap)
            duplicate |= overlap > limits.same_in_rooms
        duplicate &= self._is_accompanied | (distance < limits.source_size)
        return duplicate & _is_under(self._statistic, 1)


def _is_under(values: np.ndarray, share: float) -> np.ndarray:
    return values[:, None] < share * values


def _families(pairs: _Pairs, echo: np.ndarray, duplicate: np.ndarray) -> Assignment:
    """Join each copy, with its own copies, to its likeliest original; the firmest ties first."""
    assignment = Assignment.independent(len(echo))
    is_tied = echo | duplicate | pairs.faint_copies()
    firmness = np.where(is_tied, 1 + pairs.coherence + duplicate + pairs.support, 0)
    for copy in np.argsort(-firmness.max(axis=1)):
        original = firmness[copy].argmax()
        root = assignment.parent[original]
        if is_tied[copy, original] and root != copy:
            family = assignment.parent == copy
            assignment.parent[family] = root
            assignment.delay[family] += pairs.lags[copy, original] + assignment.delay[original]
            assignment.is_echo[copy] = echo[copy, original]
            assignment.is_duplicate[copy] = duplicate[copy, original]
    return assignment


def _adopt_predictable(fit: Fit, assignment: Assignment, settings: Settings) -> None:
    """Faint emitters that do not stand out once all that the loud sources predict is taken off."""
    received = fit.gamma.sum(axis=0)
    loud = assignment.is_original & (received >= settings.reflections.loud * received.max())
    faint = assignment.is_original & ~loud
    if not (loud.any() and faint.any()):
        return
    shares = predictable_shares(fit, loud)
    by_chance = loud.sum() / fit.bins.snapshots
    left = 1 - shares.sum(axis=1).clip(0, 1) + by_chance
    # Reverberation longer than a frame is not predicted, so in a room more must be left.
    threshold = settings.acceptance.threshold * (2 if fit.ambient.is_reverberant else 1)
    for copy in np.flatnonzero(faint & (detection_statistic(fit, share=left) < threshold)):
        family = assignment.parent == copy
        assignment.parent[family] = np.flatnonzero(loud)[shares[:, :, copy].sum(axis=0).argmax()]
        assignment.is_echo[family] = False
