import itertools

import h5py
import numpy as np
import pytest
import scipy.io
import soundfile
from scenes import RATE, noise
from scipy.spatial.transform import Rotation

import sonosift as ss
from sonosift.acoustics.positions import has_stated_units
from sonosift.experiments.laboratory import Laboratory

LAGS = np.array([[0, 1, 2, 3, 4], [4, 3, 2, 1, 0], [2, 2, 2, 2, 2], [0, 2, 2, 2, 4]] * 2)
RESPONSES = np.eye(256)[20 + LAGS]


def check(training, reference=0):
    model = ss.rtf.learn(training, taps=32, delay=8, atoms=4, sparsity=1, iterations=2)
    expected = np.eye(32)[8 + LAGS - LAGS[:, reference, None]]
    np.testing.assert_allclose(model.relative_ir, expected, atol=0.03)
    return model


def test_array_files(tmp_path):
    np.savez(tmp_path / "a.npz", ir=RESPONSES, rate=RATE, positions=np.eye(8, 3))
    assert check(ss.read_responses(tmp_path / "a.npz")).positions.tolist() == np.eye(8, 3).tolist()
    scipy.io.savemat(tmp_path / "a.mat", {"h": RESPONSES.T, "fs": RATE})
    check(ss.read_responses(tmp_path / "a.mat"))


def matlab(path, version, **arrays):
    if version == 7:
        return scipy.io.savemat(path, arrays)
    with h5py.File(path, "w", userblock_size=512) as file:
        file.update({name: np.atleast_2d(array).T for name, array in arrays.items()})


def decaying(places, mics, samples):
    """Reverberant responses, of which one place and one microphone are far the loudest."""
    responses = np.random.default_rng(0).normal(size=(places, mics, samples))
    responses[0] *= 30
    responses[:, 1] *= 30
    return responses * np.exp(-20 * np.arange(samples) / samples)


def contents(training):
    return np.array([training.read(n).samples for n in range(len(training))])


@pytest.mark.parametrize("version", [7, 7.3])
@pytest.mark.parametrize("shape", [(24, 32, 1024), (3, 70, 128), (300, 4, 128), (3, 3, 32)])
def test_the_documented_layout_wins(tmp_path, version, shape):
    matlab(tmp_path / "a.mat", version, ir=(responses := decaying(*shape)), rate=RATE)
    training = ss.read_responses(tmp_path / "a.mat")
    np.testing.assert_array_equal(contents(training), responses)
    assert not training.warnings


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_stored_positions_settle_any_other_layout(tmp_path, order):
    responses = decaying(5, 7, 256)
    matlab(tmp_path / "a.mat", 7, ir=responses.transpose(order), rate=RATE, positions=np.eye(5, 3))
    training = ss.read_responses(tmp_path / "a.mat")
    np.testing.assert_array_equal(contents(training), responses)
    assert not training.warnings


def test_a_guessed_layout_is_reported(tmp_path):
    matlab(tmp_path / "a.mat", 7, ir=decaying(300, 4, 128).T, rate=RATE)
    assert "300 places and 4 microphones" in ss.read_responses(tmp_path / "a.mat").warnings[0]


def sofa(folder, variables, kind="FIR", spherical=()):
    with h5py.File(folder / "a.sofa", "w") as file:
        file.attrs["DataType"] = np.bytes_(kind)
        file.update({"Data.SamplingRate": [RATE], **variables})
        for name in spherical:
            file[name].attrs["Type"] = np.bytes_("spherical")
    return folder / "a.sofa"


def test_sofa_with_its_delays_spherical_places_and_one_row_of_receivers(tmp_path):
    variables = {"Data.IR": RESPONSES[[2] * 8], "Data.Delay": LAGS, "ReceiverPosition": [[0, 0, 0]]}
    variables["SourcePosition"] = [[45 * n, 0, 2] for n in range(8)]
    model = check(ss.read_responses(sofa(tmp_path, variables, spherical=["SourcePosition"])))
    np.testing.assert_allclose(model.positions[2], [0, 2, 0], atol=1e-9)
    assert model.mic_positions is None


