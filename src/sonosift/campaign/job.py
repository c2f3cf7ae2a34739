"""One decomposition, from the files named to the folder written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from sonosift.dsp.recording import Recording
from sonosift.errors import InputError
from sonosift.field.decomposition import decompose
from sonosift.field.grid_solver import GridSolver
from sonosift.field.scene import Scene
from sonosift.io.containers import Container
from sonosift.io.reading import naming, split_variable
from sonosift.io.takes import Take
from sonosift.io.writing import Inputs
from sonosift.report.scene_folder import Extras, claim_scene_folder, write_scene


@dataclass(frozen=True, eq=False)
class Job:
    """`options` are keywords of `decompose`, and `command` is the line that repeats the run."""

    take: Take
    options: Mapping[str, Any] = field(default_factory=dict)
    extras: Extras = field(default_factory=Extras)
    dictionary: str | None = None
    command: str = ""

    @property
    def files(self) -> Sequence[Path]:
        """Every file that the job reads."""
        return self.take.files + ([split_variable(self.dictionary)[0]] if self.dictionary else [])

    def _check_early(self, channels: int, exclude: Sequence[int]) -> None:
        """Refuse now what would fail only after all the work."""
        reference = self.extras.reference
        if reference is not None and (reference >= channels or reference in exclude):
            raise InputError(f"channel {reference + 1} is not in use; choose another reference")

    def run(self, directory: Path, spared: Inputs = ()) -> tuple[Scene, dict[str, Any]]:
        """Decompose and write. Returns the scene, and the content of `sources.json`.

        Files in `spared`, such as other jobs' inputs, are as safe as the job's own inputs.
        """
        data = self.take.measurement()
        extras = self.extras if isinstance(data, Recording) else replace(self.extras, audio=False)
        inputs = [*self.files, *spared]
        claim = claim_scene_folder(directory, extras, inputs, self.options.get("sources"))
        options = {**self.take.geometry(data.channels), **self.options}
        if self.dictionary:
            file, name = split_variable(self.dictionary)
            variable = Container(file).pick(name, "a dictionary", (), lambda v: len(v.shape) == 3)
            atoms = np.asarray(variable.load())
            options["solver"] = replace(options.get("solver") or GridSolver(), dictionary=atoms)
        with naming(self.take.name):
            self._check_early(data.channels, options["exclude"])
            scene = decompose(data, **options)
        # People count channels from 1.
        settings = {"command": self.command, "exclude": [n + 1 for n in options["exclude"]]}
        return scene, write_scene(scene, claim, extras, self.take.name, settings)
