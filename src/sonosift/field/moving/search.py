"""Add the likeliest emitter for as long as it stands out, and keep all of them in place."""

from dataclasses import dataclass, field

import numpy as np

from sonosift.acoustics.region import Region
from sonosift.field.motions import FASTEST
from sonosift.field.moving.candidates import Scan
from sonosift.field.moving.fit import Emitter, Fit, as_made
from sonosift.field.moving.scoring import Score, inverse, place_jacobian

MOST_EMITTERS = 40
TRIALS = 2  # candidates that may fail before the search ends
STANDING_OUT = 1.5  # times the background: errors of the model raise a beam less
CELL_SAMPLES = 48  # independent ones in each band that is tested
THRESHOLD = 20.0  # log-likelihood ratio
DYNAMIC_RANGE = 1e-3  # of the sound at the same frequencies
DEPTH = 1e-5  # of the sound at all frequencies
FIRST_STEPS, LAST_STEPS = 5, 8
TRUST = 0.8  # radians, rms over the array, that a step may change
REACH = 0.3  # of its range, the same
CLOSE, SETTLED = 0.05, 0.004  # radians of mismatch that are left during the search, and after it


@dataclass(eq=False)
class Search:
    """Of `fit`, for moving sources in `region`, by the `band` `(bins,)` of bins that count."""

    fit: Fit
    region: Region
    band: np.ndarray
    background: np.ndarray = field(default_factory=lambda: np.ones(1))

    @property
    def capacity(self) -> int:
        """Signals are free, so as many emitters as microphones would fit anything."""
        return min(max(2 * len(self.fit.steering.mics) // 3, 1), MOST_EMITTERS)

    def run(self, wanted: int = 0) -> None:
        """At least `wanted` moving sources are added, however weak."""
        fit = self.fit
        while len(fit.emitters) < self.capacity:
            is_short = sum(emitter.moves for emitter in fit.emitters) < wanted
            if (emitter := self._next(is_short)) is None:
                break
            fit.add(emitter)
            self.settle([emitter], FIRST_STEPS, CLOSE)
            if len(fit.emitters) > 1:
                fit.sweep()
                self.settle(fit.emitters, 1, CLOSE)
        self.settle(fit.emitters, LAST_STEPS, SETTLED)

    def scan(self) -> Scan:
        frequencies = np.linspace(0, self.fit.rate / 2, self.fit.bins)
        half = frequencies[1] / 2
        low, high = frequencies[self.band][[0, -1]]
        return Scan(self.fit, self.region, low - half, high + half)

    def _next(self, is_forced: bool) -> Emitter | None:
        scan = self.scan()
        self.background, candidates = scan.background(), scan.candidates()
        for candidate in candidates[:TRIALS]:
            emitter = self._probe(candidate.place, candidate.moves)
            if self.statistic(emitter, emitter.power) > THRESHOLD:
                return emitter
        moving = [candidate for candidate in candidates if candidate.moves]
        return self._probe(moving[0].place, True) if is_forced and moving else None

    def _probe(self, place: np.ndarray, moves: bool) -> Emitter:
        return self.fit.probe(place, moves, self.region.free | (not moves))

    def statistic(self, emitter: Emitter, power: np.ndarray) -> float:
        """The log-likelihood ratio for a beam of this density `(bins,)` being a source's."""
        fit = self.fit
        floor = len(fit.steering.mics) * (DYNAMIC_RANGE * fit.total + DEPTH * fit.total.mean())
        least = STANDING_OUT * fit.noise * self.background + floor
        ratios = (power / as_made(least, emitter.doppler_factors()))[self.band]
        samples = fit.duration / (2 * fit.bins)
        starts = np.arange(0, len(ratios), int(np.ceil(CELL_SAMPLES / samples)))
        sizes = np.diff(starts, append=len(ratios))
        ratios = np.maximum(np.add.reduceat(ratios, starts) / sizes, 1)
        return float(samples * sizes @ (ratios - 1 - np.log(ratios)))

    def settle(self, emitters: list[Emitter], steps: int, tolerance: float) -> None:
        """Move each to its best place."""
        for _ in range(steps):
            noise = self.fit.noise * self.background
            if not sum(self._step(emitter, noise, tolerance) for emitter in emitters):
                break

    def _step(self, emitter: Emitter, noise: np.ndarray, tolerance: float) -> bool:
        """Whether it was worth moving."""
        fit, free = self.fit, emitter.free
        if not free.any():
            return False
        score = Score.of(fit, emitter, noise, self.band)
        gradient, information = score.along(place_jacobian(fit, emitter, score.times)[..., free])
        # What the array hardly hears, such as a far source's range, must not hold up the rest.
        reach = REACH * min(
            fit.steering.ranges(passage.course).min()
            for passage in emitter.passages[:: max(len(emitter.passages) // 4, 1)]
        )
        damping = np.linalg.norm(inverse(information) @ gradient) > reach
        stiffness = damping * np.linalg.norm(gradient) / reach * np.eye(free.sum())
        step = inverse(information + stiffness) @ gradient
        gain = step @ information @ step
        if gain <= max(tolerance**2 * score.sharpness, 0.1):
            return False
        place = emitter.place.copy()
        place[free] += step * min(1, TRUST * np.sqrt(score.sharpness / gain))
        speed = fit.motion.top_speeds(place[None])[0] * emitter.moves
        if speed >= FASTEST * fit.steering.speed_of_sound:
            return False
        fit.move(emitter, place)
        return True
