"""SOFA files (AES69): impulse responses, and their geometry as the array sees it.

The listener carries the receivers, and the source its emitters. Each of the two has a position in
the room, and axes of its own: x along its `View`, and z towards its `Up`.
"""

import numpy as np

from sonosift.acoustics.geometry import as_positions, unit_vectors
from sonosift.acoustics.positions import with_stated_units
from sonosift.errors import InputError
from sonosift.io.containers import Container
from sonosift.io.reading import check_size

STILL = 1e-6  # metres within which positions are the same


def is_sofa(container: Container) -> bool:
    return container.path.suffix.lower() == ".sofa" or bool(
        container.find("Data.IR", "SOFAConventions")
    )


def sofa_responses(container: Container) -> np.ndarray:
    """The responses `(places, mics, samples)`: each emitter of each measurement is a place."""
    measurements, mics, emitters, samples = _shape(container)
    responses = np.asarray(container.value("Data.IR"))
    if responses.ndim == 4 and not _has_emitters_first(container):
        responses = responses.swapaxes(2, 3)
    responses = responses.reshape(measurements, mics, emitters, samples)
    delays = container.value("Data.Delay")
    if delays is not None and np.ptp(delays) > 0:
        responses = _delayed(responses, np.atleast_3d(delays - delays.min()))
    return responses.swapaxes(1, 2).reshape(measurements * emitters, mics, -1)


def sofa_places(container: Container) -> np.ndarray | None:
    """Each place `(places, 3)` in metres along the listener's axes, unless all are the same."""
    measurements, _, emitters, _ = _shape(container)
    source, listener = _pose(container, "Source"), _pose(container, "Listener")
    offsets = _points(container, "EmitterPosition")
    if offsets is None or offsets.shape[1] != emitters:
        offsets = np.zeros((1, 1, 3))
    if not (source and listener):
        return None
    if not {*map(len, (*source, *listener, offsets))} <= {1, measurements}:
        return None
    in_room = source[0] + offsets @ source[1]
    places = (in_room - listener[0]) @ listener[1].swapaxes(1, 2)
    places = np.broadcast_to(places, (measurements, emitters, 3)).reshape(-1, 3)
    return with_stated_units(places.copy()) if _differ(places) else None


def sofa_mics(container: Container) -> np.ndarray | None:
    """The receivers `(mics, 3)` in metres along the listener's axes, if each has one place."""
    points = _points(container, "ReceiverPosition")
    if points is None or points.shape[1] != _shape(container)[1] or _differ(points):
        return None
    return with_stated_units(points[0]) if _differ(points[0]) else None


def sofa_positions(container: Container, name: str | None, of_mics: bool) -> np.ndarray:
    """The variable `name` as x, y and z in metres; without one, the microphones or the places."""
    if name:
        points = _points(container, name)
        positions = None if points is None else points[0]
    else:
        positions = sofa_mics(container) if of_mics else sofa_places(container)
    if positions is None:
        what = name or ("each receiver" if of_mics else "each place")
        raise InputError(f"it gives no position for {what}; give them in a table")
    return with_stated_units(as_positions(positions))


def sofa_warnings(container: Container) -> tuple[str, ...]:
    listener, mics = (_points(container, f"{name}Position") for name in ("Listener", "Receiver"))
    if (listener is not None and _differ(listener[0])) or (mics is not None and _differ(mics)):
        return (
            "the microphones move between the measurements, and in a room a model holds for one "
            "place of the array; the positions are relative to the listener",
        )
    return ()


def _shape(container: Container) -> tuple[int, int, int, int]:
    """The numbers of measurements, receivers, emitters and samples."""
    variable = container.find("Data.IR")
    if variable is None:
        held = "transfer functions" if container.find("Data.Real") else "no Data.IR"
        raise InputError(
            f"it holds {held}, and this needs impulse responses; save them as the data type FIR"
        )
    if len(variable.shape) not in (3, 4) or variable.dtype.kind not in "fiu" or 0 in variable.shape:
        raise InputError(f"its Data.IR is {variable.shape}, not (measurements, receivers, samples)")
    if len(variable.shape) == 4 and "harmonics" in container.text("EmitterPosition@Type"):
        raise InputError("its emitters are spherical harmonics; save responses of single places")
    measurements, mics, samples, emitters = (*variable.shape, 1)[:4]
    if len(variable.shape) == 4 and _has_emitters_first(container):
        samples, emitters = emitters, samples
    return measurements, mics, emitters, samples


def _has_emitters_first(container: Container) -> bool:
    """The older data type FIRE has the emitters before the samples, and FIR-E after them."""
    return container.text("DataType") == "fire"


def _delayed(responses: np.ndarray, delays: np.ndarray) -> np.ndarray:
    fits = delays.ndim == 3 and all(
        n in (1, size) for n, size in zip(delays.shape, responses.shape, strict=False)
    )
    if not (fits and delays.max() <= 100 * responses.shape[-1]):
        raise InputError("its Data.Delay is not a plausible number of samples for each response")
    size = responses.shape[-1] + int(delays.max()) + 32
    check_size("its responses with their delays", (*responses.shape[:-1], size), 8)
    phases = np.exp(-2j * np.pi * delays[..., None] * np.fft.rfftfreq(size))
    return np.fft.irfft(np.fft.rfft(responses, size) * phases, size)


def _pose(container: Container, name: str) -> tuple[np.ndarray, np.ndarray] | None:
    """The positions `(n, 1, 3)` of the listener or the source, and its axes as rows `(n, 3, 3)`."""
    defaults = {"Position": [0.0, 0, 0], "View": [1.0, 0, 0], "Up": [0.0, 0, 1]}
    found = [
        _points(container, name + part) if container.find(name + part) else np.array([[default]])
        for part, default in defaults.items()
    ]
    rows = [points[0] for points in found if points is not None]
    if len(rows) < len(found) or len({*map(len, rows)} - {1}) > 1:
        return None
    position, view, up = rows
    left = np.cross(up, view)
    axes = np.stack(np.broadcast_arrays(view, left, np.cross(view, left)), axis=1)
    lengths = np.linalg.norm(axes, axis=2, keepdims=True)
    # Files leave a view zero, or along the up vector, where it means nothing.
    is_set = (lengths > STILL**2).all(axis=1, keepdims=True)
    return position[:, None], np.where(is_set, axes / np.where(is_set, lengths, 1), np.eye(3))


def _points(container: Container, name: str) -> np.ndarray | None:
    """A variable stored `(n, 3)` or `(n, 3, measurements)`, as `(measurements or 1, n, 3)`."""
    stored = container.value(name)
    if stored is None or stored.dtype.kind not in "fiu" or not stored.size:
        return None
    points = np.atleast_3d(stored).astype(float)
    if points.ndim != 3 or points.shape[1] != 3 or not np.isfinite(points).all():
        return None
    points = np.moveaxis(points, 2, 0)
    system = container.text(f"{name}@Type", f"{name.removesuffix('Up')}View@Type")
    if system.startswith("spherical"):
        return unit_vectors(points[..., 0], points[..., 1]) * points[..., 2:]
    return points


def _differ(points: np.ndarray) -> bool:
    return bool(np.ptp(points, axis=0).max() > STILL)
