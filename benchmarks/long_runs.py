"""Long recordings, tracking, campaigns and reading."""

import tempfile
from pathlib import Path

import h5py
import numpy as np
import soundfile
import soxr
from harness import read_speech, report, run_command, run_parts, timed
from meetings import FIRST_SEED, KINDS, diarization_error, meeting, paired
from scenes import LINE, RATE, SPIRAL, free_scene, random_places
from walkers import track_errors, walking_scene, whole_tracks

import sonosift as ss
from sonosift.dsp.health import check_channels


def write_long(folder, voices, mics, region, rate, seconds):
    """Three talkers, with fresh noise on every 12 s. Returns the command's words."""
    signals = [soxr.resample(voice[: 12 * RATE], RATE, rate) for voice in voices[:3]]
    clean = ss.simulate.free_field(
        signals, random_places(region, 3, np.random.default_rng(0)), mics, rate
    ).samples
    with soundfile.SoundFile(folder / "long.wav", "w", rate, len(mics), "PCM_24") as file:
        for seed in range(seconds // 12):
            file.write(ss.simulate.with_noise(clean, 20, seed).T / 50)
    np.savetxt(folder / "mics.txt", mics)
    return (
        "decompose",
        folder / "long.wav",
        "--mics",
        folder / "mics.txt",
        "--region",
        region,
        "-o",
        folder / "out",
    )


def long(data):
    wide = ss.simulate.spiral_array(64), SPIRAL[1]
    for array, rate, seconds in (LINE, RATE, 60), (LINE, RATE, 600), (wide, 48000, 60):
        with tempfile.TemporaryDirectory() as folder:
            taken, memory = run_command(
                *write_long(Path(folder), read_speech(data), *array, rate, seconds)
            )
            found = len(ss.load_scene(Path(folder, "out")).sources)
        report(
            f"{seconds} s, {len(array[0])} channels, {rate} Hz: {found} of 3 found",
            f"{seconds / taken:.1f} times real time, {memory:.0f} MB",
        )


def tracking(data):
    voices = read_speech(data)
    for speed, room, count in (0.2, False, 10), (1, False, 5), (0.2, True, 2):
        rows = []
        for seed in range(50, 50 + count):
            recording, paths = walking_scene(voices, speed, seed, room)
            seconds, windows = timed(lambda r=recording: list(ss.track(r, *LINE)), 1, not rows)
            errors = track_errors(windows, paths)
            rows.append(
                [
                    len(errors),
                    100 * max(map(np.median, sorted(errors, key=len)[-2:])),
                    recording.duration / seconds,
                ]
            )
        counts, worse, pace = np.transpose(rows)
        report(
            f"{speed} m/s{', T60 0.3 s' * room}: two tracks; the worse one's error",
            f"{np.sum(counts == 2)} of {count}; {np.median(worse):.1f} cm; "
            f"{np.median(pace):.1f} times real time",
        )


def seats(data):
    """`track` on the meetings that `decompose` is measured on."""
    for name in (
        "3 to 5 on a ring of 4",
        "2 or 3 at once on a ring of 4",
        "4 on a ring of 6, T60 0.8 to 1 s",
        "3 on a ring of 3, 48 kHz",
    ):
        rows = []
        for seed in range(FIRST_SEED, FIRST_SEED + 3):
            scene = meeting(data, KINDS[name], seed)
            seconds, windows = timed(lambda s=scene: list(ss.track(s.recording, s.mics)), 1, False)
            tracks = whole_tracks(windows)
            audio = soxr.resample(np.transpose([t.audio for t in tracks]), KINDS[name].rate, RATE)
            gain, error = paired(scene, audio.T)[2], 100 * diarization_error(scene.dry, tracks)
            pace = scene.recording.duration / seconds
            rows.append([len(tracks) == len(scene.dry), gain, error, pace])
        _, gain, error, pace = np.median(rows, axis=0)
        report(
            f"{name}: count; gain; DER; speed",
            f"{sum(row[0] for row in rows)} of {len(rows)}; {gain:.1f} dB; {error:.1f} %; "
            f"{pace:.0f} times real time",
        )


def batch(data):
    with tempfile.TemporaryDirectory() as name:
        folder, voices = Path(name), read_speech(data)
        for seed in range(24):
            soundfile.write(
                folder / f"{seed}.wav",
                free_scene(voices, LINE, 2, seed, 6)[0].samples.T,
                RATE,
                "FLOAT",
            )
        np.savetxt(folder / "mics.txt", LINE[0])
        words = "batch", folder, "--mics", folder / "mics.txt", "--region", LINE[1]
        one, two = (run_command(*words, "--jobs", n, "-o", folder / f"out{n}")[0] for n in (1, 2))
    report(
        "24 recordings: two cores against one",
        f"{two:.1f} s against {one:.1f} s: {one / two:.2f} times",
        "1.7",
    )


def reading(data):
    recording = free_scene(read_speech(data), LINE, 2, 0, 12)[0]
    with tempfile.TemporaryDirectory() as folder:
        wav, hdf, samples = (
            Path(folder, "a.wav"),
            Path(folder, "a.h5"),
            np.tile(recording.samples.T, (10, 1)).astype("f4"),
        )
        soundfile.write(wav, samples / 50, RATE, "PCM_24")
        with h5py.File(hdf, "w") as file:
            file.create_dataset("time_data", data=samples).attrs["sample_freq"] = RATE
        for path, plain in (
            (wav, lambda: soundfile.read(wav, dtype="float32")),
            (hdf, lambda: h5py.File(hdf)["time_data"][()]),
        ):
            ours = timed(lambda path=path: ss.read_recording(path).samples, 9)[0]
            report(
                f"reading {path.suffix} over the library's time",
                f"{ours / timed(plain, 9)[0]:.2f}",
                "1.2",
            )
    share = (
        timed(lambda: check_channels(recording))[0]
        / timed(lambda: ss.decompose(recording, *LINE))[0]
    )
    report("the channel checks' share of decompose", f"{100 * share:.0f} %", "10 %")


if __name__ == "__main__":
    run_parts([long, tracking, seats, batch, reading], __doc__)
