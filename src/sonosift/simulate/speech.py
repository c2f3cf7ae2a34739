"""Two synthetic voices for demos and tests. `data/README.md` credits their makers."""

from pathlib import Path

import numpy as np
import soundfile

VOICE_RATE = 16000


def voices() -> np.ndarray:
    """A female and a male voice.

    Returns
    -------
    ndarray, (2, samples)
        20 s at `VOICE_RATE` hertz, each of unit power.
    """
    folder = Path(__file__).with_name("data")
    audio = np.array([soundfile.read(folder / f"{name}.ogg")[0] for name in ("female", "male")])
    return audio / audio.std(axis=1, keepdims=True)
