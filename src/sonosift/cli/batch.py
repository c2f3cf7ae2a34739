"""`sonosift batch`."""

import argparse

from sonosift.cli import options
from sonosift.cli.lines import complain, say
from sonosift.report.options import JOB_OPTIONS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A manifest's columns are recording, name, and any option of decompose."
    parser.add_argument("manifest", metavar="MANIFEST", nargs="+", help="a table, folder or glob")
    options.add_output(parser, "DIR")
    options.add_executor(parser)
    options.add_declared(parser, JOB_OPTIONS)


def run(arguments: argparse.Namespace) -> int:
    from sonosift.campaign.batch import batch
    from sonosift.cli.terminal import print_table

    campaign = batch(
        arguments.manifest,
        arguments.output,
        jobs=arguments.jobs,
        scheduler=arguments.scheduler,
        command=options.command_line(arguments),
        **options.given(arguments),
    )
    outcomes = campaign.outcomes
    table = [(o.name, o.status, len(o.record["sources"]) if o.record else "") for o in outcomes]
    print_table(("recording", "status", "sources"), table)
    for note in campaign.notes:
        complain("note", note, [arguments.output])
    for outcome in (outcome for outcome in outcomes if outcome.message):
        kind = "warning" if outcome.record else "error"
        complain(kind, f"{outcome.name}: {outcome.message}", outcome.paths)
    say(f"Wrote {campaign.summary}.")
    return 0 if all(outcome.record for outcome in outcomes) else 2
