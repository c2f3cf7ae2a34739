import numpy as np
import pytest
from plain_column_solvers import highs, plain_omp

import sonosift as ss
from sonosift.solvers import ksvd, l1_linf, omp


def gaussian(rng, kind, *shape):
    values = rng.standard_normal((*shape, 2)) @ [1, 1j]
    return values if kind is complex else values.real


@pytest.mark.parametrize("kind", [float, complex])
def test_omp_equals_the_textbook_rule_and_its_default_fits_better(kind):
    rng = np.random.default_rng(0)
    dictionary, signals = gaussian(rng, kind, 20, 60), gaussian(rng, kind, 20, 40)
    textbook = omp(dictionary, signals, 5, selection="correlation")
    np.testing.assert_allclose(
        textbook.coefficients.toarray(), plain_omp(dictionary, signals, 5), atol=1e-8
    )
    assert omp(dictionary, signals, 5).cost < textbook.cost


@pytest.mark.parametrize("kind", [float, complex])
def test_ksvd_finds_a_planted_dictionary_and_repeats(kind):
    rng = np.random.default_rng(1)
    atoms = gaussian(rng, kind, 16, 24)
    atoms /= np.linalg.norm(atoms, axis=0)
    signals = atoms @ (gaussian(rng, kind, 24, 2000) * (rng.random((24, 2000)).argsort(0) < 3))
    # One start finds 75 to 100 % of the atoms, so several are judged together.
    learned = np.array([ksvd(signals, 24, 3, 60, seed=seed).dictionary for seed in range(8)])
    assert np.mean(abs(atoms.conj().T @ learned).max(axis=2) > 0.99) > 0.85
    np.testing.assert_array_equal(learned[2], ksvd(signals, 24, 3, 60, seed=2).dictionary)


@pytest.mark.parametrize("delta", [0, 0.05, 0.5])
@pytest.mark.parametrize("shape", ["plain", "degenerate", "deficient"])
def test_l1_linf_agrees_with_highs(shape, delta):
    rng = np.random.default_rng(3)
    matrix = rng.standard_normal((10, 30))
    if shape == "degenerate":
        matrix = np.tile(rng.integers(-1, 2, (10, 15)), 2).astype(float)
    if shape == "deficient":
        matrix[6:] = matrix[:4] - matrix[1:5]
    targets = matrix @ (rng.integers(-2, 3, (30, 12)) * (rng.random((30, 12)) < 0.2))
    found = l1_linf(matrix, targets, delta).coefficients
    assert abs(matrix @ found - targets).max() <= delta + 1e-7
    best = [highs(matrix, target, delta).fun for target in targets.T]
    np.testing.assert_allclose(abs(found).sum(axis=0), best, atol=1e-6)


def test_an_infeasible_problem_is_reported():
    with pytest.warns(ss.SonosiftWarning):
        result = l1_linf([[1.0, 2.0], [1.0, 2.0]], [[1.0, 1.0], [1.0, 3.0]], 0.1)
    assert result.feasible.tolist() == [True, False]
    assert np.isnan(result.coefficients[:, 1]).all()
