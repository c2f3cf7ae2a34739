"""Everything that `track` writes."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from sonosift.errors import InputError
from sonosift.field.tracking.tracker import Tracker
from sonosift.field.tracking.windows import Window
from sonosift.io.outputs import FolderClaim, numbered
from sonosift.io.rttm import write_rttm
from sonosift.io.writing import AudioWriter, Inputs, write_csv
from sonosift.limits import MAX_TRACKS
from sonosift.report.figures import save_figure
from sonosift.report.page import Page
from sonosift.report.paths import path_views, paths_of
from sonosift.report.photo import Photo
from sonosift.report.settings import shown_settings
from sonosift.report.soundtrack import Soundtrack
from sonosift.report.track_figure import plot_tracks
from sonosift.report.track_page import track_page

HEADER = ("time", "track", "x", "y", "z", "level_db")
SILENCE = 2**18  # samples written at a time before a track starts


def claim_track_folder(
    directory: Path, inputs: Inputs = (), photo: Photo | None = None
) -> FolderClaim:
    """Claim every file that `write_tracks` may write."""
    names = ["tracks.csv", "tracks.png", "activity.rttm", "report.html"]
    names += ["photo.png"] * bool(photo) + numbered("track-{}.wav", MAX_TRACKS)
    return FolderClaim(directory, "track", names, inputs)


def write_tracks(
    tracker: Tracker,
    windows: Iterable[Window],
    claim: FolderClaim,
    name: str,
    settings: Mapping[str, Any],
    title: str | None = None,
    photo: Photo | None = None,
) -> Page:
    """Write the folder as the `windows` come, and publish it at their end."""
    points: dict[int, array] = defaultdict(lambda: array("d"))
    turns: dict[int, array] = defaultdict(lambda: array("d"))
    soundtrack, centres = Soundtrack(tracker.rate), array("d")
    with claim.writing() as folder:

        def rows() -> Iterator[tuple]:
            for window in _with_audio_written(windows, folder, tracker.rate):
                soundtrack.add(window.audio, window.mixture)
                centres.append(window.time)
                for number, spans in window.activity.items():
                    turns[number].extend(spans.ravel())
                for point in window.sources:
                    points[point.track].extend([window.time, *point.place, point.level_db])
                    place = (point.place.round(4) + 0.0).tolist()
                    yield round(window.time, 6), point.track, *place, round(point.level_db, 2)

        write_csv(folder / "tracks.csv", HEADER, rows())
        if (problem := tracker.problem) is None:
            raise InputError(f"{name} holds no sound; check the capture and its format")
        tracks = {number: np.reshape(points[number], (-1, 5)) for number in sorted(points)}
        activity = {number: np.reshape(turns[number], (-1, 2)) for number in tracks}
        write_rttm(folder / "activity.rttm", name, {f"track-{n}": a for n, a in activity.items()})
        paths = paths_of(problem, tracks, activity, np.array(centres), soundtrack.duration)
        views = path_views(problem, paths, photo)
        for view, file in zip(views, ["photo.png"] * bool(photo) + ["tracks.png"], strict=False):
            save_figure(plot_tracks(problem, view, paths, tracker.window), folder / file)
        settings = {**shown_settings(problem.settings), "region": str(problem.region), **settings}
        settings["window"] = tracker.window
        page = track_page(problem, paths, views, soundtrack, title or name, settings, tracker.notes)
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
