"""Filters that follow from the sources' positions, their spectra and the ambient field."""

import numpy as np

from sonosift.dsp import speech
from sonosift.dsp.covariance import adjoint, inner, loaded
from sonosift.dsp.stft import Stft, frame_near
from sonosift.errors import InputError
from sonosift.field.model import SoundField
from sonosift.field.separating.aligning import source_delays
from sonosift.parallel import map_slices

# Over the delays, a frame's taper then changes a signal by less than -40 dB. Frames longer than
# reverberation gain little, so for distant points the second ratio serves.
FRAME_OVER_DELAY, LEAST_FRAME_OVER_DELAY = 24, 8
LONGEST_DELAY = 2**16  # samples: longer frames would take minutes and gigabytes
# A source is louder while it sounds than on average, and must not be dimmed then.
OVERSTATEMENT = 8.0
MISFIT = 1e-4  # of the sources' power, taken as noise: no model is better than -40 dB
ROOM_LOADING, NULL_LOADING = 0.1, 0.03  # keep beams from leaning on the microphones' small errors
BLOCK_VALUES = 2**19  # bins times microphones squared


def delay_stft(sound: SoundField, points: np.ndarray) -> Stft:
    """A transform whose frames are long against the sources' delays between `points`."""
    recording = sound.require_recording()
    if sound.by_delays:
        spread = np.ptp(source_delays(sound), axis=1).max(initial=0)
    else:
        _, delays = sound.propagation.paths(sound.positions, points)
        across = np.linalg.norm(np.ptp(points, axis=0)) / sound.steering.speed_of_sound
        spread = np.ptp(delays, axis=(1, 2)).max(initial=across)
    if spread * recording.rate > LONGEST_DELAY:
        raise InputError(
            f"sound takes {spread:.3g} s between these points, and the limit is "
            f"{LONGEST_DELAY / recording.rate:.3g} s; check their coordinates and units"
        )
    scale = speech.time_scale(recording.rate)
    longest = max(scale * speech.REVERBERATION, LEAST_FRAME_OVER_DELAY * spread)
    seconds = np.clip(FRAME_OVER_DELAY * spread, scale * speech.SYLLABLE, longest)
    frame = frame_near(seconds * recording.rate)
    return Stft(frame, frame // 2, "root-hann")


def signal_filters(sound: SoundField, frequencies: np.ndarray) -> np.ndarray:
    """`(Γ⁻¹ + Aᴴ N⁻¹ A)⁻¹ Aᴴ N⁻¹`, `(bins, sources, mics)`: from microphones to source signals."""
    spectra, count = OVERSTATEMENT * sound.spectra, len(sound.mics)
    floor = MISFIT * sound.received_power().sum(axis=1, keepdims=True)
    white = sound.ambient.noise.clip(0) / np.abs(sound.gains) ** 2 + floor
    white += MISFIT * sound.ambient.diffuse[:, None] + 1e-12 * white.max() + 1e-200

    def solve(part: slice) -> np.ndarray:
        band = frequencies[part]
        deviations = np.sqrt(sound.interpolated(spectra, band))
        vectors = sound.transfer(band) * deviations[:, None]
        noise = sound.interpolated(white, band)[..., None]
        if sound.ambient.diffuse.any() or sound.measurement.background:
            diffuse = sound.interpolated(sound.ambient.diffuse, band)[:, None, None]
            ambient = diffuse * sound.steering.diffuse_coherence(band) + noise * np.eye(count)
            if sound.measurement.background:
                whitened = np.linalg.solve(ambient + OVERSTATEMENT * rig_csm(sound, band), vectors)
            else:
                whitened = _solve_real(ambient, vectors)
        else:
            whitened = vectors / noise
        gram = adjoint(vectors) @ whitened + np.eye(vectors.shape[2])
        return deviations[..., None] * (np.linalg.inv(gram) @ adjoint(whitened)) / sound.gains

    return np.concatenate(map_slices(solve, len(frequencies), BLOCK_VALUES // count**2 + 1))


def rig_csm(sound: SoundField, frequencies: np.ndarray) -> np.ndarray:
    """The background's sound `(bins, mics, mics)` in the run, with the learned gains taken out."""
    background = sound.measurement.background
    assert background
    csm = background.components.csm(background.bins_at(frequencies))
    csm *= sound.measurement.rig.gain / np.outer(sound.gains, sound.gains.conj())
    # Its emitters' own vectors are exact between its bins, and so give deeper nulls.
    vectors = sound.steering.vectors(sound.measurement.rig.places, frequencies)
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-100)
    powers = inner(vectors, csm @ vectors, axis=1).real
    return (csm + (vectors * powers[:, None]) @ adjoint(vectors)) / 2


def robust_beams(sound: SoundField, frequencies: np.ndarray) -> np.ndarray:
    """`(bins, sources, mics)`: each source's direct sound, at the power that the array hears."""
    count = len(sound.mics)

    def solve(part: slice) -> np.ndarray:
        vectors = sound.transfer(frequencies[part], direct=True)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-100)
        room = sound.steering.diffuse_coherence(frequencies[part]) + ROOM_LOADING * np.eye(count)
        beams = adjoint(_solve_real(room, vectors))
        return np.linalg.inv(loaded(beams @ vectors, NULL_LOADING)) @ beams / sound.gains

    return np.concatenate(map_slices(solve, len(frequencies), BLOCK_VALUES // count**2 + 1))


def _solve_real(matrices: np.ndarray, right: np.ndarray) -> np.ndarray:
    solved = np.linalg.solve(matrices, np.ascontiguousarray(right).view(float))
    return solved.view(complex)
