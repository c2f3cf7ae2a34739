"""A decomposition's input, checked and completed: what every solver starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from sonosift.acoustics.boards import Board
from sonosift.acoustics.levels import AIR, Medium, medium_named
from sonosift.acoustics.multipoles import term_count
from sonosift.acoustics.positions import has_stated_units
from sonosift.acoustics.propagation import Propagation, speed_of_sound_at
from sonosift.acoustics.region import PAPER_REGION, Directions, Region, mesh, parse_region
from sonosift.acoustics.room import Room
from sonosift.acoustics.shear_layer import ShearLayer
from sonosift.acoustics.steering import PathSteering, Steering
from sonosift.acoustics.unplaced import Unplaced
from sonosift.acoustics.wiring import wired
from sonosift.dsp import speech
from sonosift.dsp.cross_spectra import CrossSpectra
from sonosift.dsp.health import Health, check_channels
from sonosift.dsp.recording import Metadata, Recording
from sonosift.errors import InputError, Limitation
from sonosift.field import jets, regions
from sonosift.field.arrays import array_notes, as_used, band_of, mics_of
from sonosift.field.grid_solver import GridSolver
from sonosift.field.locating_by import unplaced
from sonosift.field.measurement import Band, Measurement, choose_frame, time_scale_of
from sonosift.field.model import Ambient, SoundField
from sonosift.field.motions import Declared, beside_tacho, declared_motion, moving_region
from sonosift.field.options import OPTIONS, Options
from sonosift.field.pairing import background_of, paired
from sonosift.field.source import Source
from sonosift.field.units import check_units
from sonosift.limits import MAX_SOURCES

Data = Recording | CrossSpectra
SomeData = TypeVar("SomeData", bound=Data)

SPEEDS = (1.0, 100_000.0)  # m/s: beyond lies a speed in km/s or mm/s


@dataclass(frozen=True, eq=False)
class Problem:
    """`measurement` is calibrated, and holds only the input's usable `channels`.

    Unless `region_given`, the region is a guess from the array's shape. `near_region` is where an
    array that was taken for too small may tell range after all, if the sound is high enough.
    `input_frequencies` are all those of cross-spectral input.
    `unmodelled_mach` is a flow that the file states, and that the steering leaves out.
    `moving` is how the region moves, if it does.
    """

    measurement: Measurement
    steering: Steering
    channels: np.ndarray
    region: Region | Directions
    region_given: bool
    near_region: Region | None
    options: Options
    solver: GridSolver | None
    calibrated: bool
    input_frequencies: np.ndarray | None
    unmodelled_mach: np.ndarray | None
    settings: dict[str, Any]
    warnings: tuple[str, ...]
    moving: Declared | None = None

    @property
    def medium(self) -> Medium:
        return medium_named(self.options.medium)

    def over(self, region: Region | Directions) -> Self:
        """The same problem in another region."""
        return replace(self, region=region, steering=_facing(self.steering, region))

    def select(self, rows: np.ndarray) -> Self:
        """The same problem on these of its microphones."""
        measurement, steering = self.measurement.select(rows), self.steering.select(rows)
        return replace(
            self, measurement=measurement, steering=steering, channels=self.channels[rows]
        )

    def sound_field(
        self,
        sources: Sequence[Source],
        ambient: Ambient,
        gains: np.ndarray,
        warnings: Sequence[str] = (),
        grid_power: np.ndarray | None = None,
    ) -> SoundField:
        """A solver's result, with the sources loudest first. Any `Limitation` becomes a note."""
        messages = (*self.warnings, *warnings)
        sources = [replace(source, medium=self.medium) for source in sources]
        outside = tuple(replace(source, medium=self.medium) for source in ambient.outside)
        return SoundField(
            sources=tuple(sorted(sources, key=lambda source: -source.level_db)),
            ambient=replace(ambient, outside=outside),
            steering=self.steering,
            measurement=self.measurement,
            channels=self.channels,
            gains=gains,
            region=self.region,
            calibrated=self.calibrated,
            settings=self.settings,
            warnings=tuple(text for text in messages if not isinstance(text, Limitation)),
            notes=tuple(str(text) for text in messages if isinstance(text, Limitation)),
            grid_power=grid_power,
            medium=self.medium,
        )


