"""Where each short frame's onsets come from. At an onset the direct sound leads its echoes.

A `Voter` keeps no state, so it serves whole recordings and a stream's windows alike.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, special
from scipy.fft import next_fast_len

from sonosift.acoustics.geometry import distances, sphere_directions
from sonosift.acoustics.steering import Steering
from sonosift.dsp import speech
from sonosift.dsp.covariance import covariance, loaded
from sonosift.dsp.stft import Stft
from sonosift.field.likelihood.bearings import Bearings, cell_numbers
from sonosift.field.likelihood.directional import PointModel, Points
from sonosift.field.measurement import Band
from sonosift.field.problem import Problem
from sonosift.field.search.settings import Voting

TINY = 1e-30
BACKGROUND_LOADING = 1e-4  # keeps a single steady source's covariance invertible


@dataclass(frozen=True, eq=False)
class Votes:
    """One vote for each frame whose onsets agree, in time order.

    Attributes
    ----------
    times : ndarray, (n,)
        Seconds, at the frame's centre.
    bearings : ndarray, (n, 3)
        See `Bearings`.
    weights : ndarray, (n,)
        From 0 to 1: how sure it is that direct sound came from there.
    strengths : ndarray, (n,)
        The log-likelihood ratio of that source to a diffuse field.
    novelty : ndarray, (n,)
        The share of that in bins where no other place has just sounded, so that it is no echo.
    """

    times: np.ndarray
    bearings: np.ndarray
    weights: np.ndarray
    strengths: np.ndarray
    novelty: np.ndarray

    def __len__(self) -> int:
        return len(self.times)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


@dataclass(frozen=True, eq=False)
class Voter:
    """Casts votes on the sound of `steering`'s array at `rate`, within `band`."""

    steering: Steering
    rate: float
    band: Band
    settings: Voting

    @cached_property
    def stft(self) -> Stft:
        hop = next_fast_len(round(self.seconds(speech.ONSET_FRAME) * self.rate / 2), real=True)
        return Stft(2 * hop, hop)

    @cached_property
    def bins(self) -> np.ndarray:
        """Those of `stft` that vote."""
        low, high = np.divide(speech.ONSET_BAND, speech.time_scale(self.rate))
        frequencies = self.stft.frequencies(self.rate)[:-1]
        low, high = max(low, self.band[0]), min(high, self.band[1])
        return np.flatnonzero((frequencies >= low) & (frequencies <= high))

    @cached_property
    def model(self) -> PointModel:
        frequencies, limits = self.stft.frequencies(self.rate)[self.bins], self.settings
        return PointModel(
            self.steering.plane_waves(), frequencies, limits.loading, limits.dominance
        )

    @cached_property
    def lead(self) -> int:
        """Frames at the start of any `spectra` that only serve as the past of the others."""
        return round(self.seconds(speech.PRECEDENCE) * self.rate / self.stft.hop) + 1

    def seconds(self, of_speech: float) -> float:
        return of_speech * speech.time_scale(self.rate)

    def spectra(self, samples: np.ndarray) -> np.ndarray:
        """The whitened spectra `(bins, mics, frames)` of `samples` `(mics, samples)`."""
        chosen = slice(self.bins[0], self.bins[-1] + 1)
        spectra = self.stft.forward(samples.astype(np.float32, copy=False), chosen)
        return self.model.whitener @ spectra

    def background(self, spectra: np.ndarray) -> np.ndarray:
        """The covariance `(bins, mics, mics)` of the quietest frames of some seconds of sound."""
        # Smoothed, or the troughs of a hum's beat would stand for all of it.
        levels = ndimage.uniform_filter1d(loudness(spectra), self.lead)
        is_quiet = levels <= np.quantile(levels, speech.PAUSE_SHARE, method="lower")
        return covariance(spectra[..., is_quiet])

    def onsets(self, spectra: np.ndarray, background: np.ndarray | None = None) -> Points:
        """The points that rise above their bin's recent past, and that `background` cannot give."""
        limits, power = self.settings, _power(spectra)
        # The frame just before overlaps this one, so it is no part of the past.
        past = sliding_window_view(power[:, :-2], self.lead - 1, axis=1).mean(axis=2)
        present = power[:, self.lead :]
        rises = (present > limits.rise * past) & (present > limits.leakage * present.max(axis=0))
        frames, bins = np.nonzero(rises.T)
        frames += self.lead
        values, power = spectra[bins, :, frames], power[bins, frames]
        points = Points(values / np.sqrt(power)[:, None], bins, frames)
        if background is None:
            return points
        return points.only(~_could_be_steady(points, power, background, limits.chance))

    def cast(self, onsets: Points, start: float = 0.0) -> Votes:
        """The votes of `onsets`, whose samples began at `start` seconds."""
        limits, bearings = self.settings, self._grid[1]
        frames, ratios = self.model.frame_ratios(onsets, self._table)
        is_clear = ratios.max(axis=1) > limits.prior_odds
        frames, ratios = frames[is_clear], ratios[is_clear]
        strengths = ratios.max(axis=1)
        posterior = np.exp(ratios - strengths[:, None])
        near = posterior * self._neighbourhoods[ratios.argmax(axis=1)]
        none = len(bearings) * np.exp(limits.prior_odds - strengths)
        mass = near.sum(axis=1)
        # Squared, so that many vague votes do not add up to a clear one.
        weights = (mass / (posterior.sum(axis=1) + none)) ** 2
        times = start + (frames + 1) * self.stft.hop / self.rate
        means, novelty = near @ bearings / mass[:, None], np.zeros(len(frames))
        if len(self.steering.mics) >= limits.sharp_mics or self.steering.is_directional:
            evidence = self.model.evidence(onsets, self._table, frames, ratios.argmax(axis=1))
            novelty = self._novelty(frames, means, evidence)
        return Votes(times, means, weights, strengths, novelty)

    def _novelty(
        self, frames: np.ndarray, bearings: np.ndarray, evidence: np.ndarray
    ) -> np.ndarray:
        """See `Votes`. An echo repeats its source's bins, and a second talker has others."""
        is_taken = np.zeros(evidence.shape, bool)
        for lag in range(1, self.lead):
            gaps = np.linalg.norm(bearings[lag:] - bearings[:-lag], axis=1)
            is_rival = (frames[lag:] - frames[:-lag] < self.lead) & (
                gaps > self.settings.vote_width
            )
            is_taken[lag:] |= is_rival[:, None] & (evidence[:-lag] > 0)
        return np.sum(evidence * ~is_taken, axis=1) / (evidence.sum(axis=1) + TINY)

    def direction(self, bearing: np.ndarray) -> np.ndarray:
        """A unit vector `(3,)` that has about this `bearing`."""
        directions, bearings = self._grid
        return directions[distances(bearings, bearing[None]).argmin()]

    @cached_property
    def _grid(self) -> tuple[np.ndarray, np.ndarray]:
        """Directions `(n, 3)` that the array tells apart, and their bearings."""
        limits, chart = self.settings, Bearings(self.model.steering)
        sharp = limits.grid_phase_step / chart.phase_rate(self.model.frequencies[-1])
        spacing = min(limits.grid_spacing, sharp)
        directions = sphere_directions(int(8 * np.pi / spacing**2), self.steering.layout.axes[0])
        bearings = chart.of(directions)
        # Where directions of one bearing still differ, each needs its own vector.
        places = directions if self.steering.has_lookalikes else bearings
        while True:
            central = np.argsort(np.linalg.norm((places / spacing + 0.5) % 1 - 0.5, axis=1))
            kept = central[np.unique(cell_numbers(places[central], spacing), return_index=True)[1]]
            if len(kept) <= limits.grid_points:
                return directions[kept], bearings[kept].astype(np.float32)
            spacing *= 1.1

    @cached_property
    def _table(self) -> np.ndarray:
        return self.model.table(self._grid[0])

    @cached_property
    def _neighbourhoods(self) -> np.ndarray:
        bearings = self._grid[1]
        gaps = distances(bearings, bearings).astype(np.float32)
        return np.exp(-0.5 * (gaps / self.settings.vote_width) ** 2)


