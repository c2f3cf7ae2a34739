"""`Enhancer`: a talker's speech, cleaned while it arrives."""

import gc
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from sonosift.acoustics.boards import Mics
from sonosift.acoustics.geometry import distances, spread_out
from sonosift.acoustics.steering import Steering
from sonosift.acoustics.wiring import usual_channels, wired
from sonosift.dsp import speech
from sonosift.dsp.dereverberation import OnlineWpe
from sonosift.dsp.health import named, refuse_non_finite
from sonosift.dsp.recording import Recording
from sonosift.dsp.relative import Rtf
from sonosift.dsp.stft import Stft, StreamFilter
from sonosift.errors import InputError, require_choice, warn
from sonosift.limits import MAX_CHANNELS
from sonosift.rtf import survey
from sonosift.rtf.aim import Aim, Towards
from sonosift.rtf.cleaning.cleaner import METHODS
from sonosift.rtf.cleaning.guides import Compass
from sonosift.rtf.cleaning.online import MOST_MICS
from sonosift.rtf.cleaning.plans import MOST_CHANNELS, Plan
from sonosift.rtf.inputs import (
    check_finite,
    check_rate,
    check_reference,
    one_talker,
    talker_reference,
)
from sonosift.rtf.model import Model
from sonosift.solvers.columns import require_count, require_number

SHORTEST_LATENCY = 0.032  # s: shorter frames hold neither a voice's harmonics nor a room's echoes
LONGEST_BLOCK = 60  # s: a larger number was meant in samples or milliseconds
USUAL_BLOCK = 1.0  # s
SHORTEST_MATCHED = 0.5  # s of latency: in shorter blocks, matching does worse than single frames
COMPACT = 0.25  # m around the reference, within which a talker's wavefront is about plane
FEWEST_MICS = 4

Number = TypeVar("Number", int, float)


