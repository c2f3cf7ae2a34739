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
LEAST_RESPONSE = 0.02  # of a beam to its own source: dividing by less would amplify errors
NO_LEAK = 1e-6
ROUNDS = 8  # of taking the others' leaks out of each spectrum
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
        """What those would be for each source alone. By chance they may be negative."""
        responses, noise_gains = self.sweeps.responses()
        dopplers = np.transpose([passage.snapshots.doppler for passage in self.passages])
        frequencies = self.passages[0].snapshots.frequencies
        noise = self.noise_energy.mean(axis=0) * (self.bins - 1) / self.block.window.sum()
        grid = np.linspace(0, np.pi, self.bins)
        at = np.interp(np.outer(dopplers, grid), frequencies, np.arange(len(frequencies)))
        at = at.round().astype(np.intp).reshape(*dopplers.shape, self.bins)
        excess = self.powers.copy()
        for k, passage in enumerate(self.passages):
            gain = np.take_along_axis(noise_gains[..., k], at[:, k], 1).mean(axis=0)
            excess[k] -= gain * as_made(noise * self.background, doppler_factors([passage]))
        # Instants are few, so each stands for the Doppler shifts between it and the next.
        ratios = dopplers[:, :, None] / dopplers[:, None]
        widths = 2 * np.ptp(ratios, axis=0) / len(ratios)
        own = np.zeros(excess.shape)
        _without_leaks(
            excess, np.ascontiguousarray(responses.transpose(2, 3, 0, 1)), at, ratios, widths, own
        )
        return own

    def cleaned(self, index: int) -> np.ndarray:
        """The spectrum of that beam, through the Wiener filter of its source."""
        own, whole = (
            scipy.ndimage.uniform_filter1d(p[index], SMOOTHING)
            for p in (self.own_powers, self.powers)
        )
        return self.beams[index] * on_beam(
            (own / whole.clip(TINY)).clip(0, 1), len(self.beams[index])
        )


@kernel
def _without_leaks(
    excess: np.ndarray,
    responses: np.ndarray,
    at: np.ndarray,
    ratios: np.ndarray,
    widths: np.ndarray,
    own: np.ndarray,
) -> None:
    """Solve `excess_k(f) = Σ_j mean_t responses_kj(t, f) own_j(f · ratios_kj(t))`, by sweeps."""
    count, bins = excess.shape
    instants = len(at)
    sums = np.zeros((count, bins + 1))
    for _ in range(ROUNDS if count > 1 else 1):
        for k in range(count):
            leak, response = np.zeros(bins), np.zeros(bins)
            for t in range(instants):
                for f in range(bins):
                    response[f] += responses[k, k, t, at[t, k, f]] / instants
                for j in range(count):
                    for f in range(bins if j != k else 0):
                        share = responses[k, j, t, at[t, k, f]]
                        if share > NO_LEAK:
                            middle, half = f * ratios[t, k, j] + 0.5, (1 + f * widths[k, j]) / 2
                            inside = _below(sums[j], middle + half) - _below(sums[j], middle - half)
                            leak[f] += share * inside / (2 * half * instants)
            for f in range(bins):
                own[k, f] = (excess[k, f] - leak[f]) / max(response[f], LEAST_RESPONSE)
                sums[k, f + 1] = sums[k, f] + max(own[k, f], 0.0)


@kernel
def _below(sums: np.ndarray, edge: float) -> float:
    edge = min(max(edge, 0.0), len(sums) - 1.001)
    whole = int(edge)
    return sums[whole] + (edge - whole) * (sums[whole + 1] - sums[whole])