def pose(data: Data, options: Options) -> Problem:
    """Check the arguments of `decompose`, and fill in what they leave open."""
    if not isinstance(data, Recording | CrossSpectra):
        raise InputError("give a Recording(samples, rate) or CrossSpectra(csm, frequencies)")
    _check_options(options, data)
    options = beside_tacho(options, data)
    solver = None if options.solver is None else GridSolver.of(options.solver)
    given = unplaced(data, options) or mics_of(data, options.mics, options.steering)
    steering, microphones = wired(given, data.channels)
    steering = replace(steering, propagation=_medium(steering.propagation, options, data.metadata))
    calibrated = options.calibration is not None or data.metadata.in_pascals

    data, inputs = during(data, options.time), data.channels
    moving = declared_motion(data, options, steering)
    data, health = checked_channels(data, microphones, options, steering)
    channels = np.asarray(health.usable)
    if len(channels) < data.channels:
        data = data.select(channels)
    steering = as_used(steering, microphones.searchsorted(channels), channels, data, options)
    options = replace(options, steering=None, band=band_of(steering, data, options.band))
    top = _top_frequency(data, options.band)
    time_scale = time_scale_of(data if isinstance(data, Recording) else None, top)
    any_size = options.any_size or has_stated_units(given)
    if not (any_size or isinstance(given, Steering | Board | str)):
        speed, recording = steering.speed_of_sound, data if isinstance(data, Recording) else None
        check_units(steering.mics, "microphones", stretch_of(time_scale, speed), recording, speed)

    if options.shear_layer is not None:
        has_flow = options.mach is not None or any(steering.propagation.mach)
        steering = jets.behind_layer(steering, options.shear_layer, has_flow)
    is_stated = options.mach is not None or options.shear_layer is not None
    jet = None if is_stated else data.metadata.jet_mach
    settings = _settings(replace(options, mics=given, any_size=any_size), steering.propagation, jet)
    if options.solver == "paper" and options.region is None:
        options = replace(options, region=PAPER_REGION)
    region, near_region = _region(steering, options, top, time_scale)
    if moving:
        given_region = None if options.region is None else region
        region, near_region = moving_region(moving, given_region, steering.speed_of_sound), None
    steering = _facing(steering, region)
    _check_steering(steering, options, region)
    measurement = _measurement(data, steering, region, options.band)
    if options.background is not None:
        factors = 1.0 if options.calibration is None else options.calibration
        rig = background_of(options.background, _factors(factors, inputs, microphones), channels)
        measurement = paired(measurement, rig, delay_spread(steering, region), options.band)
    return Problem(
        measurement=measurement,
        steering=steering,
        channels=channels,
        region=region,
        region_given=options.region is not None,
        near_region=near_region,
        options=options,
        solver=solver,
        calibrated=calibrated,
        input_frequencies=data.frequencies if isinstance(data, CrossSpectra) else None,
        unmodelled_mach=None if jet is None else np.array(jet),
        settings=settings,
        moving=moving,
        warnings=(*health.warnings, *jets.jet_warning(jet), *array_notes(steering, options.band)),
    )


def _check_options(options: Options, data: Data) -> None:
    count = options.sources
    if count is not None and count not in range(MAX_SOURCES + 1):
        raise InputError(f"the number of sources must be from 0 to {MAX_SOURCES}, not {count}")
    term_count(options.multipoles)
    if options.background is not None and options.solver is not None:
        raise InputError("the grid methods take no `background`; leave out it or `solver`")
    for name in ("speed_error", "position_error"):
        if not 0 <= (getattr(options, name) or 0) < np.inf:
            raise InputError(f"`{name}` must be 0 or more, not {getattr(options, name)}")
    low, high = options.band or (0, np.inf)
    if not (0 <= low <= high and high > 0):
        raise InputError(f"the band {low:g}:{high:g} Hz must run from a low to a high frequency")
    if isinstance(data, Recording) and low >= data.rate / 2:
        raise InputError(
            f"the band starts at {low:g} Hz, but the recording ends at {data.rate / 2:g} Hz"
        )


