"""Faults that only the other channels, or the fitted sources, reveal."""

import numpy as np
import pytest
from scenes import BOX, RATE, SPIRAL, nearest, noise

import sonosift as ss

POSITIONS = np.array([[0.4, 0.3, 1.5], [-0.5, 0.1, 1.2]])
TIMES = np.arange(RATE) / RATE


@pytest.fixture(scope="module")
def samples():
    signals = 0.1 * noise(2) * [[1], [0.5]]
    return ss.simulate.free_field(signals, POSITIONS, SPIRAL, RATE, 25).samples


def right_scene(samples, mics=SPIRAL):
    scene = ss.decompose(ss.Recording(samples, RATE), mics, BOX)
    assert len(scene.sources) == 2 and nearest(scene, POSITIONS)[1].max() < 0.004
    assert scene.levels().total_db == pytest.approx([74, 68], abs=0.15)
    return scene


@pytest.mark.parametrize(
    "sync", [np.sign(np.sin(2 * np.pi * 25 * TIMES + 1)), 0.3 * (TIMES % 0.1 < 0.002)]
)
def test_a_sync_channel_is_left_out(samples, sync):
    faulty = samples.copy()
    faulty[-1] = sync + 1e-4 * noise(1, seed=9)[0]
    scene = right_scene(faulty)
    assert scene.warnings[0].startswith("channel 40: none of the sound") and len(scene.mics) == 39


@pytest.mark.parametrize(("gain", "text"), [(10, "20 dB above"), (0.1, "20 dB below")])
def test_a_gross_gain_is_corrected(samples, gain, text):
    scene = right_scene(samples * np.where(np.arange(40) == 6, gain, 1)[:, None])
    assert scene.warnings[0].startswith(f"channel 7: {text}") and len(scene.mics) == 40


def test_a_microphone_beside_a_source_is_not_hot():
    position = SPIRAL[[20]] + [0, 0, 0.02]
    scene = ss.decompose(ss.simulate.free_field(noise(1), position, SPIRAL, RATE, 40), SPIRAL)
    assert not scene.warnings and scene.recording.gains is None


@pytest.mark.parametrize(
    ("late", "lag"), [(np.arange(40) >= 20, 1), (np.arange(40) % 2, 1), (np.arange(40) >= 32, -2)]
)
def test_late_channels_are_aligned(samples, late, lag):
    scene = right_scene(np.where(late[:, None], np.roll(samples, lag, axis=1), samples))
    (warning,) = scene.warnings
    assert f"40: {abs(lag)} sample(s) {'later' if lag > 0 else 'earlier'}" in warning
    np.testing.assert_array_equal(scene.recording.samples[:, 9:-9], samples[:, 9:-9])


def test_a_stored_scene_keeps_the_alignment(samples, tmp_path):
    np.save(tmp_path / "take.npy", np.vstack([samples[:20], np.roll(samples[20:], 1, axis=1)]))
    ss.save_scene(ss.decompose(ss.read_recording(tmp_path / "take.npy", RATE), SPIRAL), tmp_path)
    stored = ss.load_scene(tmp_path).recording
    np.testing.assert_allclose(stored.samples[:, 9:-9], samples[:, 9:-9], atol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_a_standing_wave_is_no_fault(seed):
    rng = np.random.default_rng(seed)
    tone = np.sin(2 * np.pi * rng.uniform(150, 900) * TIMES + rng.uniform(0, 7, (2, 1)))
    floor = ss.Propagation(room=ss.Room([[0, 1, 0, -1.2, 0.9]]))
    recording = ss.simulate.free_field(tone, POSITIONS, SPIRAL, RATE, 40, seed, floor)
    scene = ss.decompose(recording, SPIRAL, BOX, band=(100, 1500))
    assert not [warning for warning in scene.warnings if "channel" in warning]


def test_a_bent_wavefront_is_no_late_block():
    mics, aperture = SPIRAL / 4, np.ptp(SPIRAL[:, 0]) / 4
    position = [[0.1, 0.02, 4 * aperture]]
    recording = ss.simulate.free_field(noise(1), position, mics, 96000, 30)
    scene = ss.decompose(recording, mics, band=(6000, 25000))
    assert not [warning for warning in scene.warnings if "channel" in warning]
