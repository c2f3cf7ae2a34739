"""One talker out of a block of spectra, by what is known of the talker or of the noise.

Statistics carry over from block to block. A shape is a covariance of trace 1: where a sound comes
from, whatever its power.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from sonosift.dsp import speech
from sonosift.dsp.cacgmm import directions_of, posteriors, squared_norms
from sonosift.dsp.covariance import (
    TINY,
    Gevd,
    RunningCovariance,
    adjoint,
    covariance,
    gevd,
    loaded,
    unit_trace,
)
from sonosift.dsp.relative import Rtf
from sonosift.parallel import map_slices
from sonosift.rtf import survey
from sonosift.rtf.cleaning.known import known_shape
from sonosift.rtf.matching import Matcher
from sonosift.rtf.prior import BLURRED_BINS, Match, Prior

# The mixture's share in a class's shape, which forgives the errors of what the shape came from.
SAME_ROOM_BREADTH, OTHER_ROOM_BREADTH, NOISE_BREADTH = 0.03, 0.2, 0.15
RTF_BREADTH, AREA_BREADTH = 0.2, 0.1
OTHER_ROOM_ROUNDS = 6  # of the cACGMM, which then has to learn the reverberation from the data
EIGENVALUE_GAP = 3.0  # λ₁ / λ₂² against the noise: with less, a beam may follow a second source
NOISE_FLOOR = 0.6  # of its mean: masks miss the noise while the talker is louder


@dataclass(frozen=True, eq=False)
class _Block:
    """`spectra` and their `directions` `(bins, mics, frames)`, and `power` `(bins, frames)`.

    `shape` is the running covariance of the directions. If only the noise is known, `against_noise`
    is the GEVD of the mixture and that noise.
    """

    spectra: np.ndarray
    directions: np.ndarray
    power: np.ndarray
    shape: np.ndarray
    against_noise: Gevd | None


@dataclass(frozen=True, eq=False)
class _Stay:
    """The `frames` in which the talker keeps one `shape`, and the `posterior` of those frames."""

    frames: slice
    shape: np.ndarray
    posterior: np.ndarray


class Selector:
    """Filters consecutive blocks of `speech_stft(rate)`. Needs the `talker`, or the `noise`.

    The blocks hold the talker's `mics`, with the reference in `row`. `noise` is a covariance
    `(bins, mics, mics)`, at the blocks' scale. `match` is the talker's latest match with a prior.
    """

    def __init__(
        self,
        talker: Prior | Rtf | None,
        noise: np.ndarray | None,
        mics: np.ndarray,
        row: int,
        rate: float,
    ) -> None:
        self._talker, self._noise, self._mics, self._row = talker, noise, mics, row
        self._rate, self._stft = rate, survey.speech_stft(rate)
        frames_a_second = rate / self._stft.hop
        self._memory = round(speech.NOISE_MEMORY * frames_a_second)
        self._stay_frames = max(round(speech.SHORTEST_STAY * frames_a_second), 1)
        self._sentence = round(speech.SENTENCE * frames_a_second)
        self._running: dict[str, RunningCovariance] = {}
        self._same_room = not isinstance(talker, Rtf)  # which may hold the direct sound alone
        band = np.divide(speech.VOICE_BAND, speech.time_scale(rate))
        self._voice = slice(*np.searchsorted(self._stft.frequencies(rate), band))
        self.match: Match | None = None

    def __call__(self, spectra: np.ndarray) -> np.ndarray:
        """`(bins, frames)` from `(bins, mics, frames)`, single and about 1 in size."""
        if spectra.shape[2] < 2 or spectra.shape[1] < 2 or not spectra.any():
            return spectra[:, self._row]
        block = self._measured(spectra)
        stays = self._stays(block)
        clean = self._wiener(block, stays, np.hstack([stay.posterior for stay in stays]))
        if block.against_noise:
            clean = self._with_gevd_beam(block.spectra, block.against_noise, clean)
        return clean[:, 0]

    def _measured(self, spectra: np.ndarray) -> _Block:
        directions = directions_of(spectra)
        shape, against_noise = self._mean("shape", directions), None
        if self._talker is None and self._noise is not None:
            against_noise = gevd(self._mean("mixture", spectra), loaded(self._noise, 1e-5))
        return _Block(spectra, directions, squared_norms(spectra), shape, against_noise)

    def _mean(
        self, name: str, vectors: np.ndarray, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """The running covariance called `name`, after these frames."""
        if name not in self._running:
            self._running[name] = RunningCovariance(*vectors.shape[:2], memory=self._memory)
        return self._running[name].add(vectors, weights)

    def _stays(self, block: _Block) -> list[_Stay]:
        """Who the talker is in each stretch of frames, and which points are the talker's."""
        if isinstance(self._talker, Prior):
            talkers = self._matched_shapes(self._talker, block)
        elif self._talker:
            given = known_shape(self._talker, self._mics, self._stft)
            talkers = [(slice(None), given + RTF_BREADTH * (block.shape - given))]
        else:
            assert block.against_noise
            talkers = [(slice(None), _shape_above_noise(block.against_noise))]
        noise = block.shape
        if not self._same_room:
            # The mixture has the talker's own echoes, which the given shape lacks. Were they left
            # in it, the noise's class would take the bins in which the talker is loudest.
            noise = uniform_filter1d(noise, BLURRED_BINS, axis=0)
        if self._noise is not None:
            noise = (1 - NOISE_BREADTH) * unit_trace(self._noise) + NOISE_BREADTH * block.shape
        # Without a pause to learn from, the classes would share out a lone talker's syllables.
        is_brief = block.spectra.shape[2] < self._sentence
        rounds = 1 if self._same_room or is_brief else OTHER_ROOM_ROUNDS
        is_loose = isinstance(self._talker, Prior) and self._talker.is_sparse and rounds > 1
        stays = []
        for frames, shape in talkers:
            directions = block.directions[..., frames]
            if is_loose:
                posterior = _posterior_by_frames(directions, shape, noise, self._voice)
            else:
                posterior = survey.talker_posterior(directions, shape, noise, rounds)
            stays.append(_Stay(frames, shape, posterior))
        return stays

    def _matched_shapes(self, prior: Prior, block: _Block) -> list[tuple[slice, np.ndarray]]:
        matcher = Matcher(prior, self._mics, block.directions, block.power, block.shape)
        parts = max(block.spectra.shape[2] // self._stay_frames, 1)
        matches = matcher.matches(parts, self.match)
        self.match, self._same_room = matches[-1], matcher.mismatch_test(matches).same_room
        if prior.is_sparse and len((area := prior.around(self.match)).indices) > 1:
            # The talker is between the positions, and has the echoes of none of them.
            self._same_room, shape = False, prior.covariance(area, self._mics)
            return [(slice(None), shape + AREA_BREADTH * (block.shape - shape))]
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


def _posterior_by_frames(
    directions: np.ndarray, talker: np.ndarray, noise: np.ndarray, voice: slice
) -> np.ndarray:
    """Like `survey.talker_posterior`, for a `talker` whose shape is too loose to decide a bin.

    All the bins of the `voice` together still tell in which frames the talker leads. Each class
    starts from its frames, so it is the same source in every bin.
    """
    votes = posteriors(directions[voice], [talker[voice], noise[voice]])[0].mean(axis=0)
    votes = uniform_filter1d(votes, 3)
    lead = (1 + np.tanh((votes - np.median(votes)) / (votes.std() + TINY))) / 2
    own, other = (unit_trace(covariance(directions, w[None] ** 2)) for w in (lead, 1 - lead))
    shapes = [(talker + own) / 2, (noise + 2 * other) / 3]
    return posteriors(directions, shapes, OTHER_ROOM_ROUNDS, survey.PRIOR_COUNTS)[0]


def _shape_above_noise(against_noise: Gevd) -> np.ndarray:
    eigenvalues, _, synthesis = against_noise
    excess = (eigenvalues - 1).clip(0.02)  # a bin without the talker gets the noise's shape
    return unit_trace((synthesis * excess[:, None]) @ adjoint(synthesis))
