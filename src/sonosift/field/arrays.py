"""From what the user says of an array to its steering, and its channels in the recording."""

import numpy as np

from sonosift.acoustics.boards import Board, Mics, steering_of
from sonosift.acoustics.geometry import distances
from sonosift.acoustics.presets import preset
from sonosift.acoustics.steering import Steering
from sonosift.dsp.cross_spectra import CrossSpectra
from sonosift.dsp.recording import Recording
from sonosift.errors import InputError


def mics_of(data: Recording | CrossSpectra, mics: Mics | None) -> Mics:
    """Those given, or else the recording's own."""
    given = data.positions if mics is None else mics
    if given is None:
        raise InputError("the recording holds no microphone positions; give them as `mics`")
    return given


def usual_channels(mics: Mics) -> int:
    """How many channels an array records."""
    mics = preset(mics) if isinstance(mics, str) else mics
    if isinstance(mics, Board):
        return mics.inputs or max(mics.channels) + 1
    return len(steering_of(mics).mics)


def wired(mics: Mics, count: int) -> tuple[Steering, np.ndarray]:
    """The array of a recording of `count` channels, and which of those it is, ascending."""
    mics = preset(mics) if isinstance(mics, str) else mics
    if isinstance(mics, Board):
        return mics.wired(count)
    steering = steering_of(mics)
    if len(steering.mics) != count:
        raise InputError(
            f"the recording has {count} channels, but there are {len(steering.mics)} "
            "microphone positions; give one position a channel, in the same order"
        )
    return steering, np.arange(count)


def check_distinct(positions: np.ndarray, channels: np.ndarray) -> None:
    if len(positions) < 2:
        raise InputError("locating sources needs at least two working microphones")
    together = np.argwhere(np.triu(distances(positions, positions) == 0, 1))
    if len(together):
        first, second = channels[together[0]] + 1
        raise InputError(
            f"microphones {first} and {second} (counting from 1) have the same position; correct "
            f"the positions, or leave one out with `exclude=[{second - 1}]`"
        )
