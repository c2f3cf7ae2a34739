"""Acoular in a process of its own, since importing it sets the number of threads."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path


def beamform(method, mics, grid, *, repeats=1, speed=343.0, **data):
    """Seconds, frequencies and Pa² at 1 m `(bins, points)`, with the cache off and kernels warm.

    `data` is `samples`, `rate`, `frame` and `band`, or `csm` and `frequencies`.
    """
    job = {"method": method, "mics": mics, "grid": grid, "repeats": repeats, "speed": speed}
    result = _run(_beamform, **job, **data)
    return float(result["seconds"]), result["frequencies"], result["power"]


def follow(samples, rate, mics, grid, times, path, rvec=(0, 0, 0)):
    """Seconds, and CLEAN-T's Pa² at 1 m `(points,)` on a grid that moves along `path`."""
    job = {"samples": samples, "rate": rate, "mics": mics, "grid": grid}
    result = _run(_follow, **job, times=times, path=path, rvec=rvec)
    return float(result["seconds"]), result["power"]


def radiate(signals, rate, mics, times, paths, seconds, convective):
    """Samples `(mics, n)` of a `MovingPointSource` for each of `signals` and `paths`."""
    job = {"signals": signals, "rate": rate, "mics": mics, "times": times, "paths": paths}
    return _run(_radiate, **job, seconds=seconds, convective=convective)["samples"]


def _run(work, **job):
    import numpy as np

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "job.npz")
        np.savez(file, **job)
        command = [sys.executable, "-W", "ignore", __file__, work.__name__, file]
        subprocess.run(command, check=True, cwd=folder)
        with np.load(file) as result:
            return dict(result)


def _trajectory(ac, times, path):
    return ac.Trajectory(points=dict(zip(times.tolist(), map(tuple, path), strict=True)))


def _follow(ac, np, job):
    def once(points, length):
        source = ac.TimeSamples(data=job["samples"].T[:length], sample_freq=float(job["rate"]))
        grid, mics = ac.ImportGrid(pos=points.T), ac.MicGeom(pos_total=job["mics"].T)
        cleaned = ac.BeamformerCleantSqTraj(
            source=source,
            steer=ac.SteeringVector(grid=grid, mics=mics, ref=1.0),
            trajectory=_trajectory(ac, job["times"], job["path"]),
            rvec=job["rvec"],
            n_iter=10,
            precision=32,
        )
        total, count = 0.0, 0
        for block in cleaned.result(256):
            total, count = total + block.sum(axis=0), count + len(block)
        return total / count

    once(job["grid"][:4], 4096)
    start = time.perf_counter()
    power = once(job["grid"], None)
    return {"seconds": time.perf_counter() - start, "power": power}


def _radiate(ac, np, job):
    rate, samples = float(job["rate"]), 0.0
    for signal, path in zip(job["signals"], job["paths"], strict=True):
        stored = ac.TimeSamples(data=signal[:, None], sample_freq=rate)
        source = ac.MovingPointSource(
            signal=ac.GenericSignalGenerator(source=stored, num_samples=len(signal)),
            mics=ac.MicGeom(pos_total=job["mics"].T),
            trajectory=_trajectory(ac, job["times"], path),
            conv_amp=bool(job["convective"]),
        )
        samples = samples + next(source.result(round(float(job["seconds"]) * rate))).T
    return {"samples": samples}


def _beamform(ac, np, job):
    def once(points, most):
        if "csm" in job:
            spectra = ac.PowerSpectraImport(csm=job["csm"], frequencies=job["frequencies"])
            bins = np.arange(len(job["csm"]))
        else:
            source = ac.TimeSamples(data=job["samples"].T, sample_freq=float(job["rate"]))
            spectra = ac.PowerSpectra(
                source=source, block_size=int(job["frame"]), window="Hanning", overlap="75%"
            )
            bins = np.flatnonzero(
                (spectra.fftfreq() >= job["band"][0]) & (spectra.fftfreq() <= job["band"][1])
            )
        steer = ac.SteeringVector(
            grid=ac.ImportGrid(pos=points.T),
            mics=ac.MicGeom(pos_total=job["mics"].T),
            env=ac.Environment(c=float(job["speed"])),
            ref=1.0,
        )
        result = getattr(ac, f"Beamformer{job['method']}")(freq_data=spectra, steer=steer).result
        return spectra.fftfreq()[bins[:most]], np.array([result[int(k)] for k in bins[:most]])

    once(job["grid"][:50], 1)
    seconds = []
    for _ in range(job["repeats"]):
        start = time.perf_counter()
        frequencies, power = once(job["grid"], None)
        seconds.append(time.perf_counter() - start)
    return {"seconds": np.median(seconds), "frequencies": frequencies, "power": power}


def _work(name, file):
    import acoular as ac
    import numpy as np

    ac.config.global_caching = "none"
    work = {work.__name__: work for work in (_beamform, _follow, _radiate)}[name]
    np.savez(file, **work(ac, np, dict(np.load(file))))


if __name__ == "__main__":
    _work(*sys.argv[1:])
