"""Channels that the others show to be no microphone, or to have another gain."""

from dataclasses import replace

import numpy as np

from sonosift.acoustics.ambisonics import Ambisonics
from sonosift.acoustics.geometry import distances
from sonosift.acoustics.sphere import RigidSphere
from sonosift.acoustics.steering import PathSteering, Steering
from sonosift.dsp import speech
from sonosift.dsp.covariance import diagonal
from sonosift.dsp.health import named
from sonosift.errors import Limitation
from sonosift.field import baffle, roll_off
from sonosift.field.measurement import Measurement, loudest_in_bands
from sonosift.field.problem import Problem

FEWEST_MICS = 4  # with fewer, no majority says which channel is the odd one
BANDS, FEWEST_BANDS = 48, 12  # the loudest bin of each is judged; a few may all lie in a node
CLEAR, CHANCE = 0.1, 3.0  # mean squared coherence of a bin with sound; times what chance gives
DEAF = 0.02  # of the others' coherence: a microphone in noise 15 dB over the sound keeps more
HEARING = 0.5  # the same, under which a channel's level is that of its noise
GAIN_STEP = 10.0  # dB: smaller differences are tolerances, which the fit learns
FLAT = 3.0  # dB between bands: a cover or a local source is not the same at all frequencies


def screened(problem: Problem) -> Problem:
    """Without channels that hear none of the others' sound, and with gross gains corrected.

    Microphones that the sound shows to be on a rigid sphere are put on it, and ambisonic orders
    get the gains that it shows.
    """
    steering = problem.steering
    if isinstance(steering, Ambisonics):
        return _with_model(problem, roll_off.rolled_off(_opening(problem), steering), roll_off.NOTE)
    if len(steering.mics) < FEWEST_MICS or not isinstance(steering, PathSteering | RigidSphere):
        return problem
    opening = _opening(problem)
    mended = _mended(problem, opening)
    options = problem.options
    if options.rigid_sphere is not None or options.multipoles or problem.solver:
        return mended
    if not baffle.may_be_baffled(mended.steering):
        return mended
    opening = opening if mended is problem else _opening(mended)
    return _with_model(mended, baffle.likelier_sphere(opening, mended.steering), baffle.NOTE)


def _with_model(problem: Problem, likelier: Steering | None, note: str) -> Problem:
    if likelier is None:
        return problem
    return replace(problem, steering=likelier, warnings=(*problem.warnings, Limitation(note)))


def _opening(problem: Problem) -> Measurement:
    return problem.measurement.opening(speech.TURN * problem.measurement.time_scale)


def _mended(problem: Problem, opening: Measurement) -> Problem:
    steering, (shares, levels, is_clear) = problem.steering, _survey(opening)
    if not is_clear.any():
        return problem
    share = np.median(shares[is_clear], axis=0)
    steps = _gain_steps(levels, is_clear, steering.mics) * (share > HEARING)
    if steps.any():
        problem = _with_gains_corrected(problem, steps)
    if is_clear.sum() >= FEWEST_BANDS and np.any(share < DEAF):
        problem = _without(problem, share < DEAF)
    return problem


def _survey(measurement: Measurement) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Coherence with the others, over the usual, and level in dB, `(bands, mics)`; clear bands."""
    power = diagonal(measurement.csm)
    bins = loudest_in_bands(np.median(power, axis=1), BANDS)
    power = power[bins].astype(float).clip(1e-150)
    squares = np.abs(measurement.csm[bins]).astype(float) ** 2
    coherence = ((squares @ (1 / power[..., None]))[..., 0] / power - 1) / (power.shape[1] - 1)
    coherence -= 1 / measurement.snapshots
    usual = np.median(coherence, axis=1)
    is_clear = usual > max(CLEAR, CHANCE / measurement.snapshots)
    return coherence / usual.clip(CLEAR)[:, None], 10 * np.log10(power), is_clear


def _gain_steps(levels: np.ndarray, is_clear: np.ndarray, mics: np.ndarray) -> np.ndarray:
    """Decibels `(mics,)` by which a channel is louder than the field at its place; mostly 0."""
    offsets = levels - np.median(levels, axis=1, keepdims=True)
    typical, steps = np.median(offsets[is_clear], axis=0), np.zeros(len(mics))
    # A few tones may stand in a node, so then the noise between them must agree.
    judged = offsets[is_clear] if is_clear.sum() >= FEWEST_BANDS else offsets
    is_flat = np.median(np.abs(judged - typical), axis=0) < FLAT / 2
    is_odd = np.abs(typical) > GAIN_STEP
    for mic in np.flatnonzero(is_odd & is_flat & (len(levels) >= FEWEST_BANDS)):
        gaps = distances(mics[mic], mics)
        others = np.flatnonzero(~is_odd)[np.argsort(gaps[~is_odd])]
        near, far = others[:2], others[len(others) // 2 :]
        step = typical[mic] - typical[near].mean()
        # Beside a source the level goes on falling with distance; beside a hot channel it does not.
        fall = typical[near].mean() - typical[far].mean()
        spreading = 20 * np.log10(gaps[far].mean() / gaps[near].mean())
        if abs(step) > GAIN_STEP and (step < 0 or fall < spreading / 2):
            steps[mic] = step
    return steps


def _with_gains_corrected(problem: Problem, steps: np.ndarray) -> Problem:
    warnings = [
        f"{named([problem.channels[mic]])}: {abs(steps[mic]):.0f} dB "
        f"{'above' if steps[mic] > 0 else 'below'} its neighbours at all frequencies, so its gain "
        "was corrected; a `calibration` would be more exact"
        for mic in np.flatnonzero(steps)
    ]
    measurement = problem.measurement.scaled(10 ** (-steps / 20))
    return replace(problem, measurement=measurement, warnings=(*problem.warnings, *warnings))


def _without(problem: Problem, is_deaf: np.ndarray) -> Problem:
    rows = np.flatnonzero(~is_deaf)
    warning = (
        f"{named(problem.channels[is_deaf])}: none of the sound that the others hear, as on a "
        "sync channel or a broken cable; left out"
    )
    return replace(problem.select(rows), warnings=(*problem.warnings, warning))
