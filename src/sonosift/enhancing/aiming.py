"""Which of a recording's sources the user means, and its audio as the separation gives it."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sonosift.acoustics.geometry import angles, distances
from sonosift.dsp import speech
from sonosift.dsp.recording import Recording
from sonosift.dsp.relative import Rtf
from sonosift.field.likelihood.bearings import Bearings
from sonosift.field.model import SoundField, reference_row
from sonosift.field.separating.classes import needs_learning
from sonosift.field.separating.separator import separated_blocks
from sonosift.field.source import Source
from sonosift.rtf.aim import Aim, direction_of
from sonosift.rtf.enhancement import SHORTEST_LATENCY, Enhancer
from sonosift.rtf.survey import speech_stft

# Degrees, as the array tells them apart.
SAME_SOURCE = 8.0  # from the nearest source: a head that has moved, or a table's echo
NEAR, TOO_FAR = 30.0, 50.0  # from the aim: beyond the second, the talker was missed or is silent
UNLIKELY = 3.0  # more for each less likely elevation, which settles ties on a line of microphones
FLUENT = 0.6  # of the time: a source that sounds for more takes no turns


@dataclass(frozen=True)
class Choice:
    """The indices of the `sources` that are kept, a few words on them, and any doubts."""

    sources: tuple[int, ...]
    kept: str
    warnings: tuple[str, ...] = ()


def choose(sound: SoundField, aim: Aim | None) -> Choice:
    """The source nearest to `aim`. With no aim or no such source, nothing is chosen."""
    directions = np.reshape([direction_of(s, sound.steering) for s in sound.sources], (-1, 3))
    everyone = "all but the steady noise"
    if len(directions) > 1:
        azimuths = ", ".join(f"{round(azimuth) % 360}°" for azimuth in angles(directions)[0])
        everyone += f", so every talker among the sources at azimuths {azimuths}"
    if aim is None:
        return Choice((), everyone)
    chart = Bearings(sound.steering.plane_waves())
    bearings = chart.of(directions) if len(directions) else directions
    gaps = np.degrees(distances(bearings, chart.of(aim.directions)))
    gaps = (gaps + UNLIKELY * np.arange(gaps.shape[1])).min(axis=1)
    if gaps.min(initial=np.inf) > TOO_FAR:
        doubt = f"no source was found towards {aim}, so none was picked; check `towards` and `mics`"
        return Choice((), everyone, (doubt,))
    nearest = int(gaps.argmin())
    apart = np.degrees(distances(bearings, bearings[[nearest]])[:, 0])
    images = directions[[nearest]]
    if sound.steering.is_mirror_symmetric:  # then the one nearer to the aim is named
        images = np.vstack([images, sound.steering.layout.mirrored(images, True)])
    found = Aim(*map(float, angles(images[np.argmax(images @ aim.directions[0])])))
    doubt = f"the nearest source is far from {aim}, at {found}; check `towards` and `mics`"
    return Choice(
        tuple(np.flatnonzero(apart < SAME_SOURCE).tolist()),
        f"the source at {found}",
        (doubt,) * bool(gaps[nearest] > NEAR),
    )


def chosen_audio(sound: SoundField, choice: Choice, reference: int) -> Iterator[np.ndarray]:
    """Consecutive blocks `(samples,)` of the chosen sources, as channel `reference` heard them."""
    recording = sound.require_recording()
    if not _is_fluent(talker := sound.sources[choice.sources[0]], recording):
        return _separated(sound, choice, reference)
    # Among voices that go on at once, the activities miss words, and the classes may settle badly.
    throughout = np.array([[0, recording.duration]])
    sources = [
        replace(source, activity=throughout) if _is_fluent(source, recording) else source
        for source in sound.sources
    ]
    separated = _separated(replace(sound, sources=tuple(sources)), choice, reference)
    if not (talker.far_field and needs_learning(sound)):
        return separated
    # A stream's filter errs in other places, so the mean of the two is better than either.
    enhancer = Enhancer(
        talker,
        rate=recording.rate,
        mics=sound.steering,
        latency=max(speech.FRAME * speech.time_scale(recording.rate), SHORTEST_LATENCY),
        reference=reference_row(sound.channels, reference),
    )
    return _averaged(separated, enhancer, recording)


def _is_fluent(source: Source, recording: Recording) -> bool:
    spans = source.activity
    return spans is not None and np.diff(spans).sum() > FLUENT * recording.duration


def _separated(sound: SoundField, choice: Choice, reference: int) -> Iterator[np.ndarray]:
    for block in separated_blocks(sound, reference):
        yield block[list(choice.sources)].sum(axis=0)


def _averaged(
    blocks: Iterator[np.ndarray], enhancer: Enhancer, recording: Recording
) -> Iterator[np.ndarray]:
    """The mean of `blocks` and of what `enhancer` makes of `recording`."""
    ahead, waiting = round(enhancer.latency * recording.rate), np.empty(0, np.float32)
    fed = done = 0
    for block in blocks:
        done += len(block)
        with warnings.catch_warnings(action="ignore"):  # the cleaner names dead channels too
            waiting = np.append(waiting, enhancer.push(recording.read(fed, done + ahead)))
        yield (block + waiting[: len(block)]) / 2
        fed, waiting = done + ahead, waiting[len(block) :]


def direct_rtf(sound: SoundField, index: int, channels: int, reference: int) -> Rtf:
    """That of the direct sound of source `index`, for all the recording's `channels`."""
    rate = sound.require_recording().rate
    stft = speech_stft(rate)
    vectors = np.zeros((stft.frame // 2 + 1, channels), complex)
    vectors[:, sound.channels] = sound.transfer(stft.frequencies(rate))[..., index] * sound.gains
    # Only its direction counts, so a reference in a null does no harm.
    vectors *= np.exp(-1j * np.angle(vectors[:, [reference]]))
    return Rtf.from_spectrum(vectors, stft.frame, stft.frame // 2, rate, reference)
