"""`sonosift inspect`."""

import argparse
import warnings
from pathlib import Path

from sonosift.cli import options
from sonosift.cli.lines import say


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_recording(parser)
    options.add_geometry(parser)
    options.add_search(parser)
    parser.add_argument("--conjugate", action="store_true", help="flip the cross-spectra's sign")
    parser.add_argument(
        "-o", "--output", metavar="PNG", type=Path, help="plot the array and levels"
    )


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    from sonosift.acoustics.levels import decibels
    from sonosift.cli.terminal import print_table
    from sonosift.dsp.health import check_channels
    from sonosift.errors import Limitation, SonosiftWarning, warn
    from sonosift.io.outputs import FileClaim
    from sonosift.io.reading import naming

    take = options.take_of(arguments)
    claim = arguments.output and FileClaim(arguments.output, "inspect", take.files)
    data = take.measurement()
    geometry = take.geometry(data.channels)
    mics = data.positions if geometry["mics"] is None else geometry["mics"]
    say(f"{take.name}: {data!r}")
    with naming(take.name):
        scaled = data if geometry["calibration"] is None else data.scaled(geometry["calibration"])
        health = check_channels(scaled, geometry["exclude"])
        doubts = health.warnings
        if mics is not None:
            from sonosift.field.decomposition import decompose

            with warnings.catch_warnings(action="ignore", category=SonosiftWarning):
                doubts = decompose(data, **geometry, **options.search_of(arguments)).warnings
    faults = [doubt for doubt in doubts if not isinstance(doubt, Limitation)]
    warn(faults)
    places = np.empty((data.channels, 0)) if mics is None else mics
    rows = [
        [
            n + 1,
            *(f"{x:z.4f}" for x in places[n]),
            f"{level:.1f}",
            "ok" if n in health.usable else "left out",
        ]
        for n, level in enumerate(decibels(health.power))
    ]
    print_table(["channel", *([] if mics is None else ("x (m)", "y (m)", "z (m)")), "dB", ""], rows)
    checked = "faulty channels and files"
    checked += "; give --mics for the rest" if mics is None else ", and against the geometry"
    say(f"Checked for {checked}. {f'{len(faults)} warning(s).' if faults else 'All is well.'}")
    if claim:
        from sonosift.report.array_figure import plot_array
        from sonosift.report.figures import save_figure

        with claim.writing() as (file, _):
            save_figure(plot_array(mics, health), file)
        say(f"Wrote {arguments.output}.")
