"""The emitters' powers in a run and in its background, by one linear estimator.

A fit cannot tell them: of a short background it knows the rig's components only roughly, so it
prefers an emitter at the rig's place. Here the powers solve the least squares
`‖Q^½ (C - Σ γ a aᴴ - noise I - diffuse Γ) Q^½‖²` for both cross-spectra `C`, with one weight `Q`.
They may be negative, and so their difference has no bias.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from sonosift.dsp.covariance import adjoint, diagonal, inner
from sonosift.field.likelihood.bins import LOADING, Bins, add_to_diagonal, trace_of_product
from sonosift.field.likelihood.empty_bins import ROUNDING
from sonosift.field.likelihood.vectors import steering_vectors
from sonosift.parallel import map_slices

BLOCK_VALUES = 2**18  # bins times microphones squared
# Of the rig's power: the weight is loaded until it cannot favour the background's chance errors,
# which are those of its noise times microphones over snapshots, by more.
OVERFIT = 0.03
# Of the rig's loudest component. With less loading, the filter for a place on the rig would take
# the steering vector's own errors for another source's sound, and cancel what it should measure.
SELF_NULLING = 0.05
LEAST_FREE = 0.5  # of the snapshots, once each component has taken one: the limit of that law
RIDGE = 1e-6  # holds still what the array cannot tell apart
CLEARLY_MORE = 3.0  # times the background: a louder run says nothing of what chance gives
REST_SHARE = 0.2  # of the rig: the emitters' own model errors leave less
REST_CHANCE = 0.3  # of the rest's power: with more of it chance, its level says nothing


class Comparison(NamedTuple):
    """Pa² a bin at 1 m, `(bins, emitters)`, in the `run` and in the `rig`.

    One snapshot would scatter them by `run_spread` and `rig_spread`. `rest` `(bins,)` is the run's
    power over the background's, in that part of the rig which is no emitter; else NaN.
    """

    run: np.ndarray
    rig: np.ndarray
    run_spread: np.ndarray
    rig_spread: np.ndarray
    rest: np.ndarray
    snapshots: tuple[float, float]

    @classmethod
    def of(cls, bins: Bins, parameters: np.ndarray, spectra: np.ndarray, has_diffuse: bool) -> Self:
        """For emitters with `parameters`, of roughly these `spectra` `(bins, emitters)`."""

        def compare(part: slice) -> tuple[np.ndarray, ...]:
            some = replace(bins, indices=bins.indices[part])
            return _compare(some, parameters, spectra[part], has_diffuse)

        parts = map_slices(compare, len(bins), BLOCK_VALUES // bins.mics**2 + 1)
        assert bins.measurement.background
        snapshots = bins.snapshots, bins.measurement.background.snapshots
        run, rig, run_spread, rig_spread, rest = map(np.concatenate, zip(*parts, strict=True))
        return cls(run, rig, run_spread, rig_spread, rest, snapshots)

    def excess(self, gain: float) -> tuple[np.ndarray, np.ndarray]:
        """What the run has beyond a rig that is `gain` times as loud; and what chance gives.

        That deviation is from both measurements together, which leaves it independent of their
        difference.
        """
        pooled = np.average([self.run_spread, gain * self.rig_spread], 0, self.snapshots)
        spread = np.minimum(pooled, CLEARLY_MORE * gain * self.rig_spread) + np.finfo(float).tiny
        return self.run - gain * self.rig, spread * np.sqrt(np.sum(np.reciprocal(self.snapshots)))


def _compare(
    bins: Bins, parameters: np.ndarray, spectra: np.ndarray, has_diffuse: bool
) -> tuple[np.ndarray, ...]:
    background, count = bins.measurement.background, len(parameters)
    assert background
    own = background.bins_at(bins.frequencies)
    run, rig = bins.scaled(bins.measurement.csm[bins.indices]), bins.scaled(background.csm[own])
    components = bins.scaled(background.components.csm(own))
    floor = background.components.floor[own] / bins.scale

    vectors = steering_vectors(bins.space, parameters, bins.frequencies)
    columns, units = vectors.rows.swapaxes(1, 2), bins.scale[:, None] / vectors.norms**2
    loading = LOADING + SELF_NULLING * background.components.powers[own].max(axis=1) / bins.scale
    loading += floor * max(1, bins.mics / background.snapshots / OVERFIT)
    model = components + (columns * (spectra / units)[:, None]) @ adjoint(columns)
    weight = np.linalg.inv(add_to_diagonal(model, loading[:, None]))

    fields = [np.broadcast_to(np.eye(bins.mics), run.shape)]
    fields += [bins.diffuse_coherence] * has_diffuse
    filters, weighted = weight @ columns, [weight @ matrix @ weight for matrix in fields]

    def outputs(matrices: np.ndarray) -> np.ndarray:
        beams = inner(filters, matrices @ filters, axis=1).real
        return np.column_stack([beams, *(trace_of_product(w, matrices) for w in weighted)])

    gram = np.empty((len(bins), *[count + len(fields)] * 2))
    gram[:, :count, :count] = np.abs(adjoint(columns) @ filters) ** 2
    for index, matrix in enumerate(fields, count):
        gram[:, index] = gram[:, :, index] = outputs(matrix)
    inverse = np.linalg.inv(add_to_diagonal(gram, RIDGE * diagonal(gram)))[:, :count]

    measured = outputs(run), outputs(rig)
    # Like Capon's, the filters suit the background that they were made from better than any other.
    freedom = np.repeat(trace_of_product(weight, components)[:, None], gram.shape[1], axis=1)
    passed = inner(filters, components @ filters, axis=1).real
    freedom[:, :count] -= passed / inner(filters, columns, axis=1).real
    shares = passed / (measured[1][:, :count] + ROUNDING)
    freedom[:, :count] += (floor * diagonal(weight).sum(axis=1))[:, None] * shares.clip(0, 1)
    measured[1][...] /= (1 - freedom / background.snapshots).clip(LEAST_FREE) ** 2
    heard = ~bins.is_empty[:, None]
    powers = [(inverse @ each[..., None])[..., 0] * units * heard for each in measured]
    # An output scatters by its own size; emitters that sound alike share out more than that.
    sizes = np.sqrt(diagonal(inverse) / diagonal(gram)[:, :count]) * units
    spreads = [sizes * (np.abs(each[:, :count]) + ROUNDING) for each in measured]
    rest = _rest(run, rig, components, columns, floor, background.snapshots)
    return *powers, *spreads, np.where(bins.is_empty, np.nan, rest)


def _rest(
    run: np.ndarray,
    rig: np.ndarray,
    components: np.ndarray,
    columns: np.ndarray,
    floor: np.ndarray,
    snapshots: float,
) -> np.ndarray:
    """See `Comparison.rest`. Both are measured on the rig's `components` beside the `columns`."""
    basis = np.linalg.qr(columns)[0]
    beside = components - basis @ (adjoint(basis) @ components)
    beside -= (beside @ basis) @ adjoint(basis)
    size, whole = diagonal(beside).sum(axis=1), diagonal(components).sum(axis=1)
    louder, usual = (trace_of_product(beside, matrices) - floor * size for matrices in (run, rig))
    # The components lean towards the background's own chance errors, by a known amount.
    chance = size * (size + floor * run.shape[1]) / snapshots
    is_clear = (size > REST_SHARE * whole) & (chance < REST_CHANCE * usual)
    return np.divide(louder, usual - chance, np.full(len(run), np.nan), where=is_clear)
