"""The self-contained HTML page that every command's report fills in."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from sonosift.io.writing import Inputs, atomic_path
from sonosift.report.excerpts import Clip
from sonosift.report.names import command_by_names, message_by_names
from sonosift.report.packing import data_address
from sonosift.report.scripts import viewer_script, viewer_style
from sonosift.report.wording import as_typed
from sonosift.text import encodable
from sonosift.version import __version__

# The space between a number and its unit or name.
BREAKABLE = re.compile(r"(?<=\d) (?=%|dB|k?Hz|m?m\b|s\b)|(?<=\b[xyz]) (?=[−\d])")


@dataclass(frozen=True, eq=False)
class Page:
    """One of `rows` a source, with its clip if there are `clips`. `pictures` are PNGs by title.

    `doubts` are what is uncertain in any result of its kind. A page with the data for a `viewer`
    is interactive.
    """

    title: str
    summary: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    warnings: Sequence[str]
    settings: Mapping[str, Any]
    clips: Sequence[Clip] = ()
    pictures: Mapping[str, bytes] = field(default_factory=dict)
    notes: Sequence[str] = ()
    doubts: Sequence[str] = ()
    viewer: Mapping[str, Any] | None = None

    def save(self, path: str | Path, inputs: Inputs = ()) -> None:
        """Write the page, whose messages then name options, and `inputs` without their folders."""
        warnings, notes = (
            [message_by_names(as_typed(message, inputs), inputs) for message in messages]
            for messages in (self.warnings, self.notes)
        )
        settings = dict(self.settings)
        if settings.get("command"):
            settings["command"] = command_by_names(settings["command"])
        texts: dict[str, Any] = {"title": self.title, "summary": self.summary, "rows": self.rows}
        texts |= {"warnings": warnings, "notes": notes, "settings": settings}
        page = replace(self, **encodable(texts))
        html = render("viewer.html" if self.viewer else "report.html", page=page)
        with atomic_path(path, inputs) as temporary:
            temporary.write_text(html, "utf-8", "backslashreplace")


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> Environment:
    templates = Environment(loader=PackageLoader(__package__), autoescape=True, trim_blocks=True)
    templates.filters["png"] = partial(data_address, "image/png")
    templates.filters["unbroken"] = partial(BREAKABLE.sub, "\u00a0")
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.globals.update(version=__version__, script=viewer_script, style=viewer_style)
    return templates
