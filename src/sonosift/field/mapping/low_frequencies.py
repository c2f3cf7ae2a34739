"""Sound too low for the array to place, which any source's beam takes in from all around."""

from dataclasses import replace

import numpy as np

from sonosift.field.likelihood.bins import LOADING
from sonosift.field.model import SoundField

WAVELENGTHS = 0.5  # across the array, below which a diffuse field is nearly one component
USABLE_RANGE = 16.0  # of frequencies above that: a smaller array works below it, as best it can
NEXT_OCTAVES, HEADROOM = 2, 2.0  # a fundamental is seldom louder than its first harmonics by more
MINOR = 0.05  # of a bin's sources: a fainter one does not count as a component
PURE = 0.25  # of a diffuse field's next component: the sound of the sources alone leaves less
ALIGNED = 0.95  # of the main component on their steering vectors, in spite of unequal microphones


def placing_limit(sound: SoundField) -> float:
    """Hertz below which a source is credited only with what is clearly its own; or 0."""
    limit = WAVELENGTHS * sound.steering.speed_of_sound / sound.steering.layout.aperture
    return limit if sound.frequencies[-1] > USABLE_RANGE * limit else 0.0


def without_unplaced_sound(sound: SoundField) -> SoundField:
    """`sound` with the rumble that its sources were given moved to the diffuse field.

    Below the limit, a point keeps a level that continues its spectrum above. More, or any for a
    line or patch, is kept only where the array hears the sources' own waves alone, as of a hum.
    """
    limit, frequencies, spectra = placing_limit(sound), sound.frequencies, sound.spectra
    is_next = (frequencies >= limit) & (frequencies < limit * 2**NEXT_OCTAVES)
    caps = HEADROOM * spectra[is_next].max(axis=0, initial=0)
    caps *= [source.extent is None for source in sound.sources]
    doubted = np.flatnonzero((frequencies < limit) & np.any(spectra > caps, axis=1)).tolist()
    if not doubted:
        return sound
    received = sound.received_power()
    is_own = [_is_own(sound, k, received[k] / received[k].sum()) for k in doubted]
    kept = np.ones(spectra.shape)
    kept[doubted] = np.minimum(caps / spectra[doubted].clip(np.finfo(float).tiny) + is_own, 1)
    kept[:, ~np.any(kept * spectra, axis=0)] = 1  # a source that was found by that sound alone
    sources = [
        replace(source, spectrum=source.spectrum * share)
        for source, share in zip(sound.sources, kept.T, strict=True)
    ]
    diffuse = sound.ambient.diffuse + np.sum((1 - kept) * received, axis=1)
    return replace(
        sound,
        sources=tuple(sorted(sources, key=lambda source: -source.level_db)),
        ambient=replace(sound.ambient, diffuse=diffuse),
    )


def _is_own(sound: SoundField, index: int, shares: np.ndarray) -> np.ndarray:
    """Whether each source's part of that bin, by `shares` `(sources,)`, is clearly its own."""
    vectors, mics = sound.transfer(sound.frequencies[[index]])[0], len(sound.mics)
    vectors /= np.linalg.norm(vectors, axis=0)
    basis = np.linalg.qr(vectors[:, shares > MINOR])[0]
    # A minor source that the fit cannot tell from the others takes a part of theirs by chance.
    apart = shares * (1 - np.linalg.norm(basis.conj().T @ vectors, axis=0) ** 2)
    return ((shares > MINOR) | (mics * apart > LOADING)) & _is_pure(sound, index, basis)


def _is_pure(sound: SoundField, index: int, basis: np.ndarray) -> bool:
    """Whether that bin holds nothing but the waves that `basis` `(mics, waves)` spans."""
    (mics, count), frequency = basis.shape, sound.frequencies[[index]]
    if count >= mics:
        return True
    powers, components = np.linalg.eigh(sound.field_csm(np.array([index]))[0])
    diffuse = np.linalg.eigvalsh(sound.steering.diffuse_coherence(frequency)[0])
    noise = sound.ambient.noise[index].clip(0).mean()
    noise *= 1.5 * (1 + np.sqrt(mics / sound.snapshots)) ** 2  # its largest component
    if powers[-1 - count] > PURE * diffuse[-1 - count] / diffuse[-1] * powers[-1] + noise:
        return False
    aligned = np.linalg.norm(components[:, -1].conj() @ basis) ** 2
    return bool(aligned > ALIGNED - noise / powers[-1])
