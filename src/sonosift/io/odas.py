"""The geometry and channel map in a configuration file of ODAS, which is libconfig text."""

from pathlib import Path
from typing import Any

import libconf

from sonosift.acoustics.boards import Board
from sonosift.acoustics.geometry import as_positions
from sonosift.acoustics.positions import with_stated_units
from sonosift.errors import InputError
from sonosift.io.cells import decoded_text
from sonosift.io.reading import naming

SUFFIX = ".cfg"


def read_odas(path: Path, units: str | None = None) -> Board:
    """`general.mics[].mu` in metres, on the channels `mapping.map` of `raw.nChannels`."""
    with naming(path):
        if units not in (None, "m"):
            raise InputError(f"ODAS's positions are in m, not {units}; leave out `units`")
        settings = _parsed(path)
        mics = _setting(settings, "general", "mics")
        if not (isinstance(mics, tuple | list) and mics):
            raise InputError("it has no list general.mics; give a configuration file of ODAS")
        positions = [_position(mic, number) for number, mic in enumerate(mics, 1)]
        channels = _setting(settings, "mapping", "map")
        if not (_are_numbers(channels, int) and len(channels) == len(mics) and min(channels) > 0):
            raise InputError(
                f"mapping.map must list one channel, from 1, for each of the {len(mics)} "
                "microphones of general.mics"
            )
        inputs = _setting(settings, "raw", "nChannels")
        if not (inputs is None or _are_numbers([inputs], int)):
            raise InputError(f"raw.nChannels must be a whole number, not {inputs!r}")
        metres = with_stated_units(as_positions(positions))
        return Board(path.name, metres, tuple(channel - 1 for channel in channels), inputs)


def _parsed(path: Path) -> dict[str, Any]:
    lines = "\n".join(decoded_text(path).splitlines())
    try:
        return libconf.loads(lines + "\n", path.name, str(path.parent))
    except (libconf.ConfigParseError, RecursionError, ValueError) as error:
        raise InputError(
            f"it is not libconfig text ({str(error)[:200]}); check its brackets, and that its "
            "numbers have decimal points"
        ) from error


def _setting(settings: Any, *names: str) -> Any:
    for name in names:
        settings = settings.get(name) if isinstance(settings, dict) else None
    return settings


def _are_numbers(values: Any, *kinds: type) -> bool:
    return isinstance(values, tuple | list) and all(
        isinstance(value, kinds) and not isinstance(value, bool) for value in values
    )


def _position(mic: Any, number: int) -> list[float]:
    position = _setting(mic, "mu")
    if not (_are_numbers(position, int, float) and len(position) == 3):
        raise InputError(
            f"microphone {number} of general.mics needs mu = (x, y, z), in metres with "
            "decimal points"
        )
    return list(position)
