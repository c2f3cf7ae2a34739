"""Positions and calibration factors, from tables and array files."""

import re
from pathlib import Path

import numpy as np

from sonosift.acoustics.geometry import as_positions
from sonosift.acoustics.positions import with_stated_units
from sonosift.errors import InputError, require_choice
from sonosift.io import odas
from sonosift.io.cells import read_cells
from sonosift.io.containers import SUFFIXES, Container, Variable
from sonosift.io.options import METRES
from sonosift.io.reading import naming, split_variable
from sonosift.io.sofa import is_sofa, sofa_positions
from sonosift.io.tables import KINDS, Table, counts_up, words

UNIT_NAMES = {unit: unit for unit in METRES} | {"inch": "in", "inches": "in", "feet": "ft"}
UNIT_NAMES |= {
    prefix + word: short + "m"
    for prefix, short in (("", ""), ("centi", "c"), ("milli", "m"))
    for word in ("meter", "metre", "meters", "metres")
}
AXIS = re.compile(r"(?:pos|position|coord|mic)?([xyz])(?:pos|position|coord|coordinate|(mm|cm|m))?")
STATED_UNIT = re.compile(r"(?:\bin |\bunits?\W*|[\[(])\s*([a-z]+)\b", re.IGNORECASE)
ANGLES = {"azimuth", "az", "elevation", "el", "theta", "phi", "radius", "angle", "colatitude"}
POSITION_NAMES = ("microphonepositionsm", "mics", "microphones", "mic_positions", "pmic", "mpos")
AXIS_TITLE = re.compile(r"(f|freq|frequency|hz|bin|channel|index)(\W+k?hz\W*)?", re.IGNORECASE)
FACTOR_TITLES = {"factor", "factors", "calibration", "calib", "gain", "sensitivity", "scale"}


def read_positions(
    path: str | Path, units: str | None = None, kind: str | None = "microphone"
) -> np.ndarray:
    """Read positions from CSV, text, xlsx, JSON, Acoular XML, ODAS, SOFA, MAT, HDF5 or NumPy.

    Parameters
    ----------
    path
        The file. `file:name` picks a variable, key or sheet.
    units
        "m", "cm", "mm", "in" or "ft", for a file that states none.
    kind
        Which rows to read of a table that lists several things: "microphone", "loudspeaker", or
        `None` for all.

    Returns
    -------
    numpy.ndarray
        Positions `(n, 3)` in metres. If the file, its format or `units` states their unit,
        `decompose` believes it however large the array is. ODAS's come in their channels' order;
        `read_array` also keeps which channels those are.
    """
    require_choice("unit", units or "m", METRES)
    require_choice("kind", kind or "microphone", KINDS)
    file, name = split_variable(path)
    if file.suffix.lower() == odas.SUFFIX:
        board = odas.read_odas(file, units)
        return with_stated_units(board.wired(len(board.channels))[0].mics)
    with naming(file):
        if file.suffix.lower() in SUFFIXES:
            usual = POSITION_NAMES if kind == "microphone" else ("positions",)
            container = Container(file)
            if is_sofa(container):
                _scale("m", units)
                return sofa_positions(container, name, kind == "microphone")
            variable = container.pick(name, "positions", usual, is_positions)
            return stored_positions(container, variable, units)
        table = Table.of(read_cells(file, name, 2), _names_axes, 2)
        table = (table.only(kind) if kind else table).in_channel_order()
        if file.suffix.lower() == ".xml" and not _table_unit(table):
            units = units or "m"  # Acoular's format fixes it
        return (
            positions_under_header(table, units) if table.header else _without_header(table, units)
        )


def stored_positions(
    container: Container, variable: Variable, units: str | None = None
) -> np.ndarray:
    """The positions `(n, 3)` in metres that `variable` holds, in the unit that its file states."""
    said = container.text(f"{variable.name}@units", f"{variable.name}@unit")
    if variable.key == POSITION_NAMES[0]:
        said, units = "", units or "m"  # the benchmark's format fixes it
    return _in_metres(upright(variable.load()), UNIT_NAMES.get(said), units)


def read_calibration(path: str | Path) -> np.ndarray:
    """Read the microphones' calibration.

    Parameters
    ----------
    path
        A file in any format of `read_positions`, with one column or one named `factor`.

    Returns
    -------
    numpy.ndarray
        Factors `(channels,)` in pascals a stored unit.
    """
    return read_values(path, FACTOR_TITLES, r"\bdb\b|v\s*/\s*pa")


