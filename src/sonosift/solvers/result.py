"""The one result type of the sparse solvers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Solution:
    """What a solver found. Each solver gives the shapes; fields that it has no use for are `None`.

    Attributes
    ----------
    coefficients : ndarray or sparse array
    converged : bool
    iterations : int
    cost : float
    settings : mapping
        What the solver ran with.
    gamma, noise : ndarray or None
        The variances of the atoms and of the noise, from `sbl` and `focuss`.
    dictionary : ndarray or None
        From `ksvd`.
    feasible : ndarray or None
        From `l1_linf`.
    """

    coefficients: Any
    converged: bool
    iterations: int
    cost: float
    settings: Mapping[str, Any] = field(default_factory=dict)
    gamma: np.ndarray | None = None
    noise: np.ndarray | None = None
    dictionary: np.ndarray | None = None
    feasible: np.ndarray | None = None
