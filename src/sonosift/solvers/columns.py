"""Checks of the solvers' arguments: matrices with one problem a column, counts and numbers."""

from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from sonosift.errors import InputError
from sonosift.limits import MAX_ARRAY_BYTES

MAX_COUNT = 2**31 - 1


def as_array(name: str, values: ArrayLike) -> np.ndarray:
    """`values` as an array, unless its rows differ in length."""
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(f"the rows of {name} differ in shape; pad them to one length") from error


def as_matrix(name: str, values: ArrayLike, finite: bool = True) -> np.ndarray:
    """`values` as a matrix in double precision. A vector is one column."""
    matrix = as_array(name, values)
    if matrix.dtype.kind not in "biufc" or matrix.ndim not in (1, 2) or matrix.size == 0:
        raise InputError(
            f"{name} must be a non-empty matrix of numbers, "
            f"not {matrix.dtype} of shape {matrix.shape}"
        )
    if finite and not np.isfinite(matrix).all():
        raise InputError(f"{name} must be finite; remove the NaN or infinite values")
    precision = complex if matrix.dtype.kind == "c" else float
    return matrix.astype(precision, copy=False).reshape(len(matrix), -1)


def require_same_rows(name: str, columns: np.ndarray, owner: str, matrix: np.ndarray) -> None:
    if len(columns) != len(matrix):
        raise InputError(
            f"the {name} have {len(columns)} rows but the {owner} has {len(matrix)}; "
            "put one problem in each column"
        )


def require_comparable(estimate: np.ndarray, truth: np.ndarray) -> None:
    """Refuse an estimate and a truth that cannot be compared element by element."""
    if estimate.dtype.kind not in "biufc" or truth.dtype.kind not in "biufc":
        raise InputError("`estimate` and `truth` must be arrays of numbers")
    try:
        np.broadcast_shapes(estimate.shape, truth.shape)
    except ValueError as error:
        raise InputError(
            f"`estimate` is shaped {estimate.shape} but `truth` {truth.shape}; give them alike"
        ) from error


def require_count(
    name: str,
    value: int,
    most: float = MAX_COUNT,
    reason: str = "the largest 32-bit integer",
    least: int = 1,
) -> None:
    """Refuse anything but a whole number from `least` to `most`, which `reason` explains."""
    if not isinstance(value, Integral) or value < least:
        raise InputError(f"`{name}` must be a whole number of at least {least}, not {value!r}")
    if value > most:
        raise InputError(f"`{name}` is {value} but can be at most {most}, {reason}")


def require_number(
    name: str, value: float, low: float = -np.inf, high: float = np.inf, unit: str = ""
) -> None:
    """Refuse anything but a finite real number from `low` to `high`."""
    if isinstance(value, Real) and low <= value <= high and abs(value) < np.inf:
        return
    wanted = "a finite number"
    if high < np.inf:
        wanted = f"a number from {low:g} to {high:g} {unit}"
    elif low > -np.inf:
        wanted += f" of at least {low:g} {unit}"
    raise InputError(f"`{name}` must be {wanted.strip()}, not {value!r}")


def random_generator(seed: int) -> np.random.Generator:
    """NumPy's generator, or a refusal of a `seed` that it does not take."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise InputError(f"`seed` must be a whole number of at least 0, not {seed!r}") from error


def require_room(what: str, size: int, remedy: str) -> None:
    """Refuse an array of `size` bytes that is past the limit, before it is allocated."""
    if size > MAX_ARRAY_BYTES:
        raise InputError(
            f"{what} would take {size / 2**30:.0f} GiB, "
            f"over the limit of {MAX_ARRAY_BYTES // 2**30} GiB; {remedy}"
        )
