"""The names and nesting of what `scene.h5` holds, apart from the attributes of any class.

Each record has a function that writes it and one that reads it. A file of an earlier version is
brought up to date first, one version at a time. `docs/formats.md` lists the names with their units.
"""

from functools import partial
from typing import Any

import numpy as np

from sonosift.acoustics.boards import Board
from sonosift.acoustics.levels import AIR, Medium, medium_named
from sonosift.acoustics.motion import Trajectory
from sonosift.acoustics.region import Directions, Region
from sonosift.acoustics.room import Room
from sonosift.acoustics.steering import Steering
from sonosift.dsp.cross_spectra import CrossSpectra
from sonosift.dsp.recording import Metadata, Recording
from sonosift.dsp.welch import snapshots
from sonosift.field.grid_solver import GridSolver
from sonosift.field.measurement import UNKNOWN_SNAPSHOTS, Measurement
from sonosift.field.model import Ambient, SoundField
from sonosift.field.source import Arrivals, Echo, Extent, Source
from sonosift.io.array_schema import array_record, read_array_record
from sonosift.io.motion_schema import motion_record, read_motion

Record = dict[str, Any]

SOLVER_NAMES = (
    "method",
    "frame",
    "hop",
    "frames",
    "start",
    "across_frames",
    "noise_db",
    "equalise",
    "plane_waves",
    "dictionary",
)
# How the standing limits begin that version 1 kept among its warnings.
VERSION_1_NOTES = (
    "the array is too small to tell",
    "a line of microphones cannot tell",
    "a plane of microphones cannot tell",
)


def scene_record(sound: SoundField) -> Record:
    measurement = sound.measurement
    return {
        "sources": [_source_record(source) for source in sound.sources],
        "ambient": {
            "noise": sound.ambient.noise,
            "diffuse": sound.ambient.diffuse,
            "outside": [_source_record(source) for source in sound.ambient.outside],
            "fixed": [_source_record(source) for source in sound.ambient.fixed],
        },
        "array": array_record(sound.steering),
        "channels": sound.channels,
        "gains": sound.gains,
        "region": _region_record(sound.region),
        "frequencies": measurement.frequencies,
        "frame": measurement.frame,
        "snapshots": measurement.snapshots,
        # A recording's can be several times its own size, and are measured again if needed.
        "csm": None if measurement.recording else measurement.csm,
        "calibrated": sound.calibrated,
        "settings": {name: _setting_record(value) for name, value in sound.settings.items()},
        "warnings": list(sound.warnings),
        "notes": list(sound.notes),
        "grid_power": sound.grid_power,
        "medium": sound.medium.name,
        "by_delays": sound.by_delays,
        "motion": motion_record(sound.motion),
    }


def read_scene(record: Record, version: int, recording: Recording | None) -> SoundField:
    if version < 2:
        record = _scene_from_version_1(record, recording)
    ambient, medium = record["ambient"], medium_named(record["medium"])
    read_source = partial(_read_source, medium=medium)
    return SoundField(
        sources=tuple(map(read_source, record["sources"])),
        ambient=Ambient(
            ambient["noise"],
            ambient["diffuse"],
            tuple(map(read_source, ambient["outside"])),
            fixed=tuple(map(read_source, ambient.get("fixed", ()))),
        ),
        steering=read_array_record(record["array"]),
        measurement=Measurement(
            record["frequencies"], record["snapshots"], recording, record["frame"], record["csm"]
        ),
        channels=record["channels"],
        gains=record["gains"],
        region=_read_region(record["region"]),
        calibrated=record["calibrated"],
        settings={name: _read_setting(value) for name, value in record["settings"].items()},
        notes=tuple(record["notes"]),
        warnings=tuple(record["warnings"]),
        grid_power=record["grid_power"],
        motion=read_motion(record.get("motion")),
        by_delays=record.get("by_delays", False),  # version 1 has none
        medium=medium,
    )


def _scene_from_version_1(old: Record, recording: Recording | None) -> Record:
    return old | {
        "array": {"kind": "paths", "mics": old["mics"], "propagation": old["propagation"]},
        "snapshots": snapshots(recording, old["frame"]) if recording else UNKNOWN_SNAPSHOTS,
        "csm": old.get("csm"),
        "medium": AIR.name,
        "settings": _settings_from_version_1(old, recording),
        "warnings": [text for text in old["warnings"] if not text.startswith(VERSION_1_NOTES)],
        "notes": [text for text in old["warnings"] if text.startswith(VERSION_1_NOTES)],
    }


