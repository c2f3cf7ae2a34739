"""Whatever a stream is told beforehand, it keeps a talker who is all but alone."""

import numpy as np
import pytest
from scenes import RATE
from seated import gain, images, recorded
from seats import AZIMUTHS, SQUARE

import sonosift as ss


@pytest.mark.parametrize("level", [0.5, 0.03])
def test_a_talker_who_starts_at_once_is_not_taken_for_the_noise_sample(level):
    talker, _, fan = images()
    recording, sample = recorded(talker + level * fan), recorded(level * fan[:, : 2 * RATE])
    clean = ss.enhance(recording, noise=sample, latency=0.032)
    assert gain(clean, recording, talker) > (2 if level > 0.1 else -0.5)


@pytest.mark.parametrize("latency", [0.032, 0.128, 0.6])
def test_a_loose_model_does_not_lose_its_talker(latency):
    room, centre = (5.3, 4.4, 2.7), np.array([2.5, 2, 1])
    shifts = np.random.default_rng(0).uniform(-0.15, 0.15, (9, 3)) + np.array([0, 0.9, 0.2])
    mics = centre + 0.045 * np.array([[np.cos(a), np.sin(a), 0] for a in np.arange(6) * np.pi / 3])
    responses = ss.simulate.room_responses(room, 0.35, centre + shifts, mics, RATE)
    voice = 0.05 * ss.simulate.voices()[1:, : 6 * RATE]
    talker = ss.simulate.play_through(voice, responses[:1])[0]
    recording = recorded(talker)
    clean = ss.enhance(recording, ss.rtf.learn(responses[1:], RATE), latency=latency)
    assert gain(clean, recording, talker) > -1


def test_a_stream_that_is_aimed_at_nobody_says_so():
    recording = recorded(images()[0])
    with pytest.warns(ss.SonosiftWarning, match="next to nothing was kept"):
        ss.enhance(recording, mics=SQUARE, towards=AZIMUTHS[0] - 180, latency=0.032)
