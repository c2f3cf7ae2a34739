"""Beamformers, whose weights do not follow the syllables, from an estimate of the talker."""

import numpy as np

from sonosift.dsp import filters
from sonosift.dsp.cacgmm import directions_of
from sonosift.dsp.covariance import TINY, covariance, gevd, loaded
from sonosift.rtf import survey

REFRESH = 16  # frames of a stream in which every bin gets new weights; each takes its share


class Beam:
    """One of the methods but "wiener", with the reference in `row`. `memory` is in frames."""

    def __init__(self, method: str, row: int, memory: float) -> None:
        self._method, self._row, self._memory = method, row, memory
        self._classes = self._weights = np.empty(0)
        self._agreement, self._turn = np.zeros((2, 1)), 0

    def __call__(self, spectra: np.ndarray, talker: np.ndarray, safe: np.ndarray) -> np.ndarray:
        """The output `(bins, frames)` for `spectra` `(bins, mics, frames)`.

        `talker` `(bins, frames)` tells whose each point is. In each bin the beam is mixed with the
        reference, as far as that brings it nearer to `safe`, an estimate that does no harm.
        """
        (bins, mics, frames), heard = spectra.shape, spectra[:, self._row]
        if not self._classes.size:
            self._classes = np.zeros((2, bins, mics, mics), np.complex64)
            self._weights = np.zeros((bins, mics), complex)
            self._weights[:, self._row] = self._method != "noise-reference"
        own, rest = np.abs(talker) ** 2, np.abs(heard - talker) ** 2
        posterior, fading = own / (own + rest + TINY), max(1 - frames / self._memory, 0)
        self._classes *= fading
        for matrices, weights in zip(self._classes, (posterior, 1 - posterior), strict=True):
            matrices += covariance(spectra, weights * frames)
        due = (np.arange(bins) - self._turn) % REFRESH < frames
        self._turn += frames
        self._weights[due] = self._solve(*self._classes[:, due])
        beam = filters.apply_weights(self._weights, spectra)[:, 0]
        if self._method == "noise-reference":
            return beam
        change = beam - heard
        sums = np.vecdot(change, np.array([safe - heard, change])).real
        self._agreement = fading * self._agreement + sums
        share = (self._agreement[0] / (self._agreement[1] + TINY)).clip(0, 1)
        return heard + share.astype(np.float32)[:, None] * change

    def _solve(self, talker: np.ndarray, noise: np.ndarray) -> np.ndarray:
        row, noise = self._row, loaded(noise, survey.NOISE_LOADING)
        if self._method == "mvdr":
            return filters.covariance_mvdr(talker, noise + 1e-9 * loaded(talker, 1), row)
        steering = talker[..., row] / (talker[:, row, row, None].real + TINY)
        if self._method == "mpdr":
            return filters.mpdr(talker + noise, steering)
        if self._method == "noise-reference":
            return filters.noise_reference(talker + noise, steering, row)
        return _nulling_weights(talker, noise + 1e-9 * loaded(talker, 1), steering)


def _nulling_weights(talker: np.ndarray, noise: np.ndarray, steering: np.ndarray) -> np.ndarray:
    """LCMV, with a null on the component in which the noise exceeds the talker the most."""
    _, _, synthesis = gevd(noise, loaded(talker + 1e-6 * noise, 1e-2))
    interferer = directions_of(synthesis[..., -1:])[..., 0]
    interferer *= np.linalg.norm(steering, axis=1, keepdims=True)
    constraints = np.stack([steering, interferer], axis=2)
    # The loading gives up the null where the interferer looks like the talker.
    return filters.lcmv(noise, constraints, np.array([1.0, 0.0]), 1e-3)
