"""What is computed on request from a sound field whose region moves."""

from collections.abc import Callable, Iterator

import numpy as np

from sonosift.errors import InputError
from sonosift.field.model import SoundField
from sonosift.field.moving.blocks import telling_blocks
from sonosift.field.moving.fit import Fit
from sonosift.field.moving.listening import Listener
from sonosift.field.moving.scanning import Band
from sonosift.field.source import ORDER_STEP, Source

INSTANTS = 64
COURSE_POINTS = 17


def mean_gain(sound: SoundField, source: Source, moves: bool = True) -> float:
    """The power at the array over that at 1 m, on average over the recording."""
    assert sound.motion
    times = np.linspace(0, sound.require_recording().duration, COURSE_POINTS)
    course = sound.motion.at(source.place, times) if moves else source.place[None]
    return float(np.mean(sound.steering.ranges(course) ** -2))


def moving_blocks(sound: SoundField, row: int) -> Iterator[np.ndarray]:
    """Blocks `(sources + 1, samples)`: each as the microphone in `row` would hear it at rest, and
    last what that microphone heard beside the moving sources."""
    assert sound.motion
    moving = (*sound.sources, *sound.ambient.outside)
    emitters = (*moving, *sound.ambient.fixed)
    loudness = [s.spectrum.sum() * mean_gain(sound, s, s in moving) for s in emitters]
    order = np.argsort(np.negative(loudness), kind="stable")
    places, move = [emitters[k].place for k in order], (order < len(moving)).tolist()
    rows = [*np.argsort(order)[: len(sound.sources)], -1]
    for block in Listener(sound.measurement, sound.steering, sound.motion, places, move).audio(row):
        yield block[rows]


def following_beams(
    sound: SoundField, effort: int = 1
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """Delay-and-sum in the moving region, without the microphones' own power.

    From positions `(n, 3)` at time 0 and consecutive bins, it gives the shares `(n,)` of their
    sound: a lone source's peak is about 1. The map's own noise falls with the `effort`.
    """
    assert sound.motion
    listener = Listener(sound.measurement, sound.steering, sound.motion)
    blocks, half = telling_blocks(listener.cutting), sound.measurement.bin_width / 2
    fit = Fit(blocks, sound.steering, listener.rate, sound.motion, listener.bins)

    def shares(positions: np.ndarray, bins: np.ndarray) -> np.ndarray:
        low, high = sound.frequencies[bins[[0, -1]]]
        band = Band(fit, low - half, high + half)
        centre, count = positions.mean(axis=0), effort**2 * INSTANTS
        focused = band.focus(positions, sound.motion, centre, count).mean(axis=0)
        return ((focused - 1) / (len(sound.mics) - 1)).clip(0)

    return shares


def order_spectra(sound: SoundField) -> tuple[np.ndarray, np.ndarray]:
    """See `Scene.orders`."""
    if not (sound.motion and sound.motion.is_rotation):
        raise InputError("orders are those of a rotor; decompose with `rpm` or `tacho`")
    spectra = [source.orders for source in sound.sources if source.orders is not None]
    count = len(spectra[0]) if spectra else 0
    return ORDER_STEP * np.arange(count), np.reshape(spectra, (len(spectra), count))
