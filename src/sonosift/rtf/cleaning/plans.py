"""From what is known of the talker and the noise to a `Cleaner`."""

from dataclasses import dataclass, field

import numpy as np

from sonosift.dsp import speech
from sonosift.dsp.cacgmm import squared_norms
from sonosift.dsp.covariance import diagonal
from sonosift.dsp.recording import Recording
from sonosift.dsp.relative import Rtf
from sonosift.dsp.stft import Stft
from sonosift.rtf import survey
from sonosift.rtf.cleaning.cleaner import Cleaner, Estimates, Estimator, EstimatorFor
from sonosift.rtf.cleaning.guides import Compass, DirectionGuide, Guide, ShapeGuide
from sonosift.rtf.cleaning.known import known_shape
from sonosift.rtf.cleaning.online import MOST_MICS, OnlineFilter
from sonosift.rtf.cleaning.restraint import is_much_softer
from sonosift.rtf.cleaning.selecting import Selector
from sonosift.rtf.cleaning.steady import SteadyFilter
from sonosift.rtf.prior import Match, Prior
from sonosift.rtf.survey import some_of

MOST_CHANNELS = 32  # a covariance of more is not settled by some seconds of sound
PEAK_SHARE = 0.01  # of a noise sample's frames


@dataclass(eq=False)
class Plan:
    """How to clean the channels `used` of an array, whose `reference` is among them.

    `talker` and `noise` have all the array's channels. `directional` marks the `used` ones that
    may be silent by where the sources are.
    """

    rate: float
    used: np.ndarray
    reference: int
    method: str
    talker: Prior | Rtf | None = None
    noise: Recording | None = None
    directional: np.ndarray | bool = False
    _selector: Selector | None = field(default=None, init=False)

    @property
    def match(self) -> Match | None:
        """The talker's latest match with a model, where blocks are cleaned."""
        return self._selector.match if self._selector else None

    @property
    def is_matched(self) -> bool:
        """Whether the talker is expected close to one of a model's positions."""
        return isinstance(self.talker, Prior) and not self.talker.is_sparse

    def by_blocks(self, is_live: bool) -> Cleaner:
        """For blocks of `speech_stft`: of several seconds or, if `is_live`, of any length."""
        stft = survey.speech_stft(self.rate)
        noise, scale = self._noise_covariance(stft)

        def estimator_for(rows: np.ndarray, row: int) -> Estimator:
            steady, selector = self._steady(stft, len(rows), row, is_live), None
            if self.talker or noise is not None:
                selector = Selector(self.talker, _cut(noise, rows), self.used[rows], row, self.rate)
            self._selector = selector

            def estimate(spectra: np.ndarray) -> Estimates:
                heard, talker = spectra[:, row], selector(spectra) if selector else None
                if talker is not None and self.is_matched and is_much_softer(talker, heard):
                    return heard, talker  # the model will be followed, so the time is saved
                return steady(spectra)[0], talker

            return estimate

        return self._cleaner(estimator_for, stft, scale, causal=False)

    def by_frames(self, stft: Stft, compass: Compass | None) -> Cleaner:
        """For a stream. A `compass` of the `used` channels aims it."""
        noise, scale = self._noise_covariance(stft)
        peaks = self._noise_peaks(stft, scale) if scale and not self.talker else None
        talker = known_shape(self.talker, self.used, stft) if self.talker else None
        step = stft.hop / self.rate / speech.time_scale(self.rate)

        def estimator_for(rows: np.ndarray, row: int) -> Estimator:
            guide: Guide | None = None
            if len(rows) > 1 and compass:
                guide = DirectionGuide(compass, rows, step)
            elif len(rows) > 1 and (talker is not None or noise is not None):
                guide = ShapeGuide(_cut(talker, rows), _cut(noise, rows), step, peaks)
            return OnlineFilter(stft, self.rate, len(rows), row, guide)

        return self._cleaner(estimator_for, stft, scale, causal=True)

    def _cleaner(
        self, estimator_for: EstimatorFor, stft: Stft, scale: float, causal: bool
    ) -> Cleaner:
        row = int(np.searchsorted(self.used, self.reference))
        is_matched = self.is_matched and not causal
        cleaner = Cleaner(
            estimator_for,
            stft,
            self.rate,
            row,
            self.method,
            causal,
            self.directional,
            scale,
            is_matched,
        )
        cleaner.prepare(len(self.used))
        return cleaner

    def _steady(self, stft: Stft, mics: int, row: int, is_live: bool) -> Estimator:
        """Takes out steady noise. A live model goes without, as it is several times quicker so."""
        if not is_live:
            steady = SteadyFilter(stft, self.rate, row)
            return lambda spectra: (steady(spectra), None)
        if isinstance(self.talker, Prior):
            return lambda spectra: (spectra[:, row], None)
        few = some_of(np.arange(mics), MOST_MICS, row)
        online = OnlineFilter(stft, self.rate, len(few), int(np.searchsorted(few, row)))
        return lambda spectra: online(spectra[:, few])

    def _noise_covariance(self, stft: Stft) -> tuple[np.ndarray | None, float]:
        """At the scale that comes second. A silent sample tells nothing."""
        if self.noise is None:
            return None, 0.0
        noise = self.noise.select(self.used)
        if not (size := float(survey.excerpt(noise).std(dtype=float))):
            return None, 0.0
        matrices = survey.noise_covariance(noise.scaled(1 / size), stft)
        peak = diagonal(matrices).max()
        return matrices / peak, size * float(np.sqrt(peak))

    def _noise_peaks(self, stft: Stft, scale: float) -> np.ndarray:
        """The power `(bins,)` at one microphone that the sample seldom exceeds, at that `scale`."""
        assert self.noise
        spectra = stft.analyse(survey.excerpt(self.noise.select(self.used)) / scale)
        power = np.quantile(squared_norms(spectra), 1 - PEAK_SHARE, axis=1) / len(self.used)
        return power.astype(np.float32)


def _cut(matrices: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if matrices is None else matrices[:, rows[:, None], rows]
