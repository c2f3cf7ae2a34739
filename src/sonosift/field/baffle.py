"""Whether microphones that lie on a sphere stand in free air, or are flush with a rigid one."""

from dataclasses import replace

import numpy as np
import scipy

from sonosift.acoustics.geometry import sphere_directions, spread_out
from sonosift.acoustics.sphere import RigidSphere, lies_on_sphere
from sonosift.acoustics.steering import PathSteering, Steering
from sonosift.dsp.covariance import diagonal
from sonosift.field.measurement import Measurement

# `ka`: below, both hear one pressure; above, the waves would have to be too many.
BAND_EDGES = np.geomspace(0.7, 3.2, 8)
MOST_MICS = 12
WAVES = 120
RANGES = (
    2.5,
    6.0,
    1e3,
)  # radii: a near source is louder on its side too, as a shadow would make it
FAR_BETTER = 2.2  # times less misfit in the median band; an open one of the wrong size gives 1.7
NO_MISFIT = 1e-4  # of the squared cross-spectra: the waves are no closer than that
NOTE = (
    "the microphones lie on a sphere, and a rigid one fits the sound far better "
    "than free air, so it was used; `rigid_sphere` skips this test"
)


def may_be_baffled(steering: Steering) -> bool:
    """Whether these are bare positions all around a sphere. Any ring lies on one, so no ring is."""
    is_bare = type(steering) is PathSteering and not any(steering.propagation.mach)
    return is_bare and steering.layout.dimensions == 3 and lies_on_sphere(steering.mics)


def likelier_sphere(measurement: Measurement, steering: Steering) -> RigidSphere | None:
    """The rigid sphere under `steering`, if `measurement` fits that far better."""
    sphere = RigidSphere.under(steering)
    ka = 2 * np.pi * sphere.radius / steering.speed_of_sound * measurement.frequencies
    bands, rows = np.digitize(ka, BAND_EDGES), spread_out(steering.mics, MOST_MICS)
    telling = np.flatnonzero((bands > 0) & (bands < len(BAND_EDGES)))
    if not len(telling):
        return None
    # Across a band a source's echoes are independent of it, as they are not in one bin.
    csm = measurement.csm[np.ix_(telling, rows, rows)]
    roots = np.sqrt(diagonal(csm).sum(axis=1).astype(float)) + 1e-150
    members = np.unique(bands[telling])[:, None] == bands[telling]
    csm = np.tensordot(members / roots, csm, 1)
    frequencies = members @ (roots * measurement.frequencies[telling]) / (members @ roots)
    directions = sphere_directions(WAVES, np.eye(3)[2])
    places = sphere.centre + sphere.radius * np.multiply.outer(RANGES, directions).reshape(-1, 3)
    free, rigid = (
        _misfits(model.select(rows), places, frequencies, csm) for model in (steering, sphere)
    )
    return sphere if np.median(free / rigid) > FAR_BETTER else None


def _misfits(
    steering: Steering, places: np.ndarray, frequencies: np.ndarray, csm: np.ndarray
) -> np.ndarray:
    """The share `(bins,)` of `csm` that independent sources at `places` and noise cannot make."""
    near = replace(steering, propagation=replace(steering.propagation, far_field=False, room=None))
    first, second = np.triu_indices(len(steering.mics))
    misfits = []
    for vectors, measured in zip(near.vectors(places, frequencies), csm, strict=True):
        vectors = vectors / np.linalg.norm(vectors, axis=0)
        atoms = np.column_stack([vectors[first] * vectors[second].conj(), first == second])
        target = measured[first, second].astype(complex)
        target /= np.linalg.norm(target) or 1
        parts = (np.concatenate([each.real, each.imag]) for each in (atoms, target))
        misfits.append(scipy.optimize.nnls(*parts, maxiter=20 * atoms.shape[1])[1] ** 2)
    return np.array(misfits) + NO_MISFIT
