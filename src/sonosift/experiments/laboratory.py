"""The RTF paper's room: the simulated twin, or a MIRaGe download."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import scipy.fft

from sonosift.dsp.recording import Recording
from sonosift.dsp.resampling import resampled
from sonosift.io.mirage import read_mirage, read_played
from sonosift.rtf import paper
from sonosift.rtf.conversions import relative_responses
from sonosift.simulate.twin import CENTRAL_MIC, Twin

POSITIONS_AT_ONCE = 128

# One for each process, so that a twin's image lattices are built once and never sent to a worker.
_twin = lru_cache(maxsize=1)(Twin)


@dataclass(frozen=True)
class Laboratory:
    """One `array` at one `t60` in seconds, with every `stride`-th position; measured, if `data`."""

    t60: float
    array: int
    stride: int = 1
    data: Path | None = None

    @property
    def kind(self) -> str:
        return "simulated" if self.data is None else "MIRaGe"

    @property
    def twin(self) -> Twin:
        return _twin(self.t60, self.array)

    @cached_property
    def positions(self) -> np.ndarray:
        grid = (
            self.twin.grid if self.data is None else read_mirage(self.data, *self._choice).positions
        )
        assert grid is not None
        return grid[:: self.stride]

    def responses(self, indices: np.ndarray) -> np.ndarray:
        """Impulse responses `(positions, 5, samples)` at 16 kHz, for indices into `positions`."""
        if self.data is None:
            return self.twin.responses(self.positions[indices])
        grid = read_mirage(self.data, *self._choice)
        sound, _ = read_played(self.data, *self._choice, "Grid")
        return np.array([_deconvolved(grid.read(self.stride * n), sound) for n in indices])

    def interferer(self, length: int) -> np.ndarray:
        """The second talker's responses `(5, length)`."""
        if self.data is None:
            return self.twin.responses([self.twin.interferer])[0, :, :length]
        sound, recorded = read_played(self.data, *self._choice, "OOG")
        assert recorded
        return _deconvolved(recorded, sound)[:, :length]

    def relative(self) -> np.ndarray:
        """The true relative responses `(positions, 4, 64)`, without the reference's."""
        indices = np.arange(len(self.positions))
        parts = np.array_split(indices, -(-len(indices) // POSITIONS_AT_ONCE))
        return np.concatenate([true_responses(self.responses(part)) for part in parts])

    @property
    def _choice(self) -> tuple[int, int]:
        return self.array, round(1000 * self.t60)


def true_responses(responses: np.ndarray) -> np.ndarray:
    relative = relative_responses(responses, paper.RATE, CENTRAL_MIC, paper.TAPS, paper.DELAY)
    return np.delete(relative, CENTRAL_MIC, axis=-2)


def _deconvolved(recorded: Recording, sound: Recording) -> np.ndarray:
    outputs, played = (
        resampled(recorded, paper.RATE).samples,
        resampled(sound, paper.RATE).samples[0],
    )
    size = scipy.fft.next_fast_len(max(outputs.shape[1], len(played)) + paper.LONG_TAPS, real=True)
    spectrum = scipy.fft.rfft(played, size)
    power = np.abs(spectrum) ** 2
    responses = scipy.fft.irfft(
        scipy.fft.rfft(outputs, size) * spectrum.conj() / (power + 1e-3 * power.mean()), size
    )
    onset = np.abs(responses[CENTRAL_MIC]).argmax()
    return np.roll(responses, paper.LONG_DELAY - onset, axis=1)[:, : paper.LONG_TAPS]
