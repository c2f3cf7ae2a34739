"""How a stored scene finds its recording: by relative path and checksum, or as a copy."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sonosift.dsp.recording import Metadata, Recording
from sonosift.errors import InputError
from sonosift.io.reading import split_variable
from sonosift.io.recordings import Paths, read_in_order
from sonosift.io.scene_schema import metadata_record, read_metadata
from sonosift.io.writing import checksum


def recording_record(recording: Recording, folder: Path) -> dict[str, Any]:
    """Its files as seen from `folder`; or its samples, if it exists only in memory."""
    metadata = recording.metadata
    if not metadata.paths:
        stored = metadata_record(replace(metadata, positions=recording.positions))
        return {"samples": recording.samples, "rate": recording.rate, "metadata": stored}
    recording.read(0, 1)  # a loaded scene must not adopt a file that has changed since
    files, variables = zip(*map(split_variable, metadata.paths), strict=True)
    return {
        "files": [_relative(Path(file).resolve(), folder) for file in files],
        "variables": list(variables),
        "checksums": [checksum(file) for file in files],
        "rate": recording.rate,
        "metadata": metadata_record(metadata),
        "channels": recording.channel_indices,
        "span": (recording.offset, recording.offset + recording.length),
        "gains": recording.gains,
        "lags": recording.lags,
    }


def _relative(file: Path, folder: Path) -> str:
    same_drive = file.drive == folder.drive
    return Path(os.path.relpath(file, folder) if same_drive else file).as_posix()


def referred_recording(stored: dict[str, Any], source: Path, moved: Paths | None) -> Recording:
    """The recording of the scene file `source`, which may have `moved`."""
    if "samples" in stored:
        return Recording(stored["samples"], stored["rate"], read_metadata(stored["metadata"]))
    files = [(source.resolve().parent / file).resolve() for file in stored["files"]]
    if moved:
        files = _new_places(moved, files, stored["checksums"])
    specs = [
        f"{file}:{variable}" if variable else str(file)
        for file, variable in zip(files, stored["variables"], strict=True)
    ]
    metadata = replace(read_metadata(stored["metadata"]), paths=tuple(specs))
    shape = (int(stored["channels"].max()) + 1, stored["span"][1])
    store = _ReferredSamples(shape, metadata, dict(zip(files, stored["checksums"], strict=True)))
    view = Recording(store, stored["rate"], metadata).select(stored["channels"])
    view = view.crop(*stored["span"])
    if stored.get("lags") is not None:  # version 1 has none
        view = view.advanced(stored["lags"])
    return view if stored["gains"] is None else view.scaled(stored["gains"])


def _new_places(moved: Paths, files: list[Path], checksums: list[str]) -> list[Path]:
    """Where each of `files` is now: in a folder, or among files given in any order.

    They are told apart by content, as links and copies may have any names.
    """
    specs = [moved] if isinstance(moved, str | Path) else moved
    given = [Path(split_variable(spec)[0]).absolute() for spec in specs]
    if len(given) == 1 and given[0].is_dir():
        home = os.path.commonpath([file.parent for file in files])
        expected = [given[0] / file.relative_to(home) for file in files]
        given = [*expected, *sorted(given[0].iterdir())]
    elif len(given) != len(files):
        raise InputError(
            f"the scene was made from {len(files)} file(s), and {len(given)} were given as its "
            "recording; give them all, or their folder"
        )
    elif len(files) == 1:
        return given
    found: dict[str, Path] = {}
    for file in filter(Path.is_file, dict.fromkeys(given)):
        found[checksum(file)] = file
        if found.keys() >= set(checksums):
            return [found[digest] for digest in checksums]
    lost = next(file for file, digest in zip(files, checksums, strict=True) if digest not in found)
    raise InputError(
        f"what was '{lost}' has changed, or is not among the files given with `recording`; "
        "give the original, or decompose it again"
    )


class _ReferredSamples:
    """The samples of files that are checked and opened on first use."""

    def __init__(
        self, shape: tuple[int, int], metadata: Metadata, checksums: dict[Path, str]
    ) -> None:
        self.shape, self._metadata, self._checksums = shape, metadata, checksums

    def read(self, start: int, stop: int) -> np.ndarray:
        return self._opened.read(start, stop)[: self.shape[0]]

    @cached_property
    def _opened(self) -> Any:
        for file, expected in self._checksums.items():
            if not file.is_file():
                raise InputError(
                    f"the scene's recording is no longer at '{file}'; if it has moved, give its "
                    "new place with `recording`"
                )
            if checksum(file) != expected:
                raise InputError(
                    f"'{file}' has changed since the scene was made, or is another recording; "
                    "give the original with `recording`, or decompose it again"
                )
        return read_in_order(self._metadata.paths, **self._metadata.options)
