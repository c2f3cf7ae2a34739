"""When each source sounds.

A listener gives, for each source and frame, how clearly the source is present, its power, and the
power below which it would go unheard. Beams do so where the geometry explains the sound, and a
mixture model where it must be learned. One rule then turns those into intervals.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from sonosift.dsp import speech
from sonosift.dsp.activity import sounding_frames
from sonosift.dsp.cacgmm import squared_norms
from sonosift.dsp.covariance import TINY
from sonosift.dsp.spatial_classes import loudness_weights
from sonosift.dsp.stft import Stft
from sonosift.dsp.streaming import spectra_in_blocks
from sonosift.field.model import SoundField
from sonosift.field.separating import classes
from sonosift.field.separating.aligning import in_line
from sonosift.field.separating.beams import rig_csm, signal_filters
from sonosift.parallel import own_threads

VOICE_BINS, OWN_BINS = 128, 8  # evenly over a voice's band; and where each source stands out
BEAM_MICS = 12  # or two for each source: more would cost time and not move an onset
DYNAMIC_RANGE = 10**-2.5  # of a source's mean power while it sounds: below it, only echoes remain
CERTAIN = 3.0  # times the presence at which a source is heard, which chance alone seldom reaches
LEADING = 7.0  # times that presence: the source has a frame to itself, as no echo does
STEADY = 0.8  # of the quietest frames, which hold a machine and no talker

CHANCE_SHARE = 0.3  # over the number of microphones: what a silent source's class wins of a frame
LEAST_SHARE = 0.07  # other sources' echoes give it as much, however many microphones there are
MASKING = 30.0  # under a mixture so many times louder, a source dominates too few points
LEAKAGE = 3e-3  # of the other sources, which errors of position and gain let into a beam


class Hearing(NamedTuple):
    """Each `(sources, frames)`. A source is heard where its `presence` exceeds 1.

    Under `threshold` its `power` would be masked. `total` is all that sounds in its bins or beam.
    """

    presence: np.ndarray
    power: np.ndarray
    threshold: np.ndarray
    total: np.ndarray


Listener = Callable[[np.ndarray], Hearing]


def with_activity(sound: SoundField) -> SoundField:
    """`sound` with the `activity` of its sources, unless it has no recording."""
    if sound.recording is None or not sound.sources:
        return sound
    learn = classes.needs_learning(sound)
    wider = sound.with_outside(classes.LOUD_OUTSIDER if learn else 0)
    timed = {
        source: replace(source, activity=intervals)
        for source, intervals in zip(wider.sources, _activity(in_line(wider), learn), strict=True)
    }
    outside = tuple(timed.get(source, source) for source in sound.ambient.outside)
    return replace(
        sound,
        sources=tuple(timed[source] for source in sound.sources),
        ambient=replace(sound.ambient, outside=outside),
    )


def _activity(sound: SoundField, learn: bool) -> list[np.ndarray]:
    recording = sound.require_recording()
    pause = speech.SHORTEST_PAUSE * speech.time_scale(recording.rate)
    if recording.duration <= pause:
        return [np.array([[0, recording.duration]]) for _ in sound.sources]
    count = classes.MOST_MICS if learn else max(BEAM_MICS, 2 * len(sound.sources))
    stft = Stft(*classes.half_overlapping(sound, speech.SYLLABLE))
    hearing, usual = _listen(classes.on_spread_mics(sound, count), stft, learn)
    step, intervals = stft.hop / recording.rate, []
    for *rows, mean in zip(*hearing, usual, strict=True):
        frames = _sounding(Hearing(*rows), mean, pause / step)
        spans = ((frames - 0.5) * step).clip(0, recording.duration)  # frame 0 is centred on 0 s
        intervals.append(spans[spans[:, 1] > spans[:, 0]])
    return intervals


def _sounding(hearing: Hearing, usual: float, pause: float) -> np.ndarray:
    """One source's runs of frames, given its mean power by the search, and `pause` in frames."""
    presence, power, threshold, total = hearing
    present = presence > 1
    level = max(usual, power[present].mean() if present.any() else 0)
    heard, masked = present & (power > DYNAMIC_RANGE * level), threshold > level

    # Where a source is silent for long, its class strays to others' echoes, but never leads.
    nearby = maximum_filter1d(presence, round(pause * speech.TURN / speech.SHORTEST_PAUSE))
    certain = (presence > CERTAIN) & (nearby >= min(LEADING, presence.max() / 2))

    # A steady source is part of the floor: it is heard even there, or nowhere apart from it.
    floor = np.quantile(total, speech.PAUSE_SHARE / 2)
    is_missed = presence.max() < LEADING and np.mean(power * certain) < usual / 2
    if heard[total <= floor].mean() > STEADY or (is_missed and floor > usual / 2):
        masked |= total > floor / 2
    return sounding_frames(heard, certain, masked, pause)


