"""How a scene shows in a notebook."""

from contextlib import suppress

from sonosift.errors import InputError
from sonosift.field.mapping.maps import SoundMap
from sonosift.field.model import SoundField
from sonosift.field.separating.separator import separated_blocks
from sonosift.report import narrative
from sonosift.report.figures import png_bytes
from sonosift.report.listening import Listening, Playable
from sonosift.report.map_figure import plot_map
from sonosift.report.page import Page, render
from sonosift.report.summary import source_table

OPENING = 60.0  # seconds from which the audio is picked: a display must not take long
BUDGET = 2_000_000  # bytes of audio, which are saved with the notebook


def notebook_html(scene: SoundField, sound: SoundMap | None) -> str:
    """See `Scene._repr_html_`."""
    total = (sound.levels.spectra if sound else scene.spectra).sum()
    page = Page(
        "",
        " ".join(narrative.findings(scene, total, {})),
        *source_table(scene),
        scene.warnings,
        {},
        pictures={"Map": png_bytes(plot_map(scene, sound))} if sound else {},
        notes=scene.notes,
        doubts=narrative.calibration_doubt(scene.calibrated, scene.medium),
    )
    return render("notebook.html", page=page, players=_players(scene))


def _players(scene: SoundField) -> list[Playable]:
    if not (scene.recording and scene.sources):
        return []
    listening, left = Listening(scene.recording.rate, BUDGET), OPENING * scene.recording.rate
    with suppress(InputError):  # a stored scene shows even if its recording has gone
        for block in separated_blocks(scene):
            listening.add(block[:-1], block.sum(axis=0))
            if (left := left - block.shape[1]) <= 0:
                break
    return listening.takes(with_mixture=False)
