"""Messages in the command line's terms.

A message names a Python argument in backticks, alone or with a literal value. The commands and the
files that they write give the option instead: `plane_waves` is --plane-waves, `exclude=[2]` is
--exclude 3, and `conjugate=True` is --conjugate.
"""

import ast
import re
from collections.abc import Iterable

from sonosift.report.options import JOB_OPTIONS

ARGUMENT = r"(?<![^ (])`(?P<name>[a-z][a-z0-9_]*)(?:=(?P<value>[^`]+))?`(?=[,;:.)]*(?: |$))"
QUOTED = r"(?<!\w)'.*?'(?!\w)"  # how a message cites a cell or a value


def as_typed(message: object, verbatim: Iterable[object] = ()) -> str:
    """`message` with options for its arguments.

    What it quotes stays as it is, and so do the users' paths and words that are `verbatim`.
    """
    parts = {part for text in verbatim for part in re.split(r"[/\\=:]", str(text)) if "`" in part}
    spared = [*map(re.escape, sorted(parts, key=len, reverse=True)), QUOTED]
    return re.sub("|".join([*spared, ARGUMENT]), _option, str(message))


def _option(match: re.Match[str]) -> str:
    if not (name := match["name"]):
        return match[0]
    option, flag = JOB_OPTIONS.get(name), f"--{name.replace('_', '-')}"
    if option and option.typed_as:
        return option.typed_as
    try:
        value = ast.literal_eval(match["value"] or "True")
    except (ValueError, SyntaxError):
        return match[0]
    if value is True:
        return flag
    items = value if isinstance(value, list | tuple) else [value]
    if option and option.form.holds == "channels":
        items = [channel + 1 for channel in items]
    return f"{flag} {','.join(map(str, items))}"
