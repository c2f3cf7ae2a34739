"""The shape of a talker who is known by a model or an RTF, on the bins of any transform."""

import numpy as np

from sonosift.dsp.covariance import adjoint, unit_trace
from sonosift.dsp.relative import Rtf
from sonosift.dsp.stft import Stft
from sonosift.rtf import survey
from sonosift.rtf.prior import Match, Prior

MOST_POSITIONS = 256  # so many give the shape of any area


def known_shape(talker: Prior | Rtf, mics: np.ndarray, stft: Stft) -> np.ndarray:
    """`(bins, mics, mics)` of trace 1, for the talker's `mics`; a model's is that of its area."""
    if isinstance(talker, Prior):
        count = len(talker.relative_ir)
        indices = np.arange(0, count, -(-count // MOST_POSITIONS))
        everywhere = Match(slice(None), indices, np.full(len(indices), 1 / len(indices)))
        fine = talker.covariance(everywhere, mics)
    else:
        size = 2 * max(talker.relative_ir.shape[1], survey.speech_stft(talker.rate).frame)
        vectors = np.fft.rfft(talker.relative_ir[mics], size).T[..., None].astype(np.complex64)
        fine = unit_trace(vectors @ adjoint(vectors))
    # Each bin takes the mean of those within its window's lobe.
    centres = np.linspace(0, len(fine) - 1, stft.frame // 2 + 1)
    reach = max(centres[1], 0.5)
    first, last = (
        np.rint(centres + side).clip(0, len(fine) - 1).astype(int) for side in (-reach, reach)
    )
    sums = np.cumsum(fine, axis=0, dtype=complex)
    return unit_trace(sums[last] - sums[first] + fine[first]).astype(np.complex64)
