import numpy as np
import pytest
from scenes import RATE, VOICES, noise, speech

import sonosift as ss
from sonosift.dsp.cacgmm import directions_of
from sonosift.dsp.covariance import covariance
from sonosift.dsp.quality import si_sdr
from sonosift.rtf import rtf_error_db
from sonosift.rtf.cleaning.selecting import time_varying_wiener
from sonosift.rtf.completion import COMPLETIONS
from sonosift.rtf.estimation import PLAIN, WITH_NOISE
from sonosift.rtf.training import TrainingSet

FILTERS = np.zeros((3, 64))
FILTERS[[0, 1, 1, 2], [10, 13, 30, 7]] = 1, 0.8, -0.3, 0.6


def talker_at(twin, position, seconds, sinr_db=0):
    responses = twin.responses([position, twin.interferer])
    talker, rest = ss.simulate.talker_in_noise(speech(seconds), responses, VOICES, twin.mics, RATE)
    truth = ss.rtf.relative_responses(responses[0], RATE, 2)
    return ss.Recording(talker + rest * 10 ** (-sinr_db / 20), RATE), talker[2], truth


def inside(twin):
    return twin.grid.mean(axis=0) + np.array([0.13, -0.07, 0.05])


@pytest.mark.parametrize("method", [*PLAIN, *WITH_NOISE])
def test_classical_estimators_find_planted_filters(method):
    signal = noise(1, 4) * (np.sin(np.arange(4 * RATE) / 1500) > 0)
    samples = ss.simulate.play_through(signal, FILTERS[None])[0] + 0.02 * noise(3, 4, 1)
    background = ss.Recording(0.02 * noise(3, 2, 2), RATE)
    estimate = ss.rtf.estimate(ss.Recording(samples, RATE), None, method, noise=background)
    assert estimate.delay == 10 and rtf_error_db(estimate.relative_ir, FILTERS, 0) < -30
    np.testing.assert_array_equal(estimate.relative_ir[0], FILTERS[0])


def test_conversions():
    responses = ss.simulate.play_through(np.eye(1, 200, 5) + 0.4 * np.eye(1, 200, 9), FILTERS[None])
    np.testing.assert_allclose(ss.rtf.relative_responses(responses, RATE)[0], FILTERS, atol=1e-3)
    np.testing.assert_allclose(
        ss.rtf.to_relative_ir(ss.rtf.to_rtf(FILTERS, 10), 10), FILTERS, atol=1e-12
    )


def test_time_completes_a_sparse_response_from_half_of_its_bins():
    mask = np.random.default_rng(0).random(33) < 0.5
    spoiled = np.fft.irfft(np.fft.rfft(FILTERS) + ~mask)
    completed = ss.rtf.complete(ss.Rtf(spoiled, 10, RATE, 0), None, "time", mask=mask, delta=0)
    np.testing.assert_allclose(completed.relative_ir[1:], FILTERS[1:], atol=1e-7)


def test_oracle_dict_beats_oracle_time(twin_model):
    twin, model = twin_model
    truth = ss.Rtf(talker_at(twin, inside(twin), 1)[2], 10, RATE, 2)

    def error(method, sinr):
        completed = ss.rtf.complete(truth, model, method, sinr=sinr, percent=25, delta=0)
        return rtf_error_db(completed.relative_ir, truth.relative_ir, 2)

    draws = np.random.default_rng(0).random((6, 33))
    errors = {method: np.mean([error(method, sinr) for sinr in draws]) for method in COMPLETIONS}
    assert errors["dict"] < errors["time"] - 3 and errors["nearest"] < errors["central"] - 6


def test_the_default_beats_the_mean_and_blind_dict_and_names_the_place(twin_model):
    twin, model = twin_model
    recording, _, truth = talker_at(twin, inside(twin), 2)
    estimate = ss.rtf.estimate(recording, model)
    error = rtf_error_db(estimate.relative_ir, truth, 2)
    for other in (model.mean(), ss.rtf.estimate(recording, model, "dict")):
        assert error < rtf_error_db(other.relative_ir, truth, 2) - 8
    assert np.linalg.norm((estimate.position - inside(twin))[:2]) < 0.04 and not estimate.warnings
    assert abs(10 * np.log10(np.mean(np.delete(estimate.uncertainty, 2, 1) ** 2)) - error) < 6


@pytest.mark.parametrize("sinr_db", [0, 30])
def test_a_talker_outside_the_area_is_noticed_and_no_worse_than_least_squares(twin_model, sinr_db):
    twin, model = twin_model
    recording, _, truth = talker_at(twin, [1.4, 1.7, 1.3], 2, sinr_db)
    estimate, plain = (ss.rtf.estimate(recording, model, m) for m in (None, "least-squares"))
    assert "outside" in estimate.warnings[0] and estimate.position is None
    assert (
        rtf_error_db(estimate.relative_ir, truth, 2) < rtf_error_db(plain.relative_ir, truth, 2) + 1
    )


def test_a_noise_sample_helps_although_the_noise_changes(twin_model):
    twin, model = twin_model
    recording, _, truth = talker_at(twin, [1.4, 1.7, 1.3], 3, 5)
    responses = twin.responses([[1.4, 1.7, 1.3], twin.interferer])
    rest = ss.simulate.talker_in_noise(speech(3), responses, VOICES, twin.mics, RATE)[1]
    without, given = (
        rtf_error_db(ss.rtf.estimate(recording, model, noise=sample).relative_ir, truth, 2)
        for sample in (None, ss.Recording(rest[:, :RATE] * 10 ** (-5 / 20), RATE))
    )
    assert given < without


