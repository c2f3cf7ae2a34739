import numpy as np
import pytest
import scipy.linalg

from sonosift.dsp.cacgmm import directions_of, posteriors
from sonosift.dsp.covariance import adjoint, gevd, unit_trace

BINS, MICS, FRAMES = 12, 4, 300


def gaussian(seed, *shape):
    return np.random.default_rng(seed).standard_normal((*shape, 2)) @ [1, 1j]


def shapes_of(vectors, breadth):
    return unit_trace(vectors[..., None] * vectors[..., None, :].conj() + breadth * np.eye(MICS))


def turns(classes):
    """Sources that take turns, at any loudness: directions, steering vectors, and who sounds."""
    steering, active = gaussian(0, classes, BINS, MICS), np.arange(FRAMES) * classes // FRAMES
    spectra = steering[active].transpose(1, 2, 0) + 0.1 * gaussian(1, BINS, MICS, FRAMES)
    return directions_of(spectra * gaussian(2, BINS, 1, FRAMES) ** 3), steering, active


@pytest.mark.parametrize("classes", [2, 3])
def test_one_round_is_bayes_rule(classes):
    directions, steering, _ = turns(classes)
    shapes = shapes_of(steering, 2)
    forms = np.einsum("fit,kfij,fjt->kft", directions.conj(), np.linalg.inv(shapes), directions)
    density = 1 / (np.linalg.det(shapes)[..., None] * forms**MICS).real
    np.testing.assert_allclose(posteriors(directions, shapes), density / density.sum(0), atol=1e-3)


@pytest.mark.parametrize("shared_bins", [None, 5])
def test_rounds_learn_more_sources_than_microphones_from_a_rough_start(shared_bins):
    directions, steering, active = turns(6)
    rough = shapes_of(steering + 0.35 * gaussian(3, *steering.shape), 1)
    first, last = (posteriors(directions, rough, n, 2.0, shared_bins) for n in (1, 8))
    right = active, slice(None), np.arange(FRAMES)
    assert first[right].mean() < 0.9 and last[right].mean() > 0.98
    np.testing.assert_array_equal(last.mean(axis=1).argmax(axis=0), active)


def test_silence_and_singular_shapes_give_probabilities():
    directions, steering, _ = turns(2)
    directions[3], directions[..., :50] = 0, 0
    found = posteriors(directions.astype(np.complex64), shapes_of(steering, 0), rounds=3)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found.sum(axis=0), 1, rtol=1e-5)


def test_the_gevd_is_that_of_scipy():
    first, second = (x @ adjoint(x) for x in gaussian(4, 2, MICS, 9))
    eigenvalues, analysis, synthesis = gevd(first, second)
    np.testing.assert_allclose(eigenvalues, scipy.linalg.eigvalsh(first, second))
    np.testing.assert_allclose(synthesis * eigenvalues @ adjoint(synthesis), first)
    np.testing.assert_allclose(analysis @ synthesis, np.eye(MICS), atol=1e-12)
