"""A sound map as an image: each point is a spot whose peak is its level, and so is a line.

`viewer/heat.js` does the same in the browser.
"""

import numpy as np
import scipy

from sonosift.report.views import View

PIXELS = 320  # along the longer side
SPOT = 0.014  # of the longer side: a spot's standard deviation
SMOOTH = 0.6  # of a lattice's spacing: spots as wide show no ripple
RANGES_DB, HEADROOM_DB = (20, 50), 10  # of the colours; and how far they reach under a source
BEAM_RANGE_DB = 10.0  # below it, delay-and-sum shows only its side lobes
LABEL_REACH = 0.045  # of the longer side, from a source to its number
BEARINGS = np.radians([45, 135, -45, -135, 90, 0, 180, -90])  # of a number, the best first


def spots(
    view: View, coordinates: np.ndarray, powers: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """Pa² `(rows, columns)`, summed along the hidden axis; rows run upwards.

    The points of one line or patch have its number in `groups`, and the others -1.
    """
    places = _on_paper(view, coordinates)
    is_seen = np.isfinite(places).all(axis=1)
    places, powers, groups = places[is_seen], powers[is_seen], groups[is_seen]
    image = _blurred(places[groups < 0], powers[groups < 0], SPOT, view)
    for group in np.unique(groups[groups >= 0]):
        own = groups == group
        shape = _blurred(places[own], powers[own], spread_width(places[own]), view)
        image += shape * (powers[own].sum() / (shape.max() or 1))
    return image


def dynamic_range(powers: np.ndarray) -> int:
    """The decibels of colour that show sources of all these `powers`, within reason."""
    heard = powers[powers > 0]
    spread = 10 * np.log10(heard.max() / heard.min()) if len(heard) else 0
    return int(np.clip(5 * round((spread + HEADROOM_DB) / 5), *RANGES_DB))


def spread_width(places: np.ndarray) -> float:
    """That of the spots of a line or patch, for its `places` `(n, 2)` in longer sides."""
    if len(places) < 2:
        return SPOT
    spacing = np.median(scipy.spatial.KDTree(places).query(places, 2)[0][:, 1])
    return float(max(0.6 * SPOT, SMOOTH * spacing))


def spread_widths(view: View, coordinates: np.ndarray, groups: np.ndarray) -> dict[int, float]:
    """`spread_width` of each of `groups`."""
    places = _on_paper(view, coordinates)
    is_seen = np.isfinite(places).all(axis=1)
    return {
        group: spread_width(places[is_seen & (groups == group)])
        for group in np.unique(groups[groups >= 0]).tolist()
    }


def label_bearings(view: View, coordinates: np.ndarray) -> list[float]:
    """Radians from each place to its number, which keeps clear of the others and of the edges."""
    places, bearings = np.nan_to_num(_on_paper(view, coordinates), nan=-9.0), []
    taken, corner = list(places), view.size / view.size.max()
    for place in places:
        offered = place + LABEL_REACH * np.column_stack([np.cos(BEARINGS), np.sin(BEARINGS)])
        gaps = np.linalg.norm(offered[:, None] - np.array(taken), axis=2).min(axis=1)
        edges = 2 * np.minimum(offered, corner - offered).min(axis=1)
        best = np.minimum(gaps, edges).clip(max=0.95 * LABEL_REACH).argmax()
        taken.append(offered[best])
        bearings.append(float(BEARINGS[best]))
    return bearings


def _on_paper(view: View, coordinates: np.ndarray) -> np.ndarray:
    return view.fractions(coordinates) * view.size / view.size.max()


def _blurred(places: np.ndarray, powers: np.ndarray, width: float, view: View) -> np.ndarray:
    sides, counts = view.size / view.size.max(), view.shape(PIXELS)[::-1]
    columns, rows = (
        np.exp(-0.5 * (((np.linspace(0, side, count)[:, None] - values) / width) ** 2).clip(0, 200))
        for side, count, values in zip(sides, counts, places.T, strict=True)
    )
    return (rows * powers) @ columns.T
