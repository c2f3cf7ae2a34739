"""`sonosift inspect`."""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

from sonosift.cli import options
from sonosift.cli.lines import complain, say
from sonosift.report.options import INSPECT_OPTIONS

if TYPE_CHECKING:
    from sonosift.campaign.inspection import Inspection


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="PNG", type=Path, help="plot the array and levels"
    )
    options.add_recording(parser, INSPECT_OPTIONS)


def run(arguments: argparse.Namespace) -> None:
    from sonosift.campaign.inspection import inspect
    from sonosift.cli.terminal import print_table
    from sonosift.io.outputs import FileClaim

    take = options.take_of(arguments)
    claim = arguments.output and FileClaim(arguments.output, "inspect", take.files)
    found = inspect(take.source, **take.options)
    for note in found.notes:
        complain("note", note)
    say(f"{take.name}: {found.data!r}")
    axes = () if found.mics is None else ("x (m)", "y (m)", "z (m)")
    print_table(["channel", *axes, "dB", ""], _rows(found))
    checked = "faulty channels and files"
    checked += ", and against the geometry" if axes else "; give --mics for the rest"
    verdict = f"{len(found.warnings)} warning(s)." if found.warnings else "All is well."
    say(f"Checked for {checked}. {verdict}")
    if claim:
        from sonosift.report.figures import save_figure

        with claim.writing() as (file, _):
            save_figure(found.plot(), file)
        say(f"Wrote {arguments.output}.")


def _rows(found: "Inspection") -> list[list]:
    rows = []
    for channel, level in enumerate(found.levels_db):
        position = [] if found.mics is None else found.mics[channel].tolist()
        cells = [*(f"{x:z.4f}" for x in position), f"{level:.1f}"]
        if any(map(math.isnan, position)):
            cells, status = [""] * len(cells), "no microphone"
        elif channel == found.reference:
            status = "ok, reference"
        else:
            status = "ok" if channel in found.usable else "left out"
        rows.append([channel + 1, *cells, status])
    return rows
