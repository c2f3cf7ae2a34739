"""Which emitters are only the rig's, and what the others add to it.

The rig may be a little louder or fainter in the run than in its background. What all of it has in
common is taken for that drift, and what one place has beyond it for a source.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from sonosift.acoustics.levels import third_octave_numbers
from sonosift.dsp.covariance import inner
from sonosift.errors import Limitation
from sonosift.field.background import Rig
from sonosift.field.likelihood.bins import Bins
from sonosift.field.likelihood.comparison import Comparison
from sonosift.field.likelihood.fit import Fit
from sonosift.field.problem import Problem
from sonosift.field.search.faint import only
from sonosift.field.search.locator import Findings
from sonosift.field.search.reflections import NO_PARENT
from sonosift.field.search.settings import Settings
from sonosift.field.search.spectra import measure_spectra


@dataclass(frozen=True)
class RigLimits:
    """Ratios of powers, and standard deviations."""

    held: float = 0.1  # of an emitter's sound: with less of it the rig's, the fit's level stands
    drift: float = 1.4  # by which one part of the rig may outgrow the rest
    lone_drift: float = 1.8  # the same for a rig of one source, whose drift nothing else shows
    gains: tuple[float, float] = (0.01, 100.0)
    noted: float = 1.12  # a smaller drift is within any calibration
    other_state: float = 2.8  # a larger one is no drift: the tunnel ran at another speed
    clear: float = 0.7  # of its beam that is an emitter's own, for a bin to tell its drift
    telling_bins: float = 0.1  # share of all, from which a part of the rig tells its drift
    whole: float = 4.0  # of an excess over the whole band
    part: float = 5.5  # and in some run of bins, of which there are many
    audible: float = 1.5  # below it, a third-octave's excess adds nothing to a level
    widening: int = 5  # a run of bins so many times wider still holds a tone that has shifted


LIMITS = RigLimits()


@dataclass(frozen=True, eq=False)
class Accounts:
    """The rig is `gain` times as loud as in the background, and the emitters add `spectra` to it.

    Each is `(emitters,)`: those that `are_own` are more than the rig, and have `rises` over it.
    """

    gain: float
    spectra: np.ndarray
    are_own: np.ndarray
    rises: np.ndarray

    @classmethod
    def of(cls, bins: Bins, parameters: np.ndarray, spectra: np.ndarray, has_diffuse: bool) -> Self:
        """For emitters with `parameters`, to which a fit gave `spectra` `(bins, emitters)`."""
        both = Comparison.of(bins, parameters, spectra, has_diffuse)
        gain = _common_gain(both)
        excess, chance = both.excess(gain)
        rig, chance = gain * both.rig, chance * np.sqrt(bins.redundancy)
        # Each bin counts by how well it shows the rig against the chance of both measurements.
        weights = 1 / chance
        held, added = inner(weights, rig, axis=0), inner(weights, excess, axis=0)
        is_held = held > LIMITS.held * inner(weights, spectra, axis=0)
        is_held |= added < LIMITS.held * inner(weights, spectra, axis=0)
        are_own = ~is_held | _stands_out(excess, rig, weights)
        spectra = np.where(is_held, _band_sums(excess, chance, rig, bins.frequencies), spectra)
        is_told = held > LIMITS.part * np.sqrt(len(bins))
        is_told &= added > LIMITS.whole * np.sqrt(len(bins))
        rises = 1 + np.divide(added, held, np.zeros(len(held)), where=is_told)
        return cls(gain, spectra, are_own & spectra.any(axis=0), rises)


def are_own(fit: Fit) -> np.ndarray:
    """Which emitters are more than the rig's, judged on the bins of `fit` alone."""
    if not (len(fit) and fit.bins.measurement.background):
        return np.ones(len(fit), bool)
    spectra = fit.bins.scale[:, None] * fit.gamma / fit.vectors.norms**2
    return Accounts.of(fit.bins, fit.parameters, spectra, fit.ambient.has_diffuse).are_own


