"""What a fit leaves unexplained."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from sonosift.compiled import kernel
from sonosift.dsp.covariance import diagonal
from sonosift.field.likelihood.bins import Bins, add_to_diagonal, trace_of_product
from sonosift.parallel import map_slices

BLOCK_VALUES = 2**16  # bins times microphones squared that stay in the cache


class Residual:
    """Of the precision `Q = N⁻¹ - Σ_k f_k w_kᴴ`. Everything is computed on first use.

    `columns` are the rows `f`, `w`, `R f` and `R w`, each `(bins, columns, mics)`. `add_inverse`
    adds `N⁻¹` to matrices; it is `None` if `N` is the diagonal of `noise` `(bins, mics)`.
    """

    def __init__(
        self,
        bins: Bins,
        noise: np.ndarray,
        add_inverse: Callable[[np.ndarray], np.ndarray] | None,
        columns: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    ) -> None:
        self._bins, self._noise, self._add_inverse = bins, noise, add_inverse
        self._columns = columns

    @cached_property
    def precision(self) -> np.ndarray:
        """`Q`, `(bins, mics, mics)`."""
        filters, whitened = (rows.astype(np.complex64) for rows in self._columns[:2])
        matrices = -filters.swapaxes(1, 2) @ whitened.conj()
        if self._add_inverse:
            return self._add_inverse(matrices)
        return add_to_diagonal(matrices, 1 / self._noise)

    @property
    def excess(self) -> np.ndarray:
        """`Q R Q - Q`, `(bins, mics, mics)`: minus the cost's derivative by `Σ`."""
        return self._dense[0]

    @cached_property
    def spread(self) -> np.ndarray:
        """The standard deviation `(bins,)` of `aᴴ excess a / aᴴ Q a` over random vectors `a`.

        It is `‖Q R - I‖ / mics`, and chance alone gives `1 / sqrt(snapshots)`.
        """
        squares = self._dense[1] if self._add_inverse else self._low_rank[0]
        return np.sqrt(squares.clip(0)) / self._bins.mics

    def on_noise(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The diagonals of `precision` and `excess`, and the information on the noise's level."""
        if not self._add_inverse:
            return self._low_rank[1:]
        scaled = self.precision * self._noise.astype(np.float32)[:, None]
        return diagonal(self.precision), diagonal(self.excess), trace_of_product(scaled, scaled)

    @cached_property
    def _dense(self) -> tuple[np.ndarray, np.ndarray]:
        precision, csm = self.precision, self._bins.single_csm
        excess, squares = np.empty_like(precision), np.zeros(len(csm))

        def fill(part: slice) -> None:
            misfit = add_to_diagonal(precision[part] @ csm[part], -1)
            np.matmul(misfit, precision[part], out=excess[part])
            if self._add_inverse:
                squares[part] = trace_of_product(misfit, misfit)

        map_slices(fill, len(csm), BLOCK_VALUES // self._bins.mics**2 + 1)
        return excess, squares

    @cached_property
    def _low_rank(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """With a diagonal `N`, the sums need no product of full matrices."""
        squares, information = np.empty((2, len(self._noise)))
        precision, excess = np.empty((2, *self._noise.shape))
        sums = squares, precision, excess, information
        _low_rank_sums(self._bins.csm, self._noise, *self._columns, *sums)
        return sums


@kernel
def _low_rank_sums(
    csm: np.ndarray,
    noise: np.ndarray,
    filters: np.ndarray,
    whitened: np.ndarray,
    filtered: np.ndarray,
    correlated: np.ndarray,
    squares: np.ndarray,
    precision: np.ndarray,
    excess: np.ndarray,
    information: np.ndarray,
) -> None:
    """Fill in `tr((Q R - I)²)`, the diagonals of `Q` and `Q R Q - Q`, and `tr((Q N)²)`."""
    bins, columns, mics = filters.shape
    on_data = np.empty((columns, columns), np.complex128)  # wᴴ R f
    on_noise = np.empty((columns, columns), np.complex128)  # wᴴ N f
    for b in range(bins):
        r, n, inverse = csm[b], noise[b], 1 / noise[b]
        f, w, rf, rw = filters[b], whitened[b], filtered[b], correlated[b]
        square = level = float(mics)
        for i in range(mics):  # the terms in N⁻¹ alone
            row = 0.0
            for j in range(mics):
                row += (r[i, j].real ** 2 + r[i, j].imag ** 2) * inverse[j]
            square += inverse[i] * (row - 2 * r[i, i].real)
            precision[b, i], excess[b, i] = inverse[i], inverse[i] ** 2 * r[i, i].real
        for k in range(columns):  # those with one column
            for i in range(mics):
                precision[b, i] -= (f[k, i] * w[k, i].conjugate()).real
                excess[b, i] -= 2 * inverse[i] * (f[k, i] * rw[k, i].conjugate()).real
                square -= 2 * inverse[i] * (rf[k, i] * rw[k, i].conjugate()).real
        for k in range(columns):  # and those with two
            for m in range(columns):
                data = own = 0j
                for i in range(mics):
                    data += rw[k, i].conjugate() * f[m, i]
                    own += w[k, i].conjugate() * f[m, i] * n[i]
                on_data[k, m], on_noise[k, m] = data, own
                for i in range(mics):
                    excess[b, i] += (f[k, i] * data * w[m, i].conjugate()).real
        for k in range(columns):
            square += 2 * on_data[k, k].real
            level -= 2 * on_noise[k, k].real
            for m in range(columns):
                square += (on_data[k, m] * on_data[m, k]).real
                level += (on_noise[k, m] * on_noise[m, k]).real
        excess[b] -= precision[b]
        squares[b], information[b] = square, level
