"""From what the user says of an array to its steering, and its channels in the recording."""

import numpy as np

from sonosift.acoustics.ambisonics import AmbisonicFormat, Ambisonics
from sonosift.acoustics.boards import Mics
from sonosift.acoustics.compact import CompactArray, arrivals
from sonosift.acoustics.geometry import distances
from sonosift.acoustics.measured import MeasuredArray
from sonosift.acoustics.sphere import RigidSphere, lies_on_sphere
from sonosift.acoustics.steering import PathSteering, Steering
from sonosift.dsp.cross_spectra import CrossSpectra
from sonosift.dsp.recording import Recording
from sonosift.errors import InputError, Limitation
from sonosift.field.measurement import Band
from sonosift.field.model import SoundField
from sonosift.field.options import Options


def given_array(mics: Mics | None, steering: Steering | None) -> Mics | None:
    """What the keywords say of the array, in the form that a scene's settings keep."""
    if steering is None:
        return mics.name if isinstance(mics, AmbisonicFormat) else mics
    if not isinstance(steering, Steering):
        raise InputError("in Python `steering` is what read_steering returns; read the file first")
    return steering


def mics_of(
    data: Recording | CrossSpectra, mics: Mics | None, steering: Steering | None = None
) -> Mics:
    """The `steering`, or those given, or else the recording's own."""
    given = given_array(mics, steering)
    given = data.positions if given is None else given
    if given is None:
        raise InputError("the recording holds no microphone positions; give them as `mics`")
    return given


def as_used(
    whole: Steering,
    rows: np.ndarray,
    channels: np.ndarray,
    data: Recording | CrossSpectra,
    options: Options,
) -> Steering:
    """The `rows` of an array, which are the input's usable `channels`; checked.

    It lies on its sphere if `options` say so.
    """
    if len(channels) < 2:
        raise InputError(
            "locating sources needs at least two working microphones; dead channels and copies, as "
            "of mono saved as stereo, do not count"
        )
    # The few microphones that are used may lie on many spheres, so all are asked first.
    if options.rigid_sphere and isinstance(whole, PathSteering) and lies_on_sphere(whole.mics):
        whole = RigidSphere.under(whole)
    steering = whole.select(rows) if len(rows) < len(whole.mics) else whole
    if isinstance(steering, PathSteering | RigidSphere):
        _check_distinct(steering.mics, channels)
    if isinstance(steering, PathSteering) and options.rigid_sphere:
        steering = RigidSphere.under(steering)
    if isinstance(steering, Ambisonics) and not np.ptp(steering.orders % 2):
        raise InputError(
            "the ambisonic channels that are left hear opposite directions alike; both W and a "
            "first-order channel must work"
        )
    if options.rigid_sphere and not isinstance(steering, RigidSphere):
        raise InputError("this array has a model of its own; leave out `rigid_sphere`")
    if isinstance(steering, CompactArray) and any(steering.propagation.mach):
        raise InputError("a flow is modelled for microphones in free air alone; leave out `mach`")
    return steering.up_to(_top(data)) if isinstance(steering, MeasuredArray) else steering


def band_of(steering: Steering, data: Recording | CrossSpectra, band: Band | None) -> Band | None:
    """The user's `band`, as far as the array is known in it."""
    (low, high), known = band or (0, np.inf), steering.highest_frequency
    if known >= min(high, _top(data)):
        return band
    if low >= known:
        raise InputError(f"the band starts at {low:g} Hz, but the responses end at {known:g} Hz")
    return low, known


def array_notes(steering: Steering, band: Band | None) -> list[Limitation]:
    """What the user should know of measured responses that are used within `band`."""
    if not isinstance(steering, MeasuredArray):
        return []
    notes = list(steering.notes)
    if len(steering.mics) == 2:
        notes.append(
            "two microphones tell front from back, and height, by faint differences alone, and "
            "least midway between them; give a region if you know more"
        )
    if band and band[1] == steering.highest_frequency:
        notes.append(f"the responses end at {band[1]:g} Hz, so higher sound is not counted")
    return list(map(Limitation, notes))


def unmeasured_directions(sound: SoundField) -> list[str]:
    """A warning for sources where the responses are a guess."""
    steering = sound.steering
    if not (isinstance(steering, MeasuredArray) and sound.sources):
        return []
    directions = arrivals(sound.propagation, sound.positions, steering.origin)[0][:, 0]
    return [
        f"no response was measured near the direction of source {index + 1}, so it may be elsewhere"
        for index in np.flatnonzero(~steering.covers(directions))
    ]


def _top(data: Recording | CrossSpectra) -> float:
    return data.rate / 2 if isinstance(data, Recording) else float(data.frequencies[-1])


def _check_distinct(positions: np.ndarray, channels: np.ndarray) -> None:
    together = np.argwhere(np.triu(distances(positions, positions) == 0, 1))
    if len(together):
        first, second = channels[together[0]] + 1
        raise InputError(
            f"microphones {first} and {second} (counting from 1) have the same position; correct "
            f"the positions, or leave one out with `exclude=[{second - 1}]`"
        )
