"""What every reader does first: find the file, bound its size, and name it in errors."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sonosift.errors import InputError
from sonosift.limits import MAX_ARRAY_BYTES, RATES


def split_variable(spec: str | Path) -> tuple[Path, str | None]:
    """The file and the variable of `file:variable`. A file whose name has a colon stays whole."""
    text = str(spec)
    if not Path(text).exists():
        for colon in reversed([match.start() for match in re.finditer(":", text)]):
            if Path(text[:colon]).is_file():
                return Path(text[:colon]), text[colon + 1 :] or None
    return Path(text), None


def existing_file(path: str | Path) -> Path:
    """`path`, if it is a file with something in it."""
    file = Path(path)
    if not file.exists():
        raise InputError(f"{path} does not exist; check its name and folder")
    if not file.is_file():
        raise InputError(f"{path} is a folder or a pipe; name a file")
    if not file.stat().st_size:
        raise InputError(f"{path} is empty (0 bytes); copy or export it again")
    return file


def check_size(
    label: str, shape: Sequence[int], itemsize: int, limit: int = MAX_ARRAY_BYTES
) -> None:
    """Refuse an array that is declared too large to hold, before it is allocated."""
    size = math.prod(map(int, shape)) * itemsize
    if size > limit:
        raise InputError(
            f"{label} would take {size / 2**20:,.0f} MiB, and the limit is "
            f"{limit / 2**20:,.0f} MiB; check that it is the right file, or save a part of it"
        )


def believed_rate(stated: float | None, given: float | None = None) -> float | None:
    """The rate that a file states, unless it is a placeholder, such as 0 or 1, or is damaged.

    Nor is it believed if the `given` rate shows it to be in kilohertz.
    """
    if stated is None or (given and math.isclose(given, 1000 * stated)):
        return None
    return stated if RATES[0] <= stated <= RATES[1] else None


def missing_rate(label: str, stated: float | None) -> InputError:
    """The refusal of a file with no `believed_rate`, for which none was given."""
    if stated is None:
        return InputError(f"{label} states no sampling rate; give it with `rate`")
    return InputError(
        f"{label} states a sampling rate of {stated:g} Hz, outside {RATES[0]:g} Hz to "
        f"{RATES[1] / 1e6:g} MHz; give the true one with `rate`"
    )


@contextmanager
def reading(path: str | Path, kind: str) -> Iterator[None]:
    """Turn whatever a format's library raises on a broken file into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{path} cannot be read as {kind} ({error}); it is damaged or of another format, "
            "so copy or export it again"
        ) from error


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Put the file's name before an `InputError` from code that sees only the data."""
    try:
        yield
    except InputError as error:
        if str(path) in str(error):
            raise
        raise InputError(f"{path}: {error}") from error


def natural_key(name: str | Path) -> list[str | int]:
    """A sort key that puts `CH2` before `CH10`, whatever the letter case."""
    parts = re.split(r"([0-9]+)", str(name).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
