"""The command line: parse, call, print. Each command is a module with `configure` and `run`."""

import argparse
import importlib
import logging
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from glob import escape, iglob

from sonosift.cli.lines import complain
from sonosift.cli.parser import Parser
from sonosift.errors import InputError, SonosiftWarning
from sonosift.version import __version__

COMMANDS = {
    "demo": "run both jobs on simulated scenes, and print the estimates beside the truth",
    "inspect": "check a recording and its microphone positions",
    "decompose": "find the sources in a recording: positions, levels and audio",
    "predict": "compute the audio where no microphone stood",
    "reproduce": "compute loudspeaker feeds that recreate the field",
    "track": "follow sources that move, start and stop",
    "batch": "decompose many recordings",
    "rtf": "learn a model of a talker's area, or estimate a relative transfer function",
    "enhance": "clean a talker's speech",
    "experiment": "recompute a figure of the papers",
}


def launch() -> int:
    """The program. Being told to stop cleans up as Ctrl-C does."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # It would report on its font cache, and on a home folder that cannot be written to.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    return main()


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status: 2 for bad input."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = Parser(prog="sonosift", description="Take a microphone-array recording apart.")
    parser.add_argument("--version", action="version", version=f"sonosift {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:  # load only the command asked for, to start quickly
            command = importlib.import_module(f"sonosift.cli.{name}")
            command.configure(subparser)
    try:
        arguments = parser.parse_args(words, argparse.Namespace(words=words))
        from sonosift.cli.terminal import progress_bars

        with warnings.catch_warnings(), progress_bars():
            warnings.simplefilter("default", SonosiftWarning)
            warnings.showwarning = lambda text, *_, **__: complain("warning", text, _named(words))
            return command.run(arguments) or 0
    except (InputError, OSError) as error:
        complain("error", error, _named(words))
        return 2
    except MemoryError:
        complain("error", "out of memory; use fewer channels or less time")
        return 2
    except KeyboardInterrupt:
        return 130


def _named(words: Sequence[str]) -> Iterator[str]:
    """The user's own text that a message may hold: these words, and the files in such folders."""
    for word in words:
        yield word
        yield from iglob(f"{escape(word)}/*`*")  # noqa: PTH207