class Enhancer:
    """Cleans audio that arrives in blocks. It needs to know nothing but the `rate`.

    The outputs of `push` and `flush`, joined, have the input's timing and length. A channel that
    dies is left out, with a warning, until it recovers.

    Parameters
    ----------
    model : Model, Rtf or Source, optional
        Says who the talker is. With a `Model` and blocks, a talker who moves in its area is
        followed. A `Source` is taken as `towards`.
    noise : Recording, optional
        The noise alone.
    rate : float, optional
        Hertz; by default that of `model` or `noise`.
    latency : float, optional
        Seconds, from 0.032 to 60: no output depends on input further ahead. By default 0.032, or
        that of a `block` of 1 s if there is a `Model`, or a noise alone.
    block : float, optional
        Instead of `latency`: seconds that are cleaned at a time, from 0.1 to 60.
    mics : array_like, (channels, 3), Steering, Board or str, optional
        As for `decompose`.
    towards : float, (float, float) or Source, optional
        The talker's azimuth, or azimuth and elevation, in degrees. It needs `mics`.
    method, dry
        As for `enhance`.
    reference : int, optional
        The channel at which the talker is wanted, from 0; by default the model's, or the first.
    channels : sequence of int, optional
        The channels to use, from 0; by default all.
    inputs : int, optional
        A block's channels. If nothing else tells, the first block does, and takes longer.

    Attributes
    ----------
    latency : float
        The most seconds between a sample's going in and its coming out.
    block_length : int
        The samples that are cleaned at a time.
    """

    def __init__(
        self,
        model: Model | Rtf | Towards | None = None,
        noise: Recording | None = None,
        *,
        rate: float | None = None,
        latency: float | None = None,
        block: float | None = None,
        mics: Mics | None = None,
        towards: Towards | None = None,
        method: str = METHODS[0],
        dry: bool = False,
        reference: int | None = None,
        channels: Sequence[int] | np.ndarray | None = None,
        inputs: int | None = None,
    ) -> None:
        require_choice("method", method, METHODS)
        self._model, self._towards = one_talker(model, towards, mics is not None)
        if noise is not None and not isinstance(noise, Recording):
            raise InputError("give the `noise` of a stream as Recording(samples, rate)")
        self._reference = talker_reference(noise, self._model, reference)
        self._noise, self._mics, self._chosen = noise, mics, channels
        self._method, self._dry, known = method, dry, self._model or noise
        if known:
            rate, inputs = (
                _agreed("rate", rate, known.rate),
                _agreed("inputs", inputs, known.channels),
            )
        if rate is None:
            raise InputError("give the stream's `rate` in hertz")
        self.rate = rate
        check_rate(self.rate)
        self._stft, self.block_length = self._timing(latency, block)
        ahead = self._stft.frame + self.block_length * (self.block_length > self._stft.hop)
        self.latency = ahead / self.rate

        if inputs is not None:
            require_count("inputs", inputs, MAX_CHANNELS, "the limit")
        self._inputs = inputs
        self._waiting = np.empty((0, 0), np.float32)
        self._is_settled, self._owed, self._reported = self._inputs is not None, 0, set[int]()
        if count := self._inputs or (mics is not None and usual_channels(mics)):
            self._build(count)

    @property
    def position(self) -> np.ndarray | None:
        """The talker's latest position `(3,)` in metres, if blocks meet a model with positions."""
        match = self._plan.match if isinstance(self._model, Model) else None
        return self._model.prior.position(match) if match else None  # type: ignore[union-attr]

    @property
    def gain_db(self) -> float:
        """By how much the noise has fallen against the talker so far, as estimated."""
        return self._cleaner.tally.gain_db if self._inputs else 0.0

    @property
    def reference(self) -> int:
        """The channel at which the talker is given, from 0."""
        return self._plan.reference if self._inputs else self._reference or 0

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
        if not self._inputs:
            return np.empty(0, np.float32)
        last = np.pad(self._waiting, ((0, 0), (0, self._stft.frame)))
        self._waiting = self._waiting[:, :0]
        audio = self._give(self._stream.push(last))
        warn(self._cleaner.tally.warnings)
        return audio

    def _timing(self, latency: float | None, block: float | None) -> tuple[Stft, int]:
        """The transform, and the samples that are cleaned at a time: a hop, or several."""
        rate, stft = self.rate, survey.speech_stft(self.rate)
        can_match = self._towards is None and (self._model or self._noise) is not None
        can_match &= not isinstance(self._model, Rtf)  # it has no echoes, which frames learn better
        if block is not None and latency is not None:
            raise InputError("give `latency` or `block`, not both")
        if latency is None and (block is not None or can_match):
            block = USUAL_BLOCK if block is None else block
            require_number("block", block, speech.SHORTEST_SAMPLE, LONGEST_BLOCK, unit="s")
            if can_match:
                return stft, stft.hop * max(int(np.ceil(block * rate / stft.hop)), 2)
            latency = block
        scale = speech.time_scale(rate)
        if latency is None:
            latency = SHORTEST_LATENCY * max(scale, 1)
        require_number("latency", latency, SHORTEST_LATENCY, LONGEST_BLOCK, unit="s")
        samples = int(latency * rate + 1e-6)
        hops = (samples - stft.frame) // stft.hop
        if can_match and latency >= SHORTEST_MATCHED and hops > 1:
            return stft, stft.hop * hops
        if not (hop := min(samples, round(speech.FRAME * scale * rate)) // 16 * 8):
            raise InputError(f"at {rate:g} Hz the `latency` must be at least {16 / rate:.2g} s")
        return Stft(2 * hop, hop, "root-hann"), hop

    def _build(self, count: int) -> None:
        """Prepare for blocks of `count` channels."""
        steering, microphones = None, np.arange(count)
        if self._mics is not None:
            steering, microphones = wired(self._mics, count)
        usable, reference = _usable(self._chosen, microphones, self._reference, count)
        by_frames, compass = self.block_length == self._stft.hop, None
        used = survey.some_of(usable, MOST_MICS if by_frames else MOST_CHANNELS, reference)
        if steering and by_frames:
            places = steering.mics[microphones.searchsorted(usable)]
            used = usable[_compact(places, int(usable.searchsorted(reference)))]
        steering = steering and steering.select(microphones.searchsorted(used))
        if steering and self._towards is not None:
            compass = self._compass(steering, self._towards)
        if self._noise is not None:
            check_finite(self._noise.select(used), "noise")

        talker = self._model.prior if isinstance(self._model, Model) else self._model
        directional = steering.has_nulls if steering else False
        plan = Plan(self.rate, used, reference, self._method, talker, self._noise, directional)
        cleaner = plan.by_frames(self._stft, compass) if by_frames else plan.by_blocks(is_live=True)
        wpe = OnlineWpe(self._stft, self.rate, len(used)) if self._dry else None
        self._stream = StreamFilter(self._stft, lambda x: cleaner(wpe(x) if wpe else x), 1)
        self._inputs, self._plan, self._cleaner = count, plan, cleaner
        self._waiting = np.empty((len(used), 0), np.float32)
        if by_frames:
            gc.collect()  # after the imports a full collection is due, and would outlast a block

    def _compass(self, steering: Steering, towards: Towards) -> Compass:
        if len(steering.mics) < 2 or not steering.layout.aperture:
            raise InputError("aiming needs at least two microphones at different positions")
        return Compass.of(steering, Aim.of(towards, steering).directions, self._stft, self.rate)

    def _take(self, samples: ArrayLike) -> None:
        block = np.asarray(samples, np.float32)
        if block.ndim == 2 and not self._is_settled and len(block) != self._inputs:
            require_count("channels", len(block), MAX_CHANNELS, "a block is (channels, samples)")
            self._build(len(block))
        if block.ndim != 2 or len(block) != self._inputs:
            shape = f"({self._inputs or 'channels'}, samples)"
            raise InputError(f"a block must be {shape}, not {block.shape}")
        used, self._is_settled = self._plan.used, True
        refuse_non_finite(np.isfinite(block[used].sum(axis=1)), used, can_exclude=False)
        self._waiting = np.hstack([self._waiting, block[used]])
        self._owed += block.shape[1]

    def _give(self, audio: np.ndarray) -> np.ndarray:
        if failed := self._cleaner.failed - self._reported:
            self._reported |= failed
            warn(failure_warnings(self._plan, failed))
        given = audio[0, : self._owed]
        self._owed -= len(given)
        return given


def failure_warnings(plan: Plan, failed: set[int]) -> list[str]:
    """What to tell the user of the rows of `plan.used` that have `failed`."""
    channels = plan.used[sorted(failed)]
    stand_in = "; another channel is the reference then" * bool(plan.reference in channels)
    text = f"{named(channels)}: left out while dead (over 40 dB below the others){stand_in}"
    return [text] * bool(failed)


def _agreed(name: str, given: float | None, known: Number) -> Number:
    if given not in (None, known):
        raise InputError(f"`{name}` is {given}, but the model or the noise has {known:g}")
    return known


def _usable(
    chosen: ArrayLike | None, microphones: np.ndarray, reference: int | None, count: int
) -> tuple[np.ndarray, int]:
    """The `chosen` among the `microphones`, with the reference, in order; and that reference."""
    usable = microphones
    if chosen is not None:
        if not np.isin(chosen, range(count)).all():
            raise InputError(f"`channels` must be among the {count} channels, counted from 0")
        usable = np.intersect1d(microphones, chosen).astype(int)
    if reference is None:
        reference = int(usable[0] if len(usable) else microphones[0])
    check_reference(reference, count)
    if reference not in microphones:
        raise InputError(f"channel {reference + 1} is no microphone; choose another `reference`")
    return np.union1d(usable, [reference]), reference


def _compact(mics: np.ndarray, row: int) -> np.ndarray:
    """The rows of a few of `mics` that are near the one in `row`, and far from each other."""
    gaps = distances(mics, mics[[row]])[:, 0]
    gaps[row] = -1
    near = np.argsort(gaps, kind="stable")[: max(np.sum(gaps <= COMPACT), FEWEST_MICS)]
    return np.sort(near[spread_out(mics[near], MOST_MICS)])
