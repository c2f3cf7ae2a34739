"""Rooms and measurements, beside Acoular and pyroomacoustics."""

import tempfile
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pyroomacoustics as pra
import scipy.io
from acoular_peer import beamform
from harness import ratio, read_speech, report, run_command, run_parts, timed
from scenes import (
    LINE,
    OFFICE_MICS,
    OFFICE_REGION,
    RATE,
    SPIRAL,
    band_error,
    match,
    office_responses,
    office_scene,
    room_scene,
)
from scipy.optimize import linear_sum_assignment

import sonosift as ss
from sonosift.acoustics.levels import Levels, decibels
from sonosift.acoustics.propagation import diffuse_coherence
from sonosift.dsp.quality import si_sdr
from sonosift.dsp.stft import Stft


def rooms(data):
    voices = read_speech(data)
    for t60 in (0.3, 0.6):
        hits = total = 0
        for seed in range(200, 215):
            recording, places, *_ = room_scene(voices, t60, 1 + seed % 3, seed)
            scene = ss.decompose(recording, *LINE)
            hits, total = (
                hits + np.sum(match(scene, places)[2] < 0.05),
                total + len(places) + len(scene.sources),
            )
        report(f"15 rooms at T60 {t60} s: F-measure", f"{2 * hits / total:.2f}", "0.9")


def office(data):
    voices, responses, rows = read_speech(data), office_responses(data), []
    for seed, chosen in enumerate(
        [*combinations(range(5), 1), *combinations(range(5), 2), *combinations(range(5), 3)]
    ):
        recording, places, _, images = office_scene(voices, responses, chosen, 50 + seed)

        def work(recording=recording):
            scene = ss.decompose(recording, OFFICE_MICS, OFFICE_REGION)
            return scene, scene.signals()

        seconds, (scene, audio) = timed(work, 1, seed == 0)
        found, true, gaps = match(scene, places)
        before = si_sdr(recording.samples[0], images[:, 0])
        row = [
            len(chosen),
            len(scene.sources),
            gaps.max(),
            np.mean(si_sdr(audio[found], images[true, 0]) - before[true]),
            seconds,
        ]
        theirs = [np.nan] * 2
        if len(chosen) > 1 and seed % 4 == 1:  # on every fourth microphone: all 32 take minutes
            stft = Stft(2048, 512)
            spectra = stft.analyse(recording.samples[::4]).transpose(2, 0, 1)
            theirs[1], parts = timed(lambda s=spectra, n=row[0]: pra.bss.fastmnmf2(s, n), 1, False)
            scores = si_sdr(
                stft.inverse(parts.transpose(1, 2, 0), recording.length)[:, None], images[:, 0]
            )
            theirs[0] = np.mean(scores[linear_sum_assignment(-scores)]) - before.mean()
        rows.append(row + theirs)
    rows = np.array(rows)
    report(
        "office: count right; worst distance",
        f"{np.sum(rows[:, 0] == rows[:, 1])} of 25; {100 * rows[:, 2].max():.0f} cm",
        "16 cm",
    )
    report("  SI-SDR gain, 20 mixtures", f"{rows[5:, 3].mean():.1f} dB", "8.3 dB")
    _, _, _, gain, seconds, their_gain, their_seconds = rows[np.isfinite(rows[:, 5])].mean(axis=0)
    report(
        "  against FastMNMF2, 5 of them",
        f"{gain - their_gain:+.1f} dB; {ratio(seconds, their_seconds)}",
        "+3 dB; 5 times",
    )


