"""`sonosift experiment`: recompute a figure of the papers."""

import argparse
from pathlib import Path

from sonosift.cli.lines import say
from sonosift.cli.options import add_executor, add_output
from sonosift.experiments.registry import EXPERIMENTS, Options, run_experiment


def configure(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "experiments:\n" + "\n".join(
        f"  {name:<24}{experiment.summary}" for name, experiment in EXPERIMENTS.items()
    )
    parser.add_argument("name", metavar="NAME", choices=list(EXPERIMENTS), help="see below")
    add_output(parser, "DIR")
    parser.add_argument("--quick", action="store_true", help="fewer trials, done in seconds")
    add_executor(parser)
    parser.add_argument(
        "--data", metavar="PATH", type=Path, help="measurements, for experiments that read any"
    )


def run(arguments: argparse.Namespace) -> None:
    from sonosift.io.outputs import FolderClaim
    from sonosift.io.reading import split_variable
    from sonosift.io.writing import write_csv
    from sonosift.report.figures import save_figure

    options = Options(arguments.quick, arguments.jobs, arguments.scheduler, arguments.data)
    stems = EXPERIMENTS[arguments.name].plots
    names = [f"{stem}.{kind}" for stem in stems for kind in ("png", "csv")]
    inputs = [split_variable(arguments.data)[0]] if arguments.data else []
    claim = FolderClaim(arguments.output, f"experiment {arguments.name}", names, inputs)
    plots = run_experiment(arguments.name, options)
    with claim.writing() as folder:
        for plot in plots:
            save_figure(plot.figure, folder / f"{plot.name}.png")
            write_csv(folder / f"{plot.name}.csv", plot.header, plot.rows)
    for plot in plots:
        say(f"wrote {arguments.output / plot.name}.png and {plot.name}.csv")
