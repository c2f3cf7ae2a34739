"""From a manifest's rows to jobs."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sonosift.acoustics.presets import named_board
from sonosift.campaign.job import Job
from sonosift.errors import InputError
from sonosift.io.ledger import is_result
from sonosift.io.manifest import matching
from sonosift.io.takes import Take, recording_files
from sonosift.io.writing import is_among
from sonosift.report.options import JOB_OPTIONS

Row = Mapping[str, str]

SUMMARY = "summary.csv"
COLUMNS = {option.title: option for option in JOB_OPTIONS.values() if not option.typed_as}


def job_of(row: Row, shared: Mapping[str, Any], directory: Path, command: str) -> Job | str:
    """The job of a row, whose cells override the `shared` options; or what is wrong with it."""
    options = dict(shared)
    for title in sorted(row.keys() & COLUMNS.keys()):
        option = COLUMNS[title]
        try:
            value = option.form.read(row[title])
            if title == "mics" and not Path(value).is_absolute():  # no file beside the manifest
                value = named_board(value)
        except InputError as error:
            return f"the column {title}: {error}"
        options[option.name] = [*shared.get(option.name, ()), value] if option.repeats else value
    spec = row["recording"]
    matches = [] if Path(spec).exists() else matching(spec)
    files = [str(file) for file in matches if not is_result_in(file, directory)] or [spec]
    try:
        paths = recording_files(files, directory / row["name"])
    except InputError as error:
        return str(error)
    return Job(Take(paths, dict(sorted(options.items()))), command)


def is_result_in(file: Path, directory: Path) -> bool:
    """Whether an earlier batch wrote `file` into `directory`, as a glob over that finds."""
    folder = file.parent.resolve()
    is_row = (folder / "sources.json").exists() and is_among(directory, [folder.parent])
    return (is_row or is_among(directory / SUMMARY, [file])) and is_result(file)


def folder_names(rows: Sequence[Row]) -> list[str]:
    """A name for each row: its own, or its file's, with the folder's if that repeats."""
    paths = [Path(row["recording"]) for row in rows]
    stems = [path.parent.name if "*" in path.name else path.stem for path in paths]
    repeats, taken, names = Counter(stems), {SUMMARY}, []
    numbers: dict[str, int] = {}  # the last that each name was given
    for row, path, stem in zip(rows, paths, stems, strict=True):
        wanted = row.get("name") or (f"{path.parent.name}-{stem}" if repeats[stem] > 1 else stem)
        name = base = re.sub(r"[^\w.+ -]", "_", wanted).strip(". ")[:100] or "recording"
        while name.casefold() in taken:
            number = numbers[base.casefold()] = numbers.get(base.casefold(), 1) + 1
            name = f"{base}-{number}"
        taken.add(name.casefold())
        names.append(name)
    return names
