"""One block of spectra in, the talker at the reference out; statistics carry over.

A shape is a covariance of trace 1: where a sound comes from, whatever its power.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from sonosift.dsp import filters, speech
from sonosift.dsp.cacgmm import directions_of, squared_norms
from sonosift.dsp.covariance import (
    TINY,
    Gevd,
    RunningCovariance,
    adjoint,
    covariance,
    diagonal,
    gevd,
    loaded,
    unit_trace,
)
from sonosift.parallel import map_slices, own_threads
from sonosift.rtf import survey
from sonosift.rtf.matching import Matcher
from sonosift.rtf.prior import Match, Prior

METHODS = ("wiener", "mvdr", "mpdr", "lcmv", "noise-reference")
# The mixture's share in a class's shape, which forgives the errors of what the shape came from.
SAME_ROOM_BREADTH, OTHER_ROOM_BREADTH, NOISE_BREADTH = 0.03, 0.2, 0.15
OTHER_ROOM_ROUNDS = 4  # of the cACGMM, which then has to learn the reverberation from the data
EIGENVALUE_GAP = 3.0  # λ₁ / λ₂² against the noise: with less, a beam may follow a second source
NOISE_FLOOR = 0.6  # of its mean: masks miss the noise while the talker is louder
# These keep a clean recording from being filtered. The noise is at most so many times the power
QUIET_SHARE, QUIET_FACTOR = 0.1, 6.0  # of the quietest share of the frames,
OWN_SPREAD, SPREAD_FACTOR = 0.1, 4.0  # or beside a bin's main component, less the talker's own.


@dataclass(frozen=True, eq=False)
class _Block:
    """`spectra` and their `directions` `(bins, mics, frames)`, and `power` `(bins, frames)`.

    `mixture` and `shape` are the running covariances of the spectra and of the directions. Without
    a prior, `against_noise` is the GEVD of the mixture and the noise.
    """

    spectra: np.ndarray
    directions: np.ndarray
    power: np.ndarray
    mixture: np.ndarray
    shape: np.ndarray
    against_noise: Gevd | None


@dataclass(frozen=True, eq=False)
class _Stay:
    """The `frames` in which the talker keeps one `shape`, and the `posterior` of those frames."""

    frames: slice
    shape: np.ndarray
    posterior: np.ndarray


class Cleaner:
    """Filters consecutive blocks of `speech_stft(rate)`. Needs the `prior`, or the `noise`.

    The blocks hold the `mics` of the prior, with the reference in `row`. `noise` is a covariance
    `(bins, mics, mics)`. `match` is the talker's latest match with the prior.
    """

    def __init__(
        self,
        prior: Prior | None,
        noise: np.ndarray | None,
        mics: np.ndarray,
        row: int,
        rate: float,
        method: str,
    ) -> None:
        self._prior, self._noise, self._mics, self._row = prior, noise, mics, row
        self._rate, self._method = rate, method
        frames_a_second = rate / survey.speech_stft(rate).hop
        self._memory = round(speech.NOISE_MEMORY * frames_a_second)
        self._stay_frames = max(round(speech.SHORTEST_STAY * frames_a_second), 1)
        self._running: dict[str, RunningCovariance] = {}
        self._scale = 0.0  # of the first sound: keeps single precision in range
        self._same_room = True
        self.match: Match | None = None

    @own_threads()
    def __call__(self, spectra: np.ndarray) -> np.ndarray:
        """`(bins, 1, frames)` from `(bins, mics, frames)`."""
        self._scale = self._scale or float(np.abs(spectra).max())
        if spectra.shape[1] < 2 or not spectra.any():
            return spectra[:, self._row, None] * (self._method != "noise-reference")
        block = self._measured((spectra / self._scale).astype(np.complex64, copy=False))
        stays = self._stays(block)
        posterior = np.hstack([stay.posterior for stay in stays])
        if self._method != "wiener":
            weights = self._beamformer(block, posterior)
            return self._scale * filters.apply_weights(weights, block.spectra)
        clean = self._wiener(block, stays, posterior)
        if block.against_noise:
            clean = self._with_gevd_beam(block.spectra, block.against_noise, clean)
        return self._scale * self._backed_off(block, clean, stays[-1].shape)

    def _measured(self, spectra: np.ndarray) -> _Block:
        directions = directions_of(spectra)
        mixture, shape = self._mean("mixture", spectra), self._mean("shape", directions)
        against_noise = None
        if self._prior is None and self._noise is not None:
            against_noise = gevd(mixture, loaded(self._noise / self._scale**2, 1e-5))
        return _Block(spectra, directions, squared_norms(spectra), mixture, shape, against_noise)

    def _mean(
        self, name: str, vectors: np.ndarray, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """The running covariance called `name`, after these frames."""
        if name not in self._running:
            self._running[name] = RunningCovariance(*vectors.shape[:2], memory=self._memory)
        return self._running[name].add(vectors, weights)

    def _stays(self, block: _Block) -> list[_Stay]:
        """Who the talker is in each stretch of frames, and which points are the talker's."""
        if self._prior is None:
            assert block.against_noise
            talkers = [(slice(None), _shape_above_noise(block.against_noise))]
        else:
            talkers = self._matched_shapes(self._prior, block)
        noise = block.shape
        if self._noise is not None:
            noise = (1 - NOISE_BREADTH) * unit_trace(self._noise) + NOISE_BREADTH * block.shape
        rounds = 1 if self._same_room else OTHER_ROOM_ROUNDS
        stays = []
        for frames, shape in talkers:
            directions = block.directions[..., frames]
            posterior = survey.talker_posterior(directions, shape, noise, rounds)
            stays.append(_Stay(frames, shape, posterior))
        return stays

    def _matched_shapes(self, prior: Prior, block: _Block) -> list[tuple[slice, np.ndarray]]:
        matcher = Matcher(prior, self._mics, block.directions, block.power, block.shape)
        parts = max(block.spectra.shape[2] // self._stay_frames, 1)
        matches = matcher.matches(parts, self.match)
        self.match, self._same_room = matches[-1], matcher.mismatch_test(matches).same_room
        if not self._same_room:  # then changes of position are chance
            matches = matcher.matches()
        breadth = SAME_ROOM_BREADTH if self._same_room else OTHER_ROOM_BREADTH
        shapes = []
        for match in matches:
            modelled = prior.covariance(match, self._mics, self._same_room)
            shapes.append((match.frames, (1 - breadth) * modelled + breadth * block.shape))
        return shapes

    def _wiener(self, block: _Block, stays: list[_Stay], posterior: np.ndarray) -> np.ndarray:
        noise = unit_trace(self._mean("noise shape", block.directions, 1 - posterior))
        shares = [posterior * block.power, (1 - posterior) * block.power]
        powers = uniform_filter1d(shares, 3, axis=1).clip(0)
        powers[1] += NOISE_FLOOR * powers[1].mean(axis=1, keepdims=True) + TINY
        parts = []
        for stay in stays:
            talker = unit_trace(covariance(block.directions[..., stay.frames], stay.posterior))
            if self._same_room:  # then the given shape is better than what one stay can measure
                talker = (2 * stay.shape + talker) / 3
            spectra = block.spectra[..., stay.frames]
            parts.append(
                time_varying_wiener(spectra, talker, noise, powers[..., stay.frames], self._row)
            )
        return np.concatenate(parts, axis=2)

    def _with_gevd_beam(
        self, spectra: np.ndarray, against_noise: Gevd, clean: np.ndarray
    ) -> np.ndarray:
        """Where one component stands far above a steady noise, its beam is better than masks."""
        eigenvalues, analysis, synthesis = against_noise
        first, second = eigenvalues[:, -1].clip(1), eigenvalues[:, -2].clip(1)
        gain = synthesis[:, self._row, -1] * (1 - 1 / first)
        beam = (gain[:, None, None] * analysis[:, -1:]).astype(np.complex64) @ spectra
        # The gap of one bin is chance, so it is averaged over a voice's harmonic spacing.
        width = int(speech.PITCH / self._rate * 2 * (len(first) - 1)) // 2 * 2 + 1
        log_gap = uniform_filter1d(np.log(first) - 2 * np.log(second), width)
        # 1 / (1 + (EIGENVALUE_GAP / gap)²), in a form that silent noise cannot overflow.
        trust = (1 + np.tanh(log_gap - np.log(EIGENVALUE_GAP))) / 2
        return clean + trust.astype(np.float32)[:, None, None] * (beam - clean)

    def _backed_off(self, block: _Block, clean: np.ndarray, talker: np.ndarray) -> np.ndarray:
        """`clean`, moved back towards the input if more was removed than can have been noise."""
        unfiltered = block.spectra[:, self._row, None]
        change = clean - unfiltered
        removed = squared_norms(change).sum() / (squared_norms(unfiltered).sum() + TINY)
        allowed = min(1, self._most_noise(block, talker) / (removed + TINY))
        return unfiltered + np.float32(allowed) * change

    def _most_noise(self, block: _Block, talker: np.ndarray) -> float:
        """The share of the sound that can be noise, judged by its pauses and by its directions."""
        frame_power, bin_power = block.power.sum(axis=0), diagonal(block.mixture).sum(axis=1)
        total = bin_power.sum()
        quiet = np.quantile(frame_power[frame_power > 0], QUIET_SHARE)
        if self._noise is not None:
            quiet = max(quiet, diagonal(self._noise).sum() / self._scale**2)
        shape = unit_trace(block.mixture)
        purity = np.linalg.norm(shape, axis=(1, 2))
        norms = purity * np.linalg.norm(talker, axis=(1, 2))
        correlation = np.einsum("fij,fji->f", shape, talker).real / (norms + TINY)
        spread = SPREAD_FACTOR * max(bin_power @ (1 - purity) / total - OWN_SPREAD, 0)
        held_by_others = bin_power @ (correlation < 0.5) / total
        return max(QUIET_FACTOR * quiet / total, spread + held_by_others)

    def _beamformer(self, block: _Block, posterior: np.ndarray) -> np.ndarray:
        """The weights `(bins, mics)` of the methods that do not follow time."""
        talker = self._mean("talker", block.spectra, posterior)
        noise = loaded(self._mean("noise", block.spectra, 1 - posterior), survey.NOISE_LOADING)
        row = self._row
        if self._method == "mvdr":
            return filters.covariance_mvdr(talker, noise, row)
        steering = talker[..., row] / (talker[:, row, row, None].real + TINY)
        if self._method == "mpdr":
            return filters.mpdr(talker + noise, steering)
        if self._method == "noise-reference":
            return filters.noise_reference(talker + noise, steering, row)
        return _nulling_weights(talker, noise, steering)


def time_varying_wiener(
    spectra: np.ndarray, talker: np.ndarray, noise: np.ndarray, powers: np.ndarray, row: int
) -> np.ndarray:
    """`eᴴ p S (p S + q N)⁻¹ x` `(bins, 1, frames)`, where `e` picks `row`.

    `talker` `S` and `noise` `N` are shapes `(bins, mics, mics)`, and `powers` `(2, bins, frames)`
    holds `p` and `q`. One GEVD a bin makes every point's inverse diagonal.
    """

    def solve(part: slice) -> np.ndarray:
        # Masks leak the talker into the noise, and the loading keeps that from being cancelled.
        eigenvalues, analysis, synthesis = gevd(talker[part], loaded(noise[part], 1e-3))
        own = eigenvalues.clip(0).astype(np.float32)[..., None] * powers[0, part, None]
        components = analysis.astype(np.complex64) @ spectra[part]
        kept = own / (own + powers[1, part, None]) * components
        return synthesis[:, row, None].astype(np.complex64) @ kept

    return np.concatenate(map_slices(solve, len(spectra)))


def _shape_above_noise(against_noise: Gevd) -> np.ndarray:
    eigenvalues, _, synthesis = against_noise
    excess = (eigenvalues - 1).clip(0.02)  # a bin without the talker gets the noise's shape
    return unit_trace((synthesis * excess[:, None]) @ adjoint(synthesis))


def _nulling_weights(talker: np.ndarray, noise: np.ndarray, steering: np.ndarray) -> np.ndarray:
    """LCMV, with a null on the component in which the noise exceeds the talker the most."""
    _, _, synthesis = gevd(noise, loaded(talker, 1e-2))
    interferer = directions_of(synthesis[..., -1:])[..., 0]
    interferer *= np.linalg.norm(steering, axis=1, keepdims=True)
    constraints = np.stack([steering, interferer], axis=2)
    # The loading gives up the null where the interferer looks like the talker.
    return filters.lcmv(noise, constraints, np.array([1.0, 0.0]), 1e-3)
