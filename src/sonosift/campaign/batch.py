"""Many jobs, each in its own folder, with one summary table."""

import csv
import hashlib
import json
import os
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from sonosift.campaign.job import Job
from sonosift.campaign.rows import COLUMNS, SUMMARY, folder_names, is_result_in, job_of
from sonosift.declaring import check_names, listing
from sonosift.errors import InputError
from sonosift.executor import run_tasks
from sonosift.io.ledger import Run, read_ledger, write_ledger
from sonosift.io.manifest import read_manifest
from sonosift.io.outputs import FolderClaim
from sonosift.io.reading import existing_file, split_variable
from sonosift.io.recordings import Paths
from sonosift.io.staging import remove_abandoned, staging_in
from sonosift.io.takes import paths_in
from sonosift.io.writing import atomic_path, checksum, plain_cell, write_csv
from sonosift.report.options import JOB_OPTIONS
from sonosift.report.scene_folder import SOURCE_COLUMNS, source_rows
from sonosift.report.wording import as_typed
from sonosift.version import __version__

STAMP = ".finished.json"  # in each job's folder: what it was made from, and what it holds
HEADER = ("recording", "status", "sources", *SOURCE_COLUMNS, "message", "notes")


@dataclass(frozen=True)
class Outcome:
    """What became of one recording.

    Attributes
    ----------
    name : str
        Of its folder, from which `load_scene` reads the scene.
    status : {"done", "skipped", "failed"}
    message : str
        Its warnings, or why it failed.
    record : mapping or None
        The content of its `sources.json`.
    notes : tuple of str
    paths : tuple of Path
        Its folder, and the files that it names.
    """

    name: str
    status: str
    message: str = ""
    record: Mapping[str, Any] | None = field(default=None, repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)
    paths: tuple[Path, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class Campaign:
    """The result of `batch`.

    Attributes
    ----------
    outcomes : list of Outcome
        In the manifest's order.
    summary : Path
        The table of all sources.
    notes : tuple of str
        Those of the run and of its recordings, each once.
    """

    outcomes: list[Outcome]
    summary: Path
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Task:
    """`spared` are the inputs of any job that lie in this one's `folder`."""

    name: str
    job: Job | str
    folder: Path
    spared: Sequence[Path]

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.folder, *(self.job.take.files if isinstance(self.job, Job) else ())


@listing(JOB_OPTIONS)
def batch(
    manifest: Paths,
    output: str | Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    command: str = "",
    **options: Any,
) -> Campaign:
    """Decompose many recordings, each into a folder of `output`, and write `summary.csv`.

    A manifest's cells override the options. A recording that fails does not stop the others, and
    one that is finished is skipped unless its files or options have changed.

    Parameters
    ----------
    manifest : path or paths; tables, folders or globs
    output : path
    jobs : int; processes (default: one a core)
    scheduler : str; the address of a Dask cluster to run on
    command : str; how the run was started, for the reports
    **options

    Returns
    -------
    Campaign
    """
    check_names(options, [*JOB_OPTIONS, "jobs", "scheduler", "command"], "batch")
    directory = Path(output)
    specs = [manifest] if isinstance(manifest, str | Path) else manifest
    listed = [row for spec in specs for row in read_manifest(str(spec), COLUMNS)]
    rows = [row for row in listed if not is_result_in(Path(row["recording"]), directory)]
    if not rows:
        raise InputError(f"the files named are all results in {directory}; name the recordings")
    # A cluster's workers start elsewhere.
    options |= {name: str(Path(path).absolute()) for name, path in paths_in(options).items()}
    named = {
        name: job_of(row | {"name": name}, options, directory, command)
        for name, row in zip(folder_names(rows), rows, strict=True)
    }
    # A row that cannot run has inputs all the same.
    titles = {"recording", *(title for title, o in COLUMNS.items() if o.form.holds == "path")}
    cells = [row[title] for row in rows for title in row.keys() & titles]
    inputs = [split_variable(spec)[0] for spec in (*specs, *cells)]
    outcomes = _run_all(named, directory, jobs, scheduler, inputs)
    notes = [note for outcome in outcomes for note in outcome.notes]
    if len(rows) < len(listed):
        notes.insert(0, f"left out {len(listed) - len(rows)} earlier result(s) in {directory}")
    return Campaign(outcomes, directory / SUMMARY, tuple(dict.fromkeys(notes)))


def _run_all(
    jobs: Mapping[str, Job | str],
    directory: Path,
    processes: int | None,
    scheduler: str | None,
    inputs: Sequence[Path],
) -> list[Outcome]:
    """Run each job into the folder of its name. A text in its place says why there is none."""
    files = {*inputs, *(f for job in jobs.values() if isinstance(job, Job) for f in job.take.files)}
    _adopt_unlisted_summary(directory)
    claim = FolderClaim(directory, "batch", [SUMMARY], files)
    tasks = _tasks(jobs, directory.absolute(), files)
    try:
        outcomes = run_tasks(_run, tasks, processes, scheduler, "Decomposing", _lost)
    finally:
        for task in tasks:  # a worker that is killed cannot tidy up
            remove_abandoned(task.folder)
    outcomes = [replace(o, paths=task.paths) for o, task in zip(outcomes, tasks, strict=True)]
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
        fingerprint, status = _fingerprint(job), "skipped"
        if not (stamp := _valid_stamp(folder, fingerprint)):
            (folder / STAMP).unlink(missing_ok=True)
            scene, _ = job.run(folder, task.spared)
            files = {f.name: f.stat().st_size for f in folder.iterdir() if f.name[0] != "."}
            stamp = {"from": fingerprint, "files": files}
            stamp |= {"warnings": scene.warnings, "notes": scene.notes}
            with atomic_path(folder / STAMP) as temporary:
                temporary.write_text(json.dumps(stamp))
            status = "done"
        record = json.loads((folder / "sources.json").read_bytes())
        return Outcome(name, status, "; ".join(stamp["warnings"]), record, tuple(stamp["notes"]))
    except (InputError, OSError) as error:
        return Outcome(name, "failed", str(error))
    except Exception as error:  # one recording must not end a night's campaign
        return Outcome(name, "failed", f"unexpected {type(error).__name__}: {error}")


def _lost(task: _Task) -> Outcome:
    return Outcome(
        task.name, "failed", "it ended every worker that ran it; is there enough memory?"
    )


def _fingerprint(job: Job) -> str:
    contents = [checksum(existing_file(file)) for file in job.take.files]
    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):  # every digit counts
        return hashlib.sha256(repr((job.take, contents, __version__)).encode()).hexdigest()


def _valid_stamp(folder: Path, fingerprint: str) -> dict[str, Any] | None:
    """The folder's stamp, if it is of this job and its files are whole."""
    try:
        stamp = json.loads((folder / STAMP).read_bytes())
        sizes = {name: (folder / name).stat().st_size for name in stamp["files"]}
        return stamp if (stamp["from"], stamp["files"]) == (fingerprint, sizes) else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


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
        texts = [as_typed(t, outcome.paths) for t in (outcome.message, "; ".join(outcome.notes))]
        rows += [[*start, *row, *texts] for row in sources or [[None] * len(SOURCE_COLUMNS)]]
    return rows
