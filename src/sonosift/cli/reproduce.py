"""`sonosift reproduce`."""

import argparse

from sonosift import values
from sonosift.cli import options
from sonosift.cli.lines import say
from sonosift.field.predicting.options import METHODS, REGULARISATION


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_scene(parser)
    add = parser.add_argument
    add("--speakers", metavar="POSITIONS", required=True, help="a file of their positions")
    options.add_units(parser)
    add(
        "--zone",
        metavar="SPEC",
        type=values.region,
        required=True,
        help="where the field should be right",
    )
    add("--method", choices=METHODS, default=METHODS[0])
    add(
        "--regularisation",
        metavar="R",
        type=values.number_within(1e-30),
        default=REGULARISATION,
        help="more gives gentler feeds (default: %(default)g)",
    )
    options.add_output(parser, "WAV")


def run(arguments: argparse.Namespace) -> None:
    from sonosift.acoustics.positions import has_stated_units
    from sonosift.field.predicting.reproduction import feed_blocks
    from sonosift.field.units import check_units
    from sonosift.io.outputs import FileClaim
    from sonosift.io.positions import read_positions
    from sonosift.io.reading import naming, split_variable
    from sonosift.io.scene_file import load_scene, scene_inputs
    from sonosift.io.writing import write_blocks

    scene = load_scene(arguments.scene, arguments.recording)
    recording = scene.require_recording()
    speakers = read_positions(arguments.speakers, arguments.units, "loudspeaker")
    if not has_stated_units(speakers) and len(speakers) > 1:
        with naming(arguments.speakers):
            check_units(speakers, "loudspeakers")
    inputs = [*scene_inputs(arguments.scene, scene), split_variable(arguments.speakers)[0]]
    claim = FileClaim(arguments.output, "reproduce", inputs)
    blocks = feed_blocks(
        scene.predictor, speakers, arguments.zone, arguments.method, arguments.regularisation
    )
    with claim.writing() as (file, _):
        write_blocks(file, blocks, recording.rate, len(speakers), recording.length)
    say(f"Wrote {len(speakers)} feeds to {arguments.output}. Added latency: 0 samples (0 ms).")
