"""The default RTF estimator: the model's best positions, corrected by the data where it is clean.

Three estimates are weighed band by band, each by its expected error: that of the matched
positions, that of the talker's own time-frequency points (masked), and that of all points (plain),
which is best in a quiet room. Spectra here are `(mics, bins)`, on the DFT of the model's taps.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from sonosift.dsp.covariance import TINY, covariance, diagonal, unit_trace
from sonosift.dsp.recording import Recording
from sonosift.dsp.relative import Rtf
from sonosift.dsp.stft import Stft
from sonosift.parallel import own_threads
from sonosift.rtf import survey
from sonosift.rtf.conversions import with_unit_pulse
from sonosift.rtf.matching import Matcher, MismatchTest
from sonosift.rtf.model import Model
from sonosift.rtf.prior import Match

BREADTH = 0.1  # the mixture's share in the talker's class, which forgives the model's errors
# The least errors, as shares of the RTF's power, so that no estimate is trusted blindly.
MATCH_FLOOR = 0.006  # the talker stands between the training positions
ROOM_FLOOR = 0.04  # and the room has changed
MASK_FLOOR = 0.03  # masks cut into the talker's reverberation
MASK_LEAK = 0.3  # the share of the plain estimate's error that masks let through
CLEAN = 0.1  # impurity below which it is mostly the talker's own reverberation, which does no harm
MASK_BIAS = 6.0  # masks are drawn towards the model, so it is off by more than the two differ
PAIR_NOISE = 5.0  # times more error: between two channels, an interferer hardly shows as impurity
BAND_SHARE = 0.25  # of all bins are judged together: the error of a single bin is chance
OUTSIDE = 0.12  # of the RTF's power: a larger difference that noise cannot explain

OUTSIDE_WARNING = (
    "the talker seems to be outside the model's area, or silent, so the result relies on the "
    "recording; learn a model that covers the talker's place"
)
ROOM_WARNING = (
    "the reverberation does not match the model's: the room has changed, or the training places "
    "are too far apart; the result relies more on the recording"
)


@dataclass(frozen=True, eq=False)
class BlindEstimate:
    """The `rtf`, each of its bins' `sinr` `(bins,)` in dB, and whether the talker is `inside`."""

    rtf: Rtf
    sinr: np.ndarray
    inside: bool


@dataclass(frozen=True, eq=False)
class _Candidates:
    """The three estimates, the `spread` among the matched positions, and the bins' `impurity`."""

    matched: np.ndarray
    masked: np.ndarray
    plain: np.ndarray
    spread: np.ndarray
    impurity: np.ndarray

    @property
    def power(self) -> np.ndarray:
        """The RTF's power by band, without peaks that only the model has."""
        magnitude = np.minimum(np.abs(self.matched), np.abs(self.masked) + 0.5)
        return _band_mean(magnitude**2) + 1e-6

    @property
    def noise_error(self) -> np.ndarray:
        """The squared error that noise gives the plain estimate, even where the RTF is weak."""
        return _band_mean(self.impurity) * np.maximum(self.power, 0.5)

    @property
    def unexplained(self) -> np.ndarray:
        """The squared difference between model and data, beyond what noise explains."""
        return (self._distance(self.masked) - self.noise_error).clip(0)

    def fused(self, test: MismatchTest, is_dense: bool) -> tuple[np.ndarray, np.ndarray]:
        """The inverse-variance weighted mean of the three, and its variance."""
        variances = self._variances(test, is_dense)
        variance = 1 / np.sum(1 / variances, axis=0)
        estimates = np.array([self.matched, self.masked, self.plain])
        return variance * np.sum(estimates / variances, axis=0), variance

    def _variances(self, test: MismatchTest, is_dense: bool) -> np.ndarray:
        floor = MATCH_FLOOR if test.same_room else ROOM_FLOOR
        matched = _band_mean(self.spread) + floor * self.power
        # A sparse model has no better guess to offer, however noisy the data are.
        noise_error = self.noise_error * (PAIR_NOISE if len(self.plain) == 2 and is_dense else 1)
        masked = MASK_LEAK * noise_error + MASK_FLOOR * self.power
        harmful_share = (_band_mean(self.impurity) / CLEAN).clip(0.1, 1)
        plain = harmful_share * noise_error + 1e-9
        if test.talker_detected:
            # Data that disagree with the model then hold another source, unless all is clean.
            suspicion = min(self.impurity.mean() / (2 * CLEAN), 1) ** 2
            masked += suspicion * (self._distance(self.masked) - 2 * matched).clip(0)
            plain += suspicion * (self._distance(self.plain) - 2 * matched).clip(0)
        else:
            unexplained = (self._distance(self.masked) - noise_error).clip(0)
            matched += MASK_BIAS * unexplained
            masked += MASK_BIAS / 2 * unexplained
        return np.array([matched, masked, plain])

    def _distance(self, estimate: np.ndarray) -> np.ndarray:
        return _band_mean(np.abs(estimate - self.matched) ** 2)


