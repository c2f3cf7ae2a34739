"""Microphones flush with a rigid sphere.

A source at range `r` gives, at the angle `θ` from it on a sphere of radius `a`,
`p = -Σ (2n + 1) P_n(cos θ) h_n(kr) / (k a² h_n'(ka))`, with `h_n` the outgoing Hankel function.

References
----------
R. O. Duda and W. L. Martens, "Range dependence of the response of a spherical head model",
J. Acoust. Soc. Am. 104, 1998.
"""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from sonosift.acoustics.compact import CompactArray
from sonosift.acoustics.layout import Layout
from sonosift.acoustics.steering import Steering
from sonosift.compiled import kernel
from sonosift.errors import InputError

ON_SURFACE = 0.05  # of the radius, by which a capsule may be off it: positions are rounded
LARGEST_RADIUS = 2.0  # apertures: any nearly flat array lies on a large enough sphere
THICK = 0.05  # of its width: a thinner array is a ring, and is taken to be the equator
NEAREST = 0.85  # radius over range: a source counts as no nearer, where the series grows long
LOWEST = 1e-9  # `ka` that stands for 0 Hz
DETOUR = 1.5  # long waves take so much longer between two capsules than in free air


@dataclass(frozen=True, eq=False)
class RigidSphere(CompactArray):
    """Omnidirectional capsules on a sphere of `radius` metres around `centre` `(3,)`."""

    _: KW_ONLY
    centre: np.ndarray
    radius: float

    @classmethod
    def under(cls, steering: Steering) -> Self:
        """The sphere that the microphones of `steering` lie on, in the same medium."""
        centre, radius, error = fitted_sphere(steering.mics)
        if not lies_on_sphere(steering.mics):
            raise InputError(
                "the microphones do not lie around a sphere: the best one has a radius of "
                f"{radius:.3g} m, and misses one by {error:.2g} m; check the positions, or leave "
                "out `rigid_sphere`"
            )
        return cls(steering.mics, steering.propagation, centre=centre, radius=radius)

    @property
    def origin(self) -> np.ndarray:
        return self.centre

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.mics)

    @property
    def has_nulls(self) -> np.ndarray:
        return np.zeros(len(self.mics), bool)

    def pattern(
        self,
        directions: np.ndarray,
        frequencies: np.ndarray,
        ranges: np.ndarray | None = None,
        dtype: type = np.complex128,
    ) -> np.ndarray:
        nearness = np.zeros(1) if ranges is None else np.minimum(self.radius / ranges, NEAREST)
        modes = self._modes(frequencies, nearness, dtype)
        real = modes.real.dtype
        legendre = _legendre(directions @ self._normals.T, modes.shape[1], real)
        stacked = legendre.reshape(len(modes), -1, modes.shape[1])
        pattern = (stacked @ modes.view(real)).view(dtype)
        return pattern.reshape(len(directions), len(self.mics), -1).T

    def diffuse_coherence(
        self, frequencies: np.ndarray, points: np.ndarray | None = None
    ) -> np.ndarray:
        modes = self._modes(frequencies, np.zeros(1), np.complex128)[0].T
        orders = np.arange(modes.shape[1])
        shares = np.abs(modes) ** 2 / (2 * orders + 1)
        power = shares.sum(axis=1, keepdims=True)
        if points is None:
            legendre = _legendre(self._normals @ self._normals.T, len(orders), frequencies.dtype)
            return np.tensordot((shares / power).astype(frequencies.dtype), legendre, (1, 2))
        reach = np.linalg.norm(points - self.centre, axis=1)
        cosines = (points - self.centre) @ self._normals.T / reach.clip(1e-300)[:, None]
        phases = np.outer(reach, 2 * np.pi * frequencies / self.speed_of_sound)
        radial = 1j**orders * scipy.special.spherical_jn(orders, phases[..., None])
        weights = radial * modes.conj() / power
        return (weights @ _legendre(cosines, len(orders), float).swapaxes(1, 2)).swapaxes(0, 1)

    @cached_property
    def _normals(self) -> np.ndarray:
        offsets = self.mics - self.centre
        return offsets / np.linalg.norm(offsets, axis=1, keepdims=True)

    def _modes(self, frequencies: np.ndarray, nearness: np.ndarray, dtype: type) -> np.ndarray:
        """The factors `(n, orders, bins)` on `P_n`, for sources at `nearness` radii over range."""
        ka = (2 * np.pi * self.radius / self.speed_of_sound * frequencies.astype(float)).clip(
            LOWEST
        )
        # The terms die away soon after `ka`, and from there on as the powers of the nearness.
        digits, top = 3 if dtype == np.complex64 else 6, ka.max(initial=0)
        count = top + digits * (1 + top ** (1 / 3) / 2)
        count = max(count, -digits / np.log10(nearness.max(initial=0) + 1e-9))
        modes: np.ndarray = np.empty((len(nearness), int(count) + 1, len(ka)), dtype)
        _fill_modes(ka, nearness, modes)
        return modes


