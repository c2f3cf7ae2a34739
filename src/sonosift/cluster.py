"""Tasks on a Dask cluster whose machines are first shown to be able to run them.

A Dask worker that cannot unpack a task just quits, and the task waits for another for ever.
"""

import asyncio
import pkgutil
import time
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

from sonosift.errors import InputError, import_extra, warn

CONNECT_SECONDS = 10  # enough for a scheduler that is still starting
POLL_SECONDS = 0.2
VERSIONS = {"Dask": "distributed:__version__", "sonosift": "sonosift.version:__version__"}


def on_cluster(
    task: Callable[[Any], Any], items: Sequence[Any], address: str, lost: object
) -> Generator[tuple[int, Any], None, None]:
    """Each item's index and result as it ends; `lost` for one that ended every worker it had."""
    distributed = import_extra("distributed", "cluster")
    quiet = distributed.utils.silence_logging_cmgr("critical")  # it logs what is raised here
    with quiet, _connect(distributed, address) as client:
        _check(f"the Dask scheduler at {address}", client.run_on_scheduler)
        workers = _Workers(client, address)
        while not workers.are_present():
            time.sleep(POLL_SECONDS)
        # Bound with partial, because Dask would take apart items that are lists or dataclasses.
        futures = {
            client.submit(_call, partial(task, item), pure=False): index
            for index, item in enumerate(items)
        }
        while futures:
            if not (done := [future for future in futures if future.done()]):
                workers.are_present()
                time.sleep(POLL_SECONDS)
            for future in done:
                index = futures.pop(future)  # lets the cluster forget the result once it is here
                try:
                    yield index, future.result()
                except distributed.KilledWorker:
                    yield index, lost
                except CancelledError as error:
                    raise _gone(address) from error


class _Workers:
    """Checks each worker that joins, and says when there is none."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._known: set[str] | None = None

    def are_present(self) -> bool:
        try:
            present = set(self._client.nthreads())
        except Exception as error:  # Dask has many ways of saying so
            raise _gone(self._address) from error
        if not present and self._known != present:
            warn([f"{self._address} has no workers; waiting for `dask worker {self._address}`"])
        for worker in sorted(present - (self._known or set())):
            with suppress(OSError, KeyError):  # it has left again
                _check(f"the Dask worker at {worker}", partial(self._run_on, worker))
        self._known = present
        return bool(present)

    def _run_on(self, worker: str, *call: Any) -> Any:
        return self._client.run(*call, workers=[worker])[worker]


def _connect(distributed: ModuleType, address: str) -> Any:
    async def scheduler_version() -> str:
        security = distributed.Security().get_connection_args("client")
        async with distributed.rpc(
            address, timeout=CONNECT_SECONDS, connection_args=security
        ) as rpc:
            return (await rpc.versions())["packages"]["distributed"]

    try:
        # A client of another version than the scheduler can fail in ways that it cannot close.
        _compare(f"the Dask scheduler at {address}", "Dask", asyncio.run(scheduler_version()))
        mismatch = distributed.versions.VersionMismatchWarning  # those that matter are refused
        with warnings.catch_warnings(action="ignore", category=mismatch):
            return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address}; start one with `dask scheduler` "
            "and give the address that it prints, such as tcp://127.0.0.1:8786"
        ) from error


def _check(machine: str, run: Callable[..., Any]) -> None:
    """Ask for versions with a function of the standard library, which any machine can unpack."""
    for package, name in VERSIONS.items():
        try:
            _compare(machine, package, run(pkgutil.resolve_name, name))
        except ImportError as error:
            raise InputError(
                f"{machine} cannot import {package} ({error}); install sonosift there, with the "
                "extra 'cluster', and restart it"
            ) from error


def _compare(machine: str, package: str, version: str) -> None:
    if version != (own := pkgutil.resolve_name(VERSIONS[package])):
        raise InputError(
            f"{machine} has {package} {version}, and this machine {own}; install the same "
            "version everywhere"
        )


def _gone(address: str) -> ConnectionError:
    return ConnectionError(
        f"the Dask scheduler at {address} went away; start it and run this again"
    )


def _call(work: Callable[[], Any]) -> Any:
    return work()
