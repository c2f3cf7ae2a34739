"""Emitters fitted to some blocks by least squares, one at a time, and the residual they leave.

Spectra here are *densities*: the variance that white noise of the same height would have.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import scipy

from sonosift.acoustics.motion import Motion
from sonosift.acoustics.steering import Steering
from sonosift.field.moving.blocks import Block, between, binned, even_size, squares
from sonosift.field.moving.passage import Passage
from sonosift.field.moving.sweeping import Sweeps
from sonosift.parallel import map_slices

Result = TypeVar("Result")

DOPPLER_FACTORS = 24  # quantiles that stand for all of a passage's
NEGLIGIBLE = 1e-4  # of the sound, which a last sweep may still move
RESOLVING, MOST_BLUR = 1.5, 100.0  # wavelengths across the array; the factor far below that
TINY = 1e-30


@dataclass(eq=False)
class Emitter:
    """A source at `place`, with a passage and a beam's spectrum for each block.

    It may be moved along its `free` axes `(3,)`. `power` `(bins,)` is its beam's density.
    `began_as_copy` says whether what it first took of the residual was like the others' sound.
    """

    place: np.ndarray
    moves: bool
    free: np.ndarray
    passages: list[Passage] = field(default_factory=list)
    beams: list[np.ndarray] = field(default_factory=list)
    power: np.ndarray = field(default_factory=lambda: np.zeros(0))
    began_as_copy: bool = False

    def doppler_factors(self) -> np.ndarray:
        """Some that stand for all."""
        return doppler_factors(self.passages)

    def nearest_range(self) -> float:
        """Metres from the array, where it comes nearest."""
        return min(p.steering.ranges(p.course[::8]).min() for p in self.passages)


State = tuple[dict[Emitter, Emitter], list[np.ndarray], Motion]


class Fit:
    """It changes in place, since residuals are large. Spectra have `bins` from 0 Hz up."""

    def __init__(
        self, blocks: Sequence[Block], steering: Steering, rate: float, motion: Motion, bins: int
    ) -> None:
        self.blocks, self.steering, self.rate, self.motion = blocks, steering, rate, motion
        self.bins = bins
        self.emitters: list[Emitter] = []
        self.residuals = [block.samples.copy() for block in blocks]
        self.duration = sum(block.window.sum() for block in blocks)
        self._spectra: list[np.ndarray] | None = None
        self._noise: np.ndarray | None = None
        self.total = self.noise

    def each(self, work: Callable[[int], Result]) -> list[Result]:
        """`work` for each block's index, on all threads."""
        return map_slices(lambda part: work(part.start), len(self.blocks), 1)

    @property
    def spectra(self) -> list[np.ndarray]:
        """Each residual's `Block.transform`."""
        if self._spectra is None:
            self._spectra = self.each(lambda n: self.blocks[n].transform(self.residuals[n]))
        return self._spectra

    @property
    def noise(self) -> np.ndarray:
        """The residual's density `(bins,)` at the average microphone."""
        if self._noise is None:
            spectra = self.spectra
            power = np.sum(self.each(lambda n: squares(spectra[n]).mean(axis=0)), axis=0)
            self._noise = binned(power, self.bins) * (self.bins - 1) / self.duration + TINY
        return self._noise

    @cached_property
    def blur(self) -> np.ndarray:
        """`(bins,)`: how many times more the beams err where the array is too small for them."""
        frequencies = np.linspace(0, self.rate / 2, self.bins)
        corner = RESOLVING * self.steering.speed_of_sound / self.steering.layout.aperture
        corner = min(corner, self.rate / 8)
        return np.minimum(1 + (corner / frequencies.clip(frequencies[1])) ** 4, MOST_BLUR)

    def probe(self, place: np.ndarray, moves: bool, free: np.ndarray) -> Emitter:
        """The emitter that would take the most from the residual. It is not added."""
        emitter = Emitter(place, moves, free, self._passages(place, moves))
        emitter.beams = self.each(lambda n: emitter.passages[n].gather(self.residuals[n]))
        self._measure(emitter)
        return emitter

    def add(self, emitter: Emitter) -> None:
        """One that `probe` has just given."""
        self._subtract(emitter, 1)
        self.emitters.append(emitter)

    def remove(self, emitter: Emitter) -> None:
        self._subtract(emitter, -1)
        self.emitters.remove(emitter)

    def move(self, emitter: Emitter, place: np.ndarray) -> None:
        """Fit it anew at `place`, by the fit's present `motion`."""
        self._subtract(emitter, -1)
        emitter.place, emitter.passages = place, self._passages(place, emitter.moves)
        emitter.beams = self.each(lambda n: absorb(emitter.passages[n], self.residuals[n]))
        self._measure(emitter)

    def solve(self) -> None:
        """Share the sound out anew among the emitters."""
        negligible = NEGLIGIBLE * len(self.steering.mics) * (self.total + 0.01 * self.total.mean())
        negligible += self.noise

        def work(n: int) -> None:
            passages, beams = (
                [e.passages[n] for e in self.emitters],
                [e.beams[n] for e in self.emitters],
            )
            Sweeps(passages, beams, self.residuals[n]).run(negligible)
            for emitter, beam in zip(self.emitters, beams, strict=True):
                emitter.beams[n] = beam

        self.each(work)
        for emitter in self.emitters:
            self._measure(emitter)
        self._spectra = self._noise = None

    def state(self) -> State:
        """What `restore` needs to come back here."""
        emitters = {e: replace(e, beams=list(e.beams)) for e in self.emitters}
        return emitters, [residual.copy() for residual in self.residuals], self.motion

    def restore(self, state: State) -> None:
        emitters, self.residuals, self.motion = state
        for emitter, earlier in emitters.items():
            vars(emitter).update(vars(earlier))
        self.emitters = list(emitters)
        self._spectra = self._noise = None

    def _passages(self, place: np.ndarray, moves: bool) -> list[Passage]:
        motion = self.motion if moves else None
        return [Passage(place, motion, self.steering, self.rate, block) for block in self.blocks]

    def _subtract(self, emitter: Emitter, sign: int) -> None:
        self.each(
            lambda n: emitter.passages[n].subtract(sign * emitter.beams[n], self.residuals[n])
        )
        self._spectra = self._noise = None

    def _measure(self, emitter: Emitter) -> None:
        energy = self.each(lambda n: beam_energy(emitter.passages[n], emitter.beams[n], self.bins))
        duration = sum(passage.duration for passage in emitter.passages)
        emitter.power = np.sum(energy, axis=0) * (self.bins - 1) / duration


