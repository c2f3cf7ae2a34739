"""Options that several commands share."""

import argparse
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sonosift import values
from sonosift.cli.lines import say
from sonosift.declaring import Option
from sonosift.report.options import JOB_OPTIONS

if TYPE_CHECKING:
    from sonosift.io.takes import Take
    from sonosift.rtf.inputs import Noise
    from sonosift.rtf.model import Model


SELECTION = {name: JOB_OPTIONS[name] for name in ("rate", "time", "channels")}


def add_declared(parser: argparse.ArgumentParser, options: Mapping[str, Option]) -> None:
    """Add `options`, each under its group. `given` collects those that were typed."""
    groups: dict[str, Any] = {"": parser}
    typed = {name: option for name, option in options.items() if not option.typed_as}
    for option in typed.values():
        if option.group not in groups:
            groups[option.group] = parser.add_argument_group(option.group)
        how: dict[str, Any] = {"action": "store_true"}
        if option.form.holds != "switch":
            how = {"metavar": option.metavar, "action": "append" if option.repeats else "store"}
            how["type"] = None if option.form.read is str else option.form.read
        default = (
            ",".join(map(str, option.default))
            if isinstance(option.default, tuple)
            else option.default
        )
        text = option.help.replace("%", "%%") + (f" (default: {default})" if default else "")
        groups[option.group].add_argument(f"--{option.title}", default=None, help=text, **how)
    parser.set_defaults(declared=[*(parser.get_default("declared") or ()), *typed])


def given(arguments: argparse.Namespace, names: Sequence[str] = ()) -> dict[str, Any]:
    """Those of `names`, or else of the declared options, that were typed, as Python values."""
    found = {name: getattr(arguments, name) for name in names or arguments.declared}
    return {name: value for name, value in found.items() if value is not None}


def add_recording(
    parser: argparse.ArgumentParser, options: Mapping[str, Option] = SELECTION
) -> None:
    text = "FILE, FILE:VARIABLE, or one file a channel"
    parser.add_argument("recording", metavar="RECORDING", nargs="+", help=text)
    add_declared(parser, SELECTION | dict(options))


def add_units(parser: argparse.ArgumentParser) -> None:
    add_declared(parser, {"units": JOB_OPTIONS["units"]})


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
    from sonosift.io.takes import Take, recording_files

    files = recording_files(arguments.recording, arguments.output)
    if len(files) > 1:
        say("Channel order:", ", ".join(Path(file).name for file in files))
    return Take(files, given(arguments))


def talker_of(arguments: argparse.Namespace, take: "Take") -> tuple["Model | None", "Noise", list]:
    """The model, the noise, and every file read."""
    from sonosift.io.model_file import load_model

    noise, inputs = None, [*take.files, arguments.model]
    if arguments.noise:
        try:
            noise = take.having(time=values.span(arguments.noise)).recording()
        except values.BadValue:
            other = replace(take.having(time=None), source=[arguments.noise])
            noise, inputs = other.recording(), inputs + other.files
    return load_model(arguments.model) if arguments.model else None, noise, inputs


def picture_beside(output: Path) -> Path:
    """The PNG that goes with `output`."""
    return output.parent / f"{output.stem}{'-plot' * (output.suffix.lower() == '.png')}.png"


def command_line(arguments: argparse.Namespace) -> str:
    """The command as it can be typed again."""
    return shlex.join(["sonosift", *arguments.words])
