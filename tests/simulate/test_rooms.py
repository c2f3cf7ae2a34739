import numpy as np
import pytest

import sonosift as ss
from sonosift.dsp.quality import sdr
from sonosift.experiments.laboratory import Laboratory

RATE = 16000
MICS = np.array([[0.0, 0, 0], [0.3, 0, 0.1]])
PLACES = np.array([[0.5, -0.8, 0.0], [-0.4, -1.0, 0.2]])
SIZE, CORNER = (5, 4.5, 3), (-2.4, -3, -1.4)


@pytest.fixture(scope="module")
def responses():
    return ss.simulate.room_responses(SIZE, 0.25, PLACES, MICS, RATE, CORNER, speed_of_sound=330)


def test_direct_sound_has_the_free_field_scale_and_timing(responses):
    pulse = np.zeros((2, 400))
    pulse[:, 0] = 1
    free = ss.simulate.source_images(pulse, PLACES, MICS, RATE, ss.Propagation(330))
    before_echoes = slice(0, 100)
    smooth = np.diff(np.hanning(7))  # the simulators differ at 0 Hz and the Nyquist frequency
    for measured, truth in zip(responses.reshape(4, -1), free.reshape(4, -1), strict=True):
        pair = [np.convolve(h[before_echoes], smooth) for h in (measured, truth)]
        assert sdr(*pair) > 20


def test_energy_decays_at_about_the_stated_rate(responses):
    decay = 10 * np.log10(np.cumsum(np.sum(responses**2, axis=(0, 1))[::-1])[::-1])
    start, stop = (np.argmax(decay < decay[0] - drop) for drop in (10, 30))
    assert 3 * (stop - start) / RATE == pytest.approx(0.25, rel=0.25)


def test_playing_is_convolution(responses):
    signals = np.random.default_rng(0).standard_normal((2, 3000))
    images = ss.simulate.play_through(signals, responses)
    assert np.allclose(images[1, 0], np.convolve(signals[1], responses[1, 0])[:3000])
    with pytest.raises(ss.InputError, match="need responses"):
        ss.simulate.play_through(signals[:1], responses)


def test_impossible_rooms_are_refused():
    with pytest.raises(ss.InputError, match="outside the room"):
        ss.simulate.room_responses(SIZE, 0.3, PLACES, MICS, RATE)
    with pytest.raises(ss.InputError, match="eyring"):
        ss.simulate.room_responses(SIZE, 0.05, PLACES, MICS, RATE, CORNER)
    dead = ss.simulate.room_responses(SIZE, 0.05, PLACES, MICS, RATE, CORNER, formula="eyring")
    assert np.sum(dead[0, 0] ** 2) == pytest.approx(1 / 0.89, rel=0.15)


def test_voices_are_two_different_speakers():
    voices = ss.simulate.voices()
    assert voices.shape == (2, 20 * ss.simulate.VOICE_RATE)
    assert np.allclose(voices.std(axis=1), 1)
    assert abs(np.corrcoef(voices)[0, 1]) < 0.02


def test_the_twin_agrees_with_pyroomacoustics():
    import pyroomacoustics as pra

    twin = ss.simulate.Twin(0.15)
    walls = pra.Material(1 - twin.reflection**2)
    room = pra.ShoeBox([6, 6, 2.4], 16000, materials=walls, max_order=25)
    room.add_source(twin.grid[100])
    room.add_microphone_array(twin.mics.T)
    room.compute_rir()
    both = twin.responses(twin.grid[[100]])[0, 0, :2000], room.rir[0][0][:2000]
    assert (
        ss.solvers.sdr(*(np.fft.rfft(response)[30:800] for response in both)) > 22
    )  # high-passes differ


def test_a_laboratory_builds_its_twin_once():
    laboratory = Laboratory(0.1, 1)
    assert laboratory.twin is laboratory.twin
