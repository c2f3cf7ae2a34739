import numpy as np
import pytest
import scipy.signal

from sonosift.dsp import welch
from sonosift.dsp.covariance import RunningCovariance, covariance
from sonosift.dsp.recording import Recording
from sonosift.dsp.stft import Stft

RATE, FRAME = 8000, 96
FREQUENCIES = np.fft.rfftfreq(FRAME, 1 / RATE)


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape)


@pytest.fixture
def recording(monkeypatch):
    monkeypatch.setattr(welch, "BLOCK_VALUES", 2000)  # so that it takes several blocks
    return Recording(noise(3, 3) @ noise(3, 5001), RATE)


@pytest.mark.parametrize("column", [None, 1])
def test_blocks_give_the_weighted_mean_of_all_frames(column):
    spectra, weights = noise(4, 3, 50, 2) @ [1, 1j], noise(4, 50) ** 2
    running = RunningCovariance(4, 3, complex, column=column)
    for part in np.split(np.arange(50), [7, 7, 30]):
        running.add(spectra[..., part], weights[:, part])
    plain = np.einsum("ft,fit,fjt->fij", weights, spectra, spectra.conj()) / 50
    np.testing.assert_allclose(running.mean, plain if column is None else plain[..., [column]])


def test_frames_beyond_the_memory_fade_exponentially():
    running = RunningCovariance(1, 1, memory=40)
    running.add(np.ones((1, 1, 40), complex))
    for _ in range(3):
        running.add(np.zeros((1, 1, 10), complex))
    assert running.frames == 40 and running.mean.item() == pytest.approx(0.75**3)


@pytest.mark.parametrize("bins", [slice(None), [3, 4, 20]])
def test_cross_spectra_are_those_of_scipy(recording, bins):
    x = recording.samples
    density = scipy.signal.csd(x, x[:, None], RATE, "hann", FRAME, 2 * FRAME // 3, detrend=False)[1]
    csm = welch.measure_csm(recording, FRAME, FREQUENCIES[bins])
    np.testing.assert_allclose(csm, np.moveaxis(density, 2, 0)[bins] * RATE / FRAME, atol=1e-6)


def test_segments_average_to_the_whole(recording):
    segments = list(welch.segment_csms(recording, FRAME, FREQUENCIES, 4))
    whole = welch.measure_csm(recording, FRAME, FREQUENCIES)
    np.testing.assert_allclose(sum(share * csm for share, csm, _ in segments), whole, atol=1e-6)
    assert sum(s[2] for s in segments) == pytest.approx(welch.snapshots(recording, FRAME))


def test_an_impulse_at_the_start_is_not_tapered_away():
    early, late = (Recording(np.eye(1, 2000, at), RATE) for at in (2, 1000))
    powers = [welch.measure_csm(r, FRAME, FREQUENCIES).real.sum() for r in (early, late)]
    assert powers[0] == pytest.approx(powers[1], rel=0.05)


@pytest.mark.parametrize("loud", [slice(0, 400), slice(-400, None)])
def test_loud_sound_at_an_end_keeps_its_level(loud):
    samples = 0.1 * np.random.default_rng(0).standard_normal((2, 40000))
    samples[:, loud] *= 10 if loud.start else 4.2  # less than an impulse's share of the opening
    csm = welch.measure_csm(Recording(samples, 16000), 1024, np.fft.rfftfreq(1024, 1 / 16000))
    assert np.einsum("fii->i", csm).real == pytest.approx(samples.var(axis=1), rel=0.06)


def test_padded_covariance_is_that_of_the_whole_transform(recording):
    stft = Stft(FRAME, FRAME // 4)
    spectra = stft.analyse(recording.samples)
    plain = covariance(spectra) * spectra.shape[2] / recording.length
    np.testing.assert_allclose(welch.padded_covariance(recording, stft), plain)
    column = welch.padded_covariance(recording, stft, slice(0, None, 2), reference=2)
    np.testing.assert_allclose(column, plain[::2, :, 2:])
