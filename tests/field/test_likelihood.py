"""The fast likelihood against dense matrices and finite differences."""

import numpy as np
import pytest
from plain_likelihood import cost, outer_sum, quadratic, sample_csm
from scenes import Cardioids
from scipy.optimize import minimize

import sonosift as ss
from sonosift.acoustics.propagation import diffuse_coherence
from sonosift.acoustics.steering import PathSteering
from sonosift.field.likelihood.ambient import AmbientModel
from sonosift.field.likelihood.bins import LOADING, Bins
from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.scoring import refine, score, standard_errors
from sonosift.field.likelihood.space import ParameterSpace
from sonosift.field.likelihood.statistics import detection_statistic
from sonosift.field.likelihood.vectors import steering_vectors
from sonosift.field.measurement import Measurement
from sonosift.field.search.settings import DEFAULT

MICS = ss.simulate.spiral_array(12, 0.6)
FREQUENCIES = np.linspace(600, 3000, 6)
BOX = ss.Region(x=(-1, 1), y=(-1, 1), z=(0.3, 2))
POSITIONS = np.array([[0.3, -0.2, 0.8], [-0.25, 0.1, 1.0]])
DIPOLES = np.hstack([POSITIONS, [[0.6, 0.8, 0, 0], [0, 0.6, 0, 0.8]]])
FLOOR, ANGLES = ss.Room([[0, 1, 0, -1.2, 0.8]]), [[30, 40], [200, 55]]
CASES = {
    "free field": (BOX, PathSteering(MICS), 0, POSITIONS),
    "flow": (BOX, PathSteering(MICS, ss.Propagation(mach=(0.2, 0.1, 0))), 0, POSITIONS),
    "floor": (BOX, PathSteering(MICS, ss.Propagation(room=FLOOR)), 0, POSITIONS),
    "directions": (ss.Directions(), PathSteering(MICS).plane_waves(), 0, ANGLES),
    "dipoles": (BOX, PathSteering(MICS), 1, DIPOLES),
    "cardioids": (BOX, Cardioids(MICS), 0, POSITIONS),
}


def planted(case="free field", snapshots=None, diffuse=0.0, frequencies=FREQUENCIES, seed=0):
    """The bins of two sources of power 3 and 1 in noise of 0.1, and their true parameters."""
    region, steering, multipoles, parameters = CASES[case]
    space = ParameterSpace(steering, region, multipoles)
    parameters = np.array(parameters, float)
    vectors = steering_vectors(space, parameters, frequencies).rows
    csm = outer_sum(vectors, np.tile([3.0, 1], (len(frequencies), 1))) + 0.1 * np.eye(len(MICS))
    csm += diffuse * diffuse_coherence(MICS, MICS, frequencies, 343)
    if snapshots:
        csm = sample_csm(csm, snapshots, np.random.default_rng(seed))
    return all_bins(space, csm, frequencies, snapshots or 1e4), parameters


def all_bins(space, csm, frequencies, snapshots):
    """Every other index, since these bins are independent of their neighbours."""
    doubled = Measurement(frequencies.repeat(2), snapshots, known_csm=csm.repeat(2, axis=0))
    return Bins(space, doubled, np.arange(0, 2 * len(csm), 2), np.ones(len(MICS)))


def fitted(bins, parameters, rounds=3):
    fit = Fit(AmbientModel.white(bins), parameters, np.ones(parameters.shape, bool))
    for _ in range(rounds):
        fit = fit.with_better_ambient(DEFAULT.ambient)
    return fit


def ambient_matrices(fit):
    ambient = fit.ambient
    own = ambient.noise[..., None] * np.eye(len(MICS))
    return own + ambient.diffuse[:, None, None] * fit.bins.diffuse_coherence


def dense(fit):
    return ambient_matrices(fit) + outer_sum(fit.vectors.rows, fit.gamma)


@pytest.mark.parametrize("diffuse", [0, 0.2])
def test_the_low_rank_algebra_equals_dense_inverses(diffuse):
    fit = fitted(*planted(snapshots=200, diffuse=diffuse))
    assert fit.ambient.diffuse.any() == bool(diffuse)
    csm, vectors, precision = fit.bins.csm, fit.vectors.rows, np.linalg.inv(dense(fit))
    excess = precision @ csm @ precision - precision
    np.testing.assert_allclose(fit.residual.precision, precision, atol=1e-4)
    assert (fit.cost() - 12 * np.log(fit.bins.scale)).sum() == pytest.approx(
        cost(dense(fit), csm), abs=1e-4
    )
    np.testing.assert_allclose(fit.residual.excess, excess, atol=1e-3)
    misfit = precision @ csm - np.eye(len(MICS))
    spread = np.sqrt(np.trace(misfit @ misfit, axis1=1, axis2=2).real) / len(MICS)
    np.testing.assert_allclose(fit.residual.spread, spread, rtol=1e-4)
    scaled = precision * fit.ambient.noise[:, None]
    information = np.trace(scaled @ scaled, axis1=1, axis2=2)
    expected = np.einsum("fii->fi", precision), np.einsum("fii->fi", excess), information
    for found, plain in zip(fit.residual.on_noise(), expected, strict=True):
        np.testing.assert_allclose(found, plain.real, atol=1e-3)
    filters = fit.gamma[..., None] * (vectors @ precision.swapaxes(1, 2))
    np.testing.assert_allclose(fit.filters, filters, atol=1e-5)
    outputs = filters.conj() @ csm @ filters.swapaxes(1, 2)
    np.testing.assert_allclose(fit.outputs, outputs, atol=1e-4)

    others = np.linalg.inv(dense(fit) - outer_sum(vectors[:, :1], fit.gamma[:, :1]))
    expected, measured = fit.leave_one_out()
    np.testing.assert_allclose(expected[:, :1], quadratic(vectors[:, :1], others), 1e-4)
    np.testing.assert_allclose(
        measured[:, :1], quadratic(vectors[:, :1], others @ csm @ others), 1e-4
    )


