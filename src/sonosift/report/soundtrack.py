"""All that a viewer takes from the separated audio."""

import numpy as np

from sonosift.report.history import Historian
from sonosift.report.listening import Listening


class Soundtrack:
    """Gathers from a stream at `rate`, of `length` samples if that is known."""

    def __init__(self, rate: float, length: float = np.inf) -> None:
        self.historian, self.listening = Historian(rate, length), Listening(rate)
        self.duration, self._rate = 0.0, rate

    def add(self, parts: np.ndarray, mixture: np.ndarray) -> None:
        """Take the next `(parts, samples)` and `(samples,)`. The number of parts may grow."""
        self.historian.add(parts, mixture)
        self.listening.add(parts, mixture)
        self.duration += len(mixture) / self._rate
