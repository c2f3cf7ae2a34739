"""Ambisonic channels: real spherical harmonics of the direction, all at one point.

A channel is known by its ACN, `n² + n + m` for order `n` and degree `m`. AmbiX holds them in that
sequence with SN3D weights, so the first four are `1, y, z, x`. FuMa has `W, X, Y, Z`, then the
degrees `0, 1, -1, 2, -2, ...` of each order; each peaks at 1, but `W` is 3 dB lower.

References
----------
C. Nachbar, F. Zotter, E. Deleflie and A. Sontacchi, "AmbiX - A Suggested Ambisonics Format",
Ambisonics Symposium, 2011.
"""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cache, cached_property
from math import isqrt
from typing import Self

import numpy as np
import scipy

from sonosift.acoustics.boards import Board
from sonosift.acoustics.compact import CompactArray
from sonosift.acoustics.geometry import unit_vectors
from sonosift.acoustics.layout import Layout
from sonosift.acoustics.region import Directions
from sonosift.compiled import kernel
from sonosift.errors import InputError

# FuMa's files of so many channels have these orders: in the horizontal plane, and with height.
MIXED_ORDERS = {3: (1, 0), 5: (2, 0), 6: (2, 1), 7: (3, 0), 8: (3, 1), 11: (3, 2)}


@dataclass(frozen=True, eq=False)
class Ambisonics(CompactArray):
    """Channels that are `weights` `(mics,)` times the SN3D harmonics `acn` `(mics,)`.

    Near sources are encoded as plane waves are, as both formats have it. Each row of a `roll_off`
    `(n, 1 + orders)` is a frequency in hertz, and the gain of each order there.
    """

    _: KW_ONLY
    acn: np.ndarray
    weights: np.ndarray
    roll_off: np.ndarray | None = None

    @classmethod
    def ambix(cls, order: int) -> Self:
        count = (order + 1) ** 2
        return cls(np.zeros((count, 3)), acn=np.arange(count), weights=np.ones(count))

    @classmethod
    def fuma(cls, order: int, height_order: int) -> Self:
        """Beyond `height_order`, only the channels of the horizontal plane."""
        acn = []
        for n in range(order + 1):
            degrees = [1, -1, 0] if n == 1 else sorted(range(n, -n - 1, -1), key=abs)
            acn += [n * n + n + m for m in degrees if n <= height_order or abs(m) == n]
        weights = np.append(np.sqrt(0.5), 1 / _peaks(order)[acn[1:]])
        return cls(np.zeros((len(acn), 3)), acn=np.array(acn), weights=weights)

    @cached_property
    def orders(self) -> np.ndarray:
        """Each channel's `n`."""
        return np.sqrt(self.acn).astype(int)

    @cached_property
    def layout(self) -> Layout:
        # A harmonic changes sign with height if `n + m` is odd, and `n² + n` is always even.
        hears_height = np.any((self.acn + self.orders) % 2)
        return Layout.of_point(self.mics[0], is_flat=not hears_height)

    @property
    def field_of_view(self) -> Directions:
        return Directions()

    @property
    def has_nulls(self) -> np.ndarray:
        return self.acn > 0

    def select(self, rows: np.ndarray) -> Self:
        return replace(self, mics=self.mics[rows], acn=self.acn[rows], weights=self.weights[rows])

    def pattern(
        self,
        directions: np.ndarray,
        frequencies: np.ndarray,
        ranges: np.ndarray | None = None,
        dtype: type = np.complex128,
    ) -> np.ndarray:
        return (self._passed(frequencies)[..., None] * self._gains(directions).T).astype(dtype)

    def diffuse_coherence(
        self, frequencies: np.ndarray, points: np.ndarray | None = None
    ) -> np.ndarray:
        passed = np.broadcast_to(self._passed(frequencies), (len(frequencies), len(self.acn)))
        power = (passed * self.weights) ** 2 / (2 * self.orders + 1)
        mean = power.mean(axis=1, keepdims=True)
        if points is None:
            return ((power / mean)[..., None] * np.eye(len(self.acn))).astype(frequencies.dtype)
        reach = np.linalg.norm(points - self.origin, axis=1)
        gains = self._gains((points - self.origin) / reach.clip(1e-300)[:, None])
        phases = np.outer(2 * np.pi * frequencies / self.speed_of_sound, reach)[..., None]
        orders = np.arange(self.orders.max() + 1)
        radial = 1j**orders * scipy.special.spherical_jn(orders, phases)
        return radial[..., self.orders] * gains * (passed / mean)[:, None]

    def _passed(self, frequencies: np.ndarray) -> np.ndarray:
        """Each channel's gain `(bins or 1, mics)` by the `roll_off`."""
        if self.roll_off is None:
            return np.ones((1, len(self.acn)))
        known, *gains = self.roll_off.T
        return np.transpose([np.interp(frequencies, known, each) for each in gains])[:, self.orders]

    def _gains(self, directions: np.ndarray) -> np.ndarray:
        return harmonics(directions, int(self.orders.max()))[:, self.acn] * self.weights


