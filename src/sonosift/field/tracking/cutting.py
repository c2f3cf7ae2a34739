"""Into how many parts each window is cut, so that no source moves far within one."""

from dataclasses import replace

import numpy as np

from sonosift.dsp import speech
from sonosift.dsp.cross_spectra import CrossSpectra
from sonosift.dsp.recording import Recording
from sonosift.field.likelihood.bearings import Bearings
from sonosift.field.measurement import (
    LEAST_FRAME_OVER_DELAY,
    SHORTEST_FRAME,
    Measurement,
    choose_frame,
)
from sonosift.field.pairing import paired
from sonosift.field.problem import Problem, delay_spread
from sonosift.field.tracking.pace import Speedometer
from sonosift.field.tracking.settings import Pace

FEWEST_FRAMES = 2  # lengths of a part


class Cutter:
    """For windows of `size` samples of `whole`'s recording, which stay whole if `fixed`."""

    def __init__(self, whole: Problem, size: int, fixed: bool, limits: Pace) -> None:
        assert whole.measurement.recording
        self._whole, self.size, self.rate = whole, size, whole.measurement.recording.rate
        self._problems: dict[int, Problem] = {}
        self._spread = delay_spread(whole.steering, whole.region)
        self._speedometer = Speedometer(whole.steering, self.rate, whole.options.band, limits)

        usual = self.problem(1).measurement
        top = min(usual.frequencies[-1], speech.HIGHEST_FREQUENCY / usual.time_scale)
        rate = Bearings(whole.steering).phase_rate(top / 2)
        self._turn = float(np.clip(limits.phase / rate, *limits.turns))
        frame = max(LEAST_FRAME_OVER_DELAY * self._spread * self.rate, SHORTEST_FRAME)
        if usual.background and isinstance(usual.background.data, CrossSpectra):
            frame = usual.frame or frame
        most = size / FEWEST_FRAMES / 2 ** np.ceil(np.log2(frame))
        self._least = limits.worth_cutting
        self._most = 1 if fixed else int(np.clip(most, 1, limits.most_parts))
        self._counts = [count for count in limits.counts if count < self._most] + [self._most]

    def speed(self, samples: np.ndarray) -> float:
        """See `Speedometer.speed`."""
        return self._speedometer.speed(samples)

    def count(self, speed: float) -> int:
        """The number of parts for a source of `speed` radians a second."""
        needed = speed * self.size / self.rate / self._turn
        if needed < self._least:
            return 1
        return next((count for count in self._counts if count >= needed), self._most)

    def at_most(self, count: int) -> int:
        """`count`, or as many parts as the array's delays and the user allow."""
        return min(count, self._most)

    def problem(self, count: int) -> Problem:
        """That of one of `count` parts."""
        if count not in self._problems:
            whole, band = self._whole, self._whole.options.band
            shape = len(whole.channels), self.size // count
            blank = Recording(np.zeros(shape, np.float32), self.rate)
            part = Measurement.of_recording(blank, choose_frame(blank, self._spread, band), band)
            if background := whole.measurement.background:
                part = paired(part, background, self._spread, band)
            self._problems[count] = replace(whole, measurement=part)
        return self._problems[count]
