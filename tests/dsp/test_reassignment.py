import numpy as np
import pytest

from sonosift.dsp.covariance import covariance, diagonal
from sonosift.dsp.reassignment import tone_offsets
from sonosift.dsp.stft import Stft


def offsets_of(signal, hiss, least):
    """Also the power of each bin, over the highest."""
    samples = signal + hiss * np.random.default_rng(0).standard_normal((16, 8192))
    csm = covariance(Stft(256, 64).forward(samples))
    power = diagonal(csm).mean(axis=1) / diagonal(csm).max()
    return tone_offsets(csm, 63, power > least), power


@pytest.mark.parametrize("tone", [40.0, 40.3, 40.5, 57.81])
def test_every_bin_that_a_tone_fills_has_its_frequency(tone):
    offsets, power = offsets_of(np.sin(2 * np.pi * tone * np.arange(8192) / 256), 1e-3, 1e-5)
    assert (np.arange(129) + offsets)[power > 1e-5] == pytest.approx(tone, abs=0.05)
    assert not offsets[115:].any()


def test_a_band_of_noise_keeps_its_bins():
    spectrum = np.fft.rfft(np.random.default_rng(1).standard_normal(8192))
    spectrum[np.abs(np.arange(len(spectrum)) / 32 - 40) > 2.5] = 0
    assert not offsets_of(np.fft.irfft(spectrum), 1e-3, 1e-3)[0].any()
