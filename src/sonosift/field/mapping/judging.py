"""Which parts of a cloud are lines, patches or points, and which are none of these."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import scipy

from sonosift.acoustics.steering import Steering
from sonosift.dsp.covariance import adjoint, unit_trace
from sonosift.field.mapping.beamforming import off_diagonal
from sonosift.field.mapping.cloud import SPECTRUM_PRIOR, Cloud
from sonosift.field.mapping.matching import (
    TINY,
    correlations,
    covariance,
    frobenius,
    gram,
    nonnegative,
)
from sonosift.field.mapping.pooling import Pools
from sonosift.field.mapping.shapes import extent_of, flattened, gaps_in_beams, on_sphere, parts
from sonosift.field.mapping.spread_spectra import Shape
from sonosift.field.source import Extent

COMPONENTS = 3.3  # independent ones in the upper bins: three close points never reach it
FEW_COMPONENTS = 2.2  # enough where they outnumber the search's points and are spread evenly
SINGLE = 1.8  # the same for a point, which the cloud draws as a small knot
ALIKE = 0.9  # cosine with the cloud's spectrum, below which a part is drawn again by itself
FILLED = 0.45  # of a part's fit, which its smoothed shape keeps; separate points keep less
EVEN = 0.97  # the same for a part of few components
COHERENT = 0.4  # misfit: a blurred point, echoes and reverberation are coherent, and leave more
FAINTEST = 0.02  # of the cloud's power: a smaller part may be the model's own error
DETECTION = 8.0  # standard deviations, which a few places chosen from noise do not reach
BLURRED = 1.25  # beams: so far out, the cloud draws the model's errors around a denser part
HALO = 0.3  # of the loudest part: what is fainter and touches one is such errors too
FAINT = 10.0  # times what chance gives a part's points: above, the data tell how even it is
OVERFIT, SPARE = 7.0, 20.0  # variances that each point gains by chance, and that all of them may
MOST_PARTS = 12  # that are tried in pairs

Grow = Callable[[Pools, np.ndarray, np.ndarray], Cloud]  # from seeds and a first spectrum


@dataclass(frozen=True, eq=False)
class Part:
    """A point if it has no `extent`. It was judged by the beam at `frequency`.

    `shape` is what fits best: the extent's lattice, with the cloud's own points if need be.
    """

    centre: np.ndarray
    extent: Extent | None
    shape: Shape
    frequency: float


def judge_parts(
    steering: Steering,
    pools: Pools,
    cloud: Cloud,
    located: np.ndarray,
    bridges: np.ndarray,
    grow: Grow,
) -> list[Part]:
    """The sources in `cloud`, which `grow` fitted to `pools`.

    The search `located` `(n, 3)` points in it. Others, the `bridges`, were taken out, and leave a
    hole if they lie on a line.
    """
    fit = _Fit(steering, pools, cloud)
    groups, gaps = _groups(fit, bridges)
    if not groups:
        return []
    spectra, residual = fit.own_spectra(groups)
    found, is_free, loudest = [], np.ones(len(gaps), bool), 0.0
    for group, spectrum in zip(groups, spectra, strict=True):
        members = group[is_free[group]]
        is_halo = len(members) < len(group) and fit.heard[members].sum() < HALO * loudest
        if not len(members):
            part = None
        elif is_halo or 1 - scipy.spatial.distance.cosine(spectrum, cloud.spectrum) > ALIKE:
            part = _judged(fit, members, spectrum, residual, located)
        else:
            csm = residual + fit.of_points(group, spectrum) + pools.csm - off_diagonal(pools.csm)
            alone = replace(pools, csm=csm)
            again = _Fit(steering, alone, grow(alone, cloud.positions[members], spectrum))
            part = _densest(again, located, bridges)
        if part and not (part.extent and is_halo):
            found.append(part)
        is_free &= gaps[group].min(axis=0) > BLURRED
        loudest = max(loudest, fit.heard[group].sum())
    return found


class _Fit:
    """The cross-spectra of parts of a cloud, given by the indices of their `members`."""

    def __init__(self, steering: Steering, pools: Pools, cloud: Cloud) -> None:
        self.steering, self.pools, self.cloud = steering, pools, cloud
        self.heard = cloud.powers / steering.ranges(cloud.positions) ** 2
        self.vectors = steering.vectors(cloud.positions, pools.frequencies, np.complex64)

    def of_points(self, members: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
        return covariance(
            self.vectors[..., members], spectrum[:, None, None] * self.cloud.powers[members]
        )

    def of_extent(self, extent: Extent, spectrum: np.ndarray) -> np.ndarray:
        lattice = self.steering.vectors(extent.places, self.pools.frequencies, np.complex64)
        return covariance(lattice, spectrum[:, None, None] / spectrum.max() * extent.shares)

    def extent(self, members: np.ndarray, top: float, even: bool) -> tuple[np.ndarray, Extent]:
        return extent_of(self.steering, *self.flat(members, top), top, even)

    def flat(self, members: np.ndarray, top: float) -> Shape:
        cloud = self.cloud
        positions, powers = flattened(
            self.steering, cloud.positions[members], cloud.powers[members], top
        )
        return positions, powers / powers.sum()

    def best_line(
        self, centre: np.ndarray, line: Extent, spectrum: np.ndarray, csm: np.ndarray
    ) -> tuple[np.ndarray, Extent]:
        """The even stretch along `line` that best fits `csm`: in noise a cloud lacks the ends."""
        count = 2 * len(line.shares)
        step = 2 * line.sides / count
        places = on_sphere(
            self.steering, centre + (np.arange(count) - (count - 1) / 2)[:, None] * step
        )
        vectors = self.steering.vectors(places, self.pools.frequencies, np.complex64)
        spectrum = spectrum / spectrum.max()
        matches = np.cumsum(np.r_[0, spectrum @ correlations(csm, vectors, [])])
        sums = np.pad(np.tensordot(spectrum**2, gram(vectors, []), 1).cumsum(0).cumsum(1), (1, 0))
        first, last = np.triu_indices(count + 1, count // 3)
        norms = sums[last, last] - 2 * sums[first, last] + sums[first, first]
        best = np.argmax((matches[last] - matches[first]) / np.sqrt(norms))
        places = places[first[best] : last[best]]
        line = Extent(len(places) * step, places, np.full(len(places), 1 / len(places)))
        return on_sphere(self.steering, places.mean(axis=0)), line

    def upper_frequency(self, spectrum: np.ndarray) -> tuple[float, np.ndarray]:
        """The mean of the upper half of this sound, where the beam is narrow; and its weights."""
        weights = np.minimum(spectrum, np.quantile(spectrum, 0.9)) + 1e-30
        weights *= np.cumsum(weights) > weights.sum() / 2
        return float(np.average(self.pools.frequencies, weights=weights)), weights

    def own_spectra(self, groups: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """A spectrum for each part `(parts, bins)`, where the data tell it; and the residual."""
        shared, residual = self.cloud.spectrum, self.cloud.residual
        shapes = [self.of_points(members, np.ones(len(shared))) for members in groups]
        none = self.vectors[..., :0]
        prior = SPECTRUM_PRIOR * frobenius(residual, residual) / residual[0].size + 1e-12
        products = gram(none, shapes) + prior[:, None, None] * np.eye(len(groups))
        changes = np.linalg.solve(products, correlations(residual, none, shapes)[..., None])
        changes = np.maximum(changes[..., 0].T, -shared).astype("f4")
        for shape, change in zip(shapes, changes, strict=True):
            residual = residual - change[:, None, None] * shape
        return (shared + changes).clip(1e-30), residual


def _groups(fit: _Fit, bridges: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """The members of each part, densest first, and the gaps in beams between all points."""
    if not len(fit.heard):
        return [], np.empty((0, 0))
    positions, top = fit.cloud.positions, fit.upper_frequency(fit.cloud.spectrum)[0]
    gaps = gaps_in_beams(fit.steering, positions, positions, top)
    bridged = gaps
    for reach in gaps_in_beams(fit.steering, bridges, positions, top):
        bridged = np.minimum(bridged, np.maximum.outer(reach, reach))
    groups = [
        g for g in parts(bridged, fit.heard) if fit.heard[g].sum() > FAINTEST * fit.heard.sum()
    ]
    return _joined(fit, groups[:MOST_PARTS], gaps, top) + groups[MOST_PARTS:], gaps


def _densest(fit: _Fit, located: np.ndarray, bridges: np.ndarray) -> Part | None:
    groups, cloud = _groups(fit, bridges)[0], fit.cloud
    return _judged(fit, groups[0], cloud.spectrum, cloud.residual, located) if groups else None


def _joined(fit: _Fit, groups: list[np.ndarray], gaps: np.ndarray, top: float) -> list[np.ndarray]:
    """`groups`, with those together whose gap may be the noise's work. The nearest go first."""
    pairs = sorted(
        combinations(range(len(groups)), 2),
        key=lambda p: gaps[np.ix_(groups[p[0]], groups[p[1]])].min(),
    )
    for first, second in pairs[: len(groups)]:
        members = np.concatenate([groups[first], groups[second]])
        own = fit.of_points(members, fit.cloud.spectrum)
        even = fit.of_extent(fit.extent(members, top, even=True)[1], fit.cloud.spectrum)
        if _is_as_good(even, own, fit.cloud.residual, len(members)):
            rest = [
                members if n == first else group for n, group in enumerate(groups) if n != second
            ]
            return _joined(fit, rest, gaps, top)
    return groups


