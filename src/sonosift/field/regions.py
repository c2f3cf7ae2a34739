"""The region to search where the user gives none."""

import numpy as np

from sonosift.acoustics.layout import FLAT, Layout
from sonosift.acoustics.region import Region
from sonosift.acoustics.room import Room
from sonosift.acoustics.steering import Steering

# A wavefront's curvature shows out to about aperture² / wavelength. An array of fewer wavelengths
# than this tells range only for sources that nearly touch it.
RANGING_APERTURE = 6.8
RANGING_MICS = 16  # so many hear a near source's curvature anyway, and would fit it with ghosts
# A body's shadow shows the range too, to so many microphones and out to so many apertures.
SHADOWED_MICS, SHADOW_RANGE = 9, 8.0
DEPTH = 3.0  # apertures: sources beyond are drawn there from the box's edge
MARGIN = 47.0  # wavelengths beyond a large array's aperture: more would coarsen the grid
CLEARANCE = 0.03  # of the depth: nearer the array, the grid would sit on microphones
UPRIGHT = 0.99  # cosine with an axis, below which an array is oblique and keeps the whole box


def can_tell_range(layout: Layout, wavelength: float) -> bool:
    return layout.aperture >= RANGING_APERTURE * wavelength


def may_tell_range(layout: Layout, shortest: float) -> bool:
    """Whether it does so at the `shortest` wavelength, or for a source right before it."""
    return can_tell_range(layout, shortest) or len(layout.mics) >= RANGING_MICS


def box_before(layout: Layout, wavelength: float) -> Region:
    """A box in front of a line or plane, or around a solid array."""
    depth = min(DEPTH * layout.aperture, layout.aperture + MARGIN * wavelength)
    half = (layout.aperture + depth) / 2
    low, high = layout.centre - half, layout.centre + half
    if layout.dimensions < 3:
        axis = np.abs(layout.front).argmax()
        if abs(layout.front[axis]) > UPRIGHT:
            reach = np.sign(layout.front[axis]) * depth * np.array([CLEARANCE, 1])
            low[axis], high[axis] = np.sort(layout.centre[axis] + reach)
    if layout.dimensions == 1:  # it hears two coordinates only
        unheard = np.abs(np.cross(layout.axes[0], layout.front)) > 1 - FLAT
        low[unheard] = high[unheard] = layout.centre[unheard]
    return Region.between(low, high)


def near_box(steering: Steering, wavelength: float, shortest: float) -> Region | None:
    """Where an array that is too small to tell range may tell it after all."""
    layout = steering.layout
    if steering.is_directional and layout.dimensions == 3 and len(layout.mics) >= SHADOWED_MICS:
        reach = SHADOW_RANGE * layout.aperture
        return Region.between(steering.origin - reach, steering.origin + reach)
    return box_before(layout, wavelength) if may_tell_range(layout, shortest) else None


def box_around(layout: Layout, wavelength: float, room: Room | None) -> Region:
    """A box on all sides of the array, which ends at those walls that face along an axis."""
    reach = layout.aperture + MARGIN * wavelength
    low, high = layout.centre - reach, layout.centre + reach
    for *normal, offset, _ in room.planes if room else ():
        for axis in np.flatnonzero(np.abs(normal) == 1):
            (low if normal[axis] > 0 else high)[axis] = offset * normal[axis]
    return Region.between(low, high)
