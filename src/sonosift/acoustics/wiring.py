"""From what the user says of an array to its steering, and its channels in a recording."""

import numpy as np

from sonosift.acoustics.boards import Board, Mics, steering_of
from sonosift.acoustics.presets import preset
from sonosift.acoustics.steering import Steering
from sonosift.errors import InputError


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
