"""The search of one measurement: grow a fit on its loudest bins, then settle it on more."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from sonosift.field.likelihood.bins import Bins
from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.scoring import refine, standard_errors
from sonosift.field.likelihood.space import ParameterSpace
from sonosift.field.likelihood.statistics import detection_statistic, misfit
from sonosift.field.measurement import Measurement
from sonosift.field.problem import Problem
from sonosift.field.search.acceptance import pruned, settled
from sonosift.field.search.growth import Search
from sonosift.field.search.proposers import PeaksOutside, ResidualPeaks
from sonosift.field.search.range_ambiguities import at_likeliest_ranges, with_one_on_each_sight
from sonosift.field.search.reflections import Assignment, assign_reflections
from sonosift.field.search.settings import Settings
from sonosift.field.search.spectra import Spectra
from sonosift.field.search.tones import SpectralPeaks
from sonosift.field.search.walls import MirrorImages
from sonosift.limits import MAX_SOURCES


@dataclass(frozen=True, eq=False)
class Findings:
    """A final `fit`, with each emitter's `assignment`, detection `statistic` and `errors`.

    If the search `is_paused` at a crowd of sources, they are rough, and more may be left.
    The first `voted` emitters were placed by their onsets, over a wide band.
    """

    fit: Fit
    assignment: Assignment
    statistic: np.ndarray
    errors: np.ndarray
    spectra: Spectra | None = None
    is_paused: bool = False
    voted: int = 0

    @classmethod
    def of(cls, fit: Fit, settings: Settings) -> Self:
        assignment = assign_reflections(fit, settings)
        return cls(fit, assignment, detection_statistic(fit), standard_errors(fit))


def parameter_space(problem: Problem) -> ParameterSpace:
    duration = problem.measurement.frame_duration
    return ParameterSpace(problem.steering, problem.region, problem.options.multipoles, duration)


@dataclass(frozen=True, eq=False)
class Locator:
    """Finds emitters in any number of measurements of the size and band of `problem`'s.

    `removed` is as in `ParameterSpace`.
    """

    problem: Problem
    settings: Settings
    removed: np.ndarray | None = field(default=None, kw_only=True)

    @cached_property
    def space(self) -> ParameterSpace:
        return replace(parameter_space(self.problem), removed=self.removed)

    @cached_property
    def search(self) -> Search:
        arguments = self.space, self.problem.measurement, self.settings
        inside = ResidualPeaks(*arguments)
        if self.space.steering.propagation.room:
            return Search(self.settings, inside)
        tones = SpectralPeaks(self.settings, self.problem.region_given)
        images = MirrorImages(self.settings)
        return Search(self.settings, inside, PeaksOutside(*arguments), tones, images)

    def start(self, measurement: Measurement, earlier: Fit | None = None) -> Fit:
        """A fit of the bins to search, with those emitters of an `earlier` fit that still hold."""
        if earlier is None or not len(earlier):
            fit = Fit.empty(self.search_bins(measurement))
            if self.removed is not None:  # their traces are in the model already, and are no noise
                for _ in self.settings.effort.settling:
                    fit = fit.with_better_ambient(self.settings.ambient, try_diffuse=False)
            return fit
        fit = Fit.empty(self.search_bins(measurement, earlier.bins.gains))
        fit = fit.joined(earlier.parameters, earlier.free)
        fit = pruned(fit.with_better_ambient(self.settings.ambient), self.settings)
        return settled(fit, self.settings)

    def find(self, measurement: Measurement, earlier: Fit | None = None) -> Fit:
        """The emitters of `measurement`, on its loudest bins."""
        fit = self.start(measurement, earlier)
        if not self.space.steering.propagation.room:
            fit = self.search.run(fit)
            return fit if self.has_crowd(fit) else with_one_on_each_sight(fit, self.settings)
        if len(fit):
            return self._in_room(fit)
        # The second start is for when the first fails. A line cannot place images off its plane.
        starts = [self._from_direct_sound, lambda empty: empty]
        fits = []
        for start in starts if self.space.steering.layout.dimensions > 1 else starts[::-1]:
            fits.append(self._in_room(start(fit)))
            if misfit(fits[-1]) < self.settings.acceptance.misfit or self.has_crowd(fits[-1]):
                return fits[-1]
        return min(fits, key=lambda fit: fit.cost().sum())

    def _in_room(self, start: Fit) -> Fit:
        fit = self.search.run(start)
        if not len(fit) or self.has_crowd(fit):
            return fit
        return self.search.run(at_likeliest_ranges(fit, self.settings))

    @cached_property
    def _without_walls(self) -> "Locator":
        return replace(self, problem=replace(self.problem, steering=self.space.steering.direct()))

    def _from_direct_sound(self, empty: Fit) -> Fit:
        """A start in a known room, where a source and its images interfere in many fringes.

        Without the walls each image is an emitter of its own, and there are no fringes.
        """
        steering, found = self.space.steering, self._without_walls.find(empty.bins.measurement)
        assert steering.propagation.room
        parameters, free = found.parameters, found.free
        if found.space.steering.is_mirror_symmetric:
            parameters = np.hstack([found.space.folded(parameters), parameters[:, 3:]])
            if not steering.is_mirror_symmetric:  # the walls tell the array's two sides apart
                behind = steering.layout.mirrored(parameters[:, :3], far_field=False)
                parameters = np.vstack([parameters, np.hstack([behind, parameters[:, 3:]])])
                free = np.vstack([free, free])
        inside = steering.propagation.room.contains(parameters[:, :3])
        fit = empty.joined(parameters[inside], free[inside])
        for _ in self.settings.effort.settling:
            fit = fit.with_better_ambient(self.settings.ambient)
        return pruned(settled(pruned(fit, self.settings), self.settings), self.settings)

    def has_crowd(self, fit: Fit) -> bool:
        """Whether the search paused at `fit`, before its last limit."""
        most = self.settings.effort.most_sources
        return most <= len(fit) and most < MAX_SOURCES and most <= self.search.source_count(fit)

    def locate(self, earlier: Fit | None = None) -> Findings:
        """The emitters of the problem's own measurement, from those of a paused search on."""
        settings, count = self.settings, self.problem.options.sources
        fit = self.find(self.problem.measurement, earlier)
        if count is not None:  # the user's count stands, however weak or close the sources are
            fit = self.search.with_at_least(fit, int(count))
            return Findings.of(self.polished(self.on_final_bins(fit)), settings)
        if self.has_crowd(fit):
            return replace(Findings.of(fit, settings), is_paused=True)
        fit = fit.only(~assign_reflections(fit, settings).is_duplicate)
        fit = self.polished(self.on_final_bins(fit))
        fit = fit.only(detection_statistic(fit) > settings.acceptance.threshold)
        return Findings.of(fit, settings)

    def search_bins(self, measurement: Measurement, gains: np.ndarray | None = None) -> Bins:
        effort, bins = self.settings.effort, Bins.all(self.space, measurement, gains)
        wanted = effort.search_bins_a_snapshot * self.problem.measurement.snapshots
        affordable = effort.search_values / bins.mics**2
        return bins.strongest(int(np.clip(min(wanted, affordable), *effort.search_bins)))

    def on_final_bins(self, fit: Fit) -> Fit:
        effort, bins = self.settings.effort, fit.bins
        wanted = effort.final_bins_a_squared_snapshot * bins.snapshots**2
        count = max(int(min(wanted, effort.final_values / bins.mics**2)), len(bins))
        fit = fit.on(bins.strongest(count))
        return fit.with_better_ambient(self.settings.ambient, try_diffuse=False)

    def polished(self, fit: Fit) -> Fit:
        effort = self.settings.effort
        stage = effort.final_with_multipoles if self.space.weights else effort.final
        return refine(fit, stage.steps, stage.tolerance)
