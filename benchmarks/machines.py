"""Machines before acoustic cameras: tones, walls, faint sources and leaks, on random arrays."""

import warnings
from dataclasses import dataclass, field

import numpy as np
from acoular_peer import beamform
from harness import report, run_parts
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist, pdist

import sonosift as ss

SPEED, PASCALS = 343.0, 20e-6
SEEDS, PEER_SEEDS = range(5000, 5020), range(1000, 1002)


@dataclass
class Rig:
    """Monopoles at `places` with `levels` at 1 m, which the recording holds with their images."""

    recording: ss.Recording
    mics: np.ndarray
    places: np.ndarray
    levels: np.ndarray
    options: dict = field(default_factory=dict)


def camera(rng, diameter, counts=(16, 24, 32, 48, 64, 96, 128)):
    """A sunflower spiral, two rings, or a square grid whose rows are a little askew."""
    count, kind = rng.choice(counts), rng.integers(3)
    n = np.arange(count)
    if kind == 0:
        points = np.sqrt((n + 1) / count) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * n)
    elif kind == 1:
        points = np.where(n % 3, 1, 0.55) * np.exp(2j * np.pi * n / count)
    else:
        side = round(np.sqrt(count))
        ticks = np.linspace(-0.7, 0.7, side)
        points = (ticks + 1j * ticks[:, None]).ravel() + 0.1 / side * rng.normal(size=side**2)
    return diameter / 2 * np.column_stack([points.real, points.imag, np.zeros(len(points))])


def stands(rng, count, distance):
    """Places on a plane, at least a sixth of its distance apart."""
    while True:
        places = np.c_[rng.uniform(-0.3, 0.3, (count, 2)), np.ones(count)]
        if pdist(places).min(initial=1) > 1 / 6:
            return distance * places


def band(rng, length, rate, low, high):
    spectrum = np.fft.rfft(rng.standard_normal(length))
    spectrum[abs(np.fft.rfftfreq(length, 1 / rate) - (low + high) / 2) > (high - low) / 2] = 0
    return np.fft.irfft(spectrum, length)


def harmonics(rng, length, rate, lowest, count=1):
    cycles = np.outer(lowest * np.arange(1, count + 1), np.arange(length) / rate)
    return np.cos(2 * np.pi * (cycles + rng.random((count, 1)))).sum(axis=0)


def heard(rng, signals, levels, places, mics, rate, noise_db, walls=()):
    """`walls` are `(axis, coordinate, coefficient)`; images in two of them are included."""
    length, skip = len(signals[0]), len(signals[0]) // 8
    wavenumbers = 2 * np.pi * np.fft.rfftfreq(length, 1 / rate) / SPEED
    total = np.zeros((len(mics), len(wavenumbers)), complex)
    for signal, level, place in zip(signals, levels, places, strict=True):
        images = [(place, PASCALS * 10 ** (level / 20) / signal.std())]
        for axis, coordinate, coefficient in walls:
            shift = 2 * np.eye(3)[axis]
            images += [(p + shift * (coordinate - p[axis]), g * coefficient) for p, g in images]
        for image, gain in images:
            ranges = np.linalg.norm(mics - image, axis=1, keepdims=True)
            total += gain / ranges * np.exp(-1j * ranges * wavenumbers) * np.fft.rfft(signal)
    samples = np.fft.irfft(total, length)[:, skip:-skip]  # the ends wrap around
    samples += PASCALS * 10 ** (noise_db / 20) * rng.standard_normal(samples.shape)
    return ss.Recording(samples.astype(np.float32), rate)


def whine(rng):
    """A tone from 3 kHz to the top of the band, beside broadband sound."""
    rate, distance = rng.choice([32000, 44100, 51200]), rng.uniform(1, 4)
    mics, places = camera(rng, rng.uniform(0.5, 1.4)), stands(rng, 2, distance)
    tone = harmonics(rng, rate, rate, rng.uniform(3000, 0.42 * rate))
    signals, levels = [tone, band(rng, rate, rate, 200, 7000)], [rng.uniform(62, 85), 70]
    return Rig(heard(rng, signals, levels, places, mics, rate, 38), mics, places, levels)


