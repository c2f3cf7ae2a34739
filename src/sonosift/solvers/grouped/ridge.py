"""What FOCUSS measures in each step, for many bins side by side."""

from collections.abc import Callable
from functools import cache

import numpy as np

from sonosift.parallel import map_slices, thread_count
from sonosift.solvers.grouped.problems import Problems, require_finite
from sonosift.solvers.grouped.ridge_kernels import CHUNK, ROWS, measure_atoms
from sonosift.solvers.lanes import NARROW
from sonosift.solvers.packing import blank, interleave, width_of

THREADED_PRODUCTS = 2**16  # of lanes, in a task: below it, threads cost more than they save

# From ever fewer groups, their `gamma` `(groups, problems)` and whether double precision is needed,
# each group's `Σ ‖aᴴ Σ⁻¹ Y‖²` in the same shape.
Measure = Callable[[np.ndarray, np.ndarray, bool], np.ndarray]


def lanes_for(problems: Problems) -> int:
    return width_of(NARROW, problems.single)


class BinLanes:
    """The scaled dictionaries of some `bins`, a bin to a lane, and their `gains`: mean `|a|²`."""

    def __init__(self, problems: Problems, bins: slice | np.ndarray) -> None:
        source, self.noise, self.labels = (
            problems.atoms[bins],
            problems.noise[bins],
            problems.labels,
        )
        width, blocks = lanes_for(problems), -(-len(source) // lanes_for(problems))
        self.atoms = blank((blocks, *source.shape[1:], width), problems.single)

        def fill(part: slice) -> np.ndarray:
            values = np.asarray(source[part.start * width : part.stop * width], problems.data.dtype)
            return interleave(values, self.atoms[part], 1 / problems.size)

        energies = np.concatenate(map_slices(fill, blocks, 1))
        require_finite(energies)
        self.gains = energies / source[0].size

    def measure(self, data: np.ndarray, together: bool) -> Measure:
        """A `Measure` for `data` `(bins, mics, rank)`.

        The bins are `together` in one problem, or each is its own and they fit into one value.
        """
        (blocks, mics, _, width), rank = self.atoms.shape, data.shape[2]
        by_group = np.argsort(self.labels, kind="stable")
        sizes = np.bincount(self.labels)

        @cache
        def packed(double: bool) -> tuple[np.ndarray, np.ndarray]:
            values = blank((blocks, mics, rank, width), data.dtype if double else self.atoms.dtype)
            interleave(data, values)
            noise = np.ones(blocks * width, values.real.dtype)
            noise[: len(data)] = self.noise
            return values, noise.reshape(blocks, width)

        def measure(groups: np.ndarray, gamma: np.ndarray, double: bool) -> np.ndarray:
            values, noise = packed(double)
            counts = sizes[groups]
            wanted = np.zeros(len(sizes), bool)
            wanted[groups] = True
            active = by_group[np.repeat(wanted, sizes)].astype(np.uint32)
            deviations = np.zeros((len(active), width), noise.dtype)
            deviations[:, : width if together else len(data)] = np.sqrt(gamma).repeat(
                counts, axis=0
            )

            def add(part: slice) -> np.ndarray:
                # An odd row length keeps a column's entries out of one set of the cache.
                shapes = (mics + rank + ROWS, mics | 1), (mics + ROWS, CHUNK), (CHUNK, mics | 1)
                scratch = tuple(blank((*shape, width), values.dtype) for shape in shapes)
                powers = np.zeros((part.stop - part.start, *deviations.shape), noise.dtype)
                arrays = self.atoms[part], active, deviations, values[part], noise[part]
                measure_atoms(*arrays, scratch, powers)
                return powers

            products = mics * (mics / 2 + rank) * (len(active) + mics)
            share = max(-(-blocks // thread_count()), int(THREADED_PRODUCTS / products))
            powers = np.concatenate(map_slices(add, blocks, share)).sum(axis=0, dtype=float)
            powers = powers.sum(axis=1, keepdims=True) if together else powers[:, : len(data)]
            return np.add.reduceat(powers, np.cumsum(counts) - counts)

        return measure
