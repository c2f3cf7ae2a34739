"""`sonosift demo`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from sonosift.cli.lines import say

if TYPE_CHECKING:
    from sonosift.io.outputs import FolderClaim

PASCALS = 0.02  # 60 dB at 1 m: a normal voice
FIELD_SECONDS, SPEECH_SECONDS = 4, 6
GRID_STRIDE = 13  # of the twin's 4,104 places


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, default=Path("demo-output"))


def run(arguments: argparse.Namespace) -> None:
    from sonosift.io.outputs import FolderClaim
    from sonosift.report.scene_folder import Extras, claim_scene_folder

    directory = arguments.output
    take = FolderClaim(directory / "input", "demo", ["take.wav", "mics.csv"])
    speech = FolderClaim(
        directory / "enhance", "demo", ["model.h5", "noisy.wav", "before.wav", "after.wav"]
    )
    _decompose(take, claim_scene_folder(directory, Extras()))
    say()
    _enhance(speech)
    say()
    say(f"Wrote {directory}; open report.html there.")


def _decompose(take: "FolderClaim", result: "FolderClaim") -> None:
    import numpy as np

    from sonosift import simulate
    from sonosift.cli.terminal import print_table
    from sonosift.dsp.quality import sdr
    from sonosift.field.decomposition import decompose
    from sonosift.io.recordings import read_recording
    from sonosift.io.writing import write_audio, write_csv
    from sonosift.report.scene_folder import write_scene

    say("Two talkers, heard by a line of 32 microphones, with noise 20 dB down:")
    rate, mics, truth = simulate.VOICE_RATE, simulate.line_array(), np.array(simulate.PAPER_TALKERS)
    voices = simulate.voices()[:, : FIELD_SECONDS * rate]
    images = simulate.source_images(voices * PASCALS / voices.std(1)[:, None], truth, mics, rate)
    with take.writing() as folder:
        write_audio(folder / "take.wav", simulate.with_noise(images.sum(axis=0), 20), rate)
        write_csv(folder / "mics.csv", ("x", "y", "z"), mics.round(6).tolist())
    scene = decompose(read_recording(take.folder / "take.wav"), mics, simulate.PAPER_REGION)
    write_scene(scene, result, name="Demo: two talkers")
    rows = []
    for number, (source, audio) in enumerate(zip(scene.sources, scene.signals(), strict=True), 1):
        gaps = np.linalg.norm(truth - source.place, axis=1)
        places = ("{:.4f}, {:.4f}".format(*place) for place in (source.place, truth[gaps.argmin()]))
        levels = (f"{level:.1f}" for level in (source.level_db, 20 * np.log10(PASCALS / 20e-6)))
        quality = sdr(audio, images[gaps.argmin(), 0])
        rows.append((number, *places, f"{1000 * gaps.min():.2f}", *levels, f"{quality:.1f}"))
    print_table(("source", "x, y (m)", "true", "error (mm)", "dB", "true", "SDR (dB)"), rows)


def _enhance(claim: "FolderClaim") -> None:
    from sonosift import simulate
    from sonosift.dsp.quality import si_sdr
    from sonosift.dsp.recording import Recording
    from sonosift.enhancing.enhancement import enhance
    from sonosift.io.model_file import save_model
    from sonosift.io.writing import write_audio
    from sonosift.rtf.learning import learn

    say("A talker in a room, five microphones, and as much noise from a rival and babble:")
    twin, rate, voices = simulate.Twin(), simulate.VOICE_RATE, simulate.voices()
    places = twin.grid[::GRID_STRIDE]
    model = learn(twin.responses(places), rate, 2, positions=places, atoms=64, iterations=5)
    responses = twin.responses([places.mean(axis=0) + 0.05, twin.interferer])
    talker, noise = simulate.talker_in_noise(
        voices[:, : SPEECH_SECONDS * rate], responses, voices, twin.mics, rate
    )
    mixture = Recording(PASCALS * (talker + noise), rate)
    before, after = mixture.samples[model.reference], enhance(mixture, model)
    with claim.writing() as folder:
        save_model(model, folder / "model.h5")
        for name, audio in ("noisy", mixture.samples), ("before", before), ("after", after):
            write_audio(folder / f"{name}.wav", audio, rate)
    scores = si_sdr([before, after], talker[model.reference])
    say("SI-SDR {:.1f} dB in before.wav, and {:.1f} dB in after.wav.".format(*scores))
