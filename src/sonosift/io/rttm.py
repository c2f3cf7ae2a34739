"""Who sounds when, in the RTTM format that diarization tools read."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from sonosift.io.writing import atomic_path
from sonosift.text import encodable


def write_rttm(path: str | Path, recording: str, activity: Mapping[str, np.ndarray]) -> None:
    """One `SPEAKER` line for each interval, in order of their starts.

    Parameters
    ----------
    path : str or Path
    recording : str
        The recording's name. Its stem is the file's identifier, with `_` for spaces.
    activity : mapping
        From a label such as `source-1` to intervals `(n, 2)`: starts and ends in seconds.
    """
    identifier = re.sub(r"[\s\x00-\x1f\x7f]+", "_", encodable(Path(recording).stem)) or "recording"
    turns = sorted((a, b, label) for label, spans in activity.items() for a, b in spans.tolist())
    lines = (
        f"SPEAKER {identifier} 1 {_seconds(start)} {_seconds(end - start)} "
        f"<NA> <NA> {label} <NA> <NA>\n"
        for start, end, label in turns
    )
    with atomic_path(path) as temporary:
        temporary.write_text("".join(lines), "utf-8")


def _seconds(time: float) -> str:
    """To the microsecond, with no exponent and no needless zeros beyond the millisecond."""
    return np.format_float_positional(round(time, 6), min_digits=3)
