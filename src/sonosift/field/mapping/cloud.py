"""Sound from anywhere in a region, as a cloud of monopoles that share one spectrum.

The powers `q ≥ 0` and the spectrum `s` minimise `Σ_k ‖C_k - s_k Σ_g q_g a_gk a_gkᴴ - B_k‖²` off the
diagonal. The background `B` is a diffuse field and known emitters, with free powers in each bin.
There is no grid: each round tries places near those that hold power, so a small source in a large
box is drawn as finely as one that fills a plane.
"""

from dataclasses import dataclass

import numpy as np

from sonosift.acoustics.region import Directions, Region
from sonosift.acoustics.steering import Steering
from sonosift.field.mapping.beamforming import BEAM, beam_norms, beam_outputs, off_diagonal
from sonosift.field.mapping.matching import (
    TINY,
    correlations,
    covariance,
    frobenius,
    gram,
    nonnegative,
)
from sonosift.field.mapping.pooling import Pools

ROUNDS, POINTS_A_ROUND = 14, 48  # enough for a patch of 200 beams squared
TRIALS = 24_000  # places times bins, a round
SELECTION = 3.5  # standard deviations for a place to join, once something is known to be there
REACHES = (0.3, 1.0, 3.0)  # beams: how far from the cloud places are tried
SPECTRUM_PRIOR = 10.0  # variances: a bin that tells less keeps the spectrum's present value
SETTLED = 1e-3  # of the cloud's own norm squared: a round that gains less is the last
NUDGE = 1e-4  # of the region's size


@dataclass(frozen=True, eq=False)
class Cloud:
    """`powers` `(n,)` at `positions` `(n, 3)`, times `spectrum` `(bins,)` of each bin's power.

    `residual` `(bins, mics, mics)` is what it and the background leave, in the same units.
    """

    positions: np.ndarray
    powers: np.ndarray
    spectrum: np.ndarray
    residual: np.ndarray


def beam_widths(
    steering: Steering, region: Region | Directions, coordinates: np.ndarray, frequency: float
) -> np.ndarray:
    """`(n, axes)`: how far along each axis a beam reaches, within the region's size; 0 if fixed."""
    here, extent = region.positions(coordinates), region.high - region.low
    widths = np.zeros(coordinates.shape)
    for axis in np.flatnonzero(region.free):
        there = region.positions(coordinates + NUDGE * np.diag(extent)[axis])
        across = steering.phase_gaps(here, there, frequency) / NUDGE
        widths[:, axis] = extent[axis] * BEAM / across.clip(BEAM)
    return widths


def grow_cloud(
    steering: Steering,
    region: Region | Directions,
    pools: Pools,
    known: np.ndarray,
    seeds: np.ndarray,
    spectrum: np.ndarray,
) -> Cloud:
    """The cloud of `pools` beside `known` `(bins, mics, n)`, from `seeds` `(n, 3)` on."""
    match, rng = _Match(steering, pools, known), np.random.default_rng(0)
    top, trials = pools.frequencies[-1], TRIALS // min(len(pools), 4 * POINTS_A_ROUND // 3)
    coordinates, left = _in_region(steering, region, seeds), np.inf
    for turn in range(ROUNDS + 1):
        powers, spectrum, model, residual = match.fit(region.positions(coordinates), spectrum)
        coordinates, powers = coordinates[powers > 0], powers[powers > 0]
        before, left = left, frobenius(residual, residual).sum()
        has_settled = before - left < SETTLED * frobenius(model, model).sum()
        if turn == ROUNDS or not len(powers) or (has_settled and turn > 2):
            break
        odds = np.sqrt(powers) / steering.ranges(region.positions(coordinates))
        near = coordinates[rng.choice(len(powers), trials, p=odds / odds.sum())]
        steps = rng.standard_normal(near.shape) * rng.choice(REACHES, (trials, 1))
        tried = near + steps * beam_widths(steering, region, near, top)
        tried = _in_region(steering, region, region.positions(tried))
        scores = match.scores(region.positions(tried), spectrum, residual)
        best = _apart(steering, region.positions(tried), scores, top)
        if not best:
            break
        coordinates = np.vstack([coordinates, tried[best]])
    return Cloud(region.positions(coordinates), powers, spectrum, residual)


