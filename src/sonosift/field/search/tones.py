"""Emitters of tones. A tone has no low bins to begin on, so it needs a grid of its own."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sonosift.acoustics.region import Box
from sonosift.acoustics.steering import Steering
from sonosift.dsp.activity import runs
from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.grid import Grid, Shells
from sonosift.field.likelihood.wavefronts import Pursuit, Wavefront
from sonosift.field.measurement import spectral_lines
from sonosift.field.search.proposers import Candidates, candidates_at
from sonosift.field.search.settings import Settings


def unexplained_tones(fit: Fit, settings: Settings, is_stuck: bool) -> np.ndarray:
    """The indices of the bins whose coherent residual stands out, the clearest first.

    If the search `is_stuck`, the most coherent bin follows: a high band has no low bins either.
    """
    limits, bins = settings.tones, fit.bins
    if len(bins) < settings.acceptance.narrow_band:
        return np.empty(0, int)
    spread = fit.residual.spread
    left = bins.scale * fit.ambient.power * spread.clip(1 / np.sqrt(bins.snapshots))
    around = sliding_window_view(np.pad(left, limits.around, "reflect"), 2 * limits.around + 1)
    prominence = left / (np.median(around, axis=1) + np.finfo(float).tiny)
    is_peak = left >= around[:, limits.around - 1 : limits.around + 2].max(axis=1)
    is_coherent = spread * np.sqrt(bins.snapshots) > limits.misfit
    tones = np.flatnonzero(is_peak & is_coherent & (prominence > limits.prominence))
    tones, plainest = tones[np.argsort(-prominence[tones])], spread.argmax()
    is_plain = is_coherent[plainest] and spread[plainest] > limits.plain
    return np.append(tones, plainest) if is_stuck and is_plain else tones


def are_lost_in_echoes(
    steering: Steering, frequencies: np.ndarray, spectrum: np.ndarray, settings: Settings
) -> np.ndarray:
    """Which bins of `spectrum` `(bins,)` hold tones that a room would misplace.

    A tone's echoes add up to one more wavefront, and an array that hears few modes of a diffuse
    field takes that for a source's.
    """
    limits, is_line = settings.tones, spectral_lines(spectrum)
    if not is_line.any():
        return is_line
    peaks = np.array([start + spectrum[start:end].argmax() for start, end in runs(is_line)])
    peaks = peaks[spectrum[peaks] >= limits.minor * spectrum[peaks].max()]
    coherence = steering.diffuse_coherence(frequencies[peaks])
    modes = np.einsum("fii->f", coherence) ** 2 / np.sum(coherence**2, axis=(1, 2))
    return is_line & (np.sum(modes - 1) < limits.fewest_modes)


@dataclass(frozen=True, eq=False)
class SpectralPeaks:
    """Finds the wavefronts of one tone, in the region and anywhere around the array."""

    settings: Settings
    region_given: bool

    def propose(self, fit: Fit, index: int) -> Candidates:
        """Those in bin `index`: as many as together take far more of it than chance would."""
        limits, mics, space = self.settings.tones, fit.bins.mics, fit.space
        boxes, tries, (least, more) = self._boxes(fit), limits.tries // mics, limits.missed
        frequency, points = fit.bins.frequencies[index], limits.grid_values // mics
        for most in (points, more * points):
            grids = [
                Grid.over(space.steering, b, frequency, limits.phase_step, most, mics)
                for b in boxes
            ]
            best = list((pursuit := Pursuit(fit, index, grids)).best(tries))
            is_coarse = 2 * np.pi * frequency * grids[-1].spacing > 1.5 * limits.phase_step
            if max(w.share for w in best) > least or not is_coarse or fit.ambient.is_reverberant:
                break
        # One of `n` places takes a share `s` of a random vector with the chance `n (1 - s)^(m-1)`.
        price = np.log(sum(len(grid.coordinates) for grid in grids)) + limits.chance
        found: list[Wavefront] = []
        surplus = [0.0]
        for taken in range(
            min(limits.wavefronts, mics // self.settings.acceptance.mics_an_emitter)
        ):
            first, *others = pursuit.best(tries) if taken else best
            rivals = [other for other in others if limits.in_region * other.share > first.share]
            found.append(rivals[0] if rivals else first)
            pursuit.take(found[-1])
            share = min(found[-1].share, limits.whole)
            surplus.append(surplus[-1] - (mics - 1 - taken) * np.log1p(-share) - price)
            if share == limits.whole or surplus[-1] < max(surplus) - price:
                break
        found = found[: np.argmax(surplus)]
        positions = np.reshape([wavefront.position for wavefront in found], (-1, 3))
        free = np.reshape([boxes[wavefront.grid].free for wavefront in found], (-1, space.axes))
        return candidates_at(fit, space.region.coordinates(positions), free)

    def _boxes(self, fit: Fit) -> list[Box]:
        """The region if it matters, then all the space whose places the array tells apart."""
        steering, region = fit.space.steering, fit.space.region
        if steering.far_field or steering.layout.dimensions == 1:
            return [region]
        around = Shells.around(steering, self.settings.tones.ranges)
        return [region, around] if self.region_given else [around]
