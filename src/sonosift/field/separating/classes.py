"""From a sound field to the classes of a mixture model, on a few of its microphones."""

from dataclasses import replace

import numpy as np

from sonosift.acoustics.geometry import spread_out
from sonosift.dsp import speech
from sonosift.dsp.covariance import TINY
from sonosift.dsp.spatial_classes import SpatialClasses
from sonosift.dsp.stft import Stft, fast_frame
from sonosift.field.measurement import spectral_lines
from sonosift.field.model import SoundField
from sonosift.field.separating.aligning import source_delays
from sonosift.field.separating.beams import LEAST_FRAME_OVER_DELAY
from sonosift.field.source import Arrivals, Source

MOST_MICS = 8  # a shape has their square of unknowns, and a talker's turns do not settle more
LOUD_OUTSIDER = 0.25  # of the faintest source: in a room, a fainter one is likely an echo
FEWEST_FRAMES = 8  # lengths of the recording: with fewer, what is learned fits chance
BLOCK_POINTS = 2**20  # bins times frames that are learned together, which bounds the memory
STEADY = 0.6  # of its mean power, under which even several voices at once often drop
TONAL = 0.7  # of a source's power, in lines: the peaks of a fitted spectrum alone are often chance


def needs_learning(sound: SoundField) -> bool:
    """Whether the geometry alone cannot keep the sources apart, and there is enough to learn from.

    So it is in a room, and where there are too few microphones to cancel all the other sources.
    """
    recording, background = sound.require_recording(), sound.measurement.background
    if background and background.power > sound.received_power().sum():
        return False  # filters would learn the rig, which the beams know and cancel
    is_long = recording.duration >= speech.SHORTEST_EXCERPT * speech.time_scale(recording.rate)
    has_echoes = any(source.echoes for source in sound.sources)
    # Where the sources fill a directional array's channels, its fit cannot show a room.
    is_crowded = len(sound.sources) + sound.steering.is_directional > len(sound.mics)
    is_rough = has_echoes or is_crowded or not sound.has_positions or sound.is_reverberant
    return bool(sound.sources) and is_long and is_rough


def activities(sound: SoundField) -> list[np.ndarray]:
    """The sources' intervals, as far as they are known."""
    return [source.activity for source in sound.sources if source.activity is not None]


def is_steady(sound: SoundField) -> bool:
    """Whether all sources sound throughout, and together keep their loudness as machines do."""
    recording = sound.require_recording()
    if any(len(spans) != 1 for spans in activities(sound)):
        return False
    scale = speech.time_scale(recording.rate) * recording.rate
    size = max(round(speech.SYLLABLE * scale), 1)
    count = min(round(speech.TURN * scale), recording.length) // size
    power = recording.select([0]).read(0, count * size).reshape(count, size).var(axis=1)
    shortest = min(np.ptp(spans) for spans in activities(sound))
    is_level = np.quantile(power, speech.PAUSE_SHARE) > STEADY * power.mean()
    return bool(is_level and shortest > (1 - speech.PAUSE_SHARE) * recording.duration)


def on_spread_mics(sound: SoundField, count: int, first: int = 0) -> SoundField:
    """As heard by at most `count` microphones: row `first`, then always the farthest one."""
    # Without positions, channels whose numbers are far apart are taken to be so.
    points = sound.mics if sound.has_positions else np.outer(np.arange(len(sound.mics)), (1, 0, 0))
    rows = spread_out(points, count, first)
    return replace(
        sound,
        sources=tuple(_at_rows(source, rows) for source in sound.sources),
        ambient=replace(sound.ambient, noise=sound.ambient.noise[:, rows], outside=()),
        steering=sound.steering.select(rows),
        measurement=sound.measurement.select(rows),
        channels=sound.channels[rows],
        gains=sound.gains[rows],
    )


def _at_rows(source: Source, rows: np.ndarray) -> Source:
    if source.response is not None:
        source = replace(source, response=source.response[rows])
    if arrivals := source.arrivals:
        source = replace(
            source, arrivals=Arrivals(arrivals.delays[rows], arrivals.amplitudes[rows])
        )
    return source


def half_overlapping(sound: SoundField, seconds: float) -> tuple[int, int]:
    """A frame and hop of about `seconds` of speech, or longer if the sources' delays need it."""
    recording = sound.require_recording()
    spread = np.ptp(source_delays(sound), axis=1).max()
    seconds = max(seconds * speech.time_scale(recording.rate), LEAST_FRAME_OVER_DELAY * spread)
    frame = fast_frame(min(seconds * recording.rate, recording.length / FEWEST_FRAMES))
    return frame, frame // 2


def block_frames(stft: Stft, rate: float, bins: int) -> int:
    """The most frames that are learned together."""
    wanted = round(speech.ROUND * speech.time_scale(rate) * rate / stft.hop)
    return max(min(wanted, BLOCK_POINTS // bins), FEWEST_FRAMES)


def power_shares(sound: SoundField, frequencies: np.ndarray) -> np.ndarray:
    """Each source's share `(bins, sources)` of the sound at `frequencies`, over the whole time."""
    received, total = _mean_powers(sound)
    return sound.interpolated(received / total[:, None], frequencies)


def prominence(sound: SoundField, frequencies: np.ndarray) -> np.ndarray:
    """Weights `(bins, sources)` of 1, but a tonal source's lines count as much as all the rest."""
    received, total = _mean_powers(sound)
    is_line = spectral_lines(total)
    in_lines = received * is_line[:, None]
    is_tonal = in_lines.sum(axis=0) > TONAL * received.sum(axis=0)
    lines = sound.interpolated(in_lines * is_tonal / total[:, None], frequencies) ** 2
    return 1 + lines / (lines.mean(axis=0) + TINY)


def _mean_powers(sound: SoundField) -> tuple[np.ndarray, np.ndarray]:
    """Positive Pa² at the average microphone: of each source `(bins, sources)`, and of all."""
    received = sound.received_power().clip(0)
    total = received.sum(axis=1) + sound.ambient.diffuse + sound.ambient.noise.clip(0).mean(axis=1)
    total = total.clip(1e-100)
    return received + 1e-12 * total[:, None], total


def spatial_classes(sound: SoundField, frequencies: np.ndarray) -> SpatialClasses:
    """The classes of the sources of `sound`, before anything is learned."""
    vectors = sound.transfer(frequencies) * sound.gains[:, None]
    coherence = sound.steering.diffuse_coherence(frequencies)
    coherence = coherence * np.outer(sound.gains, sound.gains.conj())
    return SpatialClasses(vectors, coherence, prominence(sound, frequencies))
