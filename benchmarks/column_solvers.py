"""K-SVD, OMP and equation 8 against dictlearn, SPAMS and HiGHS, on the twin's responses."""

import sys
from pathlib import Path

import numpy as np
import spams
from dictlearn import DictionaryLearning
from harness import ratio, report, timed

import sonosift as ss

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from plain_column_solvers import highs

ITERATIONS = 5
NOISE_DB = -20


def fit_db(signals, dictionary, codes):
    return 10 * np.log10(np.sum((signals - dictionary @ codes) ** 2) / np.sum(signals**2))


def noisy_responses(responses, taps):
    parts = [ss.rtf.relative_responses(p, 16000, 2, taps) for p in np.array_split(responses, 32)]
    signals = np.delete(np.concatenate(parts), 2, axis=1).reshape(-1, taps).T.astype(float)
    noise = np.random.default_rng(0).standard_normal(signals.shape)
    return signals + 10 ** (NOISE_DB / 20) * signals.std() * noise


def compare_learning(signals):
    first, _ = timed(lambda: ss.solvers.ksvd(signals, 512, 8, ITERATIONS, 0), 1, False)
    ours, learned = timed(lambda: ss.solvers.ksvd(signals, 512, 8, ITERATIONS, 0), 5)
    peer = DictionaryLearning(
        512, fit_algorithm="ksvd", n_nonzero_coefs=8, max_iter=ITERATIONS, random_state=0
    )
    theirs, _ = timed(lambda: peer.fit(signals.T), 1, False)
    fits = (
        10 * np.log10(ss.solvers.omp(atoms, signals, 8).cost)
        for atoms in (learned.dictionary, peer.components_.T)
    )
    name = f"K-SVD against dictlearn, {ITERATIONS} iterations, {len(signals)} taps"
    report(name, ratio(ours, theirs), "40 times")
    report("  the first call", ratio(first, theirs))
    report("  fit: ours; theirs", "{:.2f}; {:.2f} dB".format(*fits), "no worse")
    return learned.dictionary


def compare_coding(signals, dictionary):
    atoms, columns = np.asfortranarray(dictionary), np.asfortranarray(signals)
    ours, result = timed(lambda: ss.solvers.omp(atoms, signals, 8), 7)
    theirs, codes = timed(lambda: spams.omp(columns, atoms, L=8), 7)
    report("OMP against SPAMS", ratio(ours, theirs), "3 times")
    report(
        "  fit: ours; theirs",
        "{:.2f}; {:.2f} dB".format(
            *(fit_db(signals, atoms, c) for c in (result.coefficients, codes))
        ),
    )

    spectrum = np.fft.rfft(np.eye(64))[:, 2:22:2].T
    rows = np.vstack([spectrum.real, spectrum.imag])
    matrix, targets = rows @ atoms, rows @ signals[:, ::8]
    for delta in (0, 0.1):
        ours, result = timed(lambda delta=delta: ss.solvers.l1_linf(matrix, targets, delta))
        theirs, best = timed(
            lambda delta=delta: [highs(matrix, t, delta).fun for t in targets.T[:100]], 1, False
        )
        report(
            f"l1_linf against HiGHS, a problem, delta {delta}",
            ratio(ours / targets.shape[1], theirs / 100),
            "50 times",
        )
        report(
            "  objectives differ by",
            f"{abs(abs(result.coefficients[:, :100]).sum(0) - best).max():.0e}",
            "1e-6",
        )


if __name__ == "__main__":
    responses = ss.simulate.Twin(0.3).responses()
    for taps in (64, 256, 1024):
        signals = noisy_responses(responses, taps)
        if taps <= 256:
            dictionary = compare_learning(signals)
        if taps == 64:
            compare_coding(signals, dictionary)
        seconds, _ = timed(lambda signals=signals: ss.solvers.ksvd(signals, 512, 8, ITERATIONS), 1)
        report(f"one K-SVD iteration, {taps} taps", f"{seconds / ITERATIONS:.3f} s")