@dataclass(frozen=True, eq=False)
class AmbisonicFormat(Board):
    """`ambix` or `fuma`, of the order that the recording's channels tell; by default the first."""

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(name, Ambisonics.fuma(1, 1) if name == "fuma" else Ambisonics.ambix(1), range(4))

    def fits(self, count: int) -> bool:
        is_mixed = self.name == "fuma" and count in MIXED_ORDERS
        return is_mixed or (count > 1 and isqrt(count) ** 2 == count)

    def wired(self, count: int) -> tuple[Ambisonics, np.ndarray]:
        if not self.fits(count):
            raise InputError(
                f"the recording has {count} channels, but {self.name} has 4, 9, 16, 25 and so on; "
                "check the format, or choose the ambisonic ones with `channels`"
            )
        order = isqrt(count) - 1
        if self.name == "fuma":
            return Ambisonics.fuma(*MIXED_ORDERS.get(count, (order, order))), np.arange(count)
        return Ambisonics.ambix(order), np.arange(count)


def harmonics(directions: np.ndarray, order: int) -> np.ndarray:
    """The SN3D harmonics `(n, (order + 1)²)` of unit vectors `(n, 3)`, by ACN."""
    values = np.empty((len(directions), (order + 1) ** 2))
    _fill_harmonics(np.ascontiguousarray(directions, float), order, values)
    return values


@cache
def _peaks(order: int) -> np.ndarray:
    """The largest value of each harmonic. That of degree `-m` is that of `m`, turned."""
    if order <= 1:  # the presets are made on import, where no kernel may run
        return np.ones(4)
    peaks = np.abs(harmonics(unit_vectors(0, np.linspace(0, 90, 9001)), order)).max(axis=0)
    return np.array([peaks[n * n + n + abs(m)] for n in range(order + 1) for m in range(-n, n + 1)])


@kernel
def _fill_harmonics(directions: np.ndarray, order: int, values: np.ndarray) -> None:
    """Each degree starts from `(x + jy)ᵐ`, and rises in order by Legendre's recurrence in `z`."""
    for i in range(len(directions)):
        around, z = complex(1), directions[i, 2]
        for m in range(order + 1):
            if m:
                around *= complex(directions[i, 0], directions[i, 1])
                around *= np.sqrt(1 - 0.5 / m) if m > 1 else 1.0
            before, present = 0.0, 1.0
            for n in range(m, order + 1):
                values[i, n * n + n - m] = present * around.imag
                values[i, n * n + n + m] = present * around.real
                after = (2 * n + 1) * z * present - np.sqrt(n * n - m * m) * before
                before, present = present, after / np.sqrt((n + 1) ** 2 - m * m)
