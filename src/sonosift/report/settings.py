"""A run's settings for people to read: JSON's types, channels from 1, and no large arrays."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sonosift.acoustics.boards import Board
from sonosift.acoustics.motion import Trajectory
from sonosift.acoustics.region import Box
from sonosift.acoustics.steering import Steering
from sonosift.dsp.cross_spectra import CrossSpectra
from sonosift.dsp.recording import Recording
from sonosift.field.options import OPTIONS

MOST_NUMBERS = 40  # that are listed: a room with a few more planes than a shoebox


def shown_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`Scene.settings`, as `sources.json` and the reports give them."""
    return {
        name: np.add(value, 1).tolist()
        if value is not None and OPTIONS[name].form.holds == "channels"
        else _shown(value)
        for name, value in settings.items()
    }


def _shown(value: Any) -> Any:
    if isinstance(value, Box):
        return str(value)
    if isinstance(value, Board):
        return value.name
    if isinstance(value, Steering):
        return f"{type(value).__name__} of {len(value.mics)} microphones"
    if isinstance(value, Recording | CrossSpectra):
        return ", ".join(Path(path).name for path in value.metadata.paths) or repr(value)
    if isinstance(value, Trajectory):
        return f"{len(value.times)} rows, from {value.times[0]:g} s to {value.times[-1]:g} s"
    if is_dataclass(value):
        return {field.name: _shown(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, np.ndarray | np.generic | list | tuple):
        numbers = np.asarray(value)
        if numbers.size > MOST_NUMBERS or numbers.dtype.kind == "c":
            return " × ".join(map(str, numbers.shape)) + " numbers"
        return np.where(np.isfinite(numbers), numbers, np.array(None)).tolist()  # an open end
    return value
