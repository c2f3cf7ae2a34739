"""The tracks of one stretch as a sound field by delays, for the usual separation by masks.

That takes sources to stand still, so a walker is one source for each place along the way.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sonosift.dsp import speech
from sonosift.dsp.activity import bridged, covered, runs
from sonosift.field.delays.listening import Listener
from sonosift.field.problem import Problem
from sonosift.field.separating.aligning import FAR_APART, in_line, is_far_apart
from sonosift.field.separating.masking import masked_blocks
from sonosift.field.separating.one_by_one import blocks_one_by_one
from sonosift.field.source import Source
from sonosift.field.tracking.sightings import DelayAssociation, Sighting
from sonosift.progress import watched_by

ONE_PLACE = 0.1  # in the association's units: a head's width


def separated(
    problem: Problem, association: DelayAssociation, listener: Listener, first: int
) -> list[tuple[int, np.ndarray]]:
    """Tracks' numbers, and parts of the `listener`'s first channel that add up to their audio.

    Its recording begins with the stream's sample `first`.
    """
    if not (owned := list(_sources(problem, association, listener, first))):
        return []
    numbers, sources = [n for n, _ in owned], tuple(source for _, source in owned)
    background, gains = listener.background(), np.ones(len(problem.channels))
    received = np.zeros(background.power.shape)
    for source in sources:
        assert source.arrivals
        assert source.activity is not None
        share = np.diff(source.activity).sum() / listener.recording.duration
        received += share * np.outer(source.spectrum, source.arrivals.amplitudes**2)
    problem = replace(problem, measurement=listener.measurement)
    sound = problem.sound_field([], background.ambient(received, gains), gains)
    sound = replace(sound, sources=sources, by_delays=True)
    with watched_by(None):
        if is_far_apart(sound):
            blocks = blocks_one_by_one(sound, 0)
        else:
            blocks = masked_blocks(in_line(sound), 0, len(sources))
        return list(zip(numbers, np.hstack(list(blocks))[:-1], strict=True))


def _sources(
    problem: Problem, association: DelayAssociation, listener: Listener, first: int
) -> Iterator[tuple[int, Source]]:
    recording, steering = listener.recording, problem.steering
    scale, start = speech.time_scale(recording.rate), first / recording.rate
    tick, syllable = speech.ONSET_FRAME * scale, speech.SYLLABLE * scale
    times = start + np.arange(0, recording.duration, tick)
    sightings = {
        track.number: [each for each in track.detections if isinstance(each, Sighting)]
        for track in association.confirmed
        if track.detections[-1].span[1] > start
    }
    spans = {n: bridged([each.span for each in own], 0) for n, own in sightings.items()}
    is_taken = np.any([covered(each, times) for each in spans.values()], axis=0)
    # Sources that are separated one by one would each get the same sound.
    is_wide = steering.layout.aperture / steering.speed_of_sound > FAR_APART * syllable
    for number, own in sightings.items():
        # Soft syllables have no glimpse, and are taken for a neighbour's unless another sounds.
        margin = syllable if is_wide else speech.WORD_MARGIN * scale
        is_active = covered(spans[number], times, syllable)
        is_active |= covered(spans[number], times, margin) & ~is_taken
        centres = np.array([np.mean(each.span) for each in own])
        nearest = np.abs(times[:, None] - centres).argmin(axis=1)
        waiting = sorted(np.unique(nearest[is_active]), key=lambda n: -own[n].weight)
        while waiting:
            best = own[waiting[0]]
            gaps = association.apart(
                best.position[None], np.array([own[n].position for n in waiting])
            )
            same = np.array(waiting)[is_wide | (gaps[0] < ONE_PLACE)]
            waiting = [n for n in waiting if n not in same]
            source = Source(
                place=best.position,
                standard_error=np.zeros(3),
                spectrum=np.mean([own[n].spectrum for n in same], axis=0),
                activity=tick * runs(is_active & np.isin(nearest, same)),
                arrivals=best.arrivals,
            )
            yield number, source
