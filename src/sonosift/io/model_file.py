"""`model.h5`: a learned model of a talker's area. docs/rtf.md gives the layout."""

import json
from pathlib import Path

import numpy as np

from sonosift.io.versioned import create_versioned, open_versioned, store_array
from sonosift.io.writing import Inputs
from sonosift.rtf.model import Model
from sonosift.rtf.prior import build_prior

KIND = "RTF model"
SETTINGS = ("rate", "channels", "reference", "delay", "sparsity", "fit_db", "held_out_fit_db")


def save_model(model: Model, path: str | Path, inputs: Inputs = ()) -> None:
    """Write `model` atomically, unless `path` is one of `inputs`."""
    arrays = {
        "dictionary": model.dictionary,
        "relative_ir": model.relative_ir,
        "descriptions": model.prior.descriptions,
        "positions": model.positions,
        "mic_positions": model.mic_positions,
    }
    with create_versioned(path, KIND, inputs) as file:
        for name in SETTINGS:
            file.attrs[name] = getattr(model, name)
        file.attrs["warnings"] = json.dumps(model.warnings)
        for name, values in arrays.items():
            if values is not None:
                store_array(file, name, values)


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
        arrays = {name: np.asarray(dataset) for name, dataset in file.items()}
        prior = build_prior(
            arrays["descriptions"],
            arrays["relative_ir"],
            file.attrs["rate"].item(),
            int(file.attrs["reference"]),
            int(file.attrs["delay"]),
            arrays.get("positions"),
        )
        model = Model(
            prior,
            arrays["dictionary"],
            int(file.attrs["sparsity"]),
            float(file.attrs["fit_db"]),
            float(file.attrs["held_out_fit_db"]),
            arrays.get("mic_positions"),
            tuple(json.loads(file.attrs["warnings"])),
        )
        if not _is_consistent(model):
            raise ValueError("its parts do not fit together")
    return model


def _is_consistent(model: Model) -> bool:
    places, mics, taps = model.relative_ir.shape
    return (
        model.prior.descriptions.shape[:2] == (places, mics)
        and model.dictionary.shape[:-1] == (taps,)
        and (model.positions is None or model.positions.shape == (places, 3))
        and 0 <= model.reference < mics
        and 0 <= model.delay < taps
        and all(np.isfinite(part).all() for part in (model.relative_ir, model.dictionary))
    )
