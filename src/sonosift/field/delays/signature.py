"""The pattern that a room's echoes leave in a source's cross-spectra.

It changes once the source has moved by half a wavelength, however far apart the microphones are.
At low frequencies it therefore outlasts a talker's sway, and tells it from another's seat.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d

from sonosift.dsp import speech
from sonosift.dsp.covariance import TINY, adjoint
from sonosift.field.delays.windows import Candidate, Windows

# Hertz at audio rates.
BAND = (150.0, 800.0)
WIDTH = 150.0  # over which the direct sound changes little, and the pattern wholly


class Signature:
    """Of `candidate`, in windows like `plain`."""

    def __init__(self, plain: Windows, candidate: Candidate, rate: float) -> None:
        frequencies, scale = plain.frequencies, speech.time_scale(rate)
        self._bins = slice(*np.searchsorted(frequencies, np.divide(BAND, scale)))
        self._width = max(round(WIDTH / scale / (frequencies[1] - frequencies[0])), 1)
        self._pairs = first, second = np.triu_indices(len(candidate.delays), 1)
        vectors = plain.vectors([candidate])[self._bins, 0]
        self._direct = vectors[:, first] * vectors[:, second].conj()
        self._cross = np.zeros_like(self._direct)

    def add(self, plain: Windows, chosen: np.ndarray) -> None:
        """Learn from the `chosen` windows."""
        spectra = plain.spectra[self._bins][..., chosen]
        self._cross += (spectra @ adjoint(spectra))[:, *self._pairs]

    def pattern(self) -> tuple[np.ndarray, float]:
        """`(bins, pairs)` at norm 1, and its share of the cross-spectra's power."""
        smooth = uniform_filter1d(self._cross * self._direct.conj(), self._width, axis=0)
        pattern = self._cross - self._direct * smooth
        size, whole = (float(np.linalg.norm(each)) + TINY for each in (pattern, self._cross))
        return pattern / size, (size / whole) ** 2