def walls(rng, given=False):
    """One to three of a hum, a gear and a hiss, by a floor or a ceiling, a wall, or two."""
    rate, distance = rng.choice([16000, 24000, 32000]), rng.uniform(1.5, 3.5)
    mics = camera(rng, rng.uniform(0.8, 1.3), (32, 48, 64, 96))
    signals = [
        harmonics(rng, rate, rate, rng.uniform(120, 200), 8),
        harmonics(rng, rate, rate, rng.uniform(900, 2200), 3),
        band(rng, rate, rate, 250, 7000),
    ]
    signals = [signals[n] for n in rng.permutation(3)[: rng.choice([1, 2, 3, 3])]]
    places, levels = stands(rng, len(signals), distance), rng.uniform(70, 80, len(signals))
    planes = [
        (axis, rng.choice([-1, 1]) * rng.uniform(1.2, 1.8), rng.uniform(0.6, 1))
        for axis in [[1], [1], [0], [0, 1]][rng.integers(4)]
    ]
    rows = [(*-np.sign(at) * np.eye(3)[axis], -abs(at), share) for axis, at, share in planes]
    options = {"room": ss.Room(rows, len(rows))} if given else {}
    recording = heard(rng, signals, levels, places, mics, rate, 38, planes)
    return Rig(recording, mics, places, levels, options)


def known_walls(rng):
    return walls(rng, given=True)


def faint(rng):
    """Sources 25 to 35 and 40 to 48 dB under the loudest; half the arrays are imperfect."""
    rate, distance = rng.choice([16000, 24000, 48000]), rng.uniform(1, 3)
    mics, places = camera(rng, rng.uniform(0.7, 1.3)), stands(rng, 3, distance)
    signals = [band(rng, rate, rate, 400, 0.35 * rate) for _ in places]
    levels = 90 - np.array([0, rng.uniform(25, 35), rng.uniform(40, 48)])
    flaw = rng.integers(2)
    real = mics + flaw * rng.normal(0, 3e-4, mics.shape)
    recording = heard(rng, signals, levels, places, real, rate, 22)
    recording = recording.scaled(10 ** (flaw * rng.normal(0, 0.3, len(mics)) / 20))
    plane = ss.Region(x=(-distance / 2, distance / 2), y=(-distance / 2, distance / 2), z=distance)
    return Rig(recording, mics, places, levels, {"region": plane} if rng.integers(2) else {})


def leaks(rng):
    """Two ultrasonic leaks and a louder machine, before a hand-held array."""
    rate, length = rng.choice([96000, 192000]), 50000
    mics, places = camera(rng, rng.uniform(0.08, 0.16), (32, 64, 96)), stands(rng, 3, 3.0)
    bands = (18e3, 45e3), (24e3, 40e3), (150, rng.uniform(4e3, 9e3))
    signals, levels = [band(rng, length, rate, *edges) for edges in bands], [68, 60, 85]
    return Rig(heard(rng, signals, levels, places, mics, rate, 33), mics, places, levels)


KINDS = [whine, walls, known_walls, faint, leaks]


def decomposed(rig):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ss.decompose(rig.recording, rig.mics, **rig.options)


def level_errors(rig, scene):
    """Decibels for each true source; infinite for one that is not within a twentieth of range."""
    ranges = np.linalg.norm(rig.places, axis=1, keepdims=True)
    truth, levels = rig.places, np.array([source.level_db for source in scene.sources])
    gaps = cdist(truth, scene.positions) / ranges
    if rig.places[0, 2] > 10 * pdist(rig.mics).max():  # too far for the range to show
        directions = scene.positions / np.linalg.norm(scene.positions, axis=1, keepdims=True)
        gaps = cdist(truth / ranges, directions)
        levels = levels - 20 * np.log10(np.linalg.norm(scene.positions, axis=1) / ranges)
    errors = np.full(len(truth), np.inf)
    for true, found in zip(*linear_sum_assignment(gaps), strict=True):
        if gaps[true, found] < 0.05:
            errors[true] = abs(np.broadcast_to(levels, gaps.shape)[true, found] - rig.levels[true])
    return errors


def kinds(_):
    """Right is exactly the true sources, each within 1 dB."""
    for kind in KINDS:
        right = 0
        for seed in SEEDS:
            scene = decomposed(rig := kind(np.random.default_rng(seed)))
            right += len(scene.sources) == len(rig.places) and level_errors(rig, scene).max() < 1
        report(f"{kind.__name__}: scenes right", f"{right} of {len(SEEDS)}", "nine in ten")


