"""`enhance` with no measured room: harm, aim, streams, reverberation and many channels."""

import tempfile
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import scipy.signal
import soundfile
from harness import excerpts, ratio, read_speech, report, run_command, run_parts, timed

import sonosift as ss
from sonosift.acoustics.geometry import unit_vectors
from sonosift.dsp.quality import si_sdr
from sonosift.enhancing.enhancement import Wishes, enhanced

warnings.simplefilter("ignore", ss.SonosiftWarning)

RATE, SAMPLES, FIRST_SEED = 16000, 160000, 9000
NOISES, SNRS = ("fan", "babble", "music", "talker"), (-5, 5, 15, 25, 40)


class Room:
    """A ring of microphones on a table, with a talker, a machine and another talker around it."""

    def __init__(self, voices, count, seed, t60=None):
        self.rng = rng = np.random.default_rng([FIRST_SEED + seed, count])
        self.mics = rng.uniform(0.03, 0.06) * unit_vectors(np.arange(count) * 360 / count, 0)
        first = rng.uniform(20, 50) if count == 2 else rng.uniform(0, 360)
        azimuths = first + np.array([0, 200, 100]) + rng.uniform(-20, 20, 3)
        self.azimuth = azimuths[0]
        self.places = rng.uniform(1, 2, (3, 1)) * unit_vectors(azimuths, rng.uniform(5, 25, 3))
        self.size, self.t60 = rng.uniform([5.5, 5, 2.6], [7, 6, 3]), t60 or rng.uniform(0.25, 0.5)
        self.responses, self.voices = self.respond(self.places), voices
        self.speech = excerpts(voices, 2, SAMPLES, rng)
        self.talker = self.heard(self.speech[0], 0)

    def respond(self, places):
        corner = [*-self.size[:2] / 2.1, -0.8]
        return ss.simulate.room_responses(self.size, self.t60, places, self.mics, RATE, corner)

    def heard(self, signal, place):
        image = ss.simulate.play_through(signal, self.responses[[place]])[0]
        return image / image[0].std()

    @cache  # noqa: B019
    def noise(self, kind):
        if kind == "babble":
            return ss.simulate.diffuse_babble(self.voices[8:], self.mics, SAMPLES, RATE)
        if kind == "talker":
            return self.heard(self.speech[1], 2)
        if kind == "fan":
            return self.heard(
                scipy.signal.lfilter([1], [1, -0.9], self.rng.normal(size=SAMPLES)), 1
            )
        times = np.arange(RATE // 2) / RATE
        pitches = 110 * 2 ** (self.rng.integers(30, size=(SAMPLES // len(times), 3, 1)) / 12)
        chords = scipy.signal.sawtooth(2 * np.pi * pitches * times).sum(axis=1) * np.exp(-4 * times)
        return self.heard(chords.ravel(), 1)

    def recording(self, noise):
        hiss = 1e-3 * self.rng.standard_normal(noise.shape)
        return ss.Recording((0.02 * (self.talker + noise + hiss)).astype(np.float32), RATE)

    def gain(self, noise, **options):
        recording = self.recording(noise)
        scores = si_sdr([ss.enhance(recording, **options), recording.samples[0]], self.talker[0])
        return scores[0] - scores[1]

    def aim(self):
        return {"mics": self.mics, "towards": (self.azimuth + self.rng.uniform(-5, 5)) % 360}


def spread(gains):
    return f"{np.mean(gains):z.1f} ({np.min(gains):z.1f})"


def harm_table(data, options, counts=(2, 3, 4, 6, 8), snrs=SNRS):
    voices = read_speech(data)
    rooms = [Room(voices, count, seed) for seed, count in enumerate(counts)]
    print(f"Mean (least) SI-SDR gain in dB on {counts} microphones, at {snrs} dB SNR")
    for kind in NOISES:
        cells = [
            [r.gain(r.noise(kind) / 10 ** (snr / 20), **options(r)) for r in rooms] for snr in snrs
        ]
        report(f"  {kind}", "; ".join(map(spread, cells)), "0 (-1)")


def harm(data):
    harm_table(data, lambda _: {})


def harm_aimed(data):
    harm_table(data, Room.aim, (2, 4, 6), (-5, 15, 40))


def harm_live(data):
    harm_table(data, lambda room: room.aim() | {"latency": 0.032}, (2, 4, 6), (-5, 15, 40))


def aimed(data):
    voices, rows = read_speech(data), []
    for seed in range(8):
        room = Room(voices, 4, seed)
        noise = room.noise("talker") + 0.3 * room.noise("fan")
        result = enhanced(recording := room.recording(room.noise("fan")), Wishes())
        scores = si_sdr([np.concatenate(list(result.blocks)), recording.samples[0]], room.talker[0])
        rows.append(
            [
                room.gain(noise, **room.aim()),
                room.gain(noise, **room.aim(), latency=0.032),
                room.gain(room.noise("fan"), latency=0.032),
                scores[0] - scores[1],
                result.gain_db(),
            ]
        )
    names = ("aimed, against a talker and a fan", "  at 32 ms", "a fan, no aim, at 32 ms")
    names += ("  whole", "  as estimated")
    for name, gains, target in zip(
        names, np.transpose(rows), ("8.5", "5.5", "", "", ""), strict=True
    ):
        report(name, spread(gains), target)


def one_take(data):
    voices, gains = read_speech(data), []
    for seed in range(4):
        room = Room(voices, 4, seed, 0.3)
        postures = room.respond(room.places[0] + room.rng.uniform(-0.1, 0.1, (16, 3)))
        take = np.hstack(
            ss.simulate.play_through(excerpts(voices, 16, 3 * RATE, room.rng), postures)
        )
        model = ss.rtf.learn(ss.Recording(ss.simulate.with_noise(take, 35), RATE))
        gains.append(room.gain(room.noise("talker"), model=model))
    report("a model from 48 s of talk, against another talker", spread(gains), "7")


def stream(data):
    room = Room(read_speech(data), 8, 0)
    recording = room.recording(room.noise("talker") + 0.3 * room.noise("fan"))
    for name, options in (
        ("", {}),
        (", aimed", room.aim()),
        (", dry too", room.aim() | {"dry": True}),
    ):
        enhancer, seconds = ss.rtf.Enhancer(rate=RATE, inputs=8, **options), []
        for block in recording.blocks(enhancer.block_length):
            start = time.perf_counter()
            enhancer.push(block)
            seconds.append(time.perf_counter() - start)
        figures = f"{sum(seconds) / recording.duration:.3f} cores; {1e3 * max(seconds):.1f} ms"
        report(f"8 channels at 32 ms{name}: load; slowest block", figures, "0.1; 16 ms")


def dry(data):
    from nara_wpe.utils import istft, stft
    from nara_wpe.wpe import wpe_v8
    from pystoi import stoi

    def peer(recording):
        spectra = wpe_v8(stft(recording.samples, 512, 128).transpose(2, 0, 1), 10, 3, 3)
        return istft(spectra.transpose(1, 2, 0), 512, 128)[0, :SAMPLES]

    voices = read_speech(data)
    for count in (2, 4, 8):
        room = Room(voices, count, 0, 0.6)
        recording, response = room.recording(0.03 * room.noise("fan")), room.responses[:1, :1]
        ours, clean = timed(lambda r=recording: ss.enhance(r, dry=True), 1)
        theirs, other = timed(lambda r=recording: peer(r), 1, warm=False)
        report(f"{count} microphones: time against nara_wpe", ratio(ours, theirs), "2 times")
        for name, kept in (("the direct sound", 0.003), ("the first 50 ms", 0.05)):
            early = response[..., : abs(response).argmax() + round(kept * RATE)]
            truth = ss.simulate.play_through(room.speech[0], early)[0, 0]
            scores = [stoi(truth, audio, RATE) for audio in (recording.samples[0], clean, other)]
            report(
                f"  STOI to {name}: input; ours; theirs", "{:.3f}; {:.3f}; {:.3f}".format(*scores)
            )


def many_channels(data):
    rng, mics = np.random.default_rng(0), ss.simulate.spiral_array(320, 1)
    signals = [*excerpts(read_speech(data), 1, 4 * RATE, rng), rng.standard_normal(4 * RATE)]
    samples = ss.simulate.free_field(signals, [[1, 0, 2], [-1, 1, 2]], mics, RATE, 30).samples
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(take := Path(folder, "take.wav"), samples.T, RATE, "FLOAT")
        for options in ([], ["--dry", "--noise", "0:1"]):
            figures = run_command("enhance", take, *options, "-o", Path(folder, "clean.wav"))
            report(
                f"320 channels, 4 s {' '.join(options)}",
                "{:.1f} s; {:.0f} MB".format(*figures),
                "1 GB",
            )


if __name__ == "__main__":
    run_parts([harm, harm_aimed, harm_live, aimed, one_take, stream, dry, many_channels], __doc__)
