"""Tracking by delays: people among microphones around a room, and calls and shots outdoors."""

import time
from typing import NamedTuple

import numpy as np
from harness import excerpts, read_speech, report, run_parts
from scenes import RATE
from spread import FIRST_SEED, _meadow, _scattered

import sonosift as ss
from sonosift.acoustics.positions import with_stated_units
from sonosift.simulate.moving import moving_image

SECONDS, SEEDS = 10, 4
ON_MAP = np.array([500_000, 4_100_000, 0])
T60, LATE = 0.45, 0.012  # s; s after the direct sound, from which the room's tail is taken


class Scene(NamedTuple):
    """`paths` give each source's places at any times, and `images` are at the first microphone."""

    samples: np.ndarray
    mics: np.ndarray
    paths: list
    dry: np.ndarray | None = None
    images: np.ndarray | None = None


def _still(place):
    return lambda times: np.tile(place, (len(times), 1))


def _lap(size, rng):
    """Round an ellipse, at 0.6 to 1.3 m/s."""
    radii, phase = (size[:2] / 2 - 1) * rng.uniform(0.7, 1, 2), rng.uniform(0, 2 * np.pi)
    turning, height = rng.uniform(0.6, 1.3) / radii.mean(), rng.uniform(1.4, 1.7)

    def path(times):
        angles = phase + turning * times
        ground = size[:2] / 2 + radii * np.column_stack([np.cos(angles), np.sin(angles)])
        return np.column_stack([ground, np.full(len(times), height)])

    return path


def _in_room(clip, path, mics, size):
    """The direct sound and six first echoes move. The tail is that of a place every 2 s."""
    reflection = np.sqrt(1 - 0.0805 / (T60 * np.sum(1 / size)))  # Sabine's
    image = moving_image(clip, path, mics, RATE)
    for axis, side in np.ndindex(3, 2):
        mirrored = mics.copy()
        mirrored[:, axis] = 2 * side * size[axis] - mics[:, axis]
        image += reflection * moving_image(clip, path, mirrored, RATE)
    knots, times = np.arange(0, SECONDS + 1, 2.0), np.arange(len(clip)) / RATE
    places, owners = np.unique(path(knots), axis=0, return_inverse=True)
    tails = np.array(ss.simulate.room_responses(size, T60, places, mics, RATE))
    direct = np.linalg.norm(places[:, None] - mics, axis=2) / 343
    tails *= np.arange(tails.shape[2]) / RATE > direct[..., None] + LATE
    pieces = [clip * np.interp(times, knots, owners.ravel() == n) for n in range(len(places))]
    return image + ss.simulate.play_through(pieces, tails).sum(axis=0)


