"""The cross-spectra without all that is coherent with the emitters' signals.

That takes their sound out whole, however wrong their steering vectors are.

P. Sijtsma, "CLEAN based on spatial source coherence", Int. J. Aeroacoustics 2007.
"""

from dataclasses import replace

import numpy as np

from sonosift.dsp.covariance import adjoint, diagonal
from sonosift.field.likelihood.bins import LOADING, add_to_diagonal
from sonosift.field.likelihood.fit import Fit
from sonosift.field.measurement import Measurement

CLEAR = 3.0  # times the ambient field: a weaker emitter's estimated signal is mostly other sound
ROUNDING = 1e-6  # of a power: single precision leaves less


def remainder(fit: Fit) -> Measurement:
    """`R - R W (Wᴴ R W)⁻¹ Wᴴ R` in the bins of `fit`, with the gains taken out.

    Each signal takes one snapshot's worth of all other sound along, and the noise in its own beam.
    Both are made up for.
    """
    bins, is_clear = fit.bins, fit.gamma > CLEAR * fit.ambient.power[:, None]
    csm = add_to_diagonal(bins.csm.copy(), -LOADING)
    filters = (fit.filters * is_clear[..., None]).swapaxes(1, 2)

    def through_filters(cross: np.ndarray) -> np.ndarray:
        outputs = adjoint(filters) @ cross
        add_to_diagonal(outputs, ROUNDING * diagonal(outputs) + ~is_clear)
        return cross @ np.linalg.solve(outputs, adjoint(cross))

    add_to_diagonal(csm, ROUNDING)
    csm -= through_filters(csm @ filters)
    level = diagonal(csm).sum(axis=1) / (bins.mics - is_clear.sum(axis=1))
    csm += level[:, None, None] * through_filters(filters)
    left = (bins.snapshots - is_clear.sum(axis=1)).clip(1)
    csm *= (bins.scale * bins.snapshots / left)[:, None, None]
    return replace(
        bins.measurement,
        frequencies=bins.frequencies,
        snapshots=float(left.mean()),
        known_csm=csm.astype(np.complex64),
    )
