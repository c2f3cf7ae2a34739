"""When a source sounds, as intervals `(n, 2)`: starts and ends in seconds, in order and apart."""

import numpy as np
from numpy.typing import ArrayLike


def runs(flags: np.ndarray) -> np.ndarray:
    """The first index of each run of true `flags`, and the index after its last: `(n, 2)`."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def bridged(intervals: ArrayLike, pause: float) -> np.ndarray:
    """`intervals` in order, joined where they overlap or are less than `pause` apart."""
    spans = np.reshape(intervals, (-1, 2))
    if not len(spans):
        return spans
    starts, ends = spans[np.argsort(spans[:, 0])].T
    ends = np.maximum.accumulate(ends)
    gaps = starts[1:] - ends[:-1]
    apart = (gaps >= pause) & (gaps > 0)
    return np.column_stack([starts[np.append(True, apart)], ends[np.append(apart, True)]])


def covered(intervals: np.ndarray, times: np.ndarray, margin: float = 0.0) -> np.ndarray:
    """Whether each of `times` lies within `margin` of one of `intervals`."""
    begun = np.searchsorted(intervals[:, 0], times + margin, "right")
    return begun > np.searchsorted(intervals[:, 1], times - margin, "left")


def near(intervals: np.ndarray, others: np.ndarray, margin: float) -> np.ndarray:
    """The parts of `intervals` that lie within `margin` of one of `others`."""
    wide = bridged(others + np.array([-margin, margin]), 0)
    starts = np.maximum.outer(intervals[:, 0], wide[:, 0])
    ends = np.minimum.outer(intervals[:, 1], wide[:, 1])
    return np.column_stack([starts[ends > starts], ends[ends > starts]])


def overlap(first: np.ndarray, second: np.ndarray) -> float:
    """The time that two sources sound together, over that of the one which sounds less."""
    one, other = np.diff(first).sum(), np.diff(second).sum()
    either = np.diff(bridged(np.concatenate([first, second]), 0)).sum()
    return float((one + other - either) / min(one, other)) if min(one, other) else 1.0


def sounding_frames(
    heard: np.ndarray, certain: np.ndarray, masked: np.ndarray, pause: float
) -> np.ndarray:
    """A source's runs of frames `(n, 2)`, as by `runs`, from three flags `(frames,)`.

    A run needs a frame in which the source is `certain`, and extends as far as it is `heard`.
    Pauses of fewer than `pause` frames are bridged. Frames in which louder sound would have
    `masked` it are no proof of a pause, so a fan sounds on while people talk over it.
    """
    sure = np.append(0, np.cumsum(heard & certain))
    spans = bridged(runs(heard), pause)
    sounding = np.zeros(len(heard), bool)
    for start, stop in spans[sure[spans[:, 1]] > sure[spans[:, 0]]]:
        sounding[start:stop] = True
    missed = np.append(0, np.cumsum(~heard & ~masked))
    for start, stop in runs(~sounding):
        if missed[stop] - missed[start] < min(pause, (stop - start) / 2):
            sounding[start:stop] = True
    return runs(sounding)
