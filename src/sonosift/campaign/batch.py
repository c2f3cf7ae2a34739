"""Many jobs, each in its own folder, with one summary table."""

import csv
import hashlib
import json
import os
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sonosift.campaign.job import Job
from sonosift.errors import InputError, SonosiftWarning
from sonosift.executor import run_tasks
from sonosift.io.ledger import Run, read_ledger, write_ledger
from sonosift.io.outputs import FolderClaim
from sonosift.io.reading import existing_file
from sonosift.io.staging import remove_abandoned, staging_in
from sonosift.io.writing import Inputs, atomic_path, checksum, plain_cell, write_csv
from sonosift.report.scene_folder import SOURCE_COLUMNS, source_rows
from sonosift.version import __version__

STAMP = ".finished.json"  # in each job's folder: what it was made from, and what it holds
SUMMARY = "summary.csv"
HEADER = ("recording", "status", "sources", *SOURCE_COLUMNS, "message")


@dataclass(frozen=True)
class Outcome:
    """`status` is "done", "skipped" or "failed". `record` is the content of `sources.json`."""

    name: str
    status: str
    message: str = ""
    record: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class _Task:
    """`spared` are the inputs of any job that lie in this one's `folder`."""

    name: str
    job: Job | str
    folder: Path
    spared: Sequence[Path]


def run_batch(
    jobs: Mapping[str, Job | str],
    directory: Path,
    processes: int | None = None,
    scheduler: str | None = None,
    inputs: Inputs = (),
) -> list[Outcome]:
    """Run each job into the folder of its name, and write `summary.csv`.

    A text in place of a job says why there is none. Finished jobs are skipped unless their files
    or settings have changed.
    """
    files = {Path(file) for file in inputs if file}
    files.update(file for job in jobs.values() if isinstance(job, Job) for file in job.files)
    _adopt_unlisted_summary(directory)
    claim = FolderClaim(directory, "batch", [SUMMARY], files)
    tasks = _tasks(jobs, directory.absolute(), files)
    try:
        outcomes = run_tasks(_run, tasks, processes, scheduler, "Decomposing", _lost)
    finally:
        for task in tasks:  # a worker that is killed cannot tidy up
            remove_abandoned(task.folder)
    with claim.writing() as folder:
        write_csv(folder / SUMMARY, HEADER, _rows(outcomes))
    return outcomes


def _tasks(jobs: Mapping[str, Job | str], directory: Path, inputs: set[Path]) -> list[_Task]:
    by_folder = defaultdict(list)
    for file in inputs:
        by_folder[_identity(Path(os.path.realpath(file)).parent)].append(file.absolute())
    tasks, owners = [], {_identity(directory): SUMMARY}
    for name, job in jobs.items():
        folder = directory / name
        if (owner := owners.setdefault(_identity(folder), name)) != name:
            job = f"{folder} is a link to the folder of {owner}; remove it, or rename the row"
        tasks.append(_Task(name, job, folder, by_folder[_identity(folder)]))
    return tasks


def _identity(folder: Path) -> object:
    """What is equal for all names of one folder."""
    try:
        status = folder.stat()
    except OSError:
        return os.path.realpath(folder)
    return status.st_dev, status.st_ino


def _run(task: _Task) -> Outcome:
    name, job, folder = task.name, task.job, task.folder
    if isinstance(job, str):
        return Outcome(name, "failed", job)
    try:
        stamp, status = _fingerprint(job), "skipped"
        if not _is_finished(folder, stamp):
            (folder / STAMP).unlink(missing_ok=True)
            with warnings.catch_warnings(action="ignore", category=SonosiftWarning):
                job.run(folder, task.spared)
            files = {f.name: f.stat().st_size for f in folder.iterdir() if f.name[0] != "."}
            with atomic_path(folder / STAMP) as temporary:
                temporary.write_text(json.dumps({"from": stamp, "files": files}))
            status = "done"
        record = json.loads((folder / "sources.json").read_bytes())
        return Outcome(name, status, "; ".join(record["warnings"]), record)
    except (InputError, OSError) as error:
        return Outcome(name, "failed", str(error))
    except Exception as error:  # one recording must not end a night's campaign
        return Outcome(name, "failed", f"unexpected {type(error).__name__}: {error}")


def _lost(task: _Task) -> Outcome:
    return Outcome(
        task.name, "failed", "it ended every worker that ran it; is there enough memory?"
    )


def _fingerprint(job: Job) -> str:
    contents = [checksum(existing_file(file)) for file in job.files]
    return hashlib.sha256(
        repr((replace(job, command=""), contents, __version__)).encode()
    ).hexdigest()


def _is_finished(folder: Path, stamp: str) -> bool:
    try:
        stored = json.loads((folder / STAMP).read_bytes())
        sizes = {name: (folder / name).stat().st_size for name in stored["files"]}
    except (OSError, ValueError, LookupError, TypeError):
        return False
    return stored == {"from": stamp, "files": sizes}


def _adopt_unlisted_summary(directory: Path) -> None:
    """Version 0.1.0 kept no ledger of its summary. List one that only repeats the jobs' folders."""
    if any(SUMMARY in run.files for run in read_ledger(directory)):
        return
    try:
        header, *rows = _cells(directory / SUMMARY)
        expected = []
        for name, status in dict.fromkeys((row[0], row[1]) for row in rows):
            if status == "failed":
                message = next(row[-1] for row in rows if row[0] == name)
                expected.append([name, status, *[""] * (len(header) - 3), message])
                continue
            folder = directory / name.removeprefix("'")
            columns, *sources = _cells(folder / "sources.csv")
            doubts = "; ".join(json.loads((folder / "sources.json").read_bytes())["warnings"])
            for *source, audio in sources or [[""] * len(columns)]:
                cells = *source, audio and f"{name}/{audio}", plain_cell(doubts)
                expected.append([name, "ok", str(len(sources)), *cells])
    except (OSError, ValueError, LookupError, TypeError, csv.Error):
        return
    if rows and rows == expected and header[:3] == ["recording", "status", "sources"]:
        run = Run("batch", {SUMMARY: checksum(directory / SUMMARY)})
        with staging_in(directory, directory) as staging:
            write_ledger(directory, [*read_ledger(directory), run], staging)


def _cells(table: Path) -> list[list[str]]:
    with existing_file(table).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def _rows(outcomes: Sequence[Outcome]) -> list[list]:
    """One row a source, and one for a recording with none."""
    rows = []
    for outcome in outcomes:
        sources = source_rows(outcome.record) if outcome.record else []
        start = [outcome.name, *(("ok", len(sources)) if outcome.record else ("failed", None))]
        for row in sources:
            row[-1] = row[-1] and f"{outcome.name}/{row[-1]}"
        rows += [
            [*start, *row, outcome.message] for row in sources or [[None] * len(SOURCE_COLUMNS)]
        ]
    return rows
