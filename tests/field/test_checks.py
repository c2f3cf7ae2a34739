import numpy as np
import pytest
from scenes import BOX, LINE, RATE, SPIRAL, TALKERS, nearest, noise, speech

import sonosift as ss
from sonosift.acoustics.geometry import unit_vectors
from sonosift.simulate import PAPER_REGION


def damaged(samples, fault):
    samples = samples.copy()
    match fault:
        case "dead":
            samples[4] = 0
        case "duplicate":
            samples[9] = samples[4]
        case "clipped":
            samples = samples.clip(-0.15, 0.15)
        case "polarity":
            samples[4] *= -1
        case "order":
            samples = np.random.default_rng(0).permutation(samples)
    return ss.Recording(samples, RATE)


@pytest.mark.parametrize(
    ("fault", "text"),
    [
        ("dead", "channel 5: dead"),
        ("duplicate", "channel 10 is a duplicate of channel 5"),
        ("clipped", "clipped"),
        ("polarity", "channel 5: inverted polarity"),
        ("order", "order does not fit"),
    ],
)
def test_faults_are_named(paper, fault, text):
    scene = ss.decompose(damaged(paper[0].samples, fault), LINE, PAPER_REGION, band=(0, 1500))
    assert any(text in warning for warning in scene.warnings)
    if fault in ("dead", "duplicate"):
        assert nearest(scene, TALKERS)[1].max() < 2e-3


def test_a_source_outside_the_region_is_not_pinned_on_its_edge(paper):
    scene = ss.decompose(paper[0], LINE, "x=-1.8:0.3,y=-3:-0.2")
    assert len(scene.sources) == 1 and "outside the region, near x=1.02" in scene.warnings[0]


def test_the_wrong_geometry_is_a_poor_fit():
    recording = ss.simulate.free_field(noise(1), [[0.5, 0.3, 1]], SPIRAL, RATE, 20)
    wrong = SPIRAL + np.random.default_rng(0).normal(0, 0.04, SPIRAL.shape)
    assert any(
        "poor fit" in w for w in ss.decompose(recording, wrong, BOX, band=(3000, 8000)).warnings
    )


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"mics": LINE[:30]}, "32 channels, but there are 30"),
        ({"mics": 1000 * LINE}, '`units="mm"`'),
        ({"band": (9000, 12000)}, "ends at 8000 Hz"),
        ({"exclude": [40]}, "cannot exclude channel 41"),
        ({"recording": ss.Recording(np.ones((32, 20)), RATE)}, "only 20 samples"),
        (
            {
                "recording": ss.Recording(
                    np.where(np.eye(32, 999, 40)[:, ::-1] * np.eye(32)[2][:, None], np.nan, 1), RATE
                )
            },
            "channel 3: non-finite",
        ),
    ],
)
def test_bad_input_is_refused(paper, change, text):
    with pytest.raises(ss.InputError, match=text):
        ss.decompose(**{"recording": paper[0], "mics": LINE} | change)


def test_a_tone_that_a_room_misplaces_is_doubted():
    mics, position = 0.04 * unit_vectors(np.arange(0, 360, 60), 0), [[-1.6, -1.2, 0.6]]
    responses = ss.simulate.room_responses((5, 4.6, 2.7), 0.4, position, mics, RATE, (-2.2, -2, -1))
    whine = 0.1 * np.sin(2 * np.pi * 1310 * np.arange(2 * RATE) / RATE) + 0.01 * noise(1, 2)
    (heard,) = ss.simulate.play_through(whine, responses)
    scene = ss.decompose(ss.Recording(ss.simulate.with_noise(heard, 40), RATE), mics)
    assert any("tone at 131" in warning for warning in scene.warnings)


def test_a_tone_that_a_room_hides_is_named():
    mics = 0.04 * unit_vectors(np.arange(0, 360, 90), 0)
    positions = [[1, 0.5, 0.4], [-1.6, -1.2, 0.6]]
    responses = ss.simulate.room_responses(
        (5, 4.6, 2.7), 0.4, positions, mics, RATE, (-2.2, -2, -1)
    )
    tone = 0.1 * np.sin(2 * np.pi * 1310 * np.arange(4 * RATE) / RATE)
    talker, whine = ss.simulate.play_through([speech(4)[0], tone], responses)
    alone = ss.decompose(ss.Recording(ss.simulate.with_noise(talker, 30), RATE), mics)
    both = ss.decompose(ss.Recording(ss.simulate.with_noise(talker + whine, 30), RATE), mics)
    assert not alone.warnings and len(both.sources) == 1 and "tone at 1310 Hz" in both.warnings[0]
