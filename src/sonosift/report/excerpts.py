"""Short pieces of audio for a page, picked while the audio streams past."""

from base64 import b64encode
from dataclasses import dataclass
from io import BytesIO

import numpy as np
import soundfile

from sonosift.dsp.excerpts import Ranking

SECONDS = 6.0
PEAK = 0.9


@dataclass(frozen=True)
class Clip:
    """`data:` addresses of a part and of the mixture at the same time, from `start` seconds."""

    start: float
    part: str
    mixture: str


class Excerpts:
    """Keeps the loudest few seconds of each part, and the mixture beside them."""

    def __init__(self, rate: float) -> None:
        self._rate, self._size = round(rate), round(SECONDS * rate)
        self._waiting: list[np.ndarray] = []
        self._start = 0
        self._loudest: Ranking[tuple[int, np.ndarray]] = Ranking()

    def add(self, parts: np.ndarray, mixture: np.ndarray) -> None:
        """Take the next `(parts, samples)` and `(samples,)`. The number of parts may grow."""
        self._waiting.append(np.vstack([mixture, parts]))
        while sum(block.shape[1] for block in self._waiting) >= self._size:
            self._judge()

    def clips(self) -> list[Clip]:
        """One clip a part, all at one gain."""
        if any(block.size for block in self._waiting):
            self._judge()
        kept = self._loudest.in_turn()
        gain = PEAK / (max((np.abs(pair).max() for _, pair in kept), default=0) or 1)
        return [
            Clip(start / self._rate, *(self._address(gain * audio) for audio in pair))
            for start, pair in kept
        ]

    def _judge(self) -> None:
        rows = max(map(len, self._waiting))
        joined = np.hstack([np.pad(b, ((0, rows - len(b)), (0, 0))) for b in self._waiting])
        piece, self._waiting = joined[:, : self._size], [joined[:, self._size :]]
        energies = np.vecdot(piece[1:], piece[1:])
        self._loudest.offer(energies, lambda part: (self._start, piece[[part + 1, 0]]))
        self._start += piece.shape[1]

    def _address(self, audio: np.ndarray) -> str:
        file = BytesIO()
        soundfile.write(file, audio, self._rate, "PCM_16", format="WAV")
        return "data:audio/wav;base64," + b64encode(file.getvalue()).decode()
