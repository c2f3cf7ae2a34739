"""Options that only the work on files has: how to read them, and the parts of Python's objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from sonosift import values
from sonosift.declaring import (
    CHANNELS,
    SWITCH,
    VECTOR,
    Option,
    choice,
    declared,
    file,
    number,
    whole,
)
from sonosift.field.options import ARRAY, GRID, WALLS, Options

RESULTS = "more results"
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}


@dataclass(frozen=True)
class Reading:
    """What the files leave open."""

    rate: Annotated[
        float | None, Option(number(values.rate), "HZ", "for a file that states none")
    ] = None
    channels: Annotated[
        Sequence[int] | None, Option(CHANNELS, "1-8,10", "use only these channels")
    ] = None
    units: Annotated[
        str | None,
        Option(
            choice(list(METRES)),
            "UNIT",
            f"of positions whose file states none: {', '.join(METRES)}",
            group=ARRAY,
        ),
    ] = None
    steering_positions: Annotated[
        str | None,
        Option(file("str"), "FILE", "the responses' places, if their file has none", group=ARRAY),
    ] = None
    conjugate: Annotated[bool, Option(SWITCH, "", "flip the cross-spectra's sign", track=False)] = (
        False
    )


@dataclass(frozen=True)
class RoomParts:
    """With a shoebox's size as `room`, these make a `Room`."""

    corner: Annotated[
        Sequence[float],
        Option(VECTOR, "X,Y,Z", "the shoebox's lowest corner", group=WALLS),
    ] = (0, 0, 0)
    reflection: Annotated[
        float | Sequence[float],
        Option(VECTOR, "R", "its walls' coefficient: one, or six", group=WALLS),
    ] = 0.7
    plane: Annotated[
        Sequence[Sequence[float]],
        Option(VECTOR, "NX,NY,NZ,D,R", "a reflecting plane n·x = d", group=WALLS, repeats=True),
    ] = ()
    order: Annotated[
        int | None, Option(whole(0), "N", "reflections in a row (default: 1)", group=WALLS)
    ] = None


_of_grid = partial(Option, group=GRID, track=False)


@dataclass(frozen=True)
class SolverParts:
    """With a name as `solver`, these make a `GridSolver`."""

    frame: Annotated[int | None, _of_grid(whole(1), "SAMPLES", "the STFT's length")] = None
    frames: Annotated[
        int | None, _of_grid(whole(1), "N", "use so many frames, of the loudest stretch")
    ] = None
    frames_apart: Annotated[bool, _of_grid(SWITCH, "", "give each frame its own support")] = False
    noise_db: Annotated[
        float | None, _of_grid(number(values.decibels), "DB", "the noise against the recording")
    ] = None
    plane_waves: Annotated[int | None, _of_grid(whole(0), "N", "atoms for the ambient field")] = (
        None
    )
    dictionary: Annotated[
        str | None, _of_grid(file("str"), "FILE", "your own (bins, mics, grid points)")
    ] = None


@dataclass(frozen=True)
class Picture:
    """A photo to draw the map over."""

    photo: Annotated[
        str | None,
        Option(file("str"), "FILE", "a picture from the array's centre, +y up", group=RESULTS),
    ] = None
    field_of_view: Annotated[
        float | None, Option(number(), "DEG", "the photo's, from left to right", group=RESULTS)
    ] = None


TAKE_OPTIONS = declared(Options, Reading, RoomParts, SolverParts)
INPUT_OPTIONS = TAKE_OPTIONS | declared(Picture)  # all that may name a file to read
