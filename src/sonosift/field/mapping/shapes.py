"""The geometry of a cloud: which of its points hang together, and the line or patch they make."""

import numpy as np
import scipy

from sonosift.acoustics.region import mesh
from sonosift.acoustics.steering import Steering
from sonosift.field.mapping.beamforming import BEAM
from sonosift.field.source import Extent

DENSE = 0.2  # of a part's usual density: fainter sound around it is not of it
GAP = 2.5  # times the usual spacing of the points: random ones leave narrower gaps
THINNEST = 1.5  # beams: an exact line's points scatter as widely
SLENDER = (0.2, 0.4)  # of the length: narrower is a line and wider a patch, whatever the beam
STRAY = 3.0  # times the median distance from a line: further points are noise
ON_LINE = 0.75  # of the power: with less, as of a cross, the rest is no noise
LATTICE_STEP = 0.4  # beams: so close, points sound like a continuum
FEWEST_STEPS = (48, 20)  # along a line and a patch, so that a sector may end anywhere on it
BLUR = 0.6  # of the spacing of a cloud's points: the least that leaves no ripple
MOST_POINTS = 900  # of a lattice, which is stored
LEAST_SHARE = 0.02  # of the highest: a lattice's fainter points are left out


def gaps_in_beams(
    steering: Steering, first: np.ndarray, second: np.ndarray, frequency: float
) -> np.ndarray:
    """`(n, m)`, between the positions `first` `(n, 3)` and `second` `(m, 3)`."""
    gaps = [steering.phase_gaps(np.tile(p, (len(second), 1)), second, frequency) for p in first]
    return np.reshape(gaps, (len(first), len(second))) / BEAM


def parts(gaps: np.ndarray, powers: np.ndarray) -> list[np.ndarray]:
    """The indices of each connected part of a cloud with `gaps` `(n, n)` in beams; dense first."""
    left, found = np.arange(len(powers)), []
    while len(left):
        among = gaps[np.ix_(left, left)]
        density = np.exp(-2 * among**2) @ powers[left]
        is_core = density >= DENSE * _quantile(density, powers[left], 0.75)
        core, labels = np.flatnonzero(is_core), np.ones(1, int)
        if len(core) > 1:
            pairs = among[np.ix_(core, core)][np.triu_indices(len(core), 1)]
            tree = scipy.cluster.hierarchy.linkage(pairs)
            widest = max(GAP * np.quantile(tree[:, 2], 0.6), 1.25)
            labels = scipy.cluster.hierarchy.fcluster(tree, widest, "distance")
        densest = core[labels == labels[density[core].argmax()]]
        is_member = among[densest].min(axis=0) < 0.5
        found.append(left[is_member])
        left = left[~is_member]
    return found


def flattened(
    steering: Steering, positions: np.ndarray, powers: np.ndarray, frequency: float
) -> tuple[np.ndarray, np.ndarray]:
    """These points moved along their rays onto one plane, unless the array can tell.

    An array hardly hears range, so a cloud strays far in it. On a plane, `1 / range` is linear in
    the direction, as the wavefront's curvature is.
    """
    if steering.far_field:
        return positions, powers
    rays = positions - steering.layout.centre
    ranges = np.linalg.norm(rays, axis=1).clip(1e-9 * steering.layout.aperture)
    directions, roots = rays / ranges[:, None], np.sqrt(powers) / ranges
    normal = np.linalg.lstsq(directions * roots[:, None], roots / ranges)[0]
    stretch = 1 / (directions @ normal * ranges).clip(0.1)
    flat = steering.layout.centre + rays * stretch[:, None]
    moves = steering.phase_gaps(positions, flat, frequency) / BEAM
    if np.average(moves, weights=roots**2) > THINNEST / 2:
        return positions, powers
    return flat, powers * stretch**2


