"""Sound that leaves a flow through a flat, thin shear layer, as in an open jet.

A ray keeps its slowness `s` along the layer, in units of `1/c`. Across the layer that leaves
`q₁ = sqrt(D² - s²)` in the flow, with `D = 1 - M·s`, and `q₂ = sqrt(1 - s²)` in still air. A ray
that goes `Δ` along the layer, `h₁` through the flow and `h₂` through still air takes the time

    c τ = max over s of (s·Δ + h₁ q₁ + h₂ q₂).

The monopole's plane waves cross with the factor `2 q₁ / (q₁ + q₂ D²)`, which keeps pressure and
displacement continuous. Their sum by stationary phase has the amplitude
`2 / ((q₁ + q₂ D²) sqrt(det H))`, where `H` is the Hessian of `c τ` by `s`. That is Amiet's
correction, for any direction.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sonosift.acoustics.propagation import Propagation, nearest_distance
from sonosift.compiled import kernel
from sonosift.errors import InputError

PARALLEL = 0.02  # the sine of an angle that is taken for the rounding of a typed vector
NEWTON_STEPS = 200  # a ray takes about four; one that grazes the layer halves many of them
CONVERGED = 1e-10  # by which the slowness may differ between the two sides
ROUNDING, FAR = 1e-14, 1e300


@dataclass(frozen=True)
class ShearLayer(Propagation):
    """A uniform flow beyond a plane, and still air before it.

    The layer is taken as thin against the wavelength, and what it reflects is left out.

    Parameters
    ----------
    speed_of_sound, mach, room, far_field
        As for `Propagation`. The flow runs along the plane, and so do any walls, which stand
        upright on it. Plane waves are those of the still air.
    plane : (nx, ny, nz, d)
        The flow is where `n·x > d`.

    References
    ----------
    R. K. Amiet, "Refraction of sound by a shear layer", J. Sound Vib. 58, 1978.
    """

    plane: tuple[float, float, float, float] = field(kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        plane = np.ravel(self.plane).astype(float)
        if plane.shape != (4,) or not np.isfinite(plane).all() or not plane[:3].any():
            raise InputError(
                "`shear_layer` is four numbers, the normal nx, ny, nz and the offset d of the "
                "plane n·x = d, such as 0,0,1,0.6"
            )
        plane /= np.linalg.norm(plane[:3])
        object.__setattr__(self, "plane", tuple(plane.tolist()))
        largest = PARALLEL * np.linalg.norm(self.mach)
        if abs(plane[:3] @ self.mach) > largest:
            raise InputError(
                "the flow crosses the shear layer, and must run along it; check `mach`, and that "
                "`shear_layer` begins with the plane's normal"
            )
        walls = np.reshape(self.room.planes if self.room else (), (-1, 5))[:, :3]
        if np.any((np.abs(walls @ plane[:3]) > PARALLEL) | (np.abs(walls @ self.mach) > largest)):
            raise InputError(
                "with a shear layer, walls must run along the flow and stand upright on the "
                "layer, as side plates and a floor do; leave the others out"
            )

    @property
    def normal(self) -> np.ndarray:
        """The unit vector `(3,)` into the flow."""
        return np.array(self.plane[:3])

    @property
    def is_uniform(self) -> bool:
        """False: the two sides of an array differ."""
        return False

    def depths(self, points: np.ndarray) -> np.ndarray:
        """How far points lie inside the flow.

        Parameters
        ----------
        points : ndarray, (..., 3)
            Metres.

        Returns
        -------
        ndarray, (...)
            Metres; negative in still air.
        """
        return points @ self.normal - self.plane[3]

    def paths(
        self, positions: np.ndarray, mics: np.ndarray, centre: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """See `Propagation.paths`. Both ends may lie on either side of the layer.

        Parameters
        ----------
        positions : ndarray, (n, 3)
        mics : ndarray, (mics, 3)
        centre : ndarray, (3,), optional

        Returns
        -------
        amplitudes, delays : ndarray, (n, paths, mics)
        """
        speed, along = self.speed_of_sound, self._along
        if self.far_field:
            return Propagation(speed, far_field=True).paths(positions, mics, centre)
        images, gains = self.images(positions)
        ends = (
            np.column_stack([points @ along.T, self.depths(points)])
            for points in (images.reshape(-1, 3), mics)
        )
        amplitudes, lengths = np.empty((2, len(positions) * len(gains), len(mics)))
        _trace(*ends, float(along[0] @ self.mach), nearest_distance(mics), amplitudes, lengths)
        shape = len(positions), len(gains), len(mics)
        return gains[:, None] * amplitudes.reshape(shape), lengths.reshape(shape) / speed

    @cached_property
    def _along(self) -> np.ndarray:
        """Unit vectors `(2, 3)` in the layer: downstream, and across the flow."""
        return np.linalg.qr(np.column_stack([self.normal, self.mach]), "complete")[0].T[1:]


@kernel
def _trace(
    sources: np.ndarray,
    mics: np.ndarray,
    mach: float,
    nearest: float,
    amplitudes: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """Fill in amplitudes and `c τ`, for points given as downstream, across and depth."""
    for k in range(len(sources)):
        for m in range(len(mics)):
            x, y = mics[m, 0] - sources[k, 0], mics[m, 1] - sources[k, 1]
            start, end = sources[k, 2], mics[m, 2]
            if (start > 0) != (end > 0):
                inside, outside = max(start, end, nearest), max(-start, -end, nearest)
                length, amplitude, doppler = _refracted(x, y, inside, outside, mach)
                # On the way into the flow, the plane waves cross with `2 q₂ D² / (q₁ + q₂ D²)`.
                amplitudes[k, m] = amplitude if start > 0 else amplitude * doppler**2
                lengths[k, m] = length
            else:
                flow = mach if start > 0 else 0.0
                squeeze = 1 - flow**2
                reach = max(np.sqrt(x**2 + squeeze * (y**2 + (end - start) ** 2)), nearest)
                amplitudes[k, m], lengths[k, m] = 1 / reach, (reach - flow * x) / squeeze


@kernel
def _refracted(
    x: float, y: float, inside: float, outside: float, mach: float
) -> tuple[float, float, float]:
    """`c τ`, the amplitude and `D` of one ray.

    Newton's method finds the part `u, v` of `x, y` that it goes in the flow: by Fermat's principle
    the time is least there, and it is convex.
    """
    squeeze, share = 1 - mach**2, inside / (inside + outside)
    u, v, du, dv, least = share * x + mach * inside * (1 - share), share * y, 0.0, 0.0, FAR
    for _ in range(NEWTON_STEPS):
        first = np.sqrt(u**2 + squeeze * (v**2 + inside**2))
        second = np.sqrt((x - u) ** 2 + (y - v) ** 2 + outside**2)
        length = (first - mach * u) / squeeze + second
        sx, sy = (x - u) / second, (y - v) / second
        if length > least * (1 + ROUNDING):  # the step went too far
            du, dv = du / 2, dv / 2
            u, v = u - du, v - dv
            continue
        least, gu, gv = length, (u / first - mach) / squeeze - sx, v / first - sy
        huu = (v**2 + inside**2) / first**3 + (1 - sx**2) / second
        hvv = (u**2 + squeeze * inside**2) / first**3 + (1 - sy**2) / second
        huv = -u * v / first**3 - sx * sy / second
        determinant = huu * hvv - huv**2
        du, dv = (huv * gv - hvv * gu) / determinant, (huv * gu - huu * gv) / determinant
        if gu**2 + gv**2 < CONVERGED**2:
            break
        u, v = u + du, v + dv
    # Each leg's Hessian by its end is the inverse of its part of `H`.
    q1, q2, doppler = inside / first, outside / second, 1 - mach * sx
    spreading = np.sqrt(determinant) * first * second / (q1 * q2)
    return length, 2 / ((q1 + q2 * doppler**2) * spreading), doppler