@own_threads()
def _listen(sound: SoundField, stft: Stft, learn: bool) -> tuple[Hearing, np.ndarray]:
    """The whole recording's hearing, and the mean power `(sources,)` that the search implies."""
    recording = sound.require_recording()
    bins = _telling_bins(sound, stft.frequencies(recording.rate))
    frequencies = stft.frequencies(recording.rate)[bins]
    # The scene's spectra are in Pa² a bin of its own frame.
    scale = (sound.measurement.frame or 0) / stft.frame / stft.power_scale[1]
    listen, usual = (_by_mixture if learn else _by_beams)(sound, frequencies, scale)
    size = classes.block_frames(stft, recording.rate, len(bins) * -(-len(sound.mics) // 2))
    blocks = spectra_in_blocks(recording, stft, bins, size, "Timing")
    return Hearing(*np.concatenate(list(map(listen, blocks)), axis=2)), usual


def _telling_bins(sound: SoundField, frequencies: np.ndarray) -> np.ndarray:
    """The few bins of `frequencies` that are listened to. No source's tone is left out."""
    first, last = np.abs(frequencies - sound.frequencies[[0, -1], None]).argmin(axis=1)
    inside = np.arange(first, last + 1)
    low, high = np.divide(speech.VOICE_BAND, speech.time_scale(sound.require_recording().rate))
    voice = inside[(frequencies[inside] >= low) & (frequencies[inside] <= high)]
    chosen = [voice[:: len(voice) // VOICE_BINS + 1]]
    quantiles = (np.arange(OWN_BINS) + 0.5) / OWN_BINS
    for rising in np.cumsum(classes.power_shares(sound, frequencies[inside]) ** 2, axis=0).T:
        chosen.append(inside[np.searchsorted(rising, quantiles * rising[-1])])
    return np.unique(np.concatenate(chosen))


def _by_mixture(
    sound: SoundField, frequencies: np.ndarray, scale: float
) -> tuple[Listener, np.ndarray]:
    """A source is present where it dominates enough of the bins in which it is known to sound."""
    model, mics = classes.spatial_classes(sound, frequencies), len(sound.mics)
    weights = classes.prominence(sound, frequencies).astype(np.float32)
    least = max(CHANCE_SHARE / mics, LEAST_SHARE)

    def listen(spectra: np.ndarray) -> Hearing:
        power = squared_norms(spectra) / mics
        loudness, posterior = loudness_weights(power), model.posteriors(spectra)
        won = np.einsum("fkt,fk,ft->kt", posterior, weights, loudness)
        share = uniform_filter1d(won / (weights.T @ loudness + TINY), 3)
        own = np.einsum("fkt,fk,ft->kt", posterior, weights, power)
        total = weights.T @ power
        return Hearing(share / least, own, total / MASKING, total)

    received = scale * sound.interpolated(sound.received_power(), frequencies)
    return listen, np.sum(weights * received, axis=0)


def _by_beams(
    sound: SoundField, frequencies: np.ndarray, scale: float
) -> tuple[Listener, np.ndarray]:
    """A source is present where its beam holds more than noise and the other sources explain."""
    filters = signal_filters(sound, frequencies)
    vectors = sound.transfer(frequencies) * sound.gains[:, None]
    sizes = np.linalg.norm(vectors, axis=1) + TINY
    filters *= sizes[..., None]  # the outputs then compare as they do at the array
    responses = np.abs(filters @ vectors / sizes[:, None]) ** 2
    own = np.diagonal(responses, axis1=1, axis2=2)
    # A beam that is nearly shut in a bin says little of its source there.
    crosstalk = (responses + LEAKAGE * own[..., None]) / own[:, None].clip(0.1)
    crosstalk *= 1 - np.eye(len(sound.sources))
    white = sound.interpolated(sound.ambient.noise.clip(0), frequencies)
    noise = np.einsum("fkm,fm->k", np.abs(filters) ** 2, white)
    if sound.ambient.diffuse.any():
        field = filters * sound.gains
        passed = np.vecdot(field, field @ sound.steering.diffuse_coherence(frequencies)).real
        noise += sound.interpolated(sound.ambient.diffuse, frequencies) @ passed
    if sound.measurement.background:
        field = filters * sound.gains
        noise += np.vecdot(field, field @ rig_csm(sound, frequencies)).real.sum(axis=0)
    single = filters.astype(np.complex64)

    def listen(spectra: np.ndarray) -> Hearing:
        outputs = np.abs(single @ spectra) ** 2
        others = np.tensordot(crosstalk, outputs, ([0, 2], [0, 1]))
        background = others + scale * noise[:, None] + TINY
        total = outputs.sum(axis=0)
        power = (total - background).clip(0)
        return Hearing(power / background, power, CERTAIN * background, total)

    spectra = scale * sound.interpolated(sound.spectra, frequencies)
    return listen, np.sum(own * sizes**2 * spectra, axis=0)