def is_small(problem: Problem, limits: Voting) -> bool:
    """Whether a recording was made with so small an array that the wavefronts are about plane."""
    recording, steering = problem.measurement.recording, problem.steering
    if recording is None or steering.propagation.room or problem.options.multipoles:
        return False
    top = speech.HIGHEST_FREQUENCY / speech.time_scale(recording.rate)
    wavelengths = steering.layout.aperture * top / steering.speed_of_sound
    is_few = len(steering.mics) <= limits.most_mics or steering.is_directional
    return is_few and wavelengths <= limits.widest


def loudness(spectra: np.ndarray) -> np.ndarray:
    """The mean log power `(frames,)` over bins, which no single tone or band decides."""
    return np.log(_power(spectra) + TINY).mean(axis=0)


def _could_be_steady(
    points: Points, power: np.ndarray, background: np.ndarray, chance: float
) -> np.ndarray:
    """Whether steady sound gives all of a point, or its strongest component most of it."""
    levels, shapes = np.linalg.eigh(loaded(background.astype(complex), BACKGROUND_LOADING))
    shares = np.abs(points.vectors.conj()[:, None] @ shapes[points.bins])[:, 0] ** 2
    surprise = shares * power[:, None] / levels[points.bins]
    is_wholly = surprise.sum(axis=1) < special.gammainccinv(levels.shape[1], chance)
    return is_wholly | ((shares[:, -1] > 0.5) & (surprise[:, -1] < -np.log(chance)))


def _power(spectra: np.ndarray) -> np.ndarray:
    return (spectra.real**2 + spectra.imag**2).sum(axis=1)
