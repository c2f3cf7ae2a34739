"""Dipoles and quadrupoles.

A term of degree `l` radiates `Y(u) · h_l(kr) · exp(-jkr) / r` in direction `u`, with `h_0 = 1`,
`h_1 = 1 + 1/(jkr)` and `h_2 = 1 + 3/(jkr) + 3/(jkr)²`. The patterns `Y` are real spherical
harmonics with a mean square of 1, so weights of unit norm leave a source's mean level as it is.
"""

import numpy as np

from sonosift.acoustics.propagation import Propagation, nearest_distance, sum_paths
from sonosift.errors import InputError

TERMS = ("monopole", "x", "y", "z", "xy", "yz", "xz", "xx-yy", "zz")
RADIAL = np.repeat([[1, 0, 0], [1, 1, 0], [1, 3, 3]], [1, 3, 5], axis=0)  # of 1, 1/jkr, 1/(jkr)²


def term_count(order: int) -> int:
    """How many of `TERMS` an order has: 0 is a monopole, 1 adds dipoles, 2 quadrupoles."""
    if order not in (0, 1, 2):
        raise InputError(f"multipoles must be 0, 1 (dipoles) or 2 (quadrupoles), not {order}")
    return (order + 1) ** 2


def patterns(directions: np.ndarray) -> np.ndarray:
    """`Y` of each of `TERMS`, `(..., 9)`, for unit vectors `(..., 3)`."""
    x, y, z = np.moveaxis(directions, -1, 0)
    dipoles = [np.sqrt(3) * axis for axis in (x, y, z)]
    lateral = [np.sqrt(15) * pair for pair in (x * y, y * z, x * z, (x * x - y * y) / 2)]
    return np.stack([np.ones_like(x), *dipoles, *lateral, np.sqrt(5) * (1.5 * z * z - 0.5)], -1)


def multipole_paths(
    propagation: Propagation, positions: np.ndarray, mics: np.ndarray, order: int
) -> tuple[np.ndarray, np.ndarray]:
    """Amplitudes `(sources, terms, order + 1, paths, mics)` and delays `(sources, paths, mics)`.

    A term's pressure is `Σ_n Σ_p amplitude[n, p] · (jω)⁻ⁿ · exp(-jω·delay[p])`.
    """
    amplitudes, delays = propagation.paths(positions, mics)
    terms = term_count(order)
    if not order:
        return amplitudes[:, None, None], delays
    turns, shifts = np.eye(3)[None], np.zeros((1, 3))
    if propagation.room:
        turns, shifts, _ = propagation.room.images
    # An image's pattern is mirrored with it, so look at the microphones' images instead.
    rays = (mics - shifts[:, None]) @ turns - positions[:, None, None]
    reach = np.maximum(np.linalg.norm(rays, axis=-1), nearest_distance(mics))
    angular = np.moveaxis(patterns(rays / reach[..., None])[..., :terms], -1, 1)
    near = (propagation.speed_of_sound / reach[:, None]) ** np.arange(order + 1)[:, None, None]
    radial = RADIAL[:terms, : order + 1, None, None] * near[:, None]
    return (amplitudes[:, None] * angular)[:, :, None] * radial, delays


def sum_multipole_paths(
    amplitudes: np.ndarray, delays: np.ndarray, frequencies: np.ndarray
) -> np.ndarray:
    """`(bins, atoms, mics)` from amplitudes `(atoms, order + 1, paths, mics)` and delays.

    The near field is left out at 0 Hz, where it has no limit.
    """
    inverse = 1 / (2j * np.pi * np.where(frequencies > 0, frequencies, np.finfo(float).max / 10))
    pressure = sum_paths(amplitudes[:, 0], delays, frequencies)
    for n in range(1, amplitudes.shape[1]):
        pressure += sum_paths(amplitudes[:, n], delays, frequencies) * inverse[:, None, None] ** n
    return pressure


def multipole_transfer(
    propagation: Propagation,
    positions: np.ndarray,
    mics: np.ndarray,
    frequencies: np.ndarray,
    order: int,
) -> np.ndarray:
    """The pressure `(bins, mics, positions, terms)` that each term makes for a unit signal."""
    amplitudes, delays = multipole_paths(propagation, positions, mics, order)
    terms = [sum_multipole_paths(term, delays, frequencies) for term in amplitudes.swapaxes(0, 1)]
    return np.stack(terms, axis=-1).swapaxes(1, 2)
