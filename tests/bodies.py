"""Spheres, heads and ambisonics by their textbook formulas, apart from the product's own."""

import h5py
import numpy as np
from scenes import RATE, speech
from scipy import signal, special

from sonosift.acoustics.geometry import angles, sphere_directions, unit_vectors

EARS = 0.0875 * unit_vectors([100, 255], [-8, 5])  # unlike each other, as real ones are


def on_sphere(mics, direction, frequencies, distance=None):
    """`(mics, bins)`, over the pressure that the centre would have."""
    radius = np.linalg.norm(mics[0])
    ka = (2 * np.pi * radius / 343 * np.asarray(frequencies)).clip(0.01)
    n = np.arange(int(ka.max()) + 25)[:, None]

    def hankel(z, derivative=False):
        return special.spherical_jn(n, z, derivative) - 1j * special.spherical_yn(n, z, derivative)

    kr = ka * (distance or 0) / radius
    incident = -kr * np.exp(1j * kr) * hankel(kr) if distance else 1j ** (n - 1)
    modes = (2 * n + 1) * incident / (ka**2 * hankel(ka, True))
    return special.eval_legendre(n.T, (mics @ direction / radius)[:, None]) @ modes


def sphere_responses(mics, directions, distance=None):
    """`(directions, mics, 128)`, late by 32 samples."""
    frequencies = np.fft.rfftfreq(128, 1 / RATE)
    taper = np.cos(np.pi / 2 * ((frequencies - 7000) / 1000).clip(0)) ** 2
    spectra = [on_sphere(mics, u, frequencies, distance) * taper for u in directions]
    return np.roll(np.fft.irfft(spectra), 32, axis=2)


def played(responses, signals):
    """The images `(sources, mics, samples)`, without the responses' 32 samples."""
    images = signal.fftconvolve(responses, signals[:, None], axes=2)
    return images[..., 32 : 32 + signals.shape[1]]


def talkers(count, seconds):
    """So many stretches of the two voices, at 74 dB."""
    return np.vstack([speech(seconds, 1 + 3 * n) for n in range(-(-count // 2))])[:count]


def sn3d(directions):
    """The AmbiX gains `(9, n)` of second order."""
    x, y, z = np.transpose(directions)
    second = [x * y, y * z, (3 * z * z - 1) / np.sqrt(12), x * z, (x * x - y * y) / 2]
    return np.array([np.ones_like(x), y, z, x, *np.sqrt(3) * np.array(second)])


def write_sofa(path, responses, directions):
    with h5py.File(path, "w") as file:
        file.update({"Data.SamplingRate": [RATE], "Data.IR": responses})
        file["SourcePosition"] = np.column_stack([*angles(directions), np.ones(len(directions))])
        file["SourcePosition"].attrs["Type"] = np.bytes_("spherical")
    return path


def globe(count, radius=1.0):
    return radius * sphere_directions(count, np.eye(3)[2])


def degrees_off(scene, directions):
    """From each of `directions` to the nearest source, and that one's index."""
    cosines = directions @ scene.positions.T / np.linalg.norm(scene.positions, axis=1)
    return np.degrees(np.arccos(cosines.max(axis=1).clip(-1, 1))), cosines.argmax(axis=1)
