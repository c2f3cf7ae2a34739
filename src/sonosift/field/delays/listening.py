"""What a found source sounds like, and when: by the channels brought into line for it alone."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from sonosift.dsp import speech
from sonosift.dsp.activity import bridged, runs
from sonosift.dsp.covariance import TINY
from sonosift.dsp.recording import BLOCK_VALUES, Recording
from sonosift.dsp.stft import Stft
from sonosift.field.delays.counting import Found, Passage
from sonosift.field.measurement import Measurement
from sonosift.field.model import Ambient

SURVEYED_FRAMES = 512  # spread over the recording, from which its floor is known
ABOVE_FLOOR = 2.0  # times the floor's power, from which a point counts
SOUNDING = 5.0  # deviations of a frame's coherence
SMOOTHED_BINS = 5  # over which the ripple from echoes and other sources cancels
BROADBAND = 0.35  # a spectrum's deviation over its mean frequency: two octaves
CLEAN = 0.7  # of the sound above the floor, in the sources' direct sound: the rest is their errors


@dataclass(frozen=True, eq=False)
class Background:
    """Each channel's mean `power` and its `floor`, `(bins, mics)` in Pa² a bin."""

    frequencies: np.ndarray
    power: np.ndarray
    floor: np.ndarray

    def moments(self, spectrum: np.ndarray) -> tuple[float, float]:
        """The mean and the deviation of the hertz at which a source's `spectrum` stands out."""
        shares = spectrum / (self.power.mean(axis=1) + TINY) + TINY
        mean = np.average(self.frequencies, weights=shares)
        return mean, np.sqrt(np.average((self.frequencies - mean) ** 2, weights=shares))

    def is_broadband(self, spectrum: np.ndarray) -> bool:
        """As a voice or a bang is, and a bird's call is not."""
        mean, deviation = self.moments(spectrum)
        return deviation > BROADBAND * mean

    def ambient(self, received: np.ndarray, gains: np.ndarray) -> Ambient:
        """What is left by sources whose power at the microphones is `received` `(bins, mics)`."""
        left = (self.power - received).clip(0)
        noise = np.minimum(self.floor, left + 0.01 * self.floor)
        diffuse = np.median((left - noise).clip(0) / gains**2, axis=1)
        above = (self.power - noise).clip(0)
        is_clean = np.median(received.sum(axis=0) / (above.sum(axis=0) + TINY)) > CLEAN
        return Ambient(noise, diffuse * (not is_clean and received.any()))


@dataclass(frozen=True, eq=False)
class Heard:
    """A source over the whole recording, in Pa² a bin.

    `coherent` `(bins,)` is the sum over all ordered pairs of their cross-spectra in line. `power`
    `(bins, mics)` is all that the channels hear meanwhile. `activity` is as for `Source`.
    """

    coherent: np.ndarray
    power: np.ndarray
    activity: np.ndarray


@dataclass(frozen=True, eq=False)
class Listener:
    """For a `recording` on one clock, in the bins of `measurement`."""

    recording: Recording
    measurement: Measurement

    @property
    def _stft(self) -> Stft:
        assert self.measurement.frame
        return Stft(self.measurement.frame, self.measurement.frame // 2, "root-hann")  # even weight

    def _spectra(self, recording: Recording, start: int, stop: int) -> Iterator[np.ndarray]:
        """Blocks of the frames centred from `start` to before `stop`, whose power is Pa² a bin."""
        stft = self._stft
        first = round(self.measurement.frequencies[0] / self.measurement.bin_width)
        bins = slice(first, first + len(self.measurement.frequencies))
        size = (BLOCK_VALUES // (recording.channels * stft.hop) + 1) * stft.hop
        for at in range(start, stop, size):
            samples = recording.read(at - stft.hop, min(at + size, stop) + stft.hop - 1)
            samples = samples - samples.mean(axis=1, keepdims=True)
            samples *= np.sqrt(stft.power_scale[1])
            yield stft.forward(samples.astype(np.float32), bins)

    def background(self) -> Background:
        length, hop = self.recording.length, self._stft.hop
        every, total, some = length // hop // SURVEYED_FRAMES + 1, 0.0, []
        for spectra in self._spectra(self.recording, 0, length):
            power = spectra.real**2 + spectra.imag**2
            total += power.sum(axis=2, dtype=float)
            some.append(power[..., ::every].copy())
        floor = np.quantile(np.concatenate(some, axis=2), speech.PAUSE_SHARE, axis=2)
        floor = uniform_filter1d(floor, 3, axis=0).clip(0) / -np.log1p(-speech.PAUSE_SHARE)
        return Background(self.measurement.frequencies, total * hop / length, floor)

    def hear(self, source: Found, floor: np.ndarray) -> Heard:
        rate, hop, length = self.recording.rate, self._stft.hop, self.recording.length
        coherent, power, spans = np.zeros(len(floor)), np.zeros(floor.shape), [np.empty((0, 2))]
        done = 0
        for passage in sorted(source.passages, key=lambda passage: passage.start):
            start = max(-(-passage.start // hop) * hop, done)
            for spectra in self._in_line(passage, start, min(passage.stop, length + hop)):
                own = spectra.real**2 + spectra.imag**2
                coherent += np.sum(np.abs(spectra.sum(axis=1)) ** 2 - own.sum(axis=1), axis=1)
                power += own.sum(axis=2)
                spans.append(start + hop * (runs(_is_sounding(spectra, own, floor)) - 0.5))
                start = done = start + hop * spectra.shape[2]
        activity = np.concatenate(spans)
        if not len(activity):  # too faint for single frames
            activity = np.array([(passage.start, passage.stop) for passage in source.passages])
        pause = speech.SHORTEST_PAUSE * speech.time_scale(rate)
        activity = bridged(activity.clip(0, length) / rate, pause)
        coherent = uniform_filter1d(coherent, SMOOTHED_BINS).clip(0)
        return Heard(coherent * hop / length, power * hop / length, activity)

    def _in_line(self, passage: Passage, start: int, stop: int) -> Iterator[np.ndarray]:
        rate, candidate = self.recording.rate, passage.candidate
        lags = np.rint(candidate.delays * rate).astype(int)
        rest = np.outer(self.measurement.frequencies, candidate.delays - lags / rate)
        turns = (candidate.signs * np.exp(2j * np.pi * rest)).astype(np.complex64)[..., None]
        blocks = self._spectra(self.recording.advanced(lags), start, stop)
        return (spectra * turns for spectra in blocks)


def _is_sounding(spectra: np.ndarray, power: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """The frames in which the points above the floor are in phase, however loud they are."""
    sizes = (1 - ABOVE_FLOOR * floor[..., None].astype(np.float32) / (power + TINY)).clip(0)
    beam = np.sum(spectra * (sizes / np.sqrt(power + TINY)), axis=1)
    each = np.sum(sizes**2, axis=1)
    chance = 2 * np.sum(each**2 - np.sum(sizes**4, axis=1), axis=0).clip(0)
    return np.sum(np.abs(beam) ** 2 - each, axis=0) > SOUNDING * np.sqrt(chance + 1)
