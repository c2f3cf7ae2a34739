"""How an option is declared: once, as a field `name: Annotated[type, Option(...)] = default`.

Python's signatures and docstrings, the commands' options and a manifest's columns all follow from
such fields. They are read before a command prints its help, so their modules load no NumPy.
"""

import difflib
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, Literal, TypeVar

from sonosift import values
from sonosift.errors import InputError

Declaration = TypeVar("Declaration")
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Form:
    """A kind of value: how its text is `read`, and what a docstring calls it in `python`.

    A manifest's cell may have decimal commas if it `holds` a number, region or vector. A path
    counts from the manifest's folder, and is an input that no output may replace. Channels count
    from 1 in text, and from 0 in Python.
    """

    read: Callable[[str], Any]
    python: str
    holds: Literal["number", "region", "vector", "path", "channels", "switch", "text"] = "text"


SWITCH = Form(values.switch, "bool", "switch")
TEXT = Form(str, "str")
SPAN = Form(values.span, "(low, high)", "number")
VECTOR = Form(values.numbers, "(x, y, z)", "vector")
CHANNEL = Form(values.channel, "int, from 0", "channels")
CHANNELS = Form(values.channels, "list, from 0", "channels")


def number(read: Callable[[str], float] = values.number) -> Form:
    return Form(read, "float", "number")


def whole(low: int, high: int = int(values.LARGEST)) -> Form:
    return Form(values.whole_within(low, high), "int")


def choice(words: Sequence[str], python: str = "str") -> Form:
    return Form(values.one_of(words), python)


def file(python: str) -> Form:
    """A file on the command line, and in Python what it holds."""
    return Form(str, python, "path")


@dataclass(frozen=True)
class Option:
    """One option. `declared` fills in its `name` and `default` from its field.

    `metavar` stands for the value in a command's help, which lists the option under `group`.
    `track` says whether tracking takes it, and `repeats` whether it may be typed many times.
    An option that only Python has names what is `typed_as` instead.
    """

    form: Form
    metavar: str
    help: str
    _: KW_ONLY
    group: str = ""
    track: bool = True
    repeats: bool = False
    typed_as: str = ""
    name: str = ""
    default: Any = None

    @property
    def title(self) -> str:
        """Its name on the command line and in a manifest."""
        return self.name.replace("_", "-")


class UnknownOption(InputError, TypeError):
    """A keyword that a function does not take."""


def declared(*declarations: type) -> dict[str, Option]:
    """The options of these dataclasses, by name."""
    return {
        field.name: replace(option, name=field.name, default=field.default)
        for declaration in declarations
        for field in fields(declaration)
        for option in getattr(field.type, "__metadata__", ())
    }


def picked(declaration: type[Declaration], given: Mapping[str, Any]) -> Declaration:
    """The dataclass `declaration`, with those of the `given` values that are its own."""
    names = declared(declaration)
    return declaration(**{name: value for name, value in given.items() if name in names})


def check_names(given: Iterable[str], valid: Collection[str], function: str) -> None:
    """Refuse a keyword that is not `valid`, naming those that are."""
    for name in given:
        if name not in valid:
            close = difflib.get_close_matches(name, valid, 1)
            guess = f" (did you mean {close[0]!r}?)" if close else ""
            raise UnknownOption(
                f"{function} has no option {name!r}{guess}; it takes {', '.join(valid)}"
            )


def listing(options: Mapping[str, Option]) -> Callable[[Function], Function]:
    """Spell out a function's `**options` in its signature, and at that line of its docstring."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        # The docstring gives the types, in fewer words than the annotations.
        own = {
            name: parameter.replace(annotation=parameter.empty)
            for name, parameter in signature.parameters.items()
            if parameter.kind != parameter.VAR_KEYWORD
        }
        more = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option.default)
            for name, option in options.items()
            if name not in own
        ]
        function.__signature__ = inspect.Signature([*own.values(), *more])  # type: ignore[attr-defined]
        lines = [
            f"{name} : {option.form.python}; {option.help}"
            for name, option in options.items()
            if f"\n{name} : " not in inspect.cleandoc(function.__doc__ or "")
        ]
        text = inspect.cleandoc(function.__doc__ or "")
        function.__doc__ = text.replace("**options", "\n".join(lines))
        return function

    return decorate
