"""`scene.h5`: every estimate and setting of a scene, and where to find its recording."""

from pathlib import Path

from sonosift.field.model import SoundField
from sonosift.field.scene import Scene
from sonosift.io.background_schema import background_record, with_background
from sonosift.io.reading import split_variable
from sonosift.io.recording_reference import recording_record, referred_recording
from sonosift.io.recordings import Paths
from sonosift.io.scene_schema import read_scene, scene_record
from sonosift.io.tree import load_tree, store_tree
from sonosift.io.versioned import create_versioned, open_versioned

FILE_NAME = "scene.h5"


def save_scene(scene: SoundField, path: str | Path, home: str | Path | None = None) -> None:
    """Store a scene.

    A recording on disk is referred to by path and checksum. One that exists only in memory is
    stored with the scene.

    Parameters
    ----------
    scene : Scene
    path
        The file, or a folder for `scene.h5`.
    home : optional
        The folder from which the recording's path counts; by default the file's own.
    """
    target, recording = scene_path(path), scene.recording
    with create_versioned(target, "scene", _recording_files(scene)) as file:
        store_tree(file, "scene", scene_record(scene))
        folder = Path(home).resolve() if home else target.resolve().parent
        if recording:
            store_tree(file, "recording", recording_record(recording, folder))
        if scene.measurement.background:
            store_tree(file, "background", background_record(scene.measurement, folder))


def load_scene(path: str | Path, recording: Paths | None = None) -> Scene:
    """Read a stored scene.

    Parameters
    ----------
    path
        Its file, or the folder that holds `scene.h5`.
    recording
        Its recording's new place: the file, the files in any order, or their folder.

    Returns
    -------
    Scene
        Its recording is opened, and checked against its checksum, when samples are first needed.
    """
    source = scene_path(path)
    with open_versioned(source, "scene") as file:
        audio, version = None, int(file.attrs["format_version"])
        if "recording" in file:
            audio = referred_recording(load_tree(file["recording"]), source, recording)
        sound = read_scene(load_tree(file["scene"]), version, audio)
        if "background" in file:
            sound = with_background(sound, load_tree(file["background"]), source)
        return Scene.of(sound)


def scene_path(path: str | Path) -> Path:
    """The scene file that `path` means: itself, or the one in that folder."""
    given = Path(path)
    is_folder = given.is_dir() or not (given.suffix or given.exists())
    return given / FILE_NAME if is_folder else given


def scene_inputs(path: str | Path, scene: Scene) -> list[Path]:
    """The files that `scene`, loaded from `path`, reads."""
    return [scene_path(path), *_recording_files(scene)]


def _recording_files(scene: SoundField) -> list[Path]:
    specs = scene.recording.metadata.paths if scene.recording else ()
    if background := scene.measurement.background:
        specs += background.data.metadata.paths
    return [split_variable(spec)[0] for spec in specs]
