"""Small tables of any format as rows of text cells."""

import csv
import json
import re
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from sonosift.errors import InputError, import_extra
from sonosift.io.reading import check_size, existing_file, reading
from sonosift.limits import MAX_TABLE_BYTES

SEPARATORS = ("\t", ";", "|", ",", " ")  # on a tie, the first wins
NUMBER = re.compile(r"[+-]?(\d+(\.\d*|,\d+)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
GROUP_MARK = re.compile(r"(?<=\d)[\xa0\u202f'’](?=\d{3}(?!\d))")  # those that are no decimal mark
THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}(?![\d.,eE])")  # or three decimals
QUOTED = re.compile(r'(?<![^,;|\t\r\n])"[^"]*(?:""[^"]*)*"(?![^,;|\t\r\n])')
RUN_TOGETHER = re.compile(r"\d[\s;|,]+[+-]?\.?\d")  # a cell that another separator would split
COMMENT = re.compile(r'\s*"?(?!#N/A|#[A-Z/0]+[!?])(#+|%+|//|```)')  # not a spreadsheet's #REF!
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
XML_KEYS = ("x", "y", "z", "factor", "unit", "units")
JSON_KEYS = ("microphones", "mics", "mic_positions", "positions", "calibration", "factors")


class Row(NamedTuple):
    """`line` counts from 1. A `comment` may still be the header, or name the units."""

    line: int
    cells: list[str]
    comment: bool = False


def number(cell: str) -> float | None:
    """The number in `cell`, with a decimal point or comma; `None` for anything else."""
    text = GROUP_MARK.sub("", cell).replace("−", "-")
    return float(text.replace(",", ".")) if NUMBER.fullmatch(text) else None


def read_cells(path: Path, variable: str | None, least: int) -> list[Row]:
    """The rows that hold anything. A row of data has at `least` so many numbers."""
    check_size(str(path), [existing_file(path).stat().st_size], 1, MAX_TABLE_BYTES)
    suffix = path.suffix.lower()
    grid: list
    with reading(path, "a table"):
        if suffix in (".xlsx", ".xlsm"):
            grid = _sheet(path, variable)
        elif suffix == ".xml":
            grid = _xml(path)
        elif suffix == ".json":
            grid = _json(json.loads(decoded_text(path)), variable, path)
        else:
            return _text(path, least)
    texts = ([("" if cell is None else str(cell)).strip() for cell in row] for row in grid)
    return [Row(line, cells) for line, cells in enumerate(texts, 1) if any(cells)]


