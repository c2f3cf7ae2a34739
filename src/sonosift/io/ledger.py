"""`.sonosift.json`: which command wrote which files of a folder, with their checksums."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from sonosift.io.writing import checksum

LEDGER = ".sonosift.json"


@dataclass(frozen=True)
class Run:
    """`files` maps names to SHA-256. Version 0.1.0 stored those alone, with no `command`."""

    command: str | None
    files: dict[str, str]


def read_ledger(folder: Path) -> list[Run]:
    """The runs that wrote into `folder`. A missing or damaged ledger vouches for nothing."""
    try:
        return [_run(entry) for entry in json.loads((folder / LEDGER).read_bytes())]
    except (OSError, ValueError, TypeError, AttributeError):
        return []


def write_ledger(folder: Path, runs: Sequence[Run], staging: Path) -> None:
    """Replace the ledger of `folder` at one stroke, by way of its `staging` folder."""
    (staging / LEDGER).write_text(json.dumps([asdict(run) for run in runs], indent=1), "utf-8")
    (staging / LEDGER).replace(folder / LEDGER)


def writers_of(file: Path, runs: Sequence[Run]) -> list[Run]:
    """Those of its folder's `runs` that wrote `file` just as it is now."""
    if file.is_symlink() or not file.is_file():
        return []
    listed = [
        (run, digest)
        for run in runs
        for name, digest in run.files.items()
        if name.casefold() == file.name.casefold() and file.with_name(name).exists()
        if file.with_name(name).samefile(file)  # the file system knows if letter case counts
    ]
    content = checksum(file) if listed else None
    return [run for run, digest in listed if digest == content]


def is_result(file: Path) -> bool:
    """Whether a command wrote `file`, and nobody has changed it."""
    return bool(writers_of(file, read_ledger(file.parent)))


def _run(entry: dict) -> Run:
    run = Run(**entry) if "files" in entry else Run(None, entry)
    # A ledger speaks only for its own folder.
    files = {name: digest for name, digest in run.files.items() if name == Path(name).name}
    return Run(run.command, files)
