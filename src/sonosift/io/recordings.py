"""Recordings and cross-spectra, from one file or from one file a microphone."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sonosift.dsp.cross_spectra import CrossSpectra
from sonosift.dsp.recording import Metadata, Recording, SampleStore
from sonosift.errors import InputError
from sonosift.io.containers import SUFFIXES, Container, Variable
from sonosift.io.reading import naming, natural_key, split_variable
from sonosift.io.spectra_files import holds_spectra, read_spectra, stored_conditions
from sonosift.io.stores import ArrayStore, SoundFileStore, StackedStore, TdmsStore
from sonosift.limits import MAX_CHANNELS

Paths = str | Path | Sequence[str | Path]
AUDIO_SUFFIXES = (".wav", ".flac", ".w64", ".rf64", ".aif", ".aiff", ".caf", ".ogg")
TIME_FIRST = ("time_data", "microphonedatapa")  # Acoular's and the Array Methods Benchmark's
SAMPLE_NAMES = (*TIME_FIRST, "samples", "audio", "recording")
RATE_NAMES = ("sample_freq", "sampleRateHz", "rate", "fs", "sr", "sample_rate", "samplerate")
RATE_NAMES += ("sampling_rate", "Data.SamplingRate")  # type: ignore[assignment]


def read_recording(paths: Paths, rate: float | None = None) -> Recording:
    """Open a recording; its samples stay on disk until they are needed.

    `paths` is a sound file, an HDF5, MAT, NumPy or TDMS file (`file:variable` picks from one), or
    one file a microphone, as a list or a folder. These are taken in natural order (`CH2` before
    `CH10`), which `metadata.paths` lists. `rate` in hertz is for a file that states none.
    """
    return read_in_order(expand(paths), rate)


def read_in_order(specs: Sequence[str], rate: float | None = None) -> Recording:
    """`read_recording` of files that are already in the order of their channels."""
    if len(specs) > MAX_CHANNELS:
        raise InputError(f"{len(specs)} files are more than the limit of {MAX_CHANNELS} channels")
    stores, rates, notes = zip(*map(_open, specs), strict=True)
    for spec, store, stated in zip(specs, stores, rates, strict=True):
        if len(specs) > 1 and (store.shape[1], stated) != (stores[0].shape[1], rates[0]):
            raise InputError(
                f"{spec} has {store.shape[1]} samples at {stated} Hz, but {specs[0]} has "
                f"{stores[0].shape[1]} at {rates[0]} Hz; give the channels of one recording"
            )
    if rates[0] is None and rate is None:
        raise InputError(f"{specs[0]} states no sampling rate; give it with --rate")
    if rates[0] and rate and not np.isclose(rate, rates[0]):
        raise InputError(f"{specs[0]} is at {rates[0]:g} Hz, not {rate:g} Hz; leave out --rate")
    metadata = replace(
        notes[0] if len(specs) == 1 else Metadata(),
        paths=tuple(str(Path(spec).absolute()) for spec in specs),
        options={"rate": rate},
        warnings=tuple(warning for note in notes for warning in note.warnings),
    )
    with naming(specs[0]):
        return Recording(
            StackedStore(stores) if specs[1:] else stores[0], rates[0] or rate or 0, metadata
        )


def read_measurement(
    paths: Paths, rate: float | None = None, conjugate: bool = False
) -> Recording | CrossSpectra:
    """Cross-spectra if the file holds them, else `read_recording`.

    `conjugate` is for cross-spectra that were made with the opposite Fourier sign.
    """
    specs = expand(paths)
    file, name = split_variable(specs[0])
    if len(specs) == 1 and file.suffix.lower() in SUFFIXES:
        container = Container(file)
        if holds_spectra(container, name):
            with naming(file):
                return read_spectra(container, name, conjugate)
    if conjugate:
        raise InputError(f"{file} holds samples, and only cross-spectra can be conjugated")
    return read_recording(specs, rate)


def expand(paths: Paths) -> list[str]:
    """The files meant, in natural order, unless they have unlike names in an order of their own."""
    specs = [paths] if isinstance(paths, str | Path) else list(paths)
    if len(specs) == 1 and Path(specs[0]).is_dir():
        specs = [*sound_files(Path(specs[0]))]
    if not specs:
        raise InputError(f"there are no sound files in {paths}; name the recording")
    names = list(map(str, specs))
    are_numbered = len({re.sub(r"\d+", "", name).casefold() for name in names}) == 1
    return sorted(names, key=natural_key) if are_numbered or names == sorted(names) else names


def sound_files(folder: Path) -> list[Path]:
    """The sound files in `folder`, in natural order."""
    files = (f for f in folder.iterdir() if f.suffix.lower() in AUDIO_SUFFIXES and f.name[0] != ".")
    return sorted(files, key=natural_key)


def _open(spec: str) -> tuple[SampleStore, float | None, Metadata]:
    file, name = split_variable(spec)
    if file.suffix.lower() == ".tdms":
        tdms = TdmsStore(file, name)
        return tdms, tdms.rate, Metadata()
    if file.suffix.lower() not in SUFFIXES:
        sound = SoundFileStore(file)
        return sound, sound.rate, Metadata(warnings=tuple(sound.warnings))
    container = Container(file)
    if holds_spectra(container, name):
        raise InputError(f"{file} holds cross-spectra, and this needs samples; give a recording")
    variable = container.pick(name, "a recording", SAMPLE_NAMES, _is_audio)
    store = ArrayStore(variable, True if variable.key == TIME_FIRST[0] else None)
    metadata = stored_conditions(container, store.shape[0])
    own = [f"{variable.name}@{attribute}" for attribute in RATE_NAMES]
    in_pascals = variable.key == TIME_FIRST[1]
    return store, container.number(*own, *RATE_NAMES), replace(metadata, in_pascals=in_pascals)


def _is_audio(variable: Variable) -> bool:
    shape = variable.shape
    # Positions and settings are stored beside samples, and are never this long.
    is_long = max(shape, default=0) > 64 and not (shape[-1] == 3 and shape[0] <= MAX_CHANNELS)
    return variable.dtype.kind in "fiu" and len(shape) in (1, 2) and is_long
