"""Add the likeliest emitter for as long as it stands out, and keep only those that are needed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sonosift.acoustics.motion import Motion
from sonosift.acoustics.region import Region
from sonosift.field.measurement import spectral_lines
from sonosift.field.moving.candidates import EXPLAINED, Scan
from sonosift.field.moving.copies import is_twin, likeness
from sonosift.field.moving.fit import TINY, Emitter, Fit, as_made
from sonosift.field.moving.placing import Placer
from sonosift.field.moving.scanning import Band

MOST_EMITTERS = 40
TRIALS = 2  # candidates that may fail before the search ends
STANDING_OUT = 1.5  # times the background: errors of the model raise a beam less
CELL_SAMPLES = 48  # independent ones in each band that is tested
THRESHOLD = 20.0  # log-likelihood ratio
DYNAMIC_RANGE = 1e-3  # of the sound at the same frequencies
DEPTH = 1e-5  # of the sound at all frequencies
FIRST_STEPS, LATER_STEPS, LAST_STEPS = 8, 3, 10
CLOSE, SETTLED = 0.04, 0.008  # radians of mismatch that are left during the search, and after it
ALIKE = 0.25  # of its sound, from which an emitter may be a copy; chance gives a tenth of that
FAINT = 0.2  # of the loudest other beam at its frequencies: a louder copy is a source too
DECISIVE = (
    4.0  # times all that is left at its frequencies: no error of the model is so like a point
)
JUDGED_OCTAVES = 4
LOUDEST, GATHERED = 3, 0.6  # emitters; of what a point gathers at an instant
MOST_TRACES = 3  # the search ends after so many in a row


@dataclass(eq=False)
class Search:
    """For moving sources in `region`, and for whatever else sounds."""

    placer: Placer
    region: Region
    seeks_fixed: bool = True
    is_overfull: bool = False  # whether a further source was heard, with no room for it

    @property
    def fit(self) -> Fit:
        return self.placer.fit

    @property
    def band(self) -> np.ndarray:
        return self.placer.band

    @property
    def capacity(self) -> int:
        """Signals are free, so as many emitters as microphones would fit anything."""
        return min(max(2 * len(self.fit.steering.mics) // 3, 1), MOST_EMITTERS)

    def run(self, wanted: int = 0) -> None:
        """At least `wanted` moving sources are added, however weak."""
        fit, placer, traces, is_mended = self.fit, self.placer, 0, False
        for _ in range(2 * self.capacity + 1):
            is_short = sum(emitter.moves for emitter in fit.emitters) < wanted
            if traces >= MOST_TRACES and not is_short:
                break
            if (emitter := self._next(is_short)) is None:
                break
            emitter.began_as_copy = self.is_copy(emitter)
            if len(fit.emitters) >= self.capacity:
                self.is_overfull = not emitter.began_as_copy
                break
            if emitter.began_as_copy and not is_mended:
                self._mend()  # the others may only have been left a little off
                is_mended = True
                continue
            fit.add(emitter)
            placer.settle([emitter], FIRST_STEPS, CLOSE)
            if len(fit.emitters) > 1:
                fit.solve()
                placer.settle(fit.emitters, LATER_STEPS, CLOSE)
            is_mended = self.is_trace(emitter)
            traces = traces + 1 if is_mended else 0
            if len(fit.emitters) >= max(2 * LOUDEST, wanted) and self.misses_the_motion():
                return  # more points would only chase the same sound
        self.settle()
        self._prune(wanted)
        if placer.restore(self.region.free, self.region.low):
            fit.solve()
            self.settle()

    def settle(self) -> None:
        self.placer.settle(self.fit.emitters, LAST_STEPS, SETTLED)

    def scan(self) -> Scan:
        frequencies = np.linspace(0, self.fit.rate / 2, self.fit.bins)
        half = frequencies[1] / 2
        low, high = frequencies[self.band][[0, -1]]
        return Scan(self.fit, self.region, low - half, high + half)

    def statistic(self, emitter: Emitter, power: np.ndarray) -> float:
        """The log-likelihood ratio for a beam of this density `(bins,)` being a source's."""
        ratios = (power / self._least(emitter))[self.band]
        samples = self.fit.duration / (2 * self.fit.bins)
        starts = np.arange(0, len(ratios), int(np.ceil(CELL_SAMPLES / samples)))
        sizes = np.diff(starts, append=len(ratios))
        ratios = np.maximum(np.add.reduceat(ratios, starts) / sizes, 1)
        return float(samples * sizes @ (ratios - 1 - np.log(ratios)))

    def misses_the_motion(self) -> bool:
        """Whether the loudest emitters gather far less than one point does at an instant."""
        gathered, possible = 0.0, 0.0
        for band, weight, share in self._shares():
            frozen = self._opening.frozen_share(band) if share < GATHERED else share
            gathered, possible = gathered + weight * min(share, frozen), possible + weight * frozen
        return gathered < GATHERED * possible

    def leftover(self) -> float:
        """The residual's power for each microphone that no emitter has used up."""
        fit = self.fit
        return float(fit.noise[self.band].sum() / (len(fit.steering.mics) - len(fit.emitters)))

    def may_hold_alike_blades(self) -> bool:
        """Blades that sound alike make tones whose pattern stands still. Fixed emitters then take
        up more of those than any one blade does, but never all."""
        fit = self.fit
        fixed = [emitter.power * self.band for emitter in fit.emitters if not emitter.moves]
        is_open = fit.noise[self.band].sum() > EXPLAINED * fit.total[self.band].sum()
        if not (fit.motion.is_rotation and fixed and is_open):
            return False
        power = np.sum(fixed, axis=0)
        return bool(2 * power[spectral_lines(fit.total)].sum() > power.sum())

    def is_scattered(self) -> bool:
        """Whether much of the sound is not the loudest emitters', as with a wrong motion."""
        return sum(weight * (share - GATHERED) for _, weight, share in self._shares()) < 0

    def focus_of(self, motion: Motion) -> float:
        """The `Candidate.promise` of the recording's likeliest point, if the region moved so."""
        return self._opening.best_promise(motion)

    def _shares(self) -> Iterator[tuple[Band, float, float]]:
        """The highest bands, each with its weight and what the loudest emitters gather of it."""
        fit = self.fit
        frequencies, mics = np.linspace(0, fit.rate / 2, fit.bins), len(fit.steering.mics)
        everything = [mics * as_made(fit.total, e.doppler_factors()) for e in fit.emitters]
        for band in self._opening.bands[-JUDGED_OCTAVES:]:
            inside = (frequencies >= band.low) & (frequencies <= band.high)
            pairs = zip(fit.emitters, everything, strict=True)
            shares = sorted(
                e.power[inside].sum() / (whole[inside].sum() + TINY) for e, whole in pairs
            )
            weight = fit.total[inside].sum() * band.high**2  # high bands are the harder test
            yield band, weight, sum(shares[-LOUDEST:])

    @cached_property
    def _opening(self) -> Scan:
        """That of the recording itself; it is asked for before any emitter is added."""
        return self.scan()

    def is_trace(self, emitter: Emitter) -> bool:
        """Whether it is a faint copy that only takes up some of what the model misses."""
        if is_twin(emitter, self.fit.emitters):
            return True
        if not emitter.began_as_copy:
            return False
        fit, clear = self.fit, self._clear(emitter)
        shares = clear / (clear.sum() + TINY)
        factors = emitter.doppler_factors()
        everything = len(fit.steering.mics) * as_made(fit.total, factors)
        left = len(fit.steering.mics) * as_made(fit.noise, factors)
        is_faint = shares @ (emitter.power / everything) < FAINT / 2
        return is_faint and shares @ (emitter.power / left) < DECISIVE and self.is_copy(emitter)

    def _least(self, emitter: Emitter) -> np.ndarray:
        """The density `(bins,)` that its beam may have without a source."""
        fit = self.fit
        floor = len(fit.steering.mics) * (
            DYNAMIC_RANGE * fit.blur * fit.total + DEPTH * fit.total.mean()
        )
        least = STANDING_OUT * fit.noise * self.placer.background + floor
        return as_made(least, emitter.doppler_factors())

    def _clear(self, emitter: Emitter) -> np.ndarray:
        """`(bins,)`: how far it stands out in each, in nepers."""
        return self.band * np.log(np.maximum(emitter.power / self._least(emitter), 1))

    def is_copy(self, emitter: Emitter) -> bool:
        others = [other for other in self.fit.emitters if other is not emitter]
        return likeness(self.fit, emitter, others, self._clear(emitter)) > ALIKE

    def _next(self, is_forced: bool) -> Emitter | None:
        scan = self.scan() if self.fit.emitters else self._opening
        self.placer.background, candidates = scan.background(), scan.candidates(self.seeks_fixed)
        for candidate in candidates[:TRIALS]:
            emitter = self._probe(candidate.place, candidate.moves)
            if self.statistic(emitter, emitter.power) > THRESHOLD:
                return emitter
        moving = [candidate for candidate in candidates if candidate.moves]
        return self._probe(moving[0].place, True) if is_forced and moving else None

    def _probe(self, place: np.ndarray, moves: bool) -> Emitter:
        return self.fit.probe(place, moves, self.region.free | (not moves))

    def _mend(self) -> None:
        self.fit.solve()
        self.settle()
        if self.placer.release():
            self.settle()

    def _prune(self, wanted: int) -> None:
        """Drop each copy without which the others, once settled, fit as well."""
        fit = self.fit
        for emitter in sorted(fit.emitters, key=lambda own: own.power[self.band].sum()):
            is_spare = not emitter.moves or sum(other.moves for other in fit.emitters) > wanted
            if not (is_spare and self.is_copy(emitter)) or self.is_trace(emitter):
                continue
            state, parameters = fit.state(), self.placer.parameters
            fit.remove(emitter)
            fit.solve()
            self.placer.settle(fit.emitters, LATER_STEPS, SETTLED)
            again = self._probe(emitter.place, emitter.moves)
            if self.statistic(again, again.power) > THRESHOLD:
                fit.restore(state)
                self.placer.parameters = parameters
