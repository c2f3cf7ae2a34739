"""The list of experiments, what they are given and what they return."""

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sonosift.errors import InputError, require_choice

if TYPE_CHECKING:
    from sonosift.report.figures import Figure


@dataclass(frozen=True)
class Options:
    """`quick` asks for a small version. `jobs` and `scheduler` go to `executor.run_tasks`."""

    quick: bool = False
    jobs: int | None = None
    scheduler: str | None = None
    data: Path | None = None


@dataclass(frozen=True, eq=False)
class Plot:
    """One figure and the numbers behind it, saved as `name.png` and `name.csv`."""

    name: str
    figure: "Figure"
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Experiment:
    """`function` is `module:name` in this package; it takes `Options` and returns `plots`."""

    function: str
    plots: Sequence[str]
    summary: str
    reads_data: bool = False


EXPERIMENTS = {
    "group-sbl-frequencies": Experiment(
        "group_recovery:frequencies",
        ["figure-3"],
        "sound field paper, figure 3: groups of frames and bins",
    ),
    "group-sbl-images": Experiment(
        "group_recovery:images",
        ["figure-4"],
        "sound field paper, figure 4: groups of frames and atoms",
    ),
    "group-sbl-field": Experiment(
        "group_field:two_talkers",
        ["figure-5"],
        "sound field paper, figure 5: two talkers on the grid",
    ),
    "reproduction": Experiment(
        "group_field:reproduction",
        ["reproduction"],
        "reproduction error against frequency: WFR and decomposition",
    ),
    "rtf-dictionary": Experiment(
        "rtf_dictionary:dictionaries",
        ["figure-2"],
        "RTF paper, figure 2 (--data: a MIRaGe folder)",
        True,
    ),
    "rtf-completion": Experiment(
        "rtf_completion:completion",
        ["figure-1", "figure-3", "figure-4", "figure-5"],
        "RTF paper, figures 1, 3, 4 and 5 (--data: the same)",
        True,
    ),
    "rtf-oracle": Experiment(
        "rtf_completion:oracle",
        ["oracle"],
        "completion from true bins, on the responses in --data",
        True,
    ),
}


def run_experiment(name: str, options: Options) -> Sequence[Plot]:
    """Compute the experiment `name`. Its module loads only now."""
    require_choice("experiment", name, EXPERIMENTS)
    experiment = EXPERIMENTS[name]
    if options.data is not None and not experiment.reads_data:
        raise InputError(f"{name} simulates its own input; leave out `data`")
    return pkgutil.resolve_name(f"{__package__}.{experiment.function}")(options)
