"""Driving a line of loudspeakers: wave field synthesis, and wave field reconstruction."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.errors import InputError

STRAIGHT = 0.01  # of its length, by which a line's elements may stray
TAPER = 0.1  # of the length, at each end: softens the waves that the ends send out
WAVENUMBERS = 256


@dataclass(frozen=True, eq=False)
class LineArray:
    """`points` `(n, 3)` on a line with the unit `axis`, whose `normal` points to the listeners."""

    points: np.ndarray
    axis: np.ndarray
    normal: np.ndarray

    @classmethod
    def facing(cls, points: np.ndarray, listener: np.ndarray, name: str) -> Self:
        _, widths, axes = np.linalg.svd(points - points.mean(axis=0))
        if len(points) < 3 or widths[1] > STRAIGHT * widths[0]:
            raise InputError(f"this method needs {name} on one line; use pressure matching")
        offset = listener - points.mean(axis=0)
        normal = offset - (offset @ axes[0]) * axes[0]
        if np.linalg.norm(normal) < STRAIGHT * widths[0] / np.sqrt(len(points)):
            raise InputError(f"the zone's centre is on the line of {name}; move it in front")
        return cls(points, axes[0], normal / np.linalg.norm(normal))

    @property
    def lengths(self) -> np.ndarray:
        """The metres `(n,)` of the line that each element stands for, tapered at the ends."""
        along = self.points @ self.axis
        spacing = np.empty(len(along))
        spacing[np.argsort(along)] = np.gradient(np.sort(along))
        from_end = np.minimum(along - along.min(), along.max() - along) + spacing
        return spacing * np.sin(np.pi / 2 * (from_end / (TAPER * np.ptp(along))).clip(0, 1)) ** 2

    def depth(self, point: np.ndarray) -> float:
        return float((point - self.points.mean(axis=0)) @ self.normal)


def synthesis_gains(line: LineArray, sources: np.ndarray, listener: np.ndarray) -> np.ndarray:
    """`sqrt(r s / (r + s)) · cos φ · Δx`, `(sources, n)`: 2.5-D synthesis, exact at `listener`.

    A loudspeaker is `s` from the source and `r` from the listener. Its feed is this gain, times the
    prefilter `sqrt(j f / c)`, times the source's pressure at the loudspeaker.
    """
    behind, ahead = distances(sources, line.points), distances(listener, line.points)
    cosines = ((line.points - sources[:, None]) @ line.normal / behind).clip(0)
    return np.sqrt(behind * ahead / (behind + ahead)) * cosines * line.lengths


def reconstruction_filters(
    mics: LineArray,
    speakers: LineArray,
    listener: np.ndarray,
    frequencies: np.ndarray,
    speed_of_sound: float,
) -> np.ndarray:
    """The WFR filter `(bins, speakers, mics)`: `exp(-j k_y y_m) / (-jπ H₀⁽²⁾(k_y y_s))` in `k_x`.

    `y_m` and `y_s` are the listener's distances from the two lines. Only propagating waves below
    the microphones' spatial Nyquist limit pass.
    """
    from scipy.special import hankel2

    if mics.normal @ speakers.normal < 1 - STRAIGHT:
        raise InputError("the WFR filter needs parallel lines on the same side of the zone")
    total = (2 * np.pi / speed_of_sound * frequencies.clip(1e-7 * frequencies.max() or 1))[:, None]
    heard, played = mics.points @ mics.axis, speakers.points @ mics.axis
    limit = np.minimum(total, np.pi / np.median(np.diff(np.sort(heard))))
    along = limit * ((2 * np.arange(WAVENUMBERS) + 1) / WAVENUMBERS - 1)
    across = np.sqrt(total**2 - along**2)
    spectrum = np.exp(-1j * across * mics.depth(listener)) * limit / (np.pi * WAVENUMBERS)
    spectrum /= -1j * np.pi * hankel2(0, across * speakers.depth(listener))
    analysis = np.exp(1j * along[..., None] * heard) * mics.lengths * spectrum[..., None]
    return (np.exp(-1j * played[:, None] * along[:, None]) * speakers.lengths[:, None]) @ analysis
