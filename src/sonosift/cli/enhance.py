"""`sonosift enhance`."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, redirect_stdout
from io import BufferedIOBase
from pathlib import Path
from typing import TYPE_CHECKING, cast

from sonosift import values
from sonosift.cli import options
from sonosift.cli.capture import Capture, stopped_by_signals
from sonosift.cli.lines import say
from sonosift.errors import InputError, warn
from sonosift.limits import MAX_CHANNELS
from sonosift.report.options import JOB_OPTIONS

if TYPE_CHECKING:
    import numpy as np

    from sonosift.enhancing.enhancement import Enhancement, Wishes
    from sonosift.io.takes import Take

METHODS = ("wiener", "mvdr", "mpdr", "lcmv", "noise-reference")
FORMATS = ("f32", "f64", "s16", "s24", "s32")
ARRAY = ("mics", "units", "rigid_sphere", "steering", "steering_positions")
PIPE = "-"
NOTICEABLE_DB = 0.05


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With - as the recording or the output, raw samples are piped."
    options.add_recording(parser, {name: JOB_OPTIONS[name] for name in ARRAY})
    options.add_output(parser, "WAV")
    options.add_talker(parser)
    add = parser.add_argument
    add("--towards", metavar="AZ[,EL]", type=_degrees, help="keep the source in this direction")
    add("--latency", metavar="SECONDS", type=values.positive, help="look at most so far ahead")
    add("--dry", action="store_true", help="remove the late reverberation too")
    add("--reference", metavar="N", type=values.channel, help="(default: the model's, or 1)")
    add("--method", choices=METHODS, default=METHODS[0])
    add("--report", metavar="HTML", type=Path, nargs="?", const=True, help="write a page too")
    add("--format", choices=FORMATS, default=FORMATS[0], help="of raw samples, little-endian")
    add(
        "--inputs",
        metavar="N",
        type=values.whole_within(1, MAX_CHANNELS),
        help="raw channels (default: the model's or the array's)",
    )


def _degrees(text: str) -> tuple[float, ...]:
    degrees = values.numbers(text.replace("°", ""))
    if len(degrees) > 2:
        raise values.BadValue(f"{text!r} is no direction; write degrees as AZIMUTH[,ELEVATION]")
    return tuple(degrees)


def run(arguments: argparse.Namespace) -> None:
    is_live, is_piped = arguments.recording == [PIPE], str(arguments.output) == PIPE
    if arguments.report and (is_live or is_piped):
        raise InputError("--report is for files; leave it out of a pipe")
    if arguments.inputs and not is_live:
        raise InputError("--inputs is for raw samples on standard input; leave it out")
    if is_piped and sys.stdout.isatty():
        raise InputError("raw samples would go to the terminal; pipe them on, or name a WAV file")
    faults: list[InputError] = []
    with ExitStack() as stack:
        pipe = cast(BufferedIOBase, sys.stdout.buffer) if is_piped else None
        if is_piped:
            stack.enter_context(redirect_stdout(sys.stderr))
        take = options.take_of(arguments)
        if is_live:
            _live(arguments, take, pipe, faults)
        else:
            _from_file(arguments, take, pipe)
    for fault in faults:
        raise InputError(
            f"standard input: {fault}. What came before that was written. If the samples are not "
            f"{arguments.format}, give their --format"
        ) from fault


def _from_file(arguments: argparse.Namespace, take: "Take", pipe: BufferedIOBase | None) -> None:
    from sonosift.enhancing.enhancement import enhanced
    from sonosift.io.outputs import FileClaim
    from sonosift.io.reading import naming
    from sonosift.io.writing import write_blocks

    # An array's channels keep their numbers, as in decompose.
    whole = take.having(channels=None) if _has_array(arguments) else take
    recording, page = whole.recording(), arguments.report
    wishes, inputs = _wishes(arguments, take, whole, recording.channels)
    if pipe:
        with naming(take.name):
            result = enhanced(recording, wishes)
            _write_raw(pipe, result.blocks, arguments.format)
        return _tell(result, arguments)
    page = arguments.output.parent / "report.html" if page is True else page
    claim = FileClaim(arguments.output, "enhance", inputs, page)
    with claim.writing() as (audio_file, page_file), naming(take.name):
        result = enhanced(recording, wishes)
        blocks = result.blocks
        if page:
            from sonosift.report.speech_page import SpeechReport

            report = SpeechReport(recording, result.reference)
            blocks = map(report.add, blocks)
        write_blocks(audio_file, blocks, recording.rate, 1, recording.length)
        if page:
            settings = {"command": options.command_line(arguments), "method": arguments.method}
            settings["model"] = wishes.model
            summary = _summary(result, arguments)
            report.page(take.name, summary, result.warnings, settings).save(page_file, inputs)
    _tell(result, arguments)
    say(f"Wrote {arguments.output}" + (f" and {page}." if page else "."))


def _live(
    arguments: argparse.Namespace,
    take: "Take",
    pipe: BufferedIOBase | None,
    faults: list[InputError],
) -> None:
    """Bad samples end the capture, which cannot be repeated, and are added to `faults`."""
    import numpy as np

    from sonosift.acoustics.wiring import usual_channels
    from sonosift.dsp.health import refuse_non_finite
    from sonosift.enhancing.enhancement import enhancer_for, streamed
    from sonosift.io import raw
    from sonosift.io.model_file import load_model
    from sonosift.io.outputs import FileClaim
    from sonosift.io.writing import write_blocks

    if arguments.time or (":" in (arguments.noise or "") and not Path(arguments.noise).exists()):
        raise InputError("raw samples take no --time, and their --noise must be a file")
    model = load_model(arguments.model) if arguments.model else None
    rate, count = arguments.rate or (model and model.rate), arguments.inputs
    count = count or (usual_channels(take.array()) if _has_array(arguments) else None)
    if not (rate and (count := count or (model and model.channels))):
        raise InputError("raw samples need --rate, and --inputs or --mics")
    whole = take.having(channels=None) if _has_array(arguments) else take
    chosen = whole.chosen(count)
    wishes, inputs = _wishes(arguments, take, whole.having(rate=None), len(chosen))
    claim = None if pipe else FileClaim(arguments.output, "enhance", inputs)
    enhancer = enhancer_for(wishes, rate, len(chosen))
    stream = cast(BufferedIOBase, sys.stdin.buffer)
    capture = Capture(stream, count * raw.FORMATS[arguments.format][0])

    def samples() -> Iterator["np.ndarray"]:
        for block in raw.raw_blocks(capture.read, count, arguments.format, enhancer.block_length):
            try:
                finite = np.isfinite(block[chosen].astype(np.float32).sum(axis=1))
                refuse_non_finite(finite, np.array(chosen), can_exclude=False)
            except InputError as fault:
                faults.append(fault)
                return
            yield block[chosen]

    result = streamed(enhancer, samples(), wishes)
    with stopped_by_signals(capture):
        if pipe:
            _write_raw(pipe, result.blocks, arguments.format)
        elif claim:
            with claim.writing() as (audio_file, _):
                write_blocks(audio_file, result.blocks, rate, 1, 0)
    _tell(result, arguments)
    if claim:
        say(f"Wrote {arguments.output}.")


def _has_array(arguments: argparse.Namespace) -> bool:
    return bool(arguments.mics or arguments.steering)


def _wishes(
    arguments: argparse.Namespace, take: "Take", whole: "Take", count: int
) -> tuple["Wishes", list]:
    """For the `count` channels of `whole`, and every file that is read."""
    from sonosift.declaring import picked
    from sonosift.enhancing.enhancement import Wishes
    from sonosift.field.options import Options

    model, noise, inputs = options.talker_of(arguments, whole)
    array = Options(rigid_sphere=arguments.rigid_sphere)
    if take.array() is not None:
        array = picked(Options, take.keywords(count) | {"time": None})
    names = ("method", "reference", "towards", "latency", "dry")
    return Wishes(model, noise, **options.given(arguments, names), array=array), inputs


def _write_raw(pipe: BufferedIOBase, blocks: Iterator["np.ndarray"], kind: str) -> None:
    from sonosift.io.raw import raw_bytes

    try:
        for block in blocks:
            pipe.write(raw_bytes(block, kind))
            pipe.flush()
    except BrokenPipeError:  # the listener has hung up, and Python would flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), pipe.fileno())


def _summary(result: "Enhancement", arguments: argparse.Namespace) -> str:
    if arguments.method == "noise-reference":
        return f"Blocked {result.kept}."
    gain = f"Estimated gain: {result.gain_db():z.1f} dB"
    if result.gain_db() < NOTICEABLE_DB:
        gain += ", as no noise was found that could be removed without harm"
    return f"Kept {result.kept}. {gain}."


def _tell(result: "Enhancement", arguments: argparse.Namespace) -> None:
    warn(result.warnings)
    say(_summary(result, arguments))
