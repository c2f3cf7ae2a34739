"""One block of spectra in, the talker at the reference out; statistics carry over."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from sonosift.dsp import filters
from sonosift.dsp.covariance import (
    RunningCovariance,
    adjoint,
    covariance,
    diagonal,
    joint_diagonal,
    loaded,
)
from sonosift.parallel import map_slices, own_threads
from sonosift.rtf.masks import prior_covariance, talker_mask, unit_trace
from sonosift.rtf.matching import Match, Matcher, unit
from sonosift.rtf.prior import Prior

METHODS = ("wiener", "mvdr", "mpdr", "lcmv", "noise-reference")
MEMORY_FRAMES = 250  # 8 s, over which the noise is remembered
PART_FRAMES = 24  # 0.75 s: the shortest stay in one place that is followed
# The mixture's share in the talker's class, and rounds of masks: in the model's room, or not.
EXACT, ROUGH = (0.03, 1), (0.2, 4)
NOISE_BREADTH = 0.15  # the same for measured noise, which a short piece shows only in part
TOWERING = 3.0  # the strongest component over the square of the next, both against the noise
NOISE_FLOOR = 0.6  # of its mean: masks miss the noise while the talker is louder
QUIET_SHARE, QUIET_FACTOR = 0.1, 6.0  # noise is at most so much louder than in the quietest frames
OWN_SPREAD, SPREAD_FACTOR = 0.1, 4.0  # or than the power beside a bin's strongest component


class Cleaner:
    """For the `mics` of `prior`, with the reference in `row`. Needs the prior, or the `noise`."""

    def __init__(
        self, prior: Prior | None, mics: np.ndarray, row: int, noise: np.ndarray | None, method: str
    ) -> None:
        self._prior, self._mics, self._row = prior, mics, row
        self._noise, self._method = noise, method
        self._means: dict[str, RunningCovariance] = {}
        self._scale = 0.0
        self.match: Match | None = None
        self.same_room = True

    @own_threads()
    def __call__(self, spectra: np.ndarray) -> np.ndarray:
        """`(bins, 1, frames)` from `(bins, mics, frames)`."""
        self._scale = self._scale or float(np.abs(spectra).max())
        if spectra.shape[1] < 2 or not spectra.any():
            return spectra[:, self._row, None] * (self._method != "noise-reference")
        spectra = (spectra / self._scale).astype(np.complex64, copy=False)
        power, vectors = np.sum(np.abs(spectra) ** 2, axis=1), unit(spectra)
        shape, mixture = self._mean("shape", vectors), self._mean("mixture", spectra)
        stretches, other, rounds = self._classes(vectors, power, shape, mixture)
        masks = [talker_mask(vectors[..., part], own, other, rounds) for part, own in stretches]
        mask = np.hstack(masks)
        if self._method != "wiener":
            halves = self._mean("talker", spectra, mask), self._mean("rest", spectra, 1 - mask)
            weights = self._fixed_weights(*halves)
            return self._scale * filters.apply_weights(weights, spectra)

        noise = unit_trace(self._mean("noise", vectors, 1 - mask))
        levels = uniform_filter1d([mask * power, (1 - mask) * power], 3, axis=1).clip(0)
        levels[1] += NOISE_FLOOR * levels[1].mean(axis=1, keepdims=True) + 1e-20
        parts = []
        for (part, talker), own in zip(stretches, masks, strict=True):
            heard = unit_trace(covariance(vectors[..., part], own))
            talker = heard if rounds > 1 else (2 * talker + heard) / 3
            parts.append(self._wiener(spectra[..., part], talker, noise, levels[..., part]))
        clean, heard = np.concatenate(parts, axis=2), spectra[:, self._row, None]
        if self._prior is None:
            clean = self._with_beams(clean, spectra, mixture)
        removed = np.sum(np.abs(heard - clean) ** 2) / (np.sum(np.abs(heard) ** 2) + 1e-30)
        allowed = min(1, self._most_noise(power, mixture, stretches[-1][1]) / (removed + 1e-30))
        return self._scale * (heard + np.float32(allowed) * (clean - heard))

    def _mean(
        self, name: str, vectors: np.ndarray, weights: np.ndarray | None = None
    ) -> np.ndarray:
        if name not in self._means:
            self._means[name] = RunningCovariance(*vectors.shape[:2], memory=MEMORY_FRAMES)
        return self._means[name].add(vectors, weights)

    def _classes(
        self, vectors: np.ndarray, power: np.ndarray, shape: np.ndarray, mixture: np.ndarray
    ) -> tuple[list[tuple[slice, np.ndarray]], np.ndarray, int]:
        """The talker's covariance for each stretch of frames, the noise's, and rounds to refine."""
        other = shape
        if self._noise is not None:
            other = (1 - NOISE_BREADTH) * unit_trace(self._noise) + NOISE_BREADTH * shape
        if self._prior is None:
            assert self._noise is not None
            gains, _, back = self._above_noise(mixture)
            talker = unit_trace((back * (gains - 1).clip(0.02)[:, None]) @ adjoint(back))
            return [(slice(None), talker)], other, 1
        matcher = Matcher(self._prior, self._mics, vectors, shape)
        matches = matcher.matches(power, max(vectors.shape[2] // PART_FRAMES, 1), self.match)
        self.match, self.same_room = matches[-1], matcher.verdict(matches).same_room
        if not self.same_room:  # then changes of place are chance
            matches = matcher.matches(power, 1)
        breadth, rounds = EXACT if self.same_room else ROUGH
        priors = (prior_covariance(self._prior, m, self._mics, self.same_room) for m in matches)
        talkers = ((1 - breadth) * prior + breadth * shape for prior in priors)
        return list(zip((match.frames for match in matches), talkers, strict=True)), other, rounds

    def _above_noise(self, mixture: np.ndarray) -> tuple[np.ndarray, ...]:
        assert self._noise is not None
        return joint_diagonal(mixture, loaded(self._noise / self._scale**2, 1e-5))

    def _with_beams(
        self, clean: np.ndarray, spectra: np.ndarray, mixture: np.ndarray
    ) -> np.ndarray:
        """Where one component towers over a steady noise, its plain beam is better than masks."""
        gains, forth, back = self._above_noise(mixture)
        beam = (
            back[:, self._row, -1, None, None]
            * forth[:, -1:]
            * (1 - 1 / gains[:, -1:, None].clip(1))
        )
        tower = uniform_filter1d(np.log(gains[:, -1].clip(1) / gains[:, -2].clip(1) ** 2), 17)
        trust = (1 / (1 + (TOWERING * np.exp(-tower)) ** 2)).astype(np.float32)[:, None, None]
        return clean + trust * (beam.astype(np.complex64) @ spectra - clean)

    def _wiener(
        self, spectra: np.ndarray, talker: np.ndarray, noise: np.ndarray, levels: np.ndarray
    ) -> np.ndarray:
        """`eᴴ p S (p S + q N)⁻¹ x`, with powers `p` and `q` for each point."""

        def solve(part: slice) -> np.ndarray:
            gains, forth, back = joint_diagonal(talker[part], loaded(noise[part], 1e-3))
            gains = gains.clip(0).astype(np.float32)[..., None]
            parts = forth.astype(np.complex64) @ spectra[part]
            own, other = levels[:, part, None]
            kept = gains * own / (gains * own + other) * parts
            return back[:, self._row, None].astype(np.complex64) @ kept

        return np.concatenate(map_slices(solve, len(spectra)))

    def _most_noise(self, power: np.ndarray, mixture: np.ndarray, talker: np.ndarray) -> float:
        """The share of the sound that can be noise. Removing more would harm a clean recording."""
        frames, total = power.sum(axis=0), diagonal(mixture).sum(axis=1)
        quiet = np.quantile(frames[frames > 0], QUIET_SHARE) / total.sum()
        if self._noise is not None:
            quiet = max(quiet, diagonal(self._noise).sum() / self._scale**2 / total.sum())
        shape = unit_trace(mixture)
        purity = np.linalg.norm(shape, axis=(1, 2))
        alike = np.einsum("fij,fji->f", shape, talker).real / (
            purity * np.linalg.norm(talker, axis=(1, 2)) + 1e-30
        )
        spread = SPREAD_FACTOR * max(total @ (1 - purity) / total.sum() - OWN_SPREAD, 0)
        return max(QUIET_FACTOR * quiet, spread + total @ (alike < 0.5) / total.sum())

    def _fixed_weights(self, talker: np.ndarray, noise: np.ndarray) -> np.ndarray:
        noise = loaded(noise, 1e-4)
        mixture, row = talker + noise, self._row
        if self._method == "mvdr":
            return filters.covariance_mvdr(talker, noise, row)
        steering = talker[..., row] / (talker[:, row, row, None].real + 1e-30)
        if self._method == "mpdr":
            return filters.mpdr(mixture, steering)
        if self._method == "noise-reference":
            return filters.noise_reference(mixture, steering, row)
        # The null goes on the component in which the noise exceeds the talker the most.
        rival = joint_diagonal(noise, loaded(talker, 1e-2))[2][..., -1]
        rival *= (np.linalg.norm(steering, axis=1) / np.linalg.norm(rival, axis=1))[:, None]
        return filters.lcmv(noise, np.stack([steering, rival], axis=2), np.array([1.0, 0.0]), 1e-3)
