"""The sound field paper's two talkers: figure 5, and their reproduction."""

from dataclasses import replace

import numpy as np

from sonosift.acoustics.region import Region
from sonosift.dsp.recording import Recording
from sonosift.experiments.registry import Options, Plot
from sonosift.field.decomposition import decompose
from sonosift.field.grid_solver import GridSolver
from sonosift.report.figures import LEVEL_COLOURS, new_figure
from sonosift.simulate.arrays import PAPER_REGION, PAPER_TALKERS, line_array
from sonosift.simulate.points import free_field, source_images
from sonosift.simulate.speech import VOICE_RATE, voices

RANGE_DB = 50.0
ZONE = Region(x=(-0.5, 0.5), y=(0.5, 1.5))
BAND = 200.0  # hertz, over which an error is summed


def two_talkers(options: Options) -> list[Plot]:
    recording, _ = _scene(2, 20)
    (xs, ys, _), levels = PAPER_REGION.ticks(np.inf), {}
    figure, panels = new_figure(1, 2, (11, 4.4), grid=False)
    for axes, method in zip(panels, ("m-sbl", "g-sbl"), strict=True):
        solver = replace(GridSolver.named("paper"), method=method)
        band = (0, 2000) if options.quick else None
        power = decompose(
            recording, line_array(), PAPER_REGION, solver=solver, band=band
        ).grid_power
        assert power is not None
        levels[method] = 10 * np.log10((power / power.max()).clip(10 ** (-RANGE_DB / 10)))
        image = axes.pcolormesh(xs, ys, levels[method].reshape(len(xs), -1).T, cmap=LEVEL_COLOURS)
        axes.plot(*np.transpose(PAPER_TALKERS)[:2], "x", color="#009e73", ms=7)
        axes.set(xlabel="x (m)", ylabel="y (m)", title=method.upper(), aspect="equal")
    figure.colorbar(image, ax=panels, label="dB against the peak")
    rows = np.column_stack([PAPER_REGION.grid(np.inf)[:, :2], *levels.values()]).round(2).tolist()
    return [Plot("figure-5", figure, ("x", "y", "m_sbl_db", "g_sbl_db"), rows)]


def reproduction(options: Options) -> list[Plot]:
    recording, signals = _scene(1 if options.quick else 4, 30)
    scene, speakers = decompose(recording, line_array(), PAPER_REGION), line_array(64, 0.06)
    points = np.random.default_rng(0).uniform(ZONE.low, ZONE.high, (12 if options.quick else 60, 3))
    truth = source_images(signals, PAPER_TALKERS, points, VOICE_RATE).sum(axis=0)
    bands = (np.fft.rfftfreq(recording.length, 1 / VOICE_RATE)[:-1] // BAND).astype(int)

    def band_power(audio: np.ndarray) -> np.ndarray:
        spectra = np.fft.rfft(audio * np.hanning(recording.length))[:, :-1]
        return np.bincount(bands, np.sum(np.abs(spectra) ** 2, axis=0))

    errors = {}
    for method in ("wfr", "wfs", "pressure-matching"):
        feeds = zip(scene.reproduce(speakers, ZONE, method), speakers, strict=True)
        played = sum(source_images(feed, place, points, VOICE_RATE)[0] for feed, place in feeds)
        errors[method] = 10 * np.log10(band_power(played - truth) / band_power(truth))
    hertz = BAND * (np.arange(bands.max() + 1) + 0.5)
    figure, axes = new_figure(size=(7.5, 4.2))
    labels = ("WFR filter", "decomposition, then WFS", "decomposition, then pressure matching")
    axes.plot(hertz, np.transpose([*errors.values()]), label=labels)
    for pitch, name in (0.12, "microphones"), (0.06, "loudspeakers"):
        axes.axvline(limit := scene.propagation.speed_of_sound / (2 * pitch), color="grey", ls=":")
        axes.annotate(
            f" {name} alias",
            (limit, 0.97),
            xycoords=("data", "axes fraction"),
            rotation=90,
            va="top",
        )
    axes.set(xlabel="frequency (Hz)", ylabel="error in the zone (dB)")
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9)
    rows = np.column_stack([hertz, *errors.values()]).round(2).tolist()
    return [Plot("reproduction", figure, ("hz", *(f"{name}_db" for name in errors)), rows)]


def _scene(seconds: int, snr_db: float) -> tuple[Recording, np.ndarray]:
    signals = voices()[:, VOICE_RATE : (1 + seconds) * VOICE_RATE]
    return free_field(signals, PAPER_TALKERS, line_array(), VOICE_RATE, snr_db), signals
