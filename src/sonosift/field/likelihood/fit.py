"""The model of one set of bins: emitters at given parameters, their best powers, and the rest."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from sonosift.dsp.covariance import adjoint, diagonal, inner
from sonosift.field.likelihood.ambient import AmbientModel, AmbientTests
from sonosift.field.likelihood.bins import Bins, add_to_diagonal, trace_of_product
from sonosift.field.likelihood.powers import fit_powers
from sonosift.field.likelihood.residual import Residual
from sonosift.field.likelihood.vectors import SteeringVectors

SWEEPS = 2  # over the columns; the powers start from the last fit's
MISMATCH_CAP = 30.0  # times its mean: beside a strong harmonic, a bin holds mostly leakage
HARMLESS_MISMATCH = 0.5  # of the ambient field: a smaller one is not worth its columns
HIGHEST_FLOOR = 0.02  # an ambient field above it may be the mismatch, or a source yet to be found


class Fit:
    """Emitters with `parameters` `(emitters, n)`, of which `free` marks those that may move.

    `gamma` `(bins, emitters)` is each emitter's power, summed over the microphones. A fit never
    changes; its methods return new ones.
    """

    def __init__(
        self,
        ambient: AmbientModel,
        parameters: np.ndarray,
        free: np.ndarray,
        gamma: np.ndarray | None = None,
        vectors: SteeringVectors | None = None,
        sweeps: int = SWEEPS,
    ) -> None:
        self.ambient, self.parameters, self.free = ambient, parameters, free
        self.bins, self.space = ambient.bins, ambient.bins.space
        self.vectors = vectors or self.bins.vectors(parameters)
        columns, caps = self._columns()
        if self.space.removed is not None:
            columns = np.concatenate([columns, self.bins.traces], axis=1)
        self._powers = np.zeros(columns.shape[:2])
        if gamma is not None:
            self._powers[:, : gamma.shape[1]] = gamma
        self._whitened = ambient.whiten(columns)  # rows of N⁻¹ A
        self._correlated = self._whitened @ self.bins.csm.swapaxes(1, 2)  # rows of R N⁻¹ A
        left = self._whitened.conj()
        self._expected = left @ columns.swapaxes(1, 2)  # becomes Aᴴ Q A
        self._measured = left @ self._correlated.swapaxes(1, 2)  # becomes Aᴴ Q R Q A
        count, afresh = len(parameters), gamma is None
        fit_powers(self._expected, self._measured, self._powers, count, caps, sweeps, afresh)
        self.gamma = self._powers[:, :count]

    def _columns(self) -> tuple[np.ndarray, np.ndarray]:
        """The emitters' steering vectors, then their window mismatch; and the caps on that."""
        rows, no_caps = self.vectors.rows, np.empty((len(self.bins), 0))
        if not len(self):
            return rows, no_caps
        floor = min(self.ambient.typical_power, HIGHEST_FLOOR)
        terms, powers = self.vectors.window_mismatch(HARMLESS_MISMATCH * floor / self.bins.mics)
        if not terms:
            return rows, no_caps
        return np.concatenate([rows, *terms], axis=1), MISMATCH_CAP * np.hstack(powers)

    @classmethod
    def empty(cls, bins: Bins) -> Self:
        size = bins.space.axes + bins.space.weights
        return cls(AmbientModel.white(bins), np.empty((0, size)), np.empty((0, size), bool))

    def __len__(self) -> int:
        return len(self.parameters)

    @cached_property
    def positions(self) -> np.ndarray:
        """`(emitters, 3)`."""
        return self.space.positions(self.parameters)

    @cached_property
    def front_positions(self) -> np.ndarray:
        """`positions`, all on one side of an array that hears its two sides alike."""
        steering, layout = self.space.steering, self.space.steering.layout
        if not (len(self) and steering.is_mirror_symmetric):
            return self.positions
        mirrored = layout.mirrored(self.positions, steering.far_field)
        is_behind = (mirrored - self.positions) @ layout.front > 0
        return np.where(is_behind[:, None], mirrored, self.positions)

    @property
    def scales(self) -> np.ndarray:
        """The parameters' natural units."""
        return self.vectors.scales

    def moved(self, parameters: np.ndarray) -> Self:
        return type(self)(self.ambient, parameters, self.free, self.gamma)

    def holding(self, held: np.ndarray) -> Self:
        """With the emitters marked in `held` no longer free to move."""
        free = self.free & ~held[:, None]
        return type(self)(self.ambient, self.parameters, free, self.gamma, self.vectors)

    def joined(self, parameters: np.ndarray, free: np.ndarray) -> Self:
        """With more emitters, after the present ones."""
        parameters, free = np.vstack([self.parameters, parameters]), np.vstack([self.free, free])
        return type(self)(self.ambient, parameters, free, self.gamma)

    def only(self, kept: np.ndarray) -> Self:
        """With the emitters marked in `kept` alone."""
        if kept.all():
            return self
        return type(self)(self.ambient, self.parameters[kept], self.free[kept], self.gamma[:, kept])

    def on(self, bins: Bins) -> Self:
        """The same emitters, fitted to other bins or other data."""
        return type(self)(self.ambient.on(bins), self.parameters, self.free)

    def with_better_ambient(self, tests: AmbientTests, try_diffuse: bool = True) -> Self:
        ambient = self.ambient.improved(self.residual, tests, try_diffuse)
        return type(self)(ambient, self.parameters, self.free, self.gamma, self.vectors)

    def with_gains(self, factors: np.ndarray) -> Self:
        """With the microphones' gains multiplied by `factors` `(mics,)`."""
        return self.on(replace(self.bins, gains=self.bins.gains * factors))

    @cached_property
    def _posterior(self) -> np.ndarray:
        """The transposed covariance of the columns' signals, given the data: `Γ - Γ Aᴴ Q A Γ`."""
        powers: np.ndarray = self._powers
        covariance = self._expected.conj() * (-powers[:, :, None] * powers[:, None])
        return add_to_diagonal(covariance, powers)

    @cached_property
    def _filters(self) -> np.ndarray:
        return self._posterior @ self._whitened

    @property
    def filters(self) -> np.ndarray:
        """Rows `w = γ Q a` `(bins, emitters, mics)`, whose `wᴴ x` are the emitters' signals."""
        return self._filters[:, : len(self)]

    @cached_property
    def _filtered_csm(self) -> np.ndarray:
        return self._posterior @ self._correlated

    @property
    def filtered_csm(self) -> np.ndarray:
        """The rows `R w`."""
        return self._filtered_csm[:, : len(self)]

    @cached_property
    def outputs(self) -> np.ndarray:
        """The covariance `(bins, emitters, emitters)` of the emitters' estimated signals."""
        return self._between_emitters(self._measured)

    @cached_property
    def unexpected_outputs(self) -> np.ndarray:
        """`outputs`, less the cross-talk that independent emitters would have."""
        return self.outputs - self._between_emitters(self._expected)

    def _between_emitters(self, products: np.ndarray) -> np.ndarray:
        count = len(self)
        return products[:, :count, :count] * (self.gamma[:, :, None] * self.gamma[:, None])

    def precision_times(self, rows: np.ndarray) -> np.ndarray:
        """The rows `Q v` for rows `v` `(bins, n, mics)`."""
        return self.ambient.whiten(rows) - (rows @ adjoint(self._whitened)) @ self._filters

    @cached_property
    def residual(self) -> Residual:
        ambient, add_inverse = self.ambient, self.ambient.add_inverse
        columns = self._filters, self._whitened, self._filtered_csm, self._correlated
        return Residual(
            self.bins, ambient.noise, None if ambient.is_diagonal else add_inverse, columns
        )

    def cost(self) -> np.ndarray:
        """`log|Σ| + tr(Q R)` `(bins,)`, in the measurement's own units."""
        bins, precision = self.bins, self.residual.precision
        units = bins.mics * np.log(bins.scale) + 2 * np.log(np.abs(bins.gains)).sum()
        log_precision = np.linalg.slogdet(precision.astype(complex))[1]
        return units - log_precision + trace_of_product(precision, bins.single_csm)

    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray]:
        """`aᴴ Q a` and `aᴴ Q R Q a` `(bins, emitters)`, each with its own emitter out of `Q`."""
        count = len(self)
        expected, measured = (diagonal(a)[:, :count] for a in (self._expected, self._measured))
        rest = np.maximum(1 - self.gamma * expected, 1e-9)
        return expected / rest, measured / rest**2

    def probe(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Like `leave_one_out`, for emitters that are not in the model."""
        vectors = self.bins.vectors(parameters)
        rows = vectors.rows.astype(np.complex64)
        expected, excess = (
            np.vecdot(rows, rows @ matrices.swapaxes(1, 2)).real
            for matrices in (self.residual.precision, self.residual.excess)
        )
        return expected, expected + excess

    def gain_errors(self) -> np.ndarray:
        """The complex factors `(2, mics)` by which the microphones differ from the model.

        The two rows come from alternate eighths of the bins, and differ by chance alone.
        """
        rows, count = self.vectors.rows, len(self)
        signals = self.outputs.conj() + self._posterior[:, :count, :count]
        weights = 1 / (self.ambient.noise + self.ambient.diffuse[:, None])
        cross = inner(rows, self.filtered_csm, axis=1) * weights
        power = inner(rows, signals @ rows, axis=1).real * weights
        parity = np.arange(len(rows)) * 8 // len(rows) % 2
        halves = [parity == 0, parity == parity.max()]
        return np.array([cross[h].sum(axis=0) / (power[h].sum(axis=0) + 1e-30) for h in halves])
