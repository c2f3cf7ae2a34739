"""Meetings on small arrays: who spoke when, each talker's audio, and peers on the same scenes."""

import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from harness import read_speech, report, run_command, run_parts
from meeting_peers import cacgmm_mvdr, wpe_fastmnmf
from scenes import OFFICE_MICS, RATE, office_responses
from scipy.optimize import linear_sum_assignment

import sonosift as ss
from sonosift.dsp.activity import bridged, covered, runs
from sonosift.dsp.quality import si_sdr

FIRST_SEED, SEEDS = 100, 6
STEP, COLLAR = 0.01, 0.25  # seconds: of scoring, and left unscored around each true boundary


def ring(count, diameter):
    turns = np.exp(2j * np.pi * np.arange(count) / count)
    return diameter / 2 * np.column_stack([turns.real, turns.imag, np.zeros(count)])


def line(count, pitch):
    return np.outer(np.arange(count) - (count - 1) / 2, [pitch, 0, 0])


FOUR, SEVEN, EIGHT = ring(4, 0.064), np.vstack([ring(6, 0.085), np.zeros(3)]), ring(8, 0.2)


class Kind(NamedTuple):
    mics: np.ndarray | None  # None: four microphones of the measured office
    talkers: tuple[int, int]
    seconds: int = 60
    t60: tuple[float, float] = (0.3, 0.6)
    at_once: bool = False
    fan: bool = False
    rate: int = RATE
    target: str = ""


KINDS = {
    "3 to 5 on a ring of 4": Kind(FOUR, (3, 5), target="16 dB; 6 %"),
    "4 to 6 on a ring of 7": Kind(SEVEN, (4, 6), target="17 dB; 6 %"),
    "4 to 6 on a ring of 8": Kind(EIGHT, (4, 6), target="18 dB; 6 %"),
    "2 or 3 at once on a ring of 4": Kind(FOUR, (2, 3), 8, at_once=True, target="7 dB"),
    "2 before a line of 4": Kind(line(4, 0.05), (2, 2), 20, target="13 dB"),
    "3 before 2 microphones": Kind(line(2, 0.1), (3, 3), 30),
    "4 on a ring of 6, T60 0.8 to 1 s": Kind(ring(6, 0.093), (4, 4), 30, (0.8, 1)),
    "3 and a fan on a ring of 4": Kind(FOUR, (3, 3), 30, fan=True),
    "3 on a ring of 3, 48 kHz": Kind(ring(3, 0.08), (3, 3), 30, rate=48000),
    "3 before a line of 4, measured office": Kind(None, (3, 3), 30),
}


class Meeting(NamedTuple):
    recording: ss.Recording
    mics: np.ndarray
    dry: np.ndarray  # (sources, samples), at 16 kHz
    images: np.ndarray  # (sources, samples), at the first microphone
    turns: list  # (talker, start, stop), in samples


def talk(voices, count, kind, rng):
    """Dry speech, and its turns: 2 to 6 s each, of which the next overlaps the last sixth."""
    length = kind.seconds * RATE
    turns, start = [(k, 0, length) for k in range(count) if kind.at_once], 0
    while not kind.at_once and start < length - RATE:
        others = [k for k in range(count) if not turns or k != turns[-1][0]]
        span = round(rng.uniform(2, 6) * RATE)
        talker = len(turns) if len(turns) < count else rng.choice(others)
        turns.append((talker, start, min(start + span, length)))
        start += span - span // 6
    dry, readers = np.zeros((count, length), np.float32), rng.permutation(len(voices))
    for talker, start, stop in turns:
        voice = voices[readers[talker]]
        dry[talker, start:stop] = voice[rng.integers(len(voice) - stop + start) :][: stop - start]
    return dry * 10 ** rng.uniform(-0.15, 0.15, (count, 1)).astype(np.float32), turns


