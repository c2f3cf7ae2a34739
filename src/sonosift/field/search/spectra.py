"""The spectra of given emitters over all bins. Every source's level comes from here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from sonosift.field.likelihood.bins import LOADING, Bins
from sonosift.field.likelihood.fit import Fit
from sonosift.field.search.settings import Settings
from sonosift.parallel import map_slices

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Spectra:
    """In Pa² a bin. `emitters` `(bins, emitters)` are at 1 m; the others are as in `Ambient`."""

    emitters: np.ndarray
    noise: np.ndarray
    diffuse: np.ndarray


def measure_spectra(fit: Fit, settings: Settings) -> Spectra:
    """Those of the emitters of `fit`, on all the bins of its measurement."""
    parts = over_all_bins(fit, _in_pascals, settings)
    return Spectra(
        np.concatenate([part.emitters for part in parts]),
        np.concatenate([part.noise for part in parts]),
        np.concatenate([part.diffuse for part in parts]),
    )


def over_all_bins(fit: Fit, use: Callable[[Fit], Result], settings: Settings) -> list[Result]:
    """`use` of the same emitters on all the bins of their measurement, a run of bins at a time."""
    total, mics = len(fit.bins.measurement.frequencies), fit.bins.mics
    runs = -(-total // max(settings.effort.final_values // mics**2, len(fit.bins)))
    sweeps = settings.effort.final_sweeps + len(fit) // 3

    def on_run(bins: slice) -> Result:
        part = fit
        if len(fit.bins) < total:
            part = fit.on(replace(fit.bins, indices=np.arange(total)[bins]))
        ambient = part.ambient.improved(part.residual, settings.ambient, try_diffuse=False)
        # Powers that were kept from rougher fits may hold a louder emitter's window mismatch.
        return use(Fit(ambient, part.parameters, part.free, None, part.vectors, sweeps))

    return map_slices(on_run, total, -(-total // runs))


def spectra_at(bins: Bins, parameters: np.ndarray, settings: Settings) -> Spectra:
    """Those of emitters that were found in another way, in white noise."""
    fit = Fit.empty(bins.strongest(settings.effort.search_bins[0]))
    fit = fit.joined(parameters, np.zeros(parameters.shape, bool))
    for _ in settings.effort.settling:
        fit = fit.with_better_ambient(settings.ambient, try_diffuse=False)
    return measure_spectra(fit, settings)


def _in_pascals(fit: Fit) -> Spectra:
    scale, ambient = fit.bins.scale, fit.ambient
    return Spectra(
        emitters=scale[:, None] * fit.gamma / fit.vectors.norms**2,
        noise=scale[:, None] * (ambient.noise - LOADING) * np.abs(fit.bins.gains) ** 2,
        diffuse=scale * ambient.diffuse,
    )
