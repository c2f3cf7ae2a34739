"""Gauss-Newton steps for the emitters' places, and for the motion that they share."""

from dataclasses import dataclass, field

import numpy as np

from sonosift.field.motions import FASTEST
from sonosift.field.moving.adjusting import NUDGE, Adjustments
from sonosift.field.moving.fit import Emitter, Fit
from sonosift.field.moving.scoring import Score, inverse, place_jacobian

TRUST = 0.8  # radians, rms over the array, that a step may change
REACH = 0.3  # of its range, the same
BOLDEST = 4.0  # times a step, where the last ones fell short
NOTICEABLE = 0.12  # radians of mismatch, from which what was declared gives way: 0.06 dB
SIGNIFICANT = 60.0  # twice the log-likelihood ratio, the same
RELUCTANCE = 0.02  # radians of mismatch that a usual error of the motion counts as


@dataclass(eq=False)
class Placer:
    """For `fit`, by the `band` `(bins,)` of bins that count.

    `background` `(bins,)` is as `Scan.background` gives it. `parameters` are those of
    `adjustments`, and are `None` for as long as the declared motion holds.
    """

    fit: Fit
    band: np.ndarray
    adjustments: Adjustments
    background: np.ndarray = field(default_factory=lambda: np.ones(1))
    parameters: np.ndarray | None = None

    def settle(self, emitters: list[Emitter], steps: int, tolerance: float) -> None:
        """Move these until no step would change more than `tolerance` radians."""
        fit, last = self.fit, dict[Emitter, tuple[np.ndarray, np.ndarray]]()
        for _ in range(steps):
            if self.parameters is not None:
                emitters = fit.emitters
            scores = self._scores(emitters)
            shared = self._adjust(scores, tolerance)
            has_moved = False
            for emitter, score in scores.items():
                push = shared.get(emitter)
                step = self._step(emitter, score, push, last, tolerance)
                if step.any() or push is not None:
                    fit.move(emitter, emitter.place + step)
                    has_moved = True
            if not has_moved:
                break
            if len(emitters) > 1:
                fit.solve()

    def release(self) -> bool:
        """Free the emitters that are clearly off the region's plane. Whether there were any."""
        held = [emitter for emitter in self.fit.emitters if not emitter.free.all()]
        for emitter, score in self._scores(held).items():
            gradient, information = score.along(place_jacobian(self.fit, emitter, score.times))
            free = emitter.free
            gain = gradient @ inverse(information) @ gradient
            gain -= gradient[free] @ inverse(information[free][:, free]) @ gradient[free]
            if gain > max(NOTICEABLE**2 * score.sharpness, SIGNIFICANT):
                emitter.free = np.ones(3, bool)
        return any(emitter.free.all() for emitter in held)

    def _scores(self, emitters: list[Emitter]) -> dict[Emitter, Score]:
        noise = self.fit.noise * self.background
        return {emitter: Score.of(self.fit, emitter, noise, self.band) for emitter in emitters}

    def _step(
        self,
        emitter: Emitter,
        score: Score,
        push: np.ndarray | None,
        last: dict[Emitter, tuple[np.ndarray, np.ndarray]],
        tolerance: float,
    ) -> np.ndarray:
        """Metres `(3,)`. `push` is the step that goes with a change of the motion."""
        fit, free, step = self.fit, emitter.free, np.zeros(3)
        if push is not None:
            step[free] = push
        elif free.any():
            gradient, information = score.along(
                place_jacobian(fit, emitter, score.times)[..., free]
            )
            # What the array hardly hears, such as a far source's range, must not hold up the rest.
            own = inverse(information) @ gradient
            if np.linalg.norm(own) > (reach := REACH * emitter.nearest_range()):
                stiffness = np.linalg.norm(gradient) / reach * np.eye(free.sum())
                own = inverse(information + stiffness) @ gradient
            # A neighbour takes up some of each step, which the last one shows.
            before, slope = last.get(emitter, (own, gradient))
            if (fall := before @ (slope - gradient)) > 0:
                own *= np.clip(before @ information @ before / fall, 1, BOLDEST)
            if (gain := own @ information @ own) > max(tolerance**2 * score.sharpness, 0.1):
                step[free] = own * min(1, TRUST * np.sqrt(score.sharpness / gain))
                last[emitter] = step[free], gradient
        speed = fit.motion.top_speeds((emitter.place + step)[None])[0] * emitter.moves
        return step * (speed < FASTEST * fit.steering.speed_of_sound)

    def _adjust(self, scores: dict[Emitter, Score], tolerance: float) -> dict[Emitter, np.ndarray]:
        """Change the fit's motion if that is worth it. Returns the steps that go with it."""
        fit, count = self.fit, self.adjustments.count
        moving = {emitter: score for emitter, score in scores.items() if emitter.moves}
        sharpness = sum(score.sharpness for score in moving.values())
        if not sharpness or len(moving) < sum(emitter.moves for emitter in fit.emitters):
            return {}
        now = np.zeros(count) if self.parameters is None else self.parameters
        nudged, stiffness = self.adjustments.nudged(now), RELUCTANCE**2 * sharpness
        gradient, information, eliminated = -stiffness * now, stiffness * np.eye(count), {}
        for emitter, score in moving.items():
            here = fit.motion.at(emitter.place, score.times)
            shifts = [(motion.at(emitter.place, score.times) - here) / NUDGE for motion in nudged]
            by_place = place_jacobian(fit, emitter, score.times)[..., emitter.free]
            slope, curvature = score.along(np.dstack([*shifts, by_place]))
            cross = curvature[count:, :count]
            solved = inverse(curvature[count:, count:]) @ np.column_stack([slope[count:], cross])
            gradient += slope[:count] - cross.T @ solved[:, 0]
            information += curvature[:count, :count] - cross.T @ solved[:, 1:]
            eliminated[emitter] = solved, slope[count:] @ solved[:, 0]
        step = np.linalg.solve(information, gradient)
        gain, is_free = gradient @ step, self.parameters is not None
        if self.adjustments.declared.kind == "track" or is_free:
            least = max(tolerance**2 * sharpness, 1.0)
        else:
            least = max(NOTICEABLE**2 * sharpness, SIGNIFICANT)
        if gain <= least:
            return {}
        share = min(1, TRUST * np.sqrt(sharpness / (gain + sum(g for _, g in eliminated.values()))))
        motion = self.adjustments.motion(now + share * step)
        places = np.array([emitter.place for emitter in moving])
        if motion.top_speeds(places).max() >= FASTEST * fit.steering.speed_of_sound:
            return {}
        self.parameters, fit.motion = now + share * step, motion
        return {e: share * (own[:, 0] - own[:, 1:] @ step) for e, (own, _) in eliminated.items()}

    def restore(self, region_free: np.ndarray, plane: np.ndarray) -> bool:
        """Go back to the declared motion, and to the region's `plane` `(3,)` on its fixed axes,
        where others' sound alone had led away from them. Whether anything changed."""
        fit, changed = self.fit, False
        if self.parameters is None and all(
            np.array_equal(e.free, region_free) for e in fit.emitters if e.moves
        ):
            return False
        scores = self._scores([emitter for emitter in fit.emitters if emitter.moves])
        declared, places, losses = self.adjustments.declared, {}, []
        for emitter, score in scores.items():
            jacobian = place_jacobian(fit, emitter, score.times)
            shift = declared.motion.at(emitter.place, score.times) - fit.motion.at(
                emitter.place, score.times
            )
            losses.append(_loss(score, shift, jacobian[..., emitter.free]))
            flat = np.where(region_free, emitter.place, plane)
            loss = _loss(score, jacobian @ (flat - emitter.place), jacobian[..., region_free])
            if (emitter.free != region_free).any() and loss < NOTICEABLE**2 * score.sharpness:
                emitter.free, places[emitter] = region_free, flat
        sharpness = sum(score.sharpness for score in scores.values())
        is_near = sum(losses) <= max(NOTICEABLE**2 * sharpness, SIGNIFICANT) / 2
        if self.parameters is not None and declared.kind != "track" and is_near:
            self.parameters, fit.motion, changed = None, declared.motion, True
        for emitter in scores:
            if changed or emitter in places:
                fit.move(emitter, places.get(emitter, emitter.place))
        return changed or bool(places)


def _loss(score: Score, shift: np.ndarray, jacobian: np.ndarray) -> float:
    """Twice the log-likelihood that a `shift` `(knots, 3)` costs, after the best of `jacobian`."""
    information = score.along(np.dstack([shift, jacobian]))[1]
    cross = information[0, 1:]
    return float(information[0, 0] - cross @ inverse(information[1:, 1:]) @ cross)
