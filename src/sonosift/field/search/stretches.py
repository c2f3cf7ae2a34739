"""Cross-spectra of chosen stretches of time: while each source sounds, and in the pauses."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from sonosift.dsp import speech, welch
from sonosift.dsp.covariance import adjoint, gevd, loaded
from sonosift.field.likelihood.bins import LOADING
from sonosift.field.measurement import Measurement
from sonosift.progress import steps

SINGULAR = 1e-6  # loading that single precision needs to keep a covariance positive


@dataclass(frozen=True, eq=False)
class Stretches:
    """One recording's measurements: `whole`, in each source's `turns`, and in the `rest`.

    `deepest` are the quietest stretches, and `pauses` the next quietest.
    """

    whole: Measurement
    deepest: Measurement
    pauses: Measurement
    rest: Measurement
    turns: list[Measurement]

    @classmethod
    def of(
        cls,
        whole: Measurement,
        votes: list[tuple[np.ndarray, np.ndarray]],
        loudness: np.ndarray,
        pause_shares: tuple[float, float],
    ) -> Self:
        """From each source's `votes`, as times and weights, and each frame's `loudness`."""
        assert whole.recording
        count, duration = _count(whole), whole.recording.duration
        turns = np.array([_sounding(*own, count, duration) for own in votes])
        pauses = _pauses(loudness, count, pause_shares)
        masks = np.vstack([np.ones(count, bool), pauses, ~turns.any(axis=0), turns])
        whole, deepest, shallow, rest, *others = _measured_on(whole, masks)
        return cls(whole, deepest, shallow, rest, others)

    def above_pauses(self, measurement: Measurement) -> Measurement:
        """What `measurement` holds beyond the steady sound: their difference, kept positive."""
        steady = self.deepest.csm.astype(complex)
        loading = SINGULAR * max(steady.shape[1] / 4, 1)  # the largest eigenvalue grows so
        floor = loaded(steady, loading) + loading * loaded(measurement.csm, 1)
        ratios, _, back = gevd(measurement.csm, floor)
        excess = (back * np.maximum(ratios - 1, LOADING * ratios)[:, None]) @ adjoint(back)
        return replace(measurement, known_csm=excess.astype(np.complex64))


def _count(measurement: Measurement) -> int:
    """Into how many equal stretches, of about a syllable and at least a frame, it is cut."""
    recording = measurement.recording
    assert recording and measurement.frame
    length = max(
        speech.SYLLABLE * speech.time_scale(recording.rate) * recording.rate, measurement.frame
    )
    return max(int((recording.length - measurement.frame) / length), 1)


def _sounding(times: np.ndarray, weights: np.ndarray, count: int, duration: float) -> np.ndarray:
    """Which of `count` stretches lie within a word of the votes at `times` in `duration`."""
    tally = np.histogram(times, count, (0, duration), weights=weights)[0]
    size = round(speech.WORD_MARGIN / speech.SYLLABLE) | 1
    nearby = ndimage.convolve1d(tally, np.ones(size), mode="constant")
    return nearby >= min(1, nearby.max())


def _pauses(loudness: np.ndarray, count: int, shares: tuple[float, float]) -> np.ndarray:
    """Masks `(2, count)`: the quietest stretches of each turn, and the next quietest.

    `loudness` `(frames,)` is -inf in digital silence, which is no pause of the room.
    """
    starts = np.linspace(0, len(loudness), count, endpoint=False).astype(int)
    levels = np.add.reduceat(loudness, starts) / np.diff(starts, append=len(loudness)).clip(1)
    masks = np.zeros((2, count), bool)
    heard = np.flatnonzero(np.isfinite(levels))
    for turn in np.array_split(heard, max(round(len(heard) * speech.SYLLABLE / speech.TURN), 1)):
        ranked = turn[np.argsort(levels[turn])]
        deep, shallow = np.ceil(np.multiply(shares, len(turn))).astype(int)
        masks[0, ranked[:deep]] = masks[1, ranked[deep : max(shallow, deep + 1)]] = True
    return masks


def _measured_on(whole: Measurement, masks: np.ndarray) -> list[Measurement]:
    """`whole` on the stretches that each of `masks` `(n, stretches)` marks, in one pass."""
    assert whole.recording and whole.frame
    count, mics = masks.shape[1], whole.recording.channels
    totals = np.zeros((len(masks), len(whole.frequencies), mics, mics), np.complex64)
    shares = np.zeros(len(masks))
    parts = welch.segment_csms(whole.recording, whole.frame, whole.frequencies, count)
    for marks, (share, csm, _) in zip(masks.T, steps(parts, "Measuring", count), strict=True):
        csm *= np.float32(share)
        shares += share * marks
        for index in np.flatnonzero(marks):
            totals[index] += csm
    return [
        replace(
            whole,
            known_csm=total / np.float32(share or 1),
            snapshots=max(share * whole.snapshots, 1),
        )
        for total, share in zip(totals, shares, strict=True)
    ]
