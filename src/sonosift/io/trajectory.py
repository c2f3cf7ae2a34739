"""Tables of where a vehicle was: `time,x,y,z`, or the `tracks.csv` of `track`."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from sonosift.acoustics.motion import Trajectory
from sonosift.errors import InputError
from sonosift.io.cells import read_cells
from sonosift.io.positions import axis_named, positions_under_header
from sonosift.io.reading import naming, split_variable
from sonosift.io.tables import Table, counts_up, words

TIME_TITLES = {"time", "t", "times", "timestamp", "seconds", "sec", "zeit"}
SECONDS = dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0)
SECONDS |= dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 1e-3)
TOGETHER = 0.2  # of the way, by which a track may stray from the others
FORM = "name the columns time, x, y and z in a header"


def read_trajectory(path: str | Path) -> Trajectory:
    """Read a table `time,x,y,z` from CSV, text, xlsx or JSON.

    Parameters
    ----------
    path
        The file; `file:name` picks a sheet or key. Its units are seconds and metres unless it
        states others, and a missing axis is 0. With a column `track`, it is taken for the output
        of `track`, and its tracks must move together.

    Returns
    -------
    Trajectory
    """
    file, name = split_variable(path)
    with naming(file):
        table = Table.of(read_cells(file, name, 2), _is_header, 2)
        if not table.header:
            return _in_order(*_without_header(table), heard=False)
        column = next(n for n, title in enumerate(table.header) if _is_time(title))
        times = table.numbers([column])[:, 0] * _seconds(table.header[column])
        tracks = [n for n, title in enumerate(table.header) if words(title) == ["track"]]
        # The time's unit is not that of the positions.
        header = [title if n != column else "time" for n, title in enumerate(table.header)]
        positions = positions_under_header(replace(table, header=header), None)
        if tracks:
            return _of_tracks(times, np.asarray(positions), np.array(table.column(tracks[0])))
        return _in_order(times, np.asarray(positions), heard=False)


def _of_tracks(times: np.ndarray, positions: np.ndarray, names: np.ndarray) -> Trajectory:
    """One course for tracks that move together, as a vehicle's wheels do, or that take over."""
    own = [names == name for name in dict.fromkeys(names)]
    tracks = [_in_order(times[rows], positions[rows], True) for rows in own if rows.sum() > 1]
    if len(tracks) < 2:
        return tracks[0] if tracks else _in_order(times[:1], positions[:1], True)
    ticks = np.unique(np.concatenate([track.times for track in tracks]))
    steps = np.array(
        [
            np.diff([np.interp(ticks, t.times, axis, np.nan, np.nan) for axis in t.positions.T]).T
            for t in tracks
        ]
    )
    is_seen = ~np.isnan(steps[..., 0])
    known = is_seen.any(axis=0)
    velocities = np.nanmean(steps[:, known], axis=0) / np.diff(ticks)[known, None]
    middles = (ticks[1:] + ticks[:-1]) / 2
    common = np.transpose([np.interp(middles, middles[known], v) for v in velocities.T])
    common *= np.diff(ticks)[:, None]
    for track, seen in zip(steps, is_seen, strict=True):
        stray = np.linalg.norm(np.sum(track[seen] - common[seen], axis=0))
        if stray > TOGETHER * np.linalg.norm(common[seen], axis=1).sum():
            raise InputError(
                f"its {len(tracks)} tracks do not move together; keep only the rows of the one "
                "that the region follows"
            )
    start = min(tracks, key=lambda track: track.times[0]).positions[0]
    return Trajectory(ticks, start + np.cumsum(np.vstack([np.zeros(3), common]), axis=0), True)


def _is_time(title: str) -> bool:
    return bool(TIME_TITLES.intersection(words(title)[:1]))


def _is_header(cells: list[str]) -> bool:
    return any(map(_is_time, cells)) and any(map(axis_named, cells))


def _seconds(title: str) -> float:
    unit = words(title)[-1]
    is_stated = len(words(title)) > 1 and re.search(r"[\[(/_]|\bin\b", title)
    if "µ" in title or "μ" in title or (is_stated and unit not in {*SECONDS, "stamp"}):
        raise InputError(f"the unit of {title!r} is unknown; use s or ms")
    return SECONDS.get(unit, 1.0)


def _without_header(table: Table) -> tuple[np.ndarray, np.ndarray]:
    values = table.numbers(table.numeric_columns())
    if values.shape[1] == 5 and counts_up(values[:, 0]):
        values = values[:, 1:]
    titles = [cell for row in table.preamble[-1:] for cell in row.cells if cell]
    if values.shape[1] != 4 or len(titles) >= 4:
        raise InputError(f"cannot tell which column holds the time, and which the axes; {FORM}")
    if not (np.all(np.diff(values[:, 0]) > 0)):
        raise InputError(f"its first column is no ascending time; {FORM}")
    return values[:, 0], values[:, 1:]


def _in_order(times: np.ndarray, positions: np.ndarray, heard: bool) -> Trajectory:
    rows = np.unique(np.column_stack([times, positions]), axis=0)
    return Trajectory(rows[:, 0], rows[:, 1:], heard)
