"""The pieces of what a viewer's script reads, which scenes and tracks have in common."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from sonosift.acoustics.levels import Levels, a_weighting
from sonosift.acoustics.region import Directions, Region
from sonosift.dsp.activity import bridged
from sonosift.report.bands import CLEAR_SHARE
from sonosift.report.figures import map_palette, source_colour
from sonosift.report.history import History
from sonosift.report.listening import Playable
from sonosift.report.narrative import hertz, level_place
from sonosift.report.packing import data_address, packed
from sonosift.report.photo import jpeg_bytes
from sonosift.report.raster import BEAM_RANGE_DB, LABEL_REACH, SPOT, dynamic_range, label_bearings
from sonosift.report.views import Camera, View

Record = dict[str, Any]

SPECTROGRAM_ROWS = 160
MOST_GAINS = 1_000_000  # sources times cells times bands; beyond, bands are joined
FINEST_PAUSE = 1 / 2000  # of the recording: a shorter one would not show
LOGARITHMIC = 8.0  # the ratio of the highest to the lowest frequency from which charts are


def level_data(
    levels: Levels, count: int, heard: np.ndarray, calibrated: bool, limit: float
) -> Record:
    """`levels` has a row for each part, of which `count` are sources; `heard` is at the array."""
    frequencies, medium = levels.frequencies, levels.medium
    return {
        "frequencies": frequencies.tolist(),
        "width": levels.width,
        "logarithmic": _is_logarithmic(frequencies),
        "spectra": packed(levels.spectra),
        "heard": packed(heard),
        "weighting": packed(a_weighting(frequencies)) if medium.has_a_weighting else None,
        "reference": medium.reference**2,
        "powerOverLevel": None if levels.far_field else medium.power_over_level_db,
        "unit": medium.unit,
        "where": level_place(levels.far_field),
        "calibrated": calibrated,
        "unplacedBelow": limit,
        "thirds": _bands(levels, 3),
        "octaves": _bands(levels, 1),
        "style": {
            "palette": np.rint(255 * map_palette()).astype(int).ravel().tolist(),
            "spot": SPOT,
            "labelReach": LABEL_REACH,
            "range": dynamic_range(levels.spectra[:count].sum(axis=1)),
            "beamRange": BEAM_RANGE_DB,
            "clearShare": CLEAR_SHARE,
        },
    }


def source_data(index: int, noun: str, activity: np.ndarray | None, duration: float) -> Record:
    record: Record = {"number": index + 1, "name": f"{noun} {index + 1}"}
    if activity is not None and duration:
        record["turns"] = bridged(activity, FINEST_PAUSE * duration).round(4).tolist()
        record["sounding"] = float(np.diff(activity).sum() / duration)
    return record | {"colour": source_colour(index)}


def box_data(box: Region | Directions) -> Record:
    is_far = isinstance(box, Directions)
    return {"names": box.names, "low": box.low.tolist(), "high": box.high.tolist(), "far": is_far}


def view_data(view: View, places: np.ndarray) -> Record:
    record = view.record() | {"bearings": label_bearings(view, places)}
    if isinstance(view, Camera):
        record["photo"] = data_address("image/jpeg", jpeg_bytes(view.pixels))
    return record


def time_data(
    history: History, courses: np.ndarray, frequencies: np.ndarray, takes: Sequence[Playable]
) -> Record:
    """`courses` `(sources, cells, bands)` tell how each source's power changes, on any scale.

    The script gets them, and then the mixture's, as factors on the mean over all time.
    """
    courses = np.concatenate([courses, [np.add.reduceat(history.mixture, history.starts, axis=1)]])
    joined = -(-courses.size // MOST_GAINS)
    courses = np.add.reduceat(courses, np.arange(0, courses.shape[2], joined), axis=2)
    means = np.average(courses, 1, np.diff(history.edges), keepdims=True)
    gains = np.divide(courses, means, out=np.ones(courses.shape), where=means > 0)
    return {
        "edges": history.edges.tolist(),
        "gains": packed(gains),
        "bands": gains.shape[2],
        "bandOfBin": (history.band_of(frequencies) // joined).tolist(),
        "spectrogram": _spectrogram(history, frequencies),
        "takes": [asdict(take) for take in takes],
    }


def _is_logarithmic(frequencies: np.ndarray) -> bool:
    return bool(frequencies[-1] > LOGARITHMIC * frequencies[0])


def _bands(levels: Levels, fraction: int) -> list[Record]:
    bands = levels.bands(fraction)
    return [
        {"name": hertz(centre), "edges": edges.tolist(), "partial": bool(partial)}
        for centre, edges, partial in zip(bands.centres, bands.edges, bands.partial, strict=True)
    ]


def _spectrogram(history: History, frequencies: np.ndarray) -> Record:
    """Rows that lie evenly on the charts' frequency axis, each the mean of its bins."""
    spaced = np.geomspace if _is_logarithmic(frequencies) else np.linspace
    edges = spaced(frequencies[0], frequencies[-1], SPECTROGRAM_ROWS + 1) / history.frequencies[1]
    bins = np.rint(edges).astype(int).clip(max=len(history.frequencies) - 1)
    sums = np.add.reduceat(history.mixture, bins, axis=1)[:, :-1]
    return {"rows": SPECTROGRAM_ROWS, "power": packed(sums / np.diff(bins).clip(1))}