@pytest.mark.parametrize(
    ("method", "gain"), [("wiener", 6.5), ("mvdr", 3), ("mpdr", 2), ("lcmv", 2)]
)
def test_enhancement_gains(twin_model, method, gain):
    twin, model = twin_model
    recording, talker, _ = talker_at(twin, inside(twin), 4)
    clean = ss.enhance(recording, model, method=method)
    assert si_sdr(clean, talker) - si_sdr(recording.samples[2], talker) > gain


def test_the_time_varying_wiener_filter_is_that_of_each_point():
    rng = np.random.default_rng(0)
    spectra, first, second = rng.standard_normal((3, 2, 3, 9, 2)) @ [1, 1j]
    talker, rest, powers = covariance(first), covariance(second), rng.random((2, 2, 9))
    own, other = powers[..., None, None] * np.array([talker, rest])[:, :, None]
    plain = (own @ np.linalg.solve(own + other, spectra.swapaxes(1, 2)[..., None]))[..., 1, 0]
    found = time_varying_wiener(spectra, talker, rest, powers, 1)[:, 0]
    np.testing.assert_allclose(found, plain, atol=0.01)


def test_played_noise_gives_the_model_of_the_impulse_responses(twin_model):
    twin, _ = twin_model
    responses = twin.responses(twin.grid[::800])
    played = ss.simulate.play_through(np.tile(noise(1, 3), (6, 1)), responses)
    training = TrainingSet(lambda n: ss.Recording(played[n], RATE), "abcdef", 5, RATE, played=True)
    first, second = (ss.rtf.learn(given, RATE, 2, iterations=1) for given in (responses, training))
    assert rtf_error_db(second.relative_ir, first.relative_ir, 2) < -20
    one, other = (directions_of(m.prior.transfer(slice(None))) for m in (first, second))
    assert np.median(abs(np.vecdot(one, other, axis=1))) > 0.95


def test_the_noise_reference_blocks_the_talker(twin_model):
    twin, model = twin_model
    recording, talker, _ = talker_at(twin, inside(twin), 4)
    blocked = ss.enhance(recording, model, method="noise-reference")
    assert si_sdr(blocked, talker) < -15 < 0 < si_sdr(blocked, recording.samples[2] - talker)


@pytest.mark.parametrize("span", [(0, 1), None])
def test_enhancement_without_a_model(span):
    signal = speech(4)[:1] * (np.arange(4 * RATE) > RATE)
    mics = ss.simulate.line_array(4, 0.05)
    talker, fan = ss.simulate.source_images(
        [signal[0], 0.1 * noise(1, 4)[0]], [[0, 1, 0], [1, 0.2, 0]], mics, RATE
    )
    recording = ss.Recording(ss.simulate.with_noise(talker + fan, 30), RATE)
    assert si_sdr(ss.enhance(recording, noise=span), talker[0]) > 14


def test_a_stream_follows_a_talker_who_moves(twin_model):
    twin, model = twin_model
    positions = inside(twin), twin.grid.mean(axis=0) - np.array([0.16, -0.1, 0.06])
    recordings, talkers, _ = zip(
        *(talker_at(twin, position, 3.2) for position in positions), strict=True
    )
    enhancer, pieces, fed = ss.rtf.Enhancer(model, block=0.8), [], 0
    for recording, position in zip(recordings, positions, strict=True):
        for block in recording.blocks(1000):
            pieces.append(enhancer.push(block))
            fed += block.shape[1]
            assert sum(map(len, pieces)) >= fed - enhancer.latency * RATE
        assert np.linalg.norm((enhancer.position - position)[:2]) < 0.08  # a line tells no height
    assert si_sdr(np.concatenate([*pieces, enhancer.flush()]), np.concatenate(talkers)) > 5
    whole = ss.Recording(np.hstack([recording.samples for recording in recordings]), RATE)
    assert si_sdr(ss.enhance(whole, model), np.concatenate(talkers)) > 6


@pytest.mark.parametrize("with_model", [True, False])
def test_silence_and_broken_channels_give_no_nan(twin_model, with_model):
    twin, model = twin_model
    model = model if with_model else None
    assert not ss.enhance(ss.Recording(np.zeros((5, RATE)), RATE), model).any()
    samples = talker_at(twin, inside(twin), 1)[0].samples
    for rows in ([0, 1, 2, 3, 3], [2, 2, 2, 2, 2]):
        broken = ss.Recording(samples[rows] * [[1], [0], [1], [1], [1]], RATE)
        assert 0 < ss.enhance(broken, model).std() < 1
        assert np.isfinite(ss.rtf.estimate(broken, model).relative_ir).all()


def test_what_does_not_fit_is_refused(twin_model):
    _, model = twin_model
    with pytest.raises(ss.InputError, match="rate is 8000 Hz"):
        ss.rtf.estimate(ss.Recording(noise(5), 8000), model)
    with pytest.raises(ss.InputError, match="has 4 channels"):
        ss.enhance(ss.Recording(noise(4), RATE), model)
    with pytest.raises(ss.InputError, match="channel 3, is silent"):
        ss.rtf.estimate(ss.Recording(noise(5) * [[1], [1], [0], [1], [1]], RATE), model)
    with pytest.raises(ss.InputError, match="too few"):
        ss.rtf.learn(noise(6).reshape(2, 3, -1), RATE)
