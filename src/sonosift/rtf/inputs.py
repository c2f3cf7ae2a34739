"""Checks of what the estimators are given."""

from numbers import Integral

import numpy as np

from sonosift.dsp import speech
from sonosift.dsp.health import named
from sonosift.dsp.recording import Recording
from sonosift.dsp.relative import Rtf
from sonosift.errors import InputError
from sonosift.rtf.aim import Placed, Towards
from sonosift.rtf.model import Model
from sonosift.solvers.columns import require_number

Noise = Recording | tuple[float, float] | None

SILENCE = 1e-6  # of the loudest channel's range: below what a 20-bit converter resolves
RATE_RANGE = (50, 10**7)  # Hz: a lower rate was meant in kHz, and a higher one overfills a frame


def check_rate(rate: float) -> None:
    """Refuse a sampling rate that cannot be in hertz."""
    require_number("rate", rate, *RATE_RANGE, unit="Hz")


def check_reference(reference: int, channels: int) -> None:
    """Refuse a single channel, or a reference that is not among the `channels`."""
    if channels < 2:
        raise InputError("an RTF needs at least two microphones, and there is one channel")
    if not isinstance(reference, Integral) or not 0 <= reference < channels:
        raise InputError(
            f"`reference` is not one of the {channels} channels; the command line counts them "
            "from 1, and Python from 0"
        )


def check_model(model: Model | None) -> None:
    """Refuse anything but a model or `None`."""
    if model is not None and not isinstance(model, Model):
        raise InputError(
            f"`model` must come from rtf.learn or load_model, not be a {type(model).__name__}"
        )


def chosen_reference(
    recording: Recording | None, model: Model | None, reference: int | None
) -> int:
    """The model's reference, or the one given, or the first; refuses a model that does not fit."""
    if recording is not None and not isinstance(recording, Recording):
        raise InputError("give the audio as Recording(samples, rate)")
    check_model(model)
    if model is not None:
        if reference not in (None, model.reference):
            raise InputError(
                f"the model's reference is channel {model.reference + 1} (counting from 1); leave "
                "`reference` out, or learn the model again for another"
            )
        reference = model.reference
    reference = 0 if reference is None else reference
    if recording is not None:
        if model is not None:
            model.check(recording)
        check_rate(recording.rate)
        check_reference(reference, recording.channels)
    return reference


def one_talker(
    model: object, towards: Towards | None, has_mics: bool
) -> tuple[Model | Rtf | None, Towards | None]:
    """Who is to be kept: by a model or an RTF, or by a direction. Either may be given first."""
    given = [talker for talker in (model, towards) if talker is not None]
    if len(given) > 1:
        raise InputError("`model` and `towards` both say who the talker is; give one of them")
    if not given or isinstance(given[0], Model | Rtf):
        return next(iter(given), None), None  # type: ignore[return-value]
    if isinstance(model, Placed):
        towards = model
    elif model is not None:
        raise InputError(
            f"`model` must be a Model, an Rtf or a Source, not a {type(model).__name__}"
        )
    if not has_mics:
        raise InputError("aiming needs the microphones' positions; give them as `mics`")
    return None, towards


def talker_reference(
    recording: Recording | None, talker: Model | Rtf | None, reference: int | None
) -> int | None:
    """Like `chosen_reference`, for an RTF too, which serves any; `None` if nothing says which."""
    if not isinstance(talker, Rtf):
        chosen = chosen_reference(recording, talker, reference)
        return None if talker is None and reference is None else chosen
    if recording is not None and (recording.channels, recording.rate) != (
        talker.channels,
        talker.rate,
    ):
        raise InputError(
            f"the RTF has {talker.channels} channels at {talker.rate:g} Hz, but the recording has "
            f"{recording.channels} at {recording.rate:g} Hz; select the RTF's channels"
        )
    if not np.isfinite(talker.relative_ir).all():
        raise InputError("the RTF holds NaN or infinite values; estimate it again")
    return chosen_reference(recording, None, talker.reference if reference is None else reference)


def silent_reference(recording: Recording, reference: int) -> InputError:
    """The refusal of a reference channel without sound."""
    return InputError(
        f"the reference, channel {recording.channel_indices[reference] + 1}, is silent; "
        "choose another `reference` (with a model, learn it again for that reference)"
    )


def check_sound(recording: Recording, reference: int) -> list[str]:
    """Refuse NaN and a silent reference. Returns a warning for any other silent channel."""
    ranges = _ranges(recording, "recording")
    silent = np.flatnonzero(ranges <= SILENCE * ranges.max())
    if len(silent) == recording.channels:
        raise InputError("the recording is silent, its reference channel too; check the take")
    if reference in silent:
        raise silent_reference(recording, reference)
    return [f"channel {number} is silent" for number in recording.channel_indices[silent] + 1]


def noise_recording(recording: Recording, noise: Noise) -> Recording | None:
    """The noise alone: a recording of it, or its `(start, end)` seconds within `recording`."""
    if noise is None:
        return None
    if not isinstance(noise, Recording):
        noise = _span(recording, noise)
    if (noise.channels, noise.rate) != (recording.channels, recording.rate):
        raise InputError(
            f"the noise has {noise.channels} channels at {noise.rate:g} Hz but the recording has "
            f"{recording.channels} at {recording.rate:g} Hz; record both with the same array"
        )
    if noise.duration < speech.SHORTEST_SAMPLE:
        raise InputError(
            f"{noise.duration:.3g} s of noise is too short; give at least "
            f"{speech.SHORTEST_SAMPLE} s"
        )
    check_finite(noise, "noise")
    return noise


def check_finite(recording: Recording, name: str) -> None:
    """Refuse NaN or infinite samples in the recording called `name`."""
    _ranges(recording, name)


def _span(recording: Recording, seconds: tuple[float, float]) -> Recording:
    is_pair = np.shape(seconds) == (2,) and np.asarray(seconds).dtype.kind in "iuf"
    if not (is_pair and 0 <= seconds[0] < min(seconds[1], recording.duration)):
        raise InputError(
            "`noise` must be a recording, or a start and a later end in seconds within "
            f"the recording's {recording.duration:g} s"
        )
    start, end = seconds[0], min(seconds[1], recording.duration)
    return recording.crop(int(start * recording.rate), int(np.ceil(end * recording.rate)))


def _ranges(recording: Recording, name: str) -> np.ndarray:
    """Each channel's peak-to-peak range, since a constant offset is no sound."""
    ranges = np.zeros(recording.channels)
    for block in recording.blocks():
        high, low = block.max(axis=1), block.min(axis=1)
        if (faulty := ~np.isfinite([high, low]).all(axis=0)).any():
            raise InputError(
                f"the {name} holds NaN or infinite samples in "
                f"{named(recording.channel_indices[faulty])}; repair or cut them out"
            )
        ranges = np.maximum(ranges, high - low)
    return ranges
