import numpy as np
import pytest
from plain_group_solvers import plain_em, plain_focuss, sbl_cost

import sonosift as ss
from sonosift.solvers import f_measure, focuss, sbl, sdr


def planted(seed, bins=4, mics=12, atoms=120, frames=10, kind=complex, active=(3, 40, 77)):
    rng = np.random.default_rng(seed)

    def draw(*shape):
        return rng.standard_normal((*shape, 2)) @ [1, 1j if kind is complex else 0]

    dictionary, truth = draw(bins, mics, atoms), draw(bins, atoms, frames)
    truth[:, ~np.isin(np.arange(atoms), active)] = 0
    return dictionary, dictionary @ truth + 0.03 * draw(bins, mics, frames), truth


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("atoms", [80, 200])
@pytest.mark.parametrize("seed", range(3))
def test_newton_recovers_the_planted_atoms_at_no_higher_a_cost_than_em(seed, atoms, kind):
    dictionary, heard, truth = planted(seed, atoms=atoms, kind=kind)
    result = sbl(dictionary, heard, 2e-3)
    assert result.converged and sdr(result.coefficients, truth) > 30
    assert result.cost == pytest.approx(sbl_cost(dictionary, heard, result.gamma, 2e-3))
    gamma = plain_em(dictionary, heard, 2e-3, tolerance=1e-5)[0]
    assert result.cost <= sbl_cost(dictionary, heard, gamma, 2e-3) + 1e-3


def test_one_atom_has_its_closed_form():
    heard = np.array([[3.0, -1.0, 2.0, 0.5]])
    assert sbl([[2.0]], heard, 0.5).gamma == pytest.approx((np.mean(heard**2) - 0.5) / 4, 1e-4)


def test_em_is_algorithm_1():
    dictionary, heard, _ = planted(0)
    gamma, _, iterations = plain_em(dictionary, heard, 2e-3)
    result = sbl(dictionary, heard, 2e-3, method="em")
    assert result.iterations == iterations
    np.testing.assert_allclose(result.gamma, gamma, rtol=1e-3, atol=1e-7)


def test_noise_is_learned_and_units_do_not_matter():
    dictionary, heard, _ = planted(1, mics=32, frames=60)
    result, scaled = sbl(dictionary, heard), sbl(dictionary * 1e-12, heard * 1e9)
    assert result.noise == pytest.approx(2 * 0.03**2, rel=0.2)
    np.testing.assert_allclose(scaled.gamma * 1e-42, result.gamma, atol=1e-3)


@pytest.mark.parametrize("solver", [sbl, focuss])
def test_groups_of_atoms_share_a_variance(solver):
    labels = np.arange(120) % 40
    dictionary, heard, truth = planted(2, active=(3, 43, 83, 9, 49, 89))
    result = solver(dictionary, heard, 2e-3, groups=labels)
    assert np.ptp(result.gamma.reshape(3, 40), axis=0).max() == 0
    assert f_measure(result.coefficients, truth, 0.1) > 0.99


@pytest.mark.parametrize("solver", [sbl, focuss])
def test_bins_and_frames_apart_are_separate_problems(solver):
    dictionary, heard, _ = planted(3, bins=2, frames=3)
    apart = solver(dictionary, heard, 2e-3, across_bins=False, across_frames=False)
    alone = solver(dictionary[1], heard[1, :, 2], 2e-3)
    assert apart.gamma.shape == (2, 120, 3)
    np.testing.assert_allclose(apart.coefficients[1, :, 2], alone.coefficients[:, 0], atol=0.02)


def test_focuss_equals_its_plain_form():
    dictionary, heard, _ = planted(4)
    assert (
        sdr(focuss(dictionary, heard, 0.01).coefficients, plain_focuss(dictionary, heard, 0.01)[0])
        > 40
    )


@pytest.mark.parametrize("solver", [sbl, focuss])
def test_a_large_problem_keeps_a_source_that_sounds_in_one_bin(solver):
    dictionary, heard, truth = planted(5, bins=100, mics=24, atoms=500, frames=6)
    truth[37, 400] = 2.0
    heard[37] += 2 * dictionary[37, :, 400, None]
    result = solver(dictionary, heard, 2e-3)
    assert sdr(result.coefficients[37], truth[37]) > 20


def test_silence_and_bad_input():
    assert not sbl(np.ones((2, 3, 4)), np.zeros((2, 3, 5))).gamma.any()
    with pytest.raises(ss.InputError, match="bins, mics, atoms"):
        sbl(np.ones((2, 3, 4)), np.ones((2, 4, 5)))
    with pytest.raises(ss.InputError, match="finite"):
        focuss(np.full((1, 3, 4), np.nan), np.ones((1, 3, 5)))
    with pytest.raises(ss.InputError, match="positive variance"):
        sbl(np.ones((1, 3, 4)), np.ones((1, 3, 5)), 0)


@pytest.mark.parametrize(
    ("atoms", "noise", "labels"), [(120, 2e-3, None), (80, None, None), (200, 2e-3, "grouped")]
)
def test_many_single_bins_get_what_each_gets_alone(atoms, noise, labels):
    dictionary, heard, _ = planted(6, bins=14, mics=16, atoms=atoms, frames=40)
    heard[5] = 0
    groups = None if labels is None else np.arange(atoms) % 130
    result = sbl(dictionary, heard, noise, groups=groups, across_bins=False)
    assert result.converged and not result.gamma[5].any()
    for n in (0, 6, 13):
        alone = sbl(dictionary[n], heard[n], noise, groups=groups)
        assert sdr(result.coefficients[n], alone.coefficients) > 40
        assert result.noise[n] == pytest.approx(alone.noise[0], rel=0.05)
    costs = [
        sbl_cost(dictionary[[n]], heard[[n]], result.gamma[n], result.noise[n]) for n in range(14)
    ]
    assert result.cost == pytest.approx(sum(costs))
