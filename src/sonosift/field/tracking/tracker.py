"""`Tracker`, which follows sources in a stream."""

from collections import Counter, deque
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sonosift.acoustics.boards import Board, Mics
from sonosift.acoustics.levels import decibels
from sonosift.acoustics.region import Directions, Region
from sonosift.acoustics.wiring import usual_channels, wired
from sonosift.declaring import check_names, listing
from sonosift.dsp import speech
from sonosift.dsp.covariance import diagonal
from sonosift.dsp.health import refuse_non_finite
from sonosift.dsp.recording import Recording
from sonosift.errors import InputError, Limitation, warn
from sonosift.field.arrays import given_array
from sonosift.field.delays.choosing import needs_delays
from sonosift.field.likelihood.bins import Bins
from sonosift.field.measurement import SHORTEST_FRAME
from sonosift.field.model import Ambient, reference_row
from sonosift.field.moving.noticing import noticed_spin
from sonosift.field.options import Options
from sonosift.field.problem import Problem, pose
from sonosift.field.screening import screened
from sonosift.field.search.describing import geometry_limitations
from sonosift.field.search.locator import parameter_space
from sonosift.field.search.segments import segment_duration
from sonosift.field.search.spectra import spectra_at
from sonosift.field.tracking.association import Association
from sonosift.field.tracking.by_delays import DelayTracker
from sonosift.field.tracking.cutting import Cutter
from sonosift.field.tracking.following import Follower, Part
from sonosift.field.tracking.options import STREAM_OPTIONS
from sonosift.field.tracking.pauses import Pauses
from sonosift.field.tracking.reach import in_known_region, ranging_limit
from sonosift.field.tracking.settings import TRACKING
from sonosift.field.tracking.small_array import voter_for
from sonosift.field.tracking.track_audio import TrackAudio
from sonosift.field.tracking.turns import Turns
from sonosift.field.tracking.untracked import Ledger
from sonosift.field.tracking.windows import TrackPoint, Window
from sonosift.field.wiring import check_wiring
from sonosift.parallel import own_threads

SHORTEST_WINDOW = 2 * SHORTEST_FRAME  # samples
LONGEST_WINDOW = 100  # times the usual one: several windows are held in memory
LOOK_AHEAD = TRACKING.gating.look_ahead
FAR_NOTE = (
    "track {} is mostly too far off for the array to tell its range, and so its level at 1 m; "
    'trust its direction from the array, or give `region="directions"`'
)
ROTOR_WARNING = (
    "a rotor is heard: {}. Tracks do not describe it; use decompose, and give `rpm` or "
    "`tacho`, with `hub` and `axis`"
)
SHARED_NOTE = (
    "a steady signal that all channels share was taken for hum or crosstalk, and has no track; "
    "steady sound from far along the array's axis looks the same"
)


@dataclass(frozen=True, eq=False)
class _Held:
    """Calibrated `samples` that wait for the later ones, from the first to the second of `span`.

    `sound` is their power and its coherent share, each `(bins,)`.
    """

    span: tuple[float, float]
    samples: np.ndarray
    parts: list[Part]
    sound: tuple[np.ndarray, np.ndarray] | None = None


