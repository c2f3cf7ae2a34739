"""One recording of a person who talks in the area, cut into the clips that a model learns from."""

import numpy as np

from sonosift.dsp import speech
from sonosift.dsp.health import refuse_non_finite
from sonosift.dsp.recording import Recording
from sonosift.errors import InputError
from sonosift.rtf.prior import DENSE

LEAST_POSITIONS = 4  # three to learn from, and one to test on
SHORTEST_TAKE = 4.0  # s
MOST_CLIPS = DENSE - 1  # however long the take, its clips repeat a few postures
SOFTEST = 0.1  # of the loud clips' power: a softer one is a pause, or somebody further off
LOUD_SHARE = 0.2  # of the clips
CLEAR = 4.0  # times the power in the pauses: at less, the noise would be learned as the talker


def clip_starts(take: Recording) -> tuple[np.ndarray, int]:
    """The first samples of the clips in which the person talks, and their length.

    Clips overlap by half, so that each posture has one mostly to itself.
    """
    second = speech.time_scale(take.rate) * take.rate
    if take.length < SHORTEST_TAKE * second:
        raise InputError(
            f"{take.duration:.2g} s of talk are too short to learn from; record about a minute"
        )
    frame = max(round(speech.SYLLABLE * second), 1)
    power = np.concatenate([_frame_power(block, frame, take) for block in take.blocks(64 * frame)])
    frames = min(round(speech.SENTENCE / speech.SYLLABLE), len(power) // 4)
    starts = np.arange(0, len(power) - frames + 1, frames // 2)
    clips = np.array([power[start : start + frames].mean() for start in starts])
    floor = np.quantile(power[power > 0], speech.PAUSE_SHARE / 3) if power.any() else 0
    starts = starts[clips > max(SOFTEST * np.quantile(clips, 1 - LOUD_SHARE), CLEAR * floor)]
    if len(starts) < LEAST_POSITIONS:
        raise InputError(
            "too little talk stands out of this recording's noise; record one person for about a "
            "minute while the room is quiet, or give a folder with one file for each place"
        )
    return frame * starts[:: -(-len(starts) // MOST_CLIPS)], frame * frames


def _frame_power(block: np.ndarray, frame: int, take: Recording) -> np.ndarray:
    refuse_non_finite(np.isfinite(block).all(axis=1), take.channel_indices, can_exclude=False)
    whole = block[:, : block.shape[1] // frame * frame].reshape(len(block), -1, frame)
    return whole.var(axis=2, dtype=float).mean(axis=0)
