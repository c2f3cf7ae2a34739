"""`sonosift track`."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from io import BufferedIOBase
from typing import TYPE_CHECKING, Any, cast

from sonosift import values
from sonosift.cli import options
from sonosift.cli.capture import Capture, stopped_by_signals
from sonosift.cli.lines import complain, say
from sonosift.errors import InputError
from sonosift.field.tracking.options import WINDOW_OPTIONS
from sonosift.limits import MAX_CHANNELS
from sonosift.report.options import JOB_OPTIONS

if TYPE_CHECKING:
    from sonosift.field.tracking.tracker import Tracker
    from sonosift.field.tracking.windows import Window
    from sonosift.io.takes import Take


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With - as the recording, raw samples are read from standard input."
    options.add_output(parser, "DIR")
    shared = {name: option for name, option in JOB_OPTIONS.items() if option.track}
    options.add_recording(parser, shared | WINDOW_OPTIONS)
    add = parser.add_argument
    formats = ("f32", "f64", "s16", "s24", "s32")
    add("--format", choices=formats, default="f32", help="of raw samples, little-endian")
    add(
        "--inputs",
        metavar="N",
        type=values.whole_within(1, MAX_CHANNELS),
        help="raw channels (default: the board's, or one a microphone)",
    )


def run(arguments: argparse.Namespace) -> None:
    from sonosift.cli.terminal import print_table
    from sonosift.field.tracking.recordings import recording_tracker, tracked
    from sonosift.io.reading import naming
    from sonosift.report.photo import read_photo
    from sonosift.report.track_folder import claim_track_folder, write_tracks

    take, is_live = options.take_of(arguments), arguments.recording == ["-"]
    settings = {"window": arguments.window, "reference": arguments.reference}
    name = "standard input" if is_live else take.name
    photo = read_photo(arguments.photo, arguments.field_of_view)
    claim = claim_track_folder(arguments.output, take.files, photo)
    faults: list[InputError] = []
    with ExitStack() as stack:
        if is_live:
            tracker, windows, capture = _live(arguments, take, settings, faults)
            stack.enter_context(stopped_by_signals(capture))
        else:
            recording = take.samples()
            settings |= take.keywords(recording.channels)
            settings.pop("time", None)  # the samples are of that time already
            with naming(name):
                tracker = recording_tracker(recording, **settings)
            windows = tracked(tracker, recording)
        shown = {"command": options.command_line(arguments)}
        page = write_tracks(tracker, windows, claim, name, shown, arguments.title, photo)
    for note in page.notes:
        complain("note", note)
    if page.rows:
        print_table(page.header, page.rows)
    say(f"{page.summary} Wrote {arguments.output}; open report.html there.")
    for fault in faults:
        raise InputError(f"{name}: {fault}. What came before that was written") from fault


def _live(
    arguments: argparse.Namespace, take: "Take", settings: dict[str, Any], faults: list[InputError]
) -> tuple["Tracker", Iterator["Window"], Capture]:
    """Bad samples end the capture, which cannot be repeated, and are added to `faults`."""
    from sonosift.acoustics.wiring import usual_channels
    from sonosift.field.tracking.tracker import Tracker
    from sonosift.io.raw import FORMATS, raw_blocks

    if not ((arguments.mics or arguments.steering) and arguments.rate) or arguments.time:
        raise InputError("raw samples need --mics and --rate, and take no --time")
    count = arguments.inputs or usual_channels(take.array())
    tracker = Tracker(rate=arguments.rate, **take.keywords(count), **settings)
    capture = Capture(cast(BufferedIOBase, sys.stdin.buffer), count * FORMATS[arguments.format][0])

    def completed() -> Iterator["Window"]:
        size = round(tracker.window * tracker.rate)
        try:
            for block in raw_blocks(capture.read, count, arguments.format, size):
                yield from tracker.push(block)
        except InputError as fault:
            if tracker.problem is None:  # nothing was heard yet
                raise
            faults.append(fault)

    def windows() -> Iterator["Window"]:
        for window in completed():
            for point in window.sources:
                numbers = (f"{value:z.3f}" for value in point.place)
                with suppress(OSError):  # the capture outlasts whoever was watching
                    say(f"{window.time:.2f} s: track {point.track} at", *numbers)
            yield window
        yield from tracker.flush()

    return tracker, windows(), capture
