"""From votes to sources: clusters of votes, and the test of whether a cluster is only strays.

A stray is a vote that an echo or chance has drawn away from its source. Strays come while their
source sounds, and are a small share of its votes. A source of its own has a stretch of time,
however short, in which it gets more than that share.

References
----------
M. Kulldorff, "A spatial scan statistic", Communications in Statistics 26, 1997.
"""

from dataclasses import dataclass

import numpy as np

from sonosift.field.search.settings import Election
from sonosift.field.search.voting import Votes
from sonosift.limits import MAX_SOURCES

SHIFTS = 10  # of a cluster's centre to the mean of the votes around it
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


def clusters(votes: Votes, precedence: float, limits: Election) -> list[Cluster]:
    """The clusters of `votes`, the clearest first. Those that pass `limits.threshold` are sources.

    A vote within `precedence` seconds after one from elsewhere may be its echo, and is discounted.
    """
    weights = votes.weights * (1 - _shadows(votes, precedence, limits.reach))
    left = weights
    found: list[Cluster] = []
    sources: list[Cluster] = []
    while len(sources) < MAX_SOURCES and len(found) < len(sources) + limits.most_failures:
        if left.sum() < 1:
            break
        centre = _mode(votes.bearings, left, limits.width)
        offsets = votes.bearings - centre
        own = left * np.exp(-((np.linalg.norm(offsets, axis=1) / limits.reach) ** 4))
        left = left - own
        strays = limits.stray_share * weights
        for source in sources:
            gap = np.linalg.norm(centre - source.bearing) / limits.halo_width
            strays[source.members] += limits.halo_share * np.exp(-(gap**2) / 2) * source.weights
        members = np.flatnonzero(own > 1e-3 * own.max())
        spread = (own * offsets.T) @ offsets / own.sum()
        scatter = float(np.sqrt(np.linalg.eigvalsh(spread)[-1]))
        statistic = scan_statistic(own, strays) - np.log1p(weights.sum())
        found.append(Cluster(centre, members, own[members], statistic, scatter))
        if statistic > limits.threshold:
            sources.append(found[-1])
    return sorted(found, key=lambda cluster: -cluster.statistic)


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


def _shadows(votes: Votes, precedence: float, reach: float) -> np.ndarray:
    """For each vote, the largest weight among those from elsewhere that came just before it."""
    shadows = np.zeros(len(votes))
    for lag in range(1, len(votes)):
        is_recent = votes.times[lag:] - votes.times[:-lag] < precedence
        if not is_recent.any():
            break
        is_elsewhere = np.linalg.norm(votes.bearings[lag:] - votes.bearings[:-lag], axis=1) > reach
        shadows[lag:] = np.maximum(shadows[lag:], votes.weights[:-lag] * is_recent * is_elsewhere)
    return shadows


def _mode(bearings: np.ndarray, weights: np.ndarray, width: float) -> np.ndarray:
    """Where the votes are densest: the mean shift from the fullest cell."""
    cells = np.rint(bearings / width) @ [1, 2**16, 2**32]
    index = np.unique(cells, return_inverse=True)[1]
    centre = bearings[(np.bincount(index, weights)[index] + weights).argmax()]
    for _ in range(SHIFTS):
        near = weights * np.exp(-np.sum((bearings - centre) ** 2, axis=1) / (2 * width**2))
        centre = near @ bearings / near.sum()
    return centre
