"""FOCUSS: each variance becomes `ρ^(p/2) · (mean |x|²)^(1 - p/2)`, `ρ` a lone source's power.

Many bins, or many separate problems, are solved side by side in SIMD lanes. A few go through BLAS.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from sonosift.parallel import map_slices, thread_count
from sonosift.solvers.grouped.model import Estimate, Model
from sonosift.solvers.grouped.problems import Part, Problems
from sonosift.solvers.grouped.ridge import BinLanes, Measure, lanes_for

# A group that adds less than this share of the noise to every bin, and has just fallen to less than
# this share of itself, has no way back.
NEGLIGIBLE, FALLING = 1e-2, 0.5
STEADY_BINS = 100  # with fewer, what a group explains swings more, so it must fall lower
# Single precision serves while its rounding disturbs the noise by less than this share, and by
# less than the last step changed the variances, which it moves about a tenth as much.
MOST_ROUNDING = 0.1
SINGLE_RANGE = 1e12  # of the variances either way, so that their inverse squares are in range


@dataclass(frozen=True)
class Reweighting:
    """Solves `problems`, each until its variances change by less than `tolerance` of themselves."""

    problems: Problems
    p: float
    tolerance: float
    limit: int

    def __iter__(self) -> Iterator[Estimate]:
        """An estimate for each of the problems' parts, in order."""
        problems, parts = self.problems, self.problems.parts
        width, bins = lanes_for(problems), len(problems.data)
        if problems.across_bins and 2 * bins >= width:
            lanes = BinLanes(problems, slice(None))
            for part in parts:
                measure = lanes.measure(problems.thin(part), together=True)
                yield from self._iterate([part], measure, lanes.gains[:, None])
        elif (bins == 1 or not problems.across_bins) and 2 * len(parts) >= width:
            stride = 4 * width * thread_count()  # between steps of the caller's progress bar
            for start in range(0, len(parts), stride):
                batch = parts[start : start + stride]
                for estimates in map_slices(partial(self._side_by_side, batch), len(batch), width):
                    yield from estimates
        else:
            for part in parts:
                model = problems.model(part)
                gains = np.vecdot(model.atoms, model.atoms).real.mean(axis=1, dtype=float)
                measure = _ModelMeasure(model, problems.noise[part[0]])
                yield from self._iterate([part], measure, gains[:, None] / len(model.labels))

    def _side_by_side(self, batch: list[Part], chosen: slice) -> list[Estimate]:
        parts = batch[chosen]
        lanes = BinLanes(self.problems, np.array([bins.start or 0 for bins, _ in parts]))
        data = np.concatenate([self.problems.thin(part) for part in parts])
        return self._iterate(parts, lanes.measure(data, together=False), lanes.gains[None])

    def _iterate(self, parts: list[Part], measure: Measure, gains: np.ndarray) -> list[Estimate]:
        """`gains` `(bins, problems)` is the mean of `|a|²` in each bin of each part."""
        problems, p, bins = self.problems, self.p, len(gains)
        mics, sizes = problems.data.shape[1], np.bincount(problems.labels)
        noise = np.stack([problems.noise[part[0]] for part in parts], axis=1)
        energy = np.array([np.linalg.norm(problems.thin(part)) ** 2 for part in parts])
        gain = np.where(gains.any(axis=0), gains.mean(axis=0), 1.0)
        lone = energy / (bins * mics * problems.frames * gain)
        faint = NEGLIGIBLE * np.sqrt(min(bins / STEADY_BINS, 1)) * noise.min(axis=0) / gain
        rounding = np.finfo(np.float32).eps / 2 * np.sqrt(mics)
        loudness = (gains / noise).max(axis=0)
        scales = np.append(noise, lone[lone > 0])
        extreme = scales.min() < 1 / SINGLE_RANGE or scales.max() > SINGLE_RANGE

        found, steps = np.zeros((len(sizes), len(parts))), np.zeros(len(parts), int)
        groups, gamma = np.arange(len(sizes)), np.tile(lone, (len(sizes), 1))
        running, change = lone > 0, np.ones(len(parts))
        for _ in range(self.limit):
            if not running.any():
                break
            errors = rounding * (1 + loudness * (sizes @ gamma))
            coarse = errors > np.minimum(MOST_ROUNDING, change)
            measured = measure(groups, gamma, bool(extreme or coarse[running].any()))
            powers = gamma**2 * measured / (sizes[:, None] * bins * problems.frames)
            now = lone ** (p / 2) * powers ** (1 - p / 2)
            now[(now < FALLING * gamma) & (now < faint)] = 0
            moved, before = np.sqrt(sizes @ (now - gamma) ** 2), np.sqrt(sizes @ gamma**2)
            change = moved / np.where(before > 0, before, 1)
            steps += running
            if (done := running & ((change <= self.tolerance) | ~now.any(axis=0))).any():
                found[np.ix_(groups, done)] = now[:, done]
                running &= ~done
                now[:, done] = 0
            alive = now.any(axis=1)
            groups, sizes, gamma = groups[alive], sizes[alive], now[alive]
        found[groups] += gamma
        return [
            Estimate(found[:, n], noise[:, n], not running[n], int(steps[n]))
            for n in range(len(parts))
        ]


class _ModelMeasure:
    """A `Measure` of one problem by BLAS, on a working copy that holds few dead groups."""

    def __init__(self, model: Model, noise: np.ndarray) -> None:
        self.model, self.noise, self.held = model, noise, np.arange(model.groups)

    def __call__(self, groups: np.ndarray, gamma: np.ndarray, double: bool) -> np.ndarray:
        is_single = self.model.atoms.dtype != self.model.data.dtype
        if len(groups) < 0.8 * len(self.held) or (double and is_single):
            self.model = self.model.only(np.searchsorted(self.held, groups), double)
            self.held = groups
        places, variances = np.searchsorted(self.held, groups), np.zeros(len(self.held))
        variances[places] = gamma[:, 0]
        return self.model.measured(self.model.whitening(variances, self.noise))[places, None]
