"""Lines and patches: their levels and sizes, against CLEAN-SC on the true plane."""

import warnings

import numpy as np
from acoular_peer import beamform
from harness import report, run_parts

import sonosift as ss
from sonosift.acoustics.levels import decibels
from sonosift.acoustics.region import mesh

RATE, SAMPLES, BAND, LEVEL = 24000, 24000, (500, 10000), 80.0
PLANE, SECTOR = (
    ss.Region(x=(-0.6, 0.6), y=(-0.6, 0.6), z=1),
    ss.Region(x=(-0.4, 0.4), y=(-0.4, 0.4)),
)
SCENES, PEER_FRAME, PEER_STEP = 5, 128, 0.04
TONE, FLOOR = 72.0, ss.Room([(0, 1, 0, -1.3, 0.9)])


def band_noise(rng, count, level):
    """Spectra `(count, bins)` of independent noises in `BAND`, each at `level` decibels."""
    hertz = np.fft.rfftfreq(SAMPLES, 1 / RATE)
    is_inside = (hertz >= BAND[0]) & (hertz <= BAND[1])
    spectra = rng.standard_normal((count, len(hertz), 2)) @ [1, 1j] * is_inside
    return spectra * 20e-6 * 10 ** (level / 20) / np.fft.irfft(spectra).std(axis=1, keepdims=True)


def scene(seed, size, wind):
    """A line or rectangle of `size` metres at any angle, and `wind` decibels on each microphone."""
    rng = np.random.default_rng(seed)
    mics = ss.simulate.spiral_array(rng.integers(48, 65), rng.uniform(0.8, 1.2))
    cells = mesh([np.arange(-side / 2 + 0.0125, side / 2, 0.025) for side in size])
    turned = cells @ [1, 1j][: len(size)] * np.exp(1j * rng.uniform(0, np.pi))
    places = np.column_stack([turned.real, turned.imag, np.ones(len(cells))])
    hertz, heard = np.fft.rfftfreq(SAMPLES, 1 / RATE), band_noise(rng, len(mics), wind)
    signals = band_noise(rng, len(places), LEVEL - 10 * np.log10(len(places)))
    for place, signal in zip(places, signals, strict=True):
        heard += ss.Propagation().transfer(place[None], mics, hertz)[..., 0].T * signal
    return np.fft.irfft(heard) + 2e-3 * rng.standard_normal((len(mics), SAMPLES)), mics


def clean_sc(samples, mics):
    grid = PLANE.grid(PEER_STEP)
    given = {"samples": samples, "rate": RATE, "frame": PEER_FRAME, "band": (400, 10200)}
    power = beamform("Cleansc", mics, grid, **given)[2]
    return decibels(power[:, SECTOR.contains(grid * [1, 1, 0])].sum())


def compare(name, size, wind, target):
    errors, sizes = [], []
    for seed in range(SCENES):
        samples, mics = scene(seed, size, wind)
        result = ss.decompose(ss.Recording(samples, RATE), mics, PLANE)
        errors.append(result.map().sector(SECTOR).total_db - LEVEL)
        if [len(source.size) for source in result.sources] == [len(size)]:
            sizes.append(np.abs(result.sources[0].size - size).max())
    peer = clean_sc(*scene(0, size, wind)) - LEVEL  # it takes minutes on more
    report(f"{name}: the sector's level", f"{min(errors):+.1f} to {max(errors):+.1f} dB", target)
    report("  the first scene: ours; CLEAN-SC", f"{errors[0]:+.1f}; {peer:+.1f} dB")
    report("  one source of its kind; worst size", f"{len(sizes)}; {100 * max(sizes):.0f} cm")


def panel(_):
    compare("a panel of 0.5 by 0.4 m", (0.5, 0.4), 50, "0.5 dB")


def edge_in_wind(_):
    compare("an edge of 0.6 m, 20 dB under the wind", (0.6,), 99.5, "1.5 dB")


def anywhere(seed, is_line, tone, floor):
    """A line or panel 1 to 2.5 m off, which may be tilted; its samples, the array, its centre."""
    rng = np.random.default_rng(seed)
    mics = ss.simulate.spiral_array(rng.integers(40, 65), rng.uniform(0.8, 1.3))
    centre = np.r_[rng.uniform(-0.2, 0.2, 2), 1] * rng.uniform(1, 2.5)
    cells = rng.uniform(-0.5, 0.5, (120, 2)) @ [1, 1j * rng.uniform(0.6, 1)]
    if is_line:
        cells = np.linspace(-0.7, 0.7, 60)
    cells = cells * rng.uniform(0.3, 0.5) * centre[2] ** 0.7 * np.exp(1j * rng.uniform(0, np.pi))
    places = centre + np.column_stack([cells.real, cells.imag, rng.uniform(-0.4, 0.4) * cells.real])
    signals = band_noise(rng, len(places), LEVEL - 10 * np.log10(len(places)))
    if tone:
        signals[0, rng.integers(1500, 6000)] = 20e-6 * 10 ** (TONE / 20) * SAMPLES / np.sqrt(2)
    medium, hertz = ss.Propagation(room=floor), np.fft.rfftfreq(SAMPLES, 1 / RATE)
    heard = band_noise(rng, len(mics), 50)
    for place, signal in zip(places, signals, strict=True):
        heard += medium.transfer(place[None], mics, hertz)[..., 0].T * signal
    return np.fft.irfft(heard) + 2e-3 * rng.standard_normal((len(mics), SAMPLES)), mics, centre


def no_region(_):
    """Right is one line or patch, within 1 dB and a tenth of its range, and any tone as a point."""
    for name, tone, floor, is_given in [
        ("alone", False, None, False),
        ("with a tone on it", True, None, False),
        ("over a floor", False, FLOOR, False),
        ("over a floor that is given", False, FLOOR, True),
    ]:
        right = flagged = 0
        for seed in range(3000, 3000 + 2 * SCENES):
            samples, mics, centre = anywhere(seed, seed % 2, tone, floor)
            with warnings.catch_warnings(action="ignore"):
                result = ss.decompose(
                    ss.Recording(samples, RATE), mics, room=floor if is_given else None
                )
            first = result.sources[0]
            is_right = (
                [len(source.size) for source in result.sources] == [2 - seed % 2] + [0] * tone
                and abs(first.level_db - LEVEL) < 1
                and np.linalg.norm(first.place - centre) < 0.1 * centre[2]
            )
            right, flagged = right + is_right, flagged + (bool(result.warnings) and not is_right)
        report(f"{name}: right; wrong with a warning", f"{right}; {flagged} of {2 * SCENES}")


if __name__ == "__main__":
    run_parts([panel, edge_in_wind, no_region], __doc__)
