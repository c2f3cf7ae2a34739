"""Faults of single channels: silence, copies, non-finite samples and clipping."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sonosift.dsp.covariance import diagonal
from sonosift.dsp.cross_spectra import CrossSpectra
from sonosift.dsp.recording import Recording
from sonosift.errors import InputError, Limitation

DEAD = 1e-4  # of the median channel's power: no working microphone of an array is 40 dB down
COPY = 1e-10  # of a channel's power: what is left between a copy and its original is rounding
CLIPPED_SHARE = 2e-4  # of the samples on a channel's own extreme; a clean one touches it once
LEAST_CLIPPED = 8  # samples
CREST = 3.0  # in deviations: a steady tone or a coarse quantiser meets its extreme again and again
SURVEYED_BLOCKS = 8  # spread over a long recording; its cross-spectra show NaN in the others
BLOCK_VALUES = 2**19
FINGERPRINT = 256  # samples of each block by which channels are compared


@dataclass(frozen=True, eq=False)
class Health:
    """Each channel's `power` `(channels,)`, the indices of the `usable` ones, and what is wrong."""

    power: np.ndarray
    usable: np.ndarray
    warnings: tuple[str, ...]


def check_channels(
    data: Recording | CrossSpectra,
    exclude: Sequence[int] | None = None,
    directional: Sequence[int] = (),
    has_positions: bool = True,
) -> Health:
    """Leave out `exclude` (from 0), dead channels and copies; refuse non-finite samples.

    `exclude` is `None` where the user has no such argument, so that no message suggests it.
    `directional` channels may be silent, or equal to another, by where the sources are.
    Unless the array `has_positions`, none can be miswired, and a copy's original stays.
    """
    can_exclude, exclude = exclude is not None, () if exclude is None else exclude
    if unknown := [channel for channel in exclude if not 0 <= channel < data.channels]:
        raise InputError(
            f"cannot exclude {named(unknown)} (counting from 1) of {data.channels} channels"
        )
    kept = np.setdiff1d(np.arange(data.channels), exclude)
    if len(kept) == 0:
        raise InputError("every channel is excluded; keep at least two")
    chosen = data.select(kept) if len(exclude) else data
    if isinstance(chosen, Recording):
        power, products, clipped = _survey(chosen, kept, can_exclude)
    else:
        power, products = diagonal(chosen.csm).sum(axis=0), chosen.csm.sum(axis=0).real
        clipped = np.zeros(len(kept))
    is_judged = ~np.isin(kept, directional)
    dead = (power <= DEAD * np.median(power)) & is_judged & power.any()
    originals = _originals(products * np.outer(is_judged, is_judged))
    copies = (originals != np.arange(len(kept))) & ~dead
    if copies.sum() > len(kept) / 2:
        copies[:] = False  # a noise-free wave that meets a symmetric array head on
    warnings = list(data.metadata.warnings)
    if dead.any():
        warnings.append(f"{named(kept[dead])}: dead (over 40 dB below the others), left out")
    for copy in np.flatnonzero(copies):
        text = f"channel {kept[copy] + 1} is a duplicate of channel {kept[originals[copy]] + 1}"
        warnings.append(
            f"{text}, and both are left out, since either may be the miswired one"
            if has_positions
            else Limitation(f"{text}, and is left out")
        )
    duplicated = copies | np.isin(np.arange(len(kept)), originals[copies]) & has_positions
    if (clipped := clipped * ~dead).any():
        warnings.append(
            f"{named(kept[clipped > 0])}: clipped (up to {100 * clipped.max():.2g} % of the "
            "samples), so levels read low; record with less gain"
        )
    powers = np.zeros(data.channels)
    powers[kept] = power
    return Health(powers, kept[~dead & ~duplicated], tuple(warnings))


def named(channels: Iterable[int]) -> str:
    """`channel 3` or `channels 3, 7`, from indices counted from 0."""
    numbers = [str(channel + 1) for channel in channels]
    return f"channel{'s' * (len(numbers) > 1)} {', '.join(numbers)}"


def refuse_non_finite(finite: np.ndarray, channels: np.ndarray, can_exclude: bool = True) -> None:
    """Name the `channels` whose samples are not all `finite`."""
    if finite.all():
        return
    faulty, remedy = channels[~finite], "cut that part out"
    if finite.any():
        remedy = "select the other channels"
        if can_exclude:
            remedy = f"leave that out with `exclude={faulty.tolist()}`"
    raise InputError(
        f"{named(faulty)}: non-finite samples (NaN or infinite); repair the recording, or {remedy}"
    )


def _survey(
    recording: Recording, channels: np.ndarray, can_exclude: bool
) -> tuple[np.ndarray, ...]:
    """Each channel's variance, the channels' inner products, and their clipped shares."""
    size = BLOCK_VALUES // recording.channels
    count = min(-(-recording.length // size), SURVEYED_BLOCKS)
    variances, clipped, prints = [], np.zeros(recording.channels), []
    for start in np.linspace(0, max(recording.length - size, 0), count).astype(int).tolist():
        block = recording.read(start, min(start + size, recording.length))
        high, low = block.max(axis=1), block.min(axis=1)
        refuse_non_finite(np.isfinite(high) & np.isfinite(low), channels, can_exclude)
        sample = block[:, :: max(block.shape[1] // FINGERPRINT, 1)].astype(float)
        prints.append(sample - sample.mean(axis=1, keepdims=True))
        variances.append(block.var(axis=1, dtype=float) * (high > low))
        pinned = (block == high[:, None]) | (block == low[:, None])
        for row in np.flatnonzero(np.count_nonzero(pinned, axis=1) >= LEAST_CLIPPED):
            clipped[row] = max(clipped[row], _clipped_share(block[row], pinned[row]))
    joined = np.hstack(prints)
    return np.mean(variances, axis=0), joined @ joined.T, clipped


def _clipped_share(samples: np.ndarray, pinned: np.ndarray) -> float:
    """Clipping piles samples on the extreme, far more than on the next value inside it."""
    inside = samples[~pinned]
    if len(inside) < LEAST_CLIPPED or pinned.mean() < CLIPPED_SHARE:
        return 0.0
    neighbours = np.count_nonzero((inside == inside.max()) | (inside == inside.min()))
    return float(pinned.mean()) if pinned.sum() > CREST * neighbours else 0.0


def _originals(products: np.ndarray) -> np.ndarray:
    """For each channel, the first one that it equals up to a factor."""
    energy = np.diag(products)
    norms = np.sqrt(np.where(energy > 0, energy, 1))
    same = np.abs(products / norms / norms[:, None]) > 1 - COPY
    return (same | np.eye(len(same), dtype=bool)).argmax(axis=1)
