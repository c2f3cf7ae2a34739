"""Fisher scoring of the emitters' parameters, and their standard errors."""

from dataclasses import dataclass

import numpy as np

from sonosift.dsp.covariance import diagonal
from sonosift.field.likelihood.fit import Fit

DAMPING = 1e-6  # of an emitter's largest information: holds still what the array cannot tell
LARGEST_PHASE_STEP = 0.8  # radians, rms over the array: within it the steering vector is linear
TRUST_RADIUS = 0.25  # of a parameter's natural unit: within it the delays are linear
GROWTH = 1.5  # the most by which a step is lengthened while it keeps its direction
FARTHEST = 1e4  # apertures: a plane wave would draw its emitter off without end
SUB_BANDS = 16  # enough for their scatter to be known to a fifth


@dataclass(frozen=True, eq=False)
class Score:
    """The log-likelihood's `gradients` `(bins, n)` and Fisher `information` `(n, n)`, a snapshot.

    They run over the `n` free parameters, which belong to the emitters `owner` `(n,)`. `damping`
    `(n,)` is added to the information's diagonal. `phase_information` `(emitters,)` is the
    information on one radian of rms phase.
    """

    gradients: np.ndarray
    information: np.ndarray
    owner: np.ndarray
    damping: np.ndarray
    phase_information: np.ndarray

    def solve(self, right: np.ndarray) -> np.ndarray:
        return np.linalg.solve(self.information + np.diag(self.damping), right)

    def products(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Each emitter's inner product of two steps `(n,)`, in squared radians of phase."""
        own = self.information * (self.owner == self.owner[:, None])
        sums = np.bincount(self.owner, first * (own @ second), len(self.phase_information))
        return sums / self.phase_information


def score(fit: Fit, weights: np.ndarray) -> Score:
    """`2 Re dᴴ (Q R w - w)` and `2 Re (Dᴴ Q D) ∘ (Wᴴ R W)ᵀ`, for `weights` `(bins, emitters)`.

    `d` is a column of the Jacobian `D`, and `w` its emitter's filter.
    """
    owner, parameter = np.nonzero(fit.free)
    varied = np.flatnonzero(fit.free.any(axis=0))
    jacobian = fit.vectors.jacobian(varied)[:, fit.free[:, varied]]
    weighted = fit.precision_times(jacobian)
    gradients = np.vecdot(weighted, fit.filtered_csm[:, owner])
    gradients -= np.vecdot(jacobian, fit.filters[:, owner])
    root = np.sqrt(weights)
    outputs = fit.outputs * (root[:, :, None] * root[:, None])
    products = jacobian.conj() @ weighted.swapaxes(1, 2)
    information = 2 * np.einsum("fij,fji->ij", products, outputs[:, owner][:, :, owner]).real

    groups = 2 * owner + (parameter >= fit.space.axes)  # an emitter's coordinates; its weights
    largest = np.zeros(2 * len(fit))
    np.maximum.at(largest, groups, np.diag(information))
    damping = DAMPING * largest[groups] + 1e-9 / fit.scales[fit.free] ** 2

    precisions = diagonal(products) / (np.vecdot(jacobian, jacobian).real + 1e-300)
    on_phase = 2 * np.sum(diagonal(outputs)[:, owner] * precisions, axis=0)
    on_phase = np.bincount(owner, on_phase, len(fit)) / np.maximum(fit.free.sum(axis=1), 1)
    gradients = 2 * gradients.real * weights[:, owner]
    return Score(gradients, information, owner, damping, np.abs(on_phase) + 1e-30)


def refine(fit: Fit, steps: int, tolerance: float, delay_errors: np.ndarray | None = None) -> Fit:
    """At most `steps` of Fisher scoring, until no emitter's phases move by `tolerance` radians.

    An emitter whose delays may be `delay_errors` `(emitters,)` seconds off starts on the low bins
    alone, where that does not wrap its phases.
    """
    if not fit.free.any():
        return fit
    errors = np.zeros(len(fit)) if delay_errors is None else delay_errors
    last, step_sizes = np.zeros(fit.free.sum()), np.ones(len(fit))
    for _ in range(steps):
        phase_variance = np.outer(fit.bins.omega**2 - fit.bins.omega[0] ** 2, errors**2)
        local = score(fit, np.exp(-phase_variance / 2))
        newton = local.solve(local.gradients.sum(axis=0))
        phase_steps = np.sqrt(local.products(newton, newton).clip(0))
        onward = local.products(last, newton) >= 0
        grown = np.minimum(GROWTH * step_sizes, GROWTH if last.any() else 1)
        step_sizes = np.where(onward, grown, step_sizes / 2)
        change = _trusted(fit, newton, phase_steps, step_sizes)
        last = change[fit.free]
        fit = fit.moved(fit.space.normalised(fit.parameters + change))
        if (phase_steps * step_sizes).max() < tolerance and phase_variance.max() < 1:
            break
        errors = errors / 2
    return fit


def _trusted(
    fit: Fit, newton: np.ndarray, phase_steps: np.ndarray, step_sizes: np.ndarray
) -> np.ndarray:
    """The change `(emitters, n)`: each emitter's step, cut to where the linear model holds."""
    change, space = np.zeros(fit.parameters.shape), fit.space
    change[fit.free] = newton
    squares = (change / fit.scales) ** 2
    lengths = np.maximum(squares[:, : space.axes].sum(axis=1), squares[:, space.axes :].sum(axis=1))
    excess = np.maximum(phase_steps / LARGEST_PHASE_STEP, np.sqrt(lengths) / TRUST_RADIUS)
    change *= (step_sizes / np.maximum(step_sizes * excess, 1))[:, None]
    if not space.steering.far_field:
        layout = space.steering.layout
        offsets = space.positions(fit.parameters + change) - layout.centre
        change[np.vecdot(offsets, offsets) > (FARTHEST * layout.aperture) ** 2] = 0
    return change


def standard_errors(fit: Fit) -> np.ndarray:
    """`(emitters, axes)`: the scatter between sub-bands, and at least the Cramér-Rao bound.

    Neither assumes that the model is right: the bound is widened by the residual's size.
    """
    errors = np.zeros(fit.parameters.shape)
    if fit.free.any():
        local = score(fit, np.ones(fit.gamma.shape))
        inverse = local.solve(np.eye(len(local.information)))
        variance = np.diag(inverse) * fit.bins.redundancy * np.mean(fit.residual.spread**2)
        if len(fit.bins) >= 2 * SUB_BANDS:
            starts = np.linspace(0, len(fit.bins), SUB_BANDS, endpoint=False).astype(int)
            shifts = np.add.reduceat(local.gradients, starts) @ inverse
            variance = np.maximum(variance, SUB_BANDS * shifts.var(axis=0, ddof=1))
        errors[fit.free] = np.sqrt(variance)
    return errors[:, : fit.space.axes]