def absorb(passage: Passage, residual: np.ndarray) -> np.ndarray:
    """Take out of `residual` what could be this passage's sound. Returns its beam's spectrum."""
    beam = passage.gather(residual)
    passage.subtract(beam, residual)
    return beam


def beam_energy(passage: Passage, beam: np.ndarray, bins: int) -> np.ndarray:
    """`(bins,)`, under the block's window."""
    return signal_energy(scipy.fft.irfft(beam) * passage.taper, bins)


def signal_energy(signal: np.ndarray, bins: int) -> np.ndarray:
    return binned(squares(scipy.fft.rfft(signal, even_size(len(signal)))), bins)


def doppler_factors(passages: Sequence[Passage]) -> np.ndarray:
    """`DOPPLER_FACTORS` quantiles of those of all microphones and times."""
    factors = np.sort(np.concatenate([p.doppler[p.window > 0].ravel()[::11] for p in passages]))
    return factors[
        ((np.arange(DOPPLER_FACTORS) + 0.5) / DOPPLER_FACTORS * len(factors)).astype(int)
    ]


def as_made(density: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """A `density` `(bins,)` at the microphones, in the beam of a source with these Doppler factors.

    Above half the rate, the beam reads the aliases.
    """
    mirrored = np.concatenate([density, density[-2:0:-1]])
    mirrored = np.tile(mirrored, int(factors.max() // 2) + 1)
    edges = (np.arange(len(density) + 1) - 0.5) * factors[:, None] + 0.5
    return np.mean(between(mirrored, edges) / factors[:, None], axis=0) + TINY


def on_beam(values: np.ndarray, size: int) -> np.ndarray:
    """`values` `(bins,)` from 0 Hz to half the rate, at the `size` frequencies of a spectrum."""
    return np.interp(np.linspace(0, 1, size), np.linspace(0, 1, len(values)), values)