def test_sofa_s_places_are_relative_to_its_listener(tmp_path):
    rng = np.random.default_rng(0)
    places, listener, mics = (rng.normal(size=(count, 3)) for count in (8, 8, 5))
    poses = Rotation.from_rotvec(rng.normal(size=(8, 3)))
    variables = {
        "Data.IR": RESPONSES,
        "SourcePosition": listener + poses.apply(places),
        "ListenerPosition": listener,
        "ListenerView": poses.apply([2, 0, 0]),
        "ListenerUp": poses.apply([0, 0, 1]),
        "ReceiverPosition": mics[..., None],
    }
    training = ss.read_responses(path := sofa(tmp_path, variables))
    np.testing.assert_allclose(training.positions, places)
    np.testing.assert_allclose(training.mic_positions, mics)
    assert "microphones move" in training.warnings[0]
    assert has_stated_units(found := ss.read_positions(path)) and np.allclose(found, mics)


def test_a_head_that_turns_left_hears_a_fixed_source_on_its_right(tmp_path):
    variables = {"Data.IR": RESPONSES, "SourcePosition": [[2, 0, 0]], "ListenerUp": [[0, 90, 1]]}
    variables["ListenerView"] = [[45 * n, 0, 1] for n in range(8)]
    training = ss.read_responses(sofa(tmp_path, variables, spherical=["ListenerView"]))
    np.testing.assert_allclose(training.positions[2], [0, -2, 0], atol=1e-9)
    assert not training.warnings


@pytest.mark.parametrize(("kind", "order"), [("FIR-E", (0, 2, 3, 1)), ("FIRE", (0, 2, 1, 3))])
def test_each_emitter_of_sofa_is_a_place(tmp_path, kind, order):
    variables = {
        "Data.IR": RESPONSES[[2] * 8].reshape(2, 4, 5, -1).transpose(order),
        "Data.Delay": LAGS.reshape(2, 4, 5).swapaxes(1, 2),
        "SourcePosition": [[0, 0, 1], [0, 0, 2]],
        "SourceView": [[0, 1, 0]],
        "EmitterPosition": [[n, 0, 0] for n in range(4)],
    }
    model = check(ss.read_responses(sofa(tmp_path, variables, kind)))
    np.testing.assert_allclose(model.positions, [[0, n, z] for z in (1, 2) for n in range(4)])


@pytest.mark.parametrize("variable", ["", ":Data.Real"])
def test_sofa_s_transfer_functions_are_no_impulse_responses(tmp_path, variable):
    spectra = np.fft.rfft(RESPONSES)
    path = sofa(tmp_path, {"Data.Real": spectra.real, "Data.Imag": spectra.imag}, "TF")
    with pytest.raises(ss.InputError, match="transfer functions"):
        ss.read_responses(f"{path}{variable}", RATE)


@pytest.mark.parametrize("played", [False, True])
def test_folders(tmp_path, played):
    for number, audio in enumerate(
        ss.simulate.play_through(noise(8, 2), RESPONSES) if played else RESPONSES, 5
    ):
        soundfile.write(tmp_path / f"place{number}.wav", audio.T, RATE, "FLOAT")
    training = ss.read_responses(tmp_path)
    assert training.played == played
    check(training)


@pytest.mark.parametrize("between", ["", "DB"])
def test_a_tree_in_mirage_s_layout(tmp_path, between):
    sound, grid = 0.1 * noise(1, 2), tmp_path / between / "WN_300" / "Grid"
    (grid / "03").mkdir(parents=True)
    soundfile.write(grid / "WN_t60-300_Grid_input_sound.flac", sound[0], RATE)
    for n, response in enumerate(RESPONSES):
        heard = ss.simulate.play_through(sound, response[None])[0] * [[1], [1], [-1], [1], [1]]
        soundfile.write(grid / "03" / f"WN_t60-300_x-{20 * n}_y-0_z-40.flac", heard.T, RATE)
    model = check(ss.read_responses(tmp_path, array=3), reference=2)
    assert model.positions[-1].tolist() == [0.14, 0, 0.04]
    expected = np.eye(64)[np.delete(10 + LAGS - LAGS[:, 2:3], 2, 1)]
    np.testing.assert_allclose(Laboratory(0.3, 3, 1, tmp_path).relative(), expected, atol=0.03)
    with pytest.raises(ss.InputError, match="300 ms"):
        ss.read_responses(tmp_path, array=3, t60=600)
