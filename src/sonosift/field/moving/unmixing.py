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
from sonosift.field.moving.fit import TINY, absorb, as_made, beam_energy, doppler_factors, on_beam
from sonosift.field.moving.passage import Passage
from sonosift.field.moving.scanning import GOLDEN

SWEEPS = 6
INSTANTS, FREQUENCIES = 24, 24
LEAST_RESPONSE = 0.02  # of a beam to its own source: dividing by less would amplify errors
NO_LEAK = 1e-6
ROUNDS = 8  # of taking the others' leaks out of each spectrum
SMOOTHING = 3  # bins


@dataclass(frozen=True, eq=False)
class Unmixed:
    """The `beams` of `passages`, and the `residual` `(mics, n)` of their `block`.

    Spectra have `bins` from 0 Hz up. `background` `(bins,)` is as `Scan.background` gives it.
    """

    block: Block
    passages: Sequence[Passage]
    beams: Sequence[np.ndarray]
    residual: np.ndarray
    bins: int
    background: np.ndarray | float

    @classmethod
    def of(
        cls, block: Block, passages: Sequence[Passage], bins: int, background: np.ndarray | float
    ) -> Self:
        """Sound that cannot be told apart goes to the earlier of `passages`."""
        residual = block.samples.copy()
        beams = [absorb(passage, residual) for passage in passages]
        for _ in range(_sweeps(passages) - 1):
            for beam, passage in zip(beams, passages, strict=True):
                beam += absorb(passage, residual)
        return cls(block, passages, beams, residual, bins, background)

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
        responses, noise_gains, dopplers, frequencies = self._responses()
        noise = self.noise_energy.mean(axis=0) * (self.bins - 1) / self.block.window.sum()
        grid = np.linspace(0, np.pi, self.bins)
        at = np.interp(np.outer(dopplers, grid), frequencies, np.arange(FREQUENCIES))
        at = at.round().astype(np.intp).reshape(*dopplers.shape, self.bins)
        excess = self.powers.copy()
        for k, passage in enumerate(self.passages):
            gain = np.take_along_axis(noise_gains[..., k], at[:, k], 1).mean(axis=0)
            excess[k] -= gain * as_made(noise * self.background, doppler_factors([passage]))
        # Instants are few, so each stands for the Doppler shifts between it and the next.
        ratios = dopplers[:, :, None] / dopplers[:, None]
        widths = 2 * np.ptp(ratios, axis=0) / INSTANTS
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

    def _responses(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each beam's power for each source `(instants, frequencies, beams, sources)` and for
        noise; the Doppler factors `(instants, sources)`; and the frequencies heard, in radians a
        sample."""
        shares = (np.arange(INSTANTS) + np.arange(INSTANTS) * GOLDEN % 1) / INSTANTS
        weight = np.cumsum(self.block.window)
        instants = weight.searchsorted(shares * weight[-1])
        frequencies = np.geomspace(
            np.pi / min(self.bins, 16 * self.block.guard), np.pi, FREQUENCIES
        )
        vectors, dopplers, loudness = map(
            np.array,
            zip(*(_steering(p, instants, frequencies) for p in self.passages), strict=True),
        )
        vectors = vectors.transpose(1, 2, 0, 3)
        gram = vectors.conj() @ vectors.swapaxes(2, 3)
        solver = np.zeros(gram.shape, gram.dtype)
        for _ in range(_sweeps(self.passages)):
            for k, passage in enumerate(self.passages):
                change = -(gram[:, :, [k]] @ solver)[:, :, 0]
                change[..., k] += 1
                solver[:, :, k] += passage.relaxation * change
        mixing = solver @ gram
        responses = squares(mixing) * loudness.T[:, None, None]
        return responses, np.vecdot(solver, mixing).real, dopplers.T, frequencies


def _sweeps(passages: Sequence[Passage]) -> int:
    return 1 if len(passages) == 1 and passages[0].relaxation == 1 else SWEEPS


def _steering(
    passage: Passage, instants: np.ndarray, frequencies: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At these samples of the block: vectors `(instants, frequencies, mics)` of about unit length,
    and `(instants,)` the Doppler factor and the beam's power against its mean."""
    knots = np.abs(passage.arrivals - instants[:, None]).argmin(axis=1)
    shares, doppler = passage.shares[knots], passage.doppler[knots]
    columns, x = np.divmod(instants, passage.step)
    table = passage.received[0]
    made = (table[:, columns + 1] + x / passage.step * np.diff(table)[:, columns + 1]).T
    factors = np.vecdot(shares, doppler)
    phases = (frequencies / factors[:, None])[..., None] * (made - made[:, :1])[:, None]
    phases = phases.astype(np.float32)
    vectors = np.sqrt(shares, dtype=np.float32)[:, None] * (np.cos(phases) + 1j * np.sin(phases))
    vectors = vectors.reshape(*vectors.shape[:2], -1, len(passage.steering.mics)).sum(axis=2)
    return vectors, factors, passage.hearing[knots] / passage.hearing[knots].mean()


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
