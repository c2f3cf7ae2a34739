"""Files by their names alone: a report is handed on, and its author's folders are private."""

import re
import shlex
from pathlib import Path

from sonosift.io.reading import split_variable
from sonosift.io.writing import Inputs

FREE_TEXT = ("--title", "--sector")  # a slash in these is no folder
FOLDERS = re.compile(r"^.*[/\\](?=[^/\\])", re.DOTALL)


def command_by_names(command: str) -> str:
    """A command line with no folder in any of its words."""
    try:
        words = shlex.split(command)
    except ValueError:  # `batch` takes any text for it
        words = command.split()
    shown = []
    for before, word in zip(["", *words], words, strict=False):
        option, sign, value = word.partition("=") if word.startswith("--") else ("", "", word)
        if (option or before) not in FREE_TEXT:
            _, variable = split_variable(value)
            suffix = f":{variable}" if variable else ""
            value = FOLDERS.sub("", value.removesuffix(suffix)) + suffix
        shown.append(option + sign + value)
    return shlex.join(shown)


def message_by_names(message: str, inputs: Inputs) -> str:
    """`message` without the folders of those `inputs` that it cites."""
    files = [Path(path) for path in inputs if path]
    names = {str(form): file.name for file in files for form in (file, file.absolute())}
    for path in sorted(names, key=len, reverse=True):
        message = message.replace(path, names[path])
    return message
