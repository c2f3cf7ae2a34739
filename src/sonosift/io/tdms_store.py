"""Samples in NI's TDMS files."""

import logging
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sonosift.errors import InputError, import_extra
from sonosift.io.reading import check_size, existing_file, reading

MOST_HELD = 2**25  # samples times channels that are read ahead


class _Channel(NamedTuple):
    """`written` is the `length` that it had before the file was cut; `step` is in seconds."""

    name: str
    length: int
    written: int
    step: float | None

    def runs_with(self, other: "_Channel") -> bool:
        if self.step and other.step:
            return bool(self.written and np.isclose(self.step, other.step, rtol=1e-6, atol=0))
        return self.written == other.written


class TdmsStore:
    """One group's channels, scaled as the file says, but for those at a rate of their own."""

    def __init__(self, path: Path, group: str | None) -> None:
        self._path, self._group = existing_file(path), group
        with reading(path, "TDMS"), _logged() as records:
            file = _open(path, self)
            self._group = _chosen_group(file, path, group)
            listed = [_describe(file, channel) for channel in file[self._group].channels()]
            kinds = {channel._replace(name="", length=0): None for channel in listed}
            main = max(kinds, key=lambda kind: sum(c.length for c in listed if c.runs_with(kind)))
            kept = [channel for channel in listed if channel.runs_with(main)]
            shortest = min(kept, key=lambda channel: channel.length)
            if not shortest.length:
                raise InputError(f"{path} is truncated before {shortest.name}; copy it again")
            self._channels = [file[self._group][channel.name] for channel in kept]
            for channel in self._channels:
                _ = channel.dtype  # looks up the scaling, and logs one that it does not know
            # npTDMS decodes whole chunks, however little of them is asked for.
            chunk = next(filter(None, map(len, self._channels[0].data_chunks())))
        steps = sorted({channel.step for channel in kept if channel.step})
        if steps and not np.isclose(steps[0], steps[-1], rtol=1e-6, atol=0):
            raise InputError(f"the channels of {path} differ in rate; export them at one rate")
        self.shape = (len(kept), shortest.length)
        self.rate = round(1 / steps[0], 6) if steps else None
        self.warnings = []
        if others := [channel.name for channel in listed if channel not in kept]:
            self.warnings.append(
                f"{path}: left out for another rate or length, and not counted as channels: "
                + ", ".join(others)
            )
        if file.file_status.incomplete_final_segment or len({c.length for c in kept}) > 1:
            self.warnings.append(
                f"{path} is truncated: read as far as all channels go ({shortest.length} samples)"
            )
        self.warnings += dict.fromkeys(
            f"{path}: read unscaled, so levels may be wrong ({record.getMessage()})"
            for record in records
            if record.name == "nptdms.scaling"
        )
        self._stride = min(chunk, MOST_HELD // len(kept))
        self._first, self._held = 0, np.empty((len(kept), 0))
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple:
        return type(self), (self._path, self._group)  # an open file cannot go to another process

    def read(self, start: int, stop: int) -> np.ndarray:
        check_size(str(self._path), (self.shape[0], stop - start), 8)
        with self._lock, reading(self._path, "TDMS"):
            if not self._first <= start <= stop <= self._first + self._held.shape[1]:
                first = start - start % self._stride
                last = min(stop + -stop % self._stride, self.shape[1])
                held = np.empty((self.shape[0], last - first))
                for row, channel in zip(held, self._channels, strict=True):
                    row[:] = channel[first:last]
                self._first, self._held = first, held
            return self._held[:, start - self._first : stop - self._first].copy()


@contextmanager
def _logged() -> Iterator[list[logging.LogRecord]]:
    """What npTDMS would print meanwhile. It has a handler of its own, on standard error."""
    handler = import_extra("nptdms.log", "tdms").log_manager.console_handler
    records: list[logging.LogRecord] = []
    handler.addFilter(records.append)  # which returns nothing, so nothing is printed
    try:
        yield records
    finally:
        handler.removeFilter(records.append)


def _open(path: Path, owner: object) -> Any:
    """The file, open for as long as `owner` lives: opening reads every segment's header."""
    file = import_extra("nptdms", "tdms").TdmsFile.open(path)
    weakref.finalize(owner, file.close)
    return file


def _chosen_group(file: Any, path: Path, name: str | None) -> str:
    groups = [group.name for group in file.groups() if any(map(len, group.channels()))]
    if not groups:
        raise InputError(f"{path} holds no samples; copy or export it again")
    if name not in groups and (name or len(groups) > 1):
        raise InputError(f"{path} has the groups {', '.join(groups)}; give FILE:GROUP")
    return name or groups[0]


def _describe(file: Any, channel: Any) -> _Channel:
    last = (file.file_status.channel_statuses or {}).get(channel.path)
    lost = last.expected_length - last.read_length if last else 0
    step = channel.properties.get("wf_increment")
    # 1 is LabVIEW's default, for data that came with no timing.
    return _Channel(
        channel.name, len(channel), len(channel) + lost, step if step not in (0, 1) else None
    )