def read_values(path: str | Path, titles: set[str], wrong_units: str = "") -> np.ndarray:
    """One column `(n,)`: the only one but for an index, or the one with one of `titles`."""

    def is_header(cells: list[str]) -> bool:
        names = [words(cell) for cell in cells if cell]
        return all(names) and any(titles.intersection(name[:2]) for name in names)

    file, name = split_variable(path)
    with naming(file):
        if file.suffix.lower() in SUFFIXES:
            variable = Container(file).pick(name, "a list of numbers", tuple(titles), _is_vector)
            return variable.load().astype(float).ravel()
        table = Table.of(read_cells(file, name, 1), is_header, 1).in_channel_order()
        text = " ".join(table.header or [c for row in table.preamble[-1:] for c in row.cells])
        if wrong_units and (unit := re.search(wrong_units, text, re.IGNORECASE)):
            raise InputError(f"the values are in {unit[0]}; give linear pascals a stored unit")
        named = [n for n, title in enumerate(table.header) if titles & set(words(title))]
        values = table.numbers(named or table.numeric_columns())
        if len(values) == 1 and not named:
            return values[0]
        is_index = (
            counts_up(values[:, 0]) and len(values) > 2 - (values.shape[1] == 2) and not named
        )
        # A lone column that is titled as an axis is what remains when the values are missing.
        above = [cell for row in table.preamble[-1:] for cell in row.cells if cell]
        is_axis = not named and len(above) == 1 and AXIS_TITLE.fullmatch(above[0])
        if values.shape[1] != 1 + is_index or (is_axis and not is_index):
            title = "factor" if "factor" in titles else min(titles)
            raise InputError(f"cannot tell which column holds the values; name it {title}")
        return values[:, -1]


def is_positions(variable: Variable) -> bool:
    return (
        variable.dtype.kind in "fiu"
        and len(variable.shape) == 2
        and bool({2, 3} & {*variable.shape})
    )


def upright(values: np.ndarray) -> np.ndarray:
    """One position a row."""
    return values if values.shape[1] in (2, 3) else values.T


def _is_vector(variable: Variable) -> bool:
    return variable.dtype.kind in "bfiu" and np.prod(variable.shape) == max(
        variable.shape, default=0
    )


def axis_named(title: str) -> str | None:
    found = [match[1] for word in words(title) if (match := AXIS.fullmatch(word))]
    return found[0] if len(found) == 1 else None


def _names_axes(cells: list[str]) -> bool:
    return len({axis_named(cell) for cell in cells} - {None}) >= 2


def positions_under_header(table: Table, units: str | None) -> np.ndarray:
    axes = [axis_named(title) for title in table.header]
    positions = np.zeros((len(table.data), 3))
    columns = [n for n, axis in enumerate(axes) if axis]
    if len(columns) > len(set(axes) - {None}):
        titles = ", ".join(table.header[n] for n in columns)
        raise InputError(f"the columns {titles} name one axis twice; keep one for each")
    stated = [_title_unit(table.header[n]) for n in columns]
    shared = next(filter(None, stated), None) or _table_unit(table)
    for n, unit, values in zip(columns, stated, table.numbers(columns).T, strict=True):
        positions[:, "xyz".index(axes[n] or "")] = values * _scale(unit or shared, units)
    return (
        with_stated_units(as_positions(positions)) if shared or units else as_positions(positions)
    )


def _without_header(table: Table, units: str | None) -> np.ndarray:
    titles = {word for row in table.preamble[-1:] for cell in row.cells for word in words(cell)}
    if titles & (ANGLES | {"factor"}):
        raise InputError(f"it holds {min(titles & (ANGLES | {'factor'}))}, not x, y and z columns")
    values = table.numbers(table.numeric_columns())
    rows, columns = values.shape
    if counts_up(values[:, 0]) and rows > 1 and columns == 4:
        values = values[:, 1:]
    elif counts_up(values[:, 0]) and rows > 2 and columns == 3 and values[:, 1:].std(axis=0).any():
        raise InputError(
            "cannot tell whether the first column is an index or x; name the columns in a header"
        )
    elif rows == 4 and columns > 4 and counts_up(values[0]):
        values = values[1:]
    if not {2, 3} & {*values.shape}:
        raise InputError(f"cannot tell which of {columns} columns are x, y and z; add a header")
    return _in_metres(upright(values), _table_unit(table), units)


def _title_unit(title: str) -> str | None:
    parts = words(title)
    if (joined := AXIS.fullmatch(parts[-1])) and joined[2]:
        return joined[2]
    if parts[-1] not in UNIT_NAMES and (unknown := re.search(r"[\[(].*[\])]", title)):
        raise InputError(f"the unit {unknown[0]} is unknown; use {', '.join(METRES)}")
    if "µ" in title or "μ" in title:
        raise InputError(f"the unit of {title!r} is unknown; use {', '.join(METRES)}")
    return UNIT_NAMES.get(parts[-1])


def _table_unit(table: Table) -> str | None:
    """The unit in a title, in a row under the header, or in a column of its own."""
    names = [" ".join(words(cell)) for row in table.preamble for cell in row.cells if cell]
    names = [name for name in names if names.count(name) > 1]
    for row in table.preamble:
        names += STATED_UNIT.findall(" ".join(row.cells).casefold())
    for n, title in enumerate(table.header):
        names += map(str.casefold, table.column(n)) if words(title) in (["unit"], ["units"]) else []
    found = {UNIT_NAMES[name] for name in names if name in UNIT_NAMES}
    if len(found) > 1:
        raise InputError(f"it names several units ({', '.join(sorted(found))}); keep one")
    return found.pop() if found else None


def _in_metres(values: np.ndarray, stated: str | None, given: str | None) -> np.ndarray:
    positions = as_positions(values) * _scale(stated, given)
    return with_stated_units(positions) if stated or given else positions


def _scale(stated: str | None, given: str | None) -> float:
    if stated and given and stated != given:
        raise InputError(f"the file says that it is in {stated}, not {given}; leave out `units`")
    return METRES[stated or given or "m"]
