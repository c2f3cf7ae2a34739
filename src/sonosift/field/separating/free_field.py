"""Sources around a directional array where there is no room, though a fit may have found one.

Steady noise, or a body unlike its model, leaves a diffuse field in the fit. But each source still
has one vector a bin, so the others can be cancelled outright, which masks and a room's filters do
not try. The vectors are the model's where those hold, and else are learned.
"""

from collections.abc import Iterator

import numpy as np
import scipy

from sonosift.dsp import speech
from sonosift.dsp.covariance import TINY, adjoint, covariance, diagonal, loaded
from sonosift.dsp.rank_one import independent_vectors, pointwise_wiener
from sonosift.dsp.stft import Stft, frame_near
from sonosift.dsp.streaming import filtered
from sonosift.field.model import SoundField
from sonosift.field.separating.beams import MISFIT, ROOM_LOADING
from sonosift.field.separating.classes import LOUD_OUTSIDER, is_steady
from sonosift.field.separating.learning import clearest_excerpt, low_spectra

# Of the sound: so much may come and go beside the model's vectors, or beside any as many vectors.
BESIDE_MODEL, BESIDE_ANY = 5e-3, 5e-3
IMPURE = 0.025  # a dry room leaves three times as much
UNSEEN_NOISE = 2e-3  # of the sound, taken for noise where no channel is left to measure it
MICS_A_SOURCE = 2  # with fewer, as many vectors take in a room too
BAND_BINS = 16  # over which steady noise keeps its level from frame to frame
NULL_LOADING = 1e-8  # keeps sources that sound alike in a bin apart in the arithmetic
ALIKE_LOADING = 0.01  # shares out what a diffuse field and white noise explain equally well


