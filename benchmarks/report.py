"""The viewer's size, how fast it opens and redraws, and what writing it costs.

It needs Chromium and Selenium, and no data. Name any of large, hour and hour_of_tracks.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import report

import sonosift as ss
from sonosift.acoustics.geometry import unit_vectors
from sonosift.field.separating.separator import separated_blocks
from sonosift.field.tracking.recordings import recording_tracker, tracked
from sonosift.report.figures import save_figure
from sonosift.report.scene_page import scene_page
from sonosift.report.soundtrack import Soundtrack
from sonosift.report.track_folder import claim_track_folder, write_tracks

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browsing import Reader

ROUND, HOUR = 18, 3600  # seconds: an hour's meeting is one round of talk, over and over
# Each is timed until the browser has drawn the next frame.
CONTROLS = {
    "band": "set('band-high', 3000 + 100 * turn)",
    "span": "set('span-low', 1 + turn / 10)",
    "A-weighting": "$('weighted').click()",
    "dynamic range": "set('range', 20 + turn)",
    "sector": "set('sector-text', `A:${axis}=0:${90 + turn}`); $('sector-form').requestSubmit()",
    "source": "document.querySelectorAll('#ranked button')[turn % 3].click()",
    "view": "$('views').children[turn % $('views').children.length].click()",
    "moment": "set('moment', turn + 1)",
    "delay-and-sum": "$('beams')?.click(); set('band-low', 500 + turn)",
}
TIMED = """
const [turn, done] = arguments, $ = (id) => document.getElementById(id), start = performance.now();
const axis = $('sector-text').placeholder.match(/:(\\w+)=/)[1];
const set = (id, value) => {
  $(id).value = value;
  for (const kind of ['input', 'change']) $(id).dispatchEvent(new Event(kind));
};
%s;
requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
"""
OPENED = """
const done = arguments[0];
requestAnimationFrame(() => setTimeout(() => done(performance.now())));
"""


def large(folder):
    """128 channels, 20 sources, 10 s at 48 kHz."""
    rng, rate, mics = np.random.default_rng(0), 48000, ss.simulate.spiral_array(128, 1.5)
    places = ss.Region(x=(-1, 1, 0.5), y=(-0.75, 0.75, 0.5), z=2).grid(1)
    places += rng.uniform(-0.1, 0.1, places.shape)
    signals = rng.standard_normal((20, 10 * rate)) * np.geomspace(0.2, 0.03, 20)[:, None]
    recording = ss.simulate.free_field(signals, places, mics, rate, 30)
    start = time.process_time()
    scene = ss.decompose(recording, mics, "x=-1.4:1.4,y=-1.1:1.1,z=1.5:2.5")
    blocks, _ = list(separated_blocks(scene)), scene.map()
    report(f"{len(scene.sources)} sources: analysis and audio", cpu_since(start))
    write(scene, blocks, folder)
    browse(folder, "10 MB")


def hour(folder):
    """Six talkers for an hour, at 16 kHz."""
    recording, mics = one_round()
    scene, repeats = ss.decompose(recording, mics), HOUR // ROUND
    shifts = ROUND * np.arange(repeats)[:, None, None]
    sources = [replace(s, activity=(s.activity + shifts).reshape(-1, 2)) for s in scene.sources]
    long = ss.Recording(np.broadcast_to(np.float32(0), (len(mics), 16000 * HOUR)), 16000)
    blocks = list(separated_blocks(scene)) * repeats
    measurement = replace(scene.measurement, recording=long, known_csm=scene.csm)
    write(replace(scene, sources=tuple(sources), measurement=measurement), blocks, folder)
    browse(folder, "25 MB")


def hour_of_tracks(folder):
    """The same, tracked. It writes 1.4 GB of audio."""
    recording, mics = one_round()
    tracker = recording_tracker(recording, mics)
    windows = list(tracked(tracker, recording))
    count = len(windows[-1].audio)
    repeated = (
        replace(
            window,
            time=window.time + shift,
            audio=np.pad(window.audio, ((0, count - len(window.audio)), (0, 0))),
            activity={number: turns + shift for number, turns in window.activity.items()},
        )
        for shift in range(0, HOUR, ROUND)
        for window in windows
    )
    write_tracks(tracker, repeated, claim_track_folder(folder), "An hour", {})
    browse(folder, "25 MB")


def one_round():
    mics, rate, turn = 0.05 * unit_vectors(np.arange(0, 360, 45), 0), 16000, ROUND // 6
    signals = np.zeros((6, 6, turn * rate))
    for seat in range(6):
        signals[seat, seat] = ss.simulate.voices()[seat % 2, seat // 2 * rate :][: turn * rate]
    seats = 1.5 * unit_vectors(np.arange(10, 360, 60), 15)
    return ss.simulate.free_field(signals.reshape(6, -1), seats, mics, rate, 30), mics


def cpu_since(start):
    return f"{time.process_time() - start:.2f} s of CPU"


def write(scene, blocks, folder):
    start, soundtrack = (
        time.process_time(),
        Soundtrack(scene.recording.rate, scene.recording.length),
    )
    for block in blocks:
        soundtrack.add(block[:-1], block.sum(axis=0))
    scene_page(scene, "Benchmark", {}, soundtrack, {}, None).save(folder / "report.html")
    report("  writing report.html", cpu_since(start))
    start = time.process_time()
    save_figure(scene.plot(), folder / "map.png")
    report("  writing map.png", cpu_since(start))


def browse(folder, limit):
    report("  size", f"{(folder / 'report.html').stat().st_size / 1e6:.1f} MB", f"under {limit}")
    reader = Reader(folder, logs_requests=False)
    with reader.browser as browser:
        reader.command("Performance.enable", {"timeDomain": "threadTicks"})

        def busy():
            """Milliseconds of CPU on the page's thread, since it was opened."""
            metrics = reader.command("Performance.getMetrics", {})["metrics"]
            return 1000 * next(m["value"] for m in metrics if m["name"] == "TaskDuration")

        def show(measure, times, cpu, target):
            figures = f"{np.median(times):.0f}, {max(times):.0f}; {cpu:.0f} ms"
            report(f"  {measure}: median, worst; CPU", figures, target)

        opened = [reader.open(folder).browser.execute_async_script(OPENED) for _ in range(3)]
        show("opens", opened, busy(), "1 s")
        for name, script in CONTROLS.items():
            before = busy()
            times = [browser.execute_async_script(TIMED % script, turn) for turn in range(7)]
            show(f"redraws {name}", times, (busy() - before) / len(times), "0.1 s")
        assert not browser.get_log("browser")


if __name__ == "__main__":
    for part in (large, hour, hour_of_tracks):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            print(part.__doc__)
            with tempfile.TemporaryDirectory() as directory:
                part(Path(directory))
