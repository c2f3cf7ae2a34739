"""The higher ambisonic orders that a real microphone leaves out at low frequencies.

Its encoder cannot raise them that far above the capsules' noise. From any direction each whole
SN3D order has the power of W, so the recording itself shows what is left of it.
"""

from dataclasses import replace

import numpy as np

from sonosift.acoustics.ambisonics import Ambisonics
from sonosift.dsp.covariance import diagonal
from sonosift.field.measurement import Measurement

BANDS_AN_OCTAVE = 3
MISSING, FEWEST_BANDS = 0.25, 3  # of the power, in so many bands: a room's modes take less
NOTE = "the higher orders fade at low frequencies, as a real microphone's do; this was allowed for"


def rolled_off(measurement: Measurement, steering: Ambisonics) -> Ambisonics | None:
    """`steering` with the gains that its orders have in `measurement`, if any is clearly faint."""
    counts = np.bincount(steering.orders)
    is_whole = counts == 2 * np.arange(len(counts)) + 1
    if not (is_whole[:2].all() and is_whole[2:].any()):
        return None
    power = diagonal(measurement.csm).astype(float) / steering.weights**2
    bands = np.floor(BANDS_AN_OCTAVE * np.log2(measurement.frequencies))
    members = np.unique(bands)[:, None] == bands
    by_order = members @ power @ (steering.orders[:, None] == np.arange(len(counts)))
    # In a standing wave the first order is strong where W is weak, so their mean is steady.
    shares = by_order / by_order[:, :2].mean(axis=1, keepdims=True).clip(1e-300)
    shares[:, :2] = shares[:, ~is_whole] = 1
    if np.sum(shares < MISSING, axis=0).max() < FEWEST_BANDS:
        return None
    centres = members @ measurement.frequencies / members.sum(axis=1)
    return replace(steering, roll_off=np.column_stack([centres, np.sqrt(shares.clip(0, 1))]))
