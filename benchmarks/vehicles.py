"""`track` on fast sources: cars, drones and a train, and a track given back as a trajectory."""

import warnings
from dataclasses import dataclass

import numpy as np
from harness import report, run_parts, timed
from tunnels import band_noise

import sonosift as ss
from sonosift.acoustics.motion import Trajectory

RING = 0.1 * np.array([[np.cos(a), np.sin(a), 0] for a in np.arange(8) * np.pi / 4])
SOLID = np.random.default_rng(0).uniform(-0.3, 0.3, (24, 3))
WHEELS = (((1.35, -0.9, 0), 0), ((-1.35, -0.9, 0), -3), ((0.3, 0.2, 0), -8))


@dataclass
class Pass:
    """A source that is `nearest` to the array in the middle of its `seconds`, at `speed` along x.

    Its `parts` are offsets with levels against `level_db`. The noise is at 45 dB.
    """

    mics: np.ndarray
    nearest: tuple[float, float, float]
    speed: float
    seconds: float = 2.0
    rate: int = 24000
    level_db: float = 90.0
    region: str | None = None
    parts: tuple = (((0, 0, 0), 0),)
    pitch: float = 0.0  # of harmonics, in place of noise
    braking: float = 0.0

    def path(self, times):
        lapse = np.asarray(times) - self.seconds / 2
        return self.nearest + np.outer(self.speed * lapse - self.braking * lapse**2 / 2, (1, 0, 0))

    def heard_at(self, times):
        """Where the sound that arrives at `times` was made."""
        made = times
        for _ in range(8):
            made = times - np.linalg.norm(self.path(made) - self.mics.mean(axis=0), axis=1) / 343
        return self.path(made)

    def record(self, seed):
        rng, lead = np.random.default_rng(seed), self.rate // 2
        samples, audio = round(self.seconds * self.rate) + lead, 0
        for offset, level in self.parts:
            signal = band_noise(rng, 1, samples, self.rate, self.level_db + level, (300, 6000))[0]
            if self.pitch:
                phases = 2 * np.pi * self.pitch * np.outer(range(1, 25), range(samples)) / self.rate
                tones = np.sin(phases + rng.uniform(0, 7, (24, 1))).sum(axis=0)
                signal = tones * signal.std() / tones.std()
            audio += ss.simulate.moving_image(
                signal, lambda t, o=offset: self.path(t - 0.5) + o, self.mics, self.rate
            )[:, lead:]
        audio += rng.standard_normal(audio.shape) * 2e-5 * 10 ** (45 / 20)
        return ss.Recording(audio.astype("f4"), self.rate)


SPIRAL, SMALL = ss.simulate.spiral_array(56, 1.1), ss.simulate.spiral_array(32, 0.7)
ROAD = "x=-40:40,y=-2:2,z=7.5"
PASSES = {
    "a car at 15 m/s, 7.5 m off": Pass(SPIRAL, (0, -0.5, 7.5), 15),
    "at 25 m/s, its plane given": Pass(SPIRAL, (0, -0.5, 7.5), 25, region=ROAD),
    "braking from 28 m/s, 32 microphones": Pass(SMALL, (0, 0, 5), -20, rate=48000, braking=-8),
    "three sources on a car at 15 m/s": Pass(SPIRAL, (0, 0, 7.5), 15, region=ROAD, parts=WHEELS),
    "a train at 70 m/s, 25 m off": Pass(SMALL, (0, 1, 25), 70, 3, 16000, 100),
    "a drone at 10 m/s, 30 m up": Pass(SPIRAL, (0, 6, 30), 10, 4, level_db=85),
    "its harmonics at 20 m/s, 40 m up": Pass(SMALL, (0, -9, 40), 20, 4, 16000, pitch=190),
    "at 15 m/s over a ring of 8": Pass(RING, (0, 4, 10), 15, 4, 16000),
    "past a solid array of 24": Pass(SOLID, (0, 20, 8), 25, 3, 16000),
    "at 10 m/s, 2 m before a line": Pass(ss.simulate.line_array(), (0, -2, 0), 10, 1.5, 16000, 80),
}


def rows_of(windows):
    """Each track's rows of time, x, y, z and level, the longest first."""
    rows = np.reshape(
        [(p.track, w.time, *p.place, p.level_db) for w in windows for p in w.sources], (-1, 6)
    )
    return sorted((rows[rows[:, 0] == n, 1:] for n in np.unique(rows[:, 0])), key=len)[::-1]


def errors_of(scene, track):
    """Degrees and metres from the nearest part; the metres are NaN for directions."""
    is_direction = np.allclose(np.linalg.norm(track[:, 1:4], axis=1), 1)
    centre = scene.mics.mean(axis=0)
    sight = track[:, 1:4] - (0 if is_direction else centre)
    found = []
    for offset, _ in scene.parts:
        truth = scene.heard_at(track[:, 0]) + offset - centre
        cosines = (
            np.vecdot(sight, truth) / np.linalg.norm(sight, axis=1) / np.linalg.norm(truth, axis=1)
        )
        metres = np.nan if is_direction else np.median(np.linalg.norm(sight - truth, axis=1))
        found.append((np.degrees(np.arccos(np.median(cosines).clip(-1, 1))), metres))
    return min(found)


def passes(_, seed=9000):
    """The tracks, and the longest one's share of the time and median error."""
    for name, scene in PASSES.items():
        recording = scene.record(seed)
        with warnings.catch_warnings(action="ignore"):
            seconds, windows = timed(
                lambda r=recording, s=scene: list(ss.track(r, s.mics, s.region)), 1, False
            )
        tracks = rows_of(windows)
        degrees, metres = errors_of(scene, tracks[0])
        error = f"{degrees:.2f}°" + (f", {100 * metres:.0f} cm" if metres > 0 else "")
        share = np.ptp(tracks[0][:, 0]) / scene.seconds
        report(name, f"{len(tracks)}; {100 * share:.0f} %, {error}; {seconds:.1f} s")


def given_back(_, seed=9000):
    """The sources of `decompose` along the longest track; the loudest one's errors."""
    for name, scene in list(PASSES.items())[:4]:
        recording = scene.record(seed)
        with warnings.catch_warnings(action="ignore"):
            track = rows_of(list(ss.track(recording, scene.mics, scene.region)))[0]
            course = Trajectory(track[:, 0], track[:, 1:4], heard=True)
            sources = ss.decompose(recording, scene.mics, trajectory=course).sources
        error = np.linalg.norm(sources[0].position - scene.path([0])[0] - scene.parts[0][0])
        off = sources[0].level_db - scene.level_db
        report(name, f"{len(sources)} of {len(scene.parts)}; {100 * error:.0f} cm, {off:+.1f} dB")


if __name__ == "__main__":
    run_parts([passes, given_back], __doc__)
