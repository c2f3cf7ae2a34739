"""The audio in a viewer: all of it if it fits, or else each part's loudest stretch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soxr

from sonosift.report.excerpts import PEAK, LoudestPieces, stacked, wav_address

EXCERPT = 480_000  # samples at most: 30 s at 16 kHz
BUDGET = 5_500_000  # bytes of audio, at one a sample; a third more in the page. Twice for excerpts
RATES = (48_000, 32_000, 24_000, 16_000)  # hertz: the highest that fits is taken
LOWEST_RATE = 8000  # that browsers play; slower recordings are speeded up to it
AUDIBLE = 18_000  # hertz: a part that lies mostly above is slowed down
MOST_PARTS = 32  # the loudest; more would not fit


@dataclass(frozen=True)
class Playable:
    """A `data:` address of one part, or of the mixture if `part` is `None`.

    It holds the recording from `start` to `end` seconds, played `speed` times as fast.
    """

    part: int | None
    start: float
    end: float
    speed: float
    address: str


class Listening:
    """Keeps what a page can hold of the audio that streams past."""

    def __init__(self, rate: float, budget: int = BUDGET) -> None:
        self._rate, self._budget = rate, budget
        self._pieces = LoudestPieces(EXCERPT)
        self._whole: list[np.ndarray] | None = []
        self._mixture: list[np.ndarray] | None = []
        self._length = 0
        self._samples_a_byte = np.clip(rate, RATES[-1], RATES[0]) / RATES[-1]  # at most

    def add(self, parts: np.ndarray, mixture: np.ndarray) -> None:
        """Playable the next `(parts, samples)` and `(samples,)`. The number of parts may grow."""
        self._length += len(mixture)
        least = self._length / self._samples_a_byte
        if self._whole is not None:
            self._whole.append(np.vstack([mixture, parts], dtype=np.float32))
            if least * (len(parts) + 1) > self._budget:
                whole, self._whole = self._whole, None
                for block in whole:
                    self._add_to_excerpts(block[1:], block[0].copy(), least)
        else:
            self._add_to_excerpts(parts, mixture, least)

    def takes(self, with_mixture: bool = True) -> list[Playable]:
        """The mixture, then the parts. Each has a gain of its own, so that faint ones are heard."""
        if self._whole is not None:
            rows = stacked(self._whole) if self._whole else np.empty((0, 0))
            pieces = [(n - 1 if n else None, 0, row) for n, row in enumerate(rows)]
            return self._encoded(pieces[not with_mixture :])
        pairs = self._pieces.kept()
        loudest = sorted(np.argsort([-pair[0].std() for _, pair in pairs])[:MOST_PARTS].tolist())
        size = int(self._budget * self._samples_a_byte / max(len(loudest), 1))
        kept = {n: _loudest_stretch(pairs[n][0], pairs[n][1], size) for n in loudest}
        parts = self._encoded([(n, start, pair[0]) for n, (start, pair) in kept.items()])
        if not with_mixture:
            return parts
        mixtures = {start: pair[1] for start, pair in kept.values()}
        if self._mixture is not None:
            mixtures = {0: np.concatenate(self._mixture)}
        pieces = [(None, start, mixtures[start]) for start in sorted(mixtures)]
        return self._encoded(pieces) + parts

    def _add_to_excerpts(self, parts: np.ndarray, mixture: np.ndarray, least: float) -> None:
        self._pieces.add(parts, mixture)
        if self._mixture is not None and least <= self._budget:
            self._mixture.append(mixture.astype(np.float32))
        else:
            self._mixture = None

    def _encoded(self, pieces: Sequence[tuple[int | None, int, np.ndarray]]) -> list[Playable]:
        samples = sum(len(audio) for _, _, audio in pieces)
        clock = np.clip(self._rate, LOWEST_RATE, RATES[0])  # at which they would be played in full
        rate = next((r for r in RATES if samples * min(r / clock, 1) <= self._budget), RATES[-1])
        rate = round(min(rate, clock))
        subtype = "PCM_16" if 2 * samples * rate / clock <= self._budget else "ULAW"
        takes = []
        for part, start, audio in pieces:
            audio, speed = audio - audio.mean(), self._speed(audio)
            span = start / self._rate, (start + len(audio)) / self._rate
            if rate != round(speed * self._rate):
                audio = soxr.resample(audio, speed * self._rate, rate, "LQ")
            audio *= PEAK / (np.abs(audio).max(initial=0) or 1)
            takes.append(Playable(part, *span, speed, wav_address(audio, rate, subtype)))
        return takes

    def _speed(self, audio: np.ndarray) -> float:
        """1, unless that would leave the sound beyond hearing."""
        if self._rate <= RATES[0]:
            return max(LOWEST_RATE / self._rate, 1.0)
        power = np.abs(np.fft.rfft(audio[: 2**20] - audio.mean())) ** 2
        heard = power[: round(2 * AUDIBLE / self._rate * len(power))].sum()
        return 1.0 if 2 * heard >= power.sum() else RATES[0] / self._rate


def _loudest_stretch(start: int, pair: np.ndarray, size: int) -> tuple[int, np.ndarray]:
    """At most `size` samples of `pair`, which begins at `start`, by the power of its first row."""
    if pair.shape[1] <= size:
        return start, pair
    energy = np.cumsum(pair[0] ** 2, dtype=float)
    first = int(np.argmax(energy[size:] - energy[:-size]))
    return start + first, pair[:, first : first + size]
