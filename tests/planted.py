"""Scenes built from the truth, for testing what comes after the locator."""

import numpy as np

import sonosift as ss
from sonosift.acoustics.propagation import diffuse_coherence
from sonosift.acoustics.steering import PathSteering
from sonosift.field.measurement import Measurement
from sonosift.field.model import Ambient

PLANE = ss.Region(x=(-0.5, 0.5), y=(-0.4, 0.4), z=1)
MICS = ss.simulate.spiral_array(40, 1.0)
FREQUENCIES = np.arange(1500.0, 4500.0, 50.0)


def planted_scene(
    located=(),
    hidden=(),
    region=PLANE,
    mics=MICS,
    noise=1e-6,
    diffuse=0.0,
    snapshots=None,
    frequencies=FREQUENCIES,
):
    """A scene of cross-spectra. `located` and `hidden` are pairs of a place and Pa² a bin.

    Both are heard, and only the `located` are listed as sources.
    """
    far = isinstance(region, ss.Directions)
    propagation, flat = ss.Propagation(far_field=far), np.ones(len(frequencies))
    csm = diffuse * diffuse_coherence(mics, mics, frequencies, 343) + noise * np.eye(len(mics)) + 0j
    if heard := [*located, *hidden]:
        places, powers = map(np.array, zip(*heard, strict=True))
        atoms = propagation.transfer(places.astype(float), mics, frequencies)
        csm += (atoms * powers) @ atoms.conj().swapaxes(1, 2)
    if snapshots:
        white = np.random.default_rng(1).standard_normal((*csm.shape[:2], snapshots, 2)) @ [1, 1j]
        spectra = np.linalg.cholesky(csm) @ white
        csm = spectra @ spectra.conj().swapaxes(1, 2) / (2 * snapshots)
    errors = np.full(len(region.names), 1e-3) * region.free
    return ss.Scene(
        sources=tuple(ss.Source(np.array(p, float), errors, q * flat, far) for p, q in located),
        ambient=Ambient(np.full(csm.shape[:2], noise), diffuse * flat),
        steering=PathSteering(mics, propagation),
        measurement=Measurement(frequencies, snapshots or 1e4, known_csm=csm),
        channels=np.arange(len(mics)),
        gains=np.ones(len(mics)),
        region=region,
    )
