import numpy as np
import pytest
from spread import AROUND, MEADOW, SEATS

from sonosift.acoustics.geometry import distances
from sonosift.acoustics.multilateration import Survey
from sonosift.acoustics.propagation import Propagation


def survey_of(mics, error, floor=-500):
    low, high = mics.min(axis=0) - 500, mics.max(axis=0) + 500
    low[2] = floor
    return Survey(mics, Propagation(), low, high, error, 0.01)


def delays_from(place, mics, speed=343):
    return distances(np.asarray(place, float), mics) / speed + 12.5


@pytest.mark.parametrize("place", [SEATS[0], (14, -9, 4)])
@pytest.mark.parametrize("speed", [343, 347])
def test_exact_times_give_the_place_inside_or_far_outside(place, speed):
    fix = survey_of(AROUND, 1e-5).fix(delays_from(place, AROUND, speed), np.ones(7, bool))
    np.testing.assert_allclose(fix.position, place, atol=0.01)


def test_an_echos_time_is_left_out():
    delays = delays_from(SEATS[1], AROUND) + 0.004 * (np.arange(7) == 2)
    fix = survey_of(AROUND, 0.01).fix(delays, np.ones(7, bool))
    assert np.flatnonzero(~fix.used).tolist() == [2]
    np.testing.assert_allclose(fix.position, SEATS[1], atol=0.02)


def test_error_bars_are_the_scatter_that_rough_surveys_cause():
    rng, place, shift = np.random.default_rng(0), np.array([28, 12, 1]), [4e5, 5e6, 0]
    delays, deviations = delays_from(place, MEADOW), []
    for _ in range(25):
        survey = survey_of(MEADOW + rng.normal(0, 0.2, (6, 3)) * (1, 1, 0) + shift, 0.2, floor=1)
        fix = survey.fix(delays, np.ones(6, bool))
        total, random = survey.errors(fix, delays, 1e-6)
        deviations.append((fix.position - place - shift) / total)
        assert np.all(random[:2] < 0.01)
        assert total[2] > 0.5  # flat ground tells little of height
    assert np.sqrt(np.mean(np.square(deviations)[:, :2])) == pytest.approx(1, abs=0.35)
