"""What is known beforehand of the talker in a stream, as a judgement of each new frame."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.ndimage import uniform_filter1d

from sonosift.acoustics.geometry import sphere_directions
from sonosift.acoustics.steering import Steering
from sonosift.dsp import hermitian, speech
from sonosift.dsp.cacgmm import directions_of
from sonosift.dsp.covariance import TINY, adjoint, inverse_root
from sonosift.dsp.spatial_classes import SELF_NOISE
from sonosift.dsp.stft import Stft

CANDIDATES, MOST_DIRECTIONS = 600, 64  # over the sphere; of which a stream can afford so many
ALIKE, PROBED_BINS = 0.95, 16  # the coherence from which one direction stands for another
DOMINANCE = 8.0  # of the direct sound over the rest, at a point that tells a direction
AIM_ERROR, ZONE = 15.0, 28.0  # degrees: of the user's aim; around a talker, who sways and echoes
DIFFUSE_ODDS = 0.3  # that an onset comes from no direction
DIFFUSE_POINTS = 2.0  # the same for any point
FORGETTING = 0.04  # s in which a frame's votes fade
SPARE_SHARE = 0.1  # of a frame, given to each class so that it can return
SHARPNESS = 1.3  # on the cACG's log-likelihoods: smoothing the powers blunts them again
MOST_SHARPNESS = 5.2  # the channels of a larger array are not as independent as the cACG takes them
# Factors on a guide's log odds, without which one learned class could take every point.
DIRECTION_SAY, SHAPE_SAY = 2.0, 0.5
BREADTH = 0.1  # the mixture's share in a known shape, which forgives its errors
BLUR = 200.0  # Hz, over which the talker's own echoes average out of the mixture
LOADING = 1e-3
ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Frame:
    """Unit `vectors` `(bins, mics)` and their packed outer `products`, at `power` `(bins,)`.

    `onsets` `(bins,)` marks the points where a sound begins, and `weights` are high at loud ones.
    """

    vectors: np.ndarray
    products: np.ndarray
    power: np.ndarray
    onsets: np.ndarray
    weights: np.ndarray


class Guide(Protocol):
    """`shapes` are the talker's and the others', packed `(bins, 2, mics²)`, before any learning.

    They and the frames are of the spectra after the `whitener` `(bins, mics, mics)`, if any.
    """

    whitener: np.ndarray | None
    shapes: np.ndarray

    def judge(self, frame: Frame) -> tuple[float, np.ndarray]:
        """The talker's share of the next frame, and its log odds `(bins,)` at each point."""
        ...


