"""When each track of a stream sounds, with short pauses bridged."""

import numpy as np

from sonosift.dsp.activity import bridged


class Turns:
    """Holds each track's latest turn until a silence of `pause` seconds has ended it."""

    def __init__(self, pause: float) -> None:
        self._pause = pause
        self._open: dict[int, np.ndarray] = {}

    def add(self, track: int, span: tuple[float, float]) -> None:
        spans = np.vstack([self._open.get(track, np.empty((0, 2))), span])
        self._open[track] = bridged(spans, self._pause)

    def ended(self, time: float, is_last: bool) -> dict[int, np.ndarray]:
        """Give out the turns `(n, 2)` that no sound after `time` seconds can prolong."""
        ended = {}
        for track, spans in list(self._open.items()):
            is_over = is_last | (spans[:, 1] + self._pause <= time)
            self._open[track] = spans[~is_over]
            if is_over.any():
                ended[track] = spans[is_over].clip(0, time)
            if is_over.all():
                del self._open[track]
        return ended
