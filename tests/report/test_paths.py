from types import SimpleNamespace

import numpy as np
import pytest

import sonosift as ss
from sonosift.acoustics.levels import AIR
from sonosift.report.paths import paths_of


def test_a_track_s_level_weighs_its_windows_by_their_lengths():
    """Three seconds at 80 dB in short windows, and three at 60 dB in long ones."""
    centres = np.r_[np.arange(0.005, 3, 0.01), np.arange(3.05, 7, 0.1)]
    rows = np.c_[centres, np.ones((len(centres), 3)), np.where(centres < 3, 80, 60)][centres < 6]
    problem = SimpleNamespace(region=ss.Region(), medium=AIR)
    (path,) = paths_of(problem, {1: rows}, {1: np.array([[0, 6]])}, centres, 7).values()
    assert path.level_db(AIR) == pytest.approx(10 * np.log10((1e8 + 1e6) / 2), abs=0.05)
    assert path.spans[[0, -1], [0, 1]] == pytest.approx([0, 6])
    assert path.thinned(7).energies.sum() == pytest.approx(path.energies.sum())
