"""Whether a result accounts for the coherent sound in its measurement."""

import numpy as np

from sonosift.dsp.activity import runs
from sonosift.dsp.covariance import adjoint, diagonal
from sonosift.field.measurement import loudest_in_bands, spectral_lines
from sonosift.field.model import SoundField

BINS = 6  # the loudest of so many bands: each costs an eigendecomposition
WAVELENGTHS = 2.0  # across the array, from which a diffuse field has no strong component
COHERENT = 0.3  # of a bin's power in one component: more than reverberation puts there
CHANCE = 2.0  # times the largest eigenvalue that noise alone gives
POOR = 0.25  # reverberant rooms and real loudspeakers still reach 0.4
LOUD_TONE = 0.03  # of all the sound: a fainter one is no source that a listener would miss
PLACEABLE = 0.1  # wavelengths across the array: under it lies mains hum, which has no direction
UNCLAIMED = 0.3  # of the sources' share of all sound; a room's fading seldom leaves a tone less


def explained_share(sound: SoundField) -> float:
    """The power on the emitters' steering vectors, over the most that as many vectors could take.

    1 where no sound is coherent enough to judge by.
    """
    mics, power = len(sound.mics), diagonal(sound.csm).sum(axis=1)
    lowest = WAVELENGTHS * sound.steering.speed_of_sound / sound.steering.layout.aperture
    least = sound.measurement.background.leftover if sound.measurement.background else 0
    high = np.flatnonzero((sound.frequencies >= lowest) & (power > least))
    if not len(high):
        return 1.0
    bins = high[loudest_in_bands(power[high], BINS)]
    csm = sound.field_csm(bins)
    csm /= diagonal(csm).sum(axis=1)[:, None, None]
    shares = np.linalg.eigvalsh(csm)[:, ::-1]
    by_chance = (1 + np.sqrt(mics / sound.snapshots)) ** 2 / mics
    is_coherent = shares[:, 0] > max(COHERENT, CHANCE * by_chance)
    if not is_coherent.any():
        return 1.0
    basis = np.linalg.qr(sound.emitter_vectors(sound.frequencies[bins]))[0]
    taken = diagonal(adjoint(basis) @ csm @ basis).sum(axis=1)
    most = shares[:, : max(basis.shape[2], 1)].sum(axis=1)
    return float(np.mean((taken / most)[is_coherent]))


def poor_fit(share: float) -> list[str]:
    """The warning for a low `explained_share`."""
    message = (
        f"poor fit: the result explains only {100 * share:.0f} % of the coherent sound; check the "
        "positions, their order and units, the speed of sound and the region"
    )
    return [message] if share < POOR else []


def unclaimed_tones(sound: SoundField) -> list[str]:
    """A warning for loud tones that no source accounts for, as a room's standing waves cause."""
    power = diagonal(sound.csm) @ np.abs(sound.gains) ** -2 / len(sound.mics)
    lowest = PLACEABLE * sound.steering.speed_of_sound / sound.steering.layout.aperture
    is_line = spectral_lines(power)
    lines = [slice(*run) for run in runs(is_line & (sound.frequencies > lowest))]
    lines = [line for line in lines if power[line].sum() > LOUD_TONE * power.sum()]
    if not (lines and sound.is_reverberant):
        return []
    received = sound.with_outside().received_power()
    if np.any(received[is_line].sum(axis=0) > received[~is_line].sum(axis=0)):
        return []  # a tonal source was found, and fading decides how much of each line it gets
    claimed = received.sum(axis=1)
    least = UNCLAIMED * claimed.sum() / power.sum()
    tones = [
        f"{np.average(sound.frequencies[line], weights=power[line]):.4g} Hz"
        for line in lines
        if claimed[line].sum() <= least * power[line].sum()
    ]
    message = (
        f"no source was found for the tone at {', '.join(tones)}; in a room, a tone's echoes hide "
        "where it comes from, so record it from nearer or with a larger array"
    )
    return [message] if tones else []
