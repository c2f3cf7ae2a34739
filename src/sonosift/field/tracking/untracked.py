"""Loud sound that no track accounts for: stretches of time, and steady tones."""

from dataclasses import dataclass

import numpy as np

from sonosift.acoustics.steering import Steering
from sonosift.dsp import speech
from sonosift.dsp.activity import runs
from sonosift.dsp.covariance import diagonal
from sonosift.field.fitness import LOUD_TONE, PLACEABLE, UNCLAIMED
from sonosift.field.measurement import Measurement, spectral_lines
from sonosift.field.tracking.settings import Untracked

NAMED = 3  # stretches or tones in a warning


@dataclass
class _Stretch:
    start: float
    end: float
    energy: float


@dataclass
class _Claim:
    """A track's summed spectrum, and that of the windows since it began in which it rested."""

    received: np.ndarray
    unheard: np.ndarray
    windows: int = 0
    rests: int = 0


class Ledger:
    """The sound of a stream's windows, which are like `usual`, against that of its tracks."""

    def __init__(self, usual: Measurement, steering: Steering, limits: Untracked) -> None:
        self._usual, self._limits = usual, limits
        lowest = PLACEABLE * steering.speed_of_sound / steering.layout.aperture
        # A small array cannot place a low tone either, but only hum and rumble go unremarked.
        self._counts = usual.frequencies > min(lowest, speech.VOICE_BAND[0] / usual.time_scale)
        self._seconds, self._energy, self._windows = 0.0, 0.0, 0
        self._stretches: list[_Stretch] = []
        self._spectrum = np.zeros(len(usual.frequencies))
        self._claims: dict[int, _Claim] = {}

    def coherent(self, csm: np.ndarray) -> np.ndarray:
        """The share `(bins,)` of a window's `csm` that is sound, and no microphone's own noise."""
        power, mics = diagonal(csm).astype(float) + 1e-150, csm.shape[1]
        squares = np.abs(csm.astype(complex)) ** 2 / power[:, :, None] / power[:, None]
        coherence = (squares.sum(axis=(1, 2)) - mics) / (mics * (mics - 1))
        chance = min(self._limits.chance / self._usual.snapshots, self._limits.most_chance)
        return np.sqrt(((coherence - chance) / (1 - chance)).clip(0, 1)) * self._counts

    def add(
        self, span: tuple[float, float], power: np.ndarray, coherent: np.ndarray, is_tracked: bool
    ) -> None:
        """The next window, with its Pa² `power` `(bins,)` and the `coherent` share of that."""
        (start, end), sound = span, float(power @ coherent)
        self._seconds += end - start
        self._energy += (end - start) * float(power @ self._counts)
        if is_tracked or sound <= self._limits.coherent * power @ self._counts:
            return
        if self._stretches and start - self._stretches[-1].end <= end - start:
            self._stretches[-1].end = end
            self._stretches[-1].energy += sound * (end - start)
        else:
            self._stretches.append(_Stretch(start, end, sound * (end - start)))

    def claim(self, power: np.ndarray, received: dict[int, np.ndarray]) -> None:
        """Of a window's `power` `(bins,)`, each track has its `received` spectrum."""
        self._spectrum += power
        self._windows += 1
        for track in received.keys() - self._claims.keys():
            self._claims[track] = _Claim(*np.zeros((2, len(power))))
        for track, claim in self._claims.items():
            claim.windows += 1
            if track in received:
                claim.received += np.minimum(received[track], power)
            else:
                claim.unheard += power
                claim.rests += 1

    def warnings(self) -> list[str]:
        """For the stream so far."""
        if tones := self._tones():
            return [
                f"the tone at {_some(tones)} has no track; in a room, a tone's echoes hide where "
                "it comes from, so record it from nearer or with a larger array"
            ]
        if stretches := [f"{s.start:.3g} to {s.end:.3g} s" for s in self._loud_stretches()]:
            return [
                f"the loud sound from {_some(stretches)} has no track; its source may be outside "
                "the `region`, too brief, or too fast for the `window`, or the microphones' "
                "positions may be wrong"
            ]
        return []

    def _loud_stretches(self) -> list[_Stretch]:
        limits, mean = self._limits, self._energy / (self._seconds or 1)
        least = min(limits.seconds * self._usual.time_scale, self._seconds)
        return [
            each
            for each in self._stretches
            if each.energy > limits.loud * mean * max(least, each.end - each.start)
        ]

    def _tones(self) -> list[str]:
        power, is_line = self._spectrum, spectral_lines(self._spectrum)
        return [
            f"{np.average(self._usual.frequencies[line], weights=power[line]):.4g} Hz"
            for line in (slice(*run) for run in runs(is_line & self._counts))
            if power[line].sum() > LOUD_TONE * power.sum()
            and not any(self._may_make(claim, line, is_line) for claim in self._claims.values())
        ]

    def _may_make(self, claim: _Claim, line: slice, is_line: np.ndarray) -> bool:
        """Whether a track may be the source of the tone in the bins `line`."""
        own, power, rest = claim.received, self._spectrum, ~is_line
        goes_on = claim.unheard[line].sum() * self._windows > claim.rests * power[line].sum() / 2
        if goes_on and claim.rests >= max(self._limits.absent * claim.windows, 2):
            return False
        # Fading decides how much of each line a tonal source gets.
        is_tonal = own[is_line].sum() > own[rest].sum()
        usual = UNCLAIMED * own[rest].sum() / (power[rest].sum() or 1)
        return bool(is_tonal or own[line].sum() > usual * power[line].sum())


def _some(items: list[str]) -> str:
    more = f" and {len(items) - NAMED} more" if len(items) > NAMED else ""
    return ", ".join(items[:NAMED]) + more
