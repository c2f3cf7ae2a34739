"""Refraction at a shear layer, against closed forms and the exact sum of plane waves."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

import sonosift as ss

C = 343.0


def jet(mach, height=0.6, **more):
    return ss.ShearLayer(mach=(mach, 0, 0), plane=(0, 0, 1, height), **more)


def ray(medium, source, mic):
    return np.ravel(medium.paths(np.array([source], float), np.array([mic], float)))


@pytest.mark.parametrize("seed", range(12))
def test_a_ray_takes_the_least_time_even_where_it_grazes(seed):
    rng = np.random.default_rng(seed)
    mach, depth = rng.uniform(-0.8, 0.8), 10 ** rng.uniform(-3, 0.5)
    source, mic = np.r_[rng.normal(0, 2, 2), 0.6 + depth], np.r_[rng.normal(0, 1, 2), 0]

    def time(crossing):
        point = np.r_[crossing, 0.6]
        inside = ray(ss.Propagation(mach=(mach, 0, 0)), source, point)[1]
        return C * inside + np.linalg.norm(mic - point)

    least = minimize(time, source[:2], method="Nelder-Mead", tol=1e-10).fun
    assert C * ray(jet(mach), source, mic)[1] == pytest.approx(least, abs=1e-7)


@pytest.mark.parametrize("mach", [0.1, 0.3, 0.6])
@pytest.mark.parametrize("degrees", [60, 90, 130])
def test_the_amplitude_in_the_plane_of_the_flow_is_amiets(mach, degrees):
    inside, outside, angle = 0.4, 0.6, np.radians(degrees)
    doppler, sine = 1 - mach * np.cos(angle), np.sin(angle)
    zeta = np.sqrt(doppler**2 - np.cos(angle) ** 2)
    crossing = inside * ((1 - mach**2) * np.cos(angle) + mach) / zeta
    amplitude = ray(jet(mach), (0, 0, 1), (crossing + outside / np.tan(angle), 0, 0))[0]
    # His ratio of the pressure that would arrive inside the flow, at the layer, to the measured.
    ratio = outside / inside * zeta / sine
    spreading = np.sqrt((1 + ratio) * (1 + ratio * zeta**2 / sine**2))
    correction = spreading * (zeta + sine * doppler**2) / (2 * zeta)
    incident = 1 / np.sqrt(crossing**2 + (1 - mach**2) * inside**2)
    assert amplitude * correction == pytest.approx(incident)


@pytest.mark.parametrize("mic", [(0.5, 0.4, 0), (-0.6, -0.3, 0)])
def test_it_is_the_limit_of_the_exact_field_off_that_plane_too(mic):
    mach, k = 0.3, 150 - 6j  # a little damping keeps the integrand smooth
    ticks = np.linspace(-1.6, 1.6, 900) * k.real
    kx, ky = np.meshgrid(ticks, ticks, sparse=True)
    doppler = 1 - mach * kx / k
    q1, q2 = (-1j * np.sqrt(kx**2 + ky**2 - (k * d) ** 2) for d in (doppler, 1))
    waves = np.exp(-1j * (kx * mic[0] + ky * mic[1] + 0.4 * q1 + 0.6 * q2))
    exact = np.sum(2 * waves / (q1 + q2 * doppler**2)) * np.diff(ticks)[0] ** 2 / (2j * np.pi)
    amplitude, delay = ray(jet(mach), (0, 0, 1), mic)
    assert exact == pytest.approx(amplitude * np.exp(-1j * k * C * delay), rel=0.01)


def test_on_one_side_or_without_flow_nothing_is_refracted():
    rng = np.random.default_rng(0)
    below, above = rng.uniform(-1, 0.5, (2, 5, 3)), rng.uniform(0.7, 2, (2, 5, 3))
    for medium, plain, ends in [
        (jet(0.3), ss.Propagation(), below),
        (jet(0.3), ss.Propagation(mach=(0.3, 0, 0)), above),
        (jet(0.0), ss.Propagation(), (above[0], below[0])),
        (jet(0.0), ss.Propagation(), (below[0], above[0])),
    ]:
        np.testing.assert_allclose(medium.paths(*ends), plain.paths(*ends))


def test_the_way_back_takes_as_long_in_the_reversed_flow():
    source, mic = (0.3, -0.2, 1.1), (-0.4, 0.5, 0)
    assert ray(jet(0.3), source, mic)[1] == pytest.approx(ray(jet(-0.3), mic, source)[1])


def test_turning_the_tunnel_changes_nothing():
    turn, rng = Rotation.random(rng=1), np.random.default_rng(1)
    sources, mics = rng.uniform(0.7, 2, (4, 3)), rng.uniform(-1, 0.5, (6, 3))
    plane = (*turn.apply((0, 0, 2)), 1.2)
    turned = ss.ShearLayer(mach=tuple(turn.apply((0.25, 0, 0))), plane=plane)
    np.testing.assert_allclose(
        turned.paths(turn.apply(sources), turn.apply(mics)), jet(0.25).paths(sources, mics)
    )


def test_a_side_plate_adds_the_refracted_image():
    medium = jet(0.2, room=ss.Room([(0, 1, 0, -0.5, 0.8)]))
    amplitudes, delays = medium.paths(np.array([[0.1, 0.2, 1]]), np.zeros((1, 3)))
    image = ray(jet(0.2), (0.1, -1.2, 1), (0, 0, 0))
    assert (amplitudes[0, 1, 0], delays[0, 1, 0]) == pytest.approx((0.8 * image[0], image[1]))
    with pytest.raises(ss.InputError, match="walls must run along the flow"):
        jet(0.2, room=ss.Room([(0, 0, 1, -0.5, 0.8)]))
