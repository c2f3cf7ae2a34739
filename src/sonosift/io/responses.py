"""Training measurements: array files, SOFA, folders of sound files, and MIRaGe."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sonosift.dsp.recording import Recording
from sonosift.errors import InputError
from sonosift.io.containers import Container, Variable
from sonosift.io.mirage import mirage_folders, read_mirage
from sonosift.io.positions import is_positions, stored_positions
from sonosift.io.reading import believed_rate, missing_rate, naming, split_variable
from sonosift.io.recordings import AUDIO_SUFFIXES, RATE_NAMES, read_recording, sound_files
from sonosift.io.sofa import is_sofa, sofa_mics, sofa_places, sofa_responses, sofa_warnings
from sonosift.io.sound_store import SoundFileStore
from sonosift.rtf.takes import SHORTEST_TAKE
from sonosift.rtf.training import TrainingSet

RESPONSE_NAMES = ("ir", "irs", "rir", "rirs", "responses", "h")
FEWEST_SAMPLES = 64  # a shorter axis is not time, unless it is the longest
MARGIN_DB = 3.0  # by which another axis must beat the documented one, if that is the longest
BULK_SECONDS = 0.25  # within which the middle of a response's energy arrives, unlike a sound's


def read_responses(
    path: str | Path,
    rate: float | None = None,
    *,
    played: bool | None = None,
    array: int | None = None,
    t60: int | None = None,
) -> TrainingSet:
    """Read the measurements that `rtf.learn` takes.

    Parameters
    ----------
    path
        A `.npz`, MAT, HDF5 or SOFA file (`file:variable` picks from one), a folder with one
        multichannel file a place, a MIRaGe download, or one sound file of a person who talks in
        the area.
    rate
        Hertz, for a file that states none, or one outside 10 Hz to 10 MHz.
    played
        Whether a folder holds recordings of noise or speech, and not impulse responses. By default
        its first file tells.
    array, t60
        Which array (1 to 6) and reverberation time (100, 300 or 600 ms) of MIRaGe.

    Returns
    -------
    TrainingSet
        One measurement a place, with `positions` `(places, 3)` and `mic_positions` `(mics, 3)` in
        metres where the file holds them. SOFA's are relative to its listener.
    """
    file, name = split_variable(path)
    if file.is_dir() and mirage_folders(file):
        return read_mirage(file, array, t60)
    if array is not None or t60 is not None:
        raise InputError(f"{path} is no MIRaGe download; leave out the array and the T60")
    if file.is_dir():
        return _folder(file, played, rate)
    if file.suffix.lower() in AUDIO_SUFFIXES:
        return _take(file, played, rate)
    container = Container(file)
    with naming(file):
        if is_sofa(container):
            responses, known = _sofa(container, name)
        else:
            variable = container.pick(name, "impulse responses", RESPONSE_NAMES, _is_cube)
            container = container.around(variable)
            responses, known = _arrays(container, variable.load())
        stored = container.number(*RATE_NAMES)
        stated = believed_rate(stored, rate)
        if not (stated or rate):
            raise missing_rate("it", stored)
        if stated and rate and stated != rate:
            raise InputError(
                f"it is at {stated:g} Hz; to convert it, learn with `resample={rate:g}`"
            )
        training = TrainingSet.from_responses(responses, stated or rate or 0)
    return replace(training, **known, paths=(str(file),))


def _sofa(container: Container, name: str | None) -> tuple[np.ndarray, dict[str, Any]]:
    responses = sofa_responses(container)
    if name and name.strip("/").casefold() != "data.ir":
        raise InputError(f"a SOFA file's responses are its Data.IR; leave out :{name}")
    known = {"positions": sofa_places(container), "mic_positions": sofa_mics(container)}
    return responses, {**known, "warnings": sofa_warnings(container)}


def _arrays(container: Container, responses: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
    stored = container.numeric("positions"), container.numeric("mics")
    known: dict[str, Any] = {}
    if container.path.suffix.lower() not in (".npz", ".npy"):
        responses, known["warnings"] = _in_order(responses, stored)
    for field, variable, count in zip(
        ("positions", "mic_positions"), stored, responses.shape, strict=False
    ):
        if variable and not _lists(variable, count):
            raise InputError(f"{variable.name} must be ({count}, 3), not {variable.shape}")
        known[field] = stored_positions(container, variable) if variable else None
    return responses, known


def _is_cube(variable: Variable) -> bool:
    return len(variable.shape) == 3 and variable.dtype.kind in "fiu" and 0 not in variable.shape


def _lists(variable: Variable, count: int) -> bool:
    """Whether `variable` is `count` positions, one a row or one a column."""
    return is_positions(variable) and variable.shape[variable.shape[1] not in (2, 3)] == count


def _in_order(
    responses: np.ndarray, stored: Sequence[Variable | None]
) -> tuple[np.ndarray, tuple[str, ...]]:
    """`(places, mics, samples)`, and a warning if that is a guess.

    The `stored` positions and microphones tell their axes apart. Without them, an array with time
    last is as documented, and in any other the microphones are taken to be the fewer.
    """
    time, shape = _time_axis(responses), responses.shape
    axes = [axis for axis in range(3) if axis != time]
    if time != 2:
        axes.sort(key=lambda axis: -shape[axis])
    fitting = [
        order
        for order in (axes, axes[::-1])
        if all(_lists(v, shape[axis]) for v, axis in zip(stored, order, strict=True) if v)
    ]
    places, mics = fitting[0] if fitting else axes
    doubt = (
        f"responses shaped {shape} are not (positions, mics, samples), and were taken as "
        f"{shape[places]} places and {shape[mics]} microphones; if that is wrong, reorder the axes"
    )
    is_guess = time != 2 and len(fitting) > 1
    return responses.transpose(places, mics, time), (doubt,) * is_guess


def _time_axis(responses: np.ndarray) -> int:
    """The axis along which the level varies most, as responses rise and decay by tens of dB."""
    energy = np.nan_to_num(responses.astype(np.float32) ** 2)
    sizes = np.array(responses.shape)
    profiles = [energy.sum(axis=tuple({0, 1, 2} - {axis}), dtype=float) for axis in range(3)]
    spreads = np.array([np.std(10 * np.log10(p / (p.max() or 1) + 1e-6)) for p in profiles])
    spreads[sizes < min(FEWEST_SAMPLES, sizes.max())] = -1
    spreads[2] += MARGIN_DB if sizes[2] == sizes.max() else 0
    return int(spreads.argmax())


def _take(file: Path, played: bool | None, rate: float | None) -> TrainingSet:
    take = read_recording(file, rate)
    if not (take.duration > SHORTEST_TAKE or _is_played(take) if played is None else played):
        raise InputError(f"{file} holds one place; give a folder with one such file for each place")
    with naming(file):
        return TrainingSet.from_take(take)


def _is_played(recording: Recording) -> bool:
    energy = np.cumsum(np.sum(next(recording.blocks()).astype(float) ** 2, axis=0))
    start, end = np.searchsorted(energy, np.array([0.1, 0.8]) * energy[-1])
    return bool(end - start > BULK_SECONDS * recording.rate)


def _folder(folder: Path, played: bool | None, rate: float | None) -> TrainingSet:
    files = sound_files(folder)
    if not files:
        raise InputError(f"{folder} holds no sound files; give one multichannel file a place")
    rate = rate if rate and not believed_rate(SoundFileStore(files[0]).rate) else None
    first = read_recording(files[0], rate)

    def read(index: int) -> Recording:
        recording = read_recording(files[index], rate)
        if (recording.channels, recording.rate) != (first.channels, first.rate):
            raise InputError(
                f"{files[index]} has {recording.channels} channels at {recording.rate:g} Hz, "
                f"unlike {files[0].name}; keep only one array's measurements in the folder"
            )
        return recording

    if played is None:
        played = _is_played(first)
    names = tuple(map(str, files))
    return TrainingSet(read, names, first.channels, first.rate, played, paths=names)
