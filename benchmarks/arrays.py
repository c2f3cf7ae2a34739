"""Rigid spheres, ambisonics and measured heads: directions, audio, listening and time."""

import time

import numpy as np
import soundfile
import soxr
from harness import excerpts, read_speech, report, run_parts
from scipy import signal
from scipy.optimize import linear_sum_assignment

import sonosift as ss
from sonosift.acoustics.geometry import angles, sphere_directions, unit_vectors
from sonosift.acoustics.steering import PathSteering
from sonosift.dsp.quality import si_sdr

RATE, FIRST_SEED = 16000, 9000
ROOM, SEAT, TAPS = np.array([6.3, 5.2, 2.8]), np.array([3.0, 2.5, 1.2]), 256
KINDS = {"em32": 32, "zm-1": 19, "ambix": 4, "fuma": 16}  # channels


def seats(rng, count):
    """Positions 1.2 to 2 m away, at least 40° apart in azimuth."""
    gaps = 40 + rng.dirichlet(np.ones(count)) * (360 - 40 * count)
    directions = unit_vectors(rng.uniform(0, 360) + np.cumsum(gaps), rng.uniform(-10, 20, count))
    return directions * rng.uniform(1.2, 2, (count, 1))


def room_response(array, position, t60):
    """`(mics, samples)` by image sources, each a plane wave at the array; one alone if no `t60`."""
    reach = 14 if t60 else 0
    cells = np.indices([2 * reach + 1] * 3).reshape(3, -1).T - reach
    cells = cells[np.abs(cells).sum(axis=1) <= reach]
    images = cells * ROOM + np.where(cells % 2, ROOM - position - SEAT, position + SEAT) - SEAT
    absorption = 0.161 / (2 * np.sum(1 / ROOM)) / (t60 or np.inf)
    ranges = np.linalg.norm(images, axis=1)
    gains = np.sqrt(1 - absorption) ** np.abs(cells).sum(axis=1) / ranges
    starts, fractions = np.divmod(ranges / 343 * RATE, 1)
    frequencies = np.fft.rfftfreq(TAPS, 1 / RATE)
    taper = np.cos(np.pi / 2 * ((frequencies - 7000) / 1000).clip(0))[:, None] ** 2
    shifts = taper * np.exp(-2j * np.pi / RATE * np.outer(frequencies, fractions + TAPS // 4))
    waves = array.plane_waves().vectors(images / ranges[:, None], frequencies, np.complex64)
    pulses = np.fft.irfft(waves * (gains * shifts).astype(np.complex64)[:, None], axis=0).T
    response = np.zeros((len(array.mics), int(starts.max()) + TAPS))
    for start, pulse in zip(starts.astype(int), pulses, strict=True):
        response[:, start : start + TAPS] += pulse
    return signal.sosfilt(signal.butter(2, 60, "highpass", fs=RATE, output="sos"), response)


def recorded(responses, voices, seconds, rng):
    """The recording with noise 30 dB down, and each source at its first channel."""
    clips = excerpts(voices, len(responses), seconds * RATE, rng)
    images = np.array(
        [
            signal.oaconvolve(response, clip[None], axes=1)[:, : len(clip)]
            for response, clip in zip(responses, clips, strict=True)
        ]
    )
    noise = 10**-1.5 * images.std() * rng.standard_normal(images.shape[1:])
    return ss.Recording(images.sum(axis=0) + noise, RATE), images[:, 0]


def scores(scene, positions, images):
    """Whether the count is right, the largest error in degrees, and the mean SI-SDR gain."""
    truth, found = (p / np.linalg.norm(p, axis=1)[:, None] for p in (positions, scene.positions))
    errors = np.degrees(np.arccos((truth @ found.T).clip(-1, 1)))
    mixture, audio = scene.recording.read(0, images.shape[1])[0], scene.signals()
    pairs = linear_sum_assignment(errors)
    gains = [
        si_sdr(audio[j], images[i]) - si_sdr(mixture, images[i]) for i, j in np.transpose(pairs)
    ]
    return len(found) == len(truth), errors[pairs].max(), np.sum(gains) / len(truth)


def summarise(name, results, target=""):
    right, errors, gains = np.transpose(results)
    text = f"{right.sum():.0f} of {len(right)}; {np.median(errors):.1f}°, {errors.max():.1f}°; "
    report(name, text + f"{np.median(gains):.1f}, {gains.min():.1f} dB", target)


def rngs(count):
    return map(np.random.default_rng, range(FIRST_SEED, FIRST_SEED + count))


def simulated(data):
    """Count right; the median and worst of each scene's largest error; median and least gain."""
    voices = read_speech(data)
    for name, channels in KINDS.items():
        array, _ = ss.read_array(name).wired(channels)
        for t60 in (0, 0.4):
            results = []
            for rng in rngs(4):
                positions = seats(rng, 3)
                responses = [room_response(array, position, t60) for position in positions]
                recording, images = recorded(responses, voices, 5, rng)
                results.append(scores(ss.decompose(recording, name), positions, images))
            summarise(f"Three at once, {name} of {channels}, T60 {t60} s", results)


def measured_sphere(data):
    """Four loudspeakers 30° apart on every third point, with the sphere left to be recognised."""
    voices, folder = read_speech(data), data / "sphere110"
    measured, rate = soundfile.read(folder / "A3.wav")
    mics = ss.read_positions(folder / "mics.csv")[::3]
    parts = [measured[peak - 60 : peak + 570, ::3] for peak in (71, 775, 1483, 2190)]
    responses, results = [soxr.resample(part, rate, RATE).T for part in parts], []
    for rng in rngs(8):
        recording, images = recorded(responses, voices, 3, rng)
        positions = unit_vectors([45, 15, 345, 315], 0)
        results.append(scores(ss.decompose(recording, mics), positions, images))
    summarise("Four on the measured sphere", results, "4°; 20 dB")


def heads(data):
    """Two talkers in directions that the steering lacks, 20° or more apart from left to right."""
    voices = read_speech(data)
    files = {"cipic_subject_003": "4°; 15 dB", "UniS_Room_A_BRIR_16k": "4°"}
    for name, target in files.items():
        measured = ss.read_responses(data / "binaural" / f"{name}.sofa")
        responses = np.array([measured.read(n).samples for n in range(len(measured))])
        places = np.asarray(measured.positions)
        head = ss.MeasuredArray.from_responses(responses[::2], measured.rate, places[::2])
        others = np.flatnonzero((np.arange(len(places)) % 2) & (np.abs(angles(places)[1]) < 15))
        lateral = np.degrees(np.arcsin(places[:, 1] / np.linalg.norm(places, axis=1)))
        results = []
        for rng in rngs(20):
            first = rng.choice(others)
            pair = [first, rng.choice(others[np.abs(lateral[others] - lateral[first]) >= 20])]
            padded = np.pad(responses[pair], ((0, 0), (0, 0), (64, 64)))
            heard = [soxr.resample(each.T, measured.rate, RATE).T for each in padded]
            recording, images = recorded(heard, voices, 6, rng)
            results.append(scores(ss.decompose(recording, steering=head), places[pair], images))
        summarise(f"Two on {name}", results, target)
        report("  scenes within 4°", f"{np.sum(np.array(results)[:, 1] < 4)} of 20")


def speed(data):
    """Processor time of `decompose` with its audio, against open spheres of as many channels."""
    voices = read_speech(data)
    for name, channels in KINDS.items():
        array, _ = ss.read_array(name).wired(channels)
        mics = array.mics if array.mics.any() else 0.042 * sphere_directions(channels, np.eye(3)[2])
        for t60 in (0, 0.4):
            seconds = []
            for model, given in ((array, name), (PathSteering(mics), mics)):
                rng, times = np.random.default_rng(FIRST_SEED), []
                responses = [room_response(model, position, t60) for position in seats(rng, 3)]
                recording, _ = recorded(responses, voices, 5, rng)
                for _ in range(2):
                    start = time.process_time()
                    ss.decompose(recording, given).signals()
                    times.append(time.process_time() - start)
                seconds.append(min(times))
            text = f"{seconds[0]:.2f} s against {seconds[1]:.2f} s: {seconds[0] / seconds[1]:.1f}"
            report(f"{name} of {channels}, T60 {t60} s", text, "2 at most")


if __name__ == "__main__":
    run_parts([simulated, measured_sphere, heads, speed], __doc__)
