"""A talker's speech as the reference microphone heard it, without the noise."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sonosift.acoustics.boards import Board, Mics
from sonosift.acoustics.geometry import spread_out
from sonosift.acoustics.positions import has_stated_units
from sonosift.acoustics.steering import Steering
from sonosift.acoustics.wiring import wired
from sonosift.dsp import speech
from sonosift.dsp.excerpts import best_starts
from sonosift.dsp.health import check_channels
from sonosift.dsp.recording import Recording
from sonosift.dsp.relative import Rtf
from sonosift.enhancing.aiming import Choice, choose, chosen_audio, direct_rtf
from sonosift.enhancing.blocks import block_length, in_blocks
from sonosift.enhancing.drying import dried
from sonosift.errors import InputError, require_choice, warn
from sonosift.field.arrays import as_used, mics_of
from sonosift.field.model import SoundField
from sonosift.field.options import Options
from sonosift.field.problem import pose
from sonosift.field.solving import solve
from sonosift.field.units import check_units
from sonosift.parallel import own_threads
from sonosift.progress import steps
from sonosift.rtf import survey
from sonosift.rtf.aim import Aim, Towards
from sonosift.rtf.blind import blind_estimate, mismatch_warnings
from sonosift.rtf.cleaning.cleaner import METHODS
from sonosift.rtf.cleaning.plans import MOST_CHANNELS, Plan
from sonosift.rtf.enhancement import Enhancer, failure_warnings
from sonosift.rtf.inputs import (
    Noise,
    noise_recording,
    one_talker,
    silent_reference,
    talker_reference,
)
from sonosift.rtf.matching import Matcher
from sonosift.rtf.model import Model

EVERYONE = "all but the steady noise, so every talker"


@dataclass(frozen=True, eq=False)
class Wishes:
    """The arguments of `enhance`, with those on the array as `decompose` takes them."""

    model: Model | Rtf | Towards | None = None
    noise: Noise = None
    method: str = METHODS[0]
    reference: int | None = None
    towards: Towards | None = None
    latency: float | None = None
    dry: bool = False
    array: Options = Options()  # noqa: RUF009 (it is frozen)


@dataclass(frozen=True, eq=False)
class Enhancement:
    """The clean audio as consecutive `blocks` `(samples,)`, and a few words on what is `kept`.

    `gain_db()` and the `warnings` are complete after the last block.
    """

    blocks: Iterator[np.ndarray]
    reference: int
    kept: str
    warnings: list[str]
    gain_db: Callable[[], float]


def enhance(
    recording: Recording,
    model: Model | Rtf | Towards | None = None,
    *,
    noise: Noise = None,
    method: str = METHODS[0],
    reference: int | None = None,
    mics: Mics | None = None,
    towards: Towards | None = None,
    latency: float | None = None,
    dry: bool = False,
    rigid_sphere: bool | None = None,
    steering: Steering | None = None,
    exclude: Sequence[int] = (),
) -> np.ndarray:
    """The talker as the reference channel heard it, without the noise.

    The filter backs off as the recording gets cleaner, and leaves a clean one as it is.

    Parameters
    ----------
    recording : Recording
        Two or more channels.
    model : Model, Rtf or Source, optional
        Says who the talker is. Without it, `towards` or `noise`, only steady noise is removed, and
        every talker is kept. A `Source` needs `mics`.
    noise : Recording or (float, float), optional
        The noise alone, or its start and end in seconds within `recording`.
    method : str
        "wiener" is `eᴴ p S (p S + q N)⁻¹ x`, with powers for each instant and frequency. The others
        are "mvdr", "mpdr", "lcmv", and "noise-reference", which gives the noise instead.
    reference : int, optional
        A channel, from 0; by default the model's, or the first microphone.
    mics : array_like, (channels, 3), Steering, Board or str, optional
        As for `decompose`.
    towards : float, (float, float), Source or Rtf, optional
        Keep the source nearest to this azimuth, or azimuth and elevation, in degrees.
    latency : float, optional
        Seconds, from 0.032: no output depends on input further ahead. See `rtf.Enhancer`.
    dry : bool
        Remove the late reverberation too, by weighted prediction error.
    rigid_sphere, steering, exclude
        As for `decompose`.

    Returns
    -------
    ndarray, (samples,)
        With the input's timing and scale.

    References
    ----------
    Gannot, Vincent, Markovich-Golan and Ozerov, "A consolidated perspective on multimicrophone
    speech enhancement and source separation", 2017.
    """
    array = Options(mics, rigid_sphere=rigid_sphere, steering=steering, exclude=exclude)
    wishes = Wishes(model, noise, method, reference, towards, latency, dry, array)
    result = enhanced(recording, wishes)
    clean = np.concatenate(list(result.blocks))
    warn(result.warnings)
    return clean


def enhanced(recording: Recording, wishes: Wishes) -> Enhancement:
    """`enhance`, block by block. The warnings are not issued."""
    require_choice("method", wishes.method, METHODS)
    if not isinstance(recording, Recording):
        raise InputError("give the audio as Recording(samples, rate)")
    array = wishes.array
    has_mics = any(given is not None for given in (array.mics, array.steering, recording.positions))
    model, towards = one_talker(wishes.model, wishes.towards, has_mics)
    reference = talker_reference(recording, model, wishes.reference)
    noise = noise_recording(recording, wishes.noise)
    if towards is not None or array.rigid_sphere or array.steering:
        array = replace(array, mics=mics_of(recording, array.mics, array.steering), steering=None)
    wishes = replace(wishes, reference=reference, towards=towards, noise=noise, array=array)
    if wishes.latency is None:
        return _whole(recording, wishes, model, noise)
    enhancer = enhancer_for(replace(wishes, model=model), recording.rate, recording.channels)
    blocks = recording.blocks(size := max(enhancer.block_length, round(recording.rate)))
    result = streamed(enhancer, steps(blocks, "Cleaning", -(-recording.length // size)), wishes)
    return replace(result, warnings=list(recording.metadata.warnings))


def enhancer_for(wishes: Wishes, rate: float, inputs: int) -> Enhancer:
    """For a stream of so many channels."""
    mics, usable = wishes.array.mics, np.setdiff1d(np.arange(inputs), wishes.array.exclude)
    if mics is not None:
        steering, channels = wired(mics, inputs)
        is_bare = not isinstance(mics, Steering | Board | str)
        if is_bare and not (wishes.array.any_size or has_stated_units(mics)):
            check_units(steering.mics)
        kept = np.flatnonzero(np.isin(channels, usable))
        silence = Recording(np.zeros((inputs, 1)), rate)
        steering = as_used(steering, kept, channels[kept], silence, wishes.array)
        mics = Board("the array", steering, channels[kept].tolist(), inputs)
    assert not isinstance(wishes.noise, tuple)
    names = ("latency", "towards", "method", "dry", "reference")
    settings = {name: getattr(wishes, name) for name in names}
    return Enhancer(
        wishes.model, wishes.noise, rate=rate, mics=mics, channels=usable, inputs=inputs, **settings
    )


def streamed(enhancer: Enhancer, samples: Iterable[np.ndarray], wishes: Wishes) -> Enhancement:
    """`samples` through `enhancer`, which issues its own warnings."""

    def blocks() -> Iterator[np.ndarray]:
        yield from map(enhancer.push, samples)
        yield enhancer.flush()

    kept = _kept(wishes.model, wishes.noise)
    if wishes.towards is not None:
        kept = "the source nearest to the aim"
    return Enhancement(blocks(), enhancer.reference, kept, [], lambda: enhancer.gain_db)


def _whole(
    recording: Recording, wishes: Wishes, model: Model | Rtf | None, noise: Recording | None
) -> Enhancement:
    used, reference, steering, warnings = _channels(recording, wishes)
    if isinstance(model, Model):
        inside, doubts = _is_inside(recording, model, used)
        model, warnings = model if inside else None, warnings + doubts
    if wishes.dry:
        recording = dried(recording, used)

    choice, talker = Choice((), _kept(model, noise)), None
    if steering and (wishes.towards is not None or not (model or noise)):
        sound, choice = _aimed(recording, wishes, steering, used)
        if len(choice.sources) == len(sound.sources) > 0 and len(used) > 2:
            # With no other source to tell it from, the separation would give it music and babble.
            # A pair, though, cannot tell the direct sound's own echoes from those.
            model = direct_rtf(sound, choice.sources[0], recording.channels, reference)
        elif choice.sources:
            talker = chosen_audio(sound, choice, reference)
    known = model.prior if isinstance(model, Model) else model
    directional = steering.has_nulls if steering else False
    noise = None if talker else noise  # the separation has a class for each source of it
    plan = Plan(recording.rate, used, reference, wishes.method, known, noise, directional)
    cleaner, stft = plan.by_blocks(is_live=False), survey.speech_stft(recording.rate)

    def process(spectra: np.ndarray) -> np.ndarray:
        return cleaner(spectra[:, :-1], spectra[:, -1]) if talker else cleaner(spectra)

    def blocks() -> Iterator[np.ndarray]:
        part = recording.select(used)
        size = block_length(part, stft, speech.NOISE_MEMORY if plan.is_matched else speech.TURN)
        for block in in_blocks(part, stft, size, process, 1, "Cleaning", talker):
            yield block[0]
        warnings.extend(failure_warnings(plan, cleaner.failed) + cleaner.tally.warnings)

    warnings += choice.warnings
    return Enhancement(blocks(), reference, choice.kept, warnings, lambda: cleaner.tally.gain_db)


def _kept(model: object, noise: Noise) -> str:
    if model is not None:
        return "the model's talker" if isinstance(model, Model) else "the given talker"
    return EVERYONE if noise is None else "all that is not in the noise"


def _channels(
    recording: Recording, wishes: Wishes
) -> tuple[np.ndarray, int, Steering | None, list[str]]:
    """The channels to use, the reference, the array of those channels if known, and warnings."""
    steering, microphones = None, np.arange(recording.channels)
    if wishes.array.mics is not None:
        steering, microphones = wired(wishes.array.mics, recording.channels)
    left_out = [*wishes.array.exclude, *np.setdiff1d(range(recording.channels), microphones)]
    directional = microphones[steering.has_nulls].tolist() if steering else []
    has_positions = steering is not None or wishes.model is not None
    health = check_channels(recording, left_out or None, directional, has_positions)
    reference = wishes.reference
    if reference is None:  # without an array, the first channel is promised
        candidates = health.usable if steering else np.setdiff1d(microphones, left_out)
        reference = int(np.append(candidates, microphones)[0])
    if reference in left_out:
        raise InputError(f"channel {reference + 1} is not in use; choose another `reference`")
    if health.power.any() and not health.power[reference] and reference not in directional:
        raise silent_reference(recording, reference)
    usable = np.union1d(health.usable, [reference])
    used = survey.some_of(usable, MOST_CHANNELS, reference)
    if steering:
        places, row = (
            steering.mics[microphones.searchsorted(usable)],
            usable.searchsorted(reference),
        )
        used = np.sort(usable[spread_out(places, MOST_CHANNELS, int(row))])
        steering = steering.select(microphones.searchsorted(used))
    return used, reference, steering, list(health.warnings)


def _aimed(
    recording: Recording, wishes: Wishes, steering: Steering, used: np.ndarray
) -> tuple[SoundField, Choice]:
    """The recording's sources, and which of them are kept."""
    aim = None if wishes.towards is None else Aim.of(wishes.towards, steering)
    unused = np.setdiff1d(range(recording.channels), used).tolist()
    sound = solve(pose(recording, replace(wishes.array, exclude=unused)), None)
    return sound, choose(sound, aim)


@own_threads()
def _is_inside(recording: Recording, model: Model, used: np.ndarray) -> tuple[bool, list[str]]:
    """Whether the talker is in the model's area, judged first by the loudest phrase; warnings."""
    samples = survey.excerpt(recording.select(used))
    if len(used) < 2 or not samples.any():
        return True, []
    size = round(speech.PHRASE * model.rate)
    starts = range(0, max(samples.shape[1] - size, 0) + 1, size // 4)
    (start,) = best_starts(Recording(samples[0], model.rate), starts, size)
    phrase = samples[:, start : start + size]
    spectra = survey.speech_stft(model.rate).analyse(phrase / (phrase.std() or 1))
    matcher = Matcher.of(model.prior, used, spectra)
    test = matcher.mismatch_test(matcher.matches())
    inside = test.talker_detected or blind_estimate(recording, model, None, used).inside
    return inside, mismatch_warnings(inside, test.same_room or model.prior.is_sparse)
