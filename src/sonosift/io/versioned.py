"""The HDF5 files that sonosift stores and reads back: scenes and RTF models."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import ArrayLike

from sonosift.errors import InputError
from sonosift.io.reading import check_size, existing_file
from sonosift.io.writing import Inputs, atomic_path
from sonosift.version import __version__

FORMAT_VERSIONS = {"scene": 2, "RTF model": 1}  # those that are written
# What h5py and a loader raise when bytes, names, shapes or types are not what was written.
DAMAGE = (OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError, OverflowError)


@contextmanager
def create_versioned(path: str | Path, kind: str, inputs: Inputs = ()) -> Iterator[h5py.File]:
    """A new file marked as a `kind` ("scene", "RTF model"), which appears if the block succeeds."""
    with atomic_path(path, inputs) as temporary:
        image = BytesIO()  # HDF5 cannot close a file cleanly on a full disk, so build it in memory
        with h5py.File(image, "w", libver="v110") as file:  # this layout checksums its metadata
            file.attrs["format"] = f"sonosift {kind}"
            file.attrs["format_version"] = FORMAT_VERSIONS[kind]
            file.attrs["written_by"] = f"sonosift {__version__}"
            yield file
        temporary.write_bytes(image.getbuffer())


@contextmanager
def open_versioned(path: str | Path, kind: str) -> Iterator[h5py.File]:
    """A file made by `create_versioned`. Errors inside the block are reported as damage."""
    existing_file(path)
    try:
        with h5py.File(path, "r") as file:
            found = str(file.attrs.get("format", ""))
            if found != f"sonosift {kind}":
                actual = f" but a {found}" if found.startswith("sonosift ") else ""
                raise InputError(f"{path} is not a sonosift {kind}{actual}; check the file's name")
            if (version := int(file.attrs["format_version"])) > FORMAT_VERSIONS[kind]:
                raise InputError(
                    f"{path} has format version {version}, newer than the version "
                    f"{FORMAT_VERSIONS[kind]} that this sonosift reads; upgrade sonosift"
                )
            file.visititems(lambda name, item: _check_item(f"{path}:{name}", item))
            yield file
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(
            f"{path} is damaged or is not a sonosift {kind} ({error}); make it again"
        ) from error


def store_array(group: h5py.Group, name: str, values: ArrayLike) -> None:
    """Store an array with a checksum, so that damage to its numbers is noticed on reading."""
    array = np.asarray(values)
    group.create_dataset(name, data=array, fletcher32=bool(array.ndim and array.size))


def _check_item(label: str, item: h5py.HLObject) -> None:
    if isinstance(item, h5py.Dataset):
        check_size(label, item.shape or (), item.dtype.itemsize)
