"""The MIRaGe database: recordings of noise played from a grid, read one file at a time."""

import re
from pathlib import Path

import numpy as np

from sonosift.dsp.recording import Recording
from sonosift.errors import InputError
from sonosift.io.recordings import read_recording
from sonosift.rtf.training import TrainingSet
from sonosift.simulate.twin import CENTRAL_MIC, MIC_OFFSETS

FOLDER = re.compile(r"(WN|Chirp)_(\d+)")
PLACE = re.compile(r"_x-(\d+)_y-(\d+)_z-(\d+)\.flac")
INVERTED = (1, 13, 16, 19, 28, 30)  # microphones, counted from 1 over all six arrays
GRID_PLACES = 4104
INTERFERER = 24  # the place outside the grid that the RTF paper uses


def mirage_folders(root: Path) -> list[Path]:
    """The folders such as `WN_300` that `root` is or holds, also in `DB`; noise before chirps."""
    candidates = root.resolve(), *root.iterdir(), *root.glob("[Dd][Bb]/*")
    folders = [f for f in candidates if FOLDER.fullmatch(f.name)]
    return sorted((f for f in folders if (f / "Grid").is_dir()), key=lambda f: f.name, reverse=True)


def read_mirage(root: Path, array: int | None, t60: int | None) -> TrainingSet:
    """The grid as `array` heard it at `t60` milliseconds, with the polarities corrected."""
    folder, array = _folder(root, t60), 1 if array is None else array
    found = (PLACE.search(f.name) for f in (folder / "Grid" / f"{array:02d}").glob("[!.]*.flac"))
    named = sorted((tuple(map(int, match.groups())), match.string) for match in found if match)
    if not named:
        raise InputError(f"{folder} holds no grid recordings of array {array}; choose another")
    files = [folder / "Grid" / f"{array:02d}" / name for _, name in named]
    missing = f"the download holds {len(files)} of the grid's {GRID_PLACES} places"
    return TrainingSet(
        lambda index: _upright(files[index], array),
        [str(file) for file in files],
        len(MIC_OFFSETS),
        read_recording(files[0]).rate,
        played=True,
        positions=np.array([place for place, _ in named]) / 1000,
        reference=CENTRAL_MIC,
        paths=tuple(map(str, files)),
        warnings=(missing,) * (len(files) < GRID_PLACES),
    )


def read_played(root: Path, array: int, t60: int, part: str) -> tuple[Recording, Recording | None]:
    """The excitation of `part` ("Grid" or "OOG"), and for "OOG" the paper's interferer."""
    folder = _folder(root, t60)
    stem = folder.name.replace("_", "_t60-")
    excitation = read_recording(folder / part / f"{stem}_{part}_input_sound.flac")
    heard = folder / part / f"{array:02d}" / f"{stem}_pid-{INTERFERER}.flac"
    return excitation, _upright(heard, array) if part == "OOG" else None


def _folder(root: Path, t60: int | None) -> Path:
    folders = mirage_folders(root) if root.is_dir() else []
    times = [int(folder.name.split("_")[1]) for folder in folders]
    if not folders:
        raise InputError(f"{root} is no MIRaGe download: it holds no folder such as WN_300/Grid")
    if t60 not in times and (t60 is not None or len(set(times)) > 1):
        choices = ", ".join(map(str, sorted(set(times))))
        raise InputError(
            f"{root} holds the reverberation times {choices} ms; choose one with `t60`"
        )
    return folders[0 if t60 is None else times.index(t60)]


def _upright(file: Path, array: int) -> Recording:
    recording, count = read_recording(file), len(MIC_OFFSETS)
    if recording.channels != count:
        raise InputError(
            f"{file} has {recording.channels} channels, not {count}; download it again"
        )
    return recording.scaled(
        np.where(np.isin(count * (array - 1) + 1 + np.arange(count), INVERTED), -1, 1)
    )
