"""The one way that a line reaches the terminal, so that users' text in it stays text."""

import sys

from sonosift.text import printable


def say(*words: object) -> None:
    """Print one line of results."""
    print(*map(printable, words), flush=True)  # noqa: T201


def complain(kind: str, message: object) -> None:
    """Print an "error", a "warning" or a "note" on standard error."""
    print(f"sonosift: {kind}: {printable(message)}", file=sys.stderr)  # noqa: T201
