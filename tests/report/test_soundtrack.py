from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
import soundfile
from scenes import RATE, noise

import sonosift as ss
from sonosift.report.history import MOST_CELLS, Historian, sampled_history
from sonosift.report.listening import BUDGET, Listening


def streamed(gatherer, parts, size):
    for start in range(0, parts.shape[1], size):
        block = parts[:, start : start + size]
        gatherer.add(block, block.sum(axis=0))
    return gatherer


def heard(take):
    return soundfile.read(BytesIO(b64decode(take.address.partition(",")[2])))


@pytest.mark.parametrize("size", [333, 40_000, 10**7])
def test_a_history_has_each_part_s_power_whatever_the_blocks(size):
    parts = noise(2, 80) * [[1], [0.1]]
    parts[0, 20 * RATE :] = 0
    history = streamed(Historian(RATE), parts, size).history(80)
    powers, ends = history.parts.sum(axis=2), history.edges[1:]
    assert MOST_CELLS / 2 < len(ends) <= MOST_CELLS and ends[-1] == 80
    assert powers[0, ends < 20].mean() == pytest.approx(1, rel=0.02)
    assert not powers[0, ends > 20.2].any()
    assert history.spectra.sum(axis=1) == pytest.approx([0.25, 0.01], rel=0.02)


def test_a_part_that_joins_later_was_silent_before():
    historian, samples = Historian(RATE), noise(2)
    historian.add(samples[:1], samples[0])
    historian.add(samples, samples[0])
    history = historian.history(2)
    assert not history.parts[1, history.edges[1:] < 1].any()
    assert history.parts[1, history.edges[:-1] > 1].sum(1).mean() == pytest.approx(1, rel=0.05)


def test_a_long_recording_is_sampled_at_the_right_times():
    samples = noise(1, 200) * (np.arange(200 * RATE) > 150 * RATE)
    history = sampled_history(ss.Recording(samples, RATE))
    assert history.edges[history.mixture.any(axis=1).argmax()] == pytest.approx(150, abs=0.3)


def test_short_audio_is_kept_whole_and_a_faint_part_is_heard():
    parts = noise(2) * [[1], [1e-4]]
    mixture, _, faint = streamed(Listening(RATE), parts, 5000).takes()
    assert (mixture.part, faint.part, faint.start, faint.end) == (None, 1, 0, 1)
    audio, rate = heard(faint)
    assert rate == RATE and np.corrcoef(audio, parts[1])[0, 1] > 0.9999 and audio.std() > 0.1


@pytest.mark.parametrize(("count", "rate", "seconds"), [(20, 48000, 10), (16, RATE, 960)])
def test_audio_keeps_to_its_budget(count, rate, seconds):
    listening, second = Listening(rate), noise(count, rate / RATE).astype(np.float32)
    for time in range(seconds):
        parts = second * np.where(np.arange(count) == time // 60, 1, 0.1)[:, None]
        listening.add(parts, parts[0])
    takes = listening.takes()
    size = sum(len(take.address) for take in takes) * 3 / 4
    assert size < 1.001 * BUDGET * (1 if seconds == 10 else 2)
    for part, take in enumerate(take for take in takes if take.part is not None):
        assert take.part == part and take.end - take.start >= 10
        assert seconds == 10 or 60 * part <= take.start < take.end <= 60 * (part + 1)


@pytest.mark.parametrize(
    ("rate", "hertz", "speed"), [(192_000, 40_000, 0.25), (192_000, 1000, 1), (100, 5, 80)]
)
def test_inaudible_sound_is_played_at_another_speed(rate, hertz, speed):
    tone = np.sin(2 * np.pi * hertz / rate * np.arange(48_000))
    (take,) = streamed(Listening(rate), tone[None], 10**6).takes(with_mixture=False)
    audio, played = heard(take)
    pitch = np.abs(np.fft.rfft(audio)).argmax() * played / len(audio)
    assert take.speed == speed and pitch == pytest.approx(hertz * speed, rel=0.01)
