"""From votes to sources: clusters of votes, and the test of whether a cluster is only strays.

A stray is a vote that an echo or chance has drawn away from its source. Strays come while their
source sounds, and are a small share of its votes. A source of its own has a stretch of time,
however short, in which it gets more than that share.

References
----------
M. Kulldorff, "A spatial scan statistic", Communications in Statistics 26, 1997.
"""

from dataclasses import dataclass, replace

import numpy as np

from sonosift.dsp import speech
from sonosift.field.likelihood.bearings import cell_numbers
from sonosift.field.search.settings import Election
from sonosift.field.search.voting import Votes
from sonosift.limits import MAX_SOURCES

SHIFTS = 10  # of a cluster's centre to the mean of the votes around it
NEGLIGIBLE = 1e-3  # of a vote
RUN_GROWTH = 1.5  # from one length of run to the next


@dataclass(frozen=True, eq=False)
class Cluster:
    """Votes around one `bearing` `(3,)`: their indices `members`, and their `weights` in it.

    `statistic` is `-log` of the chance that strays make the cluster, anywhere in the recording.
    `scatter` is the votes' standard deviation along their widest axis.
    """

    bearing: np.ndarray
    members: np.ndarray
    weights: np.ndarray
    statistic: float
    scatter: float


def clusters(votes: Votes, time_scale: float, limits: Election) -> list[Cluster]:
    """The clusters of `votes`, the clearest first. Those that pass `limits.threshold` are sources.

    See `speech.time_scale` for `time_scale`.
    """
    shadows = _shadows(votes, speech.PRECEDENCE * time_scale, limits.reach)
    weights = votes.weights * (1 - shadows * (1 - votes.novelty))
    phrase = speech.PHRASE * time_scale
    sources: list[Cluster] = []
    failures: list[Cluster] = []
    unclaimed = weights
    # Over a long time strays outnumber a guest's votes, so the phrases are looked at too.
    for periods in (np.zeros(len(votes)), votes.times // phrase):
        left, failures = unclaimed, []
        while (
            len(sources) < MAX_SOURCES and len(failures) < limits.most_failures and left.sum() > 1
        ):
            centre = _mode(votes.bearings, left, periods, limits.width)
            inside = np.exp(
                -((np.linalg.norm(votes.bearings - centre, axis=1) / limits.reach) ** 4)
            )
            strays = _expected_strays(weights, centre, sources, limits)
            own, tries = unclaimed * inside, np.log1p(weights.sum())
            cluster = _cluster(
                votes, centre, own, strays, phrase, scan_statistic(own, strays) - tries
            )
            left = left * (1 - inside)
            if cluster.statistic > limits.threshold:
                _enter(sources, cluster, limits.sway)
                unclaimed = unclaimed - own
            else:
                failures.append(cluster)
    return sorted(sources + failures, key=lambda cluster: -cluster.statistic)


def scan_statistic(counts: np.ndarray, expected: np.ndarray) -> float:
    """The Poisson log-likelihood ratio of the run in which `counts` most exceed `expected`."""
    observed, by_chance = (np.append(0, np.cumsum(values)) for values in (counts, expected))
    steps = np.arange(np.log(len(counts)) / np.log(RUN_GROWTH) + 1)
    best = 0.0
    for length in np.unique((RUN_GROWTH**steps).astype(int).clip(1, len(counts))):
        mean = (by_chance[length:] - by_chance[:-length]).clip(1e-9)
        count = np.maximum(observed[length:] - observed[:-length], mean)
        best = max(best, float(np.max(count * np.log(count / mean) - count + mean)))
    return best


def _enter(sources: list[Cluster], cluster: Cluster, sway: float) -> None:
    """Add `cluster` to `sources`, or its votes to the source whose head has only moved."""
    for n, source in enumerate(sources):
        if np.linalg.norm(source.bearing - cluster.bearing) < sway:
            members, rows = np.unique([*source.members, *cluster.members], return_inverse=True)
            weights = np.bincount(rows, np.append(source.weights, cluster.weights))
            sources[n] = replace(source, members=members, weights=weights)
            return
    sources.append(cluster)


def _shadows(votes: Votes, precedence: float, reach: float) -> np.ndarray:
    """For each vote, the largest weight among those just before it, whose echo it may be."""
    shadows = np.zeros(len(votes))
    for lag in range(1, len(votes)):
        is_recent = votes.times[lag:] - votes.times[:-lag] < precedence
        if not is_recent.any():
            break
        is_elsewhere = np.linalg.norm(votes.bearings[lag:] - votes.bearings[:-lag], axis=1) > reach
        shadows[lag:] = np.maximum(shadows[lag:], votes.weights[:-lag] * is_recent * is_elsewhere)
    return shadows


def _mode(
    bearings: np.ndarray, weights: np.ndarray, periods: np.ndarray, width: float
) -> np.ndarray:
    """Where the votes of one of the `periods` are densest, by a shift from the fullest cell."""
    index = np.unique(cell_numbers(bearings, width), return_inverse=True)[1]
    index = np.unique(index + len(index) * periods, return_inverse=True)[1]
    seed = (np.bincount(index, weights)[index] + weights).argmax()
    centre, is_then = bearings[seed], periods == periods[seed]
    bearings, weights = bearings[is_then], weights[is_then]
    for _ in range(SHIFTS):
        near = weights * np.exp(-np.sum((bearings - centre) ** 2, axis=1) / (2 * width**2))
        centre = near @ bearings / near.sum()
    return centre


def _expected_strays(
    weights: np.ndarray, bearing: np.ndarray, sources: list[Cluster], limits: Election
) -> np.ndarray:
    """For each vote, the most that its source may be expected to leave at `bearing`."""
    strays = limits.stray_share * weights
    for source in sources:
        gap = np.linalg.norm(bearing - source.bearing) / limits.halo_width
        strays[source.members] += limits.halo_share * np.exp(-(gap**2) / 2) * source.weights
    return strays


def _cluster(
    votes: Votes,
    centre: np.ndarray,
    own: np.ndarray,
    strays: np.ndarray,
    phrase: float,
    statistic: float,
) -> Cluster:
    """Its members count by the share of their phrase's votes here that are not strays."""
    members = np.flatnonzero(own > NEGLIGIBLE * own.max())
    first, last = np.searchsorted(votes.times, votes.times[members] + [[-phrase / 2], [phrase / 2]])
    count, expected = (
        totals[last] - totals[first]
        for totals in np.cumsum(np.pad([own, strays], ((0, 0), (1, 0))), 1)
    )
    weights = own[members] * (1 - expected / count).clip(NEGLIGIBLE)
    offsets = votes.bearings[members] - centre
    spread = (weights * offsets.T) @ offsets / weights.sum()
    return Cluster(centre, members, weights, statistic, float(np.linalg.norm(spread, 2) ** 0.5))
