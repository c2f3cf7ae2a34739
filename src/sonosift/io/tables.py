"""Which columns and rows of a table are the numbers asked for."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from sonosift.errors import InputError, warn
from sonosift.io.cells import THOUSANDS, Row, number

SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average)\b", re.IGNORECASE)
MISSING = re.compile(r"[+-]?(nan|inf(inity)?)|n/?a|null|#[\w/]+[!?]?", re.IGNORECASE)
TYPE_TITLES = {"type", "kind", "role", "class", "category", "device"}
INDEX_TITLES = ("channel", "ch", "chan", "index", "idx", "id", "no", "nr", "number", "mic", "name")
KINDS = {
    "microphone": re.compile(r"\b(mic|receiver|sensor|(m|ch|channel)[ _-]?\d)", re.IGNORECASE),
    "loudspeaker": re.compile(r"\b((loud)?speaker|spk|source|src|talker|l?s[ _-]?\d)", re.I),
    "other": re.compile(r"\b(cam|origin|cent(re|er)$|marker|wall|corner)", re.IGNORECASE),
}


def words(cell: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[XYZ]\b)", " ", cell).casefold())


@dataclass(frozen=True, eq=False)
class Table:
    """The rows of `data`, under their `header` (or none), and the `preamble` of text above."""

    preamble: list[Row]
    header: list[str]
    data: list[Row]

    @classmethod
    def of(cls, rows: list[Row], is_header: Callable[[list[str]], bool], least: int) -> Self:
        """Find the header, in the first column if need be, and the rows with `least` numbers."""
        plain = [row for row in rows if not row.comment and len(row.cells) > 1]
        if not any(is_header(r.cells) for r in rows) and is_header([r.cells[0] for r in plain]):
            width = max(len(row.cells) for row in plain)
            columns = zip(*(row.cells for row in plain if len(row.cells) == width), strict=True)
            turned = [Row(n, list(cells)) for n, cells in enumerate(columns, 1) if any(cells)]
            rows = [row for row in rows if row not in plain] + turned
        is_data = [
            not row.comment and (_numbers(row) >= least or _is_gap(row, least)) for row in rows
        ]
        headers = [
            n for n, row in enumerate(rows) if is_header(row.cells) and any(is_data[n + 1 :])
        ]
        if headers:
            start = is_data.index(True, headers[0] + 1)
            top = max(n for n in headers if n < start)
        elif any(_numbers(row) and data for row, data in zip(rows, is_data, strict=True)):
            widths = [_numbers(row) * data for row, data in zip(rows, is_data, strict=True)]
            usual = int(np.bincount([width for width in widths if width]).argmax())
            size = len(rows[widths.index(usual)].cells)
            # A title may hold numbers too, but then it holds words, and has another shape.
            is_title = [any(map(words, row.cells)) and len(row.cells) != size for row in rows]
            start = next(
                n
                for n, width in enumerate(widths)
                if width == usual or (is_data[n] and not is_title[n])
            )
        else:
            raise InputError("found no rows of numbers; give one row for each entry")
        header = rows[top].cells if headers else []
        if header and rows[top].comment and len(header) == len(rows[start].cells) - 1:
            header = ["number", *header]
        first = top + 1 if headers else start
        data = [
            row
            for n, row in enumerate(rows[first:], first)
            if not (row.comment or row.cells == header or SUMMARY.match(row.cells[0]))
            and (
                is_data[n] or _numbers(row) or (n > start and sum(map(bool, row.cells)) > least > 1)
            )
            and (is_data[n] or len(row.cells) == len(rows[start].cells))
        ]
        return cls([row for row in rows[:start] if row.cells is not header], header, data)

    def column(self, index: int) -> list[str]:
        return [row.cells[index] if index < len(row.cells) else "" for row in self.data]

    def numbers(self, columns: list[int]) -> np.ndarray:
        """The values `(rows, columns)`. A cell that is no number is named by its line."""
        cells = np.array([self.column(index) for index in columns]).T
        decimal_commas = any("," in cell for cell in cells.flat)
        for row, texts in zip(self.data, cells.tolist(), strict=True):
            if self.header and any(number(c) is not None for c in row.cells[len(self.header) :]):
                raise InputError(
                    f"line {row.line} has more cells than the header; if its numbers have decimal "
                    "commas, separate the columns with semicolons"
                )
            for text in texts:
                if number(text) is None:
                    raise InputError(
                        f"line {row.line} has {text!r} where a number belongs; write plain "
                        "numbers, and their unit in the header"
                    )
                if decimal_commas and "." in text:
                    raise InputError(
                        f"line {row.line} has {text!r} among numbers with commas; use one decimal "
                        "mark, and no mark between thousands"
                    )
        values = np.vectorize(number, [float])(cells)
        marked = np.vectorize(lambda text: "," in text or "." in text, [bool])(cells)
        largest_whole = np.abs(values[~marked]).max(initial=0)
        if (
            marked.any()
            and 100 <= largest_whole < 1000
            and all(map(THOUSANDS.search, cells[marked]))
        ):
            row, column = np.argwhere(marked)[0]
            raise InputError(
                f"line {self.data[row].line} has '{cells[row, column]}' among whole hundreds, so "
                "its mark may be between thousands; write numbers without such marks"
            )
        return values

    def numeric_columns(self) -> list[int]:
        """The columns that hold mostly numbers."""
        counts = [_numbers(row) for row in self.data]
        if min(counts) != max(counts) and len({len(row.cells) for row in self.data}) > 1:
            odd = self.data[int(np.abs(np.array(counts) - np.median(counts)).argmax())]
            raise InputError(
                f"line {odd.line} has {_numbers(odd)} numbers, unlike the others; fix it, or name "
                "the columns in a header"
            )
        width = max(len(row.cells) for row in self.data)
        found = [[number(cell) is not None for cell in self.column(n)] for n in range(width)]
        return [n for n, column in enumerate(found) if any(column)]

    def only(self, kind: str) -> Self:
        """The rows that are a `kind` of `KINDS`, where the table lists other things too."""
        for index in range(max(len(row.cells) for row in self.data)):
            cells = self.column(index)
            own = [bool(KINDS[kind].search(cell)) for cell in cells]
            others = [pattern for name, pattern in KINDS.items() if name != kind]
            foreign = [
                not mine and any(pattern.search(cell) for pattern in others)
                for cell, mine in zip(cells, own, strict=True)
            ]
            title = words("".join(self.header[index : index + 1]))
            typed = bool(TYPE_TITLES.intersection(title)) and len(set(map(str.lower, cells))) > 1
            is_label = typed or not title or set(title) & {*INDEX_TITLES, "label", "element"}
            if typed and any(own):
                foreign = [not mine for mine in own]
            if is_label and any(foreign) and not all(foreign):
                left_out = sum(foreign)
                warn([f"the table also lists {left_out} thing(s) that are no {kind}; left out"])
                kept = [row for row, out in zip(self.data, foreign, strict=True) if not out]
                return type(self)(self.preamble, self.header, kept)
        return self

    def in_channel_order(self) -> Self:
        """The rows sorted by their channel numbers, where a column numbers them all."""
        titles = [" ".join(words(title)[:1]) for title in self.header]
        for index in (titles.index(title) for title in INDEX_TITLES if title in titles):
            digits = [re.findall(r"\d+", cell.removesuffix(".0")) for cell in self.column(index)]
            numbers = np.array([int(found[0]) if len(found) == 1 else -1 for found in digits])
            if counts_up(np.sort(numbers)):
                if not counts_up(numbers):
                    warn([f"the table's rows were sorted by its column {self.header[index]!r}"])
                rows = [self.data[n] for n in np.argsort(numbers)]
                return type(self)(self.preamble, self.header, rows)
        return self


def counts_up(values: np.ndarray) -> bool:
    """Whether `values` are 0, 1, 2, ... or 1, 2, 3, ..."""
    return values[0] in (0, 1) and bool(np.all(np.diff(values) == 1))


def _is_gap(row: Row, least: int) -> bool:
    """Whether `row` stands for a missing value in a single column, and so is no title."""
    return len(row.cells) == least == 1 and bool(MISSING.fullmatch(row.cells[0]))


def _numbers(row: Row) -> int:
    return sum(number(cell) is not None for cell in row.cells)
