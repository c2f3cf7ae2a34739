"""Recordings as recorders, LabVIEW, MATLAB and the benchmark really leave them."""

import copy
import io
import os
import struct
from dataclasses import replace

import h5py
import nptdms
import numpy as np
import pytest
import scipy.io
import soundfile

import sonosift as ss
from sonosift.acoustics.positions import has_stated_units

RATE = 8000
SAMPLES = np.random.default_rng(0).integers(-9000, 9000, (3, 16384)) / 2**15


def encoded(kind, subtype="PCM_16", closed=True):
    """A sound file's bytes; unless `closed`, as a recorder leaves them when its power fails."""
    with soundfile.SoundFile(image := io.BytesIO(), "w", RATE, 3, subtype, format=kind) as file:
        file.write(SAMPLES.T)
        unfinished = image.getvalue()
    return image.getvalue() if closed else unfinished


def opened(folder, content):
    (folder / "take.wav").write_bytes(content)
    return ss.read_recording(folder / "take.wav")


def with_sizes(content, riff, data):
    at = content.index(b"data") + 4
    sizes = [struct.pack("<I", size) for size in (riff, data)]
    return content[:4] + sizes[0] + content[8:at] + sizes[1] + content[at + 4 :]


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("sizes", [(0, 0), (36, 0), (2**32 - 1,) * 2, (2**31 + 36, 2**31)])
def test_a_wav_whose_length_was_never_written(tmp_path, subtype, sizes):
    recording = opened(tmp_path, with_sizes(encoded("WAV", subtype), *sizes))
    np.testing.assert_array_equal(recording.samples, SAMPLES)
    np.testing.assert_array_equal(recording.read(5000, 6000), SAMPLES[:, 5000:6000])
    assert not recording.metadata.warnings


@pytest.mark.parametrize("kind", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF"])
def test_files_that_were_never_closed(tmp_path, kind):
    np.testing.assert_array_equal(opened(tmp_path, encoded(kind, closed=False)).samples, SAMPLES)


def test_a_header_that_lags_behind_its_samples(tmp_path):
    recording = opened(tmp_path, with_sizes(encoded("WAV"), 6036, 6000))
    np.testing.assert_array_equal(recording.samples, SAMPLES)
    assert "header states 0.125 s" in recording.metadata.warnings[0]


@pytest.mark.parametrize("tail", [bytes(900), b"ID3" + 90 * b"\x07", b"LIST\x08\0\0\0INFOabcd"])
def test_padding_and_tags_are_no_samples(tmp_path, tail):
    recording = opened(tmp_path, encoded("WAV") + tail)
    assert recording.length == SAMPLES.shape[1] and not recording.metadata.warnings


def test_a_flac_stream_of_unknown_length(tmp_path):
    content = bytearray(encoded("FLAC"))
    content[22:42] = bytes(20)  # the number of samples, and their checksum
    recording = opened(tmp_path, content)
    np.testing.assert_array_equal(np.hstack(list(recording.blocks(1489))), SAMPLES)
    assert recording.length == SAMPLES.shape[1] and not recording.metadata.warnings
    recording = opened(tmp_path, content[:-3000])
    np.testing.assert_array_equal(np.hstack(list(recording.blocks(1489))), SAMPLES[:, :12288])
    assert "breaks off" in recording.metadata.warnings[0]


def tdms(path, step=1 / RATE, extra=()):
    with nptdms.TdmsWriter(path) as file:
        for block in np.split(SAMPLES, 16, axis=1):
            channels = [
                (f"ai{n}", values, {"wf_increment": step}) for n, values in enumerate(block)
            ]
            file.write_segment([nptdms.ChannelObject("g", *c) for c in (*extra, *channels)])
    return path


@pytest.mark.parametrize("properties", [{"wf_increment": 0.064}, {}])
def test_a_slow_tdms_channel_is_left_out(tmp_path, properties):
    path = tdms(tmp_path / "a.tdms", extra=[("temperature", np.ones(2), properties)])
    recording = ss.read_recording(path)
    np.testing.assert_array_equal(recording.samples, SAMPLES)
    assert recording.rate == RATE and "temperature" in recording.metadata.warnings[0]


@pytest.mark.parametrize("step", [1 / RATE, 1.0])
def test_a_cut_tdms_segment(tmp_path, step):
    path = tdms(tmp_path / "a.tdms", step)
    path.write_bytes(path.read_bytes()[: -8 * 1500])
    recording = ss.read_recording(path, RATE)
    np.testing.assert_array_equal(recording.samples, SAMPLES[:, :-1024])
    assert len(recording.metadata.warnings) == 1 and "truncated" in recording.metadata.warnings[0]


def test_labview_s_default_increment_is_no_rate(tmp_path):
    with pytest.raises(ss.InputError, match="states no sampling rate"):
        ss.read_recording(tdms(tmp_path / "a.tdms", 1.0))


def test_files_are_opened_once(tmp_path, monkeypatch):
    scipy.io.savemat(tmp_path / "a.mat", {"take": SAMPLES, "fs": RATE})
    calls = []
    for owner, name in (nptdms.TdmsFile, "open"), (scipy.io.matlab, "varmats_from_mat"):
        plain = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda file, f=plain: calls.append(file) or f(file))
    for count, path in enumerate([tmp_path / "a.mat", tdms(tmp_path / "a.tdms")], 1):
        recording = ss.read_measurement(path)
        np.testing.assert_array_equal(np.hstack(list(recording.blocks(700))), SAMPLES)
        assert len(calls) == count
    np.testing.assert_array_equal(copy.deepcopy(recording).read(900, 3000), SAMPLES[:, 900:3000])


