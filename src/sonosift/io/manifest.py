"""The list of a campaign's recordings: a table, a list of files, a folder or a glob."""

import csv
import difflib
import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path

from sonosift.declaring import Option
from sonosift.errors import InputError, warn
from sonosift.io.arrays import names_preset
from sonosift.io.cells import (
    COMMENT,
    GROUP_MARK,
    THOUSANDS,
    number,
    read_cells,
    split_line,
    text_lines,
)
from sonosift.io.containers import SUFFIXES
from sonosift.io.reading import natural_key
from sonosift.io.recordings import AUDIO_SUFFIXES, sound_files
from sonosift.io.tables import SUMMARY

FILE_TITLES = ("recording", "recordings", "file", "filename", "path", "audio", "wav", "input")
DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")


def read_manifest(spec: str, known: Mapping[str, Option]) -> list[dict[str, str]]:
    """One row a recording, by column; paths are made absolute from the manifest's folder.

    Columns are `recording`, `name` and the `known` options, in any letter case.
    """
    path = Path(spec)
    if path.is_dir():
        files = sound_files(path)
    elif not path.exists() or path.suffix.lower() in (*AUDIO_SUFFIXES, *SUFFIXES, ".tdms"):
        files = [path] if path.exists() else matching(spec)
    else:
        return _table(path, known)
    if not files:
        raise InputError(f"{spec} names no recording; give a manifest, a folder or a glob")
    return [{"recording": str(file.absolute())} for file in files]


def matching(pattern: str) -> list[Path]:
    return sorted(map(Path, glob.glob(pattern, recursive=True)), key=natural_key)  # noqa: PTH207


def _table(path: Path, known: Mapping[str, Option]) -> list[dict[str, str]]:
    grid = _grid(path)
    titles = [[_title(cell) for cell in row] for row in grid]
    top = next((n for n, row in enumerate(titles) if "recording" in row), None)
    if top is None and any(len(row) > 1 for row in grid):
        raise InputError(f"{path} has no column named 'recording'; name the columns in a header")
    header, body = (["recording"], grid) if top is None else (titles[top], grid[top + 1 :])
    for unknown in sorted(set(header) - {*known, "recording", "name", ""}):
        if meant := difflib.get_close_matches(unknown, known, 1, 0.8):
            raise InputError(f"{path} has the column {unknown!r}; did you mean {meant[0]!r}?")
        warn([f"{path}: the column {unknown!r} is no option of decompose, and is ignored"])
    holds = {title: option.form.holds for title, option in known.items()}
    holds |= {"recording": "path", "name": "text"}
    rows = []
    for cells in body:
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}: the row of {cells[0]!r} has too many cells; quote those with commas"
            )
        row = {t: c for t, c in zip(header, cells, strict=False) if c and t in holds}
        for title in (title for title in row if holds[title] == "path"):
            folder, spec = path.absolute().parent, row[title].replace("\\", "/")
            if not (title == "mics" and names_preset(spec, folder)):
                row[title] = str(_located(folder, spec))
        if THOUSANDS.search(row.get("rate", "")):  # no later check would doubt 48 Hz
            raise InputError(
                f"{path}: the rate {row['rate']} may have a mark between thousands; write it "
                "in hertz without one, as 48000"
            )
        row = {title: _with_decimal_points(holds[title], cell) for title, cell in row.items()}
        if (
            "recording" in row
            and not _is_total(Path(row["recording"]))
            and [_title(cell) for cell in cells] != header
        ):
            rows.append(row)
    if not rows:
        raise InputError(f"{path} lists no recording; give one a row")
    return rows


def _is_total(recording: Path) -> bool:
    return bool(SUMMARY.fullmatch(recording.name.rstrip(":"))) and not recording.exists()


def _located(folder: Path, name: str) -> Path:
    """Old recorders and archives leave names on disk in Windows-1252, as a manifest may be."""
    legacy = folder / name.encode("cp1252", "replace").decode("utf-8", "surrogateescape")
    is_legacy = not os.path.lexists(folder / name) and os.path.lexists(legacy)
    return legacy if is_legacy else folder / name


def _with_decimal_points(holds: str, cell: str) -> str:
    """`cell` as the command line spells it. In a list of channels, a comma only separates."""
    if holds == "number":  # 1,480 may be either number, so is left for its option to refuse
        is_plain = "." in cell or THOUSANDS.search(cell)
        return cell if is_plain else DECIMAL_COMMA.sub(".", GROUP_MARK.sub("", cell))
    if holds == "region":
        return DECIMAL_COMMA.sub(".", cell)
    if holds == "vector":
        numbers = re.split(r"\s*;\s*|,?\s+", cell)
        if all(number(part) is not None for part in numbers):
            return ",".join(part.replace(",", ".") for part in numbers)
    return cell


def _grid(path: Path) -> list[list[str]]:
    if path.suffix.lower() in (".xlsx", ".xlsm", ".json"):
        return [row.cells for row in read_cells(path, None, 0)]
    lines = [line for _, line in text_lines(path) if not COMMENT.match(line)]
    for line in lines:
        for separator in "\t;|,":
            cells = split_line(line, separator)
            if len(cells) > 1 and "recording" in map(_title, cells):
                rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
                return [[cell.strip() for cell in row] for row in rows if any(row)]
    return [[line.strip().strip('"')] for line in lines]


def _title(cell: str) -> str:
    name = re.sub(r"[\s_]+", "-", cell.strip().casefold()).strip("-")
    return "recording" if name in FILE_TITLES else {"microphones": "mics"}.get(name, name)
