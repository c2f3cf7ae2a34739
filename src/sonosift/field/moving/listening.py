"""A whole recording, block by block, for known emitters: spectra, orders, activity and audio."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import scipy

from sonosift.acoustics.motion import Motion
from sonosift.acoustics.steering import Steering
from sonosift.dsp import speech
from sonosift.dsp.activity import sounding_frames
from sonosift.field.measurement import Measurement
from sonosift.field.moving.blocks import Cutting, between, even_size, squares
from sonosift.field.moving.fit import TINY, on_beam
from sonosift.field.moving.passage import FINE, Passage
from sonosift.field.moving.unmixing import Unmixed
from sonosift.field.source import ORDER_STEP
from sonosift.parallel import map_slices, thread_count
from sonosift.progress import steps

Result = TypeVar("Result")

ACTIVITY_FRAME = 0.05  # s
PRESENT, CERTAIN = 2.0, 4.0  # times the noise in a beam
PAUSE_LEVEL = 10**-2.5  # of a source's mean power
MOST_ORDERS = 1000


@dataclass(frozen=True, eq=False)
class Heard:
    """What a recording holds of each emitter.

    `spectra` `(emitters, bins)` are Pa² a bin at 1 m and at rest, from 0 Hz up, and `powers` the
    same as densities of the beams. `orders` `(emitters, n)` are those by order, or empty.
    `noise` `(mics, bins)` is Pa² a bin, and each of `activity` `(intervals, 2)` in seconds.
    Under `resolved_from` hertz the emitters are not told apart.
    """

    spectra: np.ndarray
    powers: np.ndarray
    orders: np.ndarray
    noise: np.ndarray
    activity: list[np.ndarray]
    resolved_from: float


@dataclass(frozen=True, eq=False)
class Listener:
    """For emitters at `places`, of which some `move` by `motion`. The loudest come first."""

    measurement: Measurement
    steering: Steering
    motion: Motion
    places: Sequence[np.ndarray] = ()
    move: Sequence[bool] = ()
    background: np.ndarray | float = 1.0

    @cached_property
    def cutting(self) -> Cutting:
        recording, frame, steering = (
            self.measurement.recording,
            self.measurement.frame,
            self.steering,
        )
        assert recording and frame
        spread = steering.layout.aperture / steering.speed_of_sound
        rpm = np.abs(self.motion.rpm([0, recording.duration])).mean()
        return Cutting.of(recording, frame, spread, 60 / rpm if rpm else 0.0)

    @property
    def rate(self) -> float:
        return self.cutting.recording.rate

    @property
    def bins(self) -> int:
        assert self.measurement.frame
        return self.measurement.frame // 2 + 1

    @cached_property
    def band(self) -> np.ndarray:
        """Which of the `bins` are the measurement's."""
        used = np.rint(self.measurement.frequencies / self.measurement.bin_width)
        return np.isin(np.arange(self.bins), used)

    def blocks(self, work: Callable[[int, Unmixed], Result], title: str) -> Iterator[Result]:
        """`work` on each block's index and parts, in order, a few at a time."""

        def one(index: int) -> Result:
            block = self.cutting.block(index)
            passages = [
                Passage(place, self.motion if moves else None, self.steering, self.rate, block)
                for place, moves in zip(self.places, self.move, strict=True)
            ]
            return work(index, Unmixed.of(block, passages, self.bins, self.background))

        def some(indices: range) -> list[Result]:
            return map_slices(lambda part: one(indices[part.start]), len(indices), 1)

        every, size = range(len(self.cutting)), 4 * thread_count()
        for first in steps(every[::size], title):
            yield from some(every[first : first + size])

    def listen(self, searched: Collection[int]) -> Heard:
        """Each moment counts as much as the array hears of it. Blocks that begin at the samples
        `searched` give the `powers`, so that a long recording does not dilute a brief sound."""
        count, recording = len(self.places), self.cutting.recording
        hop = max(round(ACTIVITY_FRAME * self.measurement.time_scale * self.rate), 1)
        frames = np.zeros((count, 4, -(-recording.length // hop)))
        energy, orders = np.zeros((count, self.bins)), np.zeros((count, self._order_count))
        noise = np.zeros((recording.channels, self.bins))
        durations, hearing, window = np.zeros(count), np.zeros(count), 0.0

        limits: list[float] = []

        def work(_: int, parts: Unmixed) -> tuple:
            own = [self._of_emitter(parts, k, hop) for k in range(count)]
            limits.append(parts.resolved_from() if count else 0.0)
            return parts.block.start, parts.block.window.sum(), parts.noise_energy, own

        powers = np.zeros(energy.shape)
        for start, weight, left, own in self.blocks(work, "Measuring"):
            first = start // hop
            window, noise = window + weight, noise + left
            for k, (duration, heard, spectrum, by_order, by_frame) in enumerate(own):
                if start in searched:
                    durations[k] += duration
                    powers[k] += spectrum
                hearing[k] += heard
                energy[k] += spectrum
                orders[k] += by_order
                frames[k, :, first : first + by_frame.shape[1]] += by_frame
        scale = self.cutting.scale**2
        totals = energy[:, self.band].sum(axis=1) / hearing * scale
        pause = speech.SHORTEST_PAUSE / ACTIVITY_FRAME
        return Heard(
            spectra=energy / hearing[:, None] * scale,
            powers=powers / durations[:, None] * (self.bins - 1),
            orders=orders * (totals / orders.sum(axis=1).clip(TINY))[:, None],
            noise=noise / window * scale,
            resolved_from=float(np.median(limits)) * self.rate / (2 * np.pi),
            activity=[
                (_sounding(own, pause) * hop / self.rate).clip(0, recording.duration)
                for own in frames
            ],
        )

    def audio(self, row: int) -> Iterator[np.ndarray]:
        """Blocks `(emitters + 1, samples)`: each as the microphone in `row` would hear it at rest,
        and last what that microphone heard beside the moving ones."""
        cutting, count = self.cutting, len(self.places)
        gains, delays = np.empty((2, 0))
        if count:
            paths = self.steering.propagation.paths(np.array(self.places), self.steering.mics)
            gains, delays = (table[:, 0, row] for table in paths)

        def work(index: int, parts: Unmixed) -> list[tuple[int, np.ndarray]]:
            window, pieces = cutting.window(index, to_the_ends=True), []
            images = np.zeros(cutting.length)
            for k, passage in enumerate(parts.passages):
                beam, (lag, fraction) = parts.cleaned(k), divmod(delays[k] * self.rate, 1)
                if self.move[k]:
                    images += passage.sound_at(beam, row)
                late = scipy.fft.irfft(
                    beam * np.exp(-1j * np.linspace(0, np.pi, len(beam)) * fraction)
                )
                late *= passage.by_arrival(window, passage.sampled(passage.arrivals))
                late *= gains[k] / np.sqrt(passage.sampled(passage.hearing))
                pieces.append((int(passage.knots[0] + lag), late))
            return [*pieces, (parts.block.start, -images * window)]

        # A source's own time runs ahead of the array's, or falls behind, so pieces wait here.
        pending: list[list[tuple[int, np.ndarray]]] = [[] for _ in range(count + 1)]
        done, reference = 0, cutting.recording.select([row])
        for index, pieces in enumerate(self.blocks(work, "Separating"), 1):
            for queue, piece in zip(pending, pieces, strict=True):
                queue.append(piece)
            ready = reference.length if index == len(cutting) else min(start for start, _ in pieces)
            if ready > done:
                block = cutting.scale * np.array(
                    [_drained(queue, done, ready) for queue in pending]
                )
                block[-1] += reference.read(done, ready)[0]
                yield block.astype(np.float32)
                done = ready

    @cached_property
    def _order_count(self) -> int:
        if not self.motion.is_rotation:
            return 0
        slowest = np.abs(self.motion.rpm(np.linspace(0, self.cutting.recording.duration, 9))).min()
        top = 60 * self.measurement.frequencies[-1] / max(slowest, TINY)
        return int(min(top, MOST_ORDERS) / ORDER_STEP) + 2

    def _of_emitter(self, parts: Unmixed, k: int, hop: int) -> tuple:
        """One block's share of the sums in `listen`."""
        passage, own = parts.passages[k], parts.own_powers[k]
        share = (own / parts.powers[k].clip(TINY)).clip(0, 1) * self.band
        cleaned = parts.cleaned(k) * on_beam(self.band, len(parts.beams[k]))
        noise = np.mean(parts.powers[k] * share**2 * (1 - share))
        window = passage.taper.astype(float) ** 2
        first, last = (np.array([0, parts.block.length - 1]) + parts.block.start) // hop
        frames = ((passage.sampled(passage.arrivals) + parts.block.start) // hop).clip(first, last)
        values = (1, scipy.fft.irfft(cleaned) ** 2, noise, passage.sampled(passage.hearing))
        by_frame = [
            np.bincount(frames.astype(int) - first, window * v, last + 1 - first) for v in values
        ]
        by_order = np.zeros(self._order_count)
        if self._order_count and self.move[k]:
            by_order = self._by_order(
                passage, parts.beams[k] * on_beam(np.sqrt(share), len(cleaned))
            )
        heard = passage.window @ passage.hearing * passage.step
        return (
            passage.duration,
            heard,
            own * passage.duration / (self.bins - 1),
            by_order,
            np.array(by_frame),
        )

    def _by_order(self, passage: Passage, beam: np.ndarray) -> np.ndarray:
        """The beam's energy in steps of `ORDER_STEP`, from samples at even angles."""
        times = passage.knots - passage.knots[0]
        turns = np.abs(np.diff(self.motion.turned(passage.knots / self.rate)))
        turns = np.append(0, np.cumsum(turns.clip(1e-3 * turns.mean() + TINY)))
        size = even_size(2 * passage.size)
        at = np.interp(np.linspace(0, turns[-1], size, endpoint=False), turns, times)
        fine = scipy.fft.irfft(beam, FINE * passage.size)
        signal = np.interp(FINE * at, np.arange(len(fine)), fine)
        signal *= np.interp(at, np.arange(passage.size), passage.taper) * np.sqrt(np.gradient(at))
        edges = (np.arange(self._order_count + 1) - 0.5) * ORDER_STEP * turns[-1] + 0.5
        return between(squares(scipy.fft.rfft(signal)) / size, edges)


def _sounding(sums: np.ndarray, pause: float) -> np.ndarray:
    """Runs of frames, from the sums `(4, frames)` of the window, power, noise and hearing."""
    window, power, noise, hearing = sums
    usual = power.sum() / hearing.sum() * hearing
    heard = (power > PRESENT * noise) & (power > PAUSE_LEVEL * usual)
    masked = (usual <= CERTAIN * noise) | (window < 0.5 * np.median(window))
    return sounding_frames(heard, power > CERTAIN * noise, masked, pause)


def _drained(queue: list[tuple[int, np.ndarray]], start: int, stop: int) -> np.ndarray:
    """The sum of the pieces from sample `start` to `stop`. Those that end there leave the queue."""
    total = np.zeros(stop - start)
    for first, piece in queue:
        low, high = max(first, start), min(first + len(piece), stop)
        if low < high:
            total[low - start : high - start] += piece[low - first : high - first]
    queue[:] = [(first, piece) for first, piece in queue if first + len(piece) > stop]
    return total