def test_the_powers_minimise_the_cost():
    fit = fitted(*planted(snapshots=30), rounds=8)

    def of(gamma):
        sources = outer_sum(fit.vectors.rows, gamma.reshape(fit.gamma.shape))
        return cost(ambient_matrices(fit) + sources, fit.bins.csm)

    best = minimize(of, np.ones(fit.gamma.size), bounds=[(0, None)] * fit.gamma.size, tol=1e-13)
    assert of(fit.gamma) < best.fun + 1e-6
    np.testing.assert_allclose(fit.gamma.ravel(), best.x, rtol=2e-3)


@pytest.mark.parametrize("diffuse", [0, 0.2])
def test_an_exact_matrix_gives_back_its_powers(diffuse):
    fit = fitted(*planted(diffuse=diffuse), rounds=10)
    scale = fit.bins.scale[:, None]
    np.testing.assert_allclose(scale * fit.gamma, [[3, 1]] * len(scale), rtol=0.01)
    np.testing.assert_allclose(scale * (fit.ambient.noise - LOADING), 0.1, rtol=0.01)
    np.testing.assert_allclose(scale[:, 0] * fit.ambient.diffuse, diffuse, atol=0.002)


@pytest.mark.parametrize("case", CASES)
def test_the_gradient_equals_finite_differences(case):
    bins, truth = planted(case, snapshots=50)
    step = 0.3 if case == "directions" else 0.003
    fit = fitted(bins, truth + step * np.random.default_rng(1).standard_normal(truth.shape), 8)

    def of(parameters):
        vectors = steering_vectors(bins.space, parameters, bins.frequencies).rows
        return cost(ambient_matrices(fit) + outer_sum(vectors, fit.gamma), bins.csm)

    nudges = step / 10 * np.eye(truth.size).reshape(-1, *truth.shape)
    expected = [(of(fit.parameters - n) - of(fit.parameters + n)) / (step / 5) for n in nudges]
    found = score(fit, np.ones(fit.gamma.shape)).gradients.sum(axis=0)
    np.testing.assert_allclose(found, expected, atol=5e-3 * np.abs(expected).max())


@pytest.mark.parametrize("case", CASES)
def test_scoring_returns_to_the_truth(case):
    bins, truth = planted(case)
    step = 1.0 if case == "directions" else 0.01
    start = truth + step * np.random.default_rng(2).uniform(-1, 1, truth.shape)
    fit = refine(refine(fitted(bins, start), 10, 0).with_better_ambient(DEFAULT.ambient), 40, 0)
    axes = bins.space.axes
    np.testing.assert_allclose(fit.parameters[:, :axes], truth[:, :axes], atol=step / 20)


@pytest.mark.parametrize("snapshots", [4, 100])
def test_noise_passes_each_level_no_more_often_than_the_statistic_says(snapshots):
    frequencies, rng, values = np.linspace(600, 6000, 27), np.random.default_rng(0), []
    space = planted()[0].space
    for _ in range(30):
        csm = sample_csm(np.tile(np.eye(len(MICS)), (27, 1, 1)), snapshots, rng)
        fit = Fit.empty(all_bins(space, csm, frequencies, snapshots)).with_better_ambient(
            DEFAULT.ambient
        )
        values.append(detection_statistic(fit, rng.uniform(BOX.low, BOX.high, (300, 3))))
    stretches = 27 + 25 + 19 + 1  # of 1, 3, 9 and 27 bins, of which the best counts
    for level in (5, 7, 9):
        assert np.mean(np.array(values) > level) < stretches * np.exp(-level)
    assert 2 < np.max(values) < DEFAULT.acceptance.threshold / 2


@pytest.mark.parametrize("bins", [8, 48])
def test_error_bars_cover_the_truth_and_are_no_wider(bins):
    scores = []
    for seed in range(50):
        data, truth = planted(snapshots=40, frequencies=np.linspace(600, 4000, bins), seed=seed)
        fit = refine(fitted(data, truth), 5, 1e-4)
        scores.append((fit.parameters - truth) / standard_errors(fit))
    assert np.mean(np.abs(scores) < 3) > 0.98 and np.mean(np.abs(scores) < 2) > 0.92
    assert 0.7 < np.sqrt(np.mean(np.square(scores))) < 1.15
