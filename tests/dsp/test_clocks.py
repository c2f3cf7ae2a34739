import numpy as np
import pytest
from seats import turns
from spread import RATE, TABLE, hiss, indoors, on_own_clocks

import sonosift as ss
from sonosift.dsp import clocks
from sonosift.dsp.correlation import Lags, onsets
from sonosift.dsp.resampling import retimed


@pytest.mark.parametrize(("lag", "drift"), [(0, 5e-5), (37, -1e-4), (-500, 0)])
def test_a_retimed_tone_is_the_tone_at_those_times(lag, drift):
    def tone(times):
        return np.sin(2 * np.pi * 0.4 * times)

    times = np.arange(20000)
    view = retimed(ss.Recording([tone(times)] * 2, RATE), np.array([0, lag]), np.array([0, drift]))
    pieces = np.hstack([view.read(1000, 7001), view.read(7001, 19000)])
    np.testing.assert_allclose(pieces[0], tone(times[1000:19000]), atol=1e-4)
    np.testing.assert_allclose(pieces[1], tone(lag + times[1000:19000] * (1 + drift)), atol=3e-3)


def test_envelopes_peak_at_the_delay_whatever_the_polarity():
    lags = Lags(np.linspace(300, 4000, 500), 0.02)
    cross = np.exp(-2j * np.pi * lags.frequencies * 0.0071)
    upright, inverted = lags.envelopes(np.array([cross, -cross]))
    assert (upright.argmax() - lags.zero) * lags.step == pytest.approx(0.0071, abs=lags.step / 2)
    np.testing.assert_allclose(upright, inverted)


def test_onsets_keep_a_click_and_little_of_steady_noise_at_any_level():
    noise = hiss(np.zeros((1, RATE)))
    noise[0, 8000] = 1
    kept = onsets(ss.Recording(noise, RATE), 0, RATE)[0]
    assert np.abs(kept).argmax() == 8000
    assert np.mean(kept[:7000] ** 2) < clocks.SOUNDING / 2
    np.testing.assert_allclose(
        onsets(ss.Recording(1e-9 * noise, RATE), 0, RATE)[0], kept, atol=1e-3
    )


@pytest.mark.parametrize("stretch", [clocks.STRETCH_VALUES, 9 * RATE])
def test_offsets_and_drifts_are_found_on_one_stretch_or_several(stretch, monkeypatch):
    monkeypatch.setattr(clocks, "STRETCH_VALUES", stretch)
    images, drifts = indoors(turns(10), TABLE), [0, 5e-5, -3e-5]
    recording = ss.Recording(hiss(on_own_clocks(images[0], [0, 0.9, 0.13], drifts), 2e-4), RATE)
    lags, found = clocks.clocks(recording, clocks.offsets(recording))
    np.testing.assert_allclose(lags / RATE, [0, 0.9, 0.13], atol=3e-3)
    np.testing.assert_allclose(found, drifts, atol=1.5e-6)


def test_talkers_who_take_turns_are_no_drift():
    pair = np.array([(3, 2.5, 0.8), (3.03, 2.5, 0.8)])
    recording = ss.Recording(hiss(indoors(turns(3, 3), pair).sum(axis=0), 2e-4), RATE)
    assert not clocks.clocks(recording, clocks.offsets(recording))[1].any()
