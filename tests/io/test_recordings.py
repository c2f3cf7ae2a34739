import h5py
import nptdms
import numpy as np
import pytest
import scipy.io
import soundfile
from scenes import noise

import sonosift as ss
from sonosift.io import writing

SAMPLES = (0.1 * noise(11, 0.05)).astype("f4")


def save(path):
    if path.suffix == ".npz":
        np.savez(path, take=SAMPLES, rate=8000)
    elif path.name == "old.mat":
        scipy.io.savemat(path, {"data": SAMPLES.T, "Fs": 8000})
    elif path.name == "new.mat":
        with h5py.File(path, "w", userblock_size=512) as file:
            file["data"], file["fs"] = SAMPLES, [[8000.0]]
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("time_data", data=SAMPLES.T).attrs["sample_freq"] = 8000.0
    elif path.suffix == ".tdms":
        with nptdms.TdmsWriter(path) as file:
            step = {"wf_increment": 1 / 8000}
            file.write_segment(
                [nptdms.ChannelObject("g", f"c{n}", x, step) for n, x in enumerate(SAMPLES)]
            )
    elif path.suffix:
        soundfile.write(path, SAMPLES.T, 8000, "FLOAT")
    else:
        path.mkdir()
        for number, channel in enumerate(SAMPLES, 1):
            soundfile.write(path / f"CH{number}.WAV", channel, 8000, "FLOAT")


@pytest.mark.parametrize(
    "name", ["a.wav", "a.rf64", "a.w64", "a.npz", "old.mat", "new.mat", "a.h5", "a.tdms", "folder"]
)
def test_formats(tmp_path, name):
    save(tmp_path / name)
    recording = ss.read_recording(tmp_path / name)
    assert recording.rate == 8000
    np.testing.assert_array_equal(recording.read(100, 700), SAMPLES[:, 100:700])


def test_an_ambiguous_container_lists_what_it_holds(tmp_path):
    np.savez(path := tmp_path / "a.npz", first=SAMPLES, second=2 * SAMPLES)
    with pytest.raises(ss.InputError, match=r"first \(11, 800\), second"):
        ss.read_recording(path, 8000)
    with pytest.raises(ss.InputError, match="`rate`"):
        ss.read_recording(f"{path}:second")
    np.testing.assert_array_equal(ss.read_recording(f"{path}:second", 8000).samples, 2 * SAMPLES)


def test_a_cut_file_and_an_oversized_array(tmp_path):
    save(path := tmp_path / "a.wav")
    path.write_bytes(path.read_bytes()[:20000])
    assert "truncated" in ss.read_recording(path).metadata.warnings[0]
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file.create_dataset("csm", (10**6, 900, 900), complex)
        file["frequencies"] = [1.0]
    with pytest.raises(ss.InputError, match="limit"):
        ss.read_measurement(tmp_path / "b.h5")


@pytest.mark.parametrize(("sign", "reverse"), [(1, False), (-1, False), (1, True)])
def test_the_array_methods_benchmark_s_cross_spectra(tmp_path, sign, reverse):
    spectra = np.fft.rfft(SAMPLES[:4, :8]).T[1:4]
    csm = spectra[:, :, None] * spectra[:, None].conj()
    stored = np.moveaxis(csm if sign > 0 else csm.conj(), 0, 2)
    stored = stored.T if reverse else stored
    with h5py.File(tmp_path / "aCsmEss.h5", "w") as file:
        file["CsmData/csmReal"], file["CsmData/csmImaginary"] = stored.real, stored.imag
        file["CsmData/binCenterFrequenciesHz"] = [[100.0, 200, 300]]
        file["CsmData"].attrs.update({"fftSign\t": sign, "csmUnits": "Pa^2"})
        file["MetaData/ArrayAttributes/microphonePositionsM"] = np.eye(4, 3)
        file.create_group("MeasurementData").attrs.update(
            speedOfSoundMPerS=340, machNumber=[0.1, 0, 0]
        )
    data = ss.read_measurement(tmp_path / "aCsmEss.h5")
    np.testing.assert_allclose(data.csm, csm)
    assert (data.metadata.speed_of_sound, data.metadata.mach) == (340, (0.1, 0, 0))
    assert data.metadata.in_pascals and data.positions.tolist() == np.eye(4, 3).tolist()


@pytest.mark.parametrize(("limit", "kind"), [(2**32 - 1, "WAV"), (1000, "RF64")])
def test_audio_is_written_unclipped_and_past_the_riff_limit(tmp_path, monkeypatch, limit, kind):
    monkeypatch.setattr(writing, "RIFF_LIMIT", limit)
    writing.write_audio(tmp_path / "a.wav", 100 * SAMPLES, 8000)
    assert soundfile.info(tmp_path / "a.wav").format == kind
    np.testing.assert_array_equal(ss.read_recording(tmp_path / "a.wav").samples, 100 * SAMPLES)


def test_text_never_becomes_a_formula(tmp_path):
    writing.write_csv(tmp_path / "a.csv", ["name", "x"], [["=1+1", -2.5], ["@a", None]])
    assert (tmp_path / "a.csv").read_text().split() == ["name,x", "'=1+1,-2.5", "'@a,"]
