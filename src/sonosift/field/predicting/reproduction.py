"""Loudspeaker feeds that recreate a scene in a zone. A feed is its monopole's pressure at 1 m."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from sonosift.acoustics.geometry import as_positions
from sonosift.acoustics.region import Region
from sonosift.acoustics.synthesis import LineArray, reconstruction_filters, synthesis_gains
from sonosift.dsp.covariance import adjoint, loaded
from sonosift.errors import InputError, require_choice, warn
from sonosift.field.model import SoundField
from sonosift.field.predicting.options import METHODS, REGULARISATION
from sonosift.field.predicting.prediction import (
    ON_SOURCE,
    VALUES_A_POINT,
    Design,
    Predictor,
    through_filters,
)
from sonosift.field.separating.beams import delay_stft, signal_filters

CONTROL_POINTS, POINTS_A_SPEAKER = 256, 4
STRIDES = 1.22074408460576 ** -np.arange(1.0, 4)  # the multiples of these fill a cube most evenly


def feed_blocks(
    predictor: Predictor,
    speakers: ArrayLike,
    zone: Region | str,
    method: str = METHODS[0],
    regularisation: float = REGULARISATION,
) -> Iterator[np.ndarray]:
    """Consecutive blocks `(speakers, samples)`. See `Scene.reproduce`."""
    require_choice("method", method, METHODS)
    if not 0 < regularisation < np.inf:
        raise InputError(f"the regularisation must be a positive number, not {regularisation}")
    positions = as_positions(speakers, "loudspeaker positions")
    area = Region.parse(zone) if isinstance(zone, str) else zone
    _check_zone(predictor, positions, area)
    count = max(CONTROL_POINTS, POINTS_A_SPEAKER * len(positions)) if area.free.any() else 1
    points = area.low + (area.high - area.low) * ((0.5 + np.outer(range(count), STRIDES)) % 1)
    sound, centre = predictor.sound, (area.low + area.high) / 2
    if method == "pressure-matching":
        design = _matching(predictor, positions, points, regularisation)
    elif method == "wfs":
        design = _synthesis(sound, LineArray.facing(positions, centre, "loudspeakers"), centre)
    else:
        design = _reconstruction(sound, LineArray.facing(positions, centre, "loudspeakers"), centre)
    stft = delay_stft(sound, np.vstack([points, positions, sound.mics]))
    return through_filters(
        sound, stft, design, len(positions), VALUES_A_POINT * count, "Computing feeds"
    )


def _check_zone(predictor: Predictor, speakers: np.ndarray, zone: Region) -> None:
    if (inside := zone.contains(speakers, ON_SOURCE * zone.size)).any():
        raise InputError(f"the zone {zone} holds loudspeaker {inside.argmax() + 1}; move either")
    sources = zip(predictor.given.sources, predictor.clearances(), strict=True)
    for number, (source, clearance) in enumerate(sources, 1):
        if not source.far_field and zone.contains(source.place, clearance):
            raise InputError(
                f"the zone {zone} holds source {number}, which loudspeakers outside it cannot "
                "recreate; move the zone"
            )


def _matching(
    predictor: Predictor, speakers: np.ndarray, points: np.ndarray, loading: float
) -> Design:
    """`d = (Gᴴ G + λ I)⁻¹ Gᴴ p`, with `G` from the loudspeakers to the zone's points."""
    sound, has_ambient = predictor.sound, predictor.ambient_waves is not None
    air = replace(sound.propagation, mach=(0, 0, 0), room=None, far_field=False)

    def design(frequencies: np.ndarray) -> np.ndarray:
        paths = air.transfer(
            speakers, points, frequencies, np.complex64 if loading > 1e-4 else complex
        )
        wanted = (
            predictor.filters(frequencies, points)
            if has_ambient
            else sound.transfer(frequencies, points)
        )
        back = adjoint(paths)
        feeds = np.linalg.solve(loaded(back @ paths, loading), back @ wanted.astype(back.dtype))
        return feeds if has_ambient else feeds @ signal_filters(sound, frequencies)

    return design


def _synthesis(sound: SoundField, line: LineArray, centre: np.ndarray) -> Design:
    positions = sound.positions
    if sound.propagation.far_field:
        positions = centre + 1e6 * sound.steering.layout.aperture * positions
    if (ahead := np.flatnonzero((positions - line.points[0]) @ line.normal >= 0)).size:
        if ahead[0] < len(positions) - len(sound.ambient.outside):
            raise InputError(
                f"source {ahead[0] + 1} is not behind the loudspeakers, as wave field synthesis "
                "needs; move them, or use pressure matching"
            )
        warn(["sound from in front of the loudspeakers is left out"])
    gains = synthesis_gains(line, positions, centre)

    def design(frequencies: np.ndarray) -> np.ndarray:
        prefilter = np.sqrt(1j * frequencies / sound.steering.speed_of_sound)[:, None, None]
        arriving = sound.transfer(frequencies, line.points, direct=True)
        return (prefilter * gains.T * arriving) @ signal_filters(sound, frequencies)

    return design


def _reconstruction(sound: SoundField, speakers: LineArray, centre: np.ndarray) -> Design:
    mics, speed = LineArray.facing(sound.mics, centre, "microphones"), sound.steering.speed_of_sound

    def design(frequencies: np.ndarray) -> np.ndarray:
        return reconstruction_filters(mics, speakers, centre, frequencies, speed) / sound.gains

    return design
