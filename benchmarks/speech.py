"""Blind RTF estimation and enhancement."""

from dataclasses import replace

import numpy as np
from harness import read_speech, report, run_parts, timed
from pystoi import stoi
from scenes import OFFICE_MICS, office_responses
from talkers import RATE, Area, head_area, twin_area

import sonosift as ss
from sonosift.dsp.covariance import covariance
from sonosift.dsp.filters import apply_weights, covariance_mvdr, mvdr
from sonosift.dsp.quality import si_sdr
from sonosift.dsp.stft import Stft
from sonosift.rtf.classical import whitened_rtf

TRIALS, STFT = 12, Stft(2048, 512)


def rtf_errors(area, model, voices, sinr_db):
    """Mean dB of the default, the mean RTF, least squares and DICT; and the default's seconds."""
    rows = []
    for index in range(min(TRIALS, len(area.tests))):
        talker, noise = area.take(voices, index, 2, sinr_db)
        recording = ss.Recording(talker + noise, RATE)
        truth = ss.rtf.relative_responses(
            area.tests[index], RATE, area.reference, model.taps, model.delay
        )
        seconds, default = timed(
            lambda recording=recording: ss.rtf.estimate(recording, model), 1, index == 0
        )
        plain = ss.rtf.estimate(recording, model, "least-squares")
        own, other = (
            np.sum(abs(Stft(64, 16).analyse(x)) ** 2, axis=(1, 2)) for x in (talker, noise)
        )
        completed = [
            ss.rtf.complete(plain, model, sinr=own / other, percent=p) for p in range(10, 101, 10)
        ]
        estimates = default, model.mean(), plain, *completed
        rows.append(
            [
                seconds,
                *(ss.rtf.rtf_error_db(e.relative_ir, truth, area.reference) for e in estimates),
            ]
        )
    means = np.mean(rows, axis=0)
    return (
        "{:.1f}; {:.1f}; {:.1f}; ".format(*means[1:4])
        + f"{means[4:].min():.1f} dB; {means[0]:.3f} s"
    )


def gains(area, model, voices):
    """SI-SDR gains of the default and of a baseline, STOI before and after, and the speed."""
    rows, row = [], area.reference
    for index in range(min(TRIALS, len(area.tests))):
        talker, noise = area.take(voices, index, 6, lead=0 if model else 1)
        recording, spectra = ss.Recording(talker + noise, RATE), STFT.analyse(talker + noise)
        if model:
            weights = covariance_mvdr(
                covariance(STFT.analyse(talker)), covariance(STFT.analyse(noise)), row
            )
        else:
            background = covariance(STFT.analyse(noise[:, :RATE]))
            weights = mvdr(background, whitened_rtf(covariance(spectra), background, row))
        baseline = STFT.inverse(apply_weights(weights, spectra), recording.length)[0]
        options = {"noise": None if model else (0, 1), "reference": row}
        seconds, clean = timed(
            lambda r=recording, o=options: ss.enhance(r, model, **o), 1, index == 0
        )
        scores = si_sdr([clean, baseline], talker[row]) - si_sdr(
            recording.samples[row], talker[row]
        )
        rows.append(
            [
                *scores,
                *(stoi(talker[row], x, RATE) for x in (recording.samples[row], clean)),
                recording.duration / seconds,
            ]
        )
    return "{:.1f}; {:.1f} dB; STOI {:.2f} to {:.2f}; {:.0f} times real time".format(
        *np.mean(rows, axis=0)
    )


def twin(data):
    voices = read_speech(data)
    print("RTF: default; mean RTF; least squares; best DICT. Gain: default; MVDR given the truth.")
    for t60 in (0.1, 0.6, 0.3):
        area = twin_area(t60, every=1 if t60 == 0.3 else 2)
        model = area.learn()
        report(f"T60 {t60} s: RTF", rtf_errors(area, model, voices, 0))
        report("  gain", gains(area, model, voices))
    report("  no model: gain; whitening with MVDR", gains(area, None, voices))
    lab = ss.simulate.Twin()
    shift = np.array([-0.9, 0.3, 0.2])
    other = ss.simulate.room_responses(
        (4.6, 5.1, 2.9), 0.3, lab.grid[::20] + shift, lab.mics + shift, RATE
    )
    wrong = replace(area, training=other, positions=None).learn(delay=10)
    for sinr_db in (-10, 0, 10, 30):
        report(f"  {sinr_db} dB SINR", rtf_errors(area, model, voices, sinr_db))
        report("    another room's model", rtf_errors(area, wrong, voices, sinr_db))


def pairs(data):
    """Errors averaged as power, which a few bad trials would rule."""
    voices, room = read_speech(data), twin_area(every=3)
    areas = {
        path.stem: head_area(data, path.name) for path in sorted((data / "binaural").glob("*.sofa"))
    }
    for pair in ([2, 3], [0, 4]):
        parts = room.training[:, pair], room.tests[:, pair], room.interferer[pair], room.mics[pair]
        areas[f"twin, microphones {pair[0] + 1} and {pair[1] + 1}"] = Area(*parts, 0)
    for name, area in areas.items():
        model, errors = area.learn(atoms=8, iterations=1), []
        for index, responses in enumerate(area.tests):
            found = ss.rtf.estimate(ss.Recording(sum(area.take(voices, index, 2)), RATE), model)
            truth = ss.rtf.relative_responses(responses, RATE, 0, model.taps, model.delay)
            errors.append(
                [ss.rtf.rtf_error_db(e.relative_ir, truth, 0) for e in (found, model.mean())]
            )
        means = (
            np.mean(errors, axis=0),
            10 * np.log10(np.mean(10 ** (np.array(errors) / 10), axis=0)),
        )
        report(
            f"{name}: under the mean RTF; as power",
            "{:.1f}; {:.1f} dB".format(*np.diff(means)[:, 0]),
            "10",
        )


def measured(data):
    voices = read_speech(data)
    areas = {
        path.stem: head_area(data, path.name) for path in sorted((data / "binaural").glob("*.sofa"))
    }
    responses = office_responses(data)[0][:, 8:25:4]
    areas["office, five places, all in the model"] = Area(
        responses, responses[1:], np.roll(responses[0], 2, 0), OFFICE_MICS[8:25:4], 2
    )
    for name, area in areas.items():
        model = area.learn()
        report(f"{name}: RTF", rtf_errors(area, model, voices, 0))
        report("  gain", gains(area, model, voices))


if __name__ == "__main__":
    run_parts([twin, measured, pairs], __doc__)
