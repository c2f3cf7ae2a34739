"""Learn a model of a talker's area from measurements at many positions in it."""

import numpy as np
from numpy.typing import ArrayLike

from sonosift.acoustics.geometry import as_positions
from sonosift.dsp.recording import Recording
from sonosift.errors import InputError, warn
from sonosift.parallel import map_slices
from sonosift.progress import steps
from sonosift.rtf import paper
from sonosift.rtf.inputs import check_rate, check_reference
from sonosift.rtf.model import Model
from sonosift.rtf.prior import Prior
from sonosift.rtf.takes import LEAST_POSITIONS
from sonosift.rtf.training import TrainingSet
from sonosift.rtf.window import choose_window
from sonosift.solvers.columns import random_generator, require_count
from sonosift.solvers.dictionary_learning import ksvd
from sonosift.solvers.pursuit import omp

HELD_OUT_SHARE = 0.1  # of the positions: the training fit alone would hide overfitting
MOST_RESPONSES = 2**15  # twice the paper's: more cost time, and improve 512 atoms no further
AT_ONCE = 48  # positions read for one step of progress, or to choose the taps and the delay


def learn(
    responses: ArrayLike | Recording | TrainingSet,
    rate: float | None = None,
    reference: int | None = None,
    *,
    positions: ArrayLike | None = None,
    taps: int | None = None,
    delay: int | None = None,
    atoms: int | None = None,
    sparsity: int = paper.SPARSITY,
    iterations: int = 50,
    resample: float | None = None,
    seed: int = 0,
) -> Model:
    """Learn a talker's area from a recording of talk, or from impulse responses measured in it.

    K-SVD learns a dictionary from nine tenths of the positions, and the rest measure its fit. The
    default estimator uses all of them.

    Parameters
    ----------
    responses : Recording, or array_like, (positions, mics, samples)
        A recording of one person who talks in the area, in a quiet room; impulse responses; or
        the result of `read_responses`, which knows their rate and positions.
    rate : float, optional
        Hertz, of an array of responses.
    reference : int, optional
        The reference microphone, from 0; by default the first.
    positions : array_like, (positions, 3), optional
        Metres. With them, estimates name the talker's position.
    taps, delay : int, optional
        The relative responses' length in samples, and how many of them come early. By default the
        paper's 4 ms and 0.6 ms, or more if the array is wide.
    atoms : int, optional
        Of the dictionary; by default 512, or fewer from a small set.
    sparsity, iterations, seed : int
        As for `solvers.ksvd`.
    resample : float, optional
        The rate in hertz of the recordings that the model is for, if it differs.

    Returns
    -------
    Model

    References
    ----------
    Koldovský and Gannot, "Dictionary-based sparse reconstruction of incomplete relative transfer
    functions".
    """
    training = _as_training_set(responses, rate)
    reference = training.reference if reference is None else reference
    check_reference(reference, training.channels)
    positions = _checked_positions(training, positions)
    for name, count in (("atoms", atoms), ("sparsity", sparsity), ("iterations", iterations)):
        require_count(name, 1 if count is None else count)
    rng = random_generator(seed)
    if resample is not None:
        training = training.at_rate(resample)
    check_rate(training.rate)

    order = rng.permutation(len(training))
    probes = (training.checked(index, reference) for index in np.sort(order[:AT_ONCE]))
    taps, delay = choose_window(probes, training.rate, reference, taps, delay)
    relative_ir, early_codes = _measure(training, reference, taps, delay)

    held_out, seen = np.split(order, [int(np.ceil(HELD_OUT_SHARE * len(order)))])
    signals, tests = (_columns(relative_ir, part, reference, rng) for part in (seen, held_out))
    atoms = _checked_atoms(atoms, signals.shape[1], taps)
    sparsity = min(sparsity, atoms, taps)
    learned = ksvd(signals, atoms, sparsity, iterations, seed, start="identity")
    assert learned.dictionary is not None
    held_out_fit_db = fit_db(omp(learned.dictionary, tests, sparsity).cost)

    silent = np.flatnonzero(~relative_ir.any(axis=(0, 2))) + 1
    warnings = (*training.warnings, *(f"channel {n} is silent in every response" for n in silent))
    warn(warnings)
    return Model(
        Prior(early_codes, relative_ir, training.rate, int(reference), delay, positions),
        learned.dictionary,
        sparsity,
        fit_db(learned.cost),
        held_out_fit_db,
        training.mic_positions,
        warnings,
    )


