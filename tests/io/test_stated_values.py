"""Which of the things that a file states are believed."""

import io

import h5py
import nptdms
import numpy as np
import pytest
import scipy.io
import soundfile

import sonosift as ss
from sonosift.io.recordings import read_in_order

SAMPLES = np.random.default_rng(0).normal(0, 0.1, (4, 200))
RESPONSES = np.stack([SAMPLES * np.exp(-np.arange(200) / 10)] * 5)
MICS = np.arange(12.0).reshape(4, 3) / 100


@pytest.mark.parametrize("stated", [1, 10**9])
def test_an_absurd_rate_is_refused_and_can_be_corrected(tmp_path, stated):
    soundfile.write(tmp_path / "take.wav", SAMPLES.T, stated, "FLOAT")
    np.savez(tmp_path / "ir.npz", ir=RESPONSES, rate=stated)
    for read, path in [
        (ss.read_recording, tmp_path / "take.wav"),
        (ss.read_responses, tmp_path / "ir.npz"),
        (ss.read_responses, tmp_path),
    ]:
        with pytest.raises(ss.InputError, match=r"states a sampling rate of 1.*`rate`"):
            read(path)
        assert read(path, 8000).rate == 8000
    assert read_in_order([str(tmp_path / "take.wav")]).rate == stated  # as a stored scene does


def test_a_rate_in_kilohertz_can_be_corrected(tmp_path):
    np.savez(path := tmp_path / "a.npz", x=SAMPLES, ir=RESPONSES, fs=44.1)
    assert ss.read_recording(path, 44100).rate == ss.read_responses(path, 44100).rate == 44100


def test_each_take_has_its_own_rate_and_geometry(tmp_path):
    csm = np.stack([np.eye(4)] * 2) + 0j
    takes = {
        name: {"x": SAMPLES, "ir": RESPONSES, "csm": csm, "f": [n, 2 * n]}
        | {"fs": 8000 * n, "mics": n * MICS}
        for n, name in enumerate("ab", 1)
    }
    scipy.io.savemat(path := tmp_path / "takes.mat", takes)
    recording, training = ss.read_recording(f"{path}:b.x"), ss.read_responses(f"{path}:b.ir")
    spectra = ss.read_measurement(f"{path}:b.csm")
    assert recording.rate == training.rate == 16000 and spectra.frequencies.tolist() == [2, 4]
    for positions in (recording.positions, training.mic_positions, spectra.positions):
        np.testing.assert_allclose(positions, 2 * MICS)


def test_another_dataset_s_rate_is_not_taken(tmp_path):
    with h5py.File(tmp_path / "take.h5", "w") as file:
        file["samples"], file["fs"], file["speed"] = SAMPLES, 8000, [1.0, 2.0]
        file["speed"].attrs["rate"] = 100
    assert ss.read_recording(tmp_path / "take.h5").rate == 8000


def test_notes_beside_the_data_are_passed_over(tmp_path):
    notes = {"mics": "electrets", "mach": "none", "rate": "8 kHz", "pump": {"rate": 50}}
    scipy.io.savemat(
        path := tmp_path / "a.mat", {"x": SAMPLES, "ir": RESPONSES, "fs": 8000} | notes
    )
    assert ss.read_recording(path).rate == ss.read_responses(path).rate == 8000


def test_tdms_doubts_are_warnings_and_not_log_lines(tmp_path, monkeypatch):
    scaling = {"NI_Number_Of_Scales": 1, "NI_Scale[0]_Scale_Type": "Novel", "wf_increment": 1e-3}
    with nptdms.TdmsWriter(path := tmp_path / "take.tdms") as writer:
        writer.write_segment([nptdms.ChannelObject("g", "a", SAMPLES[0], scaling)])
    path.write_bytes(path.read_bytes()[:-80])
    monkeypatch.setattr(nptdms.log.log_manager.console_handler, "stream", printed := io.StringIO())
    recording = ss.read_recording(path)
    np.testing.assert_allclose(recording.samples, SAMPLES[:1, :190])
    truncated, unscaled = recording.metadata.warnings
    assert "truncated" in truncated and "Novel" in unscaled and not printed.getvalue()
