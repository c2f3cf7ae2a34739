"""Each track's part of one channel, from filters that follow it frame by frame.

Where the geometry explains the sound, least squares give each track's direct sound. A small array
in a room has too few microphones for that, so its tracks are separated by a mixture model, which
learns them with their echoes from the last seconds.
"""

import numpy as np

from sonosift.acoustics.geometry import spread_out
from sonosift.acoustics.steering import Steering
from sonosift.dsp import speech
from sonosift.dsp.activity import bridged, covered
from sonosift.dsp.covariance import adjoint, loaded
from sonosift.dsp.spatial_classes import SpatialClasses
from sonosift.dsp.stft import Stft, StreamFilter, frame_near
from sonosift.field.background import Background
from sonosift.field.measurement import FIRST_BIN
from sonosift.field.tracking.association import Association, Track
from sonosift.field.tracking.settings import Audio


class TrackAudio:
    """Filters a stream whose first sample is number `start`, as microphone `reference` heard it.

    With `may_learn`, tracks that a room makes rough are left to the mixture model. The filters of
    the others cancel any `background`.
    """

    def __init__(
        self,
        steering: Steering,
        association: Association,
        rate: float,
        reference: int,
        start: int,
        may_learn: bool,
        limits: Audio,
        background: Background | None,
    ) -> None:
        self._steering, self._association, self._limits = steering, association, limits
        self._rate, self._reference, self._start = rate, reference, start
        scale, across = speech.time_scale(rate), steering.layout.aperture / steering.speed_of_sound
        seconds = scale * (speech.SYLLABLE if may_learn else speech.FRAME / 2)
        frame = frame_near(max(limits.frame_over_delay * across, seconds) * rate)
        self._stft = Stft(frame, frame // 2, "root-hann")
        self._frequencies = self._stft.frequencies(rate)
        self._rig = _rig_rows(background, self._frequencies, limits) if background else None
        self._margin = max(scale * speech.WORD_MARGIN, association.window)
        self._stream = StreamFilter(self._stft, self._separate, 1)
        self._masks = None
        if may_learn:
            self._masks = _Masks(steering, association, self._stft, rate, reference, limits)
        self._ready = np.empty((1, 0), np.float32)

    def push(self, samples: np.ndarray) -> None:
        self._keep(self._stream.push(samples))

    def flush(self) -> None:
        self._keep(self._stream.flush())

    def take(self, most: int | None) -> np.ndarray:
        """What is ready of the reference, then of every track so far: `(1 + tracks, samples)`."""
        self._keep(np.empty((1 + len(self._association.confirmed), 0), np.float32))
        audio, self._ready = np.hsplit(
            self._ready, [self._ready.shape[1] if most is None else most]
        )
        return audio

    def _keep(self, audio: np.ndarray) -> None:
        rows = max(len(audio), len(self._ready))
        parts = self._ready, audio
        self._ready = np.hstack([np.pad(part, ((0, rows - len(part)), (0, 0))) for part in parts])

    def _separate(self, spectra: np.ndarray) -> np.ndarray:
        tracks, hop = self._association.confirmed, self._stft.hop
        times = (self._start + hop * np.arange(spectra.shape[2])) / self._rate
        self._start += len(times) * hop
        parts = np.zeros((len(spectra), 1 + len(tracks), len(times)), spectra.dtype)
        parts[:, 0] = spectra[:, self._reference]
        is_near = np.reshape(
            [np.abs(np.subtract.outer(t.times, times)).min(axis=0) <= self._margin for t in tracks],
            (-1, len(times)),
        ).astype(bool)
        first, heard = FIRST_BIN, [tracks[n] for n in np.flatnonzero(is_near.any(axis=1))]
        if self._masks:
            self._masks.add(spectra, times, heard)
            if any(track.is_rough for track in heard):
                first = self._masks.bins.stop
                rows = [track.number for track in heard]
                parts[self._masks.bins, rows] = self._masks.images(heard, times)
        for frame in np.flatnonzero(is_near.any(axis=0)) if first < len(spectra) else ():
            near = np.flatnonzero(is_near[:, frame])
            positions = self._association.positions([tracks[n] for n in near], times[frame])
            images = self._filters(positions, first) @ spectra[first:, :, frame, None]
            parts[first:, near + 1, frame] = images[..., 0]
        return parts

    def _filters(self, positions: np.ndarray, first: int) -> np.ndarray:
        """Regularised least squares `(bins, tracks, mics)` from bin `first`, to the reference."""
        vectors = self._steering.vectors(positions, self._frequencies[first:], np.complex64)
        vectors /= np.linalg.norm(vectors[-1], axis=0)
        back, loading = adjoint(vectors), self._limits.loading
        if self._rig is None:
            gram = loaded(back @ vectors, loading)
        else:  # a track on the rig is dimmed with it
            back -= back @ self._rig[first:] @ adjoint(self._rig[first:])
            gram = back @ vectors + np.float32(loading) * np.eye(len(positions), dtype=np.float32)
        filters = np.linalg.inv(gram) @ back
        return filters * ((1 + loading) * vectors[:, self._reference, :, None])


def _rig_rows(background: Background, frequencies: np.ndarray, limits: Audio) -> np.ndarray:
    """`V` `(bins, mics, n)`, for which `I - V Vᴴ` is the inverse of the rig's sound over noise."""
    shapes, powers, floor = (
        part[background.bins_at(frequencies)] for part in background.components
    )
    noise = floor + limits.deepest_null * powers.max(axis=1) + np.finfo(float).tiny
    return (shapes * np.sqrt(powers / (powers + noise[:, None]))[:, None]).astype(np.complex64)


class _Masks:
    """The latest frames of the `bins` of speech on a few microphones, and who sounds in them."""

    def __init__(
        self,
        steering: Steering,
        association: Association,
        stft: Stft,
        rate: float,
        reference: int,
        limits: Audio,
    ) -> None:
        self._association, self._limits, self._scale = association, limits, speech.time_scale(rate)
        self._rows = spread_out(steering.mics, limits.mics, reference)
        self._steering, frequencies = steering.select(self._rows), stft.frequencies(rate)
        top = np.sum(frequencies <= speech.HIGHEST_FREQUENCY / self._scale)
        self.bins = slice(FIRST_BIN, int(top))
        self._frequencies = frequencies[self.bins]
        self._coherence = self._steering.diffuse_coherence(self._frequencies)
        self._spectra = np.empty((len(self._frequencies), len(self._rows), 0), np.complex64)
        self._times = np.empty(0)
        self._spans: dict[Track, np.ndarray] = {}

    def add(self, spectra: np.ndarray, times: np.ndarray, heard: list[Track]) -> None:
        """Take the next `spectra` `(bins, mics, frames)`, around which `heard` are detected."""
        kept = max(self._limits.context, len(times))
        self._spectra = np.dstack([self._spectra, spectra[self.bins, self._rows]])[..., -kept:]
        self._times = np.append(self._times, times)[-kept:]
        for track in heard:
            spans = [*self._spans.get(track, ()), *(each.span for each in track.detections)]
            self._spans[track] = bridged(spans, self._scale * speech.SHORTEST_PAUSE)
        self._spans = {
            track: spans[spans[:, 1] > self._times[0]]
            for track, spans in self._spans.items()
            if track in heard or np.any(spans[:, 1] > self._times[0])
        }

    def images(self, heard: list[Track], times: np.ndarray) -> np.ndarray:
        """The parts `(bins, heard, frames)` of the frames that were added last."""
        tracks = heard + [track for track in self._spans if track not in heard]
        positions = self._association.positions(tracks, times.mean())
        vectors = self._steering.vectors(positions, self._frequencies, np.complex64)
        margin = self._scale * speech.SYLLABLE  # for soft starts, and for reverberation
        active = np.array([covered(self._spans[track], self._times, margin) for track in tracks])
        images = SpatialClasses(vectors, self._coherence).images(self._spectra.copy(), active, 0)
        return images[:, : len(heard), -len(times) :]
