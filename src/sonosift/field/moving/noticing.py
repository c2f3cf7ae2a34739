"""Whether sound that was taken for still moves, and how.

Short frames freeze any source. One that passes is then found a little further on in each. A rotor
makes the frames' pattern over the array repeat, and the phase of that cycle winds around its hub,
as it does for no sources that only grow louder and softer in turn.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from sonosift.acoustics.geometry import sphere_directions, spread_out
from sonosift.acoustics.region import Region, mesh
from sonosift.acoustics.steering import PathSteering, Steering
from sonosift.dsp.covariance import diagonal
from sonosift.dsp.recording import Recording
from sonosift.field.model import SoundField
from sonosift.field.moving.blocks import squares

FEWEST_MICS, MOST_MICS = 4, 32
LOWEST = 1.2  # wavelengths across the array, from which sound tells where it is
SHORTEST_FRAME = 32  # samples
TINY = 1e-30

PASS_SECONDS, WINDOWS = 4.0, 24  # in which a pass is looked for; too short for several talkers
PASS_FRAME, PASS_FRAMES, PASS_BINS = 3.0, 5, 8  # in delays across the array; in each window
DIRECTIONS = 400, 4000
CLEAR = 1.7  # times the median beam, in a window that counts
FEWEST_WINDOWS = 8
SHORTEST_PASS = 0.3  # radians, and at least a beam
IN_ORDER = 0.85  # rank correlation of the places with time
WIDEST_GAP, NO_GAP, DISTINCT = 0.3, 0.2, 0.6  # of the way; of the mean gap; share of the places
ABREAST = 0.6  # cosine with a plane's normal, down to which a direction gives a place in it

ROTOR_SECONDS = 1.5, 0.3  # the second for a rate that changes
ROTOR_FRAME, ROTOR_BINS = 0.7, 3
FEWEST_CYCLES, SURROUNDINGS = 4, 31  # in an excerpt; steps of its spectrum
LINE, LINES = 6.0, 3  # times its surroundings; the lowest and the strongest are looked at
PARTS, PERSISTENT = 4, 0.4  # of an excerpt; how alike the cycle is in each and in the others
SIDE, RINGS, ANGLES = 25, 8, 64  # points of the maps
SAME_RATE = 0.05  # by which a rig may turn faster or slower than in its background
WINDING = 0.6  # of the cycle's map in one harmonic: two sources in turn give two of 0.5


class Spin(NamedTuple):
    """`rpm` about `axis` `(3,)` through `hub` `(3,)`, which is `None` if only directions count."""

    rpm: float
    axis: np.ndarray
    hub: np.ndarray | None

    def __str__(self) -> str:
        through = "" if self.hub is None else f" through {_listed(self.hub)}"
        return f"it turns at about {self.rpm:.0f} rpm about the axis {_listed(self.axis)}{through}"


def undeclared_motion(sound: SoundField) -> list[str]:
    """A warning if the sound of `sound`'s recording turns or passes."""
    found = describe_motion(sound)
    if found is None:
        return []
    how, remedy = found
    return [f"the sound moves: {how}. Fixed sources do not describe it; {remedy}"]


def describe_motion(sound: SoundField) -> tuple[str, str] | None:
    """In words, how it moves and what to give; `None` if it does not seem to."""
    if (watch := _watch(sound)) is None:
        return None
    if spin := _spin(watch):
        return str(spin), "give `rpm` or `tacho`, with `hub` and `axis`"
    return _pass(watch)


def noticed_spin(sound: SoundField) -> Spin | None:
    """How it seems to turn, if it does."""
    watch = _watch(sound)
    return _spin(watch) if watch else None


