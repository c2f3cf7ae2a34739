"""Add emitters where the proposers point, for as long as that finds sources."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.statistics import detection_statistic, misfit
from sonosift.field.search.acceptance import pruned, recalibrated, settled, survivors
from sonosift.field.search.proposers import Candidates, Proposer
from sonosift.field.search.reflections import assign_reflections
from sonosift.field.search.settings import Settings
from sonosift.field.search.tones import SpectralPeaks, unexplained_tones
from sonosift.limits import MAX_SOURCES


@dataclass
class _Tally:
    """What one run has found, and what it may still try."""

    sources: int
    outside_rounds: int
    gain_rounds: int
    fruitless_rounds: int = 0
    failed_tones: int = 0
    attempts: Counter[int] = field(default_factory=Counter)  # at each bin's tone

    def count(self, sources: int) -> None:
        self.fruitless_rounds = 0 if sources > self.sources else self.fruitless_rounds + 1
        self.sources = max(sources, self.sources)


@dataclass(frozen=True, eq=False)
class Search:
    """Completes any number of fits, from candidates `inside` the region and `outside` it."""

    settings: Settings
    inside: Proposer
    outside: Proposer | None = None
    tones: SpectralPeaks | None = None
    images: Proposer | None = None

    def run(self, fit: Fit) -> Fit:
        """`fit` with every emitter that stands out."""
        effort, acceptance = self.settings.effort, self.settings.acceptance
        tally = _Tally(self.source_count(fit), acceptance.outside_rounds, effort.gain_rounds)
        for _ in range(effort.rounds):
            grown = self._grown_inside(fit)
            grown = self._grown_at_tones(grown, tally, is_stuck=grown is fit)
            grown = self._grown_outside(grown, fit, tally)
            if grown is not fit:
                grown = self._grown_in_mirrors(grown)
            if grown is not fit:
                fit = grown
                tally.count(self.source_count(fit))
                if tally.sources >= effort.most_sources:
                    break
                if not self._finds_only_copies(fit, tally):
                    continue
            # Errors of gain may hide the rest.
            corrected = recalibrated(fit, self.settings) if tally.gain_rounds else None
            if corrected is None:
                break
            fit = pruned(corrected, self.settings)
            tally.gain_rounds -= 1
        return fit

    def with_at_least(self, fit: Fit, count: int) -> Fit:
        """`fit` with `count` sources in the region, even if they do not stand out."""
        for _ in range(count):
            if (found := self.source_count(fit)) >= count:
                break
            best = self.inside.propose(fit).only([0])
            forced = settled(fit.joined(best.parameters, best.free), self.settings)
            if self.source_count(forced) <= found:  # it drifted off, so hold it where it was
                forced = fit.joined(best.parameters, np.zeros_like(best.free))
            fit = forced
        return fit

    def source_count(self, fit: Fit) -> int:
        """How many of its emitters are sources in the region."""
        inside = fit.space.region.contains(fit.space.folded(fit.parameters))
        return int(np.sum(assign_reflections(fit, self.settings).is_original & inside))

    def _finds_only_copies(self, fit: Fit, tally: _Tally) -> bool:
        acceptance = self.settings.acceptance
        is_crowded = len(fit) >= tally.sources + acceptance.most_copies
        return is_crowded or tally.fruitless_rounds >= acceptance.fruitless_rounds

    def _is_narrow(self, fit: Fit) -> bool:
        return len(fit.bins) < self.settings.acceptance.narrow_band

    # Each step below returns the very fit that it was given if it adds nothing.

    def _grown_inside(self, fit: Fit) -> Fit:
        acceptance = self.settings.acceptance
        grown = self._grown(fit, self.inside, acceptance.threshold)
        if grown is fit and self._is_narrow(fit) and misfit(fit) > acceptance.narrow_misfit:
            return self._grown_together(fit)
        return grown

    def _grown_at_tones(self, fit: Fit, tally: _Tally, is_stuck: bool) -> Fit:
        limits, attempts = self.settings.tones, tally.attempts
        while self.tones and tally.failed_tones < limits.most_failures and len(fit) < MAX_SOURCES:
            tones = unexplained_tones(fit, self.settings, is_stuck)
            index = next((tone for tone in tones if attempts[tone] < limits.attempts), None)
            if index is None:
                break
            grown = self._grown_at_tone(fit, self.tones, index)
            attempts[index] += limits.attempts if grown is fit else 1
            tally.failed_tones += grown is fit
            fit = grown
        return fit

    def _grown_at_tone(self, fit: Fit, proposer: SpectralPeaks, index: int) -> Fit:
        """Emitters that have little but this tone may be on its side lobes, so are found anew."""
        squares = fit.gamma**2
        others = fit.only(squares[index] <= self.settings.tones.only_sound * squares.sum(axis=0))
        if others is not fit:
            others = others.with_better_ambient(self.settings.ambient)
        candidates = proposer.propose(others, index)
        grown = self._joined(others, candidates, 0, self.settings.acceptance.threshold)
        is_better = grown is not others and grown.ambient.power[index] < fit.ambient.power[index]
        return grown if is_better else fit

    def _grown_in_mirrors(self, fit: Fit) -> Fit:
        threshold = self.settings.acceptance.threshold
        promise = self.settings.proposal.first_promise * threshold
        for _ in range(self.settings.walls.rounds):
            if not (self.images and len(candidates := self.images.propose(fit))):
                break
            statistics = detection_statistic(fit, candidates.parameters)
            best = np.argsort(-statistics)[: min(len(fit), np.sum(statistics >= promise))]
            if (grown := self._joined(fit, candidates.only(best), promise, threshold)) is fit:
                break
            fit = grown
        return fit

    def _grown_outside(self, fit: Fit, before: Fit, tally: _Tally) -> Fit:
        acceptance = self.settings.acceptance
        # After the very first emitters, the misfit is more likely that of others inside.
        is_due = len(before) > 0 or fit is before
        if not (self.outside and tally.outside_rounds and is_due):
            return fit
        if misfit(fit) <= acceptance.misfit:
            return fit
        best = detection_statistic(fit).max(initial=0)
        threshold = max(acceptance.outside_threshold, acceptance.outside_share * best)
        grown = self._grown(fit, self.outside, threshold)
        tally.outside_rounds = 0 if grown is fit else tally.outside_rounds - 1
        return grown

    def _grown(self, fit: Fit, proposer: Proposer, threshold: float) -> Fit:
        """With the proposer's best candidates, if any of them passes `threshold` once settled."""
        if len(fit) >= MAX_SOURCES or not len(candidates := proposer.propose(fit)):
            return fit
        return self._joined(fit, *self._promising(fit, candidates, threshold), threshold)

    def _joined(self, fit: Fit, candidates: Candidates, promise: float, threshold: float) -> Fit:
        """With those `candidates` that reach `promise` together, and `threshold` once settled."""
        candidates = candidates.only(np.arange(len(candidates))[: MAX_SOURCES - len(fit)])
        if not len(candidates):
            return fit
        joined = fit.joined(candidates.parameters, candidates.free)
        is_new = np.arange(len(joined)) >= len(fit)
        # Together, the side lobes among them lose their promise.
        statistics = detection_statistic(joined)
        kept = ~is_new | (statistics >= min(promise, statistics[is_new].max()))
        joined, is_new = joined.only(kept), is_new[kept]
        joined = settled(joined, self.settings, candidates.delay_error * is_new)
        thresholds = np.where(is_new, threshold, self.settings.acceptance.threshold)
        grown, stayed = survivors(joined, thresholds, self.settings)
        return grown if is_new[stayed].any() else fit

    def _promising(
        self, fit: Fit, candidates: Candidates, threshold: float
    ) -> tuple[Candidates, float]:
        """The candidates that are worth refining, and the statistic that they had to reach."""
        proposal, is_narrow = self.settings.proposal, self._is_narrow(fit)
        statistics = detection_statistic(fit, candidates.parameters)
        share = proposal.first_promise if is_narrow or not len(fit) else proposal.promise
        promise = max(share * threshold, proposal.side_lobe * statistics.max())
        room = 1 if is_narrow else proposal.at_once * proposal.haste(len(fit))
        best = np.argsort(-statistics)[:room]
        return candidates.only(best[statistics[best] >= promise]), promise

    def _grown_together(self, fit: Fit) -> Fit:
        """In a narrow band, sources hide each other until all of them are in the model."""
        settings, trial = self.settings, fit
        room = min(fit.bins.mics // 2, MAX_SOURCES) - len(fit)
        for _ in range(min(settings.proposal.look_ahead, room)):
            if not len(candidates := self.inside.propose(trial)):
                break
            best = candidates.only([detection_statistic(trial, candidates.parameters).argmax()])
            trial = settled(trial.joined(best.parameters, best.free), settings)
        for _ in range(settings.effort.gain_rounds):
            if (corrected := recalibrated(trial, settings)) is None:
                break
            trial = corrected
        trial = pruned(trial, settings)
        return settled(trial, settings) if len(trial) > len(fit) else fit
