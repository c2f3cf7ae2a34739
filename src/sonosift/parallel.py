"""Threads over slices of an array, for Numba kernels, BLAS and FFTs, which release the GIL.

The thread budget is BLAS's own, so `OMP_NUM_THREADS` and `threadpoolctl` govern all of sonosift.
`threadpoolctl` neither sees nor limits some libraries, such as Apple's Accelerate. The budget is
then what the environment's variables say, or else every core that the process may use.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

import numpy  # (also loads the BLAS that the controller looks for)
from threadpoolctl import ThreadpoolController, threadpool_limits

Result = TypeVar("Result")
LARGEST_REUSED_BYTES = 31 * 2**20
LIMITING_VARIABLES = ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")  # the second is Accelerate's

_team: ContextVar[tuple[int, ThreadPoolExecutor] | None] = ContextVar("team", default=None)
_alone: ContextVar[bool] = ContextVar("alone", default=False)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _usable_cores() -> int:
    from loky import cpu_count  # which heeds affinity and a container's quota

    return cpu_count()


def thread_count() -> int:
    """How many threads the user allows; 1 inside `map_slices` and `one_thread`."""
    if _alone.get():
        return 1
    if team := _team.get():
        return team[0]
    if libraries := _blas().lib_controllers:
        return min(library.num_threads for library in libraries)
    # OpenMP takes a list, with one number for each level of nesting.
    words = (os.environ.get(name, "").split(",")[0].strip() for name in LIMITING_VARIABLES)
    return min([_usable_cores(), *(int(word) for word in words if word.isdecimal() and int(word))])


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep sonosift, and every library that `threadpoolctl` sees, on the calling thread."""
    token = _alone.set(True)
    try:
        with threadpool_limits(limits=1):
            yield
    finally:
        _alone.reset(token)


@contextmanager
def own_threads() -> Iterator[ThreadPoolExecutor]:
    """Keep BLAS on one thread between calls of `map_slices`, or its idle threads spin."""
    if team := _team.get():
        yield team[1]
        return
    threads = thread_count()
    # Once glibc has freed a block this large, it reuses smaller ones instead of mapping new pages.
    numpy.empty(LARGEST_REUSED_BYTES, numpy.uint8)
    pool = ThreadPoolExecutor(threads, initializer=_alone.set, initargs=(True,))
    with _blas().limit(limits=1), pool:
        token = _team.set((threads, pool))
        try:
            yield pool
        finally:
            _team.reset(token)


def map_slices(
    work: Callable[[slice], Result], count: int, size: int | None = None
) -> list[Result]:
    """`work(part)` for consecutive slices of `range(count)`, in order, on all allowed threads.

    Slices hold `size` items; by default there is one slice a thread.
    """
    threads = thread_count()
    size = size or max(1, -(-count // threads))
    parts = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    if threads == 1 or len(parts) < 2:
        return [work(part) for part in parts]
    with own_threads() as pool:
        return list(pool.map(work, parts))
