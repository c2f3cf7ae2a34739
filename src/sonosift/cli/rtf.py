"""`sonosift rtf learn` and `sonosift rtf estimate`."""

import argparse
from pathlib import Path

from sonosift import values
from sonosift.cli import options
from sonosift.cli.lines import say


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    learn = actions.add_parser("learn", help="learn a model of a talker's area")
    add = learn.add_argument
    add(
        "responses",
        metavar="RESPONSES",
        help="a recording of talk in the area; .npz, SOFA, MAT, a folder, or a MIRaGe download",
    )
    options.add_output(learn, "H5")
    _add_window(learn)
    add("--rate", metavar="HZ", type=values.rate, help="for a file that states none")
    add(
        "--resample",
        metavar="HZ",
        type=values.rate,
        help="the rate of your recordings, if it differs",
    )
    add("--channels", metavar="1-4", type=values.channels, help="use only these channels")
    add("--positions", metavar="FILE", help="the place of each response")
    options.add_units(learn)
    add(
        "--area",
        metavar="SPEC",
        type=values.region,
        help="use only the places in this region, or these directions",
    )
    add("--played", action=argparse.BooleanOptionalAction, help="a folder holds recorded sound")
    add("--array", type=int, choices=range(1, 7), help="MIRaGe's array (default: 1)")
    add("--t60", metavar="MS", type=values.count, help="MIRaGe's reverberation time")
    add("--atoms", metavar="N", type=values.count, help="of the dictionary (default: up to 512)")
    add("--sparsity", metavar="N", type=values.count)
    add(
        "--iterations",
        metavar="N",
        type=values.count,
        help="of K-SVD (default: 50)",
    )
    add("--seed", metavar="N", type=values.whole_within(0, 2**128))

    estimate = actions.add_parser("estimate", help="estimate a talker's RTF from a recording")
    options.add_recording(estimate)
    options.add_output(estimate, "NPZ")
    options.add_talker(estimate)
    _add_window(estimate)
    add = estimate.add_argument
    add(
        "--method", metavar="NAME", help="see docs/rtf.md (default: prior, or covariance-whitening)"
    )
    add(
        "--percent",
        metavar="P",
        type=values.number_within(0, 100),
        help="a completion keeps so many bins (default: 30)",
    )
    add("--threshold", metavar="DB", type=values.decibels, help="or all bins with this SINR")
    add("--sinr", metavar="FILE", help="each bin's SINR in dB (default: judged blindly)")
    add("--mask", metavar="FILE", help="or 1 for each bin to keep")
    add(
        "--delta",
        metavar="D",
        type=values.number_within(0),
        help="the tolerance on the kept bins",
    )


def _add_window(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--reference", metavar="N", type=values.channel, help="(default: 1)")
    parser.add_argument("--taps", metavar="L", type=values.count, help="of each relative response")
    parser.add_argument(
        "--delay", metavar="D", type=values.whole_within(0), help="how many of them come early"
    )


def run(arguments: argparse.Namespace) -> None:
    (_learn if arguments.action == "learn" else _estimate)(arguments)


def _learn(arguments: argparse.Namespace) -> None:
    from dataclasses import replace

    from sonosift.acoustics.region import parse_region
    from sonosift.io.model_file import save_model
    from sonosift.io.outputs import FileClaim
    from sonosift.io.positions import read_positions
    from sonosift.io.reading import naming, split_variable
    from sonosift.io.responses import read_responses
    from sonosift.report.figures import save_figure
    from sonosift.report.rtf_figures import plot_atoms
    from sonosift.rtf.learning import learn

    choice = {name: getattr(arguments, name) for name in ("played", "array", "t60")}
    training = read_responses(arguments.responses, arguments.rate, **choice)
    inputs = [*training.paths, arguments.positions and split_variable(arguments.positions)[0]]
    picture = options.picture_beside(arguments.output)
    claim = FileClaim(arguments.output, "rtf learn", inputs, picture)
    names = ("reference", "taps", "delay", "atoms", "sparsity", "iterations", "resample", "seed")
    if arguments.positions:
        places = read_positions(arguments.positions, arguments.units, None)
        training = replace(training, positions=places)
    with naming(arguments.responses):
        if arguments.channels:
            training = training.select(arguments.channels)
        if arguments.area:
            training = training.within(parse_region(arguments.area))
        model = learn(training, **options.given(arguments, names))
    with claim.writing() as (model_file, picture_file):
        save_model(model, model_file)
        save_figure(plot_atoms(model.relative_ir, model.reference, model.dictionary), picture_file)
    say(f"Learned {len(training)} places for {model.channels} microphones at {model.rate:g} Hz.")
    say(
        f"Reference: channel {model.reference + 1}; {model.taps} taps, {model.delay} of them early."
    )
    say(
        f"{model.sparsity} of {model.dictionary.shape[1]} atoms leave {model.fit_db:.1f} dB of the "
        f"training responses, and {model.held_out_fit_db:.1f} dB of held-out ones."
    )
    say(f"Wrote {arguments.output} and {picture}.")


def _estimate(arguments: argparse.Namespace) -> None:
    from sonosift.io.outputs import FileClaim
    from sonosift.io.positions import read_values
    from sonosift.io.reading import naming, split_variable
    from sonosift.io.rtf_file import save_rtf
    from sonosift.report.figures import save_figure
    from sonosift.rtf.estimation import estimate

    take = options.take_of(arguments)
    recording = take.recording()
    model, noise, inputs = options.talker_of(arguments, take)
    names = ("method", "reference", "taps", "delay", "percent", "threshold", "delta")
    settings = options.given(arguments, names)
    for name in ("sinr", "mask"):
        if path := getattr(arguments, name):
            settings[name] = read_values(path, {name})
            inputs.append(Path(split_variable(path)[0]))
    picture = options.picture_beside(arguments.output)
    claim = FileClaim(arguments.output, "rtf estimate", inputs, picture)
    with naming(take.name):
        result = estimate(recording, model, noise=noise, **settings)
    with claim.writing() as (rtf_file, picture_file):
        save_rtf(result, rtf_file)
        save_figure(result.plot(), picture_file)
    say(f"Estimated by the method {result.method}, against channel {result.reference + 1}.")
    if result.position is not None:
        say("The talker is near x={:z.2f}, y={:z.2f}, z={:z.2f}.".format(*result.position))
    say(f"Wrote {arguments.output} and {picture}.")
