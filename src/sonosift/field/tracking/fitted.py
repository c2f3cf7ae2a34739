"""The sources of one short window by a fit of its cross-spectra, starting from the last one's."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.dsp import speech
from sonosift.field.background import nearest_bins
from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.scoring import refine
from sonosift.field.likelihood.vectors import steering_vectors
from sonosift.field.measurement import Measurement
from sonosift.field.problem import Problem
from sonosift.field.regions import DEPTH
from sonosift.field.search.growth import Search
from sonosift.field.search.listing import list_emitters
from sonosift.field.search.locator import Locator
from sonosift.field.search.proposers import Candidates, Proposer
from sonosift.field.search.reflections import assign_reflections, relative_distances
from sonosift.field.search.rig import are_own
from sonosift.field.search.sustained import shared_emitters
from sonosift.field.tracking.detections import Detection, in_front, offsets
from sonosift.field.tracking.pauses import Pauses
from sonosift.field.tracking.settings import TrackSettings


@dataclass
class _Clearance:
    """The distance, over the range, within which points lie on one source's path."""

    apart: float = 0.0


@dataclass(frozen=True, eq=False)
class _KeepingClear:
    """Proposes nothing beside an emitter or in its beam: a moving source would draw many."""

    proposer: Proposer
    settings: TrackSettings
    clearance: _Clearance

    def propose(self, fit: Fit) -> Candidates:
        candidates = self.proposer.propose(fit)
        both = np.vstack([fit.parameters, candidates.parameters])
        rows = steering_vectors(fit.space, both, fit.bins.frequencies[::4]).rows
        overlap = np.mean(np.abs(rows.conj() @ rows.swapaxes(1, 2)) ** 2, axis=0)
        is_near = overlap > self.settings.search.acceptance.one_beam
        is_near |= relative_distances(fit, fit.space.positions(both)) < self.clearance.apart
        return candidates.only(~np.tril(is_near, -1).any(axis=1)[len(fit) :])


@dataclass(frozen=True, eq=False)
class _WindowLocator(Locator):
    tracking: TrackSettings
    clearance: _Clearance = field(default_factory=_Clearance)

    @cached_property
    def search(self) -> Search:
        usual = super().search
        outside = usual.outside and _KeepingClear(usual.outside, self.tracking, self.clearance)
        return Search(
            usual.settings, _KeepingClear(usual.inside, self.tracking, self.clearance), outside
        )


