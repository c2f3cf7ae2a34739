"""Where the residual may hold another source: moving in the region, or fixed anywhere."""

from copy import copy
from dataclasses import dataclass

import numpy as np
import scipy

from sonosift.acoustics.geometry import distances, sphere_directions
from sonosift.acoustics.motion import Motion
from sonosift.acoustics.region import Region, mesh
from sonosift.field.motions import FASTEST
from sonosift.field.moving.blocks import squares
from sonosift.field.moving.fit import Fit
from sonosift.field.moving.scanning import Band, made_at, octaves

PHASE_STEP = 1.2  # radians, rms over the array, between neighbours of a grid
PROBES = 12  # points, and instants, at which a region's resolution is measured
INSTANTS = 16, 128  # for a grid: as many as the budget allows
BUDGET = 100_000  # points times instants, for each band
MOST_POINTS = 100_000
PEAKS = 4  # of each grid, which are compared on all bands
JUDGING_INSTANTS = 192
DIRECTIONS = 33  # whose median is the background of a band
LOWEST = 0.7  # wavelengths across the array, under which a band places nothing
WIDEST = 64.0  # ratio of the highest frequency scanned to the lowest
FEWEST_OCTAVES = 2  # a small array works below its limit, as best it can
NEAREST, FURTHEST = 0.4, 30.0  # apertures: the ranges at which fixed sources are sought
STEADY_BINS, STEADY = 8, 1.3  # that are tested for a fixed source; times what chance gives
WIDER = 0.7  # of its longest side, by which the region is widened for what moves outside it
MAIN_LOBE = 0.3  # of the sound in one of the two highest bands
EXPLAINED = 0.01  # of the sound: what leaves less can lie outside unsought
ORIGINS = 1.5  # times the highest peak that noise gives
SIDE_LOBE = 2.0  # microphones' worth, which any beam may gather
PREFERENCE = 0.9  # for a fixed candidate: on the axis of a rotor, both kinds are the same


@dataclass(frozen=True, eq=False)
class Candidate:
    """`promise` is in hertz: the bands' widths, each weighed by how far the beam stands out."""

    place: np.ndarray
    moves: bool
    promise: float


