"""Named arrays in NumPy, MATLAB and HDF5 files, read only when asked for."""

import zipfile
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from sonosift.errors import InputError
from sonosift.io.reading import check_size, existing_file, reading

SUFFIXES = (".npy", ".npz", ".mat", ".h5", ".hdf5", ".hdf", ".he5", ".sofa")
MATLAB_OBJECTS = ("opaque", "object", "function")
LISTED = 20  # variables in one message


@dataclass(frozen=True, eq=False)
class Variable:
    """An array of the file `path`. `part(index)` reads a tuple of slices, or `()` for all.

    `on_disk` says that reading a part costs no more than that part.
    """

    path: Path
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    part: Callable[[tuple], Any]
    on_disk: bool = False

    @property
    def steps(self) -> list[str]:
        """The groups that hold it, and then its own name."""
        return [step for step in self.name.replace("@", "/").split("/") if step]

    @property
    def key(self) -> str:
        """The name's last part, without case or stray white space."""
        return self.name.replace("@", "/").rsplit("/", 1)[-1].strip().casefold()

    def load(self) -> np.ndarray:
        check_size(f"{self.path}:{self.name}", self.shape, self.dtype.itemsize)
        with reading(self.path, "an array file"):
            return np.asarray(self.part(()))


class Container:
    """The variables of a file. HDF5 attributes are variables named `object@attribute`."""

    def __init__(self, path: str | Path) -> None:
        self.path = existing_file(path)
        suffix = self.path.suffix.lower()
        opener = {".npy": _npy, ".npz": _npz, ".mat": _mat}.get(suffix, _hdf5)
        with reading(path, f"a {suffix} file"):
            self.variables = list(opener(self.path))
        self._home: list[str] | None = None

    def around(self, variable: Variable) -> Self:
        """The same file, in which a name means what lies nearest to `variable`.

        So a rate is that of the samples' own struct or group, and not of another take.
        """
        view = copy(self)
        view._home = variable.steps
        return view

    def find(self, *names: str) -> Variable | None:
        """The first variable with one of these `names`, in any letter case and any group."""
        return next(iter(self._named(names)), None)

    def numeric(self, *names: str) -> Variable | None:
        """Like `find`, but passes over text and cells of such a name."""
        return next((v for v in self._named(names) if v.dtype.kind in "fiu"), None)

    def _named(self, names: Sequence[str]) -> list[Variable]:
        wanted = [name.casefold() for name in names]
        found = [v for name in wanted for v in self.variables if name in (v.key, v.name.casefold())]
        if (home := self._home) is not None:
            found.sort(key=lambda v: (-_shared(home, v.steps[:-1]), len(v.steps)))
        return found

    def value(self, *names: str) -> np.ndarray | None:
        variable = self.find(*names)
        return None if variable is None else variable.load()

    def number(self, *names: str) -> float | None:
        """The one number stored under one of `names`."""
        variable = self.numeric(*names)
        values = np.unique(variable.load() if variable else [])
        return float(values[0]) if len(values) == 1 else None

    def text(self, *names: str) -> str:
        value = self.value(*names)
        return "" if value is None else " ".join(value.astype(str).ravel()).strip().casefold()

    def pick(
        self, name: str | None, what: str, usual: Sequence[str], fits: Callable[[Variable], bool]
    ) -> Variable:
        """The variable `name`; without one, the only one that `fits`, or has a `usual` name."""
        if name:
            wanted = name.strip("/").replace(".", "/")
            exact = [v for v in self.variables if v.name.replace(".", "/") == wanted]
            chosen = exact or [v for v in self.variables if v.key == name.casefold()]
            if len(chosen) == 1 and fits(chosen[0]):
                return chosen[0]
            problem = f"has no variable {name!r} that can be {what}"
        else:
            chosen = [v for v in self.variables if "@" not in v.name and fits(v)]
            chosen = [v for v in chosen if v.key in usual] or chosen
            if len(chosen) == 1:
                return chosen[0]
            problem = f"has {'several variables' if chosen else 'nothing'} that can be {what}"
        arrays = [v for v in self.variables if "@" not in v.name][:LISTED]
        listing = ", ".join(f"{v.name} {v.shape}" for v in arrays) or "no arrays"
        raise InputError(f"{self.path} {problem}; it holds {listing}. Name one as FILE:VARIABLE")


