"""`sonosift batch`."""

import argparse
import re
from contextlib import redirect_stdout
from copy import deepcopy
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from sonosift.cli import options
from sonosift.cli.decompose import add_settings, job_of
from sonosift.cli.lines import complain, say
from sonosift.errors import InputError

if TYPE_CHECKING:
    from sonosift.campaign.job import Job

SWITCHES = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


class _RowParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A manifest's columns are recording, name, and any of these options."
    parser.add_argument("manifest", metavar="MANIFEST", nargs="+", help="a table, folder or glob")
    options.add_output(parser, "DIR")
    options.add_executor(parser)
    _add_options(parser)


def _add_options(parser: argparse.ArgumentParser) -> None:
    options.add_selection(parser)
    add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    from sonosift.campaign.batch import run_batch
    from sonosift.cli.terminal import print_table
    from sonosift.io.manifest import PATH_COLUMNS, read_manifest
    from sonosift.io.reading import split_variable

    parser = _RowParser(allow_abbrev=False)
    _add_options(parser)
    known = [name.replace("_", "-") for name in vars(parser.parse_args([]))]
    rows = [row for spec in arguments.manifest for row in read_manifest(spec, known)]
    rows = _without_results(rows, arguments.output)
    for name in ("mics", "calibration", "dictionary"):  # a cluster's workers start elsewhere
        if path := getattr(arguments, name):
            setattr(arguments, name, str(Path(path).absolute()))
    jobs = {
        name: _job(row, parser, arguments, arguments.output / name)
        for name, row in zip(_names(rows), rows, strict=True)
    }
    # A row that cannot run has inputs all the same.
    named = [row[title] for row in rows for title in row.keys() & PATH_COLUMNS]
    inputs = [split_variable(spec)[0] for spec in (*arguments.manifest, *named)]
    outcomes = run_batch(jobs, arguments.output, arguments.jobs, arguments.scheduler, inputs)
    table = [(o.name, o.status, len(o.record["sources"]) if o.record else "") for o in outcomes]
    print_table(("recording", "status", "sources"), table)
    for outcome in (outcome for outcome in outcomes if outcome.message):
        kind = "warning" if outcome.record else "error"
        complain(kind, f"{outcome.name}: {outcome.message}")
    say(f"Wrote {arguments.output / 'summary.csv'}.")
    return 0 if all(outcome.record for outcome in outcomes) else 2


def _without_results(rows: list[dict[str, str]], directory: Path) -> list[dict[str, str]]:
    """The rows but those that name an earlier run's files, as a glob over `directory` does."""
    kept = [row for row in rows if not _is_result_in(Path(row["recording"]), directory)]
    if not kept:
        raise InputError(f"the files named are all results in {directory}; name the recordings")
    if len(kept) < len(rows):
        complain("note", f"left out {len(rows) - len(kept)} earlier result(s) in {directory}")
    return kept


def _is_result_in(file: Path, directory: Path) -> bool:
    from sonosift.io.ledger import is_result
    from sonosift.io.writing import is_among

    folder = file.parent.resolve()
    is_row = (folder / "sources.json").exists() and is_among(directory, [folder.parent])
    return (is_row or is_among(directory / "summary.csv", [file])) and is_result(file)


def _job(
    row: dict[str, str], parser: _RowParser, shared: argparse.Namespace, folder: Path
) -> "Job | str":
    """The job of one row, whose cells override the command's options; or what is wrong with it."""
    from sonosift.io.manifest import matching

    arguments, words = deepcopy(shared), []
    try:
        for title, cell in row.items():
            name = title.replace("-", "_")
            if isinstance(getattr(shared, name, None), bool):
                if cell.casefold() not in SWITCHES:
                    raise InputError(f"{title} must be yes or no, not {cell!r}")
                setattr(arguments, name, SWITCHES[cell.casefold()])
            elif title not in ("recording", "name"):
                words.append(f"--{title}={cell}")
        parser.parse_args(words, arguments)
        spec = row["recording"]
        files = [] if Path(spec).exists() else matching(spec)
        arguments.recording = [f for f in files if not _is_result_in(f, shared.output)] or [spec]
        arguments.output = folder
        with redirect_stdout(StringIO()):
            return job_of(arguments)
    except InputError as error:
        return str(error)


def _names(rows: list[dict[str, str]]) -> list[str]:
    """A folder name for each row: its own, or its file's, with the folder's if that repeats."""
    paths = [Path(row["recording"]) for row in rows]
    stems = [path.parent.name if "*" in path.name else path.stem for path in paths]
    names: list[str] = []
    for row, path, stem in zip(rows, paths, stems, strict=True):
        wanted = row.get("name") or (
            f"{path.parent.name}-{stem}" if stems.count(stem) > 1 else stem
        )
        name = base = re.sub(r"[^\w.+ -]", "_", wanted).strip(". ")[:100] or "recording"
        taken = {"summary.csv", *map(str.casefold, names)}
        for number in range(2, len(rows) + 3):
            name = f"{base}-{number}" if name.casefold() in taken else name
        names.append(name)
    return names
