"""Sources far under the loudest, which the errors of those ones' model would hide.

All that is coherent with the known emitters is taken out of the cross-spectra, and what remains is
searched like any other measurement.
"""

from dataclasses import replace

import numpy as np

from sonosift.field.likelihood.bins import Bins
from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.remainder import remainder
from sonosift.field.likelihood.statistics import misfit
from sonosift.field.measurement import Measurement
from sonosift.field.problem import Problem
from sonosift.field.search.locator import Findings, Locator
from sonosift.field.search.reflections import NO_PARENT, Assignment, repeats_another
from sonosift.field.search.settings import Settings
from sonosift.field.search.spectra import Spectra, measure_spectra, over_all_bins


def with_faint_sources(problem: Problem, findings: Findings, settings: Settings) -> Findings:
    """`findings`, and after them the sources that their emitters hid."""
    fit, assignment = findings.fit, findings.assignment
    if problem.options.sources is not None or findings.spectra or findings.is_paused:
        return findings
    # What was taken for a faint copy is judged again: a true one goes out with its original.
    is_known = assignment.is_original | assignment.is_echo
    known = fit.only(is_known)
    if not _may_hide_sources(known, settings):
        return findings
    rest = replace(problem, measurement=_whole_remainder(known, settings))
    acceptance = replace(settings.acceptance, threshold=settings.faint.threshold)
    faint = Locator(
        rest, replace(settings, acceptance=acceptance), removed=known.parameters
    ).locate()
    if faint.fit.ambient.is_reverberant or not len(faint.fit):
        return findings
    return _together(only(findings, is_known), faint, settings)


def _may_hide_sources(fit: Fit, settings: Settings) -> bool:
    """Whether anything is coherent in a sample of the bins that the emitters fill."""
    limits, bins = settings.faint, fit.bins
    if not 0 < len(fit) <= min(bins.snapshots, bins.mics) * limits.most_removed:
        return False
    filled = bins.indices[fit.ambient.power < limits.filled]
    if len(filled) < settings.acceptance.narrow_band:
        return False
    sample = filled[(2 * np.arange(limits.sample) + 1) * len(filled) // (2 * limits.sample)]
    rest = remainder(fit.on(replace(bins, indices=sample)))
    space = replace(fit.space, removed=fit.parameters)
    left = Fit.empty(Bins.all(space, rest)).with_better_ambient(settings.ambient, try_diffuse=False)
    return misfit(left) > limits.misfit


def _whole_remainder(fit: Fit, settings: Settings) -> Measurement:
    parts = over_all_bins(fit, remainder, settings)
    return replace(
        fit.bins.measurement,
        snapshots=float(np.mean([part.snapshots for part in parts])),
        known_csm=np.concatenate([part.csm for part in parts]),
    )


def only(findings: Findings, kept: np.ndarray) -> Findings:
    old = findings.assignment
    numbers = np.append(np.where(kept, np.cumsum(kept) - 1, NO_PARENT), NO_PARENT)
    parts = numbers[old.parent], old.delay, old.is_echo, old.is_duplicate
    assignment = Assignment(*(part[kept] for part in parts))
    return Findings(
        findings.fit.only(kept), assignment, findings.statistic[kept], findings.errors[kept]
    )


def _together(loud: Findings, faint: Findings, settings: Settings) -> Findings:
    """Each faint emitter keeps the spectrum that it has in the remainder."""
    fit, count = loud.fit.joined(faint.fit.parameters, faint.fit.free), len(loud.fit)
    first, second = loud.assignment, faint.assignment
    whole, rest = measure_spectra(fit, settings), measure_spectra(faint.fit, settings)
    emitters = np.hstack([whole.emitters[:, :count], rest.emitters])
    received = emitters.sum(axis=0) * np.mean(fit.vectors.norms**2, axis=0)
    is_copy = repeats_another(fit, count, received, settings)
    is_copy |= _share_beside_traces(faint.fit) < settings.faint.apart
    is_copy = is_copy[second.parent]
    assignment = Assignment(
        np.append(first.parent, np.where(is_copy, NO_PARENT, count + second.parent)),
        np.append(first.delay, second.delay),
        np.append(first.is_echo, second.is_echo),
        np.append(first.is_duplicate, second.is_duplicate),
    )
    return Findings(
        fit,
        assignment,
        np.append(loud.statistic, faint.statistic),
        np.vstack([loud.errors, faint.errors]),
        Spectra(emitters, whole.noise, whole.diffuse),
    )


def _share_beside_traces(faint: Fit) -> np.ndarray:
    """Of each emitter's sound `(emitters,)`, what no sum of the removed ones' traces could be."""
    basis = np.linalg.qr(faint.bins.traces.swapaxes(1, 2))[0]
    beside = 1 - np.sum(np.abs(faint.vectors.rows.conj() @ basis) ** 2, axis=2)
    return np.average(beside, axis=0, weights=faint.gamma + 1e-30)
