"""Arrays and files as text inside a page. `viewer/data.js` unpacks them."""

from base64 import b64encode
from typing import Any

import numpy as np

STEPS_A_BEL = 1000  # 0.01 dB


def data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def packed(powers: np.ndarray) -> dict[str, Any]:
    """Powers of any shape, flattened: 16 bits each, which count steps down from the highest."""
    values = np.ravel(powers).astype(float)
    top = float(values.max(initial=0)) or 1.0
    with np.errstate(divide="ignore"):
        steps = np.rint(-STEPS_A_BEL * np.log10(values.clip(0) / top))
    return {"top": top, "steps": b64encode(steps.clip(0, 65535).astype("<u2").tobytes()).decode()}


def packed_flags(flags: np.ndarray) -> dict[str, Any]:
    """Booleans of any shape, flattened."""
    return {"bits": b64encode(np.packbits(flags, bitorder="little").tobytes()).decode()}
