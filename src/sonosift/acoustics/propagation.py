"""How sound gets from a source to a microphone.

Every model here is a sum of paths, `a(f) = Σ_p amplitude_p · exp(-2πj·f·delay_p)`, scaled so that
a source's signal is the pressure that it makes at 1 m: `4π` times the Green's function.
"""

import math
from dataclasses import dataclass

import numpy as np

from sonosift.acoustics.geometry import distances
from sonosift.acoustics.room import Room
from sonosift.compiled import kernel
from sonosift.errors import InputError

SPEED_OF_SOUND = 343.0
NEAREST = 1e-4  # of the distance between two microphones: keeps a source on one of them finite
SMALLEST = float(np.finfo(np.float32).eps)  # the same where there is only one


def speed_of_sound_at(celsius: float) -> float:
    """Metres a second in dry air: `331.3 · sqrt(1 + celsius / 273.15)`."""
    if not -100 <= celsius <= 200:
        raise InputError(f"a temperature of {celsius:g} °C is out of range; give degrees Celsius")
    return 331.3 * float(np.sqrt(1 + celsius / 273.15))


def nearest_distance(mics: np.ndarray) -> float:
    """Metres within which a source counts as no nearer to one of `mics`."""
    return max(NEAREST * math.dist(mics[0], mics[-1]), SMALLEST)


@dataclass(frozen=True)
class Propagation:
    """The medium and its boundaries.

    Parameters
    ----------
    speed_of_sound : float
        Metres a second.
    mach : (3,)
        A uniform flow's velocity over the speed of sound.
    room : Room, optional
        Known walls, whose image sources join each source's paths.
    far_field : bool
        Whether sources are plane waves. A position is then the unit vector towards the source,
        and its signal the pressure at the centre of the microphones.

    References
    ----------
    J. B. Allen and D. A. Berkley, "Image method for efficiently simulating small-room acoustics",
    J. Acoust. Soc. Am. 65, 1979.
    """

    speed_of_sound: float = SPEED_OF_SOUND
    mach: tuple[float, float, float] = (0.0, 0.0, 0.0)
    room: Room | None = None
    far_field: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.speed_of_sound < np.inf:
            raise InputError(f"the speed of sound must be positive, not {self.speed_of_sound}")
        if np.shape(self.mach) != (3,) or not np.linalg.norm(self.mach) < 1:
            raise InputError("the flow is a Mach vector x, y, z shorter than 1")
        if self.room and self.far_field:
            raise InputError("a room needs source positions, not directions; give a region")

    @property
    def is_uniform(self) -> bool:
        """Whether the medium is the same everywhere."""
        return True

    def images(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each source, and then its images in the walls.

        Parameters
        ----------
        positions : ndarray, (n, 3)
            Metres.

        Returns
        -------
        images : ndarray, (n, paths, 3)
        gains : ndarray, (paths,)
        """
        if not self.room:
            return positions[:, None], np.ones(1)
        turns, shifts, gains = self.room.images
        return np.einsum("ijk,nk->nij", turns, positions) + shifts, gains

    def paths(
        self, positions: np.ndarray, mics: np.ndarray, centre: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Amplitudes and delays in seconds, each `(positions, paths, mics)`; the direct path first.

        In flow `M`, with `d` from source to microphone and `β² = 1 - |M|²`, the amplitude is `1/R`
        with `R² = (M·d)² + β²|d|²`, and the delay `(R - M·d) / (c β²)`. Far-field delays count
        from `centre`, by default that of `mics`.

        Parameters
        ----------
        positions : ndarray, (n, 3)
            Metres, or unit vectors in the far field.
        mics : ndarray, (mics, 3)
            Metres.
        centre : ndarray, (3,), optional

        Returns
        -------
        amplitudes, delays : ndarray, (n, paths, mics)
        """
        mach = np.array(self.mach)
        if self.far_field:
            lead = positions @ (mics - (mics.mean(axis=0) if centre is None else centre)).T
            delays = -lead / (self.speed_of_sound * (1 - positions @ mach))[:, None]
            return np.ones_like(delays)[:, None], delays[:, None]
        images, gains = self.images(positions)
        reach = travel = np.maximum(distances(images, mics), nearest_distance(mics))
        if any(self.mach):
            squeeze = 1 - mach @ mach
            downstream = mics @ mach - (images @ mach)[..., None]
            reach = np.sqrt(downstream**2 + squeeze * reach**2)
            travel = (reach - downstream) / squeeze
        return gains[:, None] / reach, travel / self.speed_of_sound

    def transfer(
        self,
        positions: np.ndarray,
        mics: np.ndarray,
        frequencies: np.ndarray,
        dtype: type = np.complex128,
    ) -> np.ndarray:
        """The dictionary `(bins, mics, positions)`; in free field `exp(-jkr) / r`.

        Parameters
        ----------
        positions : ndarray, (n, 3)
            Metres, or unit vectors in the far field.
        mics : ndarray, (mics, 3)
            Metres.
        frequencies : ndarray, (bins,)
            Hertz.
        dtype : type
            The result's.

        Returns
        -------
        ndarray, (bins, mics, n)
        """
        return sum_paths(*self.paths(positions, mics), frequencies, dtype).swapaxes(1, 2)


def sum_paths(
    amplitudes: np.ndarray, delays: np.ndarray, frequencies: np.ndarray, dtype: type = np.complex128
) -> np.ndarray:
    """`Σ_p amplitude · exp(-2πj·f·delay)`, `(bins, atoms, mics)` from `(atoms, paths, mics)`."""
    atoms, paths, mics = delays.shape
    responses = np.zeros((len(frequencies), atoms * mics), dtype)
    flat = [np.ascontiguousarray(a.swapaxes(0, 1), float) for a in (amplitudes, delays)]
    gains, times = (a.reshape(paths, atoms * mics) for a in flat)
    _add_paths(gains, times, np.ascontiguousarray(frequencies, float), responses)
    return responses.reshape(len(frequencies), atoms, mics)


@kernel
def _add_paths(
    amplitudes: np.ndarray, delays: np.ndarray, frequencies: np.ndarray, responses: np.ndarray
) -> None:
    # Evenly spaced bins differ by one rotation, which spares a sine and cosine for each value.
    size = delays.shape[1]
    real, imag, cos, sin = np.empty(size), np.empty(size), np.ones(size), np.zeros(size)
    for path in range(len(delays)):
        for i in range(size):
            real[i], imag[i], cos[i], sin[i] = amplitudes[path, i], 0.0, 1.0, 0.0
        reached = step = 0.0
        for k in range(len(frequencies)):
            if abs(frequencies[k] - reached - step) > 1e-12 * abs(frequencies[k]):
                step = frequencies[k] - reached
                for i in range(size):
                    angle = -2 * np.pi * step * delays[path, i]
                    cos[i], sin[i] = np.cos(angle), np.sin(angle)
            reached += step
            for i in range(size):
                turned = real[i] * cos[i] - imag[i] * sin[i]
                imag[i] = real[i] * sin[i] + imag[i] * cos[i]
                real[i] = turned
                responses[k, i] += complex(turned, imag[i])


def diffuse_coherence(
    points: np.ndarray, others: np.ndarray, frequencies: np.ndarray, speed_of_sound: float
) -> np.ndarray:
    """`sin(kd) / (kd)`, `(bins, points, others)`: plane waves of equal power from everywhere."""
    spacing = distances(points, others).astype(frequencies.dtype)
    return np.sinc((2 / speed_of_sound) * frequencies[:, None, None] * spacing)
