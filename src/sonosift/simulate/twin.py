"""A simulated twin of the laboratory in which the MIRaGe database was measured."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from sonosift.acoustics.geometry import as_positions
from sonosift.acoustics.propagation import SPEED_OF_SOUND
from sonosift.errors import InputError
from sonosift.progress import steps
from sonosift.simulate.images import image_lattice, reflection_for, render

ROOM_SIZE = np.array([6.0, 6.0, 2.4])
GRID_SHAPE = (24, 19, 9)
GRID_STEP = np.array([0.02, 0.02, 0.04])
GRID_CENTRE = np.array([2.83, 1.62, 1.15])  # off the room's axes, where echoes would coincide
MIC_OFFSETS = np.array([-0.13, -0.05, 0.0, 0.05, 0.13])
ARRAYS = (1, 2, 3)  # metres from the grid's centre
CENTRAL_MIC = 2
INTERFERER = np.array([5.0, 3.6, 1.3])  # 1 m from a wall, like MIRaGe's positions outside the grid
LONGEST_SECONDS = 0.512  # the paper's 8,192 taps
T60_RANGE = (0.05, 1.0)  # beyond it, responses of that length would be cut too early


@dataclass(frozen=True)
class Twin:
    """A 6 × 6 × 2.4 m room, a talker's area of 46 × 36 × 32 cm, and a line of five microphones.

    The walls absorb alike at all frequencies, and the loudspeaker and microphones have no
    directivity.

    Parameters
    ----------
    t60 : float
        Seconds; MIRaGe has 0.1, 0.3 and 0.6.
    array : int
        The line's distance from the area in metres: 1, 2 or 3.
    rate : float
        Hertz.

    References
    ----------
    Čmejla, Kounovský, Gannot, Koldovský and Tandeitnik, "MIRaGe: multichannel database of room
    impulse responses measured on high-resolution cube-shaped grid", 2020.
    """

    t60: float = 0.3
    array: int = 1
    rate: float = 16000

    def __post_init__(self) -> None:
        if self.array not in ARRAYS or not T60_RANGE[0] <= self.t60 <= T60_RANGE[1]:
            raise InputError(
                f"the twin has arrays 1, 2 and 3, and a T60 from {T60_RANGE[0]} to "
                f"{T60_RANGE[1]} s, not array {self.array} at {self.t60} s"
            )

    @property
    def mics(self) -> np.ndarray:
        """Positions `(5, 3)`, along x."""
        return GRID_CENTRE + np.array([0, self.array, 0]) + np.outer(MIC_OFFSETS, [1, 0, 0])

    @property
    def grid(self) -> np.ndarray:
        """The talker's positions `(4104, 3)`; z varies fastest, then y."""
        index = np.indices(GRID_SHAPE).reshape(3, -1).T
        return GRID_CENTRE + (index - index.mean(axis=0)) * GRID_STEP

    @property
    def interferer(self) -> np.ndarray:
        """A second talker's position `(3,)`, outside the area."""
        return INTERFERER.copy()

    @property
    def length(self) -> int:
        """Samples of a response."""
        return round(min(self.t60, LONGEST_SECONDS) * self.rate)

    @cached_property
    def reflection(self) -> float:
        """The walls' pressure coefficient, which gives `t60` as measured 2 m from the area."""
        images, counts = image_lattice(ROOM_SIZE, GRID_CENTRE, self.t60 * SPEED_OF_SOUND)
        metres = np.linalg.norm(images.T - (GRID_CENTRE + np.array([0, 2, 0])), axis=1)
        return reflection_for(self.t60, metres / SPEED_OF_SOUND, counts)

    def responses(self, positions: ArrayLike | None = None) -> np.ndarray:
        """Impulse responses to the five microphones.

        Parameters
        ----------
        positions : array_like, (positions, 3), optional
            Metres; by default the `grid`.

        Returns
        -------
        ndarray, (positions, 5, samples)
            The direct sound has amplitude `1 / r`, and everything is 40 samples late.
        """
        points = self.grid if positions is None else as_positions(positions, "positions")
        if np.any((points <= 0) | (points >= ROOM_SIZE)):
            raise InputError("a position lies outside the room, which spans 6 × 6 × 2.4 m from 0")
        responses = np.empty((len(points), len(MIC_OFFSETS), self.length), np.float32)
        for mic, (images, gains) in enumerate(steps(self._lattices, "Simulating the room")):
            responses[:, mic] = render(
                images, gains, points, self.rate, self.length, SPEED_OF_SOUND
            )
        return responses

    @cached_property
    def _lattices(self) -> list[tuple[np.ndarray, np.ndarray]]:
        reach = self.length / self.rate * SPEED_OF_SOUND + float(np.linalg.norm(ROOM_SIZE))
        lattices = (image_lattice(ROOM_SIZE, mic, reach) for mic in self.mics)
        return [(images, self.reflection**counts) for images, counts in lattices]