def element(kind, content):
    return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)


def matrix(kind, shape, name, *content):
    size = [element(5, struct.pack("<2i", *shape))] if shape else []
    parts = element(6, struct.pack("<II", kind, 0)), *size, element(1, name), *content
    return element(14, b"".join(parts))


def matlab_object(name, kind):
    numbers = struct.pack("<6I", 0xDD000000, 2, 1, 1, 1, 1)
    reference = matrix(13, (6, 1), b"", element(6, numbers))
    return matrix(17, None, name, element(1, b"MCOS"), element(1, kind), reference)


@pytest.mark.parametrize("compressed", [False, True])
def test_matlab_s_strings_dates_and_tables_are_passed_over(tmp_path, compressed):
    arrays = {"take": SAMPLES.T, "fs": RATE, "note": "calm", "cells": np.array(["a", 1], object)}
    scipy.io.savemat(path := tmp_path / "a.mat", arrays, do_compression=compressed)
    content = path.read_bytes()
    objects = b"".join(matlab_object(b"my" + k, k) for k in (b"string", b"datetime", b"table"))
    fields = element(5, struct.pack("<i", 8)), element(1, b"when\0\0\0\0")
    objects += matrix(2, (1, 1), b"info", *fields, matlab_object(b"", b"datetime"))
    subsystem = matrix(9, (1, 800), b"", element(2, bytes(800)))
    path.write_bytes(content[:128] + objects + content[128:] + subsystem)
    recording = ss.read_recording(path)
    np.testing.assert_array_equal(recording.samples, SAMPLES)
    assert recording.rate == RATE


def test_matlab_s_long_text_is_no_recording(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file.update(take=SAMPLES, fs=[[RATE]], note=np.full((200, 1), 97, "u2"))
        file["note"].attrs["MATLAB_class"] = np.bytes_("char")
    np.testing.assert_array_equal(ss.read_recording(tmp_path / "a.mat").samples, SAMPLES)


def benchmark(folder, flow="no flow", **build):
    build = {"frfReal": np.ones((3, 8)), "frfImaginary": np.zeros((3, 8))} | build
    with h5py.File(folder / "aTimeSeries.h5", "w") as file:
        file["MicrophoneData/microphoneDataPa"] = SAMPLES.T
        file["MicrophoneData/microphoneDataPa"].attrs["sampleRateHz"] = RATE
        file["MetaData/ArrayAttributes/microphonePositionsM"] = 20 * np.eye(3)
        file["MetaData"].attrs.update({"flowType\t": flow, "machNumber": [0.2, 0, 0]})
        file.create_group("CsmBuild").update({"microphoneWeights": np.ones((3, 1))} | build)
    return folder / "aTimeSeries.h5"


@pytest.mark.parametrize("flow", ["Uniform flow", "open jet", "Kevlar wall", "non-uniform"])
def test_only_a_uniform_flow_is_taken_as_one(tmp_path, flow):
    recording = ss.read_recording(benchmark(tmp_path, flow))
    metadata, flows = recording.metadata, [(0.2, 0, 0), None]
    assert [metadata.mach, metadata.jet_mach] == (flows if flow[0] == "U" else flows[::-1])
    assert metadata.in_pascals and not metadata.warnings and has_stated_units(recording.positions)


@pytest.mark.parametrize("name", ["frfReal", "frfImaginary", "microphoneWeights"])
def test_corrections_that_are_not_applied_are_never_called_calibrated(tmp_path, name):
    path = benchmark(tmp_path, **{name: [[1], [0.5], [1]]})
    with pytest.raises(ss.InputError, match=f"{name}.*:microphoneDataPa"):
        ss.read_measurement(path)
    metadata = ss.read_recording(f"{path}:microphoneDataPa").metadata
    assert not metadata.in_pascals and name in metadata.warnings[0]


def test_a_weight_of_zero_switches_a_microphone_off(tmp_path):
    recording = ss.read_recording(benchmark(tmp_path, microphoneWeights=[[1], [0], [1]]))
    np.testing.assert_array_equal(recording.samples, SAMPLES * [[1], [0], [1]])
    assert recording.metadata.in_pascals and "channel 2" in recording.metadata.warnings[0]


@pytest.mark.parametrize("suffix", [".wav", ".npy", ".npz", ".mat", ".h5", ".tdms"])
def test_names_that_are_not_utf_8(tmp_path, paper_scene, suffix):
    soundfile.write(tmp_path / "a.wav", SAMPLES.T, RATE)
    np.save(tmp_path / "a.npy", SAMPLES)
    np.savez(tmp_path / "a.npz", take=SAMPLES)
    scipy.io.savemat(tmp_path / "a.mat", {"take": SAMPLES})
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["take"] = SAMPLES
    tdms(tmp_path / "a.tdms")
    try:
        (folder := tmp_path / os.fsdecode(b"K\xf6ln")).mkdir()
    except (OSError, UnicodeError):
        pytest.skip("this file system has no such names")
    path = (tmp_path / f"a{suffix}").rename(folder / (os.fsdecode(b"L\xfcfter") + suffix))
    measurement = replace(paper_scene.measurement, recording=ss.read_recording(path, RATE))
    ss.save_scene(replace(paper_scene, measurement=measurement), folder / "s.h5")
    np.testing.assert_array_equal(ss.load_scene(folder / "s.h5").recording.samples, SAMPLES)
