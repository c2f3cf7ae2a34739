"""A talker's speech as the reference microphone heard it, without the noise."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from sonosift.dsp.excerpts import best_starts
from sonosift.dsp.health import refuse_non_finite
from sonosift.dsp.recording import Recording
from sonosift.dsp.stft import StreamFilter
from sonosift.errors import InputError, require_choice, warn
from sonosift.progress import steps
from sonosift.rtf.blind import OUTSIDE_WARNING, ROOM_WARNING, blind_estimate, listen
from sonosift.rtf.cleaning import METHODS, Cleaner
from sonosift.rtf.inputs import Noise, check_reference, chosen_reference, noise_recording
from sonosift.rtf.listening import excerpt, noise_covariance, pauses, speech_stft, working_channels
from sonosift.rtf.model import Model

LONGEST_BLOCK, BLOCK_VALUES = 8.0, 2**22  # seconds, and samples times channels
SHORTEST_BLOCK = 0.1
VERDICT_SECONDS = 2.0  # of the loudest sound, by which the model is judged


class Enhancer:
    """Cleans audio that arrives in blocks, and follows a talker who moves in the model's area.

    It needs a `model`, or a recording of the `noise`. It works on `block` seconds at a time, so a
    sample comes out at most `latency` seconds after it went in. The outputs, joined, have the
    input's timing and length. `channels` names those to use, from 0.
    """

    def __init__(
        self,
        model: Model | None = None,
        noise: Recording | None = None,
        *,
        block: float = 1.0,
        method: str = METHODS[0],
        reference: int | None = None,
        channels: Sequence[int] | None = None,
    ) -> None:
        require_choice("method", method, METHODS)
        if (known := model or noise) is None:
            raise InputError("cleaning a stream needs a model, or a recording of the noise")
        if not SHORTEST_BLOCK <= block <= 60:
            raise InputError(f"the block must last from {SHORTEST_BLOCK} to 60 s, not {block}")
        reference = chosen_reference(noise, model, reference)
        check_reference(reference, known.channels)
        self._model, self._channels = model, known.channels
        self._used = np.union1d(
            range(known.channels) if channels is None else channels, [reference]
        )
        stft = speech_stft(known.rate)
        self._size, self._frame = stft.hop * int(np.ceil(block * known.rate / stft.hop)), stft.frame
        self.latency = (self._size + stft.frame) / known.rate
        background = None if noise is None else noise_covariance(noise.select(self._used), stft)
        row = int(np.searchsorted(self._used, reference))
        self._cleaner = Cleaner(model.prior if model else None, self._used, row, background, method)
        self._stream = StreamFilter(stft, self._cleaner, 1)
        self._waiting = np.empty((len(self._used), 0), np.float32)
        self._owed = 0

    @property
    def position(self) -> np.ndarray | None:
        """The talker's latest place `(3,)` in metres, if the model has positions."""
        match, places = self._cleaner.match, self._model.positions if self._model else None
        return None if match is None or places is None else match.weights @ places[match.places]

    def push(self, samples: ArrayLike) -> np.ndarray:
        """Take `(channels, samples)`; return the clean `(samples,)` that are ready."""
        self._take(samples)
        ready = self._waiting.shape[1] // self._size * self._size
        blocks = np.split(self._waiting[:, :ready], range(self._size, ready, self._size), axis=1)
        self._waiting = self._waiting[:, ready:]
        return self._give(np.hstack([self._stream.push(block) for block in blocks]))

    def flush(self, samples: ArrayLike | None = None) -> np.ndarray:
        """The rest of the output, after the last `samples`."""
        if samples is not None:
            self._take(samples)
        last, self._waiting = (
            np.pad(self._waiting, ((0, 0), (0, self._frame))),
            self._waiting[:, :0],
        )
        return self._give(self._stream.push(last))

    def _take(self, samples: ArrayLike) -> None:
        block = np.asarray(samples, np.float32)
        if block.ndim != 2 or len(block) != self._channels:
            raise InputError(f"a block must be ({self._channels}, samples), not {block.shape}")
        refuse_non_finite(np.isfinite(block[self._used].sum(axis=1)), self._used)
        self._waiting = np.hstack([self._waiting, block[self._used]])
        self._owed += block.shape[1]

    def _give(self, audio: np.ndarray) -> np.ndarray:
        given = audio[0, : self._owed]
        self._owed -= len(given)
        return given


def enhance(
    recording: Recording,
    model: Model | None = None,
    *,
    noise: Noise = None,
    method: str = METHODS[0],
    reference: int | None = None,
) -> np.ndarray:
    """The talker `(samples,)` as channel `reference` heard it, with the input's timing and scale.

    A `model` says who the talker is. Without one it is whoever is not in the `noise`: a recording,
    its `(start, end)` seconds in `recording`, or by default the pauses. `method` is "wiener"
    (`eᴴ p S (p S + q N)⁻¹ x`, with powers for each instant and frequency), "mvdr", "mpdr", "lcmv",
    or "noise-reference", which gives the noise instead.
    """
    blocks, doubts = enhanced_blocks(recording, model, noise, method, reference)
    warn(doubts)
    return np.concatenate(list(blocks))


def enhanced_blocks(
    recording: Recording, model: Model | None, noise: Noise, method: str, reference: int | None
) -> tuple[Iterator[np.ndarray], list[str]]:
    """`enhance` as consecutive blocks `(samples,)`, and its warnings."""
    require_choice("method", method, METHODS)
    reference = chosen_reference(recording, model, reference)
    background = noise_recording(recording, noise)
    used, doubts = working_channels(recording, reference)
    samples = excerpt(recording)
    if model is not None and len(used) > 1 and samples.any():
        loudest = speech_stft(recording.rate).analyse(_loudest(samples[used], recording.rate))
        verdict = listen(loudest, model, used)[3]
        if not (verdict.heard or blind_estimate(recording, model, None).inside):
            model, doubts = None, [*doubts, OUTSIDE_WARNING]
        elif not verdict.same_room:
            doubts.append(ROOM_WARNING)
    if model is None and background is None:
        background = pauses(samples, recording.rate)
    longest = min(LONGEST_BLOCK * recording.rate, BLOCK_VALUES / len(used))
    count = int(np.ceil(recording.length / max(longest, recording.rate)))
    seconds = max(recording.duration / count, SHORTEST_BLOCK)
    settings = {"block": seconds, "method": method, "reference": reference, "channels": used}
    enhancer = Enhancer(model, background, **settings)  # type: ignore[arg-type]

    def blocks() -> Iterator[np.ndarray]:
        offsets, size = recording.offsets()[:, None], enhancer._size
        for start in steps(range(0, recording.length, size), "Cleaning"):
            block = recording.read(start, min(start + size, recording.length)) - offsets
            yield (enhancer.push if start + size < recording.length else enhancer.flush)(block)

    return blocks(), doubts


def _loudest(samples: np.ndarray, rate: float) -> np.ndarray:
    size = round(VERDICT_SECONDS * rate)
    starts = range(0, max(samples.shape[1] - size, 0) + 1, size // 4)
    (start,) = best_starts(Recording(samples[:1], rate), starts, size)
    piece = samples[:, start : start + size]
    return piece / (piece.std() or 1)
