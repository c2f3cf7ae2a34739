"""Small scenes with known answers."""

import numpy as np

import sonosift as ss

RATE = 16000
LINE, SPIRAL = ss.simulate.line_array(), ss.simulate.spiral_array()
TALKERS = np.array([[1.02, -0.83, 0], [-0.31, -2.07, 0]])
BOX = ss.Region(x=(-1, 1), y=(-1, 1), z=(0.5, 2))
VOICES = ss.simulate.voices()


def speech(seconds, start=1):
    """Both voices at 0.1 Pa, which is 74 dB."""
    clips = VOICES[:, round(start * RATE) : round((start + seconds) * RATE)]
    return 0.1 * clips / clips.std(axis=1, keepdims=True)


def noise(count, seconds=1.0, seed=0):
    return np.random.default_rng(seed).standard_normal((count, round(seconds * RATE)))


def nearest(scene, places):
    """For each of `places`, the index of the nearest source and its distance."""
    found = np.array([source.place for source in scene.sources])
    gaps = np.linalg.norm(np.asarray(places)[:, None] - found, axis=2)
    return gaps.argmin(axis=1), gaps.min(axis=1)


def error_db(estimate, truth, low=0, high=RATE / 2):
    hertz, window = np.fft.rfftfreq(truth.shape[1], 1 / RATE), np.hanning(truth.shape[1])
    error, power = (
        np.sum(abs(np.fft.rfft(audio * window)[:, (hertz >= low) & (hertz <= high)]) ** 2)
        for audio in (estimate - truth, truth)
    )
    return 10 * np.log10(error / power)


class Cardioids(ss.Steering):
    """An array that is no sum of delays: capsules that face away from the origin."""

    def vectors(self, positions, frequencies, dtype=complex):
        rays = positions[None] - (0 if self.far_field else self.mics[:, None])
        cosines = np.vecdot(unit(self.mics)[:, None], unit(rays))
        pattern = 1 - (1 - cosines) * 0.45 * (1 - 1 / (1 + 1j * frequencies / 500))[:, None, None]
        return (pattern * self.at(self.mics, positions, frequencies)).astype(dtype)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def heard_by(steering, signals, positions):
    """The images `(sources, mics, samples)` of periodic `signals`."""
    frequencies = np.fft.rfftfreq(signals.shape[1], 1 / RATE)
    vectors = steering.vectors(np.array(positions, float), frequencies)
    return np.fft.irfft(vectors.T * np.fft.rfft(signals)[:, None], signals.shape[1])
