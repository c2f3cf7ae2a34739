"""Sources by their delays: recorders far apart, and recordings without positions against peers."""

import time
from typing import NamedTuple

import meetings
import numpy as np
import scipy.signal
import soxr
from harness import excerpts, read_speech, report, run_parts
from meeting_peers import STFT
from meetings import Kind, diarization_error, line, paired, ring, talk
from scenes import RATE

import sonosift as ss
from sonosift.acoustics.geometry import distances
from sonosift.acoustics.positions import with_stated_units

FIRST_SEED, SEEDS = 9000, 5
BIRD_DELAYS = (0, 32.5, -2, 31.6, -8.6, 24)  # ms, by the makers of `birds6`
LOUDSPEAKER = (1.991, 4.498, 1.424)  # of `room12`
PHONES = np.array([(-0.45, -0.1, 0), (0.4, -0.2, 0), (0.05, 0.35, 0)])


class Devices(NamedTuple):
    """A kind of meeting, on devices started within `late` seconds whose clocks `drift`."""

    kind: Kind
    late: float = 0.0
    drift: float = 0.0


UNPLACED = {
    "2 on a stereo recorder": Devices(Kind(line(2, 0.14), (2, 2), 30)),
    "2 on 3 phones": Devices(Kind(PHONES, (2, 2), 30), 0.2),
    "2 to 4 on 3 phones, 50 ppm": Devices(Kind(PHONES, (2, 4), 30), 1.0, 5e-5),
    "3 or 4 on a ring of 4, 48 kHz": Devices(Kind(ring(4, 0.064), (3, 4), 30, rate=48000)),
    "2 or 3 at once on 3 phones": Devices(Kind(PHONES, (2, 3), 10, at_once=True), 0.2),
    "3 before a line of 4, measured office": Devices(Kind(None, (3, 3), 30)),
}


def on_devices(scene, devices, seed):
    """`scene` as they record it. The first keeps the true time."""
    rng, samples = np.random.default_rng(seed), scene.recording.samples.copy()
    rate = scene.recording.rate
    for row in samples[1:]:
        early = np.pad(row, (round(rng.uniform(0, devices.late) * rate), rate))
        speed = 1 + devices.drift * rng.choice([-1, 1])
        row[:] = soxr.resample(early, rate, rate * speed, "VHQ")[: len(row)]
    return scene._replace(recording=ss.Recording(samples, rate), mics=None)


def unplaced(data):
    for name, devices in UNPLACED.items():
        rows = []
        for seed in range(FIRST_SEED, FIRST_SEED + SEEDS):
            scene = on_devices(meetings.meeting(data, devices.kind, seed), devices, seed)
            sources, audio = meetings.separate(scene)
            gain = paired(scene, audio)[2]
            error = 100 * diarization_error(scene.dry, sources)
            rows.append([len(sources) == len(scene.dry), gain, error])
        right, gains, errors = np.transpose(rows)
        report(
            f"{name}: count; gain; DER (worst)",
            f"{right.sum():.0f} of {SEEDS}; {np.median(gains):.1f} ({gains.min():.1f}) dB; "
            f"{np.median(errors):.1f} ({errors.max():.1f}) %",
        )


def _by_peer(name, samples, count):
    """With pyroomacoustics' own iterations. ILRMA gives one output a channel; the best count."""
    import pyroomacoustics as pra

    np.random.seed(0)  # noqa: NPY002 - both draw from the global generator
    spectra = STFT.analyse(samples).transpose(2, 0, 1)
    parts = pra.bss.ilrma(spectra) if name == "ILRMA" else pra.bss.fastmnmf2(spectra, count)
    return STFT.inverse(parts.transpose(1, 2, 0), samples.shape[1])


def peers(data):
    """They are told the count, and get the phones' channels as if those had started together."""
    for name, devices in list(UNPLACED.items())[:2]:
        rows = {"sonosift": [], "ILRMA": [], "FastMNMF2": []}
        for seed in range(FIRST_SEED, FIRST_SEED + 3):
            together = meetings.meeting(data, devices.kind, seed)
            scene = on_devices(together, devices, seed)
            meetings.separate(scene)  # loads the kernels
            _by_peer("ILRMA", together.recording.samples[:, :RATE], 2)
            for method, results in rows.items():
                start = time.process_time()
                if method == "sonosift":
                    audio = meetings.separate(scene)[1]
                else:
                    audio = _by_peer(method, together.recording.samples, len(scene.dry))
                results.append([time.process_time() - start, paired(scene, audio)[2]])
        for method, results in rows.items():
            seconds, gain = np.mean(results, axis=0)
            target = "3 dB better, in a third of the time" * (method == "sonosift")
            report(f"{name}: {method}", f"{gain:.1f} dB in {seconds:.2f} s of CPU", target)


