"""What the user is told when input is wrong or doubtful."""

import importlib
import warnings
from collections.abc import Iterable
from types import ModuleType


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy.

    A message names an argument in backticks, as `mach` or `exclude=[2]`, for which the commands
    print their option. It quotes what it cites of a user's text.
    """


class SonosiftWarning(UserWarning):
    """A doubt about a result. Results also list these in their `warnings`."""


class Limitation(str):
    """What an array cannot tell, where nothing is wrong with the input: it becomes a note."""


def warn(messages: Iterable[str]) -> None:
    """Issue a result's warnings, attributed to the caller of the public function."""
    for message in messages:
        warnings.warn(message, SonosiftWarning, stacklevel=3)


def require_choice(name: str, value: str, choices: Iterable[str]) -> None:
    """Refuse a `value` that is not one of `choices`, listing them."""
    if value not in (choices := list(choices)):
        raise InputError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f'this needs {module}; in the sonosift checkout, run: pip install ".[{extra}]"'
        ) from error
