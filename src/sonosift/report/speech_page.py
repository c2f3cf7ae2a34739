"""The report of `enhance`: before and after."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sonosift.acoustics.levels import decibels
from sonosift.dsp.recording import Recording
from sonosift.dsp.stft import Stft
from sonosift.report.excerpts import Excerpts
from sonosift.report.figures import new_figure, png_bytes
from sonosift.report.page import Page

PARTS = ("talker", "removed")
STFT = Stft(512, 256)


class SpeechReport:
    """Gathers excerpts and spectra from the clean blocks on their way to the file."""

    def __init__(self, recording: Recording, reference: int) -> None:
        self._heard, self._excerpts = recording.select([reference]), Excerpts(recording.rate)
        self._done, self._energy = 0, np.zeros((STFT.frame // 2 + 1, 3))

    def add(self, clean: np.ndarray) -> np.ndarray:
        heard = self._heard.read(self._done, self._done + len(clean))[0]
        self._done += len(clean)
        parts = np.array([clean, heard - clean, heard])
        self._excerpts.add(parts[:2], heard)
        self._energy += np.sum(np.abs(STFT.analyse(parts)) ** 2, axis=2)
        return clean

    def page(
        self, name: str, outcome: str, warnings: Sequence[str], settings: Mapping[str, Any]
    ) -> Page:
        power = self._energy * STFT.power_scale[:, None] * STFT.hop / self._done
        figure, axes = new_figure(size=(8, 3.4))
        levels = decibels(power[1:]).clip(-100)
        axes.semilogx(STFT.frequencies(self._heard.rate)[1:], levels, label=[*PARTS, "mixture"])
        axes.set(xlabel="frequency (Hz)", ylabel="level (dB a bin)")
        axes.legend(frameon=False)
        totals = decibels(power.sum(axis=0))
        rows = [[part, f"{total:.1f}"] for part, total in zip(PARTS, totals, strict=False)]
        summary = f"{self._heard.duration:.1f} s, in which the mixture is at {totals[2]:.1f} dB."
        summary += f" {outcome}"
        clips, pictures = self._excerpts.clips(), {"Spectra": png_bytes(figure)}
        return Page(name, summary, ("part", "dB"), rows, warnings, settings, clips, pictures)
