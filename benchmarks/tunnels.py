"""Wind tunnels: a shear layer, and a background of the rig alone."""

import warnings
from dataclasses import dataclass

import numpy as np
from harness import report, run_parts, timed

import sonosift as ss
from sonosift.dsp.quality import sdr

REGION = ss.Region(x=(-0.5, 0.5), y=(-0.5, 0.5), z=1)


def band_noise(rng, count, samples, rate, level_db, band=(300, 7500)):
    hertz = np.fft.rfftfreq(samples, 1 / rate)
    spectra = np.fft.rfft(rng.standard_normal((count, samples)))
    signals = np.fft.irfft(spectra * ((hertz >= band[0]) & (hertz <= band[1])), samples)
    return signals / signals.std(axis=1, keepdims=True) * 2e-5 * 10 ** (level_db / 20)


@dataclass
class Tunnel:
    """A rig of `parts` sources at 80 dB each, and a model at `level_db`, which may be `None`."""

    level_db: float | None = 65
    parts: int = 3
    seconds: float = 2.0  # of the background; the run has 2 s
    drift_db: float = 0.0
    scatter_db: float = 0.0  # by which each part drifts on its own, at most
    noise_db: float = 60.0
    is_on_rig: bool = False
    is_tone: bool = False
    rig: str = "points"  # or a "line", or points in a "room"
    mics: int = 48
    rate: int = 16000

    def draw(self, seed):
        """The array, the run, the background, the model's place and its image."""
        rng, rate = np.random.default_rng(seed), self.rate
        mics = ss.simulate.spiral_array(self.mics)
        while True:
            places = np.c_[rng.uniform(-0.4, 0.4, (self.parts + 1, 2)), np.ones(self.parts + 1)]
            if np.all(
                np.linalg.norm(places[:, None] - places, axis=2) + np.eye(len(places)) > 0.15
            ):
                break
        model, places, part_db = places[int(self.is_on_rig)], places[1:], 80
        if self.rig == "line":
            places, part_db = np.linspace((-0.5, -0.4, 1), (-0.5, 0.4, 1), 24), 70
        responses = None
        if self.rig == "room":
            responses = ss.simulate.room_responses(
                (5, 4, 3.2), 0.3, places, mics, rate, (-2, -2, -1)
            )

        def rig(seconds, gains_db):
            samples = round(seconds * rate)
            signals = band_noise(rng, len(places), samples + rate // 2, rate, part_db)
            signals *= 10 ** (np.reshape(gains_db, (-1, 1)) / 20)
            if responses is None:
                images = ss.simulate.source_images(signals, places, mics, rate)
            else:
                images = ss.simulate.play_through(signals, responses)
            noise = rng.standard_normal((len(mics), samples)) * 2e-5 * 10 ** (self.noise_db / 20)
            return np.sum(images, axis=0)[:, rate // 2 :][:, :samples] + noise

        signal = band_noise(rng, 1, 2 * rate, rate, self.level_db or -100)
        if self.is_tone:
            phases = 2 * np.pi * rng.uniform(2000, 4000) * np.arange(2 * rate) / rate
            signal = np.sqrt(2) * signal.std() * np.sin(phases)[None]
        image = ss.simulate.source_images(signal, [model], mics, rate)[0]
        run = image + rig(2, self.drift_db + self.scatter_db * rng.uniform(-1, 1, len(places)))
        run, alone = (ss.Recording(a.astype("f4"), rate) for a in (run, rig(self.seconds, 0)))
        return mics, run, alone, model, image


TUNNELS = {
    "15 dB under each of three": Tunnel(),
    "25 dB under": Tunnel(55),
    "no model": Tunnel(None),
    "a background of 0.2 s": Tunnel(seconds=0.2),
    "0.2 s, no model": Tunnel(None, seconds=0.2),
    "the rig 2 dB louder": Tunnel(drift_db=2),
    "the rig 2 dB fainter": Tunnel(drift_db=-2),
    "each part within ±0.7 dB": Tunnel(scatter_db=0.7),
    "a rig of one, 2 dB louder": Tunnel(parts=1, drift_db=2),
    "a rig under the noise, 0.5 s": Tunnel(80, noise_db=92, seconds=0.5),
    "on a part, as loud": Tunnel(80, is_on_rig=True),
    "the same, 1.5 dB louder, 0.5 s": Tunnel(80, is_on_rig=True, drift_db=1.5, seconds=0.5),
    "on a rig of one, 3 dB over": Tunnel(83, parts=1, is_on_rig=True),
    "a tone on a part, 10 dB under": Tunnel(70, is_on_rig=True, is_tone=True),
    "a line for a rig, 1 dB louder": Tunnel(70, rig="line", drift_db=1),
    "a rig in a room, 1 dB louder": Tunnel(70, rig="room", parts=2, drift_db=1, mics=32),
    "16 microphones at 48 kHz": Tunnel(mics=16, rate=48000, seconds=1),
}


def background(_, names=TUNNELS, seeds=range(9000, 9002)):
    """Right is the model alone, within 1 cm and 1 dB, with no warning."""
    for name in names:
        tunnel, right, rows = TUNNELS[name], 0, []
        for seed in seeds:
            mics, run, alone, place, image = tunnel.draw(seed)
            with warnings.catch_warnings(action="ignore"):
                scene = ss.decompose(run, mics, REGION, background=alone)
            if tunnel.level_db is None or not scene.sources:
                right += tunnel.level_db is None and not (scene.sources or scene.warnings)
                continue
            source = scene.sources[0]
            levels = source.level_db, scene.map().sector().total_db
            error = np.linalg.norm(source.position - place)
            off = max(np.subtract(levels, tunnel.level_db), key=abs)
            rows.append([1e3 * error, abs(off), sdr(scene.signals()[0], image[0])])
            right += (
                len(scene.sources) == 1 and error < 0.01 and abs(off) < 1 and not scene.warnings
            )
        figures = f"{right} of {len(seeds)}"
        if rows:
            (error, off, _), quality = np.max(rows, axis=0), np.min(rows, axis=0)[2]
            figures += f"; {error:.1f} mm, {off:.1f} dB, audio {quality:.0f} dB"
        report(name, figures)


def cost(_):
    mics, run, alone, *_ = Tunnel().draw(9000)
    seconds = [
        timed(lambda b=b: ss.decompose(run, mics, REGION, background=b))[0] for b in (alone, None)
    ]
    report(
        "2 s of 48 channels, with a background and without", "{:.2f} s, {:.2f} s".format(*seconds)
    )
    jet = ss.ShearLayer(mach=(0.2, 0, 0), plane=(0, 0, 1, 0.6))
    points = np.random.default_rng(0).uniform(REGION.low, REGION.high, (20000, 3))
    taken = timed(lambda: jet.paths(points, mics))[0]
    report("refracted rays a second", f"{len(points) * len(mics) / taken / 1e6:.1f} million")


def kevlar(data):
    spectra = ss.read_measurement(data / "tunnel84/csm.npz")
    mics, region = ss.read_positions(data / "tunnel84/mics.csv"), "x=-1:1,y=-1:1,z=2.3"
    flow = {"mach": (50 / 338.2, 0, 0), "shear_layer": (0, 0, 1, 0.8)}
    for name, band in ("both bins", None), ("1 kHz", (900, 1100)), ("500 Hz", (400, 600)):
        edges = (
            ss.decompose(spectra, mics, region, speed_of_sound=338.2, band=band, **more).sources[0]
            for more in (flow, {})
        )
        found = ", ".join(f"{edge.shape} at {edge.place[0]:.3f}" for edge in edges)
        report(f"the trailing edge's x with the flow, and without: {name}", found, "0 ± 0.05")


def acoular(_):
    """Its ray tracer, in a slot jet so wide and so slow to spread that its edge is a flat layer."""
    import acoular as ac

    mics = np.array([[0.0, 0, 0], [0.4, 0.2, 0], [-0.4, -0.3, 0]])
    points = np.random.default_rng(0).uniform((-0.3, -0.3, 0.9), (0.3, 0.3, 1.1), (40, 3))
    jet = ss.ShearLayer(mach=(0.2, 0, 0), plane=(0, 0, 1, 0.6))

    class Transposed(ac.SlotJet):
        """With this Jacobian its rays keep their slowness along the layer, as Snell's law says."""

        def v(self, xx):
            velocity, jacobian = super().v(xx)
            return velocity, -jacobian.T

    def traced(mach, kind=ac.SlotJet):
        slot = kind(v0=mach * 343, origin=(-10, 0, 1.6), plane=(0, 1, 0), B=2.0, l=150.0)
        return ac.GeneralFlowEnvironment(c=343.0, ff=slot, N=800).apparent_r(points.T, mics.T)

    ours, still = (343 * medium.paths(points, mics)[1][:, 0] for medium in (jet, ss.Propagation()))
    gaps = {
        "the flow's effect": ours - still,
        "against GeneralFlowEnvironment": ours - traced(0.2),
        "with its Jacobian transposed": ours - traced(0.2, Transposed),
        "its interpolation, in still air": still - traced(0.0),
    }
    for name, gap in gaps.items():
        report(f"path lengths, rms: {name}", f"{1e3 * np.sqrt(np.nanmean(gap**2)):.2f} mm")
    above = np.add(points[:3], (0.5, 0, 0.5))
    uniform = ac.UniformFlowEnvironment(ma=0.2, fdv=(1, 0, 0)).apparent_r(points.T, above.T)
    gap = np.abs(343 * jet.paths(points, above)[1][:, 0] - uniform).max()
    report("inside the jet, against UniformFlowEnvironment", f"{gap:.1e} m")


if __name__ == "__main__":
    run_parts([background, cost, kevlar, acoular], __doc__)
