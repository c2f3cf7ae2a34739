"""A range of frequencies, and what in it can be trusted."""

import numpy as np
import scipy

from sonosift.field.model import SoundField
from sonosift.field.moving.results import mean_gain

Band = tuple[float, float]

# Deviations of a fitted power, which chance reaches neither in one bin nor over so many on average.
CLEAR_LINE, CLEAR_STRETCH, STRETCH = 6.0, 2.0, 9
LEAKAGE = 1e-6  # of the loudest bin nearby: a Hann window's side lobes make as much
CLEAR_SHARE = 0.3  # of a source's power in a band, for it to be drawn there


def band_weights(frequencies: np.ndarray, width: float, band: Band | None) -> np.ndarray:
    """The share of each bin that lies in `band`, as in `fractional_bands`."""
    low, high = band or (0, np.inf)
    if not width or low == high:
        return ((frequencies >= low) & (frequencies <= high)).astype(float)
    starts, ends = np.maximum(frequencies - width / 2, width / 4), frequencies + width / 2
    return (np.minimum(high, ends) - np.maximum(low, starts)).clip(0) / (ends - starts)


def heard_spectrum(scene: SoundField) -> np.ndarray:
    """Pa² a bin at the average microphone."""
    return np.einsum("kmm->km", scene.csm).real.mean(axis=1)


def received_spectra(scene: SoundField) -> np.ndarray:
    """Each source's Pa² `(sources, bins)` at the average microphone; on average, if it moves."""
    if not scene.motion:
        return scene.received_power().T
    return (scene.spectra * [mean_gain(scene, source) for source in scene.sources]).T


def clear_bins(scene: SoundField) -> np.ndarray:
    """Where `(sources, bins)` a source's power is more than noise would lend to any place."""
    ambient = scene.ambient.noise.clip(0).mean(axis=1) + scene.ambient.diffuse
    deviation = ambient / len(scene.mics) / np.sqrt(scene.snapshots)
    deviation += LEAKAGE * scipy.ndimage.maximum_filter1d(heard_spectrum(scene), 8 * STRETCH)
    scores = received_spectra(scene) / deviation.clip(np.finfo(np.float32).tiny)
    stretches = scipy.ndimage.uniform_filter1d(scores.clip(max=CLEAR_LINE), STRETCH)
    clear = (scores > CLEAR_LINE) | (stretches > CLEAR_STRETCH)
    # One that was found under all that noise is known by its sum over many bins.
    clear[~stand_out(scene.spectra.T, clear, np.ones(len(ambient)))] = True
    return clear


def stand_out(spectra: np.ndarray, clear: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Which of `spectra` `(sources, bins)` have enough of their weighted power in `clear` bins."""
    return (spectra * clear) @ weights > CLEAR_SHARE * (spectra @ weights)
