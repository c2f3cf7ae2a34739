"""Tones, walls, faint sources and empty bands, before an acoustic camera."""

import numpy as np
import pytest
from scenes import LINE, nearest, speech
from scipy.signal import resample_poly

import sonosift as ss
from sonosift.field.likelihood.empty_bins import is_leakage, recorded_bins
from sonosift.field.options import Options
from sonosift.field.problem import pose
from sonosift.field.search import describing, growth
from sonosift.field.search.locator import Locator
from sonosift.field.search.range_ambiguities import at_likeliest_ranges
from sonosift.field.search.settings import DEFAULT
from sonosift.simulate import PAPER_REGION, free_field, spiral_array

RATE = 16000
NUMBERS = np.arange(32)
TURNS = 0.45 * np.sqrt((NUMBERS + 1) / 32) * np.exp(2.39996j * NUMBERS)
CAMERA = np.column_stack([TURNS.real, TURNS.imag, 0 * NUMBERS])
PLACES = np.array([[0.4, 0.2, 2.0], [-0.3, -0.1, 2.0], [0.1, -0.45, 2.0]])
FLOOR = ss.Room([(0, 1, 0, -1.1, 0.95)])
PLANE = "x=-1:1,y=-1:1,z=2"


def hiss(seed, low=300, high=7000, rate=RATE):
    frequencies = np.fft.rfftfreq(RATE, 1 / rate)
    spectrum = np.fft.rfft(np.random.default_rng(seed).standard_normal(RATE))
    return np.fft.irfft(spectrum * (frequencies > low) * (frequencies < high))


def tones(*frequencies, rate=RATE):
    return np.sin(2 * np.pi * np.outer(frequencies, np.arange(RATE) / rate)).sum(axis=0)


def record(signals, levels, places, mics=CAMERA, rate=RATE, snr=35, room=None):
    signals = [2e-5 * 10 ** (db / 20) * s / s.std() for s, db in zip(signals, levels, strict=True)]
    whole = free_field(np.array(signals), places, mics, rate, snr, 0, ss.Propagation(room=room))
    return whole.crop(1000, RATE)


def two_rings(count, radius):
    n = np.arange(count)
    turns = radius * np.where(n % 3, 1, 0.55) * np.exp(2j * np.pi * n / count)
    return np.column_stack([turns.real, turns.imag, 0 * n])


def assert_found(scene, places, levels, metres=0.02, decibels=0.5):
    order, gaps = nearest(scene, places)
    assert len(scene.sources) == len(places) and gaps.max() < metres
    assert [scene.sources[k].level_db for k in order] == pytest.approx(levels, abs=decibels)
    return [scene.sources[k] for k in order]


@pytest.mark.parametrize(
    "high", [tones(17321, rate=48000), hiss(1, 18000, 20000, 48000)], ids=["tone", "band"]
)
def test_high_sound_needs_no_region(high):
    recording = record([high, hiss(0, rate=48000)], [80, 70], PLACES[:2], rate=48000)
    assert_found(ss.decompose(recording, CAMERA), PLACES[:2], [80, 70])


@pytest.mark.parametrize("given", [None, FLOOR], ids=["unknown", "given"])
def test_a_hard_floor_adds_no_source(given):
    signals, levels = [tones(*np.arange(1, 8) * 163), tones(1530, 3060), hiss(0)], [78, 75, 70]
    scene = ss.decompose(record(signals, levels, PLACES, room=FLOOR), CAMERA, room=given)
    for source, place in zip(assert_found(scene, PLACES, levels, 0.05), PLACES, strict=True):
        image = place * (1, -1, 1) - (0, 2.2, 0)
        assert len(source.echoes) == (given is None)
        for echo in source.echoes:
            assert echo.place == pytest.approx(image, abs=0.15)
            lag = (np.linalg.norm(image) - np.linalg.norm(place)) / 343
            assert echo.delay == pytest.approx(lag, rel=0.15)


