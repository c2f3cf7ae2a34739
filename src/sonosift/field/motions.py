"""The motion that the options declare, and the region that moves with it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from sonosift.acoustics.boards import Board
from sonosift.acoustics.geometry import distances
from sonosift.acoustics.motion import Motion, Trajectory, continued_spline
from sonosift.acoustics.region import Directions, Region, mesh
from sonosift.acoustics.steering import PathSteering, Steering
from sonosift.dsp.cross_spectra import CrossSpectra
from sonosift.dsp.recording import Recording
from sonosift.dsp.smoothing import smoothed
from sonosift.dsp.tacho import turns_of
from sonosift.errors import InputError, Limitation
from sonosift.field.options import Options

KINDS = ("rpm", "tacho", "velocity", "trajectory")
KNOTS = 9  # of a steady motion, which leaves room to correct it
CROSSINGS, FEWEST_SAMPLES = 10, 512  # delays across the array, and samples, in a recording
FASTEST = 0.9  # of the speed of sound: nearer to it, a source's sound piles up into a shock
# Of the recording, which a table may leave out at either end. A track has no rows for its first
# and last windows.
UNCOVERED, UNCOVERED_BY_TRACK = 0.03, 0.25
TRACK_PIECE = 2.0  # s of a track for each further degree of the polynomial that smooths it
MOST_DEGREES = 8
ROTOR = 0.6  # of the hub's distance from the array: the half-width of a default region
VEHICLE = 0.5  # of a track's nearest distance from the array: the same
UPRIGHT = 0.9999  # cosine with an axis of the coordinates


@dataclass(frozen=True, eq=False)
class Declared:
    """A `motion` of one of `KINDS`, the `region` to search by default, and its `notes`.

    A track's kind is "track".
    """

    kind: str
    motion: Motion
    region: Region | None
    notes: tuple[Limitation, ...] = ()


def beside_tacho(options: Options, data: Recording | CrossSpectra) -> Options:
    """With the tacho's channel excluded, and put into `mics` and `calibration` that lack it."""
    tacho, count = options.tacho, data.channels
    if tacho is None:
        return options
    if tacho not in range(count):
        raise InputError(f"`tacho={tacho}` is no channel of the {count} that were recorded")
    mics, factors = options.mics, options.calibration
    others = np.delete(np.arange(count), tacho).tolist()
    if isinstance(mics, Steering) and len(mics.mics) == len(others):
        mics = Board("the array", mics, others, count)
    elif np.ndim(mics) == 2 and len(np.asarray(mics)) == len(others):  # type: ignore[arg-type]
        rows = np.asanyarray(mics)  # keeps the mark of stated units
        mics = rows[np.arange(count) - (np.arange(count) >= max(tacho, 1))]
    if factors is not None and np.size(factors) == len(others):
        factors = np.insert(np.ravel(factors), tacho, 1)
    return replace(options, mics=mics, calibration=factors, exclude=[*options.exclude, tacho])


