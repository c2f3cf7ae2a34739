"""How the true motion may differ from a declared one.

A rate that is 0.1 % off carries a blade through a beam in a second, and no plate or tape measure
is that good. Each parameter here is in units of what such a declaration is usually off by.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sonosift.acoustics.motion import Motion
from sonosift.errors import Limitation
from sonosift.field.motions import Declared

PACE, DRIFT = 0.02, 0.002  # of a rate or speed: its mean's error, and its changes
HUB, TILT = 0.01, 0.02  # of the hub's distance from the array; radians
ASIDE = 0.1  # of those, across the way: a road's direction is better known than a speed
TRACK = 0.2  # of the distance covered, for each term of a track's polynomial
DEGREES = {"rpm": 3, "tacho": 0, "velocity": 2, "trajectory": 1, "track": 3}
NUDGE = 1e-4


@dataclass(frozen=True, eq=False)
class Adjustments:
    """Of the `declared` motion over `duration` seconds, for an array at `centre` `(3,)`.

    None of them moves the region at the recording's start.
    """

    declared: Declared
    duration: float
    centre: np.ndarray

    @cached_property
    def _terms(self) -> np.ndarray:
        """`(knots, degrees)`: polynomials that are 0 at the start, times their usual size."""
        times, degree = self.declared.motion.times, DEGREES[self.declared.kind]
        x = np.append(times, 0) / self.duration * 2 - 1
        terms = np.polynomial.legendre.legvander(x, degree)[:, 1:] / 2
        sizes = np.where(np.arange(degree) == 0, PACE, DRIFT)
        return (terms[:-1] - terms[-1]) * (TRACK if self.declared.kind == "track" else sizes)

    @property
    def count(self) -> int:
        degrees = self._terms.shape[1]
        return 4 + degrees if self.declared.motion.is_rotation else 3 * degrees

    def motion(self, parameters: np.ndarray) -> Motion:
        """The declared one, adjusted by `parameters` `(count,)`."""
        motion, ends = self.declared.motion, [0, self.duration]
        if not parameters.any():
            return motion
        if not motion.is_rotation:
            distance = np.linalg.norm(
                motion.velocity(np.linspace(0, self.duration, 9)), axis=1
            ).mean()
            changes = distance * self.duration * self._terms @ parameters.reshape(-1, 3)
            way = np.diff(motion.at(motion.hub, ends), axis=0)[0]
            if self.declared.kind == "track":  # one that was held to a plane stays in it
                changes *= np.ptp(motion.shifts, axis=0) > NUDGE * distance * self.duration
            elif way.any():
                along = np.outer(changes @ way, way) / (way @ way)
                changes = along + ASIDE * (changes - along)
            return replace(motion, shifts=motion.shifts + changes)
        across = np.linalg.svd(motion.axis[None])[2][1:]
        hub = motion.hub + HUB * np.linalg.norm(motion.hub - self.centre) * parameters[:2] @ across
        axis = motion.axis + TILT * parameters[2:4] @ across
        turns = motion.turns + np.diff(motion.turned(ends)) * (self._terms @ parameters[4:])
        return replace(motion, hub=hub, axis=axis / np.linalg.norm(axis), turns=turns)

    def nudged(self, parameters: np.ndarray) -> list[Motion]:
        """The motion with each parameter in turn `NUDGE` higher."""
        return [self.motion(parameters + step) for step in NUDGE * np.eye(self.count)]

    def note(self, used: Motion) -> list[Limitation]:
        """What was changed, if anything."""
        declared, ends = self.declared.motion, [0, self.duration]
        if used is declared or self.declared.kind == "track":
            return []
        if used.is_rotation:
            rpm = 60 * np.diff(used.turned(ends))[0] / self.duration
            found = f"{rpm:.5g} rpm about the hub {_listed(used.hub)} and axis {_listed(used.axis)}"
        else:
            velocity = np.diff(used.at(used.hub, ends), axis=0)[0] / self.duration
            found = f"a mean velocity of {_listed(velocity)} m/s"
        return [Limitation(f"the sound fits {found} better than what was given, so that was used")]


def _listed(vector: np.ndarray) -> str:
    return ",".join(f"{value:z.3f}".rstrip("0").rstrip(".") for value in vector)
