"""`Tracker` and `track`."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sonosift.acoustics.boards import Board, Mics
from sonosift.acoustics.levels import decibels
from sonosift.acoustics.region import Directions, Region
from sonosift.acoustics.wiring import usual_channels, wired
from sonosift.declaring import check_names, listing
from sonosift.dsp import speech
from sonosift.dsp.health import refuse_non_finite
from sonosift.dsp.recording import Recording
from sonosift.errors import InputError, Limitation, warn
from sonosift.field.arrays import given_array, mics_of
from sonosift.field.likelihood.bins import Bins
from sonosift.field.measurement import SHORTEST_FRAME, Measurement, choose_frame
from sonosift.field.model import reference_row
from sonosift.field.options import TRACK_OPTIONS, Options
from sonosift.field.problem import Problem, delay_spread, pose
from sonosift.field.screening import screened
from sonosift.field.search.describing import geometry_limitations
from sonosift.field.search.finding import find_sources
from sonosift.field.search.locator import parameter_space
from sonosift.field.search.ranging import in_likelier_region
from sonosift.field.search.segments import segment_duration
from sonosift.field.search.settings import DEFAULT
from sonosift.field.search.spectra import spectra_at
from sonosift.field.search.voting import is_small
from sonosift.field.tracking.association import Association
from sonosift.field.tracking.fitted import FitDetector
from sonosift.field.tracking.pauses import Pauses
from sonosift.field.tracking.settings import TRACKING
from sonosift.field.tracking.small_array import SmallArrayDetector, voter_for
from sonosift.field.tracking.track_audio import TrackAudio
from sonosift.field.tracking.turns import Turns
from sonosift.field.wiring import check_wiring
from sonosift.parallel import own_threads
from sonosift.progress import steps

SHORTEST_WINDOW = 2 * SHORTEST_FRAME  # samples
LONGEST_WINDOW = 100  # times the usual one: several windows are held in memory
LOOK_AHEAD = TRACKING.gating.look_ahead
SHARED_NOTE = (
    "a steady signal that all channels share was taken for hum or crosstalk, and has no track; "
    "steady sound from far along the array's axis looks the same"
)


@dataclass(frozen=True, eq=False)
class TrackPoint:
    """One source in one window.

    Attributes
    ----------
    track : int
        Its number, from 1.
    place : ndarray, (3,)
        Its position in metres or, for directions, the unit vector towards it.
    level_db : float
        At 1 m (at the array, for directions), re 20 µPa, or 1 µPa in water.
    """

    track: int
    place: np.ndarray
    level_db: float


@dataclass(frozen=True, eq=False)
class Window:
    """One stretch of a tracked recording. Joined, the windows have its timing and length.

    Attributes
    ----------
    time : float
        Seconds, at the window's centre.
    sources : tuple of TrackPoint
        Those that sound.
    audio : ndarray, (tracks so far, samples)
        Continues each track, as the reference heard it.
    mixture : ndarray, (samples,)
        Continues the reference itself.
    activity : dict
        From a track's number to those of its turns `(n, 2)` that are now known to have ended:
        starts and ends in seconds, with pauses under 0.5 s bridged. Each turn is given once.
    """

    time: float
    sources: tuple[TrackPoint, ...]
    audio: np.ndarray
    mixture: np.ndarray
    activity: dict[int, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class _Held:
    """A window that waits for the later ones: its calibrated `samples`, and their spectra."""

    time: float
    samples: np.ndarray
    measurement: Measurement | None


class Tracker:
    """Follows sources in audio that arrives in blocks.

    Attributes
    ----------
    window, latency : float
        Seconds from one `Window` to the next, and from a window's start until it comes out.
    """

    @listing(TRACK_OPTIONS)
    def __init__(
        self,
        mics: Mics | None,
        rate: float,
        region: Region | Directions | str | None = None,
        *,
        window: float | None = None,
        reference: int | None = None,
        sample: Recording | None = None,
        **options: Any,
    ) -> None:
        """Set up for one stream.

        Parameters
        ----------
        rate : float; hertz
        window : float; seconds from one `Window` to the next (default: 0.3 at audio rates)
        reference : int, from 0; the channel that the audio is heard at (default: the first in use)
        sample : Recording; the channels are checked on it (default: the first window with sound)
        **options

        Notes
        -----
        `sources` is accepted too, and has no effect: each window has its own number.
        """
        options.pop("sources", None)
        check_names(options, [*TRACK_OPTIONS, "window", "reference", "sample"], "Tracker")
        self.rate, self._size = rate, _window_size(window, rate)
        self.window = self._size / rate
        self.latency = (LOOK_AHEAD + 1) * self.window
        if (mics := given_array(mics, options.pop("steering", None))) is None:
            raise InputError("tracking needs `mics` or `steering`")
        self._mics, self._reference = mics, reference
        self._options = Options(mics, region, **options)
        channels = sample.channels if sample else usual_channels(mics)
        self._waiting = np.empty((channels, 0), np.float32)
        self._held: deque[_Held] = deque()
        self._taken = 0  # samples
        self.problem: Problem | None = None
        if sample:
            self._prepare(sample)

    @property
    def notes(self) -> tuple[str, ...]:
        """Standing limits of the geometry, for the stream so far."""
        if not self.problem:
            return ()
        notes = self._array_notes + [SHARED_NOTE] * self._detector.has_shared
        if tracks := self._association.confirmed:
            positions = np.array([track.positions[-1] for track in tracks])
            notes += geometry_limitations(self.problem, positions)
        return tuple(notes)

    @own_threads()
    def push(self, samples: ArrayLike) -> list[Window]:
        """Take the next block.

        Parameters
        ----------
        samples : array_like, (channels, samples)

        Returns
        -------
        list of Window
            Those that are complete.
        """
        block, channels = np.asarray(samples, np.float32), len(self._waiting)
        is_first = not (self.problem or self._taken or self._waiting.size)
        if is_first and block.ndim == 2 and isinstance(self._mics, Board | str):
            wired(self._mics, channels := len(block))  # its stream, or its microphones alone
            self._waiting = block[:, :0]
        if block.ndim != 2 or len(block) != channels:
            raise InputError(f"a block must be ({channels}, samples), not {block.shape}")
        self._waiting, windows = np.hstack([self._waiting, block]), []
        while self._waiting.shape[1] >= self._size:
            self._take_window()
            if len(self._held) > LOOK_AHEAD:
                windows.append(self._give(is_last=False))
        return windows

    @own_threads()
    def flush(self) -> list[Window]:
        """End the stream.

        Returns
        -------
        list of Window
            The remaining ones.
        """
        if self._waiting.size:
            self._take_window()
        count = -(-self._taken // self._size)
        if self.problem and count <= LOOK_AHEAD:  # too short to confirm a track in the usual way
            self._association.confirm((count + 1) // 2 / TRACKING.fit.hits_in_rooms)
        return [self._give(is_last=left == 1) for left in range(len(self._held), 0, -1)]

    def _prepare(self, sample: Recording) -> None:
        """Check the channels on `sample`, and set up for windows of them."""
        whole = _in_known_region(screened(pose(sample, self._options)))
        steering, calibrated = whole.steering, whole.measurement.recording
        assert calibrated
        opening = whole.measurement.opening(segment_duration(whole.measurement))
        messages = (*whole.warnings, *check_wiring(opening, steering, whole.channels))
        self._array_notes = [str(text) for text in messages if isinstance(text, Limitation)]
        warnings = tuple(text for text in messages if not isinstance(text, Limitation))
        blank = Recording(np.zeros((calibrated.channels, self._size), np.float32), self.rate)
        band, window = self._options.band, self.window
        frame = choose_frame(blank, delay_spread(steering, whole.region), band)
        measurement = Measurement.of_recording(blank, frame, band)
        self.problem = replace(whole, measurement=measurement, warnings=warnings)
        warn(warnings)

        gains = np.ones(calibrated.channels) if calibrated.gains is None else calibrated.gains
        self._gains = gains.astype(np.float32)[:, None]
        self._pauses = Pauses(measurement, steering, TRACKING.quiet)
        self._detector: FitDetector | SmallArrayDetector
        if voter := voter_for(self.problem, TRACKING):
            self._detector = SmallArrayDetector(self.problem, voter, self._pauses, TRACKING)
        else:
            self._detector = FitDetector(self.problem, self._pauses, TRACKING)
        scale = speech.time_scale(self.rate)
        self._association = Association(steering, window, scale, TRACKING.gating)
        self._turns = Turns(speech.SHORTEST_PAUSE * scale)
        row = reference_row(whole.channels, self._reference)
        start = self._taken - len(self._held) * self._size
        self._audio = TrackAudio(
            steering, self._association, self.rate, row, start, bool(voter), TRACKING.audio
        )
        self._batch, self._filtered = TRACKING.audio.batch if voter else 1, 0  # windows
        self._held = deque(replace(h, samples=self._calibrated(h.samples)) for h in self._held)

    def _calibrated(self, samples: np.ndarray) -> np.ndarray:
        assert self.problem
        used = samples[self.problem.channels] * self._gains
        refuse_non_finite(np.isfinite(used).all(axis=1), self.problem.channels)
        return used

    def _take_window(self) -> None:
        samples, self._waiting = np.hsplit(self._waiting, [self._size])
        length, measurement = samples.shape[1], None
        if self.problem is None and length >= SHORTEST_WINDOW and np.ptp(samples, axis=1).any():
            self._prepare(Recording(samples, self.rate))
        time = (self._taken + length / 2) / self.rate
        span = self._taken / self.rate, (self._taken + length) / self.rate
        self._taken += length
        if self.problem is not None:
            samples, usual = self._calibrated(samples), self.problem.measurement
            if length >= max(self._size // 2, 2 * (usual.frame or 0)):
                self._pauses.add(recording := Recording(samples, self.rate))
                measurement = usual.of(recording)
                self._association.add(time, self._detector.detect(measurement, span))
        self._held.append(_Held(time, samples, measurement))

    def _give(self, is_last: bool) -> Window:
        held = self._held.popleft()
        if self.problem is None:
            no_tracks = np.empty((0, held.samples.shape[1]), np.float32)
            return Window(held.time, (), no_tracks, held.samples[0])
        audio = self._audio_of(held, is_last)
        for each in self._association.confirmed:
            for time, detection in zip(each.times, each.detections, strict=True):
                if time >= held.time:  # the next windows' sound may reach back into this one
                    self._turns.add(each.number, detection.span)
        turns = self._turns.ended(held.time + held.samples.shape[1] / self.rate / 2, is_last)
        return Window(held.time, self._points(held), audio[1:], audio[0], turns)

    def _audio_of(self, held: _Held, is_last: bool) -> np.ndarray:
        if not self._filtered:
            batch = [held, *self._held][: self._batch]
            self._audio.push(np.hstack([each.samples for each in batch]))
            self._filtered = len(batch)
        self._filtered -= 1
        if is_last:
            self._audio.flush()
        return self._audio.take(held.samples.shape[1] if self._filtered else None)

    def _points(self, held: _Held) -> tuple[TrackPoint, ...]:
        tracks = [track for track in self._association.confirmed if held.time in track.times]
        if not (tracks and self.problem and held.measurement):
            return ()
        positions = self._association.positions(tracks, held.time)
        space = replace(parameter_space(self.problem), multipoles=0)
        coordinates = space.region.coordinates(positions)
        sound = self._pauses.without_shared(held.measurement, positions)
        spectra = spectra_at(Bins.all(space, sound), coordinates, TRACKING.search)
        levels = decibels(spectra.emitters.sum(axis=0), self.problem.medium).tolist()
        return tuple(map(TrackPoint, (track.number for track in tracks), positions, levels))


def _in_known_region(problem: Problem) -> Problem:
    """A stream keeps one region, so its opening decides whether a small array tells range."""
    if problem.region_given or not is_small(problem, DEFAULT.voting):
        return in_likelier_region(problem, DEFAULT)
    if problem.steering.far_field and problem.near_region is None:
        return problem
    opening = problem.measurement.opening(segment_duration(problem.measurement))
    found, findings = find_sources(replace(problem, measurement=opening), DEFAULT)
    return problem.over(found.region if len(findings.fit) else Directions())


def _window_size(window: float | None, rate: float) -> int:
    if not 0 < rate < np.inf:
        raise InputError(f"the sampling rate must be a positive number of hertz, not {rate}")
    usual = speech.TRACKING_WINDOW * speech.time_scale(rate)
    window = usual if window is None else window
    shortest, longest = SHORTEST_WINDOW / rate, LONGEST_WINDOW * usual
    if not shortest <= window <= longest:
        raise InputError(f"`window` must be from {shortest:g} to {longest:g} s, not {window:g}")
    return round(window * rate)


@listing(TRACK_OPTIONS)
def track(
    recording: Recording,
    mics: Mics | None = None,
    region: Region | Directions | str | None = None,
    *,
    window: float | None = None,
    reference: int | None = None,
    **options: Any,
) -> Iterator[Window]:
    """Follow the sources of a whole recording.

    Parameters
    ----------
    recording : Recording; `mics` may be left out if it holds them
    window, reference : as for `Tracker`
    **options

    Returns
    -------
    iterator of Window
        As they are computed.
    """
    check_names(options.keys() - {"sources"}, [*TRACK_OPTIONS, "window", "reference"], "track")
    options |= {"region": region, "window": window, "reference": reference}
    return tracked(recording_tracker(recording, mics, **options), recording)


def recording_tracker(recording: Recording, mics: Mics | None = None, **options: Any) -> Tracker:
    mics = mics_of(recording, mics, options.pop("steering", None))
    return Tracker(mics, recording.rate, sample=recording, **options)


def tracked(tracker: Tracker, recording: Recording) -> Iterator[Window]:
    size = round(recording.rate * speech.time_scale(recording.rate))  # a second of audio
    for block in steps(recording.blocks(size), "Tracking", -(-recording.length // size)):
        yield from tracker.push(block)
    yield from tracker.flush()
