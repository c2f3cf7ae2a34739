"""`decompose`: from a recording and microphone positions to a scene."""

from typing import Any

from numpy.typing import ArrayLike

from sonosift.acoustics.region import PAPER_REGION, Directions, Region
from sonosift.acoustics.steering import Steering
from sonosift.dsp.cross_spectra import CrossSpectra
from sonosift.dsp.recording import Recording
from sonosift.errors import warn
from sonosift.field.grid_solver import GridSolver
from sonosift.field.options import Options
from sonosift.field.problem import pose
from sonosift.field.scene import Scene
from sonosift.field.solving import solve


def decompose(
    recording: Recording | CrossSpectra,
    mics: ArrayLike | Steering | None = None,
    region: Region | Directions | str | None = None,
    *,
    solver: GridSolver | str | None = None,
    **options: Any,
) -> Scene:
    """Find the sources in a recording: `p = Σ_k s_k(t - r_k/c) / r_k + ambient field + noise`.

    Parameters
    ----------
    recording : Recording or CrossSpectra
    mics : array_like, (channels, 3), or Steering, optional
        Metres. May be left out if the recording holds them.
    region : Region, Directions or str, optional
        By default one is chosen from the array's shape.
    solver : GridSolver or str, optional
        One of the paper's grid methods, instead of the default search.
    **options
        See `Options`.

    Returns
    -------
    Scene

    References
    ----------
    S. Koyama, A. Matsubayashi, N. Murata and H. Saruwatari, "Sparse Sound Field Decomposition
    Using Group Sparse Bayesian Learning".
    """
    if solver == "paper" and region is None:
        region = PAPER_REGION
    grid_solver = GridSolver.named(solver) if isinstance(solver, str) else solver
    scene = Scene.of(solve(pose(recording, mics, Options(region, **options)), grid_solver))
    warn(scene.warnings)
    return scene
