"""Recordings with known answers, written as the commands' input."""

import numpy as np
import soundfile
from PIL import Image
from scenes import RATE, SPIRAL, noise

import sonosift as ss

PLANE = "x=-0.6:0.6,y=-0.5:0.5,z=1"
# Seen from the array, +x is to the left: the hiss is in the upper left corner.
HISS, TONE = (0.4, 0.3, 1), (-0.3, 0.1, 1)
EDGE = np.linspace((-0.3, -0.3, 1), (0.3, -0.3, 1), 30)
FIELD_OF_VIEW, PHOTO_SIZE = 60, (640, 480)


def in_band(signals, low, high):
    """At unit power."""
    hertz = np.fft.rfftfreq(signals.shape[1], 1 / RATE)
    kept = np.fft.irfft(np.fft.rfft(signals) * ((hertz > low) & (hertz < high)))
    return kept / kept.std(axis=1, keepdims=True)


def write_take(folder, samples, mics=SPIRAL):
    folder.mkdir(exist_ok=True)
    soundfile.write(folder / "take.wav", samples.T, RATE, "FLOAT")
    np.savetxt(folder / "mics.csv", mics, delimiter=",")
    return [str(folder / "take.wav"), "--mics", str(folder / "mics.csv")]


def rig_samples():
    """Two seconds: a hiss at 80 dB in the first of them alone, a tone at 3 kHz, and a line."""
    times = np.arange(2 * RATE) / RATE
    hiss = 0.2 * in_band(noise(1, 2) * (np.abs(times - 0.51) < 0.49), 300, 5000) * 0.7
    tone = 0.1 * np.sin(2 * np.pi * 3000 * times)
    edge = 0.012 * in_band(noise(len(EDGE), 2, 1), 1000, 5000)
    signals = np.vstack([hiss, tone, edge])
    return ss.simulate.free_field(signals, [HISS, TONE, *EDGE], SPIRAL, RATE, 30).samples


def write_photo(path):
    """Grey, with a green block in the lower right corner."""
    photo = Image.new("RGB", PHOTO_SIZE, (128, 128, 128))
    photo.paste((0, 200, 0), (560, 400, 640, 480))
    photo.save(path)
    return ["--photo", str(path), "--field-of-view", str(FIELD_OF_VIEW)]


def in_photo(x, y, z):
    """Where a pinhole at the origin that looks along +z sees a point: parts of right and down."""
    half = np.tan(np.radians(FIELD_OF_VIEW / 2))
    return np.array([0.5 - x / z / half / 2, 0.5 - y / z / half / 2 * np.divide(*PHOTO_SIZE)])


def hottest_in_photo(image):
    """The same for the yellow of a picture that holds the photo of `write_photo`."""
    pixels = np.asarray(image.convert("RGB")).astype(int)
    is_grey = (pixels == 128).all(axis=2)
    rows, columns = (np.flatnonzero(is_grey.sum(axis=n) > 50)[[0, -1]] for n in (1, 0))
    red, green, blue = np.moveaxis(pixels[slice(*rows), slice(*columns)], 2, 0)
    assert (green - red)[-10, -10] > 150, "the photo itself is turned or mirrored"
    down, across = np.nonzero((red > 220) & (green > 215) & (blue < 90))
    return np.array([np.median(across) / red.shape[1], np.median(down) / red.shape[0]])
