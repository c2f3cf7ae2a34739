"""A talker's speech as the reference microphone heard it, without the noise."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from sonosift.dsp import speech
from sonosift.dsp.excerpts import best_starts
from sonosift.dsp.health import refuse_non_finite
from sonosift.dsp.recording import Recording
from sonosift.dsp.stft import StreamFilter
from sonosift.errors import InputError, require_choice, warn
from sonosift.parallel import own_threads
from sonosift.progress import steps
from sonosift.rtf import survey
from sonosift.rtf.blind import blind_estimate, mismatch_warnings
from sonosift.rtf.cleaning import METHODS, Cleaner
from sonosift.rtf.inputs import (
    Noise,
    check_finite,
    check_reference,
    chosen_reference,
    noise_recording,
)
from sonosift.rtf.matching import Matcher, MismatchTest
from sonosift.rtf.model import Model
from sonosift.solvers.columns import require_number

LONGEST_BLOCK = 60  # s: a larger number was meant in samples or milliseconds


class Enhancer:
    """Cleans audio that arrives in blocks, and follows a talker who moves in the model's area.

    The outputs of `push` and `flush`, joined, have the input's timing and length.

    Parameters
    ----------
    model : Model, optional
    noise : Recording, optional
        The noise alone. At least one of `model` and `noise` is needed.
    block : float
        Seconds that are cleaned at a time, from 0.1 to 60.
    method : str
        As for `enhance`.
    reference : int, optional
        The channel at which the talker is wanted, from 0; by default the model's, or the first.
    channels : sequence of int, optional
        The channels to use, from 0; by default all.

    Attributes
    ----------
    latency : float
        The most seconds between a sample's going in and its coming out.
    block_length : int
        `block` in samples, rounded up to whole hops.
    """

    def __init__(
        self,
        model: Model | None = None,
        noise: Recording | None = None,
        *,
        block: float = 1.0,
        method: str = METHODS[0],
        reference: int | None = None,
        channels: Sequence[int] | np.ndarray | None = None,
    ) -> None:
        require_choice("method", method, METHODS)
        require_number("block", block, speech.SHORTEST_SAMPLE, LONGEST_BLOCK, unit="s")
        if (known := model or noise) is None:
            raise InputError("cleaning a stream needs a `model`, or a recording of the `noise`")
        reference = chosen_reference(noise, model, reference)
        check_reference(reference, known.channels)
        self._channels, self._used = known.channels, _used(channels, reference, known.channels)
        self._prior = model.prior if model else None

        stft = survey.speech_stft(known.rate)
        self._frame = stft.frame
        self.block_length = stft.hop * int(np.ceil(block * known.rate / stft.hop))
        self.latency = (self.block_length + stft.frame) / known.rate
        background = None
        if noise is not None:
            check_finite(noise.select(self._used), "noise")
            background = survey.noise_covariance(noise.select(self._used), stft)
        row = int(np.searchsorted(self._used, reference))
        self._cleaner = Cleaner(self._prior, background, self._used, row, known.rate, method)
        self._stream = StreamFilter(stft, self._cleaner, 1)
        self._waiting = np.empty((len(self._used), 0), np.float32)
        self._owed = 0

    @property
    def position(self) -> np.ndarray | None:
        """The talker's latest position `(3,)` in metres, if the model has positions."""
        match = self._cleaner.match
        return self._prior.position(match) if self._prior and match else None

    def push(self, samples: ArrayLike) -> np.ndarray:
        """Take `(channels, samples)`; return the clean `(samples,)` that are ready.

        Parameters
        ----------
        samples : array_like, (channels, samples)
            Of any length.

        Returns
        -------
        ndarray, (samples,)
            Empty until a block is full.
        """
        self._take(samples)
        size = self.block_length
        ready = self._waiting.shape[1] // size * size
        blocks = np.split(self._waiting[:, :ready], range(size, ready, size), axis=1)
        self._waiting = self._waiting[:, ready:]
        return self._give(np.hstack([self._stream.push(block) for block in blocks]))

    def flush(self, samples: ArrayLike | None = None) -> np.ndarray:
        """The rest of the output `(samples,)`, after the last `samples` `(channels, samples)`.

        Parameters
        ----------
        samples : array_like, (channels, samples), optional

        Returns
        -------
        ndarray, (samples,)
        """
        if samples is not None:
            self._take(samples)
        last = np.pad(self._waiting, ((0, 0), (0, self._frame)))
        self._waiting = self._waiting[:, :0]
        return self._give(self._stream.push(last))

    def _take(self, samples: ArrayLike) -> None:
        block = np.asarray(samples, np.float32)
        if block.ndim != 2 or len(block) != self._channels:
            raise InputError(f"a block must be ({self._channels}, samples), not {block.shape}")
        refuse_non_finite(np.isfinite(block[self._used].sum(axis=1)), self._used, can_exclude=False)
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
    """The talker as the reference channel heard it, without the noise.

    Parameters
    ----------
    recording : Recording
        Two or more channels.
    model : Model, optional
        Says who the talker is. Without one, it is whoever is not in the noise.
    noise : Recording or (float, float), optional
        The noise alone, or its start and end in seconds within `recording`. By default, the pauses.
    method : str
        "wiener" is `eᴴ p S (p S + q N)⁻¹ x`, with powers for each instant and frequency. The others
        are "mvdr", "mpdr", "lcmv", and "noise-reference", which gives the noise instead.
    reference : int, optional
        A channel, from 0; by default the model's, or the first.

    Returns
    -------
    ndarray, (samples,)
        With the input's timing and scale.

    References
    ----------
    Gannot, Vincent, Markovich-Golan and Ozerov, "A consolidated perspective on multimicrophone
    speech enhancement and source separation", 2017.
    """
    blocks, warnings = enhanced_blocks(recording, model, noise, method, reference)
    warn(warnings)
    return np.concatenate(list(blocks))