def fitted_sphere(mics: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The centre `(3,)` and radius of the nearest sphere, and the largest distance from it."""
    offsets = mics - mics.mean(axis=0)
    squares = np.vecdot(offsets, offsets)
    shift = np.linalg.lstsq(2 * offsets, squares - squares.mean(), rcond=THICK)[0]
    radii = np.linalg.norm(offsets - shift, axis=1)
    return mics.mean(axis=0) + shift, float(radii.mean()), float(np.abs(radii - radii.mean()).max())


def lies_on_sphere(mics: np.ndarray) -> bool:
    """Whether `mics` `(n, 3)` could be flush with one."""
    _, radius, error = fitted_sphere(mics)
    return error < ON_SURFACE * radius and radius < LARGEST_RADIUS * Layout(mics).aperture


def _legendre(cosines: np.ndarray, count: int, dtype: np.dtype | type) -> np.ndarray:
    """`P_n(cosines)` `(..., count)`."""
    values = np.empty((cosines.size, count), dtype)
    _fill_legendre(np.ascontiguousarray(cosines, float).ravel(), values)
    return values.reshape(*cosines.shape, count)


@kernel
def _fill_legendre(cosines: np.ndarray, values: np.ndarray) -> None:
    shares = 1 / np.arange(1.0, values.shape[1] + 1)
    for i in range(len(cosines)):
        before, present = 0.0, 1.0
        for n in range(values.shape[1]):
            values[i, n] = present
            after = ((2 * n + 1) * cosines[i] * present - n * before) * shares[n]
            before, present = present, after


@kernel
def _fill_modes(ka: np.ndarray, nearness: np.ndarray, modes: np.ndarray) -> None:
    """By the recurrence of `h_n`, in a form that neither overflows nor divides at each range.

    With `q_n = ka · h_n(ka) / h_{n-1}(ka)`, the term is `(2n + 1) t_n / (q_{n+1} - n)`, where
    `t_n` is `h_n(kr) / h_n(ka)` over the free field.
    """
    count = modes.shape[1]
    steps = np.empty((count, len(ka)), np.complex128)  # 1 / q_{n+1}
    factors = np.empty((count, len(ka)), np.complex128)
    for f in range(len(ka)):
        ratio = complex(1, ka[f])
        for n in range(count):
            steps[n, f], factors[n, f] = 1 / ratio, (2 * n + 1) / (ratio - n)
            ratio = 2 * n + 3 - ka[f] ** 2 * steps[n, f]
    start = np.exp(1j * ka)
    present, lower = np.empty_like(start), np.empty_like(start)
    for source in range(len(nearness)):
        for f in range(len(ka)):
            present[f], lower[f] = start[f], -1j * ka[f] * start[f]
        for n in range(count):
            for f in range(len(ka)):
                modes[source, n, f] = factors[n, f] * present[f]
                after = ((2 * n + 1) * nearness[source] * present[f] - lower[f]) * steps[n, f]
                present[f], lower[f] = after, ka[f] ** 2 * present[f] * steps[n, f]