class Scan:
    """The residual of `fit` from `low` to `high` hertz, as it is now."""

    def __init__(self, fit: Fit, region: Region, low: float, high: float) -> None:
        self.fit, self.region, self.motion = fit, region, fit.motion
        layout = fit.steering.layout
        limit = max(LOWEST * fit.steering.speed_of_sound / layout.aperture, high / WIDEST)
        self.bands = octaves(fit, max(low, min(limit, high / 2**FEWEST_OCTAVES)), high)
        self._frozen: dict[Band, float] = {}
        self.centre = (region.low + region.high) / 2
        far = layout.centre + FURTHEST * layout.aperture * sphere_directions(
            DIRECTIONS, np.eye(3)[2]
        )
        focused = [self.focus(band, far, False, JUDGING_INSTANTS // 2) for band in self.bands]
        self.backgrounds = np.maximum(np.median(focused, axis=1), 1)

    def focus(self, band: Band, points: np.ndarray, moves: bool, count: int) -> np.ndarray:
        """`(points,)`, the mean of `Band.focus`."""
        return band.focus(points, self.motion if moves else None, self.centre, count).mean(axis=0)

    def background(self) -> np.ndarray:
        """`(bins,)`: how much more than one microphone any beam hears, as of a diffuse field."""
        centres = np.sqrt([band.low * band.high for band in self.bands])
        frequencies = np.linspace(0, self.fit.rate / 2, self.fit.bins).clip(centres[0] / WIDEST)
        logs = np.interp(np.log(frequencies), np.log(centres), np.log(self.backgrounds))
        # Below the bands it grows on, as in a diffuse field, if there is one at all.
        logs += min(logs[0], 1) * 2 * np.log(centres[0] / frequencies).clip(0)
        return np.minimum(np.exp(logs), len(self.fit.steering.mics))

    def candidates(self, with_fixed: bool) -> list[Candidate]:
        """The likeliest first."""
        found = self._moving(self.region)
        if found and self._is_peak(found[0]):
            return found
        if with_fixed:
            found += self._judged([self._fixed_peaks(band) for band in self.bands], False)
        # A side lobe, or what seems fixed, may be of a source that moves outside the region.
        if self.fit.noise.sum() > EXPLAINED * self.fit.total.sum():
            found += self._moving(self._wider())
        return sorted(found, key=lambda candidate: -candidate.promise)

    def best_promise(self, motion: Motion) -> float:
        """That of the likeliest point, if the region moved so."""
        other = copy(self)
        other.motion = motion
        return max((candidate.promise for candidate in other._moving(self.region)), default=0.0)

    def _moving(self, region: Region) -> list[Candidate]:
        return self._judged([self._moving_peaks(band, region) for band in self.bands], True)

    def _is_peak(self, candidate: Candidate) -> bool:
        """Whether it gathers so much of some band that it can be no side lobe."""
        place, mics = candidate.place[None], len(self.fit.steering.mics)
        best = max(self.focus(band, place, True, INSTANTS[1])[0] for band in self.bands[-2:])
        return bool(best > MAIN_LOBE * mics + SIDE_LOBE)

    def _wider(self) -> Region:
        low, high = self.region.low, self.region.high
        reach = WIDER * (high - low).max() * self.region.free
        return Region(*zip(low - reach, high + reach, strict=True))

    def _judged(self, peaks: list[np.ndarray], moves: bool) -> list[Candidate]:
        places = np.concatenate(peaks)
        promises = self.promises(places, moves) * (1 if moves else PREFERENCE)
        return [Candidate(places[n], moves, promises[n]) for n in np.argsort(-promises)]

    def frozen_share(self, band: Band) -> float:
        """What one point, anywhere, gathers of the band's sound at a usual instant; 0 if no more
        than of noise."""
        if band not in self._frozen:
            points, mics = self._surroundings(band), len(self.fit.steering.mics)
            share = np.median(band.focus(points, None, self.centre, INSTANTS[0]).max(axis=1)) / mics
            chance = 1 - len(points) ** (-1 / (mics - 1))
            self._frozen[band] = share * (share > min(ORIGINS * chance, (chance + 1) / 2))
        return self._frozen[band]

    def promises(self, places: np.ndarray, moves: bool) -> np.ndarray:
        total = np.zeros(len(places))
        for band, background in zip(self.bands, self.backgrounds, strict=True):
            ratios = np.maximum(self.focus(band, places, moves, JUDGING_INSTANTS) / background, 1)
            total += (band.high - band.low) * (ratios - 1 - np.log(ratios))
        return total

    def ticks(self, band: Band, region: Region) -> list[np.ndarray]:
        """A grid of `region`, `PHASE_STEP` apart in the middle of `band`."""
        steering, motion = self.fit.steering, self.motion
        extent, speed = region.high - region.low, steering.speed_of_sound
        probes = region.low + extent * np.random.default_rng(0).random((PROBES, 3))
        made = made_at(band.times(PROBES), self.centre, motion, steering.layout.centre, speed)
        rotations, origins = motion.poses(made)
        rays = probes[:, None, None] - (steering.mics - origins[:, None]) @ rotations
        rays /= np.linalg.norm(rays, axis=3, keepdims=True).clip(1e-300)
        slopes = np.quantile(np.sqrt(rays.var(axis=2).mean(axis=1)), 0.75, axis=0)
        counts = (
            np.pi * (band.low + band.high) / speed * slopes * extent / PHASE_STEP + 3 * region.free
        )
        counts /= max(1, counts.clip(1).prod() / MOST_POINTS) ** (1 / max(region.free.sum(), 1))
        counts = np.where(region.free, counts.clip(2), 1).astype(int)
        return [np.linspace(*span) for span in zip(region.low, region.high, counts, strict=True)]

    def _power(self, band: Band, points: np.ndarray, moves: bool) -> np.ndarray:
        return self.focus(band, points, moves, int(np.clip(BUDGET / len(points), *INSTANTS)))

    def _moving_peaks(self, band: Band, region: Region) -> np.ndarray:
        ticks = self.ticks(band, region)
        points = mesh(ticks)
        power = self._power(band, points, True)
        power *= self.motion.top_speeds(points) < FASTEST * self.fit.steering.speed_of_sound
        grid = power.reshape([len(axis) for axis in ticks])
        power *= (grid == scipy.ndimage.maximum_filter(grid, 3)).ravel()
        best = np.argsort(-power)[:PEAKS]
        return points[best[power[best] > 0]]

    def _fixed_peaks(self, band: Band) -> np.ndarray:
        if not self._is_steady(band):
            return np.empty((0, 3))
        points = self._surroundings(band)
        return points[np.argsort(-self._power(band, points, False))[:PEAKS]]

    def _is_steady(self, band: Band) -> bool:
        """Whether the band's loudest parts keep one pattern over the array, as fixed sources do."""
        spectra, mics = self.fit.spectra, len(self.fit.steering.mics)
        size = spectra[0].shape[1]
        # Within so many bins the delays across the array turn no phase far.
        width = max(size // (2 * self.fit.blocks[0].guard), 1)
        first, last = (int(2 * edge / self.fit.rate * (size - 1)) for edge in (band.low, band.high))
        power = np.sum([squares(own[:4, first : last + 1]) for own in spectra], axis=(0, 1))
        for part in np.array_split(np.arange(len(power)), min(STEADY_BINS, len(power))):
            start = max(first + int(part[power[part].argmax()]) - width // 2, 0)
            snapshots = np.hstack([own[:, start : start + width] for own in spectra])
            products = snapshots @ snapshots.conj().T
            chance = (1 + np.sqrt(mics / snapshots.shape[1])) ** 2 / mics
            least = min(STEADY * chance, 0.5) * np.trace(products).real
            if np.linalg.eigvalsh(products)[-1] > least:
                return True
        return False

    def _surroundings(self, band: Band) -> np.ndarray:
        """Shells around the array, and the region as it stands at time 0."""
        steering, layout = self.fit.steering, self.fit.steering.layout
        wavenumber = np.pi * (band.low + band.high) / steering.speed_of_sound
        offsets = steering.mics - layout.centre
        width = np.std(offsets @ layout.axes[0])
        curvature = wavenumber * np.std(np.sum(offsets**2, axis=1)) / 2
        shells = int(curvature / (NEAREST * layout.aperture) / (1.5 * PHASE_STEP)) + 3
        count = min(4 * np.pi * (wavenumber * width / PHASE_STEP) ** 2 + 40, MOST_POINTS / shells)
        if layout.dimensions == 1:  # it hears one angle, which is taken towards the region
            angles = np.linspace(0, np.pi, int(np.sqrt(count)) + 8)[:, None]
            aside = np.cross(np.cross(layout.axes[0], self.centre - layout.centre), layout.axes[0])
            aside = aside / np.linalg.norm(aside) if aside.any() else layout.front
            directions = np.cos(angles) * layout.axes[0] + np.sin(angles) * aside
        else:
            directions = sphere_directions(int(count), np.eye(3)[2])
        if layout.dimensions == 2:
            side = np.sign((self.centre - layout.centre) @ layout.front) or 1
            directions = directions[directions @ layout.front * side > 0]
        ranges = layout.aperture / np.linspace(1 / FURTHEST, 1 / NEAREST, shells)
        points = (layout.centre + ranges[:, None, None] * directions).reshape(-1, 3)
        if distances(self.centre, layout.centre[None])[0] > layout.aperture:
            return points
        return np.vstack([points, mesh(self.ticks(band, self.region))])