@pytest.mark.parametrize("signal", [tones(2345), hiss(0)], ids=["tone", "hiss"])
def test_two_loudspeakers_to_one_side_are_no_wall(signal):
    places = np.array([[0.2, 0, 2], [1.0, 0, 2]])
    scene = ss.decompose(record([signal, signal], [75, 75], places), CAMERA)
    assert_found(scene, places, [75, 75], 0.05, 1)


@pytest.mark.parametrize("count", [1, 3])
def test_faint_sources_on_an_imperfect_array(count):
    rng, levels = np.random.default_rng(0), [90, 60, 45][:count]
    mics = CAMERA + rng.normal(0, 3e-4, CAMERA.shape)
    recording = record([hiss(n) for n in range(count)], levels, PLACES[:count], mics, snr=60)
    scene = ss.decompose(recording.scaled(rng.uniform(0.96, 1.04, 32)), CAMERA, PLANE)
    assert_found(scene, PLACES[:count], levels, decibels=1)


def test_a_machine_is_no_copy_of_the_leaks_in_its_beam():
    rate, places = 96000, PLACES * 1.5
    signals = [hiss(n, *band, rate) for n, band in enumerate([(300, 6e3), (2e4, 4e4), (3e4, 4e4)])]
    scene = ss.decompose(record(signals, [85, 68, 62], places, CAMERA / 8, rate, 45), CAMERA / 8)
    ranges = np.linalg.norm(places, axis=1)
    assert_found(scene, places / ranges[:, None], [85, 68, 62] - 20 * np.log10(ranges))


def test_leaks_take_none_of_a_machine_s_low_sound():
    rate, places = 192000, np.array([[0, -0.85, 3], [-0.4, 0.6, 3], [0.2, 0.1, 3]])
    signals = [hiss(n, *band, rate) for n, band in enumerate([(150, 5e3), (2e4, 4e4), (3e4, 4e4)])]
    scene = ss.decompose(record(signals, [85, 68, 60], places, CAMERA / 9, rate, 45), CAMERA / 9)
    low = scene.spectra[scene.frequencies < 1500].sum(axis=0)
    assert len(low) == 3 and np.all(low[1:] < 0.05 * scene.spectra.sum(axis=0)[1:])


def test_a_tone_s_range_on_two_rings():
    """Their curvatures wrap together, so other ranges fit nearly as well."""
    mics, rate = two_rings(32, 0.355), 51200
    places = np.array([[-0.013, 0.331, 3.342], [0.156, -0.738, 3.342]])
    recording = record([tones(21325, rate=rate), hiss(1, rate=rate)], [75, 70], places, mics, rate)
    assert_found(ss.decompose(recording, mics), places, [75, 70], metres=0.1)


def test_a_bent_wavefront_beyond_the_guessed_box_is_one_source():
    mics, place, rate = CAMERA[::2] / 5.5, np.array([[0, 0.13, 0.55]]), 96000
    recording = record([hiss(0, 9000, 46000, rate)], [60], place, mics, rate, 20)
    assert_found(ss.decompose(recording, mics), place, [60])


@pytest.mark.parametrize("shift", [(0, 0.12, 0), (0, 0, 0.25)])
def test_a_source_is_taken_off_a_wall_s_fringe(shift):
    recording = record([tones(2500, 2900, 3400) + 0.1 * hiss(0)], [80], PLACES[:1], room=FLOOR)
    locator = Locator(pose(recording, Options(CAMERA, room=FLOOR)), DEFAULT)
    start = locator.start(locator.problem.measurement)
    start = start.joined(PLACES[:1] + shift, np.ones((1, 3), bool))
    assert at_likeliest_ranges(start, DEFAULT).positions == pytest.approx(PLACES[:1], abs=0.01)


