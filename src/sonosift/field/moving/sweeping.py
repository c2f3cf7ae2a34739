"""Least squares for the beams of one block, one source at a time, and what it leaves mixed.

Where sources sound nearly alike to the array, plain sweeps crawl. Each step is therefore
over-relaxed, at each frequency as far as the sources' steering vectors at some instants call for.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sonosift.field.moving.blocks import between, squares
from sonosift.field.moving.passage import Passage

MOST_RELAXATION = 1.6  # nearer to 2, what is resolved would ring for too long
MOST_SWEEPS = 12
LOADING = 1e-3
CELLS = 32  # bands in which a sweep's gain is judged


@dataclass(eq=False)
class Sweeps:
    """Changes `beams` of `passages`, and the `residual` `(mics, n)` that they leave, in place."""

    passages: Sequence[Passage]
    beams: list[np.ndarray]
    residual: np.ndarray
    done: list[bool] = field(default_factory=list)  # for each sweep, whether it was over-relaxed

    @cached_property
    def gram(self) -> np.ndarray:
        """The steering vectors' products `(instants, frequencies, sources, sources)`."""
        vectors = np.stack([passage.snapshots.vectors for passage in self.passages], axis=2)
        return vectors.conj() @ vectors.swapaxes(2, 3)

    @cached_property
    def relaxations(self) -> np.ndarray:
        """`(frequencies, sources)`: Young's factor, for the part of each that no other mimics."""
        gram = self.gram[::3] + LOADING * np.eye(len(self.passages))
        own = 1 / np.einsum("...kk,...kk->...k", np.linalg.inv(gram), gram).real
        factors = np.minimum(2 / (1 + np.sqrt(np.median(own, axis=0))), MOST_RELAXATION)
        # As a source approaches, the top of its beam is heard folded about half the rate. A plain
        # step may count that sound twice already, and a longer one would diverge.
        for factor, passage in zip(factors.T, self.passages, strict=True):
            snapshots = passage.snapshots
            made = snapshots.frequencies / snapshots.doppler.mean()
            folded = np.pi * (2 / passage.doppler.max() - 1)
            factor[max(made.searchsorted(folded) - 1, 0) :] = 1
        return factors

    def run(self, negligible: np.ndarray) -> None:
        """Until a sweep adds less to each beam than this density `(bins,)`."""
        if len(self.passages) < 2:
            self.sweep(False)
            return
        edges = np.linspace(0, 1, CELLS + 1)
        least = between(negligible, edges * len(negligible)) / len(negligible)
        while len(self.done) < MOST_SWEEPS:
            changes = self.sweep(over_relaxed=bool(self.done))
            gains = [
                between(squares(change), edges * len(change))
                / (2 * len(change) * passage.block.length)
                for change, passage in zip(changes, self.passages, strict=True)
            ]
            if np.mean(np.max(gains, axis=0) / least) < 1:
                break

    def sweep(self, over_relaxed: bool) -> list[np.ndarray]:
        """Let each take what it can of the residual. Returns what they took."""
        changes = []
        for k, passage in enumerate(self.passages):
            change = passage.gather(self.residual)
            if over_relaxed:
                snapshots = passage.snapshots
                heard = np.linspace(0, np.pi, len(change)) * snapshots.doppler.mean()
                change *= np.interp(heard, snapshots.frequencies, self._factors(True)[:, k])
            passage.subtract(change, self.residual)
            self.beams[k] = self.beams[k] + change
            changes.append(change)
        self.done.append(over_relaxed)
        return changes

    def responses(self) -> tuple[np.ndarray, np.ndarray]:
        """After sweeps from silent beams, each beam's power for each source `(instants,
        frequencies, beams, sources)`, and for white noise `(instants, frequencies, beams)`."""
        solver = np.zeros(self.gram.shape, self.gram.dtype)
        for over_relaxed in self.done:
            factors = self._factors(over_relaxed)
            for k in range(len(self.passages)):
                change = -(self.gram[:, :, [k]] @ solver)[:, :, 0]
                change[..., k] += 1
                solver[:, :, k] += factors[:, [k]] * change
        mixing = solver @ self.gram
        loudness = np.transpose([passage.snapshots.loudness for passage in self.passages])
        return squares(mixing) * loudness[:, None, None], np.vecdot(solver, mixing).real

    def _factors(self, over_relaxed: bool) -> np.ndarray:
        return self.relaxations if over_relaxed else np.ones(self.gram.shape[1:3])
