"""Samples in array files, and in several files side by side."""

from collections.abc import Sequence

import numpy as np

from sonosift.dsp.recording import SampleStore
from sonosift.io.containers import Variable
from sonosift.io.reading import check_size, reading


class ArrayStore:
    """A vector or matrix whose longer axis is time. Whole numbers keep their values."""

    def __init__(self, variable: Variable, time_first: bool | None = None) -> None:
        rows, columns = (*variable.shape, 1)[:2]
        self._time_first = rows >= columns if time_first is None else time_first
        self.shape = (columns, rows) if self._time_first else (rows, columns)
        self._variable = variable
        self._part = variable.part if variable.on_disk else variable.load().__getitem__

    def read(self, start: int, stop: int) -> np.ndarray:
        variable = self._variable
        check_size(str(variable.path), (self.shape[0], stop - start), variable.dtype.itemsize)
        index = (slice(start, stop), slice(None))[:: 1 if self._time_first else -1]
        with reading(variable.path, "an array file"):
            block = self._part(index[: len(variable.shape)])
        block = np.atleast_2d(block.T if self._time_first else block)
        return block.astype(np.result_type(block.dtype, np.float32), copy=False)


class StackedStore:
    """The channels of several stores, in turn. Silence follows those that end early."""

    def __init__(self, stores: Sequence[SampleStore]) -> None:
        self._stores = stores
        self.shape = (sum(store.shape[0] for store in stores), max(s.shape[1] for s in stores))

    def read(self, start: int, stop: int) -> np.ndarray:
        def padded(store: SampleStore) -> np.ndarray:
            block = store.read(min(start, store.shape[1]), min(stop, store.shape[1]))
            missing = stop - start - block.shape[1]
            return np.pad(block, ((0, 0), (0, missing))) if missing else block

        return np.concatenate(list(map(padded, self._stores)))
