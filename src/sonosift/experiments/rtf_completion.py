"""The RTF paper's figures 1, 3, 4 and 5, and its oracle test on any measured responses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from sonosift.dsp.recording import Recording
from sonosift.dsp.stft import Stft
from sonosift.errors import InputError
from sonosift.executor import run_tasks
from sonosift.experiments.laboratory import Laboratory
from sonosift.experiments.registry import Options, Plot
from sonosift.io.responses import read_responses
from sonosift.report.figures import COLOURS, new_figure
from sonosift.rtf import paper
from sonosift.rtf.classical import least_squares
from sonosift.rtf.completion import (
    best_bins,
    central_position,
    fractional_delays,
    nearest,
    sparsest,
)
from sonosift.rtf.learning import usual_atoms
from sonosift.simulate.babble import talker_in_noise
from sonosift.simulate.rooms import play_through
from sonosift.simulate.speech import voices
from sonosift.simulate.twin import CENTRAL_MIC
from sonosift.solvers.dictionary_learning import ksvd
from sonosift.text import printable

PERCENTS = (5, 10, 20, 30, 40, 60, 80, 100)
PIECES, PIECE = 5, 2 * paper.RATE
ITERATIONS = 200
POSITIONS_A_TASK = 48
COMPARED_EVERY = 8  # place, in figures 4 and 5
QUICK_STRIDE, QUICK_POSITIONS = 23, 2
STYLES = ("-", "--", "-.")

Curves = dict[tuple[str, float], np.ndarray]  # by method and delta: the MSE at each percentage


@dataclass(frozen=True, eq=False)
class Trial:
    """A task's input: `truths` `(positions, 4, taps)`, their `dictionary`, and the `noise`."""

    lab: Laboratory
    truths: np.ndarray
    dictionary: np.ndarray
    noise: np.ndarray
    deltas: tuple[float, ...]

    def errors(self, indices: np.ndarray) -> Curves:
        """Summed over the positions with these `indices`."""
        speech = voices()[:1, : PIECES * PIECE]
        totals: Curves = {}
        for index, responses in zip(indices, self.lab.responses(indices), strict=True):
            talker = play_through(speech, responses[None])[0]
            talker /= talker.std()
            pieces = np.split(talker + self.noise, PIECES, axis=1)
            noisy = np.concatenate([_least_squares(piece, paper.TAPS) for piece in pieces])
            own, other = (_power(part, paper.TAPS, PIECES) for part in (talker, self.noise))
            truth = self.truths[index]
            curves = self._sparse(
                "", noisy, np.tile(truth, (PIECES, 1)), (own / other).reshape(len(noisy), -1)
            )
            curves |= self._sparse("oracle ", truth, truth, own.sum(axis=0) / other.sum(axis=0))
            if len(self.deltas) > 1:
                curves |= self._baselines(index, noisy, (own / other).reshape(len(noisy), -1))
            totals = {key: totals.get(key, 0) + curve for key, curve in curves.items()}
        return totals

    def _sparse(
        self, prefix: str, known: np.ndarray, truth: np.ndarray, sinr: np.ndarray
    ) -> Curves:
        repeated, masks = _by_percent(known, sinr)
        return {
            (prefix + name, delta): _mse(sparsest(repeated, masks, atoms, delta), truth)
            for name, atoms in (("DICT", self.dictionary), ("TIME", np.eye(paper.TAPS)))
            for delta in self.deltas
        }

    def _baselines(self, index: int, noisy: np.ndarray, sinr: np.ndarray) -> Curves:
        truth, flat = self.truths[index], np.ones(len(PERCENTS))
        found = nearest(*_by_percent(noisy, sinr), self.truths.reshape(-1, paper.TAPS))
        central = self.truths[central_position(self.truths, self.lab.positions)]
        random = self.truths[np.random.default_rng(index).integers(len(self.truths))]
        return {
            ("NearestNeighbour", 0.0): _mse(found, np.tile(truth, (PIECES, 1))),
            ("CENTRAL", 0.0): flat * np.sum((central - truth) ** 2) / len(truth),
            ("RANDOM", 0.0): flat * np.sum((random - truth) ** 2) / len(truth),
        }


