"""One block taken apart for known emitters, with their spectra freed of each other and the noise.

Where the array cannot resolve two sources, a few sweeps of least squares leave sound of each in
the other's beam. The same sweeps on the sources' steering vectors, at some instants and
frequencies, tell how much, and that is taken out of the spectra.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from sonosift.compiled import kernel
from sonosift.field.moving.blocks import Block, binned, squares
from sonosift.field.moving.fit import TINY, as_made, beam_energy, doppler_factors, on_beam
from sonosift.field.moving.passage import Passage
from sonosift.field.moving.sweeping import Sweeps

NEGLIGIBLE = 3e-4  # of the sound, which a last sweep may still move
MIXED = 0.15  # of a source, that its beam loses or that others leak into it
BLURRED = 0.25
LEAST_SHARE = 0.01  # that a guess gives a source, from which it can still grow
NO_LEAK = 1e-5
ROUNDS = 16  # of taking the others' leaks out of each spectrum
SMOOTHING = 3  # bins


@dataclass(frozen=True, eq=False)
class Unmixed:
    """A `block` after its `sweeps`.

    Spectra have `bins` from 0 Hz up. `background` `(bins,)` is as `Scan.background` gives it.
    """

    block: Block
    sweeps: Sweeps
    bins: int
    background: np.ndarray | float

    @classmethod
    def of(
        cls, block: Block, passages: Sequence[Passage], bins: int, background: np.ndarray | float
    ) -> Self:
        """Sound that cannot be told apart goes to the earlier of `passages`."""
        silence = [np.zeros(passage.size // 2 + 1, np.complex64) for passage in passages]
        sweeps = Sweeps(passages, silence, block.samples.copy())
        some = block.samples[:: -(-len(block.samples) // 4)]
        sound = binned(squares(block.transform(some)).mean(axis=0), bins) * bins / block.length
        sweeps.run(NEGLIGIBLE * len(block.samples) * (sound + 0.01 * sound.mean()) + TINY)
        return cls(block, sweeps, bins, background)

    @property
    def passages(self) -> Sequence[Passage]:
        return self.sweeps.passages

    @property
    def beams(self) -> list[np.ndarray]:
        return self.sweeps.beams

    @property
    def residual(self) -> np.ndarray:
        return self.sweeps.residual

    @cached_property
    def noise_energy(self) -> np.ndarray:
        """`(mics, bins)` under the window, with what the beams took of it."""
        mics = len(self.residual)
        left = binned(squares(self.block.transform(self.residual)), self.bins)
        return left * mics / max(mics - len(self.passages), 1)

    @cached_property
    def powers(self) -> np.ndarray:
        """The beams' densities `(emitters, bins)`."""
        pairs = zip(self.passages, self.beams, strict=True)
        return np.array(
            [beam_energy(p, b, self.bins) * (self.bins - 1) / p.duration for p, b in pairs]
        )

    @cached_property
    def own_powers(self) -> np.ndarray:
        """What those would be for each source alone."""
        responses, noise_gains = self._responses
        dopplers = np.transpose([passage.snapshots.doppler for passage in self.passages])
        frequencies, grid = self.passages[0].snapshots.frequencies, np.linspace(0, np.pi, self.bins)
        mixing, noise = np.empty((*responses.shape[2:], self.bins)), np.empty(self.powers.shape)
        density = self.noise_energy.mean(axis=0) * (self.bins - 1) / self.block.window.sum()
        for k, passage in enumerate(self.passages):
            heard = grid * dopplers[:, k].mean()
            mixing[k] = [np.interp(heard, frequencies, row) for row in responses[:, :, k].mean(0).T]
            noise[k] = np.interp(heard, frequencies, noise_gains[..., k].mean(axis=0))
            noise[k] *= as_made(density * self.background, doppler_factors([passage]))
        own = _first_guess((self.powers - noise).clip(TINY), mixing)
        ratios = np.quantile(dopplers[:, :, None] / dopplers[:, None], [0.05, 0.95], axis=0)
        _deconvolve(self.powers + TINY, noise + TINY, mixing, ratios, own)
        return own

    def resolved_from(self) -> float:
        """Radians a sample, under which some beam holds too little of its own source to tell."""
        own = np.einsum("tfkk->fk", self._responses[0]) / len(self._responses[0])
        blurred = np.flatnonzero(own.min(axis=1) < BLURRED)
        return float(self.passages[0].snapshots.frequencies[blurred[-1]]) if len(blurred) else 0.0

    @cached_property
    def _responses(self) -> tuple[np.ndarray, np.ndarray]:
        return self.sweeps.responses()

    def cleaned(self, index: int) -> np.ndarray:
        """The spectrum of that beam, through the Wiener filter of its source."""
        own, whole = (
            scipy.ndimage.uniform_filter1d(p[index], SMOOTHING)
            for p in (self.own_powers, self.powers)
        )
        return self.beams[index] * on_beam(
            (own / whole.clip(TINY)).clip(0, 1), len(self.beams[index])
        )


def _first_guess(excess: np.ndarray, mixing: np.ndarray) -> np.ndarray:
    """Each beam's own sound; where they are mixed, all of it shared out as in the octave above."""
    own = np.einsum("kkf->kf", mixing)
    is_mixed = (np.abs(own - 1) > MIXED) | (mixing.sum(axis=1) - own > MIXED)
    guess = excess.copy()
    for k, row in enumerate(is_mixed):
        limit = len(row) if row.all() else int(row.argmin())
        above = excess[:, limit : 2 * limit].sum(axis=1) if not row.all() else excess.sum(axis=1)
        share = max(above[k] / above.sum(), LEAST_SHARE) if limit else 0.0
        guess[k, :limit] = share * excess[:, :limit].sum(axis=0)
    return guess


@kernel
def _deconvolve(
    powers: np.ndarray, noise: np.ndarray, mixing: np.ndarray, ratios: np.ndarray, own: np.ndarray
) -> None:
    """Improve `own` towards `powers_k(f) = Σ_j mixing_kj(f) own_j(f') + noise_k(f)`.

    `f'` runs between `f` times the two `ratios_kj`. The updates are multiplicative, so what the
    beams cannot tell stays as it was guessed.
    """
    count, bins = powers.shape
    sums = np.zeros((count, bins + 1))
    for _ in range(ROUNDS):
        model = noise.copy()
        for j in range(count):
            sums[j, 1:] = np.cumsum(own[j])
            for k in range(count):
                for f in range(bins):
                    if j == k:
                        model[k, f] += mixing[k, k, f] * own[k, f]
                    elif mixing[k, j, f] > NO_LEAK:
                        low, high = f * ratios[0, k, j], f * ratios[1, k, j] + 1
                        inside = max(_below(sums[j], high) - _below(sums[j], low), 0.0)
                        model[k, f] += mixing[k, j, f] * inside / (high - low)
        for j in range(count):
            for f in range(bins):
                found = expected = 0.0
                for k in range(count):
                    there = min(int(2 * f / (ratios[0, k, j] + ratios[1, k, j]) + 0.5), bins - 1)
                    weight = mixing[k, j, there] ** 2  # a faint leak is too roughly known to tell
                    found += weight * powers[k, there] / model[k, there]
                    expected += weight
                own[j, f] *= found / (expected + TINY)


@kernel
def _below(sums: np.ndarray, edge: float) -> float:
    edge = min(max(edge, 0.0), len(sums) - 1.001)
    whole = int(edge)
    return sums[whole] + (edge - whole) * (sums[whole + 1] - sums[whole])
