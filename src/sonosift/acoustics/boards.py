"""Arrays whose microphones are only some channels of a recording, or come in another order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sonosift.acoustics.steering import PathSteering, Steering
from sonosift.errors import InputError


@dataclass(frozen=True, eq=False)
class Board:
    """An array with its channel map.

    A recording of the microphones alone, in the stream's order, fits it too. A kind of array that
    depends on the number of channels is a subclass with its own `wired`.

    Parameters
    ----------
    name : str
        For messages and reports.
    array : array_like, (mics, 3), or Steering
        Metres.
    channels : sequence of int
        Each microphone's channel in the board's stream, from 0.
    inputs : int, optional
        The number of channels in that stream; by default any that holds them.
    """

    name: str
    array: ArrayLike | Steering
    channels: Sequence[int]
    inputs: int | None = None

    def __post_init__(self) -> None:
        count, channels = len(steering_of(self.array).mics), set(self.channels)
        if not (len(channels) == len(self.channels) == count and min(channels) >= 0):
            raise InputError(f"the {count} microphones need a channel each, and none twice")
        if self.inputs is not None and max(channels) >= self.inputs:
            raise InputError(f"a stream of {self.inputs} has no channel {max(channels) + 1}")

    def fits(self, count: int) -> bool:
        """Whether a recording of `count` channels can be of this board.

        Parameters
        ----------
        count : int

        Returns
        -------
        bool
        """
        return self._is_stream(count) or count == len(self.channels)

    def wired(self, count: int) -> tuple[Steering, np.ndarray]:
        """The array in a recording of `count` channels, and its channels there, ascending.

        Parameters
        ----------
        count : int

        Returns
        -------
        steering : Steering
            With its microphones in the order of the channels.
        channels : ndarray, (mics,)
            From 0.
        """
        if not self.fits(count):
            mics, stream = len(self.channels), self.inputs or f"at least {max(self.channels) + 1}"
            alone = f", or {mics} with its microphones alone" * (stream != mics)
            raise InputError(
                f"the recording has {count} channels, but {self.name} records {stream}{alone}; "
                "check the board, or select its channels"
            )
        channels = np.sort(self.channels) if self._is_stream(count) else np.arange(count)
        return steering_of(self.array).select(np.argsort(self.channels)), channels

    def _is_stream(self, count: int) -> bool:
        return count == self.inputs if self.inputs else count > max(self.channels)


Mics: TypeAlias = ArrayLike | Steering | Board | str


def steering_of(array: ArrayLike | Steering) -> Steering:
    """Bare positions are omnidirectional points."""
    return array if isinstance(array, Steering) else PathSteering(array)  # type: ignore[arg-type]