def extent_of(
    steering: Steering, positions: np.ndarray, powers: np.ndarray, frequency: float, even: bool
) -> tuple[np.ndarray, Extent]:
    """The centre of these points, and their power spread over the gaps between them.

    If `even`, it is spread alike over the whole line or rectangle.
    """
    shares = powers / powers.sum()
    is_on_line, length, width = _along_line(steering, positions, shares, frequency)
    is_line = (
        width < np.clip(THINNEST, *np.multiply(SLENDER, length)) and shares @ is_on_line > ON_LINE
    )
    if is_line:
        positions, shares = positions[is_on_line], shares[is_on_line] / shares[is_on_line].sum()
    centre, axes, _ = _principal_axes(steering, positions, shares, frequency)
    offsets, axes = positions - centre, axes[: 1 if is_line else 2]
    if not is_line:
        axes = _squared_up(offsets, shares, axes)
    axes *= np.sign(axes[range(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    sides = np.sqrt(12 * shares @ (offsets @ axes.T) ** 2)[:, None] * axes
    order = np.argsort(-np.linalg.norm(sides, axis=1))
    sides, axes = sides[order], axes[order]
    beams = _in_beams(steering, centre, sides, frequency)

    beam = np.linalg.norm(sides, axis=1) / beams.clip(1e-9)
    local = offsets @ axes.T / beam.clip(1e-300)
    spacing = (np.prod(beams) * np.sum(shares**2)) ** (1 / len(sides))
    local *= not even
    low = np.minimum(local.min(axis=0), -beams / 2)
    high = np.maximum(local.max(axis=0), beams / 2)
    step = min(LATTICE_STEP, (high - low).max() / FEWEST_STEPS[len(sides) - 1])
    step = max(step, (np.prod(high - low) / MOST_POINTS) ** (1 / len(sides)))
    counts = np.ceil((high - low) / step).astype(int).clip(1)
    lattice = low + (mesh([np.arange(n) for n in counts]) + 0.5) * (high - low) / counts
    squares = scipy.spatial.distance.cdist(lattice, local, "sqeuclidean")
    blur = np.inf if even else max(BLUR * spacing, step)
    spread = scipy.special.softmax(-squares / (2 * blur**2), axis=0) @ shares
    is_used = spread > LEAST_SHARE * spread.max()
    places = on_sphere(steering, centre + (lattice[is_used] * beam) @ axes)
    extent = Extent(sides, places, spread[is_used] / spread[is_used].sum())
    return on_sphere(steering, centre), extent


def _along_line(
    steering: Steering, positions: np.ndarray, shares: np.ndarray, frequency: float
) -> tuple[np.ndarray, float, float]:
    """Which points are near their best line, and their length and width in beams."""
    is_near = np.ones(len(shares), bool)
    for _ in range(3):
        kept = shares * is_near / (shares @ is_near)
        centre, axes, beams = _principal_axes(steering, positions, kept, frequency)
        feet = on_sphere(steering, centre + np.outer((positions - centre) @ axes[0], axes[0]))
        distances = steering.phase_gaps(positions, feet, frequency) / BEAM
        median = _quantile(distances, shares, 0.5)
        is_near = distances <= max(STRAY * median, 0.5)
    return is_near, beams[0], 4 * median  # half of an even strip is within a quarter of its width


def _principal_axes(
    steering: Steering, positions: np.ndarray, shares: np.ndarray, frequency: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centre, the unit axes `(3, 3)`, and the size in beams along each, largest first."""
    centre = shares @ positions
    variances, axes = np.linalg.eigh(((positions - centre).T * shares) @ (positions - centre))
    beams = _in_beams(steering, centre, (np.sqrt(12 * variances.clip(0)) * axes).T, frequency)
    order = np.argsort(-beams)
    return centre, axes.T[order], beams[order]


def _squared_up(offsets: np.ndarray, shares: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """`axes` `(2, 3)` turned to a rectangle's sides, which a square's variances leave open."""
    turns = np.exp(1j * np.radians(np.arange(90)))
    turned = np.outer(offsets @ axes.T @ [1, 1j], turns.conj())
    best = turns[np.argmin((shares @ turned.real**4) * (shares @ turned.imag**4))]
    return np.array([[best.real, best.imag], [-best.imag, best.real]]) @ axes


def _in_beams(
    steering: Steering, centre: np.ndarray, sides: np.ndarray, frequency: float
) -> np.ndarray:
    ends = (on_sphere(steering, centre + sign * sides / 2) for sign in (-1, 1))
    return steering.phase_gaps(next(ends), next(ends), frequency) / BEAM


def _quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def on_sphere(steering: Steering, places: np.ndarray) -> np.ndarray:
    """`places` `(..., 3)` as unit vectors, if they are directions."""
    if not steering.far_field:
        return places
    return places / np.linalg.norm(places, axis=-1, keepdims=True).clip(1e-12)
