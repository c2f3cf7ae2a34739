"""Cross-spectra as files bring them: with either Fourier sign, and from an open jet."""

import numpy as np
import pytest
from plain_likelihood import outer_sum, sample_csm
from scenes import BOX, LINE, SPIRAL, nearest

import sonosift as ss
from sonosift.dsp.recording import Metadata

ARRAYS = {
    "plane": (SPIRAL, BOX),
    "line": (LINE[8:24], ss.Region(x=(-1, 1), y=(-2, -0.5))),
    "solid": (np.random.default_rng(0).uniform(-0.3, 0.3, (20, 3)), BOX),
}


def measured(mics, positions, frequencies, seed, medium=None):
    vectors = (medium or ss.Propagation()).transfer(positions, mics, frequencies).swapaxes(1, 2)
    covariance = outer_sum(vectors, np.ones(vectors.shape[:2])) + 0.01 * np.eye(len(mics))
    return sample_csm(covariance, 100, np.random.default_rng(seed))


@pytest.mark.parametrize("band", [(300, 800), (1000, 2000), (2000, 6000)])
@pytest.mark.parametrize(
    ("array", "count"), [("plane", 1), ("plane", 2), ("line", 1), ("solid", 2)]
)
def test_either_sign_gives_the_true_sources(array, count, band):
    (mics, region), frequencies = ARRAYS[array], np.linspace(*band, 30)
    positions = np.random.default_rng(count + band[0]).uniform(region.low, region.high, (count, 3))
    csm = measured(mics, positions, frequencies, count)
    for data, is_flipped in (csm, False), (csm.conj(), True):
        scene = ss.decompose(ss.CrossSpectra(data, frequencies), mics, region)
        assert len(scene.sources) == count and nearest(scene, positions)[1].max() < 0.03
        assert ["Fourier sign" in warning for warning in scene.warnings] == [True] * is_flipped


def test_an_open_jet_is_no_uniform_flow_and_its_error_bars_cover_the_drift():
    frequencies, position = np.linspace(2000, 6000, 30), np.array([[0.1, 0.2, 1.0]])
    # The sound drifts only on the part of its way that lies in the jet.
    csm = measured(SPIRAL, position, frequencies, 0, ss.Propagation(mach=(0.08, 0, 0)))
    data = ss.CrossSpectra(csm, frequencies, Metadata(jet_mach=(0.2, 0, 0)))
    scene = ss.decompose(data, SPIRAL, BOX)
    (source,), (warning,) = scene.sources, scene.warnings
    assert "open jet" in warning and source.standard_error[1] < 0.01
    assert 0.05 < source.position[0] - 0.1 < 2 * source.standard_error[0]
    stated = ss.decompose(data, SPIRAL, BOX, mach=(0.08, 0, 0))
    assert not stated.warnings and nearest(stated, position)[1] < 1e-3
