"""What the residual says of where an emitter is: Gauss-Newton steps, and error bars.

Displacing a source changes each microphone's time of emission. The part of that change which all
share only shifts the unknown signal, so the rest alone tells.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from sonosift.field.moving.fit import Emitter, Fit, as_made, on_beam
from sonosift.field.moving.passage import Passage

MODEL_ERROR = 1e-4  # of the sound: no bin counts as cleaner, so that none has all the weight
CHANCE = 4.0  # deviations by which a bin of a beam must exceed its noise before it counts
UNHEARD = 1e-9  # of the largest information


@dataclass(frozen=True, eq=False)
class Score:
    """The log-likelihood's `gradient` `(knots, 3)` and `information` `(knots, 3, 3)` for the
    source's displacement at each of `times` `(knots,)`, in seconds.

    `sharpness` is the information that a mismatch of one radian, rms over the array, would have.
    """

    times: np.ndarray
    gradient: np.ndarray
    information: np.ndarray
    sharpness: float

    @classmethod
    def of(cls, fit: Fit, emitter: Emitter, noise: np.ndarray, band: np.ndarray) -> Self:
        """`noise` `(bins,)` is the residual's density, and `band` says which bins count."""
        gain, weight = _weights(fit, emitter, noise, band)

        def work(n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            passage, beam = emitter.passages[n], emitter.beams[n]
            slope = _slope(beam) * on_beam(gain, len(beam))
            products = passage.correlate(slope * on_beam(weight, len(beam)), fit.residuals[n])
            changes = _centred(passage, passage.slopes())
            gradient = -(products[:, None] @ changes)[:, 0] * passage.window[:, None]
            spread = (changes * passage.shares[..., None]).swapaxes(1, 2) @ changes
            energy = _energy(passage, beam, gain * np.sqrt(weight))
            return passage.knots / fit.rate, gradient, spread * energy[:, None, None]

        times, gradient, information = map(np.concatenate, zip(*fit.each(work), strict=True))
        # Frequencies count as they do in the information, so the highest that matter set the scale.
        omega = np.linspace(0, np.pi, fit.bins)
        told = gain**2 * weight * emitter.power * omega**2
        sharpness = told.mean() ** 2 / max(np.mean(told * omega**2), 1e-300) * fit.duration
        return cls(times, gradient, information, float(sharpness))

    def along(self, jacobian: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and information of parameters that displace it by `(knots, 3, n)`."""
        flat = jacobian.reshape(-1, jacobian.shape[2])
        return self.gradient.ravel() @ flat, flat.T @ (self.information @ jacobian).reshape(
            flat.shape
        )


def place_jacobian(fit: Fit, emitter: Emitter, times: np.ndarray) -> np.ndarray:
    """`(times, 3, 3)`: how it is displaced at `times` if its `place` changes."""
    return fit.motion.poses(times)[0] if emitter.moves else np.tile(np.eye(3), (len(times), 1, 1))


def inverse(information: np.ndarray) -> np.ndarray:
    """With no bound, but finite, along what the array cannot hear."""
    floor = UNHEARD * np.trace(information) + 1e-100
    return np.linalg.inv(information + floor * np.eye(len(information)))


def standard_errors(
    fit: Fit, emitter: Emitter, band: np.ndarray, speed_error: float, position_error: float
) -> tuple[np.ndarray, np.ndarray]:
    """Metres `(3,)`: the random error, and that with a relative error of the speed of sound and
    one of the microphones' positions."""
    gain, weight = _weights(fit, emitter, fit.noise, band)
    free = emitter.free

    def work(n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        passage = emitter.passages[n]
        slopes = passage.slopes()
        turned = place_jacobian(fit, emitter, passage.knots / fit.rate)[..., free]
        changes = _centred(passage, slopes) @ turned
        energy = _energy(passage, emitter.beams[n], gain * np.sqrt(weight))
        pull = changes * (passage.shares * energy[:, None])[..., None]
        # A microphone's error changes its delay as the opposite one of the source would.
        by_mic = pull.transpose(1, 2, 0) @ (slopes * passage.doppler[..., None]).swapaxes(0, 1)
        return (
            np.tensordot(pull, changes, ([0, 1], [0, 1])),
            np.tensordot(passage.delays * passage.doppler, pull, 2),
            by_mic,
        )

    random, whole = np.zeros((2, 3))
    if free.any():
        information, by_speed, by_mic = (np.sum(p, 0) for p in zip(*fit.each(work), strict=True))
        covariance = inverse(information)
        random[free] = np.diag(covariance)
        whole[free] = (speed_error * covariance @ by_speed) ** 2
        whole[free] += position_error**2 * np.sum((covariance @ by_mic) ** 2, axis=(0, 2))
    reach = fit.steering.ranges(emitter.place[None])[0]
    return np.sqrt(random).clip(0, reach), np.sqrt(random + whole).clip(0, reach)


def _weights(
    fit: Fit, emitter: Emitter, noise: np.ndarray, band: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`(bins,)`: the Wiener gain of its beam, and the inverse of the noise there."""
    floor = MODEL_ERROR * (fit.total + fit.total.mean())
    own = as_made(
        (noise + floor) * (fit.blur if len(fit.emitters) > 1 else 1), emitter.doppler_factors()
    )
    chance = 1 + CHANCE * np.sqrt(2 * fit.bins / fit.duration)
    return band * (1 - chance * own / emitter.power.clip(own)).clip(0), 1 / own


def _slope(beam: np.ndarray) -> np.ndarray:
    return beam * (1j * np.linspace(0, np.pi, len(beam)))


def _energy(passage: Passage, beam: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """That of the filtered beam's slope near each knot, under the window."""
    signal = np.roll(scipy.fft.irfft(_slope(beam) * on_beam(gain, len(beam))), passage.step // 2)
    return np.add.reduceat(signal**2, passage.knots - passage.knots[0]) * passage.window


def _centred(passage: Passage, slopes: np.ndarray) -> np.ndarray:
    """How much earlier each microphone's sound was made `(knots, mics, 3)`, less their mean."""
    changes = slopes * passage.doppler[..., None]
    return changes - passage.shares[:, None] @ changes
