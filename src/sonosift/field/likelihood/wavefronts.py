"""The positions whose wavefronts make up what is left in a single bin.

S. Chen, S. A. Billings and W. Luo, "Orthogonal least squares methods and their application to
non-linear system identification", Int. J. Control 1989; here each atom is refined off its grid.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sonosift.dsp.covariance import inner
from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.grid import Grid
from sonosift.field.likelihood.scoring import DAMPING, LARGEST_PHASE_STEP
from sonosift.parallel import map_slices

NUDGE = 1e-7  # of a box's side, for finite differences in double precision
STEPS = 5  # of Gauss and Newton: from the edge of a main lobe to its peak; a third go on
BLOCK_VALUES = 2**16  # microphones times points that stay in the cache


@dataclass(frozen=True, eq=False)
class Wavefront:
    """From `position`, in the box of the `grid`-th grid; it takes `share` of what was left."""

    grid: int
    position: np.ndarray
    share: float


class Pursuit:
    """Takes apart the strongest component of the residual of `fit` in its bin `index`."""

    def __init__(self, fit: Fit, index: int, grids: Sequence[Grid]) -> None:
        self._grids, self._frequency = grids, fit.bins.sounding_frequencies[[index]]
        values, vectors = np.linalg.eigh(fit.residual.precision[index].astype(complex))
        self._whitener = (vectors * np.sqrt(values.clip(0))).conj().T
        whitened = self._whitener @ fit.bins.csm[index] @ self._whitener.conj().T
        self._left = np.linalg.eigh(whitened)[1][:, -1]
        self._tables = [self._table(grid) for grid in grids]

    def best(self, tries: int) -> Iterator[Wavefront]:
        """In each grid's box, from its `tries` likeliest points."""
        pattern = (self._left.conj() @ self._whitener).astype(np.complex64)
        for number, (grid, table) in enumerate(zip(self._grids, self._tables, strict=True)):
            count = min(tries, len(table))
            points = np.argpartition(np.abs(table @ pattern), -count)[-count:]
            coordinates = self._refined(grid, grid.coordinates[points])
            positions = grid.box.positions(coordinates)
            shares = np.abs(self._rows(grid, positions).conj() @ self._left) ** 2
            yield Wavefront(number, positions[shares.argmax()], float(shares.max()))

    def take(self, wavefront: Wavefront) -> None:
        """Leave only what is orthogonal to it."""
        row = self._rows(self._grids[wavefront.grid], wavefront.position[None])[0]
        self._whitener = self._whitener - np.outer(row, row.conj() @ self._whitener)
        left = self._left - row * (row.conj() @ self._left)
        self._left = left / (np.linalg.norm(left) or 1)

    def _table(self, grid: Grid) -> np.ndarray:
        """Unit steering vectors `(points, mics)`."""
        positions, mics = grid.positions, len(grid.steering.mics)
        table = np.empty((len(positions), mics), np.complex64)

        def fill(part: slice) -> None:
            rows = grid.steering.vectors(positions[part], self._frequency, np.complex64)[0].T
            table[part] = _unit(rows)

        map_slices(fill, len(positions), BLOCK_VALUES // mics + 1)
        return table

    def _rows(self, grid: Grid, positions: np.ndarray) -> np.ndarray:
        """Whitened unit vectors `(n, mics)`."""
        return _unit((self._whitener @ grid.steering.vectors(positions, self._frequency)[0]).T)

    def _refined(self, grid: Grid, coordinates: np.ndarray) -> np.ndarray:
        box = grid.box
        sides = np.diag(box.high - box.low)[box.free]
        for step in range(STEPS if len(sides) else 0):
            rows = self._rows(grid, box.positions(coordinates))
            if step:
                best = np.argsort(-np.abs(rows.conj() @ self._left))[: len(rows) // 3 + 1]
                rows, coordinates = rows[best], coordinates[best]
            nudged = (coordinates[:, None] + NUDGE * sides).reshape(-1, sides.shape[1])
            slopes = self._rows(grid, box.positions(nudged)).reshape(len(rows), len(sides), -1)
            slopes = (slopes - np.vecdot(rows[:, None], slopes)[..., None] * rows[:, None]) / NUDGE
            information = (slopes.conj() @ slopes.swapaxes(1, 2)).real
            damping = DAMPING * information.max(axis=(1, 2), keepdims=True) + 1e-9
            gradients = (slopes.conj() @ self._left / (rows.conj() @ self._left)[:, None]).real
            damped = information + damping * np.eye(len(sides))
            steps = np.linalg.solve(damped, gradients[..., None])[..., 0]
            phases = np.sqrt(np.abs(np.vecdot(steps, gradients)))
            steps /= np.maximum(phases / LARGEST_PHASE_STEP, 1)[:, None]
            coordinates = (coordinates + steps @ sides).clip(box.low, box.high)
        return coordinates


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows * (1 / np.sqrt(inner(rows, rows, axis=1).real + 1e-30))[:, None]
