"""Recordings and cross-spectra, from one file or from one file a microphone."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sonosift.dsp.cross_spectra import CrossSpectra
from sonosift.dsp.health import named
from sonosift.dsp.recording import Metadata, Recording, SampleStore
from sonosift.errors import InputError
from sonosift.io.containers import SUFFIXES, Container, Variable
from sonosift.io.reading import believed_rate, missing_rate, naming, natural_key, split_variable
from sonosift.io.sound_store import SoundFileStore
from sonosift.io.spectra_files import holds_spectra, read_spectra, stored_conditions, stored_weights
from sonosift.io.stores import ArrayStore, StackedStore
from sonosift.io.tdms_store import TdmsStore
from sonosift.limits import MAX_CHANNELS

Paths = str | Path | Sequence[str | Path]
AUDIO_SUFFIXES = (".wav", ".flac", ".w64", ".rf64", ".aif", ".aiff", ".caf", ".ogg")
TIME_FIRST = ("time_data", "microphonedatapa")  # Acoular's and the Array Methods Benchmark's
SAMPLE_NAMES = (*TIME_FIRST, "samples", "audio", "recording")
RATE_NAMES = ("sample_freq", "sampleRateHz", "rate", "fs", "sr", "sample_rate", "samplerate")
RATE_NAMES += ("sampling_rate", "Data.SamplingRate")  # type: ignore[assignment]


class _Part(NamedTuple):
    """One file's channels. `corrections` are those that it lists and that cannot be applied."""

    store: SampleStore
    rate: float | None
    metadata: Metadata
    weights: np.ndarray | None = None
    corrections: Sequence[str] = ()


def read_recording(paths: Paths, rate: float | None = None, pad: bool = False) -> Recording:
    """Open a recording; its samples stay on disk until they are needed.

    Parameters
    ----------
    paths
        A sound file, an HDF5, MAT, NumPy or TDMS file (`file:variable` picks from one), or one
        file a microphone, as a list or a folder. These are taken in natural order (`CH2` before
        `CH10`), which `metadata.paths` lists.
    rate
        Hertz, for a file that states none, or one outside 10 Hz to 10 MHz.
    pad
        For the files of separate devices: silence fills them up to the longest.

    Returns
    -------
    Recording
        Audio `(channels, samples)`, with what else the file says in its `metadata`.
    """
    specs = expand(paths)
    return _corrected(specs, [_open(spec) for spec in specs], rate, pad)


def read_measurement(
    paths: Paths, rate: float | None = None, conjugate: bool = False, pad: bool = False
) -> Recording | CrossSpectra:
    """Read cross-spectra if the file holds them, and else a recording.

    Parameters
    ----------
    paths, rate, pad
        As for `read_recording`.
    conjugate
        For cross-spectra that were made with the opposite Fourier sign.

    Returns
    -------
    Recording or CrossSpectra
        Audio `(channels, samples)`, or cross-spectra `(bins, mics, mics)`.
    """
    specs = expand(paths)
    file, name = split_variable(specs[0])
    container = Container(file) if len(specs) == 1 and file.suffix.lower() in SUFFIXES else None
    if container and holds_spectra(container, name):
        with naming(file):
            return read_spectra(container, name, conjugate)
    if conjugate:
        raise InputError(f"{file} holds samples, and only cross-spectra can be conjugated")
    return _corrected(specs, [_open(spec, container) for spec in specs], rate, pad)


def read_in_order(specs: Sequence[str], rate: float | None = None, pad: bool = False) -> Recording:
    """The samples as stored, of files that are already in the order of their channels."""
    return _joined(specs, [_open(spec) for spec in specs], rate, pad)


def _corrected(
    specs: Sequence[str], parts: Sequence[_Part], rate: float | None, pad: bool
) -> Recording:
    for spec, part in zip(specs, parts, strict=True):
        if part.corrections and not split_variable(spec)[1]:
            raise InputError(
                f"{spec} lists corrections for its microphones ({', '.join(part.corrections)}) "
                "that sonosift does not apply; give the cross-spectra that were built with them "
                f"(*CsmEss.h5), or {spec}:microphoneDataPa for the uncorrected samples"
            )
    if rate is None and not believed_rate(parts[0].rate):
        raise missing_rate(specs[0], parts[0].rate)
    recording = _joined(specs, parts, rate, pad)
    if all(part.weights is None for part in parts):
        return recording
    weights = [np.ones(p.store.shape[0]) if p.weights is None else p.weights for p in parts]
    return recording.scaled(np.concatenate(weights))


