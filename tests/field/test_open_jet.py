"""`shear_layer` in `decompose` and `track`."""

import numpy as np
import pytest
from scenes import RATE, SPIRAL, nearest, noise

import sonosift as ss
from sonosift.cli import main
from sonosift.dsp.recording import Metadata

MACH, PLACES = (0, -0.22, 0), np.array([[0.15, -0.1, 1.1], [-0.2, 0.25, 0.95]])
REGION = ss.Region(x=(-0.5, 0.5), y=(-0.5, 0.5), z=(0.7, 1.4))


def recorded(side=1, metadata=None):
    jet = ss.ShearLayer(mach=MACH, plane=(0, 0, side, 0.5))
    signals = noise(2) * [[0.2], [0.1]]
    images = ss.simulate.source_images(signals, PLACES * (1, 1, side), SPIRAL, RATE, jet)
    return ss.Recording(ss.simulate.with_noise(images.sum(axis=0), 25), RATE, metadata)


@pytest.mark.parametrize(
    ("side", "plane", "region"),
    [(1, (0, 0, -2, -1), REGION), (1, (0, 0, 1, 0.5), None), (-1, (0, 0, 1, -0.5), None)],
)
def test_the_flow_is_on_the_far_side_however_the_plane_is_written(side, plane, region):
    scene = ss.decompose(recorded(side), SPIRAL, region, mach=MACH, shear_layer=plane)
    assert len(scene.sources) == 2 and nearest(scene, PLACES * (1, 1, side))[1].max() < 0.002
    np.testing.assert_allclose([s.level_db for s in scene.sources], [80, 74], atol=0.3)
    assert not scene.warnings


def test_a_file_that_states_a_jet_asks_for_the_layer_and_then_gives_the_flow(tmp_path):
    recording = recorded(metadata=Metadata(jet_mach=MACH))
    assert "`shear_layer`" in ss.decompose(recording, SPIRAL, REGION).warnings[0]
    scene = ss.decompose(recording, SPIRAL, REGION, shear_layer=(0, 0, 1, 0.5))
    assert not scene.warnings and nearest(scene, PLACES)[1].max() < 0.002
    ss.save_scene(scene, tmp_path)
    loaded = ss.load_scene(tmp_path)
    np.testing.assert_allclose(loaded.signals(), scene.signals(), atol=1e-6)
    np.testing.assert_allclose(
        ss.decompose(recording, **loaded.settings).positions, scene.positions
    )


def test_tracks_are_corrected_too():
    windows = ss.track(recorded(), SPIRAL, REGION, mach=MACH, shear_layer=(0, 0, 1, 0.5))
    places = sorted((point.place for point in list(windows)[1].sources), key=lambda p: -p[0])
    np.testing.assert_allclose(places, PLACES, atol=0.005)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--shear-layer 0,0,1,0.5", "give that as --mach"),
        ("--mach 0.1,0,0 --shear-layer 0,0,0.5", "--shear-layer is four numbers"),
        ("--mach 0.1,0,0 --shear-layer 1,0,0,2", "must run along it"),
        ("--mach 0.1,0,0 --shear-layer 0,1,0,0", "passes through the array"),
        ("--mach 0.1,0,0 --shear-layer 0,0,1,-0.5 --region x=-1:1,z=1", "does not lie between"),
        ("--mach 0.1,0,0 --shear-layer 0,0,1,0.5 --region directions", "needs source positions"),
    ],
)
def test_a_layer_that_cannot_be_is_refused(options, message, tmp_path, capsys):
    csm = np.eye(len(SPIRAL))[None] * np.ones((2, 1, 1), complex)
    np.savez(tmp_path / "take.npz", csm=csm, frequencies=[1000, 2000], mics=SPIRAL)
    words = ["decompose", str(tmp_path / "take.npz"), "-o", str(tmp_path / "out")]
    assert main([*words, *options.split()]) == 2
    assert message in capsys.readouterr().err
