"""The choice among the sound field paper's grid methods."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sonosift.errors import require_choice
from sonosift.field.grid_methods import GRID_METHODS, SOLVERS
from sonosift.solvers.columns import require_count

USUAL_FRAMES, USUAL_NOISE_DB = 16, -20.0  # the paper's


@dataclass(frozen=True, eq=False)
class GridSolver:
    """A method that keeps to the region's grid, for `decompose`'s `solver`.

    Parameters
    ----------
    method : {"g-sbl", "m-sbl", "g-focuss", "m-focuss"}
        G shares the variances between bins, and M does not.
    frame, hop : int, optional
        The STFT's, in samples.
    frames : int, optional
        Use so many frames. By default all are used, through the cross-spectra.
    start : float, optional
        Seconds at which those frames begin; by default at the loudest stretch.
    across_frames : bool
        Whether the frames share one support.
    noise_db : float, optional
        The noise against the observations. By default G-SBL learns it, and the others take -20.
    equalise : bool
        Whether every bin gets the same weight.
    plane_waves : int
        So many more atoms, for the ambient field.
    dictionary : ndarray, (bins, mics, points), optional
        Replaces the computed transfer functions of the grid. Its bins run from 0 Hz to half the
        rate, or are those of the cross-spectra.

    References
    ----------
    S. Koyama, A. Matsubayashi, N. Murata and H. Saruwatari, "Sparse Sound Field Decomposition
    Using Group Sparse Bayesian Learning".
    """

    method: str = "g-sbl"
    frame: int | None = None
    hop: int | None = None
    frames: int | None = None
    start: float | None = None
    across_frames: bool = True
    noise_db: float | None = None
    equalise: bool = True
    plane_waves: int = 0
    dictionary: np.ndarray | None = None

    def __post_init__(self) -> None:
        require_choice("solver", self.method, GRID_METHODS)
        for name in ("frame", "hop", "frames"):
            if (value := getattr(self, name)) is not None:
                require_count(name, value)

    @classmethod
    def of(cls, solver: Self | str) -> Self:
        """`solver` itself, or the one of that name.

        Parameters
        ----------
        solver : GridSolver or str

        Returns
        -------
        GridSolver
        """
        return solver if isinstance(solver, cls) else cls.named(str(solver))

    @classmethod
    def named(cls, name: str) -> Self:
        """One of the methods, or "paper": G-SBL on 16 frames of 512 samples, noise 20 dB down.

        Parameters
        ----------
        name : str

        Returns
        -------
        GridSolver
        """
        require_choice("solver", name, SOLVERS)
        if name == "paper":
            return cls("g-sbl", 512, 128, USUAL_FRAMES, noise_db=USUAL_NOISE_DB, equalise=False)
        return cls(name)
