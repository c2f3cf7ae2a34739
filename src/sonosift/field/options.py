"""The options of a decomposition. A new one is a field here, and its use in `problem.options`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated

from sonosift import values
from sonosift.declaring import (
    CHANNEL,
    CHANNELS,
    SPAN,
    SWITCH,
    VECTOR,
    Form,
    Option,
    choice,
    declared,
    file,
    number,
    whole,
)
from sonosift.field.grid_methods import SOLVERS
from sonosift.limits import MAX_SOURCES

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from sonosift.acoustics.boards import Mics
    from sonosift.acoustics.motion import Trajectory
    from sonosift.acoustics.region import Directions, Region
    from sonosift.acoustics.room import Room
    from sonosift.acoustics.steering import Steering
    from sonosift.dsp.cross_spectra import CrossSpectra
    from sonosift.dsp.recording import Recording
    from sonosift.field.grid_solver import GridSolver

ARRAY, MEDIUM = "the array", "the medium"
WALLS, GRID = "a known room, and directivity", "the paper's grid methods"
ERRORS = "standard deviations that the error bars allow for"
SIZE = number(values.number_within(0))
_moving = partial(Option, group="a region that moves; it is given as at time 0", track=False)


@dataclass(frozen=True, eq=False)
class Options:
    """The keywords of `decompose`."""

    mics: Annotated[
        "Mics | None",
        Option(
            file("(channels, 3) metres"),
            "FILE|NAME",
            "positions, or a preset such as respeaker-4, em32 or ambix",
            group=ARRAY,
        ),
    ] = None
    region: Annotated[
        "Region | Directions | str | None",
        Option(
            Form(values.region, "Region or str", "region"),
            "SPEC",
            "x=LO:HI[:STEP],y=...,z=... in metres, or directions",
        ),
    ] = None
    _: KW_ONLY
    band: Annotated[tuple[float, float] | None, Option(SPAN, "LO:HI", "use only these hertz")] = (
        None
    )
    time: Annotated[
        tuple[float, float] | None, Option(SPAN, "START:END", "use only these seconds", track=False)
    ] = None
    sources: Annotated[
        int | None, Option(whole(0, MAX_SOURCES), "K", "their number, if you know it", track=False)
    ] = None
    medium: Annotated[
        str,
        Option(
            choice(("air", "water")),
            "NAME",
            "air, or water: 1,480 m/s and levels re 1 µPa",
            group=MEDIUM,
        ),
    ] = "air"
    speed_of_sound: Annotated[
        float | None,
        Option(number(values.positive), "C", "in m/s (default: the file's, or 343)", group=MEDIUM),
    ] = None
    temperature: Annotated[
        float | None, Option(number(), "CELSIUS", "in °C; sets the speed of sound", group=MEDIUM)
    ] = None
    mach: Annotated["ArrayLike | None", Option(VECTOR, "X,Y,Z", "a uniform flow", group=MEDIUM)] = (
        None
    )
    shear_layer: Annotated[
        "ArrayLike | None",
        Option(
            Form(values.numbers, "(nx, ny, nz, d)", "vector"),
            "NX,NY,NZ,D",
            "the flow is only on the sources' side of the plane n·x = d",
            group=MEDIUM,
        ),
    ] = None
    calibration: Annotated[
        "ArrayLike | None",
        Option(file("(channels,)"), "FILE", "pascals a stored unit, for each channel", group=ARRAY),
    ] = None
    rigid_sphere: Annotated[
        bool | None,
        Option(
            SWITCH, "", "the microphones lie on one (default: if that fits far better)", group=ARRAY
        ),
    ] = None
    steering: Annotated[
        "Steering | None",
        Option(
            file("from read_steering"),
            "FILE",
            "measured responses, in place of positions",
            group=ARRAY,
        ),
    ] = None
    rpm: Annotated[float | None, _moving(number(), "N", "it turns, anticlockwise if positive")] = (
        None
    )
    tacho: Annotated[
        int | None, _moving(CHANNEL, "CHANNEL", "it turns once for each pulse there")
    ] = None
    hub: Annotated["ArrayLike | None", _moving(VECTOR, "X,Y,Z", "a point on its axis")] = None
    axis: Annotated[
        "ArrayLike | None", _moving(VECTOR, "X,Y,Z", "of the rotation (default: +z)")
    ] = None
    velocity: Annotated["ArrayLike | None", _moving(VECTOR, "X,Y,Z", "it travels, in m/s")] = None
    trajectory: Annotated[
        "Trajectory | ArrayLike | None",
        _moving(
            file("(rows, 4), or from read_trajectory"), "FILE", "it follows a table time,x,y,z"
        ),
    ] = None
    background: Annotated[
        "Recording | CrossSpectra | None",
        Option(
            file("Recording or CrossSpectra"),
            "FILE",
            "the rig alone, whose sound is neither listed nor counted",
            group=MEDIUM,
        ),
    ] = None
    speed_error: Annotated[
        float | None,
        Option(
            SIZE, "C", "of the speed of sound, in m/s (default: 1 %)", group=ERRORS, track=False
        ),
    ] = None
    position_error: Annotated[
        float | None,
        Option(
            SIZE,
            "M",
            "of the microphones (default: 0.2 % of their span)",
            group=ERRORS,
            track=False,
        ),
    ] = None
    locate_by: Annotated[
        str | None,
        Option(
            choice(("phases", "delays")),
            "NAME",
            "phases or delays (default: delays if microphones far apart are roughly placed)",
            group=ARRAY,
        ),
    ] = None
    exclude: Annotated[
        Sequence[int], Option(CHANNELS, "2,8", "leave these channels out", group=ARRAY)
    ] = ()
    room: Annotated[
        "Room | None",
        Option(
            Form(values.numbers, "Room", "vector"),
            "X,Y,Z",
            "known walls; as an option, a shoebox's size in metres",
            group=WALLS,
        ),
    ] = None
    multipoles: Annotated[
        int, Option(whole(0, 2), "N", "1 fits dipoles, and 2 quadrupoles too", group=WALLS)
    ] = 0
    solver: Annotated[
        "GridSolver | str | None",
        Option(
            choice(SOLVERS, "GridSolver or str"),
            "NAME",
            ", ".join(SOLVERS),
            group=GRID,
            track=False,
        ),
    ] = None
    any_size: Annotated[
        bool,
        Option(SWITCH, "", "accept positions that look like millimetres", typed_as="--units m"),
    ] = False


OPTIONS = declared(Options)
TRACK_OPTIONS = {name: option for name, option in OPTIONS.items() if option.track}
