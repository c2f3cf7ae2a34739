"""The viewer's modules as one script, since a page on a disk may not load others.

A module imports by `import { a, b } from "./name.js";` and exports by `export` before a
declaration. Each gets a scope of its own.
"""

import re
from functools import cache
from graphlib import TopologicalSorter
from importlib.resources import files

FOLDER = files(__package__) / "viewer"
IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./(\w+)\.js";', re.MULTILINE)
EXPORT = re.compile(r"^export (?=(?:const|class|function) (\w+))", re.MULTILINE)


@cache
def viewer_script() -> str:
    """uPlot under its licence, then the modules, each after those that it imports."""
    names = sorted(file.name[:-3] for file in FOLDER.iterdir() if file.name.endswith(".js"))
    sources = {name: _read(f"{name}.js") for name in names}
    needs = {name: [match[1] for match in IMPORT.findall(text)] for name, text in sources.items()}
    modules = [_scoped(name, sources[name]) for name in TopologicalSorter(needs).static_order()]
    library = f"/* uPlot\n\n{_read('uplot/LICENSE')}\n*/\n{_read('uplot/uPlot.iife.min.js')}"
    return "\n".join([library, "const modules = {};", *modules])


@cache
def viewer_style() -> str:
    return _read("uplot/uPlot.min.css") + _read("viewer.css")


def _scoped(name: str, source: str) -> str:
    body = EXPORT.sub("", IMPORT.sub(r"const \1 = modules.\2;", source))
    exported = ", ".join(EXPORT.findall(source))
    return f'modules.{name} = (() => {{\n"use strict";\n{body}\nreturn {{ {exported} }};\n}})();'


def _read(name: str) -> str:
    return (FOLDER / name).read_text("utf-8")
