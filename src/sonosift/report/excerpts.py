"""Short pieces of audio for a page, picked while the audio streams past."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO

import numpy as np
import soundfile

from sonosift.dsp.excerpts import Ranking
from sonosift.report.packing import data_address

SECONDS = 6.0
PEAK = 0.9


@dataclass(frozen=True)
class Clip:
    """`data:` addresses of a part and of the mixture at the same time, from `start` seconds."""

    start: float
    part: str
    mixture: str


class LoudestPieces:
    """Keeps the loudest `size` samples of each part, and the mixture beside them."""

    def __init__(self, size: int) -> None:
        self._size, self._start = size, 0
        self._waiting: list[np.ndarray] = []
        self._loudest: Ranking[tuple[int, np.ndarray]] = Ranking()

    def add(self, parts: np.ndarray, mixture: np.ndarray) -> None:
        """Take the next `(parts, samples)` and `(samples,)`. The number of parts may grow."""
        self._waiting.append(np.vstack([mixture, parts], dtype=np.float32))
        while sum(block.shape[1] for block in self._waiting) >= self._size:
            self._judge()

    def kept(self) -> list[tuple[int, np.ndarray]]:
        """For each part, the first sample's index, and the part over the mixture `(2, samples)`."""
        if any(block.size for block in self._waiting):
            self._judge()
        return self._loudest.in_turn()

    def _judge(self) -> None:
        joined = stacked(self._waiting)
        piece, self._waiting = joined[:, : self._size], [joined[:, self._size :]]
        energies = np.vecdot(piece[1:], piece[1:])
        self._loudest.offer(energies, lambda part: (self._start, piece[[part + 1, 0]]))
        self._start += piece.shape[1]


class Excerpts(LoudestPieces):
    """A few seconds of each part, to compare with the mixture."""

    def __init__(self, rate: float) -> None:
        super().__init__(round(SECONDS * rate))
        self._rate = round(rate)

    def clips(self) -> list[Clip]:
        """One clip a part, all at one gain."""
        kept, rate = self.kept(), self._rate
        gain = PEAK / (max((np.abs(pair).max() for _, pair in kept), default=0) or 1)
        return [
            Clip(start / rate, *(wav_address(gain * audio, rate) for audio in pair))
            for start, pair in kept
        ]


def stacked(blocks: Sequence[np.ndarray]) -> np.ndarray:
    """`blocks` `(rows, samples)` end to end, with silence in the rows that earlier ones lack."""
    ends = np.cumsum([block.shape[1] for block in blocks])
    joined = np.zeros((max(map(len, blocks)), ends[-1]), np.float32)
    for block, end in zip(blocks, ends, strict=True):
        joined[: len(block), end - block.shape[1] : end] = block
    return joined


def wav_address(audio: np.ndarray, rate: int, subtype: str = "PCM_16") -> str:
    file = BytesIO()
    soundfile.write(file, audio, rate, subtype, format="WAV")
    return data_address("audio/wav", file.getvalue())