def _in_region(
    steering: Steering, region: Region | Directions, positions: np.ndarray
) -> np.ndarray:
    """The nearest coordinates; of places that sound alike, the one in front if that is allowed."""
    coordinates = region.coordinates(positions)
    if steering.is_mirror_symmetric:
        in_front = region.coordinates(steering.layout.in_front(positions, steering.far_field))
        coordinates = np.where(region.contains(in_front)[:, None], in_front, coordinates)
    return coordinates.clip(region.low, region.high)


def _apart(steering: Steering, positions: np.ndarray, scores: np.ndarray, top: float) -> list[int]:
    """The indices of the best positions, none in another's beam."""
    order = np.argsort(-scores)[: np.sum(scores > max(SELECTION, scores.max() / 4))]
    chosen: list[int] = []
    while len(order) and len(chosen) < POINTS_A_ROUND:
        chosen.append(order[0])
        gaps = steering.phase_gaps(positions[np.full(len(order), order[0])], positions[order], top)
        order = order[gaps > BEAM / 2]
    return chosen


class _Match:
    """The least squares, with each bin at unit power."""

    def __init__(self, steering: Steering, pools: Pools, known: np.ndarray) -> None:
        self.steering, self.frequencies = steering, pools.frequencies
        self.csm = off_diagonal(pools.csm).astype(np.complex64)
        self.diffuse = off_diagonal(steering.diffuse_coherence(pools.frequencies)).astype("f4")
        self.known = known.astype(np.complex64)

    def vectors(self, positions: np.ndarray) -> np.ndarray:
        return self.steering.vectors(positions, self.frequencies, np.complex64)

    def fit(self, positions: np.ndarray, spectrum: np.ndarray) -> tuple[np.ndarray, ...]:
        """The powers, a better spectrum, the cloud's cross-spectra, and the residual."""
        n, vectors = len(positions), self.vectors(positions)
        columns = np.concatenate([vectors, self.known], axis=2)
        products = gram(columns, [self.diffuse])
        target = correlations(self.csm, columns, [self.diffuse])
        # The background's powers are eliminated, which leaves its Schur complement.
        among = products[:, n:, n:] * (1 + 1e-5 * np.eye(products.shape[1] - n))
        among += TINY * np.eye(among.shape[1])
        solved = np.linalg.solve(among, np.dstack([products[:, n:, :n], target[:, n:]]))
        taken = products[:, :n, n:] @ solved
        own, wanted = products[:, :n, :n] - taken[..., :n], target[:, :n] - taken[..., n]

        powers = nonnegative(np.tensordot(spectrum**2, own, 1), spectrum @ wanted)
        energy, match = own @ powers @ powers, wanted @ powers
        left = frobenius(self.csm, self.csm) - np.vecdot(target[:, n:], solved[..., n])
        left -= match.clip(0) ** 2 / energy.clip(TINY)
        prior = SPECTRUM_PRIOR * left.clip(1e-12) / self.csm[0].size
        spectrum = ((match + prior * spectrum.mean()) / (energy.clip(0) + prior)).clip(0)

        background = solved[..., n] - spectrum[:, None] * (solved[..., :n] @ powers)
        model = covariance(vectors, spectrum[:, None, None] * powers)
        residual = self.csm - model - covariance(self.known, background[:, None, :-1])
        residual -= background[:, -1, None, None].astype("f4") * self.diffuse
        return powers, spectrum, model, residual

    def scores(self, positions: np.ndarray, spectrum: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """How far each position stands out, in deviations of a `rest` that has no direction."""
        vectors, variances = self.vectors(positions), frobenius(rest, rest) / rest[0].size
        chance = np.sqrt((spectrum**2 * variances) @ beam_norms(vectors))
        return spectrum @ beam_outputs(rest, vectors) / chance.clip(TINY)
