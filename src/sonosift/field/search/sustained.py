"""Sources without onsets to vote for them: found by the search of averages, where others rest."""

from dataclasses import dataclass, replace

import numpy as np

from sonosift.field.likelihood.bins import Bins
from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.statistics import detection_statistic
from sonosift.field.measurement import Measurement
from sonosift.field.problem import Problem
from sonosift.field.search.locator import Findings, Locator
from sonosift.field.search.settings import Settings
from sonosift.field.search.spectra import measure_spectra
from sonosift.field.search.uncertainty import with_true_errors


@dataclass(frozen=True, eq=False)
class Sighted:
    """One source: `coordinates` and `errors` `(axes,)`, and Pa² a bin over the whole recording."""

    coordinates: np.ndarray
    errors: np.ndarray
    statistic: float
    spectrum: np.ndarray


def steady_sources(
    problem: Problem, pauses: Measurement, deepest: Measurement, settings: Settings
) -> tuple[list[Sighted], bool]:
    """Those that go on through `pauses`, and whether the channels share a signal that is no sound.

    A steady source is as strong in the `deepest` pauses, where speech and its tail are not.
    """
    findings = _search(problem, pauses, settings)
    fit = findings.fit
    if not len(fit):
        return [], False
    again = fit.on(Bins(fit.space, deepest, fit.bins.indices, fit.bins.gains))
    for _ in range(settings.intermittence.ambient_rounds):
        again = again.with_better_ambient(settings.ambient)
    deep, shallow = (each.gamma * each.bins.scale[:, None] for each in (again, fit))
    # Each bin counts by the emitter's share of it, so that neither a rumble nor a hiss decides.
    kept = np.sum(deep / (deep + shallow + 1e-300) * fit.gamma, axis=0) / fit.gamma.sum(axis=0)
    is_steady = kept > settings.intermittence.steadiness * (1 - kept)
    is_steady &= detection_statistic(again) > settings.acceptance.threshold
    is_shared = shared_emitters(fit, settings)
    return _sighted(findings, is_steady & ~is_shared, 1.0, settings), bool(is_shared.any())


def sources_between_turns(problem: Problem, rest: Measurement, settings: Settings) -> list[Sighted]:
    """Those of the `rest` of the time, such as a tone that is switched on and off."""
    findings = _search(problem, rest, settings)
    share = rest.snapshots / problem.measurement.snapshots
    return _sighted(findings, ~shared_emitters(findings.fit, settings), share, settings)


def _search(problem: Problem, measurement: Measurement, settings: Settings) -> Findings:
    part = replace(problem, measurement=measurement, options=replace(problem.options, sources=None))
    return with_true_errors(part, Locator(part, settings).locate(), settings)


def _sighted(
    findings: Findings, chosen: np.ndarray, share: float, settings: Settings
) -> list[Sighted]:
    emitters = np.flatnonzero(chosen & findings.assignment.is_original)
    if not len(emitters):
        return []
    spectra, places = (
        share * measure_spectra(findings.fit, settings).emitters,
        findings.fit.parameters,
    )
    return [
        Sighted(places[k], findings.errors[k], findings.statistic[k], spectra[:, k])
        for k in emitters
    ]


def shared_emitters(fit: Fit, settings: Settings) -> np.ndarray:
    """Whether one signal on all channels, such as hum, would do as well as each emitter."""
    is_shared = np.zeros(len(fit), bool)
    for emitter in range(len(fit)):
        others = fit.only(np.arange(len(fit)) != emitter)
        expected, measured = others.probe(fit.parameters[[emitter]])
        precision, excess = others.residual.precision, others.residual.excess
        shared = 1 + excess.sum(axis=(1, 2)).real / precision.sum(axis=(1, 2)).real
        ratios = np.clip([shared, (measured / expected)[:, 0]], 1, None)
        # Logarithms, or the lowest bins would decide, in which all sound is alike on all channels.
        gains = np.log(ratios).sum(axis=1)
        is_shared[emitter] = gains[0] > settings.intermittence.shared * gains[1]
    return is_shared
