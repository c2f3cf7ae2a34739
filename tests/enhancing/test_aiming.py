"""One talker of several, by a direction, a source, an RTF or one take."""

import numpy as np
import pytest
from bodies import globe, played, sn3d, sphere_responses, write_sofa
from scenes import RATE, VOICES, Cardioids, heard_by, noise, speech
from seated import gain, images, recorded
from seats import AZIMUTHS, BOARDS, SEATS, SQUARE
from soundfile import read, write

import sonosift as ss
from sonosift.acoustics.geometry import unit_vectors

WHEN = pytest.mark.parametrize(("latency", "least"), [(None, 8), (0.032, 4.5)])


@WHEN
@pytest.mark.parametrize("who", [0, 1])
def test_the_talker_nearest_the_aim_is_kept(who, latency, least):
    parts = images()
    recording = recorded(parts[0] + parts[1] + 0.3 * parts[2])
    clean = ss.enhance(recording, mics=SQUARE, towards=AZIMUTHS[2 * who] + 10, latency=latency)
    assert gain(clean, recording, parts[who]) > least


def test_a_line_takes_an_aim_on_either_side():
    talker, other, _ = images("line")
    recording = recorded(talker + other)
    for towards in (AZIMUTHS[0], (-AZIMUTHS[0], 15)):
        clean = ss.enhance(recording, mics=BOARDS["line"], towards=towards)
        assert gain(clean, recording, talker) > 6


@pytest.mark.parametrize(("latency", "least"), [(None, 6), (0.032, 3), (0.7, 4)])
def test_a_source_or_its_rtf_aims_too(latency, least):
    talker, other, _ = images()
    recording = recorded(talker + other)
    scene = ss.decompose(recording, SQUARE)
    index = np.argmin([abs(source.azimuth - AZIMUTHS[0]) for source in scene.sources])
    by_source = ss.enhance(recording, scene.sources[index], mics=SQUARE, latency=latency)
    assert gain(by_source, recording, talker) > least
    assert gain(ss.enhance(recording, scene.rtf(index), latency=latency), recording, talker) > least


def test_an_aim_at_nobody_warns_and_keeps_all():
    talker, *_ = images()
    recording = recorded(talker)
    with pytest.warns(ss.SonosiftWarning, match="no source was found towards azimuth 45°"):
        assert gain(ss.enhance(recording, mics=SQUARE, towards=45), recording, talker) > -0.1


def two_voices(kind):
    """Their images, and the options that describe the array."""
    places, voices = unit_vectors([40, 200], [10, 0]), speech(4)
    if kind == "ambix":
        return sn3d(places).T[:, :4, None] * voices[:, None], "--mics ambix"
    mics = globe(6, 0.05)
    heard = played(sphere_responses(mics, places), voices)
    np.savetxt("mics.csv", mics, delimiter=",", header="x,y,z", comments="")
    if kind == "sphere":
        return heard, "--mics mics.csv --rigid-sphere"
    write_sofa("array.sofa", sphere_responses(mics, globe(80)), globe(80))
    return heard, "--steering array.sofa"


@pytest.mark.parametrize("latency", ["", "--latency 0.032"])
@pytest.mark.parametrize("kind", ["ambix", "sphere", "measured"])
def test_every_kind_of_array_can_be_aimed(kind, latency, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (talker, other), array = two_voices(kind)
    recording = recorded(talker + other)
    write("take.wav", recording.samples.T, RATE, "FLOAT")
    assert not run(f"enhance take.wav {array} --towards 40 {latency} -o clean.wav").err
    assert gain(read("clean.wav")[0], recording, talker) > 8


def test_an_array_of_the_user_s_own_can_be_aimed():
    array = Cardioids(SQUARE, ss.Propagation(far_field=True))
    talker, other = heard_by(array, speech(4), unit_vectors([40, 200], [10, 0]))
    recording = recorded(talker + other)
    assert gain(ss.enhance(recording, mics=array, towards=40, latency=0.032), recording, talker) > 8


def test_one_take_makes_a_model_without_a_warning(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    postures = SEATS[0] + np.random.default_rng(0).uniform(-0.08, 0.08, (6, 3))
    rooms = ss.simulate.room_responses(
        (6, 5, 2.9), 0.35, postures, SQUARE, RATE, (-2.8, -2.6, -0.8)
    )
    take = np.hstack(ss.simulate.play_through(VOICES[0, 8 * RATE :].reshape(6, -1), rooms))
    take = np.pad(take, ((0, 0), (4 * RATE, 0))) + 0.01 * noise(4, 16)
    write("seat.wav", take.T, RATE, "FLOAT")
    talker, other, _ = images()
    write("take.wav", (recording := recorded(talker + other)).samples.T, RATE, "FLOAT")
    assert not run("rtf learn seat.wav --iterations 1 -o model.h5").err
    assert not run("enhance take.wav --model model.h5 -o clean.wav").err
    assert gain(read("clean.wav")[0], recording, talker) > 6
    model, alone = ss.load_model("model.h5"), recorded(talker)
    assert gain(ss.enhance(recording, model, latency=0.032), recording, talker) > 3
    assert gain(ss.enhance(alone, model), alone, talker) > -0.1
    with pytest.warns(ss.SonosiftWarning, match="dict does little"):
        ss.rtf.estimate(recording, model, "dict")


@pytest.mark.parametrize(("seconds", "message"), [(2, "too short"), (8, "too little talk")])
def test_a_take_without_enough_talk_is_refused(seconds, message):
    with pytest.raises(ss.InputError, match=message):
        ss.rtf.learn(ss.Recording(noise(3, seconds), RATE))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"towards": 30}, "give them as `mics`"),
        ({"towards": (0, 100), "mics": SQUARE}, "`towards` must be"),
        ({"towards": "left", "mics": SQUARE, "latency": 0.05}, "`towards` must be"),
        ({"towards": 30, "mics": SQUARE[:3]}, "3 microphone positions"),
        ({"towards": 30, "model": ss.Rtf(np.eye(4, 8), 0, RATE, 0)}, "give one of them"),
        ({"model": ss.Rtf(np.eye(3, 8), 0, RATE, 0)}, "the RTF has 3 channels"),
        ({"towards": 30, "mics": 1000 * SQUARE, "latency": 0.05}, "millimetres"),
        ({"latency": 0.01}, "`latency`"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.enhance(ss.Recording(noise(4, 0.5), RATE), **options)
