"""Complete an RTF from its reliable bins: the methods that the RTF paper compares."""

import warnings
from dataclasses import replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from sonosift.dsp.recording import BLOCK_VALUES
from sonosift.dsp.relative import Rtf
from sonosift.errors import InputError, SonosiftWarning, require_choice, warn
from sonosift.rtf import paper
from sonosift.rtf.inputs import check_model, check_reference
from sonosift.rtf.model import Model
from sonosift.solvers.basis_pursuit import l1_linf
from sonosift.solvers.columns import as_array, random_generator, require_number

SPARSE_METHODS = ("dict", "time", "oversampled")
GUESSES = ("central", "random")  # these ignore the estimate
COMPLETIONS = (*SPARSE_METHODS, "nearest", *GUESSES)
NEEDS_MODEL = ("dict", "nearest", *GUESSES)

OVERSAMPLING = 4  # atoms a tap in the dictionary of fractional delays
POOR_FIT_DB = -6.0  # atoms that leave more of unseen responses cannot complete an RTF


def complete(
    estimate: Rtf,
    model: Model | None = None,
    method: str = "dict",
    *,
    sinr: ArrayLike | None = None,
    percent: float | None = None,
    threshold: float | None = None,
    mask: ArrayLike | None = None,
    delta: float = paper.DELTA,
    seed: int = 0,
) -> Rtf:
    """Keep the reliable bins of an RTF, and infer the others.

    The paper's oracle variants are these methods with the true RTF as the `estimate`.

    Parameters
    ----------
    estimate : Rtf
    model : Model, optional
        For "dict", "nearest", "central" and "random".
    method : str
        "dict", "time" and "oversampled" solve `min ‖x‖₁` with `F D x` close to the estimate on the
        kept bins, where `D` is the model's dictionary, the identity, or fractional delays.
        "nearest" takes the training response that is closest on those bins. "central" and
        "random" give a training position's RTF.
    sinr : array_like, (bins,) or (bins, mics), optional
        Decibels, on `estimate.frequencies`.
    percent, threshold : float, optional
        Keep this share of the bins with the best `sinr` (30 by default), or all from so many dB up.
    mask : array_like of bool, (bins,) or (bins, mics), optional
        The bins to keep, instead of `sinr`.
    delta : float
        The tolerance on the real and the imaginary part of each kept bin.
    seed : int
        For "random".

    Returns
    -------
    Rtf
        With the bins that were `kept`.

    References
    ----------
    Koldovský and Gannot, "Dictionary-based sparse reconstruction of incomplete relative transfer
    functions", equation 8.
    """
    require_choice("method", method, COMPLETIONS)
    check_choice(percent, threshold, delta)
    check_model(model)
    _check_estimate(estimate)
    rng = random_generator(seed)
    mics, taps = estimate.relative_ir.shape
    if method in NEEDS_MODEL:
        model = _fitting(model, estimate, method)
        if method in GUESSES:
            return _guess(model, method, rng)
    kept = choose_bins((taps // 2 + 1, mics), sinr, percent, threshold, mask)
    others = np.arange(mics) != estimate.reference
    known, masks = estimate.relative_ir[others], kept.T[others]
    if not masks.any(axis=1).all():
        raise InputError("no bin is kept for some microphone; keep more, or lower `threshold`")
    completed = estimate.relative_ir.astype(float)
    if model is not None and method == "nearest":
        completed[others] = nearest(known, masks, model.relative_ir[:, others].reshape(-1, taps))
    elif model is not None and method == "dict":
        completed[others] = sparsest(known, masks, model.dictionary, delta)
    else:
        atoms = np.eye(taps) if method == "time" else fractional_delays(taps)
        completed[others] = sparsest(known, masks, atoms, delta)
    doubts = _poor_dictionary(model) if model is not None and method == "dict" else ()
    warn(doubts)
    result = replace(estimate, relative_ir=completed, method=method, uncertainty=None, kept=kept)
    return replace(result, warnings=(*estimate.warnings, *doubts))


def _poor_dictionary(model: Model) -> tuple[str, ...]:
    if model.dictionary.shape[1] >= model.taps and model.held_out_fit_db <= POOR_FIT_DB:
        return ()
    return (
        "the model has too few places for its dictionary, so the method dict does little; use the "
        "default method, or measure more places, closer together",
    )


def check_choice(percent: float | None, threshold: float | None, delta: float) -> None:
    """Refuse a completion's numbers where they are out of range."""
    require_number("delta", delta, 0)
    if percent is not None and not (isinstance(percent, Real) and 0 < percent <= 100):
        raise InputError(f"`percent` must be above 0 and at most 100, not {percent!r}")
    if threshold is not None and threshold != -np.inf:  # which keeps every bin
        require_number("threshold", threshold)


def needs_model(method: str) -> InputError:
    """The refusal of `method` without a model."""
    return InputError(f"the method {method} needs a `model`; learn one with rtf learn")


def choose_bins(
    shape: tuple[int, int],
    sinr: ArrayLike | None,
    percent: float | None,
    threshold: float | None,
    mask: ArrayLike | None,
) -> np.ndarray:
    """The set `S` as booleans of `shape`, `(bins, mics)`."""
    if mask is not None:
        if any(other is not None for other in (sinr, percent, threshold)):
            raise InputError(
                "`mask` names the bins itself; leave out `sinr`, `percent` and `threshold`"
            )
        values = _for_each_bin("mask", mask, shape)
        if not np.isin(values, (0, 1)).all():
            raise InputError("`mask` must hold 1 for each bin to keep, and 0 for the others")
        return values.astype(bool)
    if sinr is None:
        raise InputError("give the `sinr` of each bin, or a `mask`, to say which bins are reliable")
    levels = _for_each_bin("sinr", sinr, shape)
    if threshold is None:
        return best_bins(levels.T, paper.PERCENT if percent is None else percent).T
    if percent is not None:
        raise InputError("give `percent` or `threshold`, not both")
    return levels >= threshold


def best_bins(sinr: np.ndarray, percent: float) -> np.ndarray:
    """A mask of the `percent` of the bins `(..., bins)` with the highest SINR; at least one."""
    ranks = np.argsort(np.argsort(-sinr, kind="stable"))
    return ranks < max(1, round(percent / 100 * sinr.shape[-1]))


def sparsest(
    responses: np.ndarray, masks: np.ndarray, dictionary: np.ndarray, delta: float
) -> np.ndarray:
    """Equation 8 for each of `responses` `(n, taps)`, on the bins of `masks` `(n, bins)`.

    Where the atoms cannot meet the constraints, as when they are fewer than the taps, unit pulses
    join them.
    """
    taps = len(dictionary)
    targets, rows = _real_spectra(responses).T, _real_rows(masks, taps).T
    with warnings.catch_warnings(action="ignore", category=SonosiftWarning):  # handled below
        solution = l1_linf(_real_spectra(dictionary.T).T, targets, delta, rows=rows)
    completed = (dictionary @ solution.coefficients).T
    assert solution.feasible is not None
    if (failed := ~solution.feasible).any():
        atoms = np.hstack([dictionary, np.eye(taps)])
        again = l1_linf(_real_spectra(atoms.T).T, targets[:, failed], delta, rows=rows[:, failed])
        if not np.all(again.feasible):
            raise InputError("the completion found no solution; try a larger `delta`")
        completed[failed] = (atoms @ again.coefficients).T
    return completed


def nearest(responses: np.ndarray, masks: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """For each of `responses`, the one of `candidates` `(m, taps)` closest on its masked bins."""
    weights = _real_rows(masks, responses.shape[1]).astype(float)
    weighted = 2 * weights * _real_spectra(responses)
    least, chosen = np.full(len(responses), np.inf), np.zeros(len(responses), int)
    step = 2 * BLOCK_VALUES // max(responses.shape) + 1
    for first in range(0, len(candidates), step):
        spectra = _real_spectra(candidates[first : first + step]).T
        distances = weights @ spectra**2 - weighted @ spectra
        closest = distances.min(axis=1)
        chosen = np.where(closest < least, first + distances.argmin(axis=1), chosen)
        least = np.minimum(least, closest)
    return candidates[chosen]


def fractional_delays(taps: int) -> np.ndarray:
    """Band-limited pulses `(taps, 4 · taps)` of unit norm, a quarter of a tap apart."""
    delays = np.arange(OVERSAMPLING * taps) / OVERSAMPLING
    pulses = np.fft.irfft(np.exp(-2j * np.pi * np.outer(delays, np.fft.rfftfreq(taps))), taps).T
    return pulses / np.linalg.norm(pulses, axis=0)


def central_position(relative_ir: np.ndarray, positions: np.ndarray | None) -> int:
    """The position nearest the area's centre; without positions, the one nearest the mean RTF."""
    points = relative_ir.reshape(len(relative_ir), -1) if positions is None else positions
    return int(np.linalg.norm(points - points.mean(axis=0), axis=1).argmin())


def _guess(model: Model, method: str, rng: np.random.Generator) -> Rtf:
    if method == "central":
        index = central_position(model.relative_ir, model.positions)
    else:
        index = int(rng.integers(len(model.relative_ir)))
    responses = model.relative_ir[index].astype(float)
    return Rtf(responses, model.delay, model.rate, model.reference, method)


def _check_estimate(estimate: Rtf) -> None:
    if not isinstance(estimate, Rtf) or np.ndim(estimate.relative_ir) != 2:
        raise InputError("`estimate` must be an Rtf, with responses shaped (mics, taps)")
    if not np.isfinite(estimate.relative_ir).all():
        raise InputError("`estimate` holds NaN or infinite values; estimate it again")
    check_reference(estimate.reference, len(estimate.relative_ir))


def _fitting(model: Model | None, estimate: Rtf, method: str) -> Model:
    if model is None:
        raise needs_model(method)
    given = (*estimate.relative_ir.shape, estimate.delay, estimate.rate, estimate.reference)
    learned = (model.channels, model.taps, model.delay, model.rate, model.reference)
    if given != learned:
        raise InputError(
            f"the RTF's channels, taps, delay, rate and reference are {given} but the model's are "
            f"{learned}; estimate it with the model's"
        )
    return model


def _for_each_bin(name: str, values: ArrayLike, shape: tuple[int, int]) -> np.ndarray:
    array = as_array(f"`{name}`", values)
    fits = array.dtype.kind in "bfiu" and array.shape in (shape, shape[:1], (shape[0], 1))
    if not fits or np.isnan(array).any():
        raise InputError(
            f"`{name}` must be numbers shaped ({shape[0]},) or {shape}, one for each bin from "
            f"0 Hz to half the rate, not {array.shape}"
        )
    return np.broadcast_to(array.astype(float).reshape(shape[0], -1), shape)


def _real_spectra(responses: np.ndarray) -> np.ndarray:
    """The `taps` independent real numbers of each DFT: real parts, then imaginary parts."""
    spectra = np.fft.rfft(responses.astype(float))
    return np.hstack([spectra.real, spectra.imag[:, 1 : (responses.shape[1] + 1) // 2]])


def _real_rows(masks: np.ndarray, taps: int) -> np.ndarray:
    return np.hstack([masks, masks[:, 1 : (taps + 1) // 2]])
