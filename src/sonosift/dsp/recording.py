"""Multichannel audio with its rate, in memory or read from disk as needed."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from sonosift.errors import InputError
from sonosift.limits import MAX_CHANNELS

BLOCK_VALUES = 2**21  # samples times channels that streaming code holds at a time


@runtime_checkable
class SampleStore(Protocol):
    """Samples that stay on disk. `shape` is `(channels, samples)`."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def read(self, start: int, stop: int) -> np.ndarray:
        """Floating-point samples `(channels, stop - start)`, for a range inside the store."""
        ...


@dataclass(frozen=True, eq=False)
class Metadata:
    """What a file says beside its data. `positions` is `(stored channels, 3)` in metres.

    `mach` is a uniform flow. `jet_mach` is one that is not uniform, such as an open jet's, which
    does not reach the microphones.
    `paths` are the files read, and `options` the reader's JSON-able arguments to read them again.
    """

    positions: np.ndarray | None = None
    speed_of_sound: float | None = None
    mach: tuple[float, float, float] | None = None
    in_pascals: bool = False
    paths: tuple[str, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    jet_mach: tuple[float, float, float] | None = None


class Recording:
    """Multichannel audio with its rate.

    `select`, `crop` and `scaled` give views and copy nothing.

    Parameters
    ----------
    samples : array_like, (channels, samples)
        Pascals, or any unit that a calibration converts. A 1-D array is one channel. A
        `SampleStore` leaves them on disk.
    rate : float
        Hertz.
    metadata : Metadata, optional
        What the file says beside its samples.

    Attributes
    ----------
    length : int
        Samples a channel.
    channel_indices : ndarray, (channels,)
        The stored channels that this view shows, from 0.
    offset : int
        Its first stored sample.
    gains : ndarray, (channels,), or None
        The factors that it applies.
    """

    def __init__(
        self, samples: ArrayLike | SampleStore, rate: float, metadata: Metadata | None = None
    ) -> None:
        self._store = samples if isinstance(samples, SampleStore) else _as_audio(samples)
        channels, self.length = self._store.shape
        if channels == 0 or self.length == 0:
            raise InputError("the recording is empty")
        if channels > MAX_CHANNELS:
            raise InputError(
                f"the recording has {channels} channels of {self.length} samples, and the limit "
                f"is {MAX_CHANNELS} channels; audio is (channels, samples), so transpose it if "
                "the axes are swapped"
            )
        if not 0 < rate < np.inf:
            raise InputError(f"the sampling rate must be a positive number of hertz, not {rate}")
        self.rate = int(rate) if rate == int(rate) else float(rate)
        self.metadata = metadata or Metadata()
        self.channel_indices = np.arange(channels)
        self.offset = 0
        self.gains: np.ndarray | None = None
        self.lags: np.ndarray | None = None
        self._offsets: np.ndarray | None = None

    def __repr__(self) -> str:
        return f"Recording({self.channels} channels, {self.duration:.3g} s at {self.rate} Hz)"

    @property
    def channels(self) -> int:
        """How many this view shows."""
        return len(self.channel_indices)

    @property
    def duration(self) -> float:
        """Seconds."""
        return self.length / self.rate

    @property
    def positions(self) -> np.ndarray | None:
        """Microphone positions `(channels, 3)`, where the file holds them."""
        stored = self.metadata.positions
        return None if stored is None else stored[self.channel_indices]

    @property
    def samples(self) -> np.ndarray:
        """All samples `(channels, samples)`. For long files prefer `blocks`."""
        return self.read(0, self.length)

    def read(self, start: int, stop: int) -> np.ndarray:
        """Samples `(channels, stop - start)`, zero outside the recording. Do not write to them.

        Parameters
        ----------
        start, stop : int
            Samples, which may lie outside the recording.

        Returns
        -------
        ndarray, (channels, stop - start)
        """
        if self.lags is None:
            return self._read(start, stop)
        wide = self._read(start + self.lags.min(), stop + self.lags.max())
        skips = self.lags - self.lags.min()
        return np.stack([row[n : n + stop - start] for row, n in zip(wide, skips, strict=True)])

    def _read(self, start: int, stop: int) -> np.ndarray:
        first, last = (min(max(edge, 0), self.length) for edge in (start, stop))
        if isinstance(self._store, np.ndarray):
            block = self._store[:, self.offset + first : self.offset + last]
        else:
            block = self._store.read(self.offset + first, self.offset + last)
        if not np.array_equal(self.channel_indices, np.arange(len(block))):
            block = block[self.channel_indices]
        if self.gains is not None:
            block = block * self.gains[:, None].astype(block.dtype)
        if (first, last) != (start, stop):
            before = min(max(-start, 0), stop - start)
            block = np.pad(block, ((0, 0), (before, stop - start - before - block.shape[1])))
        return block

    def blocks(self, size: int | None = None) -> Iterator[np.ndarray]:
        """Consecutive blocks `(channels, at most size)` that cover the recording.

        Parameters
        ----------
        size : int, optional
            Samples; by default a block holds about two million values.

        Returns
        -------
        iterator of ndarray
        """
        size = size or BLOCK_VALUES // self.channels
        for start in range(0, self.length, size):
            yield self.read(start, min(start + size, self.length))

    def offsets(self) -> np.ndarray:
        """Each channel's constant offset `(channels,)`: its mean over the first block."""
        # A file is read only once for this. An array is quick, and its owner may refill it.
        if self._offsets is None or isinstance(self._store, np.ndarray):
            self._offsets = next(self.blocks()).mean(axis=1, dtype=float).astype(np.float32)
        return self._offsets.copy()

    def select(self, channels: Sequence[int] | np.ndarray) -> Self:
        """These channels, counted from 0, in this order.

        Parameters
        ----------
        channels : sequence of int

        Returns
        -------
        Recording
            A view.
        """
        view = self._view()
        view.channel_indices = self.channel_indices[list(channels)]
        view.gains = None if self.gains is None else self.gains[list(channels)]
        view.lags = None if self.lags is None else self.lags[list(channels)]
        return view

    def crop(self, start: int, stop: int) -> Self:
        """Samples `start` up to `stop`, or up to the end if that comes first.

        Parameters
        ----------
        start, stop : int
            Samples, from 0.

        Returns
        -------
        Recording
            A view.
        """
        if not 0 <= start < min(stop, self.length):
            raise InputError(
                f"{start / self.rate:g} s to {stop / self.rate:g} s is no part of a recording "
                f"that lasts {self.duration:g} s"
            )
        view = self._view()
        view.offset = self.offset + start
        view.length = min(stop, self.length) - start
        return view

    def scaled(self, gains: ArrayLike) -> Self:
        """Each channel times its gain `(channels,)`, such as pascals a stored unit.

        Parameters
        ----------
        gains : float or array_like, (channels,)

        Returns
        -------
        Recording
            A view.
        """
        view = self._view()
        earlier = np.ones(self.channels) if self.gains is None else self.gains
        view.gains = earlier * np.asarray(gains, float)
        return view

    def advanced(self, lags: ArrayLike) -> Self:
        """Each channel brought forward by its whole number of samples `(channels,)`.

        Parameters
        ----------
        lags : array_like of int, (channels,)

        Returns
        -------
        Recording
            A view.
        """
        view = self._view()
        view.lags = np.asarray(lags, int) + (0 if self.lags is None else self.lags)
        return view

    def _view(self) -> Self:
        view = copy(self)
        view._offsets = None
        return view


def _as_audio(samples: ArrayLike) -> np.ndarray:
    audio = np.atleast_2d(np.asarray(samples))
    if audio.ndim != 2 or audio.dtype.kind not in "fiu":
        raise InputError(
            f"audio must be real numbers shaped (channels, samples), not {audio.dtype} "
            f"shaped {audio.shape}"
        )
    return audio if audio.dtype in (np.float32, np.float64) else audio.astype(float)