def _scattered(rng, count, low, high, apart):
    while True:
        points = rng.uniform(low, high, (count, 3))
        if np.all(distances(points, points) + apart * np.eye(count) >= apart):
            return points


def _room(voices, count, rng):
    """Nine microphones all over a room, placed to 1.2 cm on each axis; two are inverted."""
    size = rng.uniform([5, 4.5, 2.6], [8, 6, 3.2])
    points = _scattered(rng, count + 9, (0.5, 0.5, 0.8), size - 0.6, 0.8)
    dry = talk(
        voices, count, Kind(None, (count, count), 20 if count > 1 else 10, at_once=count == 1), rng
    )[0]
    rooms = ss.simulate.room_responses(size, 0.5, points[:count], points[count:], RATE)
    samples = ss.simulate.play_through(dry, rooms).sum(axis=0)
    samples[:2] *= -1
    mics = points[count:] + rng.normal(0, 0.012, (9, 3))
    return ss.simulate.with_noise(samples, 30), mics, points[:count]


def _meadow(voices, count, rng):
    """Seven recorders over 80 m, surveyed to 20 cm on each axis; shots and calls of 0.1 s."""
    mics = np.vstack([ring(6, 80), np.zeros(3)]) + rng.uniform(-6, 6, (7, 3)) * (1, 1, 0)
    places = _scattered(rng, count, (-25, -25, 0), (25, 25, 8), 8)
    clips, times = np.zeros((count, 8 * RATE)), np.arange(RATE // 10) / RATE
    for number, clip in enumerate(clips):
        sweep = scipy.signal.chirp(times, *(rng.uniform(2000, 3500), 0.1, rng.uniform(4500, 7000)))
        sound = np.hanning(len(times)) * sweep if number % 2 else 50 * np.exp(-times / 5e-4)
        clip[rng.integers(RATE, 7 * RATE) :][: len(times)] = sound
    samples = ss.simulate.source_images(clips, places, mics, RATE).sum(axis=0)
    samples += 1e-3 * rng.standard_normal(samples.shape)
    return samples, mics + rng.normal(0, 0.2, mics.shape) * (1, 1, 0), places


def placed(data):
    voices = read_speech(data)
    for name, make, axes in (("around a room", _room, 3), ("on a meadow, in x and y", _meadow, 2)):
        right, errors, deviations = 0, [], []
        for seed in range(FIRST_SEED, FIRST_SEED + 8):
            samples, mics, places = make(voices, 1 + seed % 4, np.random.default_rng(seed))
            scene = ss.decompose(ss.Recording(samples, RATE), with_stated_units(mics))
            right += len(scene.sources) == len(places)
            for source in scene.sources:
                miss = source.place - places[distances(source.place, places).argmin()]
                errors.append(np.linalg.norm(miss[:axes]))
                deviations.append(miss / source.standard_error)
        report(
            f"1 to 4 {name}: count; error (worst); over its bar",
            f"{right} of 8; {np.median(errors):.2f} ({max(errors):.2f}) m; "
            f"{np.sqrt(np.mean(np.square(deviations))):.1f} rms",
        )


def measured(data):
    birds = ss.read_recording(data / "birds6/array.wav")
    for name, mics in (("with", ss.read_positions(data / "birds6/mics.csv")), ("without", None)):
        sources = ss.decompose(birds, mics).sources
        miss = np.abs(1000 * sources[0].arrivals.delays - BIRD_DELAYS).max()
        report(
            f"birds6 {name} positions", f"{len(sources)}; delays within {miss:.1f} ms", "1; 10 ms"
        )

    responses = ss.read_recording(data / "room12/rirs.wav")
    responses = soxr.resample(responses.samples.T, responses.rate, RATE).T
    mics, errors = ss.read_positions(data / "room12/mics.csv"), []
    for clip in excerpts(read_speech(data), SEEDS, 6 * RATE, np.random.default_rng(FIRST_SEED)):
        samples = ss.simulate.with_noise(ss.simulate.play_through([clip], [responses])[0], 35)
        errors.append(
            distances(
                ss.decompose(ss.Recording(samples, RATE), mics).positions, np.array([LOUDSPEAKER])
            )
        )
    errors = np.ravel(np.vstack(errors))
    report(
        "room12: sources in 5 takes; worst error", f"{len(errors)}; {errors.max():.3f} m", "0.1 m"
    )


if __name__ == "__main__":
    run_parts([unplaced, peers, placed, measured], __doc__)