def during(data: SomeData, time: tuple[float, float] | None) -> SomeData:
    """The part of `data` in these seconds, whose end may lie beyond it."""
    if time is None:
        return data
    if not isinstance(data, Recording):
        raise InputError("cross-spectra have no time; leave out `time`")
    start, end = time
    if not (0 <= start < data.duration and start < end):
        raise InputError(
            f"it lasts {data.duration:g} s, so has no part from {start:g} s to {end:g} s"
        )
    return data.crop(round(start * data.rate), round(min(end, data.duration) * data.rate))


def checked_channels(
    data: Data, microphones: np.ndarray, options: Options, steering: Steering | None = None
) -> tuple[Data, Health]:
    """`data` calibrated, and the health of those of its channels that are `microphones`."""
    if options.calibration is not None:
        data = data.scaled(_factors(options.calibration, data.channels, microphones))
    others = np.setdiff1d(np.arange(data.channels), microphones).tolist()
    directional = microphones[steering.has_nulls].tolist() if steering else []
    has_positions = not isinstance(steering, Unplaced)
    return data, check_channels(data, [*options.exclude, *others], directional, has_positions)


def _medium(default: Propagation, options: Options, stored: Metadata) -> Propagation:
    """The user's values come first, then the file's."""
    speed, medium = options.speed_of_sound, medium_named(options.medium)
    if options.temperature is not None:
        if speed is not None:
            raise InputError("give `speed_of_sound` or `temperature`, not both")
        if medium != AIR:
            raise InputError(
                f"`temperature` is that of air; in {medium.name} give `speed_of_sound`"
            )
        speed = speed_of_sound_at(options.temperature)
    if speed is None:
        is_own = default.speed_of_sound != AIR.speed_of_sound
        speed = stored.speed_of_sound or (default if is_own else medium).speed_of_sound
    if not SPEEDS[0] <= speed <= SPEEDS[1]:
        raise InputError(f"a speed of sound of {speed:g} is out of range; give metres a second")
    jet = None if options.shear_layer is None else stored.jet_mach
    mach = (jet or stored.mach or default.mach) if options.mach is None else options.mach
    flow: Any = tuple(np.ravel(mach).astype(float).tolist())
    room = options.room or default.room
    return replace(default, speed_of_sound=float(speed), mach=flow, room=room, far_field=False)


def _factors(calibration: ArrayLike, channels: int, microphones: np.ndarray) -> np.ndarray:
    factors = np.ravel(calibration).astype(float)
    if len(factors) == len(microphones):  # a board's other channels need none
        given, factors = factors, np.ones(channels)
        factors[microphones] = given
    if len(factors) not in (1, channels) or not np.isfinite(factors).all():
        raise InputError(
            f"the calibration needs one finite factor for each of the {channels} channels, or one "
            f"for all; it has {len(factors)}"
        )
    return np.broadcast_to(factors, channels)


def _top_frequency(data: Data, band: Band | None) -> float:
    if isinstance(data, CrossSpectra):
        return float(data.frequencies[Measurement.bins_in(data, band)][-1])
    return min(band[1] if band else np.inf, data.rate / 2)


def stretch_of(time_scale: float, speed_of_sound: float) -> float:
    """How many times longer the wavelengths are than those of audio in air."""
    return max(time_scale * speed_of_sound / Propagation().speed_of_sound, 1.0)