class FitDetector:
    """For windows like `problem`'s measurement.

    `has_shared` says that a signal shared by the channels in the `pauses` has been taken for no
    source. `last` is the fit that the next one starts from.
    """

    def __init__(self, problem: Problem, pauses: Pauses | None, settings: TrackSettings) -> None:
        self._problem, self._pauses, self._settings = problem, pauses, settings
        self._locator = _WindowLocator(problem, settings.search, settings)
        self.last: Fit | None = None
        self._last_power = np.inf
        self.has_shared = False

    def detect(
        self, window: Measurement, span: tuple[float, float], path: float | None = None
    ) -> list[Detection]:
        """The sources of `window`, which lasts from the first to the second of `span`.

        `path` is how far the fastest goes in it, over its range, if the window was cut for that.
        """
        search, limits = self._settings.search, self._settings.fit
        apart = limits.one_source
        if path is not None:
            apart = float(np.clip(limits.paths * path, limits.least_apart, apart))
        self._locator.clearance.apart = apart
        power, before = window.own_power, self._last_power
        self._last_power = float(power.sum())
        if not power.any():
            return []
        floor = np.maximum(limits.blur * power, limits.leakage * _skirts(power))
        blur = floor[:, None, None] * np.eye(window.csm.shape[1], dtype=np.float32)
        fit = self._locator.find(replace(window, known_csm=window.csm + blur), self.last)
        is_exact = path is not None or self._is_far(fit).any()
        if is_exact:
            fit = self._polished(fit, apart)
        emitters = list_emitters(self._problem, fit, assign_reflections(fit, search), search)
        positions, received = in_front(self._problem, emitters.positions), fit.gamma.sum(axis=0)
        is_shared = self._is_shared(fit)
        self.has_shared |= bool(is_shared.any())
        is_source = ~is_shared & are_own(fit)

        is_close = self._are_close(fit, positions, apart) & is_source
        centres = _cluster_centres(is_close, emitters.is_listed & is_source, received)
        weights = is_close[centres] * (received + 1e-30)
        is_absorbed = is_close[centres].sum(axis=0) > 0
        is_absorbed[centres] = False
        self.last = fit.only(~is_absorbed)

        hits = limits.hits_in_rooms if fit.ambient.is_reverberant else limits.hits
        evidence = np.full(len(fit), 1 / hits)
        if len(fit) and not fit.ambient.is_reverberant and self._last_power > limits.burst * before:
            evidence[(fit.bins.scale @ fit.gamma).argmax()] = 1
        is_doubtful = self._may_be_blur(positions, received)
        if path is not None:  # so few frames leave ghosts anywhere
            is_doubtful |= received < limits.ghost_share * received.max(initial=0)
        pitches = np.sqrt(fit.bins.frequencies**2 @ fit.gamma / (received + 1e-30))
        lag, is_far = _lag(window) if is_exact and len(centres) == 1 else 0.0, self._is_far(fit)
        return [
            Detection(
                row @ positions / row.sum(),
                span,
                evidence[k],
                is_doubtful=is_doubtful[k],
                frequency=pitches[k],
                lag=lag,
                is_far=is_far[k],
            )
            for k, row in zip(centres, weights, strict=True)
        ]

    def is_reverberant(self) -> bool:
        """Whether the last window was, in the band of speech: above it, echoes pass as noise."""
        assert self.last is not None
        fit, search = self.last, self._settings.search
        measurement = fit.bins.measurement
        inside = np.sum(measurement.frequencies * measurement.time_scale < speech.HIGHEST_FREQUENCY)
        if fit.ambient.is_reverberant or inside in (0, len(measurement.frequencies)):
            return fit.ambient.is_reverberant
        step = max(inside // len(fit.bins), 1)
        fit = fit.on(replace(fit.bins, indices=np.arange(0, inside, step)))
        for _ in range(search.intermittence.ambient_rounds):
            fit = fit.with_better_ambient(search.ambient)
        return fit.ambient.is_reverberant

    def _is_far(self, fit: Fit) -> np.ndarray:
        steering = self._problem.steering
        if steering.far_field or fit.ambient.is_reverberant:
            return np.zeros(len(fit), bool)
        return steering.ranges(fit.positions) > DEPTH * steering.layout.aperture

    def _are_close(self, fit: Fit, positions: np.ndarray, apart: float) -> np.ndarray:
        """Which pairs of emitters at `positions` lie on one source's path."""
        gaps = offsets(fit.space.steering, positions, positions, self._settings.gating.ranging)
        is_far = self._is_far(fit)
        are_far = is_far[:, None] & is_far & (gaps < apart)
        return (relative_distances(fit, positions) < apart) | are_far

    def _polished(self, fit: Fit, apart: float) -> Fit:
        """With one emitter for each far source, whose range a second one would share out."""
        received, is_far = fit.gamma.sum(axis=0) + 1e-30, self._is_far(fit)
        positions, parameters = (
            fit.space.region.positions(fit.space.folded(fit.parameters)),
            fit.parameters.copy(),
        )
        is_close = self._are_close(fit, positions, apart) & is_far
        centres = _cluster_centres(is_close, is_far, received)
        if len(centres) < is_far.sum():
            weights, kept = is_close[centres] * received, ~is_far
            merged = weights @ positions / weights.sum(axis=1, keepdims=True)
            parameters[centres, : fit.space.axes], kept[centres] = merged, True
            fit = fit.moved(parameters).only(kept)
        polish = self._settings.fit.polish
        return refine(fit, polish.steps, polish.tolerance)

    def _is_shared(self, fit: Fit) -> np.ndarray:
        """Whether each emitter is no more than the signal that the channels share in the pauses."""
        if not (len(fit) and self._pauses):
            return np.zeros(len(fit), bool)
        limits, bins, usual = self._settings.quiet, fit.bins, self._pauses.usual
        indices = nearest_bins(usual.frequencies, bins.frequencies)
        steady = bins.mics * self._pauses.powers.mean(axis=0)[indices] / bins.scale
        steady *= bins.measurement.bin_width / usual.bin_width
        is_alike = np.abs(fit.vectors.rows.sum(axis=2)) ** 2 > limits.coherence * bins.mics
        explained = fit.gamma * is_alike * (fit.gamma < limits.swing * steady[:, None])
        may_be = explained.sum(axis=0) > limits.mostly_shared * fit.gamma.sum(axis=0)
        if not may_be.any():
            return may_be
        is_seen = self._pauses.shared_power(fit.positions)[indices] > 0
        may_be &= is_seen @ fit.gamma > limits.seen_shared * fit.gamma.sum(axis=0)
        return may_be & shared_emitters(fit, self._settings.search)

    def _may_be_blur(self, positions: np.ndarray, received: np.ndarray) -> np.ndarray:
        steering, limits = self._problem.steering, self._settings.fit
        sights = positions - (0 if steering.far_field else steering.layout.centre)
        sights /= np.linalg.norm(sights, axis=1, keepdims=True)
        is_fainter = received[:, None] < limits.blur_share * received
        return np.any((distances(sights, sights) < limits.blur_angle) & is_fainter, axis=1)


def _cluster_centres(is_close: np.ndarray, is_listed: np.ndarray, power: np.ndarray) -> list[int]:
    """The listed emitters, loudest first, that are close to no louder one of these."""
    centres: list[int] = []
    for emitter in np.argsort(-power):
        if is_listed[emitter] and not is_close[emitter, centres].any():
            centres.append(emitter)
    return centres


def _lag(window: Measurement) -> float:
    """Seconds from its centre to that of its energy: a source that nears is heard mostly late."""
    assert window.recording
    energy = np.diff(window.recording.samples[0].astype(float)) ** 2  # without rumble
    offsets = np.linspace(-0.5, 0.5, len(energy)) * window.recording.duration
    return float(offsets @ energy / (energy.sum() or 1))


def _skirts(power: np.ndarray) -> np.ndarray:
    """For each bin, the loudest bin's `power` over the square of its distance in bins."""
    offsets = np.arange(len(power), dtype=power.dtype) - int(power.argmax())
    return power.max() / np.maximum(offsets**2, 1)
