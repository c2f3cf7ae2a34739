"""Delay-and-sum that follows moving points, in octaves and at a few instants.

A map needs no signals, only their power, so a hundred instants stand for all the samples. At each,
the microphones are put where the region sees them, which makes any rigid motion a still problem.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import scipy

from sonosift.acoustics.geometry import distances
from sonosift.acoustics.motion import Motion
from sonosift.compiled import kernel
from sonosift.field.moving.blocks import even_size, spread_shares, squares
from sonosift.field.moving.fit import Fit
from sonosift.parallel import map_slices

OVERSAMPLING = 2.0  # of a band's envelope: reading its nearest sample then loses 0.3 dB
POINTS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Band:
    """The residual of `fit` from `low` to `high` hertz."""

    fit: Fit
    low: float
    high: float

    @cached_property
    def _bins(self) -> slice:
        size = even_size(self.fit.blocks[0].length)
        first = int(np.ceil(self.low / self.fit.rate * size))
        return slice(first, max(int(self.high / self.fit.rate * size), first) + 1)

    @cached_property
    def signals(self) -> np.ndarray:
        """Each block's analytic signal `(blocks, mics, n)`, sampled just often enough."""
        bins, spectra = self._bins, self.fit.spectra
        size = scipy.fft.next_fast_len(int(OVERSAMPLING * (bins.stop - bins.start)))
        signals = np.zeros((len(spectra), len(spectra[0]), size), np.complex64)

        def work(n: int) -> None:
            width, start = bins.stop - bins.start, bins.start % size
            fits = min(width, size - start)
            signals[n, :, start : start + fits] = spectra[n][:, bins][:, :fits]
            signals[n, :, : width - fits] = spectra[n][:, bins][:, fits:]
            signals[n] = scipy.fft.ifft(signals[n], overwrite_x=True)

        self.fit.each(work)
        return signals

    @property
    def rate(self) -> float:
        """Of the `signals`, in hertz."""
        return self.fit.rate * self.signals.shape[2] / even_size(self.fit.blocks[0].length)

    @cached_property
    def _energy(self) -> np.ndarray:
        """Up to each sample of the blocks in a row, evened out over the delays across the array."""
        power = squares(self.signals[:, :: -(-self.signals.shape[1] // 8)]).sum(axis=1)
        width = int(self.fit.blocks[0].guard * self.rate / self.fit.rate / 2) + 1
        return np.cumsum(scipy.ndimage.uniform_filter1d(power, width).clip(0), dtype=float)

    def instants(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Blocks, and seconds within them, that share out the band's sound evenly."""
        found = self._energy.searchsorted(spread_shares(count) * self._energy[-1])
        blocks, samples = np.divmod(found, self.signals.shape[2])
        return blocks, samples / self.rate

    def times(self, count: int) -> np.ndarray:
        """The `instants` as seconds of the recording."""
        blocks, seconds = self.instants(count)
        return (
            np.array([block.start for block in self.fit.blocks])[blocks] / self.fit.rate + seconds
        )

    def focus(
        self, points: np.ndarray, motion: Motion | None, centre: np.ndarray, count: int
    ) -> np.ndarray:
        """`|Σ x|² / Σ |x|²` `(count, points)` at so many `instants`: 1 for noise, `mics` at most.

        `points` `(n, 3)` move by `motion`, or are fixed. Any flow is as for `centre` `(3,)`.
        """
        steering, (blocks, seconds) = self.fit.steering, self.instants(count)
        mics, speed = steering.mics, steering.speed_of_sound
        if motion is None:
            where, seen = np.tile(centre, (count, 1)), np.tile(mics, (count, 1, 1))
            anchors, lead = distances(points, steering.layout.centre[None])[:, 0], np.zeros(count)
        else:
            heard = self.times(count)
            made = made_at(heard, centre, motion, steering.layout.centre, speed)
            rotations, origins = motion.poses(made)
            where, seen = rotations @ centre + origins, (mics - origins[:, None]) @ rotations
            anchors, lead = np.zeros(len(points)), heard - made
        detours = steering.direct_delays(where) - distances(where, mics) / speed
        offsets = ((seconds - lead)[:, None] + detours) * self.rate
        carrier = np.pi * (self.low + self.high) / self.rate
        result = np.empty((len(points), count), np.float32)
        # Around the centre, so that single precision serves wherever the origin is.
        seen, near = (np.ascontiguousarray(a - centre, np.float32) for a in (seen, points))

        def work(part: slice) -> None:
            own = np.ascontiguousarray(near[part].T), anchors[part].astype(np.float32)
            _focus(
                self.signals, blocks, offsets, seen, *own, self.rate / speed, carrier, result[part]
            )

        map_slices(work, len(points), POINTS_AT_ONCE)
        return result.T


def octaves(fit: Fit, low: float, high: float) -> list[Band]:
    """Bands of at most an octave from `low` to `high` hertz."""
    edges = np.geomspace(low, high, max(int(np.ceil(np.log2(high / low))), 1) + 1)
    return [Band(fit, *pair) for pair in pairwise(edges)]


def made_at(
    heard: np.ndarray, place: np.ndarray, motion: Motion, listener: np.ndarray, speed: float
) -> np.ndarray:
    """When the point at `place` made what reaches `listener` at the seconds `heard`."""
    made = heard
    for _ in range(30):
        made, before = (
            heard - np.linalg.norm(motion.at(place, made) - listener, axis=1) / speed,
            made,
        )
        if np.abs(made - before).max() <= 1e-2 * np.mean(heard - made):
            break
    return made


@kernel
def _focus(
    signals: np.ndarray,
    blocks: np.ndarray,
    offsets: np.ndarray,
    mics: np.ndarray,
    points: np.ndarray,
    anchors: np.ndarray,
    scale: float,
    carrier: float,
    result: np.ndarray,
) -> None:
    # Three short loops over the points, since the first and last then run as vectors.
    f32, count, last = np.float32, len(anchors), np.int32(signals.shape[2] - 1)
    x, y, z = points[0], points[1], points[2]
    index, angle = np.empty(count, np.uint32), np.empty(count, f32)
    re, im = np.empty(count, f32), np.empty(count, f32)
    real, imag, power = np.empty(count, f32), np.empty(count, f32), np.empty(count, f32)
    for instant in range(len(blocks)):
        real[:], imag[:], power[:] = 0, 0, 0
        for mic in range(mics.shape[1]):
            signal, (a, b, c) = signals[blocks[instant], mic], mics[instant, mic]
            base = np.int32(np.floor(offsets[instant, mic]))
            rest = f32(offsets[instant, mic] - base)
            for n in range(count):
                reach = np.sqrt((x[n] - a) ** 2 + (y[n] - b) ** 2 + (z[n] - c) ** 2)
                at = rest + (reach - anchors[n]) * f32(scale)
                whole = np.floor(at + f32(0.5))
                index[n] = np.minimum(np.maximum(base + np.int32(whole), np.int32(0)), last)
                turn = (at - whole) * f32(carrier / (2 * np.pi))
                angle[n] = (turn - np.floor(turn + f32(0.5))) * f32(np.pi)
            for n in range(count):
                value = signal[index[n]]
                re[n], im[n] = value.real, value.imag
            for n in range(count):
                half, square = angle[n], angle[n] * angle[n]  # half the angle, up to π/2
                sin = half * (f32(1) + square * (f32(-0.16605) + square * f32(0.00761)))
                cos = f32(1) + square * (f32(-0.4967) + square * f32(0.03705))
                sin, cos = f32(2) * sin * cos, cos * cos - sin * sin
                real[n] += re[n] * cos - im[n] * sin
                imag[n] += re[n] * sin + im[n] * cos
                power[n] += re[n] * re[n] + im[n] * im[n]
        for n in range(count):
            result[n, instant] = (real[n] ** 2 + imag[n] ** 2) / (power[n] + f32(1e-30))