def planar(data):
    box = "x=-2:2,y=-2:2,z=3:6"
    for name, region in (
        ("data5", box),
        ("data_corr", box),
        ("data_rfx", box),
        ("data1", "x=-1:1,y=5.18"),
    ):
        scene = ss.decompose(
            ss.read_measurement(data / f"planar128/{name}.mat"), region=region, speed_of_sound=344
        )
        levels = [round(s.level_db - scene.sources[0].level_db) for s in scene.sources]
        report(
            f"{name}: x, y, z and levels",
            f"{[s.place.round(2).tolist() for s in scene.sources]} {levels} {scene.warnings}",
        )
        if name == "data5":
            truth = scipy.io.loadmat(data / "planar128/Xgt.mat")["Xgt"]
            found, true, _ = match(scene, truth)
            offsets = np.array([scene.sources[k].place for k in found]) - truth[true]
            report(
                "  worst across; in depth",
                f"{100 * np.hypot(*offsets.T[:2]).max():.1f}; "
                f"{100 * abs(offsets[:, 2]).max():.0f} cm",
                "5; 20 cm",
            )


def airfoil(data):
    folder, region = data / "airfoil56", ss.Region(x=(-0.6, 0, 0.01), y=(-0.3, 0.3, 0.01), z=-0.68)
    used = np.delete(np.arange(56), [1, 7])
    recording = (
        ss.read_recording(folder / "example_data.h5")
        .scaled(ss.read_calibration(folder / "example_calib.xml"))
        .select(used)
    )
    mics, edge = (
        ss.read_positions(folder / "array_56.xml")[used],
        ss.Region(x=(-0.3, -0.2), y=(-0.15, 0.15)),
    )
    band, grid = (1410, 11220), region.grid(np.inf)

    def mapped():
        scene = ss.decompose(recording, mics, region, band=band, speed_of_sound=346.04)
        return scene.sources[0], scene.map()

    seconds, (loudest, sound) = timed(mapped)
    given = {
        "samples": recording.samples,
        "rate": recording.rate,
        "frame": round(recording.rate / sound.levels.width),
        "band": band,
    }
    theirs, hertz, power = beamform("Cleansc", mics, grid, speed=346.04, **given)
    inside = edge.contains(grid * [1, 1, 0])
    gaps = sound.sector(edge).band_db(1) - Levels(
        power[:, inside].sum(1), hertz, hertz[1] - hertz[0]
    ).band_db(1)
    report("airfoil: the loudest source", f"{loudest.shape}, x = {loudest.place[0]:.3f}", "-0.25")
    report("  the edge's level over CLEAN-SC's", f"{gaps.round(1)} dB", "1.5 dB")
    report("  time, with the map", ratio(seconds, theirs), "10 times")


def bands(_):
    rate, mics, region = 25600, SPIRAL[0], ss.Region(x=(-0.5, 0.5, 0.05), y=(-0.5, 0.5, 0.05), z=1)
    places, sizes = (
        np.array([[-0.31, 0.22, 1], [0.28, 0.31, 1], [0.07, -0.33, 1]]),
        np.array([1, 0.316, 0.1]),
    )
    signals = np.random.default_rng(0).standard_normal((3, 10 * rate)) * sizes[:, None]
    recording, band = ss.simulate.free_field(signals, places, mics, rate, 40), (420, 9000)

    def worst(levels):
        found = levels.bands()
        truth = decibels(np.outer(sizes**2, np.ptp(found.edges, axis=1)) / (rate / 2))
        errors = abs(levels.band_db() - truth)[:, (found.centres >= 500) & (found.centres <= 8000)]
        return f"worst {errors.max():.2f}, median {np.median(errors):.2f} dB"

    report(
        "third-octaves of sources 20 dB apart",
        worst(ss.decompose(recording, mics, region, band=band).levels()),
        "0.5 dB",
    )
    near = np.linalg.norm(region.grid(np.inf)[:, None] - places, axis=2) < 0.12
    for method in ("Cleansc", "Damas", "CMF"):
        given = {"samples": recording.samples, "rate": rate, "frame": 256, "band": (300, 9100)}
        _, hertz, power = beamform(method, mics, region.grid(np.inf), **given)
        report(f"  {method}", worst(Levels((power @ near).T, hertz, rate / 256)))