def usual_atoms(responses: int, taps: int) -> int:
    """The paper's number; or one for four responses, since more would copy single ones."""
    return min(paper.ATOMS, max(responses // 4, min(responses, taps)))


def fit_db(cost: float) -> float:
    """A share of the energy in decibels, no lower than single precision's rounding."""
    return float(10 * np.log10(max(cost, 1e-15)))


def _as_training_set(
    responses: ArrayLike | Recording | TrainingSet, rate: float | None
) -> TrainingSet:
    if isinstance(responses, Recording):
        responses = TrainingSet.from_take(responses)
    if not isinstance(responses, TrainingSet):
        if rate is None:
            raise InputError("give the responses' sampling `rate` in hertz")
        check_rate(rate)
        return TrainingSet.from_responses(responses, rate)
    if rate not in (None, responses.rate):
        raise InputError(
            f"the responses are at {responses.rate:g} Hz; to convert them, give `resample` instead "
            "of `rate`"
        )
    return responses


def _checked_positions(training: TrainingSet, given: ArrayLike | None) -> np.ndarray | None:
    if len(training) < LEAST_POSITIONS:
        raise InputError(
            f"too few training responses: {len(training)} positions, and learning needs at least "
            f"{LEAST_POSITIONS}; measure more places in the talker's area"
        )
    positions = training.positions if given is None else as_positions(given)
    if positions is None:
        return None
    if len(positions) != len(training):
        raise InputError(
            f"there are {len(positions)} positions for {len(training)} responses; give one for each"
        )
    return np.asarray(positions, float)


def _checked_atoms(atoms: int | None, responses: int, taps: int) -> int:
    if atoms is None:
        return usual_atoms(responses, taps)
    if atoms > responses:
        raise InputError(
            f"too few training responses: {responses} for {atoms} atoms; measure more places, "
            "or ask for fewer `atoms`"
        )
    return atoms


def _measure(
    training: TrainingSet, reference: int, taps: int, delay: int
) -> tuple[np.ndarray, np.ndarray]:
    """Every position's relative responses and early codes, with one position a thread in memory."""

    def measure(index: int) -> tuple[np.ndarray, np.ndarray]:
        recording = training.checked(index, reference)
        relative_ir = training.relative(recording, reference, taps, delay)
        return relative_ir.astype(np.float32), training.early_codes(recording)

    def measure_all(indices: range) -> list[tuple[np.ndarray, np.ndarray]]:
        return map_slices(lambda part: measure(indices[part.start]), len(indices), 1)

    measured = []
    for first in steps(range(0, len(training), AT_ONCE), "reading responses"):
        measured += measure_all(range(first, min(first + AT_ONCE, len(training))))
    relative_ir, early_codes = zip(*measured, strict=True)
    return np.array(relative_ir), np.array(early_codes)


def _columns(
    relative_ir: np.ndarray, indices: np.ndarray, reference: int, rng: np.random.Generator
) -> np.ndarray:
    """These positions' responses `(taps, n)`, without the reference's own and silent ones."""
    sounding = relative_ir[indices].any(axis=2)
    sounding[:, reference] = False
    if not sounding.any():
        raise InputError("every channel but the reference is silent; check the responses")
    position, mic = rng.permutation(np.argwhere(sounding))[:MOST_RESPONSES].T
    return relative_ir[indices[position], mic].T
