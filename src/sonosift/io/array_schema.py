"""How `scene.h5` holds each kind of array."""

from dataclasses import replace
from typing import Any

import numpy as np

from sonosift.acoustics.ambisonics import Ambisonics
from sonosift.acoustics.measured import MeasuredArray, ResponseSet
from sonosift.acoustics.propagation import Propagation
from sonosift.acoustics.room import Room
from sonosift.acoustics.shear_layer import ShearLayer
from sonosift.acoustics.sphere import RigidSphere
from sonosift.acoustics.steering import PathSteering, Steering
from sonosift.acoustics.unplaced import Unplaced
from sonosift.errors import InputError

Record = dict[str, Any]

AMBISONIC_NAMES = ("acn", "weights", "roll_off")
RESPONSE_NAMES = ("directions", "delays", "taps", "rate", "lead", "travel")


def array_record(steering: Steering) -> Record:
    if isinstance(steering, Unplaced):
        return {"kind": "unplaced", "drifts": steering.drifts}
    medium, room = steering.propagation, steering.propagation.room
    kind, own = _own_record(steering)
    if kind is None or type(medium) not in (Propagation, ShearLayer):
        raise InputError(
            "a scene file cannot hold your own kind of array or medium; keep the results that you "
            "need from the scene instead"
        )
    return own | {
        "kind": kind,
        "mics": steering.mics,
        "propagation": {
            "speed_of_sound": medium.speed_of_sound,
            "mach": medium.mach,
            "room": room and {"planes": room.planes, "order": room.order},
            "far_field": medium.far_field,
            "shear_layer": medium.plane if isinstance(medium, ShearLayer) else None,
        },
    }


def read_array_record(record: Record) -> Steering:
    if record["kind"] == "unplaced":
        return replace(Unplaced.of(len(record["drifts"])), drifts=record["drifts"])
    stored = record["propagation"]
    room = stored["room"] and Room(stored["room"]["planes"], stored["room"]["order"])
    medium = Propagation(stored["speed_of_sound"], stored["mach"], room, stored["far_field"])
    if (plane := stored.get("shear_layer")) is not None:  # version 1 has none
        medium = ShearLayer(medium.speed_of_sound, medium.mach, room, medium.far_field, plane=plane)
    return _read_own(record, record["mics"], medium)


def _own_record(steering: Steering) -> tuple[str | None, Record]:
    """Its kind, and what that has beyond positions and a medium. A user's subclass has none."""
    if type(steering) is RigidSphere:
        return "rigid-sphere", {"centre": steering.centre, "radius": steering.radius}
    if type(steering) is Ambisonics:
        return "ambisonics", {name: getattr(steering, name) for name in AMBISONIC_NAMES}
    if type(steering) is MeasuredArray:
        return "measured", {
            "responses": {name: getattr(steering.responses, name) for name in RESPONSE_NAMES},
            "rows": steering.rows,
            "centre": steering.centre,
            "notes": list(steering.notes),
        }
    return "paths" if type(steering) is PathSteering else None, {}


def _read_own(record: Record, mics: np.ndarray, medium: Propagation) -> Steering:
    match record["kind"]:
        case "paths":
            return PathSteering(mics, medium)
        case "rigid-sphere":
            return RigidSphere(mics, medium, centre=record["centre"], radius=record["radius"])
        case "ambisonics":
            return Ambisonics(mics, medium, **{name: record[name] for name in AMBISONIC_NAMES})
        case "measured":
            responses = ResponseSet(**{name: record["responses"][name] for name in RESPONSE_NAMES})
            own = {"rows": record["rows"], "centre": record["centre"]}
            return MeasuredArray(
                mics, medium, responses=responses, notes=tuple(record["notes"]), **own
            )
    raise LookupError(record["kind"])
