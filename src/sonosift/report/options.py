"""Options of what `decompose` writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from sonosift.declaring import CHANNEL, SWITCH, TEXT, Form, Option, declared
from sonosift.io.options import RESULTS, TAKE_OPTIONS, Picture

_result = partial(Option, group=RESULTS, track=False)


@dataclass(frozen=True)
class Extras(Picture):
    """`dry` adds `direct-N.wav`, and each `sector` is `NAME:SPEC`."""

    reference: Annotated[
        int | None, Option(CHANNEL, "N", "the channel that the audio is heard at")
    ] = None
    sector: Annotated[
        Sequence[str],
        _result(
            Form(str, "list of str", "region"), "NAME:SPEC", "sum the levels in it", repeats=True
        ),
    ] = ()
    band_maps: Annotated[bool, _result(SWITCH, "", "write a map for each octave")] = False
    delay_and_sum: Annotated[bool, _result(SWITCH, "", "write that map too, for comparison")] = (
        False
    )
    dry: Annotated[bool, _result(SWITCH, "", "write each source's direct sound too")] = False
    no_audio: Annotated[bool, _result(SWITCH, "", "write no audio")] = False
    title: Annotated[str | None, Option(TEXT, "TEXT", "the report's heading", group=RESULTS)] = None

    @property
    def audio(self) -> bool:
        return not self.no_audio


JOB_OPTIONS = TAKE_OPTIONS | declared(Extras)  # those of the commands decompose and batch
INSPECT_OPTIONS = TAKE_OPTIONS | {"reference": JOB_OPTIONS["reference"]}
