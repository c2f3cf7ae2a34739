"""Cross-spectra made with the opposite Fourier sign describe waves that run inwards.

No source fits such a wave, so it is left unexplained, drawn out of the region, or pieced together
from several emitters that share one signal. On any of these signs, the conjugate is fitted too.
"""

import numpy as np

from sonosift.field.likelihood.statistics import clarity, signal_coherences
from sonosift.field.model import SoundField
from sonosift.field.search.locator import Findings

WELL_EXPLAINED = 0.92  # of the coherent sound: real measurements with the right sign reach it
SHARED_SIGNAL = 0.2  # squared coherence that independent emitters stay under
FAR_BETTER = 1.0  # nats a bin and snapshot; a lucky search gains less with as few emitters
MORE_EXPLAINED = 0.1  # of the coherent sound: so large a gain is worth more emitters

WARNING = (
    "the conjugate of these cross-spectra fits far better, so they were made with the opposite "
    "Fourier sign, and the conjugate was used; read them with `conjugate=True` to skip this check"
)


def is_suspect(sound: SoundField, findings: Findings, explained: float) -> bool:
    """Whether a result with this `explained_share` shows a sign of conjugated input."""
    if explained < WELL_EXPLAINED or sound.ambient.outside or not sound.sources:
        return True
    fit, weights = findings.fit, clarity(findings.fit)
    weights = weights[:, :, None] * weights[:, None] * ~np.eye(len(fit), dtype=bool)
    shared = np.sum(weights * np.abs(signal_coherences(fit)) ** 2, axis=0)
    return bool(np.any(shared > SHARED_SIGNAL * weights.sum(axis=0)))


def fits_far_better(conjugate: Findings, given: Findings, gain_in_share: float) -> bool:
    """Whether the findings for the `conjugate=True` beat those for the `given` cross-spectra."""
    is_simpler = len(conjugate.fit) <= len(given.fit) or gain_in_share > MORE_EXPLAINED
    return is_simpler and bool(np.mean(given.fit.cost() - conjugate.fit.cost()) > FAR_BETTER)
