"""A scene's report."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sonosift.acoustics.region import Directions, Region
from sonosift.field.mapping.maps import source_levels
from sonosift.field.scene import Scene
from sonosift.report import narrative
from sonosift.report.bands import clear_bins, heard_spectrum
from sonosift.report.beams import steer
from sonosift.report.chart import Chart, chart_of
from sonosift.report.history import History, sampled_history
from sonosift.report.packing import packed, packed_flags
from sonosift.report.page import Page
from sonosift.report.photo import Photo
from sonosift.report.raster import PIXELS, spread_widths
from sonosift.report.soundtrack import Soundtrack
from sonosift.report.summary import source_table
from sonosift.report.viewer_data import (
    Record,
    box_data,
    level_data,
    source_data,
    time_data,
    view_data,
)
from sonosift.report.views import View
from sonosift.text import encodable


def scene_page(
    scene: Scene,
    title: str,
    settings: Mapping[str, Any],
    soundtrack: Soundtrack | None,
    sectors: Mapping[str, Region | Directions],
    photo: Photo | None,
) -> Page:
    """The viewer. It plays audio, and follows each source's level, if there is a `soundtrack`."""
    chart = chart_of(scene, scene.map() if scene.has_positions else None, photo)
    levels = replace(source_levels(scene), spectra=chart.parts.spectra)
    limit = narrative.unplaced_below(scene)
    data = level_data(
        levels, len(scene.sources), heard_spectrum(scene), scene.calibrated, limit
    ) | {
        "sources": [_source(scene, chart, index) for index in range(len(scene.sources))],
        "clear": packed_flags(clear_bins(scene)),
        "sectors": [{"name": encodable(name)} | box_data(box) for name, box in sectors.items()],
        "time": _time(scene, soundtrack),
        "map": _map(scene, chart, photo is not None) if chart.views else None,
    }
    if chart.orbits:
        orders, spectra = scene.orders()
        data["orders"] = {"steps": orders.tolist(), "spectra": packed(spectra)}
    summed = {name: scene.map().sector(box) for name, box in sectors.items()}
    return Page(
        title,
        " ".join(narrative.findings(scene, chart.parts.spectra.sum(), summed)),
        *source_table(scene),
        scene.warnings,
        settings,
        notes=scene.notes,
        doubts=narrative.doubts(scene),
        viewer=data,
    )


def _source(scene: Scene, chart: Chart, index: int) -> Record:
    source, duration = scene.sources[index], scene.recording.duration if scene.recording else 0
    record = source_data(index, "Source", source.activity, duration)
    if chart.views:
        record["place"] = chart.places[index].tolist()
        record["where"] = narrative.place_text(scene.region, chart.places[index])
    if index in chart.orbits:
        record["orbit"] = chart.orbits[index].round(5).tolist()
    if index in chart.outlines:
        record["outline"] = chart.outlines[index].tolist()
        record["where"] = f"{source.shape} at {record['where']}"
    return record


def _map(scene: Scene, chart: Chart, has_photo: bool) -> Record:
    parts = chart.parts
    views = [
        view_data(view, chart.places)
        | {"widths": spread_widths(view, parts.coordinates, chart.groups)}
        for view in chart.views
    ]
    if not scene.by_delays:
        for record, view in zip(views, chart.views[: 1 + has_photo], strict=False):
            record["beams"] = _beams(scene, view)
    return {
        "region": box_data(scene.region),
        "views": views,
        "coordinates": parts.coordinates.tolist(),
        "owners": parts.owners.tolist(),
        "shares": packed(parts.shares),
        "moves": scene.motion is not None,
    }


def _beams(scene: Scene, view: View) -> Record:
    beams = steer(scene, view, PIXELS)
    return {
        "sharpFrom": beams.sharp_from,
        "shape": beams.inside.shape,
        "inside": packed_flags(beams.inside),
        "bands": [
            {
                "bins": [int(band.bins[0]), int(band.bins[-1]) + 1],
                "shape": band.shares.shape,
                "shares": packed(band.shares),
            }
            for band in beams.bands
        ],
    }


def _time(scene: Scene, soundtrack: Soundtrack | None) -> Record | None:
    if scene.recording is None:
        return None
    if soundtrack:
        history = soundtrack.historian.history(scene.recording.duration)
        return time_data(history, history.parts, scene.frequencies, soundtrack.listening.takes())
    history = sampled_history(scene.recording)
    return time_data(history, _even_courses(scene, history), scene.frequencies, ()) | {"even": True}


def _even_courses(scene: Scene, history: History) -> np.ndarray:
    """Without their audio, sources are taken to be steady while they sound."""
    courses = np.ones((len(scene.sources), len(history.edges) - 1, len(history.starts)))
    for course, source in zip(courses, scene.sources, strict=True):
        if source.activity is not None and len(source.activity):
            course *= history.coverage(source.activity, np.ones(len(source.activity)))[:, None]
    return courses