class Tracker:
    """Follows sources in audio that arrives in blocks.

    Attributes
    ----------
    window, latency : float
        The most seconds from one `Window` to the next, and from its start until it comes out.
        `latency` grows once a stream is tracked by its delays.
    """

    @listing(STREAM_OPTIONS)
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
        reference : int, from 0; the channel that the audio is heard at (default: the first in use)
        sample : Recording; the channels are checked on it (default: the first window with sound)
        **options

        Notes
        -----
        `sources` is accepted too, and has no effect: each window has its own number.
        """
        options.pop("sources", None)
        check_names(options, [*STREAM_OPTIONS, "reference", "sample"], "Tracker")
        self.rate, self._size = rate, _window_size(window, rate)
        self.window = self._size / rate
        self.latency = (LOOK_AHEAD + 1) * self.window
        if (mics := given_array(mics, options.pop("steering", None))) is None:
            raise InputError("tracking needs `mics` or `steering`")
        self._mics, self._reference, self._is_fixed = mics, reference, window is not None
        self._options = Options(mics, region, **options)
        channels = sample.channels if sample else usual_channels(mics)
        self._waiting = np.empty((channels, 0), np.float32)
        self._held: deque[_Held] = deque()
        self._taken = 0  # samples
        self.problem: Problem | None = None
        self._by_delays: DelayTracker | None = None
        if sample:
            self._prepare(sample)

    @property
    def notes(self) -> tuple[str, ...]:
        """Standing limits of the geometry, for the stream so far."""
        if not self.problem:
            return ()
        if self._by_delays:
            return tuple(self._by_delays.notes)
        notes = self._array_notes + [SHARED_NOTE] * self._follower.has_shared
        if tracks := self._association.confirmed:
            positions = np.array([track.positions[-1] for track in tracks])
            notes += geometry_limitations(self.problem, positions)
        if far := ", ".join(str(n) for n, excess in self._too_far.items() if excess > 0):
            notes.append(FAR_NOTE.format(far))
        return tuple(notes)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Doubts about the channels and, once the stream has ended, about sound with no track."""
        return self.problem.warnings if self.problem else ()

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
        while not self._by_delays and self._waiting.shape[1] >= self._size:
            self._take_window()
            if len(self._held) > LOOK_AHEAD:
                windows += self._give(is_last=False)
        if self._by_delays:
            block, self._waiting = self._waiting, self._waiting[:, :0]
            windows += self._by_delays.push(block)
        return windows

    @own_threads()
    def flush(self) -> list[Window]:
        """End the stream.

        Returns
        -------
        list of Window
            The remaining ones.
        """
        if self._waiting.size and not self._by_delays:
            self._take_window()
        if self._by_delays:
            last = self.push(self._waiting[:, :0]) + self._by_delays.flush()
            self._doubt(self._by_delays.doubts if last else [])
            return last
        count = -(-self._taken // self._size)
        if self.problem and count <= LOOK_AHEAD:  # too short to confirm a track in the usual way
            self._association.confirm((count + 1) // 2 / TRACKING.fit.hits_in_rooms)
        rest = [self._give(is_last=left == 1) for left in range(len(self._held), 0, -1)]
        if self.problem and rest:
            self._doubt(self._ledger.warnings())
        return [window for windows in rest for window in windows]

    def _doubt(self, doubts: list[str]) -> None:
        assert self.problem
        warn(doubts)
        self.problem = replace(self.problem, warnings=(*self.problem.warnings, *doubts))

    def _prepare(self, sample: Recording) -> None:
        """Check the channels on `sample`, and set up for windows of them."""
        if needs_delays(whole := pose(sample, self._options)):
            self._waiting = np.hstack([*(held.samples for held in self._held), self._waiting])
            first = self._taken - len(self._held) * self._size
            self._held.clear()
            self._by_delays = DelayTracker(whole, self._size, self._reference, first)
            self.problem, self.latency = self._by_delays.problem, self._by_delays.latency
            warn(self.warnings)
            return
        whole = in_known_region(screened(whole), self._size, TRACKING)
        steering, calibrated = whole.steering, whole.measurement.recording
        assert calibrated
        opening = whole.measurement.opening(segment_duration(whole.measurement))
        doubts = _rotor(replace(whole, measurement=opening))
        messages = (*whole.warnings, *(doubts or check_wiring(opening, steering, whole.channels)))
        self._array_notes = [str(text) for text in messages if isinstance(text, Limitation)]
        warnings = tuple(text for text in messages if not isinstance(text, Limitation))
        cutter = Cutter(whole, self._size, self._is_fixed, TRACKING.pace)
        self.problem = replace(cutter.problem(1), warnings=warnings)
        measurement, window = self.problem.measurement, self.window
        warn(warnings)

        gains = np.ones(calibrated.channels) if calibrated.gains is None else calibrated.gains
        self._gains = gains.astype(np.float32)[:, None]
        self._pauses = Pauses(measurement, steering, TRACKING.quiet)
        voter = voter_for(self.problem, TRACKING)
        self._ledger = Ledger(measurement, steering, TRACKING.untracked)
        self._too_far: Counter[int] = Counter()  # how many more of a track's points are, than not
        scale = speech.time_scale(self.rate)
        self._association = Association(steering, window, scale, TRACKING.gating)
        self._follower = Follower(cutter, voter, self._pauses, self._association, TRACKING)
        self._turns = Turns(speech.SHORTEST_PAUSE * scale)
        row = reference_row(whole.channels, self._reference)
        start = self._taken - len(self._held) * self._size
        self._audio = TrackAudio(
            steering,
            self._association,
            self.rate,
            row,
            start,
            bool(voter),
            TRACKING.audio,
            measurement.background,
        )
        self._batch, self._filtered = TRACKING.audio.batch if voter else 1, 0  # windows
        self._held = deque(replace(h, samples=self._calibrated(h.samples)) for h in self._held)

    def _calibrated(self, samples: np.ndarray) -> np.ndarray:
        assert self.problem
        used = samples[self.problem.channels] * self._gains
        refuse_non_finite(np.isfinite(used).all(axis=1), self.problem.channels)
        return used

    def _take_window(self) -> None:
        samples, rest = np.hsplit(self._waiting, [self._size])
        length = samples.shape[1]
        if self.problem is None and length >= SHORTEST_WINDOW and np.ptp(samples, axis=1).any():
            self._prepare(Recording(samples, self.rate))
            if self._by_delays:
                return
        self._waiting = rest
        first, self._taken = self._taken, self._taken + length
        span = first / self.rate, self._taken / self.rate
        parts, sound = [Part(sum(span) / 2)], None
        if self.problem is not None:
            samples, usual = self._calibrated(samples), self.problem.measurement
            if is_whole := length >= max(self._size // 2, 2 * (usual.frame or 0)):
                self._pauses.add(Recording(samples, self.rate))
                sound = self._sound(samples)
            parts = self._follower.follow(samples, first, is_whole) or parts
        self._held.append(_Held(span, samples, parts, sound))

    def _sound(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """See `_Held.sound`. Neither the rig nor what the channels share counts."""
        pauses = self._pauses
        power = diagonal(pauses.latest).mean(axis=1, dtype=float)
        if pauses.usual.background:
            power = pauses.usual.of(Recording(samples, self.rate)).own_power
        return power, self._ledger.coherent(pauses.latest)

    def _give(self, is_last: bool) -> list[Window]:
        held = self._held.popleft()
        if self.problem is None:
            no_tracks = np.empty((0, held.samples.shape[1]), np.float32)
            return [Window(held.parts[0].time, (), no_tracks, held.samples[0])]
        audio, nearest = self._audio_of(held, is_last), np.inf
        for each in self._association.confirmed:
            for time, detection in zip(each.times, each.detections, strict=True):
                nearest = min(nearest, abs(time - sum(held.span) / 2))
                if time >= held.span[0]:  # the next windows' sound may reach back into this one
                    self._turns.add(each.number, detection.span)
        points, received = zip(*map(self._points, held.parts), strict=True)
        if held.sound:
            power, coherent = held.sound
            if self._follower.has_shared:
                power = power * (self._pauses.shared_power(np.empty((0, 3))) == 0)
            is_tracked = nearest < TRACKING.untracked.margin * self.window
            self._ledger.add(held.span, power, coherent, is_tracked)
            if len(held.parts) == 1:
                self._ledger.claim(power, received[0])
        pieces = np.array_split(audio, len(held.parts), axis=1)
        windows = [
            Window(part.time, sources, piece[1:], piece[0])
            for part, sources, piece in zip(held.parts, points, pieces, strict=True)
        ]
        turns = self._turns.ended(held.span[1], is_last)
        return [*windows[:-1], replace(windows[-1], activity=turns)]

    def _audio_of(self, held: _Held, is_last: bool) -> np.ndarray:
        if not self._filtered:
            batch = [held, *self._held][: self._batch]
            self._audio.push(np.hstack([each.samples for each in batch]))
            self._filtered = len(batch)
        self._filtered -= 1
        if is_last:
            self._audio.flush()
        return self._audio.take(held.samples.shape[1] if self._filtered else None)

    def _points(self, part: Part) -> tuple[tuple[TrackPoint, ...], dict[int, np.ndarray]]:
        """Its sources, and each one's spectrum at a microphone."""
        tracks = [track for track in self._association.confirmed if part.time in track.times]
        if not (tracks and part.problem and (sound := part.measurement)):
            return (), {}
        positions, steering = self._association.positions(tracks, part.time), part.problem.steering
        space = replace(parameter_space(part.problem), multipoles=0)
        coordinates = space.region.coordinates(positions)
        if sound.frame == self._pauses.usual.frame:
            sound = self._pauses.without_shared(sound, positions)
        spectra = spectra_at(Bins.all(space, sound), coordinates, TRACKING.search).emitters
        levels = decibels(spectra.sum(axis=0), part.problem.medium).tolist()
        numbers, ranges = [track.number for track in tracks], steering.ranges(positions)
        for track, distance in zip(tracks, ranges, strict=True):
            frequency = track.detections[track.times.index(part.time)].frequency
            if frequency and not (steering.far_field or part.problem.region_given):
                self._too_far[track.number] += (
                    1 if distance > ranging_limit(steering, frequency) else -1
                )
        received = dict(zip(numbers, (spectra / ranges**2).T, strict=True))
        return tuple(map(TrackPoint, numbers, positions, levels)), received


def _rotor(problem: Problem) -> list[str]:
    """A warning if the sound turns: a window then holds a ring, which passes for still tracks."""
    bins, mics = len(problem.measurement.frequencies), len(problem.channels)
    silence = Ambient(np.zeros((bins, mics)), np.zeros(bins))
    spin = noticed_spin(problem.sound_field([], silence, np.ones(mics)))
    return [ROTOR_WARNING.format(spin)] if spin else []


def _window_size(window: float | None, rate: float) -> int:
    if not 0 < rate < np.inf:
        raise InputError(f"the sampling rate must be a positive number of hertz, not {rate}")
    usual = speech.TRACKING_WINDOW * speech.time_scale(rate)
    window = usual if window is None else window
    shortest, longest = SHORTEST_WINDOW / rate, LONGEST_WINDOW * usual
    if not shortest <= window <= longest:
        raise InputError(f"`window` must be from {shortest:g} to {longest:g} s, not {window:g}")
    return round(window * rate)
