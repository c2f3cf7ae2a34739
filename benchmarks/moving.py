"""Moving regions: against Acoular's `BeamformerCleantSqTraj`, and on Acoular's own sources."""

import time
import warnings

import acoular_peer
import numpy as np
from harness import ratio, report, run_parts, timed
from scipy.optimize import linear_sum_assignment

import sonosift as ss
from sonosift.field.moving.noticing import describe_motion
from sonosift.simulate import rotor, source_images, spiral_array, vehicle

RATE, MICS = 24000, spiral_array(56, 1.1)
HUB, DISC, RPM = np.array([0, 0, 1.0]), ss.Region(x=(-0.5, 0.5), y=(-0.5, 0.5), z=1), 1500
BLADES, BLADE_DB = np.array([(0.3, 0.05, 1), (-0.15, 0.2, 1), (-0.1, -0.15, 1)]), [80, 75, 68]
SPEED, ROAD = 20.0, ss.Region(x=(-22.5, -17.5), y=(-1.5, 1), z=7.5)
PARTS = np.array([(-18.6, -0.9, 7.5), (-21.3, -0.9, 7.5), (-19.6, 0.2, 7.5)])
PART_DB = [90, 87, 82]


def noises(levels, seconds, low, high):
    length = round(seconds * RATE)
    hertz = np.fft.rfftfreq(length, 1 / RATE)
    spectra = np.fft.rfft(np.random.default_rng(0).standard_normal((len(levels), length)))
    signals = np.fft.irfft(spectra * (hertz >= low) * (hertz <= high))
    return signals / signals.std(axis=1, keepdims=True) * 2e-5 * 10 ** (np.c_[levels] / 20)


def with_hiss(samples):
    hiss = 2e-5 * 10 ** (45 / 20) * np.random.default_rng(1).standard_normal(samples.shape)
    return ss.Recording((samples + hiss).astype(np.float32), RATE)


def errors(scene, positions, levels):
    gaps = np.linalg.norm(positions[:, None] - scene.positions, axis=2)
    rows, columns = linear_sum_assignment(gaps)
    worst = max(
        abs(scene.sources[n].level_db - levels[k]) for k, n in zip(rows, columns, strict=True)
    )
    return f"{len(scene.sources)} of 3, {1000 * gaps[rows, columns].max():.1f} mm, {worst:.2f} dB"


def circle(point, times):
    turned = (point[0] + 1j * point[1]) * np.exp(2j * np.pi * RPM / 60 * times)
    return np.column_stack([turned.real, turned.imag, np.full(len(times), point[2])])


def against(name, take, region, motion, positions, levels, step, **course):
    seconds, scene = timed(lambda: ss.decompose(take, MICS, region, **motion))
    report(f"{name}: worst errors", errors(scene, positions, levels), "1 dB")
    grid = region.grid(step)
    theirs, power = acoular_peer.follow(take.samples, RATE, MICS, grid, **course)
    # Each point counts for the nearest true source.
    sums = np.bincount(np.linalg.norm(grid[:, None] - positions, axis=2).argmin(axis=1), power)
    worst = np.abs(10 * np.log10(sums / 4e-10) - levels).max()
    report(f"{name}: CLEAN-T's worst level, on {len(grid)} points", f"{worst:.2f} dB")
    report(f"{name}: time against CLEAN-T", ratio(seconds, theirs), "10 times")


def pass_by(_):
    take = vehicle(noises(PART_DB, 2, 400, 6000), PARTS, MICS, RATE, (SPEED, 0, 0))
    times = np.linspace(-0.5, 3, 36)
    course = {"times": times, "path": np.outer(times, (SPEED, 0, 0))}
    motion = {"velocity": (SPEED, 0, 0)}
    against("Pass-by", with_hiss(take.samples), ROAD, motion, PARTS, PART_DB, 0.1, **course)


def fan(_):
    take = rotor(noises(BLADE_DB, 1, 500, 8000), BLADES, MICS, RATE, RPM, HUB)
    # Acoular turns its grid with the tangent of a path: here a tiny circle, at first along +x.
    times = np.linspace(-0.1, 1.5, 1601)
    course = {"times": times, "path": circle((0, -1e-6, 0), times), "rvec": (0, 0, 1)}
    motion = {"rpm": RPM, "hub": HUB}
    against("Fan", with_hiss(take.samples), DISC, motion, BLADES, BLADE_DB, 0.025, **course)


def changing_speeds(_):
    signals = noises(BLADE_DB, 2, 500, 8000)
    take = rotor(signals, BLADES, MICS, RATE, (1200, 1800), HUB, tacho=True)
    scene = ss.decompose(with_hiss(take.samples), MICS, DISC, tacho=len(MICS), hub=HUB)
    report("Run-up by half in 2 s, with a tacho", errors(scene, BLADES, BLADE_DB), "15 mm, 1 dB")
    take = vehicle(noises(PART_DB, 2, 400, 6000), PARTS, MICS, RATE, (25, 0, 0), (-7, 0, 0))
    times = np.linspace(0, 2, 21)
    table = np.column_stack([times, 25 * times - 3.5 * times**2, 0 * times, 0 * times])
    scene = ss.decompose(with_hiss(take.samples), MICS, ROAD, trajectory=table)
    report("Braking from 25 to 11 m/s", errors(scene, PARTS, PART_DB), "50 mm, 1 dB")


def acoular_sources(_):
    mics, times = MICS[::2], np.linspace(-0.5, 2.5, 3001)
    scenes = {
        "Fan": (DISC, {"rpm": RPM, "hub": HUB}, BLADES, BLADE_DB, 0.5),
        "Pass-by": (ROAD, {"velocity": (SPEED, 0, 0)}, PARTS, PART_DB, 1.5),
    }
    for name, (region, motion, positions, levels, seconds) in scenes.items():
        turns = "rpm" in motion
        paths = [
            circle(p, times) if turns else p + np.outer(times, (SPEED, 0, 0)) for p in positions
        ]
        signals = noises(levels, seconds + 0.5, 500, 6000)
        for convective in (False, True):
            samples = acoular_peer.radiate(signals, RATE, mics, times, paths, seconds, convective)
            scene = ss.decompose(with_hiss(samples), mics, region, **motion)
            title = f"{name} from MovingPointSource, conv_amp={convective}"
            report(title, errors(scene, positions, levels))


def noticing(_):
    signals = noises(BLADE_DB, 2, 500, 8000)
    still = with_hiss(source_images(signals, BLADES, MICS, RATE).sum(axis=0))
    whole, scene = timed(lambda: ss.decompose(still, MICS, DISC))
    share = timed(lambda: describe_motion(scene))[0] / whole
    report("Looking for motion in a still scene", f"{100 * share:.0f} % of {whole:.2g} s")
    take, start = rotor(signals[:, :RATE], BLADES, MICS, RATE, RPM, HUB), time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        warning = ss.decompose(with_hiss(take.samples), MICS, DISC).warnings[0]
    report(f"Fan at {RPM} rpm, not declared ({time.perf_counter() - start:.1f} s)", warning[:44])


if __name__ == "__main__":
    run_parts([pass_by, fan, changing_speeds, acoular_sources, noticing], __doc__)
