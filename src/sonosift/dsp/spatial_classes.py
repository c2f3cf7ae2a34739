"""Sources in a room as classes of a cACGMM: when each sounds, and its part of a channel.

There is one class for each source, and a last one for the rest. A source's shape starts as its
direct sound plus a diffuse field, and is then learned with its echoes. The classes' weights follow
time and are shared by all bins. A recording is taken in blocks, each of which starts from what the
earlier ones have taught, so memory is bounded and a talker may shift in their seat.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d

from sonosift.dsp import hermitian
from sonosift.dsp.cacgmm import Mixture, squared_norms
from sonosift.dsp.covariance import TINY, diagonal, inverse_root
from sonosift.dsp.local_gaussian import wiener_images
from sonosift.parallel import map_slices

SELF_NOISE = 0.01  # of the diffuse field: keeps small arrays from trusting their finest differences
REVERBERATION = 1.0  # over the direct sound, at the start: also covers errors of direction
PRIOR_COUNT = 4.0  # frames that the geometry counts for: a sentence outweighs it
MEMORY = 50.0  # frames that earlier blocks count for at most: a turn in a new posture outweighs it
FIXED = 1e6  # frames, which no block outweighs
LEAST_WEIGHT = 1e-3  # lets a class return to a frame that it has lost
BLOCK_BINS = 64

ONSET_RISE = 4.0  # over the frames before: the direct sound leads, so the geometry holds
ONSET_MEMORY, ONSET_SPREAD, ONSET_ROUNDS = 3, 9, 2  # frames before; frames that share votes
SPARE_VOTES = 0.3  # a frame and class: steady sources, which have no onsets, stay in the race
REST_WEIGHT = 0.2  # at the start; onsets say nothing of it
WEIGHT_SPREAD = 5  # frames, so that a class learns the echoes of its own syllables
LEARNING_ROUNDS, SHARING_ROUNDS = 7, 4
FRESH_WEIGHT = 0.1  # given to every class before the shares, so that faint ones are heard again

SILENT_WEIGHT = 1e-3  # a round, on a source outside its activity: a plain miss is still heard
ROUNDS_ALONE, ROUNDS_TOGETHER = 3, 14  # shapes settle slowly where no source is heard alone
PURITY = 4  # the power of a source's share of a frame, by which the frame teaches its shape
WIENER_ROUNDS = 2


class SpatialClasses:
    """How an array hears each source, as learned so far.

    Parameters
    ----------
    vectors : ndarray, (bins, mics, sources)
        The direct sound's steering vectors, at any scale.
    coherence : ndarray, (bins, mics, mics)
        The channels' cross-spectra in a diffuse field.
    prominence : ndarray, (bins, sources), optional
        Factors from 1 up on a source's weight, in bins where it is known to be concentrated.
        Without them a tone, which holds next to none of the bins, is lost to another class.
    """

    def __init__(
        self, vectors: np.ndarray, coherence: np.ndarray, prominence: np.ndarray | None = None
    ) -> None:
        mics, sources = vectors.shape[1:]
        whitener = inverse_root(coherence, SELF_NOISE)
        self._whitener = whitener.astype(np.complex64)
        self._restorer = np.linalg.inv(whitener)
        scale = diagonal(coherence).sum(axis=1, keepdims=True) / (squared_norms(vectors) + TINY)
        direct = (whitener @ vectors * np.sqrt(scale)[:, None]).swapaxes(1, 2).astype(np.complex64)
        direct = np.pad(direct, ((0, 0), (0, 1), (0, 0)))
        shapes = hermitian.packed(direct[..., None] * direct[..., None, :].conj())
        shapes[..., :: mics + 1] += REVERBERATION
        self._geometry = hermitian.normalised(shapes)
        self._shapes, self._counts = self._geometry.copy(), np.full(sources + 1, PRIOR_COUNT)
        self._prominence = np.ones((1, sources + 1, 1), np.float32)
        if prominence is not None and prominence.max() > 1:
            with_rest = np.pad(prominence, ((0, 0), (0, 1)), constant_values=1)
            self._prominence = with_rest[..., None].astype(np.float32)

    def posteriors(self, spectra: np.ndarray) -> np.ndarray:
        """Who dominates each point of the next block, with nothing known of who sounds when.

        Parameters
        ----------
        spectra : ndarray, (bins, mics, frames)
            Frames should last about a syllable and overlap by half.

        Returns
        -------
        ndarray, (bins, sources, frames)
            Probabilities. What they lack to 1 is the rest's.
        """
        mics, loudness = spectra.shape[1], loudness_weights(squared_norms(spectra))
        white, _ = self._whitened(spectra.astype(np.complex64))
        weights = self._onset_weights(white, squared_norms(spectra))
        mixture = Mixture(white, self._shapes, self._counts)
        for _ in range(LEARNING_ROUNDS):
            shares = mixture.step(weights * self._prominence).mean(axis=0)
            # Favouring the leader keeps a silent source's class from learning another's echoes.
            # The fewer the microphones, the more alike the classes, and the more this is needed.
            weights = uniform_filter1d(shares, WEIGHT_SPREAD).clip(0) ** (1 + 1 / mics)
            weights += LEAST_WEIGHT
        self._remember(np.arange(len(shares)), mixture.shapes, shares)
        weights = shares + FRESH_WEIGHT
        for _ in range(SHARING_ROUNDS):
            posterior = mixture.step(weights * self._prominence, learn=False)
            weights = np.einsum("fkt,ft->kt", posterior, loudness) / len(spectra) + LEAST_WEIGHT
        return posterior[:, :-1]

    def images(
        self, spectra: np.ndarray, active: np.ndarray, reference: int, learn: bool = True
    ) -> np.ndarray:
        """Each source's part of channel `reference` in the next block.

        Parameters
        ----------
        spectra : ndarray, (bins, mics, frames)
            Single precision. They are overwritten.
        active : ndarray of bool, (sources, frames)
            Where each source may be heard.
        reference : int
        learn : bool
            Whether the shapes follow the block. If nothing in it changes with time, they would
            split each bin at random.

        Returns
        -------
        ndarray, (bins, sources, frames)
        """
        present, shape = np.flatnonzero(active.any(axis=1)), (len(spectra), *active.shape)
        if not len(present):
            return np.zeros(shape, np.complex64)
        fit_in_place = len(active) <= spectra.shape[1]
        images = spectra[:, : len(active)] if fit_in_place else np.empty(shape, np.complex64)
        classes = np.append(present, len(active))
        white, scale = self._whitened(spectra)
        mixture = Mixture(
            white, self._shapes[:, classes], self._counts[classes] if learn else FIXED
        )
        posterior, shares = self._guided(mixture, active[present], self._prominence[:, classes])
        purity = (shares / shares[:-1].sum(axis=0)).clip(0.01, 1) ** PURITY
        purity[-1] = 1

        def separate(part: slice) -> None:
            # Loud points hold the least noise, and they are what the filters must get right.
            power = squared_norms(white[part])[:, None]
            teaching = posterior[part] * purity
            sums = hermitian.weighted_sums(white[part], teaching / np.sqrt(power + TINY))
            shapes = mixture.shrunk(sums, posterior[part].sum(axis=2, keepdims=True), part)
            mixture.shapes[part] = shapes
            # A class that sounds keeps a little of every point, from which its power can grow.
            powers = (posterior[part] + 0.01 * shares) * power
            output = self._restorer[part, reference] * scale[part]
            parts = wiener_images(white[part], shapes, powers, output, WIENER_ROUNDS)
            images[part] = 0
            images[part, present] = parts[:, :-1]

        map_slices(separate, len(white), BLOCK_BINS)
        self._remember(classes, mixture.shapes, shares)
        return images

    def _whitened(self, spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`spectra`, changed so that a diffuse field is white and each bin's power is about 1.

        The scales `(bins, 1)` that they were divided by come second.
        """
        scale = np.empty((len(spectra), 1), np.float32)

        def whiten(part: slice) -> None:
            white = self._whitener[part] @ spectra[part]
            scale[part, 0] = np.abs(white).mean(axis=(1, 2)) + TINY
            np.multiply(white, 1 / scale[part, None], out=spectra[part])

        map_slices(whiten, len(spectra), BLOCK_BINS)
        return spectra, scale

    def _onset_weights(self, white: np.ndarray, power: np.ndarray) -> np.ndarray:
        """The classes' weights `(classes, frames)` by the geometry, at the onsets alone."""
        before = np.pad(power[:, :-1], ((0, 0), (1, 0)))
        before = uniform_filter1d(before, ONSET_MEMORY, origin=ONSET_MEMORY // 2)
        onsets = (power > ONSET_RISE * before).astype(np.float32)
        mixture, weights = Mixture(white, self._geometry), np.ones((len(self._counts), 1))
        for _ in range(ONSET_ROUNDS):
            votes = np.einsum("fkt,ft->kt", mixture.step(weights, learn=False), onsets)
            votes = uniform_filter1d(votes, ONSET_SPREAD).clip(0) + SPARE_VOTES
            weights = votes / votes.sum(axis=0)
        weights[-1] = REST_WEIGHT
        return weights

    @staticmethod
    def _guided(
        mixture: Mixture, active: np.ndarray, prominence: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit `mixture` where its sources are `active`: the posteriors and frames' shares."""
        gates = np.full((len(active) + 1, active.shape[1]), REST_WEIGHT, np.float32)
        gates[:-1] = np.where(active, 1, SILENT_WEIGHT)
        together = np.sum(active & (active.sum(axis=0) > 1)) / active.sum()
        weights = gates
        for _ in range(round(ROUNDS_ALONE + (ROUNDS_TOGETHER - ROUNDS_ALONE) * together**2)):
            posterior = mixture.step(weights * prominence)
            shares = posterior.mean(axis=0)
            weights = (shares + LEAST_WEIGHT) * gates
        return posterior, shares

    def _remember(self, classes: np.ndarray, shapes: np.ndarray, shares: np.ndarray) -> None:
        """Take over the `shapes` of `classes`, as far as each has had frames to itself."""
        led = np.sum(shares > 0.5, axis=1)
        step = (led / (led + self._counts[classes]))[:, None]
        self._shapes[:, classes] += step * (shapes - self._shapes[:, classes])
        self._counts[classes] = np.minimum(self._counts[classes] + led, MEMORY)


def loudness_weights(power: np.ndarray) -> np.ndarray:
    """Weights `(bins, frames)` of mean 1 in each frame, high where a bin is louder than usual.

    With them a talker is not outvoted by the many bins that hold only noise.
    """
    weights = np.sqrt(power / (power.mean(axis=1, keepdims=True) + TINY))
    return weights / (weights.mean(axis=0) + TINY)
