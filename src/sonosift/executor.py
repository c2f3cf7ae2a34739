"""Independent tasks on local cores or on a Dask cluster, through one interface.

A task runs on one thread wherever it lands, so its result does not depend on the machine's size.
"""

import os
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait
from contextlib import closing, suppress
from functools import partial
from typing import Any, TypeVar

from sonosift.cluster import on_cluster
from sonosift.errors import InputError
from sonosift.parallel import LIMITING_VARIABLES, one_thread, thread_count
from sonosift.progress import steps, watched_by

Item = TypeVar("Item")
Result = TypeVar("Result")
Finished = Generator[tuple[int, Any], None, None]

ATTEMPTS = 3  # a task that was running each time its worker died is taken to be the cause
WATCH_SECONDS = 0.2  # between a worker's looks at its parent
THREAD_VARIABLES = (*LIMITING_VARIABLES, "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

# Thread limits and warning filters belong to the process, so a worker's threads take turns.
_one_task_a_process = threading.RLock()


class _WorkerLost:
    """Stands in for the result of a task that ended every worker it ran on."""


def run_tasks(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    jobs: int | None = None,
    scheduler: str | None = None,
    description: str = "working",
    if_lost: Callable[[Item], Result] | None = None,
) -> list[Result]:
    """`[function(item) for item in items]`, on `jobs` processes or a Dask `scheduler`'s workers.

    By default there is one process for each allowed thread; one job runs in this process.
    The first exception cancels the rest and is raised here. A task whose worker dies runs again,
    so it must be safe to repeat. If it keeps killing its worker, its result is `if_lost(item)`;
    without `if_lost`, that is an error.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")
    items = list(items)
    task = partial(_on_one_thread, function)
    processes = min(jobs or thread_count(), len(items))
    if scheduler is not None and items:
        finished = on_cluster(task, items, scheduler, _WorkerLost)
    elif processes > 1:
        finished = _on_processes(task, items, processes)
    else:
        finished = ((index, task(item)) for index, item in enumerate(items))

    results: dict[int, Any] = {}
    with closing(finished):
        for index, result in steps(finished, description, len(items)):
            if result is not _WorkerLost:
                results[index] = result
            elif if_lost is not None:
                results[index] = if_lost(items[index])
            else:
                raise ChildProcessError(
                    f"{description}: task {index + 1} ended every worker that ran it, "
                    "probably for lack of memory; run fewer jobs at once"
                )
    return [results[index] for index in range(len(items))]


def _on_one_thread(function: Callable[[Item], Result], item: Item) -> Result:
    with _one_task_a_process, one_thread(), watched_by(None):
        return function(item)


def _on_processes(task: Callable[[Any], Any], items: Sequence[Any], processes: int) -> Finished:
    # Unlike multiprocessing, loky does not run the user's script again in each worker.
    from loky import ProcessPoolExecutor

    # One pool a worker: a death then breaks no other task, and shows which one was running.
    limits = dict.fromkeys(THREAD_VARIABLES, "1")
    follow = partial(_follow_parent, os.getpid())
    new_worker = partial(ProcessPoolExecutor, 1, initializer=follow, env=limits)
    idle = [new_worker() for _ in range(processes)]
    waiting = deque(range(len(items)))
    running: dict[Any, tuple[int, Any]] = {}
    deaths: Counter[int] = Counter()
    try:
        while waiting or running:
            while waiting and idle:
                index, worker = waiting.popleft(), idle.pop()
                try:
                    running[worker.submit(task, items[index])] = index, worker
                except BrokenExecutor:  # it died between two tasks
                    waiting.appendleft(index)
                    idle.append(new_worker())
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                index, worker = running.pop(future)
                if not isinstance(future.exception(), BrokenExecutor):
                    idle.append(worker)
                    yield index, future.result()
                    continue
                worker.shutdown()
                idle.append(new_worker())
                deaths[index] += 1
                if deaths[index] < ATTEMPTS:
                    waiting.appendleft(index)
                else:
                    yield index, _WorkerLost
    finally:
        for worker in idle + [worker for _, worker in running.values()]:
            worker.shutdown(kill_workers=True)


def _follow_parent(pid: int) -> None:
    """Leave Ctrl-C to the parent, and end this worker when the parent ends, however it does."""
    import psutil  # with which loky also stops workers without running `pgrep`

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(WATCH_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
