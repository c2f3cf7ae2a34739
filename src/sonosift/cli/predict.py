"""`sonosift predict`."""

import argparse
from pathlib import Path

from sonosift import values
from sonosift.cli import options
from sonosift.cli.lines import say
from sonosift.errors import InputError
from sonosift.io.options import METRES


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_scene(parser)
    add = parser.add_argument
    add("--at", metavar="POINTS", required=True, help="a file of positions, or X,Y,Z;X,Y,Z")
    options.add_units(parser)
    options.add_output(parser, "WAV")
    add(
        "--picture",
        metavar="HZ",
        type=values.positive,
        help="draw the field too, in a PNG beside the WAV",
    )
    add(
        "--plane",
        metavar="SPEC",
        type=values.region,
        help="where to draw it (default: around array and sources)",
    )


def run(arguments: argparse.Namespace) -> None:
    from sonosift.cli.terminal import print_table
    from sonosift.io.outputs import FileClaim
    from sonosift.io.positions import read_positions
    from sonosift.io.reading import split_variable
    from sonosift.io.scene_file import load_scene, scene_inputs
    from sonosift.io.writing import write_blocks
    from sonosift.limits import MAX_CHANNELS

    scene = load_scene(arguments.scene, arguments.recording)
    recording, file = scene.require_recording(), split_variable(arguments.at)[0]
    inputs = [*scene_inputs(arguments.scene, scene), file]
    picture = options.picture_beside(arguments.output) if arguments.picture else None
    claim = FileClaim(arguments.output, "predict", inputs, picture)
    if "," in arguments.at and not Path(file).exists():
        given = _typed(arguments.at, METRES[arguments.units or "m"])
    else:
        given = read_positions(arguments.at, arguments.units, None).tolist()
    points = scene.predictor.checked(given)
    if len(points) > MAX_CHANNELS:
        raise InputError(
            f"a WAV holds {MAX_CHANNELS} channels, not {len(points)}; split the points"
        )
    errors = scene.prediction_errors_db(points)
    with claim.writing() as (audio_file, picture_file):
        if picture:
            from sonosift.report.figures import save_figure

            save_figure(scene.plot_field(arguments.picture, arguments.plane), picture_file)
        blocks = scene.predictor.blocks(points)
        write_blocks(audio_file, blocks, recording.rate, len(points), recording.length)
    rows = [(n + 1, *(f"{x:z.3f}" for x in p), f"{errors[n]:.0f}") for n, p in enumerate(points)]
    print_table(("channel", "x (m)", "y (m)", "z (m)", "expected error (dB)"), rows)
    say(f"Wrote {arguments.output}" + (f" and {picture}." if picture else "."))


def _typed(text: str, scale: float) -> list[list[float]]:
    try:
        return [[scale * x for x in values.numbers(p)] for p in text.strip("; ").split(";")]
    except values.BadValue:
        raise InputError(f"{text!r} is no file, and no list of points X,Y,Z;X,Y,Z") from None