def lone(rng, count):
    """Noise and `count` sources, 0 or 1, in any band and at any level over it."""
    rate, length = rng.choice([8000, 16000, 48000, 96000]), rng.integers(12000, 40000)
    diameter = rng.uniform(0.3, 1.5) * min(1, 32000 / rate)
    mics, places = camera(rng, diameter), stands(rng, 1, diameter * rng.uniform(1, 4))
    low = rate * rng.uniform(0.01, 0.2)
    signal = band(rng, length, rate, low, min(low * rng.uniform(1.3, 20), 0.48 * rate))
    if rng.random() < 0.3:
        signal = harmonics(rng, length, rate, low, 2)
    levels = [rng.uniform(40, 100) if count else -200]
    recording = heard(rng, [signal], levels, places, mics, rate, 40)
    options = {"band": (low / 2, 2 * low)} if rng.random() < 0.25 else {}
    return Rig(recording, mics, places[:count], levels[:count], options)


def ghosts(_):
    counts = np.arange(200) % 4 > 0
    rigs = (lone(np.random.default_rng(6000 + n), int(count)) for n, count in enumerate(counts))
    extra = np.array([len(decomposed(rig).sources) for rig in rigs]) - counts
    report("scenes of noise (50) or one source (150) with a ghost", str(np.sum(extra > 0)), "0")
    report("  and with the source missed", str(np.sum(extra < 0)))


def error_bars(_):
    """The speed of sound and the microphones are as far off as the bars assume by default."""
    ratios, errors, bars = [], [], []
    for seed in range(2000, 2100):
        rng = np.random.default_rng(seed)
        mics, places = camera(rng, rng.uniform(0.6, 1.3)), stands(rng, 2, rng.uniform(1, 3))
        real = mics + rng.normal(0, 0.002 * pdist(mics).max(), mics.shape)
        rate = 16000 * (1 + rng.normal(0, 0.01))  # faster sound is heard as a faster clock is
        signals = [band(rng, 12000, 16000, 300, 7000) for _ in places]
        samples = heard(rng, signals, [75, 70], places, real, rate, 45).samples
        scene = decomposed(Rig(ss.Recording(samples, 16000), mics, places, [75, 70]))
        gaps = cdist(places, scene.positions)
        sizes = np.array([np.linalg.norm(source.standard_error) for source in scene.sources])
        errors += list(gaps.min(axis=1))
        bars += list(sizes[gaps.argmin(axis=1)])
        ratios.append(np.max(gaps.min(axis=1) / sizes[gaps.argmin(axis=1)]))
    report("scenes in which three bars cover the truth", f"{np.sum(np.less(ratios, 3))} %", "95 %")
    report(
        "three bars over the error, medians", f"{3 * np.median(bars) / np.median(errors):.1f}", "10"
    )


def clean_sc_errors(rig):
    """Of Acoular's CLEAN-SC on the true plane, summed within a twelfth of its distance."""
    distance, rate = rig.places[0, 2], rig.recording.rate
    half = 0.4 * distance
    grid = ss.Region(x=(-half, half), y=(-half, half), z=distance).grid(distance / 60)
    data = {"samples": rig.recording.samples, "rate": rate, "frame": 512, "band": (1, rate / 2)}
    power = beamform("Cleansc", rig.mics, grid, **data)[2].sum(axis=0)
    sums = (cdist(rig.places, grid) < distance / 12) @ power
    return abs(10 * np.log10(sums / PASCALS**2 + 1e-30) - rig.levels)


def against_clean_sc(_):
    for kind in KINDS:
        rigs = [kind(np.random.default_rng(seed)) for seed in PEER_SEEDS]
        ours = np.concatenate([level_errors(rig, decomposed(rig)) for rig in rigs])
        theirs = np.concatenate([clean_sc_errors(rig) for rig in rigs])
        figures = "; ".join(f"{np.median(e):.2f}, {e.max():.2f}" for e in (ours, theirs))
        report(f"{kind.__name__}: median and worst level error, ours; CLEAN-SC", figures + " dB")


if __name__ == "__main__":
    run_parts([kinds, ghosts, error_bars, against_clean_sc], __doc__)
