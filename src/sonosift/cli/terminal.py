"""Tables, warnings and progress bars on the terminal."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from sonosift.progress import watched_by
from sonosift.text import printable


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print right-aligned columns. Cells stay plain text."""
    table = Table(box=None)
    for title in header:
        table.add_column(title, justify="right", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    width = None if sys.stdout.isatty() else 1000  # a pipe or a log never folds a row
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show a bar for each long loop while it runs, if standard error is a terminal."""
    bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)

    def watch(items: Iterable[Any], description: str, total: int | None) -> Iterator[Any]:
        task = bars.add_task(description, total=total)
        bars.start()
        try:
            for item in items:
                yield item
                bars.advance(task)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()

    try:
        with watched_by(watch if sys.stderr.isatty() else None):
            yield
    finally:
        if bars.live.is_started:
            bars.stop()