@dataclass(frozen=True, eq=False)
class Compass:
    """The `directions` `(n, 3)` that an array tells apart, and their `offsets` from an aim.

    Offsets are in degrees. `vectors` `(bins, mics, n)` and `coherence` are as `Steering`'s, and
    directions are told in the bins of `band`.
    """

    directions: np.ndarray
    offsets: np.ndarray
    vectors: np.ndarray
    coherence: np.ndarray
    band: slice

    @classmethod
    def of(cls, steering: Steering, aim: np.ndarray, stft: Stft, rate: float) -> "Compass":
        """For the unit vectors `aim` `(n, 3)`, any of which the user may have meant."""
        waves, frequencies = steering.plane_waves(), stft.frequencies(rate)
        low, high = np.divide(speech.ONSET_BAND, speech.time_scale(rate))
        stop = max(np.searchsorted(frequencies, min(high, steering.highest_frequency)), 2)
        band = slice(min(np.searchsorted(frequencies, low), stop // 2), stop)
        coherence = steering.diffuse_coherence(frequencies)

        directions = np.vstack([aim, sphere_directions(CANDIDATES, np.eye(3)[2])])
        offsets = np.degrees(np.arccos((directions @ aim.T).max(axis=1).clip(-1, 1)))
        # Of directions that sound alike, such as mirror images, the nearest to the aim stays.
        order = np.argsort(offsets, kind="stable")
        probed = slice(band.start, band.stop, max(stop // PROBED_BINS, 1))
        probes = waves.vectors(directions[order], frequencies[probed], np.complex64)
        white = inverse_root(coherence[probed], SELF_NOISE).astype(np.complex64) @ probes
        kept = order[_distinct(directions_of(white))]
        vectors = waves.vectors(directions[kept], frequencies, np.complex64)
        return cls(directions[kept], offsets[kept], vectors, coherence, band)


class DirectionGuide:
    """The talker is the source nearest to the aim of `compass`, on its microphones `rows`.

    Frames lie `step` seconds of speech apart.
    """

    def __init__(self, compass: Compass, rows: np.ndarray, step: float) -> None:
        whitener = inverse_root(compass.coherence[:, rows[:, None], rows], SELF_NOISE)
        self.whitener: np.ndarray | None = whitener.astype(np.complex64)
        vectors = directions_of(whitener.astype(np.complex64) @ compass.vectors[:, rows])
        self._band, self._probes = compass.band, np.ascontiguousarray(adjoint(vectors))
        self._closeness = np.exp(-0.5 * (compass.offsets / AIM_ERROR) ** 2)
        apart = np.degrees(np.arccos((compass.directions @ compass.directions.T).clip(-1, 1)))
        self._zones = 1 / (1 + (apart / ZONE) ** 6)
        self._history, self._recent = np.zeros((2, len(compass.offsets)))
        self._fading = np.exp(-step / np.array([2 * speech.NOISE_MEMORY, FORGETTING]))

        aimed = vectors[..., compass.offsets < AIM_ERROR * 2 / 3]
        shapes = np.zeros((len(vectors), 2, len(rows) ** 2), np.float32)
        shapes[:, 0] = hermitian.packed(aimed @ adjoint(aimed) / aimed.shape[2])
        self.shapes = hermitian.normalised(hermitian.normalised(shapes, 1.0))

    def judge(self, frame: Frame) -> tuple[float, np.ndarray]:
        projections = (self._probes @ frame.vectors[..., None])[..., 0]
        coherence = projections.real**2 + projections.imag**2
        # The cACG density of a direct sound in a diffuse field, over that of the field alone.
        ratios = (1 - DOMINANCE / (1 + DOMINANCE) * coherence) ** -frame.vectors.shape[1]
        ratios /= 1 + DOMINANCE
        voters, votes = ratios[self._band][frame.onsets[self._band]], np.ones(len(self._recent))
        for _ in range(ROUNDS):
            odds = voters * (votes / (votes.sum() + TINY))
            votes = 1 / (odds.sum(axis=1) + DIFFUSE_ODDS) @ odds
        self._history = self._fading[0] * self._history + votes
        self._recent = self._fading[1] * self._recent + votes
        zone = self._zones[np.argmax((self._history + 1) ** 2 * self._closeness)]
        places = np.array([zone, 1 - zone]) * (self._history + 1) ** 2 + TINY
        own, other = (places / places.sum(axis=1, keepdims=True)).astype(np.float32) @ ratios.T
        share = (self._recent @ zone + 0.1) / (self._recent.sum() + 0.3)
        return float(share), DIRECTION_SAY * np.log(
            (own + DIFFUSE_POINTS) / (other + DIFFUSE_POINTS)
        )


class ShapeGuide:
    """Knows the shape `(bins, mics, mics)` of the `talker`, of the `noise`, or of both.

    The mixture stands in for one that is not known. Frames lie `step` seconds of speech apart.
    What exceeds the `peaks` `(bins,)` of the noise, as powers at one microphone, is not that noise.
    """

    whitener: np.ndarray | None = None

    def __init__(
        self,
        talker: np.ndarray | None,
        noise: np.ndarray | None,
        step: float,
        peaks: np.ndarray | None = None,
    ) -> None:
        given = talker if talker is not None else noise
        assert given is not None
        bins, mics = given.shape[:2]
        self._peaks = np.inf if peaks is None else mics * peaks + TINY
        self._known = np.zeros((bins, 2, mics**2), np.float32)
        for n, shape in enumerate((talker, noise)):
            if shape is not None:
                self._known[:, n] = (1 - BREADTH) * hermitian.normalised(hermitian.packed(shape))
        self._rest = np.where(self._known.any(axis=2, keepdims=True), BREADTH, 1).astype("f4")
        # The talker's class must not be the worse fit to a lone talker, or it loses that talker for
        # good. So it starts no broader than the noise's, and an unknown noise is blurred.
        spread = 0.0 if talker is None else 1.0
        self._mixture = hermitian.normalised(hermitian.normalised(self._known.sum(axis=1), spread))
        self._blur = int(BLUR * step) * 2 + 1 if noise is None else 0  # a frame is two steps
        self._count, self._most = speech.SYLLABLE / step, speech.NOISE_MEMORY / step
        self._mix()

    def judge(self, frame: Frame) -> tuple[float, np.ndarray]:
        logs = log_ratios(self.shapes, frame.products)
        logs += np.log(np.maximum(frame.power / self._peaks, 1))
        share = talker_share(logs, frame.weights, 0.5)[1]
        self._count = min(self._count + 1, self._most)
        self._mixture += (frame.products - self._mixture) / np.float32(self._count)
        self._mix()
        return share, SHAPE_SAY * logs

    def _mix(self) -> None:
        mixed = self._known + self._rest * self._mixture[:, None]
        if self._blur:
            mixed[:, 1] = uniform_filter1d(mixed[:, 1], self._blur, axis=0)
        self.shapes = hermitian.normalised(mixed, LOADING)


def log_ratios(shapes: np.ndarray, products: np.ndarray) -> np.ndarray:
    """The log `(bins,)` of the first of two `shapes`' cACG density over the second's, tempered."""
    mics, (inverse, roots) = round(shapes.shape[2] ** 0.5), hermitian.inverses(shapes)
    doubled = products * hermitian.multiplicities(mics, products.dtype)
    forms = np.vecdot(inverse, doubled[:, None]).clip(1e-10) * roots
    return min(SHARPNESS * mics, MOST_SHARPNESS) * np.log(forms[:, 1] / forms[:, 0])


def talker_share(logs: np.ndarray, weights: np.ndarray, start: float) -> tuple[np.ndarray, float]:
    """The talker's posterior `(bins,)` in a frame, and its mean by `weights`, found by EM."""
    ratios, weights, share = (
        np.exp(logs.clip(-30, 30)),
        weights / weights.sum(),
        start,
    )
    for _ in range(ROUNDS):
        odds = ratios * np.float32((share + SPARE_SHARE) / (1 - share + SPARE_SHARE))
        share = float(weights @ (posterior := odds / (1 + odds)))
    return posterior, share


def _distinct(vectors: np.ndarray) -> list[int]:
    """The first of each group of unit `vectors` `(bins, mics, n)` that the array hears alike."""
    likeness = np.mean([np.abs(adjoint(one) @ one) ** 2 for one in vectors], axis=0)
    limit = ALIKE
    while True:
        kept, free = [], np.ones(vectors.shape[2], bool)
        while free.any():
            kept.append(int(free.argmax()))
            free &= likeness[kept[-1]] < limit
            free[kept[-1]] = False
        if len(kept) <= MOST_DIRECTIONS:
            return kept
        limit *= 0.97
