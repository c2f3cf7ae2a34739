"""The little languages of options' values. Each refuses what no command could use."""

import math
import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Sequence

from sonosift.errors import InputError
from sonosift.limits import MAX_CHANNELS, RATES

# Beyond any length, rate or time of acoustics, and far from overflowing when multiplied.
SMALLEST, LARGEST = 1e-9, 1e9
SWITCHES = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


class BadValue(InputError, ArgumentTypeError):
    """Text that its option cannot take. An argument parser prints the message as it is."""


def switch(text: str) -> bool:
    """`yes` or `no`."""
    if text.casefold() not in SWITCHES:
        raise BadValue(f"it must be yes or no, not {text!r}")
    return SWITCHES[text.casefold()]


def one_of(choices: Sequence[str]) -> Callable[[str], str]:
    """The reader of one of these words."""

    def read(text: str) -> str:
        if text.casefold() not in choices:
            raise BadValue(f"{text!r} is unknown; choose from {', '.join(choices)}")
        return text.casefold()

    return read


def number_within(low: float, high: float = LARGEST) -> Callable[[str], float]:
    """The reader of a number from `low` to `high`."""

    def read(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise BadValue(f"{text!r} is no number from {low:g} to {high:g}")
        return value

    return read


def whole_within(low: int, high: int = int(LARGEST)) -> Callable[[str], int]:
    """The reader of a whole number from `low` to `high`."""

    def read(text: str) -> int:
        try:
            value = int(text)
        except ValueError:
            value = low - 1
        if not low <= value <= high:
            raise BadValue(f"{text!r} is no whole number from {low} to {high:,}")
        return value

    return read


number = number_within(-LARGEST)
positive = number_within(SMALLEST)
rate = number_within(*RATES)
decibels = number_within(-300, 300)
count = whole_within(1)


def numbers(text: str) -> list[float]:
    """`1,2.5,3`."""
    return [number(part) for part in text.split(",")]


def region(text: str) -> str:
    """A SPEC whose numbers are sound. It is parsed later, as that needs NumPy."""
    for part in re.split(r"[,;:=\s]", text):
        try:
            float(part)
        except ValueError:  # it is a name
            continue
        number(part)
    return text


def span(text: str) -> tuple[float, float]:
    """`LO:HI`; an end left out is open."""
    low, colon, high = text.partition(":")
    try:
        ends = float(low or 0), float(high or math.inf)
    except ValueError:
        colon = ""
    if not colon or not 0 <= ends[0] <= min(ends[1], LARGEST):
        raise BadValue(f"{text!r} is no range; write LOW:HIGH, such as 0.5:2")
    return ends


def channel(text: str) -> int:
    """A channel counted from 1, as an index from 0."""
    if not text.strip().isdecimal() or not 1 <= int(text) <= MAX_CHANNELS:
        raise BadValue(f"{text!r} is no channel; they count from 1")
    return int(text) - 1


def channels(text: str) -> list[int]:
    """`2,8,10-12`."""
    found: list[int] = []
    for part in text.replace(";", ",").split(","):
        first, _, last = part.replace(":", "-").partition("-")
        start, end = channel(first), channel(last or first)
        found += range(start, end + 1) if start <= end else range(start, end - 1, -1)
    return found
