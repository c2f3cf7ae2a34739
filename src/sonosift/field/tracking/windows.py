"""What a tracker gives out."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class TrackPoint:
    """One source in one window.

    Attributes
    ----------
    track : int
        Its number, from 1.
    place : ndarray, (3,)
        Its position in metres or, for directions, the unit vector towards it.
    level_db : float
        At 1 m (at the array, for directions), re 20 µPa, or 1 µPa in water.
    """

    track: int
    place: np.ndarray
    level_db: float


@dataclass(frozen=True, eq=False)
class Window:
    """One stretch of a tracked recording. Joined, the windows have its timing and length.

    Attributes
    ----------
    time : float
        Seconds, at the window's centre.
    sources : tuple of TrackPoint
        Those that sound.
    audio : ndarray, (tracks so far, samples)
        Continues each track, as the reference heard it.
    mixture : ndarray, (samples,)
        Continues the reference itself.
    activity : dict
        From a track's number to those of its turns `(n, 2)` that are now known to have ended:
        starts and ends in seconds, with pauses under 0.5 s bridged. Each turn is given once.
    """

    time: float
    sources: tuple[TrackPoint, ...]
    audio: np.ndarray
    mixture: np.ndarray
    activity: dict[int, np.ndarray] = field(default_factory=dict)
