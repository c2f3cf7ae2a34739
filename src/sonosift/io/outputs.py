"""The one rule for what a command may write.

A command never replaces or removes an input. Apart from the file that `-o` names, it replaces or
removes only what the same command wrote before, and only if nobody has changed that. A command
claims its outputs before it computes, and the claim is checked again when they are published. A
result that is refused only then is set aside, because a live capture cannot be made again.
"""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from sonosift.errors import InputError
from sonosift.io.ledger import LEDGER, Run, read_ledger, write_ledger, writers_of
from sonosift.io.staging import one_at_a_time, staging_in
from sonosift.io.writing import (
    Inputs,
    atomic_path,
    check_folder,
    check_output,
    checksum,
    is_among,
)


class FolderClaim:
    """A command's right to write some files of `folder`. Raises `InputError` if it has none.

    `names` are all the files that it may come to write, led by one that it always writes.
    """

    def __init__(
        self, folder: str | Path, command: str, names: Iterable[str], inputs: Inputs = ()
    ) -> None:
        self.folder, self.command = Path(folder), command
        self.names, self.inputs = list(names), list(inputs)
        check_folder(self.folder)
        check_output(self.folder / LEDGER)
        self._check(self.names, read_ledger(self.folder), _scene_recordings(self.folder))

    @contextmanager
    def writing(self, rescue: bool = True) -> Iterator[Path]:
        """A staging folder, whose files move to `folder` if the block succeeds.

        They supersede the command's earlier result of the same names. Its other files are
        removed, unless they were changed since or are still needed. If something has come in
        their way, they are kept with `rescue` in a new folder, which the error names.
        """
        with staging_in(self.folder, self.folder) as staging:
            yield staging
            run = Run(self.command, {f.name: checksum(f) for f in sorted(staging.iterdir())})
            with one_at_a_time(self.folder):
                runs, recordings = read_ledger(self.folder), _scene_recordings(self.folder)
                try:
                    check_output(self.folder / LEDGER)
                    self._check(run.files, runs, recordings)
                except InputError as error:
                    if not rescue:
                        raise
                    aside = self._set_aside(run, staging)
                    raise InputError(f"{error}. This run's result is saved in {aside}") from None
                self._publish(run, staging, runs, recordings)

    def _set_aside(self, run: Run, staging: Path) -> Path:
        names = (self.folder / f"rescued-{number}" for number in count(1))
        aside = staging.rename(next(name for name in names if not os.path.lexists(name)))
        with suppress(OSError):  # the files matter more than the record of them
            write_ledger(aside, [run], staging.parent)
        return aside

    def _check(self, names: Collection[str], runs: list[Run], recordings: list[Path]) -> None:
        for file in filter(os.path.lexists, (self.folder / name for name in names)):
            check_output(file, self.inputs)
            writers = writers_of(file, runs)
            if is_among(file, recordings):
                fault = "is the recording of the scene in that folder"
            elif any(map(self._is_own, writers)):
                continue
            elif writers:
                fault = f"belongs to the result of {writers[0].command or 'another command'}"
            elif any(file.name in run.files for run in runs):
                fault = "has been changed since sonosift wrote it"
            elif not runs and (self.folder / LEDGER).exists():
                fault = f"may be yours, since {LEDGER} beside it is damaged"
            else:
                fault = "is not known as a file that sonosift wrote"
            raise InputError(
                f"{file} {fault}, and {self.command} could replace it; move it away, or choose "
                "another output"
            )

    def _is_own(self, run: Run) -> bool:
        return run.command == self.command if run.command else self.names[0] in run.files

    def _publish(self, new: Run, staging: Path, runs: list[Run], recordings: list[Path]) -> None:
        superseded = [run for run in runs if self._is_own(run) and run.files.keys() & new.files]
        others = [self._remainder(run, new) for run in runs if run not in superseded]
        left = {name for run in superseded for name in run.files} - new.files.keys()
        stale = [
            file
            for file in (self.folder / name for name in left)
            if writers_of(file, superseded) and not is_among(file, self.inputs + recordings)
        ]
        # While files move, the ledger vouches for old and new, so a run that dies can be repeated.
        write_ledger(self.folder, [*runs, new], staging)
        for file in stale:
            file.unlink()
        for name in new.files:
            (staging / name).replace(self.folder / name)
        with suppress(OSError):  # on a full disk, the longer ledger will do
            write_ledger(self.folder, [*(run for run in others if run.files), new], staging)

    def _remainder(self, run: Run, new: Run) -> Run:
        files = {
            name: digest
            for name, digest in run.files.items()
            if name not in new.files and (self.folder / name).exists()
        }
        return Run(run.command, files)


class FileClaim:
    """A command's right to write the file `output` that `-o` names, and one `beside` it."""

    def __init__(
        self, output: Path, command: str, inputs: Inputs = (), beside: Path | None = None
    ) -> None:
        self.output, self.beside, self._inputs = output, beside, list(inputs)
        check_output(output, self._inputs)
        self._side = None
        if beside:
            if _collide(output, beside):
                raise InputError(f"{output} and {beside} cannot both be written; name them apart")
            check_output(beside, self._inputs)
            self._side = FolderClaim(beside.parent, command, [beside.name], self._inputs)

    @contextmanager
    def writing(self) -> Iterator[tuple[Path, Path]]:
        """Where to write the output, and the file beside it if that was claimed."""
        with ExitStack() as stack:
            output = beside = stack.enter_context(atomic_path(self.output, self._inputs))
            if self._side:
                beside = stack.enter_context(self._side.writing(rescue=False)) / self._side.names[0]
            yield output, beside


def numbered(pattern: str, last: int) -> list[str]:
    """The names that `pattern`, such as `source-{}.wav`, gives from 1 to `last`."""
    return [pattern.format(number) for number in range(1, last + 1)]


def _collide(first: Path, second: Path) -> bool:
    """Whether they are one file on some file system, or one would have to be the other's folder."""
    one, other = (Path(os.path.realpath(path).casefold()) for path in (first, second))
    return one.is_relative_to(other) or other.is_relative_to(one) or is_among(first, [second])


def _scene_recordings(folder: Path) -> list[Path]:
    """The files that a scene in `folder` refers to."""
    if not (folder / "scene.h5").is_file():
        return []
    from sonosift.io.scene_file import load_scene, scene_inputs  # slow, and seldom needed

    try:
        return scene_inputs(folder, load_scene(folder))[1:]
    except InputError:  # it is no scene
        return []
