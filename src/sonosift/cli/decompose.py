"""`sonosift decompose`."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from sonosift.cli import options, values
from sonosift.cli.lines import say
from sonosift.errors import InputError
from sonosift.limits import MAX_SOURCES

if TYPE_CHECKING:
    from sonosift.acoustics.room import Room
    from sonosift.campaign.job import Job
    from sonosift.field.grid_solver import GridSolver


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_recording(parser)
    options.add_output(parser, "DIR")
    add_settings(parser)


def add_settings(parser: argparse.ArgumentParser) -> None:
    """All options but the recording and the output, which `batch` takes too."""
    options.add_geometry(parser)
    options.add_search(parser)
    parser.add_argument(
        "--sources",
        metavar="K",
        type=values.whole_within(0, MAX_SOURCES),
        help="their number, if you know it",
    )
    parser.add_argument("--conjugate", action="store_true", help="flip the cross-spectra's sign")

    add = parser.add_argument_group("more results").add_argument
    add("--sector", metavar="NAME:SPEC", action="append", default=[], help="sum the levels in it")
    add("--band-maps", action="store_true", help="write a map for each octave")
    add("--delay-and-sum", action="store_true", help="write that map too, for comparison")
    add("--dry", action="store_true", help="write each source's direct sound too")
    add("--no-audio", action="store_true", help="write no audio")

    add = parser.add_argument_group("a known room, and directivity").add_argument
    add("--room", metavar="X,Y,Z", type=values.numbers, help="a shoebox's size in metres")
    add("--corner", metavar="X,Y,Z", type=values.numbers, default=[0, 0, 0], help="its lowest")
    add("--reflection", metavar="R", type=values.numbers, default=[0.7], help="one, or six")
    add(
        "--plane",
        metavar="NX,NY,NZ,D,R",
        type=values.numbers,
        action="append",
        default=[],
        help="a reflecting plane n·x = d",
    )
    add(
        "--order",
        metavar="N",
        type=values.whole_within(0),
        default=1,
        help="reflections in a row (default: 1)",
    )
    add("--multipoles", type=int, choices=(0, 1, 2), default=0, help="1: dipoles; 2: quadrupoles")

    add = parser.add_argument_group("the paper's grid methods").add_argument
    add("--solver", choices=("g-sbl", "m-sbl", "g-focuss", "m-focuss", "paper"))
    add("--frame", metavar="SAMPLES", type=values.count, help="the STFT's length")
    add(
        "--frames",
        metavar="N",
        type=values.count,
        help="use so many frames, of the loudest stretch",
    )
    add("--frames-apart", action="store_true", help="give each frame its own support")
    add("--noise-db", metavar="DB", type=values.decibels, help="the noise against the recording")
    add(
        "--plane-waves",
        metavar="N",
        type=values.whole_within(0),
        help="atoms for the ambient field",
    )
    add("--dictionary", metavar="FILE", help="your own (bins, mics, grid points)")


def run(arguments: argparse.Namespace) -> None:
    from sonosift.cli.terminal import print_table
    from sonosift.report.summary import calibration_note, source_table

    scene, record = job_of(arguments).run(arguments.output)
    if scene.sources:
        print_table(*source_table(scene))
    else:
        say("No source found.")
    if sectors := record["sectors"].items():
        rows = [(name, sums["level_db"], sums["level_dba"]) for name, sums in sectors]
        print_table(("sector", "dB", "dB(A)"), [["-" if c is None else c for c in r] for r in rows])
    say(calibration_note(scene))
    say(f"Wrote {arguments.output}; open report.html there.")


def job_of(arguments: argparse.Namespace) -> "Job":
    from sonosift.acoustics.region import parse_region
    from sonosift.campaign.job import Job
    from sonosift.report.scene_folder import Extras
    from sonosift.simulate.arrays import PAPER_REGION

    sectors = {}
    for text in arguments.sector:
        name, _, spec = text.partition(":")
        if "=" in name or not spec or name in sectors:
            raise InputError(f"cannot read the sector {text!r}; write NAME:x=LO:HI, each name once")
        sectors[name] = parse_region(spec)
    flags = arguments.dry, arguments.band_maps, arguments.delay_and_sum
    extras = Extras(arguments.reference, not arguments.no_audio, *flags, sectors)
    settings = options.search_of(arguments)
    if arguments.solver == "paper":
        settings["region"] = arguments.region or PAPER_REGION
    settings |= {"sources": arguments.sources, "multipoles": arguments.multipoles}
    settings |= {"room": _room(arguments), "solver": _solver(arguments)}
    command = options.command_line(arguments)
    return Job(options.take_of(arguments), settings, extras, arguments.dictionary, command)


def _room(arguments: argparse.Namespace) -> "Room | None":
    from sonosift.acoustics.room import Room

    planes = list(arguments.plane)
    if any(len(plane) != 5 for plane in planes):
        raise InputError("a plane is five numbers: normal nx, ny, nz, offset, coefficient")
    if arguments.room:
        planes += Room.shoebox(arguments.room, arguments.reflection, corner=arguments.corner).planes
    return Room(planes, arguments.order) if planes else None


def _solver(arguments: argparse.Namespace) -> "GridSolver | None":
    from sonosift.field.grid_solver import GridSolver

    names = ("frame", "frames", "noise_db", "plane_waves")
    given = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    if arguments.frames_apart:
        given["across_frames"] = False
    if given and not (arguments.solver or arguments.dictionary):
        raise InputError("the options of the grid methods need one; add --solver g-sbl")
    if not (arguments.solver or arguments.dictionary):
        return None
    return replace(GridSolver.named(arguments.solver or "g-sbl"), **given)
