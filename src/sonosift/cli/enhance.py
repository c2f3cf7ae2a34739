"""`sonosift enhance`."""

import argparse
from pathlib import Path

from sonosift import values
from sonosift.cli import options
from sonosift.cli.lines import say

METHODS = ("wiener", "mvdr", "mpdr", "lcmv", "noise-reference")


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_recording(parser)
    options.add_output(parser, "WAV")
    options.add_talker(parser)
    add = parser.add_argument
    add("--reference", metavar="N", type=values.channel, help="(default: the model's, or 1)")
    add("--method", choices=METHODS, default=METHODS[0])
    add("--report", metavar="HTML", type=Path, nargs="?", const=True, help="write a page too")


def run(arguments: argparse.Namespace) -> None:
    from sonosift.errors import warn
    from sonosift.io.outputs import FileClaim
    from sonosift.io.reading import naming
    from sonosift.io.writing import write_blocks
    from sonosift.rtf.enhancement import enhanced_blocks

    take, page = options.take_of(arguments), arguments.report
    recording = take.recording()
    model, noise, inputs = options.talker_of(arguments, take)
    page = arguments.output.parent / "report.html" if page is True else page
    claim = FileClaim(arguments.output, "enhance", inputs, page)
    with claim.writing() as (audio_file, page_file), naming(take.name):
        blocks, doubts = enhanced_blocks(
            recording, model, noise, arguments.method, arguments.reference
        )
        warn(doubts)
        if page:
            from sonosift.report.speech_page import SpeechReport

            report = SpeechReport(recording, model.reference if model else arguments.reference or 0)
            blocks = map(report.add, blocks)
        write_blocks(audio_file, blocks, recording.rate, 1, recording.length)
        if page:
            settings = {"command": options.command_line(arguments), "method": arguments.method}
            report.page(take.name, doubts, settings | {"model": model}).save(page_file, inputs)
    say(f"Wrote {arguments.output}" + (f" and {page}." if page else "."))
