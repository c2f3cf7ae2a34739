"""Errors that no amount of data averages out: of the speed of sound, the microphones, a flow.

A small error `δa` of the steering vectors moves the best fit by `(Re Dᴴ D)⁻¹ Re Dᴴ δa`, where `D`
is their Jacobian.
"""

from dataclasses import replace

import numpy as np

from sonosift.field.likelihood.space import ParameterSpace
from sonosift.field.likelihood.vectors import steering_vectors
from sonosift.field.model import SoundField
from sonosift.field.problem import Problem
from sonosift.field.search.listing import heard_axes

SPEED_ERROR = 0.01  # of the speed of sound: in air, 6 °C
POSITION_ERROR = 0.002  # of the aperture, on each axis: a tape measure, or a frame that sags
BINS = 4  # that stand for a source's band; the shifts hardly depend on frequency
NUDGE = 1e-4  # of the speed of sound
UNHEARD = 1e-9  # of the largest information: along such an axis the random error is huge already


def assumed_errors(problem: Problem) -> tuple[float, float]:
    """That of the speed of sound, as a share of it, and that of the microphones in metres."""
    options, steering = problem.options, problem.steering
    speed_error = SPEED_ERROR
    if options.speed_error is not None:
        speed_error = options.speed_error / steering.speed_of_sound
    position_error = options.position_error
    if position_error is None:
        position_error = POSITION_ERROR * steering.layout.aperture
    return speed_error, position_error


def with_systematic_errors(sound: SoundField, problem: Problem) -> SoundField:
    """With each source's `standard_error` widened from its `random_error`."""
    if not sound.sources:
        return sound
    steering, (speed_error, position_error) = sound.steering, assumed_errors(problem)
    space = ParameterSpace(steering, sound.region)
    free = heard_axes(problem.over(sound.region))
    coordinates = sound.region.coordinates(sound.positions)
    errors = np.zeros(coordinates.shape)
    if free.any():
        variances = _variances(space, coordinates, free, _telling_bins(sound))
        errors[:, free] = np.sqrt([speed_error**2, position_error**2] @ variances)
    # The linear shift has no bound where the array is blind, as towards a plane's horizon.
    mismatch = speed_error + position_error / steering.layout.aperture
    largest = np.sqrt(2 * mismatch) if steering.far_field else 1.0
    errors = np.minimum(errors, largest * space.scales(coordinates))
    if problem.unmodelled_mach is not None:
        errors = np.hypot(errors, _drifts(sound, problem.unmodelled_mach) / 2)
    sources = (
        replace(s, standard_error=np.hypot(s.standard_error, error), random_error=s.standard_error)
        for s, error in zip(sound.sources, errors, strict=True)
    )
    return replace(sound, sources=tuple(sources))


def _telling_bins(sound: SoundField) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies that split what the data tell of each source evenly, and whose they are."""
    received = sound.received_power()
    total = received.sum(axis=1) + sound.ambient.diffuse + sound.ambient.noise.clip(0).mean(axis=1)
    told = received / total.clip(1e-300)[:, None] * sound.frequencies[:, None] ** 2
    told = np.cumsum(told + 1e-300, axis=0)
    quantiles = (np.arange(BINS) + 0.5) / BINS
    bins = [np.searchsorted(own, quantiles * own[-1]) for own in told.T]
    return sound.frequencies[np.ravel(bins)], np.repeat(np.eye(len(bins)), BINS, axis=0)


def _variances(
    space: ParameterSpace,
    coordinates: np.ndarray,
    free: np.ndarray,
    bins: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    """`(sources, 2, free axes)`: for a relative error of speed of 1, and position errors of 1 m."""
    (frequencies, owners), steering = bins, space.steering
    vectors = steering_vectors(space, coordinates, frequencies)
    jacobian = vectors.jacobian(np.flatnonzero(free))
    weighted = jacobian.conj() * (owners / frequencies[:, None] ** 2)[..., None, None]
    information = np.einsum("fkim,fkjm->kij", weighted, jacobian).real
    inverse = np.linalg.pinv(information, UNHEARD, hermitian=True)

    # Sound that is faster has the wavelengths of a lower frequency.
    faster = steering_vectors(space, coordinates, frequencies / (1 + NUDGE)).rows
    by_speed = np.einsum("fkim,fkm->ki", weighted, (faster - vectors.rows) / NUDGE).real
    wavenumbers = 2 * np.pi * frequencies / steering.speed_of_sound
    by_mic = np.einsum("fkim,fkm,f->kim", weighted, vectors.rows, 1j * wavenumbers).real
    shifts = inverse @ by_speed[..., None], inverse @ by_mic
    return np.stack([np.sum(shift**2, axis=2) for shift in shifts], axis=1)


def _drifts(sound: SoundField, mach: np.ndarray) -> np.ndarray:
    """The most by which a flow of `mach` shifts each source. Two standard errors cover that."""
    if sound.steering.far_field:
        return np.full((len(sound.sources), 2), np.degrees(np.linalg.norm(mach)))
    return np.outer(sound.steering.ranges(sound.positions), np.abs(mach))
