"""The coefficients and the cost that go with the variances found, in double precision."""

import numpy as np

from sonosift.parallel import map_slices
from sonosift.solvers.grouped.kernels import invert_factors
from sonosift.solvers.grouped.model import BLOCK_VALUES, adjoint
from sonosift.solvers.grouped.problems import Problems


def posterior(
    problems: Problems, gamma: np.ndarray, noise: np.ndarray, scale: float
) -> tuple[np.ndarray, float]:
    """`scale` times the means `Γ Dᴴ Σ⁻¹ y`, `(bins, atoms, frames)`, and equation 14's cost.

    Both are for the atoms as given. `gamma` is `(bins or 1, atoms, frames or 1)`, for those atoms,
    and `noise` is `(bins, frames or 1)`.
    """
    (bins, mics, count), frames = problems.atoms.shape, problems.frames
    means = np.zeros((bins, count, problems.data.shape[2]), problems.data.dtype)
    # A unit is a bin with the frames that share its variances: all of them, or one.
    units, apart = noise.size, noise.shape[1]
    data = problems.data.reshape(bins, mics, apart, frames)
    written = means.reshape(bins, count, apart, frames)
    most = int(np.count_nonzero(gamma, axis=1).max())
    # Each problem's atoms in use, filled up to one number with atoms of no variance.
    chosen = np.argsort(gamma == 0, axis=1, kind="stable")[:, :most]
    weights = np.take_along_axis(gamma, chosen, axis=1)

    def solve(part: slice) -> float:
        rows, columns = np.divmod(np.arange(part.start, part.stop), apart)
        own = rows % len(gamma), slice(None), columns
        atoms = problems.atoms[rows[:, None], :, chosen[own]].astype(data.dtype, copy=False)
        weighted = atoms.conj() * weights[own][..., None]
        factors = atoms.swapaxes(1, 2) @ weighted
        volume = invert_factors(factors.view(float), noise[rows, columns]).sum()
        whitened = factors @ data[rows, :, columns]
        solved = adjoint(factors) @ whitened
        written[rows[:, None], chosen[own], columns[:, None]] = weighted @ (scale * solved)
        return frames * volume + np.vdot(whitened, whitened).real

    size = max(BLOCK_VALUES // ((mics + most) * (mics + frames)), 1)
    return means, float(sum(map_slices(solve, units, size)))
