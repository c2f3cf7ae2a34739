"""`decompose`: from a recording and microphone positions to a scene."""

from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, cast

from sonosift.declaring import check_names, listing
from sonosift.errors import warn
from sonosift.field.options import OPTIONS, Options
from sonosift.field.problem import Data, Problem, pose
from sonosift.field.scene import Scene
from sonosift.field.solving import solve

Keywords = ParamSpec("Keywords")


class _Decomposer(Protocol[Keywords]):
    def __call__(
        self, recording: Data, *args: Keywords.args, **kwargs: Keywords.kwargs
    ) -> Scene: ...


def _typed_as(_: Callable[Keywords, Options]) -> Callable[[Any], _Decomposer[Keywords]]:
    """Tells type checkers that a function takes a recording, and then the fields of `Options`."""
    return lambda function: cast(_Decomposer[Keywords], function)


@_typed_as(Options)
@listing(OPTIONS)
def decompose(recording: Data, mics: Any = None, region: Any = None, **options: Any) -> Scene:
    """Find the sources in a recording: `p = Σ_k s_k(t - r_k/c) / r_k + ambient + noise`.

    Parameters
    ----------
    recording : Recording or CrossSpectra; `mics` may be left out if it holds them
    **options

    Returns
    -------
    Scene
        Its `settings` are the keywords that repeat the run.

    References
    ----------
    S. Koyama, A. Matsubayashi, N. Murata and H. Saruwatari, "Sparse Sound Field
    Decomposition Using Group Sparse Bayesian Learning".
    """
    check_names(options, OPTIONS, "decompose")
    scene = scene_of(pose(recording, Options(mics, region, **options)))
    warn(scene.warnings)
    return scene


def scene_of(problem: Problem) -> Scene:
    """Solve `problem`. Its warnings are not issued."""
    return Scene.of(solve(problem, problem.solver))
