"""Two microphones, between which an interferer looks much like a position of the area."""

import numpy as np
from bodies import played, sphere_responses
from scenes import RATE, noise, speech

import sonosift as ss
from sonosift.acoustics.geometry import unit_vectors

EARS = np.array([[0, 0.09, 0], [0, -0.09, 0]])


def head(directions):
    """With a deeper shadow than a sphere casts."""
    return sphere_responses(EARS, directions) * 10 ** (5 * directions @ EARS.T)[..., None]


def test_a_voice_beside_the_area_does_not_draw_the_match_to_its_edge():
    area = unit_vectors(np.arange(-60, 61, 1.5), 0)
    model = ss.rtf.learn(head(area), RATE, positions=area, atoms=4, iterations=1)
    for start, azimuth in enumerate((31, 2, -20), 1):
        places = unit_vectors([azimuth, 80], [0, 0])
        talker, other = played(head(places), speech(2, 3 * start))
        recording = ss.Recording(talker + other + 0.01 * noise(2, 2), RATE)
        assert np.linalg.norm(ss.rtf.estimate(recording, model).position - places[0]) < 0.1
