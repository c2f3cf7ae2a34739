"""One decomposition, from the files named to the folder written."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sonosift.declaring import picked
from sonosift.dsp.recording import Recording
from sonosift.field.decomposition import scene_of
from sonosift.field.model import reference_row
from sonosift.field.options import Options
from sonosift.field.problem import pose
from sonosift.field.scene import Scene
from sonosift.io.reading import naming
from sonosift.io.takes import Take
from sonosift.io.writing import Inputs
from sonosift.report.options import Extras
from sonosift.report.scene_folder import check_extras, claim_scene_folder, write_scene


@dataclass(frozen=True, eq=False)
class Job:
    """One run of the command `decompose`.

    Parameters
    ----------
    take : Take
        With any of `JOB_OPTIONS`.
    command : str
        The line that was typed, for the record.
    """

    take: Take
    command: str = ""

    def run(self, directory: Path, spared: Inputs = ()) -> tuple[Scene, dict[str, Any]]:
        """Decompose and write. The scene's warnings are not issued.

        Parameters
        ----------
        directory : Path
        spared : paths
            Files, such as other jobs' inputs, that are as safe as the job's own inputs.

        Returns
        -------
        scene : Scene
        record : dict
            The content of `sources.json`.
        """
        take = self.take
        # Without positions the files may be separate devices', which were not stopped together.
        is_unplaced = all(take.options.get(name) is None for name in ("mics", "steering"))
        data, extras = take.measurement(pad=is_unplaced), picked(Extras, take.options)
        if not isinstance(data, Recording):
            extras = replace(extras, no_audio=True)
        inputs = [*take.files, *spared]
        claim = claim_scene_folder(directory, extras, inputs, take.options.get("sources"))
        options = Options(**take.keywords(data.channels))
        with naming(take.name):
            problem = pose(data, options)
            reference_row(problem.channels, extras.reference)  # refused before the work is done
            check_extras(extras, problem.steering)
            scene = scene_of(problem)
        return scene, write_scene(
            scene, claim, extras, take.name, {"command": self.command or None}
        )