def without_rig(
    problem: Problem, findings: Findings, settings: Settings
) -> tuple[Problem, Findings]:
    """Without the emitters that the background holds too, and with notes on the rig's drift."""
    fit = findings.fit
    measurement = fit.bins.measurement
    if measurement.background is None:
        return problem, findings
    spectra = findings.spectra or measure_spectra(fit, settings)
    bins = Bins.all(fit.space, measurement, fit.bins.gains)
    accounts = Accounts.of(bins, fit.parameters, spectra.emitters, fit.ambient.has_diffuse)
    kept, assignment = accounts.are_own, findings.assignment
    # An echo goes with its source, even if it is too faint to be told from the rig.
    is_copy = ~assignment.is_original
    kept = np.where(is_copy, kept[assignment.parent] | (assignment.parent == NO_PARENT), kept)
    risen = ~kept & ~is_copy & (accounts.rises > LIMITS.noted)
    notes = [
        f"near {problem.region.label(place)} the run is {_decibels(rise)} than the rest of the rig "
        "implies; so small a rise was taken for the rig's own drift, not for a source"
        for place, rise in zip(
            fit.space.folded(fit.parameters)[risen], accounts.rises[risen], strict=True
        )
    ]
    if (found := np.sum(kept & ~is_copy)) < (count := problem.options.sources or 0):
        doubt = f"only {found} of the {count} `sources` stand out of the background"
        problem = replace(problem, warnings=(*problem.warnings, doubt))
    messages = *problem.warnings, *_drift_messages(accounts.gain), *map(Limitation, notes)

    rig = Rig(accounts.gain, fit.positions[~kept])
    findings = only(findings, kept)
    measured = replace(measurement, known_csm=measurement.csm, rig=rig)
    fit = _with_bins(findings.fit, replace(fit.bins, measurement=measured))
    spectra = replace(spectra, emitters=accounts.spectra[:, kept])
    return replace(problem, warnings=messages), replace(findings, fit=fit, spectra=spectra)


def _with_bins(fit: Fit, bins: Bins) -> Fit:
    return Fit(replace(fit.ambient, bins=bins), fit.parameters, fit.free, fit.gamma)


def _common_gain(both: Comparison) -> float:
    """The lower median over the rig's parts, since a source can only add to one of them."""
    # Judged by the sum of both measurements, or the choice of bins would favour one.
    pooled = np.average([both.run, both.rig], 0, both.snapshots)
    is_heard = pooled > LIMITS.clear * np.average(
        [both.run_spread, both.rig_spread], 0, both.snapshots
    )
    is_clear = is_heard & (both.rig > LIMITS.clear / 2 * both.rig_spread)
    is_clear &= both.rig > both.run / LIMITS.gains[1]
    ratios = np.divide(both.run, both.rig, np.full(both.run.shape, np.nan), where=is_clear)
    parts = np.column_stack([ratios, both.rest])
    counts = np.isfinite(parts).sum(axis=0)
    is_telling = counts > LIMITS.telling_bins * len(parts)
    is_telling[:-1] &= counts[:-1] > is_heard.sum(axis=0) / 2
    if not is_telling.any():
        return 1.0
    gain = np.quantile(np.nanmedian(parts[:, is_telling], axis=0), 0.5, method="lower")
    if is_telling.sum() == 1 and not is_telling[-1] and gain > LIMITS.lone_drift:
        return 1.0
    return float(np.clip(gain, *LIMITS.gains))


def _stands_out(excess: np.ndarray, rig: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Whether all bins, or any run of them, have more than chance and drift give."""
    count, scores, drift = len(excess), excess * weights, (LIMITS.drift - 1) * rig * weights
    least = np.maximum(drift.sum(axis=0), LIMITS.whole * np.sqrt(count))
    stands_out = np.minimum(scores, rig * weights + LIMITS.part).sum(axis=0) > least  # by no tone
    for width in (3**power for power in range(1, count.bit_length()) if 3**power < count):
        beyond = _sums(scores, width) - _sums(drift, width).clip(0)
        near, wide = _sums(excess, width), _sums(excess, LIMITS.widening * width)
        is_new = (wide > near / 2) & (near > (LIMITS.drift - 1) * _sums(rig, width))
        stands_out |= np.any((beyond > LIMITS.part * np.sqrt(width)) & is_new, axis=0)
    return stands_out


def _sums(values: np.ndarray, width: int) -> np.ndarray:
    return width * uniform_filter1d(values, width, axis=0, mode="constant")


def _band_sums(
    excess: np.ndarray, chance: np.ndarray, rig: np.ndarray, frequencies: np.ndarray
) -> np.ndarray:
    """Spectra that are nowhere negative, and keep each third-octave's sum where it is audible."""
    spectra, numbers = excess.clip(0), third_octave_numbers(frequencies)
    for number in np.unique(numbers):
        band = numbers == number
        total, deviation = excess[band].sum(axis=0), np.linalg.norm(chance[band], axis=0)
        least = np.maximum(LIMITS.audible * deviation, (LIMITS.noted - 1) * rig[band].sum(axis=0))
        spectra[band] *= total * (total > least) / spectra[band].sum(axis=0).clip(1e-300)
    return spectra


def _drift_messages(gain: float) -> list[str]:
    size, text = (
        max(gain, 1 / gain),
        f"in the run the rig is {_decibels(gain)} than in the background",
    )
    if size > LIMITS.other_state:
        return [f"{text}; check that `background` was taken at the same speed and gain"]
    return [Limitation(f"{text}, which was allowed for")] if size > LIMITS.noted else []


def _decibels(ratio: float) -> str:
    return f"{abs(10 * np.log10(ratio)):.1f} dB {'louder' if ratio > 1 else 'fainter'}"
