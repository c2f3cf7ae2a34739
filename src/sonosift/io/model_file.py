"""`model.h5`: a learned model of a talker's area.

The names here are the file's, as docs/rtf.md lists them. They stay as they are, whatever the
attributes of `Model` are called.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from sonosift.io.versioned import create_versioned, open_versioned, store_array
from sonosift.io.writing import Inputs
from sonosift.rtf import early_transfer
from sonosift.rtf.model import Model
from sonosift.rtf.prior import Prior

KIND = "RTF model"


@dataclass(frozen=True)
class Dataset:
    """A stored array. Each of its `axes` is a size, or a name that has one size in the file."""

    dtype: type
    axes: tuple[str | int, ...]
    required: bool = True


DATASETS = {
    "relative_ir": Dataset(np.float32, ("positions", "channels", "taps")),
    "descriptions": Dataset(np.int8, ("positions", "channels", "blocks", 33)),
    "dictionary": Dataset(np.float64, ("taps", "atoms")),
    "positions": Dataset(np.float64, ("positions", 3), required=False),
    "mic_positions": Dataset(np.float64, ("receivers", 3), required=False),
}


def save_model(model: Model, path: str | Path, inputs: Inputs = ()) -> None:
    """Write a model atomically.

    Parameters
    ----------
    model : Model
    path : str or Path
    inputs : sequence of paths
        Files that must not be replaced.
    """
    attributes = {
        "rate": model.rate,
        "channels": model.channels,
        "reference": model.reference,
        "delay": model.delay,
        "sparsity": model.sparsity,
        "fit_db": model.fit_db,
        "held_out_fit_db": model.held_out_fit_db,
        "warnings": json.dumps(model.warnings),
    }
    arrays = {
        "relative_ir": model.relative_ir,
        "descriptions": model.prior.early_codes,
        "dictionary": model.dictionary,
        "positions": model.positions,
        "mic_positions": model.mic_positions,
    }
    with create_versioned(path, KIND, inputs) as file:
        file.attrs.update(attributes)
        for name, dataset in DATASETS.items():
            if arrays[name] is not None:
                store_array(file, name, np.asarray(arrays[name], dataset.dtype))


def load_model(path: str | Path) -> Model:
    """Read a stored model of a talker's area.

    Parameters
    ----------
    path
        The file that `save_model` or `sonosift rtf learn` wrote.

    Returns
    -------
    Model
        What `rtf.estimate` and `enhance` take.
    """
    with open_versioned(path, KIND) as file:
        rate = file.attrs["rate"].item()
        sizes = {"channels": int(file.attrs["channels"]), "blocks": early_transfer.blocks_at(rate)}
        arrays = _read_datasets(file, sizes)
        prior = Prior(
            early_codes=arrays["descriptions"],
            relative_ir=arrays["relative_ir"],
            rate=rate,
            reference=int(file.attrs["reference"]),
            delay=int(file.attrs["delay"]),
            positions=arrays.get("positions"),
        )
        model = Model(
            prior=prior,
            dictionary=arrays["dictionary"],
            sparsity=int(file.attrs["sparsity"]),
            fit_db=float(file.attrs["fit_db"]),
            held_out_fit_db=float(file.attrs["held_out_fit_db"]),
            mic_positions=arrays.get("mic_positions"),
            warnings=tuple(json.loads(file.attrs["warnings"])),
        )
        if not (
            rate > 0 and 0 <= model.reference < model.channels and 0 <= model.delay < model.taps
        ):
            raise ValueError("its rate, reference or delay is out of range")
        if not (np.isfinite(model.relative_ir).all() and np.isfinite(model.dictionary).all()):
            raise ValueError("it holds NaN or infinite values")
    return model


def _read_datasets(file: h5py.File, known_sizes: dict[str, int]) -> dict[str, np.ndarray]:
    """The arrays of `DATASETS` that the file has, checked against each other."""
    arrays: dict[str, np.ndarray] = {}
    sizes = dict(known_sizes)
    for name, dataset in DATASETS.items():
        if name not in file and not dataset.required:
            continue
        arrays[name] = np.asarray(file[name], dataset.dtype)
        for axis, size in zip(dataset.axes, arrays[name].shape, strict=True):
            expected = sizes.setdefault(axis, size) if isinstance(axis, str) else axis
            if size != expected:
                raise ValueError(f"its {name} does not fit its other parts")
    return arrays
