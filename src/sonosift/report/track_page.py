"""The report on tracks."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sonosift.acoustics.levels import Levels
from sonosift.field.problem import Problem
from sonosift.report import narrative
from sonosift.report.history import History
from sonosift.report.packing import packed
from sonosift.report.page import Page
from sonosift.report.paths import GAP, Path, middles, thinning
from sonosift.report.soundtrack import Soundtrack
from sonosift.report.viewer_data import (
    Record,
    box_data,
    level_data,
    source_data,
    time_data,
    view_data,
)
from sonosift.report.views import View

FALLBACK = 1e-6  # of a track's mean spectrum, which shapes the cells where its audio is silent
DOUBTS = [
    "A track's level is measured in each window; how it divides among frequencies is taken from "
    "the track's audio.",
    "The ranking averages each track over the chosen time, pauses included. The table of results "
    "gives its level while it sounds.",
]


def track_page(
    problem: Problem,
    paths: Mapping[int, Path],
    views: Sequence[View],
    soundtrack: Soundtrack,
    title: str,
    settings: Mapping[str, Any],
    notes: Sequence[str],
) -> Page:
    """The viewer. The `settings` hold the `window` in seconds."""
    history, window = soundtrack.historian.history(soundtrack.duration), settings["window"]
    low, high = problem.measurement.frequencies[[0, -1]]
    width = history.frequencies[1]
    used = (history.frequencies > max(low - width, 0)) & (history.frequencies < high + width)
    spectra, courses = _spectra(history, used, paths)
    frequencies = history.frequencies[used]
    levels = Levels(spectra, frequencies, width, problem.medium, problem.steering.far_field)
    heard = np.average(history.mixture[:, used], 0, np.diff(history.edges))
    data = level_data(levels, len(paths), heard, problem.calibrated, 0.0) | {
        "sources": [
            source_data(number - 1, "Track", path.turns, soundtrack.duration)
            for number, path in paths.items()
        ],
        "sectors": [],
        "time": time_data(history, courses, frequencies, soundtrack.listening.takes()),
        "map": _map(problem, paths, views, window),
    }
    return Page(
        title,
        _summary(problem, paths, soundtrack.duration),
        *_table(problem, paths),
        problem.warnings,
        settings,
        notes=notes,
        doubts=narrative.calibration_doubt(problem.calibrated, problem.medium)
        + DOUBTS * bool(paths),
        viewer=data,
    )


def _spectra(
    history: History, used: np.ndarray, paths: Mapping[int, Path]
) -> tuple[np.ndarray, np.ndarray]:
    """The audio's spectra at the tracks' levels: `(tracks, used)` and `(tracks, cells, bands)`."""
    bands = history.band_of(history.frequencies[used])
    spectra = np.zeros((len(paths), len(bands)))
    courses = np.zeros((len(paths), *history.parts.shape[1:]))
    for row, (number, path) in enumerate(paths.items()):
        mean = history.spectra[number - 1] + np.finfo(np.float32).tiny
        in_band = np.bincount(bands, mean[used], len(history.starts))
        kept = in_band / np.add.reduceat(mean, history.starts)
        shape = history.parts[number - 1] * kept + FALLBACK * in_band
        courses[row] = (
            shape * (history.coverage(path.spans, path.powers) / shape.sum(axis=1))[:, None]
        )
        averages = np.average(courses[row], 0, np.diff(history.edges))
        spectra[row] = averages[bands] * mean[used] / in_band[bands]
    return spectra, courses


def _map(
    problem: Problem, paths: Mapping[int, Path], views: Sequence[View], window: float
) -> Record:
    step = thinning(paths)
    drawn = [path.thinned(step) for path in paths.values()]
    return {
        "region": box_data(views[0].region),
        "views": [view_data(view, middles(view, paths)) for view in views],
        "coordinates": [point for path in drawn for point in path.coordinates.round(4).tolist()],
        "owners": [row for row, path in enumerate(drawn) for _ in path.times],
        "shares": packed(np.concatenate([[], *(path.powers for path in drawn)])),
        "times": [time for path in drawn for time in path.times.round(6).tolist()],
        "spans": [span for path in drawn for span in path.spans.round(6).tolist()],
        "gap": GAP * step * window,
    }


def _summary(problem: Problem, paths: Mapping[int, Path], duration: float) -> str:
    count, verb = narrative.counted(len(paths), "track"), "were" if len(paths) > 1 else "was"
    lines = [f"{count} {verb} found in {narrative.lasting(duration)}."]
    if len(paths) > 1:
        energies = {number: path.energies.sum() for number, path in paths.items()}
        loudest = max(energies, key=energies.__getitem__)
        share = narrative.percent(energies[loudest] / sum(energies.values()))
        lines.append(f"Track {loudest} makes the most of their sound: {share}.")
    lines += [_course(problem, n, path) for n, path in list(paths.items())[: narrative.NAMED]]
    where = narrative.level_place(problem.steering.far_field)
    state = "calibrated" if problem.calibrated else "uncalibrated"
    return " ".join([*lines, f"Levels are in {problem.medium.unit} {where}, {state}."])


def _course(problem: Problem, number: int, path: Path) -> str:
    region = problem.region
    if (seat := path.seat(problem)) is not None:
        return f"Track {number} stays near {narrative.place_text(region, seat)}."
    first, last = (narrative.place_text(region, place) for place in path.coordinates[[0, -1]])
    return f"Track {number} goes from {first} to {last}."


def _table(problem: Problem, paths: Mapping[int, Path]) -> tuple[list[str], list[list[str]]]:
    rows = [
        [
            str(number),
            *(f"{time:.1f}" for time in path.times[[0, -1]]),
            *map(problem.region.label, path.coordinates[[0, -1]]),
            f"{path.level_db(problem.medium):.1f}",
        ]
        for number, path in paths.items()
    ]
    return ["track", "from (s)", "to (s)", "starts at", "ends at", "dB"], rows
