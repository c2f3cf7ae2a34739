"""A scene's report: a map for each band, the sources, and their spectra."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

import matplotlib.image
import numpy as np

from sonosift.acoustics.levels import decibels
from sonosift.field.mapping.maps import SoundMap, source_coordinates, source_levels, source_outlines
from sonosift.field.model import SoundField
from sonosift.report.excerpts import Clip
from sonosift.report.figures import LEVEL_COLOURS, png_bytes
from sonosift.report.map_figure import plot_map
from sonosift.report.page import Page
from sonosift.report.raster import RANGE_DB, View, spots, views
from sonosift.report.summary import calibration_note, hertz_range, source_activity, source_table
from sonosift.report.timeline import timeline

SIDE = 360.0  # of a drawing, in its own units
CHART = np.array([640.0, 220.0])
CHART_RANGE_DB = 60.0


def scene_page(
    scene: SoundField,
    sound: SoundMap | None,
    name: str,
    settings: Mapping[str, Any],
    clips: Sequence[Clip],
) -> Page:
    """The report on the recording called `name`."""
    drawing = _drawing(scene, sound) if sound else None
    chart = _chart(scene) if scene.sources else None
    table = source_table(scene)
    return Page(
        name,
        _summary(scene),
        *table,
        scene.warnings,
        settings,
        clips,
        {},
        drawing,
        chart,
        notes=scene.notes,
        timeline=scene.recording and timeline(source_activity(scene), scene.recording.duration),
    )


def notebook_html(scene: SoundField, sound: SoundMap | None) -> str:
    """See `Scene._repr_html_`."""
    pictures = {"Map": png_bytes(plot_map(scene, sound, None))} if sound else {}
    page = Page(
        "",
        _summary(scene),
        *source_table(scene),
        scene.warnings,
        {},
        (),
        pictures,
        notes=scene.notes,
    )
    return page.html("notebook.html")


def _summary(scene: SoundField) -> str:
    return (
        f"{len(scene.sources)} source(s), heard by {len(scene.mics)} microphones at "
        f"{hertz_range(scene.frequencies)}. {calibration_note(scene)}"
    )


def _drawing(scene: SoundField, sound: SoundMap) -> dict[str, Any]:
    shown = views(scene.region, scene.mics)
    thirds = sound.levels.bands()
    choices = {"All frequencies": np.ones(len(scene.frequencies))}
    for centre, weights, partial in zip(
        thirds.centres, thirds.weights, thirds.partial, strict=True
    ):
        choices[f"{centre:g} Hz{' (partly covered)' * int(partial)}"] = weights
    bands = []
    for label, weights in choices.items():
        images = [decibels(spots(sound, weights, view), scene.medium) for view in shown]
        top = max(max(image.max() for image in images), -200)
        pictures = [_picture(image, top) for image in images]
        bands.append({"label": label, "top": top, "floor": top - RANGE_DB, "pictures": pictures})
    scale = _picture(np.linspace(-RANGE_DB, 0, 64)[None], 0)
    return {"bands": bands, "views": [_view(scene, view) for view in shown], "scale": scale}


def _picture(levels: np.ndarray, top: float) -> bytes:
    file, floor = BytesIO(), top - RANGE_DB
    matplotlib.image.imsave(file, levels.clip(floor), floor, top, LEVEL_COLOURS, "png", "lower")
    return file.getvalue()


def _view(scene: SoundField, view: View) -> dict[str, Any]:
    from matplotlib.ticker import MaxNLocator

    zoom = SIDE / (view.high - view.low).max()

    def drawn(points: np.ndarray) -> list:
        return ((points - [view.low[0], view.high[1]]) * [zoom, -zoom]).round(1).tolist()

    mics = scene.mics[:, view.axes] if not scene.propagation.far_field else np.empty((0, 2))
    ticks, centres = [], source_coordinates(scene)
    for axis, (low, high) in enumerate(zip(view.low, view.high, strict=True)):
        values = MaxNLocator(max(int((high - low) * zoom / 50), 2)).tick_values(low, high)
        ticks.append(
            [(f"{v:z.4g}", drawn(np.full(2, v))[axis]) for v in values if low <= v <= high]
        )
    return {
        "size": ((view.high - view.low) * zoom).round(1).tolist(),
        "labels": view.labels,
        "ticks": ticks,
        "mics": drawn(mics[np.all((mics >= view.low) & (mics <= view.high), axis=1)]),
        "sources": drawn(centres[:, view.axes]),
        "outlines": {
            index: drawn((outline - centres[index])[:, view.axes] + [view.low[0], view.high[1]])
            for index, outline in source_outlines(scene).items()
        },
    }


def _chart(scene: SoundField) -> dict[str, Any]:
    levels = source_levels(scene)
    centres, values = levels.bands().centres, levels.band_db()
    top = 10 * np.ceil(max(values.max(), -200) / 10)
    across = CHART[0] * (np.arange(len(centres)) + 0.5) / len(centres)
    down = CHART[1] * ((top - values) / CHART_RANGE_DB).clip(0, 1)
    labels = [f"{c / 1000:g}k" if c >= 1000 else f"{c:g}" for c in centres]
    return {
        "size": CHART.tolist(),
        "lines": [np.column_stack([across, row]).round(1).tolist() for row in down],
        "columns": list(zip(labels, across.round(1), strict=True))[:: 1 + 2 * (len(labels) > 10)],
        "levels": [(f"{top - CHART_RANGE_DB * n / 3:.0f}", CHART[1] * n / 3) for n in range(4)],
    }
