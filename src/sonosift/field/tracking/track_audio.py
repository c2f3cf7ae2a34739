"""Each track's direct sound, from filters that follow it frame by frame."""

import numpy as np

from sonosift.acoustics.steering import Steering
from sonosift.dsp import speech
from sonosift.dsp.covariance import adjoint, loaded
from sonosift.dsp.stft import Stft, StreamFilter, frame_near
from sonosift.field.measurement import FIRST_BIN
from sonosift.field.tracking.association import Association

FRAME_OVER_DELAY = 12  # then a frame's taper changes a delayed signal by less than -30 dB
LOADING = 0.01  # keeps the filters of two close tracks from amplifying noise


class TrackAudio:
    """Filters a stream whose first sample is number `start`, as microphone `reference` heard it."""

    def __init__(
        self,
        steering: Steering,
        association: Association,
        rate: float,
        reference: int,
        window: float,
        start: int,
    ) -> None:
        self._steering, self._association = steering, association
        self._rate, self._reference, self._start = rate, reference, start
        scale, across = speech.time_scale(rate), steering.layout.aperture / steering.speed_of_sound
        frame = frame_near(max(FRAME_OVER_DELAY * across, scale * speech.FRAME / 2) * rate)
        self._stft = Stft(frame, frame // 2, "root-hann")
        self._margin = max(scale * speech.WORD_MARGIN, window)
        self._stream = StreamFilter(self._stft, self._separate, 1)

    def push(self, samples: np.ndarray, is_last: bool) -> np.ndarray:
        """The reference, then every track so far: `(1 + tracks, samples)`."""
        audio = self._stream.push(samples)
        if not is_last:
            return audio
        rest = self._stream.flush()
        return np.hstack([np.pad(audio, ((0, len(rest) - len(audio)), (0, 0))), rest])

    def _separate(self, spectra: np.ndarray) -> np.ndarray:
        tracks = self._association.confirmed
        parts = np.zeros((len(spectra), 1 + len(tracks), spectra.shape[2]), spectra.dtype)
        parts[:, 0] = spectra[:, self._reference]
        for frame in range(spectra.shape[2]):
            time = (self._start + frame * self._stft.hop) / self._rate
            near = [t for t in tracks if np.abs(np.subtract(t.times, time)).min() <= self._margin]
            if near:
                filters = self._filters(self._association.positions(near, time))
                images = filters @ spectra[..., frame, None]
                parts[:, [track.number for track in near], frame] = images[..., 0]
        self._start += spectra.shape[2] * self._stft.hop
        return parts

    def _filters(self, positions: np.ndarray) -> np.ndarray:
        """Regularised least squares `(bins, tracks, mics)`, onward to the reference."""
        frequencies = self._stft.frequencies(self._rate)
        vectors = self._steering.vectors(positions, frequencies, np.complex64)
        vectors /= np.linalg.norm(vectors[-1], axis=0)
        back = adjoint(vectors)
        filters = np.linalg.inv(loaded(back @ vectors, LOADING)) @ back
        filters *= (1 + LOADING) * vectors[:, self._reference, :, None]
        filters[:FIRST_BIN] = 0  # a constant offset
        return filters