def text_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that hold anything, with their numbers from 1. A quoted cell may span several."""
    text = QUOTED.sub(lambda cell: "\0".join(cell[0].splitlines()), decoded_text(path))
    lines, n = [], 1
    for line in text.splitlines():
        if line.strip():
            lines.append((n, line.replace("\0", " ")))
        n += 1 + line.count("\0")
    return lines


def decoded_text(path: Path) -> str:
    """The text of a file that is no larger than a table may be."""
    import chardet

    check_size(str(path), [existing_file(path).stat().st_size], 1, MAX_TABLE_BYTES)
    with reading(path, "text"):
        data = path.read_bytes()
    # Among all encodings, a short file with one ° or µ would be anybody's guess.
    encoding = chardet.detect(data, max_bytes=len(data), include_encodings=ENCODINGS)["encoding"]
    if not encoding or "\0" in (text := data.decode(encoding, "replace")):
        raise InputError(f"{path} is not text; save it as CSV, or as xlsx")
    return text


def _text(path: Path, least: int) -> list[Row]:
    lines = text_lines(path)
    sample = [line for _, line in lines if not COMMENT.match(line)][:200]
    separator = max(SEPARATORS, key=lambda mark: _support(sample, mark, least))
    rows = []
    for n, line in lines:
        comment = COMMENT.match(line)
        bare = line[comment.end() :] if comment else re.split(r"\s+(?:#|%|//)\s", line)[0]
        cells = split_line(bare, separator)
        if comment and sum(number(cell) is not None for cell in cells) > least:
            cells = split_line(line, separator)
            comment = None if re.fullmatch(r"#\d+", cells[0]) else comment  # a name such as #3
        elif comment and len(cells) > 1 and not cells[0]:
            cells[0] = "number"  # the title of an index column
        if any(cells):
            rows.append(Row(n, cells, bool(comment)))
    return rows


def split_line(line: str, separator: str) -> list[str]:
    if separator == " ":
        return re.findall(r'"[^"]*"|\S+(?:\s+[\[(][^\])]*[\])])?', line)
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _support(lines: list[str], separator: str, least: int) -> int:
    """How many `lines` the separator turns into rows of data."""
    rows = [split_line(line, separator) for line in lines]
    rows = [
        cells
        for cells in rows
        if (len(cells) > 1 or separator == " ")
        and sum(number(cell) is not None for cell in cells) >= least
        and not any(RUN_TOGETHER.search(cell) and number(cell) is None for cell in cells)
    ]
    pairs = all(len(cells) == 2 and cells[0].isdigit() and cells[1].isdigit() for cells in rows)
    if separator == "," and least == 1 and pairs and len({c[0] for c in rows}) < len(rows):
        return 0  # one column with decimal commas: an index would not repeat
    return len(rows)


def _sheet(path: Path, name: str | None) -> list[tuple]:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    check_size(str(path), [unpacked], 1, 8 * MAX_TABLE_BYTES)
    book = import_extra("openpyxl", "xlsx").load_workbook(path, read_only=True, data_only=True)
    try:
        sheets = {}
        for sheet in book.worksheets:
            sheet.reset_dimensions()
            sheets[sheet.title] = list(sheet.iter_rows(values_only=True))
    finally:
        book.close()
    filled = [
        title
        for title, rows in sheets.items()
        if sum(number(str(cell)) is not None for row in rows for cell in row) > 1
    ] or [title for title, rows in sheets.items() if any(map(any, rows))]
    chosen = [title for title in sheets if title.casefold() == name.casefold()] if name else filled
    if len(chosen) != 1:
        raise InputError(f"{path} has the sheets {', '.join(sheets)}; name one as FILE:SHEET")
    return sheets[chosen[0]]


def _xml(path: Path) -> list[list]:
    from defusedxml import DefusedXmlException, ElementTree

    try:
        root = ElementTree.fromstring(path.read_bytes().lstrip())
    except DefusedXmlException as error:
        raise InputError(
            f"{path} declares XML entities, which are not read; remove them"
        ) from error
    entries = [e.attrib for e in root.iter() if e.tag.rpartition("}")[2].lower() == "pos"]
    # As in Acoular, an element's place alone says which channel it is: names choose nothing.
    header, *rows = _records(
        [{key: text for key, text in e.items() if key.lower() in XML_KEYS} for e in entries]
    )
    for n, row in enumerate(rows, 1):
        for key, text in zip(header, row, strict=True):
            if "unit" not in key and number((text or "").strip()) is None:
                raise InputError(f"pos element {n} has no number as its {key}; fix it")
    return [header, *rows]


def _json(value: Any, key: str | None, path: Path) -> list[list]:
    if isinstance(value, list):
        if all(isinstance(entry, dict) for entry in value):
            return _records(value)
        return [entry if isinstance(entry, list) else [entry] for entry in value]
    if not isinstance(value, dict):
        raise InputError(f"{path} holds no list; give a list of [x, y, z]")
    members = {name.strip().casefold(): member for name, member in value.items()}
    units = members.get("units", members.get("unit"))
    title = [[f"units: {units}"]] if units else []
    nested: dict[str, Any] = {name: m for name, m in value.items() if isinstance(m, list | dict)}
    if key is None and {"x", "y"} <= members.keys():
        return [*title, list(nested), *map(list, zip(*nested.values(), strict=True))]
    names = [key.casefold()] if key else [name for name in JSON_KEYS if name in members][:1]
    if names and names[0] in members:
        return title + _json(members[names[0]], None, path)
    entries: list = list(nested.values())
    if key is None and entries and all(map(_is_flat, entries)) and len(entries) > 1:
        if all(isinstance(entry, dict) for entry in entries):
            return title + _records([{"name": name} | entry for name, entry in nested.items()])
        return title + [[name, *entry] for name, entry in nested.items()]
    if key is None and len(entries) == 1:
        return title + _json(entries[0], None, path)
    raise InputError(f"{path} holds {', '.join(value)}; name the list that you mean as FILE:KEY")


def _is_flat(entry: list | dict) -> bool:
    values = entry.values() if isinstance(entry, dict) else entry
    return not any(isinstance(value, list | dict) for value in values)


def _records(entries: list[dict]) -> list[list]:
    records = []
    for entry in entries:
        record = {name.casefold(): value for name, value in entry.items()}
        for name in ("position", "pos", "xyz", "coordinates"):
            if isinstance(place := record.get(name), list | dict):
                record |= place if isinstance(place, dict) else zip("xyz", place, strict=False)
                del record[name]
        records.append(record)
    header = list(dict.fromkeys(name for record in records for name in record))
    return [header, *([record.get(name) for name in header] for record in records)]