def test_the_traces_of_loud_talkers_are_no_faint_source():
    rng = np.random.default_rng(1)
    places = np.c_[rng.uniform(-1.5, 1.5, 3), rng.uniform(-3, -0.5, 3), np.zeros(3)]
    looped = np.tile(np.vstack([speech(2), speech(2, start=3)[:1]]), 3)
    scene = ss.decompose(free_field(looped, places, LINE, RATE, 40, 1), LINE, PAPER_REGION)
    assert len(scene.sources) == 3


def test_a_tone_in_another_source_s_band_is_no_trace_of_it():
    ticks = np.linspace(-0.37, 0.37, 5)
    mics = np.array([(x, y, 0) for x in ticks for y in ticks])
    places = np.array([[0.115, -0.641, 2.594], [0.152, 0.48, 2.594]])
    recording = record([tones(4823), hiss(1, 200)], [73.5, 70], places, mics + CAMERA[:25] / 20)
    assert_found(ss.decompose(recording, mics + CAMERA[:25] / 20), places, [73.5, 70], metres=0.05)


def test_a_tone_is_sought_again_where_its_grid_was_too_coarse():
    mics, places = two_rings(96, 0.635), np.array([[-0.514, -0.005, 2.096], [-0.12, -0.28, 2.1]])
    signals = [tones(18800, rate=51200), hiss(1, rate=51200)]
    assert_found(
        ss.decompose(record(signals, [76, 70], places, mics, 51200), mics), places, [76, 70]
    )


def test_a_high_band_before_two_rings_is_one_source():
    mics = two_rings(96, 0.475)
    place = np.array([[0.235, 0.055, 1.274]])
    recording = record([hiss(0, 6550, 13100, 48000)], [100], place, mics, 48000, 55)
    assert_found(ss.decompose(recording, mics, band=(3275, 13100)), place, [100])


def test_a_tone_between_bins_is_placed_by_its_own_frequency():
    recording = record([tones(1022)], [90], PLACES[:1], snr=60)
    scene = ss.decompose(recording, CAMERA, band=(100, 1030))  # which holds only its lower bins
    assert scene.positions == pytest.approx(PLACES[:1], abs=0.002)


def test_a_crowd_of_points_keeps_its_levels():
    ticks, levels = np.linspace(-0.9, 0.9, 5), np.random.default_rng(0).uniform(70, 78, 25)
    places, mics = np.array([(x, y, 2) for x in ticks for y in ticks]), spiral_array(48, 1.2)
    recording = record([hiss(n, 50) for n in range(25)], levels, places, mics)
    assert_found(ss.decompose(recording, mics, PLANE), places, levels)


def test_a_given_region_binds():
    recording = record([hiss(0, high=1200)], [70], np.array([[0.53, 0, 2.05]]))
    (source,) = ss.decompose(recording, CAMERA, "x=-0.5:0.5,y=-0.5:0.5,z=2").sources
    assert source.position[0] == 0.5 and source.position[2] == 2 and source.random_error[2] == 0


def test_reaching_the_limit_is_reported(monkeypatch):
    for module in growth, describing:
        monkeypatch.setattr(module, "MAX_SOURCES", 2)
    recording = record([hiss(n) for n in range(3)], [70] * 3, PLACES, snr=10)
    with pytest.warns(ss.SonosiftWarning, match="limit of 2 sources"):
        assert len(ss.decompose(recording, CAMERA, PLANE).sources) == 2


@pytest.mark.parametrize("window", [("kaiser", 5), ("kaiser", 12)])
def test_resampling_adds_no_source(window):
    recording = record([hiss(0, high=8000)], [70], PLACES[:1], snr=20)
    samples = resample_poly(recording.samples, 3, 1, axis=1, window=window)
    scene = ss.decompose(ss.Recording(samples, 3 * RATE), CAMERA, PLANE)
    assert_found(scene, PLACES[:1], [70], 0.002)


def test_a_quiet_band_is_not_empty():
    power = np.r_[np.ones(100), np.full(400, 1e-8)]
    assert recorded_bins(power) == 500
    leakage = is_leakage(power, phase_step=1)
    assert leakage[103] and not leakage[:100].any() and not leakage[140:].any()
