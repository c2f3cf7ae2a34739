"""A source's position from the times at which microphones hear it.

The model is `t_m = t_0 + |x - r_m| / c`, with errors of the microphones' positions `r_m` and of the
speed `c`. Where the times leave an axis open, such as the height over flat ground, a weak prior
keeps the source near the microphones.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.acoustics.layout import Layout
from sonosift.acoustics.propagation import Propagation

PRIOR_WIDTHS = 10.0  # times the microphones' own scatter along each of their axes
LEAST_PRIOR = 0.1  # of the aperture: off a plane or line, where they have no scatter
ROUNDS = 30
DRAWS = 64  # fits to perturbed data, whose scatter is the error: right to a tenth
OUTLIER = 4.0  # deviations of a microphone's residual: its time is then that of an echo
SPARE = 2  # times beyond the unknowns, without which no outlier can be told


@dataclass(frozen=True, eq=False)
class Fix:
    """A `position` `(3,)`, and each microphone's `residuals` `(mics,)` in metres of path.

    The `used` microphones `(mics,)` have so many `spare` times beyond the unknowns.
    """

    position: np.ndarray
    residuals: np.ndarray
    used: np.ndarray
    spare: int

    @property
    def squares(self) -> float:
        """The sum of the used residuals' squares."""
        return float(np.sum(self.residuals[self.used] ** 2))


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

    def delays(self, positions: np.ndarray) -> np.ndarray:
        """Seconds `(n, mics)` from `positions` `(n, 3)`."""
        return self.propagation.paths(positions, self.mics)[1][:, 0]

    def fix(self, delays: np.ndarray, heard: np.ndarray) -> Fix:
        """From `delays` `(mics,)` in seconds, of which those `heard` count, but for outliers."""
        fix = self._fix(delays, heard)
        while fix.spare >= SPARE and fix.squares > (OUTLIER * self.position_error) ** 2:
            suspects = np.argsort(-np.abs(fix.residuals) * fix.used)[:3]
            trials = [self._fix(delays, fix.used & (np.arange(len(heard)) != m)) for m in suspects]
            best = min(trials, key=lambda trial: trial.squares)
            scatter = max(best.squares / best.spare, self.position_error**2)
            if fix.squares - best.squares < OUTLIER**2 * scatter:
                break
            fix = best
        return fix

    def errors(self, fix: Fix, delays: np.ndarray, timing: float) -> tuple[np.ndarray, np.ndarray]:
        """Standard errors `(3,)` in metres: in all, and from errors of `timing` seconds alone."""
        draws = np.random.default_rng(0).standard_normal((DRAWS, len(delays) + 4))
        draws = (draws - draws.mean(axis=0)) / draws.std(axis=0)
        paths, by_timing = self._speed * delays, self._speed * timing
        in_all = paths * (1 + self.speed_error * draws[:, :1])
        in_all += np.hypot(self.position_error, by_timing) * draws[:, 4:]
        # Each fit draws its prior too, or an axis that nothing tells would seem certain.
        centres = self.layout.centre + draws[:, 1:4] @ np.linalg.inv(self._prior).T
        starts = np.vstack([fix.position, self._starts])
        fits = (
            self._best(in_all, fix.used, starts, centres),
            self._best(paths + by_timing * draws[:, 4:], fix.used, starts[:1]),
        )
        total, random = (np.sqrt(np.mean((fit - fix.position) ** 2, axis=0)) for fit in fits)
        return np.maximum(total, random), random

    @property
    def _speed(self) -> float:
        return self.propagation.speed_of_sound

    @cached_property
    def _prior(self) -> np.ndarray:
        """`(3, 3)`: from an offset off the centre to deviations."""
        variances, axes = np.linalg.eigh(np.cov(self.mics.T))
        least = LEAST_PRIOR * self.layout.aperture
        return (axes / np.maximum(PRIOR_WIDTHS * np.sqrt(variances.clip(0)), least)).T

    @cached_property
    def _starts(self) -> np.ndarray:
        """Points around the microphones, none of them in their plane, where no slope leads off."""
        corners = np.indices((2, 2, 2)).reshape(3, -1).T - 0.5
        sizes = np.ptp(self.mics, axis=0).clip(LEAST_PRIOR * self.layout.aperture)
        return (self.layout.centre + corners * sizes).clip(self.low, self.high)

    def _fix(self, delays: np.ndarray, used: np.ndarray) -> Fix:
        paths = self._speed * delays[None]
        position = self._best(paths, used, self._starts)
        unknowns = min(np.sum(self.high > self.low), self.layout.dimensions + 1) + 1
        residuals = self._residuals(position, paths, used)[0]
        return Fix(position[0], residuals, used, max(int(used.sum() - unknowns), 0))

    def _residuals(self, positions: np.ndarray, paths: np.ndarray, used: np.ndarray) -> np.ndarray:
        gaps = paths - self._speed * self.delays(positions)
        return gaps - gaps[:, used].mean(axis=1, keepdims=True)

    def _best(
        self,
        paths: np.ndarray,
        used: np.ndarray,
        starts: np.ndarray,
        centres: np.ndarray | None = None,
    ) -> np.ndarray:
        """For each row of `paths`, the best of the Levenberg-Marquardt fits from `starts`."""
        count, free = len(paths), self.high > self.low
        centres = np.tile(self.layout.centre, (count, 1)) if centres is None else centres
        paths, centres = (np.repeat(rows, len(starts), axis=0) for rows in (paths, centres))
        prior = self.position_error * self._prior

        def misfits(positions: np.ndarray) -> np.ndarray:
            residuals = self._residuals(positions, paths, used)[:, used]
            return np.hstack([residuals, (centres - positions) @ prior.T])

        positions = np.tile(starts, (count, 1))
        misfit, damping = misfits(positions), np.full(len(positions), 0.1)
        for _ in range(ROUNDS):
            rays = positions[:, None] - self.mics[used]
            rays /= distances(positions, self.mics[used]).clip(1e-12)[..., None]
            rays -= rays.mean(axis=1, keepdims=True)
            slopes = np.concatenate([rays, np.tile(prior, (len(rays), 1, 1))], axis=1)
            pull = np.einsum("nm,nmi->ni", misfit, slopes)
            is_held = np.where(pull > 0, positions >= self.high, positions <= self.low)
            slopes *= (free & ~is_held)[:, None]
            normal = slopes.swapaxes(1, 2) @ slopes + damping[:, None, None] * np.eye(3)
            step = np.linalg.solve(normal, (pull * (free & ~is_held))[..., None])[..., 0]
            moved = (positions + step).clip(self.low, self.high)
            trial = misfits(moved)
            better = np.vecdot(trial, trial) < np.vecdot(misfit, misfit)
            positions[better], misfit[better] = moved[better], trial[better]
            damping = (damping * np.where(better, 0.25, 8)).clip(1e-12)
        best = np.vecdot(misfit, misfit).reshape(count, -1).argmin(axis=1)
        return positions.reshape(count, -1, 3)[np.arange(count), best]
