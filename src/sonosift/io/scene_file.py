"""`scene.h5`: every estimate and setting of a scene, and where to find its recording."""

import os
from dataclasses import fields, is_dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sonosift.acoustics.room import Room
from sonosift.dsp.recording import Metadata, Recording
from sonosift.errors import InputError
from sonosift.field import scene as scene_module
from sonosift.field.measuring import measure_csm
from sonosift.field.scene import Scene
from sonosift.io.reading import split_variable
from sonosift.io.recordings import Paths, read_in_order
from sonosift.io.tree import load_tree, store_members
from sonosift.io.versioned import create_versioned, open_versioned
from sonosift.io.writing import checksum

FILE_NAME = "scene.h5"


def save_scene(scene: Scene, path: str | Path, home: str | Path | None = None) -> None:
    """Write `scene` to the file `path`, or to `scene.h5` in the folder `path`.

    A recording on disk is referred to by checksum and by its path from `home`, by default the
    file's own folder. A recording that exists only in memory is stored with the scene.
    """
    target, recording = scene_path(path), scene.recording
    # Cross-spectra can be several times the size of the recording that they are measured from.
    apart = ("recording", "csm") if recording else ()
    members = {f.name: getattr(scene, f.name) for f in fields(scene) if f.name not in apart}
    inputs = [split_variable(spec)[0] for spec in recording.metadata.paths] if recording else []
    with create_versioned(target, "scene", inputs) as file:
        store_members(file, "scene", "dict", members)
        if recording:
            folder = Path(home).resolve() if home else target.resolve().parent
            store_members(file, "recording", "dict", _describe(recording, folder))


def load_scene(path: str | Path, recording: Paths | None = None) -> Scene:
    """Read a stored scene.

    Parameters
    ----------
    path
        Its file, or the folder that holds `scene.h5`.
    recording
        Its recording's new place: the file, the files in any order, or their folder.

    Returns
    -------
    Scene
        Its recording is opened, and checked against its checksum, when samples are first needed.
    """
    source = scene_path(path)
    types = {name: value for name, value in vars(scene_module).items() if is_dataclass(value)}
    types |= {"Room": Room, "Metadata": Metadata}
    with open_versioned(source, "scene") as file:
        members = load_tree(file["scene"], types)
        if "recording" not in file:
            return Scene(**members)
        audio = _restore(load_tree(file["recording"], types), source, recording)
        return Scene(**members | {"recording": audio, "csm": _measure})


def scene_path(path: str | Path) -> Path:
    """The scene file that `path` means: itself, or the one in that folder."""
    given = Path(path)
    is_folder = given.is_dir() or not (given.suffix or given.exists())
    return given / FILE_NAME if is_folder else given


def scene_inputs(path: str | Path, scene: Scene) -> list[Path]:
    """The files that `scene`, loaded from `path`, reads."""
    specs = scene.recording.metadata.paths if scene.recording else ()
    return [scene_path(path), *(split_variable(spec)[0] for spec in specs)]


def _measure(scene: Scene) -> np.ndarray:
    return measure_csm(scene.require_recording(), scene.frame or 0, scene.frequencies)


def _describe(recording: Recording, folder: Path) -> dict[str, Any]:
    metadata = recording.metadata
    if not metadata.paths:
        metadata = replace(metadata, positions=recording.positions)
        return {"samples": recording.samples, "rate": recording.rate, "metadata": metadata}
    recording.read(0, 1)  # a loaded scene must not adopt a file that has changed since
    files, variables = zip(*map(split_variable, metadata.paths), strict=True)
    return {
        "files": [_relative(Path(file).resolve(), folder) for file in files],
        "variables": list(variables),
        "checksums": [checksum(file) for file in files],
        "rate": recording.rate,
        "metadata": replace(metadata, paths=()),
        "channels": recording.channel_indices,
        "span": (recording.offset, recording.offset + recording.length),
        "gains": recording.gains,
    }


def _relative(file: Path, folder: Path) -> str:
    same_drive = file.drive == folder.drive
    return Path(os.path.relpath(file, folder) if same_drive else file).as_posix()


def _restore(stored: dict[str, Any], source: Path, moved: Paths | None) -> Recording:
    if "samples" in stored:
        return Recording(stored["samples"], stored["rate"], stored["metadata"])
    files = [(source.resolve().parent / file).resolve() for file in stored["files"]]
    if moved:
        files = _new_places(moved, files, stored["checksums"])
    specs = [
        f"{file}:{variable}" if variable else str(file)
        for file, variable in zip(files, stored["variables"], strict=True)
    ]
    metadata = replace(stored["metadata"], paths=tuple(specs))
    shape = (int(stored["channels"].max()) + 1, stored["span"][1])
    store = _ReferredSamples(shape, metadata, dict(zip(files, stored["checksums"], strict=True)))
    view = Recording(store, stored["rate"], metadata).select(stored["channels"])
    view = view.crop(*stored["span"])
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
        f"what was {lost} has changed, or is not among the files given with --recording; give the "
        "original, or decompose it again"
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
                    f"the scene's recording is no longer at {file}; if it has moved, give its "
                    "new place with --recording"
                )
            if checksum(file) != expected:
                raise InputError(
                    f"{file} has changed since the scene was made, or is another recording; give "
                    "the original with --recording, or decompose it again"
                )
        return read_in_order(self._metadata.paths, **self._metadata.options)
