import numpy as np
import pytest
import scipy.linalg

from sonosift.dsp import filters
from sonosift.dsp.covariance import adjoint, covariance

BINS, MICS, REFERENCE = 3, 5, 1


def gaussian(seed, *shape):
    return np.random.default_rng(seed).standard_normal((*shape, 2)) @ [1, 1j]


def outer(vectors):
    return vectors[..., None] * vectors[..., None, :].conj()


def output_power(weights, matrices):
    return np.einsum("fi,fij,fj->f", weights.conj(), matrices, weights).real


@pytest.fixture(params=range(3))
def field(request):
    """A talker's RTF, and a noise covariance of full rank."""
    transfer = gaussian(request.param, BINS, MICS)
    noise = covariance(gaussian(10 + request.param, BINS, MICS, 12))
    return transfer / transfer[:, [REFERENCE]], noise


def least_power(noise, constraints, responses):
    """The constrained minimum of `wᴴ N w`, searched in the null space of the constraints."""
    feasible = np.linalg.lstsq(adjoint(constraints), responses)[0]
    free, root = scipy.linalg.null_space(adjoint(constraints)), adjoint(np.linalg.cholesky(noise))
    return feasible - free @ np.linalg.lstsq(root @ free, root @ feasible)[0]


def test_mvdr_in_white_noise_is_delay_and_sum():
    steering = np.exp(1j * gaussian(0, BINS, MICS).real)
    white = np.broadcast_to(7 * np.eye(MICS), (BINS, MICS, MICS))
    np.testing.assert_allclose(filters.mvdr(white, steering), steering / MICS)


def test_mvdr_leaves_the_closed_form_of_one_interferer():
    talker, interferer = np.exp(1j * gaussian(0, 2, BINS, MICS).real)
    noise = np.eye(MICS) + 30 * outer(interferer)
    gain = MICS - 30 * abs(np.vecdot(talker, interferer)) ** 2 / (1 + 30 * MICS)
    np.testing.assert_allclose(output_power(filters.mvdr(noise, talker, 0), noise), 1 / gain)


def test_mvdr_is_the_constrained_minimum(field):
    rtf, noise = field
    plain = [least_power(n, g[:, None], np.ones(1)) for n, g in zip(noise, rtf, strict=True)]
    np.testing.assert_allclose(filters.mvdr(noise, rtf, 0), plain)


def test_lcmv_is_the_constrained_minimum(field):
    rtf, noise = field
    constraints, responses = np.stack([rtf, gaussian(5, BINS, MICS)], 2), np.array([1, 0.3j])
    weights = filters.lcmv(noise, constraints, responses, 0)
    plain = [least_power(n, c, responses) for n, c in zip(noise, constraints, strict=True)]
    np.testing.assert_allclose(weights, plain)


def test_for_one_talker_the_forms_of_mvdr_agree(field):
    rtf, noise = field
    talker, weights = 3 * outer(rtf), filters.mvdr(noise, rtf, 0)
    np.testing.assert_allclose(filters.mpdr(talker + noise, rtf, 0), weights)
    np.testing.assert_allclose(filters.covariance_mvdr(talker, noise, REFERENCE, 0), weights)


def test_wiener_is_mvdr_with_a_single_channel_wiener_gain(field):
    rtf, noise = field
    talker, weights = 3 * outer(rtf), filters.mvdr(noise, rtf, 0)
    gain = 3 / (3 + output_power(weights, noise))
    found = filters.wiener(talker, talker + noise, REFERENCE, 0)
    np.testing.assert_allclose(found, gain[:, None] * weights)


def test_the_blocking_matrix_subtracts_the_talker(field):
    rtf, spectra = field[0], gaussian(6, BINS, MICS, 4)
    plain = np.delete(spectra - rtf[..., None] * spectra[:, [REFERENCE]], REFERENCE, axis=1)
    blocked = filters.apply_weights(filters.blocking_matrix(rtf, REFERENCE), spectra)
    np.testing.assert_allclose(blocked, plain)


def test_the_reference_less_its_noise_estimate_is_mvdr(field):
    """The generalised sidelobe canceller's identity."""
    rtf, noise = field
    canceller = filters.noise_reference(3 * outer(rtf) + noise, rtf, REFERENCE, 0)
    np.testing.assert_allclose(np.eye(MICS)[REFERENCE] - canceller, filters.mvdr(noise, rtf, 0))


def test_weights_are_conjugated_and_precision_is_kept():
    weights, spectra = gaussian(0, BINS, MICS), gaussian(1, BINS, MICS, 4).astype(np.complex64)
    output = filters.apply_weights(weights, spectra)
    assert output.dtype == np.complex64
    plain = np.einsum("fm,fmt->ft", weights.conj(), spectra)
    np.testing.assert_allclose(output[:, 0], plain, rtol=1e-5)


@pytest.mark.parametrize("rank", [0, 1, 2])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_singular_noise_is_nulled_and_the_talker_kept(field, rank, scale):
    rtf, interferers = field[0], gaussian(7, BINS, MICS, rank)
    noise = scale * interferers @ adjoint(interferers)
    weights = filters.mvdr(noise, rtf)
    np.testing.assert_allclose(np.vecdot(weights, rtf), 1)
    np.testing.assert_allclose(filters.apply_weights(weights, interferers), 0, atol=1e-4)


def test_silence_gives_finite_weights():
    silent, rtf = np.zeros((BINS, MICS, MICS)), np.ones((BINS, MICS), complex)
    assert not filters.wiener(silent, silent, 0).any()
    assert not filters.covariance_mvdr(silent, silent, 0).any()
    np.testing.assert_allclose(
        np.vecdot(filters.noise_reference(silent, rtf, 0), rtf), 0, atol=1e-12
    )
    assert not filters.mvdr(silent, 0 * rtf).any()
