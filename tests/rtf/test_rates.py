"""The same room and talker at other sampling rates."""

import numpy as np
import pytest
import soxr
from scenes import RATE, VOICES

import sonosift as ss
from sonosift.dsp.quality import si_sdr


@pytest.fixture(scope="module", params=[8000, 44100, 48000])
def room(request):
    twin = ss.simulate.Twin(0.15, rate=request.param)
    grid = twin.grid[::23]
    model = ss.rtf.learn(twin.responses(grid), twin.rate, 2, positions=grid, atoms=32, iterations=1)
    return twin, model


def take(twin, position):
    voices = soxr.resample(VOICES[:, RATE : 4 * RATE].T, RATE, twin.rate).T
    responses = twin.responses([position, twin.interferer])
    talker, noise = ss.simulate.talker_in_noise(voices, responses, voices, twin.mics, twin.rate)
    recording = ss.Recording(ss.simulate.with_noise(talker + noise, 40), twin.rate)
    return recording, talker[2], responses[0]


def test_the_default_window_lasts_at_least_as_long_as_the_paper_s(room):
    twin, model = room
    assert model.taps >= round(0.004 * twin.rate) and model.delay >= round(0.0006 * twin.rate)


def test_a_talker_in_the_area_is_placed_and_cleaned(room):
    twin, model = room
    position = twin.grid[23 * 40] + 0.004
    recording, talker, responses = take(twin, position)
    estimate = ss.rtf.estimate(recording, model)
    truth = ss.rtf.relative_responses(responses, twin.rate, 2, model.taps, model.delay)
    errors = [ss.rtf.rtf_error_db(e.relative_ir, truth, 2) for e in (estimate, model.mean())]
    assert errors[0] < errors[1] - 6 and not estimate.warnings
    assert np.linalg.norm(estimate.position - position) < 0.03
    before = si_sdr(recording.samples[2], talker)
    assert si_sdr(ss.enhance(recording, model), talker) > before + 7
    assert si_sdr(ss.enhance(recording, reference=2), talker) > before + 0.5


def test_a_talker_outside_the_area_is_noticed_and_not_removed(room):
    twin, model = room
    recording, talker, _ = take(twin, [1.4, 1.7, 1.3])
    with pytest.warns(ss.SonosiftWarning, match="outside"):
        clean = ss.enhance(recording, model)
    assert si_sdr(clean, talker) > si_sdr(recording.samples[2], talker)


def test_a_model_comes_back_whole_from_its_file(room, tmp_path):
    twin, model = room
    ss.save_model(model, tmp_path / "model.h5")
    recording = take(twin, twin.grid[900])[0].crop(0, twin.rate)
    first, second = (
        ss.rtf.estimate(recording, m) for m in (model, ss.load_model(tmp_path / "model.h5"))
    )
    np.testing.assert_array_equal(first.relative_ir, second.relative_ir)
    np.testing.assert_array_equal(first.position, second.position)
