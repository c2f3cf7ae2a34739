"""Common boards by name."""

from sonosift.acoustics.boards import Board

PRESETS: dict[str, Board] = {}


def preset(name: str) -> Board:
    return PRESETS[name]
