"""`estimate`: one entry to every RTF estimator."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from sonosift.dsp.recording import Recording
from sonosift.dsp.relative import Rtf
from sonosift.errors import InputError, require_choice, warn
from sonosift.rtf import classical, paper, survey
from sonosift.rtf.blind import blind_estimate, pause_sinr
from sonosift.rtf.completion import COMPLETIONS, GUESSES, check_choice, complete, needs_model
from sonosift.rtf.inputs import Noise, check_sound, chosen_reference, noise_recording
from sonosift.rtf.model import Model
from sonosift.rtf.window import choose_window

PLAIN = {
    "least-squares": classical.least_squares,
    "frequency-least-squares": classical.frequency_least_squares,
    "nonstationarity": classical.nonstationarity,
}
WITH_NOISE = {
    "covariance-subtraction": classical.covariance_subtraction,
    "covariance-whitening": classical.covariance_whitening,
}
METHODS = ("prior", *PLAIN, *WITH_NOISE, *COMPLETIONS)


def estimate(
    recording: Recording,
    model: Model | None = None,
    method: str | None = None,
    *,
    noise: Noise = None,
    reference: int | None = None,
    taps: int | None = None,
    delay: int | None = None,
    sinr: ArrayLike | None = None,
    percent: float | None = None,
    threshold: float | None = None,
    mask: ArrayLike | None = None,
    delta: float = paper.DELTA,
) -> Rtf:
    """The talker's relative responses: `x_m = g_m * x_reference` for the talker's sound.

    Parameters
    ----------
    recording : Recording
        Two or more channels.
    model : Model, optional
        From `learn`. It fixes `reference`, `taps` and `delay`.
    method : str, optional
        "prior" (the default with a model), "covariance-whitening" (the default without),
        "covariance-subtraction", "least-squares", "frequency-least-squares", "nonstationarity",
        or a method of `complete`, which here starts from least squares.
    noise : Recording or (float, float), optional
        The noise alone, or its start and end in seconds within `recording`. By default, the pauses.
    reference : int, optional
        The reference channel, from 0; by default the first.
    taps, delay : int, optional
        The responses' length in samples, and how many of them come early. By default 4 ms and
        0.6 ms, or more if the array is wide.
    sinr, percent, threshold, mask, delta
        As for `complete`. Without `sinr` or `mask`, the bins are judged blindly.

    Returns
    -------
    Rtf
        With `relative_ir` `(mics, taps)`; "prior" also gives `uncertainty` and `position`.

    References
    ----------
    Shalvi and Weinstein, "System identification using nonstationary signals", 1996.
    Markovich-Golan and Gannot, "Performance analysis of the covariance subtraction method for
    relative transfer function estimation and comparison to the covariance whitening method", 2015.
    """
    method = method or ("covariance-whitening" if model is None else "prior")
    require_choice("method", method, METHODS)
    check_choice(percent, threshold, delta)
    if method not in COMPLETIONS and any(x is not None for x in (sinr, percent, threshold, mask)):
        raise InputError(
            f"the method {method} uses all bins; choose dict, time or another completion"
        )
    reference = chosen_reference(recording, model, reference)
    warnings = (*recording.metadata.warnings, *check_sound(recording, reference))
    noise = noise_recording(recording, noise)
    taps, delay = _window(recording, model, reference, taps, delay)

    if method == "prior":
        if model is None:
            raise needs_model(method)
        result = blind_estimate(recording, model, noise).rtf
        warnings = result.warnings
    elif method in PLAIN:
        result = PLAIN[method](recording, reference, taps, delay)
    elif method in WITH_NOISE:
        result = WITH_NOISE[method](recording, reference, taps, delay, noise or _pauses(recording))
    else:
        if sinr is None and mask is None and method not in GUESSES:
            sinr = _blind_sinr(recording, model, noise, reference, taps)
        result = complete(
            classical.least_squares(recording, reference, taps, delay),
            model,
            method,
            sinr=sinr,
            percent=percent,
            threshold=threshold,
            mask=mask,
            delta=delta,
        )
    warn(warnings)
    warnings = tuple(dict.fromkeys((*warnings, *result.warnings)))
    return replace(result, warnings=warnings, relative_ir=np.asarray(result.relative_ir, float))


def _window(
    recording: Recording, model: Model | None, reference: int, taps: int | None, delay: int | None
) -> tuple[int, int]:
    if model is None:
        return choose_window([recording], recording.rate, reference, taps, delay)
    if taps not in (None, model.taps) or delay not in (None, model.delay):
        raise InputError(
            f"the model has {model.taps} taps and a delay of {model.delay}; leave out `taps` and "
            "`delay`"
        )
    return model.taps, model.delay


def _pauses(recording: Recording) -> Recording:
    return survey.pauses(survey.excerpt(recording), recording.rate)


def _blind_sinr(
    recording: Recording, model: Model | None, noise: Recording | None, reference: int, taps: int
) -> np.ndarray:
    if model is None:
        return pause_sinr(recording, noise or _pauses(recording), reference, taps)
    return blind_estimate(recording, model, noise).sinr
