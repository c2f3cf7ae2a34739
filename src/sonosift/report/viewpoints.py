"""Which views suit an array and its region."""

from itertools import combinations

import numpy as np

from sonosift.acoustics.layout import Layout
from sonosift.acoustics.region import Directions, Region
from sonosift.report.photo import Photo
from sonosift.report.views import Camera, Dome, Flat, View

MARGIN = 0.04  # of the longest side, around the region
NARROWEST = 0.4  # of the longest side: a thinner picture has no room for labels
MIC_REACH = 1.0  # of the region's longest side: microphones further off are left out of view
CLOSEST = 0.3  # of a box: so much of it is shown even around a single source
FACING = 0.9  # cosine of an axis with a planar array's normal, from which it looks along it
CAMERA_MICS, CAMERA_CONE = 16, 55.0  # a plane of so many looks ahead, if sound comes from there
DOME_RADII = (30, 45, 60, 90, 100, 120, 150, 180)  # degrees
X, Y, Z = np.eye(3)


def choose_views(
    region: Region | Directions, layout: Layout, marks: np.ndarray, photo: Photo | None = None
) -> list[View]:
    """The best view first. `marks` `(n, axes)` must be in sight; the loudest comes first."""
    through = marks[0] if len(marks) else (region.low + region.high) / 2
    if isinstance(region, Directions):
        views = _of_directions(region, layout, marks, through)
    else:
        views = _of_positions(region, layout, marks, through)
    return [_camera(region, layout, through, photo), *views] if photo else views


def _of_positions(
    region: Region, layout: Layout, marks: np.ndarray, through: np.ndarray
) -> list[View]:
    low, high = region.low, region.high
    is_box = region.free.all()
    if is_box and len(marks):  # a box that nobody chose is mostly empty
        middle, spread = (marks.min(axis=0) + marks.max(axis=0)) / 2, np.ptp(marks, axis=0).max()
        half = max(0.8 * spread, CLOSEST * region.size / 2)
        low, high = np.maximum(low, middle - half), np.minimum(high, middle + half)
    ranked = np.lexsort((region.low - region.high, ~region.free))
    pairs = list(map(list, combinations(sorted(ranked[: 2 + is_box].tolist()), 2)))
    ahead = _faced_axis(region, layout)
    pairs.sort(key=lambda axes: ahead is None or ahead in axes)
    near = layout.mics[region.contains(layout.mics, MIC_REACH * region.size)]
    views: list[View] = []
    for axes in pairs:
        hidden = 3 - sum(axes)
        side = -1 if hidden == 1 else 1  # from there, the first axis runs to the right
        faces = hidden == ahead
        mics = near[:0, axes] if faces else near[:, axes]
        frame = _framed(np.vstack([low[axes], high[axes], mics]))
        if faces and side * (layout.centre[hidden] - through[hidden]) < 0:
            frame[:, 0] = frame[::-1, 0].copy()
        title = f"From {'+' if side > 0 else '−'}{'xyz'[hidden]}"
        views.append(Flat("From the array" if faces else title, region, frame, axes, through, mics))
    return views


def _faced_axis(region: Region, layout: Layout) -> int | None:
    """The axis along which a planar array looks at the region, as a camera does."""
    if layout.dimensions != 2 or np.abs(layout.front).max() < FACING:
        return None
    axis = int(np.abs(layout.front).argmax())
    gap = max(region.low[axis] - layout.centre[axis], layout.centre[axis] - region.high[axis])
    stands_in = (region.low < layout.centre)[np.arange(3) != axis].all() and axis == 2
    is_on_a_table = stands_in and len(layout.mics) < CAMERA_MICS
    return axis if gap > 0 and not is_on_a_table else None


def _framed(points: np.ndarray) -> np.ndarray:
    low, high = points.min(axis=0), points.max(axis=0)
    size = (high - low).max() or 1.0
    margin = np.maximum(MARGIN * size, (NARROWEST * size - (high - low)) / 2)
    return np.array([low - margin, high + margin])


