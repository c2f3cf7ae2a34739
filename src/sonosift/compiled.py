"""The one way in which loops are compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit

_compile = partial(njit, nogil=True, fastmath=True, error_model="numpy")


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use. It releases the GIL, and is cached on disk if possible."""
    try:
        return _compile(cache=True)(function)
    except RuntimeError:  # Numba found no folder that it may write to
        return _compile()(function)