def compact(data):
    mics = 0.02285 * np.array([[1, 1, 0], [-1, 1, 0], [-1, -1, 0], [1, -1, 0]])
    for path in sorted((data / "compact4").glob("*.wav")):
        truth = np.array([int(part[1:4]) for part in path.stem.split("_")[:-1]])
        recording = ss.read_recording(path)
        found = {"sonosift": [source.azimuth for source in ss.decompose(recording, mics).sources]}
        for name in ("NormMUSIC", "SRP"):
            peer = pra.doa.algorithms[name](
                mics.T, RATE, 512, num_src=len(truth), dim=3, n_grid=4000
            )
            peer.locate_sources(
                Stft(512, 256).forward(recording.samples).swapaxes(0, 1), freq_range=(300, 3700)
            )
            found[name] = np.degrees(peer.azimuth_recon)
        gaps = {
            name: abs((np.subtract.outer(truth, a) + 180) % 360 - 180).min(axis=1).max()
            for name, a in found.items()
        }
        report(
            f"{path.stem}: {len(found['sonosift'])} found",
            ", ".join(f"{n} {gap:.0f}°" for n, gap in gaps.items()),
            "6° alone",
        )


def large(_):
    mics, hertz = ss.simulate.spiral_array(128, 2), np.linspace(500, 8000, 256)
    region = ss.Region(x=(-1, 0.96, 0.04), y=(-1, 0.96, 0.04), z=(1, 2.95, 0.05))
    rng = np.random.default_rng(0)
    atoms = ss.Propagation().transfer(rng.uniform(region.low, region.high, (4, 3)), mics, hertz)
    spectra = atoms @ (rng.standard_normal((256, 4, 200, 2)) @ [1, 1j]) + 0.1 * rng.standard_normal(
        (256, 128, 200, 2)
    ) @ [1, 1j]
    csm = spectra @ spectra.conj().swapaxes(1, 2) / 200
    seconds, scene = timed(lambda: ss.decompose(ss.CrossSpectra(csm, hertz), mics, region), 1)
    theirs, *_ = beamform(
        "Cleansc", mics, region.grid(np.inf), csm=csm[32::64], frequencies=hertz[32::64]
    )
    with tempfile.TemporaryDirectory() as folder:
        np.savez(file := Path(folder, "a.npz"), csm=csm, frequencies=hertz, mics=mics)
        command = run_command("decompose", file, "--region", region, "-o", folder)
    report(
        f"128 microphones, 100,000 points: {len(scene.sources)} of 4 found",
        ratio(seconds, 64 * theirs),
        "10 times",
    )
    report(
        "  the command (CLEAN-SC is 64 times its time on 4 bins)",
        "{:.1f} s, {:.0f} MB".format(*command),
        "2 GB",
    )


def interpolation(data):
    mics, kept, rest = np.outer(np.arange(97), [0.03, 0, 0]), slice(0, 97, 4), np.arange(97) % 4 > 0
    for path in sorted((data / "room-line100").glob("*.mat")):
        recording = ss.read_recording(path)
        samples, hertz = (
            recording.samples[:97],
            np.fft.rfftfreq(recording.length, 1 / recording.rate),
        )
        own, cross = (
            diffuse_coherence(at, mics[kept], hertz, 343) for at in (mics[kept], mics[rest])
        )
        weights = np.linalg.solve(own + 1e-3 * np.eye(25), np.fft.rfft(samples[kept]).T[..., None])
        kernel = np.fft.irfft((cross @ weights)[..., 0].T, recording.length)
        ours = ss.decompose(ss.Recording(samples[kept], recording.rate), mics[kept]).predict(
            mics[rest]
        )
        for band in pairwise((50, 500, 1000, 1500, 3000, 5600)):
            errors = (
                band_error(audio, samples[rest], recording.rate, *band, False)
                for audio in (ours, kernel)
            )
            report(
                f"{path.stem}, {band} Hz: ours; the sinc kernel",
                "{:.1f}; {:.1f} dB".format(*errors),
            )


if __name__ == "__main__":
    run_parts([rooms, office, planar, airfoil, bands, compact, large, interpolation], __doc__)
