"""Settle a fit, and drop the emitters that do not hold."""

import numpy as np

from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.scoring import refine
from sonosift.field.likelihood.statistics import beam_overlaps, detection_statistic
from sonosift.field.search.settings import Settings


def settled(fit: Fit, settings: Settings, delay_errors: np.ndarray | None = None) -> Fit:
    """With the emitters and the ambient field refined in turn. See `refine` for `delay_errors`."""
    for stage in settings.effort.settling:
        fit = refine(fit, stage.steps, stage.tolerance, delay_errors)
        fit, delay_errors = fit.with_better_ambient(settings.ambient), None
    return fit


def pruned(fit: Fit, settings: Settings) -> Fit:
    """Without the emitters that do not stand out."""
    return survivors(fit, np.full(len(fit), settings.acceptance.threshold), settings)[0]


def survivors(fit: Fit, thresholds: np.ndarray, settings: Settings) -> tuple[Fit, np.ndarray]:
    """The fit without needless emitters, and the indices of those that stay."""
    acceptance, kept = settings.acceptance, np.arange(len(fit))
    while len(fit):
        margins = detection_statistic(fit) / thresholds[kept]
        is_weaker, weak = margins[:, None] < margins, margins < 1
        if weak.any():
            # Of two on one source, each alone looks needless, so the stronger waits.
            with_stronger = (beam_overlaps(fit) * is_weaker)[weak]
            dropped = weak & ~np.any(with_stronger > acceptance.one_beam, axis=0)
            fit, kept = fit.only(~dropped), kept[~dropped]
            continue
        # On another's grating lobe, an emitter can take a single bin from it.
        with_stronger = beam_overlaps(fit, emphasis=2) * is_weaker
        if with_stronger.max() < acceptance.split:
            break
        others = np.arange(len(fit)) != with_stronger.max(axis=1).argmax()
        merging = settings.effort.merging
        merged = refine(fit.only(others), merging.steps, merging.tolerance)
        if detection_statistic(merged, fit.parameters[~others])[0] > acceptance.threshold:
            break
        fit, kept = merged, kept[others]
    return fit, kept


def recalibrated(fit: Fit, settings: Settings) -> Fit | None:
    """With the microphones' gains corrected, if both halves of the bins agree on their errors."""
    acceptance = settings.acceptance
    if not len(fit) or fit.bins.mics < acceptance.mics_an_emitter * len(fit):
        return None
    factors, limits = fit.gain_errors(), (1 / acceptance.largest_gain, acceptance.largest_gain)
    if len(fit.bins) > 1:  # a microphone's phase error is no constant over frequency
        errors = np.log(factors.real.clip(*limits))
    else:
        errors = np.log(np.abs(factors).clip(*limits)) + 1j * np.angle(factors)
    first, second = errors - errors.mean(axis=1, keepdims=True)
    agreement, chance = np.mean(first * second.conj()).real, np.mean(np.abs(first - second) ** 2)
    if agreement < max(acceptance.gain_error**2, chance):
        return None
    return settled(fit.with_gains(np.exp((first + second) / 2)), settings)