@own_threads()
def blind_estimate(
    recording: Recording, model: Model, noise: Recording | None, mics: np.ndarray | None = None
) -> BlindEstimate:
    """The RTF of a talker who keeps still, from `mics`: by default the channels that work.

    The other channels get the model's alone.
    """
    warnings: list[str] = []
    if mics is None:
        mics, warnings = survey.working_channels(recording, model.reference)
    row = int(np.searchsorted(mics, model.reference))
    samples = survey.excerpt(recording.select(mics))
    scale = float(samples.std()) or 1.0
    samples /= scale
    spectra = survey.speech_stft(model.rate).analyse(samples)

    matcher = Matcher.of(model.prior, mics, spectra)
    (match,) = matcher.matches()
    test = matcher.mismatch_test([match])
    posterior = _posterior(matcher, match)

    spectrum, variance = _matched_spectrum(model, match)
    masked = _short_spectrum(_masked_covariance(spectra, posterior), row, model)
    background = None if noise is None else noise.select(mics)
    mixture, impurity = _plain_covariance(samples, background, scale, model)
    plain = _short_spectrum(mixture, row, model)
    candidates = _Candidates(spectrum[mics], masked, plain, variance[mics], impurity)
    spectrum[mics], variance[mics] = candidates.fused(test, not model.prior.is_sparse)
    variance[model.reference] = 0

    inside = test.talker_detected or _agrees_with_model(candidates, row)
    rtf = Rtf(
        with_unit_pulse(np.fft.irfft(spectrum, model.taps), model.reference, model.delay),
        model.delay,
        model.rate,
        model.reference,
        method="prior",
        uncertainty=np.sqrt(variance.T),
        position=model.prior.position(match) if inside else None,
        warnings=(*warnings, *mismatch_warnings(inside, test.same_room)),
    )
    return BlindEstimate(rtf, _sinr_db(matcher.power, posterior, model.taps), inside)


def mismatch_warnings(inside: bool, same_room: bool) -> list[str]:
    """What to tell the user of a recording that the model does not fit."""
    if not inside:
        return [OUTSIDE_WARNING]
    return [] if same_room else [ROOM_WARNING]


def pause_sinr(recording: Recording, noise: Recording, reference: int, taps: int) -> np.ndarray:
    """Each bin's SINR `(bins,)` in dB at the `reference`, from the recording and its noise."""
    stft = survey.speech_stft(recording.rate)

    def power(part: Recording) -> np.ndarray:
        matrices = survey.noise_covariance(part.select([reference]), stft)
        return _on_tap_bins(matrices[:, 0, 0].real, taps)

    background = power(noise)
    excess = (power(recording) - background) / (background + TINY)
    return 10 * np.log10(excess.clip(1e-3))


def _posterior(matcher: Matcher, match: Match) -> np.ndarray:
    prior, mixture = matcher.prior, matcher.shape
    talker = (1 - BREADTH) * prior.covariance(match, matcher.mics) + BREADTH * mixture
    return survey.talker_posterior(matcher.directions, talker, mixture, rounds=2)


def _matched_spectrum(model: Model, match: Match) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean and variance of the matched positions' spectra, for all microphones."""
    spectra = np.fft.rfft(model.relative_ir[match.indices].astype(float))
    mean = np.tensordot(match.weights, spectra, 1)
    return mean, np.tensordot(match.weights, np.abs(spectra - mean) ** 2, 1)


def _masked_covariance(spectra: np.ndarray, posterior: np.ndarray) -> np.ndarray:
    """Of the points that the talker holds together with their neighbours in the window's lobe."""
    return covariance(spectra, uniform_filter1d(posterior, 5, axis=0).clip(0) ** 2)


def _plain_covariance(
    samples: np.ndarray, noise: Recording | None, scale: float, model: Model
) -> tuple[np.ndarray, np.ndarray]:
    """The covariance of all `samples`, less that of `noise / scale`; and the bins' impurity.

    The impurity is about the share of a bin's power that its strongest component leaves.
    """
    short = survey.speech_stft(model.rate)
    stft = Stft(2 * short.frame, 2 * short.hop)  # holds more of the reverberation in one component
    mixture = covariance(stft.analyse(samples))
    impurity = 1 - np.linalg.norm(unit_trace(mixture), axis=(1, 2)).clip(0, 1) ** 1.15
    if noise is not None:
        background = survey.noise_covariance(noise, stft) / scale**2
        # A fifth of every channel's power stays, or the RTF would be divided by almost nothing.
        ratio = (diagonal(mixture) / diagonal(background)).min(axis=1)
        mixture -= background * (0.8 * ratio).clip(0, 1)[:, None, None]
    return mixture, _on_tap_bins(impurity, model.taps)


def _short_spectrum(matrices: np.ndarray, row: int, model: Model) -> np.ndarray:
    """The spectra of the relative responses that covariances give, cut to the model's taps."""
    notch_floor = 1e-3 * diagonal(matrices).mean(axis=1) + TINY
    rtf = matrices[..., row] / np.maximum(matrices[:, row, row].real, notch_floor)[:, None]
    circular = np.fft.irfft(rtf.T)
    lags, frame = np.arange(model.taps) - model.delay, circular.shape[1]
    return np.fft.rfft(circular[:, lags % frame] * (lags < frame / 2))


def _agrees_with_model(candidates: _Candidates, row: int) -> bool:
    unexplained = np.delete(candidates.unexplained, row, axis=0).sum()
    return bool(unexplained <= OUTSIDE * np.delete(candidates.power, row, axis=0).sum())


def _sinr_db(power: np.ndarray, posterior: np.ndarray, taps: int) -> np.ndarray:
    talker = _on_tap_bins(np.sum(posterior * power, axis=1), taps)
    rest = _on_tap_bins(np.sum((1 - posterior) * power, axis=1), taps)
    return 10 * np.log10((talker + TINY) / (rest + TINY))


def _on_tap_bins(values: np.ndarray, taps: int) -> np.ndarray:
    """Means of finely spaced `values` around the bins of a `taps`-point DFT."""
    width = max(round(2 * (len(values) - 1) / taps), 1)
    smooth = uniform_filter1d(values.astype(float), width).clip(0)
    return np.interp(np.fft.rfftfreq(taps), np.linspace(0, 0.5, len(values)), smooth)


def _band_mean(values: np.ndarray) -> np.ndarray:
    odd_width = int(BAND_SHARE * values.shape[-1]) // 2 * 2 + 1
    return uniform_filter1d(values, odd_width, axis=-1).clip(0)
