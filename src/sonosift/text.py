"""Users' text, such as a file's name, made fit to show and to store."""

import re
from collections.abc import Mapping
from typing import Any

# Python keeps each byte of a name that is not UTF-8 as a lone surrogate, which nothing can encode.
UNDECODED = re.compile("[\ud800-\udfff]")
# Control codes, line breaks, and the marks that reorder a line.
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def encodable(value: Any) -> Any:
    r"""Text, or nested lists and mappings of it, with undecoded bytes spelled out, as `\xe9`."""
    if isinstance(value, str):
        return UNDECODED.sub(lambda match: f"\\x{ord(match[0]) & 0xFF:02x}", value)
    if isinstance(value, Mapping):
        return {encodable(key): encodable(item) for key, item in value.items()}
    return [encodable(item) for item in value] if isinstance(value, list | tuple) else value


def printable(value: object) -> str:
    r"""One line that a terminal shows and does not obey: controls are spelled out, as `\x1b`."""
    return CONTROLS.sub(lambda match: ascii(match[0])[1:-1], encodable(str(value)))