def _shared(first: list[str], second: list[str]) -> int:
    """How many steps two paths have in common."""
    return sum(first[:n] == second[:n] for n in range(1, min(len(first), len(second)) + 1))


def _npy(path: Path) -> Iterator[Variable]:
    def part(index: tuple) -> np.ndarray:  # mapped anew each time, so that pages are let go
        return np.array(np.load(path, mmap_mode="r")[index])

    array = np.load(path, mmap_mode="r")
    yield Variable(path, path.stem, array.shape, array.dtype, part, on_disk=True)


def _npz(path: Path) -> Iterator[Variable]:
    def part(name: str, index: tuple) -> np.ndarray:
        with np.load(path) as arrays:
            return arrays[name][index]

    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as file:
                first = np.lib.format.read_magic(file) == (1, 0)
                headers = np.lib.format.read_array_header_1_0, np.lib.format.read_array_header_2_0
                shape, _, dtype = headers[not first](file)
            name = member.removesuffix(".npy")
            yield Variable(path, name, shape, dtype, partial(part, name))


def _mat(path: Path) -> Iterator[Variable]:
    import h5py
    import scipy.io

    with path.open("rb") as file:
        if h5py.is_hdf5(path):
            yield from _mat_hdf5(path)
            return
        check_size(str(path), [path.stat().st_size], 1)
        is_version_4 = scipy.io.matlab.matfile_version(file)[0] == 0
        parts = [("", file)] if is_version_4 else scipy.io.matlab.varmats_from_mat(file)
        for _, part in parts:
            try:
                listed = scipy.io.whosmat(part)
            except TypeError:  # MATLAB's objects, such as strings, dates and tables, have no shape
                continue
            for name, shape, _ in listed:
                check_size(f"{path}:{name}", shape, 8)
            names = [name for name, _, kind in listed if kind not in MATLAB_OBJECTS]
            members = scipy.io.loadmat(part, variable_names=names, simplify_cells=True)
            yield from _flattened(path, "", members)


def _mat_hdf5(path: Path) -> Iterator[Variable]:
    """Version 7.3 stores text and objects as whole numbers, which are not data."""
    stored = _hdf5(path)
    marks = ("@MATLAB_object_decode", "@MATLAB_empty")
    others = {
        v.name.rpartition("@")[0]
        for v in stored
        if v.name.endswith(marks) or (v.key == "matlab_class" and v.load().astype(str) == "char")
    }
    arrays = (v for v in stored if not ({"@", "#"} & {*v.name} or v.name in others))
    return map(_from_matlab, arrays)


def _flattened(path: Path, prefix: str, members: dict[str, Any]) -> Iterator[Variable]:
    for name, value in members.items():
        if isinstance(value, dict):
            yield from _flattened(path, f"{prefix}{name}/", value)
        elif not name.startswith("__") and not isinstance(value, list):
            array = np.asarray(value)
            yield Variable(path, prefix + name, array.shape, array.dtype, array.__getitem__)


def _from_matlab(stored: Variable) -> Variable:
    """Version 7.3 has the axes reversed, and complex numbers as pairs."""
    is_complex = stored.dtype.names == ("real", "imag")

    def part(index: tuple) -> np.ndarray:
        values = stored.part(index[::-1]).T
        return values["real"] + 1j * values["imag"] if is_complex else values

    dtype = np.dtype(complex) if is_complex else stored.dtype
    return Variable(stored.path, stored.name, stored.shape[::-1], dtype, part, on_disk=True)


def _hdf5(path: Path) -> list[Variable]:
    import h5py

    def part(name: str, index: tuple) -> np.ndarray:
        with h5py.File(path, "r") as file:
            return file[name][index]

    def visit(name: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset) and item.shape is not None:
            if item.external or item.is_virtual:  # these would read other files of this machine
                return
            found.append(Variable(path, name, item.shape, item.dtype, partial(part, name), True))
        for key in item.attrs:
            if not key.endswith("_LIST"):  # netCDF's references between dimensions
                value = np.asarray(item.attrs[key])
                label = f"{name}@{key}"
                found.append(Variable(path, label, value.shape, value.dtype, value.__getitem__))

    found: list[Variable] = []
    with h5py.File(path, "r") as file:
        visit("", file)
        file.visititems(visit)
    return found
