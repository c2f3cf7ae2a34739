"""What a model remembers of each training position, for the blind estimator and enhancement."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter1d

from sonosift.dsp.covariance import adjoint, unit_trace, with_neighbours
from sonosift.rtf import early_transfer

COARSE_BINS = 160  # bounds the cost of comparing a recording with thousands of positions
LEAKAGE = 1 / 6  # of a bin's power, which a Hann window takes from each neighbour
DENSE = 64  # positions: a seat has room for more whose echoes all differ
SAME_SEAT = 0.8  # the correlation of their relative responses
BLURRED_BINS = 25  # over which another room's reverberation averages out, leaving the direction


@dataclass(frozen=True, eq=False)
class Match:
    """The training positions that fit `frames`: their `indices`, best first, and `weights`.

    The weights add up to 1.
    """

    frames: slice
    indices: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Prior:
    """The training positions of a model.

    Attributes
    ----------
    early_codes : ndarray of int8, (positions, mics, blocks, 33)
        The early transfer functions, as `early_transfer` codes them.
    relative_ir : ndarray of float32, (positions, mics, taps)
        Against microphone `reference` (from 0), `delay` samples late, at `rate` hertz.
    positions : ndarray, (positions, 3), or None
        Metres.
    """

    early_codes: np.ndarray
    relative_ir: np.ndarray
    rate: float
    reference: int
    delay: int
    positions: np.ndarray | None = None

    @property
    def bins(self) -> int:
        """How many bins the early transfer functions have."""
        return self.early_codes.shape[2] * early_transfer.BLOCK

    def transfer(self, indices: np.ndarray | slice) -> np.ndarray:
        """The early transfer functions `(indices, mics, bins)`."""
        return early_transfer.decode(self.early_codes[indices])

    @cached_property
    def coarse_bins(self) -> np.ndarray:
        """The bins on which all positions are compared: most of them low, where speech is loud."""
        shares = 1 / 64 + 0.7 * np.linspace(0, 1, COARSE_BINS) ** 1.5
        return np.unique((shares * self.bins).astype(int))

    @cached_property
    def coarse_transfer(self) -> np.ndarray:
        """`(coarse bins, mics, positions)`."""
        step = 256  # positions: decoded whole, the codes would take four times their memory
        parts = [
            self.transfer(slice(first, first + step))[..., self.coarse_bins].T
            for first in range(0, len(self.early_codes), step)
        ]
        return np.ascontiguousarray(np.concatenate(parts, axis=2))

    def position(self, match: Match) -> np.ndarray | None:
        """The matched position `(3,)` in metres, if the positions are known."""
        return None if self.positions is None else match.weights @ self.positions[match.indices]

    @property
    def is_sparse(self) -> bool:
        """Whether there are too few positions for a talker to be expected close to one."""
        return len(self.relative_ir) < DENSE

    def around(self, match: Match) -> Match:
        """The positions from which sound arrives much as from the best of `match`."""
        others = np.delete(self.relative_ir, self.reference, axis=1)
        rows = others.reshape(len(others), -1)
        sizes, best = np.linalg.norm(rows, axis=1), match.indices[0]
        (near,) = np.nonzero(rows @ rows[best] >= SAME_SEAT * sizes * sizes[best])
        return Match(match.frames, near, np.full(len(near), 1 / len(near)))

    def covariance(self, match: Match, mics: np.ndarray, same_room: bool = True) -> np.ndarray:
        """A matched talker's covariance `(bins, mics, mics)`, of trace 1, on all bins of the frame.

        Above the early transfer functions' band the relative responses stand in for them.
        """
        # Twice the frame, so that a response longer than the frame is sampled and not cut.
        size = 2 * early_transfer.frame_at(self.rate)
        upper = np.fft.rfft(self.relative_ir[match.indices], size)[..., 2 * self.bins :: 2]
        transfer = np.concatenate([self.transfer(match.indices), upper], axis=2)[:, mics].T
        matrices = with_neighbours((transfer * match.weights) @ adjoint(transfer), LEAKAGE)
        if not same_room:
            matrices = uniform_filter1d(matrices, BLURRED_BINS, axis=0)
        return unit_trace(matrices)
