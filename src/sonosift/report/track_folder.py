"""Everything that `track` writes."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from sonosift.acoustics.geometry import angles
from sonosift.errors import InputError
from sonosift.field.problem import Problem
from sonosift.field.tracking.tracker import Tracker, Window
from sonosift.io.outputs import FolderClaim, numbered
from sonosift.io.rttm import write_rttm
from sonosift.io.writing import AudioWriter, Inputs, write_csv
from sonosift.limits import MAX_TRACKS
from sonosift.report.excerpts import Excerpts
from sonosift.report.figures import COLOURS, Figure, new_figure, png_bytes
from sonosift.report.page import Page
from sonosift.report.raster import views
from sonosift.report.settings import shown_settings
from sonosift.report.timeline import timeline

HEADER = ("time", "track", "x", "y", "z", "level_db")
SILENCE = 2**18  # samples written at a time before a track starts
MOST_POINTS = 5000  # drawn of one track


def claim_track_folder(directory: Path, inputs: Inputs = ()) -> FolderClaim:
    """Claim every file that `write_tracks` may write."""
    names = ["tracks.csv", "tracks.png", "activity.rttm", "report.html"]
    names += numbered("track-{}.wav", MAX_TRACKS)
    return FolderClaim(directory, "track", names, inputs)


def write_tracks(
    tracker: Tracker,
    windows: Iterable[Window],
    claim: FolderClaim,
    name: str,
    settings: Mapping[str, Any],
) -> Page:
    """Write the folder as the `windows` come, and publish it at their end."""
    paths: dict[int, array] = defaultdict(lambda: array("d"))
    turns: dict[int, array] = defaultdict(lambda: array("d"))
    excerpts, length = Excerpts(tracker.rate), 0
    with claim.writing() as folder:

        def rows() -> Iterator[tuple]:
            nonlocal length
            for window in _with_audio_written(windows, folder, tracker.rate):
                excerpts.add(window.audio, window.mixture)
                length += len(window.mixture)
                for number, spans in window.activity.items():
                    turns[number].extend(spans.ravel())
                for point in window.sources:
                    paths[point.track].extend([window.time, *point.place, point.level_db])
                    place = (point.place.round(4) + 0.0).tolist()
                    yield round(window.time, 6), point.track, *place, round(point.level_db, 2)

        write_csv(folder / "tracks.csv", HEADER, rows())
        if (problem := tracker.problem) is None:
            raise InputError(f"{name} holds no sound; check the capture and its format")
        tracks = {number: np.reshape(paths[number], (-1, 5)) for number in sorted(paths)}
        activity = {number: np.reshape(turns[number], (-1, 2)) for number in tracks}
        write_rttm(folder / "activity.rttm", name, {f"track-{n}": a for n, a in activity.items()})
        picture = png_bytes(_plot(problem, tracks))
        (folder / "tracks.png").write_bytes(picture)
        summary = (
            f"{len(tracks)} track(s). Levels are in {problem.medium.unit}, "
            f"{'' if problem.calibrated else 'un'}calibrated."
        )
        settings = {**shown_settings(problem.settings), "region": str(problem.region), **settings}
        table = _table(problem, tracks)
        page = Page(
            name,
            summary,
            *table,
            problem.warnings,
            settings,
            excerpts.clips(),
            {"Tracks": picture},
            notes=tracker.notes,
            timeline=timeline({str(n): a for n, a in activity.items()}, length / tracker.rate),
        )
        page.save(folder / "report.html", claim.inputs)
    return page


def _with_audio_written(windows: Iterable[Window], folder: Path, rate: float) -> Iterator[Window]:
    writers: list[AudioWriter] = []
    done = 0
    with ExitStack() as stack:
        for window in windows:
            while len(writers) < len(window.audio):
                path = folder / f"track-{len(writers) + 1}.wav"
                writers.append(stack.enter_context(AudioWriter(path, rate, 1)))
                for start in range(0, done, SILENCE):
                    writers[-1].write(np.zeros(min(SILENCE, done - start)))
            for writer, audio in zip(writers, window.audio, strict=True):
                writer.write(audio)
            done += len(window.mixture)
            yield window


def _coordinates(problem: Problem, places: np.ndarray) -> np.ndarray:
    return np.stack(angles(places), axis=-1) if problem.steering.far_field else places


def _table(problem: Problem, tracks: Mapping[int, np.ndarray]) -> tuple[list[str], list[list[str]]]:
    rows = [
        [
            str(number),
            *(f"{time:.1f}" for time in path[[0, -1], 0]),
            *(problem.region.label(end) for end in _coordinates(problem, path[[0, -1], 1:4])),
            f"{10 * np.log10(np.mean(10 ** (path[:, 4] / 10))):.1f}",
        ]
        for number, path in tracks.items()
    ]
    return ["track", "from (s)", "to (s)", "starts at", "ends at", "dB"], rows


def _plot(problem: Problem, tracks: Mapping[int, np.ndarray]) -> Figure:
    figure, (plan, times) = new_figure(1, 2, (11, 4.4))
    view = views(problem.region, problem.steering.mics)[0]
    if not problem.steering.far_field:
        plan.plot(*problem.steering.mics.T[view.axes], ".", color=COLOURS[-1], ms=4)
    for number, whole in tracks.items():
        path, colour = whole[:: -(-len(whole) // MOST_POINTS)], COLOURS[(number - 1) % 6]
        drawn = _coordinates(problem, path[:, 1:4])[:, view.axes]
        # Where the azimuth wraps, a line would cross the whole picture.
        wraps = (np.ptp([drawn[1:], drawn[:-1]], axis=0) > 180) & problem.steering.far_field
        line = np.insert(drawn, np.flatnonzero(wraps.any(axis=1)) + 1, np.nan, axis=0)
        plan.plot(*line.T, ".-", color=colour, lw=0.8, ms=4)
        plan.annotate(number, drawn[0], (5, 5), textcoords="offset points", color=colour)
        sizes = 20 + 8 * (path[:, 4] - path[:, 4].max() + 30).clip(0)
        times.scatter(path[:, 0], np.full(len(path), number), sizes, colour, marker="|")
    plan.update_datalim([view.low, view.high])
    plan.set(xlabel=view.labels[0], ylabel=view.labels[1], title="Paths, numbered at their start")
    plan.set_aspect("equal")
    times.set(
        xlabel="time (s)", ylabel="track", title="Level by window", ylim=(0.4, len(tracks) + 0.6)
    )
    times.locator_params("y", integer=True)
    return figure