def _judged(
    fit: _Fit, members: np.ndarray, spectrum: np.ndarray, residual: np.ndarray, located: np.ndarray
) -> Part | None:
    (top, weights), own = fit.upper_frequency(spectrum), fit.of_points(members, spectrum)
    positions, powers = fit.cloud.positions[members], fit.cloud.powers[members]
    points, upper = (positions, powers / powers.sum()), weights > 0
    vectors = fit.vectors[upper][..., members]
    shape = unit_trace((vectors * points[1].astype("f4")) @ adjoint(vectors))
    components = np.average(1 / frobenius(shape, shape), weights=weights[upper])  # effective rank
    misfit = _misfit(shape, own[upper], residual[upper], fit.pools[upper])
    deviations = np.sqrt(frobenius(own, own).sum() / _variance(own, residual))
    if deviations < DETECTION or misfit > COHERENT or SINGLE < components < FEW_COMPONENTS:
        return None
    if components <= SINGLE:
        centre = on_sphere(fit.steering, np.average(positions, 0, fit.heard[members]))
        return Part(centre, None, points, top)
    is_few = components < COMPONENTS
    is_faint = deviations**2 < FAINT * (OVERFIT * len(members) + SPARE)
    if is_few and is_faint:
        return None
    if (
        is_few
        and np.sum(gaps_in_beams(fit.steering, located, positions, top).min(axis=1) < 1)
        > components - 0.5
    ):
        return None

    for even in (True, False) if is_faint else (False,):  # the simplest shape that the data allow
        centre, extent = fit.extent(members, top, even)
        smooth = fit.of_extent(extent, spectrum)
        if _is_as_good(smooth, own, residual, len(members)):
            if even and extent.kind == "line":
                centre, extent = fit.best_line(centre, extent, spectrum, own + residual)
            return Part(centre, extent, (extent.places, extent.shares), top)
    kept = _explained(smooth[upper], (own + residual)[upper]) / frobenius(own, own)[upper].sum()
    if kept < (EVEN if is_few else FILLED):
        return None
    positions, shares = fit.flat(members, top)
    shares *= gaps_in_beams(fit.steering, positions, extent.places, top).min(axis=1) < 1
    # The points miss what is faint and spread out, and the lattice what is sharp.
    both, none = [own[upper], smooth[upper]], vectors[..., :0]
    target = correlations((own + residual)[upper], none, both)
    mix = nonnegative(gram(none, both).sum(axis=0), target.sum(axis=0))
    shares = np.r_[mix[0] * powers.sum() * spectrum.max() * shares, mix[1] * extent.shares]
    return Part(centre, extent, (np.vstack([positions, extent.places]), shares / shares.sum()), top)