def completion(options: Options) -> list[Plot]:
    stride = QUICK_STRIDE if options.quick else 1
    labs = {
        key: Laboratory(*key, stride, options.data)
        for key in ((0.1, 1), (0.3, 1), (0.6, 1), (0.3, 2), (0.3, 3))
    }
    results = {key: curves(lab, options, key == (0.1, 1)) for key, lab in labs.items()}
    by_delta = {f"δ = {delta:g}": _at(results[0.1, 1], delta) for delta in (0.0, 0.1)}
    by_room = {f"T60 {t60} s": _at(results[t60, 1], 0.1) for t60 in (0.1, 0.3, 0.6)}
    by_array = {f"array {array}": _at(results[0.3, array], 0.1) for array in (1, 2, 3)}
    kind = labs[0.1, 1].kind
    return [
        _error_and_sinr(labs[0.3, 1]),
        _plot("figure-3", f"Array 1, T60 0.1 s ({kind})", by_delta),
        _plot("figure-4", f"Array 1, δ = 0.1 ({kind})", by_room),
        _plot("figure-5", f"T60 0.3 s, δ = 0.1 ({kind})", by_array),
    ]


def curves(lab: Laboratory, options: Options, in_full: bool) -> Curves:
    """The mean errors in one laboratory; `in_full` is figure 3's every place and method."""
    truths = lab.relative()
    dictionary = _dictionary(truths.reshape(-1, paper.TAPS), options)
    indices = np.arange(len(truths))[:: 1 if in_full else COMPARED_EVERY]
    if options.quick:
        indices = np.linspace(0, len(truths) - 1, QUICK_POSITIONS + 2).astype(int)[1:-1]
    trial = Trial(lab, truths, dictionary, _noise(lab), (0.0, 0.1) if in_full else (0.1,))
    tasks = np.array_split(indices, -(-len(indices) // POSITIONS_A_TASK))
    parts = run_tasks(trial.errors, tasks, options.jobs, options.scheduler, "Completing")
    return {key: np.sum([part[key] for part in parts], 0) / len(indices) for key in parts[0]}


def oracle(options: Options) -> list[Plot]:
    """Every fourth place is left out of training, and completed from randomly chosen true bins."""
    if options.data is None:
        raise InputError("rtf-oracle needs measured responses; give them with `data`")
    training = read_responses(options.data).at_rate(paper.RATE)
    measure = partial(training.relative, reference=0, taps=paper.TAPS, delay=paper.DELAY)
    truths = np.array([measure(training.checked(n, 0))[1:] for n in range(len(training))])
    if len(truths) < 4:
        raise InputError(f"{options.data} holds only {len(truths)} places; give at least 4")
    tests, seen = (
        part.reshape(-1, paper.TAPS) for part in (truths[2::4], np.delete(truths, np.s_[2::4], 0))
    )
    known, masks = _by_percent(
        tests, np.random.default_rng(0).random((len(tests), paper.TAPS // 2 + 1))
    )
    atoms = {
        "DICT": _dictionary(seen, options),
        "TIME": np.eye(paper.TAPS),
        "oversampled": fractional_delays(paper.TAPS),
    }
    found = {name: sparsest(known, masks, dictionary, 0.0) for name, dictionary in atoms.items()}
    found["NearestNeighbour"] = nearest(known, masks, seen)
    errors = {name: _mse(completed, tests, np.median) for name, completed in found.items()}
    return [
        _plot("oracle", f"Median over held-out places of {options.data.name}", {"δ = 0": errors})
    ]


def _dictionary(responses: np.ndarray, options: Options) -> np.ndarray:
    size = usual_atoms(len(responses), paper.TAPS)
    iterations = 5 if options.quick else ITERATIONS
    atoms = ksvd(
        responses.T, size, min(paper.SPARSITY, size), iterations, start="identity"
    ).dictionary
    assert atoms is not None
    return atoms


def _noise(lab: Laboratory) -> np.ndarray:
    responses = lab.responses(np.zeros(1, int))[0]
    both = np.array([responses, lab.interferer(responses.shape[1])])
    noise = talker_in_noise(
        voices()[:, : PIECES * PIECE], both, voices(), lab.twin.mics, paper.RATE
    )[1]
    return (noise / noise.std()).astype(np.float32)


def _least_squares(samples: np.ndarray, taps: int) -> np.ndarray:
    estimate = least_squares(Recording(samples, paper.RATE), CENTRAL_MIC, taps, paper.DELAY)
    return np.delete(estimate.relative_ir, CENTRAL_MIC, axis=0)


def _power(samples: np.ndarray, taps: int, pieces: int) -> np.ndarray:
    """`(pieces, 4, bins)`: the power of each microphone and the reference together."""
    power = np.abs(Stft(taps, taps).forward(samples.astype(np.float32))) ** 2
    power = power.reshape(*power.shape[:2], pieces, -1).sum(axis=3).T
    return np.delete(power + power[:, CENTRAL_MIC, None], CENTRAL_MIC, axis=1)


def _by_percent(known: np.ndarray, sinr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each response once for each percentage. Growing masks in a row let the solver go on."""
    masks = np.stack([best_bins(sinr, percent) for percent in PERCENTS], axis=1)
    return known.repeat(len(PERCENTS), axis=0), masks.reshape(-1, masks.shape[2])


def _mse(found: np.ndarray, truth: np.ndarray, average: Callable = np.mean) -> np.ndarray:
    errors = np.sum((found.reshape(len(truth), len(PERCENTS), -1) - truth[:, None]) ** 2, axis=2)
    return average(errors, axis=0)


def _at(found: Curves, delta: float) -> dict[str, np.ndarray]:
    return {name: curve for (name, own), curve in found.items() if own == delta}


def _plot(name: str, title: str, cases: dict[str, dict[str, np.ndarray]]) -> Plot:
    figure, axes = new_figure(size=(8.5, 4.8))
    rows: list[tuple] = []
    for index, (case, errors) in enumerate(cases.items()):
        for colour, (method, curve) in zip(COLOURS, errors.items(), strict=False):
            levels = 10 * np.log10(curve.clip(1e-12))
            axes.plot(
                PERCENTS, levels, STYLES[index], color=colour, label=None if index else method
            )
            rows += [(case, method, *pair) for pair in zip(PERCENTS, levels.round(2), strict=True)]
    for style, case in zip(STYLES, cases, strict=False):
        axes.plot([], [], style, color="black", label=case)
    axes.set(xlabel="bins kept (%)", ylabel="MSE (dB)", ylim=(-35, 15))
    axes.set_title(printable(title), parse_math=False)  # it may hold a file's name
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return Plot(name, figure, ("case", "method", "percent", "mse_db"), rows)


def _error_and_sinr(lab: Laboratory) -> Plot:
    """Figure 1: least squares of 1,024 taps from 2 s at 5 dB SINR, against the clean result."""
    taps, length = 1024, 32 * 1024
    responses = lab.responses(np.array([len(lab.positions) // 2]))
    talker = play_through(voices()[:1, :length], responses)[0]
    noise = _noise(lab)[:, :length] * talker.std() * 10 ** (-5 / 20)
    clean, noisy = (_least_squares(samples, taps)[0] for samples in (talker, talker + noise))
    error = 20 * np.log10(np.abs(np.fft.rfft(noisy - clean)))
    sinr = 10 * np.log10(_power(talker, taps, 1) / _power(noise, taps, 1))[0, 0]
    frequencies = np.fft.rfftfreq(taps, 1 / paper.RATE)
    figure, (spectra, cloud) = new_figure(1, 2, (11, 3.8), width_ratios=(2, 1))
    spectra.plot(frequencies, np.transpose([error, sinr]), lw=0.8, label=("squared error", "SINR"))
    spectra.set(
        xlabel="frequency (Hz)", ylabel="dB", title=f"Least squares at 5 dB SINR ({lab.kind})"
    )
    spectra.legend(frameon=False, ncols=2)
    cloud.plot(sinr, error, ".", ms=3)
    cloud.set(xlabel="SINR (dB)", ylabel="squared error (dB)")
    rows = np.column_stack([frequencies, error, sinr]).round(2).tolist()
    return Plot("figure-1", figure, ("hz", "error_db", "sinr_db"), rows)