def _joined(
    specs: Sequence[str], parts: Sequence[_Part], rate: float | None, pad: bool
) -> Recording:
    first = parts[0]
    for spec, part in zip(specs, parts, strict=True):
        is_as_long = pad or part.store.shape[1] == first.store.shape[1]
        if specs[1:] and not (is_as_long and part.rate == first.rate):
            raise InputError(
                f"{spec} has {part.store.shape[1]} samples at {part.rate} Hz, but {specs[0]} has "
                f"{first.store.shape[1]} at {first.rate} Hz; give the channels of one recording"
            )
    if first.rate is None and rate is None:
        raise missing_rate(specs[0], None)
    stated = believed_rate(first.rate, rate)
    if stated and rate and not np.isclose(rate, stated):
        raise InputError(f"{specs[0]} is at {first.rate:g} Hz, not {rate:g} Hz; leave out `rate`")
    metadata = replace(
        Metadata() if parts[1:] else first.metadata,
        paths=tuple(str(Path(spec).absolute()) for spec in specs),
        options={"rate": rate} | ({"pad": True} if pad and parts[1:] else {}),
        warnings=tuple(warning for part in parts for warning in part.metadata.warnings),
    )
    store = StackedStore([part.store for part in parts]) if parts[1:] else first.store
    with naming(specs[0]):
        return Recording(store, stated or rate or first.rate or 0, metadata)


def expand(paths: Paths) -> list[str]:
    """The files meant, in natural order, unless they have unlike names in an order of their own."""
    specs = [paths] if isinstance(paths, str | Path) else list(paths)
    if len(specs) == 1 and Path(specs[0]).is_dir():
        specs = [*sound_files(Path(specs[0]))]
    if not specs:
        raise InputError(f"there are no sound files in {paths}; name the recording")
    if len(specs) > MAX_CHANNELS:
        raise InputError(f"{len(specs)} files are more than the limit of {MAX_CHANNELS} channels")
    names = list(map(str, specs))
    are_numbered = len({re.sub(r"\d+", "", name).casefold() for name in names}) == 1
    return sorted(names, key=natural_key) if are_numbered or names == sorted(names) else names


def sound_files(folder: Path) -> list[Path]:
    """The sound files in `folder`, in natural order."""
    files = (f for f in folder.iterdir() if f.suffix.lower() in AUDIO_SUFFIXES and f.name[0] != ".")
    return sorted(files, key=natural_key)


def _open(spec: str, container: Container | None = None) -> _Part:
    """`container` is that of `spec`, if it has been read already."""
    file, name = split_variable(spec)
    if file.suffix.lower() not in SUFFIXES:
        sound = TdmsStore(file, name) if file.suffix.lower() == ".tdms" else SoundFileStore(file)
        return _Part(sound, sound.rate, Metadata(warnings=tuple(sound.warnings)))
    container = container or Container(file)
    if holds_spectra(container, name):
        raise InputError(f"{file} holds cross-spectra, and this needs samples; give a recording")
    variable = container.pick(name, "a recording", SAMPLE_NAMES, _is_audio)
    store = ArrayStore(variable, True if variable.key == TIME_FIRST[0] else None)
    container = container.around(variable)
    metadata = stored_conditions(container, store.shape[0])
    rate = container.number(*RATE_NAMES)
    if variable.key != TIME_FIRST[1]:
        return _Part(store, rate, metadata)
    weights, corrections = stored_weights(container, store.shape[0])
    warnings = []
    if corrections:
        warnings.append(f"{file}: {', '.join(corrections)} not applied, so it is not calibrated")
    if weights is not None:
        warnings.append(
            f"{file} gives {named(np.flatnonzero(weights == 0))} the weight 0: silenced"
        )
    metadata = replace(metadata, in_pascals=not corrections, warnings=tuple(warnings))
    return _Part(store, rate, metadata, weights, corrections)


def _is_audio(variable: Variable) -> bool:
    shape = variable.shape
    # Positions and settings are stored beside samples, and are never this long.
    is_long = max(shape, default=0) > 64 and not (shape[-1] == 3 and shape[0] <= MAX_CHANNELS)
    return variable.dtype.kind in "fiu" and len(shape) in (1, 2) and is_long
