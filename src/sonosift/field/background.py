"""The sound of the rig alone, on the channels and bins of a run."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from sonosift.dsp import welch
from sonosift.dsp.covariance import adjoint, diagonal, inner
from sonosift.dsp.cross_spectra import CrossSpectra
from sonosift.dsp.recording import Recording
from sonosift.parallel import map_slices

BLOCK_VALUES = 2**19  # bins times microphones squared
CHANCE = 1.1  # times the edge of Marchenko and Pastur's law, which noise alone passes a little
FAINTEST = 1e-5  # of a bin's power: a fainter component hides nothing
# The rig is subtracted where it is under so many times the noise, or under this share of the
# run's own sound. What chance and drift leave of a louder component would pass for a source.
SUBTRACTED_OVER_NOISE, SUBTRACTED_SHARE = 4.0, 0.1
WELL_KNOWN = (
    40.0  # times its chance error: to drop a vaguer component would leave that error behind
)


class Components(NamedTuple):
    """`B ≈ Σ power · shape shapeᴴ + floor · I`, for the components that stand out of the noise.

    `shapes` `(bins, mics, n)` are orthonormal or 0, `powers` is `(bins, n)` and `floor` `(bins,)`.
    """

    shapes: np.ndarray
    powers: np.ndarray
    floor: np.ndarray

    def csm(self, bins: np.ndarray | slice) -> np.ndarray:
        """Their cross-spectra in these `bins`, without the floor."""
        shapes = self.shapes[bins].astype(complex)
        return (shapes * self.powers[bins, None]) @ adjoint(shapes)


@dataclass(frozen=True, eq=False)
class Rig:
    """The background in a run: `gain` times as loud, with emitters at `places` `(n, 3)`."""

    gain: float = 1.0
    places: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))


@dataclass(frozen=True, eq=False)
class Background:
    """The `channels` of `data`, times `gains` and brought forward by `leads` seconds; `(mics,)`.

    It is of so many `snapshots` at `frequencies`, for a recording with frames of `frame` samples.
    """

    data: Recording | CrossSpectra
    channels: np.ndarray
    gains: np.ndarray
    leads: np.ndarray
    is_conjugate: bool = False
    frequencies: np.ndarray = field(default_factory=lambda: np.empty(0))
    frame: int | None = None
    snapshots: float = 0.0

    def select(self, rows: np.ndarray) -> Self:
        """These microphones alone."""
        parts = {name: getattr(self, name)[rows] for name in ("channels", "gains", "leads")}
        return replace(self, **parts)

    def scaled(self, gains: np.ndarray) -> Self:
        """Each channel times its gain."""
        return replace(self, gains=self.gains * gains)

    def advanced(self, seconds: np.ndarray) -> Self:
        """Each channel brought forward by its time."""
        return replace(self, leads=self.leads + seconds)

    def conjugated(self) -> Self:
        """With the other Fourier sign, which only stored cross-spectra can have."""
        return replace(self, is_conjugate=isinstance(self.data, CrossSpectra))

    def bins_at(self, frequencies: np.ndarray) -> np.ndarray:
        """The indices of its nearest bins."""
        return nearest_bins(self.frequencies, frequencies)

    @cached_property
    def csm(self) -> np.ndarray:
        """`(bins, mics, mics)`, in one-sided Pa² a bin."""
        data = self.data.select(self.channels)
        if isinstance(data, Recording):
            assert self.frame
            csm = welch.measure_csm(data.scaled(self.gains), self.frame, self.frequencies)
        else:
            csm = data.scaled(self.gains).csm[nearest_bins(data.frequencies, self.frequencies)]
        if self.leads.any():
            turns = np.exp(2j * np.pi * np.outer(self.frequencies, self.leads))
            csm *= turns[:, :, None] * turns[:, None].conj()
        return csm.conj() if self.is_conjugate else csm

    @property
    def power(self) -> float:
        """Pa² at the average microphone, of all but its noise."""
        return float(self.components.powers.sum() / len(self.channels))

    @cached_property
    def components(self) -> Components:
        """Only those above chance: the rest of a short background is singular, and mostly noise."""
        csm, mics = self.csm, len(self.channels)
        size = BLOCK_VALUES // mics**2 + 1
        parts = map_slices(lambda part: np.linalg.eigh(csm[part]), len(csm), size)
        values = np.concatenate([part.eigenvalues for part in parts]).clip(0).astype(float)
        edge = CHANCE * (1 + np.sqrt(mics / self.snapshots)) ** 2
        least, floor = FAINTEST * values.mean(axis=1), values.mean(axis=1)
        for _ in range(mics):
            is_noise = values <= np.maximum(edge * floor, least)[:, None]
            floor = np.mean(values, axis=1, where=is_noise)
        kept = slice(mics - max(np.sum(~is_noise, axis=1).max(), 1), mics)
        shapes = np.concatenate([part.eigenvectors[..., kept] for part in parts])
        powers = (values - floor[:, None]) * ~is_noise
        return Components(shapes * ~is_noise[:, None, kept], powers[:, kept], floor)

    @property
    def leftover(self) -> np.ndarray:
        """Pa² `(bins,)`, summed over the microphones, that `removed_from` may leave of it."""
        return 2 * (len(self.channels) * self.components.floor + self._ceiling)

    @cached_property
    def _ceiling(self) -> np.ndarray:
        """The power `(bins,)` up to which a component is subtracted from any run."""
        error = len(self.channels) / self.snapshots
        return max(SUBTRACTED_OVER_NOISE, WELL_KNOWN * error) * self.components.floor

    def along(self, csm: np.ndarray, frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The power `(bins, n)` that `csm` has along each component, and that it has itself."""
        shapes, powers, floor = (part[self.bins_at(frequencies)] for part in self.components)
        measured = inner(shapes, csm @ shapes, axis=1).real
        return measured, powers + floor[:, None] * (powers > 0)

    def removed_from(
        self, csm: np.ndarray, gain: float, vectors: np.ndarray, sources: np.ndarray
    ) -> np.ndarray:
        """The run's `csm` without the rig, which is `gain` times as loud in it. The noise stays.

        Along the rig's loud components and the `vectors` of its emitters the run is not trusted.
        What stands there is the known sound `Σ s sᴴ` of `sources`; both are `(bins, mics, n)`.
        """
        result, identity = np.empty_like(csm), np.eye(csm.shape[1])

        def fill(part: slice) -> None:
            shapes, powers, floor = (values[part] for values in self.components)
            known = sources[part] @ adjoint(sources[part])
            excess = csm[part] - gain * self.csm[part]
            own = SUBTRACTED_SHARE * diagonal(excess).sum(axis=1).clip(0)
            least = FAINTEST * powers.max(axis=1) + np.finfo(float).tiny
            ceiling = self._ceiling[part] + own / gain + least
            basis = np.linalg.qr(vectors[part, :, : len(identity) // 2])[0]
            keep = identity - basis @ adjoint(basis)
            doubted = keep @ shapes * (powers / ceiling[:, None])[:, None]
            overlaps = adjoint(doubted) @ doubted + np.eye(shapes.shape[2])
            keep -= doubted @ np.linalg.solve(overlaps, adjoint(doubted))
            noise = gain * floor[:, None, None] * identity
            result[part] = keep @ (excess - known) @ adjoint(keep) + known + noise

        map_slices(fill, len(csm), BLOCK_VALUES // csm.shape[1] ** 2 + 1)
        return result


def nearest_bins(known: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """For each of `frequencies`, the index of the nearest among the rising `known` ones."""
    return np.rint(np.interp(frequencies, known, np.arange(len(known)))).astype(int)
