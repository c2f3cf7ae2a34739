"""A sound map as an image: each point is a spot whose peak is its level, and so is a line."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import scipy

from sonosift.acoustics.region import Directions, Region
from sonosift.field.mapping.maps import SoundMap

PIXELS = 160
SPOT = 0.012  # of the region's longest side: a spot's standard deviation
SMOOTH = 0.6  # of a lattice's spacing: spots as wide show no ripple
RANGE_DB = 30.0
MIC_REACH = 1.0  # of the region's longest side: microphones further off are left out of view


@dataclass(frozen=True, eq=False)
class View:
    """Two of the region's `axes`, shown from `low` `(2,)` to `high`."""

    axes: list[int]
    labels: list[str]
    low: np.ndarray
    high: np.ndarray


def views(region: Region | Directions, mics: np.ndarray) -> list[View]:
    """One view of a line or plane, and three of a box; wide enough for nearby microphones."""
    low, high, far = region.low, region.high, isinstance(region, Directions)
    size = (high - low).max() or 1.0
    if not far:
        near = mics[region.contains(mics, MIC_REACH * size)]
        both = np.vstack([near, low, high])
        low, high = both.min(axis=0), both.max(axis=0)
    margin = 0 if far else 0.04 * (high - low).max(initial=size)
    margin = np.maximum(margin, (0.3 * size - (high - low)) / 2)
    ranked = np.lexsort((low - high, ~region.free))
    pairs = combinations(sorted(ranked[: max(region.free.sum(), 2)].tolist()), 2)
    labels = [f"{name} ({'°' if far else 'm'})" for name in region.names]
    return [
        View(axes, [labels[n] for n in axes], (low - margin)[axes], (high + margin)[axes])
        for axes in map(list, pairs)
    ]


def band_weights(frequencies: np.ndarray, band: tuple[float, float] | None) -> np.ndarray:
    low, high = band or (0, np.inf)
    return ((frequencies >= low) & (frequencies <= high)).astype(float)


def spots(sound: SoundMap, weights: np.ndarray, view: View) -> np.ndarray:
    """Pa² `(rows, columns)` for bin `weights`, summed along the hidden axis; rows run upwards."""
    powers, narrowest = sound.levels.spectra @ weights, SPOT * (view.high - view.low).max()
    places, is_spot = sound.coordinates[:, view.axes], sound.owners < 0
    image = _blurred(places[is_spot], powers[is_spot], narrowest, view)
    for owner in np.unique(sound.owners[~is_spot]):
        own = sound.owners == owner
        spacing = np.median(scipy.spatial.KDTree(places[own]).query(places[own], 2)[0][:, 1])
        shape = _blurred(places[own], powers[own], max(narrowest / 2, SMOOTH * spacing), view)
        image += shape * (powers[own].sum() / (shape.max() or 1))
    return image


def _blurred(places: np.ndarray, powers: np.ndarray, width: float, view: View) -> np.ndarray:
    columns, rows = (
        np.exp(-0.5 * ((np.linspace(low, high, PIXELS)[:, None] - values) / width) ** 2)
        for low, high, values in zip(view.low, view.high, places.T, strict=True)
    )
    return (rows * powers) @ columns.T