def _watch(sound: SoundField) -> "_Watch | None":
    recording, is_plain = sound.recording, type(sound.steering) is PathSteering
    if recording is None or not is_plain or len(sound.mics) < FEWEST_MICS:
        return None
    rows = np.sort(spread_out(sound.mics, MOST_MICS))
    rig, background = None, sound.measurement.background
    if background and isinstance(background.data, Recording):
        rig = background.data.select(background.channels[rows])
    watch = _Watch(sound, recording.select(rows), sound.steering.direct().select(rows), rig)
    return watch if watch.has_sound else None


@dataclass(frozen=True, eq=False)
class _Watch:
    """Some microphones of `sound`: their `recording`, `steering`, and any of the `rig` alone."""

    sound: SoundField
    recording: Recording
    steering: Steering
    rig: Recording | None

    @property
    def crossing(self) -> float:
        """Seconds that sound takes across the array."""
        return self.steering.layout.aperture / self.steering.speed_of_sound

    @cached_property
    def _power(self) -> np.ndarray:
        """`(bins,)`: the sound that can be placed. Low frequencies count more, as easier to map."""
        frequencies, csm = self.sound.frequencies, self.sound.csm
        power = diagonal(csm).mean(axis=1)
        above_noise = (power - np.quantile(power, 0.1)).clip(0) + 0.01 * power
        return above_noise * (frequencies * self.crossing >= LOWEST) / frequencies

    @property
    def has_sound(self) -> bool:
        return bool(self._power.any())

    def frame(self, crossings: float) -> int:
        return max(2 * round(crossings * self.crossing * self.recording.rate / 2), SHORTEST_FRAME)

    def frequencies(self, frame: int, count: int, tilt: float = 0.0) -> np.ndarray:
        """The most telling of a `frame`'s bins, in hertz; higher ones with a positive `tilt`."""
        width = self.recording.rate / frame
        power = np.bincount(np.rint(self.sound.frequencies / width).astype(int), self._power)
        power[:2] = 0  # an offset leaks into these
        power *= power >= 0.01 * power.max()
        best = np.argsort(-power * np.arange(len(power)) ** tilt)[:count]
        return np.sort(best[power[best] > 0]) * width

    def spectra(self, samples: np.ndarray, frame: int, frequencies: np.ndarray) -> np.ndarray:
        """`(bins, mics, frames)`, half a frame apart."""
        times = np.arange(frame)[:, None] / self.recording.rate
        waves = (np.hanning(frame)[:, None] * np.exp(-2j * np.pi * times * frequencies)).view(float)
        halves = samples[:, : samples.shape[1] // (frame // 2) * (frame // 2)]
        halves = (halves / (np.abs(halves[0]).max() or 1)).reshape(len(samples), -1, frame // 2)
        first, second = waves.reshape(2, frame // 2, -1).astype(halves.dtype)
        parts = (halves[:, :-1] @ first + halves[:, 1:] @ second).astype(np.float32)
        return parts.view(np.complex64).transpose(2, 0, 1)

    @cached_property
    def _loudest(self) -> int:
        """The sample around which the recording is loudest."""
        recording, size = self.recording, self.frame(4 * PASS_FRAME)
        starts = np.linspace(0, max(recording.length - size, 0), 2 * WINDOWS).astype(int)
        power = [np.diff(recording.read(n, n + size)).var() for n in starts.tolist()]
        return int(starts[scipy.ndimage.uniform_filter1d(power, 3).argmax()])

    def span(self, seconds: float) -> tuple[int, int]:
        """The first sample and the length of the loudest part that lasts so long."""
        total = self.recording.length
        length = min(
            round(seconds * self.sound.measurement.time_scale * self.recording.rate), total
        )
        start = 0 if length == total else np.clip(self._loudest - length // 2, 0, total - length)
        return int(start), length

    @cached_property
    def focus(self) -> np.ndarray:
        """Where the sound was found, as seen from the array's centre."""
        sound, centre = self.sound, self.steering.layout.centre
        found = (*sound.sources, *sound.ambient.outside)
        places = np.reshape([source.place for source in found], (-1, 3))
        if not found or sound.motion:
            return sound.region.positions((sound.region.low + sound.region.high) / 2) - (
                0 if self.steering.far_field else centre
            )
        rays = places - (0 if self.steering.far_field else centre)
        return np.average(rays, 0, [source.spectrum.sum() + TINY for source in found])

    @cached_property
    def plane(self) -> tuple[int, float] | None:
        """The axis on which the region is flat and away from the array, and its distance."""
        region, centre = self.sound.region, self.steering.layout.centre
        if not isinstance(region, Region):
            return None
        offsets = (region.low - centre) * ~region.free
        axis = int(np.abs(offsets).argmax())
        return (
            (axis, offsets[axis])
            if abs(offsets[axis]) > 0.1 * self.steering.layout.aperture
            else None
        )

    def vectors(self, rays: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
        """Unit steering vectors `(bins, mics, points)` at `rays` from the array's centre."""
        if self.steering.far_field:
            places = rays / np.linalg.norm(rays, axis=1, keepdims=True).clip(TINY)
        else:
            places = self.steering.layout.centre + rays
        return _unit(self.steering.vectors(places, frequencies, np.complex64))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(squares(vectors).sum(axis=1, keepdims=True) + np.float32(TINY))


def _pass(watch: _Watch) -> tuple[str, str] | None:
    times, directions, beam = _bearings(watch)
    if len(times) < FEWEST_WINDOWS:
        return None
    centred = directions - directions.mean(axis=0)
    along = centred @ np.linalg.svd(centred, full_matrices=False)[2][0]
    way, gaps = np.ptp(along), np.diff(np.sort(along))
    if way < max(SHORTEST_PASS, beam) or gaps.max() > WIDEST_GAP * way:
        return None
    order = np.corrcoef(along.argsort().argsort(), np.arange(len(times)))[0, 1]
    if abs(order) < IN_ORDER or np.mean(gaps > NO_GAP * gaps.mean()) < DISTINCT:
        return None
    remedy = "give `velocity` or `trajectory`, or use track"
    if watch.plane:
        axis, distance = watch.plane
        is_abreast = directions[:, axis] * np.sign(distance) > ABREAST
        if is_abreast.sum() >= FEWEST_WINDOWS // 2:
            rays = directions[is_abreast] * (distance / directions[is_abreast][:, [axis]])
            made = times[is_abreast] - np.linalg.norm(rays, axis=1) / watch.steering.speed_of_sound
            velocity = _slope(made, rays)
            parts = ",".join(f"{part:z.1f}" for part in velocity)
            return f"it passes at about {np.linalg.norm(velocity):.3g} m/s ({parts})", remedy
    rate = np.degrees(np.linalg.norm(_slope(times, directions)))
    return f"it passes the array at about {float(f'{rate:.2g}'):g}° a second", remedy


def _slope(times: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Theil and Sen's: the median over all pairs."""
    first, second = np.triu_indices(len(times), 1)
    return np.median((places[second] - places[first]) / (times[second] - times[first])[:, None], 0)


def _bearings(watch: _Watch) -> tuple[np.ndarray, np.ndarray, float]:
    """The seconds and directions of the windows that have a clear one, and a beam's radians."""
    frame, (start, length), layout = (
        watch.frame(PASS_FRAME),
        watch.span(PASS_SECONDS),
        watch.steering.layout,
    )
    size, frequencies = (PASS_FRAMES + 1) * frame // 2, watch.frequencies(frame, PASS_BINS)
    beam = 1 / (watch.crossing * max(frequencies.mean(), TINY))
    starts = np.linspace(start, start + length - size, min(WINDOWS, 2 * length // size)).astype(int)
    if len(starts) < FEWEST_WINDOWS:
        return np.empty(0), np.empty((0, 3)), beam
    count = int(np.clip(4 * np.pi / (beam / 2) ** 2, *DIRECTIONS))
    directions = sphere_directions(count, layout.axes[0])
    if layout.dimensions < 3:  # the side, or the half-plane, where the sound was found
        aside = watch.focus - watch.focus @ layout.axes.T @ layout.axes
        aside = aside / np.linalg.norm(aside) if aside.any() else layout.front
        flat = directions @ layout.axes.T @ layout.axes
        folded = flat + np.sqrt((1 - np.sum(flat**2, axis=1, keepdims=True)).clip(0)) * aside
        directions = folded[directions @ aside > 0]
    reach = abs(watch.plane[1]) if watch.plane else np.linalg.norm(watch.focus)
    vectors = watch.vectors(max(reach, layout.aperture) * directions, frequencies)
    samples = np.hstack(
        [watch.recording.read(n, n + size) for n in starts.tolist()]
        + [np.zeros((len(watch.steering.mics), frame // 2), np.float32)]
    )
    spectra = watch.spectra(samples, frame, frequencies)
    spectra = spectra.reshape(*spectra.shape[:2], len(starts), -1)[..., :PASS_FRAMES]
    beams = vectors.conj().swapaxes(1, 2) @ spectra.reshape(*spectra.shape[:2], -1)
    power = squares(beams).sum(axis=0).reshape(len(directions), len(starts), -1).sum(axis=2).T
    is_clear = power.max(axis=1) > CLEAR * np.median(power, axis=1)
    power = (power - np.median(power, axis=0)).clip(0)  # without what stays in one place
    peaks = directions[power.argmax(axis=1)]
    weights = (power - 0.8 * power.max(axis=1, keepdims=True)).clip(0)
    found = (weights * (peaks @ directions.T > np.cos(min(beam, 1)))) @ directions
    found /= np.linalg.norm(found, axis=1, keepdims=True).clip(TINY)
    return (starts[is_clear] + size / 2) / watch.recording.rate, found[is_clear], beam


def _spin(watch: _Watch) -> Spin | None:
    """None for a rotor that turns in the background too."""
    spin = next(filter(None, (_spin_in(watch, seconds) for seconds in ROTOR_SECONDS)), None)
    if spin and watch.rig and (own := _spin(replace(watch, recording=watch.rig, rig=None))):
        return None if np.isclose(own.rpm, spin.rpm, rtol=SAME_RATE) else spin
    return spin


def _spin_in(watch: _Watch, seconds: float) -> Spin | None:
    frame, (start, length) = watch.frame(ROTOR_FRAME), watch.span(seconds)
    if length < SURROUNDINGS * frame or watch.steering.layout.dimensions < 2:
        return None
    # Low frequencies make the clearest cycle, but only high ones resolve many blades.
    frequencies = np.union1d(*(watch.frequencies(frame, ROTOR_BINS, tilt) for tilt in (0, 2)))
    spectra = _unit(watch.spectra(watch.recording.read(start, start + length), frame, frequencies))
    for cycles in _lines(spectra):
        parts = _cyclic_spectra(spectra, cycles)
        others = parts.sum(axis=0) - parts
        alike = np.vecdot(*(_unit(a.reshape(PARTS, -1)) for a in (parts, others))).real
        if alike.min() > PERSISTENT and (found := _winding(watch, parts.sum(axis=0), frequencies)):
            harmonic, hub, axis = found
            rpm = 60 * cycles * watch.recording.rate / (frame // 2) / harmonic
            steering = watch.steering
            return Spin(rpm, axis, None if steering.far_field else steering.layout.centre + hub)
    return None


def _lines(spectra: np.ndarray) -> list[float]:
    """Cycles a frame, at which the products of pairs of microphones repeat."""
    mics, count = spectra.shape[1:]
    products = spectra * np.roll(spectra, mics // 3, axis=1).conj()
    products -= products.mean(axis=2, keepdims=True)
    size = scipy.fft.next_fast_len(2 * count)
    power = squares(scipy.fft.fft(products * np.hanning(count).astype(np.float32), size))
    power = power.sum(axis=(0, 1))
    power = (power + np.roll(power[::-1], 1))[: size // 2] + TINY
    is_line = power > LINE * scipy.ndimage.median_filter(power, 2 * SURROUNDINGS)
    is_line &= power == scipy.ndimage.maximum_filter1d(power, 7)
    is_line[: 2 * FEWEST_CYCLES] = is_line[-1] = False
    is_line &= power > 0.2 * power[is_line].max(initial=0)
    lines, found = [], np.flatnonzero(is_line)
    for n in np.union1d(found[:LINES], found[np.argsort(-power[found])[:LINES]]):
        before, here, after = np.log(power[n - 1 : n + 2])
        lines.append((n + (after - before) / (4 * here - 2 * before - 2 * after + TINY)) / size)
    return lines


def _cyclic_spectra(spectra: np.ndarray, cycles: float) -> np.ndarray:
    """`(PARTS, bins, mics, mics)`: the part of the cross-spectra that repeats so often."""
    turns = np.exp(-2j * np.pi * cycles * np.arange(spectra.shape[2]))
    parts = []
    for frames in np.array_split(np.arange(len(turns)), PARTS):
        weights, own = turns[frames] - turns[frames].mean(), spectra[..., frames]
        parts.append((own * weights.astype(np.complex64)) @ own.conj().swapaxes(1, 2))
    return np.array(parts)


def _winding(
    watch: _Watch, cyclic: np.ndarray, frequencies: np.ndarray
) -> tuple[int, np.ndarray, np.ndarray] | None:
    """How often the map of `cyclic` cross-spectra winds about a hub, that hub, and the axis."""
    middle = watch.focus.copy()
    if watch.plane:
        axis, middle[watch.plane[0]] = np.eye(3)[watch.plane[0]], watch.plane[1]
    else:
        axis = (
            middle / (np.linalg.norm(middle) + TINY)
            if middle.any()
            else watch.steering.layout.front
        )
        axis = axis * np.sign(axis[np.abs(axis).argmax()])
    first = np.linalg.svd(axis[None])[2][1]
    across = np.array([first, np.cross(axis, first)])

    def mapped(points: np.ndarray) -> np.ndarray:
        vectors = watch.vectors(middle + points @ across, frequencies)
        return np.sum(vectors.conj() * (cyclic @ vectors), axis=(0, 1))

    hub, shape = np.zeros(2), 0.8 * np.linalg.norm(middle) * np.eye(2)
    for _ in range(2):  # the second time closer, and with an oblique rotor's ellipse made round
        points = hub + mesh([np.linspace(-1, 1, SIDE)] * 2) @ shape
        weights = squares(mapped(points)).astype(float)
        weights = (weights - 0.1 * weights.max()).clip(0) + TINY
        hub = np.average(points, 0, weights)
        variances, axes = np.linalg.eigh(np.cov(points.T, aweights=weights, ddof=0))
        shape = 3 * (axes * np.sqrt(variances.clip(0.01 * variances.max()))) @ axes.T
    radii, angles = np.arange(1, RINGS + 1) / RINGS, np.linspace(0, 2 * np.pi, ANGLES, False)
    circles = radii[:, None, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    rings = mapped(hub + 0.8 * circles.reshape(-1, 2) @ shape).reshape(RINGS, ANGLES)
    shares = radii @ squares(scipy.fft.ifft(rings))
    harmonic = (int(shares.argmax()) + ANGLES // 2) % ANGLES - ANGLES // 2
    if not harmonic or shares.max() <= WINDING * shares.sum():
        return None
    return harmonic, middle + hub @ across, axis


def _listed(vector: np.ndarray) -> str:
    return ",".join(f"{value:z.2f}".rstrip("0").rstrip(".") for value in vector)
