import numpy as np
import pytest
from planted import FREQUENCIES, planted_scene
from scenes import BOX, RATE, SPIRAL, nearest, noise

import sonosift as ss


def test_a_line_source_s_integral():
    line = [((0.2, y, 1), 1e-5) for y in np.linspace(-0.3, 0.3, 40)]
    sound = planted_scene([((-0.3, 0, 1), 1e-4)], line, snapshots=300).map()
    left, right = (sound.sector(ss.Region(x=span)).total_db for span in ((-0.5, 0), (0, 0.5)))
    expected = 10 * np.log10(np.array([1e-4, 4e-4]) * len(FREQUENCIES) / 4e-10)
    assert [left, right] == pytest.approx(expected, abs=0.5)


def test_band_levels_of_sources_20_db_apart():
    places, amplitudes = (
        [[-0.5, 0.2, 1], [0.4, 0.4, 1.2], [0.1, -0.5, 0.9]],
        np.array([1, 0.316, 0.1]),
    )
    recording = ss.simulate.free_field(noise(3, 6) * amplitudes[:, None], places, SPIRAL, RATE, 30)
    scene = ss.decompose(recording, SPIRAL, BOX, band=(400, 7500), calibration=[2.0])
    bands = scene.levels().bands()
    expected = 10 * np.log10(
        np.outer(4 * amplitudes**2, np.ptp(bands.edges, axis=1)) / 8000 / 4e-10
    )
    found = scene.levels().band_db()[nearest(scene, places)[0]]
    assert scene.calibrated and abs(found - expected)[:, ~bands.partial].max() < 0.6


def test_a_notebook_shows_the_table_and_the_map(paper_scene):
    html = paper_scene._repr_html_()
    assert "<td>1.020</td>" in html and "data:image/png" in html
    assert paper_scene.rtf(0)._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("solver", [None, "g-sbl"])
def test_the_map_holds_each_source_at_its_level(solver):
    edge = np.linspace([0.3, -0.3, 1], [0.3, 0.3, 1], 30)
    signals = noise(31) * np.r_[1, np.full(30, 0.15)][:, None]
    recording = ss.simulate.free_field(signals, [[-0.3, 0, 1], *edge], SPIRAL, RATE, 30)
    region = "x=-0.5:0.5:0.05,y=-0.4:0.4:0.05,z=1"
    scene = ss.decompose(recording, SPIRAL, region, band=(1500, 4000), solver=solver)
    around = scene.map().sector(ss.Region(x=(-0.4, -0.2), y=(-0.1, 0.1)))
    assert around.total_db == pytest.approx(scene.sources[0].level_db, abs=0.05)
    if solver is None:
        spectra, is_line = scene.map().levels.spectra, scene.map().owners == 1
        np.testing.assert_allclose([spectra[0], spectra[is_line].sum(0)], scene.levels().spectra)


def test_a_scene_s_repr_fits_a_screen():
    scene = planted_scene([((x, 0, 1), 1e-4) for x in np.linspace(-0.5, 0.5, 30)])
    lines = repr(scene).splitlines()
    assert len(lines) < 20 and max(map(len, lines)) <= 100 and "x=-0.5, y=0, z=1 m" in lines[1]
