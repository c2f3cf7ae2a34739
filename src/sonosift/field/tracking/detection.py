"""The sources of one short window, starting from those of the last."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.dsp.covariance import diagonal
from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.vectors import steering_vectors
from sonosift.field.measurement import Measurement
from sonosift.field.problem import Problem
from sonosift.field.search.growth import Search
from sonosift.field.search.listing import list_emitters
from sonosift.field.search.locator import Locator
from sonosift.field.search.proposers import Candidates, Proposer
from sonosift.field.search.reflections import assign_reflections, relative_distances
from sonosift.field.search.settings import Effort, Refinement, Settings

# A window's search starts from the last one's emitters, so it can be brief.
SETTINGS = Settings(
    Effort(search_bins=(40, 40), rounds=2, gain_rounds=0, settling=(Refinement(4, 0.15),))
)
# A moving source fits as a few points along its path. So much added noise hides the faintest.
BLUR = 0.15
ONE_SOURCE = 0.15  # of their range: nearer points lie on one source's path
# A point within so many radians of a source, with under this share of its power, may be its blur.
BLUR_ANGLE, BLUR_SHARE = 0.25, 0.5


@dataclass(frozen=True, eq=False)
class Detections:
    """`positions` `(n, 3)`; those marked `is_doubtful` may only be a louder source's blur."""

    positions: np.ndarray
    is_doubtful: np.ndarray
    is_reverberant: bool = False


@dataclass(frozen=True, eq=False)
class _KeepingClear:
    """Proposes nothing beside an emitter or in its beam: a moving source would draw many."""

    proposer: Proposer

    def propose(self, fit: Fit) -> Candidates:
        candidates = self.proposer.propose(fit)
        both = np.vstack([fit.parameters, candidates.parameters])
        rows = steering_vectors(fit.space, both, fit.bins.frequencies[::4]).rows
        overlap = np.mean(np.abs(rows.conj() @ rows.swapaxes(1, 2)) ** 2, axis=0)
        is_near = overlap > SETTINGS.acceptance.one_beam
        is_near |= relative_distances(fit, fit.space.positions(both)) < ONE_SOURCE
        return candidates.only(~np.tril(is_near, -1).any(axis=1)[len(fit) :])


class _WindowLocator(Locator):
    @cached_property
    def search(self) -> Search:
        usual = super().search
        outside = usual.outside and _KeepingClear(usual.outside)
        return replace(usual, inside=_KeepingClear(usual.inside), outside=outside)


class Detector:
    """For windows like `problem`'s measurement."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._locator = problem, _WindowLocator(problem, SETTINGS)
        self._last: Fit | None = None

    def detect(self, window: Measurement) -> Detections:
        power = diagonal(window.csm).mean(axis=1)
        if not power.any():
            return Detections(np.empty((0, 3)), np.empty(0, bool))
        blur = BLUR * power[:, None, None] * np.eye(window.csm.shape[1], dtype=np.float32)
        fit = self._locator.find(replace(window, known_csm=window.csm + blur), self._last)
        emitters = list_emitters(self._problem, fit, assign_reflections(fit, SETTINGS), SETTINGS)

        positions, received = emitters.positions, fit.gamma.sum(axis=0)
        is_close = relative_distances(fit, positions) < ONE_SOURCE
        centres = _cluster_centres(is_close, emitters.is_listed, received)
        weights = is_close[centres] * (received + 1e-30)
        is_absorbed = is_close[centres].sum(axis=0) > 0
        is_absorbed[centres] = False
        self._last = fit.only(~is_absorbed)
        return Detections(
            weights @ positions / weights.sum(axis=1, keepdims=True),
            self._may_be_blur(positions, received)[centres],
            fit.ambient.is_reverberant,
        )

    def _may_be_blur(self, positions: np.ndarray, received: np.ndarray) -> np.ndarray:
        steering = self._problem.steering
        sights = positions - (0 if steering.far_field else steering.layout.centre)
        sights /= np.linalg.norm(sights, axis=1, keepdims=True)
        is_fainter = received[:, None] < BLUR_SHARE * received
        return np.any((distances(sights, sights) < BLUR_ANGLE) & is_fainter, axis=1)


def _cluster_centres(is_close: np.ndarray, is_listed: np.ndarray, power: np.ndarray) -> list[int]:
    """The listed emitters, loudest first, that are close to no louder one of these."""
    centres: list[int] = []
    for emitter in np.argsort(-power):
        if is_listed[emitter] and not is_close[emitter, centres].any():
            centres.append(emitter)
    return centres
