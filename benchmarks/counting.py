"""Who is there, and where: the count, directions and levels of talkers around small arrays."""

import numpy as np
import soxr
from harness import read_speech, report, run_parts
from meetings import EIGHT, FOUR, SEVEN, Kind, line, ring, talk
from scenes import RATE
from scipy.optimize import linear_sum_assignment

import sonosift as ss
from sonosift.acoustics.geometry import angles, sphere_directions, unit_vectors

SEEDS = range(300, 310)
APART, WITHIN = 35, 10  # degrees: between seats, and from its seat to a source that counts
KINDS = {
    "3 to 5 on a ring of 4": Kind(FOUR, (3, 5), 30),
    "4 to 6 on a ring of 7": Kind(SEVEN, (4, 6), 30),
    "4 to 6 on a ring of 8": Kind(EIGHT, (4, 6), 30),
    "3 to 5 on a ball of 6": Kind(0.05 * sphere_directions(6, np.eye(3)[2]), (3, 5), 30),
    "2 or 3 at once on a ring of 4": Kind(FOUR, (2, 3), 8, at_once=True),
    "2 or 3 before 2 microphones": Kind(line(2, 0.1), (2, 3), 20),
    "3 and a fan on a ring of 3, 48 kHz": Kind(ring(3, 0.08), (3, 3), 20, fan=True, rate=48000),
}


def scene(voices, kind, seed):
    """The recording, the seats `(sources, 3)`, and their direct sound's levels at the array."""
    rng = np.random.default_rng(seed)
    dry, _ = talk(voices, rng.integers(*kind.talkers, endpoint=True), kind, rng)
    if kind.fan:
        dry = np.vstack([dry, 0.3 * rng.standard_normal(dry.shape[1], np.float32)])
    dry = dry[dry.std(axis=1) > 0.01]  # a last turn may hold only a pause
    count = len(dry)
    first, arc = (215, 110) if np.ptp(kind.mics[:, 1]) == 0 else (rng.uniform(0, 360), 325)
    slack = np.sort(rng.uniform(0, arc - APART * (count - 1), count))
    directions = unit_vectors(first + slack + APART * np.arange(count), rng.uniform(10, 25, count))
    ranges = rng.uniform(1, 1.7, count)
    seats = rng.permutation(directions) * ranges[:, None]
    size = rng.uniform([5.5, 4.8, 2.6], [7.5, 6, 3.2])
    corner = [*(rng.uniform(-0.3, 0.3, 2) - size[:2] / 2), -0.8]
    t60 = rng.uniform(*kind.t60)
    responses = ss.simulate.room_responses(size, t60, seats, kind.mics, RATE, corner)
    samples = ss.simulate.play_through(0.02 * dry, responses.astype(np.float32)).sum(axis=0)
    samples = ss.simulate.with_noise(soxr.resample(samples.T, RATE, kind.rate).T, 30, seed)
    levels = 20 * np.log10(0.02 * dry.std(axis=1) / ranges / 2e-5)
    return ss.Recording(samples, kind.rate), seats, levels


def azimuth_errors(sources, azimuths):
    """Rows of `azimuths` and of the `sources` that stand for them, and their gaps in degrees."""
    gaps = abs((np.subtract.outer(azimuths, [s.azimuth for s in sources]) + 180) % 360 - 180)
    true, found = linear_sum_assignment(gaps.clip(0, 2 * WITHIN))
    return true, found, gaps[true, found]


def simulated(data):
    voices = read_speech(data)
    for name, kind in KINDS.items():
        right, errors = 0, []
        for seed in SEEDS:
            recording, seats, levels = scene(voices, kind, seed)
            if np.ptp(kind.mics[:, 1]) == 0:  # a line hears its own angle alone
                seats[:, 1], seats[:, 2] = -np.hypot(seats[:, 1], seats[:, 2]), 0
            result = ss.decompose(recording, kind.mics)
            sources, (azimuths, elevations) = result.sources, angles(seats)
            true, found, gaps = azimuth_errors(sources, azimuths)
            right += len(sources) == len(seats) and gaps.max() < WITHIN and not result.warnings
            errors += [
                (gap, sources[j].elevation - elevations[i], sources[j].level_db - levels[i])
                for i, j, gap in zip(true, found, gaps, strict=True)
            ]
        medians = "{:.1f}°, {:+.1f}°, {:+.1f} dB".format(*np.median(errors, axis=0))
        report(f"{name}: right; azimuth, elevation, level", f"{right}/{len(SEEDS)}; {medians}")


def hall(data):
    folder = data / "line5-hall"
    mics = ss.read_positions(folder / "mics.csv")
    for name, azimuths in (("one-talker", [270]), ("two-talkers", [270, 225])):
        sources = ss.decompose(ss.read_recording(folder / f"{name}.wav"), mics).sources
        worst = azimuth_errors(sources, azimuths)[2].max()
        report(f"line5-hall, {name}: found; worst azimuth", f"{len(sources)}; {worst:.0f}°", "8°")


if __name__ == "__main__":
    run_parts([simulated, hall], __doc__)
