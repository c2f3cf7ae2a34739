"""What was measured: cross-spectra, and the recording and frame that they come from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from sonosift.dsp import speech, welch
from sonosift.dsp.covariance import diagonal
from sonosift.dsp.cross_spectra import CrossSpectra
from sonosift.dsp.reassignment import tone_offsets
from sonosift.dsp.recording import Recording
from sonosift.errors import InputError
from sonosift.field.background import Background, Rig

Band = tuple[float, float]

# A frame of 4 times the delays across the array keeps a source's misfit under -22 dB.
FRAME_OVER_DELAY, LEAST_FRAME_OVER_DELAY = 4, 2
AMPLE_FRAMES, FEWEST_FRAMES = 16, 6  # lengths of the recording: with fewer, chance hides sources
SHORTEST_FRAME = 32  # samples: a shorter one has too few bins to tell aliases apart
MAX_CSM_BYTES = 2**28
FIRST_BIN = 2  # a constant offset leaks into bins 0 and 1
FEWEST_BINS = 8  # in a band that the user chose, so that its edges are sharp
LOWEST_AUDIBLE_TOP = 100.0  # Hz: cross-spectra that end lower are of infrasound
UNKNOWN_SNAPSHOTS = 100.0  # assumed of cross-spectra that do not say; the misfit then sets the bar
# Fewer evenly spaced bins than this are picked frequencies, such as 1, 2 and 3 kHz, not an FFT's.
FEWEST_CONTIGUOUS_BINS = 16
# A line stands so far above the median of so many bins around it, as a voice's pitch does not.
LINE_HEIGHT, LINE_SURROUNDINGS = 8.0, 17


@dataclass(frozen=True, eq=False)
class Measurement:
    """Cross-spectra at `frequencies` `(bins,)` hertz, of so many independent `snapshots`.

    They are `known_csm`, or else are measured from `recording` on first use, with frames of
    `frame` samples. Cross-spectral input has neither recording nor frame. They hold the sound of
    any `background` too, as `rig` says.
    """

    frequencies: np.ndarray
    snapshots: float
    recording: Recording | None = None
    frame: int | None = None
    known_csm: np.ndarray | None = field(default=None, repr=False)
    background: Background | None = None
    rig: Rig = field(default_factory=Rig)

    @classmethod
    def of_recording(cls, recording: Recording, frame: int, band: Band | None) -> Self:
        frequencies = band_frequencies(frame, recording.rate, band)
        return cls(frequencies, welch.snapshots(recording, frame), recording, frame)

    @classmethod
    def of_cross_spectra(cls, data: CrossSpectra, band: Band | None) -> Self:
        used, snapshots = cls.bins_in(data, band), data.snapshots or UNKNOWN_SNAPSHOTS
        return cls(data.frequencies[used], snapshots, known_csm=data.csm[used])

    @staticmethod
    def bins_in(data: CrossSpectra, band: Band | None) -> np.ndarray:
        """Which of the given bins lie in `band`."""
        low, high = band or (0, np.inf)
        used = (data.frequencies > 0) & (data.frequencies >= low) & (data.frequencies <= high)
        if not used.any():
            raise InputError(
                f"the cross-spectra ({data.frequencies[0]:g} to {data.frequencies[-1]:g} Hz) have "
                "no bin above 0 Hz in the band; widen it"
            )
        return used

    @cached_property
    def csm(self) -> np.ndarray:
        """`(bins, mics, mics)`, the mean of `X_i · conj(X_j)` in one-sided Pa² a bin."""
        if self.known_csm is not None:
            return self.known_csm
        assert self.recording and self.frame
        return welch.measure_csm(self.recording, self.frame, self.frequencies)

    @cached_property
    def sounding_frequencies(self) -> np.ndarray:
        """Hertz `(bins,)` of the sound in each bin: its centre, or a tone that fills it."""
        width = self.bin_width
        if not self.recording or np.ptp(self.frequencies) > width * (len(self.frequencies) - 0.5):
            return self.frequencies  # the window is not known, or bins are missing
        is_line = spectral_lines(diagonal(self.csm).mean(axis=1))
        return self.frequencies + width * tone_offsets(self.csm, self.snapshots, is_line)

    @cached_property
    def along_rig(self) -> tuple[np.ndarray, np.ndarray]:
        """See `Background.along`."""
        assert self.background
        return self.background.along(self.csm, self.frequencies)

    @cached_property
    def own_power(self) -> np.ndarray:
        """Pa² `(bins,)` at the average microphone, less what the background may account for."""
        power = diagonal(self.csm).mean(axis=1)
        if not self.background:
            return power
        present, usual = self.along_rig
        return (power - np.minimum(present, 2 * usual).sum(axis=1) / self.csm.shape[1]).clip(0)

    @property
    def frame_duration(self) -> float | None:
        """Seconds. For cross-spectra it follows from the bins, if they are those of an FFT."""
        return 1 / self.bin_width if self.bin_width else None

    @property
    def time_scale(self) -> float:
        """See `speech.time_scale`."""
        return time_scale_of(self.recording, self.frequencies[-1])

    @property
    def bin_width(self) -> float:
        """Hertz that one bin covers; 0 for cross-spectra at separate frequencies."""
        if self.recording and self.frame:
            return self.recording.rate / self.frame
        gaps = np.diff(self.frequencies)
        if len(gaps) + 1 < FEWEST_CONTIGUOUS_BINS or np.ptp(gaps) > 0.02 * gaps.mean():
            return 0.0
        return float(gaps.mean())

    def of(self, recording: Recording) -> Self:
        """The same bins of another recording, such as a part of this one."""
        assert self.frame
        snapshots = welch.snapshots(recording, self.frame)
        return replace(self, snapshots=snapshots, recording=recording, known_csm=None)

    def select(self, rows: np.ndarray) -> Self:
        """These channels alone."""
        some = replace(self, background=self.background and self.background.select(rows))
        if self.recording:
            return some.of(self.recording.select(rows))
        return replace(some, known_csm=self.csm[:, rows[:, None], rows])

    def scaled(self, gains: np.ndarray) -> Self:
        """Each channel times its gain."""
        scaled = replace(self, background=self.background and self.background.scaled(gains))
        if self.recording:
            return scaled.of(self.recording.scaled(gains))
        return replace(scaled, known_csm=self.csm * np.outer(gains, gains))

    def opening(self, seconds: float) -> Self:
        """The first `seconds` alone, of a recording that lasts longer."""
        if not (self.recording and self.frame):
            return self
        length = max(round(seconds * self.recording.rate), AMPLE_FRAMES * self.frame)
        return self if length >= self.recording.length else self.of(self.recording.crop(0, length))


def time_scale_of(recording: Recording | None, top_frequency: float) -> float:
    """See `speech.time_scale`. Cross-spectra have no rate, and may hold a single low bin."""
    if recording:
        return speech.time_scale(recording.rate)
    is_audible = LOWEST_AUDIBLE_TOP <= top_frequency <= speech.AUDIO_RATES[0]
    return 1.0 if is_audible else speech.time_scale(2 * top_frequency)


def choose_frame(recording: Recording, delay_spread: float, band: Band | None = None) -> int:
    """The frame length, a power of two, for arrivals that spread over `delay_spread` seconds."""
    rate, length = recording.rate, recording.length
    if length < 2 * SHORTEST_FRAME:
        raise InputError(
            f"the recording has only {length} samples; at least {2 * SHORTEST_FRAME} are needed"
        )
    least = max(_power_of_two(LEAST_FRAME_OVER_DELAY * delay_spread * rate), SHORTEST_FRAME)
    wanted = FRAME_OVER_DELAY * delay_spread * rate
    if band:
        wanted = max(wanted, FEWEST_BINS * rate / (band[1] - band[0] or band[1] / 8))
    usual = min(speech.FRAME * speech.time_scale(rate) * rate, length / AMPLE_FRAMES)
    frame = _power_of_two(max(wanted, usual / np.sqrt(2), least))
    share_in_band = min(1, 2 * (band[1] - band[0]) / rate) if band else 1
    bytes_a_sample = 4 * share_in_band * recording.channels**2
    while frame > least and length < FEWEST_FRAMES * frame:
        frame //= 2
    while frame > SHORTEST_FRAME and (length < 2 * frame or frame * bytes_a_sample > MAX_CSM_BYTES):
        frame //= 2
    return frame


def band_frequencies(frame: int, rate: float, band: Band | None) -> np.ndarray:
    """The bins' frequencies in `band`, or the nearest one to a band too narrow to hold any."""
    frequencies = np.fft.rfftfreq(frame, 1 / rate)[FIRST_BIN:-1]
    if band is None:
        return frequencies
    inside = frequencies[(frequencies >= band[0]) & (frequencies <= band[1])]
    return inside if len(inside) else frequencies[[np.abs(frequencies - band[0]).argmin()]]


def loudest_in_bands(power: np.ndarray, count: int) -> np.ndarray:
    """The index of the highest `power` `(bins,)` in each of `count` bands: no tone is missed."""
    bands = np.array_split(np.arange(len(power)), min(count, len(power)))
    return np.array([band[power[band].argmax()] for band in bands])


def spectral_lines(power: np.ndarray) -> np.ndarray:
    """Which bins of `power` `(bins,)` hold a tone."""
    return power > LINE_HEIGHT * scipy.ndimage.median_filter(power, LINE_SURROUNDINGS)


def _power_of_two(least: float) -> int:
    return 1 << int(np.ceil(np.log2(max(least, 1))))
