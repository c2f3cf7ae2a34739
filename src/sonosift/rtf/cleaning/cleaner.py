"""What every way of cleaning shares: working channels, restraint, the method and the tally."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sonosift.dsp import speech
from sonosift.dsp.health import DEAD
from sonosift.dsp.stft import Stft
from sonosift.parallel import own_threads
from sonosift.rtf.cleaning.beams import Beam
from sonosift.rtf.cleaning.restraint import Restraint, Tally

METHODS = ("wiener", "mvdr", "mpdr", "lcmv", "noise-reference")
LOWEST_SHARE = 1 / 32  # of the bins hold the hum and offset that a dead channel may still have
RECOVERY = 1.0  # s of sound after which a dead channel is used again
FAILURE = 0.03  # s of silence after which it is dead: a single frame may fall into a null

Estimates = tuple[np.ndarray, np.ndarray | None]
"""`(bins, frames)`: the reference without steady noise; and the talker alone, if known."""

Estimator = Callable[[np.ndarray], Estimates]
"""Takes consecutive spectra `(bins, mics, frames)`."""

EstimatorFor = Callable[[np.ndarray, int], Estimator]


@dataclass(frozen=True, eq=False)
class _Chain:
    """The filters for one set of working channels, whose reference is in `row`."""

    rows: np.ndarray
    row: int
    estimator: Estimator
    restraint: Restraint
    beam: Beam | None


class Cleaner:
    """Turns consecutive spectra `(bins, channels, frames)` of `stft` into `(bins, 1, frames)`.

    Parameters
    ----------
    estimator_for : callable
        From the indices of the working channels, and the reference's row among them, to an
        `Estimator`. It is called again when a channel dies or recovers.
    stft : Stft
    rate : float
    row : int
        The reference. While it is dead, the first working channel stands in.
    method : str
    causal : bool
        Whether each frame is taken alone, so that none depends on a later one.
    directional : ndarray of bool, (channels,), or False
        The channels that may be silent by where the sources are.
    scale : float
        The spectra are divided by it, which keeps single precision in range. By default it is that
        of the first sound.
    is_matched : bool
        As for `Restraint`.

    Attributes
    ----------
    tally : Tally
    failed : set of int
        The channels that have been dead at some time.
    """

    def __init__(
        self,
        estimator_for: EstimatorFor,
        stft: Stft,
        rate: float,
        row: int,
        method: str,
        causal: bool = False,
        directional: np.ndarray | bool = False,
        scale: float = 0.0,
        is_matched: bool = False,
    ) -> None:
        self._estimator_for, self._row, self._method = estimator_for, row, method
        self._causal, self._is_judged = causal, np.logical_not(directional)
        self._step = stft.hop / rate / speech.time_scale(rate)
        self.tally = Tally()
        self._chains: dict[bytes, _Chain] = {}
        self._scale, self._is_matched = scale, is_matched
        self._silent_for = self._dead_for = np.zeros(1)
        self.failed: set[int] = set()

    def prepare(self, channels: int) -> None:
        """Build the filters for so many channels now, and not when the first sound comes."""
        self._chain(np.ones(channels, bool))

    def __call__(self, spectra: np.ndarray, talker: np.ndarray | None = None) -> np.ndarray:
        """`talker` `(bins, frames)` is an estimate from elsewhere, to use as the estimator's."""
        if self._causal:
            frames = np.split(spectra, spectra.shape[2], axis=2)
            return np.hstack([self._cleaned(frame, None) for frame in frames])[:, None]
        with own_threads():
            return self._cleaned(spectra, talker)[:, None]

    def _cleaned(self, spectra: np.ndarray, talker: np.ndarray | None) -> np.ndarray:
        self._scale = self._scale or float(np.abs(spectra).max())
        if not spectra.any():
            return spectra[:, self._row]
        spectra = (spectra / self._scale).astype(np.complex64, copy=False)
        working = self._working(spectra)
        changes = np.flatnonzero(np.diff(working).any(axis=0)) + 1
        parts = []
        for start, stop in pairwise([0, *changes, spectra.shape[2]]):
            chain = self._chain(working[:, start])
            run = spectra[..., start:stop]
            run = run if working[:, start].all() else run[:, chain.rows]
            given = None if talker is None else talker[:, start:stop] / self._scale
            parts.append(self._filtered(chain, run, given))
        return self._scale * np.hstack(parts)

    def _working(self, spectra: np.ndarray) -> np.ndarray:
        """Which channels work in each frame, `(channels, frames)`."""
        upper = spectra[int(LOWEST_SHARE * len(spectra)) :]
        power = np.sum(upper.real**2 + upper.imag**2, axis=0)
        usual = np.sort(power, axis=0)[-1 - (len(power) - 1) // 4]
        working = np.empty(power.shape, bool)
        for n, silent in enumerate((power < DEAD * usual).T & self._is_judged):
            self._silent_for = (self._silent_for + self._step) * silent
            left = (self._dead_for - self._step * (usual[n] > 0)).clip(0)
            self._dead_for = np.where(self._silent_for >= FAILURE, RECOVERY, left)
            working[:, n] = (self._dead_for == 0) | (self._dead_for.min() > 0)
        self.failed.update(np.flatnonzero(~working.all(axis=1)).tolist())
        return working

    def _chain(self, working: np.ndarray) -> _Chain:
        key = working.tobytes()
        if key not in self._chains:
            rows = np.flatnonzero(working)
            row = int(np.searchsorted(rows, self._row)) if working[self._row] else 0
            memory = speech.NOISE_MEMORY / self._step
            beam = None if self._method == "wiener" else Beam(self._method, row, memory)
            # One more is kept, since a loose contact comes and goes.
            self._chains = dict(list(self._chains.items())[-1:])
            restraint = Restraint(self._step, len(rows), self._is_matched)
            self._chains[key] = _Chain(rows, row, self._estimator_for(rows, row), restraint, beam)
        return self._chains[key]

    def _filtered(self, chain: _Chain, spectra: np.ndarray, given: np.ndarray | None) -> np.ndarray:
        heard = spectra[:, chain.row]
        safe, talker = chain.estimator(spectra)
        if (talker := talker if given is None else given) is None:
            talker = safe
        else:
            safe = safe + np.float32(chain.restraint.share(heard, safe, talker)) * (talker - safe)
        output = chain.beam(spectra, talker, safe) if chain.beam else safe
        self.tally.add(heard, safe, output)
        return output
