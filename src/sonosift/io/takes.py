"""A measurement as a user names it: files, a stretch of time, channels and their geometry."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sonosift.acoustics.positions import has_stated_units
from sonosift.dsp.cross_spectra import CrossSpectra
from sonosift.dsp.recording import Recording
from sonosift.errors import InputError
from sonosift.io.positions import read_calibration, read_positions
from sonosift.io.reading import naming, split_variable
from sonosift.io.recordings import expand, read_measurement


@dataclass(frozen=True)
class Take:
    """`time` is in seconds, and `channels` and `exclude` count from 0."""

    paths: Sequence[str]
    rate: float | None = None
    time: tuple[float, float] | None = None
    channels: Sequence[int] | None = None
    mics: str | None = None
    units: str | None = None
    calibration: str | None = None
    exclude: Sequence[int] = ()
    conjugate: bool = False

    @property
    def name(self) -> str:
        first, *others = expand(self.paths)
        return Path(first).name + (f" and {len(others)} more" if others else "")

    @property
    def files(self) -> list[Path]:
        specs = [*expand(self.paths), self.mics, self.calibration]
        return [split_variable(spec)[0] for spec in specs if spec]

    def measurement(self) -> Recording | CrossSpectra:
        """The chosen time of all channels; `geometry` leaves out those not chosen."""
        data = read_measurement(self.paths, self.rate, self.conjugate)
        if self.time is None:
            return data
        with naming(self.name):
            if isinstance(data, CrossSpectra):
                raise InputError("cross-spectra have no time; leave out --time")
            start, end = self.time
            if start >= data.duration:
                raise InputError(
                    f"it lasts {data.duration:g} s, so has no part from {start:g} s on"
                )
            return data.crop(round(start * data.rate), round(min(end, data.duration) * data.rate))

    def samples(self) -> Recording:
        """`measurement`, for work that needs samples."""
        data = self.measurement()
        if isinstance(data, CrossSpectra):
            raise InputError(f"{self.name} holds cross-spectra, and this needs samples")
        return data

    def recording(self) -> Recording:
        """The chosen time of the chosen channels, in their order."""
        data = self.samples()
        return data if self.channels is None else data.select(self._chosen(data.channels))

    def geometry(self, count: int) -> dict[str, Any]:
        """`decompose`'s keywords for `count` channels. Files may cover those, or the chosen."""
        chosen = self._chosen(count)

        def for_all(values: np.ndarray, path: str, what: str) -> np.ndarray:
            if len(values) == count and len(chosen) < count:
                return values
            if len(values) != len(chosen):
                raise InputError(
                    f"{path} has {len(values)} {what}, but {self.name} has {len(chosen)} channels; "
                    "give one for each channel, or choose channels with --channels"
                )
            spread = np.zeros_like(values, shape=(count, *values.shape[1:]))
            spread[chosen] = values
            return spread

        mics = factors = None
        if self.mics:
            mics = for_all(read_positions(self.mics, self.units), self.mics, "positions")
        elif self.units not in (None, "m"):
            raise InputError("--units is for the file of --mics; give that too")
        if self.calibration:
            factors = read_calibration(self.calibration)
            factors = (
                factors if len(factors) == 1 else for_all(factors, self.calibration, "factors")
            )
        exclude = sorted({*self.exclude, *range(count)} - {*chosen} | {*self.exclude})
        any_size = self.units is not None or has_stated_units(mics)
        return {"mics": mics, "calibration": factors, "exclude": exclude, "any_size": any_size}

    def _chosen(self, count: int) -> list[int]:
        chosen = list(range(count) if self.channels is None else self.channels)
        if max(chosen) >= count or len(set(chosen)) < len(chosen):
            raise InputError(f"{self.name} has channels 1 to {count}; choose each at most once")
        return chosen
