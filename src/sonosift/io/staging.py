"""Hidden folders in which outputs grow until they are whole.

A run holds a lock in its staging folder. The system drops the lock however the run ends, so a
later run can tell what was abandoned from what is in use.
"""

import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = ".sonosift-partial-"
LOCK, FILES = "lock", "files"  # the second is made once the first is held
IDLE_SECONDS = 3600  # after which a leftover that has no lock counts as abandoned


@contextmanager
def staging_in(folder: Path, shown: str | Path) -> Iterator[Path]:
    """An empty folder hidden in `folder`, which is created if need be.

    On failure nothing is left, and an `OSError` names the output as `shown`.
    """
    created = [part for part in (folder, *folder.parents) if not part.exists()]
    hidden = folder / f"{PREFIX}{secrets.token_hex(6)}"
    try:
        remove_abandoned(folder)
        try:
            hidden.mkdir(parents=True)
            with (hidden / LOCK).open("wb") as lock:
                _lock(lock.fileno())
                (hidden / FILES).mkdir()
                yield hidden / FILES
        finally:
            shutil.rmtree(hidden, ignore_errors=True)
    except BaseException as error:
        for part in created:
            with suppress(OSError):
                part.rmdir()
        if isinstance(error, OSError) and error.errno and PREFIX in str(error.filename or PREFIX):
            raise OSError(error.errno, error.strerror, str(shown)) from error
        raise


def is_staged(path: Path) -> bool:
    """Whether `path` lies in a folder that `staging_in` gave."""
    return path.parent.name == FILES and path.parent.parent.name.startswith(PREFIX)


def remove_abandoned(folder: Path) -> None:
    """Remove what killed runs left hidden in `folder`."""
    for hidden in folder.glob(f"{PREFIX}*"):
        with suppress(OSError):  # another user's, or just removed by its own run
            if not _is_abandoned(hidden):
                continue
            if hidden.is_dir():
                shutil.rmtree(hidden)
            else:
                hidden.unlink()


@contextmanager
def one_at_a_time(folder: Path) -> Iterator[None]:
    """Keep this machine's other runs waiting at this point for the same `folder`."""
    if sys.platform == "win32":
        yield
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        _lock(descriptor, wait=True)
        yield
    finally:
        os.close(descriptor)


def _is_abandoned(hidden: Path) -> bool:
    if sys.platform != "win32" and (hidden / FILES).exists():
        with (hidden / LOCK).open("r+b") as lock:
            return _lock(lock.fileno())
    touched = max(path.lstat().st_mtime for path in (hidden, *hidden.rglob("*")))
    return time.time() - touched > IDLE_SECONDS


def _lock(descriptor: int, wait: bool = False) -> bool:
    """Whether the lock was taken. Some file systems have none."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            return True
    return False
