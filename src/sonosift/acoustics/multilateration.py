"""A source's position from the times at which microphones hear it.

The model is `t_m = t_0 + |x - r_m| / c`, with errors of the microphones' positions `r_m` and of the
speed `c`. Where the times leave an axis open, such as the height over flat ground, a prior keeps
the source among the microphones. Its tails are heavy, so times that tell of a far source prevail.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from sonosift.acoustics.geometry import distances
from sonosift.acoustics.layout import Layout
from sonosift.acoustics.propagation import Propagation

LEAST_PRIOR = 0.07  # of the aperture: its width along an axis on which the microphones scatter less
SITE = 0.03  # of the aperture: microphones so close were surveyed together, and share their error
ROUNDS = 30
DRAWS = 64  # fits to perturbed data, whose scatter is the error: right to a tenth
OUTLIER = 4.0  # deviations of a microphone's residual: its time is then that of an echo
BY_CHANCE = 0.01  # that a sound microphone is taken for that
SUSPECTS = 3  # the largest residuals: a fit spreads one outlier over its neighbours
SPARE = 2  # times beyond the unknowns, without which no outlier can be told


@dataclass(frozen=True, eq=False)
class Fix:
    """A `position` `(3,)`, and each microphone's `residuals` `(mics,)` in metres of path.

    The `used` microphones `(mics,)` have so many `spare` independent times beyond the unknowns.
    `squares` sums their residuals' squares, but for what an error of speed explains.
    """

    position: np.ndarray
    residuals: np.ndarray
    used: np.ndarray
    spare: float
    squares: float


@dataclass(frozen=True, eq=False)
class Survey:
    """Microphones `(mics, 3)` in their medium, and the corners between which sources may be.

    `position_error` is a standard deviation in metres on each axis, and `speed_error` a share.
    """

    mics: np.ndarray
    propagation: Propagation
    low: np.ndarray
    high: np.ndarray
    position_error: float
    speed_error: float

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.mics)

    @property
    def fewest_times(self) -> int:
        """That give a position at all, leaving its height to the prior."""
        return 1 + min(int(np.sum(self.high > self.low)), 2)

    def delays(self, positions: np.ndarray) -> np.ndarray:
        """Seconds `(n, mics)` from `positions` `(n, 3)`."""
        return self.propagation.paths(positions, self.mics)[1][:, 0]

    def fix(self, delays: np.ndarray, heard: np.ndarray) -> Fix:
        """From `delays` `(mics,)` in seconds, of which those `heard` count, but for outliers."""
        fix = self._fix(delays, heard)
        while fix.spare >= SPARE and fix.squares > (OUTLIER * self.position_error) ** 2:
            suspects = np.argsort(-np.abs(fix.residuals) * fix.used)[:SUSPECTS]
            trials = [self._fix(delays, fix.used & (np.arange(len(heard)) != m)) for m in suspects]
            best = min(trials, key=lambda trial: trial.squares)
            scatter = max(best.squares / best.spare, self.position_error**2)
            # With few times to spare, some microphone's absence always helps much.
            deviations = max(scipy.special.stdtrit(best.spare, 1 - BY_CHANCE / 2), OUTLIER)
            if fix.squares - best.squares < deviations**2 * scatter:
                break
            fix = best
        return fix

    def errors(self, fix: Fix, delays: np.ndarray, timing: float) -> tuple[np.ndarray, np.ndarray]:
        """Standard errors `(3,)` in metres: in all, and from errors of `timing` seconds alone."""
        draws = np.random.default_rng(0).standard_normal((DRAWS, 4 + fix.used.sum()))
        draws = (draws - draws.mean(axis=0)) / draws.std(axis=0)
        paths, by_timing = self._speed * delays[fix.used], self._speed * timing
        by_survey = self.position_error / np.sqrt(self._weights(fix.used))
        in_all = paths * (1 + self.speed_error * draws[:, :1])
        in_all += np.hypot(by_survey, by_timing) * draws[:, 4:]
        starts = np.vstack([fix.position, self._starts])
        fits = (  # each draws its prior too, or an axis that nothing tells would seem certain
            self._best(in_all, fix.used, starts, draws[:, 1:4]),
            self._best(paths + by_timing * draws[:, 4:], fix.used, starts[:1]),
        )
        total, random = (np.sqrt(np.mean((fit - fix.position) ** 2, axis=0)) for fit in fits)
        return np.maximum(total, random), random

    @property
    def _speed(self) -> float:
        return self.propagation.speed_of_sound

    @cached_property
    def _prior(self) -> np.ndarray:
        """`(3, 3)`: from an offset off the centre to the prior's widths."""
        variances, axes = np.linalg.eigh(np.cov(self.mics.T))
        return (axes / np.sqrt(variances.clip((LEAST_PRIOR * self.layout.aperture) ** 2))).T

    @cached_property
    def _starts(self) -> np.ndarray:
        """Points around the microphones, and off their plane, from which no slope leads away."""
        corners = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5
        sizes = np.ptp(self.mics, axis=0).clip(2 * LEAST_PRIOR * self.layout.aperture)
        return (self.layout.centre + corners * sizes).clip(self.low, self.high)

    def _weights(self, used: np.ndarray) -> np.ndarray:
        """Those of one site add up to 1."""
        mics = self.mics[used]
        return 1 / np.sum(distances(mics, mics) < SITE * self.layout.aperture, axis=1)

    def _fix(self, delays: np.ndarray, used: np.ndarray) -> Fix:
        paths = self._speed * delays[None]
        position = self._best(paths[:, used], used, self._starts)
        residuals = (paths - self._speed * self.delays(position))[0]
        squares = np.sum((self._whiteners(paths[:, used], used)[0] @ residuals[used]) ** 2)
        unknowns = 1 + min(int(np.sum(self.high > self.low)), self.layout.dimensions + 1)
        spare = max(self._weights(used).sum() - unknowns, 0)
        return Fix(position[0], residuals - residuals[used].mean(), used, spare, squares)

    def _whiteners(self, paths: np.ndarray, used: np.ndarray) -> np.ndarray:
        """`(n, used, used)`: from residuals to independent ones, each of the survey's size.

        A common delay is taken out, and what an error of speed would cause is shrunk.
        """
        roots = np.sqrt(self._weights(used))
        centring = (np.eye(len(roots)) - np.outer(roots, roots) / (roots @ roots)) * roots
        along = paths @ centring.T
        squares = np.vecdot(along, along)[:, None, None] + 1e-30
        kept = self.position_error / np.sqrt(self.position_error**2 + self.speed_error**2 * squares)
        return centring - (1 - kept) * along[..., None] * (along @ centring)[:, None] / squares

    def _best(
        self,
        paths: np.ndarray,
        used: np.ndarray,
        starts: np.ndarray,
        priors: np.ndarray | None = None,
    ) -> np.ndarray:
        """For each row of `paths` `(n, used)`, the best Levenberg-Marquardt fit from `starts`."""
        count, free = len(paths), self.high > self.low
        priors = np.zeros((count, 3)) if priors is None else priors
        paths, priors = (np.repeat(rows, len(starts), axis=0) for rows in (paths, priors))
        whiteners = self._whiteners(paths, used)

        def offsets(positions: np.ndarray) -> np.ndarray:
            return (positions - self.layout.centre) @ self._prior.T

        def misfits(positions: np.ndarray) -> np.ndarray:
            residuals = paths - self._speed * self.delays(positions)[:, used]
            by_prior = self.position_error * (priors - np.arcsinh(offsets(positions)))
            return np.hstack([np.vecdot(whiteners, residuals[:, None]), by_prior])

        def jacobians(positions: np.ndarray) -> np.ndarray:
            rays = positions[:, None] - self.mics[used]
            rays /= np.linalg.norm(rays, axis=2, keepdims=True).clip(1e-12)
            by_prior = (
                self.position_error * self._prior / np.hypot(1, offsets(positions))[..., None]
            )
            return np.concatenate([whiteners @ rays, by_prior], axis=1)

        positions = np.tile(starts, (count, 1))
        misfit, damping = misfits(positions), np.full(len(positions), 0.1)
        for _ in range(ROUNDS):
            slopes = jacobians(positions)
            pull = np.einsum("nm,nmi->ni", misfit, slopes)
            moves = free & np.where(pull > 0, positions < self.high, positions > self.low)
            slopes *= moves[:, None]
            normal = slopes.swapaxes(1, 2) @ slopes + damping[:, None, None] * np.eye(3)
            step = np.linalg.solve(normal, (pull * moves)[..., None])[..., 0]
            moved = (positions + step).clip(self.low, self.high)
            trial = misfits(moved)
            better = np.vecdot(trial, trial) < np.vecdot(misfit, misfit)
            positions[better], misfit[better] = moved[better], trial[better]
            damping = (damping * np.where(better, 0.25, 8)).clip(1e-12)
        best = np.vecdot(misfit, misfit).reshape(count, -1).argmin(axis=1)
        return positions.reshape(count, -1, 3)[np.arange(count), best]
