"""`sonosift predict`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from sonosift import values
from sonosift.cli import options
from sonosift.cli.lines import complain, say
from sonosift.errors import InputError
from sonosift.field.predicting.options import HIGHEST_ORDER
from sonosift.io.options import METRES

if TYPE_CHECKING:
    import numpy as np

    from sonosift.field.predicting.listening import Listener
    from sonosift.field.scene import Scene


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_scene(parser)
    add = parser.add_argument
    add("--at", metavar="POINTS", help="a file of positions, or X,Y,Z;X,Y,Z")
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
    group = parser.add_argument_group("listening, at one point (default: the array's centre)")
    add = group.add_mutually_exclusive_group().add_argument
    add("--binaural", metavar="SOFA", help="with the two ears of this measured head")
    add(
        "--ambisonics", metavar="ORDER", type=values.whole_within(0, HIGHEST_ORDER), help="as AmbiX"
    )
    group.add_argument(
        "--heading", metavar="AZ[,EL]", type=values.numbers, help="the way to face (default: +x)"
    )


def run(arguments: argparse.Namespace) -> None:
    from sonosift.cli.terminal import print_table
    from sonosift.io.outputs import FileClaim
    from sonosift.io.reading import split_variable
    from sonosift.io.scene_file import load_scene, scene_inputs
    from sonosift.io.writing import write_blocks

    listens = arguments.binaural is not None or arguments.ambisonics is not None
    if not listens and (arguments.at is None or arguments.heading is not None):
        raise InputError("give --at; or --binaural or --ambisonics, which also take --heading")
    scene = load_scene(arguments.scene, arguments.recording)
    recording = scene.require_recording()
    files = [split_variable(spec)[0] for spec in (arguments.at, arguments.binaural) if spec]
    picture = options.picture_beside(arguments.output) if arguments.picture else None
    inputs = [*scene_inputs(arguments.scene, scene), *files]
    claim = FileClaim(arguments.output, "predict", inputs, picture)
    points = None if arguments.at is None else _points(arguments, scene)
    if listener := _listener(arguments, scene, points) if listens else None:
        points = listener.point[None]
    assert points is not None
    errors = scene.prediction_errors_db(points)
    with claim.writing() as (audio_file, picture_file):
        if picture:
            from sonosift.report.figures import save_figure

            save_figure(scene.plot_field(arguments.picture, arguments.plane), picture_file)
        blocks = listener.blocks(scene.predictor) if listener else scene.predictor.blocks(points)
        channels = listener.channels if listener else len(points)
        write_blocks(audio_file, blocks, recording.rate, channels, recording.length)
    names = [f"1-{channels}"] if listener else range(1, channels + 1)
    rows = [
        (name, *(f"{x:z.3f}" for x in point), f"{error:.0f}")
        for name, point, error in zip(names, points, errors, strict=True)
    ]
    print_table(("channel", "x (m)", "y (m)", "z (m)", "expected error (dB)"), rows)
    say(f"Wrote {arguments.output}" + (f" and {picture}." if picture else "."))


def _points(arguments: argparse.Namespace, scene: "Scene") -> "np.ndarray":
    from sonosift.io.positions import read_positions
    from sonosift.io.reading import split_variable
    from sonosift.limits import MAX_CHANNELS

    if "," in arguments.at and not Path(split_variable(arguments.at)[0]).exists():
        given = _typed(arguments.at, METRES[arguments.units or "m"])
    else:
        given = read_positions(arguments.at, arguments.units, None).tolist()
    points = scene.predictor.checked(given)
    if len(points) > MAX_CHANNELS:
        raise InputError(
            f"a WAV holds {MAX_CHANNELS} channels, not {len(points)}; split the points"
        )
    return points


def _listener(arguments: argparse.Namespace, scene: "Scene", at: "np.ndarray | None") -> "Listener":
    from sonosift.field.predicting.listening import Listener, head_notes
    from sonosift.io.steering_file import read_steering

    heading = arguments.heading or 0
    if arguments.binaural is None:
        return Listener.ambisonic(scene.predictor, arguments.ambisonics, at, heading)
    head = read_steering(arguments.binaural)
    listener = Listener.binaural(scene.predictor, head, at, heading)
    for note in head_notes(head, scene.require_recording().rate):
        complain("note", f"{arguments.binaural}: {note}")
    return listener


def _typed(text: str, scale: float) -> list[list[float]]:
    try:
        return [[scale * x for x in values.numbers(p)] for p in text.strip("; ").split(";")]
    except values.BadValue:
        raise InputError(f"{text!r} is no file, and no list of points X,Y,Z;X,Y,Z") from None
