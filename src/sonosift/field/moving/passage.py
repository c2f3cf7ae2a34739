"""One source during one block: the linear map from its signal to the microphones, and its adjoint.

A monopole whose pressure at 1 m is `s` when at rest is heard as `s(τ) / (r (1 - M_r))`, where `r`
and the Mach number `M_r` towards the microphone are those at the time `τ` of emission. Delays and
amplitudes are those of `Propagation.paths`, at knots between which cubics interpolate.

The unknown is not `s` but the *beam* `s √h`, where the `hearing` `h` is the power that all
microphones get of a unit source. The adjoint is then its own inverse, and noise stays white.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from sonosift.acoustics.motion import Motion
from sonosift.acoustics.steering import Steering
from sonosift.compiled import kernel
from sonosift.field.moving.blocks import Block, even_size, spread_shares

FINE = 8  # times a signal is oversampled: linear interpolation then errs by under -45 dB
KNOT_ANGLE = 0.2  # radians that a path turns between knots: cubics err by 4e-5 of its radius
STEPS = 4, 128  # samples between knots
SPARE_KNOTS = 4  # at either end, for the cubics
NUDGE = 1e-5  # of the array's aperture
INSTANTS, FREQUENCIES = 24, 48  # at which sources are compared


class Snapshots(NamedTuple):
    """A source as if still, at some instants of a block, and at `frequencies` in radians a sample.

    `vectors` `(instants, frequencies, mics)` have about unit length. `doppler` `(instants,)` is
    the array's mean factor, and `loudness` the beam's power against its mean.
    """

    frequencies: np.ndarray
    vectors: np.ndarray
    doppler: np.ndarray
    loudness: np.ndarray


@dataclass(frozen=True, eq=False)
class Passage:
    """The source at `place` in a region with `motion`, or a fixed one, as heard in `block`."""

    place: np.ndarray
    motion: Motion | None
    steering: Steering
    rate: float
    block: Block

    @cached_property
    def step(self) -> int:
        """Samples between knots."""
        if self.motion is None:
            return STEPS[1]
        # A straight path bends too, as seen from a microphone beside it.
        speed = self.motion.top_speeds(self.place[None])[0]
        bending = max(self.motion.bending, 2 * speed / self.steering.layout.aperture, 1e-9)
        bending /= 1 - min(speed / self.steering.speed_of_sound, 0.9)
        return int(2 ** np.floor(np.log2(np.clip(KNOT_ANGLE * self.rate / bending, *STEPS))))

    def positions(self, samples: np.ndarray) -> np.ndarray:
        """Where the source is `(n, 3)` at these times, in samples."""
        if self.motion is None:
            return np.tile(self.place, (len(samples), 1))
        return self.motion.at(self.place, samples / self.rate)

    def paths(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Amplitudes, and delays in samples, each `(n, mics)`."""
        amplitudes, delays = self.steering.propagation.paths(positions, self.steering.mics)
        return amplitudes[:, 0], self.rate * delays[:, 0]

    @cached_property
    def knots(self) -> np.ndarray:
        """The times of emission `(knots,)`, in samples, that span all that the block holds."""
        heard = np.array([0.0, self.block.length]) + self.block.start
        made = heard
        for _ in range(200):
            delays = self.paths(self.positions(made))[1]
            made, before = heard - [delays[0].max(), delays[1].min()], made
            if np.abs(made - before).max() < self.step / 10:
                break
        first = int(made[0]) - SPARE_KNOTS * self.step
        return np.arange(first, made[1] + (SPARE_KNOTS + 1) * self.step, self.step).astype(int)

    @property
    def size(self) -> int:
        """Samples in the beam, which begins at the first knot."""
        return even_size(self.knots[-1] - self.knots[0] + 1)

    @cached_property
    def course(self) -> np.ndarray:
        """The positions `(knots, 3)`."""
        return self.positions(self.knots)

    @cached_property
    def _paths(self) -> tuple[np.ndarray, np.ndarray]:
        return self.paths(self.course)

    @property
    def delays(self) -> np.ndarray:
        """Samples `(knots, mics)`."""
        return self._paths[1]

    @cached_property
    def doppler(self) -> np.ndarray:
        """`(knots, mics)`: the frequency heard over that made, `1 / (1 - M_r)`."""
        return 1 / (1 + np.gradient(self.delays, self.step, axis=0))

    @cached_property
    def hearing(self) -> np.ndarray:
        """`(knots,)`: the energy at all microphones over that at 1 m."""
        return np.sum(self._paths[0] ** 2 * self.doppler, axis=1)

    @cached_property
    def shares(self) -> np.ndarray:
        """Each microphone's part `(knots, mics)` of the `hearing`."""
        return self._paths[0] ** 2 * self.doppler / self.hearing[:, None]

    @cached_property
    def arrivals(self) -> np.ndarray:
        """When each knot's sound is at the array, in samples of the block."""
        return self.knots + self.delays.mean(axis=1) - self.block.start

    @cached_property
    def window(self) -> np.ndarray:
        """The block's, at the knots."""
        return self.by_arrival(self.block.window, self.arrivals)

    @property
    def duration(self) -> float:
        """Samples of the beam under the window."""
        return float(self.window.sum() * self.step)

    @cached_property
    def taper(self) -> np.ndarray:
        """The block's, at each sample of the beam."""
        return self.by_arrival(self.block.taper, self.sampled(self.arrivals)).astype(np.float32)

    def by_arrival(self, values: np.ndarray, arrivals: np.ndarray) -> np.ndarray:
        """`values` at the block's samples, interpolated at `arrivals`; 0 beyond them."""
        return np.interp(arrivals, np.arange(self.block.length), values, 0, 0)

    def sampled(self, values: np.ndarray) -> np.ndarray:
        """`values` at the knots, for each sample of the beam."""
        return np.interp(np.arange(self.size), self.knots - self.knots[0], values)

    @cached_property
    def received(self) -> tuple[np.ndarray, np.ndarray]:
        """The beam's sample and its gain, each `(mics, n)`, at every `step`-th one of the block.

        They begin one step before the block.
        """
        count = -(-self.block.length // self.step) + 3
        made, gains = np.empty((2, self.delays.shape[1], count))
        unit = self._paths[0] / np.sqrt(self.hearing)[:, None]
        lead = self.block.start - self.step - self.knots[0]
        tables = (np.ascontiguousarray(table.T) for table in (self.delays, unit))
        _invert(*tables, float(lead), float(self.step), made, gains)
        return made, gains

    @cached_property
    def snapshots(self) -> Snapshots:
        weight = np.cumsum(self.block.window)
        instants = weight.searchsorted(spread_shares(INSTANTS) * weight[-1])
        frequencies = np.geomspace(np.pi / (64 * self.block.guard), np.pi, FREQUENCIES)
        knots = self.arrivals.searchsorted(instants).clip(0, len(self.knots) - 1)
        factors = np.vecdot(self.shares[knots], self.doppler[knots])
        columns, x = np.divmod(instants, self.step)
        before, after = self.received[0][:, columns + 1], self.received[0][:, columns + 2]
        made = (before + x / self.step * (after - before)).T
        phases = (frequencies / factors[:, None])[..., None] * (made - made[:, :1])[:, None]
        phases, sizes = phases.astype(np.float32), np.sqrt(self.shares[knots], dtype=np.float32)
        vectors = sizes[:, None] * (np.cos(phases) + 1j * np.sin(phases))
        return Snapshots(
            frequencies, vectors, factors, self.hearing[knots] / self.hearing[knots].mean()
        )

    def gather(self, samples: np.ndarray) -> np.ndarray:
        """The spectrum of the beam that the adjoint makes of `samples` `(mics, n)`."""
        fine = np.zeros(FINE * self.size, np.float32)
        _gather(samples, *self.received, _cubics(self.step), fine)
        return scipy.fft.rfft(fine)[: self.size // 2 + 1] * _undroop(self.size)

    def subtract(self, spectrum: np.ndarray, samples: np.ndarray) -> None:
        """Take the sound of the beam with this `spectrum` out of `samples` `(mics, n)`."""
        _subtract(self._fine(spectrum), *self.received, _cubics(self.step), samples)

    def sound_at(self, spectrum: np.ndarray, mic: int) -> np.ndarray:
        """The sound `(n,)` of the beam with this `spectrum` at one microphone."""
        tables = (table[[mic]] for table in self.received)
        sound = np.zeros((1, self.block.length), np.float32)
        _subtract(self._fine(-spectrum), *tables, _cubics(self.step), sound)
        return sound[0]

    def correlate(self, spectrum: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """The products `(knots, mics)` of `samples` with a beam's sound, summed near each knot."""
        sums = np.zeros(self.delays.shape)
        _correlate(self._fine(spectrum), *self.received, _cubics(self.step), samples, sums)
        return sums

    def slopes(self) -> np.ndarray:
        """`(knots, mics, 3)`: samples of delay for each metre that the source is displaced."""
        nudge = NUDGE * self.steering.layout.aperture
        moved = [self.paths(self.course + nudge * axis)[1] for axis in np.eye(3)]
        return np.stack([(delays - self.delays) / nudge for delays in moved], axis=2)

    def _fine(self, spectrum: np.ndarray) -> np.ndarray:
        scaled = (spectrum * (FINE * _undroop(self.size))).astype(np.complex64, copy=False)
        return scipy.fft.irfft(scaled, FINE * self.size)


@lru_cache(maxsize=32)
def _undroop(size: int) -> np.ndarray:
    """What makes up for linear interpolation; 0 at the ends of the band."""
    gains = np.sinc(np.fft.rfftfreq(size) / FINE) ** -2
    gains[[0, -1]] = 0
    return gains.astype(np.float32)


@lru_cache
def _cubics(step: int) -> np.ndarray:
    """Lagrange's weights `(4, step)` of the knots around each sample of an interval."""
    x = np.arange(step) / step
    weights = [
        -x * (x - 1) * (x - 2) / 6,
        (x + 1) * (x - 1) * (x - 2) / 2,
        -(x + 1) * x * (x - 2) / 2,
        (x + 1) * x * (x - 1) / 6,
    ]
    return np.array(weights, np.float32)


@kernel
def _cubic(values: np.ndarray, knot: int, x: float) -> tuple[float, float]:
    """The value and slope of the cubic through the four `values` around `knot + x`."""
    before, here, after, last = values[knot - 1], values[knot], values[knot + 1], values[knot + 2]
    second = (before + after) / 2 - here
    third = (last - before) / 6 + (here - after) / 2
    first = after - here - second - third
    return here + x * (first + x * (second + x * third)), first + x * (2 * second + 3 * x * third)


@kernel
def _invert(
    delays: np.ndarray,
    amplitudes: np.ndarray,
    lead: float,
    step: float,
    made: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Solve `made + delay(made) = lead + n·step`, by Newton's method within each interval."""
    for row in range(len(delays)):
        delay, amplitude, knot = delays[row], amplitudes[row], 1
        for n in range(made.shape[1]):
            heard = lead + n * step
            while knot < len(delay) - 3 and (knot + 1) * step + delay[knot + 1] <= heard:
                knot += 1
            x = (heard - knot * step - delay[knot]) / (step + delay[knot + 1] - delay[knot])
            x = min(max(x, -1.0), 2.0)
            value, slope = _cubic(delay, knot, x)
            x = min(max(x + (heard - (knot + x) * step - value) / (step + slope), -1.0), 2.0)
            made[row, n] = (knot + x) * step
            gains[row, n] = _cubic(amplitude, knot, x)[0] * step / (step + slope)


@kernel
def _taps(
    made: np.ndarray,
    gains: np.ndarray,
    cubics: np.ndarray,
    limit: int,
    index: np.ndarray,
    early: np.ndarray,
    late: np.ndarray,
) -> None:
    """For a microphone's samples: their places in the fine beam, and weights there and after."""
    step = cubics.shape[1]
    first, second, third, fourth = cubics[0], cubics[1], cubics[2], cubics[3]
    for n in range(len(made) - 3):
        base = int(FINE * made[n + 1])
        a, b = np.float32(FINE * made[n] - base), np.float32(FINE * made[n + 1] - base)
        c, d = np.float32(FINE * made[n + 2] - base), np.float32(FINE * made[n + 3] - base)
        e, f = np.float32(gains[n]), np.float32(gains[n + 1])
        g, h = np.float32(gains[n + 2]), np.float32(gains[n + 3])
        start = np.uint64(n * step)  # unsigned, so that the loop needs no check for negative ones
        for i in range(np.uint64(step)):
            at = a * first[i] + b * second[i] + c * third[i] + d * fourth[i]
            gain = e * first[i] + f * second[i] + g * third[i] + h * fourth[i]
            whole = np.floor(at)
            index[start + i] = min(max(np.int32(base) + np.int32(whole), 0), np.int32(limit))
            late[start + i] = gain * (at - whole)
            early[start + i] = gain - gain * (at - whole)


@kernel
def _room_for_taps(made: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size = (made.shape[1] - 3) * step
    return np.empty(size, np.uint32), np.empty(size, np.float32), np.empty(size, np.float32)


@kernel
def _gather(
    samples: np.ndarray, made: np.ndarray, gains: np.ndarray, cubics: np.ndarray, fine: np.ndarray
) -> None:
    index, early, late = _room_for_taps(made, cubics.shape[1])
    following = fine[1:]
    for row in range(len(made)):
        _taps(made[row], gains[row], cubics, len(fine) - 2, index, early, late)
        heard = samples[row]
        for n in range(len(heard)):
            at, sample = index[n], heard[n]
            fine[at] += early[n] * sample
            following[at] += late[n] * sample


@kernel
def _subtract(
    fine: np.ndarray, made: np.ndarray, gains: np.ndarray, cubics: np.ndarray, samples: np.ndarray
) -> None:
    index, early, late = _room_for_taps(made, cubics.shape[1])
    following = fine[1:]
    for row in range(len(made)):
        _taps(made[row], gains[row], cubics, len(fine) - 2, index, early, late)
        heard = samples[row]
        for n in range(len(heard)):
            heard[n] -= early[n] * fine[index[n]] + late[n] * following[index[n]]


@kernel
def _correlate(
    fine: np.ndarray,
    made: np.ndarray,
    gains: np.ndarray,
    cubics: np.ndarray,
    samples: np.ndarray,
    sums: np.ndarray,
) -> None:
    step = cubics.shape[1]
    index, early, late = _room_for_taps(made, step)
    following = fine[1:]
    for row in range(len(made)):
        _taps(made[row], gains[row], cubics, len(fine) - 2, index, early, late)
        heard = samples[row]
        for interval in range(made.shape[1] - 3):
            total = np.float32(0)
            for n in range(
                np.uint64(interval * step), np.uint64(min((interval + 1) * step, len(heard)))
            ):
                total += heard[n] * (early[n] * fine[index[n]] + late[n] * following[index[n]])
            knot = int((made[row, interval + 1] + made[row, interval + 2]) / (2 * step) + 0.5)
            sums[min(knot, len(sums) - 1), row] += total
