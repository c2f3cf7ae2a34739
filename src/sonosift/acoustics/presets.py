"""Common boards by name, each with the public source of its numbers.

A board lies in the x-y plane, centred on the origin, and faces +z. "ODAS" is a file in
`config/odaslive` of github.com/introlab/odas. A sphere is centred on the origin too. "SAF" is
saf_utility_sensorarray_presets.c in github.com/leomccormack/Spatial_Audio_Framework, with the radii
of its example array2sh.
"""

import difflib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sonosift.acoustics.ambisonics import AmbisonicFormat
from sonosift.acoustics.boards import Board
from sonosift.acoustics.geometry import unit_vectors
from sonosift.acoustics.sphere import RigidSphere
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


def _sphere(name: str, millimetres: float, capsules: str) -> Board:
    """A rigid sphere of that radius. Each of `capsules` is `azimuth,elevation` in degrees."""
    degrees, radius = (
        np.array([pair.split(",") for pair in capsules.split()], float),
        millimetres / 1000,
    )
    metres = (radius * unit_vectors(*degrees.T)).round(9) + 0.0
    sphere = RigidSphere(metres, centre=np.zeros(3), radius=radius)
    sphere.mics.flags.writeable = False
    return Board(name, sphere, tuple(range(len(metres))), len(metres))


_EM32 = """
0,21  32,0  0,-21  328,0  0,58  45,35  69,0  45,-35  0,-58  315,-35  291,0  315,35  91,69  90,32
90,-31  89,-69  180,21  212,0  180,-21  148,0  180,58  225,35  249,0  225,-35  180,-58  135,-35
111,0  135,35  269,69  270,32  270,-32  271,-69
"""
_EM64 = """
197.5,73.2  115.7,68  81.9,47.6  313.4,76.7  43.2,67.3  46.7,37.3  336,52.2  14.5,46.6
204.5,46.1  206.5,19.7  247.3,56.8  233.8,30  264.5,33.5  99.7,22.5  104.7,-3.3  120.9,41.6
126.5,11.9  148.2,27.9  162.6,51.3  178.5,26.2  21.3,19.8  25.8,-6.2  47.9,8.9  55.9,-16.1
71.4,22.2  78.5,-1.7  293.2,50  290.6,21.2  318.1,29.1  334,7.7  352,27  0,0.2  174,-47.5
212.7,-49.8  251.9,-45.2  150.6,-70.4  240.8,-72.6  293.1,-52.1  331,-71.2  60.8,-72.6
226.9,-25.5  233.9,3.7  193.6,-26  209.7,-5.3  183.2,-0.1  163.7,-21.5  157,4.1  139.4,-40.8
136,-12.6  102.3,-52.6  112.6,-27  83.1,-27.6  307.7,-25.9  309.1,0.3  278.3,-28.4  283,-3.9
253.1,-16.4  260.1,8.9  59.7,-46  14.2,-52.7  32.5,-30.7  334.1,-43.9  2.1,-26.4  335.1,-17.5
"""
_ZM_1 = """
0,90  0.2,48.1  120.1,48.1  240.1,48.2  277.8,19.4  322.4,19.4  37.9,19.4  82.3,19.4  157.9,19.4
202.4,19.4  217.9,-19.4  262.3,-19.4  337.9,-19.4  22.4,-19.4  97.8,-19.4  142.4,-19.4
180.2,-48.1  300.1,-48.1  60.1,-48.2
"""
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
    # The Eigenmikes, by SAF. Azimuth 0 is the logo on the shaft. EigenMikeGrid.m in
    # junh1024/adt-fork has the same em32 from mh acoustics' release notes.
    _sphere("em32", 42, _EM32),
    _sphere("em64", 42, _EM64),
    # The Zylia ZM-1, by SAF.
    _sphere("zm-1", 49, _ZM_1),
    AmbisonicFormat.named("ambix"),
    AmbisonicFormat.named("fuma"),
)
PRESETS = {board.name: board for board in _BOARDS}
ALIASES = {"eigenmike": "em32", "zylia": "zm-1", "zylia-zm-1": "zm-1", "zm1": "zm-1"}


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
    key = "-".join(name.casefold().replace("_", " ").split())
    return ALIASES.get(key, key)
