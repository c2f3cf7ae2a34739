from pathlib import Path

import numpy as np
import soundfile
from scenes import RATE, VOICES, speech

import sonosift as ss
from sonosift.dsp.quality import si_sdr
from sonosift.experiments.laboratory import Laboratory
from sonosift.experiments.registry import Options
from sonosift.experiments.rtf_completion import curves


def test_learn_estimate_enhance(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    twin = ss.simulate.Twin(0.15)
    np.savez("ir.npz", ir=twin.responses(twin.grid[::31]), rate=RATE, positions=twin.grid[::31])
    responses = twin.responses([twin.grid[2000], twin.interferer])
    talker, noise = ss.simulate.talker_in_noise(speech(3), responses, VOICES, twin.mics, RATE)
    soundfile.write("noisy.wav", (talker + noise).T, RATE, "FLOAT")
    soundfile.write("noise.wav", noise.T, RATE, "FLOAT")

    assert "held-out" in run("rtf learn ir.npz --reference 3 --iterations 3 -o model.h5").out
    assert "talker is near" in run("rtf estimate noisy.wav --model model.h5 -o rtf.npz").out
    with np.load("rtf.npz") as stored:
        assert (stored["reference"], stored["rtf"].shape) == (2, (33, 5))
        truth = ss.rtf.relative_responses(responses[0], RATE, 2)
        assert ss.rtf.rtf_error_db(stored["relative_ir"], truth, 2) < -13
    np.savetxt("mask.txt", np.arange(33) < 9)
    run("rtf estimate noisy.wav --model model.h5 --method dict --mask mask.txt -o rtf.npz")
    with np.load("rtf.npz") as stored:
        assert stored["kept"].sum() == 9 * 5
    for options in ("--model model.h5 --report", "--noise noise.wav --reference 3"):
        run(f"enhance noisy.wav {options} -o clean.wav")
        assert si_sdr(soundfile.read("clean.wav")[0], talker[2]) > 5
    assert Path("report.html").read_text().count("<audio") == 4
    assert "is an input" in run("enhance noisy.wav -o noisy.wav", 2).err
    run("experiment rtf-oracle --quick --data ir.npz -o oracle")
    assert "DICT,20," in Path("oracle/oracle.csv").read_text()


def test_figure_3_s_oracle_dict_falls_faster_than_oracle_time():
    errors = curves(Laboratory(0.1, 1, 23), Options(quick=True), in_full=True)
    assert errors["oracle DICT", 0][3] < errors["oracle TIME", 0][3] / 100
    np.testing.assert_allclose(errors["DICT", 0][-1], errors["TIME", 0][-1], rtol=1e-4)