def _variance(own: np.ndarray, residual: np.ndarray) -> float:
    """That of one entry of the `residual`, in the bins where a part's `own` sound is."""
    weights = frobenius(own, own).astype(float) + TINY
    return float(np.average(frobenius(residual, residual), weights=weights) / own[0].size + TINY)


def _explained(shape: np.ndarray, csm: np.ndarray) -> float:
    """The squared norm of `csm` that a multiple of `shape` takes."""
    return float(frobenius(shape, csm).sum()) ** 2 / (float(frobenius(shape, shape).sum()) + TINY)


def _is_as_good(smooth: np.ndarray, own: np.ndarray, residual: np.ndarray, count: int) -> bool:
    """Whether `count` points fit better than a `smooth` shape by no more than chance."""
    lost = _explained(own, own + residual) - _explained(smooth, own + residual)
    return lost < (OVERFIT * count + SPARE) * _variance(own, residual)


def _misfit(shape: np.ndarray, own: np.ndarray, residual: np.ndarray, pools: Pools) -> float:
    """The `residual` between a part's beams beyond chance, over its `own` cross-spectra there."""
    left, whole = (frobenius(adjoint(shape @ m), shape @ m).sum() for m in (residual, own))
    chance = frobenius(shape, pools.csm) ** 2 / pools.snapshots
    return float((left - 1.5 * chance.sum()) / (float(whole) + TINY))