def room(data, kind, count, rng):
    """The microphones, and responses `(count, mics, taps)` from seats at least 35° apart."""
    if kind.mics is None:
        rows = rng.integers(26) + 2 * np.arange(4)
        mics, responses = OFFICE_MICS[rows], office_responses(data)[0]
        return mics - mics.mean(axis=0), responses[rng.permutation(5)[:count]][:, rows]
    first, arc = (215, 110) if np.ptp(kind.mics[:, 1]) == 0 else (rng.uniform(0, 360), 325)
    slack = np.sort(rng.uniform(0, arc - 35 * (count - 1), count))
    seats = rng.uniform(1, 1.7, count) * np.exp(
        1j * np.radians(first + slack + 35 * np.arange(count))
    )
    seats = np.column_stack([seats.real, seats.imag, rng.uniform(0.3, 0.5, count)])
    size = rng.uniform([5.5, 4.8, 2.6], [7.5, 6, 3.2])
    corner = [*(rng.uniform(-0.3, 0.3, 2) - size[:2] / 2), -0.8]
    t60 = rng.uniform(*kind.t60)
    return kind.mics, ss.simulate.room_responses(size, t60, seats, kind.mics, RATE, corner)


def meeting(data, kind, seed):
    rng = np.random.default_rng(seed)
    dry, turns = talk(read_speech(data), rng.integers(*kind.talkers, endpoint=True), kind, rng)
    if kind.fan:
        dry = np.vstack([dry, 0.3 * rng.standard_normal(dry.shape[1], np.float32)])
    mics, responses = room(data, kind, len(dry), rng)
    images = ss.simulate.play_through(dry, responses.astype(np.float32))
    images *= 0.02 / images.sum(axis=0).std()
    samples = soxr.resample(images.sum(axis=0).T, RATE, kind.rate).T
    recording = ss.Recording(ss.simulate.with_noise(samples, 30, seed), kind.rate)
    return Meeting(recording, mics, dry, images[:, 0], turns)


def separate(scene):
    """The sources found, and their audio at 16 kHz."""
    found = ss.decompose(scene.recording, scene.mics)
    audio = found.signals()
    return found.sources, soxr.resample(audio.T, scene.recording.rate, RATE).T


def paired(scene, audio):
    """Rows of the true sources and of `audio`, and the mean SI-SDR gain; a missed one counts 0."""
    mixture = soxr.resample(scene.recording.samples[0], scene.recording.rate, RATE)
    gains = np.array([si_sdr(part, scene.images) for part in audio.astype(float)]).T
    gains = np.nan_to_num(gains).clip(-50) - si_sdr(mixture, scene.images)[:, None]
    true, found = linear_sum_assignment(-gains)
    return true, found, gains[true, found].sum() / len(gains)


def diarization_error(dry, sources):
    """Missed, false and confused time over the time of speech, with overlaps scored."""
    power = np.mean(dry.reshape(len(dry), -1, round(STEP * RATE)) ** 2, axis=2)
    times = STEP * (np.arange(power.shape[1]) + 0.5)
    spoken = [bridged(STEP * runs(p > p[p > 0].mean() / 10**2.5), 0.5) for p in power]
    edges = np.concatenate(spoken).ravel()
    times = times[abs(times[:, None] - edges).min(axis=1) > COLLAR]
    truth = np.array([covered(spans, times) for spans in spoken], int)
    said = np.array([covered(source.activity, times) for source in sources], int)
    common = truth @ said.T
    right = common[linear_sum_assignment(-common)].sum()
    return (np.maximum(truth.sum(axis=0), said.sum(axis=0)).sum() - right) / truth.sum()


