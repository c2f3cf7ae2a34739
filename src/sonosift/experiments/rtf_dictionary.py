"""The RTF paper's figure 2: dictionaries of four sizes, for three arrays."""

from functools import partial

import numpy as np

from sonosift.executor import run_tasks
from sonosift.experiments.laboratory import Laboratory
from sonosift.experiments.registry import Options, Plot
from sonosift.report.figures import new_figure
from sonosift.report.rtf_figures import draw_responses, sorted_atoms
from sonosift.rtf import paper
from sonosift.rtf.learning import fit_db
from sonosift.solvers.dictionary_learning import ksvd

SIZES = (64, 128, 256, 512)
ITERATIONS, QUICK_ITERATIONS = 10_000, 5  # K-SVD stops earlier once it has converged
QUICK_STRIDE = 13


def dictionaries(options: Options) -> list[Plot]:
    labs = [
        Laboratory(0.1, n, QUICK_STRIDE if options.quick else 1, options.data) for n in (1, 2, 3)
    ]
    where = 1 if options.quick else options.jobs, options.scheduler
    sets = [
        r.swapaxes(0, 1).reshape(-1, r.shape[2])
        for r in run_tasks(Laboratory.relative, labs, *where)
    ]
    learn = partial(_learn, QUICK_ITERATIONS if options.quick else ITERATIONS)
    learned = iter(run_tasks(learn, [(s, size) for s in sets for size in SIZES], *where, "K-SVD"))
    figure, panels = new_figure(3, 1 + len(SIZES), (14, 8), grid=False)
    rows = []
    for lab, responses, row in zip(labs, sets, panels, strict=True):
        draw_responses(row[0], responses, f"array {lab.array}: response")
        for axes, size in zip(row[1:], SIZES, strict=True):
            atoms, fit, iterations = next(learned)
            draw_responses(axes, sorted_atoms(atoms), "atom")
            axes.set_title(f"{size} atoms, fit {fit:.1f} dB", fontsize=10)
            rows.append((lab.array, size, iterations, round(fit, 2)))
    figure.suptitle(f"Relative responses and learned atoms, T60 0.1 s ({labs[0].kind})")
    return [Plot("figure-2", figure, ("array", "atoms", "iterations", "fit_db"), rows)]


def _learn(iterations: int, task: tuple[np.ndarray, int]) -> tuple[np.ndarray, float, int]:
    responses, size = task
    result = ksvd(
        responses.T, min(size, len(responses)), paper.SPARSITY, iterations, start="identity"
    )
    assert result.dictionary is not None
    return result.dictionary, fit_db(result.cost), result.iterations
