"""The SIMD solvers against their plain forms, at sizes that leave lanes and rows over."""

import numpy as np
import pytest
from plain_column_solvers import plain_omp, plain_recursive_omp, plain_sweep
from plain_group_solvers import plain_focuss, sbl_cost

import sonosift as ss
from sonosift.solvers import focuss, ksvd, omp, sdr

KINDS = pytest.mark.parametrize("kind", [float, complex])


def gaussian(rng, kind, *shape):
    return rng.standard_normal((*shape, 2)) @ [1, 1j if kind is complex else 0]


def mixture(kind, bins, mics, atoms, frames):
    rng = np.random.default_rng(bins)
    dictionary = gaussian(rng, kind, bins, mics, atoms)
    heard = dictionary[..., [2, 11, atoms - 1]] @ gaussian(rng, kind, bins, 3, frames)
    return dictionary, heard + 0.05 * gaussian(rng, kind, bins, mics, frames)


@KINDS
@pytest.mark.parametrize(
    ("length", "atoms", "signals"), [(5, 7, 3), (33, 65, 37), (70, 200, 34), (9, 700, 1)]
)
def test_both_selections_equal_their_plain_forms(kind, length, atoms, signals):
    rng = np.random.default_rng(atoms)
    dictionary, data = gaussian(rng, kind, length, atoms), gaussian(rng, kind, length, signals)
    for selection, plain in ("correlation", plain_omp), ("residual", plain_recursive_omp):
        found = omp(dictionary, data, 4, selection=selection).coefficients.toarray()
        np.testing.assert_allclose(found, plain(dictionary, data, 4), atol=1e-8)


def test_of_equal_atoms_the_first_is_taken_and_an_exact_fit_ends():
    dictionary = np.tile(np.eye(70), 3)
    codes = omp(dictionary, np.c_[np.eye(70)[:, 69] - 2 * np.eye(70)[:, 6], np.zeros(70)], 5)
    assert codes.coefficients.indices.tolist() == [6, 69]
    assert codes.cost < 1e-20


@KINDS
@pytest.mark.parametrize(("length", "steps"), [(7, 1), (37, 3)])
def test_an_iteration_of_ksvd_is_the_plain_sweep(kind, length, steps):
    rng = np.random.default_rng(length)
    start, signals = gaussian(rng, kind, length, 12), gaussian(rng, kind, length, 150)
    start /= np.linalg.norm(start, axis=0)
    expected = plain_sweep(start, plain_recursive_omp(start, signals, 3), signals, steps)
    learned = ksvd(signals, 12, 3, 1, start=start, power_steps=steps).dictionary
    np.testing.assert_allclose(learned, expected, atol=1e-4)


def test_five_iterations_fit_better_than_five_textbook_ones():
    rng = np.random.default_rng(7)
    codes = rng.standard_normal((40, 600)) * (rng.random((40, 600)).argsort(0) < 4)
    signals = rng.standard_normal((20, 40)) @ codes
    atoms = signals[:, :40] / np.linalg.norm(signals[:, :40], axis=0)
    for _ in range(5):
        atoms = plain_sweep(atoms, omp(atoms, signals, 4).coefficients.toarray(), signals, 1, 1.0)
    assert ksvd(signals, 40, 4, 5).cost < omp(atoms, signals, 4).cost


@KINDS
@pytest.mark.parametrize("noise", [1e-1, 1e-3, 1e-9])
@pytest.mark.parametrize("shape", [(35, 7, 45, 3), (17, 13, 90, 21)])
def test_focuss_on_many_bins_takes_the_plain_steps(kind, shape, noise):
    dictionary, heard = mixture(kind, *shape)
    labels = np.arange(shape[2]) % 40
    expected, iterations = plain_focuss(dictionary, heard, noise, labels)
    result = focuss(dictionary, heard, noise, groups=labels)
    assert abs(result.iterations - iterations) <= 1
    assert sdr(result.coefficients, expected) > 45
    assert result.cost == pytest.approx(sbl_cost(dictionary, heard, result.gamma, noise), 1e-5)


@KINDS
@pytest.mark.parametrize(
    ("bins", "frames", "across_bins", "across_frames"),
    [(35, 4, False, True), (5, 7, False, False), (1, 19, True, False), (18, 2, True, False)],
)
def test_focuss_side_by_side_equals_each_problem_alone(
    kind, bins, frames, across_bins, across_frames
):
    dictionary, heard = mixture(kind, bins, 14, 30, frames)
    heard[0, :, 0] = 0
    noise = np.full(bins, 0.01) if across_bins else np.geomspace(0.003, 0.03, bins)
    result = focuss(dictionary, heard, noise, across_bins=across_bins, across_frames=across_frames)
    assert result.converged
    for rows in [slice(None)] if across_bins else [slice(n, n + 1) for n in range(bins)]:
        for times in [slice(None)] if across_frames else [slice(n, n + 1) for n in range(frames)]:
            found, observed = result.coefficients[rows, :, times], heard[rows, :, times]
            if observed.any():
                assert sdr(found, plain_focuss(dictionary[rows], observed, noise[rows][0])[0]) > 35
            else:
                assert not found.any()


def test_a_faint_bin_is_solved_like_a_loud_one():
    dictionary, heard = mixture(complex, 16, 10, 30, 4)
    gains = np.geomspace(1, 1e-25, 16)[:, None, None]
    faint = focuss(dictionary, heard * gains, 0.01 * gains.ravel() ** 2, across_bins=False)
    loud = focuss(dictionary, heard, 0.01, across_bins=False)
    assert sdr(faint.coefficients / gains, loud.coefficients) > 50


def test_many_bins_of_silence_and_of_bad_numbers():
    dictionary, heard = mixture(complex, 20, 6, 15, 2)
    assert not focuss(dictionary, 0 * heard).coefficients.any()
    assert not focuss(0 * dictionary, heard).coefficients.any()
    for bad in np.nan, np.inf:
        dictionary[18, 5, 14] = bad
        with pytest.raises(ss.InputError, match="finite"):
            focuss(dictionary, heard)
        with pytest.raises(ss.InputError, match="finite"):
            ksvd(dictionary[18], 4, 2)
