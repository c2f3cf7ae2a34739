"""The measurements that a model is learned from, read one position at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sonosift.acoustics.region import Directions, Region
from sonosift.dsp.recording import BLOCK_VALUES, Recording
from sonosift.dsp.resampling import CONTEXT, resampled
from sonosift.errors import InputError
from sonosift.rtf import early_transfer
from sonosift.rtf.conversions import played_responses, relative_responses
from sonosift.rtf.takes import clip_starts
from sonosift.solvers.columns import as_array, require_number

RESAMPLED_RATES = (1000, 768_000)  # hertz; a rate outside these was meant in other units


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """`read(index)` gives what the microphones measured at one of the positions called `names`.

    That is an impulse response or, if `played`, a clean recording of noise or speech. `positions`
    `(positions, 3)` and `mic_positions` `(mics, 3)` are in metres. `reference` is the microphone
    that the source of the data suggests, and `paths` are the files behind it.
    """

    read: Callable[[int], Recording]
    names: Sequence[str]
    channels: int
    rate: float
    played: bool = False
    positions: np.ndarray | None = None
    mic_positions: np.ndarray | None = None
    reference: int = 0
    paths: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def from_responses(cls, responses: ArrayLike, rate: float) -> Self:
        """From impulse responses `(positions, mics, samples)` at `rate` hertz."""
        array = as_array("the responses", responses)
        if array.ndim != 3 or array.dtype.kind not in "fiu" or not array.size:
            raise InputError(
                "impulse responses must be real numbers shaped (positions, mics, samples), "
                f"not {array.dtype} shaped {array.shape}"
            )
        if array.shape[1] > array.shape[2]:
            raise InputError(
                f"responses shaped {array.shape} have more microphones than samples; "
                "put the axes in the order (positions, mics, samples)"
            )
        first = Recording(array[0], rate)
        names = [f"position {index + 1}" for index in range(len(array))]
        return cls(lambda index: Recording(array[index], rate), names, first.channels, first.rate)

    @classmethod
    def from_take(cls, take: Recording) -> Self:
        """From one recording of a person who talks in the area: each clip of it is a position."""
        starts, size = clip_starts(take)
        return cls(
            lambda index: take.crop(int(starts[index]), int(starts[index]) + size),
            [f"the clip at {start / take.rate:.1f} s" for start in starts],
            take.channels,
            take.rate,
            played=True,
            mic_positions=take.positions,
            paths=take.metadata.paths,
            warnings=take.metadata.warnings,
        )

    def select(self, channels: Sequence[int]) -> Self:
        """Only these microphones, counted from 0, in this order."""
        kept = list(channels)
        if not all(0 <= channel < self.channels for channel in kept):
            raise InputError(f"the responses have {self.channels} channels; choose among those")
        return replace(
            self,
            read=lambda index: self.read(index).select(kept),
            channels=len(kept),
            mic_positions=None if self.mic_positions is None else self.mic_positions[kept],
            reference=kept.index(self.reference) if self.reference in kept else 0,
        )

    def within(self, area: Region | Directions) -> Self:
        """Only the positions in `area`."""
        if self.positions is None or len(self.positions) != len(self):
            raise InputError("choosing an area needs one position for each response")
        kept = np.flatnonzero(area.contains(area.coordinates(self.positions), 1e-6)).tolist()
        names, positions = [self.names[n] for n in kept], self.positions[kept]
        return replace(self, read=lambda n: self.read(kept[n]), names=names, positions=positions)

    def at_rate(self, rate: float) -> Self:
        """The same measurements, resampled to `rate` hertz."""
        require_number("resample", rate, *RESAMPLED_RATES, unit="Hz")
        if rate == self.rate:
            return self
        # Room on both sides of a response for the main part of the converter's ringing.
        margin = round(CONTEXT / 4 * max(self.rate / rate, 1))

        def read(index: int) -> Recording:
            source = self.read(index)
            if not self.played:
                source = Recording(source.read(-margin, source.length + margin), self.rate)
            return resampled(source, rate)

        return replace(self, read=read, rate=int(rate) if rate == int(rate) else rate)

    def checked(self, index: int, reference: int) -> Recording:
        """Position `index`, refused unless it is finite and its `reference` channel has sound."""
        recording = self.read(index)
        if not self.played or recording.channels * recording.length <= 2 * BLOCK_VALUES:
            recording = Recording(recording.samples, recording.rate)  # decode it only once
        peaks = np.max([np.abs(block).max(axis=1) for block in recording.blocks()], axis=0)
        if not np.isfinite(peaks).all():
            raise InputError(f"{self.names[index]} holds NaN or infinite values; leave it out")
        if not peaks[reference]:
            raise InputError(
                f"the reference, channel {reference + 1}, is silent in {self.names[index]}; "
                "choose another `reference`, or leave that measurement out"
            )
        return recording

    def relative(self, recording: Recording, reference: int, taps: int, delay: int) -> np.ndarray:
        """The relative responses `(mics, taps)` of one of this set's measurements."""
        if self.played:
            return played_responses(recording, reference, taps, delay)
        return relative_responses(recording.samples, self.rate, reference, taps, delay)

    def early_codes(self, recording: Recording) -> np.ndarray:
        """The coded early transfer functions of one of this set's measurements."""
        if self.played:
            return early_transfer.from_played(recording)
        return early_transfer.from_responses(recording)
