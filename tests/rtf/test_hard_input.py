"""Singular covariances, and arguments out of range."""

import numpy as np
import pytest
from scenes import RATE, noise, speech

import sonosift as ss
from sonosift.dsp.quality import si_sdr
from sonosift.rtf import estimation
from sonosift.rtf.cleaning.cleaner import METHODS

AREA = [[x, y, 1] for x in (0, 0.1, 0.2) for y in (0, 0.1)]


def responses_from(positions, mics):
    pulses = np.tile(np.eye(1, 512, 50), (len(positions), 1))
    return ss.simulate.source_images(pulses, positions, mics, RATE)


@pytest.fixture(scope="module")
def model():
    return ss.rtf.learn(responses_from(AREA, ss.simulate.spiral_array(3, 0.3)), RATE, iterations=1)


@pytest.mark.parametrize("snr_db", [30, np.inf])
def test_more_channels_than_frames_of_noise(snr_db):
    mics, signals = ss.simulate.spiral_array(64, 0.4), [speech(4)[0], 0.05 * noise(1, 4)[0]]
    samples = ss.simulate.free_field(signals, [AREA[1], [1, 1, 1]], mics, RATE, snr_db).samples
    estimate = ss.rtf.estimate(ss.Recording(samples.astype(np.float32), RATE), taps=64, delay=24)
    truth = ss.rtf.relative_responses(responses_from(AREA[1:2], mics)[0], RATE, 0, 64, 24)
    assert ss.rtf.rtf_error_db(estimate.relative_ir, truth, 0) < -11


@pytest.mark.parametrize("method", ["wiener", "mvdr", "mpdr", "lcmv"])
def test_more_channels_than_frames_enhance_as_well_as_four(method):
    signals, scores = [speech(0.6)[0] * (np.arange(9600) > 3200), 0.1 * noise(1, 0.6)[0]], []
    for count in (4, 24):
        mics = ss.simulate.spiral_array(count, 0.4)
        talker, fan = ss.simulate.source_images(signals, [AREA[1], [1, 1, 1]], mics, RATE)
        recording = ss.Recording((talker + fan).astype(np.float32), RATE)
        scores.append(si_sdr(ss.enhance(recording, noise=(0, 0.2), method=method), talker[0]))
    assert scores[1] > max(scores[0] - 1, si_sdr(recording.samples[0], talker[0]))


SINGULAR = {
    "copies": np.tile(noise(1, 0.4), (3, 1)),
    "a few samples of copies": np.tile(noise(1, 0.001), (3, 1)),
    "a tone": np.sin(0.3 * np.arange(6400) + np.arange(3)[:, None]),
    "a click": np.tile(np.eye(1, 6400, 3000), (3, 1)),
    "the reference alone": noise(1, 0.4) * np.eye(3, 1),
}


@pytest.mark.parametrize("name", SINGULAR)
@pytest.mark.parametrize("level", [0, 1])
def test_every_method_survives_singular_or_silent_covariances(model, name, level):
    recording = ss.Recording(SINGULAR[name].astype(np.float32), RATE)
    background = ss.Recording(level * noise(1, 0.125) * [[1], [-2], [0.5]], RATE)
    for method in estimation.METHODS:
        try:
            estimate = ss.rtf.estimate(recording, model, method, noise=background)
        except ss.InputError as error:
            assert "record for longer" in str(error)
        else:
            assert np.isfinite(estimate.relative_ir).all()
    for method in METHODS:
        for known in (model, None):
            clean = ss.enhance(recording, known, noise=background, method=method)
            assert clean.std() < 5 * recording.samples[0].std()


RESPONSES, RECORDING = noise(18, 0.005).reshape(6, 3, -1), ss.Recording(noise(3, 0.3), RATE)
ATOMS, SIGNALS = noise(6)[:, :12], noise(6)[:, 12:32]
ESTIMATE = ss.Rtf(RESPONSES[0], 10, RATE, 0)
WINDOW = "reference taps delay"
MAY_BE_HUGE = {"seed", "delta", "threshold"}
MAY_BE_ZERO = {*MAY_BE_HUGE, "reference", "delay", "tolerance", "p", "channels"}
CALLS = [
    (
        ss.rtf.learn,
        {"responses": RESPONSES, "rate": RATE},
        f"rate {WINDOW} atoms sparsity iterations resample seed",
    ),
    (ss.rtf.estimate, {"recording": RECORDING}, f"model noise {WINDOW} percent delta"),
    (
        ss.rtf.complete,
        {"estimate": ESTIMATE, "method": "time", "sinr": np.arange(41)},
        "estimate percent delta seed",
    ),
    (ss.enhance, {"recording": RECORDING}, "model noise reference"),
    (ss.rtf.Enhancer, {"noise": RECORDING}, "model block reference channels"),
    (ss.rtf.relative_responses, {"responses": RESPONSES, "rate": RATE}, f"responses rate {WINDOW}"),
    (ss.rtf.to_rtf, {"relative_ir": RESPONSES, "delay": 1}, "relative_ir delay"),
    (ss.rtf.to_relative_ir, {"rtf": RESPONSES, "delay": 1}, "rtf delay"),
    (ss.rtf.rtf_error_db, {"estimate": RESPONSES, "truth": RESPONSES}, "reference"),
    (ss.solvers.sbl, {"dictionary": ATOMS, "observations": SIGNALS}, "noise tolerance iterations"),
    (ss.solvers.focuss, {"dictionary": ATOMS, "observations": SIGNALS}, "p tolerance iterations"),
    (ss.solvers.omp, {"dictionary": ATOMS, "signals": SIGNALS}, "sparsity"),
    (
        ss.solvers.ksvd,
        {"signals": SIGNALS, "atoms": 8, "sparsity": 2},
        "atoms sparsity iterations seed tolerance power_steps",
    ),
    (ss.solvers.l1_linf, {"matrix": ATOMS, "targets": SIGNALS}, "delta"),
    (ss.solvers.f_measure, {"estimate": ATOMS, "truth": ATOMS}, "threshold"),
]


@pytest.mark.parametrize(("function", "good", "names"), CALLS, ids=[c[0].__name__ for c in CALLS])
def test_a_bad_number_is_refused_by_its_argument_s_name(function, good, names):
    for name in names.split():
        values = [np.nan, np.inf, -1, "many"]
        if name not in MAY_BE_ZERO:
            values.append(0)
        if name not in MAY_BE_HUGE:
            values.append(10**30)
        for value in values:
            with pytest.raises(ss.InputError, match=f"`{name}`"):
                function(**good | {name: value})
