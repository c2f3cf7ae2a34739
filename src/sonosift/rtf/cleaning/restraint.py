"""How much of a filter's work is let through, and the gain that is expected of it.

A filter that picks one talker also takes some of that talker away. What it takes of other sources
goes on in the talker's pauses, and what it takes of the talker does not. So the pauses tell how
much of the removed sound was interference.
"""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from sonosift.dsp import speech
from sonosift.dsp.covariance import TINY

DECAY = 1.0  # s: the longest reverberation time that is allowed for
PAUSE = 0.1  # of the mean power, under which the talker counts as resting
ALONE_SHARE = 0.2  # of an interfering voice's power stands out above the talker, at least
OWN_REMOVED = 0.08  # of what a filter takes of a lone talker passes for interference
OWN_NOISE = 0.01  # of the mean power: breath and rustle, which fill the talker's pauses
# A matched filter's loss of a lone talker, over what it keeps: as a rule; at most; and on a pair.
USUAL_LOSS, MOST_LOSS, PAIR_LOSS = 0.1, 0.8, 3.0
ALLOWANCE = 3.0  # pauses are few, and an interfering voice may happen to be soft in them
UNSEEN = 10**-2.2  # of the talker: so much noise may go unnoticed, and so stay
NOTHING = 0.03  # of the input's power: a filter leaves so much of a sound that it removes


class Restraint:
    """Remembers some seconds of frames, which lie `step` seconds of speech apart.

    A filter that `is_matched` to a measured position is known to take little of the talker.
    """

    def __init__(self, step: float, mics: int, is_matched: bool) -> None:
        self._most_loss = max(MOST_LOSS, PAIR_LOSS / max(mics - 1, 1)) if is_matched else 1 / TINY
        self._memory, self._fading = round(speech.NOISE_MEMORY / step), 1e-6 ** (step / DECAY)
        self._history, self._envelope = np.empty((5, 0)), 0.0

    def share(self, heard: np.ndarray, safe: np.ndarray, kept: np.ndarray) -> float:
        """From 0 to 1: how far to go from `safe` to `kept`, of `heard`; all `(bins, frames)`."""
        total, own, removed = (power_of(part) for part in (heard, kept, safe - kept))
        lost = power_of(safe) - own
        envelope = maximum_filter1d(own, 3)
        for n, power in enumerate(envelope):
            envelope[n] = self._envelope = max(power, self._fading * self._envelope)
        fresh = np.array([total, own, envelope, removed, np.minimum(lost, removed)])[:, total > 0]
        self._history = np.hstack([self._history, fresh])[:, -max(self._memory, len(total)) :]
        if not self._history.size:
            return 0.0
        _, _, envelope, _, lost = self._history
        heard_mean, own_mean, _, removed_mean, lost_mean = self._history.mean(axis=1)
        rank = int(speech.PAUSE_SHARE * len(lost))
        rests = envelope <= max(np.partition(envelope, rank)[rank], PAUSE * heard_mean)
        in_rests = np.mean((lost - envelope)[rests].clip(0))
        # Another voice lifts what is kept, so that few of its frames pass for rests.
        standing_out = np.mean((lost - 2 * envelope).clip(0)) / ALONE_SHARE
        # A fluent talker hardly rests, but no matched filter takes so much of a lone one.
        is_noisy = heard_mean - own_mean > self._most_loss * own_mean
        too_much = (lost_mean - USUAL_LOSS * own_mean) * is_noisy
        interference = max(in_rests, standing_out, too_much)
        interference -= OWN_NOISE * heard_mean + OWN_REMOVED * removed_mean
        return float(np.clip(ALLOWANCE * interference / (removed_mean + TINY), 0, 1) ** 2)


class Tally:
    """Adds up the noise that was found, and the error that the output is expected to hold."""

    def __init__(self) -> None:
        self._noise = self._error = self._heard = self._kept = 0.0

    def add(self, heard: np.ndarray, talker: np.ndarray, output: np.ndarray) -> None:
        """All are `(bins, frames)`, and `talker` is the best estimate of what is wanted."""
        own, rest = (uniform_filter1d(np.abs(x) ** 2, 5, axis=0) for x in (talker, heard - talker))
        # Where talker and noise share a point, the estimate itself is uncertain.
        doubt = np.sum(own * (rest / (own + rest + TINY) + UNSEEN), dtype=float)
        self._noise += rest.sum(dtype=float) + doubt
        self._error += power_of(output - talker).sum() + doubt
        self._heard += power_of(heard).sum()
        self._kept += power_of(talker).sum()

    @property
    def warnings(self) -> list[str]:
        """A high gain is no good news if nobody is left."""
        text = (
            "next to nothing was kept, as all the sound was steady, or was not the talker's; check "
            "any `towards`, `mics`, `model` or `noise`"
        )
        return [text] * bool(self._kept < NOTHING * self._heard)

    @property
    def gain_db(self) -> float:
        """By how much the noise has fallen against the talker."""
        return float(10 * np.log10((self._noise + TINY) / (self._error + TINY)))


def is_much_softer(kept: np.ndarray, heard: np.ndarray) -> bool:
    """Whether a matched filter took more of `heard` than it would of a lone talker."""
    return bool(power_of(heard).sum() > (1 + MOST_LOSS) * power_of(kept).sum())


def power_of(spectra: np.ndarray) -> np.ndarray:
    """`Σ |x|²` `(frames,)` of `(bins, frames)`."""
    return np.sum(spectra.real**2 + spectra.imag**2, axis=0, dtype=float)
