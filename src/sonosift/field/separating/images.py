"""Each source with its reverberation, learned from the recording.

Over a few frames, a reverberant source is one signal again. So beams that also see earlier frames
pull dry signals apart where positions alone cannot, at low frequencies, by being quietest when
their own source is. Regressing the reference on those signals' past then restores the room.
"""

import numpy as np
import scipy

from sonosift.dsp.covariance import adjoint, covariance, loaded
from sonosift.parallel import map_slices

COMPONENTS = 10  # principal channels, or two for each source
BEAM_LAGS = (0, 2, 4, 6)  # frames; the previous one overlaps the direct sound
ROOM_LAGS = 20  # frames of 16 ms that a source rings for
FRAMES_A_WEIGHT = 4  # keeps a regression from fitting the other sources by chance
ROUNDS = 5
SHARED_BINS = 64  # 1 kHz, over which a source's loudness goes up and down together
SILENCE = 3e-3  # of a signal's mean power: quieter frames count no more than this one
BLOCK_BINS = 16


def source_images(spectra: np.ndarray, beams: np.ndarray, low: int, reference: int) -> np.ndarray:
    """Images `(bins, sources, frames)` at `reference`, from `beams` `(bins, sources, mics)`.

    The beams of the `low` lowest bins are refined.
    """
    dry = beams.astype(np.complex64) @ spectra
    size = min(max(COMPONENTS, 2 * dry.shape[1]), spectra.shape[1])
    if dry.shape[1] > 1 and spectra.shape[2] >= FRAMES_A_WEIGHT * size * len(BEAM_LAGS):
        dry[:low] = _refined(_principal(spectra[:low], size), dry * _shares(_power(dry) ** 2))
    mixture = spectra[:, reference, None]
    parts = map_slices(lambda part: _reverberated(dry[part], mixture[part]), len(dry), BLOCK_BINS)
    return np.concatenate(parts)


def with_remainder(images: np.ndarray, mixture: np.ndarray) -> np.ndarray:
    """Share out what `images` leave of `mixture` `(bins, 1, frames)`, but for its steady floor."""
    remainder = mixture - images.sum(axis=1, keepdims=True)
    floor = np.quantile(
        scipy.ndimage.uniform_filter1d(_power(remainder), 5, axis=0), 0.1, axis=2, keepdims=True
    )
    return images + remainder * _shares(_power(images), 2 * floor.clip(0))


def _principal(spectra: np.ndarray, size: int) -> np.ndarray:
    """The `size` strongest uncorrelated mixtures of the channels, at unit power."""
    powers, vectors = np.linalg.eigh(loaded(covariance(spectra), 1e-6))
    return (adjoint(vectors[..., -size:]) / np.sqrt(powers[:, -size:, None])) @ spectra


def _refined(channels: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Dry signals for the bins of `channels`, the lowest of `start` `(bins, sources, frames)`."""
    low, count = len(channels), start.shape[1]
    loudness = _relative(_power(start[: low + SHARED_BINS]))
    dry = _unit(start[:low])

    def improve(part: slice) -> None:
        past, own = _lagged(channels[part], BEAM_LAGS), _lagged(dry[part], BEAM_LAGS)
        steering = regression(channels[part], own, 1e-5)[..., :count]
        steering = np.pad(steering, ((0, 0), (0, past.shape[1] - steering.shape[1]), (0, 0)))
        for k in range(count):
            weighted = loaded(covariance(past, weights[part, k]), 1e-5)
            dry[part, k, None] = adjoint(np.linalg.solve(weighted, steering[..., k, None])) @ past
        dry[part] = _unit(dry[part])

    for _ in range(ROUNDS):
        loudness[:low] = _power(dry)
        shared = scipy.ndimage.uniform_filter1d(loudness, SHARED_BINS, axis=0)[:low].clip(0)
        weights = ((shared + SILENCE) * (loudness[:low] + SILENCE)) ** -0.5
        map_slices(improve, low, BLOCK_BINS)
    return dry


def _reverberated(dry: np.ndarray, mixture: np.ndarray) -> np.ndarray:
    bins, count, frames = dry.shape
    lags = min(ROOM_LAGS, frames // (FRAMES_A_WEIGHT * count) - 1)
    past = _lagged(_unit(dry), range(-1, lags) if lags > 1 else [0])
    # Errors grow with loudness, so quiet frames say the most.
    weights = 1 / (
        scipy.ndimage.uniform_filter1d(_relative(_power(mixture)), 3).clip(0) + 10 * SILENCE
    )
    room = regression(mixture, past, 1e-3, weights)
    return (room.swapaxes(1, 2) * past).reshape(bins, -1, count, frames).sum(axis=1)


def regression(
    targets: np.ndarray, signals: np.ndarray, loading: float, weights: np.ndarray | None = None
) -> np.ndarray:
    """The `H` `(bins, targets, signals)` that minimises `Σ_t w_t ‖targets_t - H signals_t‖²`."""
    weighted = adjoint(signals if weights is None else signals * weights)
    own, cross = loaded(signals @ weighted, loading), targets @ weighted
    return adjoint(np.linalg.solve(own, adjoint(cross)))


def _lagged(spectra: np.ndarray, lags: range | tuple[int, ...] | list[int]) -> np.ndarray:
    return np.concatenate([np.roll(spectra, lag, axis=2) for lag in lags], axis=1)


def _power(spectra: np.ndarray) -> np.ndarray:
    return spectra.real**2 + spectra.imag**2


def _relative(power: np.ndarray) -> np.ndarray:
    return power / (power.mean(axis=2, keepdims=True) + 1e-30)


def _unit(spectra: np.ndarray) -> np.ndarray:
    return spectra / np.sqrt(_power(spectra).mean(axis=2, keepdims=True) + 1e-30)


def _shares(power: np.ndarray, rest: np.ndarray | float = 0.0) -> np.ndarray:
    return power / (power.sum(axis=1, keepdims=True) + rest + 1e-30)
