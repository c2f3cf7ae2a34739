"""The options that only tracking has."""

from dataclasses import dataclass
from typing import Annotated

from sonosift import values
from sonosift.declaring import Option, declared, number
from sonosift.field.options import OPTIONS, TRACK_OPTIONS


@dataclass(frozen=True)
class Windowing:
    """How a stream is cut."""

    window: Annotated[
        float | None,
        Option(
            number(values.positive),
            "SECONDS",
            "from one position to the next (default: 0.3 at audio rates, less for fast sources)",
        ),
    ] = None


WINDOW_OPTIONS = declared(Windowing)
STREAM_OPTIONS = TRACK_OPTIONS | WINDOW_OPTIONS  # those of `Tracker`
RECORDING_OPTIONS = STREAM_OPTIONS | {"time": OPTIONS["time"]}  # and of `track`
