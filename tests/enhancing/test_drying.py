import numpy as np
import pytest
from scenes import RATE, speech
from seated import recorded
from seats import responses

import sonosift as ss
from sonosift.dsp.dereverberation import BlockWpe, dry_stft
from sonosift.dsp.quality import si_sdr


def test_a_planted_recursion_is_undone():
    rng, stft = np.random.default_rng(0), dry_stft(RATE)
    shape = (stft.frame // 2 + 1, 2, 1500)
    dry = rng.standard_normal((*shape, 2)) @ [1, 1j] * rng.random(shape[2]) ** 2
    wet = dry.copy()
    for n in range(3, shape[2]):
        wet[..., n] += wet[..., n - 3] @ np.array([[0.5, 0.3j], [-0.2, 0.4]])
    found = BlockWpe(stft, RATE, 2, shape[2])(wet.astype(np.complex64))
    assert np.linalg.norm(found - dry) < 0.3 * np.linalg.norm(wet - dry)


@pytest.mark.parametrize(("latency", "least"), [(None, 3), (0.032, 1.5)])
def test_the_early_sound_stays_and_the_late_goes(latency, least):
    room = responses("square", 0)
    early = room[..., : abs(room[0, 0]).argmax() + round(0.03 * RATE)]
    wet, dry = (ss.simulate.play_through(speech(6)[:1], part)[0] for part in (room, early))
    clean = ss.enhance(recorded(wet), dry=True, latency=latency)
    assert si_sdr(clean, dry[0]) > si_sdr(wet[0], dry[0]) + least


@pytest.mark.parametrize("latency", [None, 0.032])
@pytest.mark.parametrize("samples", [np.zeros((2, RATE)), np.eye(2, 5), np.ones((2, RATE))])
def test_silence_and_scraps_survive(samples, latency):
    clean = ss.enhance(ss.Recording(samples, RATE), dry=True, latency=latency)
    assert clean.shape == samples.shape[1:] and abs(clean).max() <= 1.5 * samples.max()
