"""A multichannel Wiener filter that learns as it goes, and looks at no later frame.

A point has the covariance `Σ_k v_k R_k + N`, where `N` is the steady noise's. Without a guide one
class holds all the rest. With one, the talker and the others are the two classes of a cACGMM, each
of which learns its echoes from the frames that the guide gives it. Matrices are packed.
"""

import numpy as np
from scipy.ndimage import correlate1d

from sonosift.compiled import kernel
from sonosift.dsp import hermitian, speech
from sonosift.dsp.stft import Stft
from sonosift.rtf.cleaning.floor import MUTED, traces
from sonosift.rtf.cleaning.guides import Frame, Guide, log_ratios, talker_share
from sonosift.rtf.cleaning.tracking import NoiseTracker

MOST_MICS = 8  # the time grows with their cube
LOADING = 1e-4
MEMORY, PRIOR_TIME = 4.0, 0.1  # s of a class's own sound that it remembers, and that a guide is
ONSET_RISE = 4.0  # over a bin's recent past: the direct sound then leads
GUIDED = 0.8  # of a frame's weight as a lesson is the guide's say, and the rest the classes' own
LOUDNESS = 0.3  # the power of a point's relative level by which it teaches
SMOOTHING = 0.045  # s over which a class's power follows its estimates
NEIGHBOURS = (0.15, 0.7, 0.15)
LEAST_POWER = 0.1  # of the noise: keeps the gain off zero, where the rest would twitter


