"""`inspect`: whether a recording and its microphone positions can be trusted."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sonosift.acoustics.levels import AIR, Medium, decibels, medium_named
from sonosift.acoustics.wiring import wired
from sonosift.declaring import check_names, listing
from sonosift.dsp.health import Health
from sonosift.errors import warn
from sonosift.field.decomposition import scene_of
from sonosift.field.model import reference_row
from sonosift.field.options import Options
from sonosift.field.problem import Data, checked_channels, during, pose
from sonosift.io.reading import naming
from sonosift.io.recordings import Paths
from sonosift.io.takes import Take
from sonosift.report.options import INSPECT_OPTIONS

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Inspection:
    """The result of `inspect`.

    Attributes
    ----------
    data : Recording or CrossSpectra
        What was checked.
    mics : ndarray, (channels, 3), or None
        Metres; NaN for a channel that is no microphone. Without them only the channels are checked.
    reference : int
        The channel, from 0, at which `decompose` would give the audio.
    warnings : tuple of str
        The faults found.
    notes : tuple of str
        What this geometry cannot tell.
    """

    data: Data
    mics: np.ndarray | None
    health: Health
    reference: int
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    medium: Medium = AIR

    def __repr__(self) -> str:
        lines = [f"Inspection({self.data!r}, {len(self.usable)} usable)"]
        lines += [f"  warning: {warning}" for warning in self.warnings]
        return "\n".join(lines + [f"  note: {note}" for note in self.notes])

    @property
    def usable(self) -> np.ndarray:
        """The channels, from 0, that `decompose` would use."""
        return self.health.usable

    @property
    def levels_db(self) -> np.ndarray:
        """Each channel's level `(channels,)` re 20 µPa, or 1 µPa in water, after calibration."""
        return decibels(self.health.power, self.medium)

    def plot(self) -> "Figure":
        """Draw the array and the channels' levels.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from sonosift.report.array_figure import plot_array  # Matplotlib is slow to load

        return plot_array(self.mics, self.health, self.medium)


@listing(INSPECT_OPTIONS)
def inspect(
    recording: Data | Paths, mics: Any = None, region: Any = None, **options: Any
) -> Inspection:
    """Check a recording's channels and, with `mics`, that their order and polarity fit.

    Parameters
    ----------
    recording : Recording, CrossSpectra or paths; `mics` and `calibration` may be paths too
    **options

    Returns
    -------
    Inspection
    """
    check_names(options, INSPECT_OPTIONS, "inspect")
    source: Any = [recording] if isinstance(recording, str | Path) else recording
    take = Take(source, options | {"mics": mics, "region": region})
    data = take.measurement()
    chosen = Options(**take.keywords(data.channels))
    medium = medium_named(chosen.medium)
    given = data.positions if chosen.mics is None else chosen.mics
    with naming(take.name):
        positions, steering, channels = None, None, np.arange(data.channels)
        if given is not None:
            steering, channels = wired(given, data.channels)
            positions = np.full((data.channels, 3), np.nan)
            positions[channels] = steering.mics
        part = during(data, chosen.time)
        _, health = checked_channels(part, channels, chosen, steering)
        reference_row(health.usable, options.get("reference"))  # refuse before the work
        scene = None if given is None else scene_of(pose(data, chosen))
        health = replace(health, usable=scene.channels) if scene else health
        reference = int(health.usable[reference_row(health.usable, options.get("reference"))])
    warnings, notes = (scene.warnings, scene.notes) if scene else (health.warnings, ())
    warn(warnings)
    return Inspection(part, positions, health, reference, warnings, notes, medium)
