"""Outputs that appear whole or not at all, and never in place of an input."""

import csv
import errno
import hashlib
import os
import re
import shutil
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from sonosift.errors import InputError
from sonosift.io.staging import is_staged, staging_in
from sonosift.text import encodable

Inputs = Iterable[str | Path | None]

RIFF_LIMIT = 2**32 - 1  # the largest size that a plain WAV header can state
FORMULA_STARTS = ("=", "+", "-", "@")  # a spreadsheet evaluates a cell that starts so
SIGNED_NUMBER = re.compile(r"[+-]((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf)?", re.IGNORECASE)


def checksum(path: str | Path) -> str:
    """The SHA-256 of a file's content, in hexadecimal."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_among(path: Path, files: Inputs) -> bool:
    """Whether `path` is one of `files`, under any name or link."""
    return path.exists() and any(f and Path(f).exists() and path.samefile(f) for f in files)


def check_folder(folder: Path) -> None:
    """Refuse a folder that can be neither written nor made."""
    nearest = next(filter(os.path.lexists, (folder, *folder.parents)))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file; name a folder for the outputs")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{nearest} cannot be written to; choose another output")


def check_output(path: str | Path, inputs: Inputs = ()) -> None:
    """Refuse to write `path` if it is one of `inputs`, under any name, or no ordinary file."""
    target = Path(path)
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is a folder or a device; name a file to write")
    if is_among(target, inputs):
        raise InputError(f"{path} is an input and would be replaced; choose another output")
    check_folder(Path(os.path.realpath(target)).parent)


@contextmanager
def atomic_path(path: str | Path, inputs: Inputs = ()) -> Iterator[Path]:
    """A temporary path of the same name, which becomes `path` if the block succeeds."""
    if is_staged(Path(path)):  # it is published with its folder, or not at all
        yield Path(path)
        return
    inputs = list(inputs)
    check_output(path, inputs)
    target = Path(os.path.realpath(path))
    with staging_in(target.parent, path) as staging:
        temporary = staging / target.name
        temporary.touch()
        yield temporary
        check_output(path, inputs)
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)


class AudioWriter:
    """Writes 32-bit float WAV block by block, atomically. Past 4 GiB the file becomes RF64.

    With the final `length` in samples, a disk that is too small is refused before any work.
    """

    def __init__(
        self,
        path: str | Path,
        rate: float,
        channels: int,
        length: int | None = None,
        inputs: Inputs = (),
    ) -> None:
        self._path, self._inputs = path, inputs
        self._rate, self._channels = round(rate), channels
        self._expected_bytes = 4 * channels * (length or 0)
        self._length = 0

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            temporary = stack.enter_context(atomic_path(self._path, self._inputs))
            if self._expected_bytes > shutil.disk_usage(temporary.parent).free:
                raise OSError(errno.ENOSPC, f"no room for {self._expected_bytes / 1e6:.0f} MB")
            self._file = stack.enter_context(temporary.open("wb"))
            self._write_header()
            stack.callback(self._write_header)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def write(self, block: np.ndarray) -> None:
        """Append `(channels, samples)`, or `(samples,)` to a mono file."""
        frames = np.ascontiguousarray(np.atleast_2d(block).T, "<f4")
        if frames.shape[1] != self._channels:
            raise ValueError(f"expected {self._channels} channels, got {frames.shape[1]}")
        self._file.write(frames.data)
        self._length += len(frames)

    def _write_header(self) -> None:
        # libsndfile needs the choice of WAV or RF64 before the length is known. A JUNK chunk
        # keeps the place of RF64's 64-bit sizes instead, so short files stay plain WAV.
        frame = 4 * self._channels
        data = frame * self._length
        layout = struct.Struct("<4sI4s 4sIQQQI 4sIHHIIHHH 4sII 4sI")
        total = layout.size - 8 + data
        large = total > RIFF_LIMIT
        small = (2**32 - 1,) * 3 if large else (total, self._length, data)
        header = layout.pack(
            *(b"RF64" if large else b"RIFF", small[0], b"WAVE"),
            *(b"ds64" if large else b"JUNK", 28, total, data, self._length, 0),
            *(b"fmt ", 18, 3, self._channels, self._rate, frame * self._rate, frame, 32, 0),
            *(b"fact", 4, small[1]),
            *(b"data", small[2]),
        )
        self._file.seek(0)
        self._file.write(header)


def write_blocks(
    path: str | Path,
    blocks: Iterable[np.ndarray],
    rate: float,
    channels: int,
    length: int,
    inputs: Inputs = (),
) -> None:
    """Write `blocks` `(channels, samples)` as 32-bit float WAV, unscaled and unclipped."""
    with AudioWriter(path, rate, channels, length, inputs) as writer:
        for block in blocks:
            writer.write(block)


def write_audio(path: str | Path, samples: np.ndarray, rate: float, inputs: Inputs = ()) -> None:
    """Like `write_blocks`, for `(channels, samples)` or `(samples,)`."""
    audio = np.atleast_2d(samples)
    write_blocks(path, [audio], rate, len(audio), audio.shape[1], inputs)


def write_csv(
    path: str | Path, header: Sequence[str], rows: Iterable[Sequence[object]], inputs: Inputs = ()
) -> None:
    """Write a UTF-8 table. `None` is an empty cell, and text never acts as a formula."""
    with (
        atomic_path(path, inputs) as temporary,
        temporary.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(plain_cell, header))
        writer.writerows(map(plain_cell, row) for row in rows)


def plain_cell(value: object) -> str:
    """A CSV cell's text, with an apostrophe before anything that a spreadsheet would evaluate."""
    text = "" if value is None else encodable(str(value))
    if text.lstrip().startswith(FORMULA_STARTS) and not SIGNED_NUMBER.fullmatch(text):
        text = "'" + text
    # Where the list separator is a semicolon or a tab, a new cell starts after each of those.
    return re.sub(r"(?<=[;\t\r\n])(?=[ \"]*[=+@-])", "'", text)