def free_field_blocks(sound: SoundField, row: int) -> Iterator[np.ndarray] | None:
    """Like `masked_blocks`; `None` unless the sound is of that kind."""
    count, wider = len(sound.sources), sound.with_outside(LOUD_OUTSIDER)
    if not _may_serve(wider):
        return None
    recording, excerpt = sound.require_recording(), clearest_excerpt(wider)
    second = speech.time_scale(recording.rate) * recording.rate
    stft = Stft(frame := frame_near(speech.FRAME * second), frame // 4)
    vectors = _modelled(wider, stft)
    if len(wider.sources) == len(sound.mics):
        if _impurity(wider, excerpt, stft, vectors) > IMPURE:
            return None
    elif _share_beside(wider, excerpt, stft, vectors) > BESIDE_MODEL:
        stft = Stft(frame := frame_near(speech.SYLLABLE * second), frame // 4)
        if (learned := _learned(wider, excerpt, stft)) is None:
            return None
        vectors = learned
    beams, noise = _beams(wider, stft, vectors)
    onward = vectors[:, row, :count, None].astype(np.complex64)

    def split(spectra: np.ndarray) -> np.ndarray:
        total = np.sum(spectra.real**2 + spectra.imag**2, axis=1)
        images = onward * pointwise_wiener(beams @ spectra, noise, total)[:, :count]
        return np.concatenate([images, spectra[:, [row]]], axis=1)

    return filtered(recording, stft, split, count + 1, "Separating")


def _may_serve(sound: SoundField) -> bool:
    """Whether there are points to keep apart, enough channels, and enough sound to judge by."""
    recording = sound.require_recording()
    is_long = recording.duration >= speech.SHORTEST_EXCERPT * speech.time_scale(recording.rate)
    are_points = not any(source.extent for source in sound.sources)
    is_several = 1 < len(sound.sources) <= len(sound.mics)
    return sound.steering.is_directional and is_long and are_points and is_several


def _modelled(sound: SoundField, stft: Stft) -> np.ndarray:
    """The sources' unit vectors `(bins, mics, sources)`."""
    vectors = (
        sound.transfer(stft.frequencies(sound.require_recording().rate)) * sound.gains[:, None]
    )
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + TINY)


def _learned(sound: SoundField, excerpt: np.ndarray, stft: Stft) -> np.ndarray | None:
    """The same as the `excerpt` has them, if it has no more components than sources."""
    if len(sound.mics) < MICS_A_SOURCE * len(sound.sources) or is_steady(sound):
        return None
    if _share_beside(sound, excerpt, stft) > BESIDE_ANY:
        return None
    vectors, (spectra, _) = (
        _modelled(sound, stft),
        low_spectra(excerpt, stft, sound.require_recording().rate),
    )
    heard = slice(len(spectra))
    vectors[heard] = independent_vectors(spectra / stft.frame**0.5, vectors[heard])
    return vectors


def _share_beside(
    sound: SoundField, excerpt: np.ndarray, stft: Stft, vectors: np.ndarray | None = None
) -> float:
    """The diffuse field that would give what comes and goes beside `vectors`, over all the sound.

    Without `vectors`, the strongest components take their place.
    """
    rate, count = sound.require_recording().rate, len(sound.sources)
    spectra, frequencies = low_spectra(excerpt, stft, rate)
    top = np.count_nonzero(frequencies <= speech.REVERBERANT_UP_TO / speech.time_scale(rate))
    spectra, coherence = spectra[:top], sound.steering.diffuse_coherence(frequencies[:top])
    if vectors is None:
        basis = np.linalg.eigh(covariance(spectra))[1][..., -count:]
    else:
        basis = np.linalg.qr(vectors[:top])[0].astype(spectra.dtype)
    total = np.sum(np.abs(spectra) ** 2, axis=1)
    left = total - np.sum(np.abs(adjoint(basis) @ spectra) ** 2, axis=1)
    passed = 1 - diagonal(adjoint(basis) @ coherence @ basis).sum(axis=1) / len(sound.mics)
    bands = np.add.reduceat(left / (passed[:, None] + ROOM_LOADING / 10), range(0, top, BAND_BINS))
    bands = scipy.ndimage.uniform_filter1d(bands, 2 * stft.frame // stft.hop, axis=1)
    steady = np.quantile(bands, speech.PAUSE_SHARE, axis=1)
    return float(np.sum(bands.mean(axis=1) - steady) / (total.mean(axis=1).sum() + TINY))


def _impurity(sound: SoundField, excerpt: np.ndarray, stft: Stft, vectors: np.ndarray) -> float:
    """The median share of a loud point that lies beside the nearest of `vectors`.

    It serves where they span all channels. Without a room, most such points are one talker's.
    """
    spectra, frequencies = low_spectra(excerpt, stft, sound.require_recording().rate)
    low, high = np.divide(speech.STRONGEST_BAND, speech.time_scale(sound.require_recording().rate))
    bins = np.flatnonzero((frequencies >= low) & (frequencies <= high))
    total = np.sum(np.abs(spectra[bins]) ** 2, axis=1)
    taken = np.abs(adjoint(vectors[bins]) @ spectra[bins]).max(axis=1) ** 2
    is_loud = total > total.mean(axis=1, keepdims=True)
    return float(1 - np.median(taken[is_loud] / total[is_loud])) if is_loud.any() else 1.0


def _beams(sound: SoundField, stft: Stft, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows `(bins, sources, mics)` that pass one source each, and the covariance of their noise."""
    frequencies = stft.frequencies(sound.require_recording().rate)
    nearest = np.rint(sound.frequencies / frequencies[1]).astype(int)
    coherence, total = (
        sound.steering.diffuse_coherence(frequencies),
        diagonal(sound.csm).mean(axis=1),
    )
    powers = _ambient_powers(sound.csm, coherence[nearest], vectors[nearest])
    powers[:, 1] += MISFIT * total + 1e-12 * total.max()
    powers *= (sound.measurement.frame or 0) / stft.frame / stft.power_scale[1]
    diffuse, white = sound.interpolated(powers, frequencies).T[..., None, None]
    ambient = diffuse * coherence + white * np.eye(len(sound.mics))
    whitened = np.linalg.solve(ambient, vectors)
    # With no channel to spare, nothing shows how far the vectors hold.
    loading = UNSEEN_NOISE if vectors.shape[1] == vectors.shape[2] else NULL_LOADING
    noise = np.linalg.inv(loaded(adjoint(vectors) @ whitened, loading))
    return (noise @ adjoint(whitened)).astype(np.complex64), noise


def _ambient_powers(csm: np.ndarray, coherence: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Those `(bins, 2)` of a diffuse field and of white noise, from what lies beside `vectors`.

    A fit of averages cannot tell them from the sources where those nearly fill the channels.
    """
    if vectors.shape[1] == vectors.shape[2]:
        return np.outer(diagonal(csm).mean(axis=1), [0, UNSEEN_NOISE])
    basis = np.linalg.qr(vectors, "complete")[0][..., vectors.shape[2] :]
    field, left = (adjoint(basis) @ matrices @ basis for matrices in (coherence, csm))
    shapes = np.stack([field, np.broadcast_to(np.eye(basis.shape[2]), field.shape)], axis=1)
    gram = np.einsum("fsij,ftji->fst", shapes, shapes).real
    overlaps = np.einsum("fsij,fji->fs", shapes, left).real
    powers = np.linalg.solve(loaded(gram, ALIKE_LOADING), overlaps[..., None])[..., 0].clip(0)
    return scipy.ndimage.uniform_filter1d(powers, BAND_BINS // 4, axis=0).clip(0)
