"""Samples in sound files, also those that a recorder never finished."""

import io
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from sonosift.errors import InputError
from sonosift.io.reading import check_size, existing_file, reading

SIZE_FIELDS = {b"RIFF": "<4xI", b"FORM": ">4xI", b"RF64": "<20xQ", b"riff": "<16xQ"}
SAMPLE_BYTES = {"PCM_U8": 1, "PCM_S8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4}
SAMPLE_BYTES |= {"DOUBLE": 8}
UNKNOWN_LENGTH = 2**63 - 1  # what libsndfile reports of a FLAC stream
PADDING = 2**16  # bytes of zeros that may fill a file up to its disk's block size
TAG = re.compile(rb"\0?(ID3|TAG|APETAGEX)")
CHUNK = re.compile(rb"\0?[ -~]{4}(.{4})", re.DOTALL)


class SoundFileStore:
    """Whatever libsndfile reads. Whole numbers are scaled to ±1.

    libsndfile trusts a header's length, and reads a cut file without complaint. Here a length that
    is missing or too short is taken from the data, and `warnings` says what is amiss.
    """

    def __init__(self, path: Path) -> None:
        self.path = existing_file(path)
        self.warnings: list[str] = []
        self._headless: tuple[int, dict[str, Any]] | None = None  # the samples' start and format
        with reading(path, "audio"), self._open() as file:
            self.rate = file.samplerate
            self._dtype = "float64" if file.subtype == "DOUBLE" else "float32"
            is_stream = file.frames == UNKNOWN_LENGTH
            self.shape = (file.channels, self._count(file) if is_stream else self._length(file))

    def read(self, start: int, stop: int) -> np.ndarray:
        check_size(str(self.path), (self.shape[0], stop - start), 4)
        if start == stop:
            return np.empty((self.shape[0], 0), self._dtype)
        with reading(self.path, "audio"), self._open() as file:
            file.seek(start)
            block = file.read(stop - start, self._dtype, always_2d=True)
        if len(block) < stop - start:
            raise InputError(f"{self.path} is truncated: it ends early; copy or export it again")
        return block.T

    @contextmanager
    def _open(self) -> Iterator[soundfile.SoundFile]:
        if self._headless:
            start, layout = self._headless
            with _Tail(self.path, start) as tail, _Stream(tail, format="RAW", **layout) as file:
                yield file
        else:
            # soundfile cannot encode a name that is not UTF-8; Windows has none.
            with _Stream(os.fsencode(self.path) if os.name == "posix" else self.path) as file:
                yield file

    def _count(self, file: soundfile.SoundFile) -> int:
        """The length of a compressed stream, found by decoding it."""
        count = 0
        try:
            while size := len(file.read(4096, "int16")):
                count += size
        except soundfile.LibsndfileError:
            self.warnings.append(f"{self.path} breaks off after {count / self.rate:.3g} s")
        return count

    def _length(self, file: soundfile.SoundFile) -> int:
        stated, size = _stated_size(self.path), self.path.stat().st_size
        is_outgrown = stated is not None and stated + 8 < size
        if (is_outgrown or not file.frames) and (length := self._recover(file, size)):
            return length
        if stated and stated > size and not _is_placeholder(stated):
            self.warnings.append(
                f"{self.path} is truncated: it holds {100 * size / stated:.0f} % of what its "
                "header states"
            )
        return file.frames

    def _recover(self, file: soundfile.SoundFile, size: int) -> int | None:
        """The true length, if samples go on past the end that the header gives them."""
        if file.subtype not in SAMPLE_BYTES:
            return None
        width = file.channels * SAMPLE_BYTES[file.subtype]
        with self.path.open("rb") as raw, soundfile.SoundFile(raw):
            start = raw.tell()  # libsndfile stops where the samples begin
            left = size - raw.seek(start + file.frames * width)
            rest = raw.read(PADDING)
        chunk = CHUNK.match(rest)
        is_metadata = TAG.match(rest) or (chunk and int.from_bytes(chunk[1], "little") <= left)
        if left < width or is_metadata or (left <= PADDING and not any(rest)):
            return None
        usual = "BIG" if file.format in ("AIFF", "CAF") else "LITTLE"
        layout = {"samplerate": self.rate, "channels": file.channels, "subtype": file.subtype}
        self._headless = start, layout | {"endian": usual if file.endian == "FILE" else file.endian}
        length = (size - start) // width
        if file.frames:
            self.warnings.append(
                f"{self.path} holds {length / self.rate:.4g} s, and its header states "
                f"{file.frames / self.rate:.4g} s; all of it is read"
            )
        return length


class _Stream(soundfile.SoundFile):
    def seekable(self) -> bool:
        # Else soundfile seeks after each read, which fails at the end of a FLAC of unknown length.
        return False


class _Tail(io.FileIO):
    """A file from byte `start` on."""

    def __init__(self, path: Path, start: int) -> None:
        super().__init__(path)
        self._start = super().seek(start)

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        return super().seek(offset + self._start * (whence == os.SEEK_SET), whence) - self._start

    def tell(self) -> int:
        return super().tell() - self._start


def _stated_size(path: Path) -> int | None:
    with path.open("rb") as file:
        head = file.read(32).ljust(32)
    return struct.unpack_from(SIZE_FIELDS[head[:4]], head)[0] if head[:4] in SIZE_FIELDS else None


def _is_placeholder(size: int) -> bool:
    """Programs that write to a pipe state about the largest size that the field can hold."""
    return any(abs(size - 2**bits) <= 2**17 for bits in (31, 32, 63, 64))
