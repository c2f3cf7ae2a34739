"""How `scene.h5` holds each kind of array."""

from dataclasses import replace
from typing import Any

from sonosift.acoustics.propagation import Propagation
from sonosift.acoustics.room import Room
from sonosift.acoustics.shear_layer import ShearLayer
from sonosift.acoustics.steering import PathSteering, Steering
from sonosift.acoustics.unplaced import Unplaced
from sonosift.errors import InputError

Record = dict[str, Any]


def array_record(steering: Steering) -> Record:
    if isinstance(steering, Unplaced):
        return {"kind": "unplaced", "drifts": steering.drifts}
    medium, room = steering.propagation, steering.propagation.room
    if type(steering) is not PathSteering or type(medium) not in (Propagation, ShearLayer):
        raise InputError(
            "a scene file cannot hold your own kind of array or medium; keep the results that you "
            "need from the scene instead"
        )
    return {
        "kind": "paths",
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
    return {"paths": PathSteering}[record["kind"]](record["mics"], medium)
