"""`background`: a rig of loud sources, and a model beside them."""

import json

import numpy as np
import pytest
import soundfile
from scenes import RATE, nearest, noise

import sonosift as ss
from sonosift.cli import main
from sonosift.dsp.quality import sdr
from sonosift.dsp.welch import measure_csm, snapshots

MICS = ss.simulate.spiral_array(24)
REGION = ss.Region(x=(-0.5, 0.5), y=(-0.5, 0.5), z=1)
RIG, MODEL = np.array([[-0.35, 0.1, 1], [0.3, 0.3, 1], [0.1, -0.35, 1]]), np.array([0, 0.05, 1])


def heard(signals, places, level_db):
    images = ss.simulate.source_images(signals, places, MICS, RATE).sum(axis=0)
    return images * 2e-5 * 10 ** (level_db / 20)


def rig(seconds=1.0, seed=1, level_db=80, places=RIG):
    hiss = 0.02 * noise(len(MICS), seconds, seed + 100)
    return heard(noise(len(places), seconds, seed), places, level_db) + hiss


def model(level_db=65, place=MODEL, signal=None):
    return heard(noise(1, seed=7) if signal is None else signal, [place], level_db)


def decomposed(run, alone, **options):
    alone = ss.Recording(alone, RATE) if isinstance(alone, np.ndarray) else alone
    run = ss.Recording(run, RATE) if isinstance(run, np.ndarray) else run
    return ss.decompose(run, MICS, REGION, background=alone, **options)


def spectra_of(samples, frame=512):
    recording, frequencies = ss.Recording(samples, RATE), np.fft.rfftfreq(frame, 1 / RATE)
    csm = measure_csm(recording, frame, frequencies)
    return ss.CrossSpectra(csm, frequencies, snapshots=snapshots(recording, frame))


def assert_only(scene, place, level_db):
    assert len(scene.sources) == 1 and nearest(scene, [place])[1] < 0.01
    assert scene.sources[0].level_db == pytest.approx(level_db, abs=0.6)
    assert scene.map().sector().total_db == pytest.approx(level_db, abs=0.6)
    assert not scene.warnings


@pytest.mark.parametrize(("seconds", "drift_db"), [(1, 0), (0.15, 0), (1, 2), (0.4, -2)])
def test_the_rig_is_in_no_list_map_or_audio(seconds, drift_db):
    scene = decomposed(rig(level_db=80 + drift_db) + model(), rig(seconds, 2))
    assert_only(scene, MODEL, 65)
    assert sdr(scene.signals()[0], model()[0]) > 10
    assert 10 * np.log10(scene.measurement.rig.gain) == pytest.approx(drift_db, abs=0.3)
    assert any("than in the background" in note for note in scene.notes) == bool(drift_db)


@pytest.mark.parametrize("level_db", [80, 55])
def test_the_rig_alone_has_no_source_even_under_the_noise(level_db):
    scene = decomposed(rig(level_db=level_db), rig(0.3, 2, level_db))
    assert not (scene.sources or scene.warnings)


@pytest.mark.parametrize(("parts", "drift_db", "level_db"), [(3, 0, 80), (3, 1.5, 80), (1, 0, 83)])
def test_a_source_at_the_place_of_one_of_the_rigs_gets_what_it_adds(parts, drift_db, level_db):
    run = rig(level_db=80 + drift_db, places=RIG[:parts]) + model(level_db, RIG[0])
    assert_only(decomposed(run, rig(1, 2, places=RIG[:parts])), RIG[0], level_db)


def tone(hertz):
    return np.sqrt(2) * np.sin(2 * np.pi * hertz * np.arange(RATE) / RATE)[None]


def test_a_new_tone_there_is_a_source_but_the_rigs_own_may_shift():
    whine = model(72, RIG[0], tone(3000))
    assert_only(decomposed(rig() + whine, rig(1, 2)), RIG[0], 72)
    assert not decomposed(rig() + whine, rig(1, 2) + model(72, RIG[0], tone(3040))).sources


def test_either_may_be_cross_spectra():
    run, alone = rig() + model(), rig(1, 2)
    for pair in (run, spectra_of(alone)), (spectra_of(run), alone):
        assert_only(decomposed(*pair), MODEL, 65)
    assert_only(decomposed(spectra_of(run), spectra_of(alone), sources=1), MODEL, 65)


def test_it_is_calibrated_and_loses_channels_with_the_run():
    factors = np.random.default_rng(0).uniform(0.5, 2, (len(MICS), 1))
    run, alone = (rig() + model()) / factors, rig(1, 2) / factors
    assert_only(decomposed(run, alone, calibration=factors, exclude=[3]), MODEL, 65)


def test_a_background_of_another_speed_is_a_doubt():
    with pytest.warns(ss.SonosiftWarning, match=r"the rig is (7\.9|8\.[01]) dB louder"):
        scene = decomposed(rig(level_db=88) + model(75), rig(1, 2))
    assert len(scene.sources) == 1


@pytest.mark.parametrize("name", ["rig.wav", "rig.npz"])
def test_the_command_stores_what_repeats_the_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("take.wav", (rig() + model()).T, RATE, "FLOAT")
    soundfile.write("rig.wav", rig(1, 2).T, RATE, "FLOAT")
    spectra = spectra_of(rig(1, 2))
    np.savez("rig.npz", csm=spectra.csm, frequencies=spectra.frequencies)
    np.savetxt("mics.csv", MICS, delimiter=",")
    words = f"decompose take.wav --mics mics.csv --region {REGION} --background {name} -o out"
    assert main(words.split()) == 0
    assert name in json.dumps(json.loads((tmp_path / "out/sources.json").read_text())["settings"])
    scene = ss.load_scene("out")
    assert_only(scene, MODEL, 65)
    np.testing.assert_allclose(scene.signals()[0], soundfile.read("out/source-1.wav")[0], atol=1e-5)
    assert_only(ss.decompose(ss.read_recording("take.wav"), **scene.settings), MODEL, 65)


@pytest.mark.parametrize(
    ("alone", "options", "message"),
    [
        (lambda: "rig.wav", {}, "must be a Recording or CrossSpectra"),
        (lambda: rig()[1:], {}, "has 23 channels, and the run 24"),
        (lambda: rig()[:, :200], {}, "give a longer one"),
        (lambda: 0 * rig(), {}, "is silent"),
        (lambda: rig() * (np.arange(24) != 4)[:, None], {}, r"silent in the .* `exclude=\[4\]`"),
        (lambda: rig() * np.nan, {}, "in `background`"),
        (lambda: ss.Recording(rig(), 11025), {}, "at the same rate"),
        (lambda: ss.CrossSpectra(np.eye(24), [1000]), {}, "do not have the run's bins"),
        (rig, {"solver": "g-sbl"}, "grid methods take no `background`"),
    ],
)
def test_a_background_that_does_not_fit_is_refused(alone, options, message):
    with pytest.raises(ss.InputError, match=message):
        decomposed(rig(), alone(), **options)
