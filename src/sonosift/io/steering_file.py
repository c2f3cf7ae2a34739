"""What `--steering` and `--binaural` name: measured responses, with their positions."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sonosift.acoustics.measured import MeasuredArray
from sonosift.dsp import direct_sound, speech
from sonosift.errors import InputError
from sonosift.io.positions import read_positions
from sonosift.io.reading import check_size, naming
from sonosift.io.recordings import AUDIO_SUFFIXES
from sonosift.io.responses import read_responses
from sonosift.rtf.training import TrainingSet


def read_steering(
    path: str | Path,
    positions: ArrayLike | str | Path | None = None,
    rate: float | None = None,
    units: str | None = None,
    centre: ArrayLike | None = None,
) -> MeasuredArray:
    """Read an array's measured responses.

    Parameters
    ----------
    path
        Anything that `read_responses` reads.
    positions
        Where each response's source stood, `(places, 3)` in metres or a file, if `path` does not
        say.
    rate
        Hertz, for a file that states none.
    units
        Of the file of `positions`, as for `read_positions`.
    centre
        Where the array stood, in metres; by default among the file's microphones, or at the origin.

    Returns
    -------
    MeasuredArray
        What `decompose` takes as `steering`, and `Scene.binaural` as a head.
    """
    if Path(path).suffix.lower() in AUDIO_SUFFIXES:
        raise InputError(
            f"{path} is one sound file; give the responses from many directions, as SOFA, as an "
            "array file, or as a folder with one sound file for each"
        )
    measured = read_responses(path, rate)
    if isinstance(positions, str | Path):
        positions = read_positions(positions, units, None)
    places = measured.positions if positions is None else positions
    with naming(path):
        if places is None:
            raise InputError(
                "it does not say where each response was measured; store that as the variable "
                "'positions', or give a table as `steering_positions`"
            )
        if centre is None:
            mics = measured.mic_positions
            centre = np.zeros(3) if mics is None else np.mean(np.asarray(mics), axis=0)
        return MeasuredArray.from_responses(_responses(measured), measured.rate, places, centre)


def _responses(measured: TrainingSet) -> np.ndarray:
    """`(places, mics, samples)`. Of a sound that was played, only relative ones are known."""
    if measured.played:
        taps = 2 * round(direct_sound.DURATION * speech.time_scale(measured.rate) * measured.rate)
        recordings = (measured.checked(n, measured.reference) for n in range(len(measured)))
        relative = [measured.relative(r, measured.reference, taps, taps // 2) for r in recordings]
        return np.array(relative)
    places = [measured.read(n) for n in range(len(measured))]
    length = max(place.length for place in places)
    check_size("its responses", (len(places), measured.channels, length), 4)
    return np.array([place.read(0, length) for place in places], np.float32)
