"""The latest pauses of a stream. They hold its steady sound: machines, noise and hum."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from sonosift.acoustics.geometry import spread_out
from sonosift.acoustics.steering import Steering
from sonosift.dsp import speech, welch
from sonosift.dsp.covariance import adjoint, diagonal, inner, loaded, square_root
from sonosift.dsp.recording import Recording
from sonosift.field.measurement import Measurement
from sonosift.field.tracking.settings import Quiet

TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Stretch:
    """About a syllable of `samples`. `csm` `(bins, few, few)` is that of a few microphones."""

    samples: np.ndarray
    csm: np.ndarray
    power: float
    loudness: float  # the mean log power over bins, which no single tone or band decides


class Pauses:
    """For windows like the measurement `usual`. `stretches` are the latest quiet ones.

    `latest` is the last window's cross-spectra, of a few microphones.
    """

    def __init__(self, usual: Measurement, steering: Steering, limits: Quiet) -> None:
        assert usual.recording and usual.frame
        self.usual, self._limits = usual, limits
        self._rows = spread_out(steering.mics, limits.mics)
        self._steering = steering.select(self._rows)
        second = usual.time_scale * usual.recording.rate  # of speech, in samples
        self._shortest = max(speech.SHORTEST_SAMPLE * second, 2 * usual.frame)
        size = usual.recording.length / self._count(usual.recording.length)
        self._levels: deque[tuple[float, float]] = deque(
            maxlen=max(round(speech.NOISE_MEMORY * second / size), limits.stretches)
        )
        self._recent: deque[Stretch] = deque(
            maxlen=max(round(speech.SHORTEST_STAY * second / size), limits.fewest)
        )
        self.stretches: list[Stretch] = []

    def add(self, window: Recording) -> None:
        new = [
            self._stretch(samples, window.rate)
            for samples in np.array_split(window.samples, self._count(window.length), axis=1)
        ]
        self.latest = np.mean([stretch.csm for stretch in new], axis=0)
        self._recent.extend(new)
        self._levels.extend((stretch.loudness, stretch.power) for stretch in new)
        floor = np.quantile(np.array(self._levels)[:, 0], speech.PAUSE_SHARE)
        recent = [stretch.loudness for stretch in self._recent]
        if len(recent) == self._recent.maxlen and np.ptp(recent) < 2 * self._limits.margin:
            # Nothing that comes and goes is so even: a machine has started, and is the floor now.
            floor = max(floor, float(np.median(recent)))
            raised = [(max(loudness, floor), power) for loudness, power in self._levels]
            self._levels = deque(raised, self._levels.maxlen)
        latest = max(new, list(self._recent), key=len)
        older = [stretch for stretch in self.stretches if stretch not in latest]
        quiet = [s for s in older + latest if s.loudness <= floor + self._limits.margin]
        self.stretches = (quiet or self.stretches)[-self._limits.stretches :]

    @property
    def mean_power(self) -> float:
        """Pa² at a microphone, over the last seconds of all the sound."""
        return float(np.mean([power for _, power in self._levels]))

    @property
    def powers(self) -> np.ndarray:
        """Pa² `(stretches, bins)` at a microphone."""
        return np.array([diagonal(s.csm).mean(axis=1, dtype=float) for s in self.stretches]) + TINY

    def measured(self, stretches: list[Stretch]) -> Measurement:
        assert self.usual.recording
        parts = [self.usual.of(Recording(s.samples, self.usual.recording.rate)) for s in stretches]
        return replace(
            self.usual,
            snapshots=sum(part.snapshots for part in parts),
            known_csm=np.mean([part.csm for part in parts], axis=0),
        )

    def are_machines(self, spectra: np.ndarray) -> np.ndarray:
        """Which emitters of the pauses are steady sources, judged on the bins that each fills.

        `spectra` `(emitters, bins)` are as a microphone receives them.
        """
        assert self.usual.recording
        limits, power = self._limits, self.powers
        shares = (spectra / power.mean(axis=0)).clip(0, 1) + TINY
        weights = shares / shares.sum(axis=1, keepdims=True)
        # Fluent speech has no true pauses, and what is left of it differs from one to the next.
        snapshots = self.usual.snapshots / self._count(self.usual.recording.length)
        is_even = weights @ np.log(power).std(axis=0) * np.sqrt(snapshots) < limits.unevenness
        # Echoes are too late for these short frames to show, but weaker than the reverberation.
        own, rest = np.vecdot(weights, shares), weights @ (1 - shares.sum(axis=0)).clip(0)
        is_direct = (own > limits.echo * rest) | (own == own.max())
        return is_even & is_direct

    def shared_power(self, positions: np.ndarray) -> np.ndarray:
        """Pa² `(bins,)` of a signal that all channels share, and no source at `positions` gives.

        Capon's estimate is the most power that one vector can hold of a covariance. It falls
        steeply with any mismatch, so it tells hum from sound even where a beam is wide.
        """
        limits = self._limits
        csm = np.mean([stretch.csm for stretch in self.stretches], axis=0, dtype=complex)
        power, mics = diagonal(csm).mean(axis=1), csm.shape[1]
        common = (csm.sum(axis=(1, 2)).real - mics * power) / (mics * (mics - 1))
        shared, bins = np.zeros(len(csm)), np.flatnonzero(common > limits.shared * power)
        if not len(bins):
            return shared
        vectors = np.ones((len(bins), mics, 1 + len(positions)), complex)
        if len(positions):
            vectors[..., 1:] = self._steering.vectors(positions, self.usual.frequencies[bins])
        # The channels' gains may differ a little, so it is also tried with their powers made equal.
        sizes = np.sqrt(diagonal(csm[bins]) + TINY)
        capon = np.maximum(
            _capon(csm[bins] / power[bins, None, None], vectors, limits.loading),
            _capon(csm[bins] / sizes[:, None] / sizes[..., None], vectors, limits.loading),
        )
        least = np.maximum(limits.shared, limits.tie * capon.max(axis=1))
        bins = bins[capon[:, 0] > least]
        shared[bins] = common[bins]
        return shared

    def without_shared(self, window: Measurement, positions: np.ndarray) -> Measurement:
        """`window` less `shared_power`, and still positive."""
        shared = self.shared_power(positions)
        if not shared.any():
            return window
        csm, bins = window.csm.copy(), shared > 0
        root = square_root(csm[bins] - shared[bins, None, None])
        csm[bins] = root @ adjoint(root)
        return replace(window, known_csm=csm)

    def _count(self, samples: int) -> int:
        return max(int(samples / self._shortest), 1)

    def _stretch(self, samples: np.ndarray, rate: float) -> Stretch:
        assert self.usual.frame
        few = Recording(samples[self._rows], rate)
        csm = welch.measure_csm(few, self.usual.frame, self.usual.frequencies)
        power = diagonal(csm).mean(axis=1, dtype=float)
        return Stretch(samples, csm, power.sum(), np.log(power + TINY).mean())


def _capon(csm: np.ndarray, vectors: np.ndarray, loading: float) -> np.ndarray:
    """The power `(bins, n)` at a microphone that each of `vectors` `(bins, mics, n)` can hold."""
    solved = np.linalg.solve(loaded(csm, loading), vectors)
    return np.mean(np.abs(vectors) ** 2, axis=1) / (inner(vectors, solved, axis=1).real + TINY)
