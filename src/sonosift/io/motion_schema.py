"""How `scene.h5` holds a region's motion."""

from typing import Any

from sonosift.acoustics.motion import Motion

NAMES = ("times", "shifts", "turns", "hub", "axis")


def motion_record(motion: Motion | None) -> dict[str, Any] | None:
    return None if motion is None else {name: getattr(motion, name) for name in NAMES}


def read_motion(record: dict[str, Any] | None) -> Motion | None:
    return None if record is None else Motion(*(record[name] for name in NAMES))