def declared_motion(
    data: Recording | CrossSpectra, options: Options, steering: Steering
) -> Declared | None:
    """`data` is the chosen time of all channels. `None` for a still region."""
    kind = _kind(options)
    if kind is None:
        return None
    if not isinstance(data, Recording):
        raise InputError(f"cross-spectra have no time, so cannot follow `{kind}`; give a recording")
    if type(steering) is not PathSteering:
        raise InputError(f"`{kind}` needs the positions of omnidirectional microphones in the open")
    if steering.propagation.room:
        raise InputError(f"known walls are for still sources; leave out those or `{kind}`")
    crossing = steering.layout.aperture / steering.speed_of_sound
    if data.duration < (least := max(CROSSINGS * crossing, FEWEST_SAMPLES / data.rate)):
        raise InputError(
            f"{data.duration:.3g} s is too short to follow moving sources; this array needs "
            f"{least:.3g} s"
        )
    start = round(options.time[0] * data.rate) / data.rate if options.time else 0.0
    if kind == "trajectory":
        return _along(as_trajectory(options.trajectory), start, data.duration, steering)
    times = np.linspace(0, data.duration, KNOTS)
    if kind == "velocity":
        shifts = np.outer(times + start, _vector(options.velocity, kind))
        return Declared(kind, _carried(times, shifts), None)

    hub = _vector(options.hub, "hub")
    axis = _vector((0, 0, 1) if options.axis is None else options.axis, "axis")
    if not axis.any():
        raise InputError("`axis` needs a direction, such as 0,0,1")
    axis, notes = axis / np.linalg.norm(axis), _late_origin(start * (kind == "tacho"))
    if options.tacho is not None:
        times, turns = turns_of(data.select([options.tacho]))
        turns = turns - continued_spline(times, turns[:, None])(0)
    elif options.rpm and np.isfinite(options.rpm):
        turns = (times + start) * options.rpm / 60
    else:
        raise InputError(f"`rpm` must be a number other than 0, not {options.rpm}")
    motion = Motion(times, np.zeros((len(times), 3)), turns, hub, axis)
    return Declared(kind, motion, _around_hub(motion, steering), notes)


def moving_region(
    declared: Declared, given: Region | Directions | None, speed_of_sound: float
) -> Region:
    """The `given` region or else the default one, refused if it moves too fast."""
    motion = declared.motion
    if (speed := motion.top_speeds(motion.hub[None])[0]) >= FASTEST * speed_of_sound:
        raise InputError(
            f"the region moves at up to {speed:.4g} m/s, and sources can be followed only up to "
            f"{FASTEST:g} of the speed of sound ({speed_of_sound:g} m/s); check the units"
        )
    region = given or declared.region
    if not isinstance(region, Region):
        raise InputError(
            "moving sources need positions; give as `region` the box in which they are at time 0"
        )
    # A rotor leaves the corners of its region empty, so the middles of the sides are judged.
    centre, half = (region.low + region.high) / 2, np.diag(region.high - region.low) / 2
    speed = motion.top_speeds(centre + np.vstack([half, -half])).max()
    if speed >= speed_of_sound:
        rpm = np.abs(motion.rpm(motion.times)).max()
        radius = FASTEST * speed_of_sound / (2 * np.pi * rpm / 60)
        raise InputError(
            f"at {rpm:.5g} rpm the edge of the region moves at {speed:.4g} m/s, which is the speed "
            f"of sound or faster; check the rate and `hub`, or keep the region within "
            f"{radius:.3g} m of the axis"
        )
    return region


def as_trajectory(table: Trajectory | ArrayLike | None) -> Trajectory:
    if isinstance(table, Trajectory):
        return table
    rows = np.asarray(table, object)
    if rows.ndim != 2 or rows.shape[1] != 4:
        raise InputError("`trajectory` is rows of time, x, y, z; `read_trajectory` reads a file")
    return Trajectory(rows[:, 0], rows[:, 1:])


def _kind(options: Options) -> str | None:
    given = [name for name in KINDS if getattr(options, name) is not None]
    if len(given) > 1:
        raise InputError(f"give `{given[0]}` or `{given[1]}`, not both")
    turns = given in (["rpm"], ["tacho"])
    if turns and options.hub is None:
        raise InputError(f"`{given[0]}` needs `hub`, a point on the axis of rotation")
    if not turns and (options.hub is not None or options.axis is not None):
        raise InputError("`hub` and `axis` are those of a rotation; give `rpm` or `tacho` too")
    for name in ("solver", "multipoles", "background"):
        if given and getattr(options, name, None):
            raise InputError(f"`{name}` is for still sources; leave out that or `{given[0]}`")
    return given[0] if given else None


def _vector(value: ArrayLike | None, name: str) -> np.ndarray:
    try:
        vector = np.asarray(value, float)
    except (TypeError, ValueError):
        vector = np.empty(0)
    if vector.shape != (3,) or not np.isfinite(vector).all():
        raise InputError(f"`{name}` needs three numbers: x, y and z")
    return vector