def _settings_from_version_1(old: Record, recording: Recording | None) -> Record:
    """It holds the microphones used alone, no dictionary, and only a file's time and gains."""
    settings, room = old["settings"], old["propagation"]["room"]
    mics = {"kind": "list", "values": old["mics"]}
    if settings["exclude"] or any("left out" in text for text in old["warnings"]):
        mics = {"kind": "board", "name": "the scene's array", "array": mics}
        mics |= {"channels": old["channels"], "inputs": None}
    gains = recording.gains if recording and old["calibrated"] else None
    time = None
    if recording and recording.metadata.paths:
        start = recording.offset / recording.rate
        time = [start, start + recording.duration]
    solver = settings.get("solver")
    if solver:  # with an empty dictionary a repeat is refused, and does not silently differ
        dictionary = np.empty((0, 0, 0)) if solver["dictionary"] else None
        solver = solver | {"kind": "solver", "dictionary": dictionary}
    return settings | {
        "mics": mics,
        "time": time,
        "calibration": None if gains is None else gains.tolist(),
        "room": room and room | {"kind": "room"},
        "solver": solver,
        "any_size": True,  # they were accepted
    }


def _setting_record(value: Any) -> Any:
    """A single value as it is, and any other as a record with its `kind`."""
    match value:
        case list() | tuple() | np.ndarray():
            return {"kind": "list", "values": np.asarray(value)}
        case Region() | Directions():
            return {"kind": "region", "axes": _region_record(value)}
        case Recording() | CrossSpectra():  # the background, which is stored beside the scene
            return None
        case Room():
            return {"kind": "room", "planes": np.array(value.planes), "order": value.order}
        case Trajectory():
            record: Record = {"kind": "trajectory", "times": value.times, "heard": value.heard}
            return record | {"positions": value.positions}
        case GridSolver():
            return {"kind": "solver"} | {name: getattr(value, name) for name in SOLVER_NAMES}
        case Board():
            record = {"kind": "board", "name": value.name, "array": _setting_record(value.array)}
            return record | {"channels": np.array(value.channels), "inputs": value.inputs}
        case Steering():
            return {"kind": "steering", "array": array_record(value)}
    return value


def _read_setting(record: Any) -> Any:
    if not isinstance(record, dict):
        return record
    match record["kind"]:
        case "list":
            return record["values"].tolist()
        case "region":
            return _read_region(record["axes"])
        case "room":
            return Room(record["planes"], record["order"])
        case "trajectory":
            return Trajectory(record["times"], record["positions"], record["heard"])
        case "solver":
            return GridSolver(**{name: record[name] for name in SOLVER_NAMES})
        case "board":
            array, channels = _read_setting(record["array"]), record["channels"].tolist()
            return Board(record["name"], array, channels, record["inputs"])
        case "steering":
            return read_array_record(record["array"])
    raise LookupError(record["kind"])


def _region_record(region: Region | Directions) -> Record:
    return {name: getattr(region, name) for name in region.names}


def _read_region(record: Record) -> Region | Directions:
    return Directions(**record) if "azimuth" in record else Region(**record)


def _source_record(source: Source) -> Record:
    extent, arrivals = source.extent, source.arrivals
    return {
        "place": source.place,
        "far_field": source.far_field,
        "standard_error": source.standard_error,
        "random_error": source.random_error,
        "spectrum": source.spectrum,
        "echoes": [
            {"place": echo.place, "delay": echo.delay, "level_db": echo.level_db}
            for echo in source.echoes
        ],
        "directivity": source.directivity,
        "response": source.response,
        "activity": source.activity,
        "orders": source.orders,
        "arrivals": arrivals and {"delays": arrivals.delays, "amplitudes": arrivals.amplitudes},
        "extent": extent
        and {"sides": extent.sides, "places": extent.places, "shares": extent.shares},
    }


def _read_source(record: Record, medium: Medium) -> Source:
    extent, arrivals = record.get("extent"), record.get("arrivals")  # version 1 has neither
    return Source(
        place=record["place"],
        standard_error=record["standard_error"],
        random_error=record.get("random_error", record["standard_error"]),  # one in version 1
        spectrum=record["spectrum"],
        far_field=record["far_field"],
        echoes=tuple(Echo(e["place"], e["delay"], e["level_db"]) for e in record["echoes"]),
        directivity=record["directivity"],
        response=record["response"],
        activity=record.get("activity"),  # version 1 has none
        orders=record.get("orders"),
        arrivals=Arrivals(arrivals["delays"], arrivals["amplitudes"]) if arrivals else None,
        extent=Extent(extent["sides"], extent["places"], extent["shares"]) if extent else None,
        medium=medium,
    )


def metadata_record(metadata: Metadata) -> Record:
    """All but its paths, which are stored relative to the scene."""
    return {
        "positions": metadata.positions,
        "speed_of_sound": metadata.speed_of_sound,
        "mach": metadata.mach,
        "jet_mach": metadata.jet_mach,
        "in_pascals": metadata.in_pascals,
        "options": metadata.options,
        "warnings": list(metadata.warnings),
    }


def read_metadata(record: Record) -> Metadata:
    return Metadata(
        positions=record["positions"],
        speed_of_sound=record["speed_of_sound"],
        mach=record["mach"],
        jet_mach=record.get("jet_mach"),  # version 1 has none
        in_pascals=record["in_pascals"],
        options=record["options"],
        warnings=tuple(record["warnings"]),
    )
