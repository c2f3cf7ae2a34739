"""Whether an emitter only repeats what others sound: as an echo does, or an error of the model.

The phase between a source and such a copy drifts as they move, but their spectrograms rise and
fall together, from bin to bin.
"""

import numpy as np
import scipy

from sonosift.acoustics.geometry import distances
from sonosift.field.moving.blocks import between, squares
from sonosift.field.moving.fit import TINY, Emitter, Fit

SURROUNDINGS = 17  # bins, against whose mean each one's rise or fall is taken
SHORTEST_FRAME = 64  # samples
FRAMES_A_TURN = 6
MOST_BLOCKS = 3
SAME = 0.95  # coherence of two steering vectors at half the rate


def is_twin(emitter: Emitter, others: list[Emitter]) -> bool:
    """Whether the array hears a louder one of `others` at the same place, at all times.

    Sound that a Doppler shift folds about half the rate is not fitted in one step, and a second
    emitter on the first would take up the rest.
    """

    def vectors(one: Emitter) -> np.ndarray:
        return np.array([passage.snapshots.vectors[:, -1] for passage in one.passages])

    return any(
        squares(np.vecdot(vectors(emitter), vectors(other))).min() > SAME
        for other in others
        if other.power.sum() > emitter.power.sum()
    )


def likeness(fit: Fit, emitter: Emitter, others: list[Emitter], counts: np.ndarray) -> float:
    """About the share of the emitter's sound that is coherent with that of `others`.

    Each frequency weighs as `counts` `(bins,)` says.
    """
    if not others:
        return 0.0
    mic = int(distances(fit.steering.layout.centre, fit.steering.mics).argmin())
    frame = 4 * fit.blocks[0].guard
    if fit.motion.is_rotation:
        frame = min(frame, int(2 * np.pi * fit.rate / fit.motion.bending / FRAMES_A_TURN))
    frame = min(scipy.fft.next_fast_len(max(frame, SHORTEST_FRAME)), fit.blocks[0].length // 2)
    blocks = np.argsort([-squares(beam).sum() for beam in emitter.beams])[:MOST_BLOCKS]

    def spectrogram(one: Emitter) -> tuple[np.ndarray, np.ndarray]:
        sounds = [one.passages[n].sound_at(one.beams[n], mic) * fit.blocks[n].taper for n in blocks]
        frames = np.lib.stride_tricks.sliding_window_view(np.array(sounds), frame, axis=1)
        power = squares(scipy.fft.rfft(frames[:, :: frame // 2] * np.hanning(frame)))
        around = scipy.ndimage.uniform_filter1d(power, SURROUNDINGS).clip(TINY)
        return (power / around - 1).reshape(-1, power.shape[2]), around.reshape(-1, power.shape[2])

    own, loudness = spectrogram(emitter)
    counted = between(counts, np.linspace(0, len(counts), frame // 2 + 2))
    # Only what stands out counts, and not the skirts of a band, which all spectra may share.
    usual = loudness.mean(axis=0)
    loudest = scipy.ndimage.maximum_filter1d(usual, SURROUNDINGS // 2)
    weights = np.sqrt(loudness / loudest * counted)
    theirs = np.transpose([(spectrogram(other)[0] * weights).ravel() for other in others])
    own = (own * weights).ravel()
    shares = scipy.optimize.nnls(theirs, own)[0]
    return float(min(shares.sum(), np.linalg.norm(theirs @ shares) / (np.linalg.norm(own) + TINY)))
