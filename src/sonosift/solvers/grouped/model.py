"""`y = D x + noise` with a variance for each group of atoms: what SBL and FOCUSS share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from sonosift.parallel import map_slices
from sonosift.solvers.grouped.kernels import add_products, invert_factors

BLOCK_VALUES = 2**17  # of a dictionary, worked on at a time: they stay in the cache
SAMPLED_BINS = 24
LARGE_VALUES = 2**20
THREADED_VALUES = 2**17  # below it, threads cost more than they save


@dataclass(frozen=True, eq=False)
class Model:
    """`atoms` `(bins, mics, n)` in groups `labels` `(n,)`, and `data` `(bins, mics, rank)`.

    `data dataᴴ` is the sum of `y yᴴ` over the `frames`.
    """

    atoms: np.ndarray
    labels: np.ndarray
    data: np.ndarray
    frames: int

    @cached_property
    def groups(self) -> int:
        return int(self.labels.max(initial=-1)) + 1

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels)

    @cached_property
    def power(self) -> float:
        """The mean of `|y|²`."""
        return np.vdot(self.data, self.data).real / np.prod(self.data.shape[:2]) / self.frames

    def only(self, groups: np.ndarray, double: bool = True) -> Self:
        """These groups, in rising order, with their atoms in `double` precision or as they are."""
        wanted = np.zeros(self.groups, bool)
        wanted[groups] = True
        kept = np.flatnonzero(wanted[self.labels])
        atoms = np.empty(
            (*self.atoms.shape[:2], len(kept)), (self.data if double else self.atoms).dtype
        )
        self.over_bins(lambda part: np.copyto(atoms[part], self.atoms[part].take(kept, axis=2)))
        return type(self)(atoms, np.searchsorted(groups, self.labels[kept]), self.data, self.frames)

    @property
    def is_large(self) -> bool:
        """Whether products with the whole dictionary are worth sparing."""
        return self.atoms.size > LARGE_VALUES

    def sample(self) -> np.ndarray | None:
        """A few bins that stand for all, the loud ones for certain."""
        bins = len(self.data)
        if not self.is_large or bins < 3 * SAMPLED_BINS:
            return None
        energy = np.sum(np.abs(self.data) ** 2, axis=(1, 2))
        chances = (SAMPLED_BINS * (energy / energy.sum() + 1 / bins) / 2).clip(None, 1)
        return np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))

    def on_bins(self, bins: np.ndarray) -> Self:
        return type(self)(self.atoms[bins], self.labels, self.data[bins], self.frames)

    def by_group(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.labels, values, self.groups)

    def over_bins(self, work: Callable[[slice], Any]) -> list[Any]:
        """`work` on blocks of bins, on all threads where that pays."""
        bins, mics, count = self.atoms.shape
        size = min(max(BLOCK_VALUES // (mics * (count + mics)), 1), -(-bins // 2))
        if bins * mics * (count + mics) < THREADED_VALUES:
            return [work(slice(None))]
        return map_slices(work, bins, size)

    def whitening(self, gamma: np.ndarray, noise: np.ndarray) -> "Whitening":
        """For `Σ = D Γ Dᴴ + noise·I`, with `gamma` `(groups,)` and `noise` `(bins,)`."""
        bins, mics, _ = self.atoms.shape
        factors, data = np.empty((bins, mics, mics), self.data.dtype), np.empty_like(self.data)
        weights = gamma[self.labels].astype(self.atoms.real.dtype)

        def factor(part: slice) -> float:
            atoms = self.atoms[part]
            factors[part] = (atoms * weights) @ adjoint(atoms)
            volume = invert_factors(factors[part].view(float), noise[part]).sum()
            np.matmul(factors[part], self.data[part], out=data[part])
            return self.frames * volume + np.vdot(data[part], data[part]).real

        return Whitening(factors, data, float(sum(self.over_bins(factor))))

    def measured(self, whitening: "Whitening") -> np.ndarray:
        """Each group's `Σ ‖aᴴ Σ⁻¹ Y‖²`."""
        return self._power(lambda part: adjoint(whitening.data[part]) @ whitening.factors[part])

    def expected(self, whitening: "Whitening", stride: int = 1) -> np.ndarray:
        """Each group's `frames · Σ aᴴ Σ⁻¹ a`. Less `measured`, it is the cost's slope.

        It changes slowly from bin to bin, so every `stride`-th bin gives an estimate.
        """
        part = replace(self, atoms=self.atoms[stride // 2 :: stride])
        factors = whitening.factors[stride // 2 :: stride]
        return part._power(factors.__getitem__) * self.frames * len(self.atoms) / len(factors)

    def _power(self, rows: Callable[[slice], np.ndarray]) -> np.ndarray:
        def add(part: slice) -> np.ndarray:
            return column_power(rows(part).astype(self.atoms.dtype, copy=False) @ self.atoms[part])

        return self.by_group(np.sum(self.over_bins(add), axis=0))

    def noise_ratio(self, whitening: "Whitening") -> float:
        """`‖Σ⁻¹ Y‖² / (frames · tr Σ⁻¹)`: the factor by which the noise variance should change."""
        solved = adjoint(whitening.factors) @ whitening.data
        trace = np.vdot(whitening.factors, whitening.factors).real
        return float(np.vdot(solved, solved).real / (self.frames * trace))


@dataclass(frozen=True, eq=False)
class Whitening:
    """`factors` `L⁻¹` with `L Lᴴ = Σ`, the `data` `L⁻¹ Y`, and equation 14's `cost`."""

    factors: np.ndarray
    data: np.ndarray
    cost: float


@dataclass(frozen=True, eq=False)
class Estimate:
    """The variances `gamma` `(groups,)` and `noise` `(bins,)` at which an iteration ended."""

    gamma: np.ndarray
    noise: np.ndarray
    converged: bool
    iterations: int


def adjoint(matrices: np.ndarray) -> np.ndarray:
    return matrices.conj().swapaxes(-1, -2)


def column_power(matrices: np.ndarray) -> np.ndarray:
    """`Σ_b Σ_i |matrices[b, i, j]|²`."""
    parts = matrices.view(matrices.real.dtype)
    total = np.zeros(parts.shape[2])
    add_products(parts, parts, total)
    return total.reshape(matrices.shape[2], -1).sum(axis=1) if total.size else total


def single(array: np.ndarray) -> np.ndarray:
    return array.astype(np.complex64 if array.dtype.kind == "c" else np.float32)
