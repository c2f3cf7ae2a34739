"""`track`: a whole recording through a `Tracker`."""

from collections.abc import Iterator
from typing import Any

from sonosift.acoustics.boards import Mics
from sonosift.acoustics.region import Directions, Region
from sonosift.declaring import check_names, listing
from sonosift.dsp import speech
from sonosift.dsp.recording import Recording
from sonosift.errors import InputError
from sonosift.field.arrays import mics_of
from sonosift.field.problem import during
from sonosift.field.tracking.options import RECORDING_OPTIONS
from sonosift.field.tracking.tracker import Tracker
from sonosift.field.tracking.windows import Window
from sonosift.progress import steps


@listing(RECORDING_OPTIONS)
def track(
    recording: Recording,
    mics: Mics | None = None,
    region: Region | Directions | str | None = None,
    *,
    window: float | None = None,
    reference: int | None = None,
    **options: Any,
) -> Iterator[Window]:
    """Follow the sources of a whole recording.

    Parameters
    ----------
    recording : Recording; `mics` may be left out if it holds them
    reference : as for `Tracker`
    **options

    Returns
    -------
    iterator of Window
        As they are computed.
    """
    check_names(options.keys() - {"sources"}, [*RECORDING_OPTIONS, "reference"], "track")
    recording = during(recording, options.pop("time", None))
    options |= {"region": region, "window": window, "reference": reference}
    return tracked(recording_tracker(recording, mics, **options), recording)


def recording_tracker(recording: Recording, mics: Mics | None = None, **options: Any) -> Tracker:
    steering = options.pop("steering", None)
    if mics is None and steering is None and recording.positions is None:
        raise InputError(
            "the recording holds no microphone positions, and a track is a path of positions; "
            "give them as `mics`, or use decompose, which separates and times sources without them"
        )
    mics = mics_of(recording, mics, steering)
    return Tracker(mics, recording.rate, sample=recording, **options)


def tracked(tracker: Tracker, recording: Recording) -> Iterator[Window]:
    size = round(recording.rate * speech.time_scale(recording.rate))  # a second of audio
    for block in steps(recording.blocks(size), "Tracking", -(-recording.length // size)):
        yield from tracker.push(block)
    yield from tracker.flush()
