"""How `scene.h5` holds a background: a recording like the scene's own, or its cross-spectra."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from sonosift.dsp.cross_spectra import CrossSpectra
from sonosift.dsp.recording import Recording
from sonosift.field.background import Background, Rig
from sonosift.field.measurement import Measurement
from sonosift.field.model import SoundField
from sonosift.io.reading import split_variable
from sonosift.io.recording_reference import recording_record, referred_recording
from sonosift.io.scene_schema import metadata_record, read_metadata

FIELDS = ("channels", "gains", "leads", "is_conjugate", "frequencies", "frame", "snapshots")


def background_record(measurement: Measurement, folder: Path) -> dict[str, Any]:
    """That of `measurement`, with any files as seen from `folder`."""
    assert measurement.background
    data, record = measurement.background.data, {"rig": vars(measurement.rig)}
    fields = record | {name: getattr(measurement.background, name) for name in FIELDS}
    if isinstance(data, Recording):
        return fields | {"recording": recording_record(data, folder)}
    spectra = {"csm": data.csm, "frequencies": data.frequencies, "snapshots": data.snapshots}
    return fields | {"spectra": spectra | {"metadata": metadata_record(data.metadata)}}


def with_background(sound: SoundField, record: dict[str, Any], source: Path) -> SoundField:
    """`sound`, from the scene file `source`, with the background of its `record`."""
    data: Recording | CrossSpectra
    if stored := record.get("recording"):
        data = referred_recording(stored, source, _moved_along(stored, source, sound.recording))
    else:
        spectra = record["spectra"]
        metadata = read_metadata(spectra["metadata"])
        data = CrossSpectra(spectra["csm"], spectra["frequencies"], metadata, spectra["snapshots"])
    background = Background(data, **{name: record[name] for name in FIELDS})
    measurement = replace(sound.measurement, background=background, rig=Rig(**record["rig"]))
    return replace(sound, measurement=measurement, settings={**sound.settings, "background": data})


def _moved_along(stored: dict[str, Any], source: Path, run: Recording | None) -> list[Path] | None:
    """The background's files, if they have left their place and now lie beside the run's."""
    files = [source.resolve().parent / file for file in stored.get("files", ())]
    if all(file.is_file() for file in files) or not (run and run.metadata.paths):
        return None
    beside = [split_variable(run.metadata.paths[0])[0].with_name(file.name) for file in files]
    return beside if all(file.is_file() for file in beside) else None