def _indoors(voices, rng, walking, seated):
    """Eight microphones along the walls, placed to 2 cm on each axis; two are inverted."""
    size = rng.uniform([5, 4.5, 2.6], [8, 6, 3.2])
    around = np.array([(0, 0), (1, 0), (2, 0), (2, 1), (2, 2), (1, 2), (0, 2), (0, 1)]) / 2
    ground = 0.4 + around * (size[:2] - 0.8) + rng.uniform(-0.2, 0.2, (8, 2))
    mics = np.column_stack([ground, rng.uniform(0.7, 2.3, 8)])
    seats = _scattered(rng, 2, (1, 1, 1.1), (*size[:2] - 1, 1.3), 1.5)
    paths = [_lap(size, rng) for _ in range(walking)] + [_still(s) for s in seats[:seated]]
    dry = 0.05 * excerpts(voices, len(paths), SECONDS * RATE, rng)
    times = np.arange(SECONDS * RATE) / RATE
    if seated:
        dry *= (times // 2.5 % len(paths) == np.arange(len(paths))[:, None]) & (times % 2.5 < 2.2)
    images = np.array([_in_room(c, p, mics, size) for c, p in zip(dry, paths, strict=True)])
    samples = ss.simulate.with_noise(images.sum(axis=0), 25)
    samples[[2, 5]] *= -1
    return Scene(samples, mics + rng.normal(0, 0.02, mics.shape), paths, dry, images[:, 0])


def walker(voices, rng):
    return _indoors(voices, rng, 1, 0)


def two_seated(voices, rng):
    return _indoors(voices, rng, 0, 2)


def walker_and_seated(voices, rng):
    return _indoors(voices, rng, 1, 1)


def meadow(voices, rng):
    samples, mics, places = _meadow(voices, rng.integers(2, 5), rng)
    return Scene(samples, mics + ON_MAP, [_still(place + ON_MAP) for place in places])


def score(scene, windows, axes=2):
    """Tracks; each row's error in metres; the share of the sound with a row; errors of level."""
    rows = [(w.time, p) for w in windows for p in w.sources]
    numbers, errors, levels, heard = {p.track for _, p in rows}, [], [], 0.0
    for number in numbers:
        times, points = zip(*[row for row in rows if row[1].track == number], strict=True)
        places = np.array([point.place for point in points])
        misses = [
            np.linalg.norm((path(np.array(times)) - places)[:, :axes], axis=1)
            for path in scene.paths
        ]
        owner = np.argmin(np.median(misses, axis=1))
        errors += list(misses[owner])
        for when, point in zip(times, points, strict=True) if scene.dry is not None else ():
            dry = scene.dry[
                owner, max(round((when - 0.15) * RATE), 0) : round((when + 0.15) * RATE)
            ]
            levels.append(point.level_db - 10 * np.log10(np.mean(dry**2) / 4e-10 + 1e-9))
            heard += np.sum(dry**2) / np.sum(scene.dry**2)
    return len(numbers), errors, heard, levels


def audio_quality(scene, windows):
    """Each source's SI-SDR in dB: in its best track, and in the mixture."""
    count = len(windows[-1].audio)
    audio = np.hstack([np.pad(w.audio, ((0, count - len(w.audio)), (0, 0))) for w in windows])

    def ratio(estimate, image):
        wanted = image * (estimate @ image) / (image @ image)
        return 10 * np.log10((wanted @ wanted + 1e-30) / (np.sum((estimate - wanted) ** 2) + 1e-20))

    return [
        (max((ratio(row, image) for row in audio), default=-np.inf), ratio(scene.samples[0], image))
        for image in scene.images
    ]


def follow(scene, **options):
    """The windows, and the CPU time over the recording's."""
    recording, start = ss.Recording(scene.samples, RATE), time.process_time()
    windows = list(ss.track(recording, with_stated_units(scene.mics), **options))
    return windows, (time.process_time() - start) / recording.duration


def tracks(data):
    voices = read_speech(data)
    for make in (walker, two_seated, walker_and_seated, meadow):
        counts, errors, shares, levels, audio, times = [], [], [], [], [], []
        for seed in range(FIRST_SEED, FIRST_SEED + SEEDS):
            scene = make(voices, np.random.default_rng(seed))
            windows, cpu = follow(scene, locate_by=None if make is meadow else "delays")
            count, misses, heard, offsets = score(scene, windows)
            counts.append(f"{count}/{len(scene.paths)}")
            errors, levels = errors + misses, levels + offsets
            shares.append(heard)
            times.append(cpu)
            audio += audio_quality(scene, windows) if scene.images is not None else []
        name = make.__name__.replace("_", " ")
        report(f"{name}: tracks over sources", " ".join(counts))
        report(
            f"{name}: error in x and y; 9 in 10; worst",
            "{:.2f}; {:.2f}; {:.2f} m".format(*np.quantile(errors, [0.5, 0.9, 1])),
        )
        if levels:
            report(
                f"{name}: sound with a row; level; SI-SDR (mixture)",
                f"{np.mean(shares):.0%}; {np.median(levels):+.1f} dB; "
                "{:.1f} ({:.1f}) dB".format(*np.median(audio, axis=0)),
            )
        report(f"{name}: CPU over real time", f"{np.median(times):.2f}", "under 1")


def ghosts(data):
    """Hiss, gusts and raindrops that each microphone has to itself."""
    voices, found, seconds = read_speech(data), 0, 0
    for seed in range(FIRST_SEED, FIRST_SEED + 2):
        rng = np.random.default_rng(seed)
        for mics in (_scattered(rng, 8, (0, 0, 0.7), (6, 5, 2.3), 1), meadow(voices, rng).mics):
            hiss = 1e-3 * rng.standard_normal((len(mics), SECONDS * RATE))
            gusts = hiss * rng.lognormal(0, 1, (len(mics), 5 * SECONDS)).repeat(RATE // 5, axis=1)
            rain = hiss + (rng.random(hiss.shape) < 8 / RATE) * rng.normal(0, 0.3, hiss.shape)
            for samples in (hiss, gusts, rain):
                windows = follow(Scene(samples, mics, []), locate_by="delays")[0]
                found, seconds = found + len(windows[-1].audio), seconds + SECONDS
    report(f"tracks in {seconds} s of hiss, gusts and rain", str(found), "0")


if __name__ == "__main__":
    run_parts([tracks, ghosts], __doc__)
