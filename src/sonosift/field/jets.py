"""An open jet: on which side of its shear layer the flow is, and where to search in it."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from sonosift.acoustics.region import Directions, Region, mesh
from sonosift.acoustics.shear_layer import ShearLayer
from sonosift.acoustics.steering import PathSteering, Steering
from sonosift.errors import InputError


def behind_layer(steering: Steering, plane: ArrayLike, has_flow: bool) -> Steering:
    """`steering`, with its flow only on that side of `plane` where the microphones are not."""
    medium = steering.propagation
    if not has_flow:
        raise InputError("`shear_layer` needs the flow behind it; give that as `mach`")
    if not isinstance(steering, PathSteering):
        raise InputError("`shear_layer` needs omnidirectional microphones at known positions")
    numbers = tuple(np.ravel(plane))
    layer = ShearLayer(medium.speed_of_sound, medium.mach, medium.room, plane=numbers)
    depths = layer.depths(steering.mics)
    if depths.min() <= 0 <= depths.max():
        raise InputError(
            "the shear layer passes through the array; give `shear_layer` between the microphones "
            "and the sources, or leave it out if the microphones stand in the flow"
        )
    if depths.min() > 0:
        layer = replace(layer, plane=tuple(-np.array(layer.plane)))
    return replace(steering, propagation=layer)


def box_in_flow(layer: ShearLayer, centre: np.ndarray, usual: Region) -> Region:
    """A cube as wide as the `usual` box, which begins at the layer before the array's `centre`."""
    half = (usual.high - usual.low).max() / 2
    middle = centre + (half - layer.depths(centre)) * layer.normal
    return Region.between(middle - half, middle + half)


def check_region(layer: ShearLayer, region: Region | Directions) -> None:
    """Refuse a region on which the layer could have no effect."""
    if isinstance(region, Directions):
        raise InputError("a shear layer needs source positions, not directions; give a region")
    if layer.depths(mesh(list(np.column_stack([region.low, region.high])))).max() <= 0:
        raise InputError(
            f"the shear layer does not lie between the microphones and the region {region}; check "
            "the offset d in `shear_layer`, whose plane is n·x = d"
        )


def jet_warning(mach: tuple[float, float, float] | None) -> list[str]:
    """For a file that states a jet of `mach`, when nothing says where the flow ends."""
    if mach is None:
        return []
    return [
        f"the file states an open jet of Mach {np.linalg.norm(mach):.2g}, but not where its shear "
        "layer is; give that plane as `shear_layer`. Without it, sources seem further downstream "
        "than they are, and the error bars allow for that. If the flow reaches the microphones, "
        "give it as `mach`"
    ]