def accuracy(data):
    for name, kind in KINDS.items():
        rows = []
        for seed in range(FIRST_SEED, FIRST_SEED + (SEEDS if kind.target else SEEDS // 2)):
            scene = meeting(data, kind, seed)
            sources, audio = separate(scene)
            error = 100 * diarization_error(scene.dry, sources)
            rows.append([len(sources) == len(scene.dry), paired(scene, audio)[2], error])
        right, gains, errors = np.transpose(rows)
        report(
            f"{name}: count; gain; DER (worst)",
            f"{right.sum():.0f} of {len(rows)}; {np.median(gains):.1f} ({gains.min():.1f}) dB; "
            f"{np.median(errors):.1f} ({errors.max():.1f}) %",
            kind.target,
        )


def peers(data):
    """On the ring of 4, where they are quickest. They are told the count, which we must find."""
    scene = meeting(data, KINDS["3 to 5 on a ring of 4"], FIRST_SEED)
    told = scene.recording.samples, len(scene.dry)
    separate(scene)  # loads the kernels
    for name, work, target in (
        ("sonosift", lambda: separate(scene)[1], "5 dB better, in a tenth of the time"),
        ("cACGMM with MVDR", lambda: cacgmm_mvdr(*told), ""),
        ("WPE with FastMNMF2", lambda: wpe_fastmnmf(*told), ""),
    ):
        start, audio = time.process_time(), work()
        seconds = time.process_time() - start
        report(name, f"{paired(scene, audio)[2]:.1f} dB in {seconds:.1f} s of CPU", target)


def edit_distance(first, second):
    row = np.arange(len(second) + 1)
    for n, word in enumerate(first, 1):
        kept = np.minimum(row[1:] + 1, row[:-1] + [word != other for other in second])
        steps = np.arange(len(row))
        row = np.minimum.accumulate(np.append(n, kept) - steps) + steps
    return row[-1]


def words(data):
    """Whisper's errors on each turn, against what it hears in the dry speech."""
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    processor = WhisperProcessor.from_pretrained("openai/whisper-tiny")
    model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")

    def transcripts(clips):
        clips = [0.05 * clip / (clip.std() + 1e-12) for clip in clips]
        features = processor(clips, sampling_rate=RATE, return_tensors="pt").input_features
        tokens = model.generate(features, language="en", max_new_tokens=40)
        texts = processor.batch_decode(tokens, skip_special_tokens=True)
        return ["".join(c for c in t.lower() if c.isalnum() or c == " ").split() for t in texts]

    counts = np.zeros(3)
    for seed, kind in enumerate(list(KINDS.values())[:3], FIRST_SEED):
        scene = meeting(data, kind, seed)
        audio, separated = separate(scene)[1], np.zeros_like(scene.dry)
        true, found, _ = paired(scene, audio)
        separated[true] = audio[found]
        mixture = np.broadcast_to(scene.recording.samples[0], scene.dry.shape)
        truth, *heard = (
            transcripts([signals[k, start:stop] for k, start, stop in scene.turns])
            for signals in (scene.dry, separated, mixture)
        )
        counts += [sum(map(len, truth)), *(sum(map(edit_distance, truth, h)) for h in heard)]
    ours, mixed = 100 * counts[1:] / counts[0]
    report(
        f"word error rate over {counts[0]:.0f} words: separated; mixture",
        f"{ours:.0f} %; {mixed:.0f} %",
        "half",
    )


def hour(data):
    """The command on a meeting that repeats with fresh noise."""
    scene = meeting(data, KINDS["4 to 6 on a ring of 8"], FIRST_SEED)
    for minutes in 5, 60:
        with tempfile.TemporaryDirectory() as name:
            take, mics, out = (Path(name, file) for file in ("take.wav", "mics.txt", "out"))
            with soundfile.SoundFile(take, "w", RATE, len(scene.mics), "PCM_16") as file:
                for seed in range(minutes):
                    file.write(ss.simulate.with_noise(scene.recording.samples, 35, seed).T)
            np.savetxt(mics, scene.mics)
            seconds, memory = run_command("decompose", take, "--mics", mics, "-o", out)
            found = len(ss.load_scene(out).sources)
        report(
            f"{minutes} minutes of 8 channels: {found} of {len(scene.dry)} found",
            f"{60 * minutes / seconds:.0f} times real time, {memory:.0f} MB",
            "20 times, 600 MB",
        )


if __name__ == "__main__":
    run_parts([accuracy, peers, words, hour], __doc__)
