"""Options that several commands share."""

import argparse
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sonosift.cli import values
from sonosift.cli.lines import say

if TYPE_CHECKING:
    from sonosift.io.takes import Take
    from sonosift.rtf.inputs import Noise
    from sonosift.rtf.model import Model


def add_recording(parser: argparse.ArgumentParser) -> None:
    text = "FILE, FILE:VARIABLE, or one file a channel"
    parser.add_argument("recording", metavar="RECORDING", nargs="+", help=text)
    add_selection(parser)


def add_selection(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--rate", metavar="HZ", type=values.rate, help="for a file that states none")
    add("--time", metavar="START:END", type=values.span, help="use only these seconds")
    add("--channels", metavar="1-8,10", type=values.channels, help="use only these channels")


def add_geometry(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--mics", metavar="FILE", help="microphone positions, unless the recording holds them")
    add_units(parser)
    add("--calibration", metavar="FILE", help="pascals a stored unit, for each channel")
    add(
        "--exclude",
        metavar="2,8",
        type=values.channels,
        default=[],
        help="leave these channels out",
    )
    add(
        "--speed-of-sound",
        metavar="C",
        type=values.positive,
        help="in m/s (default: the file's, or 343)",
    )
    add("--temperature", metavar="CELSIUS", type=values.number, help="sets the speed of sound")


def add_units(parser: argparse.ArgumentParser) -> None:
    units = ("m", "cm", "mm", "in", "ft")
    parser.add_argument("--units", choices=units, help="of positions whose file states none")


def add_search(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--region",
        metavar="SPEC",
        type=values.region,
        help="x=LO:HI[:STEP],y=...,z=... in metres, or directions",
    )
    add("--band", metavar="LO:HI", type=values.span, help="hertz (default: all)")
    add("--mach", metavar="X,Y,Z", type=values.numbers, help="a uniform flow")
    add(
        "--reference",
        metavar="N",
        type=values.channel,
        help="the channel that the audio is heard at",
    )


def add_scene(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scene", metavar="DIR", type=Path, help="what decompose wrote")
    parser.add_argument("--recording", metavar="FILE", nargs="+", help="its new place, if moved")


def add_talker(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="H5", type=Path, help="from `sonosift rtf learn`")
    parser.add_argument("--noise", metavar="START:END", help="seconds of noise alone, or a file")


def add_executor(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--jobs", metavar="N", type=values.count, help="processes (default: one a core)"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def add_output(parser: argparse.ArgumentParser, metavar: str) -> None:
    parser.add_argument("-o", "--output", metavar=metavar, type=Path, required=True)


def take_of(arguments: argparse.Namespace) -> "Take":
    """The measurement that the arguments name. Shows the order of several files."""
    from sonosift.io.ledger import is_result
    from sonosift.io.recordings import expand
    from sonosift.io.takes import Take
    from sonosift.io.writing import is_among

    names = ("rate", "time", "channels", "mics", "units", "calibration", "exclude", "conjugate")
    given = {name: getattr(arguments, name) for name in names if hasattr(arguments, name)}
    files = expand(arguments.recording)
    if (
        arguments.output
        and arguments.output.is_dir()
        and is_among(arguments.output, arguments.recording)
    ):
        # A folder of channels that is the output too also holds the last run's audio.
        files = [file for file in files if not is_result(Path(file))] or files
    if len(files) > 1:
        say("Channel order:", ", ".join(Path(file).name for file in files))
    return Take(files, **given)


def search_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keywords that `decompose` and `track` share."""
    names = ("region", "band", "speed_of_sound", "temperature", "mach")
    return {name: getattr(arguments, name) for name in names}


def talker_of(arguments: argparse.Namespace, take: "Take") -> tuple["Model | None", "Noise", list]:
    """The model, the noise, and every file read."""
    from sonosift.io.model_file import load_model

    noise, inputs = None, [*take.files, arguments.model]
    if arguments.noise:
        try:
            noise = replace(take, time=values.span(arguments.noise)).recording()
        except argparse.ArgumentTypeError:
            other = replace(take, paths=[arguments.noise], time=None)
            noise, inputs = other.recording(), inputs + other.files
    return load_model(arguments.model) if arguments.model else None, noise, inputs


def picture_beside(output: Path) -> Path:
    """The PNG that goes with `output`."""
    return output.parent / f"{output.stem}{'-plot' * (output.suffix.lower() == '.png')}.png"


def command_line(arguments: argparse.Namespace) -> str:
    """The command as it can be typed again."""
    return shlex.join(["sonosift", *getattr(arguments, "words", sys.argv[1:])])
