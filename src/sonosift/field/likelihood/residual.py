"""What a fit leaves unexplained."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sonosift.field.likelihood.bins import add_to_diagonal, trace_of_product
from sonosift.parallel import map_slices

BLOCK_VALUES = 2**16  # bins times microphones squared that stay in the cache


@dataclass(frozen=True, eq=False)
class Residual:
    """`precision` is `Q`, and `excess` is `Q R Q - Q`: minus the cost's derivative by `Σ`.

    Both are `(bins, mics, mics)`. `spread` `(bins,)` is the standard deviation of
    `aᴴ excess a / aᴴ Q a` over random vectors `a`; chance alone gives `1 / sqrt(snapshots)`.
    """

    precision: np.ndarray
    excess: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, precision: np.ndarray, csm: np.ndarray) -> Self:
        excess, mics = np.empty_like(precision), csm.shape[1]

        def measure(part: slice) -> np.ndarray:
            misfit = add_to_diagonal(precision[part] @ csm[part], -1)
            np.matmul(misfit, precision[part], out=excess[part])
            return trace_of_product(misfit, misfit)

        sizes = np.concatenate(map_slices(measure, len(csm), BLOCK_VALUES // mics**2 + 1))
        return cls(precision, excess, np.sqrt(sizes.clip(0)) / mics)
