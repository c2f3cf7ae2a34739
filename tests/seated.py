"""A talker, another voice and a fan around a small array in a room."""

from functools import cache

import numpy as np
from scenes import RATE, noise, speech
from scipy.signal import lfilter
from seats import responses

import sonosift as ss
from sonosift.dsp.quality import si_sdr


@cache
def images(board="square", seconds=6):
    """The talker in seat 0, the other voice in seat 2 and the fan in seat 4, all at one level."""
    voices = speech(seconds)
    # People pause more than the synthetic voices do.
    voices *= (np.arange(seconds * RATE) / RATE + [[0], [0.8]]) % 2 < 1.5
    signals = [*voices, lfilter([1], [1, -0.9], noise(1, seconds)[0])]
    rooms = np.concatenate([responses(board, seat) for seat in (0, 2, 4)])
    heard = ss.simulate.play_through(signals, rooms)
    return (0.02 * heard / heard[:, :1].std(axis=2, keepdims=True)).astype(np.float32)


def recorded(samples, rate=RATE):
    return ss.Recording(samples + 2e-5 * noise(len(samples), samples.shape[1] / RATE, 9), rate)


def gain(clean, recording, talker, part=slice(None), reference=0):
    heard, truth = recording.samples[reference, part], talker[reference, part]
    return si_sdr(clean[part], truth) - si_sdr(heard, truth)


def streamed(enhancer, samples, size=1000):
    pieces = [enhancer.push(block) for block in ss.Recording(samples, RATE).blocks(size)]
    return np.concatenate([*pieces, enhancer.flush()])
