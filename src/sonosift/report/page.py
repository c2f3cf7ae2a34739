"""The self-contained HTML page that every command's report fills in."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from sonosift.io.writing import Inputs, atomic_path
from sonosift.report.excerpts import Clip
from sonosift.report.figures import COLOURS
from sonosift.report.wording import as_typed
from sonosift.text import encodable
from sonosift.version import __version__


@dataclass(frozen=True, eq=False)
class Page:
    """One of `rows` a source, with its clip if there are `clips`. `pictures` are PNGs by title.

    `drawing` and `chart` are the interactive map and spectra of `scene_page`, and `timeline`
    comes from the function of that name.
    """

    title: str
    summary: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    warnings: Sequence[str]
    settings: Mapping[str, Any]
    clips: Sequence[Clip] = ()
    pictures: Mapping[str, bytes] = field(default_factory=dict)
    drawing: Any = None
    chart: Any = None
    notes: Sequence[str] = ()
    timeline: Any = None

    def html(self, template: str = "report.html") -> str:
        return _templates().get_template(template).render(page=self)

    def save(self, path: str | Path, inputs: Inputs = ()) -> None:
        """Write the page, whose messages then name options and spare the names of `inputs`."""
        warnings, notes = ([as_typed(m, inputs) for m in ms] for ms in (self.warnings, self.notes))
        with atomic_path(path, inputs) as temporary:
            page = replace(self, warnings=warnings, notes=notes)
            temporary.write_text(encodable(page.html()), "utf-8")


def png_address(png: bytes) -> str:
    return "data:image/png;base64," + b64encode(png).decode()


@cache
def _templates() -> Environment:
    templates = Environment(loader=PackageLoader(__package__), autoescape=True, trim_blocks=True)
    templates.filters["png"] = png_address
    templates.globals.update(version=__version__, colours=COLOURS)
    return templates
