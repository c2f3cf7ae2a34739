"""Common boards by name, each with the public source of its numbers.

A board lies in the x-y plane, centred on the origin, and faces +z. "ODAS" is a file in
`config/odaslive` of github.com/introlab/odas.
"""

import difflib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sonosift.acoustics.boards import Board
from sonosift.errors import InputError

CENTRE = (0.0, 0.0)
CLOSE = 0.8  # of a preset's letters: a name so alike was meant for it


def _ring(count: int, radius: float, first: float, clockwise: bool) -> list[tuple[float, float]]:
    """Millimetres, from the azimuth `first` in degrees."""
    azimuths = np.radians(first + (-1 if clockwise else 1) * 360 * np.arange(count) / count)
    return list(zip(radius * np.cos(azimuths), radius * np.sin(azimuths), strict=True))


def _board(
    name: str, millimetres: Sequence[tuple[float, float]], inputs: int = 0, first: int = 0
) -> Board:
    """Microphones on consecutive channels from `first`, in a stream of `inputs` or alone."""
    count = len(millimetres)
    metres = np.column_stack([np.divide(millimetres, 1000), np.zeros(count)]).round(9) + 0.0
    metres.flags.writeable = False
    return Board(name, metres, tuple(range(first, first + count)), inputs or count)


_UMA_16_LEFT = [(x, y) for y in (-63, -21, 21, 63) for x in (-21, -63)]
_UMA_16_RIGHT = [(x, y) for y in (63, 21, -21, -63) for x in (63, 21)]

_BOARDS = (
    # ODAS respeaker_usb_4_mic_array.cfg; the maker gives the same in respeaker/usb_4_mic_array.
    _board("respeaker-4", _ring(4, 32, 180, clockwise=False), inputs=6, first=1),
    # ODAS respeaker_4_mic_array.cfg
    _board("respeaker-4-hat", _ring(4, 40.5, 180, clockwise=True)),
    # ODAS respeaker_6_mic_array.cfg
    _board("respeaker-6", _ring(6, 46.3, 120, clockwise=False), inputs=8),
    # ODAS respeaker.cfg
    _board("respeaker-7", [CENTRE, *_ring(6, 32, 120, clockwise=False)], inputs=8),
    # ODAS matrix_creator.cfg, and microphone_array_location.h in matrix-io/matrix-creator-hal
    _board("matrix-creator", _ring(8, 52.5, -67.5, clockwise=True)),
    # ODAS matrix_voice.cfg
    _board("matrix-voice", [CENTRE, *_ring(7, 38.3, 174.643, clockwise=True)]),
    # ODAS minidsp.cfg
    _board("uma-8", [CENTRE, *_ring(6, 43, 90, clockwise=True)], inputs=8),
    # Acoular's minidsp_uma-16_mirrored.xml, which is the board as the sources see it and so is
    # right-handed. Its minidsp_uma-16.xml is the view from behind, for Acoular's left-handed axes
    # (github.com/acoular/acoular/issues/63 and 64).
    _board("uma-16", _UMA_16_LEFT + _UMA_16_RIGHT),
    # "AMI Corpus Meeting Rooms", from AMI's deliverable D2.2. It gives the radius and the number,
    # but not which way round they count, so these axes follow the channels.
    _board("ami", _ring(8, 100, 0, clockwise=False)),
    # G. Salvi, "MS Kinect microphone array geometry" (2013), as cited by programs that use it.
    # Channel 1 is on the sensor's right (by a test in the README of the ROS package
    # kinect_v1_perception), so it looks along -y, the side searched before a line.
    _board("kinect", [(x, 0) for x in (-113, 36, 76, 113)]),
    # main_diffuse_noise_data.m in aispeech-lab/DiffuseNoiseGeneration. The seven-microphone example
    # of Microsoft's Speech SDK has the same ring and order, turned by a quarter.
    _board("azure-kinect", [CENTRE, *_ring(6, 40, 90, clockwise=True)]),
)
PRESETS = {board.name: board for board in _BOARDS}


def preset(name: str) -> Board:
    """The board of that name, in any letter case. A file of the same name is never passed over."""
    if Path(name).is_file():
        raise InputError(f"{name!r} is a file; read it with read_array, and give that as `mics`")
    return named_board(name)


def named_board(name: str) -> Board:
    if (key := _key(name)) not in PRESETS:
        raise InputError(
            f"{name!r} does not exist as a file, and is no preset; the presets are "
            + ", ".join(PRESETS)
        )
    return PRESETS[key]


def looks_like_preset(name: str) -> bool:
    """Whether `name`, if there is no such file, was meant for a preset: a bare word, or close."""
    is_close = difflib.get_close_matches(_key(name), PRESETS, 1, CLOSE)
    return name == Path(name).name and bool(is_close or not Path(name).suffix)


def _key(name: str) -> str:
    return "-".join(name.casefold().replace("_", " ").split())