def _carried(times: np.ndarray, shifts: np.ndarray) -> Motion:
    return Motion(times, shifts, np.zeros(len(times)), np.zeros(3), np.eye(3)[2])


def _late_origin(start: float) -> tuple[Limitation, ...]:
    text = f"the motion is followed from {start:g} s on, so the region and positions are as then"
    return (Limitation(text),) if start else ()


def _along(table: Trajectory, start: float, duration: float, steering: Steering) -> Declared:
    """`start` and `duration` are those of the part analysed, by the table's clock."""
    slack = (UNCOVERED_BY_TRACK if table.heard else UNCOVERED) * duration
    times, positions = table.times, table.positions

    def covers(first: float) -> bool:
        return bool(times[0] <= first + slack and times[-1] >= first + duration - slack)

    if table.heard and not covers(start) and covers(0) and times[-1] <= duration:
        table = replace(table, times=times + start)  # only this part was tracked
    elif not covers(start):
        raise InputError(
            f"the trajectory covers {times[0]:g} s to {times[-1]:g} s, but the recording runs from "
            f"{start:g} s to {start + duration:g} s; give a longer one, or choose that part with "
            "`time`"
        )
    if table.heard:
        times, positions = _track_as_made(table, steering)
    else:
        positions = np.column_stack([smoothed(times, column) for column in positions.T])
    course = continued_spline(times, positions)
    origin = 0.0 if table.times[0] <= slack else start
    # Rows far from the recording are dropped, since their speed is no concern.
    rows = slice(max(times.searchsorted(start - duration) - 2, 0), None)
    knots = times[rows][: times[rows].searchsorted(start + duration) + 3]
    if len(knots) < KNOTS:
        knots = np.union1d(knots, np.linspace(knots[0], knots[-1], KNOTS).round(9)[1:-1])
        knots = knots[np.diff(knots, prepend=-np.inf) > 1e-6 * duration]
    motion = _carried(knots - start, course(knots) - course(origin))
    if not table.heard:
        return Declared("trajectory", motion, None, _late_origin(origin))
    half = VEHICLE * distances(positions, steering.layout.centre[None]).min()
    region = Region.between(course(origin) - half, course(origin) + half)
    return Declared("track", motion, region, _late_origin(origin))


def _track_as_made(track: Trajectory, steering: Steering) -> tuple[np.ndarray, np.ndarray]:
    """When its sound was made, and a smooth course through where."""
    if np.allclose(np.linalg.norm(track.positions, axis=1), 1, atol=1e-3):
        raise InputError(
            "the track holds directions, and a trajectory needs positions; track again with the "
            "plane in which the source moves as `region`"
        )
    times = track.times - steering.direct_delays(track.positions).mean(axis=1)
    degree = min(2 + int(np.ptp(times) / TRACK_PIECE), MOST_DEGREES, max(len(times) // 2, 1))
    # An array places a source the worse, the further off it is.
    weights = 1 / steering.ranges(track.positions)
    knots = np.linspace(times.min(), times.max(), max(KNOTS, 4 * degree))
    courses = [
        np.polynomial.Legendre.fit(times, axis, degree, w=weights) for axis in track.positions.T
    ]
    return knots, np.column_stack([course(knots) for course in courses])


def _around_hub(motion: Motion, steering: Steering) -> Region:
    """The plane of the rotor, or a box if that is oblique."""
    layout, hub = steering.layout, motion.hub
    half = max(ROTOR * np.linalg.norm(hub - layout.centre), layout.aperture / 2)
    across = np.sqrt((1 - motion.axis**2).clip(0)) * (np.abs(motion.axis) < UPRIGHT)
    speed = motion.top_speeds(mesh(list(hub[:, None] + np.outer(half * across, [-1, 1])))).max()
    half *= min(1, np.sqrt(2) * FASTEST**2 * steering.speed_of_sound / speed)
    return Region.between(hub - half * across, hub + half * across)