class OnlineFilter:
    """An `Estimator` for the spectra of `stft` from so many `mics`. The reference is in `row`."""

    def __init__(
        self, stft: Stft, rate: float, mics: int, row: int, guide: Guide | None = None
    ) -> None:
        bins, self._mics, self._row, self._guide = stft.frame // 2 + 1, mics, row, guide
        self._step = stft.hop / rate / speech.time_scale(rate)
        self._noise = NoiseTracker(stft, rate, mics)
        self._whitener = guide.whitener if guide else None
        restorer = np.eye(mics)[None] if self._whitener is None else np.linalg.inv(self._whitener)
        self._output = restorer[:, row].astype(np.complex64)
        self._isotropic = np.eye(mics, dtype=np.float32).ravel() / mics
        self._sums = np.zeros((bins, 2 if guide else 1, mics**2), np.float32)
        self._shapes = self._learned()
        self._powers = np.zeros(self._sums.shape[:2], np.float32)
        self._past, self._mean = np.zeros((2, bins), np.float32)
        self._loudest = 0.0
        # Loads the kernels before the stream starts.
        _applied(
            hermitian.inverses(self._shapes[:1])[0] * _outer(self._output[:1]), self._output[:1]
        )

    def __call__(self, spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        white = spectra if self._whitener is None else self._whitener @ spectra
        safe, talker = np.repeat(spectra[None, :, self._row], 2, axis=0)
        for n in range(spectra.shape[2]):
            power = np.vecdot(white[..., n], white[..., n]).real
            typical = np.partition(power, len(power) // 2)[len(power) // 2]
            self._loudest = max(self._loudest * (1 - self._step), typical)
            if typical > MUTED * self._loudest:
                noise, others = self._unwanted(white[..., n], power + np.float32(1e-20))
                safe[:, n] -= np.float32(self._noise.trust / (self._noise.weight or 1)) * noise
                talker[:, n] -= noise + others
        return safe, talker if self._guide else None

    def _unwanted(self, vectors: np.ndarray, power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The parts `(bins,)` that the steady noise and the other sources have in a frame."""
        # Each point is taken at unit power, which keeps single precision in range.
        size = np.sqrt(power)
        vectors = vectors / size[:, None]
        products = _outer(vectors)
        sounding = ~self._noise.add(products * power[:, None])
        noise = self._noise.matrices * (self._noise.weight / power)[:, None]
        level = traces(noise)

        self._mean += (power - self._mean) * self._step
        loudness = (power / self._mean).clip(max=100)
        posterior = lessons = np.ones((len(power), 1), np.float32)
        if self._guide:
            onsets = sounding & (power > ONSET_RISE * self._past)
            self._past += (power - self._past) * min(self._step / speech.PRECEDENCE, 1)
            frame = Frame(vectors, products, power, onsets, sounding * np.sqrt(loudness) + 1e-3)
            posterior, lessons = self._classified(frame, *self._guide.judge(frame))
        weights = sounding * np.sqrt((1 - level).clip(0.01)) * loudness**LOUDNESS
        self._learn(products, lessons * weights[:, None])

        powers = posterior * (np.maximum(1 - level, LEAST_POWER * level) * power)[:, None]
        powers = correlate1d(powers, NEIGHBOURS, axis=0)
        self._powers += (powers - self._powers) * (1 - np.exp(-self._step / SMOOTHING))
        parts = self._shapes * (self._powers / power[:, None] + np.float32(1e-8))[..., None]
        total = parts.sum(axis=1) + noise + (1e-5 * level)[:, None] * self._isotropic
        solved = _applied(hermitian.inverses(total)[0][:, None], vectors)[:, 0]
        unwanted = np.concatenate([noise[:, None], parts[:, 1:]], axis=1)
        images = np.einsum("fm,fnm->fn", self._output, _applied(unwanted, solved)) * size[:, None]
        return images[:, 0], images[:, 1:].sum(axis=1)

    def _classified(
        self, frame: Frame, guided: float, hints: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The classes' posteriors `(bins, 2)`, and the weights by which the frame teaches them."""
        logs = log_ratios(self._shapes, frame.products)
        own, share = talker_share(logs + hints, frame.weights, guided)
        posterior, sure = np.stack([own, 1 - own], axis=1), GUIDED * guided + (1 - GUIDED) * share
        # Frames teach more than posteriors do, or a bin's classes could swap and stay so.
        return posterior, np.sqrt(posterior) * np.array([sure, 1 - sure], np.float32) ** 2

    def _learn(self, products: np.ndarray, lessons: np.ndarray) -> None:
        self._sums *= (1 - lessons * np.float32(self._step / MEMORY))[..., None]
        self._sums += lessons[..., None] * products[:, None]
        self._shapes = self._learned()

    def _learned(self) -> np.ndarray:
        prior = self._guide.shapes if self._guide else self._isotropic
        return hermitian.normalised(self._sums + PRIOR_TIME / self._step * prior, LOADING)


def _outer(vectors: np.ndarray) -> np.ndarray:
    """Packed `x xᴴ` `(bins, mics²)`."""
    products = np.empty((*vectors.shape, vectors.shape[1]), np.float32)
    _fill_outer(np.ascontiguousarray(vectors, np.complex64), products)
    return products.reshape(len(vectors), -1)


def _applied(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """`A x` `(bins, n, mics)` for packed `matrices` `(bins, n, mics²)`."""
    mics, vectors = vectors.shape[1], np.ascontiguousarray(vectors, np.complex64)
    squares = np.ascontiguousarray(matrices, np.float32).reshape(len(vectors), -1, mics, mics)
    result = np.zeros(squares.shape[:3], np.complex64)
    _add_applied(squares, vectors, result)
    return result


@kernel
def _fill_outer(vectors: np.ndarray, products: np.ndarray) -> None:
    for f in range(len(vectors)):
        for i in range(vectors.shape[1]):
            for j in range(i + 1):
                product = vectors[f, i] * np.conj(vectors[f, j])
                products[f, j, i] = product.imag
                products[f, i, j] = product.real


@kernel
def _add_applied(squares: np.ndarray, vectors: np.ndarray, result: np.ndarray) -> None:
    for f in range(len(vectors)):
        for n in range(squares.shape[1]):
            for i in range(vectors.shape[1]):
                result[f, n, i] += squares[f, n, i, i] * vectors[f, i]
                for j in range(i):
                    entry = complex(squares[f, n, i, j], squares[f, n, j, i])
                    result[f, n, i] += entry * vectors[f, j]
                    result[f, n, j] += np.conj(entry) * vectors[f, i]