def enhanced_blocks(
    recording: Recording, model: Model | None, noise: Noise, method: str, reference: int | None
) -> tuple[Iterator[np.ndarray], list[str]]:
    """`enhance` as consecutive blocks `(samples,)`, and its warnings."""
    require_choice("method", method, METHODS)
    reference = chosen_reference(recording, model, reference)
    noise = noise_recording(recording, noise)
    used, warnings = survey.working_channels(recording, reference)
    samples = survey.excerpt(recording)
    if model is not None and len(used) > 1 and samples.any():
        test = _test_loudest_phrase(samples[used], model, used)
        inside = test.talker_detected or blind_estimate(recording, model, None).inside
        warnings += mismatch_warnings(inside, test.same_room)
        model = model if inside else None
    if model is None and noise is None:
        noise = survey.pauses(samples, recording.rate)
    block = _block_seconds(recording, len(used))
    enhancer = Enhancer(
        model, noise, block=block, method=method, reference=reference, channels=used
    )
    return _streamed(recording, enhancer), warnings


def _used(channels: Sequence[int] | np.ndarray | None, reference: int, count: int) -> np.ndarray:
    """The `channels` and the reference, in order."""
    if channels is None:
        return np.arange(count)
    if not np.isin(channels, range(count)).all():
        raise InputError(f"`channels` must be among the {count} channels, counted from 0")
    return np.union1d(channels, [reference]).astype(int)


@own_threads()
def _test_loudest_phrase(samples: np.ndarray, model: Model, mics: np.ndarray) -> MismatchTest:
    size = round(speech.PHRASE * model.rate)
    starts = range(0, max(samples.shape[1] - size, 0) + 1, size // 4)
    (start,) = best_starts(Recording(samples[0], model.rate), starts, size)
    phrase = samples[:, start : start + size]
    spectra = survey.speech_stft(model.rate).analyse(phrase / (phrase.std() or 1))
    matcher = Matcher.of(model.prior, mics, spectra)
    return matcher.mismatch_test(matcher.matches())


def _block_seconds(recording: Recording, channels: int) -> float:
    """Equal blocks, as long as the noise is remembered; shorter where memory asks for it."""
    affordable = survey.HELD_VALUES / channels / recording.rate
    count = np.ceil(recording.duration / np.clip(affordable, 1, speech.NOISE_MEMORY))
    return max(recording.duration / count, speech.SHORTEST_SAMPLE)


def _streamed(recording: Recording, enhancer: Enhancer) -> Iterator[np.ndarray]:
    offsets, size = recording.offsets()[:, None], enhancer.block_length
    for start in steps(range(0, recording.length, size), "Cleaning"):
        stop = min(start + size, recording.length)
        block = recording.read(start, stop) - offsets
        yield enhancer.push(block) if stop < recording.length else enhancer.flush(block)
