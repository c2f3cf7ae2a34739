"""Spatial covariance matrices, `(bins, channels, channels)`."""

import math
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from sonosift.dsp.stft import CACHED_VALUES
from sonosift.parallel import map_slices
from sonosift.solvers.columns import require_room

TINY = 1e-30  # keeps 0 / 0 at 0, in single precision too


def adjoint(matrices: np.ndarray) -> np.ndarray:
    """The conjugate transpose of the last two axes."""
    return matrices.conj().swapaxes(-1, -2)


def inner(first: np.ndarray, second: np.ndarray, axis: int) -> np.ndarray:
    """`Σ conj(first) · second` along `axis`."""
    return np.vecdot(first, second, axis=axis)  # type: ignore[call-overload]


def covariance(spectra: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """`R = (1/T) Σ_t w_t x_t x_tᴴ` from spectra `(bins, channels, T)` and weights `(bins, T)`."""
    conjugate = spectra.conj()
    if weights is not None:
        conjugate *= weights[:, None, :]
    matrices = spectra @ conjugate.swapaxes(1, 2)
    matrices *= 1 / spectra.shape[2]
    return matrices


class RunningCovariance:
    """The mean of `w x xᴴ` over frames that arrive in blocks, updated in place by threads.

    Parameters
    ----------
    bins, channels : int
    dtype : dtype
        Of the mean. Products are taken in the precision of the spectra.
    memory : float
        Frames. Beyond so many, older frames fade as new ones come in.
    column : int, optional
        Keep only this column: every channel against one.

    Attributes
    ----------
    mean : ndarray, (bins, channels, channels), or (bins, channels, 1) with a `column`
    frames : float
        How many frames the mean stands for.
    """

    def __init__(
        self,
        bins: int,
        channels: int,
        dtype: DTypeLike = np.complex64,
        *,
        memory: float = np.inf,
        column: int | None = None,
    ) -> None:
        shape = (bins, channels, channels if column is None else 1)
        self.mean = _allotted(shape, dtype)
        self.frames = 0.0
        self._memory = memory
        self._columns = slice(None) if column is None else slice(column, column + 1)

    def add(self, spectra: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Take `spectra` `(bins, channels, frames)` and `weights` `(bins, frames)`; give `mean`."""
        count = spectra.shape[2]
        if not count:
            return self.mean
        remembered = min(self.frames, max(self._memory - count, 0))
        self.frames = remembered + count

        def update(part: slice) -> None:
            conjugate = spectra[part, self._columns].conj()
            if weights is not None:
                conjugate *= weights[part, None]
            products = spectra[part] @ conjugate.swapaxes(1, 2)
            if remembered:
                products *= 1 / self.frames
                self.mean[part] *= remembered / self.frames
                self.mean[part] += products
            else:
                np.multiply(products, 1 / self.frames, out=self.mean[part])

        cached_bins = 2 * CACHED_VALUES // (spectra[0].size + self.mean[0].size) + 1
        map_slices(update, len(spectra), cached_bins)
        return self.mean


def mean_covariance(blocks: Iterable[np.ndarray], bins: int, channels: int) -> np.ndarray:
    """`covariance` in single precision, of spectra `(bins, channels, frames)` that come in blocks.

    The real part of a Hermitian matrix is symmetric and the imaginary part skew, so their
    difference holds both, and takes half the multiplications.
    """
    mean, frames = _allotted((bins, channels, channels), np.complex64), 0
    packed = mean.view(np.float32).reshape(bins, 2, channels, channels)[:, 0]  # in the same memory

    def add(spectra: np.ndarray, part: slice) -> None:
        turned = spectra[part] * np.complex64(1 - 1j)
        packed[part] += spectra[part].view(np.float32) @ turned.view(np.float32).swapaxes(1, 2)

    def unpack(part: slice) -> None:
        half = packed[part] * np.float32(0.5 / max(frames, 1))
        np.add(half.swapaxes(1, 2), half, out=mean[part].real)
        np.subtract(half.swapaxes(1, 2), half, out=mean[part].imag)

    for spectra in blocks:
        frames += spectra.shape[2]
        map_slices(
            partial(add, spectra), bins, CACHED_VALUES // (spectra[0].size + channels**2) + 1
        )
    map_slices(unpack, bins, CACHED_VALUES // channels**2 + 1)
    return mean


def _allotted(shape: tuple[int, int, int], dtype: DTypeLike) -> np.ndarray:
    size = np.dtype(dtype).itemsize * math.prod(shape)
    require_room(f"the covariances of {shape[1]} channels", size, "use fewer channels")
    return np.zeros(shape, dtype)


def diagonal(matrices: np.ndarray) -> np.ndarray:
    """Each channel's power `(..., channels)`."""
    return np.diagonal(matrices, axis1=-2, axis2=-1).real


def unit_trace(matrices: np.ndarray) -> np.ndarray:
    """`R / tr R`. Silence stays 0."""
    return matrices / (diagonal(matrices).sum(axis=-1)[..., None, None] + TINY)


def with_neighbours(matrices: np.ndarray, share: float) -> np.ndarray:
    """Each bin's matrix mixed with that `share` of each of the two bins beside it."""
    padded = np.concatenate([matrices[:1], matrices, matrices[-1:]])
    return (1 - 2 * share) * matrices + share * (padded[:-2] + padded[2:])


def loaded(matrices: np.ndarray, fraction: float) -> np.ndarray:
    """`R + ε I`, with `ε` that `fraction` of the mean power. Invertible even for silence."""
    power = diagonal(matrices).mean(axis=-1)
    floor = np.sqrt(np.finfo(power.dtype).tiny)
    identity = np.eye(matrices.shape[-1], dtype=power.dtype)
    return matrices + np.maximum(fraction * power, floor)[..., None, None] * identity


def square_root(matrices: np.ndarray) -> np.ndarray:
    """`L` with `L Lᴴ = R`, also where `R` is singular."""
    powers, shapes = np.linalg.eigh(matrices.astype(np.result_type(matrices, float)))
    return shapes * np.sqrt(powers.clip(0))[..., None, :]


def inverse_root(matrices: np.ndarray, loading: float) -> np.ndarray:
    """The triangular whitener `W` with `W R Wᴴ = I`, after `loaded(R, loading)`."""
    floor = TINY * np.eye(matrices.shape[-1])  # keeps the whitener of silence in single precision
    return np.linalg.inv(np.linalg.cholesky(loaded(matrices.astype(complex), loading) + floor))


class Gevd(NamedTuple):
    """A generalised eigenvalue decomposition of two matrices `A` and `B`.

    Attributes
    ----------
    eigenvalues : ndarray, (..., channels)
        `λ`, rising.
    analysis : ndarray, (..., channels, channels)
        `V`, from channels to components: `V A Vᴴ = diag(λ)` and `V B Vᴴ = I`.
    synthesis : ndarray, (..., channels, channels)
        `V⁻¹`, whose columns are the components' steering vectors.
    """

    eigenvalues: np.ndarray
    analysis: np.ndarray
    synthesis: np.ndarray


def gevd(first: np.ndarray, second: np.ndarray) -> Gevd:
    """Of Hermitian matrices. `second` must be positive definite: load it beyond its rounding."""
    root = np.linalg.cholesky(second.astype(complex))
    whitener = np.linalg.inv(root)
    eigenvalues, vectors = np.linalg.eigh(whitener @ first @ adjoint(whitener))
    return Gevd(eigenvalues, adjoint(vectors) @ whitener, root @ vectors)
