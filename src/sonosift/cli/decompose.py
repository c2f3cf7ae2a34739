"""`sonosift decompose`."""

import argparse

from sonosift.cli import options
from sonosift.cli.lines import complain, say
from sonosift.errors import warn
from sonosift.report.options import JOB_OPTIONS


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_output(parser, "DIR")
    options.add_recording(parser, JOB_OPTIONS)


def run(arguments: argparse.Namespace) -> None:
    from sonosift.campaign.job import Job
    from sonosift.cli.terminal import print_table
    from sonosift.report.summary import calibration_note, source_table

    job = Job(options.take_of(arguments), options.command_line(arguments))
    scene, record = job.run(arguments.output)
    warn(scene.warnings)
    for note in scene.notes:
        complain("note", note)
    if scene.sources:
        print_table(*source_table(scene))
    else:
        say("No source found.")
    if sectors := record["sectors"].items():
        rows = [(name, sums["level_db"], sums["level_dba"]) for name, sums in sectors]
        print_table(("sector", "dB", "dB(A)"), [["-" if c is None else c for c in r] for r in rows])
    say(calibration_note(scene))
    say(f"Wrote {arguments.output}; open report.html there.")
