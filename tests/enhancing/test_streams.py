"""Latency, faults while a stream runs, and pipes."""

import io
import sys

import numpy as np
import pytest
import soundfile
from scenes import RATE, noise
from seated import gain, images, recorded, streamed
from seats import AZIMUTHS, SQUARE

import sonosift as ss
from sonosift.cli import main
from sonosift.dsp import hermitian
from sonosift.io.raw import FORMATS, raw_blocks, raw_bytes
from sonosift.rtf.cleaning import online

AIMED = {"mics": SQUARE, "towards": AZIMUTHS[0]}
RTF = ss.Rtf(np.eye(4, 16, 3), 3, RATE, 0)


@pytest.mark.parametrize(
    ("latency", "options"),
    [
        (0.032, AIMED),
        (0.05, {"dry": True, "method": "mvdr"}),
        (0.032, {"model": RTF}),
        (0.6, {"model": RTF, "dry": True}),
    ],
)
def test_later_samples_change_no_earlier_output(latency, options):
    samples = images().sum(axis=0)[:, : 5 * RATE // 2]
    changed, start = samples.copy(), 2 * RATE + 255
    changed[:, start:] = 5 + noise(4)[:, : samples.shape[1] - start]
    first, second = (
        ss.enhance(ss.Recording(x, RATE), latency=latency, **options) for x in (samples, changed)
    )
    settled = start - round(latency * RATE)
    np.testing.assert_array_equal(first[:settled], second[:settled])
    assert len(first) == samples.shape[1] and (first[:settled] != samples[0, :settled]).any()


def test_the_output_comes_in_time_whatever_the_blocks():
    samples = images().sum(axis=0)[:, :RATE]
    enhancer, pieces, fed = ss.rtf.Enhancer(rate=RATE, **AIMED), [], 0
    for block in np.split(samples, np.sort(np.random.default_rng(0).choice(RATE, 60)), axis=1):
        pieces.append(enhancer.push(block))
        fed += block.shape[1]
        assert sum(map(len, pieces)) > fed - 0.032 * RATE
    whole = streamed(ss.rtf.Enhancer(rate=RATE, **AIMED), samples, RATE)
    np.testing.assert_array_equal(np.concatenate([*pieces, enhancer.flush()]), whole)
    assert enhancer.latency == 0.032


@pytest.mark.parametrize("sample", [False, True])
def test_a_stream_follows_a_new_noise(sample):
    talker, _, fan = images(seconds=10)
    hiss, is_late = 0.005 * noise(4, 10), np.arange(10 * RATE) > 3 * RATE
    recording = recorded(talker + np.where(is_late, fan, hiss))
    enhancer = ss.rtf.Enhancer(noise=ss.Recording(hiss, RATE) if sample else None, rate=RATE)
    assert gain(streamed(enhancer, recording.samples), recording, talker, np.s_[6 * RATE :]) > 4


@pytest.mark.parametrize("dead", [1, 0])
def test_a_channel_that_dies_is_left_out(dead):
    talker, other, _ = images()
    recording = recorded(talker + other)
    samples = recording.samples.copy()
    samples[dead, 2 * RATE :] = 0.001
    with pytest.warns(ss.SonosiftWarning, match=f"channel {dead + 1}: left out while dead"):
        clean = streamed(ss.rtf.Enhancer(rate=RATE, **AIMED), samples)
    assert gain(clean, recording, talker, np.s_[3 * RATE :], reference=1 - dead) > 2


def test_a_dead_channel_does_not_mute_a_model_s_talker(twin_model):
    twin, model = twin_model
    talker = ss.simulate.play_through(images()[0][:1], twin.responses(twin.grid[[2000]]))[0]
    recording = recorded(talker + 0.3 * talker.std() * noise(5, 6))
    with pytest.warns(ss.SonosiftWarning, match="channel 2"):
        clean = streamed(ss.rtf.Enhancer(model), recording.samples * [[1], [0], [1], [1], [1]])
    assert gain(clean, recording, talker, reference=2) > 0


def test_the_kernels_are_the_plain_products():
    vectors = np.random.default_rng(0).standard_normal((2, 5, 3, 2)) @ [1, 1j]
    matrices = vectors[0, :, :, None] * vectors[0, :, None].conj()
    np.testing.assert_allclose(online._outer(vectors[0]), hermitian.packed(matrices), atol=1e-5)
    found = online._applied(hermitian.packed(matrices)[:, None], vectors[1])[:, 0]
    np.testing.assert_allclose(found, (matrices @ vectors[1, ..., None])[..., 0], atol=1e-5)


@pytest.mark.parametrize("kind", FORMATS)
def test_raw_samples_come_back_and_integers_do_not_wrap(kind):
    (block,) = raw_blocks(io.BytesIO(raw_bytes(np.array([0.25, -0.5, 3]), kind)).read, 1, kind, 9)
    np.testing.assert_allclose(block[0], [0.25, -0.5, 3 if kind[0] == "f" else 1], atol=1e-4)


@pytest.fixture
def piped(monkeypatch, capsysbinary, tmp_path):
    monkeypatch.chdir(tmp_path)

    def command(line, samples, status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(samples.T.tobytes())))
        assert main(line.split()) == status
        return capsysbinary.readouterr()

    return command


def test_a_board_s_stream_is_piped_through(piped):
    samples = images().sum(axis=0)[:, :RATE]
    stream = np.vstack([noise(1), samples[[2, 3, 0, 1]], noise(1)]).astype("<f4")
    result = piped("enhance - --rate 16000 --mics respeaker-4 --towards 225 -o -", stream)
    expected = ss.enhance(
        ss.Recording(stream, RATE), mics="respeaker-4", towards=225, latency=0.032
    )
    np.testing.assert_array_equal(np.frombuffer(result.out, "<f4"), expected)
    assert b"Estimated gain" in result.err


def test_bad_samples_end_a_capture_that_is_still_written(piped):
    samples = noise(2).astype("<f4")
    assert b"need --rate" in piped("enhance - -o clean.wav", samples, 2).err
    samples[1, RATE // 2 + 200] = np.nan
    assert b"channel 2" in piped("enhance - --rate 16000 --inputs 2 -o clean.wav", samples, 2).err
    assert RATE // 2 <= soundfile.info("clean.wav").frames <= RATE // 2 + 200


def test_the_command_says_what_it_kept(piped):
    soundfile.write("take.wav", recorded(images()[:2].sum(axis=0)).samples.T, RATE, "FLOAT")
    np.savetxt("mics.csv", SQUARE, delimiter=",", header="x,y,z", comments="")
    for options, kept in [
        ("", "so every talker."),
        ("--mics mics.csv", "every talker among the sources at azimuths"),
        ("--mics mics.csv --towards -130,10 --report", "the source at azimuth 22"),
    ]:
        assert kept in piped(f"enhance take.wav {options} -o c.wav", np.zeros(1)).out.decode()


def test_a_piped_wav_file_is_not_taken_for_raw_samples():
    soundfile.write(file := io.BytesIO(), 0.1 * noise(6).T, RATE, format="WAV")
    with pytest.raises(ss.InputError, match="holds a WAV file"):
        next(raw_blocks(io.BytesIO(file.getvalue()).read, 6, "s16", 256))
