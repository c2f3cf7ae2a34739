"""Cross-spectral matrices: a recording without its samples."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sonosift.dsp.covariance import adjoint, diagonal
from sonosift.dsp.recording import Metadata
from sonosift.errors import InputError


class CrossSpectra:
    """Cross-spectral matrices, which stand for a recording wherever no audio is needed.

    Parameters
    ----------
    csm : array_like, (bins, mics, mics)
        The mean of `X_i · conj(X_j)`, in one-sided Pa² a bin. One bin may be `(mics, mics)`.
    frequencies : array_like, (bins,)
        Hertz, in any order; they are sorted together with `csm`.
    metadata : Metadata, optional
        What the file says beside them.
    snapshots : float, optional
        The number of independent averages, where it is known.
    """

    def __init__(
        self,
        csm: ArrayLike,
        frequencies: ArrayLike,
        metadata: Metadata | None = None,
        snapshots: float | None = None,
    ) -> None:
        matrices = np.asarray(csm, complex)
        matrices = matrices[None] if matrices.ndim == 2 else matrices
        frequencies = np.asarray(frequencies, float).ravel()
        if matrices.ndim != 3 or matrices.shape[:2] != (len(frequencies), matrices.shape[2]):
            raise InputError(
                f"cross-spectra for {len(frequencies)} frequencies must be shaped "
                f"({len(frequencies)}, mics, mics), not {matrices.shape}"
            )
        if not matrices.size:
            raise InputError("the cross-spectra are empty")
        if (
            not (np.isfinite(matrices).all() and np.isfinite(frequencies).all())
            or frequencies.min() < 0
        ):
            raise InputError("the cross-spectra hold non-finite values or negative frequencies")
        asymmetry = np.abs(matrices - adjoint(matrices)).max()
        if asymmetry > 1e-3 * np.abs(matrices).max() or diagonal(matrices).min() < 0:
            raise InputError(
                "the cross-spectra are not Hermitian with a positive diagonal; give the whole "
                "matrix, the mean of X_i * conj(X_j)"
            )
        if np.any(np.diff(frequencies) < 0):
            order = np.argsort(frequencies)
            matrices, frequencies = matrices[order], frequencies[order]
        self.csm, self.frequencies = matrices, frequencies
        self.metadata = metadata or Metadata()
        self.snapshots = snapshots

    def __repr__(self) -> str:
        return f"CrossSpectra({self.channels} channels, {len(self.frequencies)} bins)"

    @property
    def channels(self) -> int:
        """How many there are."""
        return self.csm.shape[1]

    @property
    def positions(self) -> np.ndarray | None:
        """Microphone positions `(mics, 3)`, where the file holds them."""
        return self.metadata.positions

    def select(self, channels: Sequence[int] | np.ndarray) -> Self:
        """These channels, counted from 0, in this order.

        Parameters
        ----------
        channels : sequence of int

        Returns
        -------
        CrossSpectra
        """
        keep = np.asarray(channels)
        positions = None if self.positions is None else self.positions[keep]
        metadata = replace(self.metadata, positions=positions)
        matrices = self.csm[:, keep[:, None], keep]
        return type(self)(matrices, self.frequencies, metadata, self.snapshots)

    def scaled(self, gains: ArrayLike) -> Self:
        """Each channel times its gain `(mics,)`, such as pascals a stored unit.

        Parameters
        ----------
        gains : float or array_like, (mics,)

        Returns
        -------
        CrossSpectra
        """
        factors = np.broadcast_to(np.asarray(gains, float), self.channels)
        matrices = self.csm * np.outer(factors, factors)
        return type(self)(matrices, self.frequencies, self.metadata, self.snapshots)
