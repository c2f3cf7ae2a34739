"""Shoebox impulse responses for thousands of positions at once.

By reciprocity a microphone can stand in for the source, so each microphone has one lattice of
images, and every position is rendered from it. The tests compare the result with pyroomacoustics.
"""

import numpy as np
import scipy.fft

from sonosift.compiled import kernel
from sonosift.parallel import map_slices

OVERSAMPLING = 8  # linear interpolation at this rate errs by under -50 dB
LEAD = 40  # samples by which every arrival is late: half the interpolating sinc
HIGH_PASS_HZ = 50.0  # as a loudspeaker does; images alone pile up a large static pressure
DECAY_FIT_DB = (-5.0, -35.0)  # the span of T30
POSITIONS_AT_ONCE = 16  # their oversampled responses stay in the processor's cache


def image_lattice(
    size: np.ndarray, position: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """The images `(3, n)` of `position` within `reach` metres, and their reflection counts."""
    spans = (np.arange(-n, n + 1) for n in (reach // size + 1).astype(int))
    cells = np.array(np.meshgrid(*spans)).reshape(3, -1)  # mirrored copies of the room
    images = cells * size[:, None] + np.where(
        cells % 2, (size - position)[:, None], position[:, None]
    )
    counts = np.abs(cells).sum(axis=0)
    near = np.linalg.norm(images - position[:, None], axis=0) <= reach
    return np.ascontiguousarray(images[:, near], np.float32), counts[near]


def reflection_for(t60: float, delays: np.ndarray, counts: np.ndarray) -> float:
    """The walls' pressure coefficient at which images `delays` seconds away decay in `t60`.

    Sabine's formula misses a low room's decay by a third, so this measures T30 and bisects.
    """
    order = np.argsort(delays)
    delays, counts = delays[order], counts[order]
    low, high = 0.0, 1.0
    for _ in range(16):
        reflection = (low + high) / 2
        remaining = np.cumsum((reflection ** (2.0 * counts) / delays**2)[::-1])[::-1]
        start, end = (np.sum(remaining > remaining[0] * 10 ** (db / 10)) for db in DECAY_FIT_DB)
        decay = (delays[end - 1] - delays[start - 1]) * 60 / (DECAY_FIT_DB[0] - DECAY_FIT_DB[1])
        low, high = (reflection, high) if decay < t60 else (low, reflection)
    return (low + high) / 2


def render(
    images: np.ndarray,
    gains: np.ndarray,
    positions: np.ndarray,
    rate: float,
    length: int,
    speed_of_sound: float,
) -> np.ndarray:
    """`h(t) = Σ_i gain_i δ(t - r_i / c) / r_i` at each of `positions`, `(positions, length)`.

    `images` is `(3, n)`. The result is band-limited, high-passed, and `LEAD` samples late.
    """
    size = scipy.fft.next_fast_len(length + int(4 * rate / HIGH_PASS_HZ), real=True)
    shaping = _shaping(size, rate).astype(np.complex64)
    slots_a_metre = np.float32(OVERSAMPLING * rate / speed_of_sound)
    points, weights = positions.astype(np.float32), gains.astype(np.float32)
    responses = np.empty((len(positions), length), np.float32)

    def work(part: slice) -> None:
        fine = np.zeros((part.stop - part.start, OVERSAMPLING * size), np.float32)
        _deposit(images, weights, points[part], slots_a_metre, OVERSAMPLING * length, fine)
        spectra = scipy.fft.rfft(fine)[:, : size + 1] * shaping
        responses[part] = scipy.fft.irfft(spectra)[:, : 2 * length : 2]

    map_slices(work, len(positions), POSITIONS_AT_ONCE)
    return responses


def _shaping(size: int, rate: float) -> np.ndarray:
    """Up to twice the Nyquist frequency: a windowed sinc and the high-pass, less the droop."""
    time = np.arange(2 * LEAD * OVERSAMPLING + 1) / OVERSAMPLING - LEAD
    sinc = np.fft.rfft(np.sinc(time) * np.hanning(len(time)), OVERSAMPLING * size)[: size + 1]
    cycles = np.arange(size + 1) / size
    s = 1j * cycles * rate / HIGH_PASS_HZ
    high_pass = s**2 / (s**2 + np.sqrt(2) * s + 1)
    return sinc * high_pass / np.sinc(cycles / OVERSAMPLING) ** 2 * 2 / OVERSAMPLING


@kernel
def _deposit(
    images: np.ndarray,
    gains: np.ndarray,
    positions: np.ndarray,
    slots_a_metre: np.float32,
    limit: int,
    fine: np.ndarray,
) -> None:
    """Share each arrival between the two slots of `fine` that it falls between."""
    count = len(gains)
    slots = np.empty(count, np.uint32)
    early, late = np.empty(count, np.float32), np.empty(count, np.float32)
    xs, ys, zs = images[0], images[1], images[2]
    for p in range(len(positions)):
        x, y, z = positions[p, 0], positions[p, 1], positions[p, 2]
        for i in range(count):  # apart from the scatter below, so that it vectorises
            distance = np.sqrt((xs[i] - x) ** 2 + (ys[i] - y) ** 2 + (zs[i] - z) ** 2)
            arrival = min(distance * slots_a_metre, np.float32(limit))
            whole = np.floor(arrival)
            amplitude = gains[i] / distance if arrival < limit else np.float32(0)
            slots[i] = np.int32(whole)
            late[i] = amplitude * (arrival - whole)
            early[i] = amplitude - late[i]
        row = fine[p]
        for i in range(count):
            row[slots[i]] += early[i]
            row[slots[i] + np.uint32(1)] += late[i]