def _of_directions(
    region: Directions, layout: Layout, marks: np.ndarray, through: np.ndarray
) -> list[View]:
    rays, span = region.positions(marks), region.high - region.low
    panorama = _panorama(region, marks, through)
    if span[0] < 180:
        return [panorama]
    plan = _dome("From above", region, np.array([X, Y, Z]), rays, 90)
    if layout.dimensions == 3:
        return [panorama, plan]
    if layout.dimensions == 2 and span[1]:
        ahead = layout.front * (-1 if len(rays) and np.median(rays @ layout.front) < 0 else 1)
        away = np.degrees(np.arccos((rays @ ahead).clip(-1, 1)))
        is_aimed = len(layout.mics) >= CAMERA_MICS and (
            not len(away) or np.median(away) < CAMERA_CONE
        )
        if is_aimed or abs(ahead[2]) < FACING:
            basis = _basis(ahead, Y if abs(ahead[2]) > FACING else Z)
            return [_dome("From the array", region, basis, rays, 0 if len(rays) else 90), panorama]
    return [plan, panorama]


def _panorama(region: Directions, marks: np.ndarray, through: np.ndarray) -> Flat:
    """Azimuth rises to the left, as for someone who turns round at the array."""
    frame = _framed(np.array([region.low, region.high]))
    if region.high[0] - region.low[0] >= 330:
        seams = np.array([180.0, 270, 90, 0])
        gaps = np.abs((marks[:, :1] - seams + 180) % 360 - 180).min(axis=0, initial=15)
        frame[:, 0] = seams[gaps.argmax()] - np.array([360, 0])
    frame[:, 0] = frame[::-1, 0].copy()
    frame[:, 1] = frame[:, 1].clip(-90, 90)
    return Flat("Panorama", region, frame, [0, 1], through, np.empty((0, 2)))


def _dome(
    title: str, region: Directions, basis: np.ndarray, rays: np.ndarray, least: float
) -> Dome:
    widest = np.degrees(np.arccos((rays @ basis[2]).min(initial=1).clip(-1, 1)))
    wanted = max(least, min(1.25 * widest, 90), widest - 1e-6)
    radius = next(radius for radius in DOME_RADII if radius >= wanted)
    frame = 1.22 * radius * np.array([[-1.0, -1], [1, 1]])
    return Dome(title, region, frame, [0, 1], region.coordinates(basis[2]), basis, radius)


def _camera(
    region: Region | Directions, layout: Layout, through: np.ndarray, photo: Photo
) -> Camera:
    """A planar array's camera looks along its normal, and any other at the region's middle."""
    is_far, middle = isinstance(region, Directions), (region.low + region.high) / 2
    origin = np.zeros(3) if is_far else layout.centre
    towards, up = region.positions(middle) - origin, Y
    if is_far and region.high[0] - region.low[0] >= 360:  # it has no middle but a pole
        towards = Z * middle[1] * (layout.dimensions == 2)
    if not np.linalg.norm(towards) > 1e-6 * region.size:
        towards, up = (layout.front, Y) if layout.dimensions < 3 else (X, Z)
    ahead = towards / np.linalg.norm(towards)
    half = np.radians(photo.field_of_view / 2)
    if layout.dimensions == 2 and abs(ahead @ layout.front) > np.cos(half):
        ahead = layout.front * np.sign(ahead @ layout.front)
    rows, columns = photo.pixels.shape[:2]
    corner = np.tan(half) * np.array([1, rows / columns])
    depth = (np.abs(ahead) + ~region.free * (np.abs(ahead) > 0.1)).argmax() if not is_far else 2
    axes = [axis for axis in range(3) if axis != depth]
    basis = _basis(ahead, Z if abs(ahead @ up) > FACING else up)
    frame = np.array([-corner, corner])
    return Camera("Photo", region, frame, axes, through, basis, origin, photo.pixels)


def _basis(ahead: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Right, up and ahead, for someone who looks `ahead`."""
    right = np.cross(ahead, up)
    right /= np.linalg.norm(right)
    return np.array([right, np.cross(right, ahead), ahead])
