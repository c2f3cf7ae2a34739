"""Echoes that come so late that they lead windows of their own, as from a wall or a wood.

Such an echo is heard from its source's mirror image, which lies beyond the microphones and sounds
at the very times that the source does.
"""

from dataclasses import replace

import numpy as np

from sonosift.acoustics.multilateration import Survey
from sonosift.acoustics.region import Region
from sonosift.dsp import speech
from sonosift.dsp.activity import bridged, covered
from sonosift.field.delays.counting import Found
from sonosift.field.source import Echo, Source

DEVIATIONS = 3.0  # of an image's range, by which its times may be off
LOUDER = 3.0  # dB that an image may seem louder than its source, by errors of that range
LATEST = 1.5  # s at audio rates, after which no echo comes


def with_echoes_joined(sources: list[Source], survey: Survey, region: Region) -> list[Source]:
    """Without those that are another's image, which gets them as `echoes`."""
    speed = survey.propagation.speed_of_sound
    kept: list[tuple[Source, list[Echo]]] = []
    travels = {source: survey.delays(source.place[None])[0] for source in sources}

    def starts(source: Source) -> np.ndarray:
        assert source.activity is not None
        return source.activity[:, 0] - travels[source][0]

    def is_image(image: Source, source: Source) -> bool:
        within = speech.FRAME + DEVIATIONS * np.linalg.norm(image.standard_error) / speed
        misses = np.abs(starts(image)[:, None] - starts(source)).min(axis=1)
        is_later = np.all(travels[image] > travels[source])
        is_fainter = image.level_db < source.level_db + LOUDER
        return bool(is_later and is_fainter and misses.max() < within and starts(source).max() > 0)

    for each in sorted(sources, key=lambda source: travels[source].mean()):
        originals = [n for n, (source, _) in enumerate(kept) if is_image(each, source)]
        if region.contains(each.place) or not originals:
            kept.append((each, []))
            continue
        source, echoes = kept[originals[0]]
        near, far = travels[source].mean(), travels[each].mean()
        level = each.level_db - source.level_db + 20 * np.log10(near / far)
        echoes.append(Echo(each.place, float(far - near), float(level)))
    kept.sort(key=lambda pair: sources.index(pair[0]))
    return [replace(source, echoes=tuple(echoes)) for source, echoes in kept]


def unexplained(strays: list[Found], finds: list[Found], rate: float) -> int:
    """How many of `strays` are heard at other times than just after one of `finds`."""
    latest = LATEST * speech.time_scale(rate) * rate
    wakes = bridged([(p.start, p.stop + latest) for found in finds for p in found.passages], 0)
    return sum(
        not covered(wakes, np.ravel([(p.start, p.stop) for p in stray.passages])).all()
        for stray in strays
    )
