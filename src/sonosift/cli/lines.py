"""The one way that a line reaches the terminal, so that users' text in it stays text."""

import sys
from collections.abc import Iterable

from sonosift.report.wording import as_typed
from sonosift.text import printable


def say(*words: object) -> None:
    """Print one line of results."""
    print(*map(printable, words), flush=True)  # noqa: T201


def complain(kind: str, message: object, verbatim: Iterable[object] = ()) -> None:
    """Print an "error", a "warning" or a "note" on standard error; see `as_typed`."""
    line = printable(as_typed(message, verbatim))
    print(f"sonosift: {kind}: {line}", file=sys.stderr)  # noqa: T201
