"""With nothing known, steady noise goes and all else stays."""

import numpy as np
import pytest
import soxr
from scenes import RATE, noise
from seated import gain, images, recorded
from seats import AZIMUTHS, SQUARE

import sonosift as ss
from sonosift.enhancing.enhancement import Wishes, enhanced
from sonosift.rtf.cleaning.floor import steady_stretches


@pytest.mark.parametrize("method", ["wiener", "mvdr", "mpdr", "lcmv"])
@pytest.mark.parametrize(("snr_db", "least"), [(0, 3), (20, -0.1), (35, -0.1)])
def test_the_filter_backs_off_as_the_fan_fades(method, snr_db, least):
    talker, _, fan = images()
    recording = recorded(talker + fan * 10 ** (-snr_db / 20))
    assert gain(ss.enhance(recording, method=method), recording, talker) > least


@pytest.mark.parametrize("latency", [None, 0.032])
@pytest.mark.parametrize("towards", [None, AZIMUTHS[0]])
def test_a_clean_talker_is_left_alone(towards, latency):
    talker, other, _ = images()
    recording = recorded(talker + 0.01 * other)
    clean = ss.enhance(recording, mics=SQUARE, towards=towards, latency=latency)
    assert gain(clean, recording, talker) > -0.1


def test_a_second_talker_is_kept_without_an_aim():
    talker, other, fan = images()
    recording = recorded(talker + other + fan)
    assert gain(ss.enhance(recording), recording, talker + other) > 4


def test_mutes_change_nothing_and_stay_silent():
    talker, _, fan = images()
    plain = recorded(talker + fan)
    mutes = np.repeat([0, 3 * RATE], [2 * RATE, RATE // 4])
    clean = ss.enhance(ss.Recording(np.insert(plain.samples + 0.01, mutes, 0, axis=1), RATE))
    rest = np.delete(clean, mutes + np.arange(len(mutes)))
    assert gain(rest - rest.mean(), plain, talker) > gain(ss.enhance(plain), plain, talker) - 1
    assert abs(clean[:RATE]).max() < 1e-6


@pytest.mark.parametrize("starts", [True, False])
def test_a_fan_that_starts_or_stops_is_followed(starts):
    talker, _, fan = images()
    recording = recorded(talker + fan * ((np.arange(6 * RATE) > 3 * RATE) == starts))
    clean, before, after = ss.enhance(recording), np.s_[: 5 * RATE // 2], np.s_[7 * RATE // 2 :]
    quiet, noisy = (before, after) if starts else (after, before)
    assert gain(clean, recording, talker, noisy) > 7
    assert gain(clean, recording, talker, quiet) > -0.1


def test_a_change_of_floor_is_found_to_the_frame():
    levels = np.random.default_rng(0).gamma(30, size=(8, 300)) * np.repeat([1, 10, 2], 100)
    edges = [stretch.start for stretch in steady_stretches(levels, 30)]
    np.testing.assert_allclose(edges, [0, 100, 200], atol=1)


@pytest.mark.parametrize("rate", [8000, 44100])
@pytest.mark.parametrize(("latency", "least"), [(None, 7), (0.032, 2.5)])
def test_other_rates_and_scales(rate, latency, least):
    talker, _, fan = (1e6 * soxr.resample(part.T, RATE, rate).T for part in images())
    recording = ss.Recording(talker + fan, rate)
    assert gain(ss.enhance(recording, latency=latency), recording, talker) > least


@pytest.mark.parametrize("snr_db", [0, 40])
def test_the_estimated_gain_is_near_the_true_one(snr_db):
    talker, _, fan = images()
    recording = recorded(talker + fan * 10 ** (-snr_db / 20))
    result = enhanced(recording, Wishes())
    true = gain(np.concatenate(list(result.blocks)), recording, talker)
    assert result.gain_db() == pytest.approx(true, abs=0.1 + true / 4)


def test_hundreds_of_channels_are_cut_to_a_few_with_the_reference():
    talker = np.tile(images()[0][0, : 2 * RATE], (200, 1)) * np.linspace(1, 2, 200)[:, None]
    recording = ss.Recording((talker + 0.03 * noise(200, 2)).astype(np.float32), RATE)
    clean = ss.enhance(recording, reference=101)
    assert gain(clean, recording, talker, reference=101) > 9
    assert clean.std() == pytest.approx(talker[101].std(), rel=0.1)
