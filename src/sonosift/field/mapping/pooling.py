"""Cross-spectra averaged over as many neighbouring bins as share one steering vector."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sonosift.dsp.covariance import adjoint, diagonal
from sonosift.field.measurement import FRAME_OVER_DELAY
from sonosift.field.model import SoundField

HANN_REDUNDANCY = 2.0  # neighbouring bins that share one independent value


@dataclass(frozen=True, eq=False)
class Pools:
    """Runs of `sizes` bins from `starts` on, about `frequencies`; each `(pools,)`.

    `csm` `(pools, mics, mics)` is the mean of a run's cross-spectra, of so many `snapshots`.
    """

    starts: np.ndarray
    sizes: np.ndarray
    frequencies: np.ndarray
    snapshots: np.ndarray
    csm: np.ndarray

    @classmethod
    def of(cls, sound: SoundField) -> Self:
        steering, width, count = sound.steering, sound.measurement.bin_width, len(sound.frequencies)
        widest = steering.speed_of_sound / steering.layout.aperture / FRAME_OVER_DELAY
        has_images = steering.propagation.room is not None
        starts = np.arange(0, count, max(int(widest / width), 1) if width and not has_images else 1)
        sizes = np.diff(starts, append=count)
        csm = np.array(
            [sound.csm[a : a + n].mean(axis=0) for a, n in zip(starts, sizes, strict=True)]
        )
        return cls(
            starts,
            sizes,
            np.add.reduceat(sound.frequencies, starts) / sizes,
            sound.snapshots * (1 + (sizes - 1) / HANN_REDUNDANCY),
            csm / np.outer(sound.gains, sound.gains.conj()),
        )

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(values[chosen] for values in vars(self).values()))

    @property
    def power(self) -> np.ndarray:
        """Pa² a bin at the average microphone, `(pools,)`; positive."""
        return diagonal(self.csm).mean(axis=1).clip(1e-200)

    @property
    def bins(self) -> list[np.ndarray]:
        """Each run's indices."""
        return [np.arange(a, a + n) for a, n in zip(self.starts, self.sizes, strict=True)]

    def mean(self, spectra: np.ndarray) -> np.ndarray:
        """`(pools, ...)` of `spectra` `(bins, ...)`."""
        return np.array([spectra[bins].mean(axis=0) for bins in self.bins])

    def without_sources(self, sound: SoundField) -> Self:
        """Less what the point sources of `sound` make, each bin at its own frequency."""
        if not sound.sources:
            return self
        csm, deviations = self.csm.copy(), np.sqrt(sound.spectra)
        vectors = sound.transfer(sound.frequencies[np.concatenate(self.bins)])
        runs = np.split(vectors, np.cumsum(self.sizes)[:-1])
        for matrix, bins, run in zip(csm, self.bins, runs, strict=True):
            columns = np.hstack(list(run * deviations[bins, None]))
            matrix -= columns @ adjoint(columns) / len(bins)
        return replace(self, csm=csm)
