"""`sonosift decompose`."""

import argparse

from sonosift.cli import options
from sonosift.cli.lines import complain, say
from sonosift.declaring import picked
from sonosift.errors import warn
from sonosift.report.options import JOB_OPTIONS, Extras


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_output(parser, "DIR")
    options.add_recording(parser, JOB_OPTIONS)


def run(arguments: argparse.Namespace) -> None:
    from sonosift.campaign.job import Job
    from sonosift.cli.terminal import print_table
    from sonosift.report.scene_folder import sector_levels
    from sonosift.report.summary import calibration_note, sector_table, source_table

    job = Job(options.take_of(arguments), options.command_line(arguments))
    scene, _ = job.run(arguments.output)
    warn(scene.warnings)
    for note in scene.notes:
        complain("note", note)
    if scene.sources:
        print_table(*source_table(scene))
    else:
        say("No source found.")
    if sectors := sector_levels(scene, picked(Extras, job.take.options)):
        print_table(*sector_table(sectors))
    say(calibration_note(scene))
    say(f"Wrote {arguments.output}; open report.html there.")
