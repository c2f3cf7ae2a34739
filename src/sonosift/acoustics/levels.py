"""Sound pressure levels: decibels, A-weighting, and octave and third-octave bands."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sonosift.acoustics.propagation import SPEED_OF_SOUND
from sonosift.errors import InputError

REFERENCE_POWER = 1e-12  # watts
A_WEIGHTING_POLES = (20.598997, 107.65265, 737.86223, 12194.217)  # hertz, IEC 61672-1
NOMINAL_THIRDS = (1.0, 1.25, 1.6, 2.0, 2.5, 3.15, 4.0, 5.0, 6.3, 8.0)  # the names of one decade
FULL_COVERAGE = 0.98  # a band that lacks less than this leaves out under 0.1 dB of flat noise


@dataclass(frozen=True)
class Medium:
    """What levels refer to: a `reference` in pascals; its usual m/s and kg/m³."""

    name: str
    reference: float
    speed_of_sound: float
    density: float
    has_a_weighting: bool

    @property
    def unit(self) -> str:
        return f"dB re {1e6 * self.reference:g} µPa"

    @property
    def power_over_level_db(self) -> float:
        """A monopole's power `4π p² / (ρc)` re 1 pW, less its level at 1 m."""
        watts = 4 * np.pi * self.reference**2 / (self.density * self.speed_of_sound)
        return float(10 * np.log10(watts / REFERENCE_POWER))


AIR = Medium("air", 20e-6, SPEED_OF_SOUND, 1.204, has_a_weighting=True)
WATER = Medium("water", 1e-6, 1480.0, 998.0, has_a_weighting=False)


def medium_named(name: object) -> Medium:
    for medium in (AIR, WATER):
        if medium.name == name:
            return medium
    raise InputError(f"the medium is air or water, not {name!r}")


def decibels(power: ArrayLike, medium: Medium = AIR) -> np.ndarray:
    """`10 log10(p² / reference²)` of mean-square pressures in Pa²; `-inf` for none."""
    with np.errstate(divide="ignore"):
        return 10 * np.log10(np.maximum(power, 0) / medium.reference**2)


def a_weighting(frequencies: ArrayLike) -> np.ndarray:
    """The factors on power of the A curve at `frequencies` hertz; 1 at 1 kHz."""

    def response(hertz: np.ndarray) -> np.ndarray:
        first, second, third, fourth = (hertz**2 + pole**2 for pole in A_WEIGHTING_POLES)
        return hertz**8 / (first**2 * second * third * fourth**2)

    return response(np.asarray(frequencies, float)) / response(np.array(1000.0))


@dataclass(frozen=True, eq=False)
class Bands:
    """Base-ten octave or third-octave bands over the bins of a spectrum.

    `centres` `(bands,)` are nominal and `edges` `(bands, 2)` exact, in hertz. `weights`
    `(bands, bins)` is the share of each bin that lies in each band. `partial` `(bands,)` marks the
    bands that the bins do not cover in full, or that are narrower than one bin.
    """

    centres: np.ndarray
    edges: np.ndarray
    weights: np.ndarray
    partial: np.ndarray

    def levels_db(self, spectra: np.ndarray, medium: Medium = AIR) -> np.ndarray:
        """Band levels `(..., bands)` of `spectra` `(..., bins)` in Pa² a bin."""
        return decibels(spectra @ self.weights.T, medium)


def third_octave_numbers(frequencies: np.ndarray) -> np.ndarray:
    """The number `n` of the third-octave around `10^(n/10)` hertz that holds each frequency."""
    return np.rint(10 * np.log10(frequencies)).astype(int)


def fractional_bands(frequencies: np.ndarray, width: float, fraction: int = 3) -> Bands:
    """The `1/fraction`-octave bands that bins of `width` hertz at `frequencies` `(bins,)` touch.

    A bin that straddles an edge is split by its overlap, so the bands add up to the spectrum.
    Bins of no width are separate lines: each counts in one band, and covers none.
    """
    if fraction not in (1, 3):
        raise InputError(f"bands are octaves (fraction 1) or third-octaves (3), not {fraction}")
    thirds = 3 // fraction
    low = np.maximum(frequencies - width / 2, width / 4)  # bands have no end towards 0 Hz
    high = np.maximum(frequencies + width / 2, low * (1 + 1e-9))
    first, last = np.rint(10 * np.log10([low.min(), high.max()]) / thirds).astype(int)
    numbers = thirds * np.arange(first, last + 1)
    edges = 10 ** ((numbers[:, None] + [-thirds / 2, thirds / 2]) / 10)
    overlap = (np.minimum(edges[:, 1:], high) - np.maximum(edges[:, :1], low)).clip(0)
    span = edges[:, 1] - edges[:, 0]
    partial = (overlap.sum(axis=1) < FULL_COVERAGE * span) | (span < width)
    centres = np.round(np.take(NOMINAL_THIRDS, numbers % 10) * 10.0 ** (numbers // 10), 6)
    touched = overlap.any(axis=1)
    weights = overlap[touched] / overlap.sum(axis=0)
    return Bands(centres[touched], edges[touched], weights, partial[touched])


@dataclass(frozen=True, eq=False)
class Levels:
    """Levels in decibels of `spectra` `(..., bins)`, which are Pa² a bin at `frequencies`.

    `width` is a bin's width in hertz, or 0 for separate lines. The `medium` sets the reference.
    The spectra are those at 1 m or, if `far_field`, at the array.
    """

    spectra: np.ndarray
    frequencies: np.ndarray
    width: float
    medium: Medium = AIR
    far_field: bool = False

    @property
    def total_db(self) -> np.ndarray:
        """Unweighted, over all bins; `(...)`."""
        return decibels(self.spectra.sum(axis=-1), self.medium)

    @property
    def a_weighted_db(self) -> np.ndarray:
        """A-weighted, over all bins; `(...)`. NaN under water, where that curve means nothing."""
        levels = decibels(self.spectra @ a_weighting(self.frequencies))
        return levels if self.medium.has_a_weighting else levels * np.nan

    @property
    def power_db(self) -> np.ndarray:
        """Sound power re 1 pW, as monopoles in free field; `(...)`. NaN without a range."""
        return self.total_db + (np.nan if self.far_field else self.medium.power_over_level_db)

    def bands(self, fraction: int = 3) -> Bands:
        """The octaves (`fraction=1`) or third-octaves that the bins touch."""
        return fractional_bands(self.frequencies, self.width, fraction)

    def band_db(self, fraction: int = 3) -> np.ndarray:
        """Unweighted, in each of `bands(fraction)`; `(..., bands)`."""
        return self.bands(fraction).levels_db(self.spectra, self.medium)