def _region(
    steering: Steering, options: Options, top: float, time_scale: float
) -> tuple[Region | Directions, Region | None]:
    """The region to search, and `Problem.near_region`."""
    if isinstance(steering, Unplaced):
        return Directions(), None
    if options.region is not None:
        given = parse_region(options.region) if isinstance(options.region, str) else options.region
        if not isinstance(given, Region | Directions):
            raise InputError("the region must be a Region, Directions or text such as 'x=0:1,y=2'")
        return given, None
    if steering.field_of_view and not steering.propagation.room:
        return steering.field_of_view, None
    # Most sources are weak above the band of speech, whatever the recording could hold.
    layout, shortest = steering.layout, steering.speed_of_sound / top
    usual = steering.speed_of_sound / min(top, speech.HIGHEST_FREQUENCY / time_scale)
    tells_range, room = regions.can_tell_range(layout, usual), steering.propagation.room
    if time_scale != 1:  # and beyond audio rates that says nothing of how far off they are
        usual = shortest
    if isinstance(layer := steering.propagation, ShearLayer):
        return jets.box_in_flow(layer, layout.centre, regions.box_before(layout, usual)), None
    if room or (options.multipoles and not tells_range):  # echoes and directivity need positions
        return regions.box_around(layout, usual, room), None
    if tells_range:
        return regions.box_before(layout, usual), None
    return Directions(), regions.near_box(steering, usual, shortest)


def _facing(steering: Steering, region: Region | Directions) -> Steering:
    far_field = isinstance(region, Directions)
    return replace(steering, propagation=replace(steering.propagation, far_field=far_field))


def _check_steering(steering: Steering, options: Options, region: Region | Directions) -> None:
    if options.multipoles and steering.far_field:
        raise InputError("multipoles need source positions, not directions; give a region")
    if options.multipoles and not isinstance(steering, PathSteering):
        raise InputError("multipoles need omnidirectional microphones; leave out `multipoles`")
    if isinstance(steering.propagation, ShearLayer):
        jets.check_region(steering.propagation, region)
    if room := steering.propagation.room:
        _check_room(room, steering.mics, None if options.region is None else region)


def _check_room(room: Room, mics: np.ndarray, region: Region | Directions | None) -> None:
    if not room.contains(mics).all():
        raise InputError("a microphone is outside the room; check the room's size and corner")
    if region:
        corners = mesh(list(np.column_stack([region.low, region.high])))
        if not room.contains(corners).all():
            raise InputError(
                f"the region {region} reaches outside the room; shrink it, or check the room's "
                "size and corner"
            )


def _measurement(
    data: Data, steering: Steering, region: Region | Directions, band: Band | None
) -> Measurement:
    if isinstance(data, CrossSpectra):
        return Measurement.of_cross_spectra(data, band)
    frame = choose_frame(data, delay_spread(steering, region), band)
    return Measurement.of_recording(data, frame, band)


def delay_spread(steering: Steering, region: Region | Directions) -> float:
    """Seconds between the first and the last arrival of a source in `region`."""
    if isinstance(steering, Unplaced):
        return 0.0
    spread = steering.layout.aperture / steering.speed_of_sound
    if steering.propagation.room:
        middle = (region.low + region.high) / 2
        spread += np.ptp(steering.propagation.paths(middle[None], steering.mics)[1])
    return spread


def _settings(options: Options, medium: Propagation, jet: object) -> dict[str, Any]:
    """The keywords that repeat the run, with the medium as it was used. Arrays become lists."""
    used = replace(
        options,
        mics=None if isinstance(options.mics, Unplaced) else options.mics,
        speed_of_sound=medium.speed_of_sound,
        temperature=None,
        mach=None if jet else medium.mach,  # to give one is to say that it is no jet
        exclude=sorted(set(map(int, options.exclude))),
    )
    settings = {name: getattr(used, name) for name in OPTIONS}
    return {
        name: value
        if value is None or is_dataclass(value) or isinstance(value, Data)
        else np.asarray(value).tolist()
        for name, value in settings.items()
    }
