"""Error bars, where the microphones and the speed of sound are wrong by the stated amounts."""

import numpy as np
import pytest
from plain_likelihood import outer_sum, sample_csm
from scenes import BOX

import sonosift as ss

MICS, FREQUENCIES = ss.simulate.spiral_array(24), np.linspace(500, 3000, 26)
POSITION = np.array([[0.4, -0.3, 1.5]])


def located(seed, speed_error, position_error, /, region=BOX, position=POSITION, **options):
    rng = np.random.default_rng(seed)
    medium = ss.Propagation(343 + speed_error * rng.standard_normal())
    real = MICS + position_error * rng.standard_normal(MICS.shape)
    vectors = medium.transfer(position, real, FREQUENCIES).swapaxes(1, 2)
    covariance = outer_sum(vectors, np.ones(vectors.shape[:2])) + 0.01 * np.eye(len(MICS))
    data = ss.CrossSpectra(sample_csm(covariance, 100, rng), FREQUENCIES)
    return ss.decompose(data, MICS, region, sources=1, **options).sources[0]


@pytest.mark.parametrize(("speed_error", "position_error"), [(3, 0), (0, 0.002), (1, 0.001)])
def test_the_stated_errors_give_the_real_scatter(speed_error, position_error):
    stated = {"speed_error": speed_error, "position_error": position_error}
    sources = [located(seed, speed_error, position_error, **stated) for seed in range(24)]
    scores = np.array([(s.position - POSITION[0]) / s.standard_error for s in sources])
    assert np.mean(np.abs(scores) < 3) > 0.95
    # The misfit of misplaced microphones also widens the random part, so the bars err wide.
    sizes = np.sqrt(np.mean(scores**2, axis=0))
    assert sizes.min() > 0.5 and sizes.max() < 1.3


def test_a_direction_s_bar_follows_the_closed_form():
    far = 10 * np.array([[0.5, 0, np.sqrt(0.75)]])
    source = located(0, 0, 0, "directions", far, speed_error=3.43, position_error=0)
    # The array measures cos(elevation) / c.
    assert source.standard_error[1] == pytest.approx(np.degrees(0.01 / np.sqrt(3)), rel=0.03)


def test_without_them_only_the_random_error_is_left():
    exact, usual = located(0, 0, 0, speed_error=0, position_error=0), located(0, 0, 0)
    np.testing.assert_array_equal(exact.standard_error, usual.random_error)
    assert np.all(usual.standard_error > 10 * usual.random_error)
    with pytest.raises(ss.InputError, match="speed_error"):
        located(0, 0, 0, speed_error=-1)
